"""Data with more than `max_rows` rows is counted where it is, and only a sample of it is fetched."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import scoresql
from scoresql.errors import DataError
from scoresql.scoring.baseline import baseline_from_units
from scoresql.scoring.batch import binned_units
from scoresql.scoring.binned import Binned
from scoresql.training.large import drawing
from scoresql.training.large.census import Strata
from scoresql.training.large.rows import Rows
from tests.training.books import assert_valid, auc, bin_of, book, dropped, feature, outcomes, retrained

ROWS = 30_000
SAMPLE = {"max_rows": 3_000}


def train(data, spec=None, **options):
    spec = spec or {}
    return scoresql.train(data, "bad", spec=spec | {"sample": SAMPLE | spec.get("sample", {})}, **options)


def with_rarities(rows=ROWS):
    """A few goods, which the sample is unlikely to have, hold a NULL, a code or a level of their own."""
    data = book(rows).astype({"age": float})
    goods = data.index[data["bad"] == 0]
    data.loc[goods[0], "age"] = np.nan
    data.loc[goods[1:3], "income"] = -9
    data.loc[goods[3:8], "home"] = ["boat", "tent", "Boat ", "van", None]
    return data


def assert_exact(card, data, weights=None):
    """The card's counts, WOE, performance and baseline are those of these rows."""
    weights = np.ones(len(data)) if weights is None else np.asarray(weights)
    table, bad = pa.table(data), data["bad"].to_numpy(float)
    binned = Binned(card, {name: table[name] for name in card.needs})
    for each, rows, indexes in binned.features():
        counts, bads = (np.bincount(indexes, side[rows], len(each.bins)) for side in (weights, weights * bad))
        assert each.counts == pytest.approx(counts) and [b.bads for b in each.bins] == pytest.approx(bads)
        assert not counts[each.unseen_index]
        goods = counts - bads
        woe = [np.log(goods[i] / goods.sum() / (bads[i] / bads.sum())) for i in each.range_indexes]
        assert [bin.woe for bin in each.ranges] == pytest.approx(woe, abs=1e-6)
        assert len(set(np.sign(np.diff(woe)))) <= 1
    units, unscored = binned_units(binned)
    expected, found = baseline_from_units(card, units, unscored, weights), card.score_baseline
    assert found.cuts == expected.cuts and found.counts == pytest.approx(expected.counts)
    assert (found.mean, found.sample_size) == pytest.approx((expected.mean, expected.sample_size))
    goods, bads = (np.bincount(units - units.min(), weights * (bad == side)) for side in (0, 1))
    area = goods @ (np.cumsum(bads) - bads / 2) / goods.sum() / bads.sum()
    assert card.training.development.auc == pytest.approx(area, abs=1e-6)
    assert card.training.development.rows == card.training.waterfall.development == len(data)


@pytest.fixture
def fetched(monkeypatch):
    """The number of rows in each result."""
    sizes, real = [], Rows.fetch
    monkeypatch.setattr(Rows, "fetch", lambda *given: sizes.append(len(table := real(*given))) or table)
    return sizes


@pytest.mark.parametrize("route", ["frame", "parquet", "csv"])
def test_counts_are_exact_though_the_sample_lacks_rare_values(route, tmp_path, fetched):
    source = data = with_rarities()
    if route != "frame":
        getattr(data, f"to_{route}")(source := tmp_path / f"loans.{route}", index=False)
    card = train(source, {"features": {"income": {"special": [-9]}}})
    assert_valid(card)
    assert_exact(card, data)
    assert max(fetched) == card.training.sampled_rows < 3_300
    assert (bin_of(card, "missing", "age").count, bin_of(card, "special", "income").count) == (1, 2)
    assert {"tent", "van"} <= feature(card, "home").value_indexes.keys()
    assert not scoresql.score(card, source)["n_unseen"].any()
    assert retrained(card, source, tmp_path).fingerprint == card.fingerprint


EVERYTHING = {
    "bad_value": 1,
    "good_value": 0,
    "weight": "w",
    "sample": {"max_rows": 2_000},
    "exclusions": {"young": "age < 20", "owing": "owed > 60000"},
    "derived": {"owed": "debt * income"},
    "holdout": {"column": "opened", "start": "2025-10-01"},
    "features": {"age_by_home": {"cross": ["age", "home"], "use": True}},
    "segments": [{"name": "renting", "when": "home = 'rent'"}, {"name": "others"}],
    "overrides": [{"feature": "income", "bin": "missing", "points": -5, "reason": "Policy"}],
}


