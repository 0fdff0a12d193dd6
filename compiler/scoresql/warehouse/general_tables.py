"""Storing a result through SQLAlchemy. The rows go to a draft first, so a failed query changes nothing."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import ClassVar, NamedTuple

import sqlglot
from sqlglot import exp
from sqlglot.optimizer.scope import traverse_scope

from scoresql.errors import DatabaseError, OutputError
from scoresql.warehouse import replacing
from scoresql.warehouse.general import General
from scoresql.warehouse.replacing import ColumnChanges, Columns, cannot_replace


class Entry(NamedTuple):
    """A row of INFORMATION_SCHEMA.TABLES."""

    schema: str
    name: str
    type: str

    @property
    def is_view(self) -> bool:
        return "VIEW" in self.type.upper()


class GeneralTable:
    """The table of this quoted name. Unless an engine does better, its columns cannot change."""

    current_schema: ClassVar[str] = "CURRENT_SCHEMA()"
    folds_names: ClassVar[bool] = False
    """Whether even a quoted name is stored in lower case."""
    begin: ClassVar[tuple[str, ...]] = ()
    """The statements that start a transaction on the table {0}, even if the driver commits each statement."""
    stored_types: ClassVar[tuple[str, ...]] = ("BASE TABLE",)
    """What the catalog calls a table that holds its own rows."""

    def __init__(self, database: General, name: str) -> None:
        self.database, self.writer, self.rows, self.name = database, database.writer, database.rows, name
        self.path = self._path(name)

    def store(self, sql: str, replace: bool) -> None:
        if self.begin and self.database.in_callers_transaction:
            raise OutputError(
                f"Writing {self.name} would end your open transaction. Commit it first, or pass the engine."
            )
        found = self._find(self.path)
        if not found:
            try:
                self._create(sql)
            except DatabaseError as error:
                if "already exists" in str(error).lower():
                    raise replacing.another_writer(self.name) from error
                raise
            return
        self.entry = found[0]
        if self.entry.is_view:
            raise replacing.not_a_table(self.name)
        may_be_read = self._check_not_read(sql)
        if not replace:
            raise replacing.table_exists(self.name)
        if self.entry.type not in self.stored_types:
            raise cannot_replace(self.name, "it is not a table of this database")
        with self._draft() as draft:
            self._fill(draft, sql)
            changes = ColumnChanges(self._columns(self.name), self._columns(draft))
            if may_be_read and changes.dropped:
                cause = f"it has other columns than the result, and may be behind {may_be_read}"
                raise cannot_replace(self.name, cause, "Drop it first, or choose another name")
            self._replace(draft, changes)

    def _path(self, table: str | exp.Table) -> list[str]:
        parts = exp.to_table(table, dialect=self.database.dialect).parts
        return [part.name.lower() if self.folds_names else part.name for part in parts]

    def _catalog(self, view: str, columns: str, path: Sequence[str], anywhere: bool = False) -> str:
        """A query of INFORMATION_SCHEMA about one name. `anywhere` looks for a bare one in every schema."""
        text, catalog = self.writer.text, "".join(f"{self.writer.quoted(part)}." for part in path[:-2])
        query = (
            f"SELECT {columns} FROM {catalog}INFORMATION_SCHEMA.{view} WHERE TABLE_NAME = {text(path[-1])}"
        )
        if len(path) == 1 and anywhere:
            return query
        return f"{query} AND TABLE_SCHEMA = {text(path[-2]) if len(path) > 1 else self.current_schema}"

    def _find(self, path: list[str], anywhere: bool = False) -> list[Entry]:
        query = self._catalog("TABLES", "TABLE_SCHEMA, TABLE_NAME, TABLE_TYPE", path, anywhere)
        return [Entry(*row) for row in self.rows(query)]

    def _definition(self, path: Sequence[str]) -> str | None:
        rows = self.rows(self._catalog("VIEWS", "VIEW_DEFINITION", path))
        return rows[0][0] if rows else None

    def _tables_in(self, query: str) -> list[exp.Table]:
        """The tables that a query names. There are none in one that cannot be parsed."""
        try:
            scopes = traverse_scope(sqlglot.parse_one(query, self.database.dialect))
            return [
                each for scope in scopes for each in scope.sources.values() if isinstance(each, exp.Table)
            ]
        except (sqlglot.errors.SqlglotError, RecursionError):
            return []

    def _check_not_read(self, sql: str) -> str | None:
        """Follow the query through its views. Returns the name of a source that cannot be seen into."""
        queries, hidden = [(sql, "the query")], None
        for query, title in queries:
            tables = self._tables_in(query)
            hidden = hidden if tables else title
            for table in tables:
                # A view's bare names were resolved in a schema that the catalog does not record.
                found = self._find(path := self._path(table), query is not sql) if table.name else []
                if self.entry in found:
                    raise replacing.holds_the_data(self.name)
                hidden = hidden if found else table.name or title
                for entry in (entry for entry in found if entry.type not in self.stored_types):
                    behind = self._definition([*path[:-2], entry.schema, entry.name]) or ""
                    queries += [each for each in [(behind, entry.name)] if each not in queries]
        return hidden

    @contextmanager
    def _draft(self) -> Iterator[str]:
        """A free name beside the table. Whatever has that name afterwards is dropped."""
        name = self._beside()
        try:
            yield name
        finally:
            with suppress(DatabaseError):
                self.rows(f"DROP TABLE IF EXISTS {name}")

    def _beside(self) -> str:
        return ".".join(map(self.writer.quoted, [*self.path[:-1], f"scoresql_draft_{secrets.token_hex(6)}"]))

    def _fill(self, table: str, sql: str) -> None:
        self.rows(f"CREATE TABLE {table} AS {sql}")

    def _create(self, sql: str) -> None:
        """For an engine on which making a table from a query is all or nothing."""
        self._fill(self.name, sql)

    def _columns(self, table: str) -> Columns:
        """Text of every length is one type, since an insert refuses a value that is too long."""
        types = self.database.columns(table).items()
        return {self.writer.quoted(n): "text" if type.kind == "text" else type.name for n, type in types}

    def _check_dropped(self, changes: ColumnChanges, in_use: set[str]) -> None:
        if changes.dropped:
            catalog = "".join(f"{self.writer.quoted(part)}." for part in self.path[:-2])
            views = self.rows(f"SELECT TABLE_NAME, VIEW_DEFINITION FROM {catalog}INFORMATION_SCHEMA.VIEWS")
            used = replacing.used_by_views(self.path[-1], changes.dropped, views)
            changes.check_dropped(self.name, in_use | used)

    def _replace(self, draft: str, changes: ColumnChanges) -> None:
        for name in changes.retyped:
            raise changes.cannot_retype(self.name, name)
        for name in [*changes.added, *changes.dropped]:
            cause = f"only the {'result' if name in changes.new else 'table'} has the column {name}"
            raise cannot_replace(self.name, cause, "Give both the same columns, or drop the table first")
        self._refill(draft, list(changes.new))

    def _refill(self, draft: str, names: list[str]) -> None:
        """Exchange the old rows for the draft's, in one step."""
        columns = ", ".join(names)
        with self.database.transaction():
            try:
                for statement in self.begin:
                    self.rows(statement.format(self.name))
                self.rows(f"DELETE FROM {self.name}")
                self.rows(f"INSERT INTO {self.name} ({columns}) SELECT {columns} FROM {draft}")
                self.rows("COMMIT")
            except BaseException:
                with suppress(DatabaseError):
                    self.rows("ROLLBACK")
                raise


