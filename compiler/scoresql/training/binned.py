"""A feature's bins during training: which fine bins each one joins, and its counts and WOE."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from scoresql.card import Bin, Feature, Value
from scoresql.errors import OptionError
from scoresql.scoring.bins import Indexes
from scoresql.support.columns import Floats
from scoresql.training.fine import FEW_ROWS, Fine, typed
from scoresql.training.outcomes import Outcomes, card_count, sums
from scoresql.training.spec import Direction

Positions = NDArray[np.intp]
NEUTRAL = -1


@dataclass(frozen=True, eq=False)
class Binned:
    fine: Fine
    joins: Positions
    """For each fine range or category, the bin that takes it."""
    direction: Direction
    credibility: float = 1.0
    strength: float = 0.0
    """The evidence of any effect, as a likelihood ratio statistic that no search for cuts has inflated."""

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
        prior = np.where((self.goods > 0) & (self.bads > 0), 0, 0.5 / self.fine.evidence)
        woe: Floats = np.log(
            (self.goods + prior * max(odds, 1)) / (self.bads + prior * max(1 / odds, 1)) / odds
        )
        return woe

    @cached_property
    def sources(self) -> Positions:
        """For each bin, the bin whose points it takes: its own, another's by a rule, or NEUTRAL."""
        rules, bins = self.fine.rules, np.arange(len(self.counts))
        enough = np.round(self.counts * self.fine.evidence, 6) >= FEW_ROWS
        sources = np.where(enough | ((bins < self.ordinary) & (self.counts > 0)), bins, NEUTRAL)
        missing, sources[-1] = self.lookup[self.fine.feature.missing_index], NEUTRAL
        if rules.missing != "own" or rules.missing_as is not None:
            sources[missing] = NEUTRAL
        own = bins[sources == bins]
        worst = own[self._own_woe[own].round(9).argmin()] if len(own) else NEUTRAL
        if rules.missing == "worst":
            sources[missing] = worst
        if rules.missing_as is not None:
            sources[missing] = sources[self.lookup[self._fine_bin(rules.missing_as)]]
        if rules.unseen == "worst":
            sources[-1] = worst
        return sources

    def _fine_bin(self, value: Value) -> int:
        feature = self.fine.feature
        (value,) = typed([value], feature.type, self.name)
        if value in feature.value_indexes:
            return feature.value_indexes[value]
        if not feature.ranges:
            raise OptionError(
                f"{self.name!r} has no category {value!r} for missing_as. Name one that it has."
            )
        return int(np.searchsorted(feature.cuts, float(value), "right"))

    @cached_property
    def woe(self) -> Floats:
        return np.append(self._own_woe.round(6) + 0.0, 0).take(self.sources)

    @cached_property
    def iv(self) -> float:
        return float((self.goods / self.goods.sum() - self.bads / self.bads.sum()) @ self.woe)

    @property
    def small(self) -> NDArray[np.bool_]:
        """Which ranges or groups hold less than their least share of the rows."""
        return self.counts[: self.ordinary] < self.fine.least_rows

    @property
    def is_flat(self) -> bool:
        """Whether every development row gets the same WOE."""
        return not np.ptp(self.woe[self.counts > 0])

    def measured(self, outcomes: Outcomes) -> "Binned":
        return replace(self, fine=self.fine.measured(outcomes))

    def merged(self, with_next: NDArray[np.bool_]) -> "Binned":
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
            bins.append(
                Bin(
                    kind=parts[0].kind,
                    lower=parts[0].lower,
                    upper=parts[-1].upper,
                    values=tuple(value for value, _ in counted) or parts[0].values,
                    value_counts=tuple(count for _, count in counted),
                    points=0,
                    log_odds=None if log_odds is None or refused else round(float(log_odds[position]), 6),
                    woe=woe,
                    count=card_count(self.counts[position]),
                    bads=min(card_count(self.bads[position]), card_count(self.counts[position])),
                )
            )
        return self.fine.feature.replace(bins=bins, coefficient=coefficient)
