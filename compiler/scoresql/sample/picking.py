"""Choosing rows as if at random, but by their content, so that their order changes nothing."""

from collections.abc import Iterable
from zlib import crc32

import numpy as np
from numpy.typing import NDArray
from pandas.util import hash_array

from scoresql.support.cells import FLAGS, MISSING_WORDS, normalised
from scoresql.support.columns import Column, Floats, as_numbers, map_texts, value_type

Keys = NDArray[np.uint64]

_ODD = np.uint64(0x9E3779B97F4A7C15)


def row_keys(parts: Iterable[NDArray[np.generic]], seed: int = 0) -> Keys:
    """A hash of each row of these arrays of numbers."""
    keys: Keys = np.full(1, seed, np.uint64)
    for part in parts:
        keys = keys * _ODD + (hash_array(part) if part.dtype.kind == "f" else part.astype(np.uint64))
    return hash_array(keys)


def content(column: Column) -> Floats:
    """Numbers that stand for a column's values, whichever way the column is stored or its text is spelt."""
    if value_type(column) != "text":
        numbers = as_numbers(column, "") if value_type(column) else np.zeros(len(column))
        return np.where(np.isnan(numbers), np.nan, numbers + 0.0)

    def number(cell: str) -> float:
        text = normalised(cell)
        if text in MISSING_WORDS:
            return np.nan
        return float(
            FLAGS[text] if text in FLAGS else text if text.isdecimal() else crc32(text.casefold().encode())
        )

    return map_texts(column, number)


def pick(keys: Keys, among: NDArray[np.bool_], share: float) -> NDArray[np.intp]:
    """That share of the rows `among`. Even steps through the keys split identical rows fairly too."""
    rows = np.flatnonzero(among)
    count = round(len(rows) * min(share, 1))
    places = (np.arange(count) + 0.5) * len(rows) // max(count, 1)
    return rows[np.argsort(keys[rows])[places.astype(np.intp)]]
