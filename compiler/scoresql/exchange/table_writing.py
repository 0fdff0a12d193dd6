"""The points table as CSV, and as a formatted Excel sheet. Either one imports again with the same scores."""

import csv
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from scoresql.card import Bin, Card, Feature
from scoresql.card.base import number_text, value_text
from scoresql.errors import OutputError
from scoresql.exchange.labels import NO_SCORE, PERCENT_TYPES, SCALE_LABEL, quoted

Cells = dict[str, Any]

SHEET = "Scorecard"
_FOR_IMPORT = ("type", "match", "kind")
_COLUMNS = ("feature", "bin", "points", "share", "bad rate", "WOE", "reason", "baseline", *_FOR_IMPORT)
_WIDTHS = {"feature": 34, "bin": 48, "reason": 18}
# Excel cuts a cell short at 32,767 characters.
_LONGEST_CELL = 32_000


def _labels(feature: Feature, bin: Bin) -> Iterator[str]:
    """The bin's label; several, if its values would not fit in one cell."""
    if not bin.values:
        yield feature.label(bin)
        return
    prefix, label = "special: " if bin.kind == "special" else "", ""
    for value in bin.values:
        text = quoted(value) if isinstance(value, str) else value_text(value)
        if label and len(label) + len(text) > _LONGEST_CELL:
            yield prefix + label
            label = ""
        label += f", {text}" if label else text
    yield prefix + label


def _feature_rows(feature: Feature, bins: Iterable[Bin]) -> Iterator[Cells]:
    coded = any(feature.reason_code(bin) != feature.name for bin in feature.bins)
    for bin in bins:
        rates = {"share": feature.share(bin), "bad rate": bin.bad_rate}
        figures = {name: rate and round(rate, 6) for name, rate in rates.items()} | {"WOE": bin.woe}
        for part, label in enumerate(_labels(feature, bin)):
            yield ({} if part else figures) | {
                "feature": quoted(feature.name),
                "bin": label,
                "points": NO_SCORE if bin.points is None else bin.points,
                "reason": quoted(feature.reason_code(bin)) if coded else None,
                "baseline": feature.baseline,
                "type": PERCENT_TYPES[feature.percent] if feature.percent else feature.type,
                "match": None if feature.match == "exact" else feature.match,
                "kind": bin.kind,
            }


def _card_rows(card: Card) -> list[Cells]:
    rows: list[Cells] = []
    if scale := card.scale:
        label = SCALE_LABEL.format(*map(number_text, (scale.points, scale.odds, scale.pdo)))
        rows.append({"feature": "scale", "bin": label, "kind": "scale"})
    return [*rows, {"feature": "base points", "points": card.base_points, "kind": "base"}]


def _used(rows: list[Cells]) -> list[str]:
    return [name for name in _COLUMNS if any(row.get(name) is not None for row in rows)]


def write_csv(card: Card, path: Path) -> None:
    # The base points come last, so that a file which was cut short is refused when it is imported.
    rows = [row for feature in card.features for row in _feature_rows(feature, feature.bins)] + _card_rows(
        card
    )
    # Without a byte order mark, Excel garbles whatever is not ASCII.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, _used(rows), extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        for row in rows:
            writer.writerow({name: number_text(c) if isinstance(c, float) else c for name, c in row.items()})


def write_excel(card: Card, path: Path) -> None:
    try:
        import xlsxwriter
    except ImportError as error:
        raise OutputError("Excel files need a writer. Install it with: pip install xlsxwriter") from error
    sections = [[row] for row in _card_rows(card)]
    sections += [list(_feature_rows(feature, feature.live_bins)) for feature in card.features]
    columns = _used([row for rows in sections for row in rows])
    with path.open("wb") as file, xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        sheet, styles = book.add_worksheet(SHEET), _styles(book, columns, card.decimals)
        heading = _heading(card)
        for line, text in enumerate(heading):
            sheet.write_string(
                line, 0, text, None if line else book.add_format({"bold": True, "font_size": 14})
            )
        line = top = len(heading) + 1
        for position, name in enumerate(columns):
            sheet.set_column(position, position, _WIDTHS.get(name, 11))
            sheet.write_string(top, position, name[0].upper() + name[1:], styles[name, "header"])
        for rows in sections:
            for row in rows:
                line += 1
                for position, name in enumerate(columns):
                    cell = row.get(name)
                    write = sheet.write_string if isinstance(cell, str) else sheet.write
                    if write(line, position, cell, styles[name, "first" if row is rows[0] else "later"]):
                        raise OutputError(f"{row['feature']} has text too long for Excel. Export it as CSV.")
        sheet.freeze_panes(top + 1, 0)
        sheet.repeat_rows(top)
        sheet.hide_gridlines(2)
        sheet.set_landscape()
        sheet.fit_to_pages(1, 0)
        sheet.set_footer(f"&LCard {card.fingerprint}&RPage &P of &N")


def _heading(card: Card) -> list[str]:
    lowest, highest = map(number_text, card.score_range)
    lines = [
        f"Scorecard {card.fingerprint}",
        f"A score is the base points plus the points of one bin of each feature. It runs from {lowest} to "
        f"{highest} and a higher score is safer.",
    ]
    return lines + [f"Band {band.name}: {band.terms}" for band in card.bands[:20]]


def _styles(book: Any, columns: list[str], decimals: int) -> dict[tuple[str, str], Any]:
    points = f"{0:.{decimals}f}"
    numbers = {"points": points, "baseline": points, "share": "0.0%", "bad rate": "0.0%", "WOE": "0.00"}
    styles: dict[tuple[str, str], Any] = {}
    for name in columns:
        cell = {"num_format": numbers.get(name, "@"), "valign": "top", "text_wrap": name in _WIDTHS}
        cell |= {"align": "right"} if name in numbers else {"align": "left", "indent": 1}
        cell |= {"bold": name == "points", "font_color": "#777777" if name in _FOR_IMPORT else "#000000"}
        looks: dict[str, Cells] = {
            "header": {"bold": True, "font_color": "#FFFFFF", "bg_color": "#1F3A5F"},
            "first": {"top": 1, "top_color": "#999999"} | ({"bold": True} if name == "feature" else {}),
            "later": {"font_color": "#777777"} if name == "feature" else {},
        }
        styles |= {(name, place): book.add_format(cell | look) for place, look in looks.items()}
    return styles
