"""The ways in which a stored column becomes what a task needs. Each has one form in Python and one in SQL."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scoresql.codegen.writer import Sql, Writer
from scoresql.data.cell_sql import Cell
from scoresql.support.cells import MISSING_TEXTS, NumberFormat, is_missing
from scoresql.support.columns import Column, as_numbers, as_text, map_texts
from scoresql.support.dates import DateOrder
from scoresql.support.kinds import Kind
from scoresql.warehouse.duck import embedded


class Unreadable(Exception):
    """Its argument is the first cell that a conversion cannot read."""


class Conversion(Protocol):
    @property
    def kind(self) -> Kind: ...

    def apply(self, column: Column, name: str) -> Column: ...

    def sql(self, cell: Cell) -> Sql: ...

    def problem(self, cell: str) -> str:
        """What is wrong with a cell that cannot be read, as the end of a sentence."""
        return "which cannot be read. Correct the value, or empty it if it is missing."


@dataclass(frozen=True)
class ToNumber(Conversion):
    format: NumberFormat
    try_cast: bool
    false_numbers: bool
    kind: Kind = "float"

    def apply(self, column: Column, name: str) -> Column:
        format, column = self.format, column.cast(pa.large_string())
        mark = format.mark or ("" if format.points_may_group else ".")
        if mark == "." and (numbers := plain_numbers(column)) is not None:
            return numbers
        # Only the cells that a cast cannot read need the whole grammar.
        pattern = f"^-?[0-9]+(?:[{mark}][0-9]+)?$" if mark else "^-?[0-9]+$"
        plain = pc.match_substring_regex(column, pattern).fill_null(True).to_numpy()
        values = np.empty(len(column))
        values[plain] = as_numbers(pc.replace_substring(column.filter(plain), ",", "."), name)
        values[~plain] = map_texts(column.filter(~plain), self._read)
        return pa.chunked_array([values])

    def _read(self, cell: str) -> float:
        try:
            return self.format.read(cell)
        except ValueError:
            raise Unreadable(cell) from None

    def sql(self, cell: Cell) -> Sql:
        return cell.number(self.format, self.try_cast, self.false_numbers)

    def problem(self, cell: str) -> str:
        try:
            self.format.read(cell)
        except ValueError as problem:
            return str(problem)
        return super().problem(cell)


@dataclass(frozen=True)
class FlagToNumber(Conversion):
    kind: Kind = "integer"

    def apply(self, column: Column, name: str) -> Column:
        return column.cast(pa.int8())

    def sql(self, cell: Cell) -> Sql:
        return cell.integer()


@dataclass(frozen=True)
class LabelToNumber(Conversion):
    numbers: Mapping[str, float]
    kind: Kind = "float"

    def apply(self, column: Column, name: str) -> Column:
        return pa.chunked_array([map_texts(column, self.numbers.__getitem__)])

    def sql(self, cell: Cell) -> Sql:
        return cell.looked_up(self.numbers)


@dataclass(frozen=True)
class ToCode(Conversion):
    kind: Kind = "text"

    def apply(self, column: Column, name: str) -> Column:
        return as_text(pa.chunked_array([as_numbers(column, name)]), name)

    def sql(self, cell: Cell) -> Sql:
        return cell.code()

    def problem(self, cell: str) -> str:
        return "a number where a category is expected. Store the column as text."


@dataclass(frozen=True)
class ToLabel(Conversion):
    kind: Kind = "text"

    def apply(self, column: Column, name: str) -> Column:
        encoded = pc.dictionary_encode(column).combine_chunks()
        labels = pc.replace_substring_regex(encoded.dictionary, r"^\p{Zs}+|\p{Zs}+$", "")
        codes = pc.replace_substring_regex(labels, "^(-?[0-9]+)[.]0$", r"\1")
        labels = pc.if_else(pc.ends_with(encoded.dictionary, ".0"), codes, labels)
        return pa.chunked_array([pc.if_else(pc.equal(labels, ""), None, labels).take(encoded.indices)])

    def sql(self, cell: Cell) -> Sql:
        return cell.label()


@dataclass(frozen=True)
class Trimmed(Conversion):
    """Text without its padding, and NULL where it is missing. Every engine can do this."""

    missing: tuple[str, ...] = MISSING_TEXTS
    first: ToLabel | None = None
    kind: Kind = "text"

    def apply(self, column: Column, name: str) -> Column:
        column = self.first.apply(column, name) if self.first else column
        text = pc.utf8_trim(column.cast(pa.large_string()), " ")
        return pc.if_else(pc.is_in(pc.ascii_lower(text), pa.array(self.missing)), None, text)

    def sql(self, cell: Cell) -> Sql:
        return cell.unless_missing(self.missing, self.first.sql(cell) if self.first else None)


@dataclass(frozen=True)
class ToDate(Conversion):
    """Python asks DuckDB, since `dates.read_date` would be far too slow for a column of times."""

    order: DateOrder | None
    kind: Kind = "timestamp"

    def apply(self, column: Column, name: str) -> Column:
        # The call's own engine may be busy handing over the rows that these cells came from.
        with embedded() as database, database.lending(pa.table({"cell": column})) as rows:
            cell = Cell(Writer(database.dialect), Sql("cell"))
            (dates,) = database.fetch(f"SELECT {cell.date_or_null(self.order)} FROM {rows}").columns
        for text in column.filter(dates.is_null()).unique().drop_null().to_pylist():
            if not is_missing(str(text)):
                raise Unreadable(str(text))
        return dates

    def sql(self, cell: Cell) -> Sql:
        return cell.date(self.order)

    def problem(self, cell: str) -> str:
        return "where a date, such as 2026-04-03, is expected. Correct it, or empty it if it is missing."


def plain_numbers(text: Column) -> Column | None:
    """The column as doubles if a cast reads every cell, which is many times as fast as the grammar."""
    try:
        return text.cast(pa.float64())
    except pa.ArrowInvalid:
        return None
