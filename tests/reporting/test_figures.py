"""The report counts in SQL. These tests count again from the Python scorer's rows."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import assume, given, settings
from sklearn.metrics import roc_auc_score

import scoresql
from scoresql.errors import DataError, OptionError
from scoresql.reporting import counting, evidence
from scoresql.reporting.figures import feature_gini, outcomes, reversals, woe
from scoresql.sample.counts import Counts
from scoresql.sample.strata import Cells
from scoresql.scoring.batch import card_indexes
from tests.cards import cards, ranges
from tests.exchange.applicants import applicants


def test_figures_on_each_database(card, loans, database):
    loans = loans.assign(bad=loans["bad"].where(loans.index % 10 > 0))
    database.load(pa.Table.from_pandas(loans))
    found = scoresql.report(card, "loans", "bad", period="month", weight="weight", db=database.db)._evidence
    rows = loans.join(scoresql.score(card, loans, points=True, reasons=4))
    known = rows.dropna(subset="bad")

    assert found.rows == found.verification.data_rows == len(loans)
    assert found.current.figures.auc == pytest.approx(
        roc_auc_score(known["bad"], -known["score"], sample_weight=known["weight"])
    )
    assert found.current.figures.mean_pd == pytest.approx(np.average(known["pd"], weights=known["weight"]))
    assert sum(figures.rows for _, _, figures in found.by_period) == len(known)
    for feature, cells in zip(card.features, found.counts.bins, strict=True):
        points, counts = rows[f"{feature.name}_points"], cells.weights
        for index, bin in enumerate(feature.bins):
            inside = rows[points == bin.points]
            expected = [inside["weight"][inside["bad"].fillna(2) == outcome].sum() for outcome in range(3)]
            assert [counts.goods[index], counts.bads[index], counts.unknown[index]] == pytest.approx(expected)
        auc = roc_auc_score(known["bad"], -points[known.index], sample_weight=known["weight"])
        assert feature_gini(feature, cells) == pytest.approx(2 * auc - 1)
    covariance = np.cov(rows.filter(like="_points").T, aweights=rows["weight"])
    spreads = np.sqrt(np.diag(covariance))
    assert found.correlations[0].matrix.to_numpy() == pytest.approx(covariance / np.outer(spreads, spreads))

    low = rows[
        rows["score"] <= np.quantile(rows["score"], 0.2, weights=rows["weight"], method="inverted_cdf")
    ]
    given = low.filter(regex="^reason_")
    assert set(found.reasons.shares.index) == set(given.stack().dropna())
    for reason, shares in found.reasons.shares.iterrows():
        assert shares["first"] == pytest.approx(
            np.average(given["reason_1"] == reason, weights=low["weight"])
        )
        assert shares["any"] == pytest.approx(
            np.average((given == reason).any(axis=1), weights=low["weight"])
        )


@settings(max_examples=8)
@given(cards())
def test_any_card_gets_a_report_with_the_right_counts(card):
    rows = applicants(card)
    assume(any(scoresql.score_one(card, row)["score"] is not None for row in rows))
    table = pa.Table.from_pylist([row | {"outcome": bad} for row in rows for bad in (0, 0, 1)])
    report = scoresql.report(card, table, "outcome")
    bins, columns = report._evidence.counts.bins, {name: table[name] for name in card.needs}
    for feature, indexes, cells in zip(card.features, card_indexes(card, columns), bins, strict=True):
        assert 3 * cells.weights.bads == pytest.approx(np.bincount(indexes, minlength=len(feature.bins)))
    assert report.html.count('class="feature"') == len(card.features)


def test_stability_and_deciles_are_those_of_monitoring(card, loans):
    rows = loans.assign(
        ratio=loans["ratio"].mask(loans["month"] == 202603, 0.15),
        home=loans["home"].mask(loans.index < 300, "tent"),
    )
    found = scoresql.report(card, rows, "bad", period="month", weight="weight")._evidence
    ours = pd.concat([period.stability for period in found.periods], ignore_index=True).drop(
        columns="p_value"
    )
    theirs = scoresql.monitor(card, rows, "month", weight="weight", explain=True)
    pd.testing.assert_frame_equal(ours, theirs[ours.columns], check_dtype=False, atol=1e-8)
    assert set(ours["status"]) > {"stable"}
    ours = outcomes(found.counts, card.score_baseline.cuts)[::-1].reset_index(drop=True).drop(columns="share")
    theirs = scoresql.performance(card.score_only, rows, "bad", bands=True, weight="weight")
    pd.testing.assert_frame_equal(
        ours.query("row_count > 0").reset_index(drop=True), theirs[ours.columns], check_dtype=False
    )


def test_woe_and_its_correlation(loans, database, monkeypatch):
    card = scoresql.train(loans, "bad", exclude=["month", "weight"], spec={"fit": "classic"})
    database.load(pa.Table.from_pandas(loans))
    found = scoresql.report(card, "loans", db=database.db)._evidence
    for feature, cells in zip(card.features, found.counts.bins, strict=True):
        filled = np.flatnonzero(feature.counts)
        assert woe(cells)[filled] == pytest.approx([feature.bins[n].woe for n in filled], abs=0.02)
    expected = scoresql.woe(card, loans).corr().to_numpy()
    assert found.correlations[0].matrix.to_numpy() == pytest.approx(expected, abs=1e-3)
    monkeypatch.setattr(counting, "CORRELATED_ROWS", 3000)
    thinned = scoresql.report(card, "loans", db=database.db)._evidence.correlations[0].matrix.to_numpy()
    assert 1e-3 < np.abs(thinned - expected).max() < 0.08


@pytest.mark.parametrize("weight", [1, 0.01, 50])
def test_bins_of_equal_risk_are_seldom_taken_for_reversed(weight):
    random, features = np.random.default_rng(0), [ranges(name, range(5), range(6)) for name in "abc"]

    def found(rates):
        bins = []
        for feature in features:
            rows = np.zeros((2, len(feature.bins)))
            rows[1, :6] = random.binomial(300, rates)
            rows[0, :6] = 300 - rows[1, :6]
            bins.append(Cells(*(Counts(*rows * weight**power, *0 * rows) for power in range(3))))
        return reversals(features, bins)

    assert np.mean([any(found([0.1] * 6)) for _ in range(300)]) < 0.05
    assert {pair.higher for pair in found([0.1] * 5 + [0.3])[0]} == {5}


def test_a_large_table_is_not_read_out_for_verifying(card, loans, monkeypatch):
    monkeypatch.setattr(evidence, "MOST_ROWS_VERIFIED", 100)
    check = scoresql.report(card, loans, "bad")._evidence.verification
    assert check.probe_rows and not check.data_rows


def test_what_cannot_be_reported_on(card, loans):
    with pytest.raises(DataError, match="both goods and bads"):
        scoresql.report(card, loans.assign(bad=0), "bad")
    with pytest.raises(OptionError, match="--target"):
        scoresql.report(card, loans)
    with pytest.raises(OptionError, match="too fine"):
        scoresql.report(card, loans[:2000], "bad", period="id")
    with pytest.raises(OptionError, match="Did you mean 'age'"):
        scoresql.report(card, loans, "bad", age="ages")
