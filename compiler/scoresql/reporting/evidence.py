"""Everything that the report says of a card on some data. None of it describes one applicant."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from scoresql.card import Card, Policy
from scoresql.card.edits import was_edited
from scoresql.codegen.periods import RECENT_ROWS, Every, Grouping
from scoresql.codegen.writer import form, joined
from scoresql.data.dataset import Dataset, Need
from scoresql.data.frames import IN_MEMORY
from scoresql.errors import DataError, OptionError
from scoresql.monitoring.groups import check_groups, plan_groups
from scoresql.monitoring.summary import in_order, labelled
from scoresql.reporting.counting import Correlation, Declined, correlations, count_decisions, count_reasons
from scoresql.reporting.fairness import Fairness, measure_fairness
from scoresql.reporting.figures import FEWEST_ROWS, Figures, stability
from scoresql.reporting.samples import Sample, has_totals, named_samples
from scoresql.reporting.splitting import HOLDOUT_TIME, Role, holdout_need, split_rows
from scoresql.sample.counts import ScoreCounts
from scoresql.sample.definition import Definition, trained_weight
from scoresql.sample.rows import SqlSample, sql_sample
from scoresql.sample.strata import Stratum, count_by, rows_where
from scoresql.strategy.cutoffs import cutoff_table, ruled_counts
from scoresql.support.columns import Floats
from scoresql.support.names import folded
from scoresql.verification.mismatches import Verification
from scoresql.verification.verify import verified

# `verify` reads every row out of the database, so on more than these it checks probe rows only.
MOST_ROWS_VERIFIED = 1_000_000
FEWEST_BADS = 20
"""With fewer, or with fewer goods, a sample is shown but the report does not rest on it."""
_MOST_PERIODS = 400
# The recent periods are those that hold this share of a sample's outcomes.
_RECENT_SHARE = 0.25


class Request(NamedTuple):
    definition: Definition
    period: str | None
    every: Every | None
    fairness: Sequence[str]


@dataclass(frozen=True, eq=False)
class Period:
    label: str
    counts: Stratum

    @property
    def is_dated(self) -> bool:
        return bool(self.counts.frame["period"].notna().all())

    @cached_property
    def stability(self) -> pd.DataFrame:
        return stability(self.counts)


@dataclass(frozen=True, eq=False)
class Evidence:
    card: Card
    data_name: str
    definition: Definition
    """With the weight settled."""
    outcomes: Mapping[str, bool]
    """Whether each text of the target is bad."""
    lacking: list[str]
    """The columns that the policy reads and the data lacks. If there are any, only its bands are measured."""
    rows: int
    samples: list[Sample]
    current: Sample
    """The latest rows that have enough outcomes. Charts, cut-offs and fairness are theirs."""
    latest: Sample
    """The latest rows, with outcomes or without. Reasons and the rules' hit rates are theirs."""
    correlated: Sample
    periods: list[Period] | None
    reasons: Declined | None
    decisions: pd.DataFrame | None
    ruled: tuple[ScoreCounts, Floats | None] | None
    """The current sample's `ruled_counts`, if the card has rules that the data can test."""
    correlations: list[Correlation]
    fairness: list[Fairness]
    verification: Verification

    @property
    def counts(self) -> Stratum:
        assert self.current.counts
        return self.current.counts

    @property
    def scored(self) -> ScoreCounts:
        return self.counts.scored

    @property
    def measured(self) -> list[tuple[Sample, Stratum]]:
        """The samples that the data holds."""
        return [(sample, sample.counts) for sample in self.samples if sample.counts]

    @cached_property
    def development(self) -> Sample | None:
        return next((sample for sample in self.samples if sample.role is Role.DEVELOPMENT), None)

    @cached_property
    def is_edited(self) -> bool:
        return was_edited(self.card) or any(each.recorded_gini is not None for each in self.samples)

    @property
    def absent_weight(self) -> str | None:
        """The card's own weight, if the rows are counted without any."""
        return None if self.definition.weight else trained_weight(self.card)

    @cached_property
    def recalibrated_on(self) -> list[Sample]:
        """The samples that the PD was last fitted to, as far as their totals show."""
        if not (self.card.training and self.card.training.recalibrations):
            return []
        last, known = self.card.training.recalibrations[-1], [e for e in self.samples if e.figures.rows]
        choices = (each for size in range(len(known)) for each in combinations(known, size + 1))
        fitted = (each for each in choices if has_totals([e.figures for e in each], last.count, last.bads))
        return list(next(fitted, ()))

    @cached_property
    def decile_cuts(self) -> tuple[float, ...]:
        return self.scored.deciles(self.card, self.scored.known).cuts

    @cached_property
    def cutoffs(self) -> pd.DataFrame:
        counts, verdicts = self.ruled or (self.counts.counts, None)
        return cutoff_table(self.card, counts, ruled=verdicts)

    @cached_property
    def by_period(self) -> list[tuple[Period, Sample, Figures]]:
        """A period that holds rows of two samples appears once for each."""
        parts = [
            (period, sample, period.counts.where("role", sample.keys))
            for period in self.periods or ()
            for sample, _ in self.measured
        ]
        figures = [
            (period, sample, Figures.measured(part).reliable) for period, sample, part in parts if part.rows
        ]
        return [each for each in figures if each[2].rows >= FEWEST_ROWS]

    @cached_property
    def recent(self) -> Sample | None:
        """The last periods of the current sample, whose own figures could hide a decline in them."""
        own = [(period, each) for period, sample, each in self.by_period if sample is self.current]
        dated = [each for each in own if each[0].is_dated]
        last: list[tuple[Period, Figures]] = []
        while dated and sum(each.rows for _, each in last) < _RECENT_SHARE * self.current.figures.rows:
            last.insert(0, dated.pop())
        if not dated or not self.current.is_independent:
            return None
        span = together([period for period, _ in last])
        counts = span.counts.where("role", self.current.keys)
        return Sample(span.label, self.current.role, "", Figures.measured(counts).reliable, None, counts)