def assert_everything_works(engine, db):
    """Other engines' tests call this too."""
    data, place = with_rarities(6_000).drop(columns="noise"), np.arange(6_000)
    data["bad"] = data["bad"].mask(place % 13 == 0).mask(place % 17 == 0, 2).astype("Int64")
    opened = pd.Timestamp("2025-01-01") + pd.to_timedelta(place % 365, "D")
    data = data.assign(w=place % 5 / 2, opened=opened.date)
    engine.load(pa.table(data), "loans")
    card = train("loans", EVERYTHING, db=db)
    left = data[~((data["age"] < 20) | (data["debt"] * data["income"] > 60000))]
    left = left[left["bad"].isin([0, 1]) & (left["w"] > 0)]
    early = left[pd.to_datetime(left["opened"]) < "2025-10-01"]
    assert_exact(card, early, early["w"])
    whole = scoresql.train(data, "bad", spec=EVERYTHING | {"sample": {}}).training
    assert card.training.waterfall == whole.waterfall
    assert (card.training.holdout.count, card.training.holdout_span) == (
        whole.holdout.count,
        whole.holdout_span,
    )
    assert card.training.holdout.auc == pytest.approx(whole.holdout.auc, abs=0.04)
    return card


def assert_identical_rows_are_split(engine, db):
    engine.load(pa.table(data := repeated("few values")[:6_000]), "loans")
    assert_exact(train("loans", db=db), data)
    held = train("loans", {"holdout": {"share": 0.3}}, db=db).training.holdout
    assert held.rows == pytest.approx(0.3 * 6_000, rel=0.08)


def test_a_database_counts_exclusions_weights_segments_and_a_holdout(database, tmp_path):
    card = assert_everything_works(database, database.db)
    assert retrained(card, "loans", tmp_path, db=database.db).fingerprint == card.fingerprint
    assert_identical_rows_are_split(database, database.db)


@pytest.mark.parametrize("spec", [{}, {"holdout": {"share": 0.3}, "fit": "classic"}])
def test_the_order_of_the_rows_changes_nothing(spec):
    data = book(ROWS)
    card = train(data, spec)
    assert train(data.sample(frac=1, random_state=1), spec) == card
    assert train(data, spec | {"sample": {"seed": 1}}).fingerprint != card.fingerprint


def test_the_sample_is_weighted_back():
    data, test = book(ROWS), book(ROWS, seed=1)
    card = train(data)
    assert scoresql.score(card, data)["pd"].mean() == pytest.approx(data["bad"].mean(), rel=0.03)
    assert auc(card, test) == pytest.approx(auc(scoresql.train(data, "bad"), test), abs=0.005)


def test_standard_errors_match_the_spread_over_samples():
    data = book(ROWS)[["income", "debt", "bad"]]
    features = {"income": {"cuts": [25_000, 36_000, 50_000]}, "debt": {"cuts": [0.2, 0.4]}}
    specs = ({"features": features, "sample": {"seed": seed, "max_rows": 1_000}} for seed in range(30))
    terms = [train(data, spec).training.coefficients for spec in specs]
    estimates, errors = np.transpose([[(t.estimate, t.standard_error) for t in each] for each in terms])
    assert estimates.std(axis=1).mean() == pytest.approx(errors.mean(), rel=0.25)


@pytest.mark.parametrize("seed", range(3))
def test_exact_counts_settle_which_features_reach_min_iv(seed):
    data, features = book(ROWS), {"age": {"cuts": [30, 45, 60]}}
    iv = feature(train(data, {"features": features}), "age").iv
    for factor in (0.99, 1.01):
        spec = {"features": features, "selection": {"min_iv": iv * factor}, "sample": {"seed": seed}}
        assert ("age" in train(data, spec).feature_names) == (factor < 1)


def test_rare_bads_are_all_kept(caplog):
    data = book(ROWS)
    data = data[(data["bad"] == 0) | (data.index % 20 == 0)]
    with caplog.at_level("INFO", "scoresql"):
        assert_exact(train(data), data)
    assert f"that has {data['bad'].sum()} bads" in caplog.text


