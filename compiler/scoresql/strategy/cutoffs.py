"""What each cut-off would approve, and choosing one."""

import math
from typing import Any

import numpy as np
import pandas as pd

from scoresql.card import Card
from scoresql.card.arguments import takes_card
from scoresql.codegen.score_column import ScoreColumn
from scoresql.codegen.scores import scores_sql
from scoresql.data.dataset import Dataset
from scoresql.data.opening import open_data
from scoresql.data.options import Data, Db, ReadOptions
from scoresql.errors import OptionError, listing
from scoresql.sample.column import column_sample
from scoresql.sample.counts import ScoreCounts, tally
from scoresql.sample.definition import Definition, TargetValues
from scoresql.sample.inference import as_log_odds, inferred_bads, report_inference
from scoresql.sample.rows import SqlSample, numbers, sql_sample
from scoresql.strategy.compare import DECLINED, REFERRED, RULED, approval_line, with_rules_only
from scoresql.support.columns import Floats
from scoresql.support.metrics import separation
from scoresql.support.names import folded
from scoresql.support.progress import step, warn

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
    A row that a rule declines or refers is approved at no cut-off. If the card decides, `current` marks its
    present approval line.
    """
    _check_aims(approval_rate, max_bad_rate, cost_ratio)
    with open_data(data, db, read) as dataset:
        definition = Definition(target, bad_value, good_value, weight, card)
        counts, ruled = ruled_counts(sql_sample(_with_readable_rules(card, dataset), dataset, definition))
    scored = counts.scored()
    scored.check_both_classes(target)
    scored.check_direction()
    report_inference([card], scored)
    table = cutoff_table(card, counts, cost_ratio, ruled)
    if not card.decimals:
        table["cutoff"] = table["cutoff"].astype("int64")
    if card.policy and card.policy.decides and (line := approval_line(card)) is not None:
        table["current"] = table.index == (table["cutoff"] >= line).sum() - 1
    table["chosen"] = table.index == _chosen(table, approval_rate, max_bad_rate, cost_ratio)
    return table


def ruled_counts(sample: SqlSample) -> tuple[ScoreCounts, Floats | None]:
    """The counts at each score and, if the card has rules, at each of their verdicts, which are given too."""
    card = with_rules_only(_as_if_approved(sample.card))
    if not card.policy:
        return sample.score_counts(), None
    step("Counting goods and bads at each score")
    keys = [*map(sample.relation.writer.output, ["score", RULED, "n_unseen"])]
    cells = numbers(sample.counts(scores_sql(card, sample.relation, sample.carried), keys))
    scores, ruled, unseen, bad, weights = (each[np.argsort(cells[0], kind="stable")] for each in cells)
    if unseen.any():
        sample.warn_of_unseen()
    return ScoreCounts(**vars(tally(np.arange(len(scores)), len(scores), bad, weights)), scores=scores), ruled


def _with_readable_rules(card: Card, dataset: Dataset) -> Card:
    """Past loans often lack a column that only a rule reads, such as the result of a fraud check."""
    if not card.policy:
        return card
    rules, names, formulas = [], set(map(folded, dataset.names)), card.formulas
    for rule, node in zip(card.policy.rules, formulas.rules, strict=True):
        if absent := [name for name in formulas.scope.reads([node]).columns if folded(name) not in names]:
            warn(f"The data lacks {listing(absent)}, so these figures do not count the rule {rule.name!r}.")
        else:
            rules.append(rule)
    return card.replace(policy=card.policy.replace(rules=rules, outputs={})) if rules else card.score_only


def _as_if_approved(card: Card) -> Card:
    """The card whose last approving band takes every lower score, as it would under a lower cut-off.

    A rule that reads the band then says of each row what it would say if the cut-off let that row in.
    """
    approving = sum(band.decision == "approve" for band in card.bands)
    if not (card.policy and approving):
        return card
    floor = min([card.score_range[0], *(band.lower for band in card.bands if band.lower is not None)])
    bands = [
        band if n < approving - 1 or band.lower is None else band.replace(lower=math.floor(floor) - n)
        for n, band in enumerate(card.bands)
    ]
    return card.replace(policy=card.policy.replace(bands=bands))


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


def cutoff_table(
    card: Card | None, counts: ScoreCounts, cost_ratio: float | None = None, ruled: Floats | None = None
) -> pd.DataFrame:
    """Rows with no score are never approved, and nor are those whose entry in `ruled` is not 0."""
    scored = counts.scored()
    verdicts = np.zeros(len(scored.scores)) if ruled is None else ruled[~np.isnan(counts.scores)]
    inferred = inferred_bads([(card, scored.scores)], scored)
    starts = slice(None) if ruled is None else np.unique(scored.scores, return_index=True)[1]

    def reaching(weights: Floats, verdict: int = 0) -> Floats:
        return np.cumsum((weights * (verdicts == verdict))[::-1])[::-1][starts][::-1]

    approved, bads, known, known_bads = map(
        reaching, (scored.rows, scored.bads + inferred, scored.known, scored.bads)
    )
    goods = approved - bads
    all_goods = counts.goods.sum() + (scored.unknown - inferred).sum()
    all_bads = counts.bads.sum() + inferred.sum()
    with np.errstate(invalid="ignore", divide="ignore"):
        table = {
            "cutoff": scored.scores[starts][::-1],
            "approved": approved,
            "approval_rate": approved / counts.rows.sum(),
            "bad_rate": bads / approved,
        }
        if ruled is not None:
            table["declined_by_rules"] = reaching(scored.rows, DECLINED) / counts.rows.sum()
            table["referred_by_rules"] = reaching(scored.rows, REFERRED) / counts.rows.sum()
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
                f"only {table['approval_rate'].max():.1%} of rows get a score"
                f"{' and pass the rules' * ('declined_by_rules' in table)}. Ask for less."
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
