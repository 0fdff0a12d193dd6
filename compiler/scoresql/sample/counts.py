"""Weighted goods, bads and rows with no outcome: at each score, and in each bin."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scoresql.card import Card, ScoreBaseline
from scoresql.errors import DataError
from scoresql.scoring.baseline import baseline_from_counts
from scoresql.support.columns import Floats

PENDING = 2
"""The outcome of an accepted applicant who is not yet good or bad."""


@dataclass(frozen=True)
class Counts:
    goods: Floats
    bads: Floats
    unknown: Floats
    pending: Floats
    """Those among the unknown that were accepted, such as loans that are still open."""

    @property
    def known(self) -> Floats:
        return self.goods + self.bads

    @property
    def rows(self) -> Floats:
        return self.known + self.unknown

    @property
    def shares(self) -> Floats:
        return np.asarray(self.rows / self.rows.sum())

    def check_both_classes(self, target: str | None) -> None:
        if not self.goods.any() or not self.bads.any():
            raise DataError(
                f"This needs both goods and bads among the rows that get a score, and {target!r} has no "
                f"{'bads' if self.goods.any() else 'goods'}. Use data with known outcomes."
            )


def tally(groups: NDArray[np.integer[Any]], size: int, bad: Floats | None, weights: Floats | None) -> Counts:
    """The counts in each group, from rows whose outcome `bad` is 1, 0, PENDING or NaN. None is all NaN."""
    cells = groups + 3 * size if bad is None else groups + size * np.nan_to_num(bad, nan=3).astype(np.intp)
    goods, bads, pending, others = np.bincount(cells, weights, 4 * size).astype(float).reshape(4, size)
    return Counts(goods, bads, pending + others, pending)


@dataclass(frozen=True)
class ScoreCounts(Counts):
    """At each distinct score, lowest first. A last NaN holds the rows with no score."""

    scores: Floats

    @classmethod
    def of(cls, scores: Floats, bad: Floats | None, weights: Floats | None) -> "ScoreCounts":
        distinct = np.unique(scores)
        return cls(
            **vars(tally(np.searchsorted(distinct, scores), len(distinct), bad, weights)), scores=distinct
        )

    def where(self, chosen: NDArray[np.bool_]) -> "ScoreCounts":
        return ScoreCounts(**{name: each[chosen] for name, each in vars(self).items()})

    def scored(self) -> "ScoreCounts":
        return self.where(~np.isnan(self.scores))

    def check_direction(self) -> None:
        """Refuse scores that rise with the bad rate by more than chance would explain."""
        counts = self.scored()
        if not (counts.goods.any() and counts.bads.any()):
            return
        total, rate = counts.known.sum(), counts.bads.sum() / counts.known.sum()
        centred = counts.scores - np.average(counts.scores, weights=counts.known)
        # This is the Cochran-Armitage test for a trend, at two standard errors.
        if (
            centred @ counts.bads
            > 2 * np.sqrt(rate * (1 - rate) * (centred**2 @ counts.known)) + 1e-9 * total
        ):
            raise DataError(
                "In this data a higher score is riskier, but a card's higher scores must be safer. Check "
                "which value is bad (--bad-value). If the card was imported, import it again with "
                "--higher-is-riskier."
            )

    def quantile(self, share: float) -> float:
        return float(np.quantile(self.scores, share, weights=self.rows, method="inverted_cdf"))

    def deciles(self, card: Card, rows: Floats, sample_size: float = 0) -> ScoreBaseline:
        """The score's deciles, where `rows` is `known` or `rows`."""
        unscored = np.isnan(self.scores)
        filled = (rows > 0) & ~unscored
        units = np.round(self.scores[filled] * 10**card.decimals).astype(np.int64)
        return baseline_from_counts(card, units, rows[filled], float(rows[unscored].sum()), sample_size)


@dataclass(frozen=True)
class CardCounts:
    scores: ScoreCounts
    bins: dict[str, Counts]
    """By each feature's title."""
    squares: Counts
    """The sums of squared weights, from which effective sample sizes follow."""
