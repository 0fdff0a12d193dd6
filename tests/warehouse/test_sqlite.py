"""What is particular to SQLite: its loose types, its file and its connections."""

import sqlite3
from contextlib import closing

import pandas as pd
import pytest
import sqlalchemy
from hypothesis import given, settings
from hypothesis import strategies as st

import scoresql
from scoresql.errors import DatabaseError, DataError, OutputError
from scoresql.warehouse.connect import connect
from tests.cards import LOANS, card_of, categories, ranges
from tests.warehouse.test_tables import ROWS, SCORES

NUMBERS = st.integers(-3, 3) | st.sampled_from([0.5, 1.0, 0.1 + 0.2, float("inf"), None, ""])
CELLS = NUMBERS | st.sampled_from(["a", "A", "1", " "])


@pytest.fixture
def path(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "risk #1?.db")) as db:
        db.execute("PRAGMA journal_mode = wal")
        ROWS.to_pandas().to_sql("loans", db, index=False)
    return path


def table_of(declared, values):
    db = sqlite3.connect(":memory:")
    db.execute(f"CREATE TABLE t (x {declared})")
    db.executemany("INSERT INTO t VALUES (?)", [(value,) for value in values])
    return db


@pytest.mark.parametrize(
    ("declared", "values", "kind", "read"),
    [
        ("INTEGER", [1, 2.5], "float", [1, 2.5]),
        ("DECIMAL(9, 2)", [5.0, None], "integer", [5, None]),
        ("REAL", [0.1 + 0.2, ""], "float", [0.1 + 0.2, None]),
        ("INTEGER", [2**63 - 1, ""], "integer", [2**63 - 1, None]),
        ("INTEGER", [1, "NA"], "text", ["1", "NA"]),
        ("INTEGER", ["", 1, "NA"], "text", ["", "1", "NA"]),
        ("TEXT", ["007", ""], "text", ["007", ""]),
        ("VARCHAR(5)", ["", None], "text", ["", None]),
        ("REAL", ["", None], "integer", [None, None]),
        ("", [b"a", "b"], "other", [b"a", b"b"]),
    ],
)
@pytest.mark.parametrize("first_rows", [1, 1_000])
def test_a_column_has_the_type_of_what_it_holds(declared, values, kind, read, first_rows, monkeypatch):
    monkeypatch.setattr("scoresql.warehouse.sqlite._FIRST_ROWS", first_rows)
    with closing(table_of(declared, values)) as db, connect(db) as database:
        relation = database.typed("t")
        assert database.columns(relation)["x"].kind == kind
        assert database.fetch(f"SELECT x FROM {relation}")["x"].to_pylist() == read


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.sampled_from(["", "INTEGER", "REAL", "NUMERIC"]),
    st.lists(NUMBERS, max_size=5),
    st.lists(CELLS, max_size=5),
)
def test_sql_equals_python_on_any_mixture(declared, numbers, cells):
    number = ranges("x", [0.3, 1], [1, 2, 3], missing=4)
    text = categories("x", {"a": 1, "1": 2, "1.0": 3, "": 4}, missing=5, unseen=6)
    for feature, values in [(number, numbers), (text, [*cells, "a"])]:
        with closing(table_of(declared, values)) as db:
            card = card_of(feature)
            scoresql.write_scores(card, "t", into="scores", db=db)
            in_sql = [score for (score,) in db.execute("SELECT score FROM scores")]
            assert in_sql == scoresql.score(card, "t", db=db)["score"].tolist()


def test_a_word_among_numbers_is_never_read_as_zero():
    with closing(table_of("REAL", [1, "unknown"])) as db, pytest.raises(DataError, match="holds TEXT"):
        scoresql.write_scores(card_of(ranges("x", [1], [1, 2])), "t", into="scores", db=db)


def test_reading_creates_no_file_and_waits_for_no_writer(path):
    with pytest.raises(DatabaseError, match="no SQLite database"):
        scoresql.score(LOANS, "loans", db=f"sqlite:///{path.parent}/typo.db")
    before = path.read_bytes()
    for db in (f"sqlite:///{path}", path):
        assert scoresql.verify(LOANS, "loans", db=db).ok
    assert (list(path.parent.iterdir()), path.read_bytes()) == ([path], before)
    with closing(sqlite3.connect(path)) as writer:
        writer.execute("DELETE FROM loans")
        assert scoresql.score(LOANS, "loans", db=path)["score"].tolist() == SCORES


def test_the_database_is_not_overwritten_by_the_output(path):
    path = path.rename(path.with_suffix(".csv"))
    with pytest.raises(OutputError, match="the data itself"):
        scoresql.write_scores(LOANS, "loans", output=path, replace=True, db=f"sqlite:///{path}")


