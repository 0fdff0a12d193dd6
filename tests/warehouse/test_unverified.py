"""The engines that cannot run here. Stand-ins answer as each driver's source says that it does."""

import socket
import sys
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import pyarrow as pa
import pytest
import sqlalchemy
import sqlglot

import scoresql
from scoresql.errors import DatabaseError, OutputError
from scoresql.warehouse.connect import connect
from scoresql.warehouse.trino import Athena
from scoresql.warehouse.unverified import BigQuery, Databricks, Redshift, SqlServer
from tests.cards import LOANS

# Each kind's name on BigQuery, Databricks, Athena, Redshift and SQL Server.
NAMES = {
    "integer": ["INTEGER", "bigint", "bigint", 20, "bigint"],
    "float32": [None, "float", "float", 700, "real"],
    "float": ["FLOAT", "double", "double", 701, "float"],
    "decimal": ["NUMERIC", "decimal(9,2)", "decimal", 1700, "money"],
    "boolean": ["BOOLEAN", "boolean", "boolean", 16, "bit"],
    "text": ["STRING", "string collate UTF8_LCASE", "varchar", 1043, "nvarchar(max)"],
    "date": ["DATE", "date", "date", 1082, "date"],
    "timestamp": ["DATETIME", "timestamp_ntz", "timestamp", 1114, "datetime2(7)"],
    "zoned": ["TIMESTAMP", "timestamp", "timestamp with time zone", 1184, "datetimeoffset(7)"],
    "other": ["RECORD", "array<decimal(9,2)>", "array", 4000, "timestamp"],
}
TYPES = dict(
    zip([BigQuery, Databricks, Athena, Redshift, SqlServer], zip(*NAMES.values(), strict=True), strict=True)
)


class Rows(list):
    returns_rows = True


class StandIn:
    """A connection on which every query has columns of these types, and these tables exist."""

    begin = nullcontext

    def __init__(self, types, tables=(), table_type="BASE TABLE"):
        self.columns = [(f"c{n}", type, None, None, None, None) for n, type in enumerate(types) if type]
        self.tables, self.table_type, self.statements = tables, table_type, []

    def in_transaction(self):
        return False

    @contextmanager
    def exec_driver_sql(self, sql, execution_options):
        self.statements.append(sql)
        rows = Rows()
        if "DESCRIBE QUERY" in sql or "describe_first_result_set" in sql:
            rows += [column[:3] for column in self.columns]
        elif "INFORMATION_SCHEMA.TABLES" in sql:
            rows += [("risk", name, self.table_type) for name in self.tables if f"'{name}'" in sql]
        rows.cursor = SimpleNamespace(description=self.columns)
        yield rows


@pytest.mark.parametrize("adapter", TYPES)
def test_types_map_to_kinds(adapter):
    found = adapter(StandIn(TYPES[adapter])).columns("t").values()
    assert [type.kind for type in found] == [
        kind for kind, type in zip(NAMES, TYPES[adapter], strict=True) if type
    ]


@pytest.mark.parametrize("adapter", [BigQuery, Databricks, Athena, SqlServer])
def test_storing_sends_statements_that_parse_and_spares_the_data(adapter):
    connection = StandIn(
        TYPES[adapter], ["loans", "scores"], "MANAGED" if adapter is Databricks else "BASE TABLE"
    )
    database = adapter(connection)
    sql, table = scoresql.to_sql(LOANS, adapter.dialect, "risk.loans", reasons=2), database.writer.table
    with pytest.raises(OutputError, match="the data itself"):
        database.create_table(table("risk.loans"), sql, True)
    connection.statements.clear()
    database.create_table(table("risk.scores"), sql, True)
    sent = [each.replace("%%", "%") for each in connection.statements if not each.startswith("DESCRIBE")]
    trees = [sqlglot.parse_one(each, adapter.dialect) for each in sent]
    changes = ["into" if tree.args.get("into") else tree.key for tree in trees]
    assert [change for change in changes if change not in ("select", "union")] == {
        Databricks: ["create", "insert", "drop"],
        SqlServer: ["into", "transaction", "delete", "insert", "commit", "drop"],
    }.get(adapter, ["create", "merge", "drop"])


