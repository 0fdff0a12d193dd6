"""A column's distinct values, with the rows and bads at each."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scoresql.support.columns import Column, Floats, as_text
from scoresql.training.outcomes import Outcomes, sums


@dataclass(frozen=True)
class Numbers:
    """Ordinary values only, in rising order: no NULL and no special code."""

    values: Floats
    counts: Floats
    bads: Floats
    rows: int
    """Unweighted."""
    has_missing: bool

    @cached_property
    def whole(self) -> bool:
        return bool((self.values == np.floor(self.values)).all())


@dataclass(frozen=True)
class Texts:
    column: Column
    """Dictionary encoded."""
    values: pa.Array
    counts: Floats
    rows: int
    has_missing: bool

    @cached_property
    def has_digits(self) -> bool:
        return bool(pc.any(pc.match_substring_regex(self.values, "[0-9]")).as_py())


def number_profile(numbers: Floats, special: list[float], outcomes: Outcomes) -> Numbers:
    live, missing = outcomes.weights > 0, np.isnan(numbers)
    plain = live & ~missing
    for code in special:
        plain &= numbers != code
    ordinary = numbers[plain]
    if outcomes.even:
        # Sorting values alone is several times as fast as finding each row's place.
        values, counts = _runs(ordinary)
        counts *= outcomes.weights[0]
        rows = np.flatnonzero(plain & (outcomes.bads > 0))
        rows = rows[np.argsort(numbers[rows])]
        bads = sums(np.searchsorted(values, numbers[rows]), outcomes.bads[rows], len(values))
    else:
        values, places = np.unique(ordinary, return_inverse=True)
        counts, bads = sums(places, outcomes.weights[plain]), sums(places, outcomes.bads[plain])
    return Numbers(values, counts, bads, len(ordinary), bool((live & missing).any()))


def _runs(numbers: Floats) -> tuple[Floats, Floats]:
    """As np.unique with counts, in half the memory, since it sorts `numbers` in place."""
    numbers.sort()
    last = np.flatnonzero(np.append(numbers[1:] != numbers[:-1], True)[: len(numbers)])
    return numbers if len(last) == len(numbers) else numbers[last], np.diff(last, prepend=-1.0)


def text_profile(column: Column, name: str, outcomes: Outcomes) -> Texts:
    column = as_text(column, name)
    if pa.types.is_dictionary(column.type):
        column = column.cast(pa.dictionary(pa.int32(), pa.large_string())).cast(pa.large_string())
    encoded = pc.dictionary_encode(column).combine_chunks()
    size = len(encoded.dictionary)
    places = encoded.indices.fill_null(size).to_numpy()
    counts = sums(places, outcomes.weights, size + 1)
    order = pc.sort_indices(encoded.dictionary).to_numpy()
    order = order[counts[order] > 0]
    rows = int(((places < size) & (outcomes.weights > 0)).sum())
    return Texts(
        pa.chunked_array([encoded]), encoded.dictionary.take(order), counts[order], rows, bool(counts[size])
    )
