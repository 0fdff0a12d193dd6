"""Typed columns that an engine reads itself: a Parquet file, or a table in the user's database."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from scoresql.card import Input
from scoresql.codegen.writer import Sql
from scoresql.data import conversions
from scoresql.data.cell_sql import Cell
from scoresql.data.conversions import Conversion
from scoresql.data.dataset import Dataset, Need, Needs
from scoresql.errors import DatabaseError, DataError
from scoresql.support.cells import MISSING_WORDS
from scoresql.support.columns import Column
from scoresql.support.kinds import DATE_KINDS, ColumnType
from scoresql.support.names import match_columns
from scoresql.warehouse.duck import DuckDB

_HAS_OFFSET = "(x LIKE '%:%+%' OR x LIKE '%:%-%') AND x NOT LIKE '%+00' AND x NOT LIKE '%+00:00'"


@dataclass(frozen=True, eq=False)
class Scan(Dataset):
    """Whatever a FROM clause can name."""

    sql: Sql

    @cached_property
    def _types(self) -> dict[str, ColumnType]:
        return self.engine.database.columns(self.sql)

    @cached_property
    def names(self) -> Sequence[str]:
        return tuple(self._types)

    @cached_property
    def sql_names(self) -> dict[str, str]:
        return {name: name for name in self.names}

    def type_of(self, stored: str) -> ColumnType:
        return self._types[stored]

    def rows_sql(self, needs: Needs, stored: Iterable[str]) -> Sql:
        return self.sql


class _IsoDate(conversions.Trimmed):
    """A date that is stored as ISO text, which SQL casts where it uses it."""

    _in_python = conversions.ToDate(None)

    def apply(self, column: Column, name: str) -> Column:
        return self._in_python.apply(column, name)

    def problem(self, cell: str) -> str:
        return self._in_python.problem(cell)


@dataclass(frozen=True, eq=False)
class Table(Scan):
    """A table or view in the user's database."""

    def stored(self, names: Iterable[str]) -> dict[str, str]:
        # The engine cut long names short when the table was made.
        most = self.engine.writer.dialect.name_bytes
        cut = {name: name.encode()[:most].decode(errors="ignore") for name in names}
        cut = {
            name: name if name in self._types or list(cut.values()).count(short) > 1 else short
            for name, short in cut.items()
        }
        found = match_columns(cut.values(), self.names)
        return {name: found[short] for name, short in cut.items()}

    @cached_property
    def hides_nan(self) -> bool:
        if not self.engine.writer.dialect.trusts_statistics:
            return False
        # Only DuckDB's own tables are known to be safe, and a view may read anything.
        try:
            plan = str(self.engine.database.fetch(f"EXPLAIN (FORMAT JSON) FROM {self.sql}").column(1)[0])
        except DatabaseError:
            return True
        return bool(set(re.findall('"name": "([^"]*)"', plan)) - {"SEQ_SCAN", "PROJECTION", "FILTER"})

    def place(self, name: str, cell: str) -> str:
        """A table's rows have no order."""
        return repr(cell[:60])

    def _to_date(self, name: str) -> Conversion:
        """Only DuckDB reads every form of date. Another database casts ISO text itself."""
        if isinstance(self.engine.database, DuckDB):
            return super()._to_date(name)
        if (example := self.other_than_iso(name)) is not None:
            raise DataError(
                f"Column {name!r} of {self.title} has {example!r}, where a date such as 2026-04-03 is "
                "expected. Convert it to a date in a view or, to monitor each value, pass --every value."
            )
        return _IsoDate(MISSING_WORDS)

    def _conversion(self, name: str, stored: str, need: Need) -> Conversion | None:
        if isinstance(need, Input) and need.type == "date" and not isinstance(self.engine.database, DuckDB):
            # A cast of text ignores its time zone.
            is_typed = self.type_of(stored).kind in DATE_KINDS
            if not is_typed and (example := self.other_than_iso(name, zones=False)) is not None:
                raise DataError(
                    f"Column {name!r} of {self.title} has {example!r}, where a date such as 2026-04-03, or a "
                    "time in UTC, is expected. Convert it to a date or a timestamp in a view."
                )
        return super()._conversion(name, stored, need)

    def other_than_iso(self, name: str, zones: bool = True) -> str | None:
        """A value that is not written as 2026-04-03 is, and so cannot be left to a cast."""
        cell = Cell(self.engine.writer, self._cell(self.stored([name])[name]))
        (examples,) = self.query(
            "SELECT MIN(x) AS example FROM (SELECT $text AS x FROM $rows AS src) AS cells "
            "WHERE x NOT LIKE '____-%'" + ("" if zones else f" OR ({_HAS_OFFSET})"),
            name,
            text=cell.unless_missing(MISSING_WORDS),
        )
        example: str | None = examples[0].as_py()
        return example

    def _conversion_sql(self, name: str, stored: str, conversion: Conversion) -> Sql:
        if not isinstance(conversion, conversions.FlagToNumber | conversions.Trimmed):
            self.check_readable(stored)
        return super()._conversion_sql(name, stored, conversion)

    def check_readable(self, stored: str) -> None:
        if self.engine.database.reads_text:
            return
        writer, type = self.engine.writer, self.type_of(stored)
        cast = "CAST(CAST($x AS BIGINT) AS TEXT)"
        if type.kind == "text":
            cast = "CAST(NULLIF(TRIM(REPLACE($x, '%', '')), '') AS DOUBLE)"
        raise DataError(
            f"Column {stored!r} of {self.title} holds {type.name}, which SQL on {writer.dialect.name} cannot "
            "read as a card needs it. Convert it in a view, with something like "
            f"{writer.transpiled(cast, x=writer.quoted(stored))}, and use that view."
        )
