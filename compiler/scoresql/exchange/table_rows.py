"""The rows of a points table, from a file or from a table in memory, each under its feature."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from scoresql.card.base import value_text
from scoresql.data.opening import open_data
from scoresql.data.options import ReadOptions
from scoresql.errors import CardError, listing
from scoresql.exchange.labels import unquoted
from scoresql.support.cells import MISSING_WORDS
from scoresql.support.progress import warn

MAX_ROWS = 100_000

_HEADERS = {
    "feature": (
        "feature",
        "variable",
        "characteristic",
        "predictor",
        "feature name",
        "variable name",
        "field",
    ),
    "bin": ("bin", "attribute", "range", "interval", "band", "group", "category", "values", "value"),
    "points": ("points", "point", "scorecard points", "score points", "partial score", "score"),
    "kind": ("kind",),
    "type": ("type",),
    "match": ("match",),
    "reason": ("reason code", "reason"),
    "baseline": ("baseline",),
    "count": ("count",),
}
# These never affect a score. They only show which way the points run, so the first of each will do.
_STATISTICS = {
    "bad_rate": tuple(
        f"{name}{unit}"
        for name in ("bad rate", "badrate", "event rate", "default rate", "badprob", "bad prob", "posprob")
        for unit in ("", " %", " (%)")
    )
    + ("bad %", "bad%", "% bad", "%bad", "bad pct", "pct bad", "bad percent", "pd", "default probability"),
    "bads": ("bads", "bad", "bad count", "n bad", "event", "events", "event count", "defaults"),
    "goods": (
        "goods",
        "good",
        "good count",
        "n good",
        "non-event",
        "non-events",
        "non event",
        "non-event count",
    ),
    "woe": ("woe",),
}
_BASE = re.compile(r"base ?(?:points?|score)|\(?intercept\)?|initial score")
# Under a feature's name, these are more likely its categories: an offset mortgage, a constant trend.
_MAYBE_BASE = ("base", "const", "constant", "offset")


@dataclass
class Row:
    place: str
    feature: str = ""
    bin: str = ""
    points: str = ""
    kind: str = ""
    type: str = ""
    match: str = ""
    reason: str = ""
    baseline: str = ""
    count: str = ""
    bad_rate: str = ""
    bads: str = ""
    goods: str = ""
    woe: str = ""


@dataclass
class Rows:
    feature_header: str
    delimiter: str | None
    """None for a workbook or a table in memory, whose stored numbers say nothing of its labels' mark."""
    exported: bool
    """Whether the table has our own columns, which leave nothing to be worked out."""
    features: dict[str, list[Row]] = field(default_factory=dict)
    base: Row | None = None
    scale: Row | None = None


def _plain(text: str) -> str:
    return " ".join(text.replace("_", " ").split()).casefold()


def _columns(names: Sequence[str], title: str) -> dict[str, str]:
    present, found = {_plain(name): name for name in names}, {}
    for role, options in (_HEADERS | _STATISTICS).items():
        columns = [present[each] for each in options if each in present]
        # Only our own tables have a kind, and they leave no doubt.
        if len(columns) > 1 and role not in ("reason", *_STATISTICS) and "kind" not in present:
            raise CardError(
                f"In {title}, the {role} could be in any of {listing(columns)}. Remove all but one. "
                "Tables side by side must go one below the other."
            )
        if columns:
            found[role] = columns[0]
    if absent := [role for role in ("feature", "bin", "points") if role not in found]:
        raise CardError(
            f"{title} has no {absent[0]} column. A points table needs the columns feature, bin and points; "
            f"this one has {listing(names, 15)}."
        )
    return found


def _text(cell: Any, mark: str) -> str:
    if cell is None or cell != cell:
        return ""
    return value_text(cell).replace(".", mark) if isinstance(cell, float) else str(cell)


def read_rows(table: Any, title: str, read: ReadOptions | None) -> Rows:
    # scorecardpy's card is a DataFrame for each feature.
    if isinstance(table, Mapping):
        import pandas as pd

        if {type(each) for each in table.values()} == {pd.DataFrame}:
            table = pd.concat(table.values())
    # Every row of a points table has words in it, so its header is never in doubt.
    with open_data(table, read=replace(read or ReadOptions(), header=True)) as dataset:
        roles = _columns(dataset.names, title)
        columns = dict(zip(roles, dataset.read({}, roles.values()).kept.values(), strict=True))
    delimiter = dataset.delimiter
    # A stored number is spelt with the stated mark, so that it reads back as itself.
    mark = "." if dataset.is_text else (read and read.decimal) or "."
    if len(columns["bin"]) > MAX_ROWS:
        raise CardError(f"{title} has over {MAX_ROWS:,} rows, too many for a points table. Check the path.")
    cells = zip(
        *([_text(cell, mark) for cell in column.to_pylist()] for column in columns.values()), strict=True
    )
    rows = [
        Row(f"Data row {number:,}", **dict(zip(roles, map(str.strip, row), strict=True)))
        for number, row in enumerate(cells, 1)
    ]
    exported = "kind" in roles and any(row.kind in ("range", "other", "unseen") for row in rows)
    return _grouped(rows, Rows(roles["feature"], delimiter, exported))


def _is_base(row: Row, under_feature: bool) -> bool:
    if _BASE.fullmatch(_plain(row.feature)) and row.bin.lower() == "all":
        return True
    cells = [_plain(cell) for cell in (row.feature, row.bin) if cell.lower() not in MISSING_WORDS]
    doubtful = _MAYBE_BASE if row.feature or not under_feature else ()
    return bool(cells) and all(_BASE.fullmatch(cell) or cell in doubtful for cell in cells)


def _grouped(rows: list[Row], found: Rows) -> Rows:
    exported, name = found.exported, ""
    spellings: dict[str, str] = {}
    for row in rows:
        if not (row.feature or row.bin or row.points):
            continue
        if not exported:
            row.kind = "base" if _is_base(row, under_feature=bool(name)) else ""
        if row.kind in ("base", "scale"):
            if getattr(found, row.kind):
                raise CardError(f"{row.place} gives the {row.kind} a second time. Keep one of the rows.")
            setattr(found, row.kind, row)
            name = ""
            continue
        # A name is often written once, above its bins or in a merged cell.
        if row.feature:
            name = unquoted(row.feature).text
            name = name if exported else spellings.setdefault(" ".join(name.split()).casefold(), name)
        if not name:
            raise CardError(f"{row.place} names no feature. Fill it in.")
        row.place += f" ({name[:40]}: {row.bin[:40]!r})"
        found.features.setdefault(name, []).extend([row] if row.bin or row.points else [])
    if empty := [name for name, bins in found.features.items() if not bins]:
        warn(f"Rows with no bin and no points were left out: {listing(empty)}.")
    found.features = {name: bins for name, bins in found.features.items() if bins}
    return found
