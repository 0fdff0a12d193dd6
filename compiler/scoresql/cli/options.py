"""Arguments and options that several commands take."""

import csv
import functools
import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from scoresql.cli.printing import Format
from scoresql.data.options import ReadOptions
from scoresql.errors import OptionError

_Command = Callable[..., None]


def argument(metavar: str, help: str) -> Any:
    return typer.Argument(metavar=metavar, help=help, show_default=False)


def option(metavar: str, help: str, panel: str | None = None, name: str | None = None, **more: Any) -> Any:
    """`name` is needed where the parameter's differs, or where Typer would take `metavar` for it."""
    return typer.Option(*filter(None, [name]), metavar=metavar, help=help, rich_help_panel=panel, **more)


def choice(metavar: str, help: str) -> Any:
    """One of a few words. The function checks it, since importing their type would slow `--help`."""
    return option(metavar, help, parser=str)


def flag(name: str, help: str, panel: str | None = None) -> Any:
    return typer.Option(name, help=help, rich_help_panel=panel, show_default=False)


def output_option(help: str, metavar: str = "FILE") -> Any:
    return typer.Option("-o", "--output", metavar=metavar, help=help)


def url_option(help: str) -> Any:
    """The parser is shown a URL without its password, and `main` leaves the real one in the context."""

    def original(context: typer.Context, url: str | None) -> str | None:
        return url and (context.obj or {}).get(url, url)

    return option("URL", help, callback=original)


def _names(text: str) -> list[str]:
    return next(csv.reader([text], skipinitialspace=True))


_DATA = (
    "A CSV (also zipped), Parquet, Excel, SAS, Stata, Feather or JSON Lines file, a folder, a glob in "
    "quotes, or - for standard input. With --db, a table."
)
Read = ReadOptions | None
CardPath = Annotated[Path, argument("CARD", "The card's JSON file.")]
NewCard = Annotated[Path, output_option("The card to write.")]
Data = Annotated[str, argument("DATA", _DATA)]
MaybeData = Annotated[str | None, argument("[DATA]", _DATA)]
_URLS = "postgresql://USER@HOST/DATABASE, duckdb:///FILE or snowflake://..."
Db = Annotated[str | None, url_option(_URLS)]
Keep = Annotated[list[str] | None, option("COL", "A column to carry into the result. Repeatable.")]
WithPoints = Annotated[bool, flag("--points", "Add each feature's points.")]
ReasonsFor = Annotated[list[str] | None, option("NAME", "Give reasons only for this decision or band.")]
Replace = Annotated[bool, flag("--replace", "Replace the output if it exists.")]
RowsFile = Annotated[Path | None, output_option("A .csv, .csv.gz, .parquet or .xlsx file.")]
Into = Annotated[str | None, option("TABLE", "A table to create in --db.")]
Target = Annotated[str, option("COL", "The outcome column.")]
MaybeTarget = Annotated[str | None, option("COL", "The outcome column.")]
BadValue = Annotated[list[str] | None, option("V", "A value of the target that is bad. Repeatable.")]
GoodValue = Annotated[
    list[str] | None, option("V", "A value that is good; rows with any third value are left out. Repeatable.")
]
Weight = Annotated[
    str | None, option("COL", "A column of sample weights. A card's own is the default; '' is none.")
]
Period = Annotated[str | None, option("COL", "A column of dates, or of periods such as 202601.")]
Every = Annotated[Any, choice("UNIT", "day, week, month (default), quarter, year or value.")]
By = Annotated[str | None, option("COL", "A column of segments.")]
SqlDialect = Annotated[str | None, option("NAME", "Print the SQL for this dialect, and run nothing.")]
Case = Annotated[Any, choice("exact|upper|lower", "How column names are stored. Snowflake: upper.")]
CostRatio = Annotated[float | None, option("RATIO", "What a bad loan costs over what a good one earns.")]
OutputFormat = Annotated[
    Format | None, typer.Option("--format", help="The default is a table on a terminal, and CSV when piped.")
]

_FILES = "Reading files"
_FILE_OPTIONS = {
    "encoding": Annotated[str | None, option("NAME", "If not UTF-8: cp1252, gbk...", _FILES)],
    "sheet": Annotated[str | None, option("NAME", "The workbook's sheet.", _FILES)],
    "delimiter": Annotated[str | None, option("CHAR|tab|space", "What separates cells, if unclear.", _FILES)],
    "header": Annotated[bool | None, flag("--header/--no-header", "Whether the first row is names.", _FILES)],
    "columns": Annotated[Any, option("A,B,C", "Names for a file with no header row.", _FILES, parser=_names)],
    "decimal": Annotated[str | None, option(".|,", "The decimal mark, if unclear.", _FILES)],
    "percent": Annotated[str | None, option("number|fraction", "Whether 13.5% is 13.5 or 0.135.", _FILES)],
    "dates": Annotated[str | None, option("dmy|mdy|ymd", "The order in 03/04/26.", _FILES)],
}


def reads_files(dates: bool = False) -> Callable[[_Command], _Command]:
    """Give a command an option for each field of `ReadOptions`, in place of its parameter `read`."""
    names = [name for name in _FILE_OPTIONS if dates or name != "dates"]

    def read(**given: Any) -> ReadOptions:
        return ReadOptions(**given)

    kind = inspect.Parameter.KEYWORD_ONLY
    fields = [inspect.Parameter(name, kind, default=None, annotation=_FILE_OPTIONS[name]) for name in names]
    read.__signature__ = inspect.Signature(fields)  # type: ignore[attr-defined]
    return with_options(read=read)


def with_options(**groups: Callable[..., object]) -> Callable[[_Command], _Command]:
    """Give a command the options that a function takes, in place of the parameter that gets its result."""
    options = {name: inspect.signature(build, eval_str=True).parameters for name, build in groups.items()}

    def decorate(command: _Command) -> _Command:
        @functools.wraps(command)
        def run(**given: Any) -> None:
            built = {name: groups[name](**{n: given.pop(n) for n in own}) for name, own in options.items()}
            command(**built, **given)

        parameters = [
            each.replace(kind=each.KEYWORD_ONLY)
            for name, parameter in inspect.signature(command, eval_str=True).parameters.items()
            for each in options.get(name, {name: parameter}).values()
        ]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        return run

    return decorate


def only_prints_sql(others: Mapping[str, object]) -> None:
    for name, value in others.items():
        if value:
            raise OptionError(f"--dialect only prints SQL, so it takes no {name}. Leave one of them out.")