class CopiedTable(GeneralTable):
    """On an engine that can copy a table's definition, and exchange two tables in one step."""

    copy: ClassVar[str]
    """The statement that makes an empty table {0} like {1}."""

    def _create(self, sql: str) -> None:
        with self._draft() as draft:
            self._fill(draft, sql)
            self.rows(f"RENAME TABLE {draft} TO {self.name}")

    def _rebuild(self, draft: str, changes: ColumnChanges, in_use: set[str]) -> None:
        self._check_dropped(changes, in_use)
        steps = [f"ADD COLUMN {name} {changes.new[name]}" for name in changes.added]
        steps += [f"MODIFY COLUMN {name} {changes.new[name]}" for name in changes.retyped]
        steps += [f"DROP COLUMN {name}" for name in changes.dropped]
        columns = ", ".join(changes.new)
        with self._draft() as copy:
            self.rows(self.copy.format(copy, self.name))
            if steps:
                self.rows(f"ALTER TABLE {copy} {', '.join(steps)}")
            self.rows(f"INSERT INTO {copy} ({columns}) SELECT {columns} FROM {draft}")
            stored, rows = (self.rows(f"SELECT COUNT(*) FROM {each}")[0][0] for each in (copy, draft))
            if stored != rows:
                raise cannot_replace(self.name, f"it would keep {stored:,} of the {rows:,} rows")
            self._exchange(copy)

    def _exchange(self, copy: str) -> None:
        spare = self._beside()
        self.rows(f"RENAME TABLE {self.name} TO {spare}, {copy} TO {self.name}, {spare} TO {copy}")
