"""Monitoring and labelling queries as text, for a scheduler or a view."""

from collections.abc import Mapping
from dataclasses import replace

from scoresql.card import Card
from scoresql.card.arguments import takes_card
from scoresql.codegen.dialects import NameCase
from scoresql.codegen.label import LabelRules, sample_sql
from scoresql.codegen.performance import bands_sql, separation_sql
from scoresql.codegen.periods import Every, Grouping
from scoresql.codegen.relation import Relation
from scoresql.codegen.stability import stability_sql
from scoresql.codegen.writer import Writer
from scoresql.data.options import Db
from scoresql.data.printed import Printing
from scoresql.errors import OptionError, needs
from scoresql.sample.definition import Definition, TargetValues
from scoresql.sample.sql import with_sample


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
    target: str | None = None,
    bad_value: TargetValues = None,
    good_value: TargetValues = None,
    weight: str | None = None,
    case: NameCase | None = None,
    columns: Mapping[str, str] | None = None,
    db: Db | None = None,
) -> str:
    """One SELECT that gives what `monitor` does. It reads `source` once, and holds the card's baseline.

    `period` is taken to hold dates or timestamps, unless `every` is "value" or `db` shows otherwise. `case`,
    `columns` and `db` are as for `to_sql`.
    """
    check_request(period, every, baseline, baseline_period)
    check_bin_target(bins, target, bad_value, good_value)
    printing, definition = Printing(Writer(dialect, case), columns or {}, db), Definition(weight=weight)
    grouping = printed_grouping(card, source, Grouping(period, by, every or "month"), every, db)
    outcomes = Definition(target, bad_value, good_value, weight, card)
    relation = _relation(card, printing, source, grouping.names, outcomes)
    other: Relation | str | None = baseline_period
    if baseline:
        shared = {name: own for name, own in printing.columns.items() if name != period or name == by}
        other = _relation(card, replace(printing, columns=shared), baseline, [by] if by else [], definition)
    return str(stability_sql(card, relation, grouping, bins=bins, explain=explain, baseline=other))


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
    bad_value: TargetValues = None,
    good_value: TargetValues = None,
    weight: str | None = None,
    case: NameCase | None = None,
    columns: Mapping[str, str] | None = None,
    db: Db | None = None,
) -> str:
    """One SELECT that gives what `performance` does, less the bands' p-values. Options are as for that."""
    check_request(period, every)
    printing = Printing(Writer(dialect, case), columns or {}, db)
    grouping = printed_grouping(card, source, Grouping(period, by, every or "month"), every, db)
    definition = Definition(target, bad_value, good_value, weight, card)
    relation = _relation(card, printing, source, grouping.names, definition)
    return str((bands_sql if bands else separation_sql)(card, relation, grouping))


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


def _relation(
    card: Card, printing: Printing, table: str, groups: list[str], definition: Definition
) -> Relation:
    keep = [*groups, *filter(None, [definition.target, definition.weight])]
    return with_sample(printing.relation(card, table, keep), definition)


def printed_grouping(
    card: Card | None, table: str, assumed: Grouping, every: Every | None, db: Db | None
) -> Grouping:
    if db is None or every or not assumed.period:
        return assumed
    from scoresql.data.opening import open_data
    from scoresql.monitoring.groups import can_cast, plan_groups

    with open_data(table, db) as dataset:
        grouping = replace(plan_groups(card, dataset, assumed.period, None, every)[0], by=assumed.by)
        # Printed SQL only casts the column.
        return grouping if can_cast(dataset, assumed.period) else replace(grouping, every="value")


def check_bin_target(bins: bool, target: str | None, bad_value: object, good_value: object) -> None:
    needs("--target (target=)", target, {"--bad-value": bad_value, "--good-value": good_value})
    if target and not bins:
        raise OptionError(
            "A target gives each bin's bad rate, so add bins=True. For Gini, use `performance`."
        )


def check_request(
    period: str | None, every: str | None, baseline: object = None, baseline_period: str | None = None
) -> None:
    if every and not period:
        raise OptionError(f"Grouping by {every} needs the column of dates. Name it with --period (period=).")
    if baseline is not None and baseline_period is not None:
        raise OptionError("Give one baseline: another table, or a period of this one.")
