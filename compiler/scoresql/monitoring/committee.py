"""A credit committee's monthly pack. Each table is one SELECT, and only its counts leave the database."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from scoresql.card import Card
from scoresql.card.arguments import takes_card
from scoresql.codegen.banding import Banding
from scoresql.codegen.committee import (
    NO_BAND,
    NO_RECORD,
    USUAL_MONTHS_ON_BOOK,
    USUAL_STATES,
    Horizon,
    Migration,
    Months,
    RollRates,
    Vintages,
    check_decides,
    overrides_query,
)
from scoresql.codegen.label import History, LabelRules
from scoresql.codegen.periods import Every, Grouping
from scoresql.codegen.relation import Relation
from scoresql.codegen.score_column import ScoreColumn
from scoresql.codegen.writer import form
from scoresql.data.dataset import Dataset, Need, features_of
from scoresql.data.opening import open_data, open_engine, open_on
from scoresql.data.options import Data, Db, ReadOptions
from scoresql.errors import DataError, listing, needs
from scoresql.monitoring.compiling import check_request
from scoresql.monitoring.groups import check_groups, grouped_frame, plan_groups
from scoresql.monitoring.labelling import check_keys, read_history
from scoresql.monitoring.vintage_curves import curve_keys, flat_from, flattening_text
from scoresql.sample.column import column_sample
from scoresql.sample.decisions import Decisions
from scoresql.sample.definition import NO_OUTCOME, Definition, TargetValues, plain_value
from scoresql.sample.rows import sql_sample
from scoresql.sample.sql import target_text
from scoresql.support.names import as_names
from scoresql.support.progress import inform, step, warn
from scoresql.warehouse.database import Database

_MOST_LISTED = 20


def vintages(
    accounts: Data,
    history: Data,
    rules: LabelRules,
    snapshots: Data | None = None,
    *,
    card: Card | None = None,
    band: str | None = None,
    every: Months = "month",
    months: int = USUAL_MONTHS_ON_BOOK,
    db: Db | None = None,
    read: ReadOptions | None = None,
) -> pd.DataFrame:
    """The cumulative bad rate of each cohort and band, by months on book up to `months`.

    The tables and `rules` are those of `label`. Bands are the `card`'s, or the values of the column `band`.
    The columns are `cohort` (its first day), `band` (if any; best first), `months_on_book`, `accounts`,
    `bads` (those that have been bad by then) and `bad_rate`. Months not yet observed have no row.
    `attrs["flat_from"]` is the month at which the curves flatten, or None if they have not.
    """
    query = Vintages(rules, Banding(card, band), Horizon(months, every))
    rules.check_snapshots(snapshots is not None)
    with open_engine(db, read) as engine:
        step("Reading the tables")
        banding = query.banding if snapshots is None else Banding()
        opened = _read_dated(open_on(engine, accounts), rules.key, rules.date, banding)
        arrears, taken = read_history(open_on(engine, history), rules.history), None
        if snapshots is not None:
            taken = _read_dated(open_on(engine, snapshots), rules.key, rules.snapshot_date, query.banding)
        step("Following each cohort")
        check_keys(engine.database, rules, opened, taken)
        frame = _dated_frame(engine.database.fetch(query.sql(opened, arrears, taken)), every)
        total = engine.database.fetch(form("SELECT COUNT(*) AS n FROM {0} AS src", opened.sql))[0][0].as_py()
    if card:
        frame = _in_order(frame, ["band"], query.banding.names)
    frame.attrs["flat_from"] = flat_from(frame)
    _report_vintages(frame, total * (len(as_names(rules.on)) or 1), rules.window)
    return frame


def _read_dated(dataset: Dataset, key: str, date: str | None, banding: Banding) -> Relation:
    """A table of accounts on dates, with what their bands are found from."""
    wanted: dict[str, Need] = features_of(banding.card.score_only) if banding.card else {}
    if banding.column:
        check_groups(dataset, [banding.column])
        wanted[banding.column] = "group"
    wanted = {key: "label", **wanted}
    return dataset.relation({**wanted, date: "date"} if date else wanted)


def _dated_frame(table: pa.Table, every: Months | None) -> pd.DataFrame:
    """Some engines give dates as text."""
    frame = grouped_frame(table, Grouping(every=every or "month"))
    return frame.astype({name: "datetime64[ms]" for name in ("cohort", "period") if name in frame})


def _in_order(frame: pd.DataFrame, columns: list[str], names: Sequence[str]) -> pd.DataFrame:
    """With these columns as ordered categories, so that pandas keeps the bands or states in their order."""
    if not names:
        found = {name for column in columns for name in frame[column]} - {NO_BAND, NO_RECORD}
        numbers = pd.to_numeric(pd.Series(sorted(found), sorted(found)), errors="coerce")
        names = [*numbers.sort_values(kind="stable").index, NO_BAND]
    levels = pd.CategoricalDtype(list(dict.fromkeys([*names, NO_RECORD])), ordered=True)
    return frame.astype(dict.fromkeys(columns, levels))


def _report_vintages(frame: pd.DataFrame, total: int, window: int) -> None:
    if frame.empty:
        warn("No account has any history after its date. Check the keys and the dates.")
        return
    followed = frame.drop_duplicates(curve_keys(frame))["accounts"].sum()
    if followed < total:
        inform(f"{total - followed:,} of {total:,} accounts cannot be followed. `label --outcomes` says why.")
    inform(flattening_text(frame, window))


def roll_rates(
    history: Data,
    key: str,
    *,
    month: str = "month",
    dpd: str = "dpd",
    states: Sequence[int] = USUAL_STATES,
    months: int = 1,
    every: Months | None = None,
    as_of: str | None = None,
    db: Db | None = None,
    read: ReadOptions | None = None,
) -> pd.DataFrame:
    """Where the accounts in each delinquency state stand `months` later, over all the months of the history.

    `states` are the days past due at which each state after `current` starts. The columns are `period` (of
    the earlier month, given `every`), `from_state`, `to_state`, `row_count` and `share` (of the rows in
    `from_state`), mildest first. An account that has no row in the later month goes to "(no record)".
    """
    query = RollRates(History(key, month, dpd, as_of), states, Horizon(months, every))
    with open_data(history, db, read) as dataset:
        relation = read_history(dataset, query.history)
        step("Counting the moves between states")
        table = dataset.engine.database.fetch(query.sql(relation))
    if not table.num_rows:
        warn(f"The history has no two months that are {months} apart. Check the dates and --months.")
    frame = _dated_frame(table, every)
    return _in_order(frame, ["from_state", "to_state"], query.names)


def migration(
    data: Data,
    key: str,
    date: str,
    start: str | None = None,
    end: str | None = None,
    *,
    card: Card | None = None,
    band: str | None = None,
    months: int = 1,
    every: Months | None = None,
    db: Db | None = None,
    read: ReadOptions | None = None,
) -> pd.DataFrame:
    """How accounts moved between the `card`'s bands, or those in the column `band`, from `start` to `end`.

    Each is a day or a period such as "2026-01", in which an account's latest row counts. With neither, every
    month is compared with that `months` later. The columns are `period` (of the earlier month, given
    `every`), `from_band`, `to_band`, `row_count` and `share` (of the rows in `from_band`), best band first.
    An account that has a row on only one of the dates is in "(no record)" on the other.
    """
    query = Migration(key, date, start, end, Banding(card, band), Horizon(months, every))
    with open_data(data, db, read) as dataset:
        relation = _read_dated(dataset, key, date, query.banding)
        step("Counting the moves between bands")
        table = dataset.engine.database.fetch(query.sql(relation))
    if not table.num_rows:
        lacking = f"rows in both {start} and {end}" if start else f"two months that are {months} apart"
        warn(f"The data does not have {lacking}. Check the dates.")
    frame = _dated_frame(table, every)
    return _in_order(frame, ["from_band", "to_band"], query.banding.names)


@takes_card
def overrides(
    card: Card,
    data: Data,
    decision: str,
    target: str | None = None,
    period: str | None = None,
    by: str | None = None,
    *,
    every: Every | None = None,
    approved_value: TargetValues = None,
    declined_value: TargetValues = None,
    bad_value: TargetValues = None,
    good_value: TargetValues = None,
    weight: str | None = None,
    db: Db | None = None,
    read: ReadOptions | None = None,
) -> pd.DataFrame:
    """The lender's decisions, in the column `decision`, against the card's, by `period` and segment `by`.

    The columns are `card_decision` (approve, refer or decline), `actual_decision` (approve, decline or
    other), `override` ("high side" if the card approved a decline, "low side" if it declined an approval),
    `row_count` and `share` (of the rows with that `card_decision`). A `target` adds `outcome_count`, `bads`,
    `bad_rate` and `mean_pd`, all of the rows that have an outcome.
    """
    check_request(period, every)
    check_decides(card)
    needs("--target (target=)", target, {"--bad-value": bad_value, "--good-value": good_value})
    decisions = Decisions(decision, approved_value, declined_value)
    with open_data(data, db, read) as dataset:
        grouping, wanted = plan_groups(card, dataset, period, by, every)
        definition = Definition(target, bad_value, good_value, weight, card)
        wanted = {decision: "stored", **wanted, **features_of(card)}
        sample = sql_sample(card, dataset, definition, wanted, every_row=True)
        step("Comparing the actual decisions with the card's")
        query = overrides_query(card, sample.relation, decisions.declined(sample.relation), grouping)
        frame = grouped_frame(sample.database.fetch(query), grouping)
        _check_decisions(sample.database, sample.relation, decisions, frame)
    return frame


def _check_decisions(database: Database, source: Relation, decisions: Decisions, frame: pd.DataFrame) -> None:
    rows, name = frame.groupby("actual_decision")["row_count"].sum(), decisions.column
    remedy = "Name the values with --approved-value (approved_value=) and --declined-value (declined_value=)."
    if "other" in rows:
        query = source.writer.transpiled(
            "SELECT DISTINCT $text AS x FROM $rows AS src WHERE ($declined) IS NULL LIMIT $most",
            text=target_text(source, name),
            rows=source.sql,
            declined=decisions.declined(source),
            most=_MOST_LISTED,
        )
        others = sorted(
            x for x in database.fetch(query)[0].to_pylist() if x and plain_value(x) not in NO_OUTCOME
        )
        sides = {"approve": decisions.approved_value, "decline": decisions.declined_value}
        # An unknown word may well be the lender's own for a side that has no rows.
        if len(rows) == 1 or (others and any(side not in rows and sides[side] is None for side in sides)):
            raise DataError(
                f"Cannot tell the decisions in {name!r} from {listing(others or [None])}. {remedy}"
            )
        if others:
            inform(f"These values of {name!r} are neither approvals nor declines: {listing(others)}.")
    decided = frame[(frame["card_decision"] != "refer") & (frame["actual_decision"] != "other")]
    if decided["row_count"][decided["override"].notna()].sum() > decided["row_count"].sum() / 2:
        warn(f"Most decisions go against the card, so {name!r} may be read the wrong way round. {remedy}")


def evaluate(
    data: Data,
    score: str,
    target: str,
    period: str | None = None,
    by: str | None = None,
    *,
    every: Every | None = None,
    higher_is_riskier: bool = False,
    bad_value: TargetValues = None,
    good_value: TargetValues = None,
    weight: str | None = None,
    db: Db | None = None,
    read: ReadOptions | None = None,
) -> pd.DataFrame:
    """What `performance` gives, for any model's scores in the column `score`. It needs no card.

    The columns are `period` and `segment` (if asked for), `row_count`, `bads`, `no_outcome`, `no_score`,
    `bad_rate`, `auc`, `gini` and `ks`. The last three are missing where a group lacks goods or bads.
    """
    check_request(period, every)
    column = ScoreColumn(score, higher_is_riskier)
    with open_data(data, db, read) as dataset:
        grouping, wanted = plan_groups(None, dataset, period, by, every)
        relation = column_sample(column, dataset, Definition(target, bad_value, good_value, weight), wanted)
        step("Counting goods and bads at each score")
        frame = grouped_frame(
            dataset.engine.database.fetch(column.separation_sql(relation, grouping)), grouping
        )
    ranked = frame.dropna(subset="auc")
    if len(ranked) and (
        problem := column.direction_problem(np.average(ranked["auc"], weights=ranked["row_count"]))
    ):
        warn(problem)
    return frame
