"""Charts of the committee pack. Each takes the DataFrame of one function, which must have rows."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from scoresql.monitoring.summary import group_keys, labelled, transition_matrix
from scoresql.monitoring.vintage_curves import by_band, by_cohort, flat_from, pooled_curve
from scoresql.reporting.drawing import BAD, FULL, GOOD, GREY, INK, PALE, chart, clipped, grid, legend, plot

_MOST_COLUMNS, _MOST_TICKS, _MOST_LABELS = 14, 6, 12
_LABEL_WIDTH = 2.4
_AGE = LinearSegmentedColormap.from_list("age", [PALE, GOOD])
_RISK = LinearSegmentedColormap.from_list("risk", [GOOD, "#9aa5b1", BAD])
_SHARE = LinearSegmentedColormap.from_list("share", ["#f3f6f9", "#7fa8d6"])


def _rates(axes: Axes) -> None:
    axes.set_ylim(bottom=0)
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(lambda share, _: f"{share * 100:.4g}%")


def _first(table: pd.DataFrame, most: int, figure: Figure) -> pd.DataFrame:
    """As many rows as fit. The chart says if there are more."""
    if len(table) > most:
        figure.text(0.005, 0.995, f"The first {most} of {len(table):,}", color=GREY, size=7, va="top")
    return table[:most]


def _months_on_book(axes: Axes, vintages: pd.DataFrame) -> None:
    axes.set_xlim(0, max(vintages["months_on_book"].max(), 1))
    axes.xaxis.set_major_locator(MaxNLocator(8, steps=[1, 2, 3, 6, 10], integer=True))
    if (flat := flat_from(vintages)) is not None:
        axes.axvline(flat, color=INK, linestyle=":", linewidth=1)
        axes.text(flat, 1, f" Flat from month {flat}", transform=axes.get_xaxis_transform(), va="top", size=8)
    axes.set_ylim(top=1.1 * axes.get_ylim()[1])
    _rates(axes)


@chart
def cohorts(vintages: pd.DataFrame) -> Figure:
    """From `vintages`. Later cohorts are darker."""
    figure, axes = plot("Months on book", "Cumulative bad rate")
    curves = by_cohort(vintages)
    for place, (name, curve) in enumerate(curves.iterrows()):
        label = name if place in (0, len(curves) - 1) else None
        axes.plot(curve, color=_AGE((place + 1) / len(curves)), linewidth=1, label=label)
    axes.plot(pooled_curve(vintages), color=BAD, linewidth=2, label="All cohorts")
    _months_on_book(axes, vintages)
    legend(axes)
    return figure


@chart
def bands(vintages: pd.DataFrame) -> Figure:
    """From `vintages` with bands. Each band's cohorts are taken together."""
    figure, axes = plot("Months on book", "Cumulative bad rate")
    box = axes.get_position()
    axes.set_position((box.x0, box.y0, box.width * 0.72, box.height))
    curves = _first(by_band(vintages), _MOST_LABELS, figure)
    colours = _RISK(np.linspace(0, 1, len(curves)))
    lines = [axes.plot(curve, color=c)[0] for (_, curve), c in zip(curves.iterrows(), colours, strict=True)]
    _months_on_book(axes, vintages)
    names = [clipped(name, 0.95) for name in curves.index]
    axes.legend(
        lines[::-1], names[::-1], loc="upper left", bbox_to_anchor=(1, 1.05), handlelength=1, fontsize=8
    )
    return figure


