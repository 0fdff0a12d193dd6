"""Writing a query's rows to a CSV, Parquet or Excel file, streaming."""

import datetime
import math
import threading
from collections.abc import Collection, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa

from scoresql.codegen.writer import Sql, Writer, form, joined
from scoresql.data.delimited import csv_scan
from scoresql.data.files import parquet_scan
from scoresql.errors import OutputError, ScoresqlError
from scoresql.support.atomic import PathLike
from scoresql.support.names import FORMULA_START, without_formula
from scoresql.warehouse.database import Batches, Database
from scoresql.warehouse.duck import DuckDB, embedded

_EXCEL = "xlsx"
_FORMATS = {
    ".csv": "FORMAT csv, COMPRESSION none",
    ".csv.gz": "FORMAT csv, COMPRESSION gzip",
    ".parquet": "FORMAT parquet",
    ".pq": "FORMAT parquet",
    ".xlsx": _EXCEL,
}
# Excel keeps this many digits of a number.
_EXCEL_DIGITS = 15
_NO_FORMULA = "CASE WHEN REGEXP_MATCHES({0}, {1}) THEN '''' ELSE '' END || REPLACE({0}, CHR(13), '\\r')"


@dataclass(frozen=True)
class Query:
    sql: str
    total_of: str | None = None
    """An integer column whose sum is reported, if any is."""
    own_columns: int = 0
    """How many of its last columns come from a card, and not from the data."""
    own_texts: Collection[str] = ()
    """The texts that those can hold."""
    open_columns: Collection[str] = ()
    """Those among them that can also hold a part of the data's text."""


def file_format(path: PathLike) -> str:
    """The options of DuckDB's COPY for this file."""
    for suffix, options in _FORMATS.items():
        if str(path).lower().endswith(suffix):
            return options
    raise OutputError(
        f"Cannot tell what kind of file {path} should be. End its name in .csv, .csv.gz, .parquet or .xlsx."
    )


def write_rows(database: Database, query: Query, path: Path) -> tuple[int, int]:
    """Returns the number of rows, and the sum of the column `query.total_of`."""
    options = file_format(path)
    if options == _EXCEL:
        with closing(database.batches(query.sql)) as tables:
            return _write_workbook(tables, path, query.total_of)
    if not isinstance(database, DuckDB):
        return _relay(database.batches(query.sql), query, path)
    writer = Writer(database.dialect)
    sql = query.sql if "parquet" in options else _without_formulas(database, query, writer)
    database.execute(f"COPY ({sql}\n) TO {writer.text(str(path.absolute()))} ({options}, USE_TMP_FILE false)")
    if "parquet" in options:
        scan = parquet_scan([path], writer, path)
    else:
        scan = csv_scan(path, writer, list(database.columns(f"({sql}\n)")))
    summed = writer.quoted(query.total_of) if query.total_of else 0
    counts = database.fetch(form("SELECT COUNT(*), SUM(CAST({0} AS BIGINT)) FROM {1}", summed, scan))
    return counts[0][0].as_py(), int(counts[1][0].as_py() or 0)


def _without_formulas(database: DuckDB, query: Query, writer: Writer) -> str:
    """A spreadsheet must not run a card's text. The data's own columns stay exactly as they are."""
    changed = {text: safe for text in query.own_texts if (safe := without_formula(text)) != text}
    if not (changed or query.open_columns):
        return query.sql
    arms = joined((form("WHEN {0} THEN {1}", *map(writer.text, pair)) for pair in changed.items()), " ")
    types, columns = database.columns(f"({query.sql}\n)"), []
    for position, (name, type) in enumerate(types.items()):
        own, column = position >= len(types) - query.own_columns, writer.quoted(name)
        value = (
            form("CASE {0} {1} ELSE {0} END", column, arms)
            if own and type.kind == "text" and arms
            else column
        )
        if own and name.casefold() in map(str.casefold, query.open_columns):
            value = form(_NO_FORMULA, column, writer.text(FORMULA_START))
        columns.append(form("{0} AS {1}", value, writer.quoted(without_formula(name)) if own else column))
    return form("SELECT {0} FROM ({1}\n)", joined(columns), Sql(query.sql))


def _relay(tables: Batches, query: Query, path: Path) -> tuple[int, int]:
    """Pass another engine's rows through DuckDB, so that every file is written the same way."""
    first, failures, turn = next(tables), [], threading.Lock()

    def batches() -> Iterator[pa.RecordBatch]:
        table: pa.Table | None = first
        while table is not None:
            yield from table.to_batches()
            # An error raised through DuckDB would lose its type.
            try:
                with turn:
                    table = next(tables, None)
            except ScoresqlError as error:
                failures.append(error)
                return

    try:
        with embedded() as engine:
            engine.connection.register("result", pa.RecordBatchReader.from_batches(first.schema, batches()))
            counts = write_rows(engine, replace(query, sql="SELECT * FROM result"), path)
    finally:
        # A query that is left half read holds its connection. DuckDB's thread may be reading it still.
        with turn:
            tables.close()
    if failures:
        raise failures[0]
    return counts


def _write_workbook(tables: Batches, path: Path, total_of: str | None) -> tuple[int, int]:
    try:
        import xlsxwriter
    except ImportError as error:
        raise OutputError("Excel files need a writer. Install it with: pip install xlsxwriter") from error
    parts: list[pa.Table] = []
    # The rows are counted first, since writing a sheet takes far longer than scoring them.
    for table in tables:
        parts.append(table)
        if sum(map(len, parts)) >= 2**20:
            raise OutputError(f"A sheet holds at most {2**20 - 1:,} rows. Write a .csv or .parquet file.")
    rows = pa.concat_tables(parts)
    options = {"constant_memory": True, "default_date_format": "yyyy-mm-dd", "remove_timezone": True}
    with path.open("wb") as file, xlsxwriter.Workbook(file, options) as book:
        sheet = book.add_worksheet()
        sheet.add_write_handler(str, lambda sheet, *place: sheet.write_string(*place))
        sheet.write_row(0, 0, rows.column_names, book.add_format({"bold": True}))
        sheet.set_column(0, rows.num_columns - 1, 14)
        sheet.freeze_panes(1, 0)
        cells = (
            zip(*(c.to_pylist() for c in batch.columns), strict=True) for batch in rows.to_batches(10_000)
        )
        for line, row in enumerate((row for batch in cells for row in batch), 1):
            if sheet.write_row(line, 0, list(map(_excel_value, row))):
                raise OutputError(f"Row {line:,} has text too long for Excel. Write a .csv or .parquet file.")
    if not total_of:
        return rows.num_rows, 0
    total = next(rows[name] for name in rows.column_names if name.casefold() == total_of.casefold())
    return len(rows), int(sum(total.drop_null().to_pylist()))


def _excel_value(value: Any) -> Any:
    """As text, if Excel would lose part of it."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None if math.isnan(value) else str(value)
    if isinstance(value, int | Decimal):
        return value if len(str(value).strip("-")) <= _EXCEL_DIGITS else str(value)
    return value if value is None or isinstance(value, datetime.date) and value.year >= 1900 else str(value)
