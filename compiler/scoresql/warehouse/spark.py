"""Spark and Databricks, through a SparkSession that the caller opened."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote

from scoresql.codegen.writer import Writer
from scoresql.errors import DatabaseError, ScoresqlError
from scoresql.support.kinds import ColumnType, Kind
from scoresql.warehouse import replacing
from scoresql.warehouse.database import Batches, Database

_OVERWRITE_MODE = "spark.sql.sources.partitionOverwriteMode"
_ATTACHED = {"Comment", "Table Properties", "Storage Properties", "Num Buckets", "# Partition Information"}
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(["byte", "short", "integer", "long"], "integer"),
    "float": "float32",
    "double": "float",
    **dict.fromkeys(["string", "char", "varchar"], "text"),
    "decimal": "decimal",
    "boolean": "boolean",
    "date": "date",
    "timestamp_ntz": "timestamp",
    "timestamp": "zoned",
}


@contextmanager
def _translating(remedy: str = "") -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # A classic session talks through py4j, and Spark Connect through gRPC. Each may lack the other.
        if type(error).__module__.partition(".")[0] not in ("pyspark", "py4j", "grpc"):
            raise
        # A failed job arrives wrapped, with the cause on a later line among Java's stack frames.
        coded = re.search(r"\[[A-Z_.]{8,}\] .*", str(error))
        cause = coded[0] if coded else " ".join(str(error).strip().splitlines()[:2])
        raise DatabaseError(f"Spark refused: {cause[:500]} {remedy}".strip()) from error


class Spark(Database):
    dialect = "spark"

    def __init__(self, session: Any) -> None:
        self.session = session

    def columns(self, relation: str) -> dict[str, ColumnType]:
        with _translating():
            fields = self.session.sql(f"SELECT * FROM {relation} AS src").schema
        return {
            field.name: ColumnType(
                _KINDS.get(field.dataType.typeName(), "other"), field.dataType.simpleString()[:40]
            )
            for field in fields
        }

    def batches(self, sql: str) -> Batches:
        with _translating():
            table = self.session.sql(sql).toArrow()
        yield table

    def create_table(self, table: str, sql: str, replace: bool) -> None:
        session = self.session
        # Spark has no locks, but only one writer can create a table of this name.
        draft = f"{table.removesuffix('`')}_scoresql_draft`"
        with _translating():
            rows = session.sql(sql)
        with self._draft(table, draft, rows), _translating():
            if exists := session.catalog.tableExists(table):
                self._check_replaceable(table, sql, replace)
            swap = exists and self._must_swap(table, rows.schema)
            # Spark deletes a plain table's files before it computes the rows that replace them.
            rows.write.insertInto(draft)
        with _translating(f"The new rows are in {draft}."):
            if exists and not swap:
                self._refill(table, draft)
                return
            if swap:
                session.sql(f"DROP TABLE {table}")
            session.sql(f"ALTER TABLE {draft} RENAME TO {table}")

    @contextmanager
    def _draft(self, table: str, draft: str, rows: Any) -> Iterator[None]:
        """Create an empty table, which is dropped if filling it fails."""
        try:
            with _translating():
                self.session.catalog.createTable(draft, schema=rows.schema)
        except ScoresqlError as error:
            if "ALREADY_EXISTS" not in str(error):
                raise
            raise DatabaseError(
                f"Something else is writing {table}. Wait for it, or if it was cut short, drop {draft}."
            ) from error
        try:
            yield
        except BaseException:
            with _translating():
                self.session.sql(f"DROP TABLE {draft}")
            raise

    def _details(self, table: str) -> dict[str, str]:
        described = self.session.sql(f"DESCRIBE TABLE EXTENDED {table}").collect()
        return {row[0]: row[1] for row in described[len(self.session.table(table).columns) :]}

    def _check_replaceable(self, table: str, sql: str, replace: bool) -> None:
        found = self.session.catalog.getTable(table)
        # Writing through a view would overwrite the files behind it.
        if found.tableType in ("VIEW", "TEMPORARY"):
            raise replacing.not_a_table(table)
        plan = self.session.sql(f"EXPLAIN EXTENDED {sql}").collect()[0][0].replace("`", "")
        name = re.escape(".".join([found.catalog, *found.namespace, found.name]))
        # A view or another table may read the same files by their path.
        folder = _location(self._details(table).get("Location", "nowhere")) + "/"
        if re.search(rf"SubqueryAlias {name}$", plan, re.IGNORECASE | re.MULTILINE) or any(
            _location(file).startswith(folder) for file in self.session.sql(sql).inputFiles()
        ):
            raise replacing.holds_the_data(table)
        if not replace:
            raise replacing.table_exists(table)

    def _changes(self, table: str, schema: Any) -> replacing.ColumnChanges:
        old, new = (
            {str(Writer(self.dialect).quoted(field.name)): field.dataType.simpleString() for field in fields}
            for fields in (self.session.table(table).schema, schema)
        )
        return replacing.ColumnChanges(old, new)

    def _must_swap(self, table: str, schema: Any) -> bool:
        """Spark can only add columns to a table. For other changes it is made anew, if nothing is lost."""
        changes, details = self._changes(table, schema), self._details(table)
        if not (changes.dropped or changes.retyped or changes.misplaced):
            return False
        # Spark's own Parquet tables have no grants and no history.
        plain = (details.get("Type"), details.get("Provider")) == ("MANAGED", "parquet")
        commented = any("comment" in field.metadata for field in self.session.table(table).schema)
        if plain and not commented and not _ATTACHED & details.keys():
            return True
        for name in changes.retyped:
            raise changes.cannot_retype(table, name)
        for name in changes.dropped:
            cause = f"the result has no column {name}, and making the table anew would lose its settings"
            raise replacing.cannot_replace(table, cause, "Keep that column, or drop it or the table first")
        return False

    def _refill(self, table: str, draft: str) -> None:
        session = self.session
        changes = self._changes(table, session.table(draft).schema)
        if added := ", ".join(f"{name} {changes.new[name]}" for name in changes.added):
            session.sql(f"ALTER TABLE {table} ADD COLUMNS ({added})")
        # In dynamic mode, a partition that gets no new rows would keep its old ones.
        mode = session.conf.get(_OVERWRITE_MODE)
        session.conf.set(_OVERWRITE_MODE, "static")
        try:
            session.sql(f"INSERT OVERWRITE TABLE {table} BY NAME SELECT * FROM {draft}")
        finally:
            session.conf.set(_OVERWRITE_MODE, mode)
        session.sql(f"DROP TABLE {draft}")


def _location(uri: str) -> str:
    return re.sub("/+", "/", unquote(uri)).rstrip("/")
