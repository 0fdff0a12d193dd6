"""The engines beyond DuckDB and Postgres. Each is started once, and uses none of scoresql's code."""

import atexit
import json
import math
import os
import re
import secrets
import sqlite3
import sys
import tempfile
import urllib.request
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.conftest import unavailable
from tests.engines import quote


def backquote(name):
    return "`" + name.replace("`", "``") + "`"


def rows_of(table):
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))


def named(names, rows):
    return [dict(zip(names, row, strict=True)) for row in rows]


def type_name(kind, names):
    if pa.types.is_decimal(kind):
        return names.get("decimal", f"DECIMAL({kind.precision}, {kind.scale})")
    if pa.types.is_timestamp(kind):
        return names["zoned" if kind.tz else "timestamp"]
    return names["int" if pa.types.is_integer(kind) else str(kind).removeprefix("large_").partition("[")[0]]


def scratch_folder():
    folder = tempfile.TemporaryDirectory(prefix="scoresql-test-")
    atexit.register(folder.cleanup)
    return Path(folder.name)


class SQLite:
    dialect = "sqlite"
    TYPES = dict.fromkeys(["double", "float", "decimal"], "REAL") | dict.fromkeys(["int", "bool"], "INTEGER")
    TYPES |= dict.fromkeys(["string", "date32", "timestamp", "zoned"], "TEXT")
    quote, marker = staticmethod(quote), "?"

    def __init__(self):
        path = scratch_folder() / "risk.sqlite"
        self.db, self.version, self.url = sqlite3.connect(path), sqlite3.sqlite_version, f"sqlite:///{path}"
        self.execute("PRAGMA synchronous = off")

    def stored(self, value):
        return (
            float(value) if isinstance(value, Decimal) else str(value) if isinstance(value, date) else value
        )

    def load(self, table, name="loans"):
        columns = ", ".join(f"{self.quote(f.name)} {type_name(f.type, self.TYPES)}" for f in table.schema)
        self.execute(f"DROP TABLE IF EXISTS {name}")
        self.execute(f"CREATE TABLE {name} ({columns})")
        self.db.cursor().executemany(
            f"INSERT INTO {name} VALUES ({', '.join([self.marker] * table.num_columns)})",
            [tuple(map(self.stored, row)) for row in rows_of(table)],
        )
        self.db.commit()

    def execute(self, sql):
        cursor = self.db.cursor()
        cursor.execute(sql)
        self.db.commit()
        return cursor

    def query(self, sql):
        cursor = self.execute(sql)
        return named([column[0] for column in cursor.description], cursor.fetchall())


class MySQL(SQLite):
    dialect = "mysql"
    TYPES = {"double": "DOUBLE", "float": "FLOAT", "int": "BIGINT", "bool": "BOOLEAN", "string": "TEXT"}
    TYPES |= {"date32": "DATE", "timestamp": "DATETIME(6)", "zoned": "TIMESTAMP(6)"}
    quote, marker = staticmethod(backquote), "%s"

    def __init__(self):
        import pymysql

        url, name = urlsplit(os.environ["SCORESQL_TEST_MYSQL"]), f"scoresql_test_{secrets.token_hex(4)}"
        self.db = pymysql.connect(host=url.hostname, port=url.port, user=url.username, autocommit=True)
        self.version, self.url = self.db.get_server_info(), f"{url.geturl()}/{name}"
        # This collation ignores case, accents and spaces at the end.
        self.execute(f"CREATE DATABASE {name} COLLATE utf8mb4_unicode_ci")
        self.execute(f"USE {name}")
        atexit.register(self.execute, f"DROP DATABASE {name}")

    def load(self, table, name="loans"):
        self.execute("SET time_zone = '+00:00'")
        super().load(finite(table), name)
        self.execute("SET time_zone = '-05:00'")

    def stored(self, value):
        return value


def finite(table):
    """The table with NULL for NaN, and the largest numbers for the infinities."""
    for position, field in enumerate(table.schema):
        if pa.types.is_floating(field.type):
            most = sys.float_info.max if field.type == pa.float64() else 3.4028234663852886e38
            values = [
                None if value is None or math.isnan(value) else max(-most, min(most, value))
                for value in table.column(position).to_pylist()
            ]
            table = table.set_column(position, field, pa.array(values, field.type))
    return table


