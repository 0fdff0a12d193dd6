"""One way out for rows that SQL makes: a file, or a table beside the data."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scoresql.codegen.writer import form
from scoresql.data.writing import file_format, write_rows
from scoresql.errors import OptionError, OutputError
from scoresql.support.atomic import PathLike, check_writable, writing
from scoresql.warehouse.source import Source


@dataclass(frozen=True)
class Destination:
    output: PathLike | None
    into: str | None
    replace: bool

    def check(self, inputs: Sequence[Any], db: Any) -> None:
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
            with suppress(OSError):
                if isinstance(data, str | os.PathLike) and _path(data).samefile(_path(self.output)):
                    raise _is_the_data(self.output)
        file_format(self.output)
        check_writable(self.output, self.replace)

    def write(self, sources: Sequence[Source], sql: str, total_of: str) -> tuple[int, int]:
        """Run `sql` where the sources are. Returns its number of rows, and the sum of column `total_of`."""
        database, writer = sources[0].database, sources[0].writer
        if self.output is not None:
            with writing(self.output, self.replace) as draft:
                return write_rows(database, sql, draft, total_of)
        into = str(self.into)
        table = writer.table(into)
        database.create_table(table, sql, self.replace)
        counts = database.fetch(
            form("SELECT COUNT(*) AS n, SUM({0}) AS total FROM {1}", writer.output(total_of), table)
        )
        return int(counts[0][0].as_py()), int(counts[1][0].as_py() or 0)


def _path(name: PathLike) -> Path:
    return Path(name).expanduser()


def _is_the_data(name: PathLike) -> OutputError:
    return OutputError(f"{name} is the data itself, which the result would destroy. Choose another name.")
