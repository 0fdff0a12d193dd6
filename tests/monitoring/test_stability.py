import math
import random
from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import sqlglot
from hypothesis import given, settings
from sqlglot import exp

import scoresql
from scoresql.codegen.dialects import DIALECTS
from scoresql.errors import CardError, DataError, OptionError
from tests.cards import LOANS, card_of, categories, ranges
from tests.monitoring.reference import applications, load, records, stability, with_baseline
from tests.test_parity import cards_with_rows

DEVELOPMENT = applications(600)
CARD = with_baseline(LOANS, DEVELOPMENT)
LATER = applications(900, seed=1, older=8)
ABC = card_of(categories("x", {"a": 10, "b": 20, "c": 40}))


def assert_close(rows, expected):
    assert len(rows) == len(expected)
    for row, wanted in zip(rows, expected, strict=True):
        close = {k: pytest.approx(v, abs=1e-9) if isinstance(v, float) else v for k, v in wanted.items()}
        assert {name: row[name] for name in wanted} == close


def letters(*counts):
    return {"x": [letter for letter, n in zip("abc", counts, strict=True) for _ in range(n)]}


def of_feature(card, development, later):
    return records(scoresql.monitor(with_baseline(card, development), pa.table(later)))[1]


@settings(max_examples=30)
@given(case=cards_with_rows())
def test_random_cards_agree_with_the_reference(database, case):
    card, table, _ = case
    development, rows = table.slice(0, 70), table.slice(40).to_pylist()
    card = with_baseline(card, development)
    load(database, table.slice(40))
    expected = stability(card, development.to_pylist(), rows)
    assert_close(database.query(scoresql.monitor_sql(card, database.dialect, "loans")), expected)


def test_by_month_and_segment(engine):
    load(engine, LATER)
    rows = engine.query(scoresql.monitor_sql(CARD, engine.dialect, "loans", "applied", "channel"))
    assert " ".join(rows[0]) == "period segment feature row_count psi critical_psi status points_shift"
    expected = []
    for month in range(1, 7):
        for channel in ("branch", "web"):
            group = [r for r in LATER.to_pylist() if (r["applied"].month, r["channel"]) == (month, channel)]
            keys = {"period": date(2026, month, 1), "segment": channel}
            expected += [keys | row for row in stability(CARD, DEVELOPMENT.to_pylist(), group)]
    assert_close(rows, expected)


def test_the_features_shifts_add_up_to_the_change_in_mean_score():
    result = scoresql.monitor(CARD, LATER).set_index("feature")["points_shift"]
    change = scoresql.score(CARD, LATER)["score"].mean() - scoresql.score(CARD, DEVELOPMENT)["score"].mean()
    assert change > 5
    assert [result["(score)"], result.drop("(score)").sum()] == pytest.approx([change, change], abs=1e-9)


def test_worked_values():
    assert of_feature(ABC, letters(50, 30, 20), letters(60, 40, 0))["psi"] == pytest.approx(0.76633, abs=1e-5)
    assert of_feature(ABC, letters(50, 30, 20), letters(60, 30, 10))["points_shift"] == pytest.approx(-3)
    tens, even = card_of(ranges("x", range(1, 10), range(10))), {"x": [n % 10 for n in range(1000)]}
    assert of_feature(tens, even, even)["critical_psi"] == pytest.approx(0.0338, abs=5e-5)


@pytest.mark.parametrize("missing", [None, 0])
def test_values_turning_null_are_a_shift(missing):
    card = card_of(ranges("x", [2], [0, 10], missing=missing))
    later = {"x": [None] * 400 + [1] * 100 + [2] * 500}
    assert of_feature(card, {"x": [1] * 500 + [2] * 500}, later)["status"] == "shifted"


def test_a_population_beyond_the_baseline_has_a_large_finite_psi():
    card = card_of(ranges("x", range(11, 100, 10), range(10)))
    result = of_feature(card, {"x": range(1, 101)}, {"x": range(101, 201)})
    assert result["psi"] == pytest.approx(0.9 * math.log(10) + 9 * 0.095 * math.log(20))


def test_a_constant_has_not_moved():
    result = of_feature(card_of(ranges("x", [], [5])), {"x": [7, 7, 7]}, {"x": [7, 7]})
    assert [result[name] for name in ("psi", "critical_psi", "status")] == [0, 0, "stable"]


