"""Rows made from a card alone, which sit on every edge where SQL and Python could part ways."""

import math
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Context, Decimal
from itertools import cycle
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from scoresql.card import Card, Feature
from scoresql.card.base import number_text, value_text
from scoresql.codegen.constants import constants_sql
from scoresql.codegen.dialects import DAY_OF
from scoresql.codegen.relation import Relation
from scoresql.codegen.writer import Sql, Writer, form, wrapped
from scoresql.scoring.bins import bin_indexes
from scoresql.support.columns import Column
from scoresql.support.kinds import Kind
from scoresql.verification.edges import Edges, Row

Storage = Literal["DOUBLE", "FLOAT", "BIGINT", "DECIMAL(38, 18)", "DECIMAL(15, 4)", "BOOLEAN", "TEXT", "DATE"]
STORAGES: tuple[Storage, ...] = ("DOUBLE", "FLOAT", "BIGINT", "DECIMAL(38, 18)")
"""The types in which a table may hold numbers, by sqlglot's names. FLOAT has 32 bits."""

Cells = list[str | None]

# The digits of a decimal, before the point and after it.
_DIGITS = {"DECIMAL(38, 18)": (20, 18), "DECIMAL(15, 4)": (11, 4)}
_WIDE = Context(prec=60)
_KINDS: dict[Storage, Kind] = {
    **{"DOUBLE": "float", "FLOAT": "float32", "BIGINT": "integer", "BOOLEAN": "boolean"},
    **{"TEXT": "text", "DATE": "date", "DECIMAL(38, 18)": "decimal", "DECIMAL(15, 4)": "decimal"},
}
# Unicode lowers the dotted I and the Kelvin sign to i and k, and some engines trim more than spaces.
_LOOKALIKES = str.maketrans("IK", "\u0130\u212a")
_PADDINGS = ("{} ", " {}", "\u00a0{}", "{}\t", "\u2003{}")


@dataclass(frozen=True)
class Probes:
    storage: Storage
    cells: dict[str, Cells]
    """Each raw column's values as text, which is exact and which every engine can cast."""
    storages: dict[str, Storage]
    """The type in which each column's values are stored."""

    def columns(self) -> dict[str, Column]:
        """The rows for the Python scorer, in the types that SQL casts them to."""
        return {name: _column(cells, self.storages[name]) for name, cells in self.cells.items()}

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
        for n, (storage, name) in enumerate(zip(self.storages.values(), names, strict=True)):
            value = form("p.t{0}", n)
            value = writer.cast(value, "INT") if storage == "BOOLEAN" else value
            value = (
                writer.transpiled(DAY_OF, moment=value) if storage == "DATE" else writer.cast(value, storage)
            )
            columns.append(form("{0} AS {1}", value, name))
        return form("SELECT {0} FROM {1} AS p", wrapped(columns, ","), rows)

    def relation(self, writer: Writer, rows: Sql, typed: bool = False) -> Relation:
        """What to score. Its columns go by number, so their names need not suit the engine.

        Unless it is `typed`, it has a column's kind only where SQL for unknown types would not do.
        """
        stored = {name: writer.stored(f"c{n}") for n, name in enumerate(self.cells)}
        select = self.typed_sql(writer, rows, map(writer.quoted, stored.values()))
        kinds = {
            name: _KINDS[each] for name, each in self.storages.items() if typed or each in ("FLOAT", "TEXT")
        }
        places = {name: _DIGITS[each][1] for name, each in self.storages.items() if each in _DIGITS}
        return Relation(
            writer, form("({0})", select), stored, kinds=kinds, places=places, hides_nan=not typed
        )


def storages_for(card: Card, storages: Sequence[Storage] = STORAGES) -> Sequence[Storage]:
    """Those of `storages` in which the card's probes differ."""
    types = [need.type for need in card.needs.values()]
    by_columns = {tuple(_storage(type, storage) for type in types): storage for storage in storages[::-1]}
    return [storage for storage in storages if storage in by_columns.values()]


