"""Evaluating checked expressions on whole columns."""

import operator
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scoresql.card.expressions.tree import (
    COMPARISONS,
    CONDITIONS,
    EARLIEST,
    LARGEST,
    LATEST,
    SMALLEST,
    Node,
    Type,
)
from scoresql.scoring.formula import OF_TEXT, text_cell
from scoresql.support.columns import Column, Floats, as_days, as_flags, as_numbers, as_text, encoded

Mask = NDArray[np.bool_]

_EPOCH = date(1970, 1, 1).toordinal()
_COMPARE: dict[str, Callable[[Any, Any], Any]] = {
    **{"=": operator.eq, "<>": operator.ne, "<": operator.lt},
    **{"<=": operator.le, ">": operator.gt, ">=": operator.ge},
}


class Truth(NamedTuple):
    """Where a condition is true, and where it is false. Elsewhere it is NULL."""

    true: Mask
    false: Mask


class Texts(NamedTuple):
    """Each row's place among some texts, so that a function of text runs once for each of those."""

    codes: NDArray[np.integer[Any]]
    levels: Sequence[str | None]


class Evaluator:
    """Numbers, flags (1 and 0) and dates (days since 1970) are all held as doubles, with NaN for NULL.

    `derived` is `Scope.derived`. `columns` have been read as their types, so a date is not text.
    """

    def __init__(self, derived: Mapping[str, Node], columns: Mapping[str, Column]) -> None:
        self._derived, self._columns = derived, columns
        self.rows = len(next(iter(columns.values()), ()))
        self.results: dict[str, Floats | Texts] = {}
        """The card's results so far, for the expressions that read them."""
        self._known: dict[tuple[str, str], Any] = {}

    def derived(self, name: str) -> Column:
        """A derived feature. A missing number is NaN, and text is in dictionary form."""
        return self.column(Node("derived", self._derived[name].type, value=name))

    def column(self, node: Node) -> Column:
        with np.errstate(all="ignore"):
            value = self._value(node)
        if isinstance(value, Texts):
            codes = np.broadcast_to(value.codes, self.rows).astype(np.int32)
            absent = np.array([level is None for level in value.levels]).take(codes)
            levels = pa.array([level or "" for level in value.levels], pa.string())
            array = pa.DictionaryArray.from_arrays(pa.array(codes, mask=absent), levels, safe=False)
            return pa.chunked_array([array])
        numbers = np.ascontiguousarray(np.broadcast_to(value, self.rows))
        if node.type == "number":
            return pa.chunked_array([numbers])
        whole = pa.array(np.nan_to_num(numbers).astype(np.int32), mask=np.isnan(numbers))
        return pa.chunked_array([whole.cast(pa.date32() if node.type == "date" else pa.bool_())])

    def truth(self, node: Node) -> Truth:
        with np.errstate(all="ignore"):
            return Truth(*(np.broadcast_to(side, self.rows) for side in self._truth(node)))

    def _truth(self, node: Node) -> Truth:
        name = node.operator
        if name not in CONDITIONS:
            flags = self._value(node)
            return Truth(flags == 1, flags == 0)
        if name in ("and", "or", "not"):
            trues, falses = zip(*map(self._truth, node.arguments), strict=True)
            if name == "not":
                return Truth(falses[0], trues[0])
            every, some = operator.and_, operator.or_
            first, second = (every, some) if name == "and" else (some, every)
            return Truth(reduce(first, trues), reduce(second, falses))
        value, *others = map(self._value, node.arguments)
        if isinstance(value, Texts) and all(len(other.levels) == 1 for other in others):
            return _text_truth(node, value, others[0].levels[0] if others else "")
        if name in COMPARISONS:
            left, right = _ranked([value, *others])[0] if isinstance(value, Texts) else (value, *others)
            true = _COMPARE[name](left, right)
            # NaN is unequal to everything, and every other comparison with it is false.
            known = (left == left) & (right == right)
            return Truth(true & known if name == "<>" else true, ~true & known)
        true = np.isin(value, np.array(node.value, float)) if name == "in" else np.isnan(value)
        return Truth(true, ~true & (value == value) if name == "in" else ~true)

    def _value(self, node: Node) -> Any:
        name, arguments = node.operator, node.arguments
        if name == "constant":
            return _constant(node)
        if name == "result":
            return self.results[node.value]
        if name in ("column", "derived"):
            if (key := (name, node.value)) not in self._known:
                self._known[key] = (
                    _read(self._columns[node.value], node.value, node.type)
                    if name == "column"
                    else self._value(self._derived[node.value])
                )
            return self._known[key]
        if name in CONDITIONS:
            true, false = self._truth(node)
            return np.where(true | false, true, np.nan)
        if name in OF_TEXT:
            codes, levels = self._value(arguments[0])
            return Texts(codes, [level and OF_TEXT[name](level, node.value) for level in levels])
        if name in ("case", "coalesce"):
            return self._choice(node)
        return _OF_NUMBERS[name](*map(self._value, arguments))

    def _choice(self, node: Node) -> Any:
        is_case = node.operator == "case"
        results = [*node.arguments[1:-1:2], node.arguments[-1]] if is_case else node.arguments
        values, levels = list(map(self._value, results)), None
        if node.type == "text":
            values, levels = _ranked(values)
        if is_case:
            tests = [self._truth(test).true for test in node.arguments[:-1:2]]
        else:
            tests = [value == value for value in values[:-1]]
        chosen = values[-1]
        for test, value in zip(tests[::-1], values[-2::-1], strict=True):
            chosen = np.where(test, value, chosen)
        if levels is None:
            return chosen
        return Texts(np.where(np.isnan(chosen), len(levels), chosen).astype(np.intp), [*levels, None])


