"""No command shows a password, destroys a file of another kind, or fails badly on a full disk."""

import csv
import io
import logging
import os
import subprocess
import sys
import traceback
from pathlib import Path

import pandas as pd
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

import scoresql
from scoresql.cli.printing import Format, print_frame
from scoresql.errors import without_passwords
from scoresql.support.progress import inform, step, warn
from tests.cards import LOANS

SECRETS = [
    "postgresql://ro:hunter2@127.0.0.1:1/risk",
    "postgresql://ro@corp.example:hunter2@127.0.0.1:1/risk",
    "postgresql://ro:my hunter2@127.0.0.1:1/risk",
    "postgresql://ro@127.0.0.1:1/risk?sslpassword=hunter2",
    "host=127.0.0.1 password=hunter2",
    "host=127.0.0.1 password = 'my hunter2' port=1",
    "password=a;hunter2",
    "DRIVER={PostgreSQL};UID=ro;PWD=my hunter2;PORT=1",
    "Server=127.0.0.1;Pwd={a;hunter2}",
    "Server=127.0.0.1; Password=my hunter2",
    "local.duckdb?access_token=hunter2",
    '{"user": "ro", "password": "hunter2"}',
]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    LOANS.save("card.json")
    rows = "".join(
        f"{20 + n % 30},0.{n % 4},{'own' if n % 3 else 'rent'},{int(n % 7 < (4 if n % 30 < 10 else 1))}\n"
        for n in range(600)
    )
    Path("loans.csv").write_text("age,ratio,home,bad\n" + rows)
    return tmp_path


@pytest.mark.parametrize("secret", SECRETS)
@pytest.mark.parametrize(
    "command",
    [
        "score card.json loans --into --db @",
        "score card.json --keep --db @",
        "score card.json @",
        "sql card.json --dialect duckdb --source @",
        "monitor card.json --by --db @ --dialect duckdb",
        "show card.json --format --db=@",
        "rescale card.json --pdo --db=@ -o new.json",
        "rescale card.json --pdo 40 -o @",
        "show card.json -- --db @",
        "@",
    ],
)
def test_a_misplaced_password_is_neither_shown_nor_stored(cli, folder, command, secret):
    _, out, err = cli(*(word.replace("@", secret) for word in command.split()))
    assert err and "hunter" not in out + err + str(list(folder.iterdir()))


@pytest.mark.parametrize("form", [["--db", "{}"], ["--db={}"]])
def test_the_function_still_gets_the_password(cli, folder, monkeypatch, form):
    monkeypatch.setattr(scoresql, "to_sql", lambda *args, db, **others: str(db == SECRETS[0]))
    options = [word.format(SECRETS[0]) for word in form]
    assert cli("sql", "card.json", "--dialect", "postgres", "--source", "t", *options)[1] == "True\n"


@pytest.mark.parametrize("secret", SECRETS)
@pytest.mark.parametrize(
    "call", [scoresql.load, scoresql.import_card, LOANS.save, lambda name: scoresql.set_policy(LOANS, name)]
)
def test_a_traceback_holds_no_password(folder, call, secret):
    with pytest.raises(scoresql.ScoresqlError) as raised:
        call("absent/ " + secret)
    assert "hunter" not in "".join(traceback.format_exception(raised.value))


def test_a_notice_holds_no_password(caplog):
    with caplog.at_level(logging.DEBUG, "scoresql"):
        for log in (step, inform, warn):
            log(f"Reading {SECRETS[0]}")
    assert caplog.messages == ["Reading postgresql://ro:***@127.0.0.1:1/risk"] * 3


@given(st.text("abc@:/?#&=%;.1", min_size=1))
def test_any_password_is_masked_whole(password):
    assert without_passwords(f"postgresql://ro:{password}@host/risk") == "postgresql://ro:***@host/risk"
    assert without_passwords("ro:secret@host:5432/risk") == "ro:***@host:5432/risk"
    assert without_passwords(f"password={password} port=1") == "password=*** port=1"


@pytest.mark.parametrize(
    "text",
    [
        "data/token=abc/part.parquet",
        "Cannot reach postgresql://host:5432/risk. Write USER@HOST.",
        "Give a password (password=) or private_key_file=key.p8.",
    ],
)
def test_other_text_is_left_alone(text):
    assert without_passwords(text) == text


