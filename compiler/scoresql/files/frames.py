"""A pandas, Polars or Arrow table as a source. DuckDB is started only if SQL is run over it."""

from collections.abc import Iterable
from contextlib import ExitStack
from functools import cached_property
from typing import Any

import pyarrow as pa

from scoresql.codegen.relation import Relation
from scoresql.codegen.writer import Sql
from scoresql.data.options import ReadOptions
from scoresql.files.embedded import EmbeddedSource
from scoresql.support.columns import value_type
from scoresql.support.names import distinct_names
from scoresql.tables import Table
from scoresql.warehouse.duck import DuckDB, embedded
from scoresql.warehouse.source import EVIDENCE_ROWS, Source, Types, kept_name


class FrameSource(Source):
    def __init__(self, data: Any, read: ReadOptions, stack: ExitStack) -> None:
        self._table, self._read, self._stack, self._views = Table(data), read, stack, 0

    @cached_property
    def database(self) -> DuckDB:  # type: ignore[override]
        return self._stack.enter_context(embedded())

    @property
    def names(self) -> list[str]:
        return self._table.names

    def first_texts(self, names: Iterable[str]) -> dict[str, list[str]]:
        return {
            name: column[:EVIDENCE_ROWS].drop_null().to_pylist()
            for name, column in self._table.columns(names, skip_numbers=True).items()
            if value_type(column) == "text"
        }

    def relation(self, types: Types, keep: Iterable[str] = ()) -> Relation:
        keep = list(keep)
        columns = self._table.columns([*types, *keep])

        self._views += 1
        view = Sql(f"frame_{self._views}")
        stored = dict(zip(columns, distinct_names(list(columns)), strict=True))
        self.database.connection.register(view, pa.table(list(columns.values()), list(stored.values())))
        source = EmbeddedSource(self.database, view, "the data", self._read)
        inner = source.relation({stored[name]: wanted for name, wanted in types.items()}, stored.values())
        self.types = {found: source.types[stored[name]] for name, found in self.stored(columns).items()}
        converted = {name: inner.converted[stored[name]] for name in types if stored[name] in inner.converted}
        return Relation(inner.writer, inner.sql, stored, converted)

    def fetch(self, types: Types, keep: Iterable[str] = ()) -> dict[str, pa.ChunkedArray]:
        kept = self._table.columns(keep)
        columns = self._table.columns(types)
        # Text where something else is wanted goes through the one reader, as it does when SQL runs.
        spelt = {
            n: wanted
            for n, wanted in types.items()
            if wanted in ("number", "boolean", "date") and value_type(columns[n]) == "text"
        }
        columns |= super().fetch(spelt) if spelt else {}
        return columns | {kept_name(name): column for name, column in kept.items()}
