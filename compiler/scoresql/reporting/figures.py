"""The statistics of one group of rows, worked out from its counts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc, expit, ndtri

from scoresql.card import Feature
from scoresql.card.points import mean_points
from scoresql.card.record import Performance
from scoresql.codegen.packs import score_feature
from scoresql.codegen.stability import SHIFTED, WATCH
from scoresql.monitoring.performance import with_tests
from scoresql.sample.inference import known_log_odds, mean_pd
from scoresql.sample.strata import Cells, Stratum, totals
from scoresql.support.columns import Floats
from scoresql.support.metrics import ClassWeights, Estimate, delong_gini, hanley_mcneil_error, separation

SIGNIFICANCE = 0.05
FEWEST_ROWS = 30
"""The figures of a smaller period, group or sample mean little, and could be traced to a person."""
FEWEST_OF_A_CLASS = 10
"""With fewer goods or bads, DeLong's interval is far too narrow."""
FEWEST_OUTCOMES = 10
"""The bad rate of a table's cell that has fewer could be traced to a person."""


def ratio(part: Floats, whole: Floats) -> Floats:
    """NaN where the whole is zero."""
    return np.asarray(part / np.where(whole > 0, whole, np.nan))


@dataclass(frozen=True)
class Figures:
    """Of the rows that have a score and an outcome. A figure that cannot be known is NaN."""

    rows: int
    weight: float
    bad_rate: float
    gini: Estimate
    ks: float
    smaller_class: float
    """The effective number of bads, or of goods if they are the fewer."""
    size: float = math.nan
    """The effective number of rows."""
    mean_pd: float = math.nan
    expected_bad_rate: float = math.nan
    """With reject inference these rows are accepts, and so safer than their PD."""

    @classmethod
    def measured(cls, counts: Stratum) -> "Figures":
        cells, scored, scale = counts.at_scores, counts.scored, counts.card.scale
        found, weight = separation(scored.goods, scored.bads), float(scored.known.sum())
        log_odds = (
            [scale.log_odds(scored.scores), known_log_odds(counts.card, scored)] if scale and weight else []
        )
        return cls(
            int(cells.rows.known.sum()),
            weight,
            float(scored.bads.sum() / weight) if weight else math.nan,
            delong_gini(scored.scores, cells.goods, cells.bads),
            found.ks if found else math.nan,
            min(cells.goods.size, cells.bads.size),
            ClassWeights(scored.known, cells.squares.known).size,
            *(mean_pd(each, scored) for each in log_odds),
        )

    @classmethod
    def recorded(cls, record: Performance) -> "Figures":
        rate = record.bads / record.count
        goods, bads = record.rows * (1 - rate), record.rows * rate
        error = record.gini_error or hanley_mcneil_error(record.auc, goods, bads)
        found = cls(
            record.rows, record.count, rate, Estimate(record.gini, error), record.ks, min(goods, bads)
        )
        return replace(found, size=record.rows, expected_bad_rate=record.mean_pd or math.nan)

    @property
    def reliable(self) -> "Figures":
        """Without a Gini that rests on too few goods or bads."""
        if self.smaller_class >= FEWEST_OF_A_CLASS:
            return self
        return replace(self, gini=Estimate(math.nan, math.nan), ks=math.nan)

    @property
    def auc(self) -> float:
        return (self.gini.value + 1) / 2

    @property
    def excess_bad_rate(self) -> Estimate:
        """The bad rate less the one that the card expects."""
        expected = self.expected_bad_rate
        return Estimate(self.bad_rate - expected, math.sqrt(expected * (1 - expected) / (self.size or 1)))


NO_FIGURES = Figures(0, 0, math.nan, Estimate(math.nan, math.nan), math.nan, 0)


def outcomes(counts: Stratum, cuts: Sequence[float]) -> pd.DataFrame:
    """The observed and expected bad rate in each range of scores that the rising `cuts` make."""
    cells, scored = counts.between(cuts), counts.scored
    known, enough = cells.weights.known, np.where(cells.rows.known < FEWEST_OUTCOMES, np.nan, 1)
    frame = pd.DataFrame(
        {
            "share": ratio(cells.weights.rows, cells.weights.rows.sum()),
            "row_count": cells.rows.known,
            "bads": cells.rows.bads * enough,
            "bad_rate": ratio(cells.weights.bads, known) * enough,
            "sample_size": ratio(known**2, cells.squares.known),
        }
    )
    if counts.card.scale:
        position = np.searchsorted(cuts, scored.scores, "right")
        expected = totals(position, scored.known * expit(-known_log_odds(counts.card, scored)), len(frame))
        frame = with_tests(frame.assign(mean_pd=ratio(expected, known) * enough))
    return frame[:-1]


def feature_gini(feature: Feature, cells: Cells) -> float:
    """How well the feature's points separate by themselves. NaN with too few goods or bads."""
    if min(cells.goods.size, cells.bads.size) < FEWEST_OF_A_CLASS:
        return math.nan
    points = np.array([bin.points for bin in feature.bins], float)
    scored = ~np.isnan(points)
    goods, bads = (ClassWeights(each.sums * scored, each.squares) for each in (cells.goods, cells.bads))
    return delong_gini(np.nan_to_num(points), goods, bads).value


