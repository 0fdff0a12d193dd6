"""The command line: results on standard output, messages on standard error, and the exit codes."""

import dataclasses
import functools
import io
import json
import os
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest
import typer.main

import scoresql
from scoresql.cli import app
from tests.cards import LOANS, card_of, categories


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    LOANS.save("card.json")
    (tmp_path / "loans.csv").write_text("id,age,ratio,home\n01,20,0.05,own\n02,,0.2,boat\n")
    return tmp_path


def test_piped_scores_are_csv_and_notices_go_to_standard_error(cli, folder):
    code, out, err = cli("score", "card.json", "loans.csv", "--keep", "id", "--reasons", 1)
    assert code == 0
    assert pd.read_csv(io.StringIO(out), dtype=str).drop(columns="pd").to_numpy().tolist() == [
        ["01", "606", "0", "age"],
        ["02", "579", "1", "age"],
    ]
    assert "'boat' x 1" in err


def test_show_and_sql(cli, folder):
    assert "[25, 35)" in cli("show", "card.json")[1]
    assert json.loads(cli("show", "card.json", "--format", "json")[1])[1]["points"] == 5
    assert (
        cli("sql", "card.json", "--dialect", "postgres", "--source", "t")[1]
        == scoresql.to_sql(LOANS, "postgres", "t") + "\n"
    )


def test_a_category_never_becomes_a_formula_in_a_printed_table(cli, folder):
    card_of(categories("x", {"=1+1": 1, "-9": 2})).save("card.json")
    assert pd.read_csv(io.StringIO(cli("show", "card.json", "--format", "csv")[1]))["bin"].tolist()[:2] == [
        "'=1+1",
        "-9",
    ]


def test_making_new_cards(cli, folder):
    (folder / "policy.toml").write_text(
        '[[bands]]\nname = "approve"\nfrom = 600\n[[bands]]\nname = "decline"\n'
    )
    assert "Band approve: none -> from 600" in cli("policy", "card.json", "policy.toml", "-o", "a.json")[2]
    assert "scores from 300 to 8" in cli("rescale", "a.json", "--range", 300, 850, "-o", "b.json")[2]
    assert "Scale: 600 points at 50:1, PDO 20 ->" in cli("compare", "a.json", "b.json")[1]
    assert cli("blend", "a.json", "b.json", "--weights", "1,3", "--data", "loans.csv", "-o", "c.json")[0] == 0
    assert cli("baseline", "a.json", "loans.csv", "-o", "d.json")[0] == 0
    assert [sum(scoresql.load(name).score_baseline.counts) for name in ("c.json", "d.json")] == [2, 2]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("show nowhere.json", "Cannot open the card"),
        ("show loans.csv", "JSON is not valid"),
        ("score card.json nowhere.csv", "There is no file"),
        ("score card.json loans.csv --keep key", "no column 'key'"),
        ("score card.json loans.csv -o loans.csv --replace", "the data itself"),
        ("score card.json loans.csv --into scores", "needs --db"),
        ("score card.json loans.csv --encoding klingon", "no encoding"),
        ("score card.json loans.csv --decimal ;", "decimal mark"),
        ("sql card.json --dialect oracle --source t", "no dialect"),
        ("verify card.json --sql nowhere.sql", "Cannot read"),
        ("train loans.csv --target bad -o new.json", "no column 'bad'"),
        ("policy card.json loans.csv -o new.json", "not valid TOML"),
        ("rescale card.json --pdo 40 -o card.json", "already exists"),
        ("blend card.json card.json --weights a,b -o new.json", "Cannot read the weights"),
        ("cutoffs card.json loans.csv --target id -o new.json", "say how to choose"),
        ("baseline card.json loans.csv -o loans.csv --replace", "no card's file"),
        ("rescale card.json --decimals 400 -o new.json", "400 decimals"),
        ("verify postgresql://me:hunter2@127.0.0.1/risk", "//me:***@127.0.0.1/risk is a database's URL"),
        ("demo .", "not empty"),
    ],
)
def test_bad_input_exits_2_with_a_short_message_and_changes_nothing(cli, folder, command, message):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    code, out, err = cli(*command.split())
    assert (code, out) == (2, "")
    assert message in err
    assert len(err) < 400
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize("command", ["--help", "show card.json", "sql card.json --dialect duckdb --source t"])
def test_light_commands_import_nothing_heavy(folder, command):
    run = [sys.executable, "-X", "importtime", "-m", "scoresql", *command.split()]
    imports = subprocess.run(run, capture_output=True, text=True, check=True).stderr
    modules = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "typer" in modules
    assert not modules & {"pandas", "statsmodels", "matplotlib", "numpy", "duckdb"}


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_during_a_write_leaves_the_old_file_whole(folder, stop):
    import duckdb

    with duckdb.connect("endless.duckdb") as connection:
        connection.execute(
            "CREATE VIEW loans AS SELECT range AS age, 0.1 AS ratio, 'own' AS home FROM range(500000000)"
        )
    (folder / "out.parquet").write_text("precious")
    before = set(folder.iterdir())
    command = ["score", "card.json", "loans", "--db", "endless.duckdb", "-o", "out.parquet", "--replace"]
    # A job that a shell starts in the background inherits an order to ignore Ctrl-C.
    heed = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        [sys.executable, "-m", "scoresql", *command], stderr=subprocess.PIPE, text=True, preexec_fn=heed
    ) as process:
        while process.poll() is None and not any(path.stat().st_size for path in folder.glob(".*.parquet")):
            time.sleep(0.02)
        process.send_signal(stop)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == 130
    assert (folder / "out.parquet").read_text() == "precious"
    assert set(folder.iterdir()) == before


