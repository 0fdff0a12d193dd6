"""PostgreSQL, through psycopg."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from scoresql.errors import DatabaseError
from scoresql.support.kinds import ColumnType, Kind
from scoresql.warehouse.database import Batches, Database, infinities
from scoresql.warehouse.postgres_tables import PostgresTable
from scoresql.warehouse.urls import without_password

# Small enough that the server fills the socket's buffers, and does not stop, while a batch is worked on.
_LONGEST_FOR_JIT = 30_000
_BATCH_BYTES = 4_000_000
_CONNECT_SECONDS = 10
# The SQL compares numbers with a NUMERIC infinity, which came in this version.
_OLDEST_VERSION = 14
_TYPES: dict[str, tuple[Kind, pa.DataType]] = {
    **dict.fromkeys(["int2", "int4", "int8"], ("integer", pa.int64())),
    **dict.fromkeys(["text", "varchar", "bpchar", "name", "citext", "enum", "uuid"], ("text", pa.string())),
    "float4": ("float32", pa.float32()),
    "float8": ("float", pa.float64()),
    # No Arrow type holds every NUMERIC.
    "numeric": ("decimal", pa.string()),
    "bool": ("boolean", pa.bool_()),
    "date": ("date", pa.date32()),
    "timestamp": ("timestamp", pa.timestamp("us")),
    "timestamptz": ("zoned", pa.timestamp("us", "UTC")),
}
_OTHER: tuple[Kind, pa.DataType] = ("other", pa.string())
_REMEDIES: dict[type, str] = {
    psycopg.errors.UndefinedTable: "Check the name and its schema; double quotes keep capitals.",
    psycopg.errors.InsufficientPrivilege: "Ask for the privilege, or connect as another user.",
    psycopg.errors.InvalidSchemaName: "Create the schema first.",
}


class Postgres(Database):
    dialect = "postgres"
    reads_text = True

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self.connection = connection
        if (version := connection.info.server_version // 10_000) < _OLDEST_VERSION:
            raise DatabaseError(
                f"This server runs Postgres {version}, and scoresql needs {_OLDEST_VERSION} or later. "
                "Upgrade it, or export the table to a file."
            )

    @contextmanager
    def _cursor(self) -> Iterator[psycopg.Cursor[Any]]:
        """In a caller's transaction this is a savepoint, so their work is neither committed nor lost."""
        try:
            with (
                self.connection.transaction(),
                psycopg.Cursor(self.connection, row_factory=psycopg.rows.tuple_row) as cursor,
            ):
                yield cursor
        except psycopg.Error as error:
            cause = error.diag.message_primary or str(error).strip().splitlines()[0]
            lost = "Nothing was changed; check the server and run it again." if self.connection.closed else ""
            raise DatabaseError(
                f"Postgres refused: {cause}. {_REMEDIES.get(type(error), lost)}".strip()
            ) from error

    def _described(self, relation: str) -> list[tuple[psycopg.Column, str]]:
        with self._cursor() as cursor:
            columns = (
                cursor.execute(
                    f"SELECT * FROM {relation} AS src LIMIT 0".encode(self._encoding), prepare=False
                ).description
                or []
            )
            cursor.execute(
                "SELECT oid, CASE WHEN typtype = 'e' THEN 'enum' ELSE typname END "
                "FROM pg_type WHERE oid = ANY(%s)",
                [[column.type_code for column in columns]],
            )
            names = dict(cursor.fetchall())
        return [(column, names[column.type_code]) for column in columns]

    @property
    def _encoding(self) -> str:
        return self.connection.info.encoding

    def columns(self, relation: str) -> dict[str, ColumnType]:
        return {
            column.name: ColumnType(
                _TYPES.get(type, _OTHER)[0], type, column.scale if type == "numeric" else None
            )
            for column, type in self._described(relation)
        }

    def batches(self, sql: str) -> Batches:
        # COPY keeps the plan parallel, which a cursor does not, and Arrow parses it far faster than Python.
        described = self._described(f"({sql}\n)")
        with self._cursor() as cursor:
            cursor.execute("SET LOCAL extra_float_digits = 3; SET LOCAL DateStyle = ISO")
            _spare_jit(cursor, sql)
            with cursor.copy(
                f"COPY ({sql}\n) TO STDOUT (FORMAT csv, ENCODING 'UTF8')".encode(self._encoding)
            ) as copy:
                text = bytearray()
                for row in copy:
                    text += row
                    if len(text) > _BATCH_BYTES:
                        yield _parsed(text, described)
                        text = bytearray()
            yield _parsed(text, described)
            # Undo the settings, in case the transaction is the caller's.
            raise psycopg.Rollback

    def execute(self, sql: str) -> None:
        with self._cursor() as cursor:
            cursor.execute(sql.encode(self._encoding), prepare=False)

    def begin(self) -> None:
        """Open the transaction that the caller will end. The driver does so before any statement."""
        try:
            self.connection.execute("SELECT 1").close()
        except psycopg.Error as error:
            raise DatabaseError(f"Postgres refused: {str(error).strip().splitlines()[0]}.") from error

    def create_table(self, table: str, sql: str, replace: bool) -> None:
        own_transaction = self.connection.info.transaction_status == psycopg.pq.TransactionStatus.IDLE
        with self._cursor() as cursor:
            if own_transaction:
                # Whatever the default, the rows of a writer that finishes first must be seen and removed.
                cursor.execute("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
                _spare_jit(cursor, sql)
            PostgresTable(cursor, table).store(sql, replace)


def _spare_jit(cursor: psycopg.Cursor[Any], sql: str) -> None:
    """Compiling a query this long takes seconds, more than it saves. A shorter one gains up to a third."""
    if len(sql) > _LONGEST_FOR_JIT:
        cursor.execute("SET LOCAL jit = off")


def _parsed(text: bytearray, described: list[tuple[psycopg.Column, str]]) -> pa.Table:
    types = {column.name: _TYPES.get(type, _OTHER)[1] for column, type in described}
    schema = pa.schema(
        (column.name, pa.string() if pa.types.is_temporal(types[column.name]) else types[column.name])
        for column, _ in described
    )
    try:
        table = (
            schema.empty_table()
            if not text
            else pyarrow.csv.read_csv(
                pa.py_buffer(text),
                pyarrow.csv.ReadOptions(
                    column_names=schema.names, block_size=len(text) + 1, use_threads=False
                ),
                pyarrow.csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    column_types=schema,
                    null_values=[""],
                    true_values=["t"],
                    false_values=["f"],
                    strings_can_be_null=True,
                    quoted_strings_can_be_null=False,
                ),
            )
        )
    except pa.ArrowInvalid as error:
        raise DatabaseError(
            f"Cannot read a value from Postgres: {error}. Cast that column in a view."
        ) from error
    for position, (column, type) in enumerate(described):
        values = table.column(position)
        if type == "bpchar":
            # SQL ignores the padding of CHAR(n), so it is no part of the value.
            table = table.set_column(position, column.name, pc.utf8_rtrim(values, " "))
        elif pa.types.is_temporal(types[column.name]):
            table = table.set_column(position, column.name, _dates(values, types[column.name], column.name))
        elif type == "numeric" and column.precision and 0 <= (column.scale or 0) <= column.precision <= 38:
            exact = pc.if_else(pc.equal(values, "NaN"), None, values).cast(
                pa.decimal128(column.precision, column.scale or 0)
            )
            table = table.set_column(position, column.name, exact)
    return table


