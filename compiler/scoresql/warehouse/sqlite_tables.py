"""Storing a result in a SQLite table, which keeps all that is attached to it."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from scoresql.codegen.writer import Writer
from scoresql.errors import DatabaseError
from scoresql.warehouse import replacing
from scoresql.warehouse.replacing import ColumnChanges, Columns

_DRAFT = "scoresql_draft"
_AFFINITIES = {"integer": "INT", "real": "REAL", "text": "TEXT"}
_FIND = """
SELECT schema, name, type, strict FROM pragma_table_list
WHERE name = ?1 COLLATE NOCASE AND schema = COALESCE(?2, schema) COLLATE NOCASE
ORDER BY schema <> 'temp', schema <> 'main'"""
_IN_USE = """
SELECT name FROM pragma_table_info(?1, ?2) WHERE "notnull" OR pk OR dflt_value IS NOT NULL
UNION SELECT part.name FROM pragma_index_list(?1, ?2) AS list, pragma_index_info(list.name, ?2) AS part
WHERE part.name IS NOT NULL
UNION SELECT "from" FROM pragma_foreign_key_list(?1, ?2)"""
_CASCADES = """
SELECT list.name FROM pragma_table_list AS list, pragma_foreign_key_list(list.name, ?2) AS key
WHERE list.schema = ?2 AND key."table" = ?1 COLLATE NOCASE
  AND key.on_delete NOT IN ('NO ACTION', 'RESTRICT')"""


class SQLiteTable:
    """The table of this quoted name."""

    def __init__(self, rows: Callable[..., list[tuple[Any, ...]]], name: str, in_transaction: bool) -> None:
        self.rows, self.name, self.in_transaction, self.writer = rows, name, in_transaction, Writer("sqlite")

    def store(self, sql: str, replace: bool) -> None:
        *schema, name = self.writer.table_parts(self.name)
        with self._transaction():
            if not (found := self.rows(_FIND, name, schema[0] if schema else None)):
                self.rows(f"CREATE TABLE {self.name} AS {sql}")
                return
            place, name, kind, strict = found[0]
            if kind == "view":
                raise replacing.not_a_table(self.name)
            if kind != "table":
                raise replacing.cannot_replace(self.name, "it is not a table of this database")
            self._check_not_read(place, name, sql)
            if not replace:
                raise replacing.table_exists(self.name)
            self._replace(place, name, sql, bool(strict))

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        """In a caller's transaction this is a savepoint, so their work is neither committed nor lost."""
        begin, commit, rollback = "BEGIN IMMEDIATE", "COMMIT", ["ROLLBACK"]
        if self.in_transaction:
            begin, commit = f"SAVEPOINT {_DRAFT}", f"RELEASE {_DRAFT}"
            rollback = [f"ROLLBACK TO {_DRAFT}", commit]
        self.rows(begin)
        try:
            yield
            self.rows(commit)
        except BaseException:
            # After some errors SQLite has rolled back already.
            with suppress(DatabaseError):
                for statement in rollback:
                    self.rows(statement)
            raise

    def _objects(self, schema: str, name: str, columns: str) -> list[tuple[Any, ...]]:
        """The catalog's rows for the table, its indexes and its triggers."""
        catalog = f"{self.writer.quoted(schema)}.sqlite_master"
        return self.rows(f"SELECT {columns} FROM {catalog} WHERE tbl_name = ? COLLATE NOCASE", name)

    def _check_not_read(self, schema: str, name: str, sql: str) -> None:
        """The query's program names each table and index that it opens, by its file and its first page."""
        files = {number: (file or each) for number, each, file in self.rows("PRAGMA database_list")}
        ((own,),) = self.rows("SELECT seq FROM pragma_database_list WHERE name = ?", schema)
        pages = {page for (page,) in self._objects(schema, name, "rootpage")}
        for _, operation, _, page, number, *_ in self.rows(f"EXPLAIN {sql}"):
            if operation in ("OpenRead", "ReopenIdx") and page in pages and files[number] == files[own]:
                raise replacing.holds_the_data(self.name)

    def _columns(self, table: str) -> Columns:
        """Each column's affinity, which is all that SQLite makes of a declared type."""
        self.rows(f"CREATE TEMPORARY TABLE {_DRAFT}_types AS SELECT * FROM {table} LIMIT 0")
        columns = self.rows(f"SELECT name, type FROM pragma_table_info('{_DRAFT}_types', 'temp')")
        self.rows(f"DROP TABLE temp.{_DRAFT}_types")
        return {self.writer.quoted(name): type for name, type in columns}

    def _changes(self, sql: str, strict: bool) -> tuple[ColumnChanges, str]:
        """How the columns must change, and the query that then gives the rows."""
        old, result = self._columns(self.name), self._columns(f"({sql}\n)")
        # SQLite ignores the case of A to Z in names.
        spellings = {name.encode().lower(): name for name in old}
        new = {spellings.get(name.encode().lower(), name): type for name, type in result.items()}
        # A computed column has no affinity, so only its values tell whether the table's would change them.
        if computed := [name for name in new if old.get(name) and not new[name]]:
            self.rows(f"CREATE TEMPORARY TABLE {_DRAFT} AS {sql}")
            sql = f"SELECT * FROM temp.{_DRAFT}"
            for name in computed:
                unfit = "'integer', 'real'" if old[name] == "TEXT" else "'text'"
                unfit += ", 'real'" * (strict and old[name] == "INT")
                found = self.rows(
                    f"SELECT TYPEOF({name}) FROM ({sql}) WHERE TYPEOF({name}) IN ({unfit}) LIMIT 1"
                )
                new[name] = _AFFINITIES[found[0][0]] if found else old[name]
        return ColumnChanges(old, new), sql

    def _replace(self, schema: str, name: str, sql: str, strict: bool) -> None:
        for child, *_ in self.rows(_CASCADES, name, schema):
            raise replacing.has_delete_trigger(self.name, f"the cascading foreign key of {child}")
        for kind, trigger, text in self._objects(schema, name, "type, name, sql"):
            if kind == "trigger" and re.search(r"\bDELETE\s+ON\b", text, re.IGNORECASE):
                raise replacing.has_delete_trigger(self.name, f"the trigger {trigger}")
        changes, sql = self._changes(sql, strict)
        in_use = {str(self.writer.quoted(column)) for (column,) in self.rows(_IN_USE, name, schema)}
        views = self.rows(
            f"SELECT name, sql FROM {self.writer.quoted(schema)}.sqlite_master WHERE type = 'view'"
        )
        changes.check_dropped(self.name, in_use | replacing.used_by_views(name, changes.dropped, views))
        # A column of another affinity would turn the code 007 into 7. One with none changes no value.
        retyped = [column for column in changes.retyped if changes.old[column]]
        for column in filter(in_use.__contains__, retyped):
            raise changes.cannot_retype(self.name, column)
        self.rows(f"DELETE FROM {self.name}")
        for column in [*changes.added, *retyped]:
            if column in retyped:
                self.rows(f"ALTER TABLE {self.name} DROP {column}")
            type = "ANY" if strict and changes.new[column] in ("", "NUM") else changes.new[column]
            self.rows(f"ALTER TABLE {self.name} ADD {column} {type}")
        for column in changes.dropped:
            self.rows(f"ALTER TABLE {self.name} DROP {column}")
        # A table's own ON CONFLICT clause could drop rows without a word.
        self.rows(f"INSERT OR ABORT INTO {self.name} ({', '.join(changes.new)}) {sql}")
        self.rows(f"DROP TABLE IF EXISTS temp.{_DRAFT}")
