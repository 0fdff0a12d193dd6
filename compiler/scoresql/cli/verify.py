"""The command that proves that SQL equals Python."""

from pathlib import Path
from typing import Annotated

import typer

import scoresql
from scoresql.cli.options import (
    CardPath,
    Db,
    MaybeData,
    option,
    reads_files,
)
from scoresql.cli.printing import print_text
from scoresql.data.options import ReadOptions
from scoresql.errors import OptionError


@reads_files()
def verify(
    card: CardPath,
    data: MaybeData = None,
    db: Db = None,
    key: Annotated[list[str] | None, option("COL", "A column that names a row in a mismatch.")] = None,
    sql: Annotated[Path | None, option("FILE", "Check this deployed SQL, not freshly compiled SQL.")] = None,
    dialect: Annotated[
        str | None,
        option("NAME", "Connect to nothing: print a query that runs the check there."),
    ] = None,
    read: ReadOptions | None = None,
) -> None:
    """Prove that SQL equals Python, on probe rows made from the card and on every row of DATA.

    Example: scoresql verify card.json --dialect snowflake > check.sql
    """
    if dialect:
        if data or db or sql or key:
            raise OptionError(
                "--dialect prints a query with its own rows, so it takes no DATA, --db, --sql or --key. "
                "Leave those out, or leave out --dialect."
            )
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
