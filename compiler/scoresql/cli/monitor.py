"""The commands that follow accounts over time: monitor, report and label."""

from __future__ import annotations

import dataclasses
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import scoresql
from scoresql.cli import options as shared
from scoresql.cli.delivery import Delivery
from scoresql.cli.options import (
    argument,
    choice,
    flag,
    only_prints_sql,
    option,
    output_option,
    reads_files,
    with_options,
)
from scoresql.cli.printing import Format, print_frame, print_rows, print_text
from scoresql.errors import OptionError, needs
from scoresql.support.progress import inform

if TYPE_CHECKING:
    from scoresql.card import Card
    from scoresql.monitoring.checks import Checks

Accounts = Annotated[str, argument("ACCOUNTS", "A file or table of accounts.")]
History = Annotated[str, argument("HISTORY", "Days past due, by account and month.")]
Snapshots = Annotated[str | None, option("DATA", "Features by account and date.")]
Key = Annotated[str, option("COL", "The account's identifier, in every table.")]
Month = Annotated[str, option("COL", "The history's month.")]
Dpd = Annotated[str, option("COL", "The history's days past due.")]
AsOf = Annotated[str | None, option("DATE", "The day to which the history is complete.")]

_STYLES = {
    **dict.fromkeys(["psi", "critical_psi", "auc", "gini", "ks", "jeffreys_p", "binomial_p"], ".3f"),
    **dict.fromkeys(["expected_share", "actual_share"], ".1%"),
    **dict.fromkeys(["bad_rate", "mean_pd"], ".2%"),
    **dict.fromkeys(["rows", "outcomes", "bads", "no_outcome", "no_score", "mismatches", "not_stored"], ","),
    "points": "g",
    "shift": "+z.1f",
}
_HEADINGS = {"row_count": "rows", "points_shift": "shift", "outcome_count": "outcomes"}
_SHOWN_IF_ANY = ("no_outcome", "no_score", "not_stored")


@reads_files(dates=True)
@with_options(out=Delivery)
def monitor(
    card: shared.CardPath,
    data: shared.Data,
    period: shared.Period = None,
    every: shared.Every = None,
    by: shared.By = None,
    bins: Annotated[bool, flag("--bins", "Show each bin's shares and, with --target, its bad rate.")] = False,
    baseline: Annotated[str | None, option("DATA", "Compare with this file or table.")] = None,
    baseline_period: Annotated[str | None, option("FROM[..TO]", "Compare with this part of DATA.")] = None,
    weight: shared.Weight = None,
    *,
    out: Delivery,
    target: Annotated[str | None, option("COL", "The outcome: add AUC, Gini and KS.")] = None,
    bad_value: shared.BadValue = None,
    good_value: shared.GoodValue = None,
    bands: Annotated[bool, flag("--bands", "Test each band's PD against its bad rate.")] = False,
    latest: Annotated[
        bool, flag("--latest", "Only the last period, or enough for 100 rows.", "Checks")
    ] = False,
    fail_if_shifted: Annotated[
        bool, flag("--fail-if-shifted", "Exit 1 on a shift, or no rows.", "Checks")
    ] = False,
    stored: Annotated[
        str | None, option("COL", "Exit 1 unless this holds the card's score.", "Checks")
    ] = None,
    stored_in: Annotated[str | None, option("DATA", "Where --stored is, if not in DATA.", "Checks")] = None,
    key: Annotated[list[str] | None, option("COL", "Matches rows with --stored-in.", "Checks")] = None,
    allow_not_stored: Annotated[
        bool, flag("--allow-not-stored", "Excuse the rows that --stored-in lacks.", "Checks")
    ] = False,
    read: shared.Read = None,
) -> None:
    """Measure drift (PSI) in the score and each feature and, given outcomes, performance.

    Example: scoresql monitor card.json applications.parquet --period applied_on --fail-if-shifted
    """
    loaded = scoresql.load(card)
    if out.dialect:
        only_prints_sql({"--latest": latest, "--fail-if-shifted": fail_if_shifted, "--stored": stored})
        only_prints_sql({"--stored-in": stored_in, "--key": key, "--allow-not-stored": allow_not_stored})
        needs("--target", target, {"--bands": bands, "--bad-value": bad_value, "--good-value": good_value})
        given: dict[str, Any] = {"card": loaded, "source": data, "period": period, "by": by, "every": every}
        given |= {"weight": weight, "target": target, "bad_value": bad_value, "good_value": good_value}
        if (bins and not bands) or not target:
            out.sql(
                scoresql.monitor_sql, bins=bins, baseline=baseline, baseline_period=baseline_period, **given
            )
        elif bins or baseline or baseline_period:
            raise OptionError(
                "--dialect prints one query: stability or, with --target, performance. Ask for one."
            )
        else:
            out.sql(scoresql.performance_sql, bands=bands, **given)
        return
    out.check(data, baseline, stored_in)
    checks = scoresql.run_checks(
        loaded,
        data,
        period,
        by,
        every=every,
        latest=latest,
        fail_if_shifted=fail_if_shifted,
        stored=stored,
        stored_in=stored_in,
        key=key or (),
        allow_not_stored=allow_not_stored,
        baseline=baseline,
        baseline_period=baseline_period,
        bins=bins,
        explain=out.is_readable,
        target=target,
        bad_value=bad_value,
        good_value=good_value,
        bands=bands,
        weight=weight,
        db=out.db,
        read=read,
    )
    if out.is_readable:
        _print_tables(checks, loaded, by)
    else:
        out.rows(checks.table())
    if not checks:
        inform(str(checks))
        raise typer.Exit(1)


