"""The ways in which engines differ, beyond what sqlglot knows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

NameCase = Literal["exact", "upper", "lower"]


@dataclass(frozen=True)
class LongDecimals:
    """For an engine that compares numbers in their own type, because a cast to double is slow.

    That agrees with comparing doubles except for a decimal of over 15 digits, such as
    24.99999999999999999975, whose nearest double is 25. Those values alone take a path with a cast.
    """

    test: str
    """Whether {0} may be such a value."""
    lookup: str
    """The item of list {1} for the range that double {0} falls in, between the cuts in list {2}."""
    note: str


def starts_of_periods(pattern: str, **others: str) -> dict[str, str]:
    """`pattern` for each length of period, whose name takes the place of UNIT, except for `others`."""
    units = ("day", "week", "month", "quarter", "year")
    return {unit: pattern.replace("UNIT", unit) for unit in units} | others


TRUNCATED = "CAST(DATE_TRUNC('UNIT', {0}) AS DATE)"


@dataclass(frozen=True)
class Dialect:
    """An engine's traits. In a pattern, {0}, {1}... stand for SQL."""

    name: str
    """Also sqlglot's name for it."""
    name_case: NameCase = "exact"
    """How plain column names are taken to be stored."""
    name_bytes: int = 255
    unfit_in_names: str = ""
    """Characters that a column's name cannot hold."""
    casts: Mapping[str, str] = field(default_factory=dict, hash=False)
    """Casts that sqlglot writes wrongly, by its name for the type."""
    literal: str = "{0}"
    """Quoted text {0} as a constant that holds any character."""
    doubles_quotes: bool = False
    """Whether to write '' where sqlglot writes a backslash and a quote."""
    character: str = "CHR({0})"
    """The character whose code is {0}."""
    concat: str | None = None
    """Joins the list of texts {0}. None is the || operator."""
    flags: tuple[str, str] = ("FALSE", "TRUE")
    number: str | None = None
    """Reads a column for comparison with cuts. None is a cast to double."""
    whole_number: str | None = None
    """A faster `number` for integer columns, which must be as exact against small whole cuts."""
    long_decimals: LongDecimals | None = None
    input_note: str = ""
    exact_text: str = "{0}"
    """Makes text compare exactly, whatever the column's collation."""
    normalised: str | None = None
    casts_booleans_to_text: bool = True
    text_end: str = ""
    """Added to both sides of a comparison, where the engine would ignore spaces at the end of text."""
    infinity: str | None = "CAST('Infinity' AS DOUBLE)"
    """None where a number is never infinite or NaN, or neither can be written."""
    greatest: str = "GREATEST"
    ln: str = "LN"
    """The function for the natural logarithm."""
    deepest_case: int = 100
    """How deep the search for a range may nest."""
    nested_ctes: bool = True
    """Whether a subquery may have a WITH of its own."""
    quotient: str = "FLOOR({0} / {1})"
    """Whole division of integers that are not negative."""
    unsigned_constants: bool = False
    """Whether a positive constant is unsigned, so that a wide one has no type in common with a negative."""
    null_first: bool = False
    """Whether testing for NULL first is faster than letting it fall through to ELSE."""
    nesting_cost: float = 0.5
    """What entering a nested CASE costs a row, counted in comparisons."""
    fence: str = ""
    """Ends a CTE whose columns would otherwise be computed again for each use."""
    twice: bool = False
    """Whether to write each integer that a step computes as `x | x`, which equals x.

    Spark puts a whole step in one Java method, which Java never compiles once it passes 8,000 bytes. Only a
    repeated expression gets a method of its own, and it is still computed once.
    """
    lateral_ctes: bool = True
    """Whether a LATERAL subquery may be as complex as the scoring query."""
    position: str | None = None
    """Where text {1} stands in list {0}, counted from 1, if that is faster than a test for each category."""
    pick: str | None = None
    """The item of list {0} at position {1}, counted from 1; NULL for 0 and NULL. None is a CASE."""
    remainder: str = "{0} % {1}"
    """What `quotient` leaves over."""
    values_table: str | None = None
    """The rows {0}, each in parentheses, as a table with the columns {1}. None is a UNION ALL of SELECTs."""
    most_listed: int = 16_000
    """How many rows one `values_table` may hold."""
    struct_rows: bool = False
    """Whether a table of constants is an array of structs instead."""
    row_text: str | None = None
    """A whole row of the table whose alias is {0}, as text. None is a cast."""
    pack_size: int = 1024
    """How many combinations of several features' bins monitoring counts as one grouping key."""
    utc_time: str = "CAST({0} AS TIMESTAMP)"
    """A date or timestamp as a plain timestamp. A zoned one is read in UTC, whatever the session's zone."""
    period_starts: Mapping[str, str] = field(default_factory=lambda: starts_of_periods(TRUNCATED), hash=False)
    """The date on which the period that holds `utc_time` {0} starts. Weeks start on Monday."""
    month_number: str = "EXTRACT(YEAR FROM {0}) * 12 + EXTRACT(MONTH FROM {0})"
    """Twelve times the year, plus the month, of `utc_time` {0}."""
    months_before: str = "{0} - INTERVAL '{1}' MONTH"
    """`utc_time` {0} less {1} months, ending on the last day of a month that is too short."""
