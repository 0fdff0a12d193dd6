"""The report and `compare` on a card with exclusions, derived features, segments, overrides and rules."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import assume, given, settings
from sklearn.metrics import roc_auc_score

import scoresql
from scoresql.reporting import tables
from tests.decision_cards import decision_cards_with_rows
from tests.reporting.test_page import Page

SPEC = {
    "model": {"name": "贷款 <card>", "version": "2.1", "owner": "Risk", "purpose": "Ranks applicants."},
    "exclude": ["sex", "late"],
    "exclusions": {"staff": "staff = 1"},
    "derived": {"burden": "amount / income"},
    "holdout": {"column": "month", "start": 9},
    "segments": [{"name": "young", "when": "age < 35"}, {"name": "older"}],
    "features": {"burden": {"cuts": [0.2, 0.4], "use": True}},
    "overrides": [
        {"feature": "burden", "segment": "young", "bin": "[0.4, inf)", "points": -25, "reason": "Prudence"}
    ],
}
POLICY = {
    "bands": [
        {"name": "A", "max_pd": 0.2, "decision": "approve"},
        {"name": "B", "max_pd": 0.3, "decision": "refer"},
        {"name": "C", "decision": "decline"},
    ],
    "rules": [
        {"name": "arrears", "when": "late > 2 -- a comment", "decision": "decline"},
        {"name": "stretched", "when": "burden > 0.5", "decision": "refer"},
    ],
    "outputs": {"credit": "income * 0.3"},
}


@pytest.fixture(scope="module")
def book():
    """From month 13, the young go bad whatever their burden."""
    random, rows = np.random.default_rng(0), 9_000
    frame = pd.DataFrame(
        {
            "month": random.integers(1, 19, rows),
            "age": random.integers(18, 60, rows),
            "amount": random.integers(1, 20, rows) * 1000,
            "income": random.integers(20, 60, rows) * 1000,
            "cards": random.integers(0, 5, rows),
            "late": random.choice([0, 1, 3, np.nan], rows, p=[0.7, 0.2, 0.07, 0.03]),
            "staff": (random.random(rows) < 0.02).astype(int),
            "sex": random.choice(["f", "m"], rows),
        }
    )
    young, burden = frame["age"] < 35, frame["amount"] / frame["income"] - 0.27
    log_odds = (
        1 + 0.7 * ~young - 4 * burden * ~(young & (frame["month"] > 12)) + 0.4 * ~young * (frame["cards"] - 2)
    )
    return frame.assign(bad=(random.random(rows) < 1 / (1 + np.exp(log_odds))).astype(int))


@pytest.fixture(scope="module")
def card(book):
    return scoresql.set_policy(scoresql.train(book.query("month <= 12"), "bad", spec=SPEC), POLICY)


@pytest.fixture(scope="module")
def scored(card, book):
    return book.join(scoresql.score(card, book, points=True)).query("staff == 0")


def test_figures_by_segment_and_rule(card, book, scored, database):
    database.load(pa.Table.from_pandas(book))
    report = scoresql.report(card, "loans", period="month", fairness="sex", db=database.db)
    found, later = report._evidence, scored.query("month > 12")
    assert list(report.samples["sample"]) == ["Development", "Holdout", "Later data"]

    for segment, rows, correlation in zip(
        card.segments, tables.segments(found), found.correlations, strict=True
    ):
        own = later[later["segment"] == segment.name]
        assert (rows[-1]["outcome_count"], rows[-1]["auc"]) == pytest.approx(
            (len(own), roc_auc_score(own["bad"], -own["score"]))
        )
        assert rows[1]["gini"] == pytest.approx(segment.training.holdout.gini, abs=1e-6)
        assert correlation.segment == segment.name
    assert any(
        each.topic == "Separation has fallen in a segment" and "'young'" in each.text
        for each in report.findings
    )
    theirs = scoresql.monitor(card, book.query("month == 18 and staff == 0"), explain=True)
    ours = found.periods[-1].stability.drop(columns="p_value")
    pd.testing.assert_frame_equal(ours, theirs[ours.columns], check_dtype=False, atol=1e-8)

    arrears, stretched = tables.rules(found)
    assert arrears["hits"][-1] == pytest.approx((later["late"] > 2).mean())
    assert arrears["unchecked"] == pytest.approx(later["late"].isna().mean())
    assert arrears["bad_rate"] == pytest.approx(later.query("late > 2")["bad"].mean())
    assert stretched["stricter"] == pytest.approx(later.eval("amount / income > 0.5 and band == 'A'").mean())
    shares = {way: cells[-1]["share"] for way, cells in tables.decisions(found).items()}
    assert shares["Declined by a rule"] == pytest.approx(later.eval("late > 2 and band != 'C'").mean())
    assert shares["Approved"] == pytest.approx((later["decision"] == "approve").mean())
    assert sum(shares.values()) == pytest.approx(1)
    at_the_line = found.cutoffs[found.cutoffs["cutoff"] >= card.approval_edge].iloc[-1]
    assert at_the_line["approval_rate"] == pytest.approx(shares["Approved"])

    fairness = report.fairness["sex"]
    groups = fairness.groups.set_index("group")
    approved = (later["decision"] == "approve").groupby(later["sex"]).mean()
    assert groups["approval_rate"].to_dict() == pytest.approx(approved.to_dict())
    assert fairness.gaps.sum(axis="columns").to_dict() == pytest.approx(groups["score_gap"].to_dict())


@settings(max_examples=3)
@given(decision_cards_with_rows())
def test_any_card_gets_the_segments_and_decisions_that_python_gives(case):
    card, rows, _ = case
    scores = scoresql.score(card, rows)
    assume(scores["score"].notna().any())
    both = pa.concat_tables(rows.append_column("outcome", [[bad] * len(rows)]) for bad in (0, 1))
    report = scoresql.report(card, both, "outcome")
    found = report._evidence
    assert [part.rows / 2 for part in found.counts.parts[: len(card.segments)]] == [
        (scores["segment"] == segment.name).sum() for segment in card.segments
    ]
    if "decision" in scores:
        approved = tables.decisions(found)["Approved"][0]["share"]
        assert approved == pytest.approx((scores["decision"] == "approve").mean())
    assert report.html.count('class="feature"') == len(card.features)


def test_the_page_has_the_record(card, book):
    text, record = Page(scoresql.report(card, book).html).text, card.training
    for words in (
        "贷款 <card> Scorecard report · Version 2.1 · Owner: Risk",
        f"Excluded: staff staff = 1 {record.waterfall.excluded['staff']}",
        "burden amount / income",
        "set by hand: burden (young), burden (older)",
        f"-25 {record.overrides[0].gini_cost:z.4f} {record.overrides[0].holdout_gini_cost:z.4f} Prudence",
        record.segmentation.verdict,
        "credit income * 0.3",
        "Independent validator",
    ):
        assert words in text
    assert "edited after training" not in text


def test_data_that_lacks_a_column_of_the_policy(card, book):
    report = scoresql.report(card, book.drop(columns="late"), fairness="sex")
    assert (
        "lacks 'late'" in {each.topic: each.text for each in report.findings}["The policy was not measured"]
    )
    assert "arrears: decline when" in report.html and "those who score" in report.html


def test_a_random_holdout_after_exclusions(book):
    card = scoresql.train(book, "bad", spec=SPEC | {"holdout": {"share": 0.3}})
    samples = scoresql.report(card, book).samples
    assert list(samples["sample"]) == ["Development", "Holdout"] and not samples["recorded"].any()


@pytest.mark.parametrize("rival", ["column", "card", "card with rules"])
def test_compare_counts_rule_declines_separately(card, book, scored, database, rival):
    own = {"rules": [{"name": "small", "when": "amount < 3000", "decision": "decline"}]}
    challenger = {
        "column": "income",
        "card": card.score_only,
        "card with rules": scoresql.set_policy(card.score_only, own),
    }
    database.load(pa.Table.from_pandas(book))
    result = scoresql.compare(card, challenger[rival], "loans", "bad", db=database.db)
    performance, swaps = result.performance, result.swap_set.set_index("group")["row_count"]
    by_rule = scored["late"] > 2
    by_rivals = scored["amount"] < 3000 if rival == "card with rules" else by_rule

    assert list(performance["approval_rate"]) == pytest.approx([(scored["decision"] == "approve").mean()] * 2)
    assert list(performance["declined_by_rules"]) == pytest.approx([by_rule.mean(), by_rivals.mean()])
    assert swaps["declined by rules"] == (by_rule & by_rivals).sum()
    assert swaps.sum() == pytest.approx(len(scored)) and (swaps["swap-in"] < 1e-6) == (rival == "card")