@chart
def transitions(moves: pd.DataFrame) -> Figure:
    """From `roll_rates` or `migration`, with all periods taken together."""
    shares, rows = transition_matrix(moves.drop(columns=group_keys(moves)))
    figure, axes = grid(min(len(shares), _MOST_COLUMNS), 0.28)
    shares = _first(shares.T, _MOST_COLUMNS, figure).T[:_MOST_COLUMNS]
    left = 2.2
    width = min(1.0, (FULL - left) / len(shares.columns))
    edges = left + width * np.arange(len(shares.columns) + 1)
    cells = np.ma.masked_equal(shares.to_numpy(), 0)
    axes.pcolormesh(
        edges, np.arange(len(shares) + 1) - 0.5, cells, cmap=_SHARE, vmin=0, vmax=1, edgecolor="white"
    )
    axes.text(left - 0.9, -1, "From", ha="right", va="center", color=GREY)
    axes.text(left - 0.1, -1, "Rows", ha="right", va="center", color=GREY)
    for x, name in zip(edges + width / 2, shares.columns, strict=False):
        axes.text(x, -1, clipped(name, width * 1.1), ha="center", va="center", color=GREY, size=8)
    for row, (origin, own) in enumerate(shares.iterrows()):
        axes.text(left - 0.9, row, clipped(str(origin), left - 0.9), ha="right", va="center")
        axes.text(left - 0.1, row, f"{rows.iloc[row]:,}", ha="right", va="center", color=GREY, size=8)
        for x, share in zip(edges + width / 2, own, strict=False):
            axes.text(x, row, f"{share:.1%}" if share else "", ha="center", va="center", size=8)
    return figure


def _shares_and_bad_rates(
    labels: list[str], table: pd.DataFrame, share: str, title: str, colours: Any
) -> Figure:
    """A row of bars for each label: the column `share`, and the bad rate if there is one."""
    figure, axes = grid(len(labels), 0.26)
    for row, label in enumerate(labels):
        axes.text(_LABEL_WIDTH + 0.5, row, clipped(label, _LABEL_WIDTH + 0.5), ha="right", va="center")
    columns = [(share, title, colours), ("bad_rate", "Bad rate", BAD)][: 1 + ("bad_rate" in table)]
    for left, (name, heading, colour) in zip((3.7, 7.0), columns, strict=False):
        values = table[name].to_numpy(float)
        lengths = np.nan_to_num(values) * 2.4 / (np.nan_to_num(values).max() or 1)
        axes.barh(range(len(labels)), lengths, 0.68, left, color=colour)
        axes.text(left - 0.55, -0.8, heading, color=GREY)
        for row, value in enumerate(values):
            axes.text(left - 0.08, row, "" if np.isnan(value) else f"{value:.1%}", ha="right", va="center")
    return figure


@chart
def overrides(decisions: pd.DataFrame) -> Figure:
    """From `overrides`, with no period or segment."""
    sides = decisions["override"].map(" ({})".format, na_action="ignore").fillna("")
    pairs = zip(decisions["card_decision"], decisions["actual_decision"], sides, strict=True)
    labels = [f"Card {card}, actual {actual}{side}" for card, actual, side in pairs]
    colours = [GOOD if side else PALE for side in sides]
    return _shares_and_bad_rates(labels, decisions, "share", "Share of the card's decision", colours)


@chart
def separation(performance: pd.DataFrame) -> Figure:
    """From `evaluate` or `performance`. Each group is a point."""
    figure, axes = plot("", "Gini and KS")
    keys, places = group_keys(performance), range(len(performance))
    names = labelled(performance)[keys].agg(" ".join, axis="columns") if keys else pd.Series(["All rows"])
    # Only periods follow from one another.
    line = "-" if keys == ["period"] else ""
    for name, label, colour in (("gini", "Gini", GOOD), ("ks", "KS", BAD)):
        axes.plot(places, performance[name], f"o{line}", color=colour, markersize=3, label=label)
    ticks = places[:: -(-len(places) // _MOST_TICKS)]
    axes.set_xticks(ticks, [clipped(names.iloc[n], 3.9 / len(ticks)) for n in ticks], size=8)
    axes.set_ylim(min(axes.get_ylim()[0], 0), 1.1 * max(axes.get_ylim()[1], 0.1))
    legend(axes)
    return figure


@chart
def cutoffs(table: pd.DataFrame) -> Figure:
    """From `evaluate_cutoffs`."""
    figure, axes = plot("Approval rate", "Bad rate of those approved")
    # The first few approvals are too few for a rate.
    table = table[(table["approval_rate"] >= min(0.02, table["approval_rate"].max())) | table["chosen"]]
    axes.plot(table["approval_rate"], table["bad_rate"], color=BAD, label="Each cut-off")
    for row in table[table["chosen"]].to_dict("records"):
        axes.plot(row["approval_rate"], row["bad_rate"], "o", color=INK, label=f"Cut-off {row['cutoff']:.4g}")
    axes.set_xlim(0, 1)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    _rates(axes)
    legend(axes)
    return figure