def together(periods: Sequence[Period]) -> Period:
    labels = dict.fromkeys([periods[0].label, periods[-1].label])
    return Period(" to ".join(labels), Stratum.joined([period.counts for period in periods]))


def gather(card: Card, dataset: Dataset, request: Request) -> Evidence:
    grouping, needs = plan_groups(card, dataset, request.period, None, request.every)
    check_groups(dataset, [*request.fairness])
    # These go by other names, since the card or the period may read the same columns in another way.
    groups = {f"scoresql_group_{n}": column for n, column in enumerate(request.fairness)}
    others: dict[str, tuple[str, Need]] = {alias: (column, "group") for alias, column in groups.items()}
    if need := holdout_need(card, dataset):
        others[HOLDOUT_TIME] = need
    needs |= {alias: need for alias, (_, need) in others.items()}
    renamed = {alias: column for alias, (column, _) in others.items()}
    # Past loans often lack a column that only the policy reads, such as the result of a fraud check.
    lacking = [name for name in card.needs if folded(name) not in map(folded, dataset.names)]
    usable = card.replace(policy=Policy(bands=card.bands) if card.bands else None) if lacking else card
    decides = card.policy and card.policy.decides and not lacking
    sample = sql_sample(usable, dataset, request.definition, needs, renamed)
    split = split_rows(sample, dataset, needs, grouping.period)
    sample, rows = split.sample, sample.rows or 0
    keys = {"period": grouping.columns(sample.relation)[0].sql} if request.period else {}
    counts = count_by(sample, keys | {"role": split.role})
    _check_scored(counts)
    counts.scored.check_both_classes(request.definition.target)
    samples = named_samples(counts, split)
    # What the samples withhold must not show in the periods.
    shown = Stratum.joined([each.counts for each in samples if each.counts])
    periods = _periods(shown, grouping) if request.period else None
    current, latest = _current(samples, request.definition)
    correlated = next(each for each in samples if each.counts)

    def rows_of(chosen: Sample) -> SqlSample:
        if chosen.rows == counts.rows:
            return sample
        return rows_where(sample, form("{0} IN ({1})", split.role, joined(chosen.keys)))

    assert latest.counts
    return Evidence(
        card=card,
        # A folder's path does not belong in a file that is passed around.
        data_name="a table in memory" if dataset.title == IN_MEMORY else Path(dataset.title).name,
        definition=sample.definition,
        outcomes=sample.outcomes,
        lacking=lacking,
        rows=counts.rows,
        samples=samples,
        current=current,
        latest=latest,
        correlated=correlated,
        periods=periods,
        reasons=count_reasons(rows_of(latest), latest.counts.scored),
        decisions=count_decisions(sample, split.role) if decides else None,
        ruled=ruled_counts(rows_of(current)) if usable.policy and usable.policy.rules else None,
        correlations=correlations(rows_of(correlated), correlated.rows),
        fairness=[
            measure_fairness(rows_of(current), column, sample.relation.column(alias))
            for alias, column in groups.items()
        ],
        verification=verified(usable, dataset.engine, dataset if rows <= MOST_ROWS_VERIFIED else None),
    )


def _check_scored(counts: Stratum) -> None:
    """If the data has goods and bads but the card scores none of one class, the target is not at fault."""
    every, scored = counts.counts, counts.scored
    if not (every.goods.any() and every.bads.any()) or (scored.goods.any() and scored.bads.any()):
        return
    refused = {
        feature.title: cells.rows.rows @ [bin.points is None for bin in feature.bins]
        for feature, cells in zip(counts.card.features, counts.bins, strict=True)
    }
    name, lacking = max(refused, key=refused.__getitem__), "bad" if scored.goods.any() else "good"
    raise DataError(
        f"No {lacking if scored.known.any() else 'row with an outcome'} gets a score: the card has no points "
        f"for the value of {name!r} on {refused[name]:,.0f} of {counts.rows:,} rows. Run scoresql score to "
        "see the values, and correct their spelling in the data or in the card."
    )


def _current(samples: list[Sample], definition: Definition) -> tuple[Sample, Sample]:
    """The last sample with enough outcomes, and the last with enough rows."""
    measured = [each for each in reversed(samples) if each.counts]
    current = max(measured, key=lambda each: min(each.figures.smaller_class, FEWEST_BADS))
    assert current.counts
    current.counts.scored.check_both_classes(definition.target)
    return current, next(each for each in measured if each is current or each.rows >= RECENT_ROWS)


def _periods(counts: Stratum, grouping: Grouping) -> list[Period]:
    """In order of time, less those that are too small."""
    totals = counts.frame.query("pack == 0").groupby("period", dropna=False)["rows"].sum()
    if len(totals) > _MOST_PERIODS or totals.max() < FEWEST_ROWS:
        raise OptionError(
            f"{grouping.period!r} makes {len(totals):,} periods of up to {totals.max():,.0f} rows, "
            "too fine for a report. Name a column of dates, or longer periods with --every (every=)."
        )
    values, parts = zip(*counts.by("period"), strict=True)
    frame = pd.DataFrame({"period": pd.Series(values, dtype=counts.frame["period"].dtype), "part": parts})
    frame.attrs["every"] = grouping.every
    periods = [Period(label, part) for label, part in labelled(in_order(frame)).to_numpy()]
    return [period for period in periods if period.counts.rows >= FEWEST_ROWS and period.counts.weight]
