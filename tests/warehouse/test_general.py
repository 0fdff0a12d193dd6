"""Through `db=`, every task gives on SQLite, MySQL, Trino and ClickHouse what it gives in memory."""

from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sqlalchemy

import scoresql
from scoresql.card import Band, Policy
from scoresql.demo.book import loan_book
from scoresql.errors import DatabaseError, DataError, OutputError
from scoresql.warehouse.connect import connect
from tests.cards import LOANS, card_of, categories, ranges
from tests.decision_cards import APPLICANT, DECIDING
from tests.dialects.engines import started
from tests.monitoring.reference import applications, with_baseline
from tests.training.test_large import assert_everything_works, assert_identical_rows_are_split
from tests.warehouse.test_tables import ROWS, SCORES

SERVERS = ["mysql", "trino", "clickhouse"]
CARD = with_baseline(LOANS, applications(600))
APPLICATIONS = applications(150, seed=1, older=8)


@pytest.fixture(params=["sqlite", *SERVERS])
def engine(request):
    engine = started(request.param)
    for view in ("over_view", "over_loans"):
        engine.execute(f"DROP VIEW IF EXISTS {view}")
    engine.execute("DROP TABLE IF EXISTS scores")
    engine.load(ROWS)
    return engine


def only(*names):
    return pytest.mark.parametrize("engine", names, indirect=True)


def write(engine, card=LOANS, data="loans", into="scores", **options):
    return scoresql.write_scores(card, data, **{"keep": "id", **options}, into=into, db=engine.url)


def stored(engine, table="scores"):
    return [row["score"] for row in engine.query(f"SELECT score FROM {table} ORDER BY id")]


def drafts(engine):
    listing = "SELECT name FROM sqlite_master" if engine.dialect == "sqlite" else "SHOW TABLES"
    return [name for row in engine.query(listing) for name in row.values() if name.startswith("scoresql")]


def test_scores_in_a_frame_a_file_and_a_table(engine, cli, tmp_path):
    expected = scoresql.score(LOANS, ROWS, "id", True, 3)
    found = scoresql.score(LOANS, "loans", "id", True, 3, db=engine.url)
    pd.testing.assert_frame_equal(found.sort_values("id", ignore_index=True), expected)
    LOANS.save(card := tmp_path / "card.json")
    command = ["score", card, "loans", "--keep", "id", "--points", "--reasons", 3, "--db", engine.url]
    assert cli(*command, "-o", tmp_path / "out.parquet")[0] == cli(*command, "--into", "scores")[0] == 0
    rows = pa.Table.from_pandas(expected).to_pylist()
    assert pq.read_table(tmp_path / "out.parquet").sort_by("id").to_pylist() == rows
    assert engine.query("SELECT * FROM scores ORDER BY id") == rows


def test_an_empty_table(engine, tmp_path):
    engine.execute("CREATE VIEW over_loans AS SELECT * FROM loans WHERE id < 0")
    card = card_of(*LOANS.features)
    assert scoresql.score(card, "over_loans", reasons=1, db=engine.url).shape == (0, 3)
    assert scoresql.write_scores(card, "over_loans", output=tmp_path / "out.csv", db=engine.url).rows == 0
    assert write(engine, card, "over_loans").rows == 0


def test_verify_and_text_that_looks_like_a_parameter(engine):
    texts = ["5%", "5%%", "%s", "%(a)s", ":a", "a :b", "?", "{a:Int8}", "\\:c", "贷款🙂", "A", "a", "a "]
    card = card_of(categories("rate :x", {text: n for n, text in enumerate(texts)}, unseen=99, baseline=20))
    engine.load(pa.table({"id": range(len(texts)), "rate :x": texts}))
    result = scoresql.verify(card, "loans", db=engine.url, key="id")
    assert (result.mismatches, result.data_rows) == ([], len(texts))
    write(engine, card)
    write(engine, card, replace=True)
    assert np.diff(stored(engine)).tolist() == [1] * (len(texts) - 1)


