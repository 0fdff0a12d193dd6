"""The Python scorers, on the many shapes in which data arrives."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import scoresql
from scoresql.errors import CardError, DataError
from tests.cards import LOANS, card_of, categories, ranges

FRAME = pd.DataFrame(
    {"Age": [20, None, -9], "ratio": [0.05, 0.2, 0.1], "home": ["own", None, "boat"]}, index=[7, 7, 3]
)
SCORES = [606, 575, 573]


@pytest.mark.parametrize(
    "data",
    [
        FRAME,
        FRAME.astype(object),
        FRAME.astype("category"),
        FRAME.convert_dtypes(),
        FRAME.convert_dtypes(dtype_backend="pyarrow"),
        FRAME.assign(Age=["20", "", " -9 "]),
        FRAME.assign(Age=[Decimal(20), None, "-9"]),
        FRAME.assign(Age=["20", "?", "-9"]),
        FRAME.astype({"Age": "float16"}),
        FRAME.assign(unused=[object(), {}, 1]),
        pa.table(FRAME),
        pa.concat_tables([pa.table(FRAME.astype("category"))[:1], pa.table(FRAME.astype("category"))[1:]]),
        pl.from_pandas(FRAME),
        pl.from_pandas(FRAME).with_columns(pl.col("home").cast(pl.Categorical)),
    ],
)
def test_every_kind_of_table(data):
    result = scoresql.score(LOANS, data)
    assert result["score"].tolist() == SCORES
    assert result["n_unseen"].tolist() == [0, 0, 1]
    assert scoresql.verify(LOANS, data).ok


def test_the_index_and_kept_columns_come_back_unchanged():
    frame = FRAME.assign(id=pd.array([2**60 + 1, None, 3], "Int64"))
    result = scoresql.score(LOANS, frame, keep=["id", "home"], points=True)
    pd.testing.assert_frame_equal(result[["id", "home"]], frame[["id", "home"]])
    assert result.columns.tolist()[2:] == [
        "score",
        "pd",
        "n_unseen",
        "age_points",
        "ratio_points",
        "home_points",
    ]
    assert (result.filter(like="_points").sum(axis=1) + 600).tolist() == SCORES


def test_many_rows_score_like_few():
    many = pd.concat([FRAME] * 40_000)
    assert scoresql.score(LOANS, many, reasons=2).equals(
        pd.concat([scoresql.score(LOANS, FRAME, reasons=2)] * 40_000)
    )


def test_many_cuts_and_codes():
    card = card_of(ranges("x", range(1, 100), range(100), special={n + 0.5: -n for n in range(50)}))
    assert scoresql.score(card, pa.table({"x": [0, 7, 7.5, 70.5, 1e9]}))["score"].tolist() == [
        0,
        7,
        -7,
        70,
        99,
    ]


def test_an_integer_code_stored_as_a_float_still_matches():
    card = card_of(categories("x", {"1": 1, "X": 2}, missing=3))
    frame = pd.DataFrame({"x": [1.0, None]})
    assert scoresql.score(card, frame)["score"].tolist() == [1, 3]
    assert scoresql.score_one(card, {"x": 1.0})["score"] == 1
    assert scoresql.verify(card, frame).ok
    with pytest.raises(DataError, match="1.5"):
        scoresql.score(card, pd.DataFrame({"x": [1.5]}))


def test_unseen_values_are_summarised(caplog):
    scoresql.score(LOANS, FRAME.assign(home=["OWN ", "boat", "boat"], ratio=[None, 1, 1]))
    assert "ratio (0 points): missing x 1" in caplog.text
    assert "home (1 points): 'boat' x 2, 'OWN ' (a new spelling of 'own') x 1" in caplog.text


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (FRAME.rename(columns={"ratio": "ration"}), "no column 'ratio'.*Did you mean 'ration'"),
        (FRAME[["home"]], "no columns 'age', 'ratio'"),
        (FRAME.assign(AGE=1), "could be any of 'Age', 'AGE'"),
        (FRAME.assign(Age=[20, 30, "thirty"]), "'age' of the data has 'thirty' in data row 3"),
        (FRAME.assign(Age=pd.Timestamp("2026-01-01")), "holds timestamp"),
        ({"age": 1}, "use score_one"),
    ],
)
def test_bad_tables(data, message):
    with pytest.raises(DataError, match=message):
        scoresql.score(LOANS, data)


@pytest.mark.parametrize("age", [20, 20.0, "20", np.int8(20), np.float32(20), Decimal("20.00")])
def test_one_applicant(age):
    result = scoresql.score_one(LOANS, {"AGE": age, "ratio": 0.05, "home": "own", "other": 1}, reasons=2)
    assert result == {
        "score": 606,
        "pd": pytest.approx(0.015985, abs=1e-6),
        "n_unseen": 0,
        "reason_1": "age",
        "reason_2": None,
    }


@pytest.mark.parametrize("missing", [None, float("nan"), pd.NA, np.float32("nan")])
def test_one_applicant_with_missing_values(missing):
    assert (
        scoresql.score_one(LOANS, pd.Series({"age": missing, "ratio": 0.2, "home": missing}))["score"] == 575
    )


@pytest.mark.parametrize(
    ("applicant", "message"),
    [({}, "no column 'age'"), ({"age": "old"}, "a number is expected"), ({"age": [1]}, "should be a number")],
)
def test_a_bad_applicant(applicant, message):
    with pytest.raises(DataError, match=message):
        scoresql.score_one(LOANS, {"ratio": 1, "home": "own"} | applicant)


def test_woe_columns_in_python_and_sql(database):
    feature = ranges("x", [5], [1, 2], missing=3)
    woes = [-0.123456, 0.7, 0.25, None]
    card = card_of(
        feature.replace(bins=[bin.replace(woe=woe) for bin, woe in zip(feature.bins, woes, strict=True)])
    )
    database.load(rows := pa.table({"id": [1, 2, 3], "x": [4, 5, None]}))
    expected = [{"id": n, "x_woe": woe} for n, woe in zip([1, 2, 3], woes, strict=False)]
    assert scoresql.woe(card, rows, keep="id").to_dict("records") == expected
    assert database.query(scoresql.woe_sql(card, database.dialect, "loans", keep="id")) == expected
    with pytest.raises(CardError, match="no WOE"):
        scoresql.woe(LOANS, FRAME)


def test_a_column_of_nothing_but_none(tmp_path):
    empty = FRAME.assign(Age=None, home=None)
    empty.to_parquet(tmp_path / "empty.parquet")
    for data in (empty, tmp_path / "empty.parquet"):
        assert scoresql.score(LOANS, data, keep=None)["score"].tolist() == [602, 575, 575]
        assert scoresql.verify(LOANS, data).ok


def test_reading_options_apply_to_text_in_a_frame():
    frame = FRAME.assign(ratio=["0,05", "0,2", "0,1"])
    assert scoresql.score(LOANS, frame, read=scoresql.ReadOptions(decimal=","))["score"].tolist() == SCORES