def test_small_samples_seldom_cry_wolf():
    rng, card, statuses = np.random.default_rng(0), card_of(ranges("x", range(1, 10), range(10))), []
    for _ in range(20):
        based = with_baseline(card, {"x": rng.integers(0, 10, 100)})
        later = pa.table({"x": rng.integers(0, 10, 1000), "draw": np.arange(1000) // 100})
        statuses += list(scoresql.monitor(based, later, by="draw").query("feature == 'x'")["status"])
    assert statuses.count("inconclusive") > 100
    assert statuses.count("watch") + statuses.count("shifted") < 0.12 * len(statuses)


def test_the_bin_view_shows_which_bin_moved():
    card, later = (
        with_baseline(ABC, letters(50, 30, 20)),
        pa.table({"x": letters(30, 60, 0)["x"] + ["z"] * 10}),
    )
    bins = scoresql.monitor(card, later, bins=True).query("feature == 'x'")
    assert list(bins["bin"]) == ["a", "b", "c", "unseen or missing"]
    assert list(bins["row_count"]) == [30, 60, 0, 10]
    assert list(bins["expected_share"]) == [0.5, 0.3, 0.2, 0]
    assert list(bins["actual_share"]) == [0.3, 0.6, 0, 0.1]
    assert list(bins["points"]) == [10, 20, 40, 0]
    summed = records(scoresql.monitor(card, later, explain=True))[1]
    assert summed["psi"] == pytest.approx(bins["psi"].sum())
    assert [summed[name] for name in ("grown_bin", "expected_share", "actual_share")] == ["b", 0.3, 0.6]


def test_rows_with_no_score_have_a_bin_of_their_own():
    card = with_baseline(card_of(categories("x", {"a": 10, "b": 20}, unseen=None)), letters(50, 50, 0))
    later = pa.table(letters(10, 40, 50))
    bins = scoresql.monitor(card, later, bins=True).query("feature == '(score)'")
    assert dict(zip(bins["bin"], bins["row_count"], strict=True))["no score"] == 50
    assert list(scoresql.monitor(card, later)["points_shift"]) == pytest.approx([3, 3])


def test_an_empty_table_gives_no_rows(database, caplog):
    load(database, LATER.slice(0, 0))
    for period in (None, "applied"):
        result = scoresql.monitor(CARD, "loans", period, db=database.db)
        assert result.empty and "psi" in result
    assert "no rows to monitor" in caplog.text


def test_null_and_one_row_periods(database):
    table = LATER.slice(0, 3).set_column(1, "applied", [[None, date(2026, 5, 9), None]])
    load(database, table)
    result = scoresql.monitor(CARD, "loans", "applied", db=database.db)
    first, only, last = table.to_pylist()
    expected = [
        {"period": pd.Timestamp("2026-05-01")} | r for r in stability(CARD, DEVELOPMENT.to_pylist(), [only])
    ]
    expected += [{"period": None} | r for r in stability(CARD, DEVELOPMENT.to_pylist(), [first, last])]
    assert_close(records(result), expected)


@pytest.mark.parametrize("zone", ["America/Los_Angeles", "Asia/Tokyo"])
@pytest.mark.parametrize("tzinfo", [UTC, None])
def test_the_sessions_zone_does_not_choose_the_period(database, zone, tzinfo):
    times = [datetime(2026, 1, 31, 23, 59, 59, 999_999, tzinfo), datetime(2026, 2, 1, 0, 30, tzinfo=tzinfo)]
    load(database, LATER.slice(0, 2).set_column(1, "applied", [times]))
    database.execute(f"SET TimeZone = '{zone}'")
    rows = database.query(scoresql.monitor_sql(CARD, database.dialect, "loans", "applied"))
    assert {(row["period"], row["row_count"]) for row in rows} == {
        (date(2026, 1, 1), 1),
        (date(2026, 2, 1), 1),
    }


@pytest.mark.parametrize("every", ["day", "week", "month", "quarter", "year"])
def test_lengths_of_period(database, every):
    load(database, table := LATER.slice(0, 60))
    result = scoresql.monitor(CARD, "loans", "applied", every=every, db=database.db).query("feature == 'age'")
    starts = pd.to_datetime(table["applied"].to_pandas()).dt.to_period(every[0].upper()).dt.start_time
    assert dict(zip(result["period"], result["row_count"], strict=True)) == starts.value_counts().to_dict()


@pytest.mark.parametrize(
    "labels", [[202601, 202602], ["2026-Q1", "2026-Q2"], ["2026-01", "2026-02"], [2025, 2026]]
)
def test_ready_made_periods_stay_as_they_are(database, tmp_path, labels):
    load(database, table := LATER.set_column(1, "applied", [labels * 450]))
    sql = scoresql.monitor_sql(CARD, database.dialect, "loans", "applied", db=database.db)
    assert {row["period"] for row in database.query(sql)} == set(labels)
    table.to_pandas().to_csv(path := tmp_path / "later.csv", index=False)
    for data, db in [("loans", database.db), (table, None), (path, None)]:
        assert list(map(str, scoresql.monitor(CARD, data, "applied", db=db)["period"].unique())) == list(
            map(str, labels)
        )


def test_dates_as_text_are_grouped(database, tmp_path):
    expected, frame = records(scoresql.monitor(CARD, LATER, "applied")), LATER.to_pandas(date_as_object=False)
    load(database, LATER.set_column(1, "applied", LATER["applied"].cast(pa.string())))
    assert_close(records(scoresql.monitor(CARD, "loans", "applied", db=database.db)), expected)
    for pattern in ("%d/%m/%Y", "%b-%Y"):
        frame.to_csv(path := tmp_path / "later.csv", index=False, date_format=pattern)
        assert_close(records(scoresql.monitor(CARD, path, "APPLIED")), expected)


def test_a_mistyped_date_is_reported():
    table = LATER.slice(0, 2).set_column(1, "applied", [["2026-01-05", "soon"]])
    with pytest.raises(DataError, match="'soon'"):
        scoresql.monitor(CARD, table, "applied")


def test_another_table_as_the_baseline(database, tmp_path):
    other = applications(300, seed=2, older=3).select(["age", "ratio", "home"])
    expected = stability(CARD, other.to_pylist(), LATER.to_pylist())
    load(database, LATER)
    load(database, other, "earlier")
    other.to_pandas().to_csv(path := tmp_path / "earlier.csv", index=False)
    for data, baseline, db in [("loans", "earlier", database.db), (LATER, other, None), (LATER, path, None)]:
        result = scoresql.monitor(CARD, data, "applied", every="year", baseline=baseline, db=db)
        assert_close(records(result), expected)
    assert_close(
        database.query(scoresql.monitor_sql(CARD, database.dialect, "loans", baseline="earlier")), expected
    )


@pytest.mark.parametrize("span", ["2026-Q1", "2026-01..2026-03", "2025..2026-03-31"])
def test_a_period_as_the_baseline(database, span):
    load(database, LATER)
    early, late = (
        [r for r in LATER.to_pylist() if (r["applied"].month > 3) == side] for side in (False, True)
    )
    result = scoresql.monitor(CARD, "loans", "applied", every="quarter", baseline_period=span, db=database.db)
    assert_close(records(result), stability(CARD, early, late))


def test_a_segment_is_compared_with_its_own_past(database):
    earlier = DEVELOPMENT.filter(pc.field("channel") == "web")
    load(database, LATER)
    load(database, earlier, "earlier")
    rows = database.query(
        scoresql.monitor_sql(CARD, database.dialect, "loans", by="channel", baseline="earlier")
    )
    new = [{"segment": "branch", "psi": None, "status": "inconclusive"}] * 4
    web = LATER.filter(pc.field("channel") == "web").to_pylist()
    assert_close(rows, new + stability(CARD, earlier.to_pylist(), web))
    result = scoresql.monitor(CARD, LATER, "applied", "home", every="quarter", baseline_period="2026-Q1")
    assert list(result.query("feature == 'home'")["psi"]) == [0] * 5


def test_numbered_periods_as_the_baseline():
    table = LATER.set_column(1, "applied", [[2, 9, 10, 11] * 225])
    assert set(scoresql.monitor(CARD, table, "applied", baseline_period="2..10")["period"]) == {11}
    assert set(scoresql.monitor(CARD, table, "applied", baseline_period="10..11")["period"]) == {2, 9}


def test_a_card_with_no_counts_needs_a_baseline():
    for attempt in (
        lambda: scoresql.monitor(LOANS, LATER),
        lambda: scoresql.monitor_sql(LOANS, "duckdb", "t"),
    ):
        with pytest.raises(CardError, match="scoresql baseline"):
            attempt()
    result = records(scoresql.monitor(LOANS, LATER, baseline=DEVELOPMENT))
    assert_close(result[1:], stability(CARD, DEVELOPMENT.to_pylist(), LATER.to_pylist())[1:])
    assert result[0]["psi"] > 0.1
    assert len(scoresql.monitor(LOANS, LATER, "applied", baseline_period="2026-01")) == 5 * 4


def test_weights_count_as_repeated_rows(database):
    table, times = applications(900, seed=1, older=2), np.arange(900) % 3
    load(database, table.append_column("w", [times]))
    result = scoresql.monitor(CARD, "loans", weight="w", db=database.db)
    repeated = scoresql.monitor(CARD, table.take(np.repeat(np.arange(900), times)))
    for column in ("psi", "points_shift"):
        assert list(result[column]) == pytest.approx(list(repeated[column]), abs=1e-9)
    worth = times.sum() ** 2 / (times**2).sum()
    assert result["critical_psi"][2] == pytest.approx((1 / 600 + 1 / worth) * 3.8414588)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"period": "aplied"}, DataError, "Did you mean 'applied'"),
        ({"period": "applied", "every": "fortnight"}, OptionError, "'quarter'"),
        ({"every": "week"}, OptionError, "--period"),
        ({"baseline_period": "2026"}, OptionError, "--period"),
        ({"period": "applied", "baseline_period": "2026-13"}, OptionError, "2026-Q1"),
        ({"period": "applied", "baseline_period": "2019"}, DataError, "baseline has no rows"),
        ({"baseline": LATER.slice(0, 0)}, DataError, "baseline has no rows"),
        ({"baseline": LATER, "baseline_period": "2026"}, OptionError, "one baseline"),
        ({"weight": "age"}, DataError, "negative or infinite"),
    ],
)
def test_bad_requests(options, error, words):
    with pytest.raises(error, match=words):
        scoresql.monitor(CARD, LATER, **options)


