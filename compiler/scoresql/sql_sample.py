"""Outcomes and weights as SQL, and the goods and bads at each score, counted inside the database."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from scoresql.card import Card, ScoreBaseline
from scoresql.codegen.relation import Relation
from scoresql.codegen.scores import scores_sql
from scoresql.codegen.writer import Sql, form, joined, render
from scoresql.errors import DataError
from scoresql.sample.sql import row_weight, weight_faults_sql
from scoresql.sample.unseen import unseen_in_database, warn_of_unseen
from scoresql.scoring.baseline import baseline_from_counts
from scoresql.sources import card_types
from scoresql.support.columns import Floats, as_numbers
from scoresql.support.progress import inform, step
from scoresql.targets import MAX_SPELLINGS, outcomes_of, weight_column, wrong_weights
from scoresql.warehouse.database import Database
from scoresql.warehouse.source import Source, Types


@dataclass(frozen=True)
class SqlSample:
    """Rows that stay in the database, whose target and weights have been checked."""

    database: Database
    relation: Relation
    bad: Sql
    """1 for bad, 0 for good and NULL for no outcome yet."""
    weight: str | None

    @property
    def carried(self) -> dict[str, Sql]:
        """What a query must keep for `counts` to read it."""
        return {"is_bad": self.bad, "row_weight": row_weight(self.relation, self.weight)}

    def counts(self, query: Sql, keys: Sequence[Sql]) -> pa.Table:
        """The keys, then the weighted goods, bads and rows with no outcome. `query` keeps `carried`."""
        bad, weight = map(self.relation.writer.output, self.carried)
        return self.database.fetch(render("outcome_counts", query=query, keys=keys, bad=bad, weight=weight))


@dataclass(frozen=True)
class ScoreCounts:
    """Weighted rows at each distinct score, lowest first. A last NaN holds the rows with no score."""

    scores: Floats
    goods: Floats
    bads: Floats
    unknown: Floats

    @classmethod
    def of(cls, table: pa.Table) -> "ScoreCounts":
        """From `SqlSample.counts` with one key."""
        scores, *counts = (as_numbers(column, "score") for column in table.columns)
        distinct, position = np.unique(scores, return_inverse=True)
        goods, bads, unknown = (np.bincount(position, each, len(distinct)).astype(float) for each in counts)
        return cls(distinct, goods, bads, unknown)

    def scored(self) -> "ScoreCounts":
        has = ~np.isnan(self.scores)
        return ScoreCounts(self.scores[has], self.goods[has], self.bads[has], self.unknown[has])

    @property
    def known(self) -> Floats:
        return self.goods + self.bads

    @property
    def rows(self) -> Floats:
        return self.known + self.unknown

    def quantile(self, share: float) -> float:
        return float(np.quantile(self.scores, share, weights=self.rows, method="inverted_cdf"))

    def deciles(self, card: Card) -> ScoreBaseline:
        """Of the scored rows with an outcome."""
        filled = (self.known > 0) & ~np.isnan(self.scores)
        units = np.round(self.scores[filled] * 10**card.decimals).astype(np.int64)
        return baseline_from_counts(card, units, self.known[filled], 0, 0)


def check_both_classes(goods: Floats, bads: Floats, target: str) -> None:
    if not goods.any() or not bads.any():
        raise DataError(
            f"This needs both goods and bads among the rows that get a score, and {target!r} has no "
            f"{'bads' if goods.any() else 'goods'}. Use data with known outcomes."
        )


def open_sample(
    card: Card,
    source: Source,
    target: str,
    bad_value: object = None,
    weight: str | None = None,
    types: Types | None = None,
) -> SqlSample:
    """`types` names any columns that are needed besides the card's."""
    weight = weight_column(card, weight, source.names)
    wanted = {**card_types(card, source), **(types or {})}
    if weight:
        wanted[weight] = "number"
    relation = source.relation(wanted, [target])
    spelling, rows = target_spellings(source.database, relation, target)
    outcomes = zip(rows, outcomes_of(list(rows), target, bad_value, card), strict=True)
    outcome_of = {text: bad for text, bad in outcomes if text is not None and bad is not None}
    bad = _bad_sql(spelling, outcome_of, relation)
    check_weights(source.database, relation, weight, form("{0} IS NOT NULL", bad))
    if waiting := sum(n for text, n in rows.items() if text not in outcome_of):
        inform(f"{waiting:,} of {sum(rows.values()):,} rows have no {target!r}, so are neither good nor bad.")
    return SqlSample(source.database, relation, bad, weight)


def target_spellings(
    database: Database, relation: Relation, target: str
) -> tuple[Sql, dict[str | None, int]]:
    """The target as text, and the rows that have each text."""
    step("Checking the target")
    spelling = relation.writer.cast(relation.raw(target), "TEXT")
    found = database.fetch(
        render("target_values", source=relation, spelling=spelling, most=MAX_SPELLINGS + 1)
    )
    return spelling, dict(zip(*(column.to_pylist() for column in found.columns), strict=True))


def check_weights(database: Database, relation: Relation, weight: str | None, needed: Sql) -> int:
    """Refuse wrong weights. Returns the number of rows that lack one where it is not `needed`."""
    if not weight:
        return 0
    faults = database.fetch(weight_faults_sql(relation, weight, needed))
    wrong, lacking = (int(column[0].as_py() or 0) for column in faults.columns)
    if wrong:
        raise wrong_weights(weight, wrong)
    return lacking


def _bad_sql(spelling: Sql, outcome_of: Mapping[str, bool], relation: Relation) -> Sql:
    if not outcome_of:
        return relation.writer.cast(Sql("NULL"), "INT")
    arms = (
        form("WHEN {0} THEN {1}", relation.writer.text(text), int(bad)) for text, bad in outcome_of.items()
    )
    return form("CASE {0} {1} END", spelling, joined(arms, " "))


def score_counts(card: Card, sample: SqlSample, warn: bool = False) -> ScoreCounts:
    """`warn` lists any unseen values, as scoring does."""
    step("Counting goods and bads at each score")
    query = scores_sql(card.replace(policy=None), sample.relation, sample.carried)
    table = sample.counts(query, [*map(sample.relation.writer.output, ["score", "n_unseen"])])
    if warn and any(table.column(1).to_pylist()):
        warn_of_unseen(card, unseen_in_database(card, sample.database, sample.relation))
    return ScoreCounts.of(table.remove_column(1))
