"""The committee pack's queries as text, for a scheduler, a view or a dbt model."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from scoresql.card import Card
from scoresql.card.arguments import takes_card
from scoresql.codegen.banding import Banding
from scoresql.codegen.committee import (
    USUAL_MONTHS_ON_BOOK,
    USUAL_STATES,
    Horizon,
    Migration,
    Months,
    RollRates,
    Vintages,
    overrides_query,
)
from scoresql.codegen.dialects import NameCase
from scoresql.codegen.label import History, LabelRules
from scoresql.codegen.periods import Every, Grouping
from scoresql.codegen.relation import Relation
from scoresql.codegen.score_column import ScoreColumn
from scoresql.codegen.writer import Writer
from scoresql.data.options import Db
from scoresql.data.printed import Printing
from scoresql.errors import OptionError
from scoresql.monitoring.compiling import check_request, printed_grouping
from scoresql.sample.decisions import Decisions
from scoresql.sample.definition import Definition, TargetValues
from scoresql.sample.sql import with_sample


def vintages_sql(
    dialect: str,
    accounts: str,
    history: str,
    rules: LabelRules,
    snapshots: str | None = None,
    *,
    card: Card | None = None,
    band: str | None = None,
    every: Months = "month",
    months: int = USUAL_MONTHS_ON_BOOK,
    case: NameCase | None = None,
    db: Db | None = None,
) -> str:
    """One SELECT that gives what `vintages` does. `case` and `db` are as for `to_sql`."""
    query = Vintages(rules, Banding(card, band), Horizon(months, every))
    printing = Printing(Writer(dialect, case), {}, db)
    rules.check_snapshots(bool(snapshots))
    banded = _table(
        printing,
        snapshots or accounts,
        [rules.key, rules.snapshot_date or rules.date, band],
        card and card.score_only,
    )
    arrears = _table(printing, history, [rules.key, rules.month, rules.dpd])
    if snapshots:
        return str(query.sql(_table(printing, accounts, [rules.key, rules.date]), arrears, banded))
    return str(query.sql(banded, arrears, None))


def roll_rates_sql(
    dialect: str,
    history: str,
    key: str,
    *,
    month: str = "month",
    dpd: str = "dpd",
    states: Sequence[int] = USUAL_STATES,
    months: int = 1,
    every: Months | None = None,
    as_of: str | None = None,
    case: NameCase | None = None,
    db: Db | None = None,
) -> str:
    """One SELECT that gives what `roll_rates` does. `case` and `db` are as for `to_sql`."""
    query = RollRates(History(key, month, dpd, as_of), states, Horizon(months, every))
    return str(query.sql(_table(Printing(Writer(dialect, case), {}, db), history, [key, month, dpd])))


def migration_sql(
    dialect: str,
    source: str,
    key: str,
    date: str,
    start: str | None = None,
    end: str | None = None,
    *,
    card: Card | None = None,
    band: str | None = None,
    months: int = 1,
    every: Months | None = None,
    case: NameCase | None = None,
    db: Db | None = None,
) -> str:
    """One SELECT that gives what `migration` does. `case` and `db` are as for `to_sql`."""
    query = Migration(key, date, start, end, Banding(card, band), Horizon(months, every))
    return str(
        query.sql(
            _table(
                Printing(Writer(dialect, case), {}, db), source, [key, date, band], card and card.score_only
            )
        )
    )


@takes_card
def overrides_sql(
    card: Card,
    dialect: str,
    source: str,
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
    case: NameCase | None = None,
    db: Db | None = None,
) -> str:
    """One SELECT that gives what `overrides` does. `case` and `db` are as for `to_sql`."""
    check_request(period, every)
    grouping = printed_grouping(card, source, Grouping(period, by, every or "month"), every, db)
    columns = [decision, target, weight, *grouping.names]
    relation = _table(Printing(Writer(dialect, case), {}, db), source, columns, card)
    declined = Decisions(decision, approved_value, declined_value).declined(relation)
    definition = Definition(target, bad_value, good_value, weight, card)
    return str(overrides_query(card, with_sample(relation, definition), declined, grouping))


def evaluate_sql(
    dialect: str,
    source: str,
    score: str,
    target: str,
    period: str | None = None,
    by: str | None = None,
    *,
    every: Every | None = None,
    cutoffs: bool = False,
    higher_is_riskier: bool = False,
    bad_value: TargetValues = None,
    good_value: TargetValues = None,
    weight: str | None = None,
    case: NameCase | None = None,
    db: Db | None = None,
) -> str:
    """One SELECT that gives what `evaluate` does. `case` and `db` are as for `to_sql`.

    `cutoffs` gives instead the counts from which `evaluate_cutoffs` works: a row for each `cutoff`, with the
    `goods`, `bads` and rows with `no_outcome` that it adds to those approved, and then the `approval_rate`
    and `known_bad_rate` of all who are. A last row with no cut-off holds any rows that have no score.
    """
    check_request(period, every)
    if cutoffs and (period or by):
        raise OptionError("Cut-offs are for all rows together, so they take no --period or --by.")
    grouping = printed_grouping(None, source, Grouping(period, by, every or "month"), every, db)
    relation = _table(Printing(Writer(dialect, case), {}, db), source, [score, target, weight, period, by])
    relation = with_sample(relation, Definition(target, bad_value, good_value, weight))
    column = ScoreColumn(score, higher_is_riskier)
    return str(column.cutoffs_sql(relation) if cutoffs else column.separation_sql(relation, grouping))


def _table(
    printing: Printing, table: str, columns: Iterable[str | None], card: Card | None = None
) -> Relation:
    keep, writer = list(filter(None, columns)), printing.writer
    if card:
        return printing.relation(card, table, keep)
    if printing.db is None:
        return Relation(writer, writer.table(table))
    # Imported here, so that printing SQL with no database does not wait for Arrow and DuckDB.
    from scoresql.data.opening import open_data

    with open_data(table, printing.db) as dataset:
        return replace(dataset.relation({}, keep), writer=writer, sql=writer.table(table))
