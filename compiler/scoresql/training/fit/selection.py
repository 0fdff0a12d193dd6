"""Choosing a card's features and bins: bin each alone, select, bin each again given the rest, and select."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.special import logit, ndtr, ndtri

from scoresql.card.record import Dropped, DropReason
from scoresql.sample.picking import pick, row_keys
from scoresql.support.columns import Floats
from scoresql.support.progress import step
from scoresql.support.threads import each_block
from scoresql.training.binning.coarse import (
    CoarseClassing,
    coarse_classing,
    merge_violating_bins,
)
from scoresql.training.binning.fine import FineClassing
from scoresql.training.fit.joint import joint_fit
from scoresql.training.fit.regression import logit_derivatives, newton_fit, row_derivatives
from scoresql.training.outcomes import Outcomes, Positions, sums
from scoresql.training.spec import Selection, Spec

_COLLINEAR = 1e7  # Beyond this VIF a column only repeats others, and no estimate exists.
_COMPACT = 12  # A card of up to this many features is easy to read, so takes any that is significant.
_MOST_ROWS = 40_000  # More rows of a class do not change which features are chosen.
_TOLERANCE = 0.01  # Selection needs coefficients only to about this precision.
_TIED = 0.01  # Log-odds this close round to the same points.
# The likelihood ratio needed of a feature rises with the sample's information, since a small sample gains
# from weak features and a large one loses nothing by asking more.
_RATIO_SLOPE, _RATIO_START, _MOST_RATIO = 0.006, -0.3, 6
# A range of log-odds this wide, with a standard error this large, is finite only because of the ridge.
_DIVERGED_RANGE, _DIVERGED_ERROR = 10, 50
OVERLAPS = (DropReason.CORRELATION, DropReason.VIF)
_FEW_UNINFORMATIVE = 5  # With more candidates that show no effect, the threshold allows for multiple testing.


def woe_design(features: Sequence[CoarseClassing], rows: Positions | slice) -> Floats:
    """A row of ones, then a row of WOE for each feature."""
    # A design of every row is the largest thing in training, and WOE has only six decimals.
    kind = np.float32 if isinstance(rows, slice) else np.float64
    design: Floats = np.ones((1 + len(features), len(features[0].fine.codes[rows])), kind)
    for column, each in zip(design[1:], features, strict=True):
        # A flat feature gets zeros, which no rounding can pass off as variation.
        woe = (each.woe[each.lookup] * (not each.is_flat)).astype(kind)
        woe.take(each.fine.codes[rows], out=column, mode="clip")
    return design


def correlations(design_of: Callable[[slice], Floats], outcomes: Outcomes) -> Floats:
    """The weighted correlations of the features in a design, which is read a block of rows at a time."""

    def block(rows: slice) -> Floats:
        scaled = design_of(rows) * np.sqrt(outcomes.weights[rows])
        return scaled @ scaled.T

    moments = np.sum(each_block(block, len(outcomes.goods)), axis=0) / outcomes.total
    covariances = moments[1:, 1:] - np.outer(moments[0, 1:], moments[0, 1:])
    deviations = np.sqrt(np.diag(covariances).clip(1e-12))
    return np.asarray(covariances / np.outer(deviations, deviations))


def vifs(matrix: Floats, among: Sequence[int]) -> Floats:
    return np.diag(np.linalg.inv(matrix[np.ix_(among, among)] + 1e-10 * np.eye(len(among))))


def overlap(matrix: Floats, feature: int, others: dict[int, str], limits: Selection) -> Dropped | None:
    """How a feature breaks the limit on correlation or VIF beside the named others, if it does."""
    if not others:
        return None
    sizes = np.abs(matrix[feature, list(others)]).round(9)
    if sizes.max() > limits.max_correlation:
        closest = list(others.values())[sizes.argmax()]
        return DropReason.CORRELATION.given(sizes.max(), closest, limits.max_correlation)
    vif = vifs(matrix, [*others, feature])[-1]
    return DropReason.VIF.given(vif, limits.max_vif) if vif > limits.max_vif else None


class Stepwise:
    """Stepwise logistic regression on WOE columns. `outcomes` are those of `rows`."""

    def __init__(
        self,
        candidates: Sequence[CoarseClassing],
        rows: Positions | slice,
        outcomes: Outcomes,
        limits: Selection,
        tolerance: float,
    ) -> None:
        self.candidates, self._outcomes, self._limits = candidates, outcomes, limits
        self._tolerance = tolerance
        self._columns = woe_design(candidates, rows)
        self._forced = np.array([bool(each.fine.rules.use) for each in candidates], bool)
        self._widths = np.array([np.ptp(each.woe) for each in candidates])
        self.correlations = correlations(lambda block: self._columns[:, block], outcomes)
        self.kept: list[int] = []
        self.estimates = np.array([np.log(1 / outcomes.bad_rate - 1)])
        """The intercept, then a coefficient for each of `kept`."""
        self.dropped: dict[int, Dropped] = {}

    @cached_property
    def _squares(self) -> Floats:
        return self._columns**2

    @property
    def design(self) -> Floats:
        """The constant and the kept columns."""
        terms = [0, *(i + 1 for i in self.kept)]
        return self._columns if terms == list(range(len(self._columns))) else self._columns[terms]

    def start_with(self, guesses: dict[int, float]) -> None:
        """Enter these features at once, with guesses at their coefficients."""
        self.kept = list(guesses)
        self.estimates = np.append(self.estimates[0], list(guesses.values()))
        self._eliminate()

    def select_forward(self) -> None:
        """Enter the feature with the highest score test, for as long as one adds enough."""
        waiting = [i for i in range(len(self.candidates)) if i not in (*self.kept, *self.dropped)]
        while waiting:
            z, steps = self._score_tests()
            for feature in sorted(waiting, key=lambda i: -round(z[i], 6)):
                waiting.remove(feature)
                if stop := self._insignificance(z[feature]) or self._size_limit(z[feature]):
                    for i in (feature, *waiting):
                        self.dropped[i] = self._overlap(i) or self._insignificance(z[i]) or stop
                    return
                if reason := self._overlap(feature):
                    self.dropped[feature] = reason
                    continue
                self.kept.append(feature)
                self.estimates = np.append(self.estimates, min(steps[feature], 1))
                self._eliminate()
                break

    def _score_tests(self) -> tuple[list[float], list[float]]:
        """Each candidate's z-score and coefficient if it alone were added, to a first approximation."""
        design = self.design
        derivatives = row_derivatives(self.estimates @ design, self._outcomes)
        shared = (design * derivatives.information) @ self._columns.T
        own = self._squares @ derivatives.information
        explained = (shared * np.linalg.solve(self._information, shared)).sum(axis=0)
        new = np.maximum(own - explained, 1e-3 * own + 1e-9)[1:]
        gradient = self._columns[1:] @ derivatives.gradient
        return (gradient / np.sqrt(new)).tolist(), (gradient / new).tolist()

    def _size_limit(self, z: float) -> Dropped | None:
        limits = self._limits
        if len(self.kept) >= limits.max_features:
            return DropReason.CARD_FULL.given(limits.max_features)
        # A feature's z-score squared is about the IV that it adds, times the sample's information.
        if len(self.kept) >= _COMPACT and z**2 / self._information[0, 0] < limits.min_added_iv:
            return DropReason.LOW_ADDED_IV.given(limits.min_added_iv)
        return None

    def _insignificance(self, z: float) -> Dropped | None:
        p_value = 2 * ndtr(-abs(z))
        if p_value > self._limits.max_p_value:
            return DropReason.P_VALUE.given(self._limits.max_p_value)
        return DropReason.WRONG_SIGN.given() if z < 1e-6 else None

    def _overlap(self, feature: int) -> Dropped | None:
        others = {i: self.candidates[i].name for i in self.kept if i != feature}
        return overlap(self.correlations, feature, others, self._limits)

    def _eliminate(self) -> None:
        """Refit, removing the weakest feature that breaks a limit, until none does."""
        while True:
            derivatives_at = partial(logit_derivatives, self.design, self._outcomes)
            self.estimates, optimum = newton_fit(derivatives_at, self.estimates, self._tolerance)
            self._information = optimum.information
            errors = np.sqrt(np.abs(np.diag(np.linalg.inv(optimum.information))))[1:]
            if (violation := self._first_violation(errors)) is None:
                return
            self.dropped[self.kept.pop(violation[0])] = violation[1]
            self.estimates = np.delete(self.estimates, violation[0] + 1)

    def _first_violation(self, errors: Floats) -> tuple[int, Dropped] | None:
        z, inflation = self.estimates[1:] / errors, vifs(self.correlations, self.kept)
        widths = self._widths[self.kept]
        # Under separation other standard errors can be huge too, but only its cause has huge log-odds.
        ranges = np.abs(self.estimates[1:]) * widths * (errors * widths > _DIVERGED_ERROR)
        if ranges.max(initial=0) > _DIVERGED_RANGE:
            return int(ranges.round(3).argmax()), DropReason.SEPARATION.given()
        weakest_first = np.argsort(z.round(6), kind="stable").tolist()
        sizes = np.abs(self.correlations[np.ix_(self.kept, self.kept)] - np.eye(len(z))).round(9)
        limits, forced = self._limits, self._forced[self.kept]
        close = (inflation > limits.max_vif) | (sizes.max(axis=0, initial=0) > limits.max_correlation)
        for place in (place for place in weakest_first if not forced[place]):
            if reason := (close[place] and self._overlap(self.kept[place])) or self._insignificance(z[place]):
                return place, reason
        for place in weakest_first:
            if (each := self.candidates[self.kept[place]]).is_flat:
                return place, DropReason.NO_SPLIT.given(each.fine.rules.min_share)
            if inflation[place] > _COLLINEAR:
                return place, DropReason.COLLINEAR.given()
            if z[place] <= 0:
                return place, DropReason.WRONG_SIGN.given()
        return None


