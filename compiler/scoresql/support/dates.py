"""The grammar of dates that are written as text. `data.cell_sql` reads the same forms in SQL."""

import re
from datetime import UTC, datetime, timedelta
from functools import cache, lru_cache
from typing import Literal

from scoresql.support.cells import SPACES

DateOrder = Literal["dmy", "mdy", "ymd"]

DAY_AND_MONTH = "^ *([0-9]{1,2})[-/.]([0-9]{1,2})[-/.]([0-9]{2,4})"
SPREADSHEET_DAY = "[345][0-9]{4}([.]0+)?"
"""A spreadsheet's count of days, from 1982 to 2064."""
LAST_SHORT_YEAR = 2039
"""A year of two digits is from 1940 to this. Dates of birth lie further back than most dates lie ahead."""

_DAYS = ["%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"]
_DAYS += [mark.join(["%d", "%b", year]) for mark in ("-", "/", " ", "") for year in ("%y", "%Y")]
_ORDERS = {"dmy": ["%d/%m/%y", "%d/%m/%Y"], "mdy": ["%m/%d/%y", "%m/%d/%Y"], "ymd": ["%y/%m/%d"]}
_MONTHS = ["%Y-%m", "%Y/%m", "%m/%Y", "%b-%y", "%b-%Y", "%b %Y", "%B %Y"]
_TIMES = ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p", ":%H:%M:%S"]


@cache
def formats(order: DateOrder | None) -> list[str]:
    shapes = _ORDERS[order] if order else []
    days = [shape.replace("/", mark) for shape in shapes for mark in "/.-"] + _DAYS
    return [day + time for time in _TIMES for day in days] + _MONTHS


def read_date(cell: str, order: DateOrder | None = None) -> datetime | None:
    """The time in UTC, or None if the cell is no date. With no `order`, 03/04/2026 is none."""
    text = cell.strip(SPACES)
    try:
        if iso := re.match("([0-9]{4})-([0-9]+)-([0-9]+)", text):
            padded = f"{iso[1]}-{iso[2]:0>2}-{iso[3]:0>2}{text[iso.end() :].removesuffix('UTC').rstrip()}"
            time = datetime.fromisoformat(re.sub("([ T])([0-9]:)", r"\g<1>0\2", padded))
            return time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time
        # One missing value makes pandas store 20260105 as 20260105.0.
        if digits := re.fullmatch("([0-9]{4})([0-9]{2})([0-9]{2})?([.]0+)?", text):
            return datetime(int(digits[1]), int(digits[2]), int(digits[3] or 1))
    except (ValueError, OverflowError):
        return None
    if re.fullmatch(SPREADSHEET_DAY, text):
        return datetime(1899, 12, 30) + timedelta(float(text))
    for format in _formats_like(_marks(text), order):
        try:
            time = datetime.strptime(text, format)
        except ValueError:
            continue
        if time.year < 1000:
            return None
        return time.replace(time.year - 100) if "%y" in format and time.year > LAST_SHORT_YEAR else time
    return None


def _marks(text: str) -> str:
    return re.sub("[^-/.,:]", "", text)


@lru_cache(maxsize=256)
def _formats_like(marks: str, order: DateOrder | None) -> list[str]:
    """Python remembers only a few formats, so trying them all would be very slow."""
    return [format for format in formats(order) if _marks(format) == marks and format != "%Y%m%d"]
