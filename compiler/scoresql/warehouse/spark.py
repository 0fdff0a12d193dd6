"""Spark and Databricks, through a SparkSession that the caller opened."""

import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException

from scoresql.errors import DatabaseError, OutputError
from scoresql.support.kinds import ColumnType, Kind
from scoresql.warehouse.database import Batches, Database, table_exists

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
    except (PySparkException, Py4JError) as error:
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
        with _translating():
            if not session.catalog.tableExists(table):
                session.sql(sql).write.saveAsTable(table)
                return
            if not replace:
                raise table_exists(table)
            # Writing through a view would overwrite the files behind it.
            if session.catalog.getTable(table).tableType in ("VIEW", "TEMPORARY"):
                raise OutputError(f"{table} is a view, not a table. Choose another name.")
            # Spark deletes a plain table's files before it computes the rows that replace them.
            draft = f"{table.removesuffix('`')}_draft_{secrets.token_hex(4)}`"
            session.sql(sql).write.saveAsTable(draft)
        with _translating(f"The new rows are in {draft}."):
            if list(self.columns(draft).items()) == list(self.columns(table).items()):
                # Refilling keeps the table's grants, format and history.
                session.sql(f"INSERT OVERWRITE TABLE {table} SELECT * FROM {draft}")
                session.sql(f"DROP TABLE {draft}")
            else:
                session.sql(f"DROP TABLE {table}")
                session.sql(f"ALTER TABLE {draft} RENAME TO {table}")
