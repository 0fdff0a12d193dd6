"""Snowflake's adapter. A stand-in takes the place of the driver, or the driver meets a fakesnow server."""

import os
import secrets
import subprocess
import sys
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock

import pandas as pd
import pytest

import scoresql
from scoresql.errors import DatabaseError, OutputError
from scoresql.warehouse.connect import connect
from tests.cards import LOANS
from tests.dialects.engines import require
from tests.monitoring.reference import applications, with_baseline


class DriverError(Exception):
    pass


@pytest.fixture
def driver(monkeypatch):
    connector = SimpleNamespace(connect=MagicMock(), Error=DriverError)
    modules = {
        "snowflake": SimpleNamespace(connector=connector),
        "snowflake.connector": connector,
        "snowflake.connector.constants": SimpleNamespace(FIELD_ID_TO_NAME={0: "FIXED", 1: "REAL", 2: "TEXT"}),
    }
    for name, module in modules.items():
        monkeypatch.setitem(sys.modules, name, module)
    monkeypatch.delenv("SNOWFLAKE_PASSWORD", raising=False)
    # The adapter must be imported afresh to meet the stand-in, and must not outlive it.
    monkeypatch.delitem(sys.modules, adapter := "scoresql.warehouse.snowflake", raising=False)
    yield connector
    sys.modules.pop(adapter, None)


@pytest.mark.parametrize(
    ("url", "settings"),
    [
        (
            "me%40bank@org-acct/RISK/APPS?warehouse=W&client_session_keep_alive=false",
            {"user": "me@bank", "account": "org-acct", "database": "RISK", "schema": "APPS", "warehouse": "W"}
            | {"client_session_keep_alive": False, "password": "from the environment"},
        ),
        ("me:p@ss/w?@acct", {"user": "me", "account": "acct", "password": "p@ss/w?"}),
        ("?connection_name=work", {"connection_name": "work"}),
        (
            "?connection_name=work&private_key_file=~/key.p8",
            {"connection_name": "work", "private_key_file": str(Path.home() / "key.p8")},
        ),
    ],
)
def test_what_a_url_gives_the_driver(driver, monkeypatch, url, settings):
    monkeypatch.setenv("SNOWFLAKE_PASSWORD", "from the environment")
    with connect(f"snowflake://{url}"):
        driver.connect.assert_called_once_with(**settings)
    driver.connect.return_value.close.assert_called_once()


@pytest.mark.parametrize("url", ["me:hunter2@acct", "me@acct?token=hunter2", "me@acct", "me:hunter2@"])
def test_a_failed_login_never_shows_a_secret(driver, monkeypatch, cli, tmp_path, url):
    monkeypatch.setenv("SNOWFLAKE_PASSWORD", "hunter2")
    driver.connect.side_effect = DriverError("Incorrect secret hunter2.")
    LOANS.save(card := tmp_path / "card.json")
    code, out, err = cli("score", card, "loans", "--db", f"snowflake://{url}")
    assert (code, out) == (2, "")
    assert "snowflake://USER@ACCOUNT" in err
    assert "hunter2" not in err


def test_a_missing_driver_is_named(driver, monkeypatch):
    monkeypatch.setitem(sys.modules, "snowflake.connector", None)
    with pytest.raises(DatabaseError, match="pip install snowflake-connector-python"):
        scoresql.score(LOANS, "loans", db="snowflake://me@acct")


@pytest.mark.parametrize("names", [["AGE", "RATIO", "HOME"], ["age", "ratio", "home"]])
def test_columns_are_read_under_their_stored_names_with_exact_values(driver, names):
    cursor = driver.connect.return_value.cursor.return_value
    cursor.description = cursor.describe.return_value = [
        SimpleNamespace(name=name, type_code=code, scale=scale)
        for name, code, scale in zip(names, [0, 0, 2], [0, 18, None], strict=True)
    ]
    cursor.fetchmany.side_effect = [
        [(20, Decimal("0.099999999999999"), "own")],
        [(None, Decimal("0.1"), None)],
        [],
    ]
    assert scoresql.score(LOANS, "apps.loans", db="snowflake://me@acct")["score"].tolist() == [606, 575]
    assert f'src."{names[0]}"' in (sql := cursor.execute.call_args.args[0])
    assert 'FROM "APPS"."LOANS"' in sql


