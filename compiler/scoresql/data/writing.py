"""Writing a query's rows to a CSV or Parquet file, streaming."""

import threading
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from scoresql.codegen.writer import Writer, form
from scoresql.data.delimited import csv_scan
from scoresql.data.files import parquet_scan
from scoresql.errors import OutputError, ScoresqlError
from scoresql.support.atomic import PathLike
from scoresql.warehouse.database import Batches, Database
from scoresql.warehouse.duck import DuckDB, embedded

_FORMATS = {
    ".csv": "FORMAT csv, COMPRESSION none",
    ".csv.gz": "FORMAT csv, COMPRESSION gzip",
    ".parquet": "FORMAT parquet",
    ".pq": "FORMAT parquet",
}


def file_format(path: PathLike) -> str:
    """The options of DuckDB's COPY for this file."""
    for suffix, options in _FORMATS.items():
        if str(path).lower().endswith(suffix):
            return options
    raise OutputError(
        f"Cannot tell what kind of file {path} should be. End its name in .csv, .csv.gz or .parquet."
    )


def write_rows(database: Database, sql: str, path: Path, total_of: str) -> tuple[int, int]:
    """Returns the number of rows, and the sum of the integer column `total_of`."""
    if not isinstance(database, DuckDB):
        return _relay(database.batches(sql), path, total_of)
    writer = Writer(database.dialect)
    database.execute(
        f"COPY ({sql}\n) TO {writer.text(str(path.absolute()))} ({file_format(path)}, USE_TMP_FILE false)"
    )
    if "parquet" in file_format(path):
        scan = parquet_scan([path], writer, path)
    else:
        scan = csv_scan(path, writer, list(database.columns(f"({sql}\n)")))
    counts = database.fetch(
        form("SELECT COUNT(*), SUM(CAST({0} AS BIGINT)) FROM {1}", writer.quoted(total_of), scan)
    )
    return counts[0][0].as_py(), int(counts[1][0].as_py() or 0)


def _relay(tables: Batches, path: Path, total_of: str) -> tuple[int, int]:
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
            counts = write_rows(engine, "SELECT * FROM result", path, total_of)
    finally:
        # A query that is left half read holds its connection. DuckDB's thread may be reading it still.
        with turn:
            tables.close()
    if failures:
        raise failures[0]
    return counts
