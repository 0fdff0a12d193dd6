"""Values of raw columns that put a card's expressions on the edge of each comparison and cut."""

import math
import random
import struct
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from functools import cached_property
from typing import Any, NamedTuple

from scoresql.card import Card
from scoresql.card.expressions.tree import COMPARISONS, LARGEST, SMALLEST, Node
from scoresql.scoring.formula import formula, text_cell

Row = dict[str, Any]
"""A value for each column that expressions read: a float, text, a flag or a date."""

_POOL_ROWS = 200
_MOST_EDGES = 300
_NUMBERS = (0.0, 1.0, 3.0, -2.0, 0.7, 12.0, 45.5, 1000.0, 36000.0, 2500000.0)
_EXTREMES = (SMALLEST, SMALLEST / 2, 1e-300, LARGEST, 2 * LARGEST, -1e300)
# Month ends, leap days and the days beside them, and a century that has no leap day.
_DATES = (
    *("1900-03-01", "1969-12-31", "1970-01-01", "2000-02-29", "2018-02-28", "2018-03-01", "2023-01-31"),
    *("2023-02-28", "2023-12-31", "2024-01-01", "2024-02-29", "2024-03-31", "2024-04-30", "2100-02-28"),
)
_TEXTS = ("", " ", "NULL", "a", "\u00e9\u8d37\U0001f642 z", "(never seen)")


class Edge(NamedTuple):
    """A row in which a small change to one column would change the outcome of a test."""

    row: Row
    column: str


class Edges:
    def __init__(self, card: Card) -> None:
        formulas, self._card = card.formulas, card
        reads = formulas.for_decision
        self._derived = {name: formulas.scope.derived[name] for name in reads.derived}
        self._roots = [
            *self._derived.values(),
            *formulas.segments,
            *formulas.rules,
            *formulas.outputs.values(),
        ]
        self.values = {name: self._values(name) for name in reads.columns}
        """What is worth trying in each column by itself."""
        shuffler = random.Random(0)
        self._pool = [
            {name: shuffler.choice(values) for name, values in self.values.items()}
            for _ in range(_POOL_ROWS if self.values else 0)
        ]

    def extremes(self, name: str) -> tuple[float, ...]:
        """Numbers round the limits of arithmetic."""
        return _EXTREMES if name in self.values and self._card.needs[name].type == "number" else ()

    def _values(self, name: str) -> list[Any]:
        scope = self._card.formulas.scope
        type = scope.type_of(name)
        constants = [
            constant
            for root in self._roots
            for node in root.walk()
            if node.operator in (*COMPARISONS, "in") and node.arguments[0].type == type
            if name in scope.reads([node]).columns
            for constant in node.value
            or (each.value for each in node.arguments if each.operator == "constant")
            if constant is not None
        ]
        if type == "boolean":
            return [True, False]
        if type == "number":
            return list(dict.fromkeys([*constants, *_NUMBERS]))
        if type == "date":
            days = [
                each + timedelta(step) for each in constants if 1900 < each.year < 2200 for step in (-1, 0, 1)
            ]
            return list(dict.fromkeys([*days, *map(date.fromisoformat, _DATES)]))
        near = [spelling for text in constants[:3] for spelling in (f" {text} ", text.swapcase(), f"{text}x")]
        return list(dict.fromkeys([*constants, *near, *_TEXTS]))

    def _completed(self, raw: Row) -> Row:
        """As expressions read it, and with the derived features."""
        row = {name: text_cell(value) if isinstance(value, str) else value for name, value in raw.items()}
        for name, node in self._derived.items():
            row[name] = formula(node)(row)
        return row

    @cached_property
    def by_segment(self) -> dict[str | None, list[Row]]:
        """Rows that fall in each segment, as far as chance finds any."""
        names, tests = self._card.part_names, list(map(formula, self._card.formulas.segments))
        found: dict[str | None, list[Row]] = {name: [] for name in names}
        for raw in self._pool:
            row = self._completed(raw)
            found[names[next((n for n, test in enumerate(tests) if test(row)), -1)]].append(raw)
        return found

    def _tests(self) -> Iterator[tuple[Callable[[Row], Any], str | None]]:
        """Each test, and the segment in which it matters, if there is just one."""
        for root in self._roots:
            for node in root.walk():
                is_ordered = node.operator in COMPARISONS and node.arguments[0].type in ("number", "date")
                if is_ordered and not any(each.operator == "result" for each in node.walk()):
                    yield formula(node), None
        for feature in self._card.features:
            value = Node("derived", "number", value=feature.name)
            for cut in feature.cuts if feature.name in self._derived else ():
                test = Node("<", "boolean", (value, Node("constant", "number", value=cut)))
                yield formula.__wrapped__(test), feature.segment

    def found(self) -> list[Edge]:
        edges = []
        for (test, segment), _ in zip(self._tests(), range(_MOST_EDGES), strict=False):

            def passes(row: Row, test: Callable[[Row], Any] = test) -> Any:
                return test(self._completed(row))

            rows = [*self.by_segment.get(segment, ()), *self._pool]
            ends = [next((row for row in rows if passes(row) is side), None) for side in (True, False)]
            if ends[0] and ends[1] and (edge := _between(passes, ends[0], ends[1])):
                edges.append(edge)
        return edges


def _between(passes: Callable[[Row], Any], true: Row, false: Row) -> Edge | None:
    """Go from one row to the other a column at a time, and bisect the column that makes the test fail."""
    for column, value in false.items():
        if passes(moved := true | {column: value}):
            true = moved
            continue
        if type(value) not in (float, date):
            return None
        to_order, from_order = (
            (date.toordinal, date.fromordinal) if type(value) is date else (_order, _double)
        )
        low, high = to_order(true[column]), to_order(value)
        while abs(high - low) > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if passes(true | {column: from_order(middle)}) else (low, middle)
        return Edge(true | {column: from_order(high)}, column)
    return None


def _order(number: Any) -> int:
    """Neighbouring doubles give neighbouring integers."""
    return int(math.copysign(1, number)) * int(struct.unpack("q", struct.pack("d", abs(number)))[0])


def _double(order: int) -> float:
    return math.copysign(struct.unpack("d", struct.pack("q", abs(order)))[0], order)
