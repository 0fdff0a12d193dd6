"""The one way in for data: a table in memory, a file, or a table in a database."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from scoresql.codegen.writer import Sql
from scoresql.data.dataset import Dataset
from scoresql.data.engine import Engine
from scoresql.data.files import open_files
from scoresql.data.frames import open_frame
from scoresql.data.options import Data, Db, ReadOptions
from scoresql.data.tables import Table
from scoresql.errors import DatabaseError, OptionError


@contextmanager
def open_engine(db: Db | None, read: ReadOptions | None = None, write: bool = False) -> Iterator[Engine]:
    with Engine(db, read, write) as engine:
        try:
            yield engine
        except DatabaseError as error:
            raise engine.explained(error) from error.__cause__


def open_on(engine: Engine, data: Data) -> Dataset:
    """Data that can be joined to any other that is open on the same engine."""
    if engine.db is not None:
        if not isinstance(data, str):
            raise OptionError("With db=, the data must be the name of a table in that database.")
        return Table(engine, data, Sql(engine.database.typed(engine.writer.table(data))))
    return open_files(engine, data) if isinstance(data, str | os.PathLike) else open_frame(engine, data)


@contextmanager
def open_data(
    data: Data, db: Db | None = None, read: ReadOptions | None = None, write: bool = False
) -> Iterator[Dataset]:
    with open_engine(db, read, write) as engine:
        yield open_on(engine, data)