def test_the_demo_finds_the_planted_drift_and_nothing_else(cli, folder):
    code, out, _ = cli("demo", "--rows", 120_000)
    assert code == 0
    assert "synthetic" in out
    assert "SQL equals Python on all" in out
    found = {
        (line[:7], line.split()[1])
        for line in out.partition("not stable:")[2].splitlines()
        if line.startswith("2026")
    }
    assert found == {
        (f"2026-{month}", name) for month in (10, 11, 12) for name in ("utilisation", "channel", "(score)")
    }
    assert {"card.json", "scores.parquet", "score.postgres.sql"} <= {
        path.name for path in (folder / "scoresql-demo").iterdir()
    }


def test_piped_sql_is_utf8_in_any_locale(tmp_path):
    card_of(categories("home", {"café 贷": 1})).save(card := tmp_path / "card.json")
    command = [sys.executable, "-m", "scoresql", "sql", card, "--dialect", "duckdb", "--source", "t"]
    sql = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert "'café 贷'" in sql.decode()


def test_every_command_that_reads_files_offers_every_option_for_them():
    commands = typer.main.get_command(app).commands.values()
    offers = [{parameter.name for parameter in command.params} for command in commands]
    wanted = {field.name for field in dataclasses.fields(scoresql.ReadOptions)} - {"dates"}
    readers = [names for names in offers if names & {"data", "accounts", "history"}]
    assert len(readers) == 19 and all(wanted <= names for names in readers)


def test_reading_options_and_standard_input_reach_the_function(cli, folder, monkeypatch):
    calls = []
    monkeypatch.setattr(
        scoresql, "verify", lambda *args, **named: calls.append((args[1], named["read"])) or sys.exit()
    )
    cli(
        "verify",
        "card.json",
        "-",
        "--no-header",
        "--columns",
        'a, b,"c,d"',
        "--delimiter",
        "tab",
        "--percent",
        "fraction",
    )
    cli("verify", "card.json", "-")
    read = scoresql.ReadOptions(header=False, columns=["a", "b", "c,d"], delimiter="tab", percent="fraction")
    assert calls == [("-", read), ("-", scoresql.ReadOptions())]


@pytest.mark.parametrize("command", ["cutoffs card.json", "monitor card.json", "bins"])
def test_naming_the_goods_leaves_other_rows_out(cli, folder, command):
    rows = [f"{20 + n % 30},0.1,own,{['paid', 'open', 'lost', 'paid'][n % 4]}\n" for n in range(400)]
    (folder / "loans.csv").write_text("age,ratio,home,status\n" + "".join(rows))
    words = [*command.split(), "loans.csv", "--target", "status", "--bad-value", "lost"]
    assert cli(*words)[0] == 2
    assert cli(*words, "--good-value", "paid")[0] == 0


def test_a_cut_off_says_how_much_of_its_bad_rate_is_inferred(cli, folder):
    rows = [f"{20 + n % 30},0.1,own,{['0', '', '1', '0'][n % 4]}\n" for n in range(400)]
    (folder / "loans.csv").write_text("age,ratio,home,bad\n" + "".join(rows))
    err = cli("cutoffs", "card.json", "loans.csv", "--target", "bad", "--approval-rate", 1)[2]
    assert "infers the outcomes of 25.0% of those approved" in err
