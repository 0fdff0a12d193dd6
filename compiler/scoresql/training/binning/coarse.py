"""Coarse classing: joining a feature's fine bins into the bins of the card, with their counts and WOE."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.special import betainc

from scoresql.card import Bin, Feature
from scoresql.errors import OptionError
from scoresql.scoring.bins import Indexes, bin_indexes
from scoresql.support.columns import Floats
from scoresql.training.binning.cuts import best_partition, extra_digits, spans
from scoresql.training.binning.fine import FineClassing, typed
from scoresql.training.binning.shrinkage import shrink_levels, shrink_ranges
from scoresql.training.outcomes import Outcomes, Positions, card_count, sums
from scoresql.training.spec import Direction

NEUTRAL = -1
# The log-likelihood that a cut must gain, to keep cards short: a fixed part, and a share of the feature's.
_CUT_COST, _CUT_COST_SHARE = 0.02, 0.0015
_DIGIT_COST = 2.0  # In cut costs, for each further digit, so that round cuts win.
_GROUP_COST = 0.2  # In cut costs. A split between categories has no position to overfit.
_MOST_SLOTS = 40  # The partition's work grows with the cube of this.
_FEW_LEVELS = 12  # Grouping more levels by their own bad rates overstates the groups' differences.
_FEW_BADS = 10  # With fewer, a bin's WOE has a standard error above 0.3.


@dataclass(frozen=True, eq=False)
class CoarseClassing:
    fine: FineClassing
    joins: Positions
    """For each fine range or category, the bin that takes it."""
    direction: Direction
    credibility: float = 1.0
    likelihood_ratio: float = 0.0
    """The statistic for any effect at all. It comes from the fine bins, so no search for cuts inflates it."""

    @property
    def name(self) -> str:
        return self.fine.feature.name

    @cached_property
    def ordinary(self) -> int:
        """The number of ranges or groups, which come first."""
        return int(self.joins.max(initial=-1)) + 1

    @cached_property
    def lookup(self) -> Positions:
        """The bin of every fine bin."""
        return np.append(self.joins, self.ordinary + np.arange(len(self.fine.goods) - len(self.joins)))

    @cached_property
    def goods(self) -> Floats:
        return sums(self.lookup, self.fine.goods)

    @cached_property
    def bads(self) -> Floats:
        return sums(self.lookup, self.fine.bads)

    @cached_property
    def counts(self) -> Floats:
        return self.goods + self.bads

    @cached_property
    def _own_woe(self) -> Floats:
        odds = self.goods.sum() / self.bads.sum()
        # A bin of one class gets half a row of the rarer class, and of the other as the sample's odds say.
        # Half a row of each would make a lone good look far riskier than average.
        prior = np.where((self.goods > 0) & (self.bads > 0), 0, 0.5 / self.fine.weight_scale)
        woe: Floats = np.log(
            (self.goods + prior * max(odds, 1)) / (self.bads + prior * max(1 / odds, 1)) / odds
        )
        return woe

    @cached_property
    def _is_unproven(self) -> NDArray[np.bool_]:
        """Which missing, special and other bins look safe on so few bads that it may be chance."""
        goods, bads = self.goods * self.fine.weight_scale, self.bads * self.fine.weight_scale
        # The binomial chance of so few bads at the sample's bad rate.
        chance = betainc(goods.clip(1e-9), bads + 1, goods.sum() / (goods + bads).sum())
        unproven = (self._own_woe > 0) & (bads.round(6) < _FEW_BADS) & (chance > 0.05)
        return np.append(np.zeros(self.ordinary, bool), unproven[self.ordinary :] & self._has_enough_rows)

    @property
    def _has_enough_rows(self) -> NDArray[np.bool_]:
        """For each bin after the ranges or groups."""
        return self.fine.has_enough_rows[len(self.joins) :]

    @cached_property
    def is_estimated(self) -> NDArray[np.bool_]:
        """Which bins earn points of their own. A rule sets those of the rest."""
        rules = self.fine.rules
        estimated = np.append(self.counts[: self.ordinary] > 0, self._has_enough_rows) & ~self._is_unproven
        if rules.missing != "own" or rules.missing_as is not None:
            estimated[self.lookup[self.fine.feature.missing_index]] = False
        estimated[-1] = False
        return estimated

    @cached_property
    def takes_worst(self) -> NDArray[np.bool_]:
        """Which bins get the feature's worst points. Values too rare to estimate count as unseen ones do."""
        rules, feature = self.fine.rules, self.fine.feature
        worst = ~self.is_estimated & ~self._is_unproven & (rules.unseen != "neutral")
        if feature.ranges:
            worst[: self.ordinary] = False
        if rules.missing != "own" or rules.missing_as is not None:
            worst[self.lookup[feature.missing_index]] = rules.missing == "worst"
        worst[-1] = rules.unseen == "worst"
        return worst

    @cached_property
    def sources(self) -> Positions:
        """For each bin, the bin whose points it takes: its own, another's by a rule, or NEUTRAL."""
        sources = np.where(self.is_estimated, np.arange(len(self.counts)), NEUTRAL)
        if len(own := np.flatnonzero(self.is_estimated)):
            sources[self.takes_worst] = own[self._own_woe[own].round(9).argmin()]
        if (shared := self.missing_as_bin) is not None:
            sources[self.lookup[self.fine.feature.missing_index]] = sources[shared]
        return sources

    @property
    def missing_as_bin(self) -> int | None:
        """The bin whose points NULL shares, if the spec names one."""
        feature, value = self.fine.feature, self.fine.rules.missing_as
        if value is None:
            return None
        column = pa.chunked_array([typed([value], feature.type, self.name)])
        if (index := int(bin_indexes(feature, column)[0])) >= feature.missing_index:
            raise OptionError(f"{self.name!r} has no category {value!r} for missing_as. Name one of its own.")
        return int(self.lookup[index])

    @cached_property
    def woe(self) -> Floats:
        return np.append(self._own_woe.round(6) + 0.0, 0).take(self.sources)

    @cached_property
    def iv(self) -> float:
        return float((self.goods / self.goods.sum() - self.bads / self.bads.sum()) @ self.woe)

    @property
    def small(self) -> NDArray[np.bool_]:
        """Which ranges or groups hold less than their least share of the rows."""
        return self.fine.are_small(self.counts, sums(self.lookup, self.fine.observations))[: self.ordinary]

    @property
    def is_flat(self) -> bool:
        """Whether every development row gets the same WOE."""
        return not np.ptp(self.woe[self.counts > 0])

    @property
    def separates(self) -> bool:
        """Whether no good has a lower WOE than any bad, so that no finite coefficient fits it best."""
        return not self.is_flat and bool(self.woe[self.goods > 0].min() >= self.woe[self.bads > 0].max())

    def measured(self, outcomes: Outcomes) -> "CoarseClassing":
        """The same bins, counted on other outcomes."""
        return replace(self, fine=self.fine.measured(outcomes))

    def merged(self, with_next: NDArray[np.bool_]) -> "CoarseClassing":
        """With each marked range or group joined to the one after it."""
        return replace(self, joins=np.cumsum(np.append(0, ~with_next))[self.joins])

    def indexes(self, rows: Positions | slice = slice(None)) -> Indexes:
        return self.lookup.astype(np.int16).take(self.fine.codes[rows])

    def feature(self, coefficient: float | None = None, log_odds: Floats | None = None) -> Feature:
        """The card's feature, still without points."""
        bins = []
        for position, woe in enumerate(self.woe.tolist()):
            parts = [self.fine.feature.bins[i] for i in np.flatnonzero(self.lookup == position)]
            counted = sorted(
                pair for part in parts for pair in zip(part.values, part.value_counts, strict=False)
            )
            refused = parts[0].kind == "unseen" and self.fine.rules.unseen == "no_score"
            # The feature's own reason, such as "too high", would be false of these values.
            unscored = self.takes_worst[position] and parts[0].kind in ("missing", "unseen")
            bins.append(
                Bin(
                    kind=parts[0].kind,
                    lower=parts[0].lower,
                    upper=parts[-1].upper,
                    values=tuple(value for value, _ in counted) or parts[0].values,
                    value_counts=tuple(count for _, count in counted),
                    points=0,
                    reason=self.fine.feature.unseen_reason if unscored else None,
                    log_odds=None if log_odds is None or refused else round(float(log_odds[position]), 6),
                    woe=woe,
                    count=card_count(self.counts[position]),
                    bads=min(card_count(self.bads[position]), card_count(self.counts[position])),
                )
            )
        return self.fine.feature.replace(bins=bins, coefficient=coefficient)


