"""How commands show their results. Libraries load on use, to keep `--help` quick."""

from __future__ import annotations

import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scoresql.cli.terminal import pause_progress
from scoresql.support.names import printable, without_formula
from scoresql.support.progress import inform

if TYPE_CHECKING:
    import pandas as pd

    from scoresql.card import Card

_PREVIEW_ROWS = 20
_MOST_CHANGES = 12


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


def print_text(text: str) -> None:
    """A result, exactly as it is."""
    pause_progress()
    sys.stdout.write(text + "\n")


def print_renderable(renderable: Any) -> None:
    from rich.console import Console

    pause_progress()
    Console(highlight=False, width=None if sys.stdout.isatty() else 120).print(renderable)


def chosen_format(format: Format | None) -> Format:
    return format or (Format.TABLE if sys.stdout.isatty() else Format.CSV)


def print_frame(
    frame: pd.DataFrame, format: Format | None = None, styles: Mapping[str, str] | None = None
) -> None:
    """A small result. `styles` holds format specs, such as ".1%", for columns of the terminal's table."""
    format = chosen_format(format)
    if format is Format.JSON:
        print_text(frame.to_json(orient="records", date_format="iso", double_precision=15, force_ascii=False))
    elif format is Format.CSV:
        inert = frame.rename(columns=_inert).map(_inert)
        print_text(inert.to_csv(index=False, lineterminator="\n").removesuffix("\n"))
    else:
        print_renderable(_table(frame, styles or {}))


def print_rows(write: Callable[[Path], object], text_columns: Iterable[str] = ()) -> None:
    """A large result, which `write` puts in a CSV file: all of it to a pipe, or its start to a terminal."""
    # Going through a file means that a failure prints no rows at all.
    with tempfile.TemporaryDirectory(prefix="scoresql-") as folder:
        write(result := Path(folder) / "result.csv")
        pause_progress()
        if not sys.stdout.isatty():
            with result.open("rb") as file:
                shutil.copyfileobj(file, sys.stdout.buffer)
            sys.stdout.flush()
            return
        import pandas as pd

        types = dict.fromkeys(text_columns, str)
        head = pd.read_csv(result, nrows=_PREVIEW_ROWS + 1, keep_default_na=False, na_values="", dtype=types)
    print_frame(head[:_PREVIEW_ROWS], styles={"pd": ".4f"})
    if len(head) > _PREVIEW_ROWS:
        inform(f"These are the first {_PREVIEW_ROWS} rows. Use -o FILE or a pipe for all of them.")


def save_card(card: Card, output: Path, replace: bool, changed_from: Card | None = None) -> None:
    from scoresql.card.changes import card_changes

    card.save(output, replace)
    changes = card_changes(changed_from, card) if changed_from else []
    for change in changes[:_MOST_CHANGES]:
        inform(change)
    if len(changes) > _MOST_CHANGES:
        inform(f"... and {len(changes) - _MOST_CHANGES} more changes, which `scoresql compare` lists.")
    inform(f"Wrote card {card.fingerprint} to {output}.")


def _inert(cell: Any) -> Any:
    return without_formula(cell) if isinstance(cell, str) else cell


def _table(frame: pd.DataFrame, styles: Mapping[str, str]) -> Any:
    import pandas as pd
    from rich import box
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    writers: list[Callable[[Any], str]] = []
    for name, kind in frame.dtypes.items():
        numeric = pd.api.types.is_numeric_dtype(kind)
        table.add_column(Text(printable(str(name))), justify="right" if numeric else "left", overflow="fold")
        style = styles.get(str(name), ".6g" if pd.api.types.is_float_dtype(kind) else "")
        writers.append(f"{{:{style}}}".format)
    for row in frame.itertuples(index=False):
        table.add_row(
            *(Text("" if pd.isna(c) is True else printable(w(c))) for w, c in zip(writers, row, strict=True))
        )
    return table
