"""The `monitor` command."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

import scoresql
from scoresql.cli.options import (
    BadValue,
    By,
    CardPath,
    Case,
    Data,
    Db,
    Every,
    OutputFormat,
    Period,
    SqlDialect,
    Weight,
    flag,
    needs,
    option,
    reads_files,
)
from scoresql.cli.printing import Format, chosen_format, print_frame, print_text
from scoresql.data.options import ReadOptions
from scoresql.errors import OptionError, listing
from scoresql.support.progress import inform

if TYPE_CHECKING:
    import pandas as pd

_STYLES = {
    **dict.fromkeys(["psi", "critical_psi", "auc", "gini", "ks", "jeffreys_p", "binomial_p"], ".3f"),
    **dict.fromkeys(["expected_share", "actual_share"], ".1%"),
    **dict.fromkeys(["bad_rate", "mean_pd"], ".2%"),
    **dict.fromkeys(["rows", "bads", "no_outcome", "no_score", "mismatches", "not_stored"], ","),
    "points": "g",
    "shift": "+z.1f",
}
_HEADINGS = {"row_count": "rows", "points_shift": "shift"}
_SHOWN_IF_ANY = ("no_outcome", "no_score", "not_stored")


@dataclass
class _Results:
    stability: pd.DataFrame | None = None
    bins: pd.DataFrame | None = None
    performance: pd.DataFrame | None = None
    bands: pd.DataFrame | None = None
    stored: pd.DataFrame | None = None


@reads_files(dates=True)
def monitor(
    card: CardPath,
    data: Data,
    period: Period = None,
    every: Every = None,
    by: By = None,
    bins: Annotated[bool, flag("--bins", "Show each bin's expected and actual share.")] = False,
    baseline: Annotated[str | None, option("DATA", "Compare with this file or table.")] = None,
    baseline_period: Annotated[str | None, option("FROM[..TO]", "Compare with this part of DATA.")] = None,
    weight: Weight = None,
    db: Db = None,
    dialect: SqlDialect = None,
    case: Case = None,
    format: OutputFormat = None,
    target: Annotated[str | None, option("COL", "The outcome: add AUC, Gini and KS.")] = None,
    bad_value: BadValue = None,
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
    read: ReadOptions | None = None,
) -> None:
    """Measure drift (PSI) in the score and each feature and, given outcomes, performance.

    Example: scoresql monitor card.json applications.parquet --period applied_on --fail-if-shifted
    """
    needs({"--bands": bands, "--bad-value": bad_value}, "--target", target)
    needs({"--stored-in": stored_in, "--key": key}, "--stored", stored)
    needs({"--latest": latest}, "--period", period)
    needs({"--case": case}, "--dialect", dialect)
    if bins and bands:
        raise OptionError("--bins and --bands are different tables. Ask for one at a time.")
    loaded = scoresql.load(card)
    shared: dict[str, Any] = {"period": period, "by": by, "every": every, "db": db}
    against: dict[str, Any] = {"baseline": baseline, "baseline_period": baseline_period, "weight": weight}
    outcome: dict[str, Any] = {"target": target, "bad_value": bad_value, "weight": weight}
    if dialect:
        if latest or fail_if_shifted or stored:
            raise OptionError(
                "--dialect only prints SQL, so it can check nothing. Leave one or the other out."
            )
        if target and (bins or baseline or baseline_period):
            raise OptionError(
                "--dialect prints one query: stability or, with --target, performance. Ask for one."
            )
        shared["case"] = case
        print_text(
            scoresql.performance_sql(loaded, dialect, data, bands=bands, **outcome, **shared)
            if target
            else scoresql.monitor_sql(loaded, dialect, data, bins=bins, **against, **shared)
        )
        return

    from scoresql.monitoring import summary

    shared["read"] = read
    results, readable = _Results(), chosen_format(format) is Format.TABLE
    wants_psi = (
        fail_if_shifted or baseline or baseline_period or loaded.has_psi_baseline or not (target or stored)
    )
    if fail_if_shifted or (wants_psi and not (bins or bands)):
        results.stability = scoresql.monitor(loaded, data, explain=readable, **against, **shared)
    if bins:
        results.bins = scoresql.monitor(loaded, data, bins=True, **against, **shared)
    if bands:
        results.bands = scoresql.performance(loaded, data, bands=True, **outcome, **shared)
    elif target:
        results.performance = scoresql.performance(loaded, data, **outcome, **shared)
    if stored:
        results.stored = scoresql.check_scores(
            loaded, data, stored, scores=stored_in, key=key or (), **shared
        )
    if latest:
        results = _Results(
            *(each if each is None else summary.latest(each) for each in vars(results).values())
        )
    if readable:
        _print_tables(results, by)
    else:
        _print_data(results, format)
    if _failed(results, by, fail_if_shifted):
        raise typer.Exit(1)


def _print_tables(results: _Results, by: str | None) -> None:
    from scoresql.monitoring import summary

    sections = {}
    if results.stability is not None and len(results.stability):
        grouped = bool(summary.group_keys(results.stability))
        title = "Each feature at its worst" if grouped else "Features"
        sections[f"{title}; shift is in points"] = summary.worst_features(
            summary.comparable(results.stability, by)
        )
        if grouped:
            sections["The score"] = summary.score_by_group(results.stability)
    if results.bins is not None:
        sections["Bins, worst feature first"] = summary.worst_bins(results.bins)
    if results.performance is not None:
        sections["Performance"] = summary.labelled(results.performance)
    if results.bands is not None:
        bands = summary.labelled(results.bands).drop(columns="sample_size")
        sections["Bands; a small p says that the PD is too low"] = bands
    if results.stored is not None:
        sections["Stored scores"] = summary.labelled(results.stored)
    for position, (title, table) in enumerate(sections.items()):
        table = table.drop(
            columns=[name for name in _SHOWN_IF_ANY if name in table and not table[name].any()]
        )
        print_text("\n" * bool(position) + title + ":")
        print_frame(table.rename(columns=_HEADINGS), Format.TABLE, _STYLES)


def _print_data(results: _Results, format: Format | None) -> None:
    from scoresql.monitoring import summary

    table = results.bands if results.bins is None else results.bins
    if table is None:
        others = {"outcome_count": results.performance, "stored_count": results.stored}
        table = summary.one_table(results.stability, {k: v for k, v in others.items() if v is not None})
    if "period" in table and table["period"].dtype.kind == "M":
        table = table.assign(period=table["period"].dt.strftime("%Y-%m-%d"))
    print_frame(table, format)


def _failed(results: _Results, by: str | None, fail_if_shifted: bool) -> bool:
    from scoresql.monitoring import summary

    problems = []
    if fail_if_shifted and results.stability is not None:
        rows = summary.comparable(results.stability, by).sort_values("psi", ascending=False)
        if shifted := list(rows["feature"][rows["status"] == "shifted"].unique()):
            problems.append(f"shifted: {listing(shifted)}")
        elif rows.empty:
            problems.append("nothing was monitored")
    if results.stored is not None:
        compared, wrong = (int(results.stored[name].sum()) for name in ("row_count", "mismatches"))
        if wrong:
            problems.append(f"{wrong:,} of {compared:,} stored scores are not what this card gives")
        elif not compared:
            problems.append("no stored score was found to compare")
        else:
            inform(f"All {compared:,} stored scores are what this card gives.")
    if problems:
        inform(f"Failed: {'; '.join(problems)}.")
    return bool(problems)
