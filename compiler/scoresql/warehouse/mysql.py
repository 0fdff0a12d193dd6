"""MySQL, through any of SQLAlchemy's drivers for it."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import sqlalchemy

from scoresql.errors import DatabaseError
from scoresql.warehouse import replacing
from scoresql.warehouse.general import Described, General
from scoresql.warehouse.general_tables import CopiedTable
from scoresql.warehouse.replacing import ColumnChanges, Columns

_OLDEST_VERSION = (8, 0, 19)
# The protocol's codes for types. It has one for BOOLEAN and TINYINT, and indeed a BOOLEAN can hold 2.
_TYPE_NAMES = {
    **dict.fromkeys([1, 2, 3, 6, 9, 13], "int"),
    **dict.fromkeys([15, *range(247, 255)], "text"),
    **{4: "float", 5: "double", 7: "timestamp", 8: "bigint", 10: "date", 11: "time", 12: "datetime"},
    **{16: "bit", 245: "json", 246: "decimal", 255: "geometry"},
}
# Nor does it tell text from bytes, or signed from unsigned. These do, even of NULL.
_PROBES = {"text": "CHARSET({})", "bigint": "IFNULL({}, -1)"}


class MySQL(General):
    dialect, title = "mysql", "MySQL"
    synonyms = {
        "float": "real",
        "bit": "bigint",
        "datetime": "timestamp",
        "timestamp": "timestamp with time zone",
        "geometry": "binary",
    }
    casts = {
        # The server prints a FLOAT to six digits, and a DOUBLE(9, 2) to two decimals.
        **dict.fromkeys(["float", "double"], "CAST({} AS DOUBLE)"),
        "bit": "CAST({} AS UNSIGNED)",
        "time": "CAST({} AS CHAR)",
        # It would come in the session's zone, with nothing to say so.
        "timestamp": "TIMESTAMP '1970-01-01 00:00:00' + INTERVAL UNIX_TIMESTAMP({}) SECOND",
    }
    describes_results = False

    def __init__(self, connection: sqlalchemy.Connection) -> None:
        super().__init__(connection)
        server: Any = connection.dialect
        if server.is_mariadb or server.server_version_info < _OLDEST_VERSION:
            raise DatabaseError(
                "This server runs MariaDB or an old MySQL, and scoresql needs MySQL 8.0.19 or later. "
                "Export the table to a file."
            )

    def _type_name(self, column: Sequence[Any]) -> str:
        name, length, scale = _TYPE_NAMES.get(column[1], "unknown"), column[4], column[5]
        # The length counts the point and any sign, so it may be one more than the digits.
        return f"decimal({length - bool(scale)}, {scale})" if name == "decimal" and length else name

    def described(self, sql: str) -> Described:
        types = dict(super().described(sql))
        probes = {
            n: _PROBES[type].format(self.writer.quoted(n)) for n, type in types.items() if type in _PROBES
        }
        if probes:
            (row,) = self.rows(
                f"SELECT {', '.join(probes.values())} FROM (SELECT 1) AS one "
                f"LEFT JOIN (SELECT * FROM ({sql}\n) AS src LIMIT 0) AS src ON true"
            )
            for name, answer in zip(probes, row, strict=True):
                if answer == "binary" or isinstance(answer, Decimal):
                    types[name] = "binary" if answer == "binary" else "bigint unsigned"
        return list(types.items())

    def create_table(self, table: str, sql: str, replace: bool) -> None:
        _Table(self, table).store(sql, replace)


class _Table(CopiedTable):
    current_schema, copy = "DATABASE()", "CREATE TABLE {0} LIKE {1}"
    # At a lower level, two writers could both find the table empty.
    begin = ("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ", "START TRANSACTION")

    def _fill(self, table: str, sql: str) -> None:
        """MySQL would give some columns a default and NOT NULL, which the next card might not suit."""
        self.rows(f"CREATE TABLE {table} AS SELECT * FROM ({sql}\n) AS src LIMIT 0")
        plain = (f"MODIFY COLUMN {name} {type} NULL" for name, type in self._columns(table).items())
        self.rows(f"ALTER TABLE {table} {', '.join(plain)}")
        self.rows(f"INSERT INTO {table} {sql}")

    def _columns(self, table: str) -> Columns:
        return {
            self.writer.quoted(name): type + (f" COLLATE {collation}" if collation else "")
            for name, type, collation, *_ in self.rows(f"SHOW FULL COLUMNS FROM {table}")
        }

    def _replace(self, draft: str, changes: ColumnChanges) -> None:
        links = self._links()
        for link, set_off in links:
            if set_off:
                raise replacing.has_delete_trigger(self.name, link)
        ((engine,),) = self.rows(self._catalog("TABLES", "ENGINE", self.path))
        if engine == "InnoDB" and not (changes.added or changes.dropped or changes.retyped):
            self._refill(draft, list(changes.new))
            return
        # ALTER TABLE cannot be rolled back, so a copy is changed. It has no triggers and no foreign keys.
        for link, _ in links:
            cause = f"it must be made anew, which would lose {link}"
            raise replacing.cannot_replace(self.name, cause, "Drop that or the table first")
        if engine not in ("InnoDB", "MyISAM", "MEMORY"):
            raise replacing.cannot_replace(self.name, f"its engine is {engine}")
        keys, settings = set(), set()
        for name, _, _, nullable, key, default, extra, _, comment in self.rows(
            f"SHOW FULL COLUMNS FROM {self.name}"
        ):
            keys |= {str(self.writer.quoted(name))} if key else set()
            if (nullable == "NO" and key != "PRI") or default is not None or extra or comment:
                settings.add(str(self.writer.quoted(name)))
        # MODIFY COLUMN keeps a column's keys and nothing else.
        for name in filter(settings.__contains__, changes.retyped):
            raise changes.cannot_retype(self.name, name)
        self._rebuild(draft, changes, keys | settings)

    def _links(self) -> list[tuple[str, bool]]:
        """The table's triggers and foreign keys, and whether deleting its rows sets each off."""
        schema, name = map(self.writer.text, self.entry[:2])
        referred = f"UNIQUE_CONSTRAINT_SCHEMA = {schema} AND REFERENCED_TABLE_NAME = {name}"
        triggers = self.rows(
            "SELECT TRIGGER_NAME, EVENT_MANIPULATION = 'DELETE' FROM INFORMATION_SCHEMA.TRIGGERS "
            f"WHERE EVENT_OBJECT_SCHEMA = {schema} AND EVENT_OBJECT_TABLE = {name}"
        )
        keys = self.rows(
            f"SELECT CONSTRAINT_NAME, {referred} AND DELETE_RULE NOT IN ('RESTRICT', 'NO ACTION') "
            "FROM INFORMATION_SCHEMA.REFERENTIAL_CONSTRAINTS "
            f"WHERE {referred} OR CONSTRAINT_SCHEMA = {schema} AND TABLE_NAME = {name}"
        )
        named = (("trigger", triggers), ("foreign key", keys))
        return [(f"the {kind} {each}", set_off) for kind, rows in named for each, set_off in rows]
