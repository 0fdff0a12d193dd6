"""How well a score separates goods from bads. Exact under ties, since it works on counts at each score."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

WEAK_GINI = 0.2
GINI_FALL = 0.1
"""A fall from development that is worth pointing out."""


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
