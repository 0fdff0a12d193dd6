"""DuckDB: a user's database, and the embedded engine that runs SQL over files and frames."""

import re
import secrets
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import duckdb
import pyarrow as pa

from scoresql.errors import DatabaseError, OutputError, ScoresqlError
from scoresql.support.kinds import ColumnType, Kind
from scoresql.warehouse.database import Batches, Database, with_finite_dates
from scoresql.warehouse.duck_reads import files_read
from scoresql.warehouse.duck_tables import DuckTable

_Result = TypeVar("_Result")
_BATCH_ROWS = 250_000
_KINDS: dict[str, Kind] = {
    "float": "float32",
    "double": "float",
    **dict.fromkeys(["varchar", "enum", "uuid"], "text"),
    **dict.fromkeys(["timestamp", "timestamp_s", "timestamp_ms", "timestamp_ns"], "timestamp"),
    **{
        sign + size: "integer"
        for sign in ("", "u")
        for size in ("tinyint", "smallint", "integer", "bigint", "hugeint")
    },
    # A column of nothing but NULL.
    "null": "integer",
    "decimal": "decimal",
    "boolean": "boolean",
    "date": "date",
    "timestamp with time zone": "zoned",
}


def _refusal(message: str) -> ScoresqlError:
    return DatabaseError("DuckDB refused: " + " ".join(message.split("\n\nLINE ")[0].split()))


class DuckDB(Database):
    dialect = "duckdb"
    reads_text = True

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self.connection = connection

    @contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        # While streaming, DuckDB's errors arrive through Arrow.
        except (duckdb.Error, pa.ArrowException, OSError) as error:
            if failed := re.search(r'Could not write file .*?": ([\w /]+)', str(error)):
                raise OutputError(
                    f"Cannot write to the disk: {failed[1]}. Free some space, or choose another place."
                ) from error
            raise _refusal(str(error)) from error

    def _run(self, work: Callable[[], _Result]) -> _Result:
        """DuckDB notices Ctrl-C only between tasks, and one can be the whole query. So wait beside it."""
        with ThreadPoolExecutor(1) as pool, self._translating():
            future = pool.submit(work)
            try:
                return future.result()
            except KeyboardInterrupt:
                while not wait([future], timeout=0.05).done:
                    self.connection.interrupt()
                raise

    def execute(self, sql: str) -> None:
        self._run(lambda: self.connection.execute(sql))

    def read_sparingly(self) -> None:
        """Read Parquet a page at a time. Reading ahead holds several whole row groups in memory."""
        self.execute("SET read_ahead_depth = 0; SET disable_parquet_prefetching = true")

    def columns(self, relation: str) -> dict[str, ColumnType]:
        with self._translating():
            described = self.connection.sql(f"SELECT * FROM {relation} AS src")
            return {
                name: ColumnType(_KINDS.get(type.id, "other"), str(type)[:40])
                for name, type in zip(described.columns, described.types, strict=True)
            }

    def batches(self, sql: str) -> Batches:
        reader: pa.RecordBatchReader = self._run(
            lambda: self.connection.sql(sql).to_arrow_reader(_BATCH_ROWS)
        )
        yield reader.schema.empty_table()
        while (batch := self._run(lambda: next(reader, None))) is not None:
            yield pa.Table.from_batches([batch])

    @contextmanager
    def lending(self, rows: pa.Table) -> Iterator[str]:
        """A name under which queries can read these rows for a while. The database itself is not changed."""
        name = f"scoresql_{secrets.token_hex(6)}"
        self.connection.register(name, rows)
        try:
            yield name
        finally:
            with suppress(duckdb.Error):
                self.connection.unregister(name)

    def _rows(self, sql: str, *parameters: object) -> list[tuple[Any, ...]]:
        return self._run(lambda: self.connection.execute(sql, parameters).fetchall())

    def fetch(self, sql: str) -> pa.Table:
        return with_finite_dates(self._run(lambda: self.connection.sql(sql).to_arrow_table()))

    def create_table(self, table: str, sql: str, replace: bool) -> None:
        DuckTable(self._rows, table).store(sql, replace)

    def files_read(self, sql: str) -> set[Path]:
        return files_read(self._rows, sql)


@contextmanager
def open_duckdb(path: str, write: bool) -> Iterator[DuckDB]:
    file = Path(path).expanduser()
    # DuckDB would create an empty database in place of a mistyped one.
    if not file.is_file():
        raise DatabaseError(
            f"There is no DuckDB database at {path}. Check the path; a URL is duckdb:///FILE."
        )
    try:
        connection = duckdb.connect(file, read_only=not write)
    except duckdb.Error as error:
        raise DatabaseError(
            f"Cannot open {path}: {error}. Close whatever holds it open, or pass that connection as db=."
        ) from error
    with connection:
        connection.execute("SET autoinstall_known_extensions = false; SET enable_progress_bar = false")
        yield DuckDB(connection)


@contextmanager
def embedded() -> Iterator[DuckDB]:
    """An engine in memory, which spills to a temporary folder and never uses the network."""
    with tempfile.TemporaryDirectory(prefix="scoresql-") as folder:
        config: dict[str, str | bool | int | float | list[str]] = {
            "autoinstall_known_extensions": False,
            "python_enable_replacements": False,
            "temp_directory": folder,
            # It would turn long IN lists into joins, which lose the order of the rows.
            "disabled_optimizers": "in_clause",
        }
        with duckdb.connect(config=config) as connection:
            connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
            yield DuckDB(connection)
