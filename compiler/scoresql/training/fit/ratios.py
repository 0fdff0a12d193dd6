"""Searching for ratios of two numeric columns that explain what a fitted card leaves over."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from scoresql.card import Feature
from scoresql.support.columns import Floats, as_numbers
from scoresql.support.progress import step
from scoresql.training.fit.develop import Developed
from scoresql.training.fit.regression import logit_derivatives, newton_fit, row_derivatives
from scoresql.training.fit.selection import search_rows
from scoresql.training.outcomes import Outcomes, Positions, sums

_MOST_RATIOS = 3  # More would be hard to defend to a validator.
_MOST_COLUMNS = 70  # The pairs grow with the square of this.
_LEAST_CUTS = 9  # A column with fewer distinct values is a count or a code, and no amount.
_POSITIVE_SHARE = 0.9  # A denominator that is often zero or negative gives a ratio with no meaning.
_SHORTLIST = 10  # The pairs that get the exact test.
_MOST_ROWS = 10_000  # Of each class. A ratio that needs more to show adds next to nothing.
_SCAN_VALUES = 1_000_000  # Of each class, over all pairs. It bounds the time for a wide table.
_SLICES = 20  # A ratio is tried with a cut at every 5% of its rows.
_DECILES = 10
_TESTS_PER_PAIR = 6  # Neighbouring cuts are correlated, so they amount to about this many separate tests.
_LEAST_PAIRS = 20  # Fewer pairs do not lower the threshold, since a weak ratio loses accuracy on new data.
_BEYOND_PARTS = 9.0  # A z-score of 3, which is asked once more given the deciles of the two columns.
_FALSE_ALARMS = 0.01  # The chance that some ratio passes where none adds anything.


class Ratio(NamedTuple):
    numerator: Feature
    denominator: Feature


class _Residuals(NamedTuple):
    """Some rows, and what the card leaves unexplained in them."""

    rows: Positions
    outcomes: Outcomes
    design: Floats
    gradient: Floats
    information: Floats


def find_ratios(developed: Developed) -> list[Ratio]:
    """The few ratios that pass a score test, with a Bonferroni correction for the pairs that were tried."""
    step("Searching for ratios")
    amounts = _amounts(developed)
    if not (pairs := _pairs(amounts)):
        return []
    scanned = _residuals(developed, min(_SCAN_VALUES // len(pairs), _MOST_ROWS))
    ranks = np.argsort(-_scan(pairs, amounts, scanned).round(6), kind="stable")
    needed = chdtri(1, _FALSE_ALARMS / (_TESTS_PER_PAIR * max(len(pairs), _LEAST_PAIRS)))
    residuals = _residuals(developed, _MOST_ROWS)
    waiting, design = [pairs[i] for i in ranks[:_SHORTLIST]], residuals.design
    parts = {pair: [amounts[name].values[residuals.rows] for name in pair] for pair in waiting}
    slices = {pair: _slices(_divided(*parts[pair]), _SLICES) for pair in waiting}
    found: list[tuple[str, str]] = []
    while waiting and len(found) < _MOST_RATIOS:
        tests = dict(zip(waiting, _score_tests([slices[p] for p in waiting], design, residuals), strict=True))
        waiting = sorted((pair for pair in waiting if tests[pair] > needed), key=lambda pair: -tests[pair])
        while waiting:
            best = waiting.pop(0)
            # It must not merely stand in for finer bins of its own numerator or denominator.
            deciles = [_indicators(_slices(part, _DECILES)) for part in parts[best]]
            if _score_tests([slices[best]], np.vstack([design, *deciles]), residuals)[0] > _BEYOND_PARTS:
                found.append(best)
                design = np.vstack([design, _indicators(slices[best])])
                break
    return [Ratio(*(amounts[name].feature for name in pair)) for pair in found]


class _Amount(NamedTuple):
    feature: Feature
    values: Floats
    """NaN where missing or special."""


def _amounts(developed: Developed) -> dict[str, _Amount]:
    """The numeric columns that could be on the card themselves, those that are on it first."""
    ivs = {each.name: (each.dropped is None, each.iv or 0) for each in developed.candidates}
    fines = [
        each.fine
        for each in developed.screened
        if each.fine and len(each.fine.feature.cuts) >= _LEAST_CUTS and each.name not in developed.barred
    ]
    fines.sort(key=lambda fine: ivs[fine.feature.name], reverse=True)
    amounts = {}
    for fine in fines[:_MOST_COLUMNS]:
        values = as_numbers(developed.sample.columns[name := fine.feature.name], name)
        amounts[name] = _Amount(fine.feature, np.where(fine.codes < fine.ordinary, values, np.nan))
    return amounts


def _pairs(amounts: dict[str, _Amount]) -> list[tuple[str, str]]:
    """Each pair once. The denominator is the column that is more often positive, or else the larger."""
    sizes = {}
    for name, (_, values) in amounts.items():
        if len(filled := values[np.isfinite(values)]):
            sizes[name] = (round(float(np.mean(filled > 0)), 2), float(np.median(filled)), name)
    ordered = sorted(sizes, key=sizes.__getitem__)
    return [pair for pair in combinations(ordered, 2) if sizes[pair[1]][0] >= _POSITIVE_SHARE]


def _residuals(developed: Developed, most: int) -> _Residuals:
    model, known = developed.model, developed.sample.known
    rows = search_rows([each.fine for each in developed.screened if each.fine], known, most)
    outcomes = known.as_sampled().take(rows)
    terms = (log_odds.take(bins[rows]) for log_odds, bins in zip(model.log_odds, model.indexes, strict=True))
    design = np.vstack([np.ones(len(rows)), *terms])
    # Sampling by outcome has moved the intercept.
    start = np.append(np.log(1 / outcomes.bad_rate - 1), np.ones(len(model.features)))
    estimates, _ = newton_fit(partial(logit_derivatives, design, outcomes), start, 0.01)
    _, gradient, information = row_derivatives(estimates @ design, outcomes)
    return _Residuals(rows, outcomes, design, gradient, information)


def _divided(numerator: Floats, denominator: Floats) -> Floats:
    with np.errstate(all="ignore"):
        ratio = numerator / denominator
    return np.where(np.isfinite(ratio), ratio, np.nan)


def _slices(values: Floats, count: int) -> Positions:
    """Each row's place among about `count` slices of equal size. NaN comes after them, at `count`."""
    missing = np.isnan(values)
    ordered = np.sort(values[~missing])
    places = np.zeros(len(values), np.int8)
    for cut in ordered[np.arange(1, count) * len(ordered) // count] if len(ordered) else ():
        places += (values >= cut).view(np.int8)
    return np.where(missing, count, places).astype(np.intp)


def _indicators(places: Positions) -> Floats:
    return np.asarray(places == np.unique(places)[1:, None], float)


def _by_slice(places: Positions, amounts: Floats) -> Floats:
    """Rows with no ratio are left out, since being missing is evidence about a column and not the ratio."""
    return sums(places, amounts, _SLICES)[:_SLICES]


def _contrasts(information: Floats) -> Floats:
    """Over the slices, a step at each cut and then a straight line in the rank, each with a mean of 0."""
    shapes = np.vstack([np.tri(_SLICES)[:-1], np.cumsum(information) - information / 2])
    centred: Floats = shapes - (shapes @ information / (information.sum() + 1e-9))[:, None]
    return centred


def _scan(pairs: Sequence[tuple[str, str]], amounts: dict[str, _Amount], residuals: _Residuals) -> Floats:
    """A rough statistic for every pair, which only ranks them."""
    values = {name: each.values[residuals.rows] for name, each in amounts.items()}
    gradient, information = residuals.gradient.copy(), residuals.information
    # What a column explains by itself would make its ratio to any other look useful.
    for places in (_slices(each, _DECILES) for each in values.values()):
        gradient -= information * (sums(places, gradient) / (sums(places, information) + 1))[places]
    statistics = np.empty(len(pairs))
    for i, (numerator, denominator) in enumerate(pairs):
        places = _slices(_divided(values[numerator], values[denominator]), _SLICES)
        scores, weights = _by_slice(places, gradient), _by_slice(places, information)
        contrasts = _contrasts(weights)
        statistics[i] = ((contrasts @ scores) ** 2 / (contrasts**2 @ weights + 1)).max()
    return statistics


def _score_tests(ratios: Sequence[Positions], design: Floats, residuals: _Residuals) -> list[float]:
    """For each ratio's slices, the chi-square of its best contrast, given the terms in `design`."""
    _, outcomes, _, gradient, information = residuals
    weighted = design * information
    covariance = np.linalg.inv(weighted @ design.T + 1e-6 * np.eye(len(design)))
    gradient = gradient - (covariance @ (design @ gradient)) @ weighted
    marginal = outcomes.bad_rate * outcomes.weights - outcomes.bads
    statistics = []
    for places in ratios:
        contrasts = _contrasts(weights := _by_slice(places, information))
        shared = contrasts @ np.array([_by_slice(places, term) for term in weighted]).T
        scores, whole = contrasts @ _by_slice(places, gradient), contrasts**2 @ weights
        variances = np.maximum(whole - (shared @ covariance * shared).sum(axis=1), 0.01 * whole + 1e-9)
        # A card's points follow a feature's own bad rates, so an effect against them could not be used.
        usable = scores * (contrasts @ _by_slice(places, marginal)) > 0
        statistics.append(round(float((usable * scores**2 / variances).max()), 6))
    return statistics
