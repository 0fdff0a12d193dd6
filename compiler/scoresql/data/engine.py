"""The one engine on which a call's queries run, whatever data the call opens."""

import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from scoresql.codegen.writer import Writer
from scoresql.data.options import Db, ReadOptions
from scoresql.errors import DatabaseError, DataError, ScoresqlError
from scoresql.warehouse.connect import connect
from scoresql.warehouse.database import Database
from scoresql.warehouse.duck import DuckDB, embedded

Explainer = Callable[[str], DataError | None]
"""Given the engine's message, the error of the file or column that is at fault, if it is."""


class Engine(ExitStack):
    """The user's database, or else an embedded DuckDB that starts when it is first needed."""

    def __init__(self, db: Db | None, read: ReadOptions | None, write: bool = False) -> None:
        super().__init__()
        self.db, self.read, self._write = db, read or ReadOptions(), write
        self.explainers: list[Explainer] = []

    @cached_property
    def embedded(self) -> DuckDB:
        return self.enter_context(embedded())

    @cached_property
    def database(self) -> Database:
        return self.embedded if self.db is None else self.enter_context(connect(self.db, self._write))

    @cached_property
    def writer(self) -> Writer:
        return Writer(self.database.dialect)

    def scratch(self, name: str) -> Path:
        """A path for a temporary file, which is removed when the call ends."""
        return Path(self.enter_context(tempfile.TemporaryDirectory(prefix="scoresql-"))) / name

    def explained(self, error: DatabaseError) -> ScoresqlError:
        """A failed query's error, in terms of the data."""
        message = str(error.__cause__ or error)
        for explain in reversed(self.explainers):
            if found := explain(message):
                return found
        return error
