"""Each engine gives what DuckDB does, which the other tests hold against independent calculations."""

from datetime import UTC, date, datetime

import numpy as np
import pyarrow as pa
import pytest

import scoresql
from scoresql import LabelRules
from scoresql.card import Band, Policy
from scoresql.codegen.performance import stored_sql
from scoresql.codegen.periods import Grouping
from scoresql.codegen.relation import Relation
from scoresql.codegen.writer import Writer
from tests.cards import LOANS, card_of, ranges
from tests.decision_cards import DECIDING
from tests.monitoring import books
from tests.monitoring.reference import applications, load, with_baseline
from tests.monitoring.test_label import ACCOUNTS, HISTORY, OPENED, SNAPPED, SNAPSHOTS
from tests.monitoring.test_stability import assert_close

CARD = with_baseline(LOANS, applications(600))
ROWS = applications(150, seed=1, older=8).append_column("w", [np.arange(150) % 3 / 2])
ROWS = ROWS.set_column(1, "applied", [[None, *ROWS["applied"].to_pylist()[1:]]])


def plain(rows):
    """Some drivers give dates as text."""
    return [{k: v.isoformat() if isinstance(v, date) else v for k, v in row.items()} for row in rows]


@pytest.fixture
def compare(warehouse, duck):
    def run(query, **tables):
        for engine in (warehouse, duck):
            for name, table in tables.items():
                load(engine, table, name)
        expected = plain(duck.query(query("duckdb")))
        assert expected
        assert_close(plain(warehouse.query(query(warehouse.dialect))), expected)

    return run


@pytest.mark.parametrize(
    "options",
    [
        {"period": "applied", "by": "channel", "explain": True},
        {"period": "applied", "every": "quarter", "baseline_period": "2026-Q1", "weight": "w", "bins": True},
        {"period": "applied", "every": "year", "by": "channel", "baseline": "earlier"},
        {"by": "channel", "baseline": "earlier", "bins": True, "target": "bad", "weight": "w"},
    ],
    ids=["card", "period", "table", "bad rates"],
)
def test_stability(compare, options):
    compare(
        lambda dialect: scoresql.monitor_sql(CARD, dialect, "loans", **options), loans=ROWS, earlier=ROWS[:60]
    )


@pytest.mark.parametrize(("every", "zone"), [("week", None), ("day", UTC)])
def test_periods_of_timestamps(compare, every, zone):
    times = [datetime(2026, 2, 1, 23, 59, 59, tzinfo=zone), datetime(2026, 2, 2, 0, 30, tzinfo=zone)]
    table = ROWS[:2].set_column(1, "applied", [times])
    compare(lambda dialect: scoresql.monitor_sql(CARD, dialect, "loans", "applied", every=every), loans=table)


def test_a_card_of_100_features(compare):
    rng = np.random.default_rng(0)
    features = [ranges(f"x{n}", range(1, 7), rng.integers(-40, 40, 7).tolist(), 1) for n in range(100)]
    table = pa.table({feature.name: rng.integers(0, 7, 8) for feature in features})
    card = with_baseline(card_of(*features), table[4:])
    compare(lambda dialect: scoresql.monitor_sql(card, dialect, "loans"), loans=table)


@pytest.mark.parametrize("options", [{"period": "applied"}, {}, {"bands": True, "weight": "w"}], ids=str)
def test_performance(compare, options):
    compare(lambda dialect: scoresql.performance_sql(CARD, dialect, "loans", "bad", **options), loans=ROWS)


def test_stored_scores(compare):
    def query(dialect):
        writer = Writer(dialect)
        loans, scores = (Relation(writer, writer.table(name)) for name in ("loans", "scores"))
        return stored_sql(CARD, loans, Grouping(by="channel"), "score", scores, ["id"])

    stored = scoresql.score(CARD, ROWS[5:], ["id"])
    compare(
        query, loans=ROWS, scores=pa.table({"id": stored["id"], "score": stored["score"].clip(upper=630)})
    )


@pytest.mark.parametrize(
    ("rules", "snapshots", "outcomes"),
    [
        (OPENED, None, False),
        (SNAPPED, "snapshots", False),
        (SNAPPED, "snapshots", True),
        (
            LabelRules(key="id", on=["2024-02", "2024-06"], kind="behaviour", window=11, as_of="2025-01"),
            None,
            True,
        ),
    ],
    ids=["application", "snapshots", "outcomes", "behaviour"],
)
def test_labels(compare, rules, snapshots, outcomes):
    tables = {"accounts": ACCOUNTS, "history": HISTORY, "snapshots": SNAPSHOTS}
    compare(
        lambda dialect: scoresql.label_sql(
            dialect, "accounts", "history", rules, snapshots, outcomes=outcomes
        ),
        **tables,
    )


BEHAVIOUR = LabelRules(
    key="id", on=["2024-03", "2024-06"], kind="behaviour", snapshot_date="opened", as_of="2024-12"
)


@pytest.mark.parametrize(
    ("query", "tables", "options"),
    [
        ("vintages", ["accounts", "history", OPENED], {"card": books.CARD, "every": "quarter"}),
        ("vintages", ["accounts", "history", BEHAVIOUR, "accounts"], {"band": "x", "months": 5}),
        ("roll_rates", ["history", "id"], {"months": 2, "every": "quarter"}),
        ("migration", ["history", "id", "month", "2024-Q1", "2024-Q3"], {"card": books.CARD}),
        ("migration", ["history", "id", "month"], {"band": "grade", "every": "year"}),
    ],
    ids=["vintages", "behaviour", "roll rates", "two dates", "every month"],
)
def test_histories(compare, query, tables, options):
    accounts, history = books.book(0)
    sql = getattr(scoresql, f"{query}_sql")
    compare(lambda dialect: sql(dialect, *tables, **options), accounts=accounts, history=history)


def test_vintages_take_the_months_of_zoned_times_in_utc(compare):
    times = [
        datetime(2026, month, day, hour, tzinfo=UTC)
        for month, day, hour in [(1, 31, 23), (2, 1, 0), (3, 1, 1)]
    ]
    compare(
        lambda dialect: scoresql.vintages_sql(dialect, "accounts", "history", OPENED),
        accounts={"id": [1, 2], "opened": times[:2]},
        history={"id": [1, 1, 1, 2, 2, 2], "month": times * 2, "dpd": [0, 0, 90, 90, 0, 90]},
    )


def test_overrides_of_rules(compare):
    compare(
        lambda dialect: scoresql.overrides_sql(DECIDING, dialect, "loans", "decision", "bad"),
        loans=books.applicants(0, 60),
    )


def test_overrides(compare):
    rows = ROWS.append_column("decision", books.decided(0, 150)["decision"])
    card = CARD.replace(
        policy=Policy(bands=[Band(name="A", lower=CARD.score_baseline.cuts[1]), Band(name="B")])
    )
    options = {"target": "bad", "period": "applied", "every": "quarter", "weight": "w"}
    compare(lambda dialect: scoresql.overrides_sql(card, dialect, "loans", "decision", **options), loans=rows)


@pytest.mark.parametrize("options", [{"by": "grade"}, {"cutoffs": True, "weight": "w"}], ids=str)
def test_a_score_column(compare, options):
    compare(
        lambda dialect: scoresql.evaluate_sql(
            dialect, "loans", "pd", "bad", higher_is_riskier=True, **options
        ),
        loans=books.decided(0),
    )
