"""The commands that use a card: show, score, sql and verify."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

import scoresql
from scoresql.cli import options as shared
from scoresql.cli.options import only_prints_sql, option, reads_files
from scoresql.cli.printing import Format, print_frame, print_renderable, print_rows, print_text
from scoresql.errors import OptionError, rows_text
from scoresql.support.progress import inform

if TYPE_CHECKING:
    from scoresql.codegen.forms import Form

_Reasons = Annotated[int, option("N", "Add the top N adverse reasons.")]
_Form = Annotated[str, option("FORM", "select, function (of one applicant) or expression (the bare score).")]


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
        for part, segment in zip(loaded.parts, loaded.part_names, strict=True):
            inform(
                f"Add {part.base_points:g} base points"
                + (f" in the segment {segment!r}." if segment else ".")
            )


@reads_files()
def score(
    card: shared.CardPath,
    data: shared.Data,
    keep: shared.Keep = None,
    points: shared.WithPoints = False,
    reasons: _Reasons = 0,
    reasons_for: shared.ReasonsFor = None,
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
        reasons_for=reasons_for or (),
        db=db,
        read=read,
    )
    if output or into:
        rows = write(output=output, into=into, replace=replace).rows
        inform(f"Scored {rows_text(rows)} into {output or into}.")
    else:
        print_rows(lambda path: write(output=path), keep or ())


def sql(
    card: shared.CardPath,
    dialect: Annotated[str, option("NAME", "duckdb, postgres, snowflake...")],
    source: Annotated[str, option("TABLE", "The table to score.")],
    keep: shared.Keep = None,
    points: shared.WithPoints = False,
    reasons: _Reasons = 0,
    reasons_for: shared.ReasonsFor = None,
    form: _Form = "select",
    name: Annotated[str | None, option("NAME", "The function's name. Default: TABLE_score.")] = None,
    case: shared.Case = None,
    types: Annotated[
        list[str] | None, option("COL=TYPE", "A column's SQL type, such as age=integer.")
    ] = None,
    db: Annotated[str | None, shared.url_option("Look the columns' names and types up here.")] = None,
) -> None:
    """Print the SQL that scores a table, or a function or an expression that scores one row.

    Example: scoresql sql card.json --dialect snowflake --source risk.applications --keep id
    """
    if wrong := [each for each in types or () if "=" not in each]:
        raise OptionError(f"--types {wrong[0]} names no type. Write it as COLUMN=TYPE, such as age=integer.")
    text = scoresql.to_sql(
        *(scoresql.load(card), dialect, source, keep or (), points, reasons),
        reasons_for=reasons_for or (),
        form=cast("Form", form),
        name=name,
        case=case,
        types=dict(each.rsplit("=", 1) for each in types or ()),
        db=db,
    )
    print_text(text)


@reads_files()
def verify(
    card: shared.CardPath,
    data: shared.MaybeData = None,
    db: shared.Db = None,
    key: Annotated[list[str] | None, option("COL", "A column that names a row in a mismatch.")] = None,
    sql: Annotated[Path | None, option("FILE", "Check this deployed SQL, not freshly compiled SQL.")] = None,
    form: _Form = "select",
    name: Annotated[str | None, option("NAME", "Check this installed function, not a fresh one.")] = None,
    dialect: Annotated[
        str | None, option("NAME", "Connect to nothing: print a query that runs the check there.")
    ] = None,
    read: shared.Read = None,
) -> None:
    """Prove that SQL equals Python, on probe rows made from the card and on every row of DATA.

    Example: scoresql verify card.json --dialect snowflake > check.sql
    """
    if dialect:
        only_prints_sql(
            {"DATA": data, "--db": db, "--sql": sql, "--key": key, "--name": name, "--form": form != "select"}
        )
        print_text(scoresql.verify_sql(scoresql.load(card), dialect))
        return
    try:
        deployed = sql.read_text(encoding="utf-8-sig") if sql else None
    except (OSError, UnicodeError) as error:
        raise OptionError(f"Cannot read {sql} as UTF-8 text: {error}. Check the file.") from error
    result = scoresql.verify(
        scoresql.load(card),
        data,
        db=db,
        key=key or (),
        sql=deployed,
        form=cast("Form", form),
        name=name,
        read=read,
    )
    print_text(str(result))
    if not result.ok:
        raise typer.Exit(1)