def univariate_classing(fine: FineClassing) -> CoarseClassing:
    """The best bins for a feature taken by itself."""
    goods, bads = fine.weight_scale * fine.goods, fine.weight_scale * fine.bads
    rate = bads.sum() / (goods + bads).sum()
    return coarse_classing(fine, rate * (goods + bads) - bads, rate * (1 - rate) * (goods + bads))


def coarse_classing(fine: FineClassing, gradient: Floats, precisions: Floats) -> CoarseClassing:
    """The best bins, given the log-likelihood's gradient and information in each fine bin's log-odds."""
    count, rules = fine.ordinary, fine.rules
    precisions = precisions + 1e-9
    effects = gradient / precisions
    ratio = _special_likelihood_ratio(fine, effects, precisions)
    effects, precisions = effects[:count], precisions[:count]
    # Two ranges are treated as two categories, so that a flag gets the same bins however it is stored.
    ordered = fine.feature.ranges and (count > 2 or rules.direction != "auto")
    if count < 2:
        posterior, own_ratio = effects, 0.0
    elif ordered:
        posterior, own_ratio = shrink_ranges(effects, precisions, (fine.goods + fine.bads)[:count] + 1e-9)
    else:
        posterior, own_ratio = shrink_levels(effects, precisions)
    ratio += own_ratio
    direction: Direction = "free" if rules.direction == "auto" else rules.direction
    if rules.fixed or count < 2:
        return CoarseClassing(fine, np.arange(count), direction, rules.credibility or 1.0, ratio)
    credibility = 1.0
    if ordered:
        joins, direction = _join_ranges(fine, posterior, precisions)
    else:
        joins, direction = _join_levels(fine, posterior, precisions), "up"
        credibility = rules.credibility or _credibility(joins, effects, posterior, precisions)
    if fine.feature.ranges and joins[0]:
        joins, direction = joins[::-1], "down"
    return merge_violating_bins(CoarseClassing(fine, joins, direction, credibility, ratio))


