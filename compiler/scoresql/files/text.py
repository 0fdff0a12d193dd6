"""A CSV file as a source. Every cell is read as text; the task's types then decide what it means."""

import re
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from scoresql.codegen.relation import Relation
from scoresql.codegen.writer import Sql, form, joined
from scoresql.data.options import Mark, ReadOptions
from scoresql.errors import DataError, ScoresqlError
from scoresql.files import cells
from scoresql.files.embedded import EmbeddedSource
from scoresql.files.kinds import Content, coded_type, content, is_word, worded_type
from scoresql.files.layout import Layout
from scoresql.files.marks import DecimalMarks
from scoresql.files.scans import MAX_LINE_BYTES, csv_scan
from scoresql.files.workbooks import Sheet
from scoresql.support.names import distinct_names, match_columns
from scoresql.warehouse.duck import DuckDB
from scoresql.warehouse.source import EVIDENCE_ROWS, Types, Wanted, kept_name

_TOTALS = ("Total", "TOTAL", "total", "Totals", "Total:", "Grand Total", "Grand total")
_TOTAL_TAG = "scoresql-total "


def not_utf8(title: str) -> DataError:
    return DataError(
        f"{title} is not UTF-8 text. Name its encoding, such as --encoding cp1252, gbk or utf-16."
    )


def too_long(title: str) -> DataError:
    return DataError(f"{title} has a line of over {MAX_LINE_BYTES // 10**6} MB. Shorten or remove it.")


