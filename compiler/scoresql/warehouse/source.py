"""Data that SQL can read, with its columns checked against what a task expects."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Literal

import pyarrow as pa

from scoresql.codegen.relation import Relation
from scoresql.codegen.writer import Sql, Writer, form, joined
from scoresql.errors import DataError
from scoresql.support.kinds import ColumnType, Kind
from scoresql.support.names import match_columns
from scoresql.warehouse.database import Database

Wanted = Literal["number", "text", "trimmed", "boolean", "date"]
"""`trimmed` is text whose surrounding spaces, or .0 after an integer, are only how a text file was saved."""
Types = Mapping[str, Wanted | None]
"""The columns that a task needs. None takes a column as its storage or, in a text file, its content says."""
EVIDENCE_ROWS = 1_000
"""The first rows, from which the way that numbers are written is judged."""

SUITS: dict[Wanted, tuple[Kind, ...]] = {
    "number": ("integer", "float32", "float", "decimal"),
    # Engines agree on how to spell these as text, but not on floats and decimals.
    "text": ("text", "integer", "boolean"),
    "trimmed": ("text", "integer", "boolean"),
    "boolean": ("boolean", "integer"),
    "date": ("date", "timestamp", "zoned"),
}


class Source(ABC):
    database: Database
    sql: Sql
    """The whole source, as a FROM clause names it."""
    is_workbook = False

    @cached_property
    def writer(self) -> Writer:
        return Writer(self.database.dialect)

    @cached_property
    def types(self) -> dict[str, ColumnType]:
        """Each column's type, by its stored name."""
        return self.database.columns(self.sql)

    @property
    def names(self) -> list[str]:
        return list(self.types)

    def stored(self, names: Iterable[str]) -> dict[str, str]:
        """The stored name of each of these columns."""
        return match_columns(names, self.names)

    def first_texts(self, names: Iterable[str]) -> dict[str, list[str]]:
        """The first cells of those columns that would be converted from text."""
        return {}

    @abstractmethod
    def relation(self, types: Types, keep: Iterable[str] = ()) -> Relation:
        """What to query. Its `column` serves the names in `types`, and its `raw` those in `keep` too."""

    def fetch(self, types: Types, keep: Iterable[str] = ()) -> dict[str, pa.ChunkedArray]:
        """Read whole columns into memory. Kept ones come as they are, under `kept_name`."""
        keep = list(keep)
        relation = self.relation(types, keep)
        selected = [*map(relation.column, types), *map(relation.raw, keep)]
        select_list = joined(form("{0} AS c{1}", column, n) for n, column in enumerate(selected))
        table = self.database.fetch(form("SELECT {0} FROM {1} AS src", select_list, relation.sql))
        columns = dict(zip([*types, *map(kept_name, keep)], table.columns, strict=True))
        for name, stored in self.stored(types).items():
            # A decimal too long for Arrow arrives as its digits.
            if (
                self.types[stored].kind == "decimal"
                and types[name] != "text"
                and columns[name].type == pa.string()
            ):
                columns[name] = columns[name].cast(pa.float64())
        return columns

    def unsuited(self, name: str, wanted: Wanted, remedy: str) -> DataError:
        holds = {"number": "numbers", "boolean": "true or false", "date": "dates"}.get(wanted, "text")
        return DataError(
            f"Column {name!r} is of type {self.types[name].name}, but should hold {holds}. {remedy}"
        )


def kept_name(name: str) -> str:
    """The key under which `fetch` returns a kept column. No column's name holds a NUL."""
    return f"\0{name}"


class TableSource(Source):
    """A table or view in a user's database. It is never converted: the SQL is just what `to_sql` gives."""

    def __init__(self, database: Database, table: str) -> None:
        self.database, self.table = database, table
        self.sql = self.writer.table(table)

    def stored(self, names: Iterable[str]) -> dict[str, str]:
        # The engine cut long names short when the table was made.
        cut = {
            name: name.encode()[: self.writer.dialect.name_bytes].decode(errors="ignore") for name in names
        }
        cut = {
            name: name if name in self.types or list(cut.values()).count(short) > 1 else short
            for name, short in cut.items()
        }
        found = match_columns(cut.values(), self.names)
        return {name: found[short] for name, short in cut.items()}

    def relation(self, types: Types, keep: Iterable[str] = ()) -> Relation:
        stored = self.stored([*types, *keep])
        for name, wanted in types.items():
            if wanted and self.types[stored[name]].kind not in SUITS[wanted]:
                raise self.unsuited(stored[name], wanted, "Cast it in a view, and use that view.")
        return Relation(
            self.writer, self.sql, stored, kinds={n: self.types[s].kind for n, s in stored.items()}
        )
