"""From sqlglot's tree to a typed one, in the few operators that Python and SQL must each evaluate."""

import math
from collections.abc import Sequence
from datetime import date
from typing import Protocol

from sqlglot import exp

from scoresql.card.expressions.parsing import parse, position
from scoresql.card.expressions.tree import (
    LARGEST,
    SMALLEST,
    Expression,
    ExpressionError,
    Node,
    Operator,
    Type,
)
from scoresql.errors import suggestion
from scoresql.support.cells import FLAGS, normalised

_ARITHMETIC: dict[type, Operator] = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/"}
_COMPARISONS: dict[type, Operator] = {
    **{exp.EQ: "=", exp.NEQ: "<>", exp.LT: "<"},
    **{exp.LTE: "<=", exp.GT: ">", exp.GTE: ">="},
}
_OF_A_NUMBER: dict[type, Operator] = {exp.Neg: "negate", exp.Abs: "abs", exp.Floor: "floor"}
_UNITS: dict[str, Operator] = {"day": "days", "month": "months", "year": "years"}
_NOUNS: dict[Type, str] = {"number": "a number", "text": "text", "boolean": "true or false", "date": "a date"}
_REMEDIES = {
    ("text", "number"): "Recode it, as in CASE x WHEN 'one' THEN 1 END.",
    ("number", "boolean"): "Compare it with something, as in x > 0.",
    ("text", "boolean"): "Compare it with something, as in x = 'A'.",
    ("boolean", "number"): "Write CASE WHEN x THEN 1 ELSE 0 END.",
    ("date", "number"): "For the time between two dates, write DATE_DIFF('day', start, end).",
    ("text", "date"): "Write a date as '2026-04-03'.",
}
_MOST_CHARACTERS = 10_000
# A double spans 10**-308 to 10**308, and its last digit is up to 17 places below its first.
_SAFE_POWER, _DIGITS = 300, 17

Powers = tuple[float, float]
"""The powers of ten of a number's lowest possible digit, and of its largest size."""


class Names(Protocol):
    """What the names in an expression stand for."""

    derived: dict[str, Node]
    powers: dict[Node, Powers]
    """Of each piece of arithmetic that has been checked."""
    values: dict[str, Sequence[str]]
    """All that each of the card's named results, such as the band, can be."""

    def resolve(self, expression: Expression, name: str, qualifier: str, place: int) -> Node: ...

    def retype(self, column: str, types: Sequence[Type]) -> None:
        """Start checking again, if the column's type is in doubt and could be one of these."""


