"""How far the score and each feature have moved."""

from dataclasses import replace

import pandas as pd

from scoresql.card import Card
from scoresql.card.arguments import takes_card
from scoresql.codegen.periods import Every, Grouping
from scoresql.codegen.stability import no_baseline, stability_sql
from scoresql.codegen.writer import Sql, form
from scoresql.data.opening import open_data, open_on
from scoresql.data.options import Data, Db, ReadOptions
from scoresql.errors import DataError
from scoresql.monitoring.compiling import check_bin_target, check_request
from scoresql.monitoring.groups import grouped_frame, plan_groups
from scoresql.monitoring.summary import group_keys
from scoresql.sample.definition import Definition, TargetValues
from scoresql.sample.rows import SqlSample, sql_sample
from scoresql.sample.segments import is_own_segment
from scoresql.support.progress import quietly, step, warn


@takes_card
def monitor(
    card: Card,
    data: Data,
    period: str | None = None,
    by: str | None = None,
    *,
    every: Every | None = None,
    bins: bool = False,
    explain: bool = False,
    baseline: Data | None = None,
    baseline_period: str | None = None,
    target: str | None = None,
    bad_value: TargetValues = None,
    good_value: TargetValues = None,
    weight: str | None = None,
    db: Db | None = None,
    read: ReadOptions | None = None,
) -> pd.DataFrame:
    """The PSI, status and shift in points of the score and of each feature, by `period` and segment `by`.

    Dates are grouped `every` month unless it says otherwise. `explain` adds the bin that grew most, and
    `bins` gives every bin's shares instead, to which a `target` adds `outcome_count`, `bads` and `bad_rate`.
    The baseline is the card's, or the data `baseline`, or a `baseline_period` such as "2025-01..2025-06". In
    the last two, a segment is compared with itself.
    """
    check_request(period, every, baseline, baseline_period)
    check_bin_target(bins, target, bad_value, good_value)
    if baseline is None and baseline_period is None and not card.has_psi_baseline:
        raise no_baseline()
    with open_data(data, db, read) as dataset:
        grouping, needs = plan_groups(card, dataset, period, by, every)
        definition = Definition(target, bad_value, good_value, weight, card)
        sample = sql_sample(card.score_only, dataset, definition, needs, every_row=True)
        other: SqlSample | str | None = baseline_period
        if baseline is not None:
            reference = open_on(dataset.engine, baseline)
            weighing = Definition(weight=sample.definition.weight, card=card)
            other = sql_sample(card.score_only, reference, weighing, {by: "group"} if by else {})
        if other is None and is_own_segment(card, dataset, by):
            return _by_own_segment(sample, grouping, bins, explain)
        return stability_of(sample, grouping, bins, explain, other)


def _by_own_segment(sample: SqlSample, grouping: Grouping, bins: bool, explain: bool) -> pd.DataFrame:
    """Each segment against its own development rows, since its scores never were like those of all rows."""
    with quietly():
        frames = [stability_of(part, grouping, bins, explain) for part in sample.parts]
    if not (filled := [frame for frame in frames if not frame.empty]):
        warn("There are no rows to monitor.")
    frame = pd.concat(filled or frames)
    return frame.sort_values(group_keys(frame), kind="stable", ignore_index=True)


def stability_of(
    sample: SqlSample, grouping: Grouping, bins: bool, explain: bool, baseline: SqlSample | str | None = None
) -> pd.DataFrame:
    """`baseline` is another sample or a period of this one. None is the card's own."""
    card, other = sample.card, baseline.relation if isinstance(baseline, SqlSample) else baseline
    if not card.score_baseline:
        chosen = baseline if isinstance(baseline, SqlSample) else sample
        within = Sql("1 = 1") if chosen is baseline else grouping.within(sample.relation, str(baseline))
        card = _with_deciles(chosen, within)
    step("Counting the rows in each bin")
    relation = sample.relation if bins else replace(sample.relation, outcome=None)
    query = stability_sql(card, relation, grouping, bins=bins, explain=explain, baseline=other)
    frame = grouped_frame(sample.database.fetch(query), grouping)
    if frame.empty:
        warn(
            "There are no rows to monitor"
            + (" outside the baseline period." if isinstance(baseline, str) else ".")
        )
    elif frame["psi"].isna().all():
        raise _empty_baseline()
    return frame


def _empty_baseline() -> DataError:
    return DataError("The baseline has no rows. Choose another table, or a period that the data covers.")


def _with_deciles(sample: SqlSample, chosen: Sql) -> Card:
    """A card that has no score deciles of its own takes those of the `chosen` rows."""
    # They are counted as goods, and the other rows as having no outcome.
    relation = replace(sample.relation, outcome=form("CASE WHEN {0} THEN 0 END", chosen))
    counts = replace(sample, relation=relation).score_counts().scored()
    if not counts.goods.any():
        raise _empty_baseline()
    return sample.card.replace(score_baseline=counts.deciles(sample.card, counts.goods))
