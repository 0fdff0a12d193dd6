"""Scoring inside a database."""

import socket
from datetime import date
from decimal import Decimal

import duckdb
import pandas as pd
import pyarrow as pa
import pytest

import scoresql
from scoresql.errors import DatabaseError, DataError, OutputError
from scoresql.sample.unseen import Unseen
from tests.cards import LOANS

ROWS = pa.table(
    {"id": [1, 2, 3], "AGE": [20, None, -9], "ratio": [0.05, 0.2, None], "home": ["own", "Rent", "boat"]}
)
SCORES = [606, 579, 588]


@pytest.fixture
def loaded(database):
    database.execute("DROP TABLE IF EXISTS scores CASCADE")
    database.load(ROWS)
    return database


def stored(database):
    return [row["score"] for row in database.query("SELECT * FROM scores ORDER BY 1")]


def test_scores_stay_in_the_database_and_unseen_values_are_summarised(loaded, caplog):
    written = scoresql.write_scores(LOANS, "loans", keep="id", into="scores", db=loaded.db)
    assert stored(loaded) == SCORES
    assert written.rows == 3
    assert written.unseen == [Unseen("ratio", 1, {None: 1}), Unseen("home", 2, {"Rent": 1, "boat": 1})]
    assert "'Rent' (a new spelling of 'rent') x 1" in caplog.text


def test_a_table_is_replaced_only_on_request(loaded):
    loaded.execute("CREATE TABLE scores AS SELECT 7 AS score")
    with pytest.raises(OutputError, match="already exists.*--replace"):
        scoresql.write_scores(LOANS, "loans", into="scores", db=loaded.db)
    assert stored(loaded) == [7]
    scoresql.write_scores(LOANS, "loans", keep="id", into="scores", replace=True, db=loaded.db)
    assert stored(loaded) == SCORES


def test_a_failure_leaves_the_old_table_whole(loaded):
    loaded.execute("CREATE TABLE scores AS SELECT 7 AS score")
    loaded.execute("CREATE TEMP VIEW broken AS SELECT CAST(home AS INT) AS age, ratio, home FROM loans")
    with pytest.raises(DatabaseError, match="own"):
        scoresql.write_scores(LOANS, "broken", into="scores", replace=True, db=loaded.db)
    assert stored(loaded) == [7]


def test_a_lost_connection_leaves_the_old_table_whole(postgres, postgres_url):
    postgres.load(ROWS)
    postgres.load(pa.table({"score": [7]}), "scores")
    postgres.execute(
        "CREATE VIEW fatal AS SELECT * FROM loans WHERE id < 3 OR pg_terminate_backend(pg_backend_pid())"
    )
    with pytest.raises(DatabaseError, match="Nothing was changed"):
        scoresql.write_scores(LOANS, "fatal", into="scores", replace=True, db=postgres_url)
    assert stored(postgres) == [7]


def test_the_source_is_never_replaced(loaded):
    schema = loaded.query("SELECT current_schema() AS name")[0]["name"]
    with pytest.raises(OutputError, match="the data itself"):
        scoresql.write_scores(LOANS, "loans", into=f"{schema}.LOANS", replace=True, db=loaded.db)
    assert len(loaded.query("SELECT home FROM loans")) == 3


def test_replacing_keeps_what_depends_on_a_postgres_table(postgres):
    postgres.load(ROWS)
    scoresql.write_scores(LOANS, "loans", keep="id", into="daily", db=postgres.db)
    postgres.execute(
        "CREATE VIEW best AS SELECT MAX(score) AS score FROM daily; DELETE FROM loans WHERE id = 1"
    )
    scoresql.write_scores(LOANS, "loans", keep="id", into="daily", replace=True, db=postgres.db)
    assert postgres.query("SELECT * FROM best") == [{"score": 588}]


def test_a_callers_transaction_stays_theirs(loaded):
    loaded.execute("BEGIN; DELETE FROM loans WHERE id = 1")
    assert len(scoresql.score(LOANS, "loans", db=loaded.db)) == 2
    assert scoresql.write_scores(LOANS, "loans", into="scores", db=loaded.db).rows == 2
    loaded.execute("ROLLBACK")
    assert len(loaded.query("SELECT * FROM loans")) == 3


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (ROWS.drop_columns("ratio"), "no column 'ratio'"),
        (
            ROWS.set_column(1, "age", [["1", "2", "old"]]),
            "'age' of loans has 'old', where a number is expected",
        ),
        (
            ROWS.set_column(3, "home", [[1.0, 2.0, 3.5]]),
            "'home' of loans has '3.5', a number where a category",
        ),
        (
            ROWS.set_column(1, "age", [[date(2026, 1, 1)] * 3]),
            "'age' of loans holds (?i:date), but should hold numbers",
        ),
    ],
)
def test_an_unsuited_column_is_named_and_nothing_is_written(database, table, message):
    database.load(table)
    with pytest.raises(DataError, match=message):
        scoresql.write_scores(LOANS, "loans", into="never", db=database.db)


