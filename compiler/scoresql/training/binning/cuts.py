"""Cuts: round candidates spread over a feature's rows, and the dynamic programme that picks the best."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from scoresql.support.columns import Floats
from scoresql.training.binning.screening import Numbers
from scoresql.training.outcomes import Positions, sums
from scoresql.training.spec import FeatureSpec

# Each window of rows offers one cut. More windows cost time and gain no accuracy.
_WINDOWS = 40
# With no more gaps between values than this, as in an age, every gap is a candidate.
_FEW_GAPS = 64
# How far from its exact place, as a share of a bin, an even cut may move to reach a round number.
_LEEWAY = 0.02
# A window this narrow lies where a bin of the least allowed size ends, since risk is often in the far tails.
_TAIL_WINDOW = 0.003
# The signs that steps may take, in turn: 1 is a rise, -1 a fall and 0 either.
SHAPES = {"up": (1,), "down": (-1,), "peak": (1, -1), "valley": (-1, 1), "free": (0,)}
_LEAST_STEP = 1e-9  # Bad rates closer than this differ only by rounding.


def proposed_cuts(profile: Numbers, rules: FeatureSpec, least: float) -> Floats:
    """The cuts that the feature's method offers. Bins of under `least` rows are merged later."""
    values, whole = profile.values, profile.whole
    if len(values) < 2:
        return np.empty(0)
    places = np.arange(1, rules.max_bins) / rules.max_bins
    leeway = _LEEWAY / rules.max_bins
    if len(values) == 2:
        cuts = roundest(values[:1], values[1:], whole)
    elif rules.method == "equal_frequency":
        # A value with more than a bin's share of the rows fills one bin, and the rest share the others.
        bins = min(rules.max_bins, len(values))
        largest = np.sort(profile.counts)[::-1][:bins]
        size = ((profile.counts.sum() - np.cumsum(largest) + largest) / np.arange(bins, 0, -1)).min()
        counts, places = profile.counts.clip(max=size), np.arange(1, bins) / bins
        below = (np.cumsum(counts)[:-1] / counts.sum()).round(9)
        first, last = ([np.abs(below - place - by).argmin() for place in places] for by in (-leeway, leeway))
        cuts = roundest(values[first], values[1:][last], whole)
    elif rules.method == "equal_width":
        lowest, highest = finite[[0, -1]] if len(finite := values[np.isfinite(values)]) else (0, 0)
        above, up_to = (lowest + (highest - lowest) * (places + by) for by in (-leeway, leeway))
        cuts = roundest(above, np.ceil(up_to) if whole else up_to, whole)
    else:
        cuts = candidate_cuts(values, profile.counts, least, whole)
        if rules.method == "tree":
            cuts = _tree_cuts(cuts[np.isfinite(cuts)], profile, least, rules.max_bins)
    return np.unique(cuts[np.isfinite(cuts)])


def _tree_cuts(cuts: Floats, profile: Numbers, least: float, leaves: int) -> Floats:
    """The splits of a decision tree on entropy, grown best leaf first."""
    slots = np.searchsorted(cuts, profile.values, "right")
    rows, bads = (spans(sums(slots, each, len(cuts) + 1)) for each in (profile.counts, profile.bads))
    with np.errstate(all="ignore"):
        rate = (bads / rows).clip(0, 1)
        fit = rows / rows[0, -1] * (xlogy(rate, rate) + xlogy(1 - rate, 1 - rate))
        fit[~(rows >= max(least * (1 - 1e-9), 1e-300))] = -np.inf
    edges = [0, len(cuts) + 1]
    while len(edges) <= leaves:
        splits = [(a, at, b) for a, b in pairwise(sorted(edges)) for at in range(a + 1, b)]
        gains = [round(fit[a, at] + fit[at, b] - fit[a, b], 12) for a, at, b in splits]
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
    return roundest(values[starts], values[ends], whole)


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


def extra_digits(cuts: Floats) -> Floats:
    """How far each cut is from round: 0 for 0 or 300, 0.5 for 350, 1 for 340, 1.5 for 345."""
    digits = [f"{abs(cut):.14e}".partition("e")[0].replace(".", "").rstrip("0") for cut in cuts.tolist()]
    return np.array([max(len(text) - 1 - text.endswith("5") / 2, 0) for text in digits], float)


def spans(amounts: Floats) -> Floats:
    """At [i, j], the sum of amounts[i:j]."""
    running: Floats = np.append(0, np.cumsum(amounts))
    return running - running[:, None]


def best_partition(
    gain: Floats, risk: Floats, cut_costs: Floats, direction: str, max_bins: int
) -> tuple[Positions, float]:
    """The edges, from 0 to n, that give the most gain net of their cuts' costs, and that net gain.

    gain[i, j] is what one bin of fine bins i to j-1 gains, or -inf if it is not allowed. `risk` is
    indexed likewise, and must move from bin to bin as `direction` says.
    """
    # Whole units keep the order of rows, which changes the last bits of sums, from deciding a tie.
    unit = 1e-10 * max(gain.max(), np.abs(cut_costs).max(initial=1))
    net = np.round(gain / unit) - np.round(np.concatenate([[0], cut_costs, [0]]) / unit)[:, None]
    allowed = [_allowed(risk, sign) for sign in SHAPES[direction]]
    edges, total = _search(net, allowed, None)
    # Counting bins multiplies the work, and the costs of cuts often make it needless.
    if len(edges) - 1 > max_bins:
        edges, total = _search(net, allowed, max_bins)
    return edges, total * unit


def _allowed(risk: Floats, sign: int) -> NDArray[np.bool_]:
    """At [j, i, k], whether bin j:k may follow bin i:j."""
    if not sign:
        return np.ones((len(risk),) * 3, bool)
    return sign * risk[:, None, :] > (sign * risk.T + _LEAST_STEP)[:, :, None]


def _search(
    net: Floats, allowed: Sequence[NDArray[np.bool_]], max_bins: int | None
) -> tuple[Positions, float]:
    n, step = len(net) - 1, 0 if max_bins is None else 1
    layers = max_bins or 1
    # best[phase, cuts so far, j, i] is the most that 0:j can give when its last bin is i:j.
    best = np.full((len(allowed), layers, n + 1, n + 1), -np.inf)
    best[0, 0, :, 0] = net[0]
    # A monotone partition can have a cut only where the two sides, each taken whole, are in that order.
    for j in (j for j in range(1, n) if len(allowed) > 1 or allowed[0][j, 0, n]):
        for phase, may_follow in enumerate(allowed):
            before = best[:, : layers - step, j, :j]
            before = before.max(axis=0) if phase else before[0]
            reach = np.where(may_follow[j, :j, j + 1 :], before[:, :, None], -np.inf).max(axis=1)
            best[phase, step:, j + 1 :, j] = reach + net[j, j + 1 :]
    last = best[:, :, n]
    if not np.isfinite(total := float(last.max())):
        return np.array([0, n]), total
    phase, layer, start = map(int, np.unravel_index(last.argmax(), last.shape))
    edges = [n, start]
    while start:
        layer -= step
        options = np.where(allowed[phase][start, :, edges[-2]], best[: phase + 1, layer, start], -np.inf)
        phase, start = divmod(int(options.argmax()), n + 1)
        edges.append(start)
    return np.array(edges[::-1]), total