def _dates(texts: pa.ChunkedArray, type: pa.DataType, name: str) -> pa.ChunkedArray:
    infinite = pc.ends_with(texts, "infinity")
    try:
        if not pc.any(infinite).as_py():
            return texts.cast(type)
        finite = pc.if_else(infinite, None, texts).cast(type)
    except pa.ArrowInvalid as error:
        raise DatabaseError(
            f"Cannot read the column {name!r} from Postgres: {error}. Cast it to text in a view."
        ) from error
    return pc.if_else(infinite, pc.if_else(pc.starts_with(texts, "-"), *infinities(type)), finite)


@contextmanager
def open_postgres(url: str) -> Iterator[Postgres]:
    # The password is taken out first, since libpq quotes parts of a URL that it cannot parse.
    address, password = without_password(url)
    try:
        settings: dict[str, Any] = {"connect_timeout": _CONNECT_SECONDS, "client_encoding": "UTF8"}
        settings |= psycopg.conninfo.conninfo_to_dict("postgresql://" + address)
        settings |= {} if password is None else {"password": password}
    except psycopg.Error:
        raise DatabaseError(
            "The database URL is not valid. Write it as postgresql://USER@HOST:PORT/DATABASE."
        ) from None
    try:
        connection = psycopg.connect(**settings, autocommit=True)
    except psycopg.Error as error:
        cause = str(error).strip().splitlines()[0].removeprefix("connection failed: ")
        raise DatabaseError(
            f"Cannot connect to Postgres: {cause}. Check the URL, and that the server is running. "
            "A password can also come from PGPASSWORD."
        ) from None
    with connection:
        yield Postgres(connection)
