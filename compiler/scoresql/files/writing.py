"""Writing a query's rows to a CSV or Parquet file, streaming."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import pyarrow as pa

from scoresql.atomic import PathLike
from scoresql.codegen.writer import Writer, form
from scoresql.errors import OutputError, ScoresqlError
from scoresql.files.scans import PARQUET_SUFFIXES, csv_scan, parquet_scan
from scoresql.warehouse.database import Database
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
    parquet = path.suffix.lower() in PARQUET_SUFFIXES
    scan = parquet_scan(path) if parquet else csv_scan(path, list(database.columns(f"({sql}\n)")))
    counts = database.fetch(
        form("SELECT COUNT(*), SUM(CAST({0} AS BIGINT)) FROM {1}", writer.quoted(total_of), scan)
    )
    return counts[0][0].as_py(), int(counts[1][0].as_py() or 0)


def _relay(tables: Iterator[pa.Table], path: Path, total_of: str) -> tuple[int, int]:
    """Pass another engine's rows through DuckDB, so that every file is written the same way."""
    first, failures = next(tables), []

    def batches() -> Iterator[pa.RecordBatch]:
        # An error raised through DuckDB would lose its type.
        try:
            for table in chain([first], tables):
                yield from table.to_batches()
        except ScoresqlError as error:
            failures.append(error)

    with embedded() as engine:
        engine.connection.register("result", pa.RecordBatchReader.from_batches(first.schema, batches()))
        counts = write_rows(engine, "SELECT * FROM result", path, total_of)
    if failures:
        raise failures[0]
    return counts