def _special_likelihood_ratio(fine: FineClassing, effects: Floats, precisions: Floats) -> float:
    """The evidence that special and missing values differ from ordinary ones, less Akaike's penalty."""
    filled = np.append(fine.has_enough_rows[:-1], False)
    count = fine.ordinary or 1 + int(filled.argmax())
    usual = precisions[:count].sum()
    gaps = effects[count:] - effects[:count] @ precisions[:count] / usual
    return float((gaps**2 / (1 / precisions[count:] + 1 / usual) - 2).clip(0) @ filled[count:])


def _join_ranges(fine: FineClassing, effects: Floats, precisions: Floats) -> tuple[Positions, Direction]:
    rules, count = fine.rules, len(effects)
    if rules.method == "optimal":
        costs = _cut_cost(effects, precisions) * (1 + _DIGIT_COST * extra_digits(np.array(fine.feature.cuts)))
    else:
        # Another method has chosen the cuts, so keep as many as the direction and the least share allow.
        costs = np.full(count - 1, -1 - effects**2 @ precisions)
    ways: list[Direction] = ["up", "down"] if rules.direction == "auto" else [rules.direction]
    gain, risk = _gain_and_risk(fine, np.arange(count), effects, precisions)
    found = {way: best_partition(gain, risk, costs, way, rules.max_bins) for way in ways}
    direction = max(ways, key=lambda way: round(found[way][1], 5))
    return np.searchsorted(found[direction][0], np.arange(count), "right") - 1, direction


def _join_levels(fine: FineClassing, effects: Floats, precisions: Floats) -> Positions:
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
    fine: FineClassing, slots: Positions, effects: Floats, precisions: Floats
) -> tuple[Floats, Floats]:
    """For every run of slots, the log-likelihood that it gains as one bin, and its observed bad rate."""
    counts, count = fine.goods + fine.bads, len(slots)
    amounts = (counts[:count], fine.observations[:count], fine.bads[:count], effects * precisions, precisions)
    rows, observed, bads, gradient, precision = (spans(sums(slots, each)) for each in amounts)
    with np.errstate(all="ignore"):
        gain = np.where(fine.are_small(rows, observed), -np.inf, gradient**2 / precision.clip(1e-9) / 2)
        return gain, bads / rows


def _credibility(joins: Positions, effects: Floats, shrunk: Floats, precisions: Floats) -> float:
    """The slope of the groups' expected effects on their observed ones, which new data would show."""
    if len(joins) <= _FEW_LEVELS or not joins.any():
        return 1.0
    weights = sums(joins, precisions)
    observed = sums(joins, precisions * (effects - effects @ precisions / precisions.sum())) / weights
    slope = observed @ sums(joins, precisions * shrunk) / (observed**2 @ weights + 1e-12)
    return round(float(np.clip(slope, 0.01, 1)), 2)


def step_signs(classing: CoarseClassing) -> Floats:
    """For each range but the last, 1 if points may only rise to the next, and -1 if they may only fall."""
    woe = classing.woe[: classing.ordinary]
    steps = np.arange(max(len(woe) - 1, 0))
    if not len(steps) or classing.direction == "free":
        return np.where(np.diff(woe) < 0, -1.0, 1.0)
    turns = {"up": len(steps), "down": 0, "peak": int(woe.argmin()), "valley": int(woe.argmax())}
    return np.where((steps < turns[classing.direction]) != (classing.direction == "valley"), -1.0, 1.0)


def against_direction(classing: CoarseClassing) -> NDArray[np.bool_]:
    """For each range or group but the last, whether the bad rate moves the wrong way to the next."""
    return np.diff(classing.woe[: classing.ordinary]) * step_signs(classing) < 0


def merge_violating_bins(classing: CoarseClassing) -> CoarseClassing:
    """With neighbours merged that are too small or out of order.

    That can follow from shrinking the WOE of a bin with one class, or from newly inferred outcomes.
    """
    while classing.ordinary > 1 and not classing.fine.rules.fixed:
        wrong = classing.small[:-1] | classing.small[1:]
        if classing.direction != "free":
            rates = (classing.bads / classing.counts.clip(1e-300))[: classing.ordinary]
            wrong |= against_direction(classing) | (np.diff(rates) * step_signs(classing) > -1e-10)
        if not wrong.any():
            break
        classing = classing.merged(wrong & (wrong.cumsum() == 1))
    return classing
