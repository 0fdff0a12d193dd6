"""How well scores have matched outcomes."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import betainc

from scoresql.card import Card
from scoresql.card.arguments import takes_card
from scoresql.codegen.performance import bands_sql, separation_sql
from scoresql.codegen.periods import Every, Grouping
from scoresql.data.opening import open_data
from scoresql.data.options import Data, Db, ReadOptions
from scoresql.monitoring.compiling import check_request
from scoresql.monitoring.groups import grouped_frame, plan_groups
from scoresql.sample.definition import Definition, TargetValues
from scoresql.sample.rows import SqlSample, sql_sample
from scoresql.support.progress import step


@takes_card
def performance(
    card: Card,
    data: Data,
    target: str,
    period: str | None = None,
    by: str | None = None,
    *,
    every: Every | None = None,
    bands: bool = False,
    bad_value: TargetValues = None,
    good_value: TargetValues = None,
    weight: str | None = None,
    db: Db | None = None,
    read: ReadOptions | None = None,
) -> pd.DataFrame:
    """The bad rate, mean PD, AUC, Gini and KS, by `period` and segment `by` as in `monitor`.

    Rows with no outcome yet, or no score, are left out and counted, and the card's exclusions apply. `bands`
    gives instead the predicted and observed bad rate of each band, or each score decile, with p-values that
    are small if the PD is too low.
    """
    check_request(period, every)
    with open_data(data, db, read) as dataset:
        grouping, needs = plan_groups(card, dataset, period, by, every)
        definition = Definition(target, bad_value, good_value, weight, card)
        sample = sql_sample(card.score_only, dataset, definition, needs)
        return performance_of(replace(sample, card=card), grouping, bands)


def performance_of(sample: SqlSample, grouping: Grouping, bands: bool = False) -> pd.DataFrame:
    step("Counting goods and bads at each score")
    card, query = sample.card, bands_sql if bands else separation_sql
    frame = grouped_frame(sample.database.fetch(query(card, sample.relation, grouping)), grouping)
    return with_tests(frame) if bands and card.scale else frame


def with_tests(frame: pd.DataFrame) -> pd.DataFrame:
    """Both tests are one-sided. As a beta integral, the binomial tail takes weighted counts too."""
    rows, predicted = frame["sample_size"].to_numpy(float), frame["mean_pd"].to_numpy(float).clip(0, 1)
    bads = rows * frame["bad_rate"].to_numpy(float)
    goods = np.maximum(rows - bads, 0)
    frame["jeffreys_p"] = betainc(bads + 0.5, goods + 0.5, predicted)
    frame["binomial_p"] = np.where(bads > 0, betainc(np.where(bads > 0, bads, 1), goods + 1, predicted), 1.0)
    return frame
