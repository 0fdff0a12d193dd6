"""Snowflake, through its own driver."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote

import pyarrow as pa
import snowflake.connector
from snowflake.connector.constants import FIELD_ID_TO_NAME

from scoresql.codegen.writer import Writer
from scoresql.errors import DatabaseError
from scoresql.support.kinds import ColumnType, Kind
from scoresql.warehouse import replacing
from scoresql.warehouse.database import Batches, Database, as_array
from scoresql.warehouse.urls import without_password

_BATCH_ROWS = 100_000
_FORM = "snowflake://USER@ACCOUNT/DATABASE/SCHEMA?warehouse=NAME"
_SECRET_WORDS = ("pass", "pwd", "token", "secret", "private_key")
_TYPES: dict[str, tuple[Kind, pa.DataType]] = {
    "FIXED": ("integer", pa.int64()),
    "REAL": ("float", pa.float64()),
    "TEXT": ("text", pa.string()),
    "BOOLEAN": ("boolean", pa.bool_()),
    "DATE": ("date", pa.date32()),
    **dict.fromkeys(["TIMESTAMP", "TIMESTAMP_NTZ"], ("timestamp", pa.timestamp("us"))),
    **dict.fromkeys(["TIMESTAMP_LTZ", "TIMESTAMP_TZ"], ("zoned", pa.timestamp("us", "UTC"))),
    "TIME": ("other", pa.time64("us")),
    "BINARY": ("other", pa.binary()),
}


def _type(column: Any) -> tuple[Kind, pa.DataType]:
    name = FIELD_ID_TO_NAME.get(column.type_code, "")
    if name == "FIXED" and column.scale:
        return "decimal", pa.decimal128(38, column.scale)
    # The driver gives the rest, such as VARIANT, as JSON text.
    return _TYPES.get(name, ("other", pa.string()))


class Snowflake(Database):
    dialect = "snowflake"

    def __init__(self, connection: Any) -> None:
        self.connection = connection

    @contextmanager
    def _cursor(self) -> Iterator[Any]:
        try:
            with closing(self.connection.cursor()) as cursor:
                yield cursor
        except snowflake.connector.Error as error:
            raise DatabaseError(f"Snowflake refused: {' '.join(str(error).split())}") from error

    def columns(self, relation: str) -> dict[str, ColumnType]:
        with self._cursor() as cursor:
            return {
                column.name: ColumnType(_type(column)[0], FIELD_ID_TO_NAME.get(column.type_code, "unknown"))
                for column in cursor.describe(f"SELECT * FROM {relation} AS src")
            }

    def batches(self, sql: str) -> Batches:
        # The driver's own Arrow batches turn decimals into doubles, and differ in their integers' width.
        with self._cursor() as cursor:
            cursor.execute(sql)
            schema = pa.schema((column.name, _type(column)[1]) for column in cursor.description)
            yield schema.empty_table()
            while rows := cursor.fetchmany(_BATCH_ROWS):
                yield pa.table(list(map(as_array, zip(*rows, strict=True), schema)), schema=schema)

    def _rows(self, sql: str) -> list[tuple[Any, ...]]:
        with self._cursor() as cursor:
            return list(cursor.execute(sql).fetchall())

    def _described(self, sql: str) -> dict[str, Any]:
        with self._cursor() as cursor:
            return {Writer(self.dialect).quoted(column.name): column for column in cursor.describe(sql)}

    def create_table(self, table: str, sql: str, replace: bool) -> None:
        try:
            self._rows(f"CREATE TABLE {table} AS {sql}")
        except DatabaseError as error:
            if "already exists" not in str(error):
                raise
            if "already exists as VIEW" in str(error):
                raise replacing.not_a_table(table) from None
            if not replace:
                raise replacing.table_exists(table) from None
            self._overwrite(table, sql)

    def _overwrite(self, table: str, sql: str) -> None:
        """CREATE OR REPLACE would drop the table's masking and row access policies."""
        old, new = self._described(f"SELECT * FROM {table}"), self._described(sql)
        changes = replacing.ColumnChanges(*({n: _widest(c) for n, c in each.items()} for each in (old, new)))
        self._check_replaceable(table, sql, changes)
        for name in changes.retyped:
            raise changes.cannot_retype(table, name)
        for name in filter(old.__contains__, new):
            # Snowflake sizes a column to the constants that first filled it.
            if _size(old[name]) < _size(new[name]):
                self._rows(f"ALTER TABLE {table} ALTER COLUMN {name} SET DATA TYPE {changes.new[name]}")
        if changes.added:
            self._rows(
                f"ALTER TABLE {table} ADD COLUMN {', '.join(f'{n} {changes.new[n]}' for n in changes.added)}"
            )
        try:
            self._rows("BEGIN")
            self._rows(f"INSERT OVERWRITE INTO {table} ({', '.join(new)}) SELECT * FROM ({sql}\n) AS scored")
            self._rows("COMMIT")
        except BaseException:
            with suppress(DatabaseError):
                self._rows("ROLLBACK")
                self._drop_columns(table, changes.added)
            raise
        self._drop_columns(table, changes.dropped)

    def _drop_columns(self, table: str, names: list[str]) -> None:
        for name in names:
            self._rows(f"ALTER TABLE {table} DROP COLUMN {name}")

    def _check_replaceable(self, table: str, sql: str, changes: replacing.ColumnChanges) -> None:
        # The fourth and fifth columns of a plan hold each step's operation and the object that it reads.
        own, steps = (
            {row[3:5] for row in self._rows(f"EXPLAIN {q}")} for q in (f"SELECT * FROM {table}", sql)
        )
        if any(step and step[1] for step in own & steps):
            raise replacing.holds_the_data(table)
        if changes.old.keys() != changes.new.keys() and any("SecureView" in step for step in steps):
            cause = "it has other columns than the result, and may be behind the secure view that is read"
            raise replacing.cannot_replace(table, cause, "Drop it first, or choose another name")
        if changes.dropped:
            writer = Writer(self.dialect)
            # After its name, type and kind, a column's description is all empty or a default flag.
            in_use = {
                str(writer.quoted(name))
                for name, _, _, nullable, *attached in self._rows(f"DESCRIBE TABLE {table}")
                if nullable == "N" or set(attached) - {None, "", "N"}
            }
            views = [(row[1], row[7] or "") for row in self._rows("SHOW VIEWS IN ACCOUNT")]
            in_use |= replacing.used_by_views(writer.table_parts(table)[-1], changes.dropped, views)
            changes.check_dropped(table, in_use)


