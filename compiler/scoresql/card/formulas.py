"""A card's expressions, checked together, and the raw columns that they read."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from scoresql.card.base import Frozen
from scoresql.card.expressions.scope import Reads, Scope
from scoresql.card.expressions.tree import Expression, ExpressionError, Node, Type
from scoresql.card.policy import DECISIONS, Band, Policy
from scoresql.card.segment import Segment
from scoresql.support.cells import NumberFormat, Percent

_VALUE_TYPES: dict[type, Type] = {bool: "boolean", int: "number", float: "number", str: "text"}


class Input(Frozen):
    """A raw column that an expression reads."""

    type: Type
    percent: Percent | None = None
    """Where development values were percentages, whether 13.5% was taken as 13.5 or as 0.135."""

    @property
    def number_format(self) -> NumberFormat:
        return NumberFormat(percent=self.percent_unit(), flags=True)

    def percent_unit(self, stored_as_fraction: bool = False) -> Percent | None:
        """As for a feature. No cuts show the scale, so only what training saw can."""
        return self.percent


@dataclass(frozen=True)
class Formulas:
    scope: Scope
    features: list[str]
    """The derived features that are binned."""
    segments: list[Node]
    """The condition of each segment but the last."""
    rules: list[Node]
    outputs: dict[str, Node]

    @cached_property
    def for_score(self) -> Reads:
        return self.scope.reads(self.segments, self.features)

    @cached_property
    def for_decision(self) -> Reads:
        """All that scoring reads."""
        return self.scope.reads([*self.segments, *self.rules, *self.outputs.values()], self.features)

    @cached_property
    def results(self) -> set[str]:
        """The card's own results that rules and outputs read."""
        nodes = [*self.rules, *self.outputs.values()]
        return {each.value for node in nodes for each in node.walk() if each.operator == "result"}


def check_formulas(
    scope: Scope, features: list[str], segments: Sequence[Segment], policy: Policy | None, has_pd: bool
) -> Formulas:
    def results(**types: Type) -> dict[str, Node]:
        return {name: Node("result", type, value=name) for name, type in types.items()}

    def check() -> Formulas:
        for name in features:
            scope.check_derived(name)
        conditions = [
            scope.check(Expression(each.when, f"the segment {each.name!r}", "boolean"))
            for each in segments
            if each.when
        ]
        if not policy:
            return Formulas(scope, features, conditions, [], {})
        listed: dict[str, Sequence[Segment | Band]] = {"segment": segments, "band": policy.bands}
        scope.values = {name: [each.name for each in items] for name, items in listed.items() if items}
        scope.values |= (
            {"decision": DECISIONS, "rule": [rule.name for rule in policy.rules]} if policy.decides else {}
        )
        scope.results |= results(score="number")
        scope.results |= results(pd="number") if has_pd else {}
        scope.results |= results(segment="text") if segments else {}
        scope.results |= results(band="text") if policy.bands else {}
        scope.results |= results(**{name: _VALUE_TYPES[kind] for name, kind in policy.columns.items()})
        rules = [scope.check(Expression(r.when, f"the rule {r.name!r}", "boolean")) for r in policy.rules]
        scope.results |= results(decision="text", rule="text") if policy.decides else {}
        for name, text in policy.outputs.items():
            expression = Expression(text, f"the output {name!r}")
            scope.results[name] = scope.check(expression)
            if scope.results[name].type == "date":
                raise ExpressionError(expression, 0, "an output cannot be a date. Keep the column instead.")
        return Formulas(scope, features, conditions, rules, {n: scope.results[n] for n in policy.outputs})

    return scope.settled(check)