@given(st.lists(st.integers(0, 10**9), min_size=6, max_size=18), st.integers(1_000, 10**6))
def test_strata_share_the_sample_and_small_ones_are_taken_whole(sizes, most):
    rows = np.array(sizes, float)
    rates = drawing._rates(Strata(rows, 2 * rows), most, 1)
    drawn = np.where(rates > 0, rates * 2 * rows, rows)
    assert drawn.sum() == pytest.approx(min(most, rows.sum()), rel=0.01)
    assert not rates[rows <= most / len(rows)].any()
    assert drawn[rates > 0] == pytest.approx(drawn.max(), rel=0.02)


def test_by_default_the_sample_is_bounded_in_cells(monkeypatch, fetched):
    monkeypatch.setattr(drawing, "_MOST_CELLS", 24_000)
    monkeypatch.setattr(drawing, "_SAMPLE_CELLS", 18_000)
    monkeypatch.setattr(drawing, "_FEW_ROWS", 1_000)
    scoresql.train(book(4_000), "bad")
    assert not fetched
    scoresql.train(book(ROWS).assign(**{f"x{n}": 0 for n in range(6)}), "bad")
    assert max(fetched) == pytest.approx(18_000 / 12, rel=0.1)


def repeated(kind):
    random, data = np.random.default_rng(0), book(ROWS)
    if kind == "copies":
        return pd.concat([book(ROWS // 10)] * 10, ignore_index=True)
    if kind == "one common row":
        data.loc[: ROWS // 3, :"noise"] = [40, 30_000, "rent", np.nan, 0]
        return data
    x, y = random.integers(0, 4, (2, ROWS))
    return pd.DataFrame({"x": x, "y": y, "bad": outcomes(random, 0.5 * x - 0.4 * y - 2)})


@pytest.mark.parametrize("kind", ["copies", "one common row", "few values"])
def test_identical_rows_are_sampled_and_held_out_in_proportion(kind):
    data = repeated(kind)
    card = train(data)
    assert_exact(card, data)
    assert auc(card, data) == pytest.approx(auc(scoresql.train(data, "bad"), data), abs=0.01)
    assert scoresql.score(card, data)["pd"].mean() == pytest.approx(data["bad"].mean(), rel=0.03)
    card = train(data, {"holdout": {"share": 0.3}})
    assert card.training.holdout.rows == pytest.approx(0.3 * ROWS, rel=0.03)
    assert card.training.holdout.auc == pytest.approx(card.training.development.auc, abs=0.03)
    assert train(data[::-1], {"holdout": {"share": 0.3}}) == card


@pytest.mark.parametrize("outcome", [0, None])
def test_a_stray_word_outside_the_sample_is_found(outcome, tmp_path):
    data, path = book(ROWS).astype({"age": object}), tmp_path / "loans.csv"
    data.loc[data.index[data["bad"] == 0][-1], ["age", "bad"]] = ["refused", outcome]
    data.to_csv(path, index=False)
    card = train(path)
    assert "it holds numbers, but also 'refused' in data row" in dropped(card)["age"]
    assert_exact(card, data.drop(columns="age").dropna(subset="bad"))
    assert retrained(card, path, tmp_path).fingerprint == card.fingerprint
    card = train(path, {"features": {"age": {"type": "categorical"}}})
    assert scoresql.score(card, path)["n_unseen"].sum() == (outcome is None)
    with pytest.raises(DataError, match="'refused' in data row"):
        train(path, {"features": {"age": {"type": "numeric"}}})


def test_many_levels_outside_the_sample_share_an_other_bin(monkeypatch):
    monkeypatch.setattr("scoresql.training.binning.recount.MOST_LEVELS", 1)
    card = train(data := with_rarities())
    assert bin_of(card, "other", "home").count >= 2
    assert_exact(card, data)


@pytest.mark.parametrize("method", ["fuzzy", "parcelling", "hard_cutoff", "reweighting"])
def test_rejects_are_counted_and_inferred(method, tmp_path):
    data = book(ROWS)
    rejected = (data["income"] < 30_000) & (np.random.default_rng(1).random(ROWS) < 0.7)
    data = data.assign(bad=data["bad"].mask(rejected | (data.index % 50 == 0)), accepted=~rejected)
    spec = {"rejects": {"method": method, "extra_risk": 2, "accepted": "accepted"}}
    card, whole = train(data, spec), scoresql.train(data, "bad", spec=spec)
    found, expected = card.training.rejects, whole.training.rejects
    assert card.training.waterfall == whole.training.waterfall
    assert (found.rejects, found.accepted_bad_rate) == (expected.rejects, expected.accepted_bad_rate)
    assert found.inferred_bad_rate == pytest.approx(expected.inferred_bad_rate, rel=0.15)
    slack = 0.02 if method == "reweighting" else 1e-6
    assert card.features[0].count == pytest.approx(whole.features[0].count, rel=slack)
    assert sum(card.score_baseline.counts) == pytest.approx(whole.features[0].count, rel=slack)
    assert retrained(card, data, tmp_path).fingerprint == card.fingerprint


def test_a_true_bad_rate_a_share_of_periods_and_ratios(tmp_path):
    data = book(ROWS).assign(month=202501 + np.arange(ROWS) % 10)
    spec = {"sample": {"bad_rate": 0.02}, "holdout": {"column": "month", "share": 0.2}}
    card = train(data, spec | {"selection": {"suggest_ratios": True}})
    whole = scoresql.train(data, "bad", spec=spec).training
    assert (card.training.waterfall, card.training.oversampling) == (whole.waterfall, whole.oversampling)
    factors, early = whole.oversampling, data[data["month"] < 202509]
    assert_exact(card, early, np.where(early["bad"], factors.bads_factor, factors.goods_factor))
    assert retrained(card, data, tmp_path).fingerprint == card.fingerprint


def test_a_text_file_is_converted_for_exclusions_and_a_tiny_holdout(tmp_path):
    data, path = book(ROWS), tmp_path / "loans.csv"
    data["opened"] = np.where(data.index < 12, "25/02/2026", "13/01/2026")
    data.assign(age=data["age"].astype(object).mask(data.index == 99, "test")).to_csv(path, index=False)
    spec = {
        "exclusions": {"tests": "age = 'test'", "poor": "income < 15000"},
        "holdout": {"column": "opened", "start": "2026-02-01"},
    }
    card = train(path, spec)
    assert card.training.waterfall == scoresql.train(path, "bad", spec=spec).training.waterfall
    assert_exact(card, data[12:].drop(99).query("income >= 15000"))
    assert "age" in card.feature_names


@pytest.mark.parametrize("weight", [None, "w"])
def test_the_same_points_have_the_same_record_as_on_every_row(weight):
    data = book(ROWS).assign(month=np.arange(ROWS) % 10, w=1 + np.arange(ROWS) % 3 / 2)
    data.loc[9, "age"] = np.nan
    spec = {"include": "age", "weight": weight, "holdout": {"column": "month", "start": 8}}
    spec["features"] = {"age": {"cuts": [30, 45, 60]}}
    card, whole = train(data, spec), scoresql.train(data, "bad", spec=spec).training
    found = card.training
    # The points are in the same order, but may be rounded differently.
    for ours, theirs in [(found.development, whole.development), (found.holdout, whole.holdout)]:
        assert ours.replace(mean_pd=None) == theirs.replace(mean_pd=None)
    held = data.query("month >= 8")
    mean_pd = np.average(scoresql.score(card, held)["pd"], weights=held[weight] if weight else None)
    assert found.holdout.mean_pd == pytest.approx(mean_pd, abs=1e-6)
    assert found.holdout.gini_error and found.holdout.bins["age"][-1][0] == 1


def test_bins_are_counted_on_every_row():
    data = with_rarities().assign(flag=lambda data: data["debt"] > 0.4)
    table = scoresql.bins(data, "bad", spec={"sample": SAMPLE})
    totals = table.groupby("feature")[["count", "bads"]].sum()
    assert totals.to_numpy().tolist() == [[ROWS, data["bad"].sum()]] * 6


@pytest.mark.parametrize(
    ("column", "value", "spec", "message"),
    [
        ("w", -1, {"weight": "w"}, "negative or infinite on 1 row"),
        ("w", None, {"holdout": {"column": "w", "start": 3}}, "'w' is empty on 1 row"),
        ("w", 9, {"holdout": {"column": "w", "start": 9}}, "holdout sample has no .* among its 1 rows"),
        ("bad", 7, {}, "has the values '0', '1', '7'"),
        ("w", 1, {"exclusions": {"all": "w > 0"}}, "No row is left after the exclusion 'all'"),
    ],
)
def test_one_wrong_row_is_refused(column, value, spec, message):
    data = book(ROWS).assign(w=1.0 + np.arange(ROWS) % 3)
    data.loc[ROWS - 1, column] = value
    with pytest.raises(DataError, match=message):
        train(data, spec)