def test_a_card_with_segments_and_rules(engine):
    changes = [{}, {"accounts": None}, {"born": date(2008, 3, 2)}, {"born": None}, {"income": 0.0}]
    table = pa.Table.from_pylist([{"id": n, **APPLICANT, **change} for n, change in enumerate(changes)])
    engine.load(table)
    expected = scoresql.score(DECIDING, table, "id", reasons=2)
    found = scoresql.score(DECIDING, "loans", "id", reasons=2, db=engine.url)
    pd.testing.assert_frame_equal(found.sort_values("id", ignore_index=True), expected)
    assert scoresql.verify(DECIDING, "loans", db=engine.url).mismatches == []
    write(engine, DECIDING, reasons=2)
    decisions = [row["decision"] for row in engine.query("SELECT decision FROM scores ORDER BY id")]
    assert decisions == expected["decision"].tolist()


def test_types_and_every_digit_come_back(engine):
    table = pa.table(
        {
            "id": [2**63 - 1, None],
            "narrow": pa.array([1234567.9, None], pa.float32()),
            "wide": [0.1 + 0.2, None],
            "amount": pa.array([Decimal("12345678901234567890.123456789"), None], pa.decimal128(30, 9)),
            "flag": [True, None],
            "note": ["a ", None],
            "day": [date(1960, 2, 29), None],
            "seen": [datetime(2026, 1, 31, 23, 59, 59, 999999), None],
            "sent": [datetime(2026, 2, 1, 0, 30, 0, 5, tzinfo=UTC), None],
        }
    )
    kinds = ["integer", "float32", "float", "decimal", "boolean", "text", "date", "timestamp", "zoned"]
    kinds = dict(zip(table.column_names, kinds, strict=True))
    if engine.dialect == "sqlite":
        table = table.select(["id", "wide", "note"])
    if engine.dialect == "clickhouse":
        table = table.drop_columns("seen")
    engine.load(table)
    with connect(engine.url) as database:
        if engine.dialect == "mysql":
            kinds["flag"] = "integer"
            database.rows("SET time_zone = '+09:00'")
        assert {n: type.kind for n, type in database.columns("loans").items()} == {
            name: kinds[name] for name in table.column_names
        }
        assert database.fetch("SELECT * FROM loans").sort_by("id").to_pylist() == table.to_pylist()


NATIVE = {
    "mysql": [
        ("BIGINT UNSIGNED", "18446744073709551615", "integer", 2**64 - 1),
        ("BIT(1)", "1", "integer", 1),
        ("DOUBLE(9, 2)", "1.14", "float", 1 + 0.14),
        ("DECIMAL(65, 30)", "0.000000001", "decimal", "0.000000001" + "0" * 21),
        ("ENUM('a', 'b')", "'b'", "text", "b"),
        ("BLOB", "'b'", "other", b"b"),
        ("TIME", "'25:00:00'", "other", "25:00:00"),
    ],
    "trino": [
        ("CHAR(3)", "'a'", "text", "a  "),
        (
            "TIMESTAMP(3) WITH TIME ZONE",
            "'2026-01-01 01:00 +09:00'",
            "zoned",
            datetime(2025, 12, 31, 16, tzinfo=UTC),
        ),
        ("ARRAY(INT)", "ARRAY[1]", "other", "[1]"),
    ],
    "clickhouse": [
        ("UInt64", "18446744073709551615", "integer", 2**64 - 1),
        ("Int128", "'-18446744073709551616'", "decimal", str(-(2**64))),
        ("LowCardinality(Nullable(String))", "'a'", "text", "a"),
        ("Enum8('a (1)' = 1, 'b' = 2)", "'b'", "text", "b"),
        ("FixedString(3)", "'a'", "text", "a"),
        ("Date", "'2026-01-02'", "date", date(2026, 1, 2)),
        ("DateTime('Asia/Tokyo')", "'2026-01-01 01:00:00'", "zoned", datetime(2025, 12, 31, 16, tzinfo=UTC)),
        ("Array(Int8)", "[1]", "other", "[1]"),
    ],
}


