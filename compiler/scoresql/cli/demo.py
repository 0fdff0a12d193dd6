"""The `demo` command."""

import itertools
from pathlib import Path
from typing import Annotated

import typer

from scoresql.cli.options import (
    Replace,
    argument,
)
from scoresql.cli.printing import Format, print_frame, print_renderable, print_text


def demo(
    folder: Annotated[
        Path | None,
        argument("[DIR]", "Where to leave the files. Default: a new scoresql-demo."),
    ] = None,
    rows: Annotated[int, typer.Option(min=1_000, help="Applications to score.")] = 1_000_000,
    replace: Replace = False,
) -> None:
    """Train a card on synthetic loans, score a million rows in DuckDB and prove them equal to Python."""
    from rich.text import Text

    from scoresql.card import Card
    from scoresql.card.display import card_renderable
    from scoresql.demo.tour import Heading, tour
    from scoresql.verification.mismatches import Verification

    names = (Path("scoresql-demo" + f"-{n}" * (n > 1)) for n in itertools.count(1))
    for shown in tour(folder or next(name for name in names if not name.exists()), rows, replace):
        if isinstance(shown, Heading):
            print_renderable(
                Text(f"\n{shown.title}", "bold") + Text(shown.command and f"\n$ {shown.command}", "dim")
            )
        elif isinstance(shown, Card):
            print_renderable(card_renderable(shown))
        elif isinstance(shown, str | Verification):
            print_text(str(shown))
            if isinstance(shown, Verification) and not shown.ok:
                raise typer.Exit(1)
        else:
            print_frame(shown, Format.TABLE, {"pd": ".4f", "psi": ".3f", "points_shift": "+.1f"})
