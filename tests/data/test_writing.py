from datetime import date

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

import scoresql
from scoresql.card import Band, Policy, Reasons
from scoresql.data import destination
from scoresql.errors import DataError, OptionError, OutputError
from tests.cards import card_of, categories, ranges

CARD = card_of(ranges("x", [5], [1, 2]))


@pytest.fixture
def data(tmp_path):
    (tmp_path / "data.csv").write_text('id,x\n"0""1\n",4\n02,6\n03,\n')
    return tmp_path / "data.csv"


@pytest.mark.parametrize("name", ["out.csv", "out.csv.gz", "OUT.PARQUET"])
def test_formats(data, name):
    written = scoresql.write_scores(CARD, data, keep="id", output=(path := data.parent / name))
    result = pd.read_parquet(path) if name.endswith("PARQUET") else pd.read_csv(path)
    assert result.to_numpy().tolist() == [['0"1\n', 1, 0], ["02", 2, 0], ["03", 0, 1]]
    assert (written.rows, written.unseen[0].values) == (3, {None: 1})


def test_rows_keep_their_order_with_many_categories(tmp_path):
    card = card_of(categories("x", {tuple(map(str, range(n, 200, 2))): n for n in (0, 1)}))
    rows = pa.Table.from_batches(
        pa.table({"id": range(600_000), "x": [*range(200)] * 3_000}).to_batches(10_000)
    )
    scoresql.write_scores(card, rows, keep="id", output=tmp_path / "out.parquet")
    assert pd.read_parquet(tmp_path / "out.parquet")["id"].is_monotonic_increasing


def test_a_file_is_replaced_only_on_request_and_keeps_its_permissions(data):
    (out := data.parent / "out.csv").write_text("precious")
    out.chmod(0o600)
    with pytest.raises(OutputError, match="already exists"):
        scoresql.write_scores(CARD, data, output=out)
    assert out.read_text() == "precious"
    scoresql.write_scores(CARD, data, output=out, replace=True)
    assert (out.read_text()[:6], out.stat().st_mode & 0o777) == ("score,", 0o600)


def test_a_failure_late_in_the_data_leaves_the_old_file_whole(data):
    data.write_text("id,x\n" + "1,4\n" * 300_000 + "2,four\n")
    (out := data.parent / "out.csv").write_text("precious")
    with pytest.raises(DataError, match="'four'"):
        scoresql.write_scores(CARD, data, output=out, replace=True)
    assert out.read_text() == "precious"
    assert set(data.parent.iterdir()) == {data, out}


def test_an_interruption_leaves_the_old_file_whole(data, monkeypatch):
    def interrupted(database, query, path):
        path.write_text("half")
        raise KeyboardInterrupt

    monkeypatch.setattr(destination, "write_rows", interrupted)
    (out := data.parent / "out.csv").write_text("precious")
    with pytest.raises(KeyboardInterrupt):
        scoresql.write_scores(CARD, data, output=out, replace=True)
    assert out.read_text() == "precious"
    assert set(data.parent.iterdir()) == {data, out}


def test_the_data_is_never_replaced(data):
    (link := data.parent / "link.csv").symlink_to(data)
    with pytest.raises(OutputError, match="the data itself"):
        scoresql.write_scores(CARD, data, output=link, replace=True)


@pytest.mark.parametrize(
    ("where", "error", "message"),
    [
        ({}, OptionError, "one destination"),
        ({"into": "t"}, OptionError, "needs --db"),
        ({"output": "a.txt"}, OutputError, "End its name"),
    ],
)
def test_bad_destinations(data, where, error, message):
    with pytest.raises(error, match=message):
        scoresql.write_scores(CARD, data, **where)


def test_a_full_disk_is_named_and_leaves_the_old_file_whole(tmp_path):
    resource = pytest.importorskip("resource")
    card, rows = card_of(ranges("x", [5], [1, 2])), pa.table({"x": range(200_000)})
    (output := tmp_path / "scores.csv").write_text("old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, limits[1]))
    try:
        with pytest.raises(OutputError, match="Cannot write to the disk: File too large"):
            scoresql.write_scores(card, rows, "x", output=output, replace=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


FORMULAS = card_of(
    ranges("=x", [5], [1, 2], baseline=2),
    policy=Policy(bands=[Band(name="=1+1", lower=2, values={"@note": "-5"}), Band(name="@SUM(A1)")]),
    reasons=Reasons(wording={"=x": "+cmd|' /C calc'!A0"}),
)
ROWS = pa.table({"=id": ["=A1", "-b"], "=x": [4, 6], "long": [2**60 + 1, 7], "on": [date(2026, 1, 2)] * 2})


def test_a_cards_text_is_no_formula_in_csv_and_kept_columns_are_unchanged(database, tmp_path):
    database.load(ROWS)
    scoresql.write_scores(FORMULAS, "loans", "=id", reasons=1, output=tmp_path / "out.csv", db=database.db)
    assert (tmp_path / "out.csv").read_text().splitlines() == [
        "=id,score,n_unseen,band,'@note,reason_1,reason_1_text",
        "=A1,1,0,'@SUM(A1),,'=x,'+cmd|' /C calc'!A0",
        "-b,2,0,'=1+1,-5,,",
    ]


def test_a_workbook_holds_text_as_text_and_every_digit(tmp_path):
    written = scoresql.write_scores(FORMULAS, ROWS, ["=id", "long", "on"], output=tmp_path / "out.xlsx")
    header, first, second = openpyxl.load_workbook(tmp_path / "out.xlsx").active.iter_rows()
    assert written.rows == 2 and not any(cell.data_type == "f" for cell in [*header, *first, *second])
    assert [cell.value for cell in first if not cell.is_date][:5] == ["=A1", str(2**60 + 1), 1, 0, "@SUM(A1)"]
    assert (first[2].value.date(), second[1].value) == (date(2026, 1, 2), 7)


def test_too_many_rows_for_a_workbook(tmp_path):
    with pytest.raises(OutputError, match="at most 1,048,575 rows"):
        scoresql.write_scores(CARD, pa.table({"x": range(2**20)}), output=tmp_path / "out.xlsx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("data", ["parts", "parts/*.csv", "-"])
def test_a_result_never_replaces_or_joins_its_data(tmp_path, monkeypatch, data):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "parts").mkdir()
    (part := tmp_path / "parts/a.csv").write_text(text := "x\n1\n")
    with part.open() as file, pytest.raises(OutputError, match="the data"):
        monkeypatch.setattr("sys.stdin", file)
        scoresql.write_scores(CARD, data, output=part if data == "-" else "parts/b.csv", replace=True)
    assert (list(part.parent.iterdir()), part.read_text()) == ([part], text)
