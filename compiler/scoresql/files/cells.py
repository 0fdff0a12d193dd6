"""How people write numbers, flags and dates in cells, and the DuckDB SQL that reads them."""

import re
from collections.abc import Iterable

from scoresql.codegen.writer import Sql, form, joined
from scoresql.data.options import DateOrder, Mark
from scoresql.support.cells import MISSING_WORDS

_SPACES = " \t\u00a0\u202f\u2009"
_UNITS = f"(?:[$€£¥₹₩₽₱₦₪₫₺฿₴%{_SPACES}]|[A-Z]{{1,2}}[$]|EUR|USD|GBP|CHF|kr|zł|Kč)*"
MISSING_PATTERN = f"(?i:[{_SPACES}]*(?:{'|'.join(map(re.escape, MISSING_WORDS))})[{_SPACES}]*)"
_SIGN = "[-+\u2212]"
_GROUPING = "' \u2019\u00a0\u202f\u2009"


def _digits(mark: str, group: str) -> str:
    """1234.5, 1,234.5 or, as in India, 1,23,456.5; with `mark` and `group` for the point and the comma."""
    threes = rf"[1-9][0-9]{{0,2}}(?:[{group}][0-9]{{3}})+"
    twos = rf"[1-9][0-9]?(?:[{group}][0-9]{{2}})+[{group}][0-9]{{3}}"
    whole = f"[0-9]+|{threes}|{twos}"
    return rf"(?:(?:{whole})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?"


def _number(mark: str, group: str) -> str:
    amount = f"{_UNITS}{_digits(mark, group + _GROUPING)}{_UNITS}"
    return rf"{_UNITS}(?:{_SIGN}?{amount}|\({amount}\){_UNITS})"


# These are read by both Python and DuckDB. With no known mark, a comma is refused rather than guessed at.
NUMBER_PATTERNS: dict[Mark | None, str] = {
    ".": _number(".", ","),
    ",": _number(",", "."),
    None: _number(".", ""),
}
_POINT, _COMMA = re.compile(NUMBER_PATTERNS["."]), re.compile(NUMBER_PATTERNS[","])

_DAYS = [
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%Y%m%d",
    "%d-%b-%y",
    "%d-%b-%Y",
    "%d/%b/%y",
    "%d/%b/%Y",
    "%d %b %y",
    "%d %b %Y",
    "%d %B %Y",
    "%d%b%y",
    "%d%b%Y",
    "%b %d, %Y",
    "%B %d, %Y",
]
_ORDERS = {"dmy": ["%d/%m/%y", "%d/%m/%Y"], "mdy": ["%m/%d/%y", "%m/%d/%Y"], "ymd": ["%y/%m/%d"]}
_MONTHS = ["%Y-%m", "%Y/%m", "%m/%Y", "%b-%y", "%b-%Y", "%b %Y", "%B %Y"]
_TIMES = ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p", ":%H:%M:%S"]
DAY_AND_MONTH = r"^\s*([0-9]{1,2})[-/.]([0-9]{1,2})[-/.]([0-9]{2,4})"
# A spreadsheet's count of days, from 1982 to 2064.
_SPREADSHEET_DAY = "[345][0-9]{4}"

UNREADABLE = "scoresql-unreadable"


def _dressing(mark: Mark) -> str:
    """A pattern for what is no part of a number's value: its units and the marks between its thousands."""
    return f"EUR|[^-0-9eE(\u2212{mark}]"


def number_value(cell: str, mark: Mark) -> float | None:
    """In Python, what `number` is in SQL."""
    if not re.fullmatch(NUMBER_PATTERNS[mark], cell):
        return None
    return float(re.sub(_dressing(mark), "", cell).translate(str.maketrans("(\u2212,", "--.")))


def looks_numeric(cell: str) -> bool:
    return bool(_POINT.fullmatch(cell) or _COMMA.fullmatch(cell))


def marks_shown(cells: Iterable[str]) -> set[Mark]:
    """The decimal marks that these cells prove. A column with words in it proves nothing."""
    marks: set[Mark] = set()
    for cell in cells:
        point, comma = bool(_POINT.fullmatch(cell)), bool(_COMMA.fullmatch(cell))
        if point != comma:
            marks.add("." if point else ",")
        elif not point and cell.strip().lower() not in MISSING_WORDS:
            return set()
    return marks


def column_mark(numbers: Iterable[str]) -> Mark:
    """A comma if these cells prove it, and otherwise a point."""
    return "," if "," in marks_shown(numbers) else "."


def literal(text: str) -> Sql:
    """Text of our own. A Writer would split it at each backslash, which is slow to plan for every column."""
    return Sql("'" + text.replace("'", "''") + "'")


