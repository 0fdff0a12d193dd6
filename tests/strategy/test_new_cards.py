"""Rescaled and blended cards."""

import math
import sys

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scoresql
from scoresql.card import Scale
from scoresql.card.points import scaled_card
from scoresql.codegen.writer import Writer
from scoresql.errors import CardError, OptionError
from scoresql.support.cells import normalised
from scoresql.verification.probes import make_probes
from tests.cards import LOANS, card_of, categories, features, ranges


def log_odds(card, rows):
    return card.scale.log_odds(scoresql.score(card, rows)["score"].astype(float).to_numpy())


def test_rescaling_starts_from_the_unrounded_model(card, book):
    coarse = scoresql.rescale(card, pdo=2)
    assert scoresql.rescale(coarse, pdo=20).features == card.features
    wide = scoresql.rescale(card, points=660, odds=30, pdo=40)
    assert (
        wide.features
        == scoresql.train(book, "bad", spec={"scale": {"points": 660, "odds": 30, "pdo": 40}}).features
    )


def test_the_spec_follows_the_scale(card, book):
    wide = scoresql.rescale(card, score_range=(300, 850))
    assert scoresql.train(book, spec=wide.training.spec).fingerprint == wide.fingerprint


def test_bands_keep_their_odds(card):
    wide = scoresql.rescale(scoresql.set_cutoff(card, 580), points=500, odds=25, pdo=50)
    assert wide.policy.bands[0].lower == 500


@settings(max_examples=30)
@given(st.integers(-100, 500), st.integers(30, 1000))
def test_a_range_holds_every_score(card, low, width):
    lowest, highest = scoresql.rescale(card, score_range=(low, low + width)).score_range
    assert lowest == low
    assert low + width - 1 <= highest <= low + width


def test_break_even_odds_sit_at_the_chosen_score(card):
    scale = scoresql.rescale(card, cost_ratio=20, points=500).scale
    assert (math.exp(scale.log_odds(500)), scale.pdo) == (pytest.approx(20), 20)


@pytest.mark.parametrize("kept", [["housing", "channel", "bad"], None])
@pytest.mark.parametrize("scale", [{"score_range": (300, 850)}, {"pdo": 33}, {"points": 0, "pdo": 15}])
def test_the_monitoring_baseline_moves_along(book, kept, scale):
    new = scoresql.rescale(scoresql.train(book.select(kept or book.column_names), "bad"), **scale)
    stability = scoresql.monitor(new, book).set_index("feature")
    assert stability["psi"]["(score)"] < 0.01
    assert stability["points_shift"]["(score)"] == pytest.approx(0, abs=1e-6)


def test_recalibrating_meets_the_recent_bad_rate(card, book):
    recent = pa.concat_tables([book, *[book.filter(book["bad"].to_numpy() == 1)] * 2])
    new = scoresql.rescale(scoresql.set_cutoff(card, 570), data=recent, target="bad")
    assert scoresql.score(new, recent)["pd"].mean() == pytest.approx(
        recent["bad"].to_numpy().mean(), rel=0.02
    )
    assert new.features == card.features
    assert new.policy.bands[0].lower == 570


def test_a_spread_base_stays_spread_and_reasons_keep_their_order(card, book):
    spread = scaled_card(card.features, card.intercept, card.scale, spread=True)
    near = scoresql.set_policy(spread, {"reasons": {"baseline": "cutoff", "cutoff": 570}}, book)
    wide = scoresql.rescale(near, pdo=40)
    assert wide.base_points == 0
    before, after = (scoresql.score(each, book, reasons=1)["reason_1"].fillna("") for each in (near, wide))
    assert (before == after).mean() > 0.85


