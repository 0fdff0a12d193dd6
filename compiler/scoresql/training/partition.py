"""The exact dynamic programme that joins neighbouring fine bins into the best coarse ones."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from scoresql.support.columns import Floats

Edges = NDArray[np.intp]

# The signs that steps may take, in turn: 1 is a rise, -1 a fall and 0 either.
SHAPES = {"up": (1,), "down": (-1,), "peak": (1, -1), "valley": (-1, 1), "free": (0,)}
_LEAST_STEP = 1e-9


def spans(amounts: Floats) -> Floats:
    """At [i, j], the sum of amounts[i:j]."""
    running: Floats = np.append(0, np.cumsum(amounts))
    return running - running[:, None]


def best_partition(
    gain: Floats, risk: Floats, cut_costs: Floats, direction: str, max_bins: int
) -> tuple[Edges, float]:
    """The edges, from 0 to n, that give the most gain net of their cuts' costs, and that net gain.

    gain[i, j] is what one bin of fine bins i to j-1 is worth, or -inf if it is not allowed. `risk` is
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


def _search(net: Floats, allowed: Sequence[NDArray[np.bool_]], max_bins: int | None) -> tuple[Edges, float]:
    n, step = len(net) - 1, 0 if max_bins is None else 1
    layers = max_bins or 1
    # best[phase, cuts so far, j, i] is the most that 0:j can give when its last bin is i:j.
    best = np.full((len(allowed), layers, n + 1, n + 1), -np.inf)
    best[0, 0, :, 0] = net[0]
    for j in range(1, n):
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