def make_probes(
    card: Card,
    storage: Storage,
    writer: Writer,
    mixed_rows: int = 100,
    overrides: Mapping[str, Storage] | None = None,
) -> Probes:
    """After the edges come rows that mix them at random, to reach many scores, bands and reasons.

    `overrides` gives some columns, by name, another storage. A flag may have any.
    """
    edges, shuffler = Edges(card), random.Random(0)
    storages = {
        name: (overrides or {}).get(name) or _storage(n.type, storage) for name, n in card.needs.items()
    }
    if writer.dialect.float32 != "printed":
        storages |= {name: "DOUBLE" for name in edges.values if storages[name] == "FLOAT"}

    def of_feature(feature: Feature) -> Cells:
        if (own := storages[feature.name]) == "TEXT":
            # How numbers are stored is nothing to text, so every category need be tried only once.
            return _texts(feature, every=storage == "DOUBLE" or feature.type == "boolean")
        points = (
            None if feature.type == "boolean" else [*feature.cuts, *map(float, feature.value_indexes), 0.0]
        )
        return _numbers(points, own, writer.dialect.has_infinity)

    def of_input(name: str) -> Cells:
        cells: Cells = [cell for value in edges.values[name] for cell in _stored(value, storages[name])[:1]]
        if storages[name] == "DOUBLE":
            cells += map(repr, edges.extremes(name))
        return [*cells, *_numbers([], storages[name], writer.dialect.has_infinity)]

    raw = [feature for feature in card.features if feature.name not in card.derived]
    own = {feature.title: of_feature(feature) for feature in raw}
    alone = {name: of_input(name) if name in edges.values else [] for name in card.needs}
    usual = {name: [*cells] for name, cells in alone.items()}
    for feature in raw:
        bins = bin_indexes(feature, _column(cells := own[feature.title], storages[feature.name]))
        usual[feature.name] += [
            c for c, i in zip(cells, bins, strict=True) if feature.bins[i].points is not None
        ] or cells

    def as_cells(row: Row, names: Iterable[str]) -> dict[str, str | None]:
        return {name: [*_stored(row[name], storages[name]), None][0] for name in names}

    rows = list(_side_by_side(alone))
    deciding = card.formulas.scope.reads(card.formulas.segments).columns
    for segment in card.part_names:
        members = cycle([as_cells(row, deciding) for row in edges.by_segment[segment]] or [{}])
        block = {feature.name: own[feature.title] for feature in raw if feature.segment == segment}
        rows += [
            next(members) | row
            for row in _side_by_side({n: c for n, c in block.items() if n not in deciding})
        ]
        rows += [next(members) | {name: cell} for name in deciding for cell in block.get(name, ())]
    # Only as doubles do the other columns keep the values that put a row on an edge.
    for row, column in edges.found() if storage == "DOUBLE" else ():
        rows += [as_cells(row, row) | {column: cell} for cell in _stored(row[column], storages[column])]
    rows += [{}] * mixed_rows
    cells_by_column = {
        name: [row[name] if name in row else shuffler.choice(usual[name]) for row in rows]
        for name in card.needs
    }
    return Probes(storage, cells_by_column, storages)


def _side_by_side(columns: Mapping[str, Cells]) -> Iterator[dict[str, str | None]]:
    for n in range(max(map(len, columns.values()), default=0)):
        yield {name: cells[n] for name, cells in columns.items() if n < len(cells)}


def _storage(type: str, numbers: Storage) -> Storage:
    if type == "boolean":
        # Flags are text beside 32-bit floats, since only SQL that knows the types need read either.
        return "TEXT" if numbers == "FLOAT" else "BOOLEAN"
    return "TEXT" if type == "text" else "DATE" if type == "date" else numbers


def _column(cells: Cells, storage: Storage) -> Column:
    if storage in _DIGITS:
        whole, places = _DIGITS[storage]
        return pa.chunked_array([cells], pa.string()).cast(pa.decimal128(whole + places, places))
    types = {"DOUBLE": "float64", "FLOAT": "float32", "BIGINT": "int64", "BOOLEAN": "bool", "DATE": "date32"}
    return pa.chunked_array([cells], pa.string()).cast(types.get(storage, "string"))


def _stored(value: Any, storage: Storage) -> list[str]:
    """A value, and then its neighbours if it has any."""
    if isinstance(value, date):
        return [(value + timedelta(days)).isoformat() for days in (0, -1, 1)]
    if isinstance(value, bool):
        return [("no", "Y")[value] if storage == "TEXT" else str(int(value))]
    return [value] if isinstance(value, str) else _around(value, storage)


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


def _numbers(points: Sequence[float] | None, storage: Storage, infinite: bool) -> Cells:
    """A flag has no `points`."""
    if points is None:
        return ["1", "0", None]
    special = ["NaN", "Infinity", "-Infinity"] if infinite and storage in ("DOUBLE", "FLOAT") else []
    return [*dict.fromkeys(text for point in points for text in _around(point, storage)), *special, None]


def _around(point: float, storage: Storage) -> list[str]:
    """A point and its nearest neighbours in a storage type."""
    if storage == "BIGINT":
        return [str(math.floor(point) + step) for step in (0, -1, 1)] if abs(point) < 2**62 else []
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
        near = [np.nextafter(kind(point), kind(towards)) for towards in (point, -math.inf, math.inf)]
    # Some engines refuse the subnormal numbers next to zero.
    least = np.finfo(kind).tiny
    near = [np.copysign(least, value) if 0 < abs(value) < least else value for value in near]
    return [repr(float(value)) for value in near if np.isfinite(value)]
