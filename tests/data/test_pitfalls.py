"""Data that a reader could take for other values without a word, or refuse for the wrong cause."""

import io
import struct
import sys
import zipfile

import duckdb
import pandas as pd
import pyarrow as pa
import pytest

import scoresql
from scoresql import ReadOptions
from scoresql.data.classifier import classify
from scoresql.data.opening import open_data
from scoresql.errors import DataError
from tests.cards import card_of, categories, ranges
from tests.data.test_formats import FRAME, zipped
from tests.data.test_reading import CARD, CLEAN, assert_clean

X = card_of(ranges("x", [0.7, 1.5], [1, 2, 3], missing=9))


def scores(card, data, **read):
    result = scoresql.score(card, data, read=ReadOptions(**read))["score"].tolist()
    assert scoresql.verify(card, data, read=ReadOptions(**read)).ok
    return result


def transport_file(*numbers):
    """A SAS transport file with the one column x, given as IBM floats."""

    def header(name, digits="0" * 30):
        return f"HEADER RECORD*******{name:8}HEADER RECORD!!!!!!!{digits}  "

    day = "01JAN26:00:00:00"
    lines = [header("LIBRARY"), "SAS     SAS     SASLIB".ljust(64) + day, day]
    lines += [header("MEMBER", "000000000000000001600000000140"), header("DSCRPTR")]
    lines += ["SAS     LOANS   SASDATA".ljust(64) + day, day, header("NAMESTR", "0000000001" + "0" * 20)]
    column = struct.pack(">hhhh8s", 1, 0, 8, 1, b"x".ljust(8)).ljust(140, b"\0").ljust(160)
    top = "".join(line.ljust(80) for line in lines).encode()
    return top + column + header("OBS").encode() + b"".join(n.ljust(8, b"\0") for n in numbers).ljust(80)


def test_sas_transport_files(tmp_path):
    (path := tmp_path / "a.xpt").write_bytes(content := transport_file(b"\0", b"\x41\x10"))
    assert scoresql.score(X, path, keep="x")["x"].tolist() == [0, 1]
    path.write_bytes(content.replace(b"LIBRARY ", b"LIBV8   "))
    with pytest.raises(DataError, match="Only version 5"):
        scoresql.score(X, path)


@pytest.mark.parametrize(
    ("labels", "stored"),
    [
        ({0: "None"}, [0, 1, 2]),
        ({0: "no", 1: "some", 2: "some"}, [0, 1, 2]),
        ({0: "None", 1: "5", 2: "it's many"}, ["None", "5", "it's many"]),
    ],
)
def test_stata_labels_never_replace_a_number_that_is_needed(tmp_path, labels, stored):
    pd.DataFrame({"x": [0, 1, 2, None]}).to_stata(path := tmp_path / "a.dta", value_labels={"x": labels})
    assert scores(X, path) == [1, 2, 3, 9]
    assert scoresql.score(X, path, keep="x")["x"].tolist()[:3] == stored


@pytest.mark.parametrize(
    ("part", "message"),
    [
        ({"x": pd.array([0.7], "float32")}, "'x' holds 32-bit floats in .*2.parquet"),
        ({"y": [0.7]}, "2.parquet has no column 'x'"),
    ],
)
def test_parts_must_agree_on_the_columns_that_are_used(tmp_path, part, message):
    pd.DataFrame({"x": [0.7], "z": 1}).to_parquet(tmp_path / "1.parquet")
    pd.DataFrame(part).assign(z=2).to_parquet(tmp_path / "2.parquet")
    with pytest.raises(DataError, match=message):
        scoresql.score(X, tmp_path)
    assert scores(card_of(X.features[0].replace(name="z")), tmp_path) == [2, 3]


@pytest.mark.parametrize("pattern", ["", "**/*.csv"])
def test_which_parts_are_read_and_in_what_order(tmp_path, pattern):
    (folder := tmp_path / "_loans").joinpath("_temporary").mkdir(parents=True)
    with pytest.raises(DataError, match="holds no data files"):
        scoresql.score(X, folder)
    for name, text in {"part-10": "x\n2", "part-2": "x\n1", "part-1": "", "_temporary/a": "x\n0"}.items():
        (folder / f"{name}.csv").write_text(text)
    assert scores(X, folder / pattern) == [2, 3]


@pytest.mark.parametrize("first", ["id", "code"])
@pytest.mark.parametrize("end", ['Total,"1,030.50",35', "Total,1030.5,70\nAverage,515.25,35"])
def test_totals_are_known_by_their_sums(tmp_path, first, end):
    card = card_of(*X.features, *CARD.features[1:] * (first == "code"))
    (path := tmp_path / "a.csv").write_text(f"{first},x,age\nTotal,1000,30\nBP,30.5,40\n{end}\n")
    with pytest.raises(DataError, match="row of totals"):
        scoresql.score(card, path)
    path.write_text(f"{first},x,age\nTotal,1000,30\nBP,30.5,40\nTotal,2000,50\n")
    assert len(scores(card, path)) == 3


