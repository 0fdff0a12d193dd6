"""Empirical Bayes estimates of the fine bins' effects, which separate a feature's signal from noise.

Both models give the effects' posterior means, centred, and the likelihood ratio statistic for any effect.
"""

import numpy as np
from scipy.special import ndtri

from scoresql.support.columns import Floats

# The grid of prior variances, in log-odds, from a negligible effect to a very strong one.
_VARIANCES = np.geomspace(0.05, 1, 12)[:, None] ** 2
# The random walk's variance, relative to that of the linear trend, since most effects are nearly linear.
_WALK_VARIANCE = 0.5


def normal_scores(counts: Floats) -> Floats:
    """Where the middle of each bin would lie if the feature were normally distributed."""
    scores: Floats = ndtri(((np.cumsum(counts) - counts / 2) / counts.sum()).clip(0.01, 0.99))
    return scores


def shrink_ranges(effects: Floats, precisions: Floats, counts: Floats) -> tuple[Floats, float]:
    """The prior is a linear trend plus a random walk along the normal scores, so neighbours are alike."""
    scores, root = normal_scores(counts), np.sqrt(precisions)
    prior = np.outer(scores, scores) - _WALK_VARIANCE / 2 * np.abs(scores[:, None] - scores)
    centre = np.eye(len(scores)) - precisions / precisions.sum()
    eigenvalues, eigenvectors = np.linalg.eigh(centre @ prior @ centre.T * np.outer(root, root))
    means, ratio = _posterior_mean(eigenvectors.T @ (root * (centre @ effects)), eigenvalues.clip(0))
    return eigenvectors @ means / root, ratio


def shrink_levels(effects: Floats, precisions: Floats) -> tuple[Floats, float]:
    """Each level is drawn towards the mean, the more so the fewer its rows."""
    root = np.sqrt(precisions)
    means, ratio = _posterior_mean(root * (effects - effects @ precisions / precisions.sum()), precisions)
    if len(effects) == 2:
        # Two levels have one contrast between them, not two effects.
        z = np.diff(effects) / np.sqrt((1 / precisions).sum())
        ratio = _posterior_mean(z, np.full(1, 2 / (1 / precisions).sum()))[1]
    return means / root, ratio


def _posterior_mean(z: Floats, eigenvalues: Floats) -> tuple[Floats, float]:
    """The posterior means behind independent z-scores, and the likelihood ratio statistic for an effect."""
    signal = _VARIANCES * eigenvalues
    reliability = signal / (1 + signal)
    ratios = (z**2 * reliability - np.log1p(signal)).sum(axis=1)
    posterior = np.exp((ratios - ratios.max()) / 2)
    return z * (posterior @ reliability / posterior.sum()), max(float(ratios.max()), 0)
