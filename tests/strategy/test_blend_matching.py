"""How a blend finds a value's bin on each of its cards."""

import pytest

import scoresql
from scoresql.card import Scale
from scoresql.errors import CardError
from tests.cards import card_of, categories


def blended(*features):
    return scoresql.blend([card_of(each, base_points=600, scale=Scale()) for each in features])


def scores(card, *values):
    return [scoresql.score_one(card, {"x": value})["score"] - 600 for value in values]


def test_each_card_looks_a_value_up_by_its_own_rule():
    upper = categories("x", {"RENT": 10, "OWN": 20}, missing=2, unseen=-40, match="normalised")
    lower = categories("x", {"rent": 30}, unseen=-60, match="normalised")
    assert scores(blended(upper, lower), "RENT", "rent", " Rent", "own", "", "boat") == [
        20,
        20,
        20,
        -20,
        -29,
        -50,
    ]
    assert scores(blended(upper, lower.replace(match="exact")), "RENT", "rent", "Own") == [-25, 20, -20]
    exact = blended(upper.replace(match="exact"), lower.replace(match="exact"))
    assert scores(exact, "RENT", "rent", "Own") == [-25, -5, -50]


@pytest.mark.parametrize("match", ["exact", "normalised"])
def test_a_flag_may_be_boolean_on_one_card_and_text_on_another(match):
    flag = categories("x", {True: 10, False: -10}, missing=4, type="boolean")
    card = blended(flag, categories("x", {"Y": 30, "N": -20}, missing=2, match=match))
    assert scores(card, True, "Y", "t", 1, False, "N", "no", None) == [20] * 4 + [-15] * 3 + [3]
    with pytest.raises(CardError, match="different types"):
        blended(flag, categories("x", {"Y": 1, "maybe": 2}))
