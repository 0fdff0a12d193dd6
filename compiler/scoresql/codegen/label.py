"""The query that builds a development sample from accounts and their monthly days past due."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal, get_args

from scoresql.codegen.constants import constants_sql
from scoresql.codegen.dialects import MONTH_NUMBER, MONTHS_BEFORE, NUMBER, PERIOD_STARTS, UTC_TIME
from scoresql.codegen.periods import date_sql, days, utc_time
from scoresql.codegen.relation import Relation
from scoresql.codegen.steps import Selected
from scoresql.codegen.writer import Sql, form, render
from scoresql.errors import OptionError, suggestion
from scoresql.support.names import as_names

CardKind = Literal["application", "behaviour", "collection"]
View = Literal["sample", "outcomes", "counts"]

_MOST_MONTHS = 600
_MOST_DAYS = 10_000
_INDETERMINATE_DPD = 30


@dataclass(frozen=True, kw_only=True)
class LabelRules:
    """What makes an account good or bad, and which columns say so."""

    key: str
    """The account's identifier, under this name in every table."""
    date: str | None = None
    """The accounts' column of opening dates or, for behaviour and collection cards, observation dates."""
    on: str | Sequence[str] = ()
    """Dates on which every account is observed, in place of `date`. A month stands for its last day."""
    kind: CardKind = "application"
    month: str = "month"
    """The history's column of dates, of which only the month counts."""
    dpd: str = "dpd"
    bad_dpd: int = 90
    """An account that reaches this many days past due within the window is bad."""
    indeterminate_dpd: int | None = None
    """One that reaches only this many is neither good nor bad. None is 30; `bad_dpd` leaves none out."""
    window: int = 12
    """The performance window: this many calendar months after that of the date."""
    as_of: str | None = None
    """The day up to which the history is complete. None is the end of its last month."""
    snapshot_date: str | None = None
    lookback: int = 12
    """The observation window: a snapshot may be this many months older than the date, and never later."""
    keep: str | Sequence[str] = ()
    """The accounts' columns to carry. With none named, no snapshots and no `on`, all are carried."""

    def __post_init__(self) -> None:
        if self.kind not in get_args(CardKind):
            raise OptionError(f"There is no kind {self.kind!r}. {suggestion(self.kind, get_args(CardKind))}")
        if bool(self.date) == bool(self.on):
            raise OptionError("Name the column of dates with --date (date=), or fixed dates with --on (on=).")
        if self.on and self.kind == "application":
            raise OptionError(
                "An application is judged from its own opening date. Name that with --date (date=), "
                "or choose --kind (kind=) behaviour or collection."
            )
        limits = {
            "bad_dpd": (self.bad_dpd, 1, _MOST_DAYS),
            "indeterminate_dpd": (self.good_below, 1, self.bad_dpd),
            "window": (self.window, 1, _MOST_MONTHS),
            "lookback": (self.lookback, 0, _MOST_MONTHS),
        }
        for name, (value, least, most) in limits.items():
            if value not in range(least, int(most) + 1):
                raise OptionError(f"{name} cannot be {value!r}. Give a whole number from {least} to {most}.")
        for day in [*as_names(self.on), *([self.as_of] if self.as_of else [])]:
            days(day)

    @property
    def good_below(self) -> int:
        return (
            min(_INDETERMINATE_DPD, self.bad_dpd)
            if self.indeterminate_dpd is None
            else self.indeterminate_dpd
        )

    @property
    def kept(self) -> list[str]:
        return [name for name in as_names(self.keep) if name.casefold() != self.key.casefold()]

    def carries_all(self, snapshots: bool) -> bool:
        # On a past date, an account's present columns would give its future away.
        return not (snapshots or self.keep or self.on)

    def check_snapshots(self, snapshots: bool) -> None:
        if snapshots != bool(self.snapshot_date):
            raise OptionError(
                "Snapshots need both their table, --snapshots (snapshots=), "
                "and its column of dates, --snapshot-date (snapshot_date=)."
            )


def sample_sql(
    rules: LabelRules,
    accounts: Relation,
    history: Relation,
    snapshots: Relation | None,
    view: View = "sample",
) -> Sql:
    """The goods and bads with their features, or each observation's outcome, or the outcomes' counts."""
    rules.check_snapshots(bool(snapshots))
    writer = accounts.writer
    fixed = sorted({days(day)[1] for day in as_names(rules.on)})
    observed_at = (
        utc_time(accounts, rules.date) if rules.date else writer.transpiled(UTC_TIME, time=Sql("fixed_date"))
    )
    dpd = writer.transpiled(NUMBER, column=history.column(rules.dpd))
    last_month = None
    if rules.as_of:
        next_day = days(rules.as_of)[1] + timedelta(1)
        last_month = next_day.year * 12 + next_day.month - 1
    return render(
        "label",
        writer=writer,
        rules=rules,
        view=view,
        accounts=accounts,
        history=history,
        snapshots=snapshots,
        fixed_dates=fixed and constants_sql([{"fixed_date": date_sql(day, writer)} for day in fixed], writer),
        observed_at=observed_at,
        observed_month=writer.transpiled(MONTH_NUMBER, x=Sql("o.observed_at")),
        history_month=writer.transpiled(MONTH_NUMBER, x=utc_time(history, rules.month)),
        # NaN would count as the worst arrears of all.
        dpd=form("CASE WHEN {0} THEN {1} END", writer.is_number(dpd), dpd),
        last_month=last_month,
        snapshot_at=snapshots and utc_time(snapshots, str(rules.snapshot_date)),
        oldest=writer.transpiled(MONTHS_BEFORE, x=Sql("o.observed_at"), months=int(rules.lookback)),
        day=lambda time: writer.transpiled(PERIOD_STARTS["day"], x=Sql(time)),
        kept=[Selected(accounts.column(name), writer.output(name)) for name in rules.kept],
        all_columns=rules.carries_all(bool(snapshots)),
        bad_dpd=int(rules.bad_dpd),
        good_below=int(rules.good_below),
        window=int(rules.window),
    )
