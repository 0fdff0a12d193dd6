"""The first steps of every query over a card: its columns, its derived features and each row's segment."""

from collections.abc import Callable, Sequence
from functools import cached_property

from scoresql.card import Card, Feature
from scoresql.card.expressions.scope import MAX_CHAIN
from scoresql.card.expressions.tree import LARGEST, SMALLEST
from scoresql.codegen.cases import Input
from scoresql.codegen.expressions import Expressions, Places
from scoresql.codegen.relation import Reading, Relation, text_reading
from scoresql.codegen.steps import Arm, Selected, Step, Value, in_place
from scoresql.codegen.writer import Aliases, Sql, form

_OPERANDS = (
    "As expressions read them: NaN, blank text and dates in the years 1 and 9999 are NULL.\n"
    f"  -- Arithmetic takes a size over {LARGEST:g} as NULL, and one under {SMALLEST:g} as 0, "
    "so that it cannot overflow."
)


class CardInputs:
    """Whatever is asked of it joins `steps`. With no `aliases`, all is written in place instead."""

    def __init__(
        self, card: Card, source: Relation, aliases: Aliases | None, keys: Sequence[Selected] = ()
    ) -> None:
        source.check_distinct(card.needs)
        self.card, self._source = card, source
        self.notes: list[Sql] = []
        """Why some columns are not read in the plainest way."""
        self._first = Step(Sql("inputs"), Sql("Each column, read once."), columns=[*keys])
        self._later = [
            Step(Sql("operands"), Sql(_OPERANDS)),
            *(Step(form("derived_{0}", n + 1), Sql("Derived features.")) for n in range(MAX_CHAIN)),
            Step(Sql("segments"), Sql("Each row's segment, and derived text as it is to be compared.")),
        ]
        selects = [step.selector(aliases) if aliases else in_place for step in (self._first, *self._later)]
        self._select_first, operand, *derived, self._select_last = selects
        places = Places(self._read, operand, lambda level: derived[level - 1])
        self.expressions = Expressions(card.formulas.scope, source, places)
        self.features = list(map(self._input, card.features))

    def _read(self, reading: Reading, wish: str) -> Sql:
        if reading.note and reading.note not in self.notes:
            self.notes.append(Sql(reading.note))
            self._first.note = form("{0}\n  -- {1}", self._first.note, Sql(reading.note))
        self._first.reused |= reading.is_slow
        return self._select_first(reading.sql, wish)

    def _input(self, feature: Feature) -> Input:
        writer = self._source.writer
        if feature.name not in self.card.derived:
            constants = [
                float(each) for each in (*feature.cuts, *feature.value_indexes) if type(each) is not str
            ]
            reading = self._source.reading(feature.name, feature.type, constants)
            self._read(reading, feature.name)
            return Input(feature, reading, writer, self._select_first)
        value = self.expressions.derived(feature.name)
        if feature.type == "text":
            return Input(feature, text_reading(value, writer), writer, self._select_last)
        return Input(feature, Reading(value, feature.type), writer, in_place)

    def raw(self, feature: Feature) -> Sql:
        """A feature's value as the source writes it, so that a flag keeps its own spelling."""
        if feature.name in self.card.derived:
            return self.expressions.derived(feature.name)
        return self._select_first(self._source.column(feature.name), f"{feature.name}_raw")

    @property
    def steps(self) -> list[Step]:
        """They still have to be `chained` to those that follow."""
        later = [step for step in self._later if step.columns]
        for step in later:
            step.reused = step is later[-1]
        return [self._first, *later]

    @cached_property
    def _segment_tests(self) -> list[Sql | None]:
        conditions = list(map(self.expressions.condition, self.card.formulas.segments))
        if self._select_last is in_place or not conditions:
            return [*conditions, None]
        arms = [Arm(test, form("{0}", n)) for n, test in enumerate([*conditions, None], 1)]
        number = self._select_last(arms, "segment_number")
        return [*(form("{0} = {1}", number, n) for n in range(1, len(arms))), None]

    def by_segment(self, values: Sequence[Value]) -> Value:
        """A value that has its own form in each of the card's parts."""
        if all(value == values[0] for value in values):
            return values[0]
        return list(map(Arm, self._segment_tests, values))

    @cached_property
    def parts(self) -> list[list[Input]]:
        """The features of each of the card's parts."""
        return [
            [each for each in self.features if each.feature.segment == name] for name in self.card.part_names
        ]

    def by_name(self, name: str, value: Callable[[Input], Value], otherwise: Sql) -> Value:
        """A value of the feature of this name in the row's segment, or `otherwise` if that has none."""
        found = [next((each for each in part if each.feature.name == name), None) for part in self.parts]
        return self.by_segment([value(each) if each else otherwise for each in found])

    def within_segment(self, feature: Feature, value: Value, otherwise: Sql) -> Value:
        return self.by_name(
            feature.name, lambda each: value if each.feature is feature else otherwise, otherwise
        )