def test_no_first_row_is_lost(tmp_path):
    (path := tmp_path / "a.csv").write_text("\n1,1\n2,1,5\n3,1,5\n")
    with pytest.raises(DataError, match="Line 2 .* 3 cells"):
        scores(X, path, columns=["id", "x", "y"])
    path.write_text("id,x,y,z\nA1,NA,NULL,a\n" + "2,1,5,1\n" * 3)
    assert scores(X, path) == [9, 2, 2, 2]


def groups_by_route(tmp_path, values, **grouping):
    frame = pd.DataFrame({"x": 1.0, "bad": [0] * len(values) + [1] * len(values), "g": values * 2})
    frame.to_csv(tmp_path / "a.csv", index=False)
    with duckdb.connect() as db:
        db.from_df(frame).create("loans")
        for data, each in ((tmp_path / "a.csv", None), (frame, None), ("loans", db)):
            groups = scoresql.performance(X, data, "bad", db=each, **grouping).iloc[:, 0]
            yield sorted("missing" if pd.isna(group) else str(group)[:7] for group in groups)


def test_segments_are_the_same_by_every_route(tmp_path):
    values = ["RENT", " RENT", "NA", "", "NULL", "\\N", None]
    assert list(groups_by_route(tmp_path, values, by="g")) == [["NA", "RENT", "missing"]] * 3
    assert list(groups_by_route(tmp_path, [202601, None], period="g")) == [["202601", "missing"]] * 3


@pytest.mark.parametrize("every", [None, "month"])
@pytest.mark.parametrize(
    "values",
    [
        ["2026-01-05", "2026-01-20", "", "NULL"],
        ["23/01/2026", "05/01/2026", None],
        [20260105, 20260120, None],
    ],
)
def test_periods_are_the_same_by_every_route(tmp_path, values, every):
    assert list(groups_by_route(tmp_path, values, period="g", every=every)) == [["2026-01", "missing"]] * 3


def test_postgres_reads_iso_text_and_refuses_other_dates(postgres):
    iso, dmy = ["2026-01-05", " 2026-01-20", "", "NULL"], ["03/04/2026"] * 4
    postgres.load(pa.table({"x": [1.0] * 4, "bad": [0, 1] * 2, "iso": iso, "dmy": dmy}))
    result = scoresql.performance(X, "loans", "bad", period="iso", by="dmy", db=postgres.db)
    assert result["row_count"].tolist() == [2, 2]
    with pytest.raises(DataError, match="'03/04/2026'.*in a view"):
        scoresql.performance(X, "loans", "bad", period="dmy", db=postgres.db)


def test_codes_and_flags_with_two_decimals(tmp_path):
    card = card_of(
        categories("code", {"01": 1, "02": 2}, match="normalised"),
        categories("flag", {True: 10, False: 20}, type="boolean"),
    )
    (path := tmp_path / "a.csv").write_text("code,flag\n1.00,1.00\n2.00,0.00\n")
    assert scores(card, path) == [11, 22]


@pytest.mark.parametrize(
    ("cells", "content", "stray"),
    [
        (["01:00:00", "2:30 PM", "NA"], "time", None),
        (["80:20", "60:40"], "text", None),
        (["1,2", "1.5", "3"], "text", None),
        (["1,2", *(f"{n}.5" for n in range(30))], "text", "1,2"),
        (["1,200", "1.5", "inf"], "number", None),
    ],
)
def test_what_text_holds(cells, content, stray):
    assert classify({"x": pa.chunked_array([cells])})["x"][:2] == (content, stray)


def test_a_column_that_is_left_out_is_told_by_its_type():
    x = [0] * 100 + [1] * 100
    rows = {"x": x, "bad": [0] * 80 + [1] * 100 + [0] * 20, "at": [f"0{n}:00" for n in x], "l": [[1]] * 200}
    card = scoresql.train(pa.table(rows), "bad")
    assert "it holds times of day" in str(card.training)
    assert "it holds list<" in str(card.training)


@pytest.mark.parametrize("lines", [True, False])
def test_json(tmp_path, lines):
    FRAME.to_json(path := tmp_path / "part-0.json", orient="records", lines=lines)
    assert_clean(path)
    with pytest.raises(DataError, match="holds JSON"):
        scoresql.score(CARD, path.rename(tmp_path / "loans.txt"))


def test_archives_that_cannot_be_read(tmp_path, monkeypatch):
    zipped(path := tmp_path / "a.zip", **{"a.csv": CLEAN})
    content = path.read_bytes()
    path.write_bytes(content[:35] + b"\xff" * 10 + content[45:])
    with pytest.raises(DataError, match="Cannot read .*a.zip"):
        scoresql.score(CARD, path)
    method = content.index(zipfile.stringCentralDir) + 10
    path.write_bytes(content[:method] + b"\x09" + content[method + 1 :])
    with pytest.raises(DataError, match="Deflate64"):
        scoresql.score(CARD, path)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    with pytest.raises(DataError, match="only text and Parquet can be piped"), open_data("-"):
        pass
