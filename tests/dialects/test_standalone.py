"""The query that `scoresql verify --dialect` prints, run as a user would paste it."""

import pytest
from hypothesis import given, settings

import scoresql
from scoresql.card import Band, Policy
from tests.cards import AWKWARD_TEXT, LOANS, cards, categories
from tests.decision_cards import DECIDING

BANDS = [Band(name="yes", lower=600, values={"auto": True, "rate": 0.1}), Band(name="it's no")]
CARD = LOANS.replace(
    features=[
        *LOANS.features,
        categories("odd text", {text: n for n, text in enumerate(AWKWARD_TEXT)}, unseen=None, baseline=3),
        categories("flag", {True: 3, False: -2}, type="boolean", baseline=1),
    ],
    policy=Policy(bands=BANDS),
)


@pytest.mark.parametrize("card", [CARD, DECIDING], ids=["plain", "deciding"])
def test_an_honest_engine_agrees(warehouse, card):
    (row,) = warehouse.query(scoresql.verify_sql(card, warehouse.dialect))
    assert row["verdict"] == "All rows agree"
    assert row["probe_rows"] > 100


def test_a_moved_edge_is_reported_with_its_feature_value_and_results(warehouse):
    rows = warehouse.query(scoresql.verify_sql(LOANS, warehouse.dialect).replace("< 35", "<= 35"))
    assert {(r["verdict"], r["output_column"], r["in_python"], r["in_sql"]) for r in rows} == {
        ("MISMATCH", "age_points", "30", "5")
    }
    assert {float(row["input_value"]) for row in rows} == {35}
    assert len({row["numbers_stored_as"] for row in rows}) == 4


@pytest.mark.parametrize(
    ("old", "new", "column"),
    [
        ("600 +", "601 +", "score"),
        ("1 / (1 +", "1.00001 / (1 +", "pd"),
        ("THEN 'yes'", "THEN 'Yes'", "band"),
        ("THEN TRUE", "THEN NULL", "auto"),
        ("['flag', ", "['FLAG', ", "reason_1"),
        ("AS src", "AS src WHERE src.scoresql_probe > 0", "age_points"),
    ],
)
def test_any_other_difference_is_reported(duck, old, new, column):
    sql = scoresql.verify_sql(CARD, "duckdb")
    assert old in sql
    assert column in {row["output_column"] for row in duck.query(sql.replace(old, new))}


@settings(max_examples=15)
@given(card=cards())
def test_random_cards_agree(database, card):
    rows = database.query(scoresql.verify_sql(card, database.dialect))
    assert [row["verdict"] for row in rows] == ["All rows agree"], rows


def test_the_command_prints_it_and_takes_no_data(cli, duck, tmp_path):
    LOANS.save(card := tmp_path / "card.json")
    code, out, _ = cli("verify", card, "--dialect", "duckdb")
    assert (code, duck.query(out)[0]["verdict"]) == (0, "All rows agree")
    code, out, err = cli("verify", card, "loans.csv", "--dialect", "duckdb")
    assert (code, out) == (2, "")
    assert "takes no DATA" in err
