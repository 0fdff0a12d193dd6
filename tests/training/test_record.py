"""Every figure in the record, recomputed from the data without the project's own binning or fitting."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit
from sklearn.metrics import roc_auc_score, roc_curve

import scoresql
from tests.training.books import book, dropped, train


def applicants(weights, rejects):
    random, data = np.random.default_rng(1), book(6000)
    data["pay"] = data["income"] * np.exp(random.normal(0, 0.05, 6000))
    data["years"] = data["age"] + random.normal(0, 12, 6000)
    data["month"] = data.index % 12
    data["w"] = {None: 1, "counts": random.integers(1, 4, 6000), "relative": random.uniform(1, 9, 6000)}[
        weights
    ]
    data["rejected"] = rejects & (data["income"] < 30_000) & (random.random(6000) < 0.7)
    return data.assign(bad=data["bad"].mask(data["rejected"]))


def row_bins(table, column):
    """Each row's position in a feature's part of a points table."""
    places = pd.Series(-1, column.index)
    for place, bin in enumerate(table.itertuples()):
        if bin.kind == "range":
            places[(column >= bin.lower) & (column < bin.upper)] = place
        else:
            places[column.isna() if bin.kind == "missing" else column.isin(bin.values)] = place
    assert places.min() == 0
    return places


def evidence(places, goods, bads):
    """Each bin's goods, bads and WOE, and the IV."""
    goods, bads = goods.groupby(places).sum(), bads.groupby(places).sum()
    woe = np.log(goods / goods.sum() / (bads / bads.sum()))
    return goods, bads, woe, ((goods / goods.sum() - bads / bads.sum()) * woe).sum()


def regression(places, goods, bads, scale):
    woe = pd.DataFrame({name: each.map(evidence(each, goods, bads)[2]) for name, each in places.items()})
    weights = goods + bads
    model = sm.GLM(
        (goods / weights).fillna(0), sm.add_constant(woe), sm.families.Binomial(), var_weights=weights * scale
    )
    return woe, model.fit(tol=1e-12)


def information(goods, bads):
    return 1 / (1 / goods.sum() + 1 / bads.sum())


def assert_performance(recorded, card, rows):
    rows = rows.dropna(subset="bad")
    risk = -scoresql.score(card, rows)["score"]
    false_alarms, hits, _ = roc_curve(rows["bad"], risk, sample_weight=rows["w"])
    auc = roc_auc_score(rows["bad"], risk, sample_weight=rows["w"])
    expected = [
        len(rows),
        rows["w"].sum(),
        rows["w"] @ rows["bad"],
        auc,
        2 * auc - 1,
        max(hits - false_alarms),
    ]
    figures = recorded.model_dump(exclude={"gini_error", "bins", "mean_pd"})
    assert list(figures.values()) == pytest.approx(expected, rel=1e-6, abs=1e-6)


