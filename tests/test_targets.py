"""A target means the same to every command, and no stray value is taken for a good."""

import math
import tomllib

import pandas as pd
import pyarrow as pa
import pytest

import scoresql
from scoresql.demo.book import loan_book
from scoresql.errors import DataError

BOOK = loan_book(3_000).select(["age", "utilisation", "bad"]).to_pandas()
REPAID = BOOK.assign(repaid=1 - BOOK["bad"]).drop(columns="bad")


@pytest.fixture(scope="module")
def card():
    return scoresql.train(REPAID, "repaid", bad_value=0)


def bad_rates(card, rows, duck):
    """By every route that reads outcomes."""
    duck.load(rows)
    bins = scoresql.set_baseline(card, rows, "repaid").features[0].bins
    return [
        scoresql.performance(card, rows, "repaid")["bad_rate"][0],
        duck.query(scoresql.performance_sql(card, "duckdb", "loans", "repaid"))[0]["bad_rate"],
        sum(bin.bads for bin in bins) / sum(bin.count for bin in bins),
    ]


def test_the_card_remembers_which_value_is_bad(card, duck):
    assert bad_rates(card, REPAID, duck) == pytest.approx([BOOK["bad"].mean()] * 3)
    assert bad_rates(card, REPAID.astype({"repaid": bool}), duck) == pytest.approx([BOOK["bad"].mean()] * 3)
    assert bad_rates(card, REPAID.query("repaid == 1"), duck) == [0, 0, 0]


@pytest.mark.parametrize("marker", [".", "-", "?", "None", "#N/A", " ", "\\N"])
def test_a_marker_of_no_outcome_is_left_out(card, duck, marker):
    rows = pd.concat([REPAID.astype({"repaid": str}), REPAID.assign(repaid=marker)], ignore_index=True)
    assert bad_rates(card, rows, duck) == pytest.approx([BOOK["bad"].mean()] * 3)
    assert scoresql.train(rows, "repaid", bad_value=0).fingerprint == card.fingerprint


def test_a_value_that_training_never_met_is_refused(card):
    with pytest.raises(DataError, match="has the values '0', '1', '2'"):
        scoresql.cutoffs(card, pd.concat([REPAID, REPAID.assign(repaid=2)]), "repaid")


def test_none_is_an_outcome_beside_other_words():
    rows = BOOK.assign(bad=BOOK["bad"].map({0: "None", 1: "Default"}))
    assert scoresql.train(rows, "bad", bad_value="Default").training.good_values == ("None",)


def test_the_latest_of_ready_made_periods(cli, card, tmp_path):
    import duckdb

    card.save(tmp_path / "card.json")
    rows = pd.concat(
        [REPAID.assign(month="Q1-2025", step="9"), REPAID.assign(month="Q2-2025", step="10", age=18)]
    )
    with duckdb.connect(database := tmp_path / "risk.duckdb") as connection:
        connection.from_df(rows).create("loans")
    command = [
        "monitor",
        tmp_path / "card.json",
        "loans",
        "--db",
        database,
        "--latest",
        "--fail-if-shifted",
        "--period",
    ]
    assert cli(*command, "step")[0] == 1
    with duckdb.connect(database) as connection:
        connection.execute("INSERT INTO loans SELECT * REPLACE ('11' AS step) FROM loans LIMIT 1")
    assert cli(*command, "step")[0] == 1, "One row of a new period must hide nothing"
    code, _, err = cli(*command, "month")
    assert (code, "cannot be put in order" in err) == (2, True)


def test_the_training_weight_is_used_unless_it_is_turned_off():
    rows = BOOK.assign(w=10 - 9 * BOOK["bad"])
    card, weighted = scoresql.train(rows, "bad", weight="w"), rows["bad"] @ rows["w"] / rows["w"].sum()
    with_rejects = pd.concat([rows, rows.assign(bad=None, w=None)]).astype(float)
    assert scoresql.cutoffs(card, with_rejects, "bad")["known_bad_rate"].iloc[-1] == pytest.approx(weighted)
    assert scoresql.performance(card, with_rejects, "bad")["bad_rate"][0] == pytest.approx(weighted)
    assert scoresql.performance(card, rows, "bad", weight="")["bad_rate"][0] == pytest.approx(
        rows["bad"].mean()
    )
    assert scoresql.monitor(card, rows)["psi"].max() < 1e-9
    assert scoresql.set_baseline(card, with_rejects, "bad").features == card.features


