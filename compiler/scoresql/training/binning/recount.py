"""Bins that were found in a sample, counted on every row and completed with what the sample lacked."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from scoresql.card import Bin, Feature, Value
from scoresql.scoring.bins import Indexes, bin_indexes
from scoresql.support.cells import normalised
from scoresql.support.columns import Column, Floats, as_flags, as_numbers, as_text
from scoresql.training.binning.coarse import CoarseClassing, merge_violating_bins
from scoresql.training.binning.fine import FEW_ROWS, MOST_LEVELS, FineClassing, is_category
from scoresql.training.large.census import Role
from scoresql.training.large.exact import ExactCounts
from scoresql.training.large.population import Tally
from scoresql.training.outcomes import Outcomes, card_count, sums
from scoresql.training.sample import Sample

_MOST_VALUES = 5_000  # Room for every listed level, in several spellings and in each role.
_SWEEPS = 4  # Features are only moderately correlated, so raking converges within a few.


def recounted(classings: Sequence[CoarseClassing], sample: Sample) -> list[CoarseClassing]:
    """Neighbours are merged where the exact counts make one too small, or put them out of order."""
    if not sample.population:
        return list(classings)
    classings = list(map(_to_count, classings))
    tallies = sample.population.bins([each.fine.feature for each in classings], sample.derived)
    return [merge_violating_bins(_exact(*each, sample)) for each in zip(classings, tallies, strict=True)]


def raked(outcomes: Outcomes, classings: Sequence[CoarseClassing], indexes: Sequence[Indexes]) -> Outcomes:
    """The sample's weights adjusted until its goods and bads in every bin agree with the exact counts.

    This is iterative proportional fitting. It takes most of the sampling error out of each bin's points.
    """
    if not classings[0].fine.exact:
        return outcomes

    def adjusted(weights: Floats, targets: Sequence[Floats]) -> Floats:
        rows, result = np.flatnonzero(weights), np.zeros(len(weights))
        weights, bins = weights[rows], [each[rows] for each in indexes]
        for _ in range(_SWEEPS):
            for own, target in zip(bins, targets, strict=True):
                weights *= target.take(own) / sums(own, weights).clip(1e-300).take(own)
        result[rows] = weights
        return result

    goods = adjusted(outcomes.goods, [each.goods for each in classings])
    return Outcomes(goods, adjusted(outcomes.bads, [each.bads for each in classings]), outcomes.weight_scale)


def _rebinned(classing: CoarseClassing, bins: Sequence[Bin], codes: Indexes) -> CoarseClassing:
    """The counts are stale until `_exact` replaces them."""
    fine = classing.fine
    return replace(classing, fine=replace(fine, feature=fine.feature.replace(bins=bins), codes=codes))


def _inserted(classing: CoarseClassing, place: int, bin: Bin) -> CoarseClassing:
    bins, codes = classing.fine.feature.bins, classing.fine.codes
    return _rebinned(classing, [*bins[:place], bin, *bins[place:]], codes + (codes >= place))


def _to_count(classing: CoarseClassing) -> CoarseClassing:
    """With no more ranges than the card will have, and with a missing bin."""
    if classing.fine.feature.ranges:
        joined = _rebinned(classing, classing.feature().bins, classing.indexes())
        classing = replace(joined, joins=np.arange(classing.ordinary))
    feature = classing.fine.feature
    if feature.missing_index != feature.unseen_index:
        return classing
    return _inserted(classing, feature.unseen_index, Bin(kind="missing", points=0))


def _exact(classing: CoarseClassing, tally: Tally, sample: Sample) -> CoarseClassing:
    amounts, rules = np.array(tally), classing.fine.rules
    if not classing.fine.feature.ranges:
        sizes = tally.weights[: Role.REJECT].sum(axis=0)
        bins = list(map(_with_value_counts, classing.fine.feature.bins, sizes))
        classing = _rebinned(classing, bins, classing.fine.codes)
    if tally.rows[: Role.HELD_GOOD, -1].any() and not rules.fixed and rules.other is None:
        classing, amounts = _with_new_values(classing, amounts, sample)
    feature, codes = classing.fine.feature, classing.fine.codes
    # Rejects count, since they are to be given outcomes.
    if not amounts[0, : Role.HELD_GOOD, -2].any() and rules.missing == "own" and rules.missing_as is None:
        # The holdout may have missing values, which are now unseen.
        amounts[..., -1] += amounts[..., -2]
        feature = feature.replace(bins=(*feature.bins[:-2], feature.bins[-1]))
        codes, amounts = codes.clip(max=len(feature.bins) - 1), np.delete(amounts, -2, axis=2)
    exact = ExactCounts(Tally(*amounts), codes, sample)
    return replace(classing, fine=FineClassing(feature, rules, codes, *exact.of(sample.known), exact))


def _with_value_counts(bin: Bin, size: float) -> Bin:
    """A bin's values share its rows as they do in the sample."""
    scale = size / (sum(bin.value_counts) or 1)
    return bin.replace(value_counts=tuple(card_count(round(scale * each, 4)) for each in bin.value_counts))


