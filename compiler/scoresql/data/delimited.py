"""Delimited text files. Every cell is read as text; what a task needs then decides what it means."""

import codecs
import csv
import glob
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import ClassVar, NamedTuple, TextIO

import pyarrow as pa
import pyarrow.compute as pc

from scoresql.card import Feature
from scoresql.codegen.writer import Sql, Writer, form, joined
from scoresql.data.dataset import FIRST_ROWS, Dataset, Need, Needs
from scoresql.data.engine import Engine
from scoresql.data.layout import Layout, csv_rows, find_layout
from scoresql.errors import DataError, OptionError
from scoresql.support.cells import NUMBER_PATTERNS, Percent, is_missing, is_number, number, proven_marks
from scoresql.support.columns import Column
from scoresql.support.kinds import ColumnType
from scoresql.support.names import distinct_names

MAX_LINE_BYTES = 8_000_000
_HEAD_CHARACTERS = 500_000
# Files that people edit by hand fit in this. In a longer one, a later untidy line is an error that names it.
_CHECKED_CHARACTERS = 20_000_000
_SEARCHED_BYTES = 1_000_000
# Looking for the first byte alone is many times as fast as the pattern.
_NOT_NUMBERS = [(b"_", re.compile(rb"_(?<=[0-9]_)[0-9]")), (b"+", re.compile(rb"\+-"))]
_TOTALS = re.compile("(grand |sub-?)?totals?:?", re.IGNORECASE)


def path_sql(path: Path, writer: Writer) -> Sql:
    """DuckDB takes every path for a pattern, so `loans[1].csv` would read `loans1.csv`."""
    return writer.text(glob.escape(str(path.absolute())))


def csv_scan(path: Path, writer: Writer, names: Sequence[str], delimiter: str = ",", skip: int = 1) -> Sql:
    """The DuckDB function that reads a file below its first `skip` lines, with nothing left to guesswork."""
    return form(
        "READ_CSV({0}, auto_detect = false, header = {1}, skip = {2}, delim = {3}, "
        """quote = '"', escape = '"', comment = '', hive_partitioning = false, """
        "buffer_size = {4}, columns = {{{5}}})",
        path_sql(path, writer),
        Sql(str(skip > 0)),
        max(skip - 1, 0),
        writer.text(delimiter),
        MAX_LINE_BYTES,
        joined(form("{0}: 'VARCHAR'", writer.text(name)) for name in distinct_names(names)),
    )


class Oddities(NamedTuple):
    """What a file may hold. Most hold neither, and are read faster for it."""

    blank_rows: bool
    """Rows of empty cells. Testing for those makes DuckDB read every column."""
    false_numbers: bool
    """Cells such as 1_2 and +-1."""
    most_lines: int


@dataclass(frozen=True)
class TextFile:
    """A file in UTF-8 that DuckDB can read as its layout says."""

    path: Path
    title: str
    layout: Layout
    points_may_group: bool
    ends_in_totals: bool
    delimiter: str | None
    """None if the text was made from a workbook."""
    percentages: Mapping[int, float | None] = field(default_factory=dict)
    """By position, a workbook's columns that are formatted as percentages, and any number that is not."""

    @cached_property
    def oddities(self) -> Oddities:
        """One search of the bytes is far faster than testing every cell in SQL."""
        # Any byte beyond ASCII may be part of a space. DuckDB skips an empty line, unless it is a whole row.
        filler = rb'[ "\x80-\xff%s-]' % re.escape(self.layout.delimiter.encode())
        blank_line = re.compile(rb"\n%s+(?:[\r\n]|\Z)" % filler)
        blank, numbers, count = len(self.layout.header) == 1, False, 1
        with self.path.open("rb") as file:
            while lines := file.read(_SEARCHED_BYTES) + file.readline(MAX_LINE_BYTES):
                # Lines that end in a bare carriage return are too rare to search.
                if b"\n" not in lines and b"\r" in lines:
                    return Oddities(True, True, self.path.stat().st_size)
                count += lines.count(b"\n")
                blank = blank or bool(blank_line.search(b"\n" + lines))
                numbers = numbers or any(mark in lines and odd.search(lines) for mark, odd in _NOT_NUMBERS)
        return Oddities(blank, numbers, count)

    def explain(self, message: str) -> DataError | None:
        if "state machine" in message or "Parallel CSV Reader" in message:
            return DataError(
                f"{self.title} has mixed line ends, a misplaced quote or a vast line. Save it again as CSV."
            )
        if f"file = {self.path.absolute()}" not in message:
            return None
        if "utf-8" in message.lower() and "unicode" in message.lower():
            return _not_utf8(self.title)
        if "line size" in message:
            return _too_long(self.title)
        if line := re.search(r"CSV Error on Line: ([0-9]+)", message):
            cause = "a quote that is out of place"
            if widths := re.search(r"Expected Number of Columns: ([0-9]+) Found: ([0-9]+)", message):
                more = int(widths[2]) > int(widths[1])
                cause = f"{'more' if more else 'fewer'} cells than the header's {widths[1]}"
            return DataError(f"Line {line[1]} of {self.title} has {cause}. Correct or remove that line.")
        return None