class Checker:
    """Checks one expression."""

    def __init__(self, expression: Expression, names: Names) -> None:
        self._expression, self._names = expression, names

    def checked(self) -> Node:
        tree, wanted = parse(self._expression), self._expression.wanted
        return self._as(tree, wanted) if wanted else self._node(tree)

    def _error(self, tree: exp.Expr, problem: str) -> ExpressionError:
        return ExpressionError(self._expression, position(tree), problem)

    def _node(self, tree: exp.Expr) -> Node:
        kind = type(tree)
        if kind in _ARITHMETIC:
            return self._arithmetic(tree)
        if kind in _COMPARISONS:
            operands = self._equated if kind in (exp.EQ, exp.NEQ) else self._alike
            return _comparison(_COMPARISONS[kind], *operands([tree.this, tree.expression]))
        if kind in _OF_A_NUMBER and self._has_only(tree, "this"):
            number = self._as(tree.this, "number")
            if kind is exp.Neg and number.operator == "constant" and number.value is not None:
                return Node("constant", "number", value=0.0 - number.value)
            return Node(_OF_A_NUMBER[kind], "number", (number,))
        match tree:
            case exp.Paren():
                return self._node(tree.this)
            case exp.Column() if isinstance(tree.this, exp.Identifier) and not tree.db:
                return self._names.resolve(self._expression, tree.name, tree.table, position(tree))
            case exp.Literal() | exp.Boolean() | exp.Null():
                return self._constant(tree)
            case exp.Cast() if tree.this.is_string and tree.to.is_type("date"):
                return self._as(tree.this, "date")
            case exp.And() | exp.Or():
                terms = tuple(self._as(term, "boolean") for term in tree.flatten(unnest=False))
                return Node("and" if kind is exp.And else "or", "boolean", terms)
            case exp.Not():
                return Node("not", "boolean", (self._as(tree.this, "boolean"),))
            case exp.Is() if isinstance(tree.expression, exp.Null) and self._has_only(
                tree, "this", "expression"
            ):
                return Node("is null", "boolean", (self._node(tree.this),))
            case exp.Between() if self._has_only(tree, "this", "low", "high"):
                value, low, high = self._alike([tree.this, tree.args["low"], tree.args["high"]])
                return Node("and", "boolean", (_comparison(">=", value, low), _comparison("<=", value, high)))
            case exp.In() if tree.expressions and self._has_only(tree, "this", "expressions"):
                return _membership(*self._equated([tree.this, *tree.expressions]))
            case exp.Case():
                return self._case(tree)
            case exp.Coalesce() | exp.Least() | exp.Greatest() | exp.Nullif():
                return self._choice(tree)
            case exp.Substring() | exp.Left():
                return self._substring(tree)
            case exp.Trim() if self._has_only(tree, "this"):
                return _trimmed(self._as(tree.this, "text"))
            case exp.DateDiff() | exp.Anonymous():
                return self._duration(tree)
        raise self._error(
            tree, f"the language has nothing like {tree.sql('duckdb')[:60]}. Write it another way."
        )

    @staticmethod
    def _has_only(tree: exp.Expr, *arguments: str) -> bool:
        return not any(value for key, value in tree.args.items() if key not in arguments)

    def _constant(self, tree: exp.Expr) -> Node:
        if isinstance(tree, exp.Null):
            return Node("constant", "number")
        if isinstance(tree, exp.Boolean) or tree.is_string:
            return Node("constant", "text" if tree.is_string else "boolean", value=tree.this)
        try:
            number = float(tree.this)
        except ValueError:
            raise self._error(tree, f"{tree.this} is not a number. Correct it.") from None
        if number and not SMALLEST <= number <= LARGEST:
            raise self._error(
                tree, f"a number must be 0, or from {SMALLEST:g} to {LARGEST:g} in size. Correct it."
            )
        return Node("constant", "number", value=number)

    def _as(self, tree: exp.Expr, wanted: Type, node: Node | None = None) -> Node:
        node = node or self._node(tree)
        if fitted := _fitted(node, wanted):
            return fitted
        if node.operator == "column":
            self._names.retype(node.value, [wanted])
        remedy = _REMEDIES.get((node.type, wanted), "Correct it.")
        shown = tree.sql("duckdb")[:60]
        raise self._error(tree, f"{shown} is {_NOUNS[node.type]}, where {_NOUNS[wanted]} is needed. {remedy}")

    def _alike(self, trees: Sequence[exp.Expr]) -> list[Node]:
        """As one type. A constant takes the type of what stands beside it, as '2026-04-03' does of a date."""
        nodes = list(map(self._node, trees))
        ranked = sorted(
            nodes, key=lambda node: (node.operator == "constant", _is_null(node), node.type == "text")
        )
        for column in (node for node in nodes if node.operator == "column"):
            others = [node for node in nodes if node.value != column.value or node.operator != "column"]
            # TRUE could stand for 1, but is a sign that the column beside it is a flag.
            if column.type != "boolean" and any(node.type == "boolean" for node in others):
                self._names.retype(column.value, ["boolean"])
            if not all(_fitted(node, column.type) for node in others):
                suited = [type for type in _NOUNS if all(_fitted(node, type) for node in others)]
                self._names.retype(column.value, suited)
        return [self._as(tree, ranked[0].type, node) for tree, node in zip(trees, nodes, strict=True)]

    def _equated(self, trees: Sequence[exp.Expr]) -> list[Node]:
        """The same, where a misspelt band or decision would make a test that is never true."""
        nodes = self._alike(trees)
        for result in (
            node for node in nodes if node.operator == "result" and node.value in self._names.values
        ):
            values = self._names.values[result.value]
            for tree, node in zip(trees, nodes, strict=True):
                if node.operator == "constant" and node.value not in (*values, None):
                    hint = suggestion(node.value, values) if values else "The card has none."
                    raise self._error(tree, f"there is no {result.value} {node.value!r}. {hint}")
        return nodes

    def _arithmetic(self, tree: exp.Expr) -> Node:
        operator, divisor = _ARITHMETIC[type(tree)], tree.expression.unnest()
        # Division gives NULL for a zero by itself.
        if (
            operator == "/"
            and isinstance(divisor, exp.Nullif)
            and divisor.expression == exp.Literal.number(0)
        ):
            divisor = divisor.this
        operands = [self._as(tree.this, "number"), self._as(divisor, "number")]
        while True:
            low, high = _combined(operator, *map(self._powers_of, operands))
            if low > -_SAFE_POWER and high < _SAFE_POWER:
                node = Node(operator, "number", tuple(operands))
                self._names.powers[node] = low, high
                return node
            spans = [high - low for low, high in map(self._powers_of, operands)]
            widest = spans.index(max(spans))
            operands[widest] = Node("limit", "number", (operands[widest],))

    def _powers_of(self, node: Node) -> Powers:
        if node in self._names.powers:
            return self._names.powers[node]
        if node.operator == "limit":
            return math.log10(SMALLEST) - _DIGITS, math.log10(LARGEST)
        if node.operator == "constant":
            power = math.log10(abs(node.value or 1))
            return power - _DIGITS, power
        if node.operator == "derived":
            return self._powers_of(self._names.derived[node.value])
        if node.operator in ("column", "result"):
            return -math.inf, math.inf
        if node.operator in _UNITS.values() or node.operator == "age":
            return 0, 7
        lows, highs = zip(*(self._powers_of(a) for a in node.arguments if a.type == "number"), strict=True)
        # FLOOR makes -1 of any small negative number.
        return min(lows), max(*highs, 0)

    def _case(self, tree: exp.Case) -> Node:
        arms = tree.args["ifs"]
        if not arms:
            raise self._error(tree, "CASE needs a WHEN. Add one.")
        if tree.this:
            value, *constants = self._equated([tree.this, *(arm.this for arm in arms)])
            tests = [_comparison("=", value, constant) for constant in constants]
        else:
            tests = [self._as(arm.this, "boolean") for arm in arms]
        *results, otherwise = self._alike(
            [*(a.args["true"] for a in arms), tree.args.get("default") or exp.Null()]
        )
        pairs = (node for pair in zip(tests, results, strict=True) for node in pair)
        return Node("case", otherwise.type, (*pairs, otherwise))

    def _choice(self, tree: exp.Expr) -> Node:
        first, *others = nodes = self._alike(list(tree.iter_expressions()))
        if not others:
            return first
        if isinstance(tree, exp.Nullif):
            return Node("case", first.type, (_comparison("=", *nodes), Node("constant", first.type), first))
        if isinstance(tree, exp.Coalesce):
            return Node("coalesce", first.type, tuple(nodes))
        if first.type not in ("number", "date"):
            self._as(tree.this, "number", first)
        return Node("least" if isinstance(tree, exp.Least) else "greatest", first.type, tuple(nodes))

    def _substring(self, tree: exp.Expr) -> Node:
        def whole(given: exp.Expr | None, least: int) -> int:
            if given is None or not given.is_int or not least <= given.to_py() <= _MOST_CHARACTERS:
                raise self._error(
                    given or tree, f"this needs a whole number, from {least} to {_MOST_CHARACTERS:,}."
                )
            return int(given.to_py())

        is_left = isinstance(tree, exp.Left)
        length = tree.expression if is_left else tree.args.get("length")
        start = 1 if is_left else whole(tree.args.get("start"), 1)
        text = self._as(tree.this, "text")
        return Node("substring", "text", (text,), (start, length and whole(length, 1)))

    def _duration(self, tree: exp.Expr) -> Node:
        operator: Operator | None = None
        if isinstance(tree, exp.DateDiff):
            dates, operator = [tree.expression, tree.this], _UNITS.get(tree.text("unit").lower().rstrip("s"))
        elif tree.name.upper() == "AGE_IN_YEARS":
            dates, operator = tree.expressions, "age"
        if not operator or len(dates) != 2:
            raise self._error(
                tree,
                "write DATE_DIFF('day', start, end), with 'day', 'month' or 'year', "
                "or AGE_IN_YEARS(date_of_birth, application_date).",
            )
        return Node(operator, "number", tuple(self._as(each, "date") for each in dates))


