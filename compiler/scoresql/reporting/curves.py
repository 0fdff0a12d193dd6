"""Charts of the score: its distribution, separation, calibration and cut-offs."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from scoresql.card.base import number_text
from scoresql.reporting.drawing import BAD, GOOD, GREY, INK, chart, clipped, legend, plot
from scoresql.reporting.evidence import Evidence
from scoresql.reporting.figures import FEWEST_OF_A_CLASS, outcomes
from scoresql.reporting.splitting import Role
from scoresql.sample.counts import ScoreCounts
from scoresql.support.metrics import GINI_FALL, Z_95

_BARS = 30
_MOST_POINTS = 600
_MOST_TICKS = 5
# Each role has its own line and marker too, for a printer with no colour.
_LOOKS = {
    Role.DEVELOPMENT: (GREY, "--", "s"),
    Role.HOLDOUT: (GOOD, "-", "o"),
    Role.LATER: (BAD, "-.", "D"),
    Role.UNKNOWN: (GOOD, "-", "o"),
}
_OTHER_LOOK = (INK, ":", "^")


def _thinned(*columns: Any) -> list[Any]:
    """With decimal points nearly every score is distinct, and a curve needs far fewer."""
    kept = np.unique(np.linspace(0, len(columns[0]) - 1, _MOST_POINTS).round().astype(int))
    return [np.asarray(column)[kept] for column in columns]


def _percent(*axis: Any) -> None:
    for each in axis:
        each.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        each.set_major_formatter(lambda share, _: f"{share * 100:.4g}%")


def _score_axis(axes: Axes, evidence: Evidence) -> None:
    """Dotted lines mark where bands start."""
    axes.xaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10], integer=not evidence.card.decimals))
    low, high = axes.get_xlim()
    for band in evidence.card.bands[:20]:
        if band.lower is not None and low < band.lower < high:
            axes.axvline(band.lower, color=INK, linestyle=":", linewidth=1)


def _shares_up_to(counts: ScoreCounts) -> tuple[Any, Any]:
    return np.cumsum(counts.goods) / counts.goods.sum(), np.cumsum(counts.bads) / counts.bads.sum()


@chart
def scores(evidence: Evidence) -> Figure:
    figure, axes = plot("Score", "Share of the class")
    counts, unit = evidence.scored, 10**evidence.card.decimals
    units = np.round(counts.scores * unit)
    # Bars of whole units hold equally many possible scores.
    bars = min(_BARS, max(8, round(math.sqrt(evidence.current.figures.rows) / 2)))
    width = math.ceil((units[-1] - units[0] + 1) / bars)
    edges = np.arange(units[0] - 0.5, units[-1] + width, width)
    for name, rows, colour in (("Goods", counts.goods, GOOD), ("Bads", counts.bads, BAD)):
        shares = np.histogram(units, edges, weights=rows / rows.sum())[0]
        axes.stairs(
            shares,
            edges / unit,
            fill=True,
            facecolor=(colour, 0.3),
            edgecolor=colour,
            linewidth=1.2,
            label=name,
        )
    _percent(axes.yaxis)
    _score_axis(axes, evidence)
    legend(axes)
    return figure


@chart
def roc(evidence: Evidence) -> Figure:
    figure, axes = plot("Goods declined", "Bads declined")
    for sample, counts in evidence.measured:
        if sample is evidence.current or sample.figures.smaller_class >= FEWEST_OF_A_CLASS:
            goods, bads = _thinned(*(np.append(0, shares) for shares in _shares_up_to(counts.scored)))
            colour, line, _ = _LOOKS.get(sample.role, _OTHER_LOOK)
            axes.plot(goods, bads, color=colour, linestyle=line, label=sample.name)
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.5)
    axes.set(xlim=(0, 1), ylim=(0, 1.01))
    _percent(axes.xaxis, axes.yaxis)
    legend(axes)
    return figure


@chart
def gini(evidence: Evidence) -> Figure:
    figure, axes = plot("Period", "Gini, with its 95% interval")
    labels = list(dict.fromkeys(period.label for period, _, _ in evidence.by_period))
    for order, (sample, _) in enumerate(evidence.measured):
        own = [(labels.index(p.label), each.gini) for p, of, each in evidence.by_period if of is sample]
        if own:
            # Two samples' points in one period stand side by side.
            places = np.array([place for place, _ in own]) + 0.15 * (order - (len(evidence.measured) - 1) / 2)
            colour, _, marker = _LOOKS.get(sample.role, _OTHER_LOOK)
            low, high = np.array([each.interval(-1, 1) for _, each in own]).T
            axes.vlines(places, low, high, color=colour, linewidth=1 if len(labels) < 40 else 0.3)
            values, size = [each.value for _, each in own], 4 if len(labels) < 40 else 2
            axes.plot(places, values, marker, color=colour, markersize=size, label=sample.name)
    if evidence.development:
        axes.axhline(evidence.development.figures.gini.value, color=GREY, linestyle="--", linewidth=1)
    # On a tight axis, a trivial change would look like a collapse.
    bottom, top = axes.get_ylim()
    margin = max(2 * GINI_FALL - (top - bottom), 0) / 2
    axes.set_ylim(bottom - margin, top + margin)
    ticks = range(len(labels) - 1, -1, -math.ceil(len(labels) / _MOST_TICKS))
    axes.set_xticks(ticks, [clipped(labels[tick], 0.8) for tick in ticks])
    axes.set_xlim(-0.5 - len(labels) / 30, len(labels) * 1.04 - 0.5)
    legend(axes)
    return figure


@chart
def ks(evidence: Evidence) -> Figure:
    figure, axes = plot("Score", "Share at or below the score")
    goods, bads = _shares_up_to(evidence.scored)
    at = int(np.abs(bads - goods).argmax())
    for name, shares, colour in (("Goods", goods, GOOD), ("Bads", bads, BAD)):
        axes.step(*_thinned(evidence.scored.scores, shares), where="post", color=colour, label=name)
    score = evidence.scored.scores[at]
    label = f"KS {abs(bads - goods)[at]:.3f} at {number_text(round(score, 2))}"
    axes.plot([score, score], [goods[at], bads[at]], color=INK, label=label)
    axes.set_ylim(0, 1.01)
    _percent(axes.yaxis)
    legend(axes)
    return figure


@chart
def calibration(evidence: Evidence) -> Figure:
    figure, axes = plot("Score decile, from the lowest", "Bad rate")
    deciles = outcomes(evidence.counts, evidence.decile_cuts)
    place, rate, size = np.arange(1, len(deciles) + 1), deciles["bad_rate"], deciles["sample_size"]
    # Wilson's interval, which stays sensible where a decile has no bads.
    pull = Z_95**2 / size
    middle, reach = (
        (rate + pull / 2) / (1 + pull),
        np.sqrt(pull * rate * (1 - rate) + pull**2 / 4) / (1 + pull),
    )
    axes.vlines(place, middle - reach, middle + reach, color=BAD, linewidth=1)
    axes.plot(place, rate, "o", color=BAD, markersize=4, label="Observed, 95% interval")
    if "mean_pd" in deciles:
        axes.plot(place, deciles["mean_pd"], color=GOOD, marker="_", label="Mean PD")
    axes.set_xticks(place)
    axes.set_ylim(bottom=0)
    _percent(axes.yaxis)
    legend(axes)
    return figure


@chart
def cutoffs(evidence: Evidence) -> Figure:
    figure, axes = plot("Approval rate", "Bad rate of those approved")
    table = evidence.cutoffs
    # The first few approvals are too few for a rate.
    table = table[table["approval_rate"] >= min(0.02, table["approval_rate"].max())]
    axes.plot(*_thinned(table["approval_rate"], table["bad_rate"]), color=BAD, label="Each cut-off")
    if "known_bad_rate" in table:
        known = _thinned(table["approval_rate"], table["known_bad_rate"])
        axes.plot(*known, color=GREY, linestyle="--", linewidth=1, label="Known only")
    bands = evidence.card.bands
    reached = [table.index[table["cutoff"] >= band.lower] for band in bands if band.lower is not None]
    if len(starts := table.loc[[rows[-1] for rows in reached if len(rows)]]):
        axes.plot(
            starts["approval_rate"], starts["bad_rate"], "o", color=INK, markersize=4, label="Start of a band"
        )
    axes.set_xlim(0, 1)
    axes.set_ylim(bottom=0)
    _percent(axes.xaxis, axes.yaxis)
    legend(axes)
    return figure
