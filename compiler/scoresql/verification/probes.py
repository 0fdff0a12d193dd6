"""Rows made from a card alone, which sit on every edge where SQL and Python could part ways."""

import math
import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Context, Decimal
from typing import Literal

import numpy as np
import pyarrow as pa

from scoresql.card import Card, Feature
from scoresql.card.base import number_text, value_text
from scoresql.codegen.constants import constants_sql
from scoresql.codegen.relation import Relation
from scoresql.codegen.steps import wrapped
from scoresql.codegen.writer import Sql, Writer, form
from scoresql.scoring.bins import bin_indexes
from scoresql.support.columns import Column

Storage = Literal["DOUBLE", "FLOAT", "BIGINT", "DECIMAL(38, 18)", "DECIMAL(15, 4)"]
STORAGES: tuple[Storage, ...] = ("DOUBLE", "FLOAT", "BIGINT", "DECIMAL(38, 18)")
"""The types in which a table may hold numbers, by sqlglot's names. FLOAT has 32 bits."""

Cells = list[str | None]

# The digits of a decimal, before the point and after it.
_DIGITS = {"DECIMAL(38, 18)": (20, 18), "DECIMAL(15, 4)": (11, 4)}
_WIDE = Context(prec=60)


@dataclass(frozen=True)
class Probes:
    storage: Storage
    cells: dict[Feature, Cells]
    """Each feature's values as text, which is exact and which every engine can cast."""

    def columns(self) -> dict[str, Column]:
        """The rows for the Python scorer."""
        return {feature.name: _column(cells) for feature, cells in self.cells.items()}

    def table(self) -> pa.Table:
        """What `rows_sql` selects."""
        columns = {f"t{n}": column for n, column in enumerate(self.columns().values())}
        return pa.table({"probe": range(len(columns["t0"])), **columns})

    def rows_sql(self, writer: Writer, expected: Sequence[Cells] = ()) -> Sql:
        """A SELECT of `probe` (the row's position), the inputs `t0`, `t1`... and `expected` as `e0`..."""
        columns = {f"t{n}": cells for n, cells in enumerate(self.cells.values())}
        columns |= {f"e{n}": cells for n, cells in enumerate(expected)}
        texts = {cell for cells in columns.values() for cell in cells if cell is not None}
        literal: dict[str | None, Sql] = {text: writer.text(text) for text in texts}
        # In a UNION, a run of bare NULLs may be taken for integers.
        literal[None] = Sql("NULL") if writer.dialect.values_table else writer.cast(Sql("NULL"), "TEXT")
        rows: list[dict[str, Sql | int]] = [
            {"probe": position, **{name: literal[cell] for name, cell in zip(columns, row, strict=True)}}
            for position, row in enumerate(zip(*columns.values(), strict=True))
        ]
        return constants_sql(rows, writer)

    def typed_sql(self, writer: Writer, rows: Sql, names: Iterable[Sql]) -> Sql:
        """A SELECT from `rows` of `scoresql_probe`, then of the inputs as a table would hold them."""
        columns = [form("p.probe AS {0}", writer.output("scoresql_probe"))]
        for n, (feature, name) in enumerate(zip(self.cells, names, strict=True)):
            value = form("p.t{0}", n)
            for type in {"text": ["TEXT"], "boolean": ["INT", "BOOLEAN"]}.get(feature.type, [self.storage]):
                value = writer.cast(value, type)
            columns.append(form("{0} AS {1}", value, name))
        return form("SELECT {0} FROM {1} AS p", wrapped(columns, ","), rows)

    def relation(self, writer: Writer, rows: Sql) -> Relation:
        """What to score. Its columns go by number, so a feature's name need not suit the engine."""
        stored = {feature.name: writer.stored(f"c{n}") for n, feature in enumerate(self.cells)}
        typed = self.typed_sql(writer, rows, map(writer.quoted, stored.values()))
        return Relation(writer, form("({0})", typed), stored)


def storages_for(card: Card, storages: Sequence[Storage] = STORAGES) -> Sequence[Storage]:
    return storages if any(feature.type == "number" for feature in card.features) else storages[:1]


def make_probes(card: Card, storage: Storage, writer: Writer, mixed_rows: int = 100) -> Probes:
    """After the edges come rows that mix them at random, to reach many scores, bands and reasons."""
    edges = {feature: _edges(feature, storage, bool(writer.dialect.infinity)) for feature in card.features}
    rows, shuffler = max(map(len, edges.values())) + mixed_rows, random.Random(0)
    cells = {}
    for feature, values in edges.items():
        bins = bin_indexes(feature, _column(values))
        scored = [value for value, i in zip(values, bins, strict=True) if feature.bins[i].points is not None]
        cells[feature] = values + shuffler.choices(scored or values, k=rows - len(values))
    return Probes(storage, cells)


def _column(cells: Cells) -> Column:
    return pa.chunked_array([cells], pa.string())


def _edges(feature: Feature, storage: Storage, infinite: bool) -> Cells:
    if feature.type == "boolean":
        return ["1", "0", None]
    if feature.type == "text":
        known = [value_text(value) for value in feature.value_indexes]
        if storage != "DOUBLE":
            # How numbers are stored is nothing to text, so every category need not be tried again.
            return [*(value_text(bin.values[0]) for bin in feature.bins if bin.values), None]
        # A careless collation would take these for known categories.
        near = [spelling for value in known[:5] for spelling in (value.swapcase(), f"{value} ", f" {value}")]
        return [*dict.fromkeys([*known, *near, "", "(never seen)"]), None]
    points = [*feature.cuts, *map(float, feature.value_indexes), 0.0]
    special = ["NaN", "Infinity", "-Infinity"] if infinite and storage in ("DOUBLE", "FLOAT") else []
    return [*dict.fromkeys(text for point in points for text in _around(point, storage)), *special, None]


def _around(point: float, storage: Storage) -> list[str]:
    """A point and its nearest neighbours in a storage type."""
    if storage == "BIGINT":
        return [str(math.floor(point) + step) for step in (-1, 0, 1)] if abs(point) < 2**62 else []
    if storage in _DIGITS:
        whole, places = _DIGITS[storage]
        if abs(point) >= 10 ** (whole - 1):
            return []
        last_place = Decimal(10) ** -places
        exact = Decimal(number_text(point)).quantize(last_place, context=_WIDE)
        steps = (Decimal(0), last_place, -last_place, Decimal("0.01"), Decimal("-0.01"))
        return [format(_WIDE.add(exact, step), "f") for step in steps]
    kind = np.float64 if storage == "DOUBLE" else np.float32
    with np.errstate(over="ignore"):
        near = [np.nextafter(kind(point), kind(towards)) for towards in (-math.inf, point, math.inf)]
    # Some engines refuse the subnormal numbers next to zero.
    least = np.finfo(kind).tiny
    near = [np.copysign(least, value) if 0 < abs(value) < least else value for value in near]
    return [repr(float(value)) for value in near if np.isfinite(value)]
