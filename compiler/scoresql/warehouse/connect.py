"""Turning `db=`, a URL or an open connection, into a database."""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import duckdb

from scoresql.errors import DatabaseError
from scoresql.warehouse.database import Database
from scoresql.warehouse.duck import DuckDB, open_duckdb
from scoresql.warehouse.sqlite import SQLite, existing_file, open_sqlite, restore_floor
from scoresql.warehouse.urls import without_password


class _General(NamedTuple):
    """An engine that is reached through SQLAlchemy."""

    module: str
    adapter: str
    scheme: str
    """SQLAlchemy's scheme for a URL that names no driver."""
    packages: str


# By SQLAlchemy's name for each dialect.
_GENERAL = {
    "mysql": _General("mysql", "MySQL", "mysql+pymysql", "pymysql"),
    "trino": _General("trino", "Trino", "trino", "trino"),
    "awsathena": _General("trino", "Athena", "awsathena+rest", "pyathena"),
    "clickhousedb": _General("clickhouse", "ClickHouse", "clickhousedb", "clickhouse-connect"),
    "bigquery": _General("unverified", "BigQuery", "bigquery", "sqlalchemy-bigquery"),
    "databricks": _General("unverified", "Databricks", "databricks", "databricks-sqlalchemy"),
    "redshift": _General(
        "unverified", "Redshift", "redshift+psycopg2", "sqlalchemy-redshift psycopg2-binary"
    ),
    "mssql": _General("unverified", "SqlServer", "mssql+pyodbc", "pyodbc"),
}
_SCHEMES = {"athena": "awsathena", "clickhouse": "clickhousedb", "sqlserver": "mssql", "tsql": "mssql"}
# The packages of other drivers that a URL may name, where the two names differ.
_PACKAGES = {"mysqldb": "mysqlclient", "mysqlconnector": "mysql-connector-python"}
_DRIVERS = {"postgres": '"psycopg[binary]"', "snowflake": "snowflake-connector-python", "spark": "pyspark"}
_FORMS = (
    "Use duckdb:///FILE, sqlite:///FILE or ENGINE://USER@HOST/DATABASE, where ENGINE is postgresql, mysql, "
    "trino, clickhouse, snowflake, bigquery, databricks, redshift, athena or mssql."
)


def _needs_driver(engine: str, packages: str) -> DatabaseError:
    return DatabaseError(f"{engine} needs its driver. Install it with: pip install {packages}")


def _adapter(engine: str) -> ModuleType:
    try:
        return import_module(f"scoresql.warehouse.{engine}")
    except ImportError as error:
        raise _needs_driver(engine.title(), _DRIVERS[engine]) from error


@contextmanager
def connect(db: Any, write: bool = False) -> Iterator[Database]:
    """A connection that the caller opened is left open."""
    library = type(db).__module__.partition(".")[0]
    if isinstance(db, str | os.PathLike):
        with _open_url(os.fspath(db), write) as database:
            yield database
    elif isinstance(db, Database):
        yield db
    elif isinstance(db, duckdb.DuckDBPyConnection):
        yield DuckDB(db)
    elif isinstance(db, sqlite3.Connection):
        yield SQLite(db)
    elif library == "psycopg":
        yield _adapter("postgres").Postgres(db)
    elif type(db).__name__.endswith("SparkSession"):
        yield _adapter("spark").Spark(db)
    elif library == "snowflake" and hasattr(db, "cursor"):
        yield _adapter("snowflake").Snowflake(db)
    elif library == "sqlalchemy" and type(db).__name__ in ("Engine", "OptionEngine", "Connection"):
        with _open_sqlalchemy(db, write) as database:
            yield database
    else:
        raise DatabaseError(
            f"Cannot use a {library} {type(db).__name__} as db. Pass a URL, a SQLAlchemy engine or "
            "connection, a DuckDB, SQLite, psycopg 3 or Snowflake connection, or a SparkSession."
        )


@contextmanager
def _open_sqlalchemy(db: Any, write: bool = False) -> Iterator[Database]:
    from scoresql.warehouse.general import opened

    url = db.engine.url
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:") and not url.query:
        existing_file(url.database)
    with ExitStack() as stack:
        connection = stack.enter_context(opened(db)) if db is db.engine else db
        if general := _GENERAL.get(connection.dialect.name):
            yield getattr(import_module(f"scoresql.warehouse.{general.module}"), general.adapter)(connection)
            return
        driver: Any = connection.connection.driver_connection
        if isinstance(driver, sqlite3.Connection):
            restore_floor(driver)
        yield stack.enter_context(connect(driver))
        if write and db is db.engine:
            # A driver may be set to keep a transaction open, which the pool would roll back.
            driver.commit()


@contextmanager
def _open_general(general: _General, driver: str | None, url: str) -> Iterator[Database]:
    scheme, packages = general.scheme, general.packages
    if driver and f"{scheme.partition('+')[0]}+{driver}" != scheme:
        # The first package has the dialect, unless SQLAlchemy has it and each driver comes apart.
        if general.adapter in ("MySQL", "SqlServer", "Redshift"):
            packages = " ".join([*packages.split()[:-1], _PACKAGES.get(driver, driver)])
        scheme = f"{scheme.partition('+')[0]}+{driver}"
    address, password = without_password(url)
    with ExitStack() as stack:
        try:
            from scoresql.warehouse.general import engine_for

            engine = stack.enter_context(engine_for(f"{scheme}://{address}", password))
        except ImportError as error:
            raise _needs_driver(f"A {scheme} URL", f"sqlalchemy {packages}") from error
        yield stack.enter_context(_open_sqlalchemy(engine))


def _open_url(url: str, write: bool) -> Any:
    # No message here repeats the URL, which may hold a password.
    match = re.match(r"([A-Za-z]\w*)(?:\+(\w+))?://(.*)", url, re.DOTALL)
    if not match:
        if url.endswith((".duckdb", ".db", ".ddb", ".sqlite", ".sqlite3")) and "@" not in url:
            return (open_sqlite if _is_sqlite(url) else open_duckdb)(url, write)
        raise DatabaseError(f"The database URL is not valid. {_FORMS}")
    scheme = match[1].lower()
    if scheme in ("duckdb", "sqlite"):
        return (open_sqlite if scheme == "sqlite" else open_duckdb)(match[3].removeprefix("/"), write)
    if scheme in ("postgres", "postgresql"):
        return _adapter("postgres").open_postgres(url)
    if scheme == "snowflake":
        return _adapter("snowflake").open_snowflake(url)
    if general := _GENERAL.get(_SCHEMES.get(scheme, scheme)):
        return _open_general(general, match[2], url)
    raise DatabaseError(f"Cannot connect to {scheme} databases. {_FORMS}")


def _is_sqlite(path: str) -> bool:
    """By its first bytes, since both engines' files may end in .db."""
    with suppress(OSError), Path(path).expanduser().open("rb") as file:
        return file.read(15) == b"SQLite format 3"
    return ".sqlite" in path