class ClickHouse:
    dialect = "clickhouse"

    def __init__(self):
        import chdb.session

        self.folder = scratch_folder()
        self.session = chdb.session.Session(str(self.folder / "data"))
        # ClickHouse's own driver can open the same chDB, in place of a server.
        self.url = f"clickhouse:///default?interface=chdb&path={self.folder / 'data'}"
        self.version = self.query("SELECT version() AS v")[0]["v"]

    def load(self, table, name="loans"):
        pq.write_table(table, path := self.folder / f"{secrets.token_hex(4)}.parquet")
        self.execute(f"DROP TABLE IF EXISTS {name}")
        self.execute(f"CREATE TABLE {name} ENGINE = Memory AS SELECT * FROM file('{path}')")

    def execute(self, sql):
        return self.session.query(sql, "Arrow")

    def query(self, sql):
        return pa.ipc.open_file(self.execute(sql).bytes()).read_all().to_pylist()


def spark_session(folder, cores=1, **settings):
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", SPARK_LOCAL_HOSTNAME="localhost")
    from pyspark.sql import SparkSession

    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.sql.shuffle.partitions": str(cores),
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        **settings,
    }
    return SparkSession.builder.master(f"local[{cores}]").config(map=settings).getOrCreate()


def largest_method(frame):
    """The bytes in Spark's longest generated method, or None if a step is left out of whole-stage code.

    Java never compiles a method of over 8,000 bytes, and Spark gives up on one of over 65,535.
    """
    plan = frame._jdf.queryExecution().executedPlan()
    if re.search(r"^[ +:-]*Project", plan.toString(), re.MULTILINE):
        return None
    debug = frame.sparkSession._jvm.org.apache.spark.sql.execution.debug.package
    sizes = [int(size) for size in re.findall(r"maxMethodCodeSize:(-?\d+)", debug.codegenString(plan))]
    return max(sizes) if min(sizes) > 0 else None


class Spark:
    dialect = "spark"

    def __init__(self):
        self.folder = scratch_folder()
        # Tests are short, so Java's optimising compiler would only slow them down.
        quick = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
        self.db = spark_session(self.folder, **{"spark.driver.extraJavaOptions": quick})
        self.db.conf.set("spark.sql.session.timeZone", "America/New_York")
        self.version = self.db.version
        atexit.register(self.db.stop)

    def load(self, table, name="loans"):
        from pyspark.sql.pandas.types import from_arrow_schema

        pq.write_table(table, path := self.folder / f"{secrets.token_hex(4)}.parquet")
        schema = from_arrow_schema(table.schema, prefer_timestamp_ntz=True)
        self.db.read.schema(schema).parquet(str(path)).createOrReplaceTempView(name)

    def execute(self, sql):
        return self.db.sql(sql)

    def query(self, sql):
        return [row.asDict() for row in self.execute(sql).collect()]


def spelt(value, from_hex):
    """A value as text that SQL can cast, written so that nothing in it needs escaping."""
    if value is None:
        return "NULL"
    if isinstance(value, str):
        return from_hex.format(value.encode().hex())
    text = format(value, "f") if isinstance(value, Decimal) else str(value).lower()
    return "'{}'".format({"inf": "Infinity", "-inf": "-Infinity", "nan": "NaN"}.get(text, text))