@only(*SERVERS)
def test_an_engines_own_types(engine):
    types, constants, kinds, values = zip(*NATIVE[engine.dialect], strict=True)
    if engine.dialect == "trino":
        constants = map("CAST({} AS {})".format, constants, types)
    columns = ", ".join(f"c{n} {type}" for n, type in enumerate(types))
    engine.execute(f"CREATE TABLE scores ({columns})" + " ENGINE = Memory" * (engine.dialect == "clickhouse"))
    engine.execute(f"INSERT INTO scores VALUES ({', '.join(constants)})")
    with connect(engine.url) as database:
        assert tuple(type.kind for type in database.columns("scores").values()) == kinds
        assert tuple(database.fetch("SELECT * FROM scores").to_pylist()[0].values()) == values
    texts = [
        categories(f"c{n}", {"a": 1, "b": 2}, unseen=0) for n, kind in enumerate(kinds) if kind == "text"
    ]
    numbers = [
        ranges(f"c{n}", [1, 1.14], [1, 2, 3]) for n, k in enumerate(kinds) if k in ("integer", "float")
    ]
    assert scoresql.verify(card_of(*texts, *numbers), "scores", db=engine.url).mismatches == []


@only(*SERVERS)
def test_a_32_bit_float_on_a_cut(engine):
    card = card_of(ranges("x", [0.7, 1234567.9], [1, 2, 3]), base_points=0)
    engine.load(pa.table({"id": [1, 2, 3], "x": pa.array([0.7, 1234567.8, 1234567.9], pa.float32())}))
    write(engine, card)
    frame = scoresql.score(card, "loans", "id", db=engine.url).sort_values("id")
    assert stored(engine) == frame["score"].tolist() == [2, 2, 3]


def test_rows_come_in_batches_of_one_schema(engine, monkeypatch):
    for module in ("general", "sqlite"):
        monkeypatch.setattr(f"scoresql.warehouse.{module}.BATCH_CELLS", 4)
    engine.load(pa.table({"id": range(6), "x": [None] * 5 + [0.5]}))
    with connect(engine.url) as database:
        batches = list(database.batches("SELECT id, x FROM loans ORDER BY id"))
        assert pa.concat_tables(batches)["x"].to_pylist() == [None] * 5 + [0.5]
        assert engine.dialect == "clickhouse" or max(map(len, batches)) == 2
        # A reader that stops early leaves the connection free.
        unfinished = database.batches("SELECT id, x FROM loans")
        next(unfinished), next(unfinished), unfinished.close()
        assert database.fetch("SELECT COUNT(*) AS n FROM loans").to_pylist() == [{"n": 6}]


@pytest.mark.parametrize(
    "task",
    [
        lambda data, db: scoresql.monitor(CARD, data, "applied", by="channel", db=db),
        lambda data, db: scoresql.performance(CARD, data, "bad", "applied", db=db),
        lambda data, db: scoresql.cutoffs(CARD, data, "bad", db=db),
    ],
    ids=["monitor", "performance", "cutoffs"],
)
def test_monitoring(engine, task):
    engine.load(APPLICATIONS)
    pd.testing.assert_frame_equal(task("loans", engine.url), task(APPLICATIONS, None), check_dtype=False)


def test_training_and_the_report(engine):
    book = loan_book(600)
    book = book.select([*book.column_names[:7], "bad"])
    engine.load(book)
    card = scoresql.train("loans", "bad", db=engine.url)
    expected = scoresql.train(book, "bad")
    assert card.features
    assert card.fingerprint == expected.fingerprint
    report = scoresql.report(card, "loans", period="applied_on", db=engine.url)
    assert card.features[0].name in report.html


def test_large_data_is_counted_in_the_engine(engine):
    assert_everything_works(engine, engine.url)
    assert_identical_rows_are_split(engine, engine.url)


def test_replacing_needs_leave_and_follows_the_columns(engine):
    write(engine)
    with pytest.raises(OutputError, match="already exists"):
        write(engine)
    higher = LOANS.replace(base_points=700)
    for card, options in [(higher, {}), (LOANS, {"reasons": 2}), (higher, {"points": True}), (LOANS, {})]:
        assert write(engine, card, replace=True, **options).rows == 3
        assert stored(engine) == [score + card.base_points - 600 for score in SCORES]
        assert set(engine.query("SELECT * FROM scores")[0]) == {"id", *card.output_columns(**options)}
    assert drafts(engine) == []


