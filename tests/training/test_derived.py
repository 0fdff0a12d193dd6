import tomllib

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import scoresql
from scoresql.errors import DataError, OptionError
from tests.training.books import auc, book, dropped, feature, noticed, outcomes, retrained, train

RATIOS = {"selection": {"suggest_ratios": True}}


def dated(rows=3000):
    random = np.random.default_rng(0)
    months, applied = (
        random.integers(1, 200, rows),
        pd.PeriodIndex.from_ordinals(540 + np.arange(rows) % 24, freq="M"),
    )
    dates = {"opened": (applied - months).to_timestamp(), "applied": applied.to_timestamp()}
    return pd.DataFrame(dates | {"bad": outcomes(random, -months / 70)}), months


def test_a_derived_feature_trains_as_its_column_would(tmp_path):
    data = book()
    derived = {"owed": "debt * income", "twice": "2 * OWED", "unused": "noise + 1"}
    card = train(data, {"derived": derived, "exclude": ["debt", "owed"]}, TWICE={"max_bins": 3})
    plain = train(
        data.assign(twice=2 * (data["debt"] * data["income"])), {"exclude": "debt"}, twice={"max_bins": 3}
    )
    assert feature(card, "twice") == feature(plain, "twice") and "unused" in dropped(card)
    assert list(card.derived) == ["owed", "twice"] and list(card.inputs) == ["debt", "income"]
    assert auc(card, data) == pytest.approx(card.training.development.auc, abs=1e-6)
    assert retrained(card, data, tmp_path).fingerprint == card.fingerprint
    table = scoresql.bins(data, "bad", spec={"derived": derived}, features="Twice")
    assert set(table["feature"]) == {"twice"} and table["count"].sum() == len(data)


def test_dates_reach_expressions_however_they_are_stored(tmp_path, database):
    data, months = dated()
    spec = {"derived": {"x": "DATE_DIFF('month', opened, applied)"}}
    card = train(data, spec)
    assert card.features == train(pd.DataFrame({"x": months, "bad": data["bad"]})).features
    assert dropped(card)["opened"] == "it looks like a date" and card.training.columns["opened"] == "date"

    def written(form):
        return data.assign(**{name: data[name].dt.strftime(form) for name in ("opened", "applied")})

    written("%b-%Y").to_csv(tmp_path / "book.csv", index=False)
    assert train(tmp_path / "book.csv", spec) == card
    database.load(pa.table(written("%Y-%m-%d")), "dated")
    assert scoresql.train("dated", "bad", spec=spec, db=database.db) == card
    later = train(tmp_path / "book.csv", spec | {"holdout": {"column": "applied", "start": "2016-07-01"}})
    assert later.training.holdout.rows == (data["applied"] >= "2016-07-01").sum()
    as_text = train(written("%b-%Y"), {"derived": {"m": "LEFT(opened, 3)"}}, m={"use": True})
    assert (
        dropped(as_text)["opened"] == "it looks like a date"
        and len(feature(as_text, "m").value_indexes) == 12
    )


def test_a_column_is_read_as_the_expressions_need_it():
    data = book()
    data = data.assign(
        zip=data["age"] * 100 + 7,
        owner=np.where(data["home"] == "own", "Y", "N"),
        rate=[f"{x}%" for x in data["age"]],
    )
    derived = {"area": "LEFT(zip, 1)", "rent": "CASE WHEN owner THEN 0 ELSE 1 END", "half": "rate / 2"}
    card = train(data, {"derived": derived, "include": []}, **{name: {"use": True} for name in derived})
    assert {name: each.type for name, each in card.inputs.items()} == {
        "zip": "text",
        "owner": "boolean",
        "rate": "number",
    }
    assert card.inputs["rate"].percent == "number"
    assert auc(card, data) == pytest.approx(card.training.development.auc, abs=1e-6)


def test_deriving_is_no_way_round_the_safeguards():
    data = book()
    data = data.assign(sex=np.where(data["home"] == "own", "F", "M"), recovered=data["bad"] * data["income"])
    derived = {"a": "sex = 'F'", "b": "NOT a", "c": "bad + noise", "d": "recovered / 1e5 + noise"}
    card = train(data, {"derived": derived}, e={"cross": ["age", "sex"]})
    why = dropped(card)
    assert {why[name] for name in "abe"} == {"it is a protected characteristic"} and noticed(card, "'b'")
    assert (
        why["c"] == "it is derived from 'bad', which is the target"
        and "related column 'recovered'" in why["d"]
    )
    assert "b" in train(data, {"derived": derived}, b={"use": True}).feature_names
    with pytest.raises(OptionError, match="forces 'c' in, but it is derived from 'bad'"):
        train(data, {"derived": derived}, c={"use": True})


