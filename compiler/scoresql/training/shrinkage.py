"""Telling a feature's effect from the luck of its fine bins, by empirical Bayes."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from scoresql.support.columns import Floats

# The variances, in log-odds, that a feature's effect may have. The data say how likely each is.
_VARIANCES = np.geomspace(0.05, 1, 12)[:, None] ** 2
# How far a numeric effect is expected to wander from a straight line, relative to that line.
_WANDER = 0.5


class Shrunk(NamedTuple):
    effects: Floats
    """Each fine bin's expected log-odds, from their weighted mean."""
    strength: float


def normal_scores(counts: Floats) -> Floats:
    """Where the middle of each bin would lie if the feature were normally distributed."""
    scores: Floats = ndtri(((np.cumsum(counts) - counts / 2) / counts.sum()).clip(0.01, 0.99))
    return scores


def shrink_ranges(effects: Floats, precisions: Floats, counts: Floats) -> Shrunk:
    """Neighbours lend each other strength: the prior is a line plus a random walk, along normal scores."""
    place, root = normal_scores(counts), np.sqrt(precisions)
    prior = np.outer(place, place) - _WANDER / 2 * np.abs(place[:, None] - place)
    centre = np.eye(len(place)) - precisions / precisions.sum()
    spreads, shapes = np.linalg.eigh(centre @ prior @ centre.T * np.outer(root, root))
    believed, strength = _believed(shapes.T @ (root * (centre @ effects)), spreads.clip(0))
    return Shrunk(shapes @ believed / root, strength)


def shrink_levels(effects: Floats, precisions: Floats) -> Shrunk:
    """Each level is drawn towards the mean, the more so the fewer its rows."""
    root = np.sqrt(precisions)
    believed, strength = _believed(root * (effects - effects @ precisions / precisions.sum()), precisions)
    if len(effects) == 2:
        # Two levels have one contrast between them, not two effects.
        z = np.diff(effects) / np.sqrt((1 / precisions).sum())
        strength = _believed(z, np.full(1, 2 / (1 / precisions).sum()))[1]
    return Shrunk(believed / root, strength)


def _believed(z: Floats, spreads: Floats) -> tuple[Floats, float]:
    """The posterior means behind independent z-scores, and the likelihood ratio statistic for an effect."""
    signal = _VARIANCES * spreads
    reliability = signal / (1 + signal)
    ratios = (z**2 * reliability - np.log1p(signal)).sum(axis=1)
    chances = np.exp((ratios - ratios.max()) / 2)
    return z * (chances @ reliability / chances.sum()), max(float(ratios.max()), 0)
