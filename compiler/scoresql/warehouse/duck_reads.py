"""Which tables and files a DuckDB query reads, through any views and macros."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from scoresql.errors import ScoresqlError

Rows = Callable[..., list[tuple[Any, ...]]]
"""Runs a statement with its parameters."""

_VIEW_HEAD = re.compile(r'CREATE (?:"[^"]*"|[^"])*? AS ')
_DEFINITIONS = """
SELECT view_name, sql FROM duckdb_views() WHERE NOT internal
UNION ALL
SELECT function_name, IF(function_type = 'macro', 'SELECT ', '') || macro_definition FROM duckdb_functions()
WHERE NOT internal AND macro_definition IS NOT NULL"""


def nodes(tree: Any) -> Iterator[dict[str, Any]]:
    """Every object in a JSON document."""
    waiting = [tree]
    while waiting:
        node = waiting.pop()
        if isinstance(node, dict):
            yield node
            waiting += node.values()
        elif isinstance(node, list):
            waiting += node


def tables_read(rows: Rows, sql: str) -> set[str]:
    """The tables' full names. The optimised plan would omit a table whose statistics answer the query."""
    ((setting,),) = rows("SELECT current_setting('explain_output')")
    rows("SET explain_output = 'all'")
    try:
        plans = [json.loads(plan) for _, plan in rows(f"EXPLAIN (FORMAT JSON) {sql}")]
    finally:
        # This fails only in a transaction that the error above has ended.
        with suppress(ScoresqlError):
            rows(f"SET explain_output = '{setting}'")
    return {node["Table"] for node in nodes(plans) if "Table" in node}


def files_read(rows: Rows, sql: str) -> set[Path]:
    """A plan names no files, so they are found in the syntax trees of the query and all that it uses."""
    definitions = rows(_DEFINITIONS)
    queries, patterns = [sql], set()
    for query in queries:
        for node in nodes(_parsed(rows, query)):
            name = node.get("table_name") or node.get("function_name") or ""
            used = [text for each, text in definitions if each.lower() == name.lower()]
            used = [text[head.end() :] if (head := _VIEW_HEAD.match(text)) else text for text in used]
            queries += [text for text in used if text not in queries]
            if node.get("type") == "BASE_TABLE" and not used:
                # FROM takes a file's name too, whose dots split it unless it is quoted.
                parts = [node.get("catalog_name"), node.get("schema_name"), name]
                patterns |= {".".join(filter(None, parts))} if "." in name or parts[1] else set()
            elif node.get("type") == "TABLE_FUNCTION":
                # A macro may take a file's name in any place, and other texts match no file.
                for argument in node["function"]["arguments"]:
                    patterns |= set(_texts(rows, argument["expression"]))
    files = [path for (path,) in rows("SELECT path FROM duckdb_databases() WHERE path IS NOT NULL")]
    for pattern in patterns:
        if pattern and "://" not in pattern.removeprefix("file://"):
            # The text may be no path at all, or the connection may forbid access to files.
            with suppress(ScoresqlError, OSError, RuntimeError):
                whole = f"{pattern}/**" if Path(pattern).expanduser().is_dir() else pattern
                files += [file for (file,) in rows("FROM glob(?)", whole)]
    return {Path(file.removeprefix("file://")).expanduser().resolve() for file in files}


def _parsed(rows: Rows, sql: str) -> Any:
    return json.loads(rows("SELECT json_serialize_sql(?)", sql)[0][0])


def _texts(rows: Rows, argument: dict[str, Any]) -> Iterator[str]:
    """The texts in a table function's argument, which may be a list or a computed value."""
    # A column or a macro's parameter has no value of its own.
    if any(node.get("class") in ("COLUMN_REF", "SUBQUERY") for node in nodes(argument)):
        return
    query = _parsed(rows, "SELECT 1")
    query["statements"][0]["node"]["select_list"] = [argument]
    ((value,),) = rows(rows("SELECT json_deserialize_sql(?)", json.dumps(query))[0][0])
    yield from (each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str))
