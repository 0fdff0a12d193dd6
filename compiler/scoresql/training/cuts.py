"""Candidate cuts for a numeric feature: round numbers, spread evenly over its rows."""

from itertools import pairwise

import numpy as np
from scipy.special import xlogy

from scoresql.support.columns import Floats
from scoresql.training.outcomes import sums
from scoresql.training.partition import spans
from scoresql.training.profile import Numbers
from scoresql.training.spec import FeatureSpec

_WINDOWS = 40
# With no more gaps between values than this, as in an age, every gap is a candidate.
_FEW_GAPS = 64
# How far from its exact place, as a share of a bin, an even cut may move to reach a round number.
_LEEWAY = 0.02
# A window this narrow lies where a bin of the least allowed size ends, since risk is often in the far tails.
_TAIL_WINDOW = 0.003


def proposed_cuts(profile: Numbers, rules: FeatureSpec, least: float) -> Floats:
    """The cuts that the feature's method offers. Bins of under `least` rows are merged later."""
    values, whole = profile.values, profile.whole
    if len(values) < 2:
        return np.empty(0)
    places = np.arange(1, rules.max_bins) / rules.max_bins
    leeway = _LEEWAY / rules.max_bins
    if rules.method == "equal_frequency":
        below = (np.cumsum(profile.counts)[:-1] / profile.counts.sum()).round(9)
        first, last = ([np.abs(below - place - by).argmin() for place in places] for by in (-leeway, leeway))
        cuts = roundest(values[first], values[1:][last], whole)
    elif rules.method == "equal_width":
        lowest, highest = finite[[0, -1]] if len(finite := values[np.isfinite(values)]) else (0, 0)
        above, up_to = (lowest + (highest - lowest) * (places + by) for by in (-leeway, leeway))
        cuts = roundest(above, np.ceil(up_to) if whole else up_to, whole)
    else:
        cuts = candidate_cuts(values, profile.counts, least, whole)
        if rules.method == "tree":
            cuts = _tree_cuts(cuts, profile, least, rules.max_bins)
    return np.unique(cuts[np.isfinite(cuts)])


def _tree_cuts(cuts: Floats, profile: Numbers, least: float, leaves: int) -> Floats:
    """The splits of a decision tree on entropy, grown best leaf first."""
    slots = np.searchsorted(cuts, profile.values, "right")
    rows, bads = (spans(sums(slots, each, len(cuts) + 1)) for each in (profile.counts, profile.bads))
    with np.errstate(all="ignore"):
        rate = (bads / rows).clip(0, 1)
        worth = rows / rows[0, -1] * (xlogy(rate, rate) + xlogy(1 - rate, 1 - rate))
        worth[~(rows >= max(least * (1 - 1e-9), 1e-300))] = -np.inf
    edges = [0, len(cuts) + 1]
    while len(edges) <= leaves:
        splits = [(a, at, b) for a, b in pairwise(sorted(edges)) for at in range(a + 1, b)]
        gains = [round(worth[a, at] + worth[at, b] - worth[a, b], 12) for a, at, b in splits]
        if max(gains, default=0) <= 0:
            break
        edges.append(splits[int(np.argmax(gains))][1])
    return cuts.take([edge - 1 for edge in edges[2:]])


def candidate_cuts(values: Floats, counts: Floats, least: float, whole: bool) -> Floats:
    """The roundest number in each narrow window of rows.

    `values` are distinct and rising, with `counts` rows each. No cut leaves under `least` rows on a side.
    """
    below, total = np.cumsum(counts)[:-1], counts.sum()
    slack = 1e-9 * total
    first = int(np.searchsorted(below, least - slack))
    stop = int(np.searchsorted(below, total - least + slack, "right"))
    if first >= stop:
        return np.empty(0)
    if stop - first <= _FEW_GAPS:
        starts = np.arange(first, stop)
    else:
        tail = least + _TAIL_WINDOW * total
        edges = np.append(np.linspace(0, total, _WINDOWS + 1), [tail, total - tail])
        # A value that many rows share, such as zero, can be cut off on either side.
        common = np.flatnonzero(counts >= total / _WINDOWS - slack)
        starts = np.concatenate([np.searchsorted(below, edges - slack), common - 1, common, common + 1])
        starts = np.unique(starts.clip(first, stop))
        starts = starts[starts < stop]
    ends = np.append(starts[1:], stop)
    cuts = roundest(values[starts], values[ends], whole)
    return cuts[np.isfinite(cuts)]


def roundest(above: Floats, up_to: Floats, whole: bool) -> Floats:
    """For each span (above, up_to], its number with the fewest digits; a last digit of 5 counts as half."""
    with np.errstate(all="ignore"):
        # An infinite end is replaced by a finite one that splits the same rows.
        above = np.where(np.isinf(above) & np.isfinite(up_to), up_to - np.maximum(np.abs(up_to), 1), above)
        up_to = np.where(np.isinf(up_to), above + np.maximum(np.abs(above), 1), up_to)
        top = np.floor(np.log10(np.maximum(np.abs(above), np.abs(up_to))))[:, None] + 1
        power = top - np.arange(32) // 2 - np.arange(32) % 2
        digit = np.where(np.arange(32) % 2, 5.0, 1.0)
        # Dividing by a power of ten gives the double nearest the decimal; multiplying by its inverse may not.
        up, down = 10 ** power.clip(0), 10 ** (-power).clip(0)
        middle = (above / 2 + up_to / 2)[:, None]
        tried = np.floor(middle * down / up / digit + 0.5) * digit * up / down
        fits = (tried > above[:, None]) & (tried <= up_to[:, None]) & ((power >= 0) | (not whole))
    return np.where(fits.any(axis=1), tried[np.arange(len(tried)), fits.argmax(axis=1)], up_to) + 0.0


def roughness(cuts: Floats) -> Floats:
    """How far each cut is from round: 0 for 0 or 300, 0.5 for 350, 1 for 340, 1.5 for 345."""
    digits = [f"{abs(cut):.14e}".partition("e")[0].replace(".", "").rstrip("0") for cut in cuts.tolist()]
    return np.array([max(len(text) - 1 - text.endswith("5") / 2, 0) for text in digits], float)
