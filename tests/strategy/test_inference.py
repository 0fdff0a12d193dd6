"""Rows with no outcome count as the card expects them to, wherever a bad rate is promised."""

import numpy as np
import pandas as pd
import pytest

import scoresql
from scoresql.errors import CardError, DataError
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


@pytest.mark.parametrize("method", ["fuzzy", "parcelling", "reweighting", "hard_cutoff"])
def test_approved_rejects_are_riskier_than_approved_accepts(method):
    table = scoresql.cutoffs(trained(method), DATA, "bad").query("approval_rate > 0.3")
    assert (table["bad_rate"] > table["known_bad_rate"]).all()


@pytest.mark.parametrize("how", ["column", "third value"])
def test_accepts_with_no_outcome_yet_are_not_taken_for_rejects(how):
    open_loans = ~REJECTED & (np.arange(len(DATA)) % 5 < 2)
    rules, status = {"method": "fuzzy", "extra_risk": 3}, DATA["bad"].map({0: "paid", 1: "default"})
    if how == "column":
        rows, rules["accepted"] = DATA.assign(bad=status.mask(open_loans), accepted=~REJECTED), "accepted"
    else:
        rows = DATA.assign(bad=status.mask(open_loans, "current"))
    card = scoresql.train(rows, "bad", spec={"rejects": rules}, bad_value="default", good_value="paid")
    last = scoresql.cutoffs(card, rows[~REJECTED], "bad").iloc[-1]
    assert last["inferred_share"] == pytest.approx(0.4, abs=0.01)
    assert last["bad_rate"] == pytest.approx(last["known_bad_rate"], abs=0.005)


def test_a_blend_keeps_the_inference_and_the_weight():
    rows = DATA.assign(w=np.where(DATA["bad"] == 0, 3, 1))
    card = scoresql.train(rows, "bad", "w", spec={"rejects": {"method": "fuzzy", "extra_risk": 3}})
    blend = scoresql.rescale(scoresql.blend([card, card]), pdo=20)
    pd.testing.assert_frame_equal(*(scoresql.cutoffs(each, rows, "bad") for each in (card, blend)), atol=1e-5)
    assert not [each for each in scoresql.report(blend, rows).findings if each.topic.startswith("PD is")]
    with pytest.raises(CardError, match="no spec"):
        scoresql.to_spec(blend)


def test_oversampled_development_data_is_weighted_as_in_training():
    card = scoresql.train(APPLICANTS, "bad", spec={"sample": {"bad_rate": 0.02}})
    assert scoresql.cutoffs(card, APPLICANTS, "bad")["bad_rate"].iloc[-1] == pytest.approx(0.02)
    assert abs(scoresql.rescale(card, data=APPLICANTS, target="bad").base_points - card.base_points) <= 1
    assert scoresql.set_baseline(card, APPLICANTS, "bad").features[0].counts == pytest.approx(
        card.features[0].counts, abs=0.01
    )
    assert not {"PD is too low", "Drift"} & {
        each.topic for each in scoresql.report(card, APPLICANTS).findings
    }
    for rows, weight in ((APPLICANTS[1:], None), (APPLICANTS, "")):
        table = scoresql.cutoffs(card, rows, "bad", weight=weight)
        assert table["bad_rate"].iloc[-1] == pytest.approx(rows["bad"].mean())


@pytest.mark.parametrize("task", [scoresql.cutoffs, scoresql.set_baseline, scoresql.rescale])
def test_no_decision_rests_on_scores_that_rise_with_risk(task):
    with pytest.raises(DataError, match="a higher score is riskier"):
        task(trained(), data=APPLICANTS.assign(bad=1 - APPLICANTS["bad"]), target="bad")


def test_a_real_change_in_risk_is_still_found_and_applied():
    card, worse = scoresql.rescale(trained(), pdo=40), DATA.assign(w=np.where(DATA["bad"] == 1, 2, 1))
    assert "PD is too low" in [each.topic for each in scoresql.report(card, worse, weight="w").findings]
    moved = scoresql.rescale(card, data=worse, target="bad", weight="w")
    assert moved.base_points - card.base_points == pytest.approx(-40, abs=8)
    assert "Known bad rate" in scoresql.report(moved, DATA).html
