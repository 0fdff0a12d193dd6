"""What is made from, and measured of, a card with exclusions, derived features, segments and rules."""

import logging
import random

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

import scoresql
from scoresql.card.edits import was_edited
from scoresql.errors import CardError, DataError
from scoresql.estimator import ScorecardClassifier
from tests.cards import LOANS
from tests.decision_cards import DECIDING, random_card
from tests.lending import POLICY, SPEC, deciding_card, lending

ROWS, LATER = lending(), lending(1500, 2026)
NO_STAFF = LATER.filter(pa.compute.field("staff") == "N")


@pytest.fixture
def card():
    return deciding_card()


def test_the_development_data_agrees_with_the_record(card, database, tmp_path):
    pyarrow.csv.write_csv(ROWS, path := tmp_path / "loans.csv")
    database.load(ROWS)
    recorded = card.training.development
    for data, db in ((path, None), ("loans", database.db)):
        found = scoresql.performance(card, data, "bad", db=db).iloc[0]
        assert (found["row_count"], found["auc"]) == (recorded.rows, pytest.approx(recorded.auc, abs=1e-6))


def test_every_measure_of_outcomes_leaves_the_same_rows_out(card):
    recorded = card.training.development
    assert scoresql.cutoffs(card.score_only, ROWS, "bad")["approved"].max() == recorded.rows
    assert scoresql.compare(card, "age", ROWS, "bad").swap_set["row_count"].sum() == pytest.approx(
        recorded.rows
    )
    again = scoresql.set_baseline(card, ROWS, "bad")
    assert [part.score_baseline for part in (again, *again.parts)] == [
        part.score_baseline for part in (card, *card.parts)
    ]
    assert (again.fingerprint, again.policy) == (card.fingerprint, card.policy)


def test_the_development_window_does_not_hide_later_data(card, caplog):
    caplog.set_level(logging.INFO)
    assert scoresql.performance(card, LATER, "bad")["row_count"][0] == len(NO_STAFF)
    assert f"Leaving out {len(LATER) - len(NO_STAFF)} rows" in caplog.text
    assert scoresql.performance(card, LATER.drop_columns("staff"), "bad")["row_count"][0] == len(LATER)
    printed = scoresql.performance_sql(card, "duckdb", "loans", "bad")
    with duckdb.connect() as db:
        db.register("loans", LATER.drop_columns("fraud"))
        assert db.sql(printed).fetchall()[0][0] == len(NO_STAFF)
        db.register("loans", LATER.drop_columns("staff"))
        assert db.sql(scoresql.performance_sql(card, "duckdb", "loans", "bad", db=db)).fetchall()[0][
            0
        ] == len(LATER)


@pytest.mark.parametrize(
    "exclusion",
    ["purpose IS NULL OR purpose = 'car'", "AGE_IN_YEARS(opened_on, applied_on) < 3", "loan_to_income > 1"],
)
def test_exclusions_read_a_text_file_as_training_did(tmp_path, exclusion):
    pyarrow.csv.write_csv(ROWS, path := tmp_path / "loans.csv")
    spec = {
        "include": ["age"],
        "exclusions": {"x": exclusion},
        "derived": {"loan_to_income": "amount / income"},
    }
    card = scoresql.train(path, "bad", spec=spec | {"features": {"loan_to_income": {"use": False}}})
    pyarrow.csv.write_csv(pa.concat_tables([ROWS, ROWS]), path)
    assert (
        scoresql.performance(card, path, "bad")["row_count"][0] == 2 * card.training.development.rows < 8000
    )


def test_psi_is_measured_on_every_row(card):
    bins = scoresql.monitor(card, LATER, bins=True, target="bad").query("feature == '(score)'")
    assert (bins["row_count"].sum(), bins["outcome_count"].sum()) == (len(LATER), len(NO_STAFF))


def test_the_score_needs_no_column_that_only_a_rule_reads(card):
    rows = LATER.drop_columns("fraud").append_column("stored", [scoresql.score(card, LATER)["score"]])
    checks = scoresql.run_checks(
        card, rows, "applied_on", every="year", target="bad", bands=True, stored="stored"
    )
    assert checks.ok
    assert list(checks.bands["band"]) == ["A", "B", "C"]
    assert scoresql.rescale(card, data=rows, target="bad").policy == card.policy
    assert scoresql.set_baseline(card, rows).policy == card.policy
    assert scoresql.woe(card, rows).shape == (len(rows), len(card.feature_names))
    unbanded = scoresql.set_policy(card, {"bands": [], "rules": POLICY["rules"][:1]})
    assert len(scoresql.performance(unbanded, rows, "bad", bands=True)) == len(card.score_baseline.counts)


def test_monitoring_by_the_cards_own_segments(card):
    scores = scoresql.score(card, NO_STAFF)
    rows = NO_STAFF.append_column("stored", [scores["score"]])
    checks = scoresql.run_checks(card, rows, by="segment", target="bad", stored="stored")
    assert checks.ok
    for table in (checks.stability.query("feature == '(score)'"), checks.performance, checks.stored):
        assert dict(zip(table["segment"], table["row_count"], strict=True)) == dict(
            scores["segment"].value_counts()
        )
    assert scoresql.run_checks(card, rows, by="segment", baseline=ROWS).ok
    own = scoresql.monitor(card, rows.append_column("segment", rows["channel"]), by="segment")
    assert set(own["segment"]) == set(rows["channel"].to_pylist())


