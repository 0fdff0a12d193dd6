"""Assigning values to bins, for training and scoring alike."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from scoresql.card import Feature
from scoresql.card.base import value_text
from scoresql.support.columns import Column, Floats, as_flags, as_numbers, as_text, value_type

Indexes = NDArray[np.int16]
Rows = NDArray[np.intp] | slice
ALL_ROWS = slice(None)

# Up to here, a pass over the column for each cut or code beats a binary search for each value.
_FEW = 40


def bin_indexes(feature: Feature, column: Column, rows: Rows = ALL_ROWS) -> Indexes:
    """The position in `feature.bins` of each of these rows."""
    if feature.type == "text" or (feature.type == "boolean" and value_type(column) == "text"):
        return _text_indexes(
            feature, as_text(column if isinstance(rows, slice) else column.take(rows), feature.name)
        )
    numbers = (as_flags if feature.type == "boolean" else as_numbers)(column, feature.name)
    return number_indexes(feature, numbers if isinstance(rows, slice) else numbers.take(rows, mode="clip"))


def number_indexes(feature: Feature, numbers: Floats) -> Indexes:
    indexes = _range_indexes(feature, numbers)
    if len(feature.value_indexes) > _FEW:
        codes, bins = map(np.array, zip(*sorted(feature.value_indexes.items()), strict=True))
        nearest = np.searchsorted(codes, numbers).clip(max=len(codes) - 1)
        _overwrite(indexes, codes[nearest] == numbers, bins.astype(np.int16)[nearest])
    else:
        for code, index in feature.value_indexes.items():
            _overwrite(indexes, numbers == code, index)
    _overwrite(indexes, np.isnan(numbers), feature.missing_index)
    return indexes


def _overwrite(indexes: Indexes, where: NDArray[np.bool_], new: int | Indexes) -> None:
    # Arithmetic has no branches to mispredict, so it is several times as fast as a masked store.
    if where.any():
        indexes += (new - indexes) * where


def _range_indexes(feature: Feature, numbers: Floats) -> Indexes:
    if not feature.ranges:
        return np.full(len(numbers), feature.other_index, np.int16)
    left = feature.closed == "left"
    if len(feature.cuts) > _FEW:
        ranks = np.searchsorted(feature.cuts, numbers, "right" if left else "left").astype(np.int16)
    else:
        passed = np.zeros(len(numbers), np.int8)
        for cut in feature.cuts:
            passed += (numbers >= cut if left else numbers > cut).view(np.int8)
        ranks = passed.astype(np.int16)
    if feature.range_indexes[-1] == len(feature.cuts):
        return ranks
    return np.array(feature.range_indexes, np.int16).take(ranks)


def _text_indexes(feature: Feature, text: Column) -> Indexes:
    if pa.types.is_dictionary(text.type):
        parts = [np.empty(0, np.int16)]
        for chunk in text.chunks:
            levels = _text_indexes(feature, pa.chunked_array([chunk.dictionary.cast(pa.large_string())]))
            rows = chunk.indices.cast(pa.int32()).fill_null(len(levels)).to_numpy()
            parts.append(np.append(levels, np.int16(feature.missing_index)).take(rows))
        return np.concatenate(parts)
    known = pa.array([*map(value_text, feature.value_indexes), None], text.type)
    bins = np.array([*feature.value_indexes.values(), feature.missing_index, feature.other_index], np.int16)
    positions = pc.index_in(text, value_set=known)
    indexes: Indexes = bins.take(positions.fill_null(len(known)).to_numpy())
    if positions.null_count and feature.spelling_indexes:
        unlisted = positions.is_null().to_numpy()
        rest = pc.dictionary_encode(text.filter(unlisted)).combine_chunks()
        levels = np.array(list(map(feature.text_index, rest.dictionary.to_pylist())), np.int16)
        indexes[unlisted] = levels.take(rest.indices.to_numpy())
    return indexes