def test_a_card_of_100_features(database):
    shuffler = random.Random(0)
    features = [ranges(f"x{n}", range(1, 18), shuffler.choices(range(-40, 40), k=18), 1) for n in range(100)]
    table = pa.table({f.name: shuffler.choices([None, *range(18)], k=60) for f in features})
    card = with_baseline(card_of(*features), table.slice(30))
    load(database, table)
    expected = stability(card, table.slice(30).to_pylist(), table.to_pylist())
    assert_close(database.query(scoresql.monitor_sql(card, database.dialect, "loans")), expected)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_reads_the_source_once(dialect):
    for sql in (
        scoresql.monitor_sql(
            CARD, dialect, "loans", "applied", "channel", explain=True, baseline_period="2026"
        ),
        scoresql.performance_sql(CARD, dialect, "loans", "bad", "applied"),
    ):
        tables = [table.name.lower() for table in sqlglot.parse_one(sql, dialect).find_all(exp.Table)]
        # Some engines run a CTE again for each use. These two hold only constants.
        assert {name for name in tables if tables.count(name) > 1} <= {"card_features", "listed"}
        assert "loans" in tables


def test_lending_club_drifts_in_debt_to_income(shared_data):
    loans = pd.read_parquet(shared_data / "credit" / "lc_2007_2018.parquet")
    early = loans["issue_date"] < "2014"
    spec = {"features": {"dti": {"cuts": [10, 20, 30]}}}
    card = scoresql.train(loans.loc[early, ["dti", "term", "bad"]], "bad", spec=spec)
    result = scoresql.monitor(card, loans[~early], "issue_date", every="year", explain=True)
    worst = result.loc[result.query("feature != '(score)'")["psi"].idxmax()]
    assert (worst["feature"], worst["status"], worst["grown_bin"]) == ("dti", "watch", "[30, inf)")
    assert worst["points_shift"] < 0


@pytest.mark.parametrize("grouping", [{"by": "id"}, {"period": "id", "every": "value"}])
def test_an_identifier_is_too_fine_to_group_by(grouping):
    rows = applications(5_001)
    with pytest.raises(DataError, match="'id' has over 5,000 values"):
        scoresql.monitor(with_baseline(LOANS, rows), rows, **grouping)
