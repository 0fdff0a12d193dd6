"""Finding the table in a text file: its delimiter and its header row.

DuckDB's own sniffer is not used, because it skips rows that do not fit without a word.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any

from scoresql.data.options import ReadOptions
from scoresql.errors import DataError, listing
from scoresql.support.cells import is_missing, is_number

_DELIMITERS = ",;\t|"
_JUDGED_ROWS = 200
MAX_COLUMNS = 10_000


@dataclass(frozen=True)
class Layout:
    delimiter: str
    body: int
    """Lines above the first row of data."""
    quoted: bool
    """Whether a title has a quote, or the header a stray one, which DuckDB could take to open a cell."""
    header: list[str]
    sample: list[list[str]]
    """The first rows below the header."""


def csv_rows(lines: Iterable[str], delimiter: str, strict: bool = False) -> Any:
    """A `csv.reader`. A space as the delimiter stands for any run of spaces."""
    spaced = delimiter == " "
    lines = map(str.strip, lines) if spaced else lines
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=spaced, strict=strict)


def _rows(text: str, delimiter: str, most: int | None = None) -> list[list[str]]:
    return list(islice(csv_rows(io.StringIO(text, newline=""), delimiter), most))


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
    headed = width > 1 and not any(map(is_number, rows[start][1:-1]))
    return (headed, round(times / max(widths.total(), 1), 1), width - start), start


def _is_unnamed_index(row: list[str], below: list[str]) -> bool:
    return len(row) == 2 and not row[0] and bool(row[1].strip()) and is_number(below[0])


def _is_header(row: list[str], below: list[list[str]]) -> bool:
    """Whether a row is all distinct words, over columns that mostly hold numbers."""
    if _filled(row) < len(row) or len(set(row)) < len(row) or any(is_number(c) or is_missing(c) for c in row):
        return False
    return len(row) > 3 and bool(below) and all(sum(map(is_number, each)) > len(row) / 2 for each in below)


def _is_subtitle(row: list[str], gap: list[str], below: list[str]) -> bool:
    """Whether a row with empty cells stands apart, above one that is all words."""
    return not _filled(gap) and _filled(row) < _filled(below) and not any(map(is_number, below))


def _is_data(row: list[str], below: list[list[str]]) -> bool:
    """Whether a row has no word above any column of numbers, or else repeats the values below it."""
    columns = list(zip(row, *(each for each in below if len(each) == len(row)), strict=True))
    over_numbers = [
        first
        for first, *rest in columns
        if any(map(is_number, rest)) and all(is_number(cell) or is_missing(cell) for cell in rest)
    ]
    if over_numbers:
        return any(map(is_number, over_numbers)) and all(is_number(c) or is_missing(c) for c in over_numbers)
    return sum(first in rest for first, *rest in columns if first) > max(len(row) / 2, 1)


def _is_spaced(text: str) -> bool:
    """Whether runs of spaces split every line alike, into more than the words of a name would give."""
    rows = [row for row in _rows(text, " ", _JUDGED_ROWS) if row]
    even = len(rows) > 1 and len(set(map(len, rows))) == 1 and len(rows[0]) > 1
    return even and not is_number(" ".join(rows[-1])) and (len(rows[0]) > 2 or any(map(is_number, rows[-1])))


def _delimiter_and_start(text: str, stated: str | None, named: int) -> tuple[str, int]:
    """The delimiter, and the position of the table's first row. `named` columns have been given names."""
    tried = {"tab": "\t", "space": " "}.get(stated, stated) if stated else _DELIMITERS
    fits = {delimiter: _fit(_rows(text, delimiter, _JUDGED_ROWS)) for delimiter in tried}
    several = [delimiter for delimiter, ((_, share, width), _) in fits.items() if width > 1 and share >= 0.5]
    as_named = [delimiter for delimiter, ((_, _, width), start) in fits.items() if width + start == named > 1]
    delimiter = max(several or as_named or tried, key=lambda each: fits[each][0])
    start = fits[delimiter][1]
    first = _rows(text, delimiter, start + 1)[-1]
    # One column of numbers with decimal commas, below its name.
    if (
        not stated
        and named < 2
        and delimiter == ","
        and start
        and len(first) == 2
        and is_number(",".join(first))
    ):
        return ";", start - 1
    return delimiter, start


def find_layout(text: str, name: str, read: ReadOptions) -> Layout:
    """`text` is the start of the file, cut at the end of a line."""
    if not text.strip():
        raise DataError(f"{name} is empty. It needs a header row and rows of data.")
    if re.match(r'\s*(\[\s*)?\{\s*"', text):
        raise DataError(
            f"{name} holds JSON, which is read only from a file whose name ends in .json or .jsonl."
        )
    delimiter, start = _delimiter_and_start(text, read.delimiter, len(read.columns or ()))
    rows, headed = _rows(text, delimiter), not read.columns if read.header is None else read.header
    if len(rows[start]) == 1 and not read.delimiter and _is_spaced(text):
        raise DataError(
            f"The cells of {name} seem to be separated by spaces. If they are, pass --delimiter space; "
            "if it has only one column, pass --delimiter tab."
        )
    if not headed:
        start = next(i for i, row in enumerate(rows) if len(row) == len(rows[start]))
        for line in (line for line, row in enumerate(rows[:start], 1) if _filled(row)):
            raise DataError(
                f"Line {line} of {name} does not have the {len(rows[start])} cells of the lines below it. "
                "Correct or remove that line."
            )
    elif start + 1 < len(rows) and _is_header(rows[start + 1], rows[start + 2 : start + 5]):
        start += 1
    elif start + 2 < len(rows) and _is_subtitle(*rows[start : start + 3]):
        start += 2
    first = rows[start]
    if len(first) > MAX_COLUMNS:
        raise DataError(f"{name} has over {MAX_COLUMNS:,} columns. Save only those that are needed.")
    if headed and read.header is None and _is_data(first, rows[start + 1 : start + _JUDGED_ROWS]):
        raise DataError(
            f"{name} seems to have no header row: it starts with {listing(first, 4)}. Name its columns with "
            "--columns a,b,c or number them with --no-header. If those are their names, pass --header."
        )
    names = read.columns or [" ".join(cell.split()) * headed for cell in first]
    if len(names) != len(first):
        raise DataError(f"{name} has {len(first)} columns, but {len(names)} are named. Name each once.")
    lines = list(islice(io.StringIO(text, newline=""), _JUDGED_ROWS * 10))
    reader = csv_rows(lines, delimiter)
    body = [0, *(reader.line_num for _ in islice(reader, start + headed))][-1]
    last = lines[body - 1] if body else ""
    stray = re.sub(rf'(?<![^{re.escape(delimiter)}])"[^"]*"(?![^{re.escape(delimiter)}\r\n])', "", last)
    header = [name or f"column_{position}" for position, name in enumerate(names, 1)]
    quoted = '"' in "".join([*lines[: max(body - 1, 0)], stray])
    return Layout(delimiter, body, quoted, header, rows[start + headed :])
