"""Judging from all its cells whether a column of a text file holds numbers, flags or categories."""

from enum import IntEnum

import pyarrow as pa
import pyarrow.compute as pc

from scoresql.codegen.writer import Sql, form
from scoresql.files import cells
from scoresql.support.cells import MISSING_WORDS
from scoresql.warehouse.source import Wanted

# Words in a column of numbers are strays, not categories, if they are this rare or the numbers this varied.
_STRAY_SHARE = 0.02
_VARIED_NUMBERS = 20
_ANY_NUMBER = f"{cells.NUMBER_PATTERNS['.']}|{cells.NUMBER_PATTERNS[',']}"
_NEARLY = r"\D{0,4}[0-9][0-9.,' ]*[.,][0-9]+\D{0,4}"
_CODE = "0[0-9]+"
# A double would lose some of these digits.
_LONG_CODE = "[0-9]{16,}"


class Content(IntEnum):
    PLAIN = 0
    """Numbers that a mere cast reads, and empty cells."""
    NUMBERS = 1
    CODES = 2
    """Digits, some with a leading zero or too many for a number."""
    WORDS = 3


def content(cell: Sql) -> Sql:
    """An aggregate that gives a column's `Content`."""
    return form(
        "MAX(CASE WHEN {0} IS NULL THEN 0 WHEN CONTAINS({0}, '_') THEN 3 "
        "WHEN TRY_CAST({0} AS DOUBLE) IS NULL THEN CASE WHEN REGEXP_FULL_MATCH({0}, {1}) THEN 1 ELSE 3 END "
        "WHEN (STARTS_WITH({0}, '0') OR STRLEN({0}) > 15) AND NOT CONTAINS({0}, '.') "
        "AND REGEXP_FULL_MATCH({0}, {2}) THEN 2 "
        "ELSE 0 END)",
        cell,
        cells.literal(f"{_ANY_NUMBER}|{cells.MISSING_PATTERN}"),
        cells.literal(f"{_CODE}|{_LONG_CODE}"),
    )


def is_word(cell: str) -> bool:
    return not cells.looks_numeric(cell) and cell.strip().lower() not in (
        *MISSING_WORDS,
        "inf",
        "-inf",
        "infinity",
        "-infinity",
    )


def _rows_like(column: pa.ChunkedArray, pattern: str) -> int:
    return int(pc.sum(pc.match_substring_regex(column, f"^(?:{pattern})$")).as_py() or 0)


def coded_type(column: pa.ChunkedArray) -> Wanted:
    """A few leading zeros among numbers of many widths are slips, not a sign of codes."""
    column = column.drop_null()
    one_width = pc.count_distinct(pc.utf8_length(column)).as_py() == 1
    common = _rows_like(column, _CODE) > _STRAY_SHARE * len(column)
    varied = pc.count_distinct(column).as_py() >= _VARIED_NUMBERS
    return "text" if one_width or common or not varied or _rows_like(column, _LONG_CODE) else "number"


def worded_type(column: pa.ChunkedArray) -> tuple[Wanted, str | None]:
    """The type of a column that has words in it; or "number" and a word that is a stray."""
    counts = pc.value_counts(pc.utf8_trim_whitespace(column.drop_null()))
    missing = pc.is_in(pc.utf8_lower(counts.field("values")), pa.array(MISSING_WORDS))
    counts = counts.filter(pc.invert(missing))
    numeric = pc.match_substring_regex(counts.field("values"), f"^(?:{_ANY_NUMBER})$")
    numbers, words = counts.filter(numeric), counts.filter(pc.invert(numeric))
    if not len(numbers):
        flags = pc.is_in(pc.utf8_lower(words.field("values")), pa.array(["true", "false"]))
        return "boolean" if pc.all(flags).as_py() else "text", None
    strays, rows = (pc.sum(each.field("counts")).as_py() or 0 for each in (words, counts))
    # An amount in a form that cannot be read, such as 0.51-, is no sign of categories.
    true_words = len(words) - _rows_like(words.field("values"), _NEARLY)
    rare = strays <= max(1, _STRAY_SHARE * rows) and strays < rows / 4
    coded = _rows_like(numbers.field("values"), _CODE)
    if strays and not coded and (rare or len(numbers) >= max(_VARIED_NUMBERS, 5 * true_words)):
        return "number", words[0]["values"].as_py()
    return "text", None
