"""How far the score and each feature have moved."""

from contextlib import ExitStack
from typing import Any

import pandas as pd

from scoresql.card import Card
from scoresql.card.arguments import takes_card
from scoresql.codegen.periods import Every
from scoresql.codegen.relation import Relation
from scoresql.codegen.stability import no_baseline, stability_sql
from scoresql.codegen.writer import Sql, form
from scoresql.data.options import ReadOptions
from scoresql.errors import DataError
from scoresql.monitoring.compiling import check_request
from scoresql.monitoring.groups import grouped_frame, key_types, plan_groups
from scoresql.monitoring.together import beside, open_beside
from scoresql.sample.sql import with_sample
from scoresql.sources import card_types, open_source
from scoresql.sql_sample import SqlSample, check_weights, score_counts
from scoresql.support.progress import step, warn
from scoresql.targets import weight_column
from scoresql.warehouse.database import Database
from scoresql.warehouse.source import Types


@takes_card
def monitor(
    card: Card,
    data: Any,
    period: str | None = None,
    by: str | None = None,
    *,
    every: Every | None = None,
    bins: bool = False,
    explain: bool = False,
    baseline: Any = None,
    baseline_period: str | None = None,
    weight: str | None = None,
    db: Any = None,
    read: ReadOptions | None = None,
) -> pd.DataFrame:
    """The PSI, status and shift in points of the score and of each feature, by `period` and segment `by`.

    Dates are grouped `every` month unless it says otherwise. `explain` adds the bin that grew most, and
    `bins` gives every bin's shares instead. The baseline is the card's, or the data `baseline`, or a
    `baseline_period` such as "2025-01..2025-06". In the last two, a segment is compared with itself.
    """
    check_request(period, every, baseline, baseline_period)
    if baseline is None and baseline_period is None and not card.has_psi_baseline:
        raise no_baseline()
    with ExitStack() as stack:
        source = stack.enter_context(open_source(data, db, read))
        weight = weight_column(card, weight, source.names)
        weighing: Types = {weight: "number"} if weight else {}
        grouping, types = plan_groups(card, source, period, by, every)
        relation, database = source.relation({**types, **weighing}), source.database
        _check_weights(database, relation, weight)
        other: Relation | str | None = baseline_period
        if baseline is not None:
            guest = open_beside(source, baseline, read, stack)
            other = beside(
                source,
                guest,
                stack,
                {**key_types(guest, [by] if by else []), **card_types(card, guest), **weighing},
            )
            _check_weights(database, other, weight)
        if not card.score_baseline:
            rows = other if isinstance(other, Relation) else relation
            chosen = Sql("1 = 1") if rows is other else grouping.within(relation, str(other))
            card = _with_deciles(card, database, rows, chosen, weight)
        step("Counting the rows in each bin")
        query = stability_sql(
            card,
            with_sample(relation, None, weight),
            grouping,
            bins=bins,
            explain=explain,
            baseline=with_sample(other, None, weight) if isinstance(other, Relation) else other,
        )
        frame = grouped_frame(database.fetch(query), grouping)
    if frame.empty:
        warn("There are no rows to monitor" + (" outside the baseline period." if baseline_period else "."))
    elif frame["psi"].isna().all():
        raise _empty_baseline()
    return frame


def _empty_baseline() -> DataError:
    return DataError("The baseline has no rows. Choose another table, or a period that the data covers.")


def _check_weights(database: Database, relation: Relation, weight: str | None) -> None:
    if lacking := check_weights(database, relation, weight, needed=Sql("1 = 0")):
        warn(f"{lacking:,} rows have no {weight!r}, so each counts as one applicant.")


def _with_deciles(
    card: Card, database: Database, relation: Relation, chosen: Sql, weight: str | None
) -> Card:
    """A card that has no score deciles of its own takes those of the `chosen` rows."""
    as_good = form("CASE WHEN {0} THEN 0 END", chosen)
    counts = score_counts(card, SqlSample(database, relation, as_good, weight)).scored()
    if not counts.goods.any():
        raise _empty_baseline()
    return card.replace(score_baseline=counts.deciles(card))