def test_replacing_follows_the_types_of_another_card(engine):
    def card(points, band, **settings):
        policy = Policy(bands=[Band(name=band)])
        return card_of(
            categories("home", {"own": points}, **settings),
            policy=policy,
            decimals=1 if points % 1 else 0,
            base_points=0,
        )

    for each in (card(1, "A"), card(2.5, "A longer name", unseen=None), card(70_000, "A")):
        write(engine, each, replace=True, points=True)
        expected = scoresql.score(each, ROWS, "id", points=True)
        rows = engine.query("SELECT * FROM scores ORDER BY id")
        assert rows == pa.Table.from_pandas(expected).to_pylist()


def test_the_data_is_never_replaced(engine):
    # On Trino, a step may have the name of the table that it reads.
    step = "loans" if engine.dialect == "trino" else "step"
    engine.execute(f"CREATE VIEW over_loans AS WITH {step} AS (SELECT * FROM loans) SELECT * FROM {step}")
    engine.execute("CREATE VIEW over_view AS SELECT * FROM over_loans")
    schema = {"sqlite": "MAIN", "trino": "memory.DEFAULT"}.get(engine.dialect) or sqlalchemy.make_url(
        engine.url
    ).database
    for data, into in [("loans", "loans"), ("loans", f"{schema}.loans"), ("over_view", "loans")]:
        with pytest.raises(OutputError, match="the data itself"):
            write(engine, data=data, into=into, replace=True)
    with pytest.raises(OutputError, match="is a view"):
        write(engine, into="over_loans", replace=True)
    assert len(engine.query("SELECT home FROM loans")) == 3


FAILING = {
    "sqlite": "ABS(-9223372036854775805 - id)",
    "mysql": "9223372036854775805 + id",
    "trino": "1 / (3 - id)",
    "clickhouse": "intDiv(1, 3 - id)",
}


def test_a_query_that_fails_on_its_last_row_changes_nothing(engine):
    failing = f"SELECT id, {FAILING[engine.dialect]} AS score FROM loans"
    with connect(engine.url, write=True) as database:
        with pytest.raises(DatabaseError, match="refused"):
            database.create_table("scores", failing, False)
        write(engine)
        with pytest.raises(DatabaseError, match="refused"):
            database.create_table("scores", failing, True)
        with pytest.raises(DatabaseError, match="refused"):
            database.fetch(failing)
    assert (stored(engine), drafts(engine)) == (SCORES, [])


@only("sqlite", "mysql")
def test_a_replaced_table_keeps_its_index_and_its_views(engine):
    write(engine, reasons=1)
    engine.execute("CREATE UNIQUE INDEX one_each ON scores (id)")
    engine.execute("CREATE VIEW over_view AS SELECT id, score, reason_1 FROM scores")
    write(engine, replace=True, reasons=2)
    with pytest.raises(OutputError, match="no column .reason_1"):
        write(engine, replace=True)
    engine.execute("UPDATE loans SET id = 1")
    for reasons in (2, 3):
        with pytest.raises(DatabaseError, match="UNIQUE|Duplicate"):
            write(engine, replace=True, reasons=reasons)
    assert (stored(engine, "over_view"), drafts(engine)) == (SCORES, [])
    assert "reason_3" not in engine.query("SELECT * FROM scores")[0]


@only("sqlite", "mysql")
def test_replacing_sets_off_no_trigger(engine):
    write(engine)
    engine.execute(
        "CREATE TRIGGER purge_all AFTER DELETE ON scores FOR EACH ROW BEGIN DELETE FROM loans; END"
    )
    with pytest.raises(OutputError, match="the trigger purge_all"):
        write(engine, replace=True)


