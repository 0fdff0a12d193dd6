"""Cards on which a higher score is riskier."""

import pandas as pd
import pytest

import scoresql
from scoresql.errors import CardError
from tests.exchange.test_pmml import SPLIT, document

SCALE = {"points": 600, "odds": 50, "pdo": 20}
ROWS = pd.DataFrame({"x": [0] * 10 + [9] * 10, "bad": [1] + [0] * 9 + [1] * 4 + [0] * 6})


def table(header="", low="", high="", points=(600, 640)):
    return f"feature,bin,points,{header or 'note'}\nx,<5,{points[0]},{low}\nx,>=5,{points[1]},{high}\n"


@pytest.mark.parametrize(
    "columns",
    [
        ("Bad rate", "10%", "40%"),
        ("Event rate", "0.1", "0.4"),
        ("count,bads", "1000,100", "100,40"),
        ("good,bad", "900,100", "60,40"),
        ("count,badprob", "100,0.1", "100,0.4"),
    ],
)
def test_a_tables_own_figures_show_which_way_it_runs(imported, columns):
    with pytest.raises(CardError, match="riskier, going by its own bad rates. Pass --higher-is-riskier"):
        imported(table(*columns))
    card = imported(table(*columns), higher_is_riskier=True, scale=SCALE)
    assert [scoresql.score_one(card, {"x": x})["pd"] for x in (0, 9)] == pytest.approx([1 / 51, 1 / 13.5])
    assert imported(table(*columns, points=(640, 600))).score_range == (600, 640)
    with pytest.raises(CardError, match="safer.*Leave out --higher-is-riskier"):
        imported(table(*columns, points=(640, 600)), higher_is_riskier=True)


@pytest.mark.parametrize(("text", "suffix"), [(table(), ".csv"), (document(*SPLIT), ".pmml")])
def test_the_data_shows_which_way_a_card_runs(imported, text, suffix):
    with pytest.raises(CardError, match="riskier, going by the data's bad rates"):
        imported(text, suffix, data=ROWS, target="bad")
    card = imported(text, suffix, data=ROWS, target="bad", higher_is_riskier=True)
    assert [scoresql.score_one(card, {"x": x}, reasons=1)["reason_1"] is None for x in (0, 9)] == [
        True,
        False,
    ]
    with pytest.raises(CardError, match="Leave out --higher-is-riskier"):
        imported(text, suffix, data=ROWS, target="bad", bad_value=0, higher_is_riskier=True)


def test_the_worst_points_of_a_reversed_table_are_its_highest(imported):
    card = imported(table(), higher_is_riskier=True, unseen="worst")
    assert [scoresql.score_one(card, {"x": x})["score"] for x in (0, 9, None)] == [-600, -640, -640]


def test_pmml_whose_reasons_are_the_points_above(imported):
    text = document(*SPLIT, model='reasonCodeAlgorithm="pointsAbove"').replace(
        'baselineScore="3"', 'baselineScore="1"'
    )
    with pytest.raises(CardError, match="pointsAbove"):
        imported(text.replace("<Scorecard ", '<Scorecard useReasonCodes="false" '), ".pmml")
    card = imported(text, ".pmml", higher_is_riskier=True)
    results = [scoresql.score_one(card, {"x": x}, reasons=1) for x in (0, 9)]
    assert [(each["score"], each["reason_1"]) for each in results] == [(-1, None), (-2, "R")]


def test_a_reversed_public_table_gives_the_observed_bad_rates(cli, shared_data, tmp_path):
    command = ["import", shared_data / "failing" / "reversed-points.csv", "-o", tmp_path / "card.json"]
    data = ["--data", shared_data / "failing" / "reversed-rows.csv", "--target", "bad"]
    assert [cli(*command, *options)[0] for options in ([], data)] == [2, 2]
    assert cli(*command, *data, "--higher-is-riskier", "--scale", 600, 50, 20)[0] == 0
    card = scoresql.load(tmp_path / "card.json")
    assert [scoresql.score_one(card, {"late": n})["pd"] for n in (0, 1)] == pytest.approx(
        [0.1, 0.4], abs=2e-3
    )
