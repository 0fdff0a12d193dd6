import math

import pyarrow as pa
import pytest

import scoresql
from scoresql.codegen.writer import Writer
from scoresql.errors import OptionError
from scoresql.verification import running
from scoresql.verification.probes import make_probes
from tests.cards import LOANS, neighbours
from tests.decision_cards import DECIDING

ROWS = pa.table(
    {"id": [71, 72, 73], "age": [20, 35, None], "ratio": [0.05, 0.2, 0.3], "home": ["own", "rent", None]}
)
TAMPERINGS = {
    "a cut moved": ('"age" < 35', '"age" < 36', "age"),
    "an edge on the wrong side": ('"age" < 25', '"age" <= 25', "age"),
    "a cut off by one bit": ("< 0.1 ", "< CAST('0.10000000000000002' AS DOUBLE PRECISION) ", "ratio"),
    "points changed": ("THEN 14", "THEN 15", "home"),
    "a category misspelt": ("'rent'", "'Rent'", "home"),
    "a special code lost": ('"age" = -9 THEN', '"age" = -99 THEN', "age"),
    "NaN taken for a number": ("\"ratio\" <= CAST('Infinity'", "\"ratio\" <= CAST('NaN'", "ratio"),
}


def test_probes_hold_every_edge():
    age, _, home = make_probes(LOANS, "DOUBLE", Writer("duckdb")).cells.values()
    numbers = {float(cell) for cell in age if cell}
    assert numbers >= {*neighbours(25), *neighbours(35), -9, math.inf, -math.inf}
    assert {None, "NaN"} <= set(age)
    assert {"own", "rent", "it's", "OWN", "own ", "", None} <= set(home)


def test_honest_sql_passes(database):
    database.load(ROWS)
    deployed = (
        "-- reviewed\n"
        + scoresql.to_sql(LOANS, database.dialect, "risk.live", keep="id", reasons=2)
        + "; -- end"
    )
    for sql in (None, deployed):
        outcome = scoresql.verify(LOANS, "loans", db=database.db, sql=sql)
        assert outcome.ok, str(outcome)
        assert outcome.data_rows == 3
        assert outcome.probe_rows > 400


@pytest.mark.parametrize("points", [False, True])
@pytest.mark.parametrize("tampering", TAMPERINGS)
def test_tampered_sql_is_caught_and_the_feature_named(database, tampering, points):
    old, new, feature = TAMPERINGS[tampering]
    sql = scoresql.to_sql(LOANS, database.dialect, "live", points=points)
    assert old in sql
    outcome = scoresql.verify(LOANS, db=database.db, sql=sql.replace(old, new))
    assert not outcome
    assert outcome.mismatches[0].feature == feature


@pytest.mark.parametrize(
    ("old", "new"),
    [("600 +", "601 +"), ("AS src", 'AS src WHERE src."age" > 0'), ("1 / (1 +", "1.000001 / (1 +")],
)
def test_tampering_outside_the_features_is_caught(database, old, new):
    sql = scoresql.to_sql(LOANS, database.dialect, "live")
    assert not scoresql.verify(LOANS, db=database.db, sql=sql.replace(old, new))


def test_a_fault_in_the_compiler_would_be_caught(monkeypatch):
    honest = running.scores_sql
    monkeypatch.setattr(running, "scores_sql", lambda *args: honest(*args).replace("< 35", "<= 35"))
    outcome = scoresql.verify(LOANS, ROWS, key="id")
    assert str(outcome.mismatches[-1]) == "id 72, age = 35: age_points is 30 in Python but 5 in SQL"


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("< 0.2 ", "<= 0.2 "),
        ("< 0.4 ", "< 0.4000000000000001 "),
        ("< 3 ", "<= 3 "),
        ("< 10 ", "<= 10 "),
        ("> 30000", ">= 30000"),
        ("* 100 +", "* 0 +"),
        ("< 18", "< 17.5 + 1"),
        ("NULLIF(", "GREATEST("),
        ("1e30", "1e308"),
        ("LEAST(", "GREATEST("),
    ],
)
def test_the_probes_alone_catch_a_fault_in_an_expression_a_segment_or_a_rule(monkeypatch, right, wrong):
    honest = running.scores_sql
    monkeypatch.setattr(running, "scores_sql", lambda *args: honest(*args).replace(right, wrong))
    assert not scoresql.verify(DECIDING).ok


def test_the_command_exits_1_and_names_row_feature_and_results(cli, tmp_path):
    LOANS.save(card := tmp_path / "card.json")
    ROWS.to_pandas().to_csv(data := tmp_path / "loans.csv", index=False)
    assert cli("verify", card, data)[0] == 0
    (tmp_path / "live.sql").write_text(scoresql.to_sql(LOANS, "duckdb", "live").replace("THEN 14", "THEN 15"))
    code, out, _ = cli("verify", card, data, "--sql", tmp_path / "live.sql")
    assert code == 1
    assert "row 1, home = 'own': score is 606 in Python but 607 in SQL" in out


@pytest.mark.parametrize(
    "sql", ["DROP TABLE t", "SELECT 1 FROM a; SELECT 2", "SELECT 1 AS score", "SELECT (", "SELECT 1 FROM t"]
)
def test_only_a_scoring_select_is_run(sql):
    with pytest.raises(OptionError):
        scoresql.verify(LOANS, sql=sql)


def test_probe_rows_leave_nothing_in_the_callers_duckdb(duck):
    assert scoresql.verify(LOANS, db=duck.db).probe_rows
    assert duck.query("SHOW ALL TABLES") == []
