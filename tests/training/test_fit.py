import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.stats.outliers_influence import variance_inflation_factor

import scoresql
from scoresql.errors import DataError
from scoresql.scoring.batch import card_indexes
from scoresql.support import threads
from scoresql.training.fit import regression, selection
from scoresql.training.fit.joint import BinDesign
from scoresql.training.fit.regression import logit_derivatives
from scoresql.training.outcomes import Outcomes
from tests.training.books import (
    assert_valid,
    auc,
    book,
    dropped,
    feature,
    noticed,
    outcomes,
    retrained,
    train,
)


def test_the_default_card_is_valid_calibrated_and_free_of_noise():
    card, fresh = train(book()), book(20_000, seed=1)
    assert_valid(card)
    assert card.feature_names == {"age", "income", "home", "debt"}
    assert scoresql.score(card, book())["pd"].mean() == pytest.approx(book()["bad"].mean(), rel=0.03)
    assert card.training.development.auc == pytest.approx(auc(card, book()), abs=1e-6)
    assert auc(card, fresh) > card.training.development.auc - 0.02


@pytest.mark.parametrize("block", [16_384, 700], ids=["whole", "in blocks"])
@pytest.mark.parametrize("weights", [(1, 2), (1, 4)], ids=["unweighted", "weighted"])
def test_the_classic_fit_is_the_textbook_one(block, weights, monkeypatch):
    monkeypatch.setattr(regression, "_BLOCK", block)
    data = book().assign(w=np.random.default_rng(0).integers(*weights, 4000))
    card = scoresql.train(data, "bad", "w", spec={"fit": "classic", "sample": {"weights": "counts"}})
    design = sm.add_constant(scoresql.woe(card, data).to_numpy())
    fit = sm.GLM(1 - data["bad"].to_numpy(), design, sm.families.Binomial(), freq_weights=data["w"]).fit()
    terms = card.training.coefficients
    assert [card.intercept, *(term.estimate for term in terms)] == pytest.approx(list(fit.params), abs=1e-5)
    assert [term.standard_error for term in terms] == pytest.approx(list(fit.bse[1:]), rel=1e-3)
    assert [term.p_value for term in terms] == pytest.approx(list(fit.pvalues[1:]), rel=1e-2, abs=0)
    vifs = [variance_inflation_factor(design.repeat(data["w"], axis=0), i + 1) for i in range(len(terms))]
    assert [term.vif for term in terms] == pytest.approx(vifs, abs=1e-3)
    assert (card.table()["points"] - card.table()["woe_points"]).abs().max() <= 0.5 + 1e-4


@pytest.mark.parametrize("fit", ["joint", "classic"])
def test_summed_points_stay_within_rounding_of_the_model(fit):
    card = train(book(), {"fit": fit})
    indexes = card_indexes(card, {name: pa.chunked_array([book()[name]]) for name in card.feature_names})
    each = [
        np.array([bin.log_odds for bin in f.bins])[i] for f, i in zip(card.features, indexes, strict=True)
    ]
    exact = card.scale.offset + card.scale.factor * (card.intercept + sum(each))
    assert np.abs(scoresql.score(card, book())["score"] - exact).max() <= (len(card.features) + 1) / 2


@given(st.lists(st.integers(1, 9), min_size=1, max_size=6), st.integers(1, 3000))
@settings(max_examples=30)
def test_packed_tables_equal_a_column_for_each_bin(sizes, rows):
    random = np.random.default_rng(rows)
    indexes = [random.integers(0, size, rows).astype(np.int16) for size in sizes]
    known, place = Outcomes(random.random(rows), random.random(rows), 0.7), random.normal(size=1 + sum(sizes))
    dense = np.vstack([np.ones(rows), *(np.eye(size)[:, i] for size, i in zip(sizes, indexes, strict=True))])
    found = BinDesign(indexes, sizes, known).derivatives(place)
    for packed, plain in zip(found, logit_derivatives(dense, known, place), strict=True):
        np.testing.assert_allclose(packed, plain, atol=1e-4)


def suppressor():
    """By itself b rises with risk, but beside a it falls."""
    random = np.random.default_rng(5)
    a = random.normal(size=6000)
    b = 0.8 * a + 0.6 * random.normal(size=6000)
    return pd.DataFrame({"a": a, "b": b, "bad": outcomes(random, 1.8 * a - 0.8 * b - 1.5)})


def test_no_wrong_sign_is_left():
    card = train(suppressor())
    assert card.feature_names == {"a"}
    forced = train(suppressor(), a={"use": True}, b={"use": True, "cuts": [-1, 0, 1]})
    assert {bin.points for bin in feature(forced, "b").bins} == {0} and noticed(forced, "earns no points")


