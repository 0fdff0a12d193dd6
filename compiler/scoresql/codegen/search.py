"""The optimal binary search tree over a feature's ranges, given how common each range is."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import accumulate

# The exact search is cubic. Longer runs of ranges are halved by weight until they fit it.
_EXACT_UP_TO = 24


def best_splits(weights: Sequence[float], nesting_cost: float) -> Callable[[int, int], int]:
    """A function that gives, for ranges `first` to `last`, the last range on the true side of the next test.

    The true side is a nested CASE unless it is one range; the false side goes on in the same CASE. So the
    arms stay in ascending order, as on the printed card, and NULL and NaN fall through to the last ELSE.
    """
    # A floor under each weight bounds the depth, and the harm when a rare range becomes common.
    floor = (sum(weights) or 1) / len(weights) / 20
    below = [0.0, *accumulate(weight + floor for weight in weights)]

    @cache
    def best(first: int, last: int) -> tuple[float, int]:
        if first == last:
            return 0.0, first
        splits = list(range(first, last))
        if last - first >= _EXACT_UP_TO:
            middle = (below[first] + below[last + 1]) / 2
            splits = [min(splits, key=lambda split: abs(below[split + 1] - middle))]

        def cost(split: int) -> float:
            nested = nesting_cost * (below[split + 1] - below[first]) if split > first else 0
            return below[last + 1] - below[first] + nested + best(first, split)[0] + best(split + 1, last)[0]

        return min((cost(split), split) for split in splits)

    return lambda first, last: best(first, last)[1]
