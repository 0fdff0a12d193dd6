"""The report counts in SQL. These tests count again from the Python scorer's rows."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import assume, given, settings
from sklearn.metrics import roc_auc_score

import scoresql
from scoresql.errors import DataError, OptionError
from scoresql.reporting import evidence
from scoresql.scoring.batch import card_indexes
from tests.cards import cards
from tests.exchange.applicants import applicants


def test_figures_on_each_database(card, loans, database):
    loans = loans.assign(bad=loans["bad"].where(loans.index % 10 > 0))
    database.load(pa.Table.from_pandas(loans))
    found = scoresql.report(card, "loans", "bad", period="month", weight="weight", db=database.db)._evidence
    rows = loans.join(scoresql.score(card, loans, points=True, reasons=4))
    known = rows.dropna(subset="bad")

    assert found.rows == found.verification.data_rows == len(loans)
    assert found.separation.auc == pytest.approx(
        roc_auc_score(known["bad"], -known["score"], sample_weight=known["weight"])
    )
    assert found.mean_pd == pytest.approx(np.average(known["pd"], weights=known["weight"]))
    assert found.deciles["row_count"].sum() == found.periods["row_count"].sum() == len(known)
    for feature in card.features:
        points, counts = rows[f"{feature.name}_points"], found.bins[feature.name]
        for index, bin in enumerate(feature.bins):
            inside = rows[points == bin.points]
            expected = [inside["weight"][inside["bad"].fillna(2) == outcome].sum() for outcome in range(3)]
            assert [counts.goods[index], counts.bads[index], counts.unknown[index]] == pytest.approx(expected)
        auc = roc_auc_score(known["bad"], -points[known.index], sample_weight=known["weight"])
        assert found.gini(feature) == pytest.approx(2 * auc - 1)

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
    for feature, indexes in zip(card.features, card_indexes(card, table), strict=True):
        counts = report._evidence.bins[feature.name]
        assert 3 * counts.bads == pytest.approx(np.bincount(indexes, minlength=len(feature.bins)))
    assert report.html.count("<svg") >= 5 + len(card.features)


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
