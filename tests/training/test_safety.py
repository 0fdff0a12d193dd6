import logging

import numpy as np
import pandas as pd
import pytest

import scoresql
from scoresql.errors import DataError
from scoresql.training.binning.screening import named_as_protected
from tests.training.books import book, counted, dropped, feature, noticed, outcomes, retrained, train

ROWS = 4000
RANDOM = np.random.default_rng(7)
DAYS = pd.Series(pd.date_range("2020-01-01", periods=ROWS, freq="6h"))
WORDS = np.array(["i", "need", "the", "loan", "to", "pay", "for", "a", "new", "roof", "and", "my", "car"])


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("row", np.arange(ROWS), "identifier"),
        ("customerId", RANDOM.integers(0, 2000, ROWS).cumsum() // 2000, "identifier"),
        ("account", np.sort(RANDOM.choice(10**11, ROWS, replace=False)) + 10**11, "identifier"),
        ("code", [f"AP-{n}" for n in range(ROWS)], "identifier"),
        ("when", DAYS, "date"),
        ("when", DAYS.dt.date, "date"),
        ("when", DAYS.dt.strftime("%d/%m/%Y"), "date"),
        ("when", DAYS.dt.strftime("%b-%Y"), "date"),
        ("when", DAYS.dt.strftime("%Y-%m"), "date"),
        ("when", DAYS.dt.strftime("%Y%m").astype(int), "date"),
        ("when", DAYS.dt.strftime("%Y%m%d").astype(int), "date"),
        ("issue_year", DAYS.dt.year, "date"),
        ("story", [" ".join(RANDOM.choice(WORDS, 8)) for _ in range(ROWS)], "free text"),
        ("same", 7, "constant"),
        ("blank", None, "constant"),
        ("parts", [[1]] * ROWS, "list"),
    ],
)
def test_columns_that_are_no_predictors_stay_out_even_when_they_predict(name, values, reason):
    data = book().sort_values("income", ignore_index=True).drop(columns="income")
    assert reason in dropped(train(data.assign(**{name: values})))[name]


def test_amounts_are_not_taken_for_identifiers_and_an_identifier_can_be_asked_for():
    data = book(300).assign(income=lambda d: (d["income"] * 10).round(), row=np.arange(300))
    assert {"income", "row"} <= train(data, row={"use": True}).feature_names


@pytest.mark.parametrize(
    "leak",
    [
        lambda bad: bad,
        lambda bad: bad * 5 + RANDOM.normal(size=ROWS),
        lambda bad: np.where(bad, RANDOM.choice(["ill", "job lost", "fraud"], ROWS), None),
        lambda bad: np.where(bad & (RANDOM.random(ROWS) < 0.22), RANDOM.uniform(1, 900, ROWS), 0),
        lambda bad: np.where(bad | (RANDOM.random(ROWS) < 0.25), 0, RANDOM.uniform(1, 900, ROWS)),
    ],
    ids=["copy", "blurred copy", "reason for default", "recoveries", "still owed"],
)
def test_a_leak_is_held_out_and_named_and_can_be_forced_in(leak):
    data = book().assign(after=lambda d: leak(d["bad"].to_numpy()))
    card, forced = train(data), train(data, after={"use": True})
    assert card.features == train(book()).features and noticed(card, "likely target leakage: 'after'")
    assert "after" in forced.feature_names and noticed(forced, "'after' was forced in, though")


@pytest.mark.parametrize("seed", range(3))
def test_columns_that_give_the_target_away_only_together_are_held_out_and_named(seed):
    random, data = np.random.default_rng(seed), book()
    data["a"] = np.exp(random.normal(9, 0.7, ROWS))
    data["b"] = data["a"] * np.where(data["bad"], random.uniform(0.3, 0.6, ROWS), 1.1)
    card = train(data.assign(c=data["b"] * 0.99))
    assert card.feature_names - {"a"} == {"age", "income", "home", "debt"}
    assert all("leakage" in dropped(card)[name] for name in "bc") and noticed(
        card, "target leakage: 'b', 'c'"
    )
    assert {"b", "age"} <= train(data, b={"use": True}).feature_names


def test_a_card_that_is_almost_perfect_as_a_whole_loses_the_features_that_make_it_so():
    data = book()
    for name in "abc":
        data[name] = np.where(data["bad"] == (RANDOM.random(ROWS) < 0.9), "late", "on time")
    card = train(data)
    assert card.features == train(book()).features
    assert all("with other columns" in dropped(card)[name] for name in "abc")


def test_columns_of_repayments_stay_out_only_once_one_has_proved_to_leak():
    data = book().rename(columns={"income": "total_paid", "debt": "monthly_payment"})
    assert "total_paid" in train(data).feature_names
    card = train(data.assign(recoveries=data["bad"] * data["age"]))
    assert (
        "related column 'recoveries'" in dropped(card)["total_paid"]
        and "monthly_payment" in card.feature_names
    )


