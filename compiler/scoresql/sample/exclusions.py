"""Leaving out the rows that a card's training excluded, wherever outcomes are measured."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from scoresql.card import Card, Input
from scoresql.card.expressions.scope import ANY_TYPE, Scope
from scoresql.card.expressions.tree import Expression, Node, Type
from scoresql.card.record import Training
from scoresql.codegen.expressions import Expressions
from scoresql.codegen.relation import Relation
from scoresql.codegen.writer import Sql, form, joined
from scoresql.errors import listing, rows_text
from scoresql.support.names import folded
from scoresql.support.progress import inform, step

# Printing SQL does not wait for Arrow and DuckDB.
if TYPE_CHECKING:
    from scoresql.data.dataset import Need
    from scoresql.warehouse.database import Database


@dataclass(frozen=True)
class Exclusion:
    name: str
    scope: Scope
    condition: Node
    columns: dict[str, Type]
    is_window: bool
    """Whether it chose the development period, and so would hide all later data."""

    def is_readable_in(self, names: Iterable[str]) -> bool:
        return set(map(folded, self.columns)) <= set(map(folded, names))

    def flag(self, source: Relation) -> Sql:
        """1 on a row that it takes, and otherwise 0."""
        return form(
            "CASE WHEN {0} THEN 1 ELSE 0 END", Expressions(self.scope, source).condition(self.condition)
        )


def recorded_exclusions(card: Card) -> list[Exclusion]:
    record = card.training
    return [_checked(record, name) for name in record.exclusions] if record else []


def _checked(record: Training, name: str) -> Exclusion:
    spec: dict[str, Any] = record.spec
    types = {
        column: list(dict.fromkeys(filter(None, [type, *ANY_TYPE])))
        for column, type in record.columns.items()
    }
    scope = Scope(types, spec.get("derived") or {}, is_open=True)
    expression = Expression(record.exclusions[name], f"the exclusion {name!r}", "boolean")
    condition = scope.settled(lambda: scope.check(expression))
    reads = scope.reads([condition])
    nodes = [
        node for root in (condition, *map(scope.derived.get, reads.derived)) if root for node in root.walk()
    ]
    # The time between two of a row's own dates, such as an age, means the same in every period.
    has_date = any(node.operator == "constant" and node.type == "date" and node.value for node in nodes)
    time = (spec.get("holdout") or {}).get("column")
    is_window = has_date or (time in reads.columns and scope.type_of(time) != "date")
    return Exclusion(name, scope, condition, {n: scope.type_of(n) for n in reads.columns}, is_window)


def without(source: Relation, flags: Sequence[Sql]) -> Relation:
    """The rows on which every flag is 0."""
    if not flags:
        return source
    # Postgres expects most rows to pass <>, and hardly any to pass =.
    tests = joined((form("{0} <> 1", flag) for flag in flags), " AND ")
    return replace(source, sql=form("(SELECT * FROM {0} AS src WHERE {1})", source.sql, tests))


def without_outcomes(source: Relation, flags: Sequence[Sql]) -> Relation:
    """Every row, but with an outcome only where every flag is 0."""
    if not (flags and source.outcome):
        return source
    return replace(
        source, outcome=form("CASE WHEN {0} = 0 THEN {1} END", joined(flags, " + "), source.outcome)
    )


@dataclass
class DataExclusions:
    """Those of a card's exclusions whose columns some data has."""

    card: Card
    exclusions: list[Exclusion]
    needs: dict[str, Need] = field(default_factory=dict)
    renamed: dict[str, str] = field(default_factory=dict)
    """Their columns go by other names, since the card may read the same ones as other types."""

    @classmethod
    def among(cls, card: Card, names: Sequence[str]) -> DataExclusions:
        every = recorded_exclusions(card)
        found = cls(card, [each for each in every if each.is_readable_in(names)])
        if absent := [each.name for each in every if not each.is_readable_in(names)]:
            inform(
                f"These exclusions read columns that the data lacks, so are not applied: {listing(absent)}."
            )
        for each in found.exclusions:
            for column, alias in found._aliases(each).items():
                own, type = card.needs.get(column), each.columns[column]
                need: Need = "number" if type == "number" else Input(type=type)
                found.needs[alias], found.renamed[alias] = own if own and own.type == type else need, column
        return found

    def _aliases(self, exclusion: Exclusion) -> dict[str, str]:
        return {column: f"scoresql_{type}_{column}" for column, type in exclusion.columns.items()}

    def flags(self, database: Database, source: Relation) -> list[Sql]:
        """The flag of each that is to be applied to `source`, which has the `needs`."""
        if not self.exclusions:
            return []
        step("Counting the excluded rows")
        flags = [each.flag(_as_named(source, self._aliases(each))) for each in self.exclusions]
        names = [form("flag_{0}", n) for n in range(len(flags))]
        query = source.writer.transpiled(
            "SELECT $names, COUNT(*) AS n FROM (SELECT $flags FROM $rows AS src) AS flagged GROUP BY $names",
            names=joined(names),
            flags=joined(form("{0} AS {1}", *pair) for pair in zip(flags, names, strict=True)),
            rows=source.sql,
        )
        groups = list(zip(*(column.to_pylist() for column in database.fetch(query).columns), strict=True))
        return [flags[position] for position in self._applied(groups)]

    def _applied(self, groups: list[tuple[int, ...]]) -> list[int]:
        """Each group is a flag for each exclusion, and then the rows that have those flags."""
        is_development, applied = self._is_development(groups), list[int]()
        for position, each in enumerate(self.exclusions):
            left = [group for group in groups if not group[position]]
            if not (taken := _rows(groups) - _rows(left)):
                continue
            if is_development or (left and not each.is_window):
                inform(f"Leaving out {rows_text(taken)}, as training did under the exclusion {each.name!r}.")
                groups, applied = left, [*applied, position]
            else:
                why = "it chose the development period" if each.is_window else "it would leave no row"
                inform(f"The exclusion {each.name!r} is not applied to this data, since {why}.")
        return applied

    def _is_development(self, groups: list[tuple[int, ...]]) -> bool:
        waterfall = self.card.training and self.card.training.waterfall
        if not waterfall or _rows(groups) != waterfall.rows:
            return False
        taken = {
            each.name: _rows(group for group in groups if group[position] and not any(group[:position]))
            for position, each in enumerate(self.exclusions)
        }
        return taken == waterfall.excluded


def _rows(groups: Iterable[tuple[int, ...]]) -> int:
    return sum(group[-1] for group in groups)


def _as_named(source: Relation, aliases: Mapping[str, str]) -> Relation:
    """The relation in which each column is what `source` has under its alias."""
    fields = {name: getattr(source, name) for name in ("stored", "converted", "kinds", "places")}
    named: dict[str, Any] = {
        name: {column: known[alias] for column, alias in aliases.items() if alias in known}
        for name, known in fields.items()
    }
    return replace(source, **named)
