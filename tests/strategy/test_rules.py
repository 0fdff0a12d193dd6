"""Rules, decisions, bands by PD and outputs, worked by hand."""

import pickle
from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import scoresql
from scoresql.card.changes import card_changes
from scoresql.card.record import Training
from scoresql.errors import CardError, DataError, OptionError
from tests.cards import LOANS, card_of, categories, ranges
from tests.decision_cards import APPLICANT, DECIDING, POLICY, SEGMENTED

CHILD = {"born": date(2010, 1, 1)}
UNCHECKED = "under age: could not be checked"


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, ("thick", 624, "A", "approve", None, 15000, None)),
        ({"accounts": None}, ("thin", 607, "A", "approve", None, 15000, None)),
        ({"accounts": 1, "amount": 15000}, ("thin", 582, "B", "refer", None, None, "loan_to_income")),
        ({"income": 0}, ("thick", 569, "C", "decline", None, None, "loan_to_income")),
        (CHILD, ("thick", 624, "A", "decline", "under age", None, "K01")),
        ({"born": None}, ("thick", 624, "A", "refer", "under age", None, UNCHECKED)),
        ({"born": None, "income": 0}, ("thick", 569, "C", "decline", "under age", None, UNCHECKED)),
        ({"amount": 40000, "income": 1e6}, ("thick", 624, "A", "refer", "large loan", None, "large loan")),
        (CHILD | {"amount": 40000}, ("thick", 584, "B", "decline", "under age", None, "K01")),
    ],
)
def test_the_strictest_decision_wins_and_missing_data_never_approves(changes, expected):
    result = scoresql.score_one(DECIDING, APPLICANT | changes, reasons=1)
    names = ("segment", "score", "band", "decision", "rule", "credit_limit", "reason_1")
    assert tuple(result[name] for name in names) == expected


def test_the_reasons_of_rules_come_first():
    result = scoresql.score_one(DECIDING, APPLICANT | CHILD | {"amount": 40000}, reasons=4)
    assert [result[f"reason_{n}"] for n in range(1, 5)] == ["K01", "large loan", "loan_to_income", None]
    assert result["reason_1_text"] == "Applicant is under 18"


def test_a_row_with_no_score_is_referred_unless_a_rule_declines_it():
    rule = {"name": "fraud", "when": "fraud", "decision": "decline"}
    card = card_of(ranges("x", [], [5], unseen=None, baseline=9))
    card = scoresql.set_policy(card, {"rules": [rule], "bands": [{"name": "approve"}]})
    rows = pd.DataFrame({"x": [1, None, None], "fraud": [False, False, True]})
    result = scoresql.score(card, rows, reasons=1).fillna({"reason_1": ""})
    assert result["decision"].tolist() == ["approve", "refer", "decline"]
    assert result["reason_1"].tolist() == ["x", "", "fraud"]


def test_a_row_has_the_points_and_unseen_values_of_its_own_segment_only():
    result = scoresql.score_one(DECIDING, APPLICANT | {"home": "boat"}, points=True)
    assert (result["home_points"], result["accounts_points"], result["n_unseen"]) == (None, 9, 0)


@pytest.mark.parametrize("max_pd", [0.001, 0.02, 1 / 51, 0.5, 0.9])
def test_a_band_by_pd_starts_at_the_lowest_score_within_it(max_pd):
    card = scoresql.set_policy(
        LOANS, {"bands": [{"name": "rest", "max_pd": 1}, {"name": "A", "max_pd": max_pd}]}
    )
    at, below = (1 / (1 + 50 * 2 ** ((card.bands[0].lower - step - 600) / 20)) for step in (0, 1))
    assert at <= max_pd < below


def test_a_declined_applicant_learns_what_would_have_reached_the_cut_off():
    declined = APPLICANT | {"amount": 29000, "accounts": 1}
    result = scoresql.score_one(DECIDING, declined, explain=True)
    assert (result["score"], result["points_missing"]) == (552, 28)
    assert result["alternatives"] == [
        {"feature": "loan_to_income", "bin": "[0.2, 0.5)", "score": 582},
        {"feature": "loan_to_income", "bin": "(-inf, 0.2)", "score": 607},
    ]
    assert scoresql.score_one(DECIDING, APPLICANT, explain=True)["alternatives"] == []
    with pytest.raises(CardError, match="no cut-off"):
        scoresql.score_one(SEGMENTED, APPLICANT, explain=True)