@pytest.mark.parametrize(
    "cells",
    [
        [(0, 17_700, 280), (15, 900, 200), (45, 220, 270), (75, 24, 390)],
        [("none", 90_000, 900), ("early", 3000, 700), ("late", 600, 900), ("very late", 50, 2000)],
        [("secured", 12_400, 3), ("card", 5300, 326), ("payday", 1700, 274)],
        [(0, 4000, 700), (1, 700, 400), (2, 0, 70)],
    ],
    ids=["days past due", "arrears", "safe product", "thin tail"],
)
def test_a_strong_honest_column_is_not_taken_for_leakage(cells):
    assert train(counted(*cells)).feature_names == {"x"}


def test_a_smooth_gradient_is_no_leak_even_where_a_large_sample_has_only_bads():
    random = np.random.default_rng(0)
    x = random.normal(size=300_000)
    assert train(pd.DataFrame({"x": x, "bad": outcomes(random, 3 * x - 2)})).feature_names == {"x"}


@pytest.mark.parametrize(
    ("value", "others"), [(None, [1, 2]), (9, [1, 2]), (5, [1, 9]), ("closed", ["a", "b"])]
)
def test_many_bads_with_no_good_are_a_leak_whatever_their_share(value, others):
    data = book(20_000)
    data["x"] = np.random.default_rng(0).choice(others, len(data)).astype(object)
    data.loc[data.index[data["bad"] == 1][:150], "x"] = value
    assert "leakage" in dropped(train(data.infer_objects()))["x"]


@pytest.mark.parametrize("usual", [0, None])
def test_a_flag_that_is_almost_always_bad_with_no_gradient_is_a_leak(usual):
    with pytest.raises(DataError, match="x: it is likely target leakage"):
        train(counted((usual, 18_000, 700), (1, 10, 150), (2, 10, 150)))


def test_several_strong_features_are_not_taken_for_leakage():
    data = pd.DataFrame(RANDOM.normal(size=(ROWS, 4))).add_prefix("x")
    card = train(data.assign(bad=outcomes(RANDOM, 1.4 * data.sum(axis=1) - 2)))
    assert len(card.features) == 4 and card.training.development.auc > 0.91


@pytest.mark.parametrize("fit", ["joint", "classic"])
def test_perfect_separation_is_called_so_and_earns_limited_points(fit):
    data = book().assign(x=lambda d: d["bad"], y=lambda d: 2 * d["bad"])
    card = train(data, {"fit": fit}, x={"use": True}, y={"use": True})
    assert noticed(card, "'x' was forced in, but has its coefficient set to 1: it separates goods from bads")
    assert [bin.points for bin in feature(card).ranges] == [60, -60] and "age" in card.feature_names
    partly = train(book().assign(x=lambda d: (d["bad"] == 0) & (d.index < 600)), {"fit": fit})
    assert "separates goods from bads perfectly" in dropped(partly)["x"] and noticed(partly, "all rows: 'x'")


@pytest.mark.parametrize("fit", ["joint", "classic"])
def test_a_bin_of_one_class_cannot_dominate_the_score(fit):
    card = train(counted((1, 700, 310), (2, 700, 290), (None, 1500, 0)), {"fit": fit}, x={"cuts": [2]})
    *ranges, missing, _ = (bin.points for bin in feature(card).bins)
    assert max(ranges) < missing <= max(*ranges, 0) + 60


@pytest.mark.parametrize(
    "name",
    [
        "SEX",
        "applicantGender",
        "personal_status_and_sex",
        "Marital Status",
        "MARRIAGE",
        "derived_race",
        "ethnicity2",
    ]
    + [
        "Religion",
        "NACIONALITY",
        "état_civil",
        "EstadoCivil",
        "Staatsangehörigkeit",
        "Płeć",
        "客户性别",
        "Пол",
    ],
)
def test_protected_characteristics_stay_out_until_they_are_let_in(name):
    data = book(1500).rename(columns={"home": name})
    card = train(data, **{name: {"type": "categorical"}})
    assert name not in card.feature_names and noticed(card, f"protected characteristics: {name!r}")
    assert (
        name
        in train(data, {"protected": []}).feature_names & train(data, **{name: {"use": True}}).feature_names
    )


@pytest.mark.parametrize(
    "name",
    [
        "essex",
        "trace_id",
        "grace_period",
        "embrace",
        "sussex_branch",
        "civil_judgments",
        "national_rank",
        "полис",
    ],
)
def test_names_that_only_resemble_protected_ones_are_let_in(name):
    assert name in train(book(1500).rename(columns={"home": name})).feature_names


