"""Everything that the report says of a card on some data. None of it describes one applicant."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from scoresql.card import Card, Feature
from scoresql.codegen.performance import bands_sql, separation_sql
from scoresql.codegen.periods import Every, Grouping
from scoresql.data.options import ReadOptions
from scoresql.errors import OptionError
from scoresql.monitoring.compiling import check_request
from scoresql.monitoring.groups import grouped_frame, plan_groups
from scoresql.monitoring.performance import with_tests
from scoresql.monitoring.stability import monitor
from scoresql.monitoring.summary import in_order
from scoresql.reporting.counting import BinCounts, bin_counts, reason_counts, row_count
from scoresql.sample.sql import with_sample
from scoresql.sources import open_source
from scoresql.sql_sample import ScoreCounts, SqlSample, check_both_classes, open_sample, score_counts
from scoresql.support.metrics import Separation, separation
from scoresql.support.progress import step
from scoresql.verification.mismatches import Verification
from scoresql.verification.verify import verify

# `verify` reads every row out of the database, so on more than these it checks probe rows only.
MOST_ROWS_VERIFIED = 1_000_000
# A smaller period's figures mean little, and could be traced to a person.
FEWEST_PERIOD_ROWS = 30
_MOST_PERIODS = 400
# With no bands, reasons are counted among this share of the lowest scores.
_LOW_SHARE = 0.2


@dataclass(frozen=True)
class Request:
    data: Any
    target: str
    period: str | None
    every: Every | None
    bad_value: object
    weight: str | None
    db: Any
    read: ReadOptions | None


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
    bins: dict[str, BinCounts]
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
        if not (scale := self.card.scale):
            return None
        odds = np.exp([scale.log_odds(score) for score in self.scored.scores])
        return float(np.average(1 / (1 + odds), weights=self.scored.known))

    def gini(self, feature: Feature) -> float:
        """How well the feature's points separate by themselves."""
        counts = self.bins[feature.name]
        scored = [index for index, bin in enumerate(feature.bins) if bin.points is not None]
        _, rank = np.unique([feature.bins[index].points or 0 for index in scored], return_inverse=True)
        found = separation(np.bincount(rank, counts.goods[scored]), np.bincount(rank, counts.bads[scored]))
        return found.gini if found else 0.0


def gather(card: Card, request: Request) -> Evidence:
    check_request(request.period, request.every)
    data = request.data
    reading: dict[str, Any] = {"db": request.db, "read": request.read}
    with open_source(data, **reading) as source:
        grouping, types = plan_groups(card, source, request.period, None, request.every)
        sample = open_sample(card, source, request.target, request.bad_value, request.weight, types)
        counts = score_counts(card, sample)
        scored = counts.scored()
        check_both_classes(scored.goods, scored.bads, request.target)
        rows, bins = row_count(sample), bin_counts(card, sample, counts)
        reasons = _reasons(card, sample, scored)
        step("Comparing predicted and observed bad rates")
        tenths = scored.deciles(card)
        deciles = _by_band(card.replace(policy=None, score_baseline=tenths), sample)
        bands = _by_band(card, sample) if card.policy else None
        periods = _by_period(card, sample, grouping) if request.period else None
    stability = None
    if card.has_psi_baseline:
        stability = monitor(
            card,
            data,
            request.period,
            every=request.every,
            explain=True,
            weight=sample.weight or "",
            **reading,
        )
        stability = _full_periods(stability) if request.period else stability
    return Evidence(
        card=card,
        data_name=_name(request),
        target=request.target,
        weight=sample.weight,
        rows=rows,
        counts=counts,
        bins=bins,
        decile_cuts=tenths.cuts,
        deciles=deciles,
        bands=bands,
        periods=periods,
        reasons=reasons,
        stability=stability,
        verification=verify(card, data if rows <= MOST_ROWS_VERIFIED else None, **reading),
    )


def _name(request: Request) -> str:
    """Neither a folder nor a connection belongs in a file that is passed around."""
    if not isinstance(request.data, str | os.PathLike):
        return "a table in memory"
    return str(request.data) if request.db is not None else Path(request.data).name


def _by_band(card: Card, sample: SqlSample) -> pd.DataFrame:
    whole = Grouping(None, None, "value")
    frame = grouped_frame(
        sample.database.fetch(
            bands_sql(card, with_sample(sample.relation, sample.bad, sample.weight), whole)
        ),
        whole,
    )
    return with_tests(frame) if card.scale else frame


def _by_period(card: Card, sample: SqlSample, grouping: Grouping) -> pd.DataFrame:
    query = separation_sql(card, with_sample(sample.relation, sample.bad, sample.weight), grouping)
    periods = grouped_frame(sample.database.fetch(query), grouping)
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
    return Declined(who, reason_counts(card, sample, below) / among)
