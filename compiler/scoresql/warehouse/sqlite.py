"""SQLite, in which any column may hold values of any type."""

import hashlib
import math
import pickle
import re
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

import pyarrow as pa

from scoresql.codegen.writer import Sql, Writer
from scoresql.errors import DatabaseError
from scoresql.support.kinds import ColumnType
from scoresql.warehouse.database import BATCH_CELLS, Batches, Database
from scoresql.warehouse.sqlite_tables import SQLiteTable

_MEMORY_BYTES = 32_000_000
_FIRST_ROWS = 1_000
_WAIT_SECONDS = 5.0
_OPTION = r"mode=r[ow]|timeout=[0-9]{1,6}(\.[0-9]+)?"
# A column's type is the last that it holds. Among numbers, the blanks that a CSV import leaves are missing.
_RANKS = [
    ColumnType("integer", "INTEGER"),
    ColumnType("float", "REAL"),
    ColumnType("text", "TEXT"),
    ColumnType("other", "BLOB"),
]
_HELD = "GROUP_CONCAT(DISTINCT CASE WHEN {0} = '' COLLATE BINARY THEN 'blank' ELSE UPPER(TYPEOF({0})) END)"
# QUOTE keeps every digit of a number, which a cast does not.
_AS_ONE_TYPE = {
    "INTEGER": "NULLIF({0}, '')",
    "REAL": "NULLIF({0}, '')",
    "TEXT": "CASE TYPEOF({0}) WHEN 'real' THEN QUOTE({0}) ELSE CAST({0} AS TEXT) END",
    "BLOB": "CAST({0} AS BLOB)",
}


def _row_hash(*values: object) -> int:
    return int.from_bytes(hashlib.blake2b(repr(values).encode(), digest_size=8).digest()) >> 4