def test_protected_names_are_found_however_they_are_joined_up():
    protected = """SEXCD MARITALSTAT GENDERCODE APPLICANTGENDER applicantsex ethnicgroup RACECODE is_hispanic
        isfemale ismale ismarried citizen country_of_birth National_of_… personal_status foreign_worker
        loan_applicant_race marriage_status marstat nationalities purpose_marriage_by_sex"""
    innocent = """purpose_marriage marriage_loan loan_for_marriage race_track_spend horse_race_bets Middlesex
        ESSEXCODE traceid terrace racecourse international_calls senior_citizen foreign_currency
        good_faith_deposit national_id personal_loan date_of_birth"""
    assert list(filter(named_as_protected, protected.split() + innocent.split())) == protected.split()


def test_the_spec_can_add_to_the_protected_columns(tmp_path):
    data = book().rename(columns={"home": "sex"})
    card = train(data, {"protected": ["AGE"]})
    assert all("protected" in dropped(card)[name] for name in ("age", "sex"))
    forced = train(data, {"protected": ["AGE"]}, sex={"use": True})
    assert "sex" in forced.feature_names
    for each in (card, forced):
        assert retrained(each, data, tmp_path).fingerprint == each.fingerprint
    with pytest.raises(DataError, match="Did you mean 'age'"):
        train(book(), {"protected": ["agee"]})


def test_a_strong_feature_is_kept_and_pointed_out():
    x = RANDOM.normal(size=ROWS)
    assert noticed(train(pd.DataFrame({"x": x, "bad": outcomes(RANDOM, 2.5 * x - 2)})), "Very high IV: 'x'")


def test_numbers_with_a_stray_word_never_become_categories():
    data = book().astype({"age": object})
    data.loc[5, "age"] = "unknown"
    card = train(data)
    assert "age" not in card.feature_names and noticed(card, "'age': it holds numbers, but also 'unknown'")
    with pytest.raises(DataError, match="'unknown' in data row 6"):
        train(data, age={"type": "numeric"})
    assert feature(train(data, age={"type": "categorical"}), "age").type == "text"


@pytest.mark.parametrize("code", [-9, -1, 999, 365243])
def test_a_likely_code_is_pointed_out(code):
    data = book()
    data.loc[:199, "age"] = code
    assert noticed(train(data), f"special = [{code}]")
    assert not train(data, age={"special": [code]}).training.notices


def test_weak_separation_and_few_bads_are_pointed_out():
    assert noticed(train(counted((0, 4500, 450), (1, 4500, 650))), "only weakly")
    assert noticed(train(counted((0, 90, 5), (1, 60, 25))), "worth only 30 rows")


def test_it_says_which_value_is_bad_and_asks_when_unsure(caplog):
    data = book().assign(bad=lambda d: d["bad"].map({0: "no", 1: "yes"}))
    with pytest.raises(DataError, match="'no', 'yes'.*--bad-value"):
        train(data)
    with caplog.at_level(logging.INFO, "scoresql"):
        card = scoresql.train(data, "BAD", bad_value="Yes")
    assert "Taking bad = 'yes' as bad, and 'no' as good" in caplog.text
    assert card.features == train(book()).features and card.training.bad_value == "yes"


def test_rows_with_no_target_are_never_goods():
    waiting = book(1000, seed=3).assign(bad=np.nan)
    card, plain = train(pd.concat([book(), waiting])), train(book())
    assert card.training.waterfall == plain.training.waterfall.replace(no_outcome=1000)
    assert card.replace(training=card.training.replace(waterfall=plain.training.waterfall)) == plain


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda d: d.assign(bad=0), {}, "only the value 0"),
        (lambda d: d.assign(bad=None), {}, "no values"),
        (lambda d: d.assign(bad=d["age"]), {}, "many values"),
        (lambda d: d.assign(bad=d["age"] % 3), {}, "Name each that is bad"),
        (lambda d: d, {"bad_value": "default"}, "never has the bad value"),
        (lambda d: d[:0], {}, "no rows"),
        (lambda d: d[["bad"]], {}, "no column but the target"),
        (lambda d: d[["noise", "bad"]], {}, "No column can be a feature.\n  noise: "),
        (lambda d: d.rename(columns={"bad": "bads"}), {}, "Did you mean 'bads'"),
        (lambda d: d.rename(columns={"noise": "age"}), {}, "Rename all but one"),
        (lambda d: d, {"exclude": "incme"}, "Did you mean 'income'"),
        (lambda d: d, {"weight": "noise"}, "missing, negative or infinite"),
        (lambda d: d, {"weight": "debt"}, "missing, negative or infinite"),
        (lambda d: d.assign(w=d["bad"]), {"weight": "w"}, "has no goods"),
    ],
)
def test_bad_input_names_its_cause(change, options, message):
    with pytest.raises(DataError, match=message):
        scoresql.train(change(book()), "bad", **options)