@dataclass(frozen=True, eq=False)
class Delimited(Dataset):
    """One text file, or several with the same header, one below the other."""

    files: Sequence[TextFile]

    is_text: ClassVar[bool] = True

    def __post_init__(self) -> None:
        for file in self.files:
            if file.layout.header != self.files[0].layout.header:
                raise DataError(
                    f"{file.title} has other columns than {self.files[0].title}. Read them one at a time."
                )
            self.engine.explainers.append(file.explain)

    @cached_property
    def names(self) -> Sequence[str]:
        return tuple(self.files[0].layout.header)

    @cached_property
    def points_may_group(self) -> bool:
        return any(file.points_may_group for file in self.files)

    @property
    def delimiter(self) -> str | None:
        return self.files[0].delimiter

    @property
    def may_have_false_numbers(self) -> bool:
        return any(file.oddities.false_numbers for file in self.files)

    def stores_fractions(self, stored: str) -> bool:
        return self.names.index(stored) in self.files[0].percentages

    def percent_unit(self, stored: str, need: Need) -> Percent | None:
        unit = super().percent_unit(stored, need)
        if unit == "number" and (plain := self.files[0].percentages.get(self.names.index(stored))):
            raise DataError(
                f"Column {stored!r} of {self.title} is only partly formatted as percentages, so the scale of "
                f"its {plain:g} is unclear. Give the whole column one format."
            )
        return unit

    def type_of(self, stored: str) -> ColumnType:
        return ColumnType("text", "text")

    def has_more_rows_than(self, count: int) -> bool:
        most = sum(file.oddities.most_lines for file in self.files)
        return most > count and super().has_more_rows_than(count)

    def cells(self, stored: Sequence[str], needs: Needs, most: int | None = None) -> list[Column]:
        if most is None:
            return super().cells(stored, needs)
        # The first rows have been read already.
        rows = [row for file in self.files for row in file.layout.sample if len(row) == len(self.names)][
            :most
        ]
        positions = {name: position for position, name in enumerate(self.names)}
        return [pa.chunked_array([[row[positions[name]] for row in rows]], pa.string()) for name in stored]

    def _kept(self, column: Column) -> Column:
        """Numbers, if writing them out again gives the same text. So an ID keeps its zeros and digits."""
        for type, text in (
            (pa.int64(), column),
            (pa.float64(), pc.replace_substring_regex(column, "[.]0$", "")),
        ):
            with suppress(pa.ArrowInvalid):
                if (numbers := column.cast(type)).cast(column.type).equals(text):
                    return numbers
        return column

    def rows_sql(self, needs: Needs, stored: Iterable[str]) -> Sql:
        writer = self.engine.writer
        features = set(self.stored(n for n, need in needs.items() if isinstance(need, Feature)).values())
        for file in self.files if needs else ():
            if file.ends_in_totals:
                raise DataError(f"{file.title} ends with a row of totals, which is no applicant. Remove it.")
        # Empty cells or dashes make a blank line, unless position is all that ties a result to its row.
        filled = Sql("true")
        if features != set(self.names) and any(file.oddities.blank_rows for file in self.files):
            cells = map(writer.quoted, distinct_names(self.names))
            arms = joined((form("WHEN TRIM({0}) NOT IN ('', '-') THEN true", cell) for cell in cells), " ")
            filled = form("CASE {0} ELSE false END", arms)
        scans = (csv_scan(f.path, writer, self.names, f.layout.delimiter, f.layout.body) for f in self.files)
        selects = (form("SELECT * FROM {0} WHERE {1}", scan, filled) for scan in scans)
        return form("({0})", joined(selects, " UNION ALL "))