class SQLite(Database):
    dialect = "sqlite"

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection, self._writer = connection, Writer(self.dialect)
        self._types: dict[str, dict[str, ColumnType]] = {}
        connection.create_function("scoresql_hash", -1, _row_hash, deterministic=True)

    @contextmanager
    def _cursor(self, sql: str, *parameters: object) -> Iterator[sqlite3.Cursor]:
        try:
            with closing(self.connection.cursor()) as cursor:
                cursor.row_factory = None
                yield cursor.execute(sql, parameters)
        except sqlite3.Error as error:
            if str(error) == "interrupted":
                raise KeyboardInterrupt from None
            raise DatabaseError(f"SQLite refused: {error}.") from error

    def _rows(self, sql: str, *parameters: object) -> list[tuple[Any, ...]]:
        with self._cursor(sql, *parameters) as cursor:
            return cursor.fetchall()

    def typed(self, table: str) -> str:
        """A declared type promises nothing, so the rows are read to see what each column holds."""
        with self._cursor(f"SELECT * FROM {table} AS src LIMIT 0") as cursor:
            names = {column[0]: self._writer.quoted(column[0]) for column in cursor.description}
        types, mixed, declared = {}, {}, self._declared(table)
        for name, held in zip(names, self._held(table, list(names.values())), strict=True):
            if held == {"blank"} and re.search("CHAR|CLOB|TEXT", declared.get(name, ""), re.IGNORECASE):
                held = {"TEXT"}
            types[name] = type = next((each for each in _RANKS[::-1] if each.name in held), _RANKS[0])
            if held - {type.name, {"TEXT": "blank", "REAL": "INTEGER"}.get(type.name)}:
                mixed[name] = f"{_AS_ONE_TYPE[type.name].format(names[name])} AS {names[name]}"
        relation = f"(SELECT {', '.join((names | mixed).values())} FROM {table} AS src)" if mixed else table
        self._types[relation] = types
        return relation

    def _held(self, table: str, columns: list[Sql]) -> list[set[str]]:
        """What each column holds. Past the first rows, only those that hold something new are looked into."""

        def among(rows: str) -> list[set[str]]:
            (row,) = self._rows(f"SELECT {', '.join(map(_HELD.format, columns))} FROM {rows}")
            return [set((found or "").split(",")) - {"NULL", ""} for found in row]

        first, arms = among(f"(SELECT * FROM {table} AS src LIMIT {_FIRST_ROWS})"), []
        for column, held in zip(columns, first, strict=True):
            tests = [f"TYPEOF({column}) <> '{each.lower()}'" for each in sorted(held - {"blank"})]
            tests += [f"{column} <> '' COLLATE BINARY"] * ("blank" in held)
            arms.append(f"WHEN {' AND '.join([*tests, f'{column} IS NOT NULL'])} THEN 1")
        later = among(f"{table} AS src WHERE CASE {' '.join(arms)} END")
        return [some | more for some, more in zip(first, later, strict=True)]

    def _declared(self, table: str) -> dict[str, str]:
        if table.startswith("("):
            return {}
        *schema, name = self._writer.table_parts(table)
        return dict(
            self._rows("SELECT name, type FROM pragma_table_info(?, ?)", name, schema[0] if schema else None)
        )

    def columns(self, relation: str) -> dict[str, ColumnType]:
        return self._types.get(relation) or self._types[self.typed(relation)]

    def batches(self, sql: str) -> Batches:
        """Only the last row settles a result's types, so a long one waits in a temporary file."""
        with tempfile.SpooledTemporaryFile(_MEMORY_BYTES) as file:
            schemas = []
            with self._cursor(sql) as cursor:
                names = [column[0] for column in cursor.description]
                while rows := cursor.fetchmany(BATCH_CELLS // len(names)):
                    with _one_type():
                        table = pa.table({str(n): cells for n, cells in enumerate(zip(*rows, strict=True))})
                    schemas.append(table.schema)
                    pickle.dump(table, file)
            nulls = pa.schema((str(position), pa.null()) for position in range(len(names)))
            with _one_type():
                schema = pa.unify_schemas([nulls, *schemas], promote_options="permissive")
                schema = pa.schema(f.with_type(pa.int64()) if f.type == pa.null() else f for f in schema)
                yield schema.empty_table().rename_columns(names)
                file.seek(0)
                for _ in schemas:
                    yield pickle.load(file).cast(schema).rename_columns(names)

    def begin(self) -> None:
        """Open the transaction that the caller will end, unless the connection commits each statement."""
        if self.connection.isolation_level is not None and not self.connection.in_transaction:
            self._rows("BEGIN IMMEDIATE")

    def create_table(self, table: str, sql: str, replace: bool) -> None:
        SQLiteTable(self._rows, table, self.connection.in_transaction).store(sql, replace)

    def files_read(self, sql: str) -> set[Path]:
        return {Path(file).resolve() for _, _, file in self._rows("PRAGMA database_list") if file}


@contextmanager
def _one_type() -> Iterator[None]:
    try:
        yield
    except pa.ArrowException as error:
        raise DatabaseError(
            f"Cannot read a column from SQLite, as it mixes types: {error}. Cast it to one type in a view."
        ) from error


def restore_floor(connection: sqlite3.Connection) -> None:
    """SQLAlchemy puts Python's floor in place of SQLite's, and that one fails on NULL and on infinity."""
    connection.create_function(
        "floor",
        1,
        lambda x: float(math.floor(x)) if isinstance(x, float) and math.isfinite(x) else x,
        deterministic=True,
    )


def existing_file(path: str) -> Path:
    """SQLite would create an empty database in place of a mistyped one."""
    if not (file := Path(path).expanduser()).is_file():
        raise DatabaseError(
            f"There is no SQLite database at {path}. Check the path; a URL is sqlite:///FILE."
        )
    return file.resolve()


def _without_options(address: str) -> tuple[str, bool, float]:
    """The path, whether it may be written, and the seconds to wait for a lock. A name may itself hold a ?."""
    match = re.fullmatch(r"(.*?)\?(\w+=.*)", address, re.DOTALL)
    if not match or Path(address).expanduser().is_file():
        return address, True, _WAIT_SECONDS
    if not all(re.fullmatch(_OPTION, option) for option in match[2].split("&")):
        # An option's value may be a key, so none is repeated.
        raise DatabaseError(
            "A SQLite URL takes only the options mode=ro and timeout=SECONDS. For others, pass a connection."
        )
    options = dict(parse_qsl(match[2]))
    return match[1], options.get("mode") != "ro", float(options.get("timeout", _WAIT_SECONDS))


@contextmanager
def open_sqlite(address: str, write: bool) -> Iterator[SQLite]:
    path, may_write, seconds = _without_options(address)
    if write and not may_write:
        raise DatabaseError(f"Cannot write to {path}, since its URL has mode=ro. Leave that out.")
    try:
        # Unlike mode=ro, this removes the files of a write-ahead log afterwards.
        connection = sqlite3.connect(f"{existing_file(path).as_uri()}?mode=rw", seconds, uri=True)
    except sqlite3.Error as error:
        raise DatabaseError(f"Cannot open {path}: {error}. Check the file's permissions.") from error
    with closing(connection):
        connection.execute(f"PRAGMA query_only = {not write}")
        # Ctrl-C is noticed only while Python code runs. An error in this handler interrupts the query.
        connection.set_progress_handler(lambda: False, 1_000_000)
        yield SQLite(connection)
