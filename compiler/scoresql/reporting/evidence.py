"""Everything that the report says of a card on some data. None of it describes one applicant."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from scoresql.card import Card, Feature
from scoresql.card.arguments import USUAL_REASONS
from scoresql.codegen.constants import constants_sql
from scoresql.codegen.periods import Every, Grouping
from scoresql.codegen.scores import scores_sql
from scoresql.codegen.writer import Sql, form, joined
from scoresql.data.dataset import Dataset
from scoresql.data.frames import IN_MEMORY
from scoresql.errors import OptionError
from scoresql.monitoring.groups import plan_groups
from scoresql.monitoring.performance import performance_of
from scoresql.monitoring.stability import stability_of
from scoresql.monitoring.summary import in_order
from scoresql.sample.counts import Counts, ScoreCounts
from scoresql.sample.definition import Definition
from scoresql.sample.inference import known_log_odds, mean_pd
from scoresql.sample.rows import SqlSample, sql_sample
from scoresql.strategy.cutoffs import cutoff_table
from scoresql.support.columns import as_numbers
from scoresql.support.metrics import Separation, separation
from scoresql.support.progress import step
from scoresql.verification.mismatches import Verification
from scoresql.verification.verify import verified

# `verify` reads every row out of the database, so on more than these it checks probe rows only.
MOST_ROWS_VERIFIED = 1_000_000
# A smaller period's figures mean little, and could be traced to a person.
FEWEST_PERIOD_ROWS = 30
_MOST_PERIODS = 400
# With no bands, reasons are counted among this share of the lowest scores.
_LOW_SHARE = 0.2


@dataclass(frozen=True)
class Declined:
    """The applicants among whom reasons are counted, and the share of them that gets each."""

    who: str
    shares: pd.DataFrame


@dataclass(frozen=True)
class Evidence:
    card: Card
    data_name: str
    target: str
    weight: str | None
    rows: int
    counts: ScoreCounts
    bins: dict[str, Counts]
    decile_cuts: tuple[float, ...]
    deciles: pd.DataFrame
    bands: pd.DataFrame | None
    periods: pd.DataFrame | None
    reasons: Declined | None
    stability: pd.DataFrame | None
    verification: Verification

    @cached_property
    def scored(self) -> ScoreCounts:
        return self.counts.scored()

    @cached_property
    def separation(self) -> Separation:
        found = separation(self.scored.goods, self.scored.bads)
        assert found
        return found

    @property
    def bad_rate(self) -> float:
        return float(self.scored.bads.sum() / self.scored.known.sum())

    @property
    def mean_pd(self) -> float | None:
        scale = self.card.scale
        return mean_pd(scale.log_odds(self.scored.scores), self.scored) if scale else None

    @property
    def expected_bad_rate(self) -> float | None:
        """Of the rows with an outcome. With reject inference they are accepts, and so safer than their PD."""
        return mean_pd(known_log_odds(self.card, self.scored), self.scored) if self.card.scale else None

    @cached_property
    def cutoffs(self) -> pd.DataFrame:
        return cutoff_table(self.card, self.counts)

    def gini(self, feature: Feature) -> float:
        """How well the feature's points separate by themselves."""
        counts = self.bins[feature.name]
        scored = [index for index, bin in enumerate(feature.bins) if bin.points is not None]
        _, rank = np.unique([feature.bins[index].points or 0 for index in scored], return_inverse=True)
        found = separation(np.bincount(rank, counts.goods[scored]), np.bincount(rank, counts.bads[scored]))
        return found.gini if found else 0.0