def test_what_the_grouping_column_decides_is_no_drift(card):
    rows = LATER.set_column(LATER.column_names.index("open_accounts"), "open_accounts", [[2, 9] * 750])
    for by, name in {
        "channel": "age_by_channel",
        "term_months": "long_term",
        "open_accounts": "(segment)",
    }.items():
        checks = scoresql.run_checks(card, rows, by=by)
        assert any(name in each for each in checks.stability.query("status == 'shifted'")["feature"])
        assert name not in str(checks)


@pytest.mark.parametrize("rate", [0.5, 0.8])
def test_a_cut_off_approves_what_its_table_says(card, rate):
    table = scoresql.cutoffs(card, NO_STAFF, "bad", approval_rate=rate)
    assert table["cutoff"].is_unique
    chosen, current = (table[table[mark]].iloc[0] for mark in ("chosen", "current"))
    for row, each in ((chosen, scoresql.set_cutoff(card, chosen["cutoff"])), (current, card)):
        scores = scoresql.score(each, NO_STAFF, ["bad"]).query("band != 'C'")
        shares = scores["decision"].value_counts() / len(NO_STAFF)
        assert list(row[["approval_rate", "declined_by_rules", "referred_by_rules"]]) == pytest.approx(
            list(shares[["approve", "decline", "refer"]])
        )
        assert row["bad_rate"] == pytest.approx(scores.query("decision == 'approve'")["bad"].mean())
        assert (each.policy.rules, each.policy.outputs) == (card.policy.rules, card.policy.outputs)


def test_a_rule_that_cannot_be_counted_is_named(card, caplog):
    assert not scoresql.cutoffs(card, LATER.drop_columns("fraud"), "bad")["declined_by_rules"].any()
    assert "do not count the rule 'fraud'" in caplog.text


@pytest.mark.parametrize("scale", [{"pdo": 47, "points": 700}, {"score_range": (300, 850)}, {"decimals": 1}])
def test_rescaling_keeps_the_whole_decision(card, scale):
    new = scoresql.rescale(card, **scale)
    before, after = (scoresql.score(each, LATER) for each in (card, new))
    assert np.allclose(before["pd"], after["pd"], rtol=0.15)
    assert (before["decision"] == after["decision"]).mean() > 0.97
    assert new.policy == scoresql.set_policy(new, POLICY).policy
    assert not was_edited(new)
    assert scoresql.train(ROWS, spec=new.training.spec).features == new.features
    for by in (None, "segment"):
        assert scoresql.monitor(new, ROWS, by=by).query("feature == '(score)'")["psi"].max() < 0.02


@pytest.mark.parametrize("seed", range(12))
def test_a_range_holds_the_scores_of_every_segment(seed):
    card = random_card(random.Random(seed)).score_only
    lowest, highest = scoresql.rescale(card, score_range=(300, 850)).score_range
    assert lowest == 300
    assert 848 <= highest <= 850


def test_a_rule_that_reads_the_score_stops_a_new_scale():
    with pytest.raises(CardError, match="the rule 'large loan'"):
        scoresql.rescale(DECIDING, pdo=40)
    assert scoresql.rescale(DECIDING, decimals=1).policy.rules == DECIDING.policy.rules


@pytest.mark.parametrize("out_of_reach", [False, True])
def test_each_segment_measures_reasons_from_its_own_nearest_rows(card, out_of_reach):
    scores = scoresql.score(card, LATER, points=True)
    cutoff = scores.groupby("segment")["score"].max().min() + 1 if out_of_reach else 570
    near = scoresql.set_policy(card, {"reasons": {"baseline": "cutoff", "cutoff": int(cutoff)}}, LATER)
    for feature in near.features:
        own = scores[scores["segment"] == feature.segment]
        if (own["score"] >= cutoff).any():
            own = own[own["score"] >= cutoff]
            own = own[own["score"] <= np.quantile(own["score"], 0.1, method="inverted_cdf")]
        else:
            own = own[own["score"] >= np.quantile(own["score"], 0.9, method="inverted_cdf")]
        assert feature.baseline == pytest.approx(own[f"{feature.name}_points"].mean(), abs=0.5)


def test_a_baseline_needs_every_segment(card):
    with pytest.raises(DataError, match="segment 'thin'"):
        scoresql.set_baseline(card, LATER.filter(pa.compute.field("open_accounts") > 5))


@pytest.mark.parametrize("name", ["card.pmml", "card.csv", "card.xlsx", None])
def test_what_cannot_be_held_is_refused_by_name(card, tmp_path, name):
    outputs = scoresql.set_policy(LOANS, {"outputs": {"half": "age / 2"}})
    everything = "derived features.*'long_term'.*segments.*'thin'.*rules.*'fraud'.*decisions.*'credit_limit'"
    for each, names in ((card, everything), (outputs, "outputs .'half'.*score_only")):
        with pytest.raises(CardError, match=names):
            scoresql.export_card(each, tmp_path / name) if name else scoresql.blend([LOANS, each])
    assert not list(tmp_path.iterdir())


def test_the_estimator_takes_the_same_spec(card):
    frame = ROWS.to_pandas()
    X, spec = frame.drop(columns="bad"), {key: SPEC[key] for key in SPEC if key != "target"}
    chances = ScorecardClassifier(spec).fit(X, frame["bad"]).predict_proba(X)
    assert chances[:, 1] == pytest.approx(scoresql.score(card, ROWS)["pd"].to_numpy(float))