def _constant(node: Node) -> Any:
    if node.type == "text":
        return Texts(np.zeros((), np.intp), [node.value])
    if isinstance(node.value, date):
        return np.float64(node.value.toordinal() - _EPOCH)
    return np.float64(np.nan if node.value is None else node.value)


def _read(column: Column, name: str, type: Type) -> Floats | Texts:
    if type == "text":
        texts = encoded(as_text(column, name))
        levels = list(map(text_cell, texts.dictionary.to_pylist()))
        return Texts(texts.indices.fill_null(len(levels)).to_numpy(), [*levels, None])
    if type == "boolean":
        flags = as_flags(column, name)
        return np.where((flags == 0) | (flags == 1), flags, np.nan)
    if type == "number":
        return as_numbers(column, name)
    days, earliest, latest = as_days(column, name), EARLIEST.toordinal() - _EPOCH, LATEST.toordinal() - _EPOCH
    return np.where((days >= earliest) & (days <= latest), days, np.nan)


def _text_truth(node: Node, texts: Texts, other: str | None) -> Truth:
    """A test of each text by itself, or against one other."""

    def test(text: str | None) -> int:
        if node.operator == "is null":
            return text is None
        if text is None or other is None:
            return -1
        return text in node.value if node.operator == "in" else bool(_COMPARE[node.operator](text, other))

    found = np.array(list(map(test, texts.levels)), np.int8).take(texts.codes)
    return Truth(found == 1, found == 0)


def _ranked(values: Sequence[Texts]) -> tuple[list[Floats], list[str]]:
    """Texts as their places in one sorted list, where they compare and are chosen among as numbers are."""
    levels = sorted({level for each in values for level in each.levels if level is not None})
    places: dict[str | None, float] = {None: np.nan, **{level: n for n, level in enumerate(levels)}}
    return [
        np.array([places[level] for level in each.levels], float).take(each.codes) for each in values
    ], levels


def _limited(numbers: Floats) -> Floats:
    sizes = np.abs(numbers)
    large, tiny = sizes > LARGEST, sizes < SMALLEST
    # Nearly every column is within the limits, and needs no copy.
    if large.any() or (tiny.any() and sizes[tiny].any()):
        return np.where(large, np.nan, np.where(tiny, 0.0, numbers))
    return numbers


def _quotient(dividend: Floats, divisor: Floats) -> Floats:
    quotient = np.asarray(dividend / divisor)
    return np.where(divisor == 0, np.nan, quotient) if (divisor == 0).any() else quotient


def _calendar(days: Floats) -> tuple[Floats, Floats]:
    """Each date's months since 1970, and its days since the first of that month."""
    dates = np.nan_to_num(days).astype(np.int64).astype("datetime64[D]")
    months = dates.astype("datetime64[M]")
    return months.astype(float) + 0 * days, (dates - months).astype(float)


def _age(birth: Floats, later: Floats) -> Floats:
    (months, days), (later_months, later_days) = _calendar(birth), _calendar(later)
    return np.floor((later_months - months - (later_days < days)) / 12)


_OF_NUMBERS: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": _quotient,
    "negate": np.negative,
    "abs": np.abs,
    "floor": np.floor,
    "limit": _limited,
    "least": lambda *values: reduce(np.minimum, values),
    "greatest": lambda *values: reduce(np.maximum, values),
    "days": lambda start, end: end - start,
    "months": lambda start, end: _calendar(end)[0] - _calendar(start)[0],
    "years": lambda start, end: np.floor(_calendar(end)[0] / 12) - np.floor(_calendar(start)[0] / 12),
    "age": _age,
}