def gather(
    card: Card, dataset: Dataset, definition: Definition, period: str | None, every: Every | None
) -> Evidence:
    grouping, needs = plan_groups(card, dataset, period, None, every)
    sample = sql_sample(card, dataset, definition, needs)
    counts, rows = sample.card_counts(), sample.rows or 0
    scored = counts.scores.scored()
    scored.check_both_classes(definition.target)
    deciles = scored.deciles(card, scored.known)
    by_decile = replace(sample, card=card.replace(policy=None, score_baseline=deciles))
    periods = _by_period(sample, grouping) if period else None
    stability = stability_of(sample, grouping, bins=False, explain=True) if card.has_psi_baseline else None
    return Evidence(
        card=card,
        data_name=_name(dataset),
        target=str(definition.target),
        weight=sample.definition.weight or None,
        rows=rows,
        counts=counts.scores,
        bins=counts.bins,
        decile_cuts=deciles.cuts,
        deciles=performance_of(by_decile, Grouping(), bands=True),
        bands=performance_of(sample, Grouping(), bands=True) if card.policy else None,
        periods=periods,
        reasons=_reasons(card, sample, scored),
        stability=_full_periods(stability) if period and stability is not None else stability,
        verification=verified(card, dataset.engine, dataset if rows <= MOST_ROWS_VERIFIED else None),
    )


def _name(dataset: Dataset) -> str:
    """A folder's path does not belong in a file that is passed around."""
    return "a table in memory" if dataset.title == IN_MEMORY else Path(dataset.title).name


def _by_period(sample: SqlSample, grouping: Grouping) -> pd.DataFrame:
    periods = performance_of(sample, grouping)
    fullest = (periods["row_count"] + periods["no_outcome"] + periods["no_score"]).max()
    if len(periods) > _MOST_PERIODS or fullest < FEWEST_PERIOD_ROWS:
        raise OptionError(
            f"{grouping.period!r} makes {len(periods):,} periods of up to {fullest:,} rows, "
            "too fine for a report. Name a column of dates, or longer periods with --every (every=)."
        )
    return _full_periods(periods)


def _full_periods(frame: pd.DataFrame) -> pd.DataFrame:
    frame = in_order(frame)
    return frame[frame["row_count"] >= FEWEST_PERIOD_ROWS]


def _reasons(card: Card, sample: SqlSample, scored: ScoreCounts) -> Declined | None:
    if not card.gives_reasons:
        return None
    rows = scored.rows
    below = scored.quantile(_LOW_SHARE) + 1 / 10**card.decimals
    who = f"the lowest-scoring {rows[scored.scores < below].sum() / rows.sum():.0%} of applicants"
    if (edge := card.decline_edge) is not None and rows[scored.scores < edge].any():
        below, who = edge, f"applicants in the band {card.bands[-1].name!r}"
    among = rows[scored.scores < below - 0.5 / 10**card.decimals].sum()
    return Declined(who, _reason_counts(card, sample, below) / among)


def _reason_counts(card: Card, sample: SqlSample, below: float) -> pd.DataFrame:
    """For each reason, the weighted rows scoring under `below` that have it first, and in any slot."""
    step("Counting reasons")
    writer, slots = sample.relation.writer, range(1, USUAL_REASONS + 1)
    scores = scores_sql(card.replace(policy=None), sample.relation, sample.carried, reasons=USUAL_REASONS)
    arms = (form("WHEN {0} THEN {1}", n, writer.output(f"reason_{n}")) for n in slots)
    query = writer.transpiled(
        "SELECT slot, $reason AS reason, $carried FROM ($scores) AS ranked CROSS JOIN ($slots) AS slots "
        "WHERE $score < $below",
        reason=form("CASE slot {0} END", joined(arms, " ")),
        carried=joined(map(writer.output, sample.carried)),
        scores=form("{0}\n", scores),
        slots=constants_sql([{"slot": n} for n in slots], writer),
        score=writer.output("score"),
        below=writer.double(below - 0.5 / 10**card.decimals),
    )
    slot, reason, _, weights = sample.counts(query, [Sql("slot"), Sql("reason")]).columns
    rows = as_numbers(weights, "")
    frame = pd.DataFrame({"reason": reason.to_pylist(), "first": rows * (slot.to_numpy() == 1), "any": rows})
    return frame.groupby("reason").sum().sort_values(["any", "first"], ascending=False, kind="stable")
