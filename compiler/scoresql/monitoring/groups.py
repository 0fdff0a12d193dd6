"""Finding out what a period column holds, and turning grouped results into DataFrames."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd
import pyarrow as pa

from scoresql.card import Card
from scoresql.codegen.periods import Every, Grouping
from scoresql.codegen.relation import Relation
from scoresql.codegen.writer import Sql, Writer, form, joined
from scoresql.data.cell_sql import Cell
from scoresql.data.dataset import Dataset, Need
from scoresql.data.tables import Table
from scoresql.errors import DataError
from scoresql.sample.segments import is_own_segment
from scoresql.support.kinds import DATE_KINDS, NUMBER_KINDS
from scoresql.warehouse.database import Database

MAX_GROUPS = 5_000
_LABELS = {"month": "%Y-%m", "quarter": "%Y-Q%q", "year": "%Y"}
# Years, and months that sort as they are, such as 202601 and 2026-01.
_READY_MADE = "([0-9]{1,4}|[0-9]{6})([.]0+)?|[0-9]{4}[-/][0-9]{2}"


def plan_groups(
    card: Card | None, dataset: Dataset, period: str | None, by: str | None, every: Every | None
) -> tuple[Grouping, dict[str, Need]]:
    """The grouping, and what it needs of its columns."""
    grouping = Grouping(period, by, every or "month")
    inputs = card.score_only.needs if card else {}
    columns = [name for name in grouping.names if name == period or not is_own_segment(card, dataset, name)]
    dataset.stored([*inputs, *columns])
    needs: dict[str, Need] = dict.fromkeys(grouping.names, "group")
    is_input = period in inputs and inputs[str(period)].type != "date"
    if period and not every and (is_input or not _holds_dates(dataset, period)):
        grouping = replace(grouping, every="value")
    if period and grouping.every != "value":
        needs[period] = "date"
    if labels := [name for name in columns if needs[name] == "group"]:
        check_groups(dataset, labels)
    return grouping, needs


def check_groups(dataset: Dataset, names: list[str]) -> None:
    """Counting a column's values takes a moment, where monitoring a million would fill the memory."""
    for name in names:
        (count,) = dataset.query(
            "SELECT COUNT(*) AS n FROM (SELECT DISTINCT $cell AS x FROM $rows AS src LIMIT $most) AS cells",
            name,
            most=MAX_GROUPS + 1,
        )
        if count[0].as_py() > MAX_GROUPS:
            raise DataError(
                f"{name!r} has over {MAX_GROUPS:,} values, too many to group by. Use a coarser column."
            )


def _holds_dates(dataset: Dataset, name: str) -> bool:
    """Whether a column holds dates to be grouped, rather than ready-made periods."""
    kind = dataset.kind(name)
    if kind not in ("text", *NUMBER_KINDS):
        return kind in DATE_KINDS
    (values,) = dataset.query(
        "SELECT DISTINCT CAST($cell AS TEXT) AS x FROM $rows AS src LIMIT $most", name, most=MAX_GROUPS + 1
    )
    # One date is enough, so that a mistyped one among them is reported.
    embedded = dataset.engine.embedded
    cell = Cell(Writer(embedded.dialect), Sql("cell"))
    with embedded.lending(pa.table({"cell": values})) as rows:
        (dates,) = embedded.fetch(
            f"SELECT COUNT(COALESCE({cell.date_or_null('dmy')}, {cell.date_or_null('mdy')})) FROM {rows} "
            f"WHERE NOT {cell.matches(_READY_MADE)}"
        ).columns
    return bool(dates[0].as_py())


def can_cast(dataset: Dataset, name: str) -> bool:
    """Whether a table's column holds dates, or text in the one form that every engine casts to them."""
    return dataset.kind(name) in DATE_KINDS or (
        isinstance(dataset, Table) and not dataset.other_than_iso(name)
    )


def check_unique(database: Database, relation: Relation, keys: list[Sql], title: str, key: str) -> None:
    """A repeated key would make a join count its rows twice. `key` describes one, with {} for its value."""
    names = [form("key_{0}", n) for n in range(len(keys))]
    query = relation.writer.transpiled(
        "SELECT MIN(CAST(key_0 AS TEXT)) AS example FROM (SELECT key_0 FROM (SELECT $keys FROM $rows AS src) "
        "AS keyed WHERE $last IS NOT NULL GROUP BY $names HAVING COUNT(*) > 1) AS repeated",
        keys=joined(form("{0} AS {1}", *pair) for pair in zip(keys, names, strict=True)),
        rows=relation.sql,
        last=names[-1],
        names=joined(names),
    )
    if (example := database.fetch(query)[0][0].as_py()) is not None:
        repeated = key.replace("{}", repr(example))
        raise DataError(f"The key repeats: the {title} have several rows for {repeated}. Keep one.")


def grouped_frame(table: pa.Table, grouping: Grouping) -> pd.DataFrame:
    """`attrs["every"]` records the length of the periods, for whatever labels them."""
    table = table.rename_columns([name.lower() for name in table.column_names])
    if grouping.period and grouping.every != "value" and not pa.types.is_temporal(table["period"].type):
        # SQLite's dates are text.
        position = table.column_names.index("period")
        table = table.set_column(position, "period", table["period"].cast(pa.string()).cast(pa.date32()))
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
