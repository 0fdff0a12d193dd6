"""Settings for files that cannot be read without a word from their owner."""

from dataclasses import dataclass
from typing import Literal, get_args

from scoresql.errors import OptionError

Mark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy", "ymd"]


@dataclass(frozen=True)
class ReadOptions:
    """For a file that needs its encoding, sheet, decimal mark or order of dates to be named."""

    encoding: str | None = None
    """A text file's encoding, if it is not UTF-8."""
    sheet: str | None = None
    """The sheet of a workbook that has several."""
    decimal: Mark | None = None
    """The decimal mark, where numbers such as 1,234 could be read either way."""
    dates: DateOrder | None = None
    """Whether 03/04/26 starts with the day, the month or the year."""

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise OptionError(f"The decimal mark cannot be {self.decimal!r}. Use '.' or ','.")
        if self.dates not in (None, *get_args(DateOrder)):
            raise OptionError(f"The order of dates cannot be {self.dates!r}. Use 'dmy', 'mdy' or 'ymd'.")