def test_a_cross_finds_what_neither_field_shows(tmp_path):
    random = np.random.default_rng(0)
    age, home = (
        random.integers(20, 60, 4000),
        random.choice(["own", "o'rent", None], 4000, p=[0.47, 0.47, 0.06]),
    )
    bad = outcomes(random, np.where((age < 40) == (home == "own"), 0, -2.0))
    data = pd.DataFrame({"my age": age, "order": home, "bad": bad})
    spec = {"include": [], "holdout": {"share": 0.3}}
    card = train(data, spec, x={"cross": ["My Age", "order"]})
    assert card.training.holdout.auc > 0.7 and set(card.needs) == {"my age", "order"}
    assert {"my age < 30 & order = o'rent", "30 <= my age < 40 & order missing"} <= set(
        feature(card).value_indexes
    )
    assert scoresql.score_one(card, {"my age": 25, "order": "boat"})["n_unseen"] == 1
    written = tomllib.loads(scoresql.to_spec(card))
    assert written == card.training.spec and "cross" not in written["features"]["x"]
    assert retrained(card, data, tmp_path).fingerprint == card.fingerprint
    by_hand = train(data, x={"cross": ["my age", "order"]}, **{"my age": {"cuts": [40], "special": [21]}})
    assert {"my age < 40 & order = own", "my age = 21 & order = own"} <= set(feature(by_hand).value_indexes)


@pytest.mark.parametrize(
    ("spec", "error", "message"),
    [
        ({"derived": {"Age": "1"}}, OptionError, "has the name of a column"),
        ({"derived": {"a": "1"}}, OptionError, "reads no column"),
        ({"derived": {"a": "b", "b": "a"}}, OptionError, "cycle"),
        ({"derived": {"a": "home / 2"}}, OptionError, "derived feature 'a'.*home is text"),
        ({"derived": {"w": "1"}, "weight": "w"}, OptionError, "cannot be derived"),
        ({"features": {"x": {"cross": ["age", "bad"]}}}, OptionError, "it is the target"),
        ({"features": {"x": {"cross": ["age", "AGE"]}}}, OptionError, "two different fields"),
        ({"features": {"x": {"cross": ["age"]}}}, OptionError, "at least 2"),
        ({"features": {"x": {"cross": ["age", "hom"]}}}, DataError, "Did you mean 'home'"),
    ],
)
def test_a_wrong_derived_feature_is_explained(spec, error, message):
    with pytest.raises(error, match=message):
        scoresql.train(book(500), "bad", spec=spec)


def amounts(seed, strength, rows=4000):
    random = np.random.default_rng(seed)
    data = pd.DataFrame(np.exp(random.normal(5, 1, (rows, 6))), columns=list("abcdef"))
    data["loan size"] = data["a"] * random.uniform(0.3, 1, rows)
    risk = -1.5 + 0.5 * (np.log(data["b"]) - 5) + strength * (data["loan size"] / data["a"] - 0.65)
    return data.assign(bad=outcomes(random, risk.to_numpy()))


def test_a_suggested_ratio_becomes_an_ordinary_derived_feature(tmp_path):
    data, spec = amounts(0, 4), RATIOS | {"holdout": {"share": 0.3}}
    card = train(data, spec)
    assert card.derived == card.training.spec["derived"] == {"loan size_to_a": '"loan size" / a'}
    assert card.training.holdout.auc > train(data, {"holdout": {"share": 0.3}}).training.holdout.auc + 0.02
    assert retrained(card, data, tmp_path).fingerprint == card.fingerprint
    assert train(data.sample(frac=1, random_state=0), spec) == card
    assert not train(data, RATIOS | {"protected": "a"}).derived
    coded = train(data.assign(a=data["a"].mask(data.index < 200, -9)), RATIOS, a={"special": [-9]})
    assert list(coded.derived.values()) == ['CASE WHEN a NOT IN (-9) THEN "loan size" / a END']


@pytest.mark.parametrize("seed", range(6))
def test_no_ratio_is_suggested_in_noise(seed):
    assert "derived" not in train(amounts(seed, 0), RATIOS).training.spec


def test_the_ratio_of_amount_to_price_is_found(shared_data):
    card = train(shared_data / "credit" / "credit_data.parquet", RATIOS)
    assert card.derived["Amount_to_Price"] == "Amount / Price"
