"""Rows with no outcome count as the card expects them to, wherever a bad rate is promised."""

import numpy as np
import pytest

import scoresql
from tests.training.books import book

APPLICANTS = book(12_000)
REJECTED = (APPLICANTS["income"] < 33_000) & (np.random.default_rng(1).random(len(APPLICANTS)) < 0.8)
DATA = APPLICANTS.assign(bad=APPLICANTS["bad"].mask(REJECTED))


def trained(method="fuzzy"):
    return scoresql.train(DATA, "bad", spec={"rejects": {"method": method, "extra_risk": 3}})


def test_a_cut_off_promises_what_the_card_expects():
    card = trained()
    scores, table = scoresql.score(card, DATA), scoresql.cutoffs(card, DATA, "bad", max_bad_rate=0.2)
    (chosen,) = table[table["chosen"]].to_dict("records")
    approved = scores["score"] >= chosen["cutoff"]
    assert chosen["bad_rate"] == pytest.approx(scores["pd"][approved].mean(), abs=0.01)
    assert chosen["known_bad_rate"] == pytest.approx(DATA["bad"][approved].mean())
    assert chosen["known_bad_rate"] < chosen["bad_rate"] - 0.03
    assert chosen["inferred_share"] == pytest.approx(REJECTED[approved].mean())
    assert table["bad_rate"].iloc[-1] == pytest.approx(card.training.rejects.overall_bad_rate, abs=0.005)


def test_with_no_inference_hidden_outcomes_are_recovered_from_the_score():
    card = scoresql.train(DATA, "bad")
    last = scoresql.cutoffs(card, DATA, "bad").iloc[-1]
    assert last["bad_rate"] == pytest.approx(APPLICANTS["bad"].mean(), abs=0.01)
    assert last["known_bad_rate"] < APPLICANTS["bad"].mean() - 0.02
    assert "known_bad_rate" not in scoresql.cutoffs(card, APPLICANTS, "bad")


def test_a_comparison_infers_as_cut_offs_do():
    card = trained()
    result = scoresql.compare(card, scoresql.train(DATA, "bad"), DATA, "bad", approval_rate=0.8)
    champion, table = result.performance.iloc[0], scoresql.cutoffs(card, DATA, "bad").set_index("cutoff")
    assert champion["bad_rate"] == pytest.approx(table["bad_rate"][champion["cutoff"]], abs=0.003)
    assert champion["known_bad_rate"] == pytest.approx(table["known_bad_rate"][champion["cutoff"]])
    groups = result.swap_set.dropna(subset="bad_rate")
    assert groups["share"] @ groups["bad_rate"] == pytest.approx(table["bad_rate"].iloc[-1], abs=0.005)


@pytest.mark.parametrize("method", ["fuzzy", "parcelling", "reweighting", "hard_cutoff"])
@pytest.mark.parametrize("rows", [DATA, DATA[~REJECTED]], ids=["all applicants", "accepts"])
def test_the_report_and_recalibration_keep_the_inference(method, rows):
    card = trained(method)
    assert not [each for each in scoresql.report(card, rows).findings if each.topic.startswith("PD is")]
    assert scoresql.rescale(card, data=rows, target="bad").base_points == card.base_points


def test_a_real_change_in_risk_is_still_found_and_applied():
    card, worse = scoresql.rescale(trained(), pdo=40), DATA.assign(w=np.where(DATA["bad"] == 1, 2, 1))
    assert "PD is too low" in [each.topic for each in scoresql.report(card, worse, weight="w").findings]
    moved = scoresql.rescale(card, data=worse, target="bad", weight="w")
    assert moved.base_points - card.base_points == pytest.approx(-40, abs=8)
    assert "Known bad rate" in scoresql.report(moved, DATA).html