@pytest.mark.parametrize("rejects", [False, True])
@pytest.mark.parametrize("holdout", [False, True])
@pytest.mark.parametrize("weights", [None, "counts", "relative"])
def test_every_figure_equals_an_independent_calculation(weights, holdout, rejects):
    data = applicants(weights, rejects)
    spec = {"fit": "classic", "exclude": ["rejected", *["w"] * (not weights)]}
    spec |= {"weight": "w", "sample": {"weights": weights}} if weights else {}
    spec |= {"holdout": {"column": "month", "start": 9}} if holdout else {}
    spec |= {"rejects": {"method": "fuzzy", "extra_risk": 2.5}} if rejects else {}
    card = train(data, spec)
    record, rows = card.training, data[data["month"] < (9 if holdout else 12)]
    assert_performance(record.development, card, rows)
    if holdout:
        assert_performance(record.holdout, card, data[data["month"] >= 9])

    goods, bads = rows["w"] * (rows["bad"] == 0), rows["w"] * (rows["bad"] == 1)
    own_woe = {}
    for name, table in scoresql.bins(data, "bad", spec=spec).groupby("feature"):
        places = row_bins(table, rows[name])
        *_, woe, iv = evidence(places, goods, bads)
        own_woe[name] = places.map(woe)
        assert next(each.iv for each in record.candidates if each.name == name) == pytest.approx(iv, abs=2e-6)
        assert table["iv"].iloc[0] == pytest.approx(iv, abs=2e-6)

    kish = 1 / sum((side**2).sum() / side.sum() ** 2 for side in (goods, bads))
    known_information = kish if weights == "relative" else information(goods, bads)
    tables = dict(list(card.table().groupby("feature", sort=False)))
    places = {name: row_bins(table, rows[name]) for name, table in tables.items()}
    if rejects:
        woe, before = regression(places, goods, bads, 1)
        before = sm.add_constant(woe) @ before.params
        accepted, refused = goods + bads, rows["w"] * rows["rejected"]
        inferred = refused * expit(np.log(2.5) - before)
        rates = [
            bads.sum() / accepted.sum(),
            inferred.sum() / refused.sum(),
            (bads + inferred).sum() / rows["w"].sum(),
        ]
        goods, bads = goods + refused - inferred, bads + inferred

    assert record.weight_scale == pytest.approx(known_information / information(goods, bads), rel=1e-5)
    woe, fit = regression(places, goods, bads, record.weight_scale)
    for name, table in tables.items():
        bin_goods, bin_bads, bin_woe, _ = evidence(places[name], goods, bads)
        expected = np.column_stack([bin_goods + bin_bads, bin_bads, bin_woe])
        np.testing.assert_allclose(table[["count", "bads", "woe"]][:-1], expected, rtol=1e-5, atol=1e-5)
    terms = pd.DataFrame([term.model_dump() for term in record.coefficients])
    np.testing.assert_allclose([card.intercept, *terms["estimate"]], fit.params, atol=3e-5)
    np.testing.assert_allclose(terms["standard_error"], fit.bse[1:], rtol=1e-3)
    np.testing.assert_allclose(terms["p_value"], fit.pvalues[1:], rtol=1e-2)
    fits = [sm.WLS(woe[name], sm.add_constant(woe.drop(columns=name)), goods + bads).fit() for name in woe]
    np.testing.assert_allclose(terms["vif"], [1 / (1 - each.rsquared) for each in fits], atol=1e-3)

    (copy,) = {"pay", "income"} - card.feature_names
    quoted, other = re.search(r"correlation of ([\d.]+) with '(\w+)'", dropped(card)[copy]).groups()
    moments = np.cov(own_woe[copy], woe[other], aweights=goods + bads)
    assert quoted == f"{moments[0, 1] / np.sqrt(moments[0, 0] * moments[1, 1]):.2f}"
    if rejects:
        shifts = card.scale.factor * (sm.add_constant(woe) @ fit.params - before)
        effect = record.rejects
        assert [effect.accepts, effect.rejects] == pytest.approx([accepted.sum(), refused.sum()])
        assert [effect.accepted_bad_rate, effect.inferred_bad_rate, effect.overall_bad_rate] == pytest.approx(
            rates, abs=1e-5
        )
        expected = [np.average(shifts, weights=each) for each in (accepted, refused)]
        assert [effect.accepts_shift, effect.rejects_shift] == pytest.approx(expected, abs=0.006)


def assert_reasons_are_true(card, table):
    ivs = table.groupby("feature")["iv"].first()
    for each in card.training.candidates:
        if each.name in ivs:
            assert each.iv == pytest.approx(ivs[each.name], abs=2e-6)
            if each.iv >= 0.002:
                assert not re.search("no split|min_iv = |too few", each.dropped or "")


def test_a_strong_column_that_adds_nothing_is_said_to_add_nothing():
    data = applicants(None, False)
    card = train(data)
    assert_reasons_are_true(card, scoresql.bins(data, "bad"))
    assert "adds nothing to the selected features" in dropped(card)["years"]


@pytest.mark.parametrize("name", ["heloc", "taiwan"])
def test_public_data_has_true_reasons(shared_data, name):
    path = shared_data / "credit" / f"{name}.parquet"
    assert_reasons_are_true(scoresql.train(path, "bad"), scoresql.bins(path, "bad"))