def trimmed(cell: Sql) -> Sql:
    return form("TRIM({0}, {1})", cell, literal(_SPACES))


def is_missing(cell: Sql) -> Sql:
    # A pattern, since the time that DuckDB takes to plan a list for each column grows with their square.
    return form("({0} IS NULL OR REGEXP_FULL_MATCH({0}, {1}))", cell, literal(MISSING_PATTERN))


def number(cell: Sql, mark: Mark | None) -> Sql:
    """The cell as a double, or NULL. A percent sign is dropped: 13.5% is 13.5."""
    bare = form("REGEXP_REPLACE({0}, {1}, '', 'g')", cell, literal(_dressing(mark or ".")))
    tidy = form("TRANSLATE({0}, '(\u2212,', '--.')", bare)
    pattern = literal(NUMBER_PATTERNS[mark])
    dressed = form(
        "CASE WHEN REGEXP_FULL_MATCH({0}, {1}) THEN TRY_CAST({2} AS DOUBLE) END", cell, pattern, tidy
    )
    # Nearly every cell is a plain number, which needs no pattern. The cast alone would take 1_2 for 12.
    plain = (
        "CASE WHEN NOT CONTAINS({0}, '.') THEN TRY_CAST(REPLACE({0}, ',', '.') AS DOUBLE) END"
        if mark == ","
        else "TRY_CAST({0} AS DOUBLE)"
    )
    return form(
        "COALESCE(CASE WHEN NOT CONTAINS({0}, '_') THEN {1} END, {2})", cell, form(plain, cell), dressed
    )


def unless_grouped(cell: Sql, value: Sql) -> Sql:
    """NULL where a point in the cell could part thousands."""
    return form(
        "CASE WHEN CONTAINS({0}, '.') AND REGEXP_FULL_MATCH({0}, {1}) THEN NULL ELSE {2} END",
        cell,
        literal(NUMBER_PATTERNS[","]),
        value,
    )


def category(cell: Sql) -> Sql:
    """The cell without its padding, or the .0 that pandas puts after an integer code."""
    return form(
        "CASE WHEN ENDS_WITH({0}, '.0') THEN REGEXP_REPLACE(TRIM({0}), '^(-?[0-9]+)[.]0$', '\\1') "
        "ELSE NULLIF(TRIM({0}), '') END",
        cell,
    )


def flag(cell: Sql) -> Sql:
    """The cell as a boolean, or NULL."""
    return form(
        "CASE LOWER({0}) WHEN 'true' THEN true WHEN 'false' THEN false "
        "WHEN '1' THEN true WHEN '0' THEN false WHEN '1.0' THEN true WHEN '0.0' THEN false END",
        trimmed(cell),
    )


def date(cell: Sql, order: DateOrder | None) -> Sql:
    """The cell as a timestamp in UTC, or NULL."""
    shapes = _ORDERS[order] if order else []
    days = [shape.replace("/", mark) for shape in shapes for mark in "/.-"] + _DAYS
    formats = [day + time for time in _TIMES for day in days] + _MONTHS
    text = trimmed(cell)
    return form(
        "CASE WHEN REGEXP_MATCHES({0}, '^[0-9]{{4}}-[0-9]+-') "
        "THEN TIMEZONE('UTC', TRY_CAST({0} AS TIMESTAMPTZ)) "
        "WHEN REGEXP_FULL_MATCH({0}, '[0-9]{{6}}') THEN TRY_STRPTIME({0}, '%Y%m') "
        "WHEN REGEXP_FULL_MATCH({0}, {4}) THEN TIMESTAMP '1899-12-30' + TO_DAYS(CAST({0} AS INT)) "
        "WHEN {2} OR NOT REGEXP_MATCHES({0}, {3}) "
        # %Y would take 24 for a year of the first century.
        "THEN NULLIF(GREATEST(TRY_STRPTIME({0}, [{1}]), TIMESTAMP '1000-01-01'), TIMESTAMP '1000-01-01') END",
        text,
        joined(map(literal, formats)),
        Sql(str(bool(order))),
        literal(DAY_AND_MONTH),
        literal(_SPREADSHEET_DAY),
    )


def or_error(value: Sql, cell: Sql, tag: int) -> Sql:
    """Stop the query at a cell that is neither readable nor missing. `tag` tells the reader which column."""
    return form(
        "COALESCE({0}, CASE WHEN NOT {1} THEN ERROR({2} || {3}) END)",
        value,
        is_missing(cell),
        literal(f"{UNREADABLE} {tag} "),
        cell,
    )
