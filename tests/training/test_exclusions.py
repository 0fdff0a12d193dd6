import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scoresql
from scoresql.errors import DataError, OptionError
from scoresql.sample.exclusions import recorded_exclusions
from tests.training.books import book, dropped, retrained, train

EXCLUSIONS = {"young": "age < 25", "in debt": "debt > 0.5"}


def test_exclusions_are_counted_in_order_and_null_excludes_nothing(tmp_path):
    data = book()
    young, indebted = data["age"] < 25, data["debt"] > 0.5
    card = train(data, {"exclusions": EXCLUSIONS, "model": {"name": "Loans", "version": 2}})
    record = card.training
    assert record.waterfall.excluded == {"young": young.sum(), "in debt": (indebted & ~young).sum()}
    assert card.fingerprint == train(data[~young & ~indebted]).fingerprint and not card.inputs
    assert (record.exclusions, record.model.name, record.model.version) == (EXCLUSIONS, "Loans", "2")
    again = retrained(card, data, tmp_path)
    assert (again.fingerprint, again.training.waterfall) == (card.fingerprint, record.waterfall)


def test_excluded_rows_trip_no_check(tmp_path):
    data = book().assign(w=1 + np.arange(4000) % 3, kind="loan")
    junk = data[:50].assign(bad=[f"test {n}" for n in range(50)], w=["?!", -1] * 25, age="old", kind="test")
    pd.concat([junk, data]).to_csv(tmp_path / "book.csv", index=False)
    spec = {"weight": "w", "exclude": "kind", "exclusions": {"tests": "kind = 'test'", "young": "age < 0"}}
    assert train(tmp_path / "book.csv", spec).fingerprint == train(data, {"weight": "w"}).fingerprint


@settings(max_examples=12)
@given(st.booleans(), st.booleans(), st.sampled_from([None, "share", "time"]), st.booleans())
def test_the_waterfall_counts_every_row_once(rejects, weights, holdout, thinned):
    data, place = book(1500), np.arange(1500)
    data = data.assign(bad=data["bad"].astype(object).mask(place % 7 == 0).mask(place % 11 == 0, "open"))
    data = data.assign(w=place % 5 / 2, month=place % 12)
    spec = {"bad_value": 1, "good_value": 0, "exclusions": EXCLUSIONS}
    spec |= {"rejects": {"method": "fuzzy", "extra_risk": 2}} if rejects else {}
    spec |= {"weight": "w"} if weights else {}
    spec |= {"sample": {"goods_share": 0.5}} if thinned else {}
    spec["holdout"] = {"share": {"share": 0.3}, "time": {"column": "month", "start": 9}}.get(holdout)
    record = train(data, spec).training
    steps, left = record.waterfall, data[~((data["age"] < 25) | (data["debt"] > 0.5))]
    empty, known = left["bad"].isna().sum(), left["bad"].isin([0, 1])
    assert steps.rows == len(data) and steps.indeterminate == (left["bad"] == "open").sum()
    assert (steps.rejects, steps.no_outcome) == ((empty, 0) if rejects else (0, empty))
    assert steps.zero_weight == weights * (known & (left["w"] == 0)).sum()
    assert bool(steps.unsampled_goods) == thinned and steps.development == record.development.rows
    assert steps.holdout == (record.holdout.rows if holdout else 0)


@pytest.mark.parametrize("exclusions", [{}, EXCLUSIONS])
def test_goods_that_stay_in_the_database_are_counted(database, exclusions):
    database.load(pa.table(book()), "loans")
    spec = {"sample": {"goods_share": 0.25}, "exclusions": exclusions}
    there = scoresql.train("loans", "bad", spec=spec, db=database.db).training.waterfall
    assert there == train(book(), {"exclusions": exclusions}).training.waterfall and there.rows == 4000


def test_include_names_the_candidates_and_expressions_read_any_column():
    spec = {"include": ["AGE"], "exclude": "debt", "derived": {"owed": "debt * income"}}
    card = train(book(), spec)
    assert list(card.feature_names) == ["age", "owed"] and set(card.needs) == {"age", "debt", "income"}
    assert dropped(card)["income"] == "it is not in the include list"
    types = card.training.columns
    assert list(types) == list(book()) and (types["debt"], types["home"]) == ("number", None)


@pytest.mark.parametrize(
    ("spec", "error", "message"),
    [
        ({"exclusions": {"adults": "age >= 18"}}, DataError, "No row is left after the exclusion 'adults'"),
        ({"exclusions": {"all": "TRUE"}}, DataError, "No row is left"),
        ({"exclusions": {"x": "agee < 18"}}, OptionError, "exclusion 'x'.*Did you mean 'age'"),
        ({"exclusions": {"x": "age"}}, OptionError, "a number, where true or false is needed"),
        ({"include": ["agee"]}, DataError, "Did you mean 'age'"),
        ({"include": "age", "features": {"home": {"use": True}}}, OptionError, "not in `include`"),
        ({"model": {"include": "age"}}, OptionError, "top of the spec"),
    ],
)
def test_a_wrong_sample_is_explained(spec, error, message):
    with pytest.raises(error, match=message):
        scoresql.train(book(500), "bad", spec=spec)


def test_years_and_months_in_any_form_choose_a_window():
    windows = [
        "yr >= 2024",
        "2023 < yr",
        "ym >= '2024-01'",
        "yr * 100 + 1 >= 202401",
        "yr NOT IN (2022, 2023)",
    ]
    others = ["age < 20", "debt > 2000", "debt > 200000", "ym = 'none'"]
    data = book().assign(yr=2022 + np.arange(4000) % 3).assign(ym=lambda rows: rows["yr"].astype(str) + "-01")
    card = train(data, {"exclusions": {text: text for text in windows + others}, "exclude": ["yr", "ym"]})
    assert [each.name for each in recorded_exclusions(card) if each.is_window] == windows
    later = data.assign(yr=2024 + np.arange(4000) % 2)
    assert scoresql.performance(card, later, "bad")["row_count"][0] == (~(data["age"] < 20)).sum()
