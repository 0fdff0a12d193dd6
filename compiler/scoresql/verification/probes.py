"""Rows made from a card alone, which sit on every edge where SQL and Python could part ways."""

import math
import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Context, Decimal
from typing import Literal

import numpy as np
import pyarrow as pa

from scoresql.card import Card, Feature
from scoresql.card.base import number_text, value_text
from scoresql.codegen.constants import constants_sql
from scoresql.codegen.relation import Relation
from scoresql.codegen.writer import Sql, Writer, form, wrapped
from scoresql.scoring.bins import bin_indexes
from scoresql.support.columns import Column
from scoresql.support.kinds import Kind

Storage = Literal["DOUBLE", "FLOAT", "BIGINT", "DECIMAL(38, 18)", "DECIMAL(15, 4)", "BOOLEAN", "TEXT"]
STORAGES: tuple[Storage, ...] = ("DOUBLE", "FLOAT", "BIGINT", "DECIMAL(38, 18)")
"""The types in which a table may hold numbers, by sqlglot's names. FLOAT has 32 bits."""

Cells = list[str | None]

# The digits of a decimal, before the point and after it.
_DIGITS = {"DECIMAL(38, 18)": (20, 18), "DECIMAL(15, 4)": (11, 4)}
_WIDE = Context(prec=60)
# Probes name a column's kind only where SQL of unknown types, the sort most often deployed, would not do.
_KINDS: dict[Storage, Kind] = {"FLOAT": "float32", "TEXT": "text"}
# Unicode lowers the dotted I and the Kelvin sign to i and k, and some engines trim more than spaces.
_LOOKALIKES = str.maketrans("IK", "\u0130\u212a")
_PADDINGS = ("{} ", " {}", "\u00a0{}", "{}\t", "\u2003{}")


@dataclass(frozen=True)
class Probes:
    storage: Storage
    cells: dict[Feature, Cells]
    """Each feature's values as text, which is exact and which every engine can cast."""
    storages: dict[Feature, Storage]
    """The type in which each feature's values are stored."""

    def columns(self) -> dict[str, Column]:
        """The rows for the Python scorer, in the types that SQL casts them to."""
        return {feature.name: _column(cells, self.storages[feature]) for feature, cells in self.cells.items()}

    def table(self) -> pa.Table:
        """What `rows_sql` selects."""
        columns = {f"t{n}": _column(cells, "TEXT") for n, cells in enumerate(self.cells.values())}
        return pa.table({"probe": range(len(columns["t0"])), **columns})

    def rows_sql(self, writer: Writer, expected: Sequence[Cells] = ()) -> Sql:
        """A SELECT of `probe` (the row's position), the inputs `t0`, `t1`... and `expected` as `e0`..."""
        columns = {f"t{n}": cells for n, cells in enumerate(self.cells.values())}
        columns |= {f"e{n}": cells for n, cells in enumerate(expected)}
        texts = {cell for cells in columns.values() for cell in cells if cell is not None}
        literal: dict[str | None, Sql] = {text: writer.text(text) for text in texts}
        # In a UNION, a run of bare NULLs may be taken for integers.
        literal[None] = writer.cast(Sql("NULL"), "TEXT")
        rows: list[dict[str, Sql | int]] = [
            {"probe": position, **{name: literal[cell] for name, cell in zip(columns, row, strict=True)}}
            for position, row in enumerate(zip(*columns.values(), strict=True))
        ]
        return constants_sql(rows, writer)

    def typed_sql(self, writer: Writer, rows: Sql, names: Iterable[Sql]) -> Sql:
        """A SELECT from `rows` of `scoresql_probe`, then of the inputs as a table would hold them."""
        columns = [form("p.probe AS {0}", writer.output("scoresql_probe"))]
        for n, (feature, name) in enumerate(zip(self.cells, names, strict=True)):
            value, storage = form("p.t{0}", n), self.storages[feature]
            value = writer.cast(value, "INT") if storage == "BOOLEAN" else value
            columns.append(form("{0} AS {1}", writer.cast(value, storage), name))
        return form("SELECT {0} FROM {1} AS p", wrapped(columns, ","), rows)

    def relation(self, writer: Writer, rows: Sql) -> Relation:
        """What to score. Its columns go by number, so a feature's name need not suit the engine."""
        stored = {feature.name: writer.stored(f"c{n}") for n, feature in enumerate(self.cells)}
        typed = self.typed_sql(writer, rows, map(writer.quoted, stored.values()))
        kinds = {feature.name: _KINDS[each] for feature, each in self.storages.items() if each in _KINDS}
        return Relation(writer, form("({0})", typed), stored, kinds=kinds)


