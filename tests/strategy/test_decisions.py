"""Cut-offs and comparisons, against arithmetic done on the rows."""

import numpy as np
import pyarrow as pa
import pytest
from scipy.stats import ks_2samp
from sklearn.metrics import roc_auc_score

import scoresql
from scoresql.errors import DataError, OptionError
from tests.cards import LOANS, card_of, categories, ranges

GRADES = card_of(categories("grade", {"a": 700, "b": 600, "c": 500}, unseen=None))
# Goods and bads by grade: 49 and 1, 27 and 3, 10 and 10.
WEIGHTED = pa.table({"grade": list("aabbcc"), "bad": [0, 1] * 3, "w": [49, 1, 27, 3, 10, 10]})


def test_the_table_from_weighted_counts(database):
    database.load(WEIGHTED)
    table = scoresql.cutoffs(GRADES, "loans", "bad", weight="w", cost_ratio=5, db=database.db)
    assert table["cutoff"].tolist() == [700, 600, 500]
    assert table["approval_rate"].tolist() == pytest.approx([0.5, 0.8, 1])
    assert table["bad_rate"].tolist() == pytest.approx([0.02, 0.05, 0.14])
    assert table["bads_caught"].tolist() == pytest.approx([13 / 14, 10 / 14, 0])
    assert table["cost"].tolist() == pytest.approx([0.42, 0.30, 0.70])


@pytest.mark.parametrize(
    ("goal", "cutoff"),
    [
        ({"approval_rate": 0.8}, 600),
        ({"approval_rate": 0.81}, 500),
        ({"max_bad_rate": 0.05}, 600),
        ({"max_bad_rate": 0.049}, 700),
        ({"cost_ratio": 5}, 600),
        ({"cost_ratio": 20}, 700),
    ],
)
def test_choosing(goal, cutoff):
    assert scoresql.cutoffs(GRADES, WEIGHTED, "bad", weight="w", **goal).query("chosen")[
        "cutoff"
    ].tolist() == [cutoff]


def test_rows_with_no_outcome_are_no_goods_and_rows_with_no_score_are_not_approved():
    rows = pa.table({"grade": ["a", "a", "a", "new"], "bad": [0, 1, None, 0]})
    (row,) = scoresql.cutoffs(GRADES, rows, "bad").to_dict("records")
    assert (row["approval_rate"], row["bad_rate"]) == (0.75, 0.5)
    with pytest.raises(OptionError, match="No cut-off approves 90.0%"):
        scoresql.cutoffs(GRADES, rows, "bad", approval_rate=0.9)


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        ({"max_bad_rate": 0.01}, "the lowest is 2.00%"),
        ({"cost_ratio": 100}, "declining everyone"),
        ({"cost_ratio": -1}, "above 0"),
        ({"approval_rate": 80}, "Write 80% as 0.8"),
        ({"approval_rate": 0.5, "max_bad_rate": 0.1}, "not both"),
    ],
)
def test_a_goal_that_cannot_be_met(goal, message):
    with pytest.raises(OptionError, match=message):
        scoresql.cutoffs(GRADES, WEIGHTED, "bad", weight="w", **goal)


@pytest.mark.parametrize(
    ("column", "values", "message"),
    [
        ("w", [1, 1, 1, 1, 1, -1], "negative"),
        ("bad", [0] * 6, "both goods and bads"),
        ("bad", list("ynynyn"), "each that is bad"),
    ],
)
def test_bad_outcomes_and_weights(column, values, message):
    with pytest.raises(DataError, match=message):
        scoresql.cutoffs(
            GRADES, WEIGHTED.drop_columns(column).append_column(column, [values]), "bad", weight="w"
        )


def test_the_command_writes_the_cutoff_into_the_policy(cli, tmp_path):
    GRADES.save(tmp_path / "card.json")
    WEIGHTED.to_pandas().to_csv(tmp_path / "loans.csv", index=False)
    code, out, _ = cli(
        "cutoffs",
        tmp_path / "card.json",
        tmp_path / "loans.csv",
        "--target",
        "bad",
        "--weight",
        "w",
        "--cost-ratio",
        5,
        "-o",
        tmp_path / "new.json",
    )
    assert code == 0
    assert out.splitlines()[2].startswith("600,80.0,0.8,0.05,")
    assert (
        scoresql.score(scoresql.load(tmp_path / "new.json"), WEIGHTED)["band"].tolist()
        == ["approve"] * 4 + ["decline"] * 2
    )


def test_two_cards_against_scikit_learn_and_scipy(database, card, book):
    weaker = scoresql.train(book.drop_columns("utilisation"), "bad")
    database.load(book)
    result = scoresql.compare(card, weaker, "loans", "bad", db=database.db)
    bad = book["bad"].to_numpy() == 1
    for each, row in zip((card, weaker), result.performance.to_dict("records"), strict=True):
        scores = scoresql.score(each, book)["score"]
        assert row["auc"] == pytest.approx(roc_auc_score(~bad, scores), abs=1e-12)
        assert row["ks"] == pytest.approx(ks_2samp(scores[bad], scores[~bad]).statistic, abs=1e-12)
    assert np.ptp(result.performance["approval_rate"]) < 1e-12
    swaps = result.swap_set.set_index("group")
    assert swaps["row_count"].sum() == pytest.approx(len(book))
    assert swaps["row_count"]["swap-in"] == pytest.approx(swaps["row_count"]["swap-out"])
    assert swaps["bad_rate"]["swap-in"] > swaps["bad_rate"]["swap-out"]


def test_a_score_column_and_its_swap_set(database):
    database.load(
        pa.table({"grade": list("aabbcc"), "bad": [0, 0, 0, 1, 0, 1], "pd": [0.1, 0.2, 0.3, 0.9, 0.4, 0.8]})
    )
    with pytest.raises(OptionError, match="wrong way round"):
        scoresql.compare(GRADES, "pd", "loans", "bad", db=database.db)
    approving = scoresql.set_cutoff(GRADES, 600)
    result = scoresql.compare(approving, "pd", "loans", "bad", higher_is_riskier=True, db=database.db)
    assert result.performance["cutoff"].tolist() == [600, 0.4]
    assert result.swap_set[["row_count", "bad_rate"]].to_numpy().tolist() == [[3, 0], [1, 0], [1, 1], [1, 1]]


def test_what_changed_between_two_cards():
    age = ranges("age", [25, 40], [-21, 5, 30], missing=-7, special={-9: -13}, baseline=10)
    new = scoresql.set_cutoff(
        LOANS.replace(features=[age, LOANS.features[1]], scale=LOANS.scale.replace(pdo=40)), 600
    )
    assert scoresql.compare(LOANS, new).changes == [
        "Scale: 600 points at 50:1, PDO 20 -> 600 points at 50:1, PDO 40",
        "home: dropped",
        "age: bins [25, 35) = 5; [35, inf) = 30 -> [25, 40) = 5; [40, inf) = 30",
        "age: points of (-inf, 25): -20 -> -21",
        "Band approve: none -> from 600",
        "Band decline: none -> the rest",
    ]
    assert scoresql.compare(LOANS, LOANS).changes == []
