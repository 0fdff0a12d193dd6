"""Rows whose target and weights have been checked, and counting them by score and by bin."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from scoresql.card import Card
from scoresql.codegen.packs import Packs
from scoresql.codegen.relation import Relation
from scoresql.codegen.scores import scores_sql
from scoresql.codegen.writer import Sql, form, joined
from scoresql.data.dataset import Dataset, Needs, Renamed, features_of
from scoresql.sample.arrow import checked_weights, read_target
from scoresql.sample.counts import PENDING, CardCounts, Counts, ScoreCounts, tally
from scoresql.sample.definition import MAX_SPELLINGS, Definition, report_gaps, wrong_weights
from scoresql.sample.exclusions import DataExclusions, without, without_outcomes
from scoresql.sample.segments import card_relation, segment_rows
from scoresql.sample.sql import pending_test, target_text, weight_tests, with_sample
from scoresql.sample.unseen import unseen_in_columns, unseen_in_database, warn_of_unseen
from scoresql.scoring.batch import binned_units
from scoresql.scoring.binned import Binned
from scoresql.scoring.bins import Indexes, Rows
from scoresql.support.columns import Floats, as_numbers
from scoresql.support.progress import step
from scoresql.warehouse.database import Database

ScoreRange = tuple[float, float]


@dataclass(frozen=True)
class SqlSample:
    """Rows that stay in the database. Only counts come back."""

    card: Card
    database: Database
    relation: Relation
    definition: Definition
    """With the weight settled."""
    rows: int | None
    """None if there was neither a target nor a weight to check."""
    pending: Sql | None = None
    """Whether a row that has no outcome was accepted."""
    outcomes: Mapping[str, bool] = field(default_factory=dict)
    """Whether each text that the target has is bad. Those that are neither are left out."""

    @property
    def counted(self) -> Relation:
        """The relation whose outcome tells pending rows from the others that have none."""
        relation = self.relation
        if not (relation.outcome and self.pending):
            return relation
        outcome = form("COALESCE({0}, CASE WHEN {1} THEN {2} END)", relation.outcome, self.pending, PENDING)
        return replace(relation, outcome=outcome)

    @property
    def carried(self) -> dict[str, Sql]:
        """What a query must keep for `counts` to read it."""
        relation = self.counted
        outcome = relation.outcome or relation.writer.cast(Sql("NULL"), "INT")
        return {"is_bad": outcome, "row_weight": relation.weight or Sql("1")}

    def counts(self, query: Sql, keys: Sequence[Sql], squares: bool = False) -> pa.Table:
        """The keys, the outcome, and the sum of the weights and of any `squares`. `query` keeps `carried`."""
        bad, weight = map(self.relation.writer.output, self.carried)
        sums = "SUM($weight) AS total_weight" + ", SUM($weight * $weight) AS total_square" * squares
        pattern = f"SELECT $keys, {sums} FROM ($query) AS scored GROUP BY $keys"
        parts = {"keys": joined([*keys, bad]), "weight": weight, "query": Sql(f"\n{query}\n")}
        return self.database.fetch(self.relation.writer.transpiled(pattern, **parts))

    @property
    def parts(self) -> list["SqlSample"]:
        """For each of the card's segments, its own card on its own rows."""
        return [
            replace(self, card=part, relation=segment_rows(self.card, self.relation, position), rows=None)
            for position, part in enumerate(self.card.parts if self.card.segments else ())
        ]

    def score_counts(self) -> ScoreCounts:
        step("Counting goods and bads at each score")
        query = scores_sql(self.card.score_only, self.relation, self.carried)
        table = self.counts(query, [*map(self.relation.writer.output, ["score", "n_unseen"])])
        scores, unseen, bad, weights = numbers(table)
        if unseen.any():
            self.warn_of_unseen()
        return ScoreCounts.of(scores, bad, weights)

    def card_counts(self, scores: ScoreRange | None = None) -> CardCounts:
        """The counts at each score and in each bin, in one pass. `scores` limits the rows to a range."""
        step("Counting goods and bads in each bin")
        card, relation = self.card, self.counted
        packs = Packs(card, relation.writer, bins=True)
        table = self.database.fetch(packs.counts_sql(relation, scores))
        table = table.rename_columns([name.lower() for name in table.column_names])
        pack, code = (table[name].cast(pa.int64()).to_numpy() for name in ("pack", "code"))
        weights, squares = numbers(table.select(["w", "w2"] if relation.weight else ["n", "n"]))
        bad = as_numbers(table["is_bad"], "") if relation.outcome else np.full(len(pack), np.nan)
        bins = {}
        for feature, slot in zip(card.features, packs.slots, strict=False):
            indexes = code // slot.stride % slot.size
            own = (pack == slot.pack) & (indexes < len(feature.bins))
            bins[feature.title] = tally(indexes[own], len(feature.bins), bad[own], weights[own])
        own = pack == 0
        points = np.where(code[own] < packs.span, (code[own] + packs.lowest) / 10**card.decimals, np.nan)
        return CardCounts(
            ScoreCounts.of(points, bad[own], weights[own]), bins, tally(pack[own], 1, bad[own], squares[own])
        )

    def warn_of_unseen(self) -> None:
        warn_of_unseen(self.card, unseen_in_database(self.card, self.database, self.relation))


