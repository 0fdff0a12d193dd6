"""All the rows of large data, once its sample is drawn: holding some out, and counting them by a card."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from scoresql.card import Card, Feature
from scoresql.card.assembly import with_expressions
from scoresql.card.expressions.tree import Type
from scoresql.codegen.inputs import CardInputs
from scoresql.codegen.packs import Packs
from scoresql.codegen.periods import utc_time
from scoresql.codegen.relation import Relation
from scoresql.codegen.writer import Sql, form, render
from scoresql.data.dataset import features_of
from scoresql.sample.rows import numbers
from scoresql.support.cells import Percent
from scoresql.support.columns import Column, Floats
from scoresql.support.progress import step
from scoresql.training.holdout import Span, blank_times, in_time, span
from scoresql.training.large.census import KEY, ROLE, SEGMENT, STRATUM, WEIGHT, Role, Strata
from scoresql.training.large.drawing import Drawn
from scoresql.training.large.rows import KEYS, Rows
from scoresql.training.spec import Holdout, Spec

_FEATURES_AT_ONCE = 50  # More would make a query that engines are slow to plan.
_HELD, _TIME = Sql("scoresql_held"), Sql("scoresql_time")


class Tally(NamedTuple):
    """Each array has a row for each `Role`, and a column for each bin, score or value."""

    rows: Floats
    weights: Floats
    squares: Floats


class ScoreTally(NamedTuple):
    units: NDArray[np.int64]
    unscored: NDArray[np.bool_]
    tally: Tally


@dataclass(frozen=True)
class Population:
    rows: Rows
    """Each has a weight and a segment, and a role if it is used."""
    is_weighted: bool
    types: Mapping[str, Type | None]
    percentages: Mapping[str, Percent | None]
    class_factors: tuple[float, float] = (1, 1)
    """Those of goods and of bads, which every count includes."""
    _scores: dict[str, ScoreTally] = field(default_factory=dict, init=False)

    def segment(self, place: int) -> "Population":
        return replace(self, rows=self.rows.having({}, form("{0} = {1}", SEGMENT, place)))

    def bins(self, features: Sequence[Feature], derived: Mapping[str, str]) -> list[Tally]:
        """The rows in each bin of these features."""
        step("Counting every row in each bin")
        tallies = []
        for start in range(0, len(features), _FEATURES_AT_ONCE):
            card = self._card(features[start : start + _FEATURES_AT_ONCE], derived)
            packs = Packs(card, self.rows.writer, bins=True)
            table = self.rows.fetch(packs.counts_sql(self._relation(card)))
            pack, code = (table.column(n).cast(pa.int64()).to_numpy() for n in (1, 2))
            amounts = self._amounts(table.drop_columns(table.column_names[1:3]))
            for slot in packs.slots:
                own = pack == slot.pack
                tallies.append(self._tally(code[own] // slot.stride % slot.size, slot.size, amounts[:, own]))
        return tallies

    def scores(self, card: Card) -> ScoreTally:
        """The rows at each distinct score, lowest first."""
        if card.fingerprint not in self._scores:
            step("Scoring every row")
            packs = Packs(card, self.rows.writer)
            relation = self._relation(card)
            steps = packs.steps(relation, relation.sample_columns)
            table = self.rows.fetch(render("score_counts", source=relation, packs=packs, steps=steps))
            codes, places = np.unique(table.column(0).cast(pa.int64()).to_numpy(), return_inverse=True)
            tally = self._tally(places, len(codes), self._amounts(table.remove_column(0)))
            self._scores[card.fingerprint] = ScoreTally(codes + packs.lowest, codes >= packs.span, tally)
        return self._scores[card.fingerprint]

    def values(self, feature: Feature, derived: Mapping[str, str], most: int) -> tuple[Column, Tally] | None:
        """A feature's values, one for each role that has it, with their rows. None if there are too many."""
        card = self._card([feature], derived)
        relation = self.rows.relation(features_of(card))
        inputs, name = CardInputs(card, relation, None), Sql("scoresql_value")
        value = inputs.features[0].value if feature.type == "text" else inputs.raw(feature)
        table = self.rows.adding(relation, {name: value}).totals([name, ROLE], WEIGHT, most)
        if len(table) == most:
            return None
        roles, rows, weights = numbers(table.select([1, 2, 3]))
        amounts = np.array([roles, rows, weights, np.zeros(len(table))])
        return table.column(0), self._tally(np.arange(len(table)), len(table), amounts)

    def _card(self, features: Sequence[Feature], derived: Mapping[str, str]) -> Card:
        card = Card(
            features=tuple(each.replace(percent=self.percentages.get(each.name)) for each in features)
        )
        types = {name: [each] for name, each in self.types.items() if each}
        return with_expressions(card, types, percentages=self.percentages, derived=dict(derived))

    def _relation(self, card: Card) -> Relation:
        relation = self.rows.dataset.relation(features_of(card), within=self.rows.subquery)
        return replace(relation, outcome=ROLE, weight=WEIGHT if self.is_weighted else None)

    def _amounts(self, table: pa.Table) -> Floats:
        """Each group's role, rows, weight and squared weight. The last two need a weight."""
        return np.array(numbers(table.select([0, 1, 2, 3] if self.is_weighted else [0, 1, 1, 1])))

    def _tally(self, places: NDArray[np.integer], size: int, amounts: Floats) -> Tally:
        used = ~np.isnan(amounts[0])
        amounts, cells = amounts[:, used], amounts[0, used].astype(int) * size + places[used]
        rows, weights, squares = (
            np.bincount(cells, each, len(Role) * size).reshape(len(Role), size) for each in amounts[1:]
        )
        factors = np.array([*self.class_factors, 1] * 2)[:, None]
        return Tally(rows.astype(float), weights * factors, squares * factors**2)


