"""The commands that use a card: show, score and sql."""

from typing import Annotated, Any

import typer

import scoresql
from scoresql.cli.options import (
    CardPath,
    Case,
    Data,
    Db,
    Into,
    Keep,
    Replace,
    RowsFile,
    WithPoints,
    option,
    reads_files,
)
from scoresql.cli.printing import Format, print_frame, print_renderable, print_rows, print_text
from scoresql.data.options import ReadOptions
from scoresql.support.progress import inform

_Reasons = Annotated[int, option("N", "Add the top N adverse reasons.")]


def show(
    card: CardPath,
    format: Annotated[
        Format, typer.Option("--format", help="csv and json give one row for each bin.")
    ] = Format.TABLE,
) -> None:
    """Print a card's points table."""
    from scoresql.card.display import card_renderable

    loaded = scoresql.load(card)
    if format is Format.TABLE:
        print_renderable(card_renderable(loaded))
        if loaded.training:
            print_text("\n".join(["", *loaded.training.summary()]))
    else:
        print_frame(loaded.table(), format)
        inform(f"Add {loaded.base_points:g} base points.")


@reads_files()
def score(
    card: CardPath,
    data: Data,
    keep: Keep = None,
    points: WithPoints = False,
    reasons: _Reasons = 0,
    output: RowsFile = None,
    into: Into = None,
    db: Db = None,
    replace: Replace = False,
    read: ReadOptions | None = None,
) -> None:
    """Score a file or a table by running the card's SQL.

    Example: scoresql score card.json applications --db postgresql://me@localhost/risk --keep id --into scores
    """
    loaded = scoresql.load(card)
    request: dict[str, Any] = {"keep": keep or (), "points": points, "reasons": reasons}
    request |= {"replace": replace, "db": db, "read": read}
    if output or into:
        rows = scoresql.write_scores(loaded, data, output=output, into=into, **request).rows
        inform(f"Scored {rows:,} rows into {output or into}.")
    else:
        print_rows(lambda path: scoresql.write_scores(loaded, data, output=path, **request), keep or ())


def sql(
    card: CardPath,
    dialect: Annotated[str, option("NAME", "duckdb, postgres, snowflake...")],
    source: Annotated[str, option("TABLE", "The table to score.")],
    keep: Keep = None,
    points: WithPoints = False,
    reasons: _Reasons = 0,
    case: Case = None,
    db: Annotated[str | None, option("URL", "Look the column names up here.")] = None,
) -> None:
    """Print the SELECT that scores a table.

    Example: scoresql sql card.json --dialect snowflake --source risk.applications --keep id
    """
    options: dict[str, Any] = {"case": case, "db": db}
    print_text(scoresql.to_sql(scoresql.load(card), dialect, source, keep or (), points, reasons, **options))