@only("mysql")
def test_an_open_transaction_is_never_committed(engine):
    pool = sqlalchemy.create_engine(engine.url.replace("mysql:", "mysql+pymysql:"))
    with pool.connect() as connection:
        assert scoresql.score(LOANS, "loans", db=connection)["score"].tolist() == SCORES
        assert not connection.in_transaction()
        connection.exec_driver_sql("DELETE FROM loans WHERE id > 1")
        assert len(scoresql.score(LOANS, "loans", db=connection)) == 1
        with pytest.raises(OutputError, match="Commit it first"):
            scoresql.write_scores(LOANS, "loans", into="scores", db=connection)
    assert scoresql.write_scores(LOANS, "loans", into="scores", db=pool).rows == 3
    pool.dispose()


@only("mysql")
def test_a_driver_that_commits_each_statement_loses_no_row(engine):
    write(engine)
    engine.execute("CREATE UNIQUE INDEX one_each ON scores (id)")
    engine.execute("UPDATE loans SET id = 1")
    with pytest.raises(DatabaseError, match="Duplicate"):
        scoresql.write_scores(
            LOANS, "loans", "id", into="scores", replace=True, db=f"{engine.url}?autocommit=1"
        )
    assert stored(engine) == SCORES


@only("mysql")
def test_a_wrong_password_is_not_repeated(engine):
    url = engine.url.replace("@", ":hun@ter/2@")
    with pytest.raises(DatabaseError, match="Access denied") as error:
        scoresql.score(LOANS, "loans", db=url)
    assert "ter/2" not in str(error.getrepr(style="native"))


@only("clickhouse")
def test_a_replaced_table_keeps_its_sorting_key_and_loses_no_row(engine):
    engine.execute(
        "CREATE TABLE scores (id Nullable(Int64), flag Int8 COMMENT 'a') ENGINE = MergeTree ORDER BY tuple()"
    )
    with pytest.raises(OutputError, match="no column .flag"):
        write(engine, replace=True)
    engine.execute("DROP TABLE scores")
    engine.execute(
        "CREATE TABLE scores (id Nullable(Int64)) ENGINE = ReplacingMergeTree ORDER BY id "
        "SETTINGS allow_nullable_key = 1"
    )
    write(engine, replace=True)
    engine.load(ROWS.set_column(0, "id", [[1, 1, 1]]))
    with pytest.raises(OutputError, match="keep 1 of the 3 rows"):
        write(engine, replace=True)
    assert stored(engine) == SCORES


@only("clickhouse")
def test_a_table_behind_one_that_cannot_be_seen_into_is_not_replaced(engine):
    engine.execute("CREATE TABLE scores AS loans ENGINE = Merge(default, '^loans$')")
    with pytest.raises(OutputError, match="may be behind scores"):
        write(engine, data="scores", into="loans", replace=True)


@only("trino")
def test_an_iceberg_table_is_refilled_in_one_step(engine):
    table = "iceberg.risk.scores"
    engine.execute("CREATE SCHEMA IF NOT EXISTS iceberg.risk")
    engine.execute(f"DROP TABLE IF EXISTS {table}")
    write(engine, into=table)
    engine.execute(f"COMMENT ON TABLE {table} IS 'Nightly'")
    write(engine, LOANS.replace(base_points=700), into=table, replace=True)
    with pytest.raises(OutputError, match="would lose COMMENT 'Nightly'"):
        write(engine, into=table, replace=True, points=True)
    assert stored(engine, table) == [score + 100 for score in SCORES]
    engine.execute(f"COMMENT ON TABLE {table} IS NULL")
    write(engine, into=table, replace=True, points=True)
    assert stored(engine, table) == SCORES


@only("mysql")
@pytest.mark.parametrize("day", ["2023-01", "2023-13-01"])
def test_a_date_that_would_become_null_is_refused(engine, day):
    def moves(first):
        engine.load(pa.table({"id": [1, 1, 1], "month": [first, "2023-02-01", None], "dpd": [0, 0, 0]}))
        return scoresql.roll_rates("loans", "id", db=engine.url)["row_count"].tolist()

    assert moves("2023-01-01 10:00:00") == [1]
    with pytest.raises(DataError, match=day):
        moves(day)
