"""One way out for rows that SQL makes: a file, or a table beside the data."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from scoresql.data.engine import Engine
from scoresql.data.files import local_files
from scoresql.data.opening import open_data, open_engine
from scoresql.data.options import Data, Db
from scoresql.data.writing import Query, file_format, write_rows
from scoresql.errors import OptionError, OutputError
from scoresql.support.atomic import PathLike, check_writable, writing


@dataclass(frozen=True)
class Destination:
    output: PathLike | None
    into: str | None
    replace: bool

    def check(self, inputs: Sequence[Data | None], db: Db | None) -> None:
        """Refuse a bad destination before any work."""
        if (self.output is None) == (self.into is None):
            raise OptionError(
                "Name one destination: a file with -o (output=), or a table with --into (into=)."
            )
        if self.output is None:
            if db is None:
                raise OptionError(
                    "--into (into=) makes a table beside the data, so needs --db (db=). For a file, use -o."
                )
            return
        for data in inputs if db is None else ():
            if isinstance(data, str | os.PathLike):
                _check_apart(self.output, data)
        file_format(self.output)
        check_writable(self.output, self.replace)

    def write(self, engine: Engine, query: Query) -> tuple[int, int]:
        """Returns the number of rows, and the sum of the column `query.total_of`."""
        database, writer = engine.database, engine.writer
        if self.output is not None:
            _check_unread(self.output, engine, query.sql)
            with writing(self.output, self.replace) as draft:
                return write_rows(database, query, draft)
        table = writer.table(str(self.into))
        database.create_table(table, query.sql, self.replace)
        counts = database.fetch(
            writer.transpiled(
                "SELECT COUNT(*) AS n, SUM($x) AS total FROM $rows",
                x=writer.output(query.total_of) if query.total_of else 0,
                rows=table,
            )
        )
        return int(counts[0][0].as_py()), int(counts[1][0].as_py() or 0)


def _check_unread(output: PathLike, engine: Engine, query: str) -> None:
    """A database's view may read a file."""
    path = _path(output)
    if engine.db is not None and path.exists() and any(map(path.samefile, engine.database.files_read(query))):
        raise _is_the_data(output)


def check_frame_file(output: PathLike, replace: bool, inputs: Sequence[str | None], db: Db | None) -> None:
    """Refuse a bad file for `write_frame`, which no longer knows what the result was made from."""
    Destination(output, None, replace).check(inputs, db)
    for table in filter(None, inputs) if db is not None and _path(output).exists() else ():
        with open_engine(db) as engine:
            _check_unread(output, engine, f"SELECT * FROM {engine.writer.table(table)}")


def write_frame(frame: Data, output: PathLike, replace: bool) -> None:
    """A small result that is in memory already."""
    with open_data(frame) as dataset:
        rows = dataset.relation({}, dataset.names).sql
        Destination(output, None, replace).write(dataset.engine, Query(f"SELECT * FROM {rows} AS src"))


def _path(name: PathLike) -> Path:
    return Path(name).expanduser()


def _check_apart(output: PathLike, data: PathLike) -> None:
    path, source = _path(output), _path(data)
    # Either may not exist, and standard input may be no file.
    with suppress(OSError, ValueError):
        inputs = (
            [os.fstat(sys.stdin.fileno())] if data == "-" else [each.stat() for each in local_files(data)]
        )
        if any(os.path.samestat(path.stat(), each) for each in inputs):
            raise _is_the_data(output)
    pattern = source.resolve() / "*" if source.is_dir() else source.resolve()
    below = source.is_dir() or "**" in str(source) or len(path.resolve().parts) == len(pattern.parts)
    if below and not source.is_file() and fnmatch(str(path.resolve()), str(pattern)):
        raise OutputError(f"{output} would become part of the data, {data}. Write it somewhere else.")


def _is_the_data(name: PathLike) -> OutputError:
    return OutputError(f"{name} is the data itself, which the result would destroy. Choose another name.")
