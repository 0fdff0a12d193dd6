"""Arguments and options that several commands take."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from scoresql.cli.printing import Format
from scoresql.data.options import ReadOptions
from scoresql.errors import OptionError

_Command = Callable[..., None]


def argument(metavar: str, help: str) -> Any:
    return typer.Argument(metavar=metavar, help=help, show_default=False)


def option(metavar: str, help: str, panel: str | None = None, name: str | None = None) -> Any:
    """`name` is needed where the parameter's differs, or where Typer would take `metavar` for it."""
    return typer.Option(*filter(None, [name]), metavar=metavar, help=help, rich_help_panel=panel)


def flag(name: str, help: str, panel: str | None = None) -> Any:
    return typer.Option(name, help=help, rich_help_panel=panel)


def output_option(help: str, metavar: str = "FILE") -> Any:
    return typer.Option("-o", "--output", metavar=metavar, help=help)


CardPath = Annotated[Path, argument("CARD", "The card's JSON file.")]
NewCard = Annotated[Path, output_option("The card to write.")]
Data = Annotated[str, argument("DATA", "A CSV, Parquet or Excel file, or with --db a table.")]
MaybeData = Annotated[str | None, argument("[DATA]", "A file, or with --db a table.")]
Db = Annotated[
    str | None, option("URL", "postgresql://USER@HOST/DATABASE, duckdb:///FILE or snowflake://...")
]
Keep = Annotated[list[str] | None, option("COL", "A column to carry into the result. Repeatable.")]
WithPoints = Annotated[bool, flag("--points", "Add each feature's points.")]
Replace = Annotated[bool, flag("--replace", "Replace the output if it exists.")]
RowsFile = Annotated[Path | None, output_option("A .csv, .csv.gz or .parquet file.")]
Into = Annotated[str | None, option("TABLE", "A table to create in --db.")]
Target = Annotated[str, option("COL", "The outcome column.")]
MaybeTarget = Annotated[str | None, option("COL", "The outcome column.")]
BadValue = Annotated[list[str] | None, option("V", "A value of the target that is bad. Repeatable.")]
Weight = Annotated[
    str | None, option("COL", "A column of sample weights. A card's own is the default; '' is none.")
]
Period = Annotated[str | None, option("COL", "A column of dates, or of periods such as 202601.")]
Every = Annotated[str | None, option("UNIT", "day, week, month (default), quarter, year or value.")]
By = Annotated[str | None, option("COL", "A column of segments.")]
SqlDialect = Annotated[str | None, option("NAME", "Print the SQL for this dialect, and run nothing.")]
Case = Annotated[str | None, option("exact|upper|lower", "How column names are stored. Snowflake: upper.")]
CostRatio = Annotated[float | None, option("RATIO", "What a bad loan costs over what a good one earns.")]
OutputFormat = Annotated[
    Format | None, typer.Option("--format", help="The default is a table on a terminal, and CSV when piped.")
]

_FILE_OPTIONS = {
    "encoding": ("NAME", "If not UTF-8: cp1252, gbk..."),
    "sheet": ("NAME", "The workbook's sheet."),
    "decimal": (".|,", "The decimal mark, if unclear."),
    "dates": ("dmy|mdy|ymd", "The order in 03/04/26."),
}


def reads_files(dates: bool = False) -> Callable[[_Command], _Command]:
    """Give a command an option for each field of `ReadOptions`, in place of its parameter `read`."""
    names = [name for name in _FILE_OPTIONS if dates or name != "dates"]

    def decorate(command: _Command) -> _Command:
        @functools.wraps(command)
        def run(**given: Any) -> None:
            command(read=ReadOptions(**{name: given.pop(name) for name in names}), **given)

        parameters = dict(inspect.signature(command, eval_str=True).parameters)
        read = parameters.pop("read")
        for name in names:
            annotation = Annotated[str | None, option(*_FILE_OPTIONS[name], "Reading files")]
            parameters[name] = read.replace(name=name, annotation=annotation)
        run.__signature__ = inspect.Signature([*parameters.values()])  # type: ignore[attr-defined]
        run.__annotations__ = {name: each.annotation for name, each in parameters.items()}
        return run

    return decorate


def needs(options: dict[str, Any], name: str, given: Any) -> None:
    for dependent, value in options.items():
        if value and not given:
            raise OptionError(f"{dependent} goes with {name}. Add {name}, or leave {dependent} out.")
