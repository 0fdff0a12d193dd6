"""What all charts share: their look, and turning one into SVG that can stand inside a page."""

import functools
import io
import re
import warnings
from bisect import bisect
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate
from typing import ParamSpec

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from scoresql.support.names import printable

GOOD, BAD, INK, GREY, PALE = "#2b6cb0", "#d9622b", "#1c2733", "#66727f", "#c9d6e6"
HALF, FULL = 4.7, 9.6
"""Widths in inches."""

_SIZE = 9
_LEGEND_LETTERS = 34
_STYLE = {
    # Text stays text, so that the browser finds the glyphs of any script. A dollar sign is no formula.
    "svg.fonttype": "none",
    "text.parse_math": False,
    "svg.hashsalt": "scoresql",
    "font.size": _SIZE,
    "text.color": INK,
    "axes.labelcolor": GREY,
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8ecf1",
    "xtick.color": GREY,
    "ytick.color": GREY,
    "legend.frameon": False,
}
_P = ParamSpec("_P")


@dataclass(frozen=True)
class Chart:
    """A notebook shows it as it is. `figure` is matplotlib's, for changing or saving."""

    figure: Figure
    svg: str

    def _repr_svg_(self) -> str:
        return self.svg

    def __repr__(self) -> str:
        return "<Chart>"


def chart(draw: Callable[_P, Figure]) -> Callable[_P, Chart]:
    @functools.wraps(draw)
    def drawn(*args: _P.args, **kwargs: _P.kwargs) -> Chart:
        with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
            figure, text = draw(*args, **kwargs), io.StringIO()
            figure.savefig(text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
        svg = text.getvalue()
        # Every chart would bring the same group ids into the page.
        return Chart(figure, re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :]))

    return drawn


def plot(x_label: str, y_label: str, height: float = 2.9) -> tuple[Figure, Axes]:
    """Margins are fixed, since matplotlib cannot measure the font that the browser will choose."""
    figure = Figure((HALF, height))
    axes = figure.add_axes((0.7 / HALF, 0.5 / height, 1 - 0.9 / HALF, 1 - 0.85 / height))
    axes.set(xlabel=x_label, ylabel=y_label)
    return figure, axes


def legend(axes: Axes) -> None:
    long = sum(map(len, axes.get_legend_handles_labels()[1])) > _LEGEND_LETTERS
    axes.legend(
        loc="lower left",
        bbox_to_anchor=(-0.15 if long else 0, 1),
        fontsize=_SIZE - long,
        labelspacing=0.1,
        ncols=3,
        borderaxespad=0.2,
        columnspacing=1.2,
        handlelength=1.4,
    )


def grid(rows: int, row_height: float, header: float = 0.3) -> tuple[Figure, Axes]:
    """A bare sheet on which x is in inches, and y counts rows downwards from 0."""
    figure = Figure((FULL, rows * row_height + header))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, FULL), ylim=(rows - 0.5, -0.5 - header / row_height))
    axes.set_axis_off()
    return figure, axes


@functools.cache
def _inches(char: str) -> float:
    """A character's width in DejaVu Sans, which is wider than most fonts. W stands in for other scripts."""
    font = FontProperties(family="DejaVu Sans", style="normal", weight="normal", size=_SIZE)
    known = char if char < "\u0500" else "W"
    with_it, without = (
        text_to_path.get_text_width_height_descent(f"|{c}|", font, False)[0] for c in (known, "")
    )
    return 1.03 * (with_it - without) / 72


def clipped(text: str, inches: float) -> str:
    """Text that is cut to fit."""
    text = printable(text[:200])
    ends = list(accumulate(map(_inches, text), initial=0.0))
    return text if ends[-1] <= inches else text[: bisect(ends, inches - _inches("…")) - 1].rstrip() + "…"
