"""Recording in a card how a sample falls into its bins and scores: the baseline for PSI and reasons."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from scoresql.card import Card, ScoreBaseline
from scoresql.scoring.batch import total_units
from scoresql.scoring.bins import Indexes
from scoresql.support.columns import Floats


def score_baseline(card: Card, indexes: Sequence[Indexes], weights: Floats | None = None) -> ScoreBaseline:
    """The score's deciles over rows whose bins are `indexes`. Tied scores give fewer than ten."""
    return baseline_from_units(card, *total_units(card, indexes), weights)


def baseline_from_units(
    card: Card, total: NDArray[np.int64], unscored: NDArray[np.bool_], weights: Floats | None = None
) -> ScoreBaseline:
    """The same from each row's score, as `binned_units` gives it for any card."""
    weights = np.ones(len(total)) if weights is None else weights
    scores, position = np.unique(total[~unscored], return_inverse=True)
    return baseline_from_counts(
        card,
        scores,
        np.bincount(position, weights[~unscored]).astype(float),
        float(weights[unscored].sum()),
        # Kish's effective size.
        float(weights.sum() ** 2 / (weights**2).sum()),
    )


def baseline_from_counts(
    card: Card, units: NDArray[np.int64], counts: Floats, unscored: float, sample_size: float
) -> ScoreBaseline:
    """The same from the rows at each distinct score, which `units` gives in rising order."""
    below = np.round((np.cumsum(counts) - counts) / counts.sum(), 9)
    # A decile starts at the score with the nearest share of rows below it.
    starts = np.unique([0, *(np.abs(below - tenth / 10).argmin() for tenth in range(1, 10))])
    return ScoreBaseline(
        cuts=tuple((units[starts[1:]] / 10**card.decimals).tolist()),
        counts=tuple(np.add.reduceat(counts, starts).round(6).tolist()),
        unscored=round(unscored, 6),
        mean=round(float(units @ counts / counts.sum()) / 10**card.decimals, 9),
        sample_size=round(sample_size, 3),
    )
