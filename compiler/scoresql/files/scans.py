"""The DuckDB table functions that read a file, with nothing left to guesswork."""

import glob
from collections.abc import Sequence
from pathlib import Path

from scoresql.codegen.writer import Sql, Writer, form, joined

MAX_LINE_BYTES = 8_000_000
PARQUET_SUFFIXES = (".parquet", ".pq")


def _pattern(path: Path, writer: Writer) -> Sql:
    """DuckDB takes every path for a pattern, so `loans[1].csv` would read `loans1.csv`."""
    return writer.text(glob.escape(str(path.absolute())))


def parquet_scan(path: Path) -> Sql:
    # Without can_have_nan, statistics that leave NaN out are taken for the whole truth.
    return form(
        "READ_PARQUET({0}, can_have_nan = true, hive_partitioning = false)", _pattern(path, Writer("duckdb"))
    )


def csv_scan(path: Path, header: Sequence[str], delimiter: str = ",", skip: int = 0) -> Sql:
    writer = Writer("duckdb")
    return form(
        "READ_CSV({0}, auto_detect = false, header = true, skip = {1}, delim = {2}, "
        """quote = '"', escape = '"', comment = '', compression = {3}, """
        "hive_partitioning = false, buffer_size = {5}, columns = {{{4}}})",
        _pattern(path, writer),
        skip,
        writer.text(delimiter),
        writer.text("gzip" if path.suffix.lower() == ".gz" else "none"),
        joined(form("{0}: 'VARCHAR'", writer.text(name)) for name in header),
        MAX_LINE_BYTES,
    )
