"""The periods and segments by which monitoring groups rows."""

import re
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal, get_args

from scoresql.codegen.dialects import PERIOD_STARTS, UTC_TIME
from scoresql.codegen.relation import Relation
from scoresql.codegen.steps import Selected
from scoresql.codegen.writer import Sql, Writer, form
from scoresql.errors import DataError, OptionError, listing

Every = Literal["day", "week", "month", "quarter", "year", "value"]
"""`value` takes each of a column's values, such as 202601 or '2026-Q1', as a period."""

RECENT_ROWS = 100
"""A check of the latest period goes back until it has this many rows, so a new period hides nothing."""
ORDERED_LABEL = "[0-9]+|(FY ?)?[0-9]{4}([-/ _.]?[QqHhWwMm]?[0-9]+){1,2}|FY ?[0-9]+"
"""A ready-made period whose groups of digits put it in order of time."""
_SPAN = re.compile(r"([0-9]{4})(?:-?[Qq]([1-4])|-?([0-9]{2})(?:-?([0-9]{2}))?)?")


@dataclass(frozen=True)
class Grouping:
    period: str | None = None
    by: str | None = None
    every: Every = "month"

    def __post_init__(self) -> None:
        if not all(isinstance(name, str) for name in self.names):
            raise OptionError("`period` and `by` each name one column. Join several into one first.")
        if self.every not in get_args(Every):
            raise OptionError(f"There is no period {self.every!r}. Choose from {listing(get_args(Every))}.")

    @property
    def names(self) -> list[str]:
        """The source's columns that it reads."""
        return [name for name in (self.period, self.by) if name]

    def columns(self, source: Relation) -> list[Selected]:
        """The grouping keys, as a query's first step selects them."""
        keys = []
        if self.period:
            value = source.column(self.period)
            if self.every != "value":
                value = source.writer.transpiled(PERIOD_STARTS[self.every], x=utc_time(source, self.period))
            keys.append(Selected(value, Sql("period_key")))
        if self.by:
            keys.append(Selected(source.column(self.by), Sql("segment_key")))
        return keys

    def outputs(self, writer: Writer) -> list[Selected]:
        """The keys under the names that a result gives them."""
        asked = {"period": self.period, "segment": self.by}
        return [Selected(Sql(f"{name}_key"), writer.output(name)) for name in asked if asked[name]]

    def within(self, source: Relation, span: str) -> Sql:
        """Whether a row falls in `span`: one period, or `first..last`."""
        if not self.period:
            raise OptionError("A baseline period needs the column of dates. Name it with --period (period=).")
        writer, (first, _, last) = source.writer, map(str.strip, str(span).partition(".."))
        last = last or first
        if self.every == "value":
            text = writer.cast(source.column(self.period), "TEXT")
            if first != last and label_order(first) > label_order(last):
                raise OptionError(f"The period {span!r} ends before it starts. Give the earlier one first.")
            # As text, 10 would come before 9.
            if first.isdecimal() and last.isdecimal() and len(first) != len(last):
                return form("{0} BETWEEN {1} AND {2}", writer.cast(text, "INT"), int(first), int(last))
            return form("{0} BETWEEN {1} AND {2}", text, writer.text(first), writer.text(last))
        day = writer.transpiled(PERIOD_STARTS["day"], x=utc_time(source, self.period))
        return form(
            "{0} BETWEEN {1} AND {2}", day, date_sql(days(first)[0], writer), date_sql(days(last)[1], writer)
        )


def label_order(label: str) -> list[int]:
    """A key that puts ready-made periods, such as 2026-Q1 or 7, in order of time."""
    if not re.fullmatch(ORDERED_LABEL, label.strip()):
        raise DataError(
            f"Periods such as {label!r} cannot be put in order. Store them as dates, or as 2026-04."
        )
    return [int(part) for part in re.findall("[0-9]+", label)]


def utc_time(source: Relation, name: str) -> Sql:
    return source.writer.transpiled(UTC_TIME, time=source.column(name))


def date_sql(day: date, writer: Writer) -> Sql:
    return writer.cast(writer.text(day.isoformat()), "DATE")


def days(span: str) -> tuple[date, date]:
    """The first and the last day of a year, quarter, month or day."""
    try:
        if not (match := _SPAN.fullmatch(span.strip())):
            raise ValueError(span)
        year, quarter, month, day = (part and int(part) for part in match.groups())
        if day is not None:
            return (date(*map(int, match.group(1, 3, 4))),) * 2
        opening, months = (3 * int(quarter) - 2, 3) if quarter else (1, 12) if month is None else (month, 1)
        first = date(int(year), int(opening), 1)
        return first, (first + timedelta(31 * months)).replace(day=1) - timedelta(1)
    except (ValueError, OverflowError):
        raise OptionError(
            f"Cannot read {span!r} as a date. Write it as 2026, 2026-Q1, 2026-01 or 2026-01-31."
        ) from None
