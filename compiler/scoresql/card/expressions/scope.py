"""What the names in expressions stand for: raw columns, derived features and the card's own results."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from scoresql.card.expressions.tree import Expression, ExpressionError, Node, Type
from scoresql.errors import listing, suggestion
from scoresql.support.names import folded

if TYPE_CHECKING:
    from scoresql.card.expressions.checking import Powers

ANY_TYPE: tuple[Type, ...] = ("number", "date", "text", "boolean")
MAX_CHAIN = 8
MAX_TERMS = 20_000

_Result = TypeVar("_Result")


class Reads(NamedTuple):
    columns: list[str]
    derived: list[str]
    """Each comes after those that it reads."""


class _Retyped(Exception):
    """A column whose type was in doubt has turned out to be of another."""


class Scope:
    """Checks expressions over some columns, and holds the checked derived features.

    `columns` gives the types that each may have, likeliest first; `settled` finds which. Any name is taken
    for a column if the scope `is_open`. `remedy` ends the message for a name that is none.
    """

    def __init__(
        self,
        columns: Mapping[str, Sequence[Type]],
        derived: Mapping[str, str],
        is_open: bool = False,
        remedy: str = "",
    ) -> None:
        self._types = {name: list(types) for name, types in columns.items()}
        self._texts, self._is_open, self._remedy = derived, is_open, remedy
        self._chain: list[str] = []
        self._sizes: dict[str, int] = {}
        self.levels: dict[str, int] = {}
        """For each derived feature, the length of the longest chain of derived features that ends in it."""
        self.derived: dict[str, Node] = {}
        """Those that have been checked, each after those that it reads."""
        self.results: dict[str, Node] = {}
        """The card's own results that the next expression may read."""
        self.values: dict[str, Sequence[str]] = {}
        self.powers: dict[Node, Powers] = {}

    def settled(self, check: Callable[[], _Result]) -> _Result:
        """What `check` gives, once each column has the type that every expression in it needs."""
        while True:
            self.derived, self.results, self._chain = {}, {}, []
            try:
                return check()
            except _Retyped:
                continue

    def type_of(self, column: str) -> Type:
        return self._types[column][0]

    def check(self, expression: Expression) -> Node:
        # A card with no expressions opens without sqlglot.
        from scoresql.card.expressions.checking import Checker

        node = Checker(expression, self).checked()
        if self._size(node) > MAX_TERMS:
            raise ExpressionError(
                expression, 0, f"written out in SQL, it would have over {MAX_TERMS:,} terms. Simplify it."
            )
        return node

    def _size(self, node: Node) -> int:
        """Some engines copy a derived feature into each place that reads it."""
        if node.size > MAX_TERMS:
            return node.size
        return node.size + sum(self._sizes[each.value] for each in node.walk() if each.operator == "derived")

    def check_derived(self, name: str) -> Node:
        if name not in self.derived:
            expression = Expression(self._texts[name], f"the derived feature {name!r}")
            if folded(name) in map(folded, self._types):
                raise ExpressionError(expression, 0, "the data has a column of that name. Choose another.")
            results, self.results = self.results, {}
            self._chain.append(name)
            node = self.derived[name] = self.check(expression)
            self._chain.pop()
            self.results, self._sizes[name] = results, self._size(node)
            self.levels[name] = 1 + max((self.levels[each] for each in self.reads([node]).derived), default=0)
        return self.derived[name]

    def reads(self, nodes: Iterable[Node], derived: Iterable[str] = ()) -> Reads:
        """All that these expressions and these derived features need, directly or not."""
        columns: dict[str, None] = {}
        found = set(derived)
        waiting = [*nodes, *(node for name, node in self.derived.items() if name in found)]
        for node in waiting:
            for each in node.walk():
                if each.operator == "column":
                    columns[each.value] = None
                elif each.operator == "derived" and each.value not in found:
                    found.add(each.value)
                    waiting.append(self.derived[each.value])
        return Reads(list(columns), [name for name in self.derived if name in found])

    def resolve(self, expression: Expression, name: str, qualifier: str, place: int) -> Node:
        def error(problem: str) -> ExpressionError:
            return ExpressionError(expression, place, problem)

        if (qualifier := qualifier.lower()) not in ("", "card", "data"):
            raise error(
                f'if {qualifier}.{name} is one column, write it in double quotes: "{qualifier}.{name}".'
            )
        results = _matching(name, self.results) if qualifier != "data" else []
        found = _matching(name, [*self._texts, *self._types]) if qualifier != "card" else []
        if results and found:
            raise error(f"{name} could be the card's result or a column. Write card.{name} or data.{name}.")
        if results:
            return self.results[results[0]]
        if len(found) > 1:
            raise error(f"{name} could be any of {listing(found)}. Spell it exactly.")
        if not found and self._is_open and qualifier != "card":
            self._types[name], found = list(ANY_TYPE), [name]
        if not found:
            hint = suggestion(name, [*self._texts, *self._types, *self.results])
            quotes = " Text takes single quotes." if expression.text[place : place + 1] == '"' else ""
            raise error(f"there is no column {name!r}. {hint}{quotes} {self._remedy}".strip())
        if (name := found[0]) not in self._texts:
            if not self._types[name]:
                raise error(f"{name!r} holds no numbers, text, flags or dates. Convert it first.")
            return Node("column", self.type_of(name), value=name)
        if name in self._chain:
            cycle = " reads ".join(map(repr, [*self._chain[self._chain.index(name) :], name]))
            raise error(f"this makes a cycle, in which {cycle}. Define one of them from raw columns.")
        if len(self._chain) + (self.levels[name] if name in self.derived else 1) > MAX_CHAIN:
            raise error(f"this makes a chain of over {MAX_CHAIN} derived features. Join some into one.")
        return Node("derived", self.check_derived(name).type, value=name)

    def retype(self, column: str, types: Sequence[Type]) -> None:
        if possible := [each for each in self._types[column][1:] if each in types]:
            self._types[column] = possible
            raise _Retyped


def _matching(name: str, names: Iterable[str]) -> list[str]:
    """The exact name, or else those that are like it but for case."""
    names = list(names)
    return [name] if name in names else [each for each in names if folded(each) == folded(name)]
