"""How a blend finds a value's bin on each of its cards."""

import pytest

import scoresql
from scoresql.card import Bin, Scale
from scoresql.errors import CardError
from tests.cards import card_of, categories, ranges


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


def test_spellings_that_only_one_card_knows():
    flags = categories("x", {"Y": 20, "N": -20}, missing=4, unseen=0, match="normalised")
    words = categories("x", {"maybe": 2, "1": 6}, unseen=0, match="normalised")
    assert scores(blended(flags, words), "yes", " T", "1.0", "n/a", "Maybe") == [10, 10, 13, 2, 1]


def test_spellings_that_one_card_parts_and_another_joins_are_refused():
    parted = categories("x", {"a": 2, "A": 4}, match="normalised")
    with pytest.raises(CardError, match="'a', 'A' of 'x' in different bins"):
        blended(parted, categories("x", {"a": 10}, match="normalised"))
    assert scores(blended(parted, categories("x", {"b": 10}, match="normalised")), "A", "a ") == [2, 0]


@pytest.mark.parametrize("match", ["exact", "normalised"])
def test_a_flag_may_be_boolean_on_one_card_and_text_on_another(match):
    flag = categories("x", {True: 10, False: -10}, missing=4, type="boolean")
    card = blended(flag, categories("x", {"Y": 30, "N": -20}, missing=2, match=match))
    assert scores(card, True, "Y", "t", 1, False, "N", "no", None) == [20] * 4 + [-15] * 3 + [3]
    with pytest.raises(CardError, match="different types"):
        blended(flag, categories("x", {"Y": 1, "maybe": 2}))


def test_other_bins_and_the_reason_for_unseen_values_are_kept():
    unseen = Bin(kind="unseen", points=-40, reason="not recognised")
    first, second = categories("x", {"a": 10}, baseline=10), categories("x", {"b": 20}, baseline=20)
    card = blended(
        first.replace(bins=[first.bins[0], Bin(kind="other", points=4), unseen]),
        second.replace(bins=[second.bins[0], unseen]),
    )
    assert scores(card, "a", "b", "c", None) == [-15, 12, -18, -40]
    reasons = [scoresql.score_one(card, {"x": x}, reasons=1)["reason_1"] for x in ("a", "c", None)]
    assert reasons == ["x", "x", "not recognised"]


def test_codes_with_an_other_bin_blend_with_ranges():
    codes = categories("x", {1.0: 10}, type="number")
    codes = codes.replace(bins=[*codes.bins, Bin(kind="other", points=4)])
    assert scores(blended(codes, ranges("x", [2], [0, 100])), 1, 0, 3, None) == [5, 2, 52, 0]