def test_a_connection_keeps_its_transaction_and_its_thread(path):
    with closing(sqlite3.connect(path)) as db:
        db.row_factory = lambda cursor, row: {"row": row}
        db.execute("DELETE FROM loans WHERE id = 3")
        assert scoresql.write_scores(LOANS, "loans", into="scores", db=db).rows == 2
        scoresql.write_scores(LOANS, "loans", output=path.parent / "out.csv", db=db)
        assert pd.read_csv(path.parent / "out.csv")["score"].tolist() == SCORES[:2]
        db.rollback()
        assert db.execute("SELECT name FROM sqlite_master").fetchall() == [{"row": ("loans",)}]


def test_a_sqlalchemy_engine_or_connection(tmp_path):
    engine = sqlalchemy.create_engine(f"sqlite:///{tmp_path}/risk.db")
    with pytest.raises(DatabaseError, match="no SQLite database"):
        scoresql.score(LOANS, "loans", db=engine)
    assert not list(tmp_path.iterdir())
    ROWS.to_pandas().to_sql("loans", engine, index=False)
    assert scoresql.write_scores(LOANS, "loans", into="scores", db=engine).rows == 3
    with engine.connect() as connection:
        assert scoresql.score(LOANS, "loans", db=connection)["score"].tolist() == SCORES
        with connect(connection) as database:
            assert database.fetch("SELECT FLOOR(NULL) AS a, FLOOR(-0.5) AS b").to_pylist() == [
                {"a": None, "b": -1}
            ]
    assert pd.read_sql("SELECT score FROM scores", engine)["score"].tolist() == SCORES
    engine.dispose()


def test_a_replaced_column_does_not_turn_codes_into_numbers():
    with closing(table_of("TEXT", ["007"])) as db:
        db.execute("CREATE TABLE scores (x INTEGER, score REAL)")
        card = card_of(categories("x", {"007": 1}))
        scoresql.write_scores(card, "t", "x", into="scores", replace=True, db=db)
        assert db.execute("SELECT x FROM scores").fetchall() == [("007",)]


@pytest.mark.parametrize(
    "url", ["sqlite+pysqlcipher://:SECRET@/s.db", "duckdb://me:SECRET@/s.db", "sqlite:///s.db?key=SECRET"]
)
def test_a_password_in_a_files_url_is_not_repeated(url):
    with pytest.raises(DatabaseError) as caught:
        scoresql.score(LOANS, "loans", db=url)
    assert "SECRET" not in str(caught.value)


def test_a_urls_options(path, tmp_path):
    assert len(scoresql.score(LOANS, "loans", db=f"sqlite:///{path.rename(tmp_path / 's.db')}?mode=ro"))
    with pytest.raises(DatabaseError, match="mode=ro"):
        scoresql.write_scores(LOANS, "loans", into="scores", db=f"sqlite:///{tmp_path}/s.db?mode=ro")
    scoresql.write_scores(LOANS, "loans", into="scores", db=f"sqlite:///{tmp_path}/s.db?timeout=30")
    for address in (f"{tmp_path}/typo.db?timeout=30", f"file:{tmp_path}/typo.db?uri=true"):
        with pytest.raises(DatabaseError, match="no SQLite database"):
            scoresql.score(LOANS, "loans", db=sqlalchemy.create_engine(f"sqlite:///{address}"))
    assert not (tmp_path / "typo.db").exists()


@pytest.mark.parametrize("day", ["2023-01", "2023-01-01 10:00:00+00", "2023-13-01"])
def test_a_date_that_would_become_null_is_refused(day):
    with closing(table_of("TEXT", ["2023-02-01", None, "", day])) as db:
        query = {"key": "id", "month": "x", "db": db}
        db.execute("CREATE VIEW history AS SELECT x, 1 AS id, 0 AS dpd FROM t")
        with pytest.raises(DataError, match=day[:7]):
            scoresql.roll_rates("history", **query)
        db.execute("UPDATE t SET x = '2023-01-01 10:00:00' WHERE x = ?", [day])
        assert scoresql.roll_rates("history", **query)["row_count"].tolist() == [1]


@pytest.mark.parametrize(
    "columns",
    [
        "(score TEXT, band INT)",
        "(SCORE INT, Band TEXT)",
        "(score INT) STRICT",
        "(score ANY, band INT) STRICT",
    ],
)
def test_a_replaced_table_holds_what_a_new_one_does(path, columns):
    card = scoresql.set_policy(LOANS, {"bands": [{"name": "01", "from": 600}, {"name": "02"}]})
    with closing(sqlite3.connect(path)) as db:
        db.execute(f"CREATE TABLE old {columns}")
        for table in ("new", "old", "old"):
            scoresql.write_scores(card, "loans", into=table, replace=True, db=db)
        old, new = (db.execute(f"SELECT score, band, pd FROM {t}").fetchall() for t in ("old", "new"))
        assert old == new and new
