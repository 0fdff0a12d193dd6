"""Finding out what a period column holds, and turning grouped results into DataFrames."""

import re
from collections.abc import Mapping
from typing import Any

import pandas as pd
import pyarrow as pa

from scoresql.card import Card
from scoresql.codegen.periods import Every, Grouping
from scoresql.codegen.writer import form
from scoresql.errors import DataError
from scoresql.files import cells
from scoresql.sources import card_types
from scoresql.support.kinds import Kind
from scoresql.warehouse.source import SUITS, Source, TableSource, Wanted

MAX_GROUPS = 5_000
_LABELS = {"month": "%Y-%m", "quarter": "%Y-Q%q", "year": "%Y"}
# Years, and months that sort as they are, such as 202601 and 2026-01.
_READY_MADE = "[0-9]{1,4}|[0-9]{6}|[0-9]{4}[-/][0-9]{2}"


def plan_groups(
    card: Card, source: Source, period: str | None, by: str | None, every: Every | None
) -> tuple[Grouping, dict[str, Wanted | None]]:
    """The grouping, and the types of the card's columns and of its own."""
    grouping = Grouping(period, by, every or "month")
    types = key_types(source, grouping.names)
    if period:
        kind = column_kinds(source, [period])[period]
        unclear = not every and kind not in SUITS["date"]
        if unclear and (period in card.feature_names or not _holds_dates(source, period, kind)):
            grouping = Grouping(period, by, "value")
        if grouping.every != "value":
            types[period] = date_type(source, kind)
    for name in grouping.names if grouping.every == "value" else filter(None, [by]):
        _check_groups(source, name)
    return grouping, types | card_types(card, source)


def _check_groups(source: Source, name: str) -> None:
    """An identifier shows in the first rows, long before its groups would have filled the memory."""
    relation = source.relation({}, [name])
    query = form(
        "SELECT COUNT(DISTINCT cell) AS n FROM (SELECT {0} AS cell FROM {1} AS src LIMIT {2}) AS head",
        relation.raw(name),
        relation.sql,
        2 * MAX_GROUPS,
    )
    if source.database.fetch(query)[0][0].as_py() > MAX_GROUPS:
        raise DataError(
            f"{name!r} has over {MAX_GROUPS:,} values, too many to group by. Use a coarser column."
        )


def key_types(source: Source, names: list[str]) -> dict[str, Wanted | None]:
    """Keys stay as they are stored, so an identifier in a text file keeps its zeros."""
    return {name: "trimmed" if kind == "text" else None for name, kind in column_kinds(source, names).items()}


def date_type(source: Source, kind: Kind) -> Wanted | None:
    """A database casts ISO text itself."""
    return None if isinstance(source, TableSource) and kind == "text" else "date"


def column_kinds(source: Source, names: list[str]) -> dict[str, Kind]:
    # A table in memory learns its types when a relation is first made of it.
    if names:
        source.relation({}, names)
    return {name: source.types[stored].kind for name, stored in source.stored(names).items()}


def _holds_dates(source: Source, name: str, kind: Kind) -> bool:
    """Whether text or integers are dates to be grouped, rather than ready-made periods."""
    relation, writer = source.relation({}, [name]), source.writer
    text = writer.cast(relation.raw(name), "TEXT")
    if isinstance(source, TableSource):
        if kind != "text":
            return False
        last = source.database.fetch(form("SELECT MAX({0}) AS latest FROM {1} AS src", text, relation.sql))
        return bool(re.match("[0-9]{4}-[0-9]{2}-[0-9]{2}", last[0][0].as_py() or ""))
    # One date is enough, so that a mistyped one among them is reported.
    cell = form("cell")
    query = form(
        "SELECT COUNT(COALESCE({0}, {1})) FROM (SELECT DISTINCT TRIM({2}) AS cell FROM {3} AS src) "
        "WHERE NOT REGEXP_FULL_MATCH(cell, {4})",
        cells.date(cell, "dmy"),
        cells.date(cell, "mdy"),
        text,
        relation.sql,
        writer.text(_READY_MADE),
    )
    return bool(source.database.fetch(query)[0][0].as_py())


def grouped_frame(table: pa.Table, grouping: Grouping) -> pd.DataFrame:
    """`attrs["every"]` records the length of the periods, for whatever labels them."""
    table = table.rename_columns([name.lower() for name in table.column_names])
    # As floats, integer keys beside a NULL would print as 202601.0.
    gappy: Mapping[pa.DataType, pd.Int64Dtype] = {
        column.type: pd.Int64Dtype()
        for column in table.columns
        if pa.types.is_integer(column.type) and column.null_count
    }
    frame: pd.DataFrame = table.to_pandas(date_as_object=False, types_mapper=gappy.get)
    frame.attrs["every"] = grouping.every
    return frame


def period_labels(frame: pd.DataFrame) -> "pd.Series[str]":
    """A result's periods as people write them: 2026-01, 2026-Q1. No period stays missing."""
    periods: pd.Series[Any] = frame["period"]
    if not pd.api.types.is_datetime64_any_dtype(periods):
        return periods.astype("string")
    pattern = _LABELS.get(frame.attrs.get("every", ""), "%Y-%m-%d")
    return pd.Series(pd.PeriodIndex(periods, freq="D").strftime(pattern), frame.index, "string")
