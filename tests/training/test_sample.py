import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import scoresql
from scoresql.errors import DataError
from scoresql.warehouse.database import Database
from tests.training.books import assert_valid, auc, book, counted, dropped, feature, noticed, retrained, train

METHODS = ["reweighting", "hard_cutoff", "parcelling", "fuzzy"]


def shuffled(data):
    return data.sample(frac=1, random_state=0)


def test_counts_equal_repeated_rows():
    data = book().assign(w=np.random.default_rng(0).integers(0, 4, 4000))
    card = scoresql.train(data, "bad", "w", spec={"sample": {"weights": "counts"}})
    assert card.features == train(data.loc[data.index.repeat(data["w"])].drop(columns="w")).features
    assert dropped(card)["w"] == "it is the weight"


def test_a_grouped_table_is_read_as_counts_and_its_spec_says_so(tmp_path):
    data = book().assign(age=lambda d: d["age"] // 10, noise=lambda d: d["noise"] > 0)[
        ["age", "home", "noise", "bad"]
    ]
    grouped = data.value_counts().reset_index()
    card = scoresql.train(grouped, "bad", "count")
    assert card.features == train(data).features == retrained(card, grouped, tmp_path).features


def test_counts_that_are_taken_for_sampling_weights_name_the_remedy():
    data = book().assign(noise=lambda d: d["noise"] > 0, month=lambda d: d.index % 2)
    grouped = data[["home", "noise", "month", "bad"]].value_counts().reset_index()
    card = scoresql.train(grouped, "bad", "count", "month", {"features": {"home": {"use": True}}})
    assert noticed(card, 'say weights = "counts"') and "beyond chance" in dropped(card)["noise"]
    assert not noticed(train(counted((0, 90, 5), (1, 60, 25))), "weights")


@pytest.mark.parametrize(
    "weigh",
    [
        lambda bad, _: 30 - 29 * bad,
        lambda bad, _: 30 + 0 * bad,
        lambda _, random: random.integers(5, 60, 3000),
    ],
    ids=["by class", "all alike", "by stratum"],
)
def test_whole_sampling_weights_let_no_more_noise_in(weigh):
    admitted = 0
    for seed in range(5):
        random, bad = np.random.default_rng(seed), np.repeat([0, 1], 1500)
        data = pd.DataFrame(random.normal(size=(3000, 11))).add_prefix("n")
        data = data.assign(real=data.pop("n10") + bad, bad=bad, w=weigh(bad, random))
        admitted += len(scoresql.train(data, "bad", "w").feature_names - {"real"})
    assert admitted <= 3


@pytest.mark.parametrize("x", [(1, 2, 3), ("a", "b", "c")])
def test_sampling_weights_cannot_make_a_thin_bin_pass(x):
    data = counted((x[0], 38, 2), (x[1], 800, 180), (x[2], 600, 380))
    data["w"] = np.where(data["x"] == x[0], 10, 1)
    assert 400 not in feature(scoresql.train(data, "bad", "w")).counts
    assert 400 in feature(scoresql.train(data, "bad", "w", spec={"sample": {"weights": "counts"}})).counts


def test_sampling_weights_cannot_give_a_few_missing_values_points_of_their_own():
    data = counted((None, 3, 0), (1, 800, 500), (2, 500, 800)).assign(w=lambda d: 30 - 29 * d["bad"])
    points = [bin.points for bin in feature(scoresql.train(data, "bad", "w")).bins]
    assert points[2] == points[1] < points[0]


def test_the_size_of_relative_weights_does_not_matter():
    weights = np.random.default_rng(0).uniform(0.5, 2, 4000)
    small, large = (scoresql.train(book().assign(w=weights * by), "bad", "w") for by in (0.001, 1000))
    assert small.fingerprint == large.fingerprint


def test_an_oversampled_set_is_weighted_to_the_true_bad_rate():
    data = book(20_000)
    oversampled = data[(data["bad"] == 1) | (data.index % 4 == 0)]
    card = train(oversampled, {"sample": {"bad_rate": data["bad"].mean()}})
    assert scoresql.score(card, data)["pd"].mean() == pytest.approx(data["bad"].mean(), rel=0.03)
    assert_valid(card)


def test_a_random_holdout_is_unseen_by_the_fit_and_blind_to_row_order(tmp_path):
    spec = {"holdout": {"share": 0.25}}
    card = train(book(), spec)
    record = card.training
    assert (record.development.rows, record.holdout.rows) == (3000, 1000)
    assert sum(bin.count for bin in card.features[0].bins) == 3000
    assert record.holdout.bads == pytest.approx(book()["bad"].sum() / 4, abs=1)
    assert train(shuffled(book()), spec).to_json() == card.to_json()
    assert retrained(card, book(), tmp_path).training.holdout == record.holdout
    assert train(book(), spec | {"sample": {"seed": 1}}).training.holdout != record.holdout


@pytest.mark.parametrize(
    ("spell", "rules"),
    [
        (lambda days: days, {"start": datetime.date(2026, 10, 1)}),
        (lambda days: days.dt.tz_localize("UTC"), {"start": "2026-10-01"}),
        (lambda days: days.dt.strftime("%b-%Y"), {"start": "2026-10"}),
        (lambda days: days.dt.strftime("%Y%m").astype(int), {"start": 202610}),
        (lambda days: days.dt.date, {"share": 0.25}),
    ],
)
def test_an_out_of_time_holdout(spell, rules):
    days = pd.to_datetime(pd.Series([f"2026-{n % 12 + 1}-15" for n in range(4000)]))
    card, late = (
        train(book().assign(on=spell(days)), {"holdout": {"column": "on"} | rules}),
        days.dt.month >= 10,
    )
    assert card.features == train(book()[~late]).features
    assert card.training.holdout.auc == pytest.approx(auc(card, book()[late]), abs=1e-6)


