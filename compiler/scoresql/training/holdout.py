"""Setting rows aside for validation, at random or out of time."""

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from scoresql.card import Value
from scoresql.errors import DataError, OptionError, rows_text
from scoresql.sample.picking import Keys, pick
from scoresql.support.columns import Column, Floats, as_numbers, value_type
from scoresql.training.reading import Fetched
from scoresql.training.spec import Holdout


def held_out(rules: Holdout, fetched: Fetched, used: NDArray[np.bool_], keys: Keys) -> NDArray[np.bool_]:
    held = np.zeros(len(used), bool)
    if rules.column is None:
        for side in (0, 1):
            held[pick(keys, used & (fetched.bad == side), rules.share or 0)] = True
        return held
    column = fetched.columns[rules.column]
    times = _times(column, rules.column)
    if blank := int((np.isnan(times) & used).sum()):
        raise DataError(
            f"Column {rules.column!r} is empty on {rows_text(blank)}. Give each a time, or remove it."
        )
    if rules.share is None:
        return times >= _start(rules, value_type(column) in ("number", "boolean"))
    # One period is never split between the samples.
    periods, rows = np.unique(times[used], return_counts=True)
    from_here = np.cumsum(rows[::-1])[::-1] / rows.sum()
    return times >= float(periods[np.abs(from_here - rules.share).argmin()])


def time_span(fetched: Fetched, held: NDArray[np.bool_]) -> tuple[Value, Value] | None:
    """When an out-of-time holdout starts and ends, by which a report tells it from the rows around it."""
    if not (rules := fetched.spec.holdout) or rules.column is None:
        return None
    column = fetched.columns[rules.column]
    times, numeric = _times(column, rules.column)[held], value_type(column) in ("number", "boolean")
    ends = (float(times.min()) if rules.share else _start(rules, numeric)), float(times.max())
    first, last = ends if numeric else (pd.Timestamp(round(end), unit="us").isoformat() for end in ends)
    return first, last


def _times(column: Column, name: str) -> Floats:
    if value_type(column) in ("number", "boolean"):
        return as_numbers(column, name)
    if not pa.types.is_temporal(column.type):
        raise DataError(f"Column {name!r} holds {column.type}, so cannot order rows in time. Make it a date.")
    return as_numbers(column.cast(pa.timestamp("us"), safe=False).cast(pa.int64()), name)


def _start(rules: Holdout, numeric: bool) -> float:
    try:
        if numeric:
            return float(str(rules.start))
        return pd.to_datetime(str(rules.start), format="ISO8601", utc=True).timestamp() * 1e6
    except (ValueError, OverflowError):
        wanted = "a number" if numeric else "a date such as 2026-07-01"
        raise OptionError(
            f"The holdout's start is {rules.start!r}. For {rules.column!r}, give {wanted}."
        ) from None