@dataclass(frozen=True)
class Choice:
    candidates: list[CoarseClassing]
    coefficients: dict[str, float]
    """Rough ones, of the features that were kept."""
    intercept: float
    dropped: dict[str, Dropped]
    rows: Positions
    """Those on which the features were compared."""

    @property
    def kept(self) -> list[CoarseClassing]:
        return [each for each in self.candidates if each.name in self.coefficients]


def select_features(candidates: list[CoarseClassing], outcomes: Outcomes, spec: Spec) -> Choice:
    if not candidates:
        return Choice([], {}, 0, {}, np.arange(0))
    rows = search_rows([each.fine for each in candidates], outcomes, _MOST_ROWS)
    # Class weights would change only the intercept, but make the tests too lenient.
    some = outcomes.as_sampled().take(rows)
    limits = _with_margin(spec.selection, outcomes) if outcomes.sampling_rates else spec.selection
    step("Selecting features")
    choice = _select(candidates, {}, rows, some, limits)
    step("Refining bins")
    if outcomes.sampling_rates:
        # A sample of large data is bounded already, and all its rows place the cuts better.
        every = outcomes.as_sampled()
        again = _rebinned(_for_all(choice, some, every), np.arange(len(every.goods)), every)
    else:
        again = _rebinned(choice, rows, some)
    choice = _select(again, choice.coefficients, rows, some, limits)
    return _without_ties(choice, rows, some) if spec.fit == "joint" and choice.kept else choice


