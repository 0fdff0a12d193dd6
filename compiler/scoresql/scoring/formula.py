"""Evaluating a checked expression for one applicant."""

import math
import operator
from collections.abc import Callable, Mapping
from datetime import date
from functools import lru_cache
from typing import Any

from scoresql.card.expressions.tree import BLANKS, LARGEST, SMALLEST, Node

Formula = Callable[[Mapping[Any, Any]], Any]
"""From the value of each name to the expression's. None is NULL. A result's name is `result_key`."""

OF_TEXT: dict[str, Callable[[str, Any], str]] = {
    "trim": lambda text, _: text.strip(" "),
    "substring": lambda text, span: text[span[0] - 1 :][: span[1]],
}


def text_cell(text: str) -> str | None:
    return None if text.strip(" ") in BLANKS else text


def result_key(name: str) -> tuple[str]:
    """A column may have the name of one of the card's results."""
    return (name,)


def _limited(number: float) -> float | None:
    return number if SMALLEST <= abs(number) <= LARGEST else 0.0 if abs(number) < SMALLEST else None


def _age(birth: date, later: date) -> float:
    return float(later.year - birth.year - ((later.month, later.day) < (birth.month, birth.day)))


_STRICT: dict[str, Callable[..., Any]] = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "/": lambda a, b: a / b if b else None},
    **{"=": operator.eq, "<>": operator.ne, "<": operator.lt, "<=": operator.le},
    **{">": operator.gt, ">=": operator.ge, "not": operator.not_},
    **{"negate": operator.neg, "abs": abs, "limit": _limited, "least": min, "greatest": max},
    "floor": lambda number: float(math.floor(number)) if math.isfinite(number) else number,
    "days": lambda start, end: float((end - start).days),
    "months": lambda start, end: float(12 * (end.year - start.year) + end.month - start.month),
    "years": lambda start, end: float(end.year - start.year),
    "age": _age,
}
"""The operators that give NULL if any argument is NULL."""


@lru_cache(maxsize=4096)
def formula(node: Node) -> Formula:
    """The expression as nested functions, which run several times as fast as a walk of its tree."""
    name, value = node.operator, node.value
    if name == "constant":
        return lambda _: value
    if name in ("column", "derived", "result"):
        return operator.itemgetter(result_key(value) if name == "result" else value)
    # Only whole expressions need be remembered.
    first, *others = arguments = [formula.__wrapped__(argument) for argument in node.arguments]
    if name in ("and", "or"):
        return _connective(arguments, name == "or")
    if name == "case":
        return _case(list(zip(arguments[:-1:2], arguments[1::2], strict=True)), arguments[-1])
    if name == "coalesce":
        return lambda row: next((x for each in arguments if (x := each(row)) is not None), None)
    if name == "is null":
        return lambda row: first(row) is None
    if name == "in":
        listed = frozenset(value)
        return lambda row: None if (x := first(row)) is None else bool(x in listed)
    if name in OF_TEXT:
        return lambda row: (x := first(row)) and OF_TEXT[name](x, value)
    function = _STRICT[name]
    if not others:
        return lambda row: None if (x := first(row)) is None else function(x)
    if len(others) == 1:
        second = others[0]
        return lambda row: None if (x := first(row)) is None or (y := second(row)) is None else function(x, y)
    return lambda row: None if None in (values := [each(row) for each in arguments]) else function(*values)


def _connective(terms: list[Formula], decisive: bool) -> Formula:
    def evaluate(row: Mapping[Any, Any]) -> bool | None:
        result: bool | None = not decisive
        for term in terms:
            found: bool | None = term(row)
            if found is decisive:
                return found
            result = None if found is None else result
        return result

    return evaluate


def _case(arms: list[tuple[Formula, Formula]], otherwise: Formula) -> Formula:
    def evaluate(row: Mapping[Any, Any]) -> Any:
        for test, result in arms:
            if test(row):
                return result(row)
        return otherwise(row)

    return evaluate
