import logging
import random
from datetime import UTC, date, datetime

import pandas as pd
import pyarrow as pa
import pytest
import sqlglot
from hypothesis import given, settings
from hypothesis import strategies as st

import scoresql
from scoresql import LabelRules
from scoresql.codegen.dialects import DIALECTS
from scoresql.errors import DataError, OptionError, OutputError
from tests.monitoring.reference import load, records

OPENED = LabelRules(key="id", date="opened")
SNAPPED = LabelRules(key="id", date="opened", snapshot_date="taken", lookback=3, keep="income")


def month(n):
    """Month 0 is January 2024."""
    return date(2024 + n // 12, n % 12 + 1, 1)


def history_of(arrears):
    """From each account's days past due by month."""
    rows = [(id, month(n), dpd) for id, months in arrears.items() for n, dpd in months.items()]
    return pa.table(list(zip(*rows, strict=True)), ["id", "month", "dpd"])


ACCOUNTS = pa.table(
    {
        "id": [1, 2, 3, 4, 5, 6, 7, 8, 9],
        "opened": [*[date(2024, 1, 31)] * 6, date(2024, 3, 1), None, date(2024, 2, 29)],
        "income": [10, 20, 30, 40, 50, 60, 70, 80, 90],
    }
)
HISTORY = history_of(
    {
        1: {1: 0, 12: 90.0},
        2: {1: 29, 12: 0, 13: 120},
        3: {5: 30, 6: 89},
        4: {1: 0, 2: float("nan")},
        6: {3: None},
        7: {3: 120},
        9: {5: 95, 13: 0},
    }
)
TAKEN = [
    (1, "2023-12-31"),
    (1, "2024-01-31"),
    (1, "2024-02-01"),
    (2, "2023-10-31"),
    (4, "2023-10-30"),
    (9, "2024-03-01"),
]
SNAPSHOTS = pa.table(
    {"id": [id for id, _ in TAKEN], "taken": [date.fromisoformat(d) for _, d in TAKEN], "bureau": range(6)}
)


@pytest.fixture
def book(database):
    for name, table in {"accounts": ACCOUNTS, "history": HISTORY, "snapshots": SNAPSHOTS}.items():
        load(database, table, name)
    return database


def test_each_outcome(book, caplog):
    caplog.set_level(logging.INFO, "scoresql")
    result = scoresql.label("accounts", "history", OPENED, outcomes=True, db=book.db)
    assert list(result["outcome"]) == [
        *["bad", "good", "indeterminate", "good", "no history", "no history", "not mature", "no date", "bad"]
    ]
    assert list(result["worst_dpd"][:4]) == [90, 29, 89, 0]
    assert list(result["months_observed"][:4]) == [12, 12, 6, 1]
    assert "2 good and 2 bad (50.0%). Left out: 2 no history" in caplog.text
    assert "run to 2025-02, so dates up to 2024-02 are mature" in caplog.text


def test_the_sample_holds_nothing_from_the_performance_window(book):
    rows = book.query(scoresql.label_sql(book.dialect, "accounts", "history", OPENED))
    assert list(rows[0]) == ["id", "opened", "income", "bad"]
    assert [(row["income"], row["bad"]) for row in rows] == [(10, 1), (20, 0), (40, 0), (90, 1)]


@pytest.mark.parametrize(
    ("as_of", "ids"), [("2025-02-27", [1, 2, 4]), ("2025-02", [1, 2, 4, 9]), ("2030", [1, 2, 4, 9])]
)
def test_only_whole_months_of_history_count(as_of, ids):
    assert (
        list(scoresql.label(ACCOUNTS, HISTORY, LabelRules(key="id", date="opened", as_of=as_of))["id"]) == ids
    )


def test_the_latest_snapshot_is_joined_and_never_a_later_one(book):
    sample = scoresql.label("accounts", "history", SNAPPED, "snapshots", db=book.db)
    assert list(sample) == ["id", "taken", "bureau", "income", "observed_on", "bad"]
    assert sample[["id", "bureau", "income", "bad"]].to_numpy().tolist() == [[1, 1, 10, 1], [2, 3, 20, 0]]
    outcomes = scoresql.label("accounts", "history", SNAPPED, "snapshots", outcomes=True, db=book.db)
    assert list(outcomes.query("outcome == 'no snapshot'")["id"]) == [3, 4, 9]


def test_a_snapshot_from_later_the_same_day_is_too_late(book):
    load(book, {"id": [1], "opened": [datetime(2024, 1, 31, 12, tzinfo=UTC)], "income": [1]}, "accounts")
    taken = [datetime(2024, 1, 31, hour, tzinfo=UTC) for hour in (11, 13)]
    load(book, {"id": [1, 1], "taken": taken, "bureau": [11, 13]}, "snapshots")
    book.execute("SET TimeZone = 'Pacific/Kiritimati'")
    (row,) = records(scoresql.label("accounts", "history", SNAPPED, "snapshots", db=book.db))
    assert (row["bureau"], row["observed_on"]) == (11, pd.Timestamp("2024-01-31"))


def outcome_of(months, start, last, rules):
    ahead = [
        months[n]
        for n in range(start + (rules.kind != "application"), start + rules.window + 1)
        if n in months
    ]
    if start + rules.window > last:
        return "not mature"
    if rules.kind != "application":
        if start not in months:
            return "not open"
        if months[start] >= rules.bad_dpd:
            return "already bad"
        if rules.kind == "collection" and not months[start]:
            return "not delinquent"
    if not ahead:
        return "no history"
    return "bad" if max(ahead) >= rules.bad_dpd else "indeterminate" if max(ahead) >= 30 else "good"


@settings(max_examples=25)
@given(
    kind=st.sampled_from(["application", "behaviour", "collection"]),
    bad_dpd=st.sampled_from([30, 60, 90]),
    window=st.integers(1, 14),
    fixed=st.booleans(),
    seed=st.integers(0, 999),
)
def test_random_books(database, kind, bad_dpd, window, fixed, seed):
    shuffler, fixed = random.Random(seed), fixed and kind != "application"
    starts = {id: shuffler.randrange(20) for id in range(40)}
    arrears = {
        id: {
            n: shuffler.choice([0] * 9 + [1, 29, 30, 60, 90])
            for n in shuffler.sample(range(24), shuffler.randrange(1, 24))
        }
        for id in starts
    }
    load(
        database, {"id": list(starts), "day": [month(n).replace(day=17) for n in starts.values()]}, "accounts"
    )
    load(database, history_of(arrears), "history")
    when = {"on": ["2024-12", "2024-04-30"]} if fixed else {"date": "day"}
    rules = LabelRules(key="id", kind=kind, bad_dpd=bad_dpd, window=window, **when)
    last = max(map(max, arrears.values()))
    expected = [
        (id, outcome_of(arrears[id], n, last, rules))
        for id in starts
        for n in ([3, 11] if fixed else [starts[id]])
    ]
    rows = database.query(scoresql.label_sql(database.dialect, "accounts", "history", rules, outcomes=True))
    assert [(row["id"], row["outcome"]) for row in rows] == expected
    rows = database.query(scoresql.label_sql(database.dialect, "accounts", "history", rules))
    assert [(row["id"], ["good", "bad"][row["bad"]]) for row in rows] == [
        e for e in expected if e[1] in ("good", "bad")
    ]


def test_files_as_people_save_them(tmp_path):
    (tmp_path / "a.csv").write_text("ID;Opened;Ratio\n007;31/01/2024;0,5\n 7 ;15/01/2024;1,25\n")
    (tmp_path / "h.csv").write_text("id,month,dpd\n007,202406,90\n7,202406,0\n7,202502,\n7,202501,0\n")
    sample = scoresql.label(tmp_path / "a.csv", tmp_path / "h.csv", OPENED)
    assert sample[["ID", "Ratio", "bad"]].to_numpy().tolist() == [["007", 0.5, 1], ["7", 1.25, 0]]


@pytest.mark.parametrize("name", ["sample.csv", "sample.parquet"])
def test_the_sample_feeds_train(tmp_path, name):
    shuffler = random.Random(0)
    bureau = {id: shuffler.randrange(100) for id in range(1500)}
    accounts = pa.table({"id": list(bureau), "opened": [month(1)] * 1500, "income": [1] * 1500})
    history = history_of({id: {13: 90 * (shuffler.randrange(200) < value)} for id, value in bureau.items()})
    snapshots = pa.table({"id": list(bureau), "taken": [month(0)] * 1500, "bureau": list(bureau.values())})
    scoresql.write_labels(accounts, history, SNAPPED, snapshots, output=tmp_path / name)
    assert scoresql.train(tmp_path / name, "bad").feature_names == {"bureau"}


def test_a_table_is_written_but_never_over_its_sources(book):
    scoresql.write_labels("accounts", "history", OPENED, into="sample", replace=True, db=book.db)
    assert len(book.query("SELECT * FROM sample")) == 4
    with pytest.raises(OutputError, match="already exists"):
        scoresql.write_labels("accounts", "history", OPENED, into="sample", db=book.db)
    with pytest.raises(OutputError, match="the data itself"):
        scoresql.write_labels("accounts", "history", OPENED, into="HISTORY", replace=True, db=book.db)
    assert len(book.query("SELECT * FROM history")) == len(HISTORY)


def test_a_source_file_is_never_replaced(tmp_path):
    HISTORY.to_pandas().to_csv(path := tmp_path / "history.csv", index=False)
    with pytest.raises(OutputError, match="the data itself"):
        scoresql.write_labels(ACCOUNTS, path, OPENED, output=path, replace=True)


@pytest.mark.parametrize(
    ("accounts", "rules", "snapshots", "words"),
    [
        (ACCOUNTS.take([0, 1, 1]), OPENED, None, "accounts have several rows for id '2'"),
        (ACCOUNTS, SNAPPED, SNAPSHOTS.take([1, 1]), "snapshots have several rows for id '1' on one date"),
        (ACCOUNTS.rename_columns({"income": "BAD"}), OPENED, None, "two columns named 'bad'"),
        (ACCOUNTS, SNAPPED, SNAPSHOTS.rename_columns({"bureau": "income"}), "two columns named 'income'"),
        (ACCOUNTS, LabelRules(key="id", date="opened", dpd="dpds"), None, "Did you mean 'dpd'"),
    ],
)
def test_bad_tables(accounts, rules, snapshots, words):
    with pytest.raises(DataError, match=words):
        scoresql.label(accounts, HISTORY, rules, snapshots)


@pytest.mark.parametrize(
    ("rules", "words"),
    [
        ({"date": None}, "--date"),
        ({"date": None, "on": "2024-06"}, "opening date"),
        ({"kind": "behavior"}, "Did you mean 'behaviour'"),
        ({"window": 0}, "window cannot be 0"),
        ({"indeterminate_dpd": 120}, "from 1 to 90"),
        ({"as_of": "31/01/2026"}, "2026-01-31"),
        ({"snapshot_date": "taken"}, "--snapshots"),
    ],
)
def test_bad_rules(rules, words):
    with pytest.raises(OptionError, match=words):
        scoresql.label_sql("duckdb", "a", "h", LabelRules(**{"key": "id", "date": "opened"} | rules))


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_parses(dialect):
    rules = LabelRules(key="id", on="2024-06", kind="collection", snapshot_date="taken", as_of="2026")
    query = sqlglot.parse_one(scoresql.label_sql(dialect, "a", "h", rules, "s"), dialect)
    assert [name.lower() for name in query.named_selects] == ["*", "observed_on", "bad"]