class Trino:
    dialect = "trino"
    TYPES = {"double": "DOUBLE", "float": "REAL", "int": "BIGINT", "bool": "BOOLEAN", "string": "VARCHAR"}
    TYPES |= {"date32": "DATE", "timestamp": "TIMESTAMP(6)", "zoned": "TIMESTAMP(6) WITH TIME ZONE"}

    def __init__(self):
        self.server = os.environ["SCORESQL_TEST_TRINO"]
        self.url = f"trino://test@{urlsplit(self.server).netloc}/memory/default"
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        self.version = self.query("SELECT version() AS v")[0]["v"]

    def load(self, table, name="loans"):
        casts = ", ".join(
            f"CAST(c{n} AS {type_name(field.type, self.TYPES)}) AS {quote(field.name)}"
            for n, field in enumerate(table.schema)
        )
        rows = ", ".join(
            f"ROW({', '.join(spelt(value, 'from_utf8(X{0}{{}}{0})'.format(chr(39))) for value in row)})"
            for row in rows_of(table)
        )
        names = ", ".join(f"c{n}" for n in range(table.num_columns))
        self.execute(f"DROP TABLE IF EXISTS {name}")
        self.execute(f"CREATE TABLE {name} AS SELECT {casts} FROM (VALUES {rows}) AS t ({names})")

    def query(self, sql):
        settings = {"User": "test", "Catalog": "memory", "Schema": "default", "Time-Zone": "America/New_York"}
        headers = {f"X-Trino-{name}": value for name, value in settings.items()}
        request, rows = urllib.request.Request(f"{self.server}/v1/statement", sql.encode(), headers), []
        while True:
            with self.opener.open(request) as response:
                page = json.load(response)
            assert "error" not in page, page["error"]["message"]
            rows += page.get("data", [])
            if "nextUri" not in page:
                # JSON has no infinity, so that comes as text.
                columns = page.get("columns", [])
                doubles = [column["type"] == "double" for column in columns]
                rows = [
                    [v and float(v) if d else v for v, d in zip(row, doubles, strict=True)] for row in rows
                ]
                return named([column["name"] for column in columns], rows)
            request = urllib.request.Request(page["nextUri"], headers=headers)

    execute = query


class GoogleSQL:
    """Google's reference evaluator. It holds no tables, so their rows are written into each query."""

    dialect = "bigquery"
    TYPES = {"double": "FLOAT64", "float": "FLOAT64", "int": "INT64", "bool": "BOOL", "string": "STRING"}
    TYPES |= {"decimal": "BIGNUMERIC", "date32": "DATE", "timestamp": "DATETIME", "zoned": "TIMESTAMP"}

    def __init__(self):
        from importlib.metadata import version

        from zetasql import api, types

        language = types.LanguageOptions.maximum_features()
        language.product_mode = types.ProductMode.PRODUCT_EXTERNAL
        builtin = types.ZetaSQLBuiltinFunctionOptions(language_options=language)
        self.catalog = api.CatalogBuilder("tests").with_builtin_functions(builtin).build()
        self.options = types.AnalyzerOptions(language_options=language, default_timezone="America/New_York")
        self.api, self.tables, self.version = api, {}, version("zetasql")

    def load(self, table, name="loans"):
        casts = ", ".join(
            f"CAST(c{n} AS {type_name(field.type, self.TYPES)}) AS `{field.name}`"
            for n, field in enumerate(table.schema)
        )
        fields = ", ".join(f"c{n} STRING" for n in range(table.num_columns))
        from_hex = "CAST(FROM_HEX('{}') AS STRING)"
        rows = ", ".join(
            f"STRUCT({', '.join(spelt(value, from_hex) for value in row)})" for row in rows_of(table)
        )
        self.tables[name] = f"(SELECT {casts} FROM UNNEST(ARRAY<STRUCT<{fields}>>[{rows}]))"

    def query(self, sql):
        for name, rows in self.tables.items():
            sql = sql.replace(f"FROM `{name}` AS", f"FROM {rows} AS")
        builder = self.api.PreparedQuery.builder().set_analyzer_options(self.options)
        with builder.set_catalog(self.catalog).set_sql(sql).prepare() as query:
            data = query.execute().content.table_data
            rows = data.row if data else []
            return named([c.name for c in query.columns], [map(self.value, row.cell) for row in rows])

    def value(self, cell):
        for field, value in cell.to_proto().ListFields():
            if field.name == "date_value":
                return datetime(1970, 1, 1).date() + timedelta(value)
            return value
        return None


ENGINES = {engine.dialect: engine for engine in (SQLite, MySQL, ClickHouse, Spark, Trino, GoogleSQL)}


def require(name):
    """What is heavy to install or slow to start runs only when it is asked for."""
    if name not in os.environ.get("SCORESQL_REQUIRE", "").split(","):
        unavailable(name, f"{name} tests skipped: `.ci/engines {name}` runs them")


@cache
def started(name):
    if name != "sqlite":
        require(name)
    return ENGINES[name]()


@pytest.fixture(params=["duckdb", "postgres", *ENGINES])
def warehouse(request):
    """Every engine that can run here."""
    if request.param in ENGINES:
        return started(request.param)
    return request.getfixturevalue({"duckdb": "duck"}.get(request.param, request.param))
