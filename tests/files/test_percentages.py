"""13.5% is 13.5 as text and 0.135 in a workbook. Neither may meet a card that was built on the other."""

import numpy as np
import pandas as pd
import pytest

import scoresql
from scoresql.errors import DataError
from tests.cards import card_of, ranges
from tests.files.sheets import saved_workbook

PERCENT = card_of(ranges("rate", [8, 12, 16], [1, 2, 3, 4], missing=0, special={-1: 9}))
FRACTION = card_of(ranges("rate", [0.08, 0.12, 0.16], [1, 2, 3, 4], missing=0))
RATES = [7.25, 0, 13.5, 21]


def workbook(folder, cells):
    return saved_workbook(folder, [["id", "rate"], *enumerate(cells)])


def scores(card, data):
    return scoresql.score(card, data)["score"].tolist()


@pytest.mark.parametrize("form", ["frame", "csv", "parquet", "xlsx"])
def test_signed_text_suits_only_a_card_of_percentages(tmp_path, form):
    data = pd.DataFrame({"Rate": [f"{rate}%" for rate in RATES]})
    if form == "xlsx":
        data = workbook(tmp_path, data["Rate"])
    elif form != "frame":
        getattr(data, f"to_{form}")(data := tmp_path / f"loans.{form}")
    assert scores(PERCENT, data) == [1, 1, 3, 4]
    with pytest.raises(DataError, match="'rate' has percentages such as '7.25%'.*fractions such as 0.12"):
        scores(FRACTION, data)


def test_decimal_commas(tmp_path):
    (path := tmp_path / "loans.csv").write_text("id;rate\n1;13,5 %\n")
    with pytest.raises(DataError, match="percentages such as '13,5 %'"):
        scores(FRACTION, path)


def test_a_workbooks_fractions_suit_only_a_card_of_fractions(tmp_path):
    path = workbook(tmp_path, [rate / 100 for rate in RATES])
    assert scores(FRACTION, path) == [1, 1, 3, 4]
    with pytest.raises(DataError, match="0.0725, which Excel may show as 7.25%.*as CSV"):
        scores(PERCENT, path)


def test_special_codes_do_not_hide_the_scale(tmp_path):
    card = card_of(ranges("rate", [8, 12], [1, 2, 3], special={999: 9}))
    with pytest.raises(DataError, match="Excel may show"):
        scores(card, workbook(tmp_path, [999, 999, 0.135]))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [(RATES, [1, 1, 3, 4]), ([0, 1, 1], [1, 1, 1]), ([0.05], [1]), ([None, -1], [0, 9])],
)
def test_a_workbook_in_no_doubt_is_scored(tmp_path, cells, expected):
    assert scores(PERCENT, workbook(tmp_path, cells)) == expected


def test_plain_numbers_elsewhere_are_taken_as_they_are(tmp_path):
    (path := tmp_path / "loans.csv").write_text("rate\n0.135\n13.5\n0.2\n")
    assert scores(PERCENT, path) == [1, 3, 1]
    assert scores(FRACTION, path) == [3, 4, 4]


def test_rows_that_fill_the_bins_as_in_development_pass():
    """The cut only parts zero from the rest, so it looks like a fraction."""
    data = pd.DataFrame({"rate": ["0%", "25%", "50%", "100%"] * 5})
    card = card_of(ranges("rate", [0.5], [1, 2]))
    with pytest.raises(DataError, match="percentages"):
        scores(card, data)
    card = scoresql.set_baseline(card, pd.DataFrame({"rate": [0, 25, 50, 100]}))
    assert scores(card, data)[:4] == [1, 2, 2, 2]


@pytest.mark.parametrize(
    "task",
    [
        lambda card, path: scoresql.write_scores(card, path, output=path.with_suffix(".parquet")),
        lambda card, path: scoresql.verify(card, path),
        lambda card, path: scoresql.monitor(card, path),
        lambda card, path: scoresql.cutoffs(card, path, "bad"),
        lambda card, path: scoresql.set_baseline(card, path),
    ],
)
def test_every_task_refuses(tmp_path, task):
    rates = np.linspace(0.05, 0.25, 40).round(4)
    card = scoresql.set_baseline(FRACTION, pd.DataFrame({"rate": rates}))
    data = pd.DataFrame({"rate": [f"{rate:.2%}" for rate in rates], "bad": [0, 1] * 20})
    data.to_csv(path := tmp_path / "loans.csv", index=False)
    with pytest.raises(DataError, match="percentages"):
        task(card, path)
    assert list(tmp_path.iterdir()) == [path]