def test_sign_on_instructions_stay_out_of_standard_output(driver, capsys):
    driver.connect.side_effect = lambda **_: print("Going to open a browser") or MagicMock()
    with connect("snowflake://me@acct?authenticator=externalbrowser"):
        assert tuple(capsys.readouterr()) == ("", "Going to open a browser\n")


ROWS = applications(200).to_pandas()
CARD = with_baseline(LOANS, applications(600))


@pytest.fixture
def server():
    """fakesnow translates to DuckDB. Tests on it show that the adapter fits the driver, not parity."""
    require("snowflake")
    url = f"snowflake://me:pw@acct/risk/s{secrets.token_hex(4)}?{os.environ['SCORESQL_TEST_SNOWFLAKE']}"
    with connect(url) as database:
        cursor = database.connection.cursor()
        cursor.execute("CREATE TABLE loans (id INT, age FLOAT, ratio FLOAT, home TEXT, bad INT)")
        values = ROWS[["id", "age", "ratio", "home", "bad"]].astype(object).where(ROWS.notna(), None)
        cursor.executemany("INSERT INTO loans VALUES (%s, %s, %s, %s, %s)", values.to_numpy().tolist())
        yield SimpleNamespace(url=url, query=lambda sql: cursor.execute(sql).fetchall())


def test_the_driver_reads_what_a_frame_gives(server):
    assert scoresql.verify(CARD, "loans", db=server.url).ok
    assert server.query(scoresql.verify_sql(CARD, "snowflake"))[0][0] == "All rows agree"
    for task in (
        lambda data, **db: scoresql.monitor(CARD, data, **db),
        lambda data, **db: scoresql.performance(CARD, data, "bad", **db),
        lambda data, **db: scoresql.cutoffs(CARD, data, "bad", **db),
    ):
        pd.testing.assert_frame_equal(task("loans", db=server.url), task(ROWS), check_dtype=False)


def test_the_driver_adds_nothing_to_the_output(server, tmp_path):
    CARD.save(card := tmp_path / "card.json")
    command = [sys.executable, "-m", "scoresql", "score", card, "loans", "--db", server.url]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout.lower().startswith("score,")
    assert "FutureWarning" not in done.stderr


def test_a_replaced_table_is_overwritten_and_not_made_anew(server):
    def write(data="loans", into="scores", **options):
        return scoresql.write_scores(CARD, data, into=into, db=server.url, **options).rows

    def columns():
        return [row[0] for row in server.query("DESCRIBE TABLE scores")]

    server.query("CREATE TABLE scores (id INT NOT NULL, score NUMBER(1, 0))")
    with pytest.raises(OutputError, match="already exists"):
        write()
    for reasons in (0, 1, 1, 0):
        assert write(keep="id", reasons=reasons, replace=True) == 200
        assert columns() == ["ID", *map(str.upper, CARD.output_columns(reasons=reasons))]
    assert server.query("DESCRIBE TABLE scores")[0][3] == "N"
    with pytest.raises(OutputError, match='no column "ID"'):
        write(replace=True)

    server.query(
        "CREATE VIEW cents AS SELECT CAST(id + 0.56 AS NUMBER(12, 2)) AS id, age, ratio, home FROM loans"
    )
    with pytest.raises(OutputError, match=r"NUMBER\(38, 0\), which cannot be changed to NUMBER\(38, 2\)"):
        write("cents", keep="id", replace=True)
    with pytest.raises(OutputError, match="the data itself"):
        write("cents", into="loans", replace=True)

    server.query("CREATE VIEW no_id AS SELECT NULLIF(id, 5) AS id, age, ratio, home FROM loans")
    before = columns(), server.query("SELECT * FROM scores ORDER BY id")
    with pytest.raises(DatabaseError):
        write("no_id", keep="id", reasons=1, replace=True)
    assert (columns(), server.query("SELECT * FROM scores ORDER BY id")) == before
