"""Reading outcomes and weights from Arrow columns."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from scoresql.card import Card, Value
from scoresql.errors import DataError
from scoresql.support.columns import Column, Floats, as_numbers, value_type
from scoresql.targets import MAX_SPELLINGS, MAX_WEIGHT, outcomes_of, wrong_weights


def read_target(
    column: Column, target: str, bad_value: object, card: Card | None = None
) -> tuple[Floats, dict[Value, bool]]:
    """Each row as 1 for bad, 0 for good and NaN for no outcome; and whether each outcome is bad."""
    kind = value_type(column)
    if kind is None:
        raise DataError(f"The target {target!r} holds {column.type}. Use a column of good and bad outcomes.")
    if kind == "number":
        column = pa.chunked_array([as_numbers(column, target) + 0.0])
    elif kind == "text":
        column = column.cast(pa.string())
    distinct = pc.unique(column)
    values = distinct[: MAX_SPELLINGS + 1].to_pylist()
    outcomes = outcomes_of(values, target, bad_value, card)
    rows = np.array(outcomes, float)[pc.index_in(column, distinct).to_numpy()]
    return rows, {_tidy(value): bad for value, bad in zip(values, outcomes, strict=True) if bad is not None}


def _tidy(value: Value) -> Value:
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value.strip() if isinstance(value, str) else value


def checked_weights(weights: Floats, name: str, needed: NDArray[np.bool_] | bool) -> Floats:
    """A row that lacks a weight where it is not `needed`, as a reject may, counts once."""
    weights = np.where(np.isnan(weights) & np.logical_not(needed), 1, weights)
    if wrong := int((~((weights >= 0) & (weights < MAX_WEIGHT))).sum()):
        raise wrong_weights(name, wrong)
    return weights