def _print_tables(checks: Checks, card: Card, by: str | None) -> None:
    from scoresql.monitoring import summary

    sections = {}
    if checks.stability is not None and len(checks.stability):
        grouped = bool(summary.group_keys(checks.stability))
        title = "Each feature at its worst" if grouped else "Features"
        sections[f"{title}; shift is in points"] = summary.worst_features(
            summary.comparable(checks.stability, card, by)
        )
        if grouped:
            sections["The score"] = summary.score_by_group(checks.stability)
    if checks.bins is not None:
        sections["Bins, worst feature first"] = summary.worst_bins(checks.bins)
    if checks.performance is not None:
        sections["Performance"] = summary.labelled(checks.performance)
    if checks.bands is not None:
        bands = summary.labelled(checks.bands).drop(columns="sample_size")
        sections["Bands; a small p says that the PD is too low"] = bands
    if checks.stored is not None:
        sections["Stored scores"] = summary.labelled(checks.stored)
    for position, (title, table) in enumerate(sections.items()):
        table = table.drop(
            columns=[name for name in _SHOWN_IF_ANY if name in table and not table[name].any()]
        )
        print_text("\n" * bool(position) + title + ":")
        print_frame(table.rename(columns=_HEADINGS), Format.TABLE, _STYLES)


@reads_files(dates=True)
def report(
    card: shared.CardPath,
    data: shared.Data,
    output: Annotated[Path, output_option("An .html file.")],
    target: Annotated[str | None, option("COL", "The outcome, if not the card's own.")] = None,
    period: shared.Period = None,
    every: shared.Every = None,
    age: Annotated[str | None, option("FEATURE", "Check the US rule for applicants of 62 and over.")] = None,
    fairness: Annotated[list[str] | None, option("COL", "A column of groups to compare. Repeatable.")] = None,
    pack: Annotated[
        list[Path] | None,
        option("FILE", "What vintages, roll-rates, migration, overrides or evaluate wrote. Repeatable."),
    ] = None,
    bad_value: shared.BadValue = None,
    good_value: shared.GoodValue = None,
    weight: shared.Weight = None,
    db: shared.Db = None,
    replace: shared.Replace = False,
    read: shared.Read = None,
) -> None:
    """Write a validation report as one HTML file that works offline and holds no applicant's row.

    Example: scoresql report card.json loans.csv --target bad --period applied_on -o report.html
    """
    from scoresql.reporting.report import check_report_path

    check_report_path(output, replace)
    loaded = scoresql.load(card)
    result = scoresql.report(
        loaded,
        data,
        target,
        period=period,
        every=every,
        age=age,
        fairness=fairness or (),
        pack=pack or (),
        bad_value=bad_value,
        good_value=good_value,
        weight=weight,
        db=db,
        read=read,
    )
    result.save(output, replace)
    for finding in result.findings:
        inform(f"[{finding.severity}] {finding}")
    inform(f"Wrote {output}.")


def label_rules(
    key: Key,
    date: Annotated[str | None, option("COL", "The accounts' opening or observation date.")] = None,
    on: Annotated[list[str] | None, option("DATE", "Observe every account on this date. Repeatable.")] = None,
    kind: Annotated[Any, choice("application|behaviour|collection", "The kind of card.")] = "application",
    month: Month = "month",
    dpd: Dpd = "dpd",
    bad_dpd: Annotated[int, option("DAYS", "Reaching this is bad.")] = 90,
    window: Annotated[int, option("MONTHS", "The performance window.")] = 12,
    as_of: AsOf = None,
    snapshot_date: Annotated[str | None, option("COL", "When each snapshot was taken.")] = None,
    lookback: Annotated[int, option("MONTHS", "How old a snapshot may be.")] = 12,
) -> Any:
    """The options that `label` and `vintages` share."""
    return scoresql.LabelRules(
        key=key,
        date=date,
        on=on or (),
        kind=kind,
        month=month,
        dpd=dpd,
        bad_dpd=bad_dpd,
        window=window,
        as_of=as_of,
        snapshot_date=snapshot_date,
        lookback=lookback,
    )


@reads_files(dates=True)
@with_options(rules=label_rules)
def label(
    accounts: Accounts,
    history: History,
    rules: Any,
    snapshots: Snapshots = None,
    indeterminate_dpd: Annotated[
        int | None, option("DAYS", "Reaching only this is left out. Default: 30.")
    ] = None,
    keep: shared.Keep = None,
    outcomes: Annotated[bool, flag("--outcomes", "List what became of every account instead.")] = False,
    output: shared.RowsFile = None,
    into: shared.Into = None,
    replace: shared.Replace = False,
    db: shared.Db = None,
    dialect: shared.SqlDialect = None,
    case: shared.Case = None,
    read: shared.Read = None,
) -> None:
    """Build a development sample of good and bad accounts, ready for train.

    Example: scoresql label accounts.csv history.csv --key id --date opened_on -o sample.parquet
    """
    needs("--dialect", dialect, {"--case": case})
    rules = dataclasses.replace(rules, keep=keep or (), indeterminate_dpd=indeterminate_dpd)
    tables = accounts, history, rules, snapshots
    if dialect:
        only_prints_sql({"-o": output, "--into": into})
        print_text(scoresql.label_sql(dialect, *tables, outcomes=outcomes, case=case))
        return
    write = partial(scoresql.write_labels, *tables, outcomes=outcomes, db=db, read=read)
    if output or into:
        write(output=output, into=into, replace=replace)
        inform(f"Wrote {output or into}.")
    else:
        print_rows(lambda path: write(output=path), [rules.key])
