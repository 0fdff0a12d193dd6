"""Snowflake, through its own driver."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any
from urllib.parse import parse_qsl, unquote

import pyarrow as pa
import snowflake.connector
from snowflake.connector.constants import FIELD_ID_TO_NAME

from scoresql.errors import DatabaseError
from scoresql.support.kinds import ColumnType, Kind
from scoresql.warehouse.database import Batches, Database, table_exists
from scoresql.warehouse.urls import without_password

_BATCH_ROWS = 100_000
_LOGIN_SECONDS = 30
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
                yield pa.table(list(map(_array, zip(*rows, strict=True), schema)), schema=schema)

    def create_table(self, table: str, sql: str, replace: bool) -> None:
        statement = f"OR REPLACE TABLE {table} COPY GRANTS" if replace else f"TABLE {table}"
        try:
            with self._cursor() as cursor:
                cursor.execute(f"CREATE {statement} AS {sql}")
        except DatabaseError as error:
            if "already exists" in str(error) and not replace:
                raise table_exists(table) from None
            raise


def _array(values: tuple[Any, ...], field: pa.Field) -> pa.Array:
    try:
        return pa.array(values, field.type)
    except (pa.ArrowException, OverflowError) as error:
        raise DatabaseError(
            f"Cannot read a value from Snowflake as {field.type}: {error}. Cast it to text in a view."
        ) from error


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
    return {"login_timeout": _LOGIN_SECONDS} | settings


@contextmanager
def open_snowflake(url: str) -> Iterator[Snowflake]:
    settings = _settings(url)
    try:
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
