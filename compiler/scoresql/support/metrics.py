"""How well a score separates goods from bads, and how surely. It works on counts, and is exact under ties."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

WEAK_GINI = 0.2
GINI_FALL = 0.1
"""A fall from development that is worth pointing out."""
Z_95 = 1.959963984540054
"""The standard errors on each side of a 95% interval."""

_Floats = NDArray[np.float64]


class Separation(NamedTuple):
    auc: float
    """The chance that a good outscores a bad, a tie counting as half."""
    gini: float
    ks: float
    """The widest gap between the goods' and the bads' cumulative shares."""


def separation(goods: ArrayLike, bads: ArrayLike) -> Separation | None:
    """From the goods and bads at each distinct score, lowest score first. None if either class is absent."""
    good, bad = np.asarray(goods, float), np.asarray(bads, float)
    if not good.sum() or not bad.sum():
        return None
    good, bad = good / good.sum(), bad / bad.sum()
    auc = float(good @ (np.cumsum(bad) - bad / 2))
    return Separation(auc, 2 * auc - 1, float(np.abs(np.cumsum(bad - good)).max()))


class Estimate(NamedTuple):
    value: float
    error: float
    """The standard error. It is NaN, like the interval and p-values, where the data cannot give one."""

    def interval(self, lowest: float = -math.inf, highest: float = math.inf) -> tuple[float, float]:
        """The 95% confidence interval, kept within the values that are possible."""
        low, high = np.clip(self.value + np.array([-Z_95, Z_95]) * self.error, lowest, highest)
        return float(low), float(high)

    def minus(self, other: "Estimate") -> "Estimate":
        """The difference from an estimate that was made on other rows."""
        return Estimate(self.value - other.value, math.hypot(self.error, other.error))

    @property
    def p_above_zero(self) -> float:
        """The one-sided p-value, which is small if the true value is above zero."""
        if self.error == 0:
            return (1 - float(np.sign(self.value))) / 2
        return math.erfc(self.value / self.error / math.sqrt(2)) / 2

    @property
    def p_value(self) -> float:
        """The two-sided p-value against a true value of zero."""
        return 2 * Estimate(abs(self.value), self.error).p_above_zero


class ClassWeights(NamedTuple):
    """The goods, or the bads, in each of some cells: the sum of their weights, and of their squared weights.

    For rows that are not weighted, or whose weights count identical applicants, the two are the same.
    """

    sums: _Floats
    squares: _Floats

    @property
    def size(self) -> float:
        """Kish's effective sample size."""
        return float(self.sums.sum() ** 2 / self.squares.sum()) if self.squares.any() else 0.0

    def mean(self, values: _Floats) -> Estimate:
        """The weighted mean of a value for each cell, with the sandwich estimate of its standard error."""
        total, size = self.sums.sum(), self.size
        mean = float(self.sums @ values / total)
        correction = size / (size - 1) if size > 1 + 1e-9 else math.nan
        return Estimate(mean, math.sqrt(correction * (self.squares @ (values - mean) ** 2)) / float(total))


def delong_gini(
    scores: _Floats, goods: ClassWeights, bads: ClassWeights, baseline: _Floats | None = None
) -> Estimate:
    """The Gini of cells with these scores, and DeLong's standard error. NaN if either class is absent.

    With a second score for each cell as `baseline`, it is the paired difference from that score's Gini.
    """
    if not goods.sums.any() or not bads.sums.any():
        return Estimate(math.nan, math.nan)
    placements = _placements(scores, goods, bads)
    placements -= 0.5 if baseline is None else _placements(baseline, goods, bads)
    of_goods, of_bads = goods.mean(placements[0]), bads.mean(placements[1])
    return Estimate(2 * of_goods.value, 2 * math.hypot(of_goods.error, of_bads.error))


def _placements(scores: _Floats, goods: ClassWeights, bads: ClassWeights) -> _Floats:
    """For each cell, the share of bads that its goods outscore, and of goods that outscore its bads."""
    position = np.unique(scores, return_inverse=True)[1]
    good, bad = (np.bincount(position, each.sums) / each.sums.sum() for each in (goods, bads))
    return np.array([np.cumsum(bad) - bad / 2, 1 - np.cumsum(good) + good / 2])[:, position]


def hanley_mcneil_error(auc: float, goods: float, bads: float) -> float:
    """The approximate standard error of a Gini of which only the AUC and the sample's size are known."""
    if min(goods, bads) <= 1:
        return math.nan
    spread = auc * (1 - auc) + (bads - 1) * (auc / (2 - auc) - auc**2)
    spread += (goods - 1) * (2 * auc**2 / (1 + auc) - auc**2)
    return 2 * math.sqrt(max(spread, 0) / goods / bads)


def interval_columns(gini: Estimate) -> dict[str, float]:
    """The 95% intervals of a Gini and of its AUC, under the names that result tables give them."""
    low, high = gini.interval(-1, 1)
    return {"auc_low": (low + 1) / 2, "auc_high": (high + 1) / 2, "gini_low": low, "gini_high": high}
