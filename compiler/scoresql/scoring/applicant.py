"""Reading one applicant's values as the types that a card needs, as `score` reads a table's."""

from collections.abc import Callable
from datetime import UTC, date, datetime
from decimal import Decimal
from numbers import Real
from typing import Any

from scoresql.card import Feature, Input
from scoresql.card.expressions.tree import EARLIEST, LATEST
from scoresql.errors import DataError
from scoresql.scoring.formula import text_cell
from scoresql.support import cells
from scoresql.support.dates import read_date


def reader(name: str, type: str, need: Feature | Input) -> Callable[[Any], Any]:
    """From a value as it is given to what an expression reads. None is NULL."""

    def read_number(value: Any) -> float | None:
        value = value if value.__class__ is float else number(name, need, value)
        return value if value == value else None

    def read_text(value: Any) -> str | None:
        value = value if value.__class__ is str else text(name, value)
        return None if value is None else text_cell(value)

    def read_flag(value: Any) -> bool | None:
        if isinstance(value, str):
            return cells.FLAGS.get(cells.normalised(value))
        return {1.0: True, 0.0: False, None: None}.get(read_number(value))

    def read_day(value: Any) -> date | None:
        return day if (day := _date(name, value)) and EARLIEST <= day <= LATEST else None

    return {"number": read_number, "text": read_text, "boolean": read_flag, "date": read_day}[type]


def _date(name: str, value: Any) -> date | None:
    if _is_missing(value) or value != value or (isinstance(value, str) and cells.is_missing(value)):
        return None
    if isinstance(value, datetime):
        return (value.astimezone(UTC) if value.tzinfo else value).date()
    if isinstance(value, date):
        return value
    written = str(value)
    found = {read_date(written)} - {None} or {read_date(written, "dmy"), read_date(written, "mdy")} - {None}
    if len(found) != 1 or not (time := found.pop()):
        problem = "whose order is unclear" if found else "which is no date"
        raise DataError(f"{name!r} is {written[:60]!r}, {problem}. Pass a date, or text such as 2026-04-03.")
    return time.date()


def _is_missing(value: Any) -> bool:
    # By name, so that pandas need not be imported to know its missing value.
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def number(name: str, need: Feature | Input, value: Any) -> float | None:
    if _is_missing(value):
        return None
    if isinstance(value, str):
        try:
            return need.number_format.proven_by([value]).read(value)
        except ValueError as problem:
            raise DataError(f"Column {name!r} has {value[:60]!r}, {problem}") from None
    try:
        # The text of a 32-bit float is its shortest decimal.
        return float(str(value) if type(value).__name__ in ("float32", "float16") else value)
    except (TypeError, ValueError, OverflowError):
        wanted = "a number" if need.type == "number" else "true or false"
        raise DataError(
            f"{name!r} should be {wanted}, but is {value!r}. Correct it, or pass None for missing."
        ) from None


def text(name: str, value: Any) -> str | None:
    if _is_missing(value) or (isinstance(value, Real | Decimal) and value != value):
        return None
    if isinstance(value, str):
        return str.__str__(value)
    if type(value).__name__ == "bool":
        return str(value).lower()
    if isinstance(value, int) or (isinstance(value, Real | Decimal) and float(value).is_integer()):
        return str(int(value))  # type: ignore[arg-type]
    raise DataError(f"{name!r} should be a category, but is {value!r}. Pass it as text.")
