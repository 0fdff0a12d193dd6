"""Choosing a card's features and bins: bin each alone, select, bin each again given the rest, and select."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from scoresql.sample.picking import pick, row_keys
from scoresql.support.progress import step
from scoresql.training.binned import Binned, Positions
from scoresql.training.binning import bin_alone, bin_given, mended
from scoresql.training.fine import Fine
from scoresql.training.joint import joint_fit
from scoresql.training.outcomes import Outcomes, sums
from scoresql.training.regression import row_slopes
from scoresql.training.selection import Stepwise
from scoresql.training.spec import Selection, Spec

# The search compares features on at most this many rows of each class. Counts and the fit use every row.
_MOST_ROWS = 40_000
_TOLERANCE = 0.01


@dataclass(frozen=True)
class Choice:
    candidates: list[Binned]
    coefficients: dict[str, float]
    """Rough ones, of the features that were kept."""
    intercept: float
    dropped: dict[str, str]
    echoes: set[str]
    """Those dropped as too like the kept ones."""

    @property
    def kept(self) -> list[Binned]:
        return [each for each in self.candidates if each.name in self.coefficients]


def search(fines: Sequence[Fine], outcomes: Outcomes, spec: Spec) -> Choice:
    step("Finding bins")
    candidates = [bin_alone(fine) for fine in fines]
    rows = _search_rows(fines, outcomes)
    some = outcomes.take(rows)
    step("Selecting features")
    choice = _select(candidates, {}, rows, some, spec.selection)
    step("Refining bins")
    choice = _select(_binned_again(choice, rows, some), choice.coefficients, rows, some, spec.selection)
    return _without_ties(choice, rows, some) if spec.fit == "joint" and choice.kept else choice


def _search_rows(fines: Sequence[Fine], outcomes: Outcomes) -> Positions:
    """Sampling by outcome changes only a logistic model's intercept, so these rows need no weighting back."""
    classes = [outcomes.bads > 0, (outcomes.bads == 0) & (outcomes.goods > 0)]
    if max(among.sum() for among in classes) <= _MOST_ROWS:
        return np.flatnonzero(outcomes.weights)
    weights = [] if outcomes.even else [outcomes.goods.round(6), outcomes.bads.round(6)]
    keys = row_keys([*weights, *(fine.codes for fine in fines)])
    shares = [_MOST_ROWS / max(among.sum(), 1) for among in classes]
    if (classes[0] & (outcomes.goods > 0)).any():
        # Inferred outcomes are part good and part bad, so no class can be sampled by itself.
        shares = [min(shares)] * 2
    return np.sort(np.concatenate([pick(keys, *each) for each in zip(classes, shares, strict=True)]))


def _needed_strength(candidates: Sequence[Binned], outcomes: Outcomes, limits: Selection) -> float:
    """Searching for cuts makes noise look significant, so a p-value alone would let it in."""
    # A small sample can prove little and gains from weak features. A large one loses nothing by asking more.
    needed = min(0.006 * outcomes.information - 0.3, 6)
    # The more candidates there are that show no effect, the more will show one by luck.
    idle = sum(each.strength < 0.01 and not each.is_flat for each in candidates)
    needed += 2 * np.log(max(idle / 5, 1))
    return float(needed * min(ndtri(limits.max_p_value / 2) ** 2 / 2, 1))


def _unfit(binned: Binned, limits: Selection, needed: float) -> str | None:
    """Why a feature cannot be kept, whatever else is on the card."""
    rules = binned.fine.rules
    if rules.use:
        return None
    if not rules.fixed and binned.small.any():
        return f"too few rows have a usable value to fill a bin of min_share = {rules.min_share:g}"
    if binned.is_flat:
        return f"no split with min_share = {rules.min_share:g} on each side separates goods from bads"
    if binned.iv < limits.min_iv:
        return f"its IV of {binned.iv:.4f} is below min_iv = {limits.min_iv:g}"
    if binned.strength < needed and not rules.fixed:
        return "its bins differ no more than a search for cuts would find in noise"
    return None


def _select(
    candidates: list[Binned],
    guesses: dict[str, float],
    rows: Positions,
    outcomes: Outcomes,
    limits: Selection,
) -> Choice:
    needed = _needed_strength(candidates, outcomes, limits)
    dropped = {each.name: reason for each in candidates if (reason := _unfit(each, limits, needed))}
    fit = [each for each in candidates if each.name not in dropped]
    forced = {each.name: 0.0 for each in fit if each.fine.rules.use}
    guesses = forced | guesses
    stepwise = Stepwise(fit, rows, outcomes, limits, _TOLERANCE)
    stepwise.start_with({i: guesses[each.name] for i, each in enumerate(fit) if each.name in guesses})
    stepwise.grow()
    found = {fit[i].name: float(c) for i, c in zip(stepwise.kept, stepwise.estimates[1:], strict=True)}
    dropped |= {fit[i].name: reason for i, reason in stepwise.dropped.items() if fit[i].name not in forced}
    echoes = {fit[i].name for i in stepwise.dropped if stepwise.too_alike(i)} - forced.keys()
    return Choice(candidates, forced | found, float(stepwise.estimates[0]), dropped, echoes)


def _binned_again(choice: Choice, rows: Positions, outcomes: Outcomes) -> list[Binned]:
    """Each feature binned for what it adds to the kept ones, which go first and are updated in turn."""
    effects = {each.name: choice.coefficients[each.name] * each.woe[each.lookup] for each in choice.kept}
    log_odds = np.full(len(rows), choice.intercept)
    for each in choice.kept:
        log_odds += effects[each.name].take(each.fine.codes[rows])
    slopes, again = row_slopes(log_odds, outcomes), {}
    # With other cuts, a mere copy of a kept feature could pass the limits on correlation.
    distinct = [each for each in choice.candidates if each.name not in choice.echoes]
    for each in sorted(distinct, key=lambda each: (each.name not in effects, -round(each.iv, 9))):
        codes, size = each.fine.codes[rows].astype(np.intp), len(each.lookup)
        precisions = sums(codes, slopes.information, size)
        pulls = sums(codes, slopes.gradient, size) + precisions * effects.get(each.name, 0)
        new = bin_given(each.fine, pulls, precisions)
        again[each.name] = replace(new, strength=max(new.strength, each.strength))
        if each.name in effects:
            fitted = np.append(sums(new.lookup, pulls) / (sums(new.lookup, precisions) + 1), 0)[new.sources]
            log_odds += (fitted[new.lookup] - effects[each.name]).take(codes)
            slopes = row_slopes(log_odds, outcomes)
    return [again.get(each.name, each) for each in choice.candidates]


def _without_ties(choice: Choice, rows: Positions, outcomes: Outcomes) -> Choice:
    """Merge neighbours that the joint fit cannot tell apart."""
    live = [each for each in choice.kept if choice.coefficients[each.name] > 0]
    if not live:
        return choice
    estimates = np.array([choice.intercept, *(choice.coefficients[each.name] for each in live)])
    _, log_odds = joint_fit(live, [each.indexes(rows) for each in live], outcomes, estimates, 0.1)
    merged = {}
    for each, values in zip(live, log_odds, strict=True):
        tied = np.abs(np.diff(values[: each.ordinary])) < 0.01
        if each.fine.rules.method == "optimal" and not each.fine.rules.fixed and not tied.all():
            merged[each.name] = mended(each.merged(tied))
    return replace(choice, candidates=[merged.get(each.name, each) for each in choice.candidates])
