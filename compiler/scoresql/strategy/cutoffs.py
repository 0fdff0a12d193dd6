"""What each cut-off would approve, and choosing one."""

import math
from typing import Any

import numpy as np
import pandas as pd

from scoresql.card import Card
from scoresql.card.arguments import takes_card
from scoresql.codegen.score_column import ScoreColumn
from scoresql.data.opening import open_data
from scoresql.data.options import Data, Db, ReadOptions
from scoresql.errors import OptionError
from scoresql.sample.column import column_sample
from scoresql.sample.counts import ScoreCounts
from scoresql.sample.definition import Definition, TargetValues
from scoresql.sample.inference import as_log_odds, inferred_bads, report_inference
from scoresql.sample.rows import numbers, sql_sample
from scoresql.support.metrics import separation
from scoresql.support.progress import step

_SLACK = 1e-12


@takes_card
def cutoffs(
    card: Card,
    data: Data,
    target: str,
    *,
    approval_rate: float | None = None,
    max_bad_rate: float | None = None,
    cost_ratio: float | None = None,
    bad_value: TargetValues = None,
    good_value: TargetValues = None,
    weight: str | None = None,
    db: Db | None = None,
    read: ReadOptions | None = None,
) -> pd.DataFrame:
    """One row for each score, highest first, with what approving from that score would do.

    `chosen` marks the cut-off for `approval_rate` or `max_bad_rate` or, with neither, the cheapest at
    `cost_ratio`: how many times a bad loan costs what a good one earns. Rows with no outcome count
    as partly bad, by their score and the card's reject inference; `known_bad_rate` then leaves them out.
    """
    _check_aims(approval_rate, max_bad_rate, cost_ratio)
    with open_data(data, db, read) as dataset:
        counts = sql_sample(
            card, dataset, Definition(target, bad_value, good_value, weight, card)
        ).score_counts()
    scored = counts.scored()
    scored.check_both_classes(target)
    scored.check_direction()
    report_inference([card], scored)
    table = cutoff_table(card, counts, cost_ratio)
    if not card.decimals:
        table["cutoff"] = table["cutoff"].astype("int64")
    table["chosen"] = table.index == _chosen(table, approval_rate, max_bad_rate, cost_ratio)
    return table


def evaluate_cutoffs(
    data: Data,
    score: str,
    target: str,
    *,
    higher_is_riskier: bool = False,
    approval_rate: float | None = None,
    max_bad_rate: float | None = None,
    cost_ratio: float | None = None,
    bad_value: TargetValues = None,
    good_value: TargetValues = None,
    weight: str | None = None,
    db: Db | None = None,
    read: ReadOptions | None = None,
) -> pd.DataFrame:
    """What `cutoffs` gives, for any model's scores in the column `score`. It needs no card.

    The safest score comes first, and a cut-off approves its own score and all that are safer. Of more than
    1,000 distinct scores, the cut-offs are those that first reach each thousandth of the rows.
    """
    _check_aims(approval_rate, max_bad_rate, cost_ratio)
    column = ScoreColumn(score, higher_is_riskier)
    with open_data(data, db, read) as dataset:
        relation = column_sample(column, dataset, Definition(target, bad_value, good_value, weight))
        step("Counting goods and bads at each score")
        steps = numbers(dataset.engine.database.fetch(column.cutoffs_sql(relation)))
    scores, goods, bads, unknown = (each[::-1] for each in steps[:4])
    has_score = ~np.isnan(scores)
    linear = np.full(len(scores), np.nan)
    linear[has_score] = as_log_odds(scores[has_score])
    counts = ScoreCounts(goods, bads, unknown, np.zeros(len(scores)), linear)
    scored = counts.scored()
    scored.check_both_classes(target)
    if (found := separation(scored.goods, scored.bads)) and (problem := column.direction_problem(found.auc)):
        raise OptionError(problem)
    report_inference([], scored)
    table = cutoff_table(None, counts, cost_ratio).assign(cutoff=scores[has_score][::-1])
    table["chosen"] = table.index == _chosen(table, approval_rate, max_bad_rate, cost_ratio)
    return table


def _check_aims(approval_rate: float | None, max_bad_rate: float | None, cost_ratio: float | None) -> None:
    for name, rate in (("approval rate", approval_rate), ("highest bad rate", max_bad_rate)):
        if rate is not None and not 0 <= rate <= 1:
            raise OptionError(f"The {name} is a share from 0 to 1, not {rate:g}. Write 80% as 0.8.")
    if approval_rate is not None and max_bad_rate is not None:
        raise OptionError("Give an approval rate or a highest bad rate, not both.")
    if cost_ratio is not None and not 0 < cost_ratio < math.inf:
        raise OptionError(
            f"The cost ratio must be above 0, not {cost_ratio:g}. It is a bad's cost over a good's gain."
        )


def cutoff_table(card: Card | None, counts: ScoreCounts, cost_ratio: float | None = None) -> pd.DataFrame:
    """Rows with no score are never approved."""
    scored = counts.scored()
    inferred = inferred_bads([(card, scored.scores)], scored)
    approved, bads, known, known_bads = (
        np.cumsum(each[::-1]) for each in (scored.rows, scored.bads + inferred, scored.known, scored.bads)
    )
    goods = approved - bads
    all_goods = counts.goods.sum() + (scored.unknown - inferred).sum()
    all_bads = counts.bads.sum() + inferred.sum()
    with np.errstate(invalid="ignore", divide="ignore"):
        table = {
            "cutoff": scored.scores[::-1],
            "approved": approved,
            "approval_rate": approved / counts.rows.sum(),
            "bad_rate": bads / approved,
        }
        if scored.unknown.any():
            table |= {"known_bad_rate": known_bads / known, "inferred_share": 1 - known / approved}
        table["bads_caught"] = (1 - bads / all_bads).clip(0)
        table["goods_declined"] = (1 - goods / all_goods).clip(0)
        if cost_ratio is not None:
            # For each applicant, in units of what a good loan earns: bads approved, and goods turned away.
            table["cost"] = (cost_ratio * bads + all_goods - goods) / (all_goods + all_bads)
    return pd.DataFrame(table)


def _chosen(
    table: pd.DataFrame, approval_rate: float | None, max_bad_rate: float | None, cost_ratio: float | None
) -> Any:
    if approval_rate is not None:
        enough = table.index[table["approval_rate"] >= approval_rate - _SLACK]
        if enough.empty:
            raise OptionError(
                f"No cut-off approves {approval_rate:.1%}: "
                f"only {table['approval_rate'].max():.1%} of rows get a score. "
                "Ask for less."
            )
        return enough[0]
    if max_bad_rate is not None:
        safe = table.index[table["bad_rate"] <= max_bad_rate + _SLACK]
        if safe.empty:
            raise OptionError(
                f"No cut-off keeps the bad rate to {max_bad_rate:.2%}: "
                f"the lowest is {table['bad_rate'].min():.2%}. "
                "Allow more, or use a stronger card."
            )
        return safe[-1]
    if cost_ratio is not None:
        best = int(table["cost"].argmin())
        # Above the break-even bad rate, the approved lose money as a whole.
        if not table["bad_rate"][best] <= 1 / (1 + cost_ratio):
            raise OptionError(
                f"No cut-off pays at a cost ratio of {cost_ratio:g}: declining everyone costs less. Check it."
            )
        return best
    return None
