"""Spreading work on large samples over the processor's cores."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import pyarrow as pa

Item = TypeVar("Item")
Result = TypeVar("Result")

# Fewer rows than this are done before threads would have started.
_PARALLEL_ROWS = 50_000
_MOST_THREADS = 8


def each_of(work: Callable[[Item], Result], items: Sequence[Item], rows: int) -> list[Result]:
    """The results in order, so that their sum does not depend on the number of threads."""
    if rows < _PARALLEL_ROWS:
        return list(map(work, items))
    pool = ThreadPoolExecutor(min(pa.cpu_count(), _MOST_THREADS))
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)


def each_block(work: Callable[[slice], Result], rows: int, size: int = 16_384) -> list[Result]:
    """The default block is small enough to stay in the processor's cache."""
    return each_of(work, [slice(start, start + size) for start in range(0, rows, size)], rows)