def test_a_missing_table(database):
    with pytest.raises(DatabaseError, match="nowhere.* does not exist"):
        scoresql.score(LOANS, "nowhere", db=database.db)


def test_a_table_can_be_scored_into_a_file_with_exact_keys(database, tmp_path):
    keys = [Decimal("123456789012345678901234567890"), Decimal(1), None]
    database.load(ROWS.append_column("account", pa.array(keys, pa.decimal128(30, 0))))
    scoresql.write_scores(LOANS, "loans", keep="account", output=tmp_path / "out.csv", db=database.db)
    result = pd.read_csv(tmp_path / "out.csv", dtype={"account": str}, keep_default_na=False)
    assert result["account"].tolist() == [str(keys[0]), "1", ""]
    assert result["score"].tolist() == SCORES


def test_an_empty_table(database, tmp_path):
    database.load(ROWS[:0])
    assert scoresql.score(LOANS, "loans", reasons=1, db=database.db).shape == (0, 4)
    assert scoresql.write_scores(LOANS, "loans", output=tmp_path / "out.csv", db=database.db).rows == 0


def test_urls_and_sqlalchemy(postgres, postgres_url):
    import sqlalchemy

    postgres.load(ROWS)
    engine = sqlalchemy.create_engine(url := postgres_url.replace("postgresql:", "postgresql+psycopg:"))
    with engine.connect() as connection:
        for db in (postgres_url, url, engine, connection):
            assert scoresql.score(LOANS, "loans", db=db)["score"].tolist() == SCORES
    engine.dispose()


def test_a_duckdb_file_is_opened_but_never_created(tmp_path):
    url = f"duckdb:///{tmp_path}/risk.duckdb"
    with pytest.raises(DatabaseError, match="no DuckDB database"):
        scoresql.score(LOANS, "loans", db=url)
    assert not list(tmp_path.iterdir())
    with duckdb.connect(tmp_path / "risk.duckdb") as connection:
        connection.from_arrow(ROWS).create("loans")
    assert scoresql.write_scores(LOANS, "loans", into="scores", db=url).rows == 3


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:hunter2@127.0.0.1:{port}/risk",
        "postgresql://me:hun@ter2/%z?#@127.0.0.1:{port}/risk",
        "postgresql://me@127.0.0.1:{port}/risk?password=hunter2",
        "postgresql://me:hunter2@127.0.0.1:{port}/risk?nonsense",
        "oracle://me:hunter2@127.0.0.1:{port}/risk",
        "me:hunter2@127.0.0.1:{port}/risk",
    ],
)
def test_an_unreachable_database_never_shows_the_password(cli, tmp_path, url):
    LOANS.save(tmp_path / "card.json")
    # A port that is ours, and on which nothing listens.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        code, out, err = cli(
            "score", tmp_path / "card.json", "loans", "--db", url.format(port=closed.getsockname()[1])
        )
    assert (code, out) == (2, "")
    assert err.startswith("Error: ")
    assert "ter2" not in err


def test_the_table_under_a_view_is_never_replaced(database):
    database.load(ROWS, "underlying")
    database.execute("CREATE VIEW above AS SELECT * FROM underlying")
    with pytest.raises(scoresql.ScoresqlError, match="the data itself|depend"):
        scoresql.write_scores(LOANS, "above", into="UNDERLYING", replace=True, db=database.db)
    assert len(database.query("SELECT home FROM underlying")) == 3


def test_a_url_in_the_wrong_place_is_repeated_without_its_password():
    url = "postgresql://me:hunter2@127.0.0.1/risk"
    for call in (
        lambda: scoresql.load(url),
        lambda: scoresql.to_sql(LOANS, "postgres", url),
        lambda: scoresql.to_sql(LOANS, url, "t"),
    ):
        with pytest.raises(scoresql.ScoresqlError) as error:
            call()
        assert "hunter2" not in str(error.value)
