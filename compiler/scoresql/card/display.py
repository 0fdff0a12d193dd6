"""The card as people read it, in a terminal or a notebook."""

from __future__ import annotations

import html
import io
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console, Group
from rich.table import Table
from rich.text import Text

from scoresql.card.base import number_text
from scoresql.card.changes import definitions
from scoresql.card.feature import MAX_CATEGORIES, Bin, Feature
from scoresql.support.names import printable

if TYPE_CHECKING:
    from scoresql.card.model import Card

_MOST_VALUES_SHOWN = 12


def summary(card: Card) -> list[str]:
    lowest, highest = card.score_range
    count, segments = len(card.feature_names), f" in {len(card.segments)} segments" * bool(card.segments)
    lines = [
        f"Card {card.fingerprint}: {count} feature{'s' * (count > 1)}{segments}, "
        f"scores from {number_text(lowest)} to {number_text(highest)}. A higher score is safer."
    ]
    if scale := card.scale:
        lines.append(
            f"{scale.points:g} points stand for odds of {scale.odds:.4g}:1; {scale.pdo:.4g} more double them."
        )
    return lines + [f"{subject}: {' '.join(terms.split())}" for subject, terms in definitions(card).items()]


def bin_label(feature: Feature, bin: Bin, most: int = MAX_CATEGORIES) -> str:
    """A label for a table with no column of kinds. Values past the first `most` are only counted."""
    label = feature.label(bin.replace(values=bin.values[:most], value_counts=()))
    if (hidden := len(bin.values) - most) > 0:
        label += f" and {hidden:,} more"
    return f"special: {label}" if bin.kind == "special" else label


def _percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"


def table_sections(card: Card) -> list[list[list[str]]]:
    """The header, the base points, and the rows of each feature, less any column with nothing in it."""
    sections = []
    # Where the points are not factor x coefficient x WOE, a validator needs to see both.
    factor, departs = card.scale.factor if card.scale else 0, False
    # A segment's base points come before its first feature.
    firsts = {
        card.features_of(name)[0].title: part for name, part in zip(card.part_names, card.parts, strict=True)
    }
    for feature in card.features:
        if part := firsts.get(feature.title):
            titles = [f"Segment {feature.segment}", "base points"] if feature.segment else ["base points", ""]
            sections.append([[*titles, "", "", "", "", f"{part.base_points:.{card.decimals}f}"]])
        rows = []
        for bin in feature.live_bins:
            classic = None if bin.woe is None or not feature.coefficient else feature.coefficient * bin.woe
            if classic is not None and bin.log_odds is not None and bin.kind != "unseen":
                departs |= abs(classic - bin.log_odds) > 1e-5
            rows.append(
                [
                    "",
                    bin_label(feature, bin, _MOST_VALUES_SHOWN),
                    _percent(feature.share(bin)),
                    _percent(bin.bad_rate),
                    "" if bin.woe is None else f"{bin.woe:z.2f}",
                    "" if classic is None else f"{factor * classic:z.{card.decimals}f}",
                    "no score" if bin.points is None else f"{bin.points:.{card.decimals}f}",
                ]
            )
        rows[0][0] = feature.name
        if feature.iv is not None and len(rows) > 1:
            rows[1][0] = f"  IV {feature.iv:.3f}"
        sections.append(rows)
    header = ["Feature", "Bin", "Share", "Bad rate", "WOE", "WOE pts", "Points"]
    used = [i for i in range(len(header)) if any(row[i] for rows in sections for row in rows)]
    used = [i for i in used if departs or header[i] != "WOE pts"]
    return [[[printable(row[i]) for i in used] for row in rows] for rows in [[header], *sections]]


def card_renderable(card: Card) -> Group:
    (header,), *sections = table_sections(card)
    table = Table(box=box.HORIZONTALS, show_edge=False, pad_edge=False, collapse_padding=True)
    for position, title in enumerate(header):
        if position < 2:
            table.add_column(title, overflow="fold")
        else:
            table.add_column(title, justify="right", no_wrap=True)
    for rows in sections:
        for row in rows:
            table.add_row(*map(Text, row), end_section=row is rows[-1])
    return Group(*(Text(printable(line)) for line in summary(card)), "", table)


def card_plain(card: Card) -> str:
    text = io.StringIO()
    Console(file=text, width=110, color_system=None, force_jupyter=False).print(card_renderable(card))
    return text.getvalue().rstrip()


def card_html(card: Card) -> str:
    def cells(row: list[str], tag: str) -> str:
        return "".join(
            f'<{tag} style="text-align:{"left" if i < 2 else "right"}">{html.escape(cell)}</{tag}>'
            for i, cell in enumerate(row)
        )

    (header,), *sections = table_sections(card)
    bodies = "".join(
        '<tbody style="border-top:1px solid #999">'
        + "".join(f"<tr>{cells(r, 'td')}</tr>" for r in rows)
        + "</tbody>"
        for rows in sections
    )
    lines = "<br>".join(map(html.escape, summary(card)))
    return f"<p>{lines}</p><table><thead><tr>{cells(header, 'th')}</tr></thead>{bodies}</table>"
