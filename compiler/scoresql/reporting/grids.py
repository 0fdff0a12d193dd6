"""Charts with a row for each bin, reason or feature. Labels run across, so that they never overlap."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from scoresql.card import Feature
from scoresql.card.arguments import USUAL_REASONS
from scoresql.card.display import bin_label
from scoresql.codegen.packs import SCORE
from scoresql.codegen.stability import SHIFTED, WATCH
from scoresql.reporting.drawing import BAD, FULL, GOOD, GREY, INK, PALE, chart, clipped, grid
from scoresql.reporting.evidence import Evidence
from scoresql.reporting.figures import FEWEST_OUTCOMES, ratio, stability
from scoresql.sample.counts import Counts

MOST_ROWS, MOST_PERIODS = 30, 18
_LABEL_WIDTH = 2.9
_ROOMY_PERIODS = 12

_HEAT = LinearSegmentedColormap.from_list(
    "psi",
    [
        (0, "#f3f6f9"),
        (WATCH / SHIFTED - 0.001, "#d5e1ef"),
        (WATCH / SHIFTED, "#fbe3a1"),
        (0.999, "#f5b971"),
        (1, "#ee8a62"),
    ],
)


def _boxes(
    axes: Axes, boxes: Sequence[tuple[float, float, float]], colours: Any, height: float = 0.68
) -> None:
    """Each box is its row, and where it starts and ends."""
    corners = [
        [
            (start, row - height / 2),
            (end, row - height / 2),
            (end, row + height / 2),
            (start, row + height / 2),
        ]
        for row, start, end in boxes
    ]
    axes.add_collection(PolyCollection(corners, facecolors=colours, linewidths=0), autolim=False)


def _labels(axes: Axes, labels: Sequence[str], width: float) -> None:
    for row, label in enumerate(labels):
        axes.text(width, row, clipped(label, width), ha="right", va="center")


def _bars(
    axes: Axes, title: str, left: float, width: float, values: Any, texts: list[str], colours: Any
) -> None:
    """One column of bars with their figures before them."""
    values = np.nan_to_num(values)
    low, high = min(values.min(), 0), max(values.max(), 0)
    inches = float(width / ((high - low) or 1))
    zero = left - low * inches
    _boxes(axes, [(row, zero, zero + value * inches) for row, value in enumerate(values)], colours)
    axes.plot([zero, zero], [-0.5, len(values) - 0.5], color=GREY, linewidth=0.5)
    axes.text(left - 0.5, -0.8, title, color=GREY)
    for row, text in enumerate(texts):
        axes.text(left - 0.08, row, text, ha="right", va="center", size=8.5)


def shown_bins(feature: Feature, counts: Counts) -> list[int]:
    """The bins that some value can reach or, if those are too many, the fullest."""
    rows = counts.rows
    return sorted(sorted(feature.live_indexes, key=lambda index: -rows[index])[:MOST_ROWS])


@chart
def feature_bins(evidence: Evidence, feature: Feature) -> Figure:
    cells = evidence.counts.bins[evidence.card.features.index(feature)]
    counts = cells.weights
    shown = shown_bins(feature, counts)
    bins, shares = [feature.bins[index] for index in shown], ratio(counts.rows, counts.rows.sum())[shown]
    figure, axes = grid(len(bins), 0.21)
    _labels(axes, [bin_label(feature, bin) for bin in bins], _LABEL_WIDTH)

    rows = (counts.goods + counts.bads + counts.unknown)[shown]
    axes.text(3.75, -0.8, "Weight" if evidence.definition.weight else "Rows", color=GREY, ha="right")
    for row, count in enumerate(rows):
        axes.text(
            3.75, row, f"{count:,.0f}" if count < 1e8 else f"{count:.3g}", ha="right", va="center", size=8.5
        )
    _bars(axes, "Share", 4.4, 1.1, shares, [f"{share:.1%}" for share in shares], PALE)

    rates = ratio(counts.bads, counts.known * (cells.rows.known >= FEWEST_OUTCOMES))[shown]
    texts = ["" if np.isnan(rate) else f"{rate:.1%}" for rate in rates]
    _bars(axes, "Bad rate", 6.2, 1.2, rates, texts, (BAD, 0.75))

    points, decimals = np.array([bin.points or 0 for bin in bins]), min(evidence.card.decimals, 2)
    texts = ["no score" if bin.points is None else f"{bin.points:z.{decimals}f}" for bin in bins]
    _bars(axes, "Points", 8.2, 1.35, points, texts, [GOOD if each >= 0 else GREY for each in points])
    return figure


@chart
def reasons(evidence: Evidence) -> Figure:
    assert evidence.reasons
    shares, wording = evidence.reasons.shares.head(MOST_ROWS), evidence.card.reasons.wording
    figure, axes = grid(len(shares), 0.21)
    _labels(axes, [f"{code}: {wording[code]}" if code in wording else code for code in shares.index], 4.4)
    columns = (
        ("first", "As the first reason", 5.1, GOOD),
        ("any", f"Among the top {USUAL_REASONS}", 7.5, PALE),
    )
    for name, title, left, colour in columns:
        width = 1.6 * shares[name].max() / shares["any"].max()
        texts = [f"{share:.1%}" for share in shares[name]]
        _bars(axes, title, left, width, shares[name].to_numpy(), texts, colour)
    return figure


@chart
def psi(evidence: Evidence) -> Figure:
    """The score, then the features that have moved most. Each cell has the PSI over the shift in points."""
    card = evidence.card
    columns = {period.label: period.stability for period in (evidence.periods or [])[-MOST_PERIODS:]}
    columns = columns or {sample.name: stability(counts) for sample, counts in evidence.measured}
    frame = pd.concat([each.assign(period=label) for label, each in columns.items()])
    periods = list(columns)
    worst = frame[frame["feature"] != SCORE].groupby("feature", sort=False)["psi"].max()
    names = [SCORE, *worst.sort_values(ascending=False, kind="stable").index[:MOST_ROWS]]
    frame = frame[frame["feature"].isin(names)]
    left = 3.2 if len(periods) <= _ROOMY_PERIODS else 2.1
    width = min(1.9, (FULL - left - 0.3) / len(periods))
    slanted = any(clipped(period, width * 1.05) != period for period in periods)
    # Side by side where there is room, and else one above the other.
    stacked = width < 1.1
    figure, axes = grid(len(names), 0.31 if stacked or card.segments else 0.23, 0.75 if slanted else 0.3)
    # A segment goes on a line of its own, where a long name cannot push it out.
    lines = {each.title: [each.name, f"({each.segment})"] for each in card.features if each.segment}
    for row, name in enumerate(names):
        label = "\n".join(clipped(line, left - 0.1) for line in lines.get(name, [name]))
        axes.text(left - 0.1, row, label, ha="right", va="center", size=8 if name in lines else 9)
    for column, period in enumerate(periods):
        middle = left + (column + 0.5) * width
        if slanted:
            axes.text(
                middle, -0.6, clipped(period, 0.8), rotation=60, rotation_mode="anchor", size=8, color=GREY
            )
        else:
            axes.text(middle, -0.75, period, ha="center", size=8.5, color=GREY)
    boxes, colours = [], []
    for cell in frame.to_dict("records"):
        row, start = names.index(cell["feature"]), left + periods.index(cell["period"]) * width
        boxes.append((row, start + 0.01, start + width - 0.01))
        colours.append("#dddddd" if cell["status"] == "inconclusive" else _HEAT(cell["psi"] / SHIFTED))
        shift = "" if np.isnan(cell["points_shift"]) else f"{cell['points_shift']:+z.1f}"
        places = ((0.5, -0.18), (0.5, 0.24)) if stacked else ((0.28, 0), (0.72, 0))
        for (across, down), text, size in zip(places, (f"{cell['psi']:.2f}", shift), (8, 7), strict=True):
            colour = INK if size == 8 else "#4a5561"
            axes.text(
                start + across * width, row + down, text, ha="center", va="center", size=size, color=colour
            )
    _boxes(axes, boxes, colours, 0.94)
    return figure