def storages_for(card: Card, storages: Sequence[Storage] = STORAGES) -> Sequence[Storage]:
    """Those of `storages` in which the card's probes differ."""
    by_columns = {tuple(_storage(f, storage) for f in card.features): storage for storage in storages[::-1]}
    return [storage for storage in storages if storage in by_columns.values()]


def make_probes(
    card: Card,
    storage: Storage,
    writer: Writer,
    mixed_rows: int = 100,
    overrides: Mapping[str, Storage] | None = None,
) -> Probes:
    """After the edges come rows that mix them at random, to reach many scores, bands and reasons.

    `overrides` gives some features, by name, another storage. A flag may have any.
    """
    storages = {f: (overrides or {}).get(f.name) or _storage(f, storage) for f in card.features}
    edges = {
        # How numbers are stored is nothing to text, so every category need be tried only once.
        feature: _texts(feature, every=storage == "DOUBLE" or feature.type == "boolean")
        if own == "TEXT"
        else _numbers(feature, own, infinite=writer.dialect.has_infinity)
        for feature, own in storages.items()
    }
    rows, shuffler = max(map(len, edges.values())) + mixed_rows, random.Random(0)
    cells = {}
    for feature, values in edges.items():
        bins = bin_indexes(feature, _column(values, storages[feature]))
        scored = [value for value, i in zip(values, bins, strict=True) if feature.bins[i].points is not None]
        cells[feature] = values + shuffler.choices(scored or values, k=rows - len(values))
    return Probes(storage, cells, storages)


def _storage(feature: Feature, numbers: Storage) -> Storage:
    if feature.type == "boolean":
        # Flags are text beside 32-bit floats, since only SQL that knows the types need read either.
        return "TEXT" if numbers == "FLOAT" else "BOOLEAN"
    return "TEXT" if feature.type == "text" else numbers


def _column(cells: Cells, storage: Storage) -> Column:
    if storage in _DIGITS:
        whole, places = _DIGITS[storage]
        return pa.chunked_array([cells], pa.string()).cast(pa.decimal128(whole + places, places))
    types = {"DOUBLE": "float64", "FLOAT": "float32", "BIGINT": "int64", "BOOLEAN": "bool", "TEXT": "string"}
    return pa.chunked_array([cells], pa.string()).cast(types[storage])


def _texts(feature: Feature, every: bool) -> Cells:
    if not every:
        return [*(value_text(bin.values[0]) for bin in feature.bins if bin.values), None]
    known = [value_text(value) for value in feature.value_indexes]
    # A careless collation would take these for known categories.
    near = [spelling for value in known[:5] for spelling in (value.swapcase(), f"{value} ", f" {value}")]
    if spellings := [text.upper() for text in feature.spelling_indexes]:
        near += [*spellings, *(padding.format(text) for text in known[:1] for padding in _PADDINGS)]
        near += [text.translate(_LOOKALIKES) for text in spellings if {"I", "K"} & set(text)][:5]
    return [*dict.fromkeys([*known, *near, "", "(never seen)"]), None]


def _numbers(feature: Feature, storage: Storage, infinite: bool) -> Cells:
    if feature.type == "boolean":
        return ["1", "0", None]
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