class TextSource(EmbeddedSource):
    def __init__(
        self, database: DuckDB, path: Path, title: str, layout: Layout, read: ReadOptions, sheet: Sheet | None
    ) -> None:
        self.delimiter, self.is_workbook = None if sheet else layout.delimiter, bool(sheet)
        self._spelt = [name or f"column_{position}" for position, name in enumerate(layout.header, 1)]
        # DuckDB needs distinct names, though a repeated one matters only if a task uses it.
        self._header = distinct_names(self._spelt)
        rows = [row for row in layout.sample[:EVIDENCE_ROWS] if len(row) == len(self._header)]
        self._first_texts = {name: [row[i] for row in rows] for i, name in enumerate(self._header)}
        self._first_cells = {name: set(texts) for name, texts in self._first_texts.items()}
        self._marks = DecimalMarks(self._first_cells, self.delimiter, bool(sheet and sheet.has_typed_points))
        scan = csv_scan(path, self._header, layout.delimiter, layout.skip)
        self._inferring, self._numbers, self._plain = False, set[str](), set[str]()
        super().__init__(database, scan, title, read)

    def stored(self, names: Iterable[str]) -> dict[str, str]:
        distinct = dict(zip(self._spelt, self._header, strict=True))
        return {name: distinct[found] for name, found in match_columns(names, self._spelt).items()}

    @property
    def names(self) -> list[str]:
        return self._spelt

    def first_texts(self, names: Iterable[str]) -> dict[str, list[str]]:
        return {name: self._first_texts[found] for name, found in self.stored(names).items()}

    def explain(self, message: str) -> ScoresqlError:
        if "utf-8" in message.lower() and "unicode" in message.lower():
            return not_utf8(self.title)
        if total := re.search(f"{_TOTAL_TAG}(.*)", message):
            place = self.place(self._header[0], total[1])
            return DataError(f"{self.title} has a row of totals{place}, which is no applicant. Remove it.")
        if line := re.search(r"CSV Error on Line: ([0-9]+)", message):
            widths = re.search(r"Expected Number of Columns: ([0-9]+) Found: ([0-9]+)", message)
            cause = "a quote that is out of place"
            if "line size" in message:
                return too_long(self.title)
            if widths:
                more = int(widths[2]) > int(widths[1])
                cause = f"{'more' if more else 'fewer'} cells than the header's {widths[1]}"
            return DataError(f"Line {line[1]} of {self.title} has {cause}. Correct or remove that line.")
        if "state machine" in message or "Parallel CSV Reader" in message:
            return DataError(
                f"{self.title} has mixed line ends, a misplaced quote or a vast line. Save it again as CSV."
            )
        return super().explain(message)

    def rows(self, used: Iterable[str]) -> Sql:
        # Empty cells or dashes make a blank line, unless position is all that ties a result to its row.
        used, first = set(used), self.cell(self._header[0])
        if used == set(self._header) and not self._inferring:
            return self.sql
        arms = [form("WHEN TRIM({0}) NOT IN ('', '-') THEN true", self.cell(name)) for name in self._header]
        if used and self._header[0] not in used:
            totals = joined(map(cells.literal, _TOTALS))
            arms.insert(
                0, form("WHEN {0} IN ({1}) THEN ERROR({2} || {0})", first, totals, cells.literal(_TOTAL_TAG))
            )
        return form("(SELECT * FROM {0} AS src WHERE CASE {1} ELSE false END)", self.sql, joined(arms, " "))

    def conversion(self, name: str, wanted: Wanted) -> Sql | None:
        if wanted == "trimmed":
            return cells.category(self.cell(name))
        if wanted == "text" and self._inferring:
            return form("CASE WHEN {0} <> '' THEN {1} END", cells.trimmed(self.cell(name)), self.cell(name))
        if wanted == "number" and name in self._plain and self._has_points(name):
            return self.writer.cast(self.cell(name), "DOUBLE")
        return super().conversion(name, wanted)

    def number(self, name: str, text: Sql) -> Sql:
        mark = self._mark(name)
        value = cells.number(text, mark)
        return cells.unless_grouped(text, value) if mark is None and self._marks.points_may_group else value

    def _mark(self, name: str) -> Mark | None:
        return self.read.decimal or self._marks.of(name, self._numbers)

    def _has_points(self, name: str) -> bool:
        mark = self._mark(name)
        return mark == "." if mark else not self._marks.points_may_group

    def relation(self, types: Types, keep: Iterable[str] = ()) -> Relation:
        stored = self.stored(types)
        unknown = [stored[name] for name, wanted in types.items() if wanted is None]
        self._inferring = bool(unknown)
        inferred = self._infer(unknown) if unknown else {}
        types = {name: wanted or inferred[stored[name]] for name, wanted in types.items()}
        self._numbers = {stored[name] for name, wanted in types.items() if wanted == "number"}
        return super().relation(types, keep)

    def _infer(self, names: list[str]) -> dict[str, Wanted]:
        # One word in the first rows settles that a column has words, which spares the slow test.
        found = {name: Content.WORDS for name in names if any(map(is_word, self._first_cells[name]))}
        if unknown := [name for name in names if name not in found]:
            tallies = self._select([content(self.cell(name)) for name in unknown])
            found |= {
                name: Content(tally[0].as_py() or 0) for name, tally in zip(unknown, tallies, strict=True)
            }
        types: dict[str, Wanted] = dict.fromkeys(names, "number")
        self._plain |= {name for name in names if found[name] is Content.PLAIN}
        worded = [name for name in names if found[name] >= Content.CODES]
        for name, column in zip(
            worded, self._select([*map(self.cell, worded)]) if worded else [], strict=True
        ):
            types[name], stray = (
                worded_type(column) if found[name] is Content.WORDS else (coded_type(column), None)
            )
            if stray:
                raise DataError(
                    f"Column {name!r} of {self.title} holds numbers, "
                    f"but has {stray[:60]!r}{self.place(name, stray)}. "
                    "Correct or empty such cells, leave the column out, "
                    "or declare it categorical in the spec."
                )
        return types

    def _select(self, select_list: list[Sql]) -> list[pa.ChunkedArray]:
        return list(
            self.database.fetch(form("SELECT {0} FROM {1} AS src", joined(select_list), self.sql)).columns
        )

    def fetch(self, types: Types, keep: Iterable[str] = ()) -> dict[str, pa.ChunkedArray]:
        keep = list(keep)
        columns = super().fetch(types, keep)
        return columns | {key: _as_number_if_exact(columns[key]) for key in map(kept_name, keep)}


def _as_number_if_exact(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Numbers, if writing them out again gives the same text. So an ID keeps its zeros and digits."""
    for kind in (pa.int64(), pa.float64()):
        try:
            numbers = text.cast(kind)
        except pa.ArrowInvalid:
            continue
        plain = pc.replace_substring_regex(text, r"\.0$", "") if kind == pa.float64() else text
        if numbers.cast(text.type).equals(plain):
            return numbers
    return text