def _with_margin(limits: Selection, outcomes: Outcomes) -> Selection:
    """With `min_iv` two standard errors lower, since exact counts will settle which features reach it."""
    error = 2 * np.sqrt(limits.min_iv / outcomes.information)
    return limits.replace(min_iv=max(limits.min_iv - 2 * float(error), 0))


def _for_all(choice: Choice, some: Outcomes, every: Outcomes) -> Choice:
    """With the intercept moved from the odds of the rows that were searched to those of all rows."""
    return replace(choice, intercept=choice.intercept + logit(some.bad_rate) - logit(every.bad_rate))


def search_rows(fines: Sequence[FineClassing], outcomes: Outcomes, most: int) -> Positions:
    """At most so many rows of each class. Sampling by outcome changes only a logistic model's intercept."""
    classes = [outcomes.bads > 0, (outcomes.bads == 0) & (outcomes.goods > 0)]
    if max(among.sum() for among in classes) <= most:
        return np.flatnonzero(outcomes.weights)
    weights = [] if outcomes.even else [outcomes.goods.round(6), outcomes.bads.round(6)]
    keys = row_keys([*weights, *(fine.codes for fine in fines)])
    shares = [most / max(among.sum(), 1) for among in classes]
    if (classes[0] & (outcomes.goods > 0)).any():
        # Inferred outcomes are part good and part bad, so no class can be sampled by itself.
        shares = [min(shares)] * 2
    return np.sort(np.concatenate([pick(keys, *each) for each in zip(classes, shares, strict=True)]))