def test_reasons_go_only_to_the_decisions_and_bands_that_are_named():
    rows = pd.DataFrame([APPLICANT | each for each in ({"accounts": 5}, CHILD, {"amount": 25000})])
    for names, expected in [("decline", [0, 1, 0]), (["A"], [1, 1, 0]), (["decline", "B"], [0, 1, 1])]:
        assert (
            scoresql.score(DECIDING, rows, reasons=1, reasons_for=names)["reason_1"].notna().tolist()
            == expected
        )
    with pytest.raises(OptionError, match="Did you mean 'decline'"):
        scoresql.to_sql(DECIDING, "duckdb", "t", reasons=1, reasons_for="declined")
    with pytest.raises(OptionError, match="Ask for some"):
        scoresql.to_sql(DECIDING, "duckdb", "t", reasons_for="decline")


def test_what_a_policy_leaves_out_stays_and_unused_columns_go():
    moved = scoresql.set_cutoff(DECIDING, 575, "B")
    assert (moved.policy.rules, moved.bands[0]) == (DECIDING.policy.rules, DECIDING.bands[0])
    assert card_changes(DECIDING, moved) == [
        "Band B: from 580, refer, rate 0.12 -> from 575, refer, rate 0.12"
    ]
    without = scoresql.set_policy(DECIDING, {"rules": []})
    assert ("born" in without.needs, "born" in without.inputs, without.reasons.wording) == (False, False, {})


def test_a_rule_is_checked_against_the_development_data():
    record = Training(target="bad", columns={"region": "text"}, spec={"derived": {"half": "age / 2"}})
    card = LOANS.replace(training=record)

    def policy(when, **others):
        return {"rules": [{"name": "r", "when": when, "decision": "decline"}], **others}

    assert scoresql.set_policy(card, policy("half < 9 AND REGION = 'x'")).derived == {"half": "age / 2"}
    with pytest.raises(OptionError, match=r"no column 'fraud'.*\[inputs\]"):
        scoresql.set_policy(card, policy("fraud"))
    with pytest.raises(OptionError, match="region is text"):
        scoresql.set_policy(card, policy("region + 1 > 2"))
    assert "fraud" in scoresql.set_policy(card, policy("fraud", inputs={"fraud": "boolean"})).needs
    assert "fraud" in scoresql.set_policy(card, policy("fraud"), pd.DataFrame({"fraud": [True]})).needs


@pytest.mark.parametrize(
    ("policy", "problem"),
    [
        (
            {"bands": [{"name": "A", "from": 600, "decision": "approve"}, {"name": "B"}]},
            "'B' needs a decision",
        ),
        ({"bands": [{"name": "decline", "from": 600}, {"name": "approve"}]}, "a stricter decision"),
        ({"bands": [{"name": "A", "from": 600, "max_pd": 0.1}, {"name": "B"}]}, "both `from` and `max_pd`"),
        (
            {"bands": [{"name": "A", "max_pd": 0.02}, {"name": "B", "max_pd": 0.0201}]},
            "No score has a PD between",
        ),
        ({"rules": POLICY["rules"] * 2}, "two rules have the same name"),
        ({"rules": [{"name": "home", "when": "amount > 1", "decision": "refer"}]}, "share the reason code"),
        ({"rules": [{"name": "r", "when": "amount", "decision": "refer"}]}, "true or false is needed"),
        ({"outputs": {"band": "1"}}, "name of another result column"),
        ({"outputs": {"x": "CASE decision WHEN 'declined' THEN 0 ELSE 5000 END"}}, "Did you mean 'decline'"),
        ({"outputs": {"x": "band IN ('A', 'b')"}}, "no band 'b'"),
        ({"outputs": {"x": "fraud = 'Y'"}}, "does not know what 'fraud' holds"),
        ({"outputs": {"x": "opened > closed"}}, "does not know what 'opened' holds"),
        ({"outputs": {"day": "born"}}, "cannot be a date"),
        ({"derived": {"loan_to_income": "amount"}}, "cannot define it again"),
    ],
)
def test_a_policy_that_makes_no_sense_is_refused(policy, problem):
    with pytest.raises(OptionError, match=problem):
        scoresql.set_policy(DECIDING, policy)


def test_every_part_of_the_decision_is_in_the_fingerprint_and_the_file(tmp_path):
    DECIDING.save(path := tmp_path / "card.json")
    scoresql.score_one(DECIDING, APPLICANT)
    assert scoresql.load(path) == pickle.loads(pickle.dumps(DECIDING)) == DECIDING
    for old, new in [
        ("amount / income", "amount * income"),
        ("< 3", "< 4"),
        ("< 18", "< 21"),
        ("* 0.3", "* 0.4"),
    ]:
        path.write_text(DECIDING.to_json().replace(old, new))
        with pytest.raises(CardError, match="fingerprint"):
            scoresql.load(path)