def test_bigquerys_driver_gets_each_percent_sign_doubled():
    BigQuery(connection := StandIn([])).rows("SELECT '5%%', 7 % 2")
    assert connection.statements[0].replace("%%", "%") == "SELECT '5%%', 7 % 2"


def test_the_redshift_adapter_on_postgres_whose_protocol_it_shares(postgres, postgres_url):
    table = pa.table(
        {"id": [1, 2], "narrow": pa.array([1234567.9, None], pa.float32()), "x": [0.1 + 0.2, None]}
    )
    postgres.load(table)
    engine = sqlalchemy.create_engine(postgres_url.replace("postgresql:", "postgresql+psycopg:"))
    with engine.connect() as connection:
        database = Redshift(connection)
        assert database.fetch("SELECT * FROM loans").to_pylist() == table.to_pylist()
        database.rows("DROP TABLE IF EXISTS copied")
        database.create_table("copied", "SELECT id, '5%s :a' AS note FROM loans", False)
        database.create_table("copied", "SELECT id, '5%% :b' AS note FROM loans WHERE id = 2", True)
        with pytest.raises(OutputError, match="only the table has the column"):
            database.create_table("copied", "SELECT id FROM loans", True)
        with pytest.raises(DatabaseError, match="division by zero"):
            database.create_table("copied", "SELECT 1 / (2 - id) AS id, '' AS note FROM loans", True)
    engine.dispose()
    assert postgres.query("SELECT * FROM copied") == [{"id": 2, "note": "5%% :b"}]


@pytest.fixture
def closed_port():
    """A port that is ours, and on which nothing listens."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield closed.getsockname()[1]


@pytest.mark.parametrize(
    ("scheme", "packages"),
    [
        ("mysql", "pymysql"),
        ("mysql+mysqldb", "mysqlclient"),
        ("trino", "trino"),
        ("clickhouse", "clickhouse-connect"),
        ("bigquery", "sqlalchemy-bigquery"),
        ("databricks", "databricks-sqlalchemy"),
        ("redshift", "sqlalchemy-redshift psycopg2-binary"),
        ("redshift+redshift_connector", "sqlalchemy-redshift redshift_connector"),
        ("awsathena+rest", "pyathena"),
        ("mssql", "pyodbc"),
        ("mssql+pymssql", "pymssql"),
    ],
)
def test_a_missing_driver_is_named(scheme, packages, monkeypatch, closed_port):
    # No dialect can be loaded, so nothing connects, whatever is installed.
    monkeypatch.setattr(sqlalchemy.dialects.registry, "load", lambda name: __import__("no_such_driver"))
    for absent in (False, True):
        if absent:
            monkeypatch.setitem(sys.modules, "scoresql.warehouse.general", None)
        with pytest.raises(DatabaseError, match=f"pip install sqlalchemy {packages}$"):
            connect(f"{scheme}://me:hunter2@127.0.0.1:{closed_port}/risk").__enter__()


@pytest.mark.parametrize("scheme", ["mysql", "trino", "clickhouse"])
@pytest.mark.parametrize(
    "rest",
    [
        "me:hun@ter2/%z?#@127.0.0.1:{}/risk",
        "me@127.0.0.1:{}/risk?password=hunter2",
        "me:hunter2@127.0.0.1:x{}",
    ],
)
def test_an_unreachable_server_never_shows_the_password(cli, tmp_path, closed_port, scheme, rest):
    LOANS.save(tmp_path / "card.json")
    code, out, err = cli(
        "score", tmp_path / "card.json", "loans", "--db", f"{scheme}://{rest.format(closed_port)}"
    )
    assert (code, out) == (2, "")
    assert "Error: " in err
    assert "ter2" not in err
