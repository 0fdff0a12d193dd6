"""The commands of a credit committee's pack: vintages, roll-rates, migration, overrides and evaluate."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import scoresql
from scoresql.cli import options as shared
from scoresql.cli.decide import ApprovalRate, MaxBadRate, print_cutoffs, report_cutoff
from scoresql.cli.delivery import Delivery
from scoresql.cli.monitor import Accounts, AsOf, Dpd, History, Key, Month, Snapshots, label_rules
from scoresql.cli.options import choice, flag, only_prints_sql, option, reads_files, with_options
from scoresql.cli.printing import Format, print_frame, print_text
from scoresql.errors import OptionError

if TYPE_CHECKING:
    import pandas as pd

_BandCard = Annotated[Path | None, option("FILE", "A card, whose bands or else score deciles are used.")]
_BandColumn = Annotated[str | None, option("COL", "Or a column of bands.")]
_MonthsApart = Annotated[int, option("N", "Compare each month with this many later.")]
_EveryStart = Annotated[Any, choice("month|quarter|year", "A table for each such period, not one for all.")]
_SHOWN_MONTHS = 10
_RATES = {"share": ".1%", "bad_rate": ".2%", "mean_pd": ".2%", "auc": ".3f", "gini": ".3f", "ks": ".3f"}


@reads_files(dates=True)
@with_options(rules=label_rules, out=Delivery)
def vintages(
    accounts: Accounts,
    history: History,
    rules: Any,
    snapshots: Snapshots = None,
    card: _BandCard = None,
    band: _BandColumn = None,
    every: Annotated[Any, choice("month|quarter|year", "The length of a cohort.")] = "month",
    months: Annotated[int, option("N", "The most months on book.")] = 60,
    *,
    out: Delivery,
    read: shared.Read = None,
) -> None:
    """Show each cohort's and band's cumulative bad rate by months on book, and where the curves flatten.

    Example: scoresql vintages accounts.csv history.csv --key id --date opened_on --card card.json
    """
    given: dict[str, Any] = {"accounts": accounts, "history": history, "snapshots": snapshots, "rules": rules}
    given |= {"card": card and scoresql.load(card), "band": band, "every": every, "months": months}
    if out.dialect:
        out.sql(scoresql.vintages_sql, **given)
        return
    out.check(accounts, history, snapshots)
    out.table(scoresql.vintages(**given, db=out.db, read=read), _print_vintages)


def _print_vintages(frame: pd.DataFrame) -> None:
    from scoresql.monitoring.vintage_curves import by_band, by_cohort

    last = int(frame["months_on_book"].max())
    step = next(step for step in (1, 2, 3, 6, 12, 24, 60) if last <= step * _SHOWN_MONTHS)
    print_text("Cumulative bad rate, by months on book:")
    for position, curves in enumerate([by_cohort(frame), *([by_band(frame)] if "band" in frame else [])]):
        curves = curves.loc[:, curves.columns.isin([*range(step, last, step), last])]
        if position:
            print_text("")
        print_frame(curves.reset_index(), Format.TABLE, dict.fromkeys(map(str, curves.columns), ".1%"))


@reads_files(dates=True)
@with_options(out=Delivery)
def roll_rates(
    history: History,
    key: Key,
    month: Month = "month",
    dpd: Dpd = "dpd",
    states: Annotated[str, option("DAYS,...", "Where each state after current starts.")] = "1,30,60,90,120",
    months: _MonthsApart = 1,
    every: _EveryStart = None,
    as_of: AsOf = None,
    *,
    out: Delivery,
    read: shared.Read = None,
) -> None:
    """Show how accounts move between delinquency states, which justifies the definition of bad.

    Example: scoresql roll-rates history.csv --key id --months 6
    """
    starts = [int(day) if day.strip().isdecimal() else day for day in states.split(",")]
    given: dict[str, Any] = {"history": history, "key": key, "month": month, "dpd": dpd, "as_of": as_of}
    given |= {"states": starts, "months": months, "every": every}
    if out.dialect:
        out.sql(scoresql.roll_rates_sql, **given)
        return
    out.check(history)
    out.table(scoresql.roll_rates(**given, db=out.db, read=read), _print_transitions)


@reads_files(dates=True)
@with_options(out=Delivery)
def migration(
    data: shared.Data,
    key: Annotated[str, option("COL", "The account's identifier.")],
    date: Annotated[str, option("COL", "The date of each row.")],
    card: _BandCard = None,
    band: _BandColumn = None,
    start: Annotated[str | None, option("DATE", "The earlier day or period.", name="--from")] = None,
    end: Annotated[
        str | None, option("DATE", "The later one. With neither, all months.", name="--to")
    ] = None,
    months: _MonthsApart = 1,
    every: _EveryStart = None,
    *,
    out: Delivery,
    read: shared.Read = None,
) -> None:
    """Show how accounts move between bands from one date to another.

    Example: scoresql migration monthly.csv --key id --date as_at --card card.json --from 2026-01 --to 2026-07
    """
    given: dict[str, Any] = {"key": key, "date": date, "start": start, "end": end, "months": months}
    given |= {"card": card and scoresql.load(card), "band": band, "every": every}
    if out.dialect:
        out.sql(scoresql.migration_sql, source=data, **given)
        return
    out.check(data)
    out.table(scoresql.migration(data, **given, db=out.db, read=read), _print_transitions)


def _print_transitions(frame: pd.DataFrame) -> None:
    from scoresql.monitoring.summary import transition_matrix

    shares, rows = transition_matrix(frame)
    shares.insert(0, "rows", rows, allow_duplicates=True)
    print_text("The share of each row that moves to each column:")
    styles = dict.fromkeys(map(str, shares.columns), ".1%") | {"rows": ","}
    print_frame(shares.reset_index(allow_duplicates=True), Format.TABLE, styles)


@reads_files(dates=True)
@with_options(out=Delivery)
def overrides(
    card: shared.CardPath,
    data: shared.Data,
    decision: Annotated[str, option("COL", "The decision that was actually made.")],
    approved_value: Annotated[
        list[str] | None, option("V", "A value that is an approval. Repeatable.")
    ] = None,
    declined_value: Annotated[list[str] | None, option("V", "A value that is a decline. Repeatable.")] = None,
    target: Annotated[str | None, option("COL", "The later outcome: add bad rates.")] = None,
    bad_value: shared.BadValue = None,
    good_value: shared.GoodValue = None,
    period: shared.Period = None,
    every: shared.Every = None,
    by: shared.By = None,
    weight: shared.Weight = None,
    *,
    out: Delivery,
    read: shared.Read = None,
) -> None:
    """Count the actual decisions that went against the card's, high side and low side, with their bad rates.

    Example: scoresql overrides card.json applications.csv --decision status --target bad
    """
    given: dict[str, Any] = {"card": scoresql.load(card), "decision": decision, "target": target}
    given |= {"approved_value": approved_value, "declined_value": declined_value, "weight": weight}
    given |= {"bad_value": bad_value, "good_value": good_value, "period": period, "every": every, "by": by}
    if out.dialect:
        out.sql(scoresql.overrides_sql, source=data, **given)
        return
    out.check(data)
    title = "Decisions; share is of the rows with the same card decision"
    out.table(scoresql.overrides(data=data, **given, db=out.db, read=read), partial(_print_groups, title))


@reads_files(dates=True)
@with_options(out=Delivery)
def evaluate(
    data: shared.Data,
    score: Annotated[str, option("COL", "Any model's score.")],
    target: shared.Target,
    higher_is_riskier: Annotated[bool, flag("--higher-is-riskier", "The score is a PD or the like.")] = False,
    period: shared.Period = None,
    every: shared.Every = None,
    by: shared.By = None,
    cutoffs: Annotated[bool, flag("--cutoffs", "Show what each cut-off approves instead.")] = False,
    approval_rate: ApprovalRate = None,
    max_bad_rate: MaxBadRate = None,
    cost_ratio: shared.CostRatio = None,
    bad_value: shared.BadValue = None,
    good_value: shared.GoodValue = None,
    weight: shared.Weight = None,
    *,
    out: Delivery,
    read: shared.Read = None,
) -> None:
    """Measure the AUC, Gini and KS of a score column, or choose its cut-off. It needs no card.

    Example: scoresql evaluate loans.csv --score pd --higher-is-riskier --target bad --period applied_on
    """
    given: dict[str, Any] = {"score": score, "target": target, "higher_is_riskier": higher_is_riskier}
    given |= {"bad_value": bad_value, "good_value": good_value, "weight": weight}
    groups: dict[str, Any] = {"period": period, "every": every, "by": by}
    aims: dict[str, Any] = {
        "approval_rate": approval_rate,
        "max_bad_rate": max_bad_rate,
        "cost_ratio": cost_ratio,
    }
    chosen = {"--" + name.replace("_", "-"): value is not None for name, value in aims.items()}
    if out.dialect:
        only_prints_sql(chosen)
        out.sql(scoresql.evaluate_sql, source=data, cutoffs=cutoffs, **given, **groups)
        return
    out.check(data)
    given |= {"db": out.db, "read": read}
    if not (cutoffs or any(chosen.values())):
        out.table(scoresql.evaluate(data, **given, **groups), partial(_print_groups, "Performance"))
        return
    if any(groups.values()):
        raise OptionError("Cut-offs are for all rows together, so they take no --period, --every or --by.")
    table = scoresql.evaluate_cutoffs(data, **given, **aims)
    out.table(table, print_cutoffs)
    report_cutoff(table, "up to" if higher_is_riskier else "from")


def _print_groups(title: str, frame: pd.DataFrame) -> None:
    from scoresql.monitoring.summary import labelled

    headings = {"card_decision": "card", "actual_decision": "actual", "outcome_count": "outcomes"}
    table = labelled(frame).rename(columns=headings | {"row_count": "rows"})
    counts = [name for name in ("rows", "outcomes", "bads", "no_outcome", "no_score") if name in table]
    print_text(f"{title}:")
    print_frame(table, Format.TABLE, _RATES | dict.fromkeys(counts, ","))