def with_holdout(
    rows: Rows, rules: Holdout, drawn: Drawn, columns: Mapping[str, Column]
) -> tuple[Rows, NDArray[np.bool_], Span | None]:
    """The rows with the holdout's roles, which of the sample's are in it, and its first and last time."""
    writer, ends = rows.writer, None
    if rules.column is None:
        limit = int((rules.share or 0) * KEYS)
        rows, held = rows.having({_HELD: _flag(form("{0} < {1}", KEY, limit))}), drawn.keys < limit
    else:
        times, start, numeric = in_time(rules, columns[rules.column], 1 / drawn.chances)
        relation, held = rows.relation({rules.column: "number" if numeric else "date"}), times >= start
        if numeric:
            time, first = relation.number(rules.column, None).sql, writer.number(start)
        else:
            moment = datetime(1970, 1, 1) + timedelta(microseconds=start)
            time, first = utc_time(relation, rules.column), writer.timestamp(moment)
        filled = writer.is_number(time) if numeric else form("{0} IS NOT NULL", time)
        test = form("CASE WHEN {0} THEN {1} END", filled, _flag(form("{0} >= {1}", time, first)))
        rows = rows.adding(relation, {_HELD: test, _TIME: time})
        ends = None if (last := _last_time(rows, numeric)) is None else span(start, last, numeric)
    return rows.having({ROLE: form("{0} + {1} * {2}", ROLE, Role.HELD_GOOD.value, _HELD)}), held, ends


def _last_time(rows: Rows, numeric: bool) -> float | None:
    pattern = "SELECT MAX($time) AS last_time FROM $rows AS src WHERE $held = 1 AND $role < $reject"
    parts = {"time": _TIME, "rows": rows.subquery.sql, "held": _HELD, "role": ROLE}
    last = rows.fetch(rows.writer.transpiled(pattern, reject=Role.REJECT.value, **parts))[0][0].as_py()
    return None if last is None else float(last) if numeric else pd.Timestamp(last).timestamp() * 1e6


def _flag(test: Sql) -> Sql:
    return form("CASE WHEN {0} THEN 1 ELSE 0 END", test)


def count_strata(rows: Rows, spec: Spec, before: Strata) -> Strata:
    """The strata with the holdout apart. A row with no time has lost the role that it had `before`."""
    strata, counts, weights = numbers(rows.totals([STRATUM], WEIGHT))
    used = ~np.isnan(strata)
    if spec.holdout and spec.holdout.column and (blank := int(before.rows.sum() - counts[used].sum())):
        raise blank_times(spec.holdout.column, blank)
    return Strata.summed(spec, strata[used], counts[used], weights[used])