def text_file(engine: Engine, path: Path, title: str) -> TextFile:
    """Find the file's layout, and make a tidy copy if DuckDB could not read it as it is."""
    encoding = engine.read.encoding
    try:
        with _opened(path, encoding) as text:
            head = text.read(_HEAD_CHARACTERS) + text.readline(_HEAD_CHARACTERS)
            untidy = _is_untidy(head + text.read(_CHECKED_CHARACTERS) + text.readline(_HEAD_CHARACTERS))
        if "\0" in head:
            raise UnicodeError
        layout = _layout(engine, head, title, engine.read.delimiter)
        if encoding or untidy or layout.quoted or layout.delimiter == " ":
            with _opened(path, encoding) as text:
                rows = csv_rows(islice(text, layout.body, None), layout.delimiter, strict=True)
                # The lines above the data stay, as empty ones, so that messages count lines rightly.
                top = [*[[]] * (layout.body - 1), layout.header][: layout.body]
                layout = replace(layout, delimiter=layout.delimiter.replace(" ", "\t"))
                path = _written(engine, chain(top, rows), layout.delimiter)
    except UnicodeError:
        raise _not_text(path, title, encoding) from None
    except LookupError:
        raise OptionError(f"There is no encoding {encoding!r}. Try cp1252, gbk or utf-16.") from None
    except csv.Error as error:
        raise DataError(f"Cannot read {title} as CSV: {error}. Look for a misplaced quote.") from error
    # Where commas are decimal marks, 1.234 is over a thousand, and cells are seldom split by commas.
    return _checked(path, title, layout, layout.delimiter != "," or _shows_commas(layout))


def sheet_file(engine: Engine, rows: Iterable[Sequence[object]], title: str, typed_points: bool) -> TextFile:
    """A workbook's sheet, read like any text file. `typed_points` says that it has text such as 1.234."""
    path = _written(engine, rows, ",")
    with _opened(path, None) as text:
        layout = _layout(engine, text.read(_HEAD_CHARACTERS) + text.readline(_HEAD_CHARACTERS), title, ",")
    if layout.quoted:
        with _opened(path, None) as text:
            path = _written(engine, csv_rows(islice(text, layout.body, None), ","), ",")
        layout = replace(layout, body=0)
    return replace(_checked(path, title, layout, typed_points), delimiter=None)


def _layout(engine: Engine, head: str, title: str, delimiter: str | None) -> Layout:
    # Python's own limit would refuse a long cell in the first rows that DuckDB takes in any other.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    layout = find_layout(head, title, replace(engine.read, delimiter=delimiter))
    return replace(layout, sample=layout.sample[:FIRST_ROWS])


def _checked(path: Path, title: str, layout: Layout, points_may_group: bool) -> TextFile:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - MAX_LINE_BYTES, 0))
        tail = file.read()
    # DuckDB refuses such a line anywhere else, but drops a last one without a word.
    if len(tail) == MAX_LINE_BYTES and not re.search(b"[\r\n]..", tail, re.DOTALL):
        raise _too_long(title)
    lines = tail[-_HEAD_CHARACTERS:].decode(errors="replace").splitlines()[-20:]
    rows = (row for line in lines for row in csv_rows([line], layout.delimiter))
    totals = any(_is_totals(row, path, layout) for row in rows if row != layout.header)
    return TextFile(path, title, layout, points_may_group, totals, layout.delimiter)


