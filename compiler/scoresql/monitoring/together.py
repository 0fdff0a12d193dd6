"""Bringing several files or tables in memory into one engine, so that a query can join them."""

import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from scoresql.codegen.relation import Relation
from scoresql.codegen.writer import form, joined
from scoresql.data.options import ReadOptions
from scoresql.files.scans import parquet_scan
from scoresql.sources import open_source
from scoresql.warehouse.duck import DuckDB
from scoresql.warehouse.source import Source, TableSource, Types


def open_beside(host: Source, data: Any, read: ReadOptions | None, stack: ExitStack) -> Source:
    """More data of the same sort as `host`: a table in its database, or else a file or a table in memory."""
    return stack.enter_context(
        open_source(data, host.database if isinstance(host, TableSource) else None, read)
    )


def beside(host: Source, guest: Source, stack: ExitStack, types: Types, keep: Iterable[str] = ()) -> Relation:
    """`guest.relation(types, keep)`, in a form that the database of `host` can read."""
    keep = list(keep)
    relation = guest.relation(types, keep)
    if isinstance(host, TableSource):
        return relation
    assert isinstance(guest.database, DuckDB)
    # Each file has an engine of its own, which can say where in that file a bad cell is.
    writer, names = relation.writer, guest.stored([*types, *keep])
    # A column that is asked for twice is written once, as its type, and in its own place.
    columns = {stored: relation.column(name) for name, stored in reversed(names.items())}
    select_list = joined(
        form("{0} AS {1}", columns[name], writer.quoted(name)) for name in guest.names if name in columns
    )
    path = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="scoresql-"))) / "rows.parquet"
    guest.database.execute(
        form("COPY (SELECT {0} FROM {1} AS src) TO {2}", select_list, relation.sql, writer.text(str(path)))
    )
    return Relation(writer, parquet_scan(path), names)
