"""Where a command that is one SELECT sends its result: the terminal, a file, printed SQL or a dbt model."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import scoresql
from scoresql.cli import options as shared
from scoresql.cli.options import flag, only_prints_sql, option
from scoresql.cli.printing import Format, chosen_format, print_frame, print_text
from scoresql.errors import OptionError, needs
from scoresql.support.progress import inform

if TYPE_CHECKING:
    import pandas as pd

_SQL = "SQL and dbt"


@dataclass(frozen=True)
class Delivery:
    """Its fields are the command's options."""

    db: shared.Db = None
    format: shared.OutputFormat = None
    output: shared.RowsFile = None
    replace: shared.Replace = False
    dialect: Annotated[
        list[str] | None, option("NAME", "Print the SQL, and run nothing. Repeatable with --dbt.", _SQL)
    ] = None
    case: shared.Case = None
    dbt: Annotated[
        Path | None, option("DIR", "Write the SQL as a model of this dbt project. Tables are its refs.", _SQL)
    ] = None
    name: Annotated[str | None, option("MODEL", "The model's name. The default is the query's.", _SQL)] = None
    stale: Annotated[bool, flag("--check", "Write nothing; exit 1 if the model is stale.", _SQL)] = False

    def __post_init__(self) -> None:
        needs("--dialect", self.dialect or None, {"--case": self.case, "--dbt": self.dbt})
        needs("--dbt", self.dbt, {"--name": self.name, "--check": self.stale})
        if self.dialect:
            only_prints_sql({"-o": self.output})
        if self.dbt and self.db:
            raise OptionError("A dbt model reads the project's own tables, so --dbt takes no --db.")
        if len(self.dialect or ()) > 1 and not self.dbt:
            raise OptionError("SQL is printed for one dialect at a time. Give one --dialect.")

    def sql(self, query: Callable[..., str], /, **arguments: Any) -> None:
        """`query` is one of the `*_sql` functions."""
        assert self.dialect
        if not self.dbt:
            print_text(query(dialect=self.dialect[0], case=self.case, db=self.db, **arguments))
            return
        settings: dict[str, Any] = {"name": self.name, "check": self.stale, "replace": self.replace}
        stale = scoresql.dbt_model(query, self.dbt, self.dialect, case=self.case, **settings, **arguments)
        report_dbt_files(stale, self.stale, stale[0].stem if stale else "")

    def check(self, *inputs: str | None) -> None:
        """Refuse a bad output file before any work."""
        from scoresql.data.destination import check_frame_file

        if self.output:
            check_frame_file(self.output, self.replace, inputs, self.db)

    @property
    def is_readable(self) -> bool:
        return not self.output and chosen_format(self.format) is Format.TABLE

    def table(self, frame: "pd.DataFrame", print_readable: "Callable[[pd.DataFrame], None]") -> None:
        if not self.is_readable:
            self.rows(frame)
        elif len(frame):
            print_readable(frame)

    def rows(self, frame: "pd.DataFrame") -> None:
        """The whole table, for a program or a spreadsheet."""
        from scoresql.data.destination import write_frame

        dates = {str(name): frame[name].dt for name in frame if frame[name].dtype.kind == "M"}
        if not self.output:
            days = {name: each.strftime("%Y-%m-%d") for name, each in dates.items()}
            print_frame(frame.assign(**days), self.format)
            return
        frame = frame.assign(**{name: each.date for name, each in dates.items()})
        write_frame(frame, self.output, self.replace)
        inform(f"Wrote {self.output}.")


def report_dbt_files(stale: list[Path], check: bool, selected: str) -> None:
    if not stale:
        inform("The dbt files are up to date.")
        return
    print_text("\n".join(map(str, stale)))
    if check:
        inform("These files are stale. Run the same command without --check.")
        raise typer.Exit(1)
    inform(f"Updated these files. Next, run: dbt build --select +{selected}")
