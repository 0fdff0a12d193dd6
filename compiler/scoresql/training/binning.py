"""Joining a feature's fine bins into the bins of the card."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from scoresql.support.columns import Floats
from scoresql.training.binned import Binned, Positions
from scoresql.training.cuts import roughness
from scoresql.training.fine import FEW_ROWS, Fine
from scoresql.training.outcomes import sums
from scoresql.training.partition import best_partition, spans
from scoresql.training.shrinkage import Shrunk, shrink_levels, shrink_ranges
from scoresql.training.spec import Direction

# What a cut must gain, in log-likelihood: a fixed part, and a share of all that the feature could gain.
_CUT_COST, _CUT_COST_SHARE = 0.02, 0.0015
# In those costs: a further digit in a cut, and a split between categories.
_DIGIT_COST, _GROUP_COST = 2.0, 0.2
_MOST_SLOTS = 40
# Grouping more levels than this by their own bad rates flatters the groups enough to need correcting.
_FEW_LEVELS = 12


def bin_alone(fine: Fine) -> Binned:
    """The best bins for a feature taken by itself."""
    counts = fine.goods + fine.bads
    rate = fine.bads.sum() / counts.sum()
    return bin_given(
        fine, fine.evidence * (rate * counts - fine.bads), fine.evidence * rate * (1 - rate) * counts
    )


def bin_given(fine: Fine, pulls: Floats, precisions: Floats) -> Binned:
    """The best bins, given the log-likelihood's slope and curvature in each fine bin's log-odds of good."""
    count, rules = fine.ordinary, fine.rules
    precisions = precisions + 1e-9
    effects = pulls / precisions
    if count < 2:
        shrunk = Shrunk(np.zeros(count), 0)
    elif fine.feature.ranges:
        shrunk = shrink_ranges(effects[:count], precisions[:count], (fine.goods + fine.bads)[:count] + 1e-9)
    else:
        shrunk = shrink_levels(effects[:count], precisions[:count])
    strength = shrunk.strength + _strength_of_the_rest(fine, effects, precisions)
    if rules.fixed or count < 2:
        direction = "free" if rules.direction == "auto" else rules.direction
        return Binned(fine, np.arange(count), direction, rules.credibility or 1.0, strength)
    if fine.feature.ranges:
        return mended(replace(_join_ranges(fine, shrunk.effects, precisions[:count]), strength=strength))
    joins = _join_levels(fine, shrunk.effects, precisions[:count])
    credibility = _credibility(joins, effects[:count], shrunk.effects, precisions[:count])
    return mended(Binned(fine, joins, "up", rules.credibility or credibility, strength))


def _strength_of_the_rest(fine: Fine, effects: Floats, precisions: Floats) -> float:
    """The evidence that special and missing values differ from the ordinary ones."""
    filled = ((fine.goods + fine.bads) * fine.evidence).round(6) >= FEW_ROWS
    filled[-1] = False
    count = fine.ordinary or 1 + int(filled.argmax())
    usual = precisions[:count].sum()
    gaps = effects[count:] - effects[:count] @ precisions[:count] / usual
    return float((gaps**2 / (1 / precisions[count:] + 1 / usual) - 2).clip(0) @ filled[count:])


def _join_ranges(fine: Fine, effects: Floats, precisions: Floats) -> Binned:
    rules, count = fine.rules, len(effects)
    if rules.method == "optimal":
        costs = _cut_cost(effects, precisions) * (1 + _DIGIT_COST * roughness(np.array(fine.feature.cuts)))
    else:
        # Another method has chosen the cuts, so keep as many as the direction and the least share allow.
        costs = np.full(count - 1, -1 - effects**2 @ precisions)
    ways: list[Direction] = ["up", "down"] if rules.direction == "auto" else [rules.direction]
    gain, risk = _gain_and_risk(fine, np.arange(count), effects, precisions)
    found = {way: best_partition(gain, risk, costs, way, rules.max_bins) for way in ways}
    direction = max(ways, key=lambda way: round(found[way][1], 5))
    return Binned(fine, np.searchsorted(found[direction][0], np.arange(count), "right") - 1, direction)


def _join_levels(fine: Fine, effects: Floats, precisions: Floats) -> Positions:
    """Levels in order of their shrunk risk, safest first, cut like a number."""
    order = np.argsort(-effects.round(9), kind="stable")
    places = np.arange(len(order))
    if len(order) > _MOST_SLOTS:
        counts = (fine.goods + fine.bads)[order]
        middles = ((np.cumsum(counts) - counts / 2) / counts.sum() * _MOST_SLOTS).round(9)
        places = np.unique(np.floor(middles), return_inverse=True)[1]
    slots = places[np.argsort(order)]
    costs = np.full(slots.max(), _GROUP_COST * _cut_cost(effects, precisions))
    edges, _ = best_partition(
        *_gain_and_risk(fine, slots, effects, precisions), costs, "up", fine.rules.max_bins
    )
    return np.searchsorted(edges, slots, "right") - 1


def _cut_cost(effects: Floats, precisions: Floats) -> float:
    return _CUT_COST + _CUT_COST_SHARE * float(effects**2 @ precisions) / 2


def _gain_and_risk(
    fine: Fine, slots: Positions, effects: Floats, precisions: Floats
) -> tuple[Floats, Floats]:
    """For every run of slots, the log-likelihood that it gains as one bin, and its observed bad rate."""
    counts, count = fine.goods + fine.bads, len(slots)
    amounts = (counts[:count], fine.bads[:count], effects * precisions, precisions)
    rows, bads, pull, precision = (spans(sums(slots, each)) for each in amounts)
    with np.errstate(all="ignore"):
        return np.where(rows >= fine.least_rows, pull**2 / precision.clip(1e-9) / 2, -np.inf), bads / rows


def _credibility(joins: Positions, effects: Floats, shrunk: Floats, precisions: Floats) -> float:
    """The slope of the groups' expected effects on their observed ones, which new data would show."""
    if len(joins) <= _FEW_LEVELS or not joins.any():
        return 1.0
    weights = sums(joins, precisions)
    observed = sums(joins, precisions * (effects - effects @ precisions / precisions.sum())) / weights
    slope = observed @ sums(joins, precisions * shrunk) / (observed**2 @ weights + 1e-12)
    return round(float(np.clip(slope, 0.01, 1)), 2)


