"""What scoresql needs of a database."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from scoresql.errors import DatabaseError, OptionError
from scoresql.support.kinds import ColumnType

Batches: TypeAlias = Generator[pa.Table, None, None]

BATCH_CELLS = 500_000
"""How many values a driver may turn into Python objects at a time."""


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
        """Store a query's rows in the table of this quoted name. A failure leaves an earlier table whole.

        A replaced table keeps all that is attached to it. One that the query reads is never replaced.
        """

    def typed(self, table: str) -> str:
        """The table of this quoted name as a relation in which each column holds values of one type."""
        return table

    def execute(self, sql: str) -> None:
        """Run a statement that makes or drops something temporary."""
        raise OptionError(f"scoresql makes no temporary function on {self.dialect}. Create it, and name it.")

    def files_read(self, sql: str) -> set[Path]:
        """The local files that hold what a query reads, as resolved paths."""
        return set()

    def fetch(self, sql: str) -> pa.Table:
        """All of a query's rows, for use in Python."""
        return with_finite_dates(pa.concat_tables(self.batches(sql)))


def as_array(values: Sequence[Any], field: pa.Field) -> pa.Array:
    """A driver's values as an Arrow column. Where that is text, any other value is spelt out in full."""
    if field.type == pa.string() and not set(map(type, values)) <= {str, type(None)}:
        values = [v if v is None else format(v, "f") if isinstance(v, Decimal) else str(v) for v in values]
    try:
        return pa.array(values, field.type)
    except (pa.ArrowException, OverflowError, TypeError) as error:
        raise DatabaseError(
            f"Cannot read a value of the column {field.name!r} as {field.type}: {error}. "
            "Cast that column to text in a view."
        ) from error


def infinities(type: pa.DataType) -> tuple[pa.Scalar, pa.Scalar]:
    """The dates or timestamps -infinity and infinity, which Arrow lacks, as DuckDB stores them."""
    most = 2 ** (type.bit_width - 1) - 1
    return pa.scalar(-most, type), pa.scalar(most, type)


def with_finite_dates(table: pa.Table) -> pa.Table:
    """Python has no infinite dates, so they become its first and last."""
    for position, field in enumerate(table.schema):
        if field.type == pa.date32() or (pa.types.is_timestamp(field.type) and field.type.unit == "us"):
            # A day's margin keeps a timestamp within Python's range in every time zone.
            ends = [datetime(1, 1, 2), datetime(9999, 12, 31)]
            for infinite, end in zip(infinities(field.type), ends, strict=True):
                values = table.column(position)
                if pc.any(found := pc.equal(values, infinite)).as_py():
                    finite = pc.if_else(found, pa.scalar(end).cast(field.type), values)
                    table = table.set_column(position, field, finite)
    return table
