"""The counts that only the report needs. Like all its figures, they are made inside the database."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from scoresql.card import Card, ScoreBaseline
from scoresql.card.arguments import USUAL_REASONS
from scoresql.codegen.constants import constants_sql
from scoresql.codegen.periods import Grouping
from scoresql.codegen.scores import scores_sql
from scoresql.codegen.stability import stability_sql
from scoresql.codegen.writer import Aliases, Sql, form, joined
from scoresql.monitoring.groups import grouped_frame
from scoresql.sample.sql import with_sample
from scoresql.sql_sample import ScoreCounts, SqlSample
from scoresql.support.columns import Floats, as_numbers
from scoresql.support.progress import step


@dataclass(frozen=True)
class BinCounts:
    """Weighted rows in each of a feature's bins."""

    goods: Floats
    bads: Floats
    unknown: Floats

    @property
    def shares(self) -> Floats:
        rows = self.goods + self.bads + self.unknown
        return np.asarray(rows / rows.sum())


def row_count(sample: SqlSample) -> int:
    query = form("SELECT COUNT(*) AS n FROM {0} AS src", sample.relation.sql)
    return int(sample.database.fetch(query)[0][0].as_py())


def bin_counts(card: Card, sample: SqlSample, totals: ScoreCounts) -> dict[str, BinCounts]:
    """Monitoring's one pass gives each bin's share of a segment, so the outcome is made the segment."""
    step("Counting goods and bads in each bin")
    source = sample.relation
    taken = [*source.stored, *source.stored.values(), *source.converted.values()]
    alias = Aliases(source.writer, reserved=taken).new("report_outcome")
    name = alias[1:-1]
    with_outcome = replace(
        source,
        sql=form("(SELECT src.*, COALESCE({0}, 2) AS {1} FROM {2} AS src)", sample.bad, alias, source.sql),
        stored={**source.stored, name: name},
    )
    grouping = Grouping(None, name, "value")
    query = stability_sql(
        _numbered(card), with_sample(with_outcome, None, sample.weight), grouping, bins=True
    )
    frame = grouped_frame(sample.database.fetch(query), grouping).dropna(subset="points")
    sums = np.array([totals.goods.sum(), totals.bads.sum(), totals.unknown.sum()])
    counts = {feature.name: np.zeros((3, len(feature.bins))) for feature in card.features}
    for outcome, feature, index, share in frame[["segment", "feature", "points", "actual_share"]].to_numpy():
        counts[feature][int(outcome), int(index)] = share * sums[int(outcome)]
    return {feature: BinCounts(*each.round(9)) for feature, each in counts.items()}


def _numbered(card: Card) -> Card:
    """The card with each bin's position for its points, since two bins can have the same label."""
    features = [
        feature.replace(
            baseline=None, bins=[b.replace(points=n, count=1, bads=None) for n, b in enumerate(feature.bins)]
        )
        for feature in card.features
    ]
    baseline = ScoreBaseline(cuts=(), counts=(1,), mean=0, sample_size=1)
    return Card(features=tuple(features), score_baseline=baseline)


def reason_counts(card: Card, sample: SqlSample, below: float) -> pd.DataFrame:
    """For each reason, the weighted rows scoring under `below` that have it first, and in any slot."""
    step("Counting reasons")
    writer, slots = sample.relation.writer, range(1, USUAL_REASONS + 1)
    scores = scores_sql(card.replace(policy=None), sample.relation, sample.carried, reasons=USUAL_REASONS)
    query = form(
        "SELECT slot, CASE slot {0} END AS reason, {1} FROM ({2}\n) AS ranked CROSS JOIN ({3}) AS slots "
        "WHERE {4} < {5}",
        joined((form("WHEN {0} THEN {1}", n, writer.output(f"reason_{n}")) for n in slots), " "),
        joined(map(writer.output, sample.carried)),
        scores,
        constants_sql([{"slot": n} for n in slots], writer),
        writer.output("score"),
        writer.double(below - 0.5 / 10**card.decimals),
    )
    slot, reason, *counts = sample.counts(query, [Sql("slot"), Sql("reason")]).columns
    rows = np.sum([as_numbers(column, "rows") for column in counts], axis=0)
    frame = pd.DataFrame({"reason": reason.to_pylist(), "first": rows * (slot.to_numpy() == 1), "any": rows})
    return frame.groupby("reason").sum().sort_values(["any", "first"], ascending=False, kind="stable")