def _is_totals(row: list[str], path: Path, layout: Layout) -> bool:
    label, *amounts = [cell.strip() for cell in row if not is_missing(cell)] or [""]
    if not _TOTALS.fullmatch(label):
        return False
    # Unlike "Grand total", this can be an employer's name.
    if label.lower() != "total" and amounts and all(map(is_number, amounts)):
        return True
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as text:
        return _adds_up(csv_rows(islice(text, layout.body, None), layout.delimiter), row)


def _adds_up(rows: Iterable[list[str]], totals: list[str]) -> bool:
    """Whether a cell of the row `totals` is the sum of several above it. Others may be means."""
    read = (((n, mark), number(cell, mark)) for n, cell in enumerate(totals) for mark in NUMBER_PATTERNS)
    open_sums = {key: (amount, 0.0, 0) for key, amount in read if amount}
    for row in (row for row in rows if len(row) == len(totals)):
        for (position, mark), (amount, total, terms) in list(open_sums.items()):
            if row == totals and terms > 1 and math.isclose(total, amount, rel_tol=1e-4):
                return True
            value = number(row[position], mark) or 0
            open_sums[position, mark] = (amount, total + value, terms + bool(value))
            # An applicant's own amount is soon far exceeded, which saves reading a long file.
            if abs(total) > 100 * abs(amount):
                del open_sums[position, mark]
        if not open_sums:
            break
    return False


def _shows_commas(layout: Layout) -> bool:
    """Another column can cast doubt on a decimal point, though it never settles the mark."""
    rows = [row for row in layout.sample if len(row) == len(layout.header)]
    columns = (set(column) for column in zip(*rows, strict=True) if "," in "".join(column))
    return any("," in proven_marks(cells) for cells in columns)


def _is_untidy(text: str) -> bool:
    """DuckDB reads only one kind of line end, and no line of bare spaces."""
    mixed = "\r" in text and "\n" in text and not text.count("\r") == text.count("\n") == text.count("\r\n")
    return mixed or bool(re.search(r"\n +(\r?\n|\Z)", text))


def _opened(path: Path, encoding: str | None) -> TextIO:
    utf8 = codecs.lookup(encoding or "utf-8").name == "utf-8"
    return path.open(encoding="utf-8-sig" if utf8 else encoding, newline="")


def _written(engine: Engine, rows: Iterable[Sequence[object]], delimiter: str) -> Path:
    with (path := engine.scratch("plain.csv")).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(
            () if len(row) == 1 and str(row[0]).isspace() else row for row in rows
        )
    return path


def _not_text(path: Path, title: str, encoding: str | None) -> DataError:
    with path.open("rb") as file:
        start = file.read(4_096)
    # UTF-16 is the one kind of text with zero bytes in it, and has none of the other low ones.
    if start.startswith(b"%PDF") or (
        re.search(b"[\1-\10]|\0\0\0", start) and start[:2] != codecs.BOM_UTF16_LE
    ):
        if title == "standard input" or Path(title).is_fifo():
            return DataError(
                f"{title} is binary, but only text and Parquet can be piped. Name the file instead."
            )
        return DataError(
            f"{title} is a binary file in an unsupported format, or its name has the wrong ending. Save it "
            "as CSV, Parquet, Excel, SAS, Stata, Feather or JSON Lines."
        )
    if 0 < start.count(0) < len(start) / 10 and not encoding:
        return DataError(f"{title} has NUL characters in its text. Remove them, or name its --encoding.")
    return (
        DataError(f"{title} is not {encoding} text. Name another encoding.") if encoding else _not_utf8(title)
    )


def _not_utf8(title: str) -> DataError:
    return DataError(
        f"{title} is not UTF-8 text. Name its encoding, such as --encoding cp1252, gbk or utf-16."
    )


def _too_long(title: str) -> DataError:
    return DataError(f"{title} has a line of over {MAX_LINE_BYTES // 10**6} MB. Shorten or remove it.")
