"""The queries of a credit committee's pack: vintages, roll rates, migration and overrides."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal, get_args

from scoresql.card import Card
from scoresql.card.policy import DECISIONS
from scoresql.codegen.banding import Banding, Levels, band_number, result, scored
from scoresql.codegen.constants import constants_sql
from scoresql.codegen.dialects import MONTH_NUMBER, PERIOD_STARTS, UTC_TIME
from scoresql.codegen.label import MOST_DAYS, MOST_MONTHS, History, LabelRules, check_whole, history_context
from scoresql.codegen.periods import Grouping, days, utc_time
from scoresql.codegen.relation import Relation
from scoresql.codegen.steps import Selected
from scoresql.codegen.writer import Sql, Writer, form, joined, render
from scoresql.errors import CardError, OptionError, listing

Months = Literal["month", "quarter", "year"]
"""A period of whole months."""

USUAL_STATES = (1, 30, 60, 90, 120)
USUAL_MONTHS_ON_BOOK = 60
NO_RECORD, NO_BAND = "(no record)", "(none)"


@dataclass(frozen=True)
class Horizon:
    """How many months accounts are followed for, and the periods by which their starts are grouped."""

    months: int
    every: Months | None

    def __post_init__(self) -> None:
        check_whole("months", self.months, 1, MOST_MONTHS)
        if self.every not in (None, *get_args(Months)):
            raise OptionError(f"There is no period {self.every!r}. Choose from {listing(get_args(Months))}.")

    def period(self, writer: Writer, time: str) -> Sql | None:
        return writer.transpiled(PERIOD_STARTS[self.every], x=Sql(time)) if self.every else None


@dataclass(frozen=True)
class Vintages:
    rules: LabelRules
    banding: Banding
    horizon: Horizon

    def sql(self, accounts: Relation, history: Relation, snapshots: Relation | None) -> Sql:
        """Bands are read from the snapshots if there are any, and otherwise from the accounts."""
        rules, writer = self.rules, accounts.writer
        date = rules.snapshot_date or rules.date
        banded, band, bands = self.banding.apply(snapshots or accounts, [rules.key, *filter(None, [date])])
        return render(
            "vintages",
            **history_context(rules, accounts, history, snapshots),
            banded=banded,
            banded_at=date and utc_time(banded, date),
            band=band,
            bands=bands,
            cohort=replace(self.horizon, every=self.horizon.every or "month").period(writer, "observed"),
            month_start=writer.transpiled(
                UTC_TIME, time=writer.transpiled(PERIOD_STARTS["month"], x=Sql("observed_at"))
            ),
            month_of=lambda time: writer.transpiled(MONTH_NUMBER, x=Sql(time)),
            month_table=constants_sql([{"month_no": n} for n in range(int(self.horizon.months) + 1)], writer),
        )


@dataclass(frozen=True)
class RollRates:
    history: History
    states: Sequence[int]
    """The days past due at which each state after `current` starts."""
    horizon: Horizon

    def __post_init__(self) -> None:
        for start in self.states:
            check_whole("A state's first day", start, 1, MOST_DAYS)
        if not self.states or any(a >= b for a, b in pairwise(self.states)):
            raise OptionError("Give the days at which the states start in rising order, as in 1,30,60,90.")

    @property
    def names(self) -> list[str]:
        starts = [int(start) for start in self.states]
        middle = [f"{start}-{end - 1}" if end > start + 1 else str(start) for start, end in pairwise(starts)]
        return ["current" if starts[0] == 1 else f"0-{starts[0] - 1}", *middle, f"{starts[-1]}+"]

    def sql(self, source: Relation) -> Sql:
        arms = [form("WHEN days_late < {0} THEN {1}", int(start), n) for n, start in enumerate(self.states)]
        last_month = self.history.last_month
        dated = form("month_number <= {0}", last_month) if last_month else Sql("month_number IS NOT NULL")
        return _transitions(
            source,
            self.horizon,
            title=Sql("Roll rates by scoresql. Of an account's several rows in one month, the worst counts."),
            noun="state",
            states=Levels(source.writer, self.names),
            columns=[*self.history.columns(source), _seen_at(source, self.history.month)],
            state=form("CASE {0} ELSE {1} END", joined(arms, " "), len(arms)),
            condition=form("days_late IS NOT NULL AND {0}", dated),
            latest=False,
            entrants=False,
        )


@dataclass(frozen=True)
class Migration:
    key: str
    date: str
    start: str | None
    end: str | None
    banding: Banding
    horizon: Horizon

    def __post_init__(self) -> None:
        if self.banding == Banding():
            raise OptionError("Say where the bands come from: a card with --card (card=), or --band (band=).")
        if bool(self.start) != bool(self.end):
            raise OptionError("Give both dates, --from (start=) and --to (end=), or neither.")
        if not (self.start and self.end):
            return
        if self.horizon != Horizon(1, None):
            raise OptionError(
                "Two dates make one table, so they take no --months or --every. Leave those out."
            )
        if days(self.start)[1] >= days(self.end)[0]:
            raise OptionError(
                f"{self.start!r} does not end before {self.end!r} starts. Give the earlier first."
            )

    def sql(self, source: Relation) -> Sql:
        dates = Grouping(self.date)
        if self.start and self.end:
            # Only the rows of the two dates are scored.
            spans = (dates.within(source, span) for span in (self.start, self.end))
            source = replace(
                source, sql=form("(SELECT * FROM {0} AS src WHERE {1} OR {2})", source.sql, *spans)
            )
        rows, band, bands = self.banding.apply(source, [self.key, self.date])
        assert band
        month = rows.writer.transpiled(MONTH_NUMBER, x=utc_time(rows, self.date))
        if self.start:
            # The two dates stand as one month and the next.
            month = form("CASE WHEN {0} THEN 0 ELSE 1 END", dates.within(rows, self.start))
        named = {"account_key": rows.column(self.key), "month_number": month, "band_key": band}
        return _transitions(
            rows,
            self.horizon,
            title=Sql("Band migration by scoresql. Of an account's several rows, the latest counts."),
            noun="band",
            states=bands,
            columns=[*(Selected(sql, Sql(name)) for name, sql in named.items()), _seen_at(rows, self.date)],
            state=Sql("band_key"),
            condition=Sql("seen_at IS NOT NULL"),
            latest=True,
            entrants=True,
        )


def _seen_at(source: Relation, name: str) -> Selected:
    return Selected(utc_time(source, name), Sql("seen_at"))


def _transitions(source: Relation, horizon: Horizon, **context: object) -> Sql:
    return render(
        "transitions",
        writer=source.writer,
        source=source,
        months=int(horizon.months),
        period=horizon.period(source.writer, "month_started_at"),
        no_record=source.writer.text(NO_RECORD),
        no_band=source.writer.text(NO_BAND),
        sides=constants_sql([{"is_end": 0}, {"is_end": 1}], source.writer),
        **context,
    )


def overrides_query(card: Card, source: Relation, declined: Sql, grouping: Grouping) -> Sql:
    """`declined` is 1 for a row that was declined, 0 for one that was approved and NULL for any other."""
    check_decides(card)
    keys = grouping.columns(source)
    actual = Selected(form("CASE {0} WHEN 0 THEN 0 WHEN 1 THEN 2 ELSE 3 END", declined), Sql("by_lender"))
    carried = [*keys, actual, *source.sample_columns]
    opening, rows = scored(card, source, {column.name: column.sql for column in carried})
    columns = [Selected(rows.column(column.name), column.name) for column in carried]
    columns.append(Selected(_decision_number(card, rows), Sql("by_card")))
    if has_pd := bool(card.scale and source.outcome):
        columns.append(Selected(result(rows, "pd"), Sql("row_pd")))
    return render(
        "overrides",
        writer=source.writer,
        opening=opening,
        source=rows,
        columns=columns,
        keys=[key.name for key in keys],
        outputs=grouping.outputs(source.writer),
        weighted=bool(source.weight),
        outcomes=bool(source.outcome),
        has_pd=has_pd,
    )


def check_decides(card: Card) -> None:
    if not (len(card.bands) > 1 or (card.policy and card.policy.decides)):
        raise CardError(
            "The card makes no decisions, so nothing can override them. "
            "Give it a cut-off with `scoresql cutoffs -o`, or bands with `scoresql policy`."
        )


def _decision_number(card: Card, rows: Relation) -> Sql:
    if card.policy and card.policy.decides:
        arms = [form("WHEN {0} THEN {1}", rows.writer.text(each), n) for n, each in enumerate(DECISIONS)]
        return form("CASE {0} {1} END", result(rows, "decision"), joined(arms, " "))
    # With bands alone, the bottom one declines. A row with no score is referred, as under any policy.
    bands = [DECISIONS.index("refer" if band.name == "refer" else "approve") for band in card.bands[:-1]]
    numbers = [*bands, DECISIONS.index("decline"), DECISIONS.index("refer")]
    arms = [form("WHEN {0} THEN {1}", band, number) for band, number in enumerate(numbers)]
    return form("CASE {0} {1} END", band_number(rows, card), joined(arms, " "))
