import io

import duckdb
import pandas as pd
import pyarrow.csv
import pytest
import sqlglot

import scoresql
from scoresql.codegen.dialects import DIALECTS
from tests.monitoring.books import CARD, COMMANDS, tables
from tests.monitoring.reference import load, with_baseline
from tests.monitoring.test_label import OPENED

TABLES = tables()
BASED = with_baseline(CARD, TABLES["loans"])
FRAMES = {
    "vintages": lambda t: scoresql.vintages(t["accounts"], t["history"], OPENED, card=BASED, every="quarter"),
    "roll_rates": lambda t: scoresql.roll_rates(t["history"], "id", states=[30, 90], months=2, every="year"),
    "migration": lambda t: scoresql.migration(
        t["history"], "id", "month", "2024-Q1", "2024-Q2", band="grade"
    ),
    "overrides": lambda t: scoresql.overrides(BASED, t["loans"], "decision", "bad", by="grade"),
    "evaluate": lambda t: scoresql.evaluate(t["loans"], "pd", "bad", by="grade", higher_is_riskier=True),
    "bins": lambda t: scoresql.monitor(BASED, t["loans"], bins=True, target="bad"),
}


@pytest.fixture
def words(tmp_path, monkeypatch):
    """A command's words, with the tables as CSV files."""
    monkeypatch.chdir(tmp_path)
    BASED.save("card.json")
    for name, table in TABLES.items():
        pyarrow.csv.write_csv(table, f"{name}.csv")
    return lambda name: [word + ".csv" * (word in TABLES) for word in COMMANDS[name].split()]


def read(text):
    return pd.read_csv(io.StringIO(text))


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_gives_what_its_function_does(cli, words, name):
    expected = read(FRAMES[name](TABLES).to_csv(index=False))
    code, out, err = cli(*words(name))
    assert code == 0 and len(expected), err
    pd.testing.assert_frame_equal(read(out), expected)
    assert cli(*words(name), "-o", "result.csv")[:2] == (0, "")
    pd.testing.assert_frame_equal(pd.read_csv("result.csv"), expected)
    assert "exists" in cli(*words(name), "-o", "result.csv")[2]
    code, out, _ = cli(*words(name), "--format", "table")
    assert code == 0 and "%" in out and "nan" not in out.lower()


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_on_postgres(cli, words, name, postgres, postgres_url):
    for table in TABLES.keys() & COMMANDS[name].split():
        load(postgres, TABLES[table], table)
    code, out, err = cli(*COMMANDS[name].split(), "--db", postgres_url)
    assert code == 0, err
    pd.testing.assert_frame_equal(read(out), read(FRAMES[name](TABLES).to_csv(index=False)))
    sql = cli(*COMMANDS[name].split(), "--db", postgres_url, "--dialect", "postgres")[1]
    assert len(postgres.query(sql)) == len(read(out))


@pytest.mark.parametrize("name", COMMANDS)
def test_printed_sql_is_one_select_in_every_dialect(cli, words, name):
    for dialect in DIALECTS:
        code, out, err = cli(*COMMANDS[name].split(), "--dialect", dialect)
        assert code == 0, err
        assert [tree.key for tree in sqlglot.parse(out, dialect)] == ["select"]


def test_a_result_never_replaces_the_file_behind_a_view(cli, words):
    with duckdb.connect("risk.duckdb") as db:
        db.execute("CREATE VIEW history AS FROM 'history.csv'")
    command = [*COMMANDS["roll_rates"].split(), "--db", "duckdb:///risk.duckdb", "--replace", "-o"]
    assert "the data itself" in cli(*command, "history.csv")[2]
    assert cli(*command, "loans.csv")[0] == 0


def test_cutoffs_of_a_column(cli, words):
    evaluate = words("evaluate")[:-2]
    code, out, err = cli(*evaluate, "--approval-rate", 0.5, "--format", "table")
    assert code == 0 and "<-" in out and "Approving up to 0." in err
    assert cli(*evaluate, "--cutoffs", "-o", "cutoffs.xlsx")[0] == 0
    assert cli(*evaluate, "--approval-rate", 0.5, "-o", "cutoffs.csv")[0] == 0
    assert pd.read_excel("cutoffs.xlsx", engine="openpyxl")["cutoff"].is_monotonic_increasing


@pytest.mark.parametrize(
    ("name", "more", "message"),
    [
        ("vintages", "-o history.csv --replace", "the data itself"),
        ("vintages", "--dbt .", "--dbt goes with --dialect"),
        ("vintages", "--dialect duckdb --dialect trino", "one dialect"),
        ("roll_rates", "--states 30,late", "cannot be 'late'"),
        ("migration", "--months 3", "Two dates make one table"),
        ("overrides", "--dialect duckdb -o x.csv", "only prints SQL"),
        ("evaluate", "--cutoffs", "all rows together"),
    ],
)
def test_wrong_options(cli, words, name, more, message):
    code, out, err = cli(*words(name), *more.split())
    assert (code, out) == (2, "") and message in err
