"""Storing a result in a DuckDB table, which keeps all that is attached to it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from scoresql.codegen.writer import Writer
from scoresql.errors import DatabaseError, ScoresqlError
from scoresql.warehouse import replacing
from scoresql.warehouse.duck_reads import Rows, tables_read
from scoresql.warehouse.replacing import ColumnChanges, Columns

# A failed look-up would end a caller's transaction, so the name is resolved as DuckDB would resolve it.
_FIND = """
SELECT [database_name, schema_name, name], kind FROM (
  SELECT database_name, schema_name, table_name AS name, type AS kind
  FROM duckdb_tables() JOIN duckdb_databases() USING (database_name)
  UNION ALL SELECT database_name, schema_name, view_name, 'view' FROM duckdb_views()
)
WHERE LOWER(name) = $1[-1] AND CASE LEN($1)
  WHEN 1 THEN in_search_path(database_name, schema_name)
  WHEN 2 THEN LOWER(schema_name) = $1[1] AND database_name IN ('temp', current_database())
    OR LOWER(database_name) = $1[1] AND schema_name = 'main'
  ELSE LOWER(database_name) = $1[1] AND LOWER(schema_name) = $1[2] END
ORDER BY database_name <> 'temp', database_name <> current_database(), schema_name <> current_schema()"""
_OF_TABLE = "WHERE database_name = $1 AND schema_name = $2 AND table_name = $3"
_COLUMNS_IN_USE = f"""
SELECT column_name FROM duckdb_columns() {_OF_TABLE} AND (comment IS NOT NULL OR column_default IS NOT NULL)
UNION SELECT UNNEST(constraint_column_names) FROM duckdb_constraints() {_OF_TABLE}"""


class DuckTable:
    """The table of this quoted name."""

    def __init__(self, rows: Rows, name: str) -> None:
        self.rows, self.name, self.writer = rows, name, Writer("duckdb")

    def store(self, sql: str, replace: bool) -> None:
        try:
            if found := self.rows(_FIND, self.writer.table_parts(self.name.lower())):
                path, kind = found[0]
                self._check_replaceable(kind, sql, replace)
                self._replace(path, sql)
            else:
                self.rows(f"CREATE TABLE {self.name} AS {sql}")
        except DatabaseError as error:
            if any(
                words in str(error) for words in ("already exists", "write-write conflict", "Conflict on")
            ):
                raise replacing.another_writer(self.name) from error
            if any(
                words in str(error) for words in ("Dependency Error", "Cannot change the type", "Cannot drop")
            ):
                cause = (
                    "its columns must change, which DuckDB does not allow under a key, a check or an index"
                )
                raise replacing.cannot_replace(self.name, cause, "Drop that or the table first") from error
            raise

    def _check_replaceable(self, kind: str, sql: str, replace: bool) -> None:
        if kind == "view":
            raise replacing.not_a_table(self.name)
        if tables_read(self.rows, f"FROM {self.name}") & tables_read(self.rows, sql):
            raise replacing.holds_the_data(self.name)
        if not replace:
            raise replacing.table_exists(self.name)
        if kind != "duckdb":
            cause = f"it is in an attached {kind} database, where DuckDB cannot see what would be lost"
            raise replacing.cannot_replace(self.name, cause, "Drop it first, or connect to that database")

    def _columns(self, sql: str) -> Columns:
        return {self.writer.quoted(name): type for name, type, *_ in self.rows(f"DESCRIBE {sql}")}

    def _replace(self, path: list[str], sql: str) -> None:
        def catalog(columns: str, kind: str) -> list[tuple[Any, ...]]:
            return self.rows(f"SELECT {columns} FROM duckdb_{kind}() {_OF_TABLE}", *path)

        table = ".".join(map(self.writer.quoted, path))
        changes = ColumnChanges(self._columns(f"FROM {table}"), self._columns(sql))
        in_use = {str(self.writer.quoted(name)) for (name,) in self.rows(_COLUMNS_IN_USE, *path)}
        views = self.rows("SELECT view_name, sql FROM duckdb_views() WHERE NOT internal")
        changes.check_dropped(self.name, in_use | replacing.used_by_views(path[2], changes.dropped, views))
        triggers = catalog("trigger_name, event_manipulation", "triggers")
        for trigger, event in triggers:
            if event == "DELETE":
                raise replacing.has_delete_trigger(self.name, f"the trigger {trigger}")
        ((comment, indexes, temporary),) = catalog("comment, index_count, temporary", "tables")
        if not (in_use or triggers or comment or indexes):
            # Nothing can be lost, and this is the fastest way.
            self.rows(f"CREATE OR REPLACE {'TEMPORARY ' * temporary}TABLE {table} AS {sql}")
            return
        steps = [f"ADD {name} {changes.new[name]}" for name in changes.added]
        steps += [f"DROP {name}" for name in changes.dropped]
        for name in changes.retyped:
            steps.append(
                f"ALTER {name} TYPE {changes.new[name]} USING TRY_CAST({name} AS {changes.new[name]})"
            )
        with self._transaction():
            # Writing to the catalog makes two writers conflict even when there is no row to delete.
            same = "NULL" if comment is None else "'" + comment.replace("'", "''") + "'"
            self.rows(f"COMMENT ON TABLE {table} IS {same}")
            for step in steps:
                self.rows(f"ALTER TABLE {table} {step}")
            self.rows(f"DELETE FROM {table}")
            self.rows(f"INSERT INTO {table} BY NAME ({sql}\n)")

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        """DuckDB has no savepoints, so after a failure a caller's transaction can only be rolled back."""
        own = self.rows("SELECT txid_current()") != self.rows("SELECT txid_current()")
        if own:
            self.rows("BEGIN")
        try:
            yield
        except BaseException:
            with suppress(ScoresqlError):
                self.rows("ROLLBACK" if own else "SELECT error('The table was not replaced')")
            raise
        if own:
            self.rows("COMMIT")
