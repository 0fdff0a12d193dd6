"""The arguments by which a caller names data: `data`, `db` and `read`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias, get_args

from scoresql.errors import OptionError
from scoresql.support.atomic import PathLike
from scoresql.support.cells import Mark, Percent
from scoresql.support.dates import DateOrder


class Frame(Protocol):
    """A pandas, Polars or Arrow table."""

    @property
    def shape(self) -> tuple[int, int]: ...


class Connection(Protocol):
    """A DuckDB, psycopg or Snowflake connection."""

    def cursor(self) -> Any: ...


class SparkSession(Protocol):
    def sql(self, query: str, /) -> Any: ...


class SqlAlchemyEngine(Protocol):
    @property
    def engine(self) -> Any: ...


Data: TypeAlias = PathLike | Frame
"""A table in memory, a file's path or, with `db`, a table's name."""
Db: TypeAlias = PathLike | Connection | SparkSession | SqlAlchemyEngine
"""A database's URL, or an open connection to it."""


@dataclass(frozen=True)
class ReadOptions:
    """For data that does not itself show its encoding, layout, or way of writing numbers and dates."""

    encoding: str | None = None
    """A text file's encoding, if it is not UTF-8."""
    sheet: str | None = None
    """The sheet of a workbook that has several."""
    decimal: Mark | None = None
    """The decimal mark, where numbers such as 1,234 could be read either way."""
    dates: DateOrder | None = None
    """Whether 03/04/26 starts with the day, the month or the year."""
    percent: Percent | None = None
    """Whether 13.5% is the number 13.5 or the fraction 0.135."""
    delimiter: str | None = None
    """The character between cells, or "tab", or "space" for any run of spaces."""
    header: bool | None = None
    """Whether the first row holds the columns' names. Without names, they are column_1, column_2..."""
    columns: Sequence[str] | None = None
    """The names of the columns, in a file that has no header row."""

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise OptionError(f"The decimal mark cannot be {self.decimal!r}. Use '.' or ','.")
        if self.percent not in (None, "number", "fraction"):
            raise OptionError(f"A percentage cannot be read as {self.percent!r}. Use 'number' or 'fraction'.")
        if self.delimiter not in (None, "tab", "space") and len(str(self.delimiter).encode()) != 1:
            raise OptionError(
                f"The delimiter cannot be {self.delimiter!r}. Use one character, 'tab' or 'space'."
            )
        if self.dates not in (None, *get_args(DateOrder)):
            raise OptionError(f"The order of dates cannot be {self.dates!r}. Use 'dmy', 'mdy' or 'ymd'.")
