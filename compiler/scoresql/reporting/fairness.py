"""How the card treats the groups in a column, such as sex. These are facts, and no legal conclusion."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from scoresql.card.base import number_text, value_text
from scoresql.codegen.writer import Sql
from scoresql.errors import DataError
from scoresql.reporting.counting import count_decisions
from scoresql.reporting.figures import FEWEST_ROWS, Figures, outcomes
from scoresql.sample.rows import SqlSample
from scoresql.sample.strata import Stratum, among, count_by
from scoresql.strategy.compare import DEFAULT_APPROVAL_RATE, approval_line
from scoresql.support.metrics import Estimate, interval_columns

SMALL_GROUPS = "(smaller groups together)"
_MOST_GROUPS = 60
# Among smaller groups, the highest approval rate would be a matter of luck.
_REFERENCE_SHARE = 0.05


@dataclass(frozen=True, eq=False)
class Fairness:
    column: str
    approved: str
    """Who counts as approved, in words."""
    reference: str
    """The larger group with the highest approval rate, against which ratios and gaps are taken."""
    groups: pd.DataFrame
    gaps: pd.DataFrame
    """Each feature's part in each group's gap in mean score, with a row for each group."""


def measure_fairness(sample: SqlSample, column: str, key: Sql) -> Fairness:
    counts = count_by(sample, {"group": key})
    members = _anonymous({value: part.rows for value, part in counts.by("group")}, column)
    parts = {name: counts.where("group", values) for name, values in members.items()}
    approved, weights = _approved(sample, key, counts, members)
    groups = pd.DataFrame([{"group": name, **_figures(parts[name], weights[name])} for name in parts])
    rows = groups["row_count"].where(groups["group"] != SMALL_GROUPS, 0)
    large = groups[rows >= min(_REFERENCE_SHARE * counts.rows, rows.max())]
    reference = large.iloc[int(large["approval_rate"].fillna(0).argmax())]
    groups = _against(groups, reference)
    points = pd.DataFrame({name: _mean_points(part) for name, part in parts.items()})
    return Fairness(column, approved, reference["group"], groups, points.T - points[reference["group"]])


def _anonymous(rows: dict[Any, int], column: str) -> dict[str, list[Any]]:
    """The values in each group that may be shown, largest first.

    One small group could be worked out from the totals, so the next smallest join it until they are enough.
    """
    shown, pooled = sorted(rows, key=lambda value: -rows[value]), 0
    small: list[Any] = []
    while shown and (rows[shown[-1]] < FEWEST_ROWS or 0 < pooled < FEWEST_ROWS):
        pooled += rows[shown[-1]]
        small.append(shown.pop())
    if len(shown) > _MOST_GROUPS:
        raise DataError(
            f"{column!r} has {len(rows):,} values, too many to compare for fairness. Use a column of groups, "
            "such as age bands."
        )
    return {_name(value): [value] for value in shown} | ({SMALL_GROUPS: small} if small else {})


def _name(value: Any) -> str:
    value = value.item() if isinstance(value, np.generic) else value
    return (
        "(missing)"
        if pd.isna(value)
        else value_text(value)
        if isinstance(value, float | bool)
        else str(value)
    )


def _approved(
    sample: SqlSample, key: Sql, counts: Stratum, members: dict[str, list[Any]]
) -> tuple[str, dict[str, float]]:
    card = sample.card
    line = approval_line(card)
    if card.policy and (card.policy.rules or (card.policy.decides and line is None)):
        approved = count_decisions(sample, key).query("decision == 'approve'")
        return "those whose decision is to approve", {
            name: approved["weight"][among(approved["key"], values)].sum() for name, values in members.items()
        }
    if line is None:
        line = counts.scored.quantile(1 - DEFAULT_APPROVAL_RATE)
        why = f"The card has no approval line, so this is the one for {DEFAULT_APPROVAL_RATE:.0%} of all rows"
    else:
        why = "That is the card's approval line"
    return f"those who score {number_text(line)} or more. {why}", {
        name: counts.where("group", values).between([line]).weights.rows[1]
        for name, values in members.items()
    }


def _figures(counts: Stratum, approved: float) -> dict[str, float]:
    figures, whole = Figures.measured(counts).reliable, outcomes(counts, []).iloc[0]
    of_outcomes = {
        "bad_rate": figures.bad_rate,
        "mean_pd": figures.mean_pd,
        "jeffreys_p": whole.get("jeffreys_p", math.nan),
        "auc": figures.auc,
        "gini": figures.gini.value,
        **interval_columns(figures.gini),
    }
    return {
        "row_count": counts.rows,
        "sample_size": counts.between([]).size,
        "approval_rate": approved / (counts.weight or math.nan),
        "mean_score": counts.mean_score,
        **(of_outcomes if figures.rows >= FEWEST_ROWS else dict.fromkeys(of_outcomes, math.nan)),
    }


def _against(groups: pd.DataFrame, reference: "pd.Series[Any]") -> pd.DataFrame:
    """The interval of a ratio is Katz's, on its logarithm. The p-value is the two-proportion z-test's."""

    def compared(rate: float, size: float) -> tuple[float, ...]:
        best, its_size = reference["approval_rate"], reference["sample_size"]
        if not (best > 0 and size > 0):
            return (math.nan,) * 4
        pooled = (rate * size + best * its_size) / (size + its_size)
        gap = Estimate(rate - best, math.sqrt(max(pooled * (1 - pooled), 0) * (1 / size + 1 / its_size)))
        variance = (1 - rate) / (rate * size or math.nan) + (1 - best) / (best * its_size)
        low, high = np.exp(Estimate(0, math.sqrt(max(variance, 0))).interval()) * rate / best
        return rate / best, low, high, gap.p_value

    tests = ["ratio_low", "ratio_high", "approval_p"]
    groups[["approval_ratio", *tests]] = list(
        map(compared, groups["approval_rate"], groups.pop("sample_size"))
    )
    groups.loc[groups["group"] == reference["group"], tests] = math.nan
    return groups.assign(score_gap=groups["mean_score"] - reference["mean_score"])


def _mean_points(counts: Stratum) -> dict[str, float]:
    """A feature gives no points to the rows of a segment that lacks it. (segment) is the base points."""
    points: defaultdict[str, float] = defaultdict(float)
    for feature, cells in zip(counts.packs.features, counts.all_bins, strict=True):
        points[feature.name] += float(cells.weights.rows @ [bin.points or 0 for bin in feature.bins])
    return {name: each / (counts.weight or math.nan) for name, each in points.items()}
