"""The public way from one monitoring query to a dbt model."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from scoresql.codegen.writer import Sql, Writer
from scoresql.dbt_project.content import File
from scoresql.dbt_project.folder import PROJECT_FILE, Folder
from scoresql.dbt_project.jinja import by_adapter, escaped, render, string, tag
from scoresql.errors import OptionError, OutputError
from scoresql.support.atomic import PathLike
from scoresql.support.names import as_names
from scoresql.support.progress import inform

# The arguments by which the queries name their tables.
_TABLES = ("source", "accounts", "history", "snapshots", "baseline")
# dbt adds to a model's name, and Postgres allows 63 bytes in all.
_NAME = re.compile(r"[a-z][a-z0-9_]{0,49}")


def dbt_model(
    query: Callable[..., str],
    project: PathLike,
    dialect: str | Iterable[str],
    *,
    name: str | None = None,
    check: bool = False,
    replace: bool = False,
    **arguments: Any,
) -> list[Path]:
    """Write a query, such as `vintages_sql`, as the model `name` of the dbt project in the folder `project`.

    `arguments` are the query's own, by keyword. Each of its tables is a model, or a source as "source.table".
    The default name is the query's, such as "vintages". `check`, `replace` and the result are as for `dbt`.
    """
    name = name or query.__name__.removesuffix("_sql")
    if not _NAME.fullmatch(name):
        raise OptionError(
            f"{name!r} cannot name a dbt model. "
            "Give --name (name=) up to 50 small letters, digits and underscores, a letter first."
        )
    tables = {key: arguments[key] for key in _TABLES if arguments.get(key)}
    if name in tables.values():
        raise OptionError(f"{name!r} is the name of the model to be written. Choose another --name.")
    arguments |= {key: _relation(table) for key, table in tables.items()}
    bodies = {each: escaped(query(dialect=each, **arguments)) for each in _adapters(dialect)}
    model = render("table.sql", sql=by_adapter(bodies), reads=False, weighted=None)
    root = Path(project).expanduser()
    folder = Folder(root, name, [File("model", f"{name}.sql", model)])
    if any(path.name == f"{name}_scores.sql" for path in folder.found):
        raise OutputError(f"The project has a card's models under the name {name!r}. Choose another --name.")
    if not check:
        folder.update(replace)
        if not (root / PROJECT_FILE).is_file():
            inform(f"{root} has no {PROJECT_FILE}. Copy its models folder into a dbt project.")
    return folder.stale


def _adapters(dialect: str | Iterable[str]) -> list[str]:
    dialects = [Writer(each).dialect for each in as_names(dialect)]
    if not dialects:
        raise OptionError("Name the warehouse with --dialect, once for each of the project's adapters.")
    for each in dialects:
        if not each.nested_ctes:
            raise OptionError(f"dbt files cannot be written for {each.name}. Use the printed SQL as a model.")
    return sorted({each.name for each in dialects})


def _relation(table: str) -> Sql:
    if not all(parts := table.split(".", 1)):
        raise OptionError(f"{table!r} is not a dbt model or source. Write it as MODEL or SOURCE.TABLE.")
    call = f"{'source' if parts[1:] else 'ref'}({', '.join(map(string, parts))})"
    # With --empty or --sample, dbt writes a relation as a subquery that may have an alias already.
    return tag(f"(SELECT * FROM {{{{ {call} }}}})")