@pytest.fixture
def crowded(cli, folder):
    Path("spec.toml").write_text('target = "bad"\n')
    Path("policy.toml").write_text('[[bands]]\nname = "all"\n')
    Path("points.csv").write_text("feature,bin,points\nage,<25,1\nage,>=25,2\n")
    Path("lines.json").write_text('{"age": 20, "ratio": 0.1, "home": "own"}\n')
    Path("pom.xml").write_text("<project/>")
    Path("index.html").write_text("<title>Our site</title>")
    with xlsxwriter.Workbook("loans.xlsx") as book:
        book.add_worksheet("Scorecard")
        book.add_worksheet("Loans")
    for suffix in ("json", "toml", "html", "pmml"):
        Path(f"link.{suffix}").symlink_to("loans.csv")
    Path("link.csv").symlink_to("card.json")
    assert cli("train", "loans.csv", "--target", "bad", "-o", "trained.json")[0] == 0
    return folder


def test_no_command_replaces_a_file_of_another_kind(cli, crowded):
    commands = {
        "spec trained.json": "trained.json policy.toml loans.csv link.toml",
        "export card.json": "loans.csv points.csv loans.xlsx pom.xml link.csv link.pmml",
        "import points.csv": "points.csv lines.json link.json",
        "train loans.csv --spec spec.toml": "spec.toml loans.csv lines.json link.json",
        "policy card.json policy.toml": "policy.toml lines.json link.json",
        "baseline card.json lines.json": "lines.json",
        "rescale card.json --pdo 40": "lines.json link.json",
        "blend card.json card.json": "lines.json link.json",
        "cutoffs card.json loans.csv --target bad --approval-rate 0.5": "loans.csv link.json",
        "report card.json loans.csv --target bad": "index.html link.html",
    }
    before = {path: path.read_bytes() for path in crowded.iterdir()}
    for command, outputs in commands.items():
        for output in outputs.split():
            code, _, err = cli(*command.split(), "-o", output, "--replace")
            assert code == 2 and f"{output} exists and is no" in err, (command, output)
    assert {path: path.read_bytes() for path in crowded.iterdir()} == before


def test_each_command_replaces_its_own_output(cli, crowded):
    Path("current.json").symlink_to("card.json")
    for command in [
        "spec trained.json -o spec.toml",
        *(f"export card.json -o new.{suffix}" for suffix in ("csv", "xlsx", "pmml")),
        "policy card.json policy.toml -o current.json",
        "report card.json loans.csv --target bad -o new.html",
    ]:
        assert [cli(*command.split(), "--replace")[0] for _ in range(2)] == [0, 0], command
    assert scoresql.load("card.json").policy


def run(command, **streams):
    return subprocess.run(
        [sys.executable, "-m", "scoresql", *command.split()], text=True, check=False, **streams
    )


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize(
    "command",
    [
        "--help",
        "--version",
        "show card.json",
        "sql card.json --dialect duckdb --source t",
        "score card.json few.csv",
    ],
)
def test_standard_output_on_a_full_disk(folder, command):
    Path("few.csv").write_text("age,ratio,home\n20,0.1,own\n")
    with Path("/dev/full").open("w") as full:
        result = run(command, stdout=full, stderr=subprocess.PIPE)
        assert result.returncode == 2
        assert result.stderr.splitlines()[-1].startswith("Error: Cannot write to standard output: No space")
        assert "Traceback" not in result.stderr
        if command == "--version":
            assert run(command, stdout=full, stderr=full).returncode == 2


@pytest.mark.parametrize(
    ("command", "code"), [("show card.json", 0), ("monitor card.json loans.csv --stored age", 1)]
)
def test_a_reader_that_leaves_early_does_not_change_the_exit_code(folder, command, code):
    reading, writing = os.pipe()
    os.close(reading)
    result = run(command, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert result.returncode == code and "Error" not in result.stderr


@pytest.mark.parametrize("rows", [0, 1])
@pytest.mark.parametrize("text", ["=1+1", "-1+2", "+1-1", "@A1", " =A1", "\t=A1", "a\r=A1", "=A1,B1"])
def test_printed_csv_holds_no_formula(capsys, text, rows):
    print_frame(pd.DataFrame({text: [text], "n": [-1.5]})[:rows], Format.CSV)
    table = list(csv.reader(io.StringIO(capsys.readouterr().out, newline="")))
    assert [row[1] for row in table] == ["n", "-1.5"][: rows + 1]
    assert all(row[0][0] in "'a" for row in table)
