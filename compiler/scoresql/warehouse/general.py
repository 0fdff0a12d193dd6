"""Reading through SQLAlchemy. Each engine's subclass says only how it names types and what it sends badly."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any, ClassVar

import pyarrow as pa
import sqlalchemy

from scoresql.codegen.writer import Writer
from scoresql.errors import DatabaseError, ScoresqlError
from scoresql.support.kinds import ColumnType, Kind
from scoresql.warehouse.database import BATCH_CELLS, Batches, Database, as_array

Described = list[tuple[str, str]]
"""Each column's name, and the engine's name for its type."""

_TYPES: dict[str, tuple[Kind, pa.DataType]] = {
    **dict.fromkeys(["tinyint", "smallint", "int", "integer", "bigint"], ("integer", pa.int64())),
    **dict.fromkeys(["char", "varchar", "text", "string", "uuid"], ("text", pa.string())),
    **dict.fromkeys(["binary", "varbinary"], ("other", pa.binary())),
    "bigint unsigned": ("integer", pa.uint64()),
    "real": ("float32", pa.float32()),
    "double": ("float", pa.float64()),
    # One that Arrow cannot hold comes as its digits.
    "decimal": ("decimal", pa.string()),
    "boolean": ("boolean", pa.bool_()),
    "date": ("date", pa.date32()),
    "timestamp": ("timestamp", pa.timestamp("us")),
    "timestamp with time zone": ("zoned", pa.timestamp("us", "UTC")),
}
_MESSAGE_CHARACTERS = 500


class General(Database):
    """Statements go to the driver with no parameters, so that % and : in them are only text."""

    title: ClassVar[str]
    synonyms: ClassVar[Mapping[str, str]] = {}
    """The standard name of each type that the engine calls otherwise."""
    casts: ClassVar[Mapping[str, str]] = {}
    """How to select a column of each type that would otherwise arrive changed."""
    describes_results: ClassVar[bool] = True
    """Whether a result's own description is enough. If not, the engine is asked before the query runs."""

    def __init__(self, connection: sqlalchemy.Connection) -> None:
        self.connection, self.writer = connection, Writer(self.dialect)
        self.in_callers_transaction = connection.in_transaction()

    @contextmanager
    def translating(self) -> Iterator[None]:
        try:
            yield
        except ScoresqlError:
            raise
        # Besides the DB-API's errors, drivers raise those of their HTTP and sign-on libraries.
        except Exception as error:
            raise DatabaseError(f"{self.title} refused: {_cause(error)}") from None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commit what is run within, unless a transaction was open already."""
        with self.translating():
            if self.connection.in_transaction():
                yield
            else:
                with self.connection.begin():
                    yield

    @contextmanager
    def _result(self, sql: str, stream: bool = False) -> Iterator[Any]:
        options = {"no_parameters": True, "stream_results": stream}
        with self.transaction(), self.connection.exec_driver_sql(sql, execution_options=options) as result:
            yield result

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        """Run a statement whose result is small."""
        with self._result(sql) as result:
            return list(map(tuple, result)) if result.returns_rows else []

    def _type_name(self, column: Sequence[Any]) -> str:
        """From an entry of a cursor's description."""
        return str(column[1])

    def _description(self, result: Any) -> Described:
        return [(column[0], self._type_name(column)) for column in result.cursor.description]

    def described(self, sql: str) -> Described:
        """A query's columns, with no row read."""
        with self._result(f"SELECT * FROM ({sql}\n) AS src LIMIT 0") as result:
            return self._description(result)

    def _bare(self, type: str) -> str:
        """A type's name without its sizes."""
        return re.sub(r"\(.*\)", "", type).lower()

    def _type(self, type: str) -> tuple[Kind, pa.DataType]:
        name = self.synonyms.get(self._bare(type), self._bare(type))
        kind, arrow = _TYPES.get(name.partition("(")[0], ("other", pa.string()))
        digits = re.search(r"\(([0-9]+), ?([0-9]+)\)", name + type)
        if kind == "decimal" and digits and int(digits[2]) <= int(digits[1]) <= 38:
            return kind, pa.decimal128(int(digits[1]), int(digits[2]))
        return kind, arrow

    def columns(self, relation: str) -> dict[str, ColumnType]:
        described = self.described(f"SELECT * FROM {relation} AS src")
        return {name: ColumnType(self._type(type)[0], type) for name, type in described}

    def _cast(self, type: str) -> str | None:
        return self.casts.get(self._bare(type))

    def _with_casts(self, sql: str, described: Described) -> str:
        casts = {self.writer.quoted(name): self._cast(type) for name, type in described}
        if not any(casts.values()):
            return sql
        columns = (f"{(cast or '{}').format(f'sent.{name}')} AS {name}" for name, cast in casts.items())
        return f"SELECT {', '.join(columns)} FROM ({sql}\n) AS sent"

    def _schema(self, described: Described) -> pa.Schema:
        return pa.schema((name, self._type(type)[1]) for name, type in described)

    def batches(self, sql: str) -> Batches:
        described = [] if self.describes_results else self.described(sql)
        with self._result(self._with_casts(sql, described), stream=True) as result:
            schema = self._schema(described or self._description(result))
            yield schema.empty_table()
            while rows := result.fetchmany(BATCH_CELLS // len(schema)):
                columns = zip(zip(*rows, strict=True), schema, strict=True)
                yield pa.table([as_array(*column) for column in columns], schema=schema)

    def fetch(self, sql: str) -> pa.Table:
        """Counts come unsigned from some engines, and would wrap round when they are subtracted."""
        table = super().fetch(sql)
        for position, field in enumerate(table.schema):
            if field.type == pa.uint64():
                with suppress(pa.ArrowInvalid):
                    table = table.set_column(position, field.name, table.column(position).cast(pa.int64()))
        return table


def _cause(error: Exception, secrets: Iterable[str] = ()) -> str:
    """The driver's own message, on one line. SQLAlchemy's would add the whole statement."""
    cause = getattr(error, "orig", None) or error
    coded = len(cause.args) == 2 and isinstance(cause.args[1], str)
    message = str(getattr(cause, "message", None) or (cause.args[1] if coded else cause))
    for secret in secrets:
        message = message.replace(secret, "***")
    return " ".join(message.split())[:_MESSAGE_CHARACTERS].rstrip(".") + "."


@contextmanager
def opened(engine: sqlalchemy.Engine) -> Iterator[sqlalchemy.Connection]:
    try:
        connection = engine.connect()
    except Exception as error:
        raise _cannot_connect(engine.url, error) from None
    with closing(connection):
        yield connection


@contextmanager
def engine_for(address: str, password: str | None) -> Iterator[sqlalchemy.Engine]:
    """`address` is a URL without its password. An ImportError means that the driver is missing."""
    try:
        url = sqlalchemy.make_url(address).set(password=password)
    except (sqlalchemy.exc.ArgumentError, ValueError):
        raise DatabaseError(
            f"The database URL is not valid. Write it as {address.partition(':')[0]}://USER@HOST:PORT/DATABASE."
        ) from None
    try:
        engine = sqlalchemy.create_engine(url)
    except sqlalchemy.exc.NoSuchModuleError as error:
        raise ImportError(str(error)) from None
    except ImportError:
        raise
    except Exception as error:
        raise _cannot_connect(url, error) from None
    try:
        yield engine
    finally:
        engine.dispose()


def _cannot_connect(url: sqlalchemy.URL, error: Exception) -> DatabaseError:
    secret = re.compile("pass|pwd|token|secret|credentials|odbc_connect", re.IGNORECASE)
    values = (each for name, some in url.normalized_query.items() if secret.search(name) for each in some)
    cause = _cause(error, filter(None, [url.password, *values]))
    return DatabaseError(
        f"Cannot connect to {url.get_backend_name()}: {cause} Check the URL, and that the server is running."
    )