def _needed_ratio(candidates: Sequence[CoarseClassing], outcomes: Outcomes, limits: Selection) -> float:
    """Searching for cuts makes noise look significant, so a p-value alone would let it in."""
    needed = min(_RATIO_SLOPE * outcomes.information + _RATIO_START, _MOST_RATIO)
    uninformative = sum(each.likelihood_ratio < 0.01 and not each.is_flat for each in candidates)
    needed += 2 * np.log(max(uninformative / _FEW_UNINFORMATIVE, 1))
    return float(needed * min(ndtri(limits.max_p_value / 2) ** 2 / 2, 1))


def unusable(classing: CoarseClassing, limits: Selection, needed: float = 0) -> Dropped | None:
    """Why a feature cannot be kept, whatever else is on the card."""
    rules = classing.fine.rules
    if rules.use:
        return None
    if not rules.fixed and classing.small.any():
        return DropReason.TOO_FEW_ROWS.given(rules.min_share)
    if classing.is_flat:
        return DropReason.NO_SPLIT.given(rules.min_share)
    if classing.iv < limits.min_iv:
        return DropReason.LOW_IV.given(classing.iv, limits.min_iv)
    if classing.likelihood_ratio < needed and not rules.fixed:
        return DropReason.NOISE.given()
    return None


def _select(
    candidates: list[CoarseClassing],
    guesses: dict[str, float],
    rows: Positions,
    outcomes: Outcomes,
    limits: Selection,
) -> Choice:
    needed = _needed_ratio(candidates, outcomes, limits)
    dropped = {each.name: reason for each in candidates if (reason := unusable(each, limits, needed))}
    fit = [each for each in candidates if each.name not in dropped]
    if not fit:
        return Choice(candidates, {}, 0, dropped, rows)
    forced = {each.name: 0.0 for each in fit if each.fine.rules.use}
    guesses = forced | guesses
    stepwise = Stepwise(fit, rows, outcomes, limits, _TOLERANCE)
    stepwise.start_with({i: guesses[each.name] for i, each in enumerate(fit) if each.name in guesses})
    stepwise.select_forward()
    found = {fit[i].name: float(c) for i, c in zip(stepwise.kept, stepwise.estimates[1:], strict=True)}
    dropped |= {fit[i].name: reason for i, reason in stepwise.dropped.items() if fit[i].name not in forced}
    return Choice(candidates, forced | found, float(stepwise.estimates[0]), dropped, rows)


def _rebinned(choice: Choice, rows: Positions, outcomes: Outcomes) -> list[CoarseClassing]:
    """Each feature classing for what it adds to the kept ones, which go first and are updated in turn."""
    effects = {each.name: choice.coefficients[each.name] * each.woe[each.lookup] for each in choice.kept}
    log_odds = np.full(len(rows), choice.intercept)
    for each in choice.kept:
        log_odds += effects[each.name].take(each.fine.codes[rows])
    derivatives, again = row_derivatives(log_odds, outcomes), {}
    # With other cuts, a mere copy of a kept feature could pass the limits on correlation.
    settled = [
        name for name, why in choice.dropped.items() if why.reason in (*OVERLAPS, DropReason.SEPARATION)
    ]
    distinct = [each for each in choice.candidates if each.name not in settled]
    for each in sorted(distinct, key=lambda each: (each.name not in effects, -round(each.iv, 9))):
        codes, size = each.fine.codes[rows].astype(np.intp), len(each.lookup)
        precisions = sums(codes, derivatives.information, size)
        gradient = sums(codes, derivatives.gradient, size) + precisions * effects.get(each.name, 0)
        new = coarse_classing(each.fine, gradient, precisions)
        # A feature keeps its own bins if the new ones would leave it with no coefficient.
        new = each if new.separates or (new.is_flat and each.fine.rules.use) else new
        again[each.name] = replace(new, likelihood_ratio=max(new.likelihood_ratio, each.likelihood_ratio))
        if each.name in effects:
            fitted = np.append(sums(new.lookup, gradient) / (sums(new.lookup, precisions) + 1), 0)[
                new.sources
            ]
            log_odds += (fitted[new.lookup] - effects[each.name]).take(codes)
            derivatives = row_derivatives(log_odds, outcomes)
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
        tied = np.abs(np.diff(values[: each.ordinary])) < _TIED
        if each.fine.rules.method == "optimal" and not each.fine.rules.fixed and not tied.all():
            merged[each.name] = merge_violating_bins(each.merged(tied))
    return replace(choice, candidates=[merged.get(each.name, each) for each in choice.candidates])
