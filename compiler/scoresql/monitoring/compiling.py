"""Monitoring and labelling queries as text, for a scheduler or a view."""

from collections.abc import Mapping
from dataclasses import replace

from scoresql.card import Card
from scoresql.card.arguments import takes_card
from scoresql.card.expressions.tree import Node
from scoresql.codegen.dialects import NameCase
from scoresql.codegen.label import LabelRules, sample_sql
from scoresql.codegen.packs import SEGMENT
from scoresql.codegen.performance import bands_sql, separation_sql
from scoresql.codegen.periods import Every, Grouping
from scoresql.codegen.relation import Relation
from scoresql.codegen.stability import stability_sql
from scoresql.codegen.writer import Sql, Writer
from scoresql.data.options import Db
from scoresql.data.printed import Printing
from scoresql.errors import OptionError, listing, needs
from scoresql.sample.definition import Definition, TargetValues
from scoresql.sample.exclusions import Exclusion, recorded_exclusions, without, without_outcomes
from scoresql.sample.sql import with_sample
from scoresql.support.names import folded
from scoresql.support.progress import inform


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
    relation = without_outcomes(*_relation(card, printing, source, grouping.names, outcomes))
    other: Relation | str | None = baseline_period
    if baseline:
        shared = {name: own for name, own in printing.columns.items() if name != period or name == by}
        other = _relation(card, replace(printing, columns=shared), baseline, [by] if by else [], definition)[
            0
        ]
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
    relation = without(*_relation(card, printing, source, grouping.names, definition))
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
) -> tuple[Relation, list[Sql]]:
    """The rows, and a flag for each exclusion that applies to their outcomes."""
    exclusions = _exclusions(card, printing, table) if definition.target else []
    keep = [*groups, *filter(None, [definition.target, definition.weight])]
    keep += [column for each in exclusions for column in each.columns]
    unread = card.needs.keys() - card.score_only.needs.keys() - set(keep)
    columns = {name: column for name, column in printing.columns.items() if name not in unread}
    relation = replace(printing, columns=columns).relation(card.score_only, table, keep)
    return with_sample(relation, definition), [each.flag(relation) for each in exclusions]


def _exclusions(card: Card, printing: Printing, table: str) -> list[Exclusion]:
    """Printed SQL is for later data. With no database to look in, the table is taken to have every column."""
    exclusions = [each for each in recorded_exclusions(card) if not each.is_window]
    if exclusions and printing.db is not None:
        from scoresql.data.opening import open_data

        with open_data(table, printing.db) as dataset:
            names = [*dataset.names, *printing.columns]
        exclusions = [each for each in exclusions if each.is_readable_in(names)]
    if exclusions:
        inform(f"The SQL applies these of the card's exclusions: {listing([e.name for e in exclusions])}.")
    return exclusions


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


def set_by_groups(card: Card, by: str | None) -> list[str]:
    """The features that depend on the column `by`. Within its groups, their PSI is no drift."""
    formulas, name = card.formulas, folded(by or "")

    def reads_it(nodes: list[Node], derived: list[str]) -> bool:
        return name in map(folded, formulas.scope.reads(nodes, derived).columns)

    titles = [f.title for f in card.features if folded(f.name) == name or reads_it([], [f.name])]
    return titles + [SEGMENT] * bool(card.segments and (name == "segment" or reads_it(formulas.segments, [])))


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
