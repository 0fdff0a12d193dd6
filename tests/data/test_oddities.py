"""A text file is searched once for what SQL would otherwise test in every cell."""

import pandas as pd
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import scoresql
from scoresql.data.opening import open_data
from scoresql.errors import DataError
from tests.cards import card_of, categories, ranges

CARD = card_of(ranges("x", [5], [1, 2], missing=9))
CELLS = st.sampled_from(["", " ", "-", " - ", '""', '" "', "\u00a0", "\u3000-", "a", "é"])


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr("scoresql.data.delimited._SEARCHED_BYTES", 7)


@settings(max_examples=40, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.lists(CELLS, max_size=3),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.booleans(),
)
@example(["a", ""], ",", "\r", False)
def test_a_blank_row_is_skipped_wherever_it_is(tmp_path, cells, delimiter, end, last_end):
    lines = [("x", "note"), ("1", "a"), ("7", "b"), *(("", cell) for cell in cells)]
    path = tmp_path / "rows.csv"
    path.write_bytes((end.join(map(delimiter.join, lines)) + end * last_end).encode())
    assert scoresql.score(CARD, path)["score"].tolist()[2:] == [CARD.base_points + 9] * sum(
        map(str.isalpha, cells)
    )


@pytest.mark.parametrize("cell", ["1_2", "+-1"])
def test_a_cell_that_only_duckdb_takes_for_a_number_is_refused(tmp_path, cell):
    (path := tmp_path / "rows.csv").write_text("id,x\n" + "1,2\n" * 20 + f"2,{cell}\n")
    for data in (path, pd.read_csv(path, dtype=str)):
        with pytest.raises(DataError, match="where a number is expected"):
            scoresql.write_scores(CARD, data, output=tmp_path / "out.csv")


def test_an_ordinary_file_is_spared_the_tests(tmp_path):
    (path := tmp_path / "rows.csv").write_bytes(b"id,x,home_2\r\n1,-2,own_1\r\n,1e+3,-\r\n\r\n")
    with open_data(path) as dataset:
        assert dataset.files[0].oddities[:2] == (False, False)


def test_padding_of_any_kind_is_trimmed_from_a_label(tmp_path):
    cells = ["a", "a ", " a", "a\u00a0", "\u3000a", "7.0", "é "]
    (path := tmp_path / "rows.csv").write_text("id,x\n" + "".join(f"1,{cell}\n" for cell in cells), "utf-8")
    card = card_of(categories("x", {"a": 1, "7": 2, "é": 3}, unseen=9), base_points=0)
    scoresql.write_scores(card, path, output=tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv")["score"].tolist() == [1, 1, 1, 1, 1, 2, 3]
