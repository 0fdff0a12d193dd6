"""Monitoring results as a person reads them, and as one table for a scheduler."""

from typing import Any

import pandas as pd

from scoresql.card import Card
from scoresql.codegen.packs import SCORE
from scoresql.codegen.periods import RECENT_ROWS, label_order
from scoresql.monitoring.compiling import set_by_groups
from scoresql.monitoring.groups import period_labels

_SEVERITY = {"shifted": 2, "watch": 1, "inconclusive": 0, "stable": 0}
_LONGEST_BIN = 24
_LEAST_GROWTH = 0.01


def group_keys(frame: pd.DataFrame) -> list[str]:
    return [name for name in ("period", "segment") if name in frame]


def in_order(frame: pd.DataFrame) -> pd.DataFrame:
    """With the periods in order of time, which for text such as 2026-9 is not that of the alphabet."""
    periods = frame["period"].dropna().unique().tolist()
    periods.sort(key=label_order if periods and isinstance(periods[0], str) else None)
    places = pd.Index(periods).get_indexer(pd.Index(frame["period"])) % (len(periods) + 1)
    return frame.take(places.argsort(kind="stable"))


def latest(frame: pd.DataFrame) -> pd.DataFrame:
    """The rows of the last period. For PSI, of as many before it as it takes to have enough rows."""
    dated = in_order(frame).dropna(subset="period")
    if dated.empty:
        return frame
    periods = dated["period"].unique()[-1:]
    if "status" in frame:
        rows = dated.groupby("period", sort=False)["row_count"].max()[::-1]
        periods = rows.index[rows.cumsum() - rows < RECENT_ROWS].to_numpy()
    return dated[dated["period"].isin(periods)]


def comparable(stability: pd.DataFrame, card: Card, by: str | None) -> pd.DataFrame:
    """A feature that forms the segments has all of a segment's rows in one bin, which is no drift."""
    return stability[~stability["feature"].isin(set_by_groups(card, by))]


def labelled(frame: pd.DataFrame) -> pd.DataFrame:
    """With periods and segments as text."""
    keys = {key: period_labels(frame) if key == "period" else frame[key] for key in group_keys(frame)}
    return frame.assign(**{key: column.astype("string").fillna("(none)") for key, column in keys.items()})


def worst_features(stability: pd.DataFrame) -> pd.DataFrame:
    """Each feature's worst row of `monitor(explain=True)`, worst first, and how often it has been flagged."""
    frame = labelled(stability)
    # Going by PSI alone, the noise of the smallest group would always come first.
    frame = frame.assign(severity=frame["status"].map(_SEVERITY), excess=frame["psi"] - frame["critical_psi"])
    keys, flagged = group_keys(frame), frame[frame["severity"] > 0].groupby("feature")
    worst = frame.sort_values(["severity", "excess"], ascending=False).drop_duplicates("feature")
    table = worst[["feature", "status", "psi", "points_shift", *keys]].copy()
    if keys:
        groups = len(frame.drop_duplicates(keys))
        table["flagged"] = worst["feature"].map(flagged.size().map(lambda n: f"{n}/{groups}"))
    table["grew_most"] = [_growth(row) for _, row in worst.iterrows()]
    return table.dropna(axis="columns", how="all")


def _growth(row: "pd.Series[Any]") -> str | None:
    if row["excess"] <= 0 or row["actual_share"] - row["expected_share"] < _LEAST_GROWTH:
        return None
    return f"{shortened(str(row['grown_bin']))} {row['expected_share']:.0%} to {row['actual_share']:.0%}"


def shortened(label: str) -> str:
    return label if len(label) <= _LONGEST_BIN else label[: _LONGEST_BIN - 3] + "..."


def score_by_group(stability: pd.DataFrame) -> pd.DataFrame:
    """The score's row for each group, with the feature that moved it most."""
    frame, keys = labelled(stability), group_keys(stability)
    features = frame[(frame["feature"] != SCORE) & frame["points_shift"].notna()]
    movers = features.sort_values("points_shift", key=abs, ascending=False).drop_duplicates(keys)
    movers = movers[keys].assign(
        moved_by=[
            f"{name} {shift:+.1f}"
            for name, shift in zip(movers["feature"], movers["points_shift"], strict=True)
        ]
    )
    scores = frame[frame["feature"] == SCORE][
        [*keys, "row_count", "psi", "critical_psi", "status", "points_shift"]
    ]
    table = scores.merge(movers, on=keys, how="left")
    table["moved_by"] = table["moved_by"].where(table["psi"] > table["critical_psi"])
    return table.dropna(axis="columns", how="all")


def worst_bins(bins: pd.DataFrame) -> pd.DataFrame:
    """The bin view with the feature of highest PSI first. Each feature's bins stay in order."""
    frame = labelled(bins)
    totals = frame.groupby([*group_keys(frame), "feature"], sort=False)["psi"].transform("sum")
    return frame.assign(bin=frame["bin"].map(shortened)).loc[(-totals).sort_values(kind="stable").index]


def transition_matrix(moves: pd.DataFrame) -> "tuple[pd.DataFrame, pd.Series[int]]":
    """Roll rates or a migration as shares, with a row for each origin and period; and each row's count."""
    origin, destination = (name for name in moves.columns if name.startswith(("from_", "to_")))
    keys = [*group_keys(moves), origin]
    counts = (
        labelled(moves).groupby([*keys, destination], observed=True)["row_count"].sum().unstack(fill_value=0)
    )
    counts = counts.sort_index(axis="columns").rename(columns=str).rename_axis([*keys[:-1], "from"])
    counts.columns, rows = pd.Index(list(counts.columns)), counts.sum(axis="columns")
    return counts.div(rows, axis="index"), rows


def one_table(stability: pd.DataFrame | None, **others: pd.DataFrame | None) -> pd.DataFrame:
    """`others` go on the score's rows. Each one's `row_count` takes the name under which it is given."""
    table = stability
    for name, other in others.items():
        if other is None:
            continue
        other = other.rename(columns={"row_count": name})
        other.insert(len(keys := group_keys(other)), "feature", SCORE)
        if table is None:
            table = other
            continue
        # Baseline periods have outcomes but no PSI. An outer merge would sort the features.
        rows = pd.concat([table[[*keys, "feature"]], other[[*keys, "feature"]]]).drop_duplicates()
        counts = dict.fromkeys({*table.select_dtypes("integer"), *other.select_dtypes("integer")}, "Int64")
        table = rows.merge(table, how="left").merge(other, how="left", on=[*keys, "feature"]).astype(counts)
    assert table is not None
    return table
