"""Finding the table in a text file: its delimiter and its header row.

DuckDB's own sniffer is not used, because it skips rows that do not fit without a word.
"""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice

from scoresql.errors import DataError
from scoresql.files.cells import looks_numeric

_DELIMITERS = ",;\t|"
_JUDGED_ROWS = 200
MAX_COLUMNS = 10_000


@dataclass(frozen=True)
class Layout:
    delimiter: str
    skip: int
    """Lines above the header."""
    body: int
    """Lines above the first row of data."""
    quoted: bool
    """Whether a title has a quote, or the header a stray one, which DuckDB could take to open a cell."""
    header: list[str]
    sample: list[list[str]]
    """The first rows below the header."""


def _rows(text: str, delimiter: str, most: int | None = None) -> list[list[str]]:
    return list(islice(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter), most))


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _fit(rows: list[list[str]]) -> tuple[tuple[bool, float, int], int]:
    """How well these rows form a table, for comparing delimiters, and the position of its header."""
    widths = Counter(len(row) for row in rows if _filled(row))
    width, times = max(widths.items(), key=lambda item: item[::-1], default=(0, 0))
    fullest = max((_filled(row) for row in rows if len(row) == width), default=0)
    # A title has fewer cells than the table, even when a spreadsheet has padded it with delimiters.
    start = next((i for i, row in enumerate(rows) if _filled(row) > fullest / 2 and len(row) >= fullest), 0)
    # Above an unnamed index and one column, as pandas saves them, the header is only half filled.
    if width == 2 and start and _is_unnamed_index(rows[start - 1], rows[start]):
        start -= 1
    # Splitting 1,5;2,5 at its commas also gives even rows, but leaves no header.
    headed = width > 1 and not any(map(looks_numeric, rows[start][1:-1]))
    return (headed, round(times / max(widths.total(), 1), 1), width - start), start


def _is_unnamed_index(row: list[str], below: list[str]) -> bool:
    return len(row) == 2 and not row[0] and bool(row[1].strip()) and looks_numeric(below[0])


def _is_header(row: list[str], below: list[list[str]]) -> bool:
    """Whether a row is all distinct words, over columns that mostly hold numbers."""
    if _filled(row) < len(row) or len(set(row)) < len(row) or any(map(looks_numeric, row)):
        return False
    return (
        len(row) > 3 and bool(below) and all(sum(map(looks_numeric, each)) > len(row) / 2 for each in below)
    )


def _is_subtitle(row: list[str], gap: list[str], below: list[str]) -> bool:
    """Whether a row with empty cells stands apart, above one that is all words."""
    return not _filled(gap) and _filled(row) < _filled(below) and not any(map(looks_numeric, below))


def find_layout(text: str, name: str) -> Layout:
    """`text` is the start of the file, cut at the end of a line."""
    if not text.strip():
        raise DataError(f"{name} is empty. It needs a header row and rows of data.")
    try:
        fits = {delimiter: _fit(_rows(text, delimiter, _JUDGED_ROWS)) for delimiter in _DELIMITERS}
        several = [
            delimiter for delimiter, ((_, share, width), _) in fits.items() if width > 1 and share >= 0.5
        ]
        delimiter = max(several or _DELIMITERS, key=lambda each: fits[each][0])
        rows, start = _rows(text, delimiter), fits[delimiter][1]
        if delimiter == "," and start and len(rows[start]) == 2 and looks_numeric(",".join(rows[start])):
            # One column of numbers with decimal commas, below its name.
            delimiter, rows, start = ";", _rows(text, ";"), start - 1
    except csv.Error as error:
        raise DataError(
            f"Cannot read {name} as CSV: {error}. Look for a quote that is never closed."
        ) from error
    if start + 1 < len(rows) and _is_header(rows[start + 1], rows[start + 2 : start + 5]):
        start += 1
    elif start + 2 < len(rows) and _is_subtitle(*rows[start : start + 3]):
        start += 2
    if len(rows[start]) > MAX_COLUMNS:
        raise DataError(f"{name} has over {MAX_COLUMNS:,} columns. Save only those that are needed.")
    lines = list(islice(io.StringIO(text, newline=""), _JUDGED_ROWS * 10))
    reader = csv.reader(lines, delimiter=delimiter)
    *_, skip, body = [0, *(reader.line_num for _ in islice(reader, start + 1))]
    stray = re.sub(rf'(?<![^{delimiter}])"[^"]*"(?![^{delimiter}\r\n])', "", "".join(lines[skip:body]))
    header = [" ".join(cell.split()) for cell in rows[start]]
    return Layout(delimiter, skip, body, '"' in "".join([*lines[:skip], stray]), header, rows[start + 1 :])
