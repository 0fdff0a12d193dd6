"""Monitoring and labelling queries as text, for a scheduler or a view."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from scoresql.card import Card
from scoresql.card.arguments import takes_card
from scoresql.codegen.dialects import NameCase
from scoresql.codegen.label import LabelRules, sample_sql
from scoresql.codegen.performance import bands_sql, separation_sql
from scoresql.codegen.periods import Every, Grouping
from scoresql.codegen.relation import Relation
from scoresql.codegen.stability import stability_sql
from scoresql.codegen.writer import Writer
from scoresql.errors import OptionError
from scoresql.results.queries import named_relation
from scoresql.sample.sql import outcome_sql, with_sample


@takes_card
def monitor_sql(
    card: Card,
    dialect: str,
    source: str,
    period: str | None = None,
    by: str | None = None,
    *,
    every: Every | None = None,
    bins: bool = False,
    explain: bool = False,
    baseline: str | None = None,
    baseline_period: str | None = None,
    weight: str | None = None,
    case: NameCase | None = None,
    columns: Mapping[str, str] | None = None,
    db: Any = None,
) -> str:
    """One SELECT that gives what `monitor` does. It reads `source` once, and holds the card's baseline.

    `period` is taken to hold dates or timestamps, unless `every` is "value" or `db` shows otherwise. `case`,
    `columns` and `db` are as for `to_sql`.
    """
    check_request(period, every, baseline, baseline_period)
    writer, grouping = Writer(dialect, case), _grouping(card, source, period, by, every, db)
    shared, columns = [name for name in (by, weight) if name], columns or {}
    relation = named_relation(card, writer, source, [*grouping.names, *shared], columns, db)
    other: Relation | str | None = baseline_period
    if baseline:
        renamed = {name: columns[name] for name in [*card.feature_names, *shared] if name in columns}
        other = with_sample(named_relation(card, writer, baseline, shared, renamed, db), None, weight)
    return str(
        stability_sql(
            card, with_sample(relation, None, weight), grouping, bins=bins, explain=explain, baseline=other
        )
    )


@takes_card
def performance_sql(
    card: Card,
    dialect: str,
    source: str,
    target: str,
    period: str | None = None,
    by: str | None = None,
    *,
    every: Every | None = None,
    bands: bool = False,
    bad_value: object = None,
    weight: str | None = None,
    case: NameCase | None = None,
    columns: Mapping[str, str] | None = None,
    db: Any = None,
) -> str:
    """One SELECT that gives what `performance` does, less the bands' p-values. Options are as for that."""
    check_request(period, every)
    grouping = _grouping(card, source, period, by, every, db)
    keep = [*grouping.names, target, *([weight] if weight else [])]
    relation = named_relation(card, Writer(dialect, case), source, keep, columns or {}, db)
    query = bands_sql if bands else separation_sql
    return str(
        query(card, with_sample(relation, outcome_sql(card, relation, target, bad_value), weight), grouping)
    )


def label_sql(
    dialect: str,
    accounts: str,
    history: str,
    rules: LabelRules,
    snapshots: str | None = None,
    *,
    outcomes: bool = False,
    case: NameCase | None = None,
) -> str:
    """One SELECT that gives what `label` does. `case` is as for `to_sql`."""
    writer = Writer(dialect, case)

    def table(name: str) -> Relation:
        return Relation(writer, writer.table(name))

    tables = table(accounts), table(history), table(snapshots) if snapshots else None
    return str(sample_sql(rules, *tables, "outcomes" if outcomes else "sample"))


def _grouping(
    card: Card, table: str, period: str | None, by: str | None, every: Every | None, db: Any
) -> Grouping:
    if db is None or every or not period:
        return Grouping(period, by, every or "month")
    from scoresql.monitoring.groups import plan_groups
    from scoresql.sources import open_source

    with open_source(table, db) as source:
        return replace(plan_groups(card, source, period, None, every)[0], by=by)


def check_request(
    period: str | None, every: str | None, baseline: Any = None, baseline_period: str | None = None
) -> None:
    if every and not period:
        raise OptionError(f"Grouping by {every} needs the column of dates. Name it with --period (period=).")
    if baseline is not None and baseline_period is not None:
        raise OptionError("Give one baseline: another table, or a period of this one.")
