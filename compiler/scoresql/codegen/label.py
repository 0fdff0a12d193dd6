"""How accounts and their monthly days past due are read, and the query that makes a sample of them."""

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

MOST_MONTHS = 600
MOST_DAYS = 10_000
_INDETERMINATE_DPD = 30


def check_whole(name: str, value: object, least: int, most: int) -> None:
    if value not in range(least, int(most) + 1):
        raise OptionError(f"{name} cannot be {value!r}. Give a whole number from {least} to {most}.")


@dataclass(frozen=True)
class History:
    """The columns of a history, and the day up to which it is complete, as in `LabelRules`."""

    key: str
    month: str
    dpd: str
    as_of: str | None

    @property
    def last_month(self) -> int | None:
        """The number of the last month that had ended on the day `as_of`."""
        if not self.as_of:
            return None
        next_day = days(self.as_of)[1] + timedelta(1)
        return next_day.year * 12 + next_day.month - 1

    def columns(self, source: Relation, times: bool = False) -> list[Selected]:
        """`times` gives each row's time, `seen_at`, in place of its `month_number`, which takes longer."""
        writer = source.writer
        dpd = writer.transpiled(NUMBER, column=source.column(self.dpd))
        time = utc_time(source, self.month)
        month = Selected(writer.transpiled(MONTH_NUMBER, x=time), Sql("month_number"))
        return [
            Selected(source.column(self.key), Sql("account_key")),
            Selected(time, Sql("seen_at")) if times else month,
            # NaN would count as the worst arrears of all.
            Selected(form("CASE WHEN {0} THEN {1} END", writer.is_number(dpd), dpd), Sql("days_late")),
        ]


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
        check_whole("bad_dpd", self.bad_dpd, 1, MOST_DAYS)
        check_whole("indeterminate_dpd", self.good_below, 1, self.bad_dpd)
        check_whole("window", self.window, 1, MOST_MONTHS)
        check_whole("lookback", self.lookback, 0, MOST_MONTHS)
        for day in [*as_names(self.on), *([self.as_of] if self.as_of else [])]:
            days(day)

    @property
    def history(self) -> History:
        return History(self.key, self.month, self.dpd, self.as_of)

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


def history_context(
    rules: LabelRules, accounts: Relation, history: Relation, snapshots: Relation | None
) -> dict[str, object]:
    """What the template `history` needs."""
    rules.check_snapshots(bool(snapshots))
    writer = accounts.writer
    fixed = [
        {"fixed_date": date_sql(day, writer)} for day in sorted({days(d)[1] for d in as_names(rules.on)})
    ]
    return {
        "writer": writer,
        "rules": rules,
        "accounts": accounts,
        "history": history,
        "snapshots": snapshots,
        "fixed_dates": fixed and constants_sql(fixed, writer),
        "observed_at": (
            utc_time(accounts, rules.date)
            if rules.date
            else writer.transpiled(UTC_TIME, time=Sql("fixed_date"))
        ),
        "observed_month": writer.transpiled(MONTH_NUMBER, x=Sql("o.observed_at")),
        "snapshot_at": snapshots and utc_time(snapshots, str(rules.snapshot_date)),
        "oldest": writer.transpiled(MONTHS_BEFORE, x=Sql("o.observed_at"), months=int(rules.lookback)),
        # An application's opening month is part of its performance window.
        "window_start": int(rules.kind != "application"),
        "bad_dpd": int(rules.bad_dpd),
        "window": int(rules.window),
    }


def sample_sql(
    rules: LabelRules,
    accounts: Relation,
    history: Relation,
    snapshots: Relation | None,
    view: View = "sample",
) -> Sql:
    """The goods and bads with their features, or each observation's outcome, or the outcomes' counts."""
    writer = accounts.writer
    return render(
        "label",
        **history_context(rules, accounts, history, snapshots),
        view=view,
        day=lambda time: writer.transpiled(PERIOD_STARTS["day"], x=Sql(time)),
        kept=[Selected(accounts.column(name), writer.output(name)) for name in rules.kept],
        all_columns=rules.carries_all(bool(snapshots)),
        good_below=int(rules.good_below),
    )