def _widest(column: Any) -> str:
    """The column's type, with room for any length or number of digits."""
    name = FIELD_ID_TO_NAME.get(column.type_code, "VARIANT")
    if name == "FIXED":
        return f"NUMBER(38, {column.scale})"
    if name.startswith("TIME"):
        return f"{name}({column.scale})"
    return {"REAL": "FLOAT", "TEXT": "VARCHAR"}.get(name, name)


def _size(column: Any) -> int:
    sizes = {"FIXED": column.precision, "TEXT": column.internal_size}
    return sizes.get(FIELD_ID_TO_NAME.get(column.type_code, "")) or 0


def _settings(url: str) -> dict[str, Any]:
    """The arguments of the driver's `connect`. The URL's query may hold any of them."""
    address, password = without_password(url)
    place, _, query = address.partition("?")
    user, _, place = place.rpartition("@")
    parts = [user, *place.strip("/").split("/")]
    named = zip(["user", "account", "database", "schema"], parts, strict=False)
    settings: dict[str, Any] = {name: unquote(part) for name, part in named if part}
    settings |= {name: {"true": True, "false": False}.get(v.lower(), v) for name, v in parse_qsl(query)}
    if len(parts) > 4 or not settings.keys() & {"account", "connection_name"}:
        raise DatabaseError(f"The database URL is not valid. Write it as {_FORM}.")
    # A named connection has credentials of its own.
    if not password and "connection_name" not in settings:
        password = os.environ.get("SNOWFLAKE_PASSWORD")
    if password:
        settings["password"] = password
    if "private_key_file" in settings:
        settings["private_key_file"] = str(Path(settings["private_key_file"]).expanduser())
    return settings


@contextmanager
def open_snowflake(url: str) -> Iterator[Snowflake]:
    settings = _settings(url)
    try:
        # Standard output may be carrying scores, and driver 4 prints its sign-on instructions there.
        with redirect_stdout(sys.stderr), warnings.catch_warnings():
            # Driver 5 warns of a default that concerns only asynchronous queries, and none is run.
            warnings.filterwarnings(
                "ignore", "enable_server_session_keep_alive_auto_detection", FutureWarning
            )
            connection = snowflake.connector.connect(**settings)
    except (snowflake.connector.Error, OSError, TypeError, ValueError) as error:
        cause = str(error)
        for name, value in settings.items():
            if any(word in name.lower() for word in _SECRET_WORDS):
                cause = cause.replace(str(value), "***")
        raise DatabaseError(
            f"Cannot connect to Snowflake: {' '.join(cause.split())} Check the URL, which is {_FORM}. "
            "A password can also come from SNOWFLAKE_PASSWORD."
        ) from None
    with closing(connection):
        yield Snowflake(connection)
