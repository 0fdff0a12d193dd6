"""A checked expression."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any, Literal, NamedTuple

from scoresql.errors import OptionError
from scoresql.support.names import printable

Type = Literal["number", "text", "boolean", "date"]

LARGEST, SMALLEST = 1e30, 1e-30
"""Arithmetic takes a larger number as NULL, and a smaller one as 0. Some engines stop at an overflow."""
BLANKS = ("", "NULL", "Null", "null", "\\N")
"""How files write missing text. An expression reads these as NULL, with or without spaces round them."""
EARLIEST, LATEST = date(2, 1, 1), date(9998, 12, 31)
"""A date outside these, such as 0001-01-01 or 9999-12-31, only stands in for a missing one, so is NULL."""
PD_DECIMALS = 10
"""An expression reads the PD rounded to these, since engines differ in the last bit of EXP."""

Operator = Literal[
    # `value` is the constant, or the name of a raw column, a derived feature or a result of the card.
    "constant", "column", "derived", "result",
    # `limit` applies LARGEST and SMALLEST.
    "+", "-", "*", "/", "negate", "abs", "floor", "limit", "least", "greatest",
    # `in` has its constants as `value`.
    "=", "<>", "<", "<=", ">", ">=", "in", "is null", "and", "or", "not",
    # `case` has a condition and a result for each arm, and last the result if none is true.
    "case", "coalesce",
    # `substring` has its start and its length, or None, as `value`.
    "substring", "trim",
    # From the first date to the second. All but `age` count the boundaries that are crossed.
    "days", "months", "years", "age",
]  # fmt: skip
COMPARISONS = ("=", "<>", "<", "<=", ">", ">=")
CONDITIONS = (*COMPARISONS, "in", "is null", "and", "or", "not")
# How often SQL must write each argument.
_REPEATS = {"limit": 3, "floor": 3, "least": 2, "greatest": 2, "months": 2, "age": 3}


@dataclass(frozen=True, eq=False)
class Node:
    """A result is NULL if any argument is, except as SQL defines AND, OR, IS NULL, CASE and COALESCE.

    A column is NULL where it holds NaN, blank text, or a flag in no known spelling.
    """

    operator: Operator
    type: Type
    arguments: tuple["Node", ...] = ()
    value: Any = None

    def walk(self) -> Iterator["Node"]:
        yield self
        for argument in self.arguments:
            yield from argument.walk()

    @cached_property
    def size(self) -> int:
        """About how many terms its SQL has."""
        own = len(self.value) if self.operator == "in" else 1
        return own + _REPEATS.get(self.operator, 1) * sum(argument.size for argument in self.arguments)


class Expression(NamedTuple):
    text: str
    title: str
    """What messages call it, such as "the rule 'under age'"."""
    wanted: Type | None = None


class ExpressionError(OptionError, ValueError):
    """An expression is wrong. `position` counts the characters of its text from 0."""

    def __init__(self, expression: Expression, position: int, problem: str) -> None:
        self.position, self.problem = position, problem
        before = printable(" ".join(expression.text[:position].splitlines()))[-60:]
        after = printable(" ".join(expression.text[position:].splitlines()))[:40]
        super().__init__(
            f"In {expression.title}, at character {position + 1}: {problem}\n"
            f"  {before}{after}\n  {' ' * len(before)}^"
        )

    def __reduce__(self) -> Any:
        return OptionError, self.args
