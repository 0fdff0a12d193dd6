"""The commands that use a card: show, score, sql and verify."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import scoresql
from scoresql.cli import options as shared
from scoresql.cli.options import only_prints_sql, option, reads_files
from scoresql.cli.printing import Format, print_frame, print_renderable, print_rows, print_text
from scoresql.errors import OptionError
from scoresql.support.progress import inform

_Reasons = Annotated[int, option("N", "Add the top N adverse reasons.")]


def show(
    card: shared.CardPath,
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
    card: shared.CardPath,
    data: shared.Data,
    keep: shared.Keep = None,
    points: shared.WithPoints = False,
    reasons: _Reasons = 0,
    output: shared.RowsFile = None,
    into: shared.Into = None,
    db: shared.Db = None,
    replace: shared.Replace = False,
    read: shared.Read = None,
) -> None:
    """Score a file or a table by running the card's SQL.

    Example: scoresql score card.json applications --db postgresql://me@localhost/risk --keep id --into scores
    """
    write = partial(
        scoresql.write_scores,
        scoresql.load(card),
        data,
        keep=keep or (),
        points=points,
        reasons=reasons,
        db=db,
        read=read,
    )
    if output or into:
        rows = write(output=output, into=into, replace=replace).rows
        inform(f"Scored {rows:,} rows into {output or into}.")
    else:
        print_rows(lambda path: write(output=path), keep or ())


def sql(
    card: shared.CardPath,
    dialect: Annotated[str, option("NAME", "duckdb, postgres, snowflake...")],
    source: Annotated[str, option("TABLE", "The table to score.")],
    keep: shared.Keep = None,
    points: shared.WithPoints = False,
    reasons: _Reasons = 0,
    case: shared.Case = None,
    db: Annotated[str | None, shared.url_option("Look the column names up here.")] = None,
) -> None:
    """Print the SELECT that scores a table.

    Example: scoresql sql card.json --dialect snowflake --source risk.applications --keep id
    """
    print_text(
        scoresql.to_sql(scoresql.load(card), dialect, source, keep or (), points, reasons, case=case, db=db)
    )


@reads_files()
def verify(
    card: shared.CardPath,
    data: shared.MaybeData = None,
    db: shared.Db = None,
    key: Annotated[list[str] | None, option("COL", "A column that names a row in a mismatch.")] = None,
    sql: Annotated[Path | None, option("FILE", "Check this deployed SQL, not freshly compiled SQL.")] = None,
    dialect: Annotated[
        str | None, option("NAME", "Connect to nothing: print a query that runs the check there.")
    ] = None,
    read: shared.Read = None,
) -> None:
    """Prove that SQL equals Python, on probe rows made from the card and on every row of DATA.

    Example: scoresql verify card.json --dialect snowflake > check.sql
    """
    if dialect:
        only_prints_sql({"DATA": data, "--db": db, "--sql": sql, "--key": key})
        print_text(scoresql.verify_sql(scoresql.load(card), dialect))
        return
    try:
        deployed = sql.read_text(encoding="utf-8-sig") if sql else None
    except (OSError, UnicodeError) as error:
        raise OptionError(f"Cannot read {sql} as UTF-8 text: {error}. Check the file.") from error
    result = scoresql.verify(scoresql.load(card), data, db=db, key=key or (), sql=deployed, read=read)
    print_text(str(result))
    if not result.ok:
        raise typer.Exit(1)