def declining(card, when, data=None, **others):
    rule = {"name": "a\\\nb", "when": when, "decision": "decline"}
    return scoresql.set_policy(card, {"rules": [rule], **others}, data)


@pytest.mark.parametrize("when", ["fraud", "fraud = 'Y'", "COALESCE(fraud, NULL, FALSE) OR fraud = 1"])
@pytest.mark.parametrize("known_from", ["feature", "data"])
def test_a_rule_on_y_and_n_fires_on_every_spelling_of_the_flag(when, known_from):
    if known_from == "feature":
        card = declining(card_of(categories("fraud", {"Y": 0, "N": 1}, match="normalised")), when)
    else:
        card = declining(card_of(ranges("k", [], [0])), when, pd.DataFrame({"fraud": ["Y", "N"]}))
    for value, decision in [
        (True, "decline"),
        (1, "decline"),
        ("yes", "decline"),
        ("n", "approve"),
        ("NA", "refer"),
    ]:
        rows = pd.DataFrame({"fraud": [value], "k": 0})
        assert scoresql.score(card, rows)["decision"][0] == decision
        assert scoresql.score_one(card, {"fraud": value, "k": 0})["decision"] == decision
    assert scoresql.verify(card, rows).ok


def test_text_dates_in_a_table_are_read_unless_a_cast_would_lose_their_zone(postgres):
    card = declining(card_of(ranges("k", [], [0])), "d < '2026-04-03'")
    postgres.load(pa.table({"k": [0, 0], "d": ["2026-04-02", "2026-04-03 01:00:00+00"]}))
    assert scoresql.score(card, "loans", db=postgres.db)["decision"].tolist() == ["decline", "approve"]
    assert scoresql.verify(card, "loans", db=postgres.db).ok
    postgres.load(pa.table({"k": [0], "d": ["2026-04-03T01:00:00+05:30"]}))
    with pytest.raises(DataError, match="time in UTC"):
        scoresql.to_sql(card, "postgres", "loans", db=postgres.db)


def test_infinite_dates_are_missing(database):
    card = declining(card_of(ranges("k", [], [0])), "AGE_IN_YEARS(d, t) < 18")
    database.load(pa.table({"k": [0], "d": [date(2000, 1, 1)], "t": [datetime(2026, 1, 1, tzinfo=UTC)]}))
    database.execute("INSERT INTO loans VALUES (0, '-infinity', '2026-01-01'), (0, '2000-01-01', 'infinity')")
    assert scoresql.score(card, "loans", db=database.db)["decision"].tolist() == ["approve", "refer", "refer"]
    assert scoresql.verify(card, "loans", db=database.db).ok


def test_an_output_cannot_put_an_applicants_formula_in_a_csv_file(tmp_path):
    card = scoresql.set_policy(LOANS, {"outputs": {"lives": "home"}})
    rows = pd.DataFrame({"age": 30, "ratio": 1.0, "home": ["=cmd()", "own", None]})
    scoresql.write_scores(card, rows, output=tmp_path / "scores.csv")
    assert pd.read_csv(tmp_path / "scores.csv")["lives"].fillna("").tolist() == ["'=cmd()", "own", ""]


def test_a_function_is_refused_over_a_column_that_needs_converting(duck):
    duck.load(pa.table({"k": [0], "zip": [90210.0]}))
    with pytest.raises(OptionError, match="'zip' must first be converted"):
        scoresql.to_sql(
            declining(card_of(ranges("k", [], [0])), "zip = '90210'"),
            "duckdb",
            "loans",
            form="function",
            db=duck.db,
        )


def test_training_records_flags_and_percentages_for_the_rules_that_come_later():
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"age": random.integers(18, 70, 3000), "own": random.choice(["Y", "N"], 3000)})
    rows = rows.assign(fraud=random.choice(["Y", "N"], 3000), used="45.5%")
    rows["bad"] = random.random(3000) < 0.1 + 0.3 * ((rows["age"] < 40) == (rows["own"] == "Y"))
    card = scoresql.train(rows, "bad", spec={"features": {"both": {"cross": ["age", "own"], "use": True}}})
    assert card.training.development.mean_pd == pytest.approx(
        scoresql.score(card, rows)["pd"].mean(), abs=1e-6
    )
    card = declining(card, "fraud = 'Y' OR used > 90")
    usual = {"age": 30, "own": "Y", "fraud": "N", "used": "1%"}
    assert scoresql.score_one(card, usual | {"own": True}) == scoresql.score_one(card, usual)
    decisions = [
        scoresql.score_one(card, usual | each)["decision"] for each in ({}, {"fraud": 1}, {"used": "95%"})
    ]
    assert decisions == ["approve", "decline", "decline"]