@dataclass(frozen=True)
class ArrowSample:
    """Rows that are in memory already, where counting takes less time than planning a query."""

    card: Card
    binned: Binned
    bad: Floats | None
    weights: Floats | None

    def card_counts(self, scores: ScoreRange | None = None) -> CardCounts:
        card, weights = self.card, self.weights
        units, unscored = binned_units(self.binned)
        points = np.where(unscored, np.nan, units / 10**card.decimals)
        if scores:
            weights = np.where(
                (points >= scores[0]) & (points <= scores[1]), 1.0 if weights is None else weights, 0
            )

        def counts(indexes: Indexes, size: int, rows: Rows) -> Counts:
            return tally(
                indexes, size, *(None if each is None else each[rows] for each in (self.bad, weights))
            )

        bins = {f.title: counts(indexes, len(f.bins), rows) for f, rows, indexes in self.binned.features()}
        squares = tally(np.zeros(len(points), np.int8), 1, self.bad, None if weights is None else weights**2)
        return CardCounts(ScoreCounts.of(points, self.bad, weights), bins, squares)

    def warn_of_unseen(self) -> None:
        warn_of_unseen(self.card, unseen_in_columns(self.binned))


def numbers(table: pa.Table) -> list[Floats]:
    return [as_numbers(column, "") for column in table.columns]


def _needs(card: Card, dataset: Dataset, definition: Definition) -> tuple[Definition, Needs, list[str]]:
    weight = definition.weight_among(dataset.names)
    needs: Needs = {weight: "number", **features_of(card)} if weight else features_of(card)
    return replace(definition, weight=weight or ""), needs, [definition.target] if definition.target else []


def sql_sample(
    card: Card,
    dataset: Dataset,
    definition: Definition,
    others: Needs | None = None,
    renamed: Renamed | None = None,
    every_row: bool = False,
) -> SqlSample:
    """`others` are any columns that are needed besides the card's.

    With a target, the rows that the card's exclusions take are left out. With `every_row` they only lose
    their outcomes.
    """
    settled, needs, target = _needs(card, dataset, definition)
    accepted, database = definition.accepted_among(dataset.names), dataset.engine.database
    exclusions = DataExclusions.among(card, dataset.names) if target else DataExclusions(card, [])
    needs, renamed = (
        {**exclusions.needs, **(others or {}), **needs},
        {**exclusions.renamed, **(renamed or {})},
    )
    relation = card_relation(card, dataset, needs, [*target, *filter(None, [accepted])], renamed)
    if not (target or settled.weight):
        return SqlSample(card, database, relation, settled, None)
    excluded = exclusions.flags(database, relation)
    outcomes, rows = check_sample(database, without(relation, excluded), settled)
    classes = (sum(rows[text] for text in outcomes if outcomes[text] is side) for side in (False, True))
    relation = with_sample(relation, settled, outcomes, definition.class_weights(*classes))
    relation = (without_outcomes if every_row else without)(relation, excluded)
    pending = pending_test(relation, settled, accepted, rows.keys() - outcomes.keys()) if target else None
    return SqlSample(card, database, relation, settled, sum(rows.values()), pending, outcomes)


def check_sample(
    database: Database, relation: Relation, definition: Definition
) -> tuple[dict[str, bool], dict[str, int]]:
    """Whether each text of the target is bad, and the rows that have it. Wrong weights are refused."""
    step("Checking the target and the weights")
    writer, target, weight = relation.writer, definition.target, definition.weight
    valid, filled = weight_tests(relation, weight) if weight else (Sql("1 = 1"),) * 2
    query = writer.transpiled(
        "SELECT spelling, fault, COUNT(*) AS n FROM (SELECT $text AS spelling, "
        "CASE WHEN $valid THEN 0 WHEN $filled THEN 2 ELSE 1 END AS fault FROM $rows AS src) AS checked "
        "GROUP BY spelling, fault LIMIT $most",
        text=target_text(relation, target) if target else writer.text(""),
        valid=valid,
        filled=filled,
        rows=relation.sql,
        most=3 * (MAX_SPELLINGS + 1),
    )
    groups = list(zip(*(column.to_pylist() for column in database.fetch(query).columns), strict=True))
    rows = {text: sum(n for other, _, n in groups if other == text) for text, _, _ in groups}
    outcomes = definition.outcomes(rows) if target else {}
    if wrong := sum(n for text, fault, n in groups if fault + (text in outcomes) > 1):
        raise wrong_weights(str(weight), wrong)
    no_outcome = sum(n for text, n in rows.items() if text not in outcomes)
    report_gaps(definition, sum(rows.values()), no_outcome, sum(n for _, fault, n in groups if fault))
    return outcomes, rows


def open_sample(card: Card, dataset: Dataset, definition: Definition) -> SqlSample | ArrowSample:
    """The rows, to be counted where they are. Segments and exclusions are left to SQL."""
    has_exclusions = definition.target and card.training and card.training.exclusions
    if not dataset.in_memory or card.segments or has_exclusions:
        return sql_sample(card, dataset, definition)
    settled, needs, target = _needs(card, dataset, definition)
    columns, kept = dataset.read(needs, target)
    bad = read_target(kept[target[0]], settled)[0] if target else None
    known, weights, no_weight = bad is not None and ~np.isnan(bad), None, 0
    if name := settled.weight:
        stored = as_numbers(columns[name], name)
        weights, no_weight = checked_weights(stored, name, known), int(np.isnan(stored).sum())
    if bad is not None and (
        factors := definition.class_weights(int((bad == 0).sum()), int((bad == 1).sum()))
    ):
        weights = np.select([bad == 0, bad == 1], factors, 1.0) * (1.0 if weights is None else weights)
    binned = Binned(card, columns)
    report_gaps(settled, binned.size, binned.size - int(np.sum(known)), no_weight)
    return ArrowSample(card, binned, bad, weights)