def _with_new_values(
    classing: CoarseClassing, amounts: Floats, sample: Sample
) -> tuple[CoarseClassing, Floats]:
    """Each level that the sample lacked joins the group nearest in bad rate. Many share an other bin."""
    assert sample.population
    feature, count = classing.fine.feature, classing.fine.ordinary
    found = sample.population.values(feature, sample.derived, _MOST_VALUES)
    levels = _new_levels(feature, *found) if found else {}
    if not found or len(levels) > MOST_LEVELS or not count:
        amounts = np.insert(amounts, count, amounts[..., -1], axis=2)
        amounts[..., -1] = 0
        return _inserted(classing, count, Bin(kind="other", points=0)), amounts
    goods, bads = (np.bincount(classing.joins, each[:count]) for each in amounts[1, : Role.REJECT])
    rates, usual = bads / (goods + bads).clip(1e-300), bads.sum() / (goods + bads).sum()
    bins = list(feature.bins)
    for values in levels.values():
        own = np.sum(list(values.values()), axis=0)
        rows, weights = own[:2, : Role.REJECT]
        # The bad rate of a few rows says little, so it is drawn towards the usual one.
        trust = rows.sum() / (rows.sum() + FEW_ROWS)
        rate = trust * weights[Role.BAD] / max(weights.sum(), 1e-300) + (1 - trust) * usual
        place = int(np.argmax(classing.joins == np.abs(rates - rate).round(9).argmin()))
        sizes = [card_count(each[1, : Role.REJECT].sum()) for each in values.values()]
        bin = bins[place]
        bins[place] = bin.replace(values=(*bin.values, *values), value_counts=(*bin.value_counts, *sizes))
        amounts[:2, :, place] += own[:2]
        amounts[:2, :, -1] -= own[:2]
    # Subtraction leaves a trace of weight where no row is left.
    amounts[1] *= amounts[0] > 0
    return _rebinned(classing, bins, classing.fine.codes), amounts


def _new_levels(feature: Feature, column: Column, tally: Tally) -> dict[Value, dict[Value, Floats]]:
    """The development values that no bin takes, with their amounts. A level may have several spellings."""
    if feature.type == "text":
        values = as_text(column, feature.name).to_pylist()
    else:
        values = (as_flags if feature.type == "boolean" else as_numbers)(column, feature.name).tolist()
    unseen = (bin_indexes(feature, column) == feature.unseen_index) & tally.rows[: Role.HELD_GOOD].any(axis=0)
    levels: dict[Value, dict[Value, Floats]] = {}
    amounts = np.array(tally)
    for place in np.flatnonzero(unseen):
        value = values[place]
        if is_category(feature, value) and (feature.type != "boolean" or value in (0, 1)):
            value = bool(value) if feature.type == "boolean" else value
            level = levels.setdefault(value if feature.match == "exact" else normalised(str(value)), {})
            level[value] = level.get(value, 0) + amounts[..., place]
    return levels
