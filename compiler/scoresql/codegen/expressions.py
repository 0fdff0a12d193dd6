"""Checked expressions as SQL. Every number in them is a double, and every flag is 1 or 0."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from scoresql.card.expressions.scope import Scope
from scoresql.card.expressions.tree import (
    BLANKS,
    COMPARISONS,
    CONDITIONS,
    EARLIEST,
    LARGEST,
    LATEST,
    SMALLEST,
    Node,
)
from scoresql.codegen import dialects
from scoresql.codegen.periods import utc_time
from scoresql.codegen.relation import Reading, Relation
from scoresql.codegen.steps import Arm, Select, in_place, written
from scoresql.codegen.writer import Sql, form, joined
from scoresql.errors import DataError
from scoresql.support.cells import FLAGS

_LONG_LIST = 5
_TYPES = {"number": "DOUBLE", "text": "TEXT", "boolean": "INT"}
_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2, "negate": 3}
# As constants, smaller whole numbers are integers that every engine turns into doubles exactly.
_SMALL = 2**31
# No engine's text is longer.
_TO_THE_END = 2**30


@dataclass(frozen=True)
class Places:
    """Where a query computes the parts of its expressions. By default, just where each is used."""

    read: Callable[[Reading, str], Sql] = lambda reading, wish: reading.sql
    operand: Select = in_place
    derived: Callable[[int], Select] = lambda level: in_place


class Expressions:
    def __init__(self, scope: Scope, source: Relation, places: Places | None = None) -> None:
        self._scope, self._source, self._places = scope, source, places or Places()
        self._writer = source.writer
        self._derived: dict[str, Sql] = {}
        self.results: Mapping[str, Callable[[], Sql]] = {}
        """How to get each of the card's results that an expression may read."""

    def derived(self, name: str) -> Sql:
        if name not in self._derived:
            node, select = self._scope.derived[name], self._places.derived(self._scope.levels[name])
            self._derived[name] = select(self._term(node) if select is in_place else self.value(node), name)
        return self._derived[name]

    def condition(self, node: Node) -> Sql:
        """What may follow WHEN. It needs brackets beside AND, OR or NOT."""
        name, arguments, writer = node.operator, node.arguments, self._writer
        if name not in CONDITIONS:
            return form("{0} = 1", self.value(node))
        if name in ("and", "or"):
            terms = (
                form("({0})" if each.operator in ("and", "or") else "{0}", self.condition(each))
                for each in arguments
            )
            return joined(terms, f" {name.upper()} ")
        if name == "not" and arguments[0].operator == "is null":
            return form("{0} IS NOT NULL", self._term(arguments[0].arguments[0]))
        if name == "not":
            return form("NOT ({0})", self.condition(arguments[0]))
        if name == "is null":
            return form("{0} IS NULL", self._term(arguments[0]))
        left, *right = self._beside(arguments)
        if arguments[0].type == "text" and not _is_of_column(arguments[0], "trim"):
            left = writer.transpiled(dialects.COLLATED, value=left)
        if name in COMPARISONS:
            return form("{0} {1} {2}", left, Sql(name), right[0])
        listed = (writer.text(each) if isinstance(each, str) else writer.number(each) for each in node.value)
        return self._is_in(left, list(listed))

    def _is_in(self, value: Sql, constants: Sequence[Sql]) -> Sql:
        if len(constants) >= _LONG_LIST and self._writer.has(dialects.IN_LONG_LIST):
            return self._writer.transpiled(dialects.IN_LONG_LIST, items=joined(constants), x=value)
        return form("{0} IN ({1})", value, joined(constants))

    def flag(self, node: Node) -> Sql:
        """True, false or NULL, as a result's column holds it."""
        writer, condition = self._writer, self.condition(node)
        if writer.dialect.has_booleans:
            return form("({0})", condition)
        true, false = writer.transpiled("TRUE"), writer.transpiled("FALSE")
        return form("CASE WHEN {0} THEN {1} WHEN NOT ({0}) THEN {2} END", condition, true, false)

    def value(self, node: Node) -> Sql:
        """It needs brackets beside an operator."""
        name, arguments, writer = node.operator, node.arguments, self._writer
        if name == "constant":
            return self._constant(node)
        if name == "column" or _is_of_column(node, "trim") or _is_of_column(node, "limit"):
            return self._operand(node)
        if name in ("derived", "result"):
            return self.derived(node.value) if name == "derived" else self.results[node.value]()
        if name in CONDITIONS:
            return writer.cast(self.flag(node), "INT")
        if name in _PRECEDENCE:
            return self._arithmetic(node)
        if name in ("case", "coalesce", "least", "greatest"):
            return self._choice(node)
        if name in ("days", "months", "years", "age"):
            return self._duration(name, *map(self._term, arguments))
        value = self.value(arguments[0])
        if name == "substring":
            start, length = node.value
            return writer.transpiled(
                dialects.SUBSTRING, text=value, start=start, length=length or _TO_THE_END
            )
        if name == "limit":
            return _limited(value)
        if name == "floor":
            return writer.transpiled(dialects.FLOOR, double=value)
        return writer.transpiled(dialects.TRIMMED, text=value) if name == "trim" else form("ABS({0})", value)

    def _term(self, node: Node, beside: int = 3) -> Sql:
        """In brackets, unless it binds more tightly than an operator of that precedence."""
        return form("({0})" if _PRECEDENCE.get(node.operator, 4) <= beside else "{0}", self.value(node))

    def _beside(self, nodes: Sequence[Node], precedences: Sequence[int] = (0, 0)) -> list[Sql]:
        """The operands of one operator. A constant beside a double needs no cast."""
        has_double = any(each.operator != "constant" for each in nodes)
        return [
            self._writer.number(each.value)
            if has_double and each.operator == "constant" and type(each.value) is float
            else self._term(each, precedence)
            for each, precedence in zip(nodes, precedences, strict=False)
        ]

    def _constant(self, node: Node) -> Sql:
        writer, value = self._writer, node.value
        if node.type == "date":
            text = (
                writer.text(value.isoformat())
                if isinstance(value, date)
                else writer.cast(Sql("NULL"), "TEXT")
            )
            return writer.transpiled(dialects.DAY_OF, moment=text)
        if value is None:
            return writer.cast(Sql("NULL"), _TYPES[node.type])
        if node.type == "boolean":
            return form("{0}", int(value))
        return writer.text(value) if node.type == "text" else writer.double(value)

    def _arithmetic(self, node: Node) -> Sql:
        if node.operator == "negate":
            return form("-{0}", self._term(node.arguments[0]))
        precedence, divisor = _PRECEDENCE[node.operator], node.arguments[1]
        left, right = self._beside(node.arguments, (precedence - 1, precedence))
        if node.operator == "/" and not (divisor.operator == "constant" and divisor.value):
            right = form("NULLIF({0}, 0)", self.value(divisor))
        return form("{0} {1} {2}", left, Sql(node.operator), right)

    def _choice(self, node: Node) -> Sql:
        name, arguments, dialect = node.operator, node.arguments, self._writer.dialect
        results = [*arguments[1:-1:2], arguments[-1]] if name == "case" else arguments
        values = [form("{0}", int(each.value)) if _is_whole(each) else self.value(each) for each in results]
        if name == "case":
            tests = [*map(self.condition, arguments[:-1:2]), None]
            arms = list(map(Arm, tests, values))
            sql = written(
                arms[:-1] if results[-1].operator == "constant" and results[-1].value is None else arms
            )
        elif name == "coalesce":
            sql = form("COALESCE({0})", joined(values))
        else:
            # Some engines would pass over a NULL.
            filled = [
                form("{0} IS NOT NULL", self._term(each))
                for each in arguments
                if each.operator != "constant" or each.value is None
            ]
            sql = form(
                "{0}({1})", Sql(dialect.least if name == "least" else dialect.greatest), joined(values)
            )
            sql = form("CASE WHEN {0} THEN {1} END", joined(filled, " AND "), sql) if filled else sql
        return self._writer.cast(sql, "DOUBLE") if any(map(_is_whole, results)) else sql

    def _duration(self, unit: str, start: Sql, end: Sql) -> Sql:
        writer = self._writer
        if unit == "days":
            return writer.cast(writer.transpiled(dialects.DAYS_BETWEEN, start=start, end=end), "DOUBLE")
        pattern = {
            "months": dialects.MONTH_NUMBER,
            "years": dialects.YEAR_NUMBER,
            "age": dialects.DATE_NUMBER,
        }
        later, earlier = (writer.transpiled(pattern[unit], x=each, day=each) for each in (end, start))
        difference = writer.cast(form("{0} - ({1})", later, earlier), "DOUBLE")
        # As numbers such as 20260403, two dates differ by 10000 for each completed year.
        return (
            writer.transpiled(dialects.FLOOR, double=form("{0} / 10000", difference))
            if unit == "age"
            else difference
        )

    def _operand(self, node: Node) -> Sql:
        """A raw column as an expression reads it: by itself, trimmed, or limited for arithmetic."""
        name = node.value or node.arguments[0].value
        source, writer, places = self._source, self._writer, self._places
        if node.type == "date":
            return self._day(name)
        reading = source.reading(name, node.type)
        if reading.is_float32 and node.type == "number":
            reading = self._as_written(name)
        if node.type == "text":
            return self._text(name, Sql(reading.text), node.operator == "trim")
        value = places.read(Reading(reading.text, "text") if reading.text else reading, name)
        if node.type == "boolean":
            tested, words = writer.lowered(value) if reading.text else value, FLAGS if reading.text else None
            arms = [
                Arm(
                    self._is_in(tested, [writer.text(w) for w in words if words[w] == n]),
                    form("{0}", n),
                )
                if words
                else Arm(form("{0} = {1}", tested, n), form("{0}", n))
                for n in (0, 1)
            ]
            return places.operand(arms, f"{name}_flag")
        if not reading.may_be_nan:
            return value
        if node.operator == "limit":
            return places.operand(_limited(value), f"{name}_finite")
        if not writer.dialect.has_infinity:
            return value
        return places.operand(
            form("CASE WHEN {0} THEN {1} END", writer.is_number(value), value), f"{name}_number"
        )

    def _day(self, name: str) -> Sql:
        source, writer = self._source, self._writer
        day, kind = source.column(name), source.kinds.get(name)
        if kind == "zoned" and writer.has(dialects.ZONED_IN_UTC):
            day = writer.transpiled(dialects.ZONED_IN_UTC, time=day)
        elif kind not in ("date", "timestamp", "text"):
            day = utc_time(source, name)
        if kind != "date" or writer.dialect.needs_casts:
            day = writer.transpiled(dialects.DAY_OF, moment=day)
        day = self._places.read(Reading(day, "number"), name)
        ends = (self._constant(Node("constant", "date", value=end)) for end in (EARLIEST, LATEST))
        return self._places.operand(
            form("CASE WHEN {0} BETWEEN {1} AND {2} THEN {0} END", day, *ends), f"{name}_date"
        )

    def _text(self, name: str, column: Sql, is_trimmed: bool) -> Sql:
        writer, places = self._writer, self._places
        reading = Reading(writer.transpiled(dialects.TRIMMED_COLUMN, column=column), "text")
        trimmed = places.read(reading, f"{name}_trimmed")
        empty, *words = map(writer.text, BLANKS)
        filled = form("{0} <> {1} AND NOT ({2})", trimmed, empty, self._is_in(trimmed, words))
        text = trimmed if is_trimmed else places.read(Reading(column, "text"), name)
        return places.operand(form("CASE WHEN {0} THEN {1} END", filled, text), f"{name}_text")

    def _as_written(self, name: str) -> Reading:
        writer, source = self._writer, self._source
        if writer.dialect.float32 != "printed":
            raise DataError(
                f"Column {name!r} holds 32-bit floats, which {writer.dialect.name} cannot turn back into the "
                "decimals that they stand for, as an expression needs. Store it as a double or a decimal."
            )
        sql = writer.cast(writer.cast(source.column(name), "TEXT"), "DOUBLE")
        note = "A 32-bit float goes through text, so that 0.7 is not taken for 0.69999999."
        return Reading(sql, "number", may_be_nan=True, note=note, is_slow=True)


def _limited(value: Sql) -> Sql:
    ends = (Sql(f"{end:.0e}".replace("+", "")) for end in (SMALLEST, LARGEST))
    return form(
        "CASE WHEN ABS({0}) BETWEEN {1} AND {2} THEN {0} WHEN ABS({0}) < {1} THEN 0 END", value, *ends
    )


def _is_of_column(node: Node, operator: str) -> bool:
    return node.operator == operator and node.arguments[0].operator == "column"


def _is_whole(node: Node) -> bool:
    return (
        node.operator == "constant"
        and type(node.value) is float
        and node.value % 1 == 0
        and abs(node.value) < _SMALL
    )