@pytest.mark.parametrize(
    ("limits", "reason"),
    [
        ({"min_iv": 0.22}, "min_iv = 0.22"),
        ({"max_features": 2}, "max_features = 2"),
        ({"max_p_value": 1e-22}, "max_p_value = 1e-22"),
        ({"max_correlation": 0.5}, "max_correlation = 0.5"),
        ({"max_vif": 1.2}, "max_vif = 1.2"),
    ],
)
def test_each_threshold_drops_a_feature_and_says_so(limits, reason):
    data = book()
    data["pay"] = data["income"] * np.exp(np.random.default_rng(1).normal(0, 0.3, 4000) - 0.15 * data["bad"])
    assert any(reason in why for why in dropped(train(data, {"selection": limits})).values())


def test_a_copy_is_dropped_and_noise_can_be_forced_in():
    card = train(book().assign(again=book()["income"] * 10), noise={"use": True}, age={"use": False})
    assert card.feature_names == {"income", "home", "debt", "noise"}
    assert "correlation of 1.00 with 'income'" in dropped(card)["again"]


def test_wide_noise_stays_off_the_card():
    noise = pd.DataFrame(np.random.default_rng(6).normal(size=(2000, 120))).add_prefix("n")
    card = train(book(2000).join(noise))
    assert {"age", "income", "home", "debt"} <= card.feature_names and len(card.features) <= 6


def test_the_scale():
    plain = train(book())
    spread = train(book(), {"scale": {"base": "spread"}})
    assert spread.base_points == 0 and scoresql.score(spread, book()).equals(scoresql.score(plain, book()))
    own = train(book(), {"scale": {"points": 500, "odds": "sample", "pdo": 40, "decimals": 2}})
    assert own.scale.odds == pytest.approx(1 / book()["bad"].mean() - 1) and own.decimals == 2
    assert (scoresql.score(own, book())["pd"] - scoresql.score(plain, book())["pd"]).abs().max() < 0.02


def test_every_kind_of_table_gives_the_same_file(tmp_path):
    data, text = book(), train(book()).to_json()
    data.to_csv(tmp_path / "book.csv", index=False)
    data.to_parquet(tmp_path / "book.parquet")
    others = [pl.from_pandas(data), pa.table(data), data.astype({"home": "category"}), *tmp_path.iterdir()]
    assert all(train(each).to_json() == text for each in others)


def test_a_large_sample_is_searched_in_part_and_fitted_whole(monkeypatch, tmp_path):
    data = book(20_000)
    whole = train(data)
    monkeypatch.setattr(selection, "_MOST_ROWS", 3000)
    monkeypatch.setattr(threads, "_PARALLEL_ROWS", 1)
    card = train(data)
    assert_valid(card)
    assert card.training.development.auc == pytest.approx(whole.training.development.auc, abs=0.003)
    assert train(data.sample(frac=1, random_state=0)).to_json() == card.to_json()
    assert retrained(card, data, tmp_path).features == card.features


def awkward_book(seed, rows):
    random = np.random.default_rng(seed)
    risk = random.normal(size=rows)

    def related():
        return risk * random.uniform(-1, 1) + random.normal(size=rows)

    def with_some(values, *odd):
        for value in odd:
            values = np.where(random.random(rows) < random.choice([0, 0.004, 0.1, 0.6]), value, values)
        return values

    words = np.array(["a", "A ", "it's", "", "é\n", *(f"w{i}" for i in range(random.choice([1, 30, 300])))])
    columns = {
        "wild": with_some(related() * 10.0 ** random.integers(-12, 18), np.nan, np.inf, -np.inf, 0.0),
        "count": with_some(np.exp(related()).astype(int), -9, np.nan),
        "single": related().astype("float32"),
        'odd "name".': with_some(words[(np.abs(related()) * len(words) / 3).astype(int) % len(words)], None),
        "flag": pd.array(with_some(related() > 0, None), "boolean"),
        "empty": np.full(rows, np.nan),
        "w": random.choice([[1, 1], [0, 3], [0.3, 1.7]])[random.integers(0, 2, rows)],
    }
    return pd.DataFrame(columns | {"bad": outcomes(random, 2 * risk - random.uniform(0, 3))})


@given(
    st.integers(0, 10**6),
    st.sampled_from([12, 80, 400, 2500]),
    st.sampled_from(["joint", "classic"]),
    st.sampled_from(["optimal", "optimal", "equal_frequency", "equal_width", "tree"]),
)
@settings(max_examples=40)
def test_any_card_is_valid_blind_to_row_order_and_given_again_by_its_spec(
    tmp_path_factory, seed, rows, fit, method
):
    data = awkward_book(seed, rows)
    spec = {"weight": "w", "fit": fit, "binning": {"method": method}, "features": {"count": {"special": -9}}}
    try:
        card = scoresql.train(data, "bad", spec=spec)
    except DataError as error:
        assert rows < 2500 and any(words in str(error) for words in ("No column", "only the value", "has no"))
        return
    assert_valid(card)
    assert scoresql.train(data.sample(frac=1, random_state=0), "bad", spec=spec).to_json() == card.to_json()
    again = retrained(card, data, tmp_path_factory.mktemp("spec"))
    assert again.replace(training=None) == card.replace(training=None)
