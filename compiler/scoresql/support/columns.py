"""Reading an Arrow column as the type that a feature expects."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from scoresql.errors import DataError
from scoresql.support.cells import FLAGS, are_flags, is_missing, normalised
from scoresql.support.kinds import ValueType

Column: TypeAlias = pa.ChunkedArray
Floats = NDArray[np.float64]

# The powers of ten that a double holds exactly.
_POWERS_OF_TEN = np.array([float(10**power) for power in range(23)])


def value_type(column: Column) -> ValueType | None:
    """The type that a column's storage suggests; None for dates and others that no feature takes."""
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if pa.types.is_boolean(kind):
        return "boolean"
    if pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind):
        return "text"
    numeric = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_null)
    return "number" if any(test(kind) for test in numeric) else None


def _plain(column: Column, name: str, wanted: str) -> Column:
    if value_type(column) is None:
        raise DataError(f"Column {name!r} holds {column.type}, where {wanted} expected. Convert it first.")
    if pa.types.is_dictionary(column.type):
        kind = pa.large_string() if value_type(column) == "text" else column.type.value_type
        column = column.cast(pa.dictionary(pa.int32(), kind)).cast(kind)
    return column


def as_numbers(column: Column, name: str) -> Floats:
    """Doubles, with NaN for missing. Text must be plain digits, as a database gives a long decimal."""
    column = _plain(column, name, "numbers are")
    if pa.types.is_float32(column.type):
        return _shortest_decimals(column.to_numpy())
    if pa.types.is_decimal(column.type):
        # Arrow's direct cast is often one bit off the nearest double.
        column = column.cast(pa.large_string())
    return np.asarray(column.cast(pa.float64(), safe=False).to_numpy())


def _shortest_decimals(narrow: NDArray[np.float32]) -> Floats:
    """Each 32-bit float as the shortest decimal that gives it, so that 0.7 is not taken for 0.69999999."""
    # Most values were typed with up to six digits, which rounding finds far sooner than printing does.
    with np.errstate(all="ignore"):
        wide = narrow.astype(float)
        scale = _POWERS_OF_TEN.take(5 - np.floor(np.log10(np.abs(wide))).astype(np.int8), mode="clip")
        decimals: Floats = np.rint(wide * scale) / scale
        longer = (decimals.astype(np.float32) != narrow) | (np.abs(wide) >= 2**24)
    longer &= np.isfinite(wide)
    decimals[longer] = pa.array(narrow[longer]).cast(pa.large_string()).cast(pa.float64()).to_numpy()
    return decimals


def as_text(column: Column, name: str) -> Column:
    """Text, in which a whole number reads as its digits even if it is stored as 1.0."""
    if pa.types.is_dictionary(column.type) and value_type(column) == "text":
        return column
    column = _plain(column, name, "text is")
    if pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
        numbers = as_numbers(column, name)
        missing = np.isnan(numbers)
        odd = ~missing & ((numbers != np.floor(numbers)) | (np.abs(numbers) >= 2**53))
        if odd.any():
            raise DataError(
                f"Column {name!r} should hold categories, but has the number {float(numbers[odd][0])!r}, "
                "whose spelling is lost. Read the column as text."
            )
        column = pa.chunked_array([pa.array(np.nan_to_num(numbers).astype(np.int64), mask=missing)])
    return column if value_type(column) == "text" else column.cast(pa.string())


def as_flags(column: Column, name: str) -> Floats:
    """1 for true, 0 for false and NaN for missing. Any other value is neither 1 nor 0."""
    if value_type(column) != "text":
        return as_numbers(column, name)
    return map_texts(column, lambda cell: np.nan if is_missing(cell) else FLAGS.get(normalised(cell), -1))


def holds_flag_words(column: Column) -> bool:
    """Whether it is text of nothing but flags, such as Y and N, and missing values."""
    if value_type(column) != "text" or len(texts := encoded(column).dictionary) > 10 * len(FLAGS):
        return False
    return are_flags(texts.to_pylist())


def as_days(column: Column, name: str) -> Floats:
    """Dates as days since 1970, with NaN for missing. A zoned timestamp gives its date in UTC."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_timestamp(column.type):
        a_day = np.timedelta64(1, "D") // np.timedelta64(1, column.type.unit)
        days = column.cast(pa.int64()).fill_null(0).to_numpy() // a_day
        return np.where(column.is_null().to_numpy(), np.nan, days)
    if not (pa.types.is_date(column.type) or pa.types.is_null(column.type)):
        raise DataError(f"Column {name!r} holds {column.type}, where dates are expected. Convert it first.")
    return as_numbers(column.cast(pa.date32()).cast(pa.int32()), name)


def encoded(text: Column) -> pa.DictionaryArray:
    """Each distinct text once, and each row's place among them. Some may be in no row."""
    if not pa.types.is_dictionary(text.type):
        return pc.dictionary_encode(text.cast(pa.large_string())).combine_chunks()
    array = text.cast(pa.dictionary(pa.int32(), pa.large_string())).combine_chunks()
    # Arrow lets a dictionary hold NULL, or one text twice.
    distinct = pc.dictionary_encode(array.dictionary)
    return pa.DictionaryArray.from_arrays(
        distinct.indices.take(array.indices), distinct.dictionary, safe=False
    )


def map_texts(column: Column, read: Callable[[str], float]) -> Floats:
    """The number that `read` gives for each cell, which it sees once however often it occurs."""
    texts = pc.dictionary_encode(_plain(column, "", "")).combine_chunks()
    values = np.array([*map(read, texts.dictionary.to_pylist()), np.nan], float)
    return np.asarray(values.take(texts.indices.fill_null(len(texts.dictionary)).to_numpy()))
