"""A scheduler's pass or fail, with the tables that it rests on."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import pandas as pd

from scoresql.card import Card
from scoresql.card.arguments import takes_card
from scoresql.codegen.periods import Every
from scoresql.data.options import Data, Db, ReadOptions
from scoresql.errors import OptionError, listing, needs
from scoresql.monitoring import summary
from scoresql.monitoring.performance import performance
from scoresql.monitoring.stability import monitor
from scoresql.monitoring.stored import check_scores
from scoresql.sample.definition import TargetValues
from scoresql.support.progress import inform


@dataclass(frozen=True, eq=False)
class Checks:
    """True if no check failed. A table that was not asked for is None."""

    problems: list[str]
    stability: pd.DataFrame | None = None
    bins: pd.DataFrame | None = None
    performance: pd.DataFrame | None = None
    bands: pd.DataFrame | None = None
    stored: pd.DataFrame | None = None

    @property
    def ok(self) -> bool:
        return not self.problems

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return f"Failed: {'; '.join(self.problems)}." if self.problems else "Passed."

    def table(self) -> pd.DataFrame:
        """The bins or the bands if they were asked for, and otherwise the other tables joined into one."""
        for detail in (self.bins, self.bands):
            if detail is not None:
                return detail
        return summary.one_table(self.stability, outcome_count=self.performance, stored_count=self.stored)


@takes_card
def run_checks(
    card: Card,
    data: Data,
    period: str | None = None,
    by: str | None = None,
    *,
    every: Every | None = None,
    latest: bool = False,
    fail_if_shifted: bool = True,
    stored: str | None = None,
    stored_in: Data | None = None,
    key: str | Iterable[str] = (),
    allow_not_stored: bool = False,
    baseline: Data | None = None,
    baseline_period: str | None = None,
    bins: bool = False,
    explain: bool = False,
    target: str | None = None,
    bad_value: TargetValues = None,
    good_value: TargetValues = None,
    bands: bool = False,
    weight: str | None = None,
    db: Db | None = None,
    read: ReadOptions | None = None,
) -> Checks:
    """Run `monitor`, `performance` (given a `target`) and `check_scores` (given `stored`), and pass or fail.

    It fails if the score or a feature has shifted, if there are no rows, or if the column `stored` does not
    hold the card's score on every row; `allow_not_stored` excuses the rows that `stored_in` lacks. `latest`
    checks only the last period. Performance is measured but never fails.
    """
    needs(
        "--target (target=)", target, {"--bands": bands, "--bad-value": bad_value, "--good-value": good_value}
    )
    needs("--stored (stored=)", stored, {"--stored-in": stored_in, "--key": key or None})
    needs("--stored-in (stored_in=)", stored_in, {"--allow-not-stored": allow_not_stored})
    needs("--period (period=)", period, {"--latest": latest})
    if bins and bands:
        raise OptionError("--bins and --bands are different tables. Ask for one at a time.")
    drift = partial(monitor, card, data, period, by, every=every, weight=weight, db=db, read=read)
    has_baseline = card.has_psi_baseline or baseline is not None or baseline_period
    tables = {}
    if fail_if_shifted or (not bins and not bands and (has_baseline or not (target or stored))):
        tables["stability"] = drift(explain=explain, baseline=baseline, baseline_period=baseline_period)
    if bins:
        measure_bins = partial(drift, bins=True, baseline=baseline, baseline_period=baseline_period)
        tables["bins"] = measure_bins(target=target, bad_value=bad_value, good_value=good_value)
    if target:
        measure = partial(performance, card, data, target, period, by, every=every, db=db, read=read)
        tables["bands" if bands else "performance"] = measure(
            bands=bands, bad_value=bad_value, good_value=good_value, weight=weight
        )
    if stored is not None:
        tables["stored"] = check_scores(
            card, data, stored, period, by, every=every, scores=stored_in, key=key, db=db, read=read
        )
    if latest:
        tables = {name: summary.latest(table) for name, table in tables.items()}
    problems = [*_shifts(summary.comparable(tables["stability"], card, by))] if fail_if_shifted else []
    if stored is not None:
        problems += _wrong_scores(tables["stored"], allow_not_stored)
    return Checks(problems, **tables)


def _shifts(stability: pd.DataFrame) -> Iterator[str]:
    rows = stability.sort_values("psi", ascending=False)
    if shifted := list(rows["feature"][rows["status"] == "shifted"].unique()):
        yield f"shifted: {listing(shifted)}"
    elif rows.empty:
        yield "nothing was monitored"


def _wrong_scores(stored: pd.DataFrame, allow_not_stored: bool) -> Iterator[str]:
    compared, wrong, lacking = (int(stored[name].sum()) for name in ("row_count", "mismatches", "not_stored"))
    if wrong:
        yield f"{wrong:,} of {compared:,} stored scores are not what this card gives"
    elif not compared:
        yield "no stored score was found to compare"
    else:
        inform(f"All {compared:,} stored scores are what this card gives.")
    if compared and lacking and not allow_not_stored:
        yield f"{lacking:,} rows have no stored score (if that is expected, pass --allow-not-stored)"
