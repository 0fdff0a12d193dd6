"""Every kind of file gives the scores that a plain CSV file does."""

import bz2
import io
import json
import subprocess
import sys
import zipfile

import pandas as pd
import polars as pl
import pytest

import scoresql
from scoresql import ReadOptions
from scoresql.errors import DataError, OutputError
from tests.data.test_reading import CARD, CLEAN, SCORES, assert_clean

FRAME = pd.read_csv(io.StringIO(CLEAN), dtype={"id": str, "code": str}, keep_default_na=False, na_values="")
HEADER, BODY = CLEAN.split("\n", 1)


def zipped(path, **members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)


def parts(path):
    path.mkdir()
    FRAME[:2].to_parquet(path / "part-0.snappy.parquet")
    FRAME[2:].to_parquet(path / "part-1.snappy.parquet")
    for name in ("_SUCCESS", ".part-0.crc"):
        (path / name).write_text("")


WRITERS = {
    "loans.feather": FRAME.to_feather,
    "loans.arrow": lambda path: pl.from_pandas(FRAME).write_ipc(path),
    "loans.jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "loans.ndjson.gz": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "loans.parquet.gzip": lambda path: FRAME.to_parquet(path, compression="gzip"),
    "loans.csv.bz2": lambda path: path.write_bytes(bz2.compress(CLEAN.encode())),
    "loans.zip": lambda path: zipped(path, **{"a/loans.csv": CLEAN, "__MACOSX/a/._loans.csv": "\0"}),
    "parts.parquet": parts,
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_kind(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert_clean(tmp_path / name)


def test_stata_stores_floats_narrowly_and_missing_text_as_empty(tmp_path):
    FRAME.astype({"income": "float32"}).fillna({"code": ""}).to_stata(
        path := tmp_path / "loans.dta", write_index=False, version=118
    )
    assert_clean(path)


def test_json_lines_with_mixed_types_and_absent_keys(tmp_path):
    rows = [{"income": 1, "code": "01"}, {"income": "2000", "code": 1}, {"code": None}]
    (path := tmp_path / "loans.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert scoresql.score(CARD, path)["score"].tolist() == [11, 22, 53]


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_pattern(tmp_path, kind):
    for number, rows in enumerate([FRAME[:2], FRAME[2:]]):
        getattr(rows, f"to_{kind}")(tmp_path / f"loans_{number}.{kind}", index=False)
    assert_clean(pattern := tmp_path / f"loans_*.{kind}")
    with pytest.raises(OutputError, match="the data itself"):
        scoresql.write_scores(CARD, pattern, output=tmp_path / f"loans_1.{kind}", replace=True)


def test_files_with_other_columns_are_not_stacked(tmp_path):
    (tmp_path / "a.csv").write_text(CLEAN)
    (tmp_path / "b.csv").write_text(CLEAN.replace("id,income,code", "id,code,income"))
    with pytest.raises(DataError, match="b.csv has other columns than"):
        scoresql.score(CARD, tmp_path)


def test_a_partition_is_a_column(tmp_path):
    FRAME[:2].to_parquet(tmp_path / "run=1", partition_cols=["code"])
    result = scoresql.score(CARD, tmp_path / "run=1", keep="code")
    assert result[["code", "score"]].to_numpy().tolist() == [["01", 12], ["1", 21]]


@pytest.mark.parametrize("content", [CLEAN.encode(), FRAME.to_parquet()], ids=["csv", "parquet"])
def test_standard_input_can_be_read_twice(monkeypatch, content):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert scoresql.score(CARD, "-")["score"].tolist() == SCORES
    assert scoresql.verify(CARD, "-").data_rows == len(SCORES)


def test_a_pipe_on_the_command_line(tmp_path):
    CARD.save(tmp_path / "card.json")
    command = [sys.executable, "-m", "scoresql", "score", tmp_path / "card.json", "/dev/stdin"]
    done = subprocess.run(command, input=CLEAN.encode(), capture_output=True, check=True)
    assert pd.read_csv(io.BytesIO(done.stdout))["score"].tolist() == SCORES


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("loans.sav", b"$FL2@(#) SPSS\x02\x00\x00\x00\x05\xff"),
        ("loans.pdf", b"%PDF-1.7\n%\xe2\xe3\xcf\xd3"),
        ("loans.csv", b"PK\x03\x04\x14\x00\x06\x00\x08\x00\xff"),
        ("loans.db", b"SQLite format 3\x00\x10\x00\x01\x01"),
    ],
)
def test_another_binary_file_is_called_unsupported(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(DataError, match="unsupported format"):
        scoresql.score(CARD, tmp_path / name)


@pytest.mark.parametrize(
    "name", ["a.sas7bdat", "a.dta", "a.feather", "a.jsonl", "a.zip", "a.xls", "a.csv.bz2"]
)
def test_a_damaged_file_is_named(tmp_path, name):
    (tmp_path / name).write_text("not what its name says")
    with pytest.raises(DataError, match=f"Cannot read .*{name}"):
        scoresql.score(CARD, tmp_path / name)


def test_an_archive_of_several_files(tmp_path):
    zipped(tmp_path / "loans.zip", **{"a.csv": CLEAN, "b.csv": CLEAN})
    with pytest.raises(DataError, match="'a.csv', 'b.csv'.*Unzip"):
        scoresql.score(CARD, tmp_path / "loans.zip")


def test_a_file_with_no_header(tmp_path):
    (path := tmp_path / "loans.csv").write_text(BODY)
    with pytest.raises(DataError, match="no header row.*--columns.*--no-header"):
        scoresql.score(CARD, path)
    assert_clean(path, columns=HEADER.split(","))
    numbered = CARD.replace(features=[f.replace(name=f"column_{n}") for n, f in enumerate(CARD.features, 2)])
    assert scoresql.score(numbered, path, read=ReadOptions(header=False))["score"].tolist() == SCORES
    with pytest.raises(DataError, match="3 columns, but 2 are named"):
        scoresql.score(CARD, path, read=ReadOptions(columns=["income", "code"]))


def test_a_file_of_words_with_no_header(tmp_path):
    (path := tmp_path / "loans.csv").write_text("own,car,good\nrent,car,bad\nown,home,good\n")
    with pytest.raises(DataError, match="no header row"):
        scoresql.score(CARD, path)


def test_columns_that_are_named_by_numbers(tmp_path):
    (path := tmp_path / "loans.csv").write_text("code,2024\né,5\nNA,2000\n")
    card = CARD.replace(features=[CARD.features[0].replace(name="2024"), CARD.features[1]])
    with pytest.raises(DataError, match="pass --header"):
        scoresql.score(card, path)
    assert scoresql.score(card, path, read=ReadOptions(header=True))["score"].tolist() == [41, 32]


@pytest.mark.parametrize("headed", [True, False])
def test_cells_that_spaces_separate(tmp_path, headed):
    text = (CLEAN if headed else BODY).replace(",,", ",NA,").replace(",\n", ',""\n').replace(",", "   ")
    (path := tmp_path / "loans.txt").write_text(text.replace("\n0", " \n  0"))
    with pytest.raises(DataError, match="separated by spaces.*--delimiter space"):
        scoresql.score(CARD, path)
    assert_clean(path, delimiter="space", columns=None if headed else HEADER.split(","))


def test_a_type_that_arrow_lacks():
    frame = pl.from_pandas(FRAME).with_columns(wide=pl.lit(1, pl.Int128))
    with pytest.raises(DataError, match="Int128"):
        scoresql.score(CARD, frame)