def woe(cells: Cells) -> Floats:
    """ln(share of goods / share of bads), which is NaN in a bin that lacks either."""
    goods, bads = (ratio(each, each.sum()) for each in (cells.weights.goods, cells.weights.bads))
    return np.log(ratio(np.where(goods > 0, goods, np.nan), bads))


def information_value(cells: Cells) -> float:
    """Over the bins that have both goods and bads."""
    goods, bads = (ratio(each, each.sum()) for each in (cells.weights.goods, cells.weights.bads))
    terms = (goods - bads) * woe(cells)
    return math.nan if np.isnan(terms).all() else float(np.nansum(terms))


class Reversal(NamedTuple):
    """Two bins, of which the one with more points has the higher bad rate by more than chance explains."""

    higher: int
    lower: int
    z: float


def reversals(features: Sequence[Feature], bins: Sequence[Cells], looks: int = 1) -> list[list[Reversal]]:
    """For each feature, the clearest first. `looks` is the number of groups of rows that are being tested.

    Each pair of bins gets a Wald test of its log odds ratio, and Bonferroni's correction covers them all.
    """
    pairs = [_ordered_pairs(feature) for feature in features]
    critical = -ndtri(SIGNIFICANCE / (looks * sum(len(higher) for higher, _ in pairs) or 1))
    found = []
    for (higher, lower), cells in zip(pairs, bins, strict=True):
        (goods, goods_variance), (bads, bads_variance) = map(_log_weights, (cells.goods, cells.bads))
        risk = np.where(cells.weights.known > 0, bads - goods, np.nan)
        variance = goods_variance + bads_variance
        z = (risk[higher] - risk[lower]) / np.sqrt(variance[higher] + variance[lower])
        clear = sorted(np.flatnonzero(z > critical), key=lambda pair: -z[pair])
        found.append([Reversal(int(higher[pair]), int(lower[pair]), float(z[pair])) for pair in clear])
    return found


def _ordered_pairs(feature: Feature) -> tuple[np.ndarray, ...]:
    """The pairs of bins whose first has more points, unless it was the riskier in development too."""
    points = np.array([None if bin.kind == "unseen" else bin.points for bin in feature.bins], float)
    evidence = np.array([bin.woe for bin in feature.bins], float)
    return np.nonzero(np.greater.outer(points, points) & ~np.less.outer(evidence, evidence))


def _log_weights(weights: ClassWeights) -> tuple[Floats, Floats]:
    """The logarithm of each cell's weight, and its variance. Half a row is added, as a cell may have none."""
    row = ratio(weights.squares.sum(), weights.sums.sum())
    sums = weights.sums + row / 2
    return np.log(sums), (weights.squares + row**2 / 2) / sums**2


def stability(counts: Stratum) -> pd.DataFrame:
    """The score's and each feature's PSI against the card's baseline, as `monitor(explain=True)` gives it."""
    card = counts.card
    assert card.score_baseline
    size, deciles = card.score_baseline.sample_size, score_feature(card)
    sizes = {each.name: each.score_baseline.sample_size for each in card.segments if each.score_baseline}
    shift = counts.mean_score - card.score_baseline.mean
    rows = [_psi(deciles, counts.between(deciles.cuts), size) | {"points_shift": shift}]
    for feature, cells in zip(counts.packs.features, counts.all_bins, strict=True):
        if not cells.weights.rows.any():
            continue
        before, now = (
            mean_points(feature, each, 12) for each in (feature.counts, cells.weights.rows.tolist())
        )
        shift = math.nan if before is None or now is None else now - before
        rows.append(_psi(feature, cells, sizes.get(feature.segment or "", size)) | {"points_shift": shift})
    frame = pd.DataFrame(rows).astype({"points_shift": float})
    psi = frame["psi"]
    grades = [psi < WATCH, ~(frame["p_value"] <= SIGNIFICANCE), psi <= SHIFTED]
    return frame.assign(status=np.select(grades, ["stable", "inconclusive", "watch"], "shifted"))


def _psi(feature: Feature, cells: Cells, expected_size: float) -> dict[str, object]:
    expected, actual = (
        np.array(feature.counts) / feature.count,
        ratio(cells.weights.rows, cells.weights.rows.sum()),
    )
    filled, size = (expected > 0) | (actual > 0), cells.size or math.nan
    # A bin that is empty on one side gets half a row there, or the other side's share if that is less.
    p = np.where(expected > 0, expected, np.minimum(0.5 / expected_size, actual))[filled]
    q = np.where(actual > 0, actual, np.minimum(0.5 / size, expected))[filled]
    psi, grown = float((q - p) @ np.log(q / p)), int(np.argmax(actual - expected))
    return {
        "feature": feature.title,
        "psi": psi,
        "p_value": chdtrc(max(len(p) - 1, 1), psi / (1 / size + 1 / expected_size)),
        "grown_bin": feature.label(feature.bins[grown]),
        "expected_share": expected[grown],
        "actual_share": actual[grown],
    }