def step_signs(binned: Binned) -> Floats:
    """For each range but the last, 1 if points may only rise to the next, and -1 if they may only fall."""
    woe = binned.woe[: binned.ordinary]
    steps = np.arange(max(len(woe) - 1, 0))
    if not len(steps) or binned.direction == "free":
        return np.where(np.diff(woe) < 0, -1.0, 1.0)
    turns = {"up": len(steps), "down": 0, "peak": int(woe.argmin()), "valley": int(woe.argmax())}
    return np.where((steps < turns[binned.direction]) != (binned.direction == "valley"), -1.0, 1.0)


def against_direction(binned: Binned) -> NDArray[np.bool_]:
    """For each range or group but the last, whether the bad rate moves the wrong way to the next."""
    return np.diff(binned.woe[: binned.ordinary]) * step_signs(binned) < 0


def mended(binned: Binned) -> Binned:
    """With neighbours merged that are too small or out of order.

    That can follow from shrinking the WOE of a bin with one class, or from newly inferred outcomes.
    """
    while binned.ordinary > 1 and not binned.fine.rules.fixed:
        wrong = binned.small[:-1] | binned.small[1:]
        if binned.direction != "free":
            rates = (binned.bads / binned.counts.clip(1e-300))[: binned.ordinary]
            wrong |= against_direction(binned) | (np.diff(rates) * step_signs(binned) > -1e-10)
        if not wrong.any():
            break
        binned = binned.merged(wrong & (wrong.cumsum() == 1))
    return binned