def test_a_holdout_that_differs_is_pointed_out_and_an_empty_one_refused():
    data = book().assign(year=np.repeat([2025, 2026], 2000))
    data.loc[2000:, "bad"] = shuffled(data["bad"][2000:]).to_numpy()
    assert noticed(train(data, {"holdout": {"column": "year", "start": 2026}}), "Gini falls")
    with pytest.raises(DataError, match="holdout sample has no goods"):
        train(data, {"holdout": {"column": "year", "start": 2030}})


def assert_weighted_back(card, data, goods_counted):
    record, goods = card.training.development, (data["bad"] == 0).sum()
    assert record.bads == data["bad"].sum() and record.count == pytest.approx(len(data), abs=5)
    assert record.rows == pytest.approx(record.bads + goods * goods_counted, abs=1)
    assert scoresql.score(card, data)["pd"].mean() == pytest.approx(data["bad"].mean(), rel=0.05)


def test_goods_are_sampled_in_memory():
    data = book(10_000)
    assert_weighted_back(train(data, {"sample": {"goods_share": 0.2}}), data, 0.2)


def test_a_database_sends_only_needed_columns_and_a_share_of_goods(database, tmp_path, monkeypatch):
    data = book(10_000)
    table = "loans"
    database.load(pa.table(data), table)
    assert scoresql.train(table, "bad", db=database.db).features == train(data).features
    shapes = []
    for engine in Database.__subclasses__():
        real = engine.fetch
        monkeypatch.setattr(engine, "fetch", lambda *a, real=real: shapes.append(real(*a).shape) or real(*a))
    card = scoresql.train(table, "bad", None, ["noise"], {"sample": {"goods_share": 0.2}}, db=database.db)
    assert_weighted_back(card, data, 1)
    # Six columns say how each row was drawn.
    assert max(shapes) == (pytest.approx((0.2 + 0.8 * data["bad"]).sum(), rel=0.05), 5 + 6)
    assert retrained(card, table, tmp_path, db=database.db).features == card.features


def with_rejects():
    data = book(8000)
    rejected = (data["income"] < 30_000) & (np.random.default_rng(1).random(8000) < 0.8)
    return data.assign(
        bad=data["bad"].mask(rejected), accepted=~rejected, rate=data["age"].mask(rejected) / 7
    )


@pytest.mark.parametrize("method", METHODS)
def test_reject_inference_follows_the_stated_risk(method, tmp_path):
    data = with_rejects()
    mild, harsh = ({"rejects": {"method": method, "extra_risk": risk}} for risk in (1, 3))
    card, same = train(data, harsh), train(data, mild)
    effect = card.training.rejects
    assert (effect.method, effect.extra_risk, effect.rejects) == (method, 3, data["bad"].isna().sum())
    assert effect.inferred_bad_rate > same.training.rejects.inferred_bad_rate + 0.15
    assert effect.rejects_shift < min(effect.accepts_shift, -10)
    assert feature(card, "income").iv > 1.1 * feature(same, "income").iv
    assert sum(bin.count for bin in card.features[0].bins) == pytest.approx(len(data))
    assert card.training.development.rows == data["bad"].count() and "accepted" not in card.feature_names
    assert_valid(card)
    assert train(shuffled(data), harsh).fingerprint == card.fingerprint
    assert retrained(card, data, tmp_path).fingerprint == card.fingerprint


def test_fuzzy_inference_with_no_extra_risk_changes_little():
    effect = train(with_rejects(), {"rejects": {"method": "fuzzy", "extra_risk": 1}}).training.rejects
    assert abs(effect.accepts_shift) < 1 and abs(effect.rejects_shift) < 1


@pytest.mark.parametrize("empty", [None, "", "NULL"])
def test_open_loans_are_not_rejects(empty, caplog):
    data, spec = with_rejects(), {"rejects": {"method": "fuzzy", "extra_risk": 2}, "good_value": "good"}
    data["bad"] = data["bad"].map({0: "good", 1: "bad"}).astype(object).where(data["accepted"], empty)
    current = data["accepted"] & (data.index < 2000)
    data.loc[current, "bad"] = "Current"
    with caplog.at_level("INFO", "scoresql"):
        card = train(data, spec)
    assert f"Leaving out {current.sum():,} of 8,000 rows" in caplog.text
    assert card.training.rejects.rejects == (~data["accepted"]).sum()
    assert card.fingerprint == train(data[~current], spec).fingerprint
    data.loc[~data["accepted"], "bad"] = "Declined"
    with pytest.raises(DataError, match="no rejects.*accepted"):
        train(data, spec)
    spec["rejects"]["accepted"] = "accepted"
    assert train(data, spec).training.rejects == card.training.rejects


def test_accepts_with_no_outcome_yet_are_not_rejects():
    data = with_rejects()
    data.loc[data["accepted"] & (data.index < 500), "bad"] = np.nan
    card = train(data, {"rejects": {"method": "fuzzy", "extra_risk": 2, "accepted": "accepted"}})
    assert card.training.rejects.rejects == (~data["accepted"]).sum()
    assert "empty for rejects" in dropped(card)["rate"]
    with pytest.raises(DataError, match="no rejects"):
        train(book(), {"rejects": {"method": "fuzzy", "extra_risk": 2}})