def test_edited_points_win_over_the_unrounded_model(card):
    assert (
        scoresql.rescale(card.replace(base_points=card.base_points + 7)).base_points == card.base_points + 7
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pdo": 0}, "greater than 0"),
        ({"score_range": (850, 300)}, "lower end first"),
        ({"score_range": (0, 1), "pdo": 2}, "whole scale"),
        ({"cost_ratio": 20}, "--points"),
    ],
)
def test_a_scale_that_makes_no_sense(options, message):
    with pytest.raises(OptionError, match=message):
        scoresql.rescale(LOANS, **options)


def test_a_card_with_no_scale_has_no_odds_to_move():
    with pytest.raises(CardError, match="no scale"):
        scoresql.rescale(LOANS.replace(scale=None), pdo=40)


@st.composite
def cards_sharing_a_column(draw):
    points = st.integers(-50, 50)
    each = features("x", points).filter(lambda feature: feature.bins[-1].points is not None)
    # No double follows the largest, so such a cut cannot change its closed side, and the blend is refused.
    each = each.filter(lambda feature: sys.float_info.max not in feature.cuts)
    first = draw(each)
    second = draw(each.filter(lambda feature: feature.type == first.type))
    other = ranges("y", [1], [3, -8], baseline=0)
    return card_of(first, other, base_points=600, scale=Scale()), card_of(
        second, scale=Scale(points=0, odds=1, pdo=35)
    )


def parts_spellings(feature):
    bins = {(normalised(text), index) for text, index in feature.value_indexes.items()}
    return len(bins) > len(dict(bins))


@settings(max_examples=80)
@given(cards_sharing_a_column(), st.floats(0.05, 0.95))
def test_a_blend_is_the_weighted_mean_of_log_odds(cards, share):
    try:
        blended = scoresql.blend(cards, [share, 1 - share], decimals=6)
    except CardError as error:
        assert "spellings of one value" in str(error)
        assert any(parts_spellings(card.features[0]) for card in cards)
        return
    values = [
        cell
        for card in cards
        for cell in make_probes(card, "DOUBLE", Writer("duckdb")).columns()["x"].to_pylist()
    ]
    if cards[0].features[0].match != cards[1].features[0].match:
        # One feature cannot follow both rules for the spellings that no card lists.
        values = [None, *(value for card in cards for value in card.features[0].value_indexes)]
    rows = pa.table({"x": values, "y": np.arange(len(values)) % 3})
    expected = share * log_odds(cards[0], rows) + (1 - share) * log_odds(cards[1], rows)
    assert log_odds(blended, rows) == pytest.approx(expected, abs=1e-6)


def test_a_blend_is_an_ordinary_card(database, book, tmp_path):
    first = scoresql.train(book.select(["age", "housing", "utilisation", "bad"])[:3000], "bad")
    second = scoresql.train(book.drop_columns("age")[3000:], "bad", spec={"scale": {"pdo": 50}})
    assert "utilisation" in first.feature_names & second.feature_names
    scoresql.set_baseline(scoresql.blend([first, second], [2, 1]), book).save(tmp_path / "blend.json")
    blended = scoresql.load(tmp_path / "blend.json")
    database.load(book)
    assert scoresql.verify(blended, "loans", db=database.db).ok
    assert scoresql.monitor(blended, "loans", db=database.db)["psi"].max() < 1e-9
    assert set(scoresql.score(blended, book, reasons=1)["reason_1"].dropna()) >= {"age", "utilisation"}


@pytest.mark.parametrize("weights", [[1], [1, -1], [0, 0], [1, math.nan]])
def test_weights_that_make_no_sense(weights):
    with pytest.raises(OptionError, match="weight"):
        scoresql.blend([LOANS, LOANS], weights)


def test_cards_that_cannot_be_one():
    with pytest.raises(CardError, match="different types"):
        scoresql.blend([LOANS, card_of(categories("AGE", {"old": 1}), scale=Scale())])
    with pytest.raises(CardError, match="no score"):
        scoresql.blend([LOANS, card_of(categories("home", {"own": 1}, unseen=None), scale=Scale())])
