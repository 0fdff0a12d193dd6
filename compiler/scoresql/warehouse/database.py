"""What scoresql needs of a database."""

from abc import ABC, abstractmethod
from collections.abc import Generator
from typing import TypeAlias

import pyarrow as pa

from scoresql.errors import OutputError
from scoresql.support.kinds import ColumnType

Batches: TypeAlias = Generator[pa.Table, None, None]


class Database(ABC):
    """An open connection. Its methods raise only scoresql's errors, and those never hold a password."""

    dialect: str
    reads_text = False
    """Whether it has the patterns and the strict casts that reading numbers from text takes."""

    @abstractmethod
    def columns(self, relation: str) -> dict[str, ColumnType]:
        """The columns of a quoted table name or a subquery in parentheses, with no row read."""

    @abstractmethod
    def batches(self, sql: str) -> Batches:
        """A query's rows, some at a time. There is always a first batch, even if it is empty.

        A caller that may stop early must close the generator, which frees the connection.
        """

    @abstractmethod
    def create_table(self, table: str, sql: str, replace: bool) -> None:
        """Store a query's rows in the table of this quoted name. A failure leaves an earlier table whole."""

    def fetch(self, sql: str) -> pa.Table:
        return pa.concat_tables(self.batches(sql))


def table_exists(table: str) -> OutputError:
    return OutputError(
        f"The table {table} already exists. Choose another name, or pass --replace (replace=True)."
    )