def _is_null(node: Node) -> bool:
    return node.operator == "constant" and node.value is None


def _fitted(node: Node, wanted: Type) -> Node | None:
    """The node as that type, if it is of it or is a constant that can be read as it."""
    if node.type == wanted or _is_null(node):
        return node if node.type == wanted else Node("constant", wanted)
    if node.operator != "constant":
        return None
    if wanted == "boolean" and (flag := FLAGS.get(normalised(str(node.value)))) is not None:
        return Node("constant", wanted, value=flag)
    if wanted == "number" and node.type == "boolean":
        return Node("constant", wanted, value=float(node.value))
    if wanted == "date" and node.type == "text" and "-" in node.value:
        try:
            return Node("constant", wanted, value=date.fromisoformat(node.value))
        except ValueError:
            return None
    return None


def _trimmed(node: Node) -> Node:
    if node.type != "text" or node.operator == "trim" or _is_null(node):
        return node
    if node.operator == "constant":
        return Node("constant", "text", value=node.value.strip(" "))
    return Node("trim", "text", (node,))


def _comparison(operator: Operator, left: Node, right: Node) -> Node:
    """Spaces at the ends of text do not count, since files and CHAR columns pad it. The card does not."""
    if "result" not in (left.operator, right.operator) or "constant" not in (left.operator, right.operator):
        left, right = _trimmed(left), _trimmed(right)
    return Node(operator, "boolean", (left, right))


def _membership(value: Node, *items: Node) -> Node:
    if value.type != "date" and all(item.operator == "constant" and not _is_null(item) for item in items):
        pairs = [_comparison("=", value, item).arguments for item in items]
        return Node("in", "boolean", pairs[0][:1], tuple(dict.fromkeys(item.value for _, item in pairs)))
    return Node("or", "boolean", tuple(_comparison("=", value, item) for item in items))


def _combined(operator: Operator, left: Powers, right: Powers) -> Powers:
    if operator == "*":
        return left[0] + right[0], left[1] + right[1]
    if operator == "/":
        return left[0] - right[1] - _DIGITS, left[1] - right[0]
    return min(left[0], right[0]), max(left[1], right[1]) + 1
