"""A sample's outcomes and weights from Arrow columns."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from scoresql.card import Value
from scoresql.errors import DataError
from scoresql.sample.definition import MAX_SPELLINGS, MAX_WEIGHT, Definition, plain_value, wrong_weights
from scoresql.support.columns import Column, Floats, as_numbers, value_type


def read_target(column: Column, definition: Definition) -> tuple[Floats, dict[Value, bool]]:
    """Each row as 1 for bad, 0 for good and NaN for no outcome; and whether each outcome is bad."""
    kind, target = value_type(column), str(definition.target)
    if kind is None:
        raise DataError(f"The target {target!r} holds {column.type}. Use a column of good and bad outcomes.")
    if kind == "number":
        column = pa.chunked_array([as_numbers(column, target) + 0.0])
    elif kind == "text":
        column = column.cast(pa.string())
    counts = pc.value_counts(column)[: MAX_SPELLINGS + 1]
    values = counts.field("values").to_pylist()
    outcomes = definition.outcomes(dict(zip(values, counts.field("counts").to_pylist(), strict=True)))
    rows = np.array(list(map(outcomes.get, values)), float)[
        pc.index_in(column, counts.field("values")).to_numpy()
    ]
    return rows, typed_outcomes(outcomes)


def typed_outcomes(outcomes: dict[Value, bool]) -> dict[Value, bool]:
    return dict(zip(_typed(list(outcomes)), outcomes.values(), strict=True))


def _typed(values: list[Value]) -> list[Value]:
    """Whole numbers and booleans as such, however they were stored, so that every route records the same."""
    plain = list(map(plain_value, values))
    if all(re.fullmatch("0|-?[1-9][0-9]*", text) for text in plain):
        return list(map(int, plain))
    if set(plain) <= {"true", "false"}:
        return [text == "true" for text in plain]
    return [value.strip() if isinstance(value, str) else value for value in values]


def checked_weights(weights: Floats, name: str, needed: NDArray[np.bool_] | bool) -> Floats:
    """A row that lacks a weight where it is not `needed`, as a reject may, counts once."""
    weights = np.where(np.isnan(weights) & np.logical_not(needed), 1, weights)
    if wrong := int((~((weights >= 0) & (weights < MAX_WEIGHT))).sum()):
        raise wrong_weights(name, wrong)
    return weights
