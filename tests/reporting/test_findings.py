import dataclasses

import numpy as np
import pytest

import scoresql
from scoresql.errors import DataError
from scoresql.reporting import tables
from scoresql.reporting.findings import _age_rule, find
from tests.cards import card_of, categories, ranges


def findings(card, rows, **options):
    return {each.topic: each for each in scoresql.report(card, rows, "bad", **options).findings}


def test_a_sound_card_has_none(card, loans):
    assert findings(card, loans, period="month", age="AGE") == {}


def test_a_reversed_target(card, loans):
    assert list(findings(card, loans, bad_value=0)) == ["The target looks reversed"]
    flipped = loans.assign(bad=1 - loans["bad"]).drop(columns="id")
    assert (
        "usually the fewer"
        in findings(scoresql.train(flipped, "bad"), flipped)["The target looks reversed"].text
    )


def test_weak_separation_and_bunched_scores(card, loans):
    assert "Weak separation" in findings(card, loans.assign(bad=loans["bad"].to_numpy()[::-1]))
    narrow = card_of(ranges("ratio", np.arange(1, 10) / 50, range(10)), base_points=550, scale=card.scale)
    assert "do not even double" in findings(narrow, loans)["Scores are bunched"].text
    tied = card_of(ranges("ratio", [0.15], [40, 0]))
    assert "score exactly 40" in findings(tied, loans)["Scores are bunched"].text


def test_leakage_names_the_feature(card, loans):
    leaky = card.replace(features=[*card.features, categories("in arrears", {"yes": -99, "no": 9})])
    rows = loans.assign(**{"in arrears": np.where(loans["bad"], "yes", "no")})
    assert "'in arrears' alone has a Gini of 1.00" in findings(leaky, rows)["Possible leakage"].text


def test_calibration(card, loans):
    assert "PD is too low" in findings(card.replace(base_points=570), loans)
    assert "PD is too high" in findings(card.replace(base_points=530), loans)


def test_drift_names_the_period_and_the_feature(card, loans):
    moved = (loans["month"] == 202603) & (loans.index % 4 > 0)
    text = findings(card, loans.assign(ratio=loans["ratio"].mask(moved, 0.15)), period="month")["Drift"].text
    assert "in 202603" in text and "'ratio' drives it: [0.1, inf) grew from 50% to" in text


def test_drift_follows_ready_made_periods_in_order_of_time(card, loans):
    month = loans["month"].map({202601: "2026-9", 202602: "2026-10", 202603: "2026-11"})
    rows = loans.assign(month=month, ratio=loans["ratio"].mask(month != "2026-10", 0.15))
    assert "in 2026-11, the last of 2" in findings(card, rows, period="month", every="value")["Drift"].text
    with pytest.raises(DataError, match="cannot be put in order"):
        findings(card, rows.assign(month="Sep-" + month), period="month", every="value")


def test_drift_that_has_passed_ranks_below_a_fault_of_today(card, loans):
    rows = loans.assign(ratio=loans["ratio"].mask((loans["month"] == 202601) & (loans.index % 2 > 0), 0.15))
    found = findings(scoresql.set_baseline(card.replace(base_points=570), loans), rows, period="month")
    assert [(topic, each.severity) for topic, each in found.items()][0] == ("PD is too low", "high")
    assert found["Earlier drift"].severity == "low" and "in 202601" in found["Earlier drift"].text


def test_bins_that_have_changed_rank(card, loans):
    rows = loans.assign(home=loans["home"].replace({"own": "rent", "rent": "own", "it's": "own"}))
    report = scoresql.report(card, rows, "bad", period="month")
    assert (
        "For 'home', own gets more points"
        in {e.topic: e.text for e in report.findings}["Bins have changed rank"]
    )
    assert report.html.count("▲") > scoresql.report(card, loans, "bad", period="month").html.count("▲") == 1


def test_unseen_values_and_rows_with_no_score(card, loans):
    rows = loans.assign(home=loans["home"].mask(loans.index % 20 == 0, "tent"))
    assert "'home' on 5.0% of rows" in findings(card, rows)["Unseen values"].text
    strict = card_of(
        card.features[0], categories("home", {"own": 9, ("rent", "it's"): 0}, missing=0, unseen=None)
    )
    assert "5.00% of rows have a value of 'home'" in findings(strict, rows)["Rows with no score"].text


def test_points_that_turn_and_the_age_rule(loans):
    found = findings(card_of(ranges("age", [25, 35], [0, 9, 5])), loans, age="age")
    assert "'age'" in found["Points are not monotone"].text
    assert "5 points for 'age', in [35, inf), while younger ones get 9, in [25, 35)" in found["Age"].text


@pytest.mark.parametrize(
    ("feature", "breaks"),
    [
        (ranges("age", [30, 62], [0, 9, 9]), False),
        (ranges("age", [30, 62], [0, 9, 8]), True),
        (ranges("age", [30, 62], [9, 0, 9]), False),
        (ranges("age", [30, 62], [9, 0, 9], closed="right"), True),
        (ranges("age", [30, 63], [9, 0, 9]), True),
        (ranges("age", [30, 70], [0, 5, 9]), False),
        (ranges("age", [62, 80], [5, 9, 4]), True),
        (ranges("age", [30], [0, 5], missing=9, special={-9: 9, 999: -9}), False),
        (ranges("age", [30], [0, 5], special={65: 4}), True),
        (categories("age", {tuple(range(18, 60)): 10}, unseen=-5, type="number"), True),
        (categories("age", {tuple(range(18, 60)): 10}, unseen=10, type="number"), False),
    ],
)
def test_the_age_rule(feature, breaks):
    assert bool(list(_age_rule(feature))) == breaks


def test_a_mismatch_between_sql_and_python_comes_first(card, loans):
    evidence = scoresql.report(card.replace(base_points=570), loans, "bad")._evidence
    failed = dataclasses.replace(evidence.verification, differing_rows=3)
    assert find(dataclasses.replace(evidence, verification=failed), [])[0].topic == "SQL differs from Python"


def test_only_periods_in_which_the_named_feature_moved_are_counted(card, loans):
    card = card.replace(
        features=[f.replace(bins=[b.replace(points=0) for b in f.bins]) for f in card.features]
    )
    rows = loans.assign(
        ratio=loans["ratio"].mask(loans["month"] == 202603, 0.15),
        home=loans["home"].mask(loans["month"] == 202601, "own"),
    )
    text = findings(scoresql.set_baseline(card, loans), rows, period="month")["Drift"].text
    assert "'ratio'" in text and "in 202603:" in text


def test_a_feature_that_leaves_every_row_unscored_is_named(card, loans):
    strict = card_of(
        card.features[0], categories("home", {"Owner": 9, "Tenant": 0}, missing=None, unseen=None)
    )
    with pytest.raises(DataError, match="no points for the value of 'home' on 6,000 of 6,000"):
        scoresql.report(strict, loans, "bad")


def test_a_rule_that_hits_one_row_has_no_bad_rate(card, loans):
    rules = [{"name": "one", "when": f"ratio >= {loans['ratio'].nlargest(2).mean()}", "decision": "decline"}]
    rules += [{"name": "many", "when": "ratio < 0.01", "decision": "refer"}]
    evidence = scoresql.report(scoresql.set_policy(card, {"rules": rules}), loans, "bad")._evidence
    assert [np.isnan(each["bad_rate"]) for each in tables.rules(evidence)] == [True, False]
    assert np.isnan(tables.decisions(evidence)["Declined by a rule"][0]["bad_rate"])
