"""Counting every row into the waterfall, and marking each with its role, weight, segment and key."""

from collections import Counter
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from scoresql.card import Value
from scoresql.card.expressions.tree import Type
from scoresql.card.record import Waterfall
from scoresql.codegen.periods import utc_time
from scoresql.codegen.relation import Relation
from scoresql.codegen.writer import Sql, form, joined
from scoresql.sample.arrow import typed_outcomes
from scoresql.sample.definition import Definition, wrong_weights
from scoresql.sample.rows import numbers
from scoresql.sample.sql import target_text, weight_tests, with_sample
from scoresql.support.columns import Floats
from scoresql.training.derived import Expressions
from scoresql.training.large.rows import Rows
from scoresql.training.spec import Spec
from scoresql.training.target import none_left, rejected_among, settled_values, unnamed_values

ROLE, WEIGHT, SEGMENT, KEY = (Sql(f"scoresql_{name}") for name in ("role", "weight", "segment", "key"))
_KEPT, _FAULT = Sql("scoresql_kept"), Sql("scoresql_fault")


class Role(IntEnum):
    GOOD = 0
    BAD = 1
    REJECT = 2
    HELD_GOOD = 3
    HELD_BAD = 4
    HELD_REJECT = 5


STRATUM = form("{0} * {1} + {2}", SEGMENT, len(Role), ROLE)


class Strata(NamedTuple):
    """The rows, and the sum of their weights, at each segment's position times `len(Role)` plus a role."""

    rows: Floats
    weights: Floats

    @classmethod
    def summed(cls, spec: Spec, strata: Floats, rows: Floats, weights: Floats) -> "Strata":
        size = len(spec.parts) * len(Role)
        return cls(*(np.bincount(strata.astype(int), each, size).astype(float) for each in (rows, weights)))

    def rows_of(self, *roles: Role) -> int:
        return int(self.rows.reshape(-1, len(Role))[:, roles].sum())


@dataclass(frozen=True)
class Census:
    rows: Rows
    """Those that no exclusion took. An unused one has no role, but its cells are still checked."""
    strata: Strata
    waterfall: Waterfall
    """With the holdout still among the development rows."""
    bad_value: Value | list[Value]
    good_values: list[Value]
    classes: tuple[int, int]
    """The rows of goods and of bads, whatever their weights."""
    weightless_rejects: int


def without(rows: Rows, exclusion: Expressions, inputs: list[str]) -> tuple[Rows, int, dict[str, Type]]:
    """The rows that an exclusion leaves, how many it takes, and its columns' types."""
    rows = rows.with_first_true(_KEPT, checked := rows.checked(Spec(), exclusion, inputs))
    kept, counts, _ = numbers(rows.totals([_KEPT]))
    if not kept.any():
        raise none_left(exclusion.conditions[0].title, int(counts.sum()))
    return rows.having({}, form("{0} = 1", _KEPT)), int(counts[kept == 0].sum()), checked.inputs


def take_census(rows: Rows, spec: Spec, excluded: dict[str, int]) -> Census:
    """`rows` have their segment already."""
    rows, writer, target = _weighted(rows, spec.weight), rows.writer, str(spec.target)
    marks = [name for name in (target, spec.rejects and spec.rejects.accepted) if name]
    texts = [target_text(rows.relation({}), name) for name in marks]
    table = rows.totals([_FAULT, SEGMENT, *texts], WEIGHT)
    faults, segments, counts, weights = numbers(table.select([0, 1, 2 + len(texts), 3 + len(texts)]))
    cells = [table.column(2 + n).cast(pa.string()) for n in range(len(texts))]

    spellings, rows_of = cells[0].to_pylist(), Counter[Any]()
    for text, count in zip(spellings, counts, strict=True):
        rows_of[text] += int(count)
    outcomes = Definition(target, spec.bad_value, spec.good_value).outcomes(rows_of)
    bad_value, good_values = settled_values(typed_outcomes(outcomes), target)
    bad = np.array(list(map(outcomes.get, spellings)), float)
    known, unnamed = ~np.isnan(bad), unnamed_values(cells[0], bad)
    rejected = rejected_among(spec, bad, unnamed, cells[-1])
    if wrong := int(counts[(known & (faults > 1)) | (rejected & (faults == 3))].sum()):
        raise wrong_weights(str(spec.weight), wrong)

    def total(chosen: Any) -> int:
        return int(counts[chosen].sum())

    def any_of(position: int, chosen: Any) -> Sql:
        values = set(cells[position].filter(chosen).to_pylist())
        tests = [form("{0} IS NULL", texts[position])] if None in values else []
        if listed := sorted(values - {None}):
            tests.append(form("{0} IN ({1})", texts[position], joined(map(writer.text, listed))))
        return form("({0})", joined(tests, " OR "))

    arms = [form("WHEN {0} THEN {1}", any_of(0, bad == side), side) for side in (0, 1)]
    if spec.rejects:
        tests = [any_of(position, rejected) for position in range(len(texts))]
        arms.append(form("WHEN {0} THEN {1}", joined(tests, " AND "), Role.REJECT.value))
    if spec.weight:
        arms.insert(0, form("WHEN {0} = 0 THEN NULL", WEIGHT))
    rows = rows.having({ROLE: form("CASE {0} END", joined(arms, " "))})
    used = (known | rejected) & (faults != 1)
    relation = rows.relation({})
    content = [_hashable(relation, name) for name in sorted(rows.stored)]
    strata = segments * len(Role) + np.where(known, bad, Role.REJECT)
    return Census(
        rows=rows.having({KEY: rows.hash([*content, form("{0}", spec.sample.seed)])}),
        strata=Strata.summed(spec, strata[used], counts[used], weights[used]),
        waterfall=Waterfall(
            excluded=excluded,
            indeterminate=total(unnamed & ~rejected),
            no_outcome=total(~known & ~unnamed & ~rejected),
            rejects=total(rejected),
            zero_weight=total(known & ~used),
            development=total(known & used),
        ),
        bad_value=bad_value,
        good_values=good_values,
        classes=(total(bad == 0), total(bad == 1)),
        weightless_rejects=total(rejected & (faults == 2)),
    )


def _hashable(relation: Relation, name: str) -> Sql:
    """Not every engine can hash its own kinds of text, or a zoned time whatever the session's zone."""
    if relation.kinds[name] == "zoned":
        return utc_time(relation, name)
    return target_text(relation, name) if relation.kinds[name] == "text" else relation.raw(name)


def _weighted(rows: Rows, weight: str | None) -> Rows:
    """With each row's weight, and its fault: 0 for none, 1 for zero, 2 for missing and 3 for a wrong one."""
    if not weight:
        return rows.having({WEIGHT: Sql("1"), _FAULT: Sql("0")})
    relation = rows.relation({weight: "number"})
    amount, (valid, filled) = (
        with_sample(relation, Definition(weight=weight)).weight,
        weight_tests(relation, weight),
    )
    assert amount
    fault = form("CASE WHEN {0} THEN CASE WHEN {1} > 0 THEN 0 ELSE 1 END", valid, amount)
    return rows.adding(
        relation, {WEIGHT: amount, _FAULT: form("{0} WHEN {1} THEN 3 ELSE 2 END", fault, filled)}
    )
