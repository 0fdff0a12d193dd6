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
from scoresql.reporting.figures import FEWEST_ROWS, NO_FIGURES, Figures, outcomes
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
    enlarged: list[str]
    """The groups that also hold a few rows or outcomes of others, which are too few to show."""


def measure_fairness(sample: SqlSample, column: str, key: Sql) -> Fairness:
    counts = count_by(sample, {"group": key})
    members = _members({value: part.rows for value, part in counts.by("group")}, column)
    parts = {name: counts.where("group", values) for name, values in members.items()}
    approved, weights = _approved(sample, key, counts, members)
    # A group may have rows enough, but few outcomes.
    judged = _anonymous({name: Figures.measured(part).rows for name, part in parts.items()})[0]
    known = {name: Stratum.joined([parts[each] for each in names]) for name, names in judged.items()}
    groups = pd.DataFrame(
        {"group": name, **_figures(part, weights[name]), **_of_outcomes(known.get(name))}
        for name, part in parts.items()
    )
    enlarged = [name for name in parts if len(judged.get(name, ())) > 1]
    enlarged += [name for name in parts if len(members[name]) > 1 and name not in (SMALL_GROUPS, *enlarged)]
    rows = groups["row_count"].where(groups["group"] != SMALL_GROUPS, 0)
    large = groups[rows >= min(_REFERENCE_SHARE * counts.rows, rows.max())]
    reference = large.iloc[int(large["approval_rate"].fillna(0).argmax())]
    groups = _against(groups, reference)
    points = pd.DataFrame({name: _mean_points(part) for name, part in parts.items()})
    gaps = points.T - points[reference["group"]]
    return Fairness(column, approved, reference["group"], groups, gaps, enlarged)


def _anonymous(sizes: dict[Any, int]) -> tuple[dict[Any, list[Any]], list[Any]]:
    """The keys that are counted under each one that may be shown, largest first; and the rest.

    If the rest are few even together, the totals would give them away. They then join the largest, whose
    figures they change least.
    """
    order = sorted(sizes, key=lambda key: -sizes[key])
    shown = {key: [key] for key in order if sizes[key] >= FEWEST_ROWS}
    small = order[len(shown) :]
    if shown and sum(sizes[key] for key in small) < FEWEST_ROWS:
        shown[order[0]] += [key for key in small if sizes[key]]
        return shown, []
    return shown, small


def _members(rows: dict[Any, int], column: str) -> dict[str, list[Any]]:
    """The values in each group that is shown."""
    shown, small = _anonymous(rows)
    if len(shown) > _MOST_GROUPS:
        raise DataError(
            f"{column!r} has {len(rows):,} values, too many to compare for fairness. Use a column of groups, "
            "such as age bands."
        )
    return {_name(value): own for value, own in shown.items()} | ({SMALL_GROUPS: small} if small else {})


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
    return {
        "row_count": counts.rows,
        "sample_size": counts.between([]).size,
        "approval_rate": approved / (counts.weight or math.nan),
        "mean_score": counts.mean_score,
    }


def _of_outcomes(counts: Stratum | None) -> dict[str, float]:
    figures = Figures.measured(counts).reliable if counts else NO_FIGURES
    return {
        "bad_rate": figures.bad_rate,
        "mean_pd": figures.expected_bad_rate,
        "jeffreys_p": outcomes(counts, []).iloc[0].get("jeffreys_p", math.nan) if counts else math.nan,
        "auc": figures.auc,
        "gini": figures.gini.value,
        **interval_columns(figures.gini),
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