def test_several_values_can_be_bad(cli, card, duck, tmp_path):
    rows = REPAID.assign(repaid=REPAID["repaid"].map({0: "default", 1: "paid"}))
    rows.loc[(rows["repaid"] == "default") & (rows["age"] > 35), "repaid"] = "written off"
    rows.to_csv(data := tmp_path / "loans.csv", index=False)
    options = ["--target", "repaid", "--bad-value", "default", "--bad-value", "written off"]
    assert cli("train", data, *options, "-o", tmp_path / "card.json")[0] == 0
    several = scoresql.load(tmp_path / "card.json")
    assert several.fingerprint == card.fingerprint
    assert bad_rates(several, rows, duck) == pytest.approx([BOOK["bad"].mean()] * 3)
    # Only the candidates' own IVs differ, since the spec has fixed their bins.
    again = scoresql.train(rows, spec=several.training.spec)
    assert again.replace(training=again.training.replace(candidates=several.training.candidates)) == several
    young = rows.query("age < 30")
    found = scoresql.performance(several, young, "repaid", bad_value=["default", "written off"])
    assert found["bads"][0] == (young["repaid"] == "default").sum()
    with pytest.raises(DataError, match="never has the bad value 'writen off'"):
        scoresql.train(rows, "repaid", bad_value=["default", "writen off"])


@pytest.mark.parametrize("weight", [-1, float("inf")])
@pytest.mark.parametrize("task", ["cutoffs", "performance", "set_baseline"])
def test_a_wrong_weight_is_refused_even_with_no_outcome(card, task, weight):
    rows = pd.concat([REPAID.assign(w=1), REPAID[:2].assign(repaid=None, w=weight)]).astype(float)
    with pytest.raises(DataError, match="negative or infinite on 2 rows"):
        getattr(scoresql, task)(card, rows, "repaid", weight="w")


def test_choosing_a_cut_off_names_unseen_values(card, caplog):
    scoresql.cutoffs(card, REPAID.assign(age=REPAID["age"].mask(REPAID.index < 7)), "repaid")
    assert "missing x 7" in caplog.text


STATUSES = BOOK.assign(
    bad=BOOK["bad"].map({0: "Fully Paid", 1: "Charged Off"}).mask(BOOK.index % 3 == 0, "Current")
)
CLOSED = STATUSES[STATUSES["bad"] != "Current"]


def test_a_target_of_more_than_two_values_needs_its_goods_named():
    with pytest.raises(DataError, match="'Current': 1,000 rows") as error:
        scoresql.train(STATUSES, "bad", bad_value="Charged Off")
    spec = tomllib.loads("\n".join(str(error.value).splitlines()[-2:]))
    assert spec == {"bad_value": ["Charged Off"], "good_value": ["Fully Paid"]}
    card = scoresql.train(STATUSES, "bad", spec=spec)
    assert card.fingerprint == scoresql.train(CLOSED, "bad", bad_value="Charged Off").fingerprint


def test_open_loans_are_never_good_by_any_route(duck):
    card = scoresql.train(STATUSES, "bad", bad_value="Charged Off", good_value="Fully Paid")
    rows = STATUSES.rename(columns={"bad": "status"}).assign(bad=STATUSES["bad"])
    duck.load(rows)
    rate = pytest.approx((CLOSED["bad"] == "Charged Off").mean())
    for target, named in [("bad", {}), ("status", {"bad_value": "charged off", "good_value": "fully paid"})]:
        assert scoresql.performance(card, rows, target, **named)["bad_rate"][0] == rate
        (row,) = duck.query(scoresql.performance_sql(card, "duckdb", "loans", target, **named))
        assert (row["bad_rate"], row["no_outcome"]) == (rate, 1_000)
    with pytest.raises(DataError, match="--good-value"):
        scoresql.cutoffs(card, rows, "status", bad_value="Charged Off")
    (row,) = duck.query(scoresql.performance_sql(card, "duckdb", "loans", "status", bad_value="Charged Off"))
    assert row["row_count"] == row["bads"] and row["auc"] is None
    with pytest.raises(DataError, match="never has the good value 'Paid'"):
        scoresql.train(STATUSES, "bad", bad_value="Charged Off", good_value="Paid")


@pytest.mark.parametrize("bad_value", [None, 1])
@pytest.mark.parametrize("kind", [pa.float64(), pa.decimal128(9, 4), pa.string()])
def test_printed_sql_never_counts_a_row_that_a_check_would_refuse(card, database, bad_value, kind):
    targets = pa.array(["1.0", "0.0", "0.0", "1.05", "0.05", "10", "1.0", "0.0", "1.0"]).cast(kind)
    weights = [2.0, 1, 5, 1, 1, 1, -3, math.inf, None]
    database.load(pa.table({"age": [30] * 9, "utilisation": [0.5] * 9, "y": targets, "w": weights}))
    sql = scoresql.performance_sql(card, database.dialect, "loans", "y", bad_value=bad_value, weight="w")
    (row,) = database.query(sql)
    assert (row["row_count"], row["bads"], row["bad_rate"]) == (3, 1, 0.25)
