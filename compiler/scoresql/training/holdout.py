"""Setting rows aside for validation, at random or out of time."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from scoresql.card import Value
from scoresql.errors import DataError, OptionError, rows_text
from scoresql.sample.picking import Keys, pick
from scoresql.support.columns import Column, Floats, as_numbers, value_type
from scoresql.training.spec import Holdout

Span = tuple[Value, Value]


def held_out(
    rules: Holdout, columns: Mapping[str, Column], bad: Floats, used: NDArray[np.bool_], keys: Keys
) -> NDArray[np.bool_]:
    held = np.zeros(len(used), bool)
    if rules.column is None:
        for side in (0, 1):
            held[pick(keys, used & (bad == side), rules.share or 0)] = True
        return held
    times, start, _ = in_time(rules, columns[rules.column], used.astype(float))
    if blank := int((np.isnan(times) & used).sum()):
        raise blank_times(rules.column, blank)
    return times >= start


def in_time(rules: Holdout, column: Column, rows: Floats) -> tuple[Floats, float, bool]:
    """Each time, the holdout's first, and whether they are plain numbers. Each stands for so many `rows`."""
    times, numeric = _times(column, str(rules.column)), value_type(column) in ("number", "boolean")
    if rules.share is None:
        return times, _start(rules, numeric), numeric
    # One period is never split between the samples.
    filled = (rows > 0) & ~np.isnan(times)
    periods, places = np.unique(times[filled], return_inverse=True)
    from_here = np.cumsum(np.bincount(places, rows[filled])[::-1])[::-1] / max(rows.sum(), 1)
    start = periods[np.abs(from_here - rules.share).argmin()] if len(periods) else 0
    return times, float(start), numeric


def blank_times(name: str, rows: int) -> DataError:
    return DataError(f"Column {name!r} is empty on {rows_text(rows)}. Give each a time, or remove it.")


def time_span(rules: Holdout | None, columns: Mapping[str, Column], held: NDArray[np.bool_]) -> Span | None:
    """When an out-of-time holdout starts and ends, by which a report tells it from the rows around it."""
    if not rules or rules.column is None or not held.any():
        return None
    column = columns[rules.column]
    times, numeric = _times(column, rules.column)[held], value_type(column) in ("number", "boolean")
    return span(float(times.min()) if rules.share else _start(rules, numeric), float(times.max()), numeric)


def span(first: float, last: float, numeric: bool) -> Span:
    """Times that are not plain numbers are in microseconds."""
    if numeric:
        return first, last
    start, end = (pd.Timestamp(round(each), unit="us").isoformat() for each in (first, last))
    return start, end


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
