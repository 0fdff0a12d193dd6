"""Replacing a table loses nothing, shows readers whole results, and never touches the input."""

import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import date
from types import SimpleNamespace

import duckdb
import psycopg
import pytest

import scoresql
from scoresql.errors import DatabaseError, OutputError
from scoresql.warehouse import postgres_tables
from scoresql.warehouse.connect import connect
from tests import engines
from tests.cards import LOANS
from tests.warehouse.test_tables import ROWS, SCORES

HIGHER = LOANS.replace(base_points=700)
NEW_SCORES = [score + 100 for score in SCORES]


@pytest.fixture
def postgres(postgres_url, monkeypatch):
    """A schema for one test, with `loans` and its `scores`."""
    monkeypatch.setattr(postgres_tables, "_LOCK_SECONDS", 0.3)
    schema = f"scoresql_test_{secrets.token_hex(4)}"
    engine = engines.Postgres(url := f"{postgres_url.rpartition('%3D')[0]}%3D{schema}")
    engine.url, engine.schema, engine.another = url, schema, lambda: psycopg.connect(url, autocommit=True)
    with engine.db:
        engine.execute(f"CREATE SCHEMA {schema}")
        yield scored(engine)
        engine.execute(f"ROLLBACK; RESET ROLE; DROP SCHEMA {schema} CASCADE")


@pytest.fixture
def duck():
    engine = engines.DuckTable()
    engine.another = engine.db.cursor
    return scored(engine)


def scored(engine):
    engine.load(ROWS)
    write(engine, LOANS)
    return engine


def write(engine, card=HIGHER, data="loans", keep="id", into="scores", **options):
    return scoresql.write_scores(card, data, keep, into=into, replace=True, db=engine.db, **options)


def scores(connection, table="scores"):
    return [row[0] for row in connection.execute(f"SELECT score FROM {table} ORDER BY id").fetchall()]


def with_id(engine, value):
    engine.execute("DROP VIEW IF EXISTS typed")
    engine.execute(f'CREATE VIEW typed AS SELECT {value} AS id, "AGE", ratio, home FROM loans WHERE id = 1')
    return "typed"


@pytest.mark.parametrize("attached", [False, True])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("CAST(1 AS NUMERIC(12, 0))", "CAST(1234.56 AS NUMERIC(12, 2))"),
        ("CAST(1 AS INT)", "CAST(12345678901 AS BIGINT)"),
        ("CAST('a' AS VARCHAR(1))", "CAST('a  b' AS VARCHAR(9))"),
        ("CAST('a' AS TEXT)", "CAST(0.1 AS FLOAT8)"),
        ("CAST(1 AS REAL)", "CAST(0.1234567890123 AS FLOAT8)"),
        ("CAST('2026-01-01' AS TIMESTAMP(0))", "CAST('2026-01-01 00:00:00.123456' AS TIMESTAMP(6))"),
        ("CAST(ARRAY[1] AS NUMERIC(3, 0)[])", "CAST(ARRAY[1.5] AS NUMERIC(3, 1)[])"),
    ],
)
def test_a_kept_column_stays_exact_when_its_type_changes(database, attached, before, after):
    write(database, data=with_id(database, before))
    if attached:
        database.execute("COMMENT ON COLUMN scores.id IS 'mine'")
    write(database, data=with_id(database, after))
    assert database.query("SELECT id FROM scores") == database.query("SELECT id FROM typed")


def test_columns_come_in_the_order_of_the_result(database):
    for keep, reasons in [("id", 2), (["home", "id"], 1), ([], 0)]:
        write(database, keep=keep, reasons=reasons)
        expected = scoresql.score(HIGHER, ROWS, keep, reasons=reasons)
        assert list(database.query("SELECT * FROM scores")[0]) == list(expected)


def test_keys_indexes_comments_and_views_survive_new_columns(database):
    database.execute("DROP TABLE scores; CREATE TABLE scores (id BIGINT PRIMARY KEY, score INT)")
    write(database, LOANS)
    database.execute("CREATE INDEX by_score ON scores (score); COMMENT ON TABLE scores IS 'it''s mine'")
    database.execute("CREATE VIEW above AS SELECT id, score FROM scores")
    write(database, keep=["id", "home"], reasons=2)
    assert scores(database.db, "above") == NEW_SCORES
    assert database.query("SELECT home FROM scores WHERE id = 1") == [{"home": "own"}]
    comment = "SELECT obj_description('scores'::regclass) AS comment"
    comment = {"duckdb": "SELECT comment FROM duckdb_tables() WHERE table_name = 'scores'"}.get(
        database.dialect, comment
    )
    assert database.query(comment) == [{"comment": "it's mine"}]
    with pytest.raises(Exception, match="(?i)duplicate key"):
        database.execute("INSERT INTO scores (id) VALUES (1)")
    database.execute("DROP INDEX by_score")


@pytest.mark.parametrize(
    "statement",
    [
        "CREATE UNIQUE INDEX by_id ON scores (id)",
        "CREATE VIEW above AS SELECT id FROM scores",
        "COMMENT ON COLUMN scores.id IS 'mine'",
    ],
)
def test_a_column_that_something_depends_on_is_not_dropped(database, statement):
    database.execute(statement)
    with pytest.raises(OutputError, match="Cannot replace"):
        write(database, keep=[])
    assert scores(database.db) == SCORES


def test_a_broken_key_leaves_the_old_rows_and_columns(database):
    database.execute("CREATE UNIQUE INDEX by_id ON scores (id); INSERT INTO loans SELECT * FROM loans")
    before = database.query("SELECT * FROM scores ORDER BY id")
    with pytest.raises(scoresql.ScoresqlError, match="(?i)duplicate key"):
        write(database, reasons=1)
    assert database.query("SELECT * FROM scores ORDER BY id") == before


def test_a_view_is_not_written_through(database):
    database.execute("CREATE VIEW above AS SELECT * FROM scores")
    with pytest.raises(OutputError, match="is a view"):
        write(database, into="above")
    assert scores(database.db) == SCORES


def test_an_open_reader_keeps_the_old_rows_and_holds_nothing_up(database):
    database.execute("COMMENT ON TABLE scores IS 'mine'")
    with closing(database.another()) as reader:
        reader.execute("BEGIN" + " ISOLATION LEVEL REPEATABLE READ" * (database.dialect == "postgres"))
        assert scores(reader) == SCORES
        write(database)
        assert (scores(reader), scores(database.db)) == (SCORES, NEW_SCORES)


@pytest.mark.parametrize("change", [{}, {"reasons": 1}, {"keep": ["home", "id"]}, {"data": "wider"}])
def test_an_older_snapshot_sees_the_old_rows_or_the_new(postgres, change):
    postgres.execute('CREATE VIEW wider AS SELECT id::text AS id, "AGE", ratio, home FROM loans')
    with postgres.another() as reader:
        reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        write(postgres, **change)
        assert scores(reader) in (SCORES, NEW_SCORES)


def test_new_columns_never_make_readers_queue_behind_an_open_one(postgres):
    with postgres.another() as old, postgres.another() as new, ThreadPoolExecutor() as pool:
        old.execute("BEGIN; SELECT * FROM scores")
        new.execute("SET lock_timeout = 1")
        writing = pool.submit(write, postgres, reasons=1)
        while not writing.done():
            assert scores(new) == SCORES
        with pytest.raises(OutputError, match="still reading"):
            writing.result()


def after_another_writer(postgres, first, second):
    """Run `second`, which must wait for the transaction of `first`, and return its future."""
    with postgres.another() as one, ThreadPoolExecutor() as pool:
        one.execute("BEGIN")
        first(SimpleNamespace(db=one))
        pid, future = postgres.db.info.backend_pid, pool.submit(second, postgres)
        while not (future.done() or one.execute("SELECT pg_blocking_pids(%s)", [pid]).fetchone()[0]):
            time.sleep(0.01)
        one.execute("COMMIT")
    return future


@pytest.mark.parametrize("empty", [False, True])
def test_two_replaces_never_double_the_rows(postgres, empty):
    postgres.execute("SET default_transaction_isolation = 'repeatable read';" + "TRUNCATE scores" * empty)
    after_another_writer(postgres, lambda one: write(one, LOANS), write).result()
    assert scores(postgres.db) == NEW_SCORES

    postgres.execute("TRUNCATE scores;" * empty + "COMMIT; BEGIN; SELECT 1")
    with pytest.raises(OutputError, match="same time|snapshot"):
        after_another_writer(postgres, lambda one: write(one, LOANS), write).result()
    postgres.execute("COMMIT")
    assert scores(postgres.db) == SCORES


def test_two_writers_creating_one_postgres_table(postgres):
    postgres.execute("DROP TABLE scores")
    with pytest.raises(OutputError, match="at the same time"):
        after_another_writer(postgres, write, write).result()


@pytest.mark.parametrize(
    "start", ["DROP TABLE scores", "", "DELETE FROM scores; COMMENT ON TABLE scores IS 'a'"]
)
def test_two_duckdb_writers(duck, start):
    duck.execute(start or "SET threads = 1")
    with duck.another() as one:
        one.execute("BEGIN")
        write(SimpleNamespace(db=one), LOANS)
        with pytest.raises(OutputError, match="at the same time"):
            write(duck)
        one.execute("COMMIT")
    assert scores(duck.db) == SCORES


@pytest.fixture
def role(postgres):
    postgres.execute(f"CREATE ROLE {(name := postgres.schema)}; GRANT USAGE ON SCHEMA {name} TO {name}")
    yield name
    postgres.execute(f"RESET ROLE; DROP OWNED BY {name}; DROP ROLE {name}")


@pytest.mark.parametrize("change", [{"reasons": 2}, {"keep": ["home", "id"]}, {"data": "wider"}])
def test_the_owner_grants_policies_and_schema_survive(postgres, role, change):
    postgres.execute('CREATE VIEW wider AS SELECT id::text AS id, "AGE", ratio, home FROM loans')
    postgres.execute(
        f"ALTER TABLE scores OWNER TO {role}, ENABLE ROW LEVEL SECURITY; GRANT SELECT ON scores TO PUBLIC;"
        f"CREATE POLICY high ON scores USING (score > 600); SET search_path = public, {postgres.schema}"
    )
    facts = (
        "SELECT relnamespace, relowner, relacl, relrowsecurity, polname "
        "FROM pg_class JOIN pg_policy ON polrelid = pg_class.oid WHERE polrelid = 'scores'::regclass"
    )
    before = postgres.query(facts)
    write(postgres, **change)
    assert (postgres.query(facts), scores(postgres.db)) == (before, NEW_SCORES)


def test_rows_that_a_policy_hides_are_not_left_behind(postgres, role):
    postgres.execute(
        f"GRANT ALL ON loans, scores TO {role}; ALTER TABLE scores ENABLE ROW LEVEL SECURITY;"
        f"CREATE POLICY high ON scores USING (score > 600); SET ROLE {role}"
    )
    with pytest.raises(OutputError, match="row-level security"):
        write(postgres)


SKIP = "CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';"
NOTES = "ALTER TABLE scores ADD PRIMARY KEY (id); CREATE TABLE notes (id BIGINT REFERENCES scores {});"


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        (NOTES.format("ON DELETE CASCADE"), "cascading foreign key"),
        (NOTES.format("ON DELETE SET NULL"), "cascading foreign key"),
        (NOTES.format("") + "INSERT INTO notes VALUES (1)", "violates foreign key"),
        (SKIP + "CREATE TRIGGER t BEFORE DELETE ON scores FOR EACH ROW EXECUTE FUNCTION skip()", "trigger t"),
        (
            SKIP + "CREATE TRIGGER t BEFORE INSERT ON scores FOR EACH ROW EXECUTE FUNCTION skip()",
            "0 of the 3",
        ),
        ("CREATE RULE r AS ON DELETE TO scores DO ALSO DELETE FROM loans", "the rule r"),
        ("CREATE TABLE archive () INHERITS (scores)", "inherit"),
    ],
)
def test_nothing_else_is_deleted_or_left_out(postgres, statement, cause):
    postgres.execute(statement)
    with pytest.raises(OutputError, match=cause):
        write(postgres)
    assert scores(postgres.db) == SCORES


def test_a_duckdb_trigger_is_not_set_off(duck):
    duck.execute("CREATE TRIGGER t AFTER DELETE ON scores FOR EACH STATEMENT DELETE FROM loans")
    with pytest.raises(OutputError, match="trigger t"):
        write(duck)


def test_a_partitioned_table_is_refilled(postgres):
    postgres.execute(
        "CREATE TABLE parted (LIKE scores) PARTITION BY LIST (id);"
        "CREATE TABLE part PARTITION OF parted DEFAULT"
    )
    for reasons in (0, 1):
        write(postgres, into="parted", reasons=reasons)
        assert scores(postgres.db, "part") == NEW_SCORES


LONG = "n" * 63
PARTED = (
    "CREATE TABLE whole (LIKE loans) PARTITION BY LIST (id); CREATE TABLE part PARTITION OF whole DEFAULT;"
    "INSERT INTO whole TABLE loans"
)
FUNCTION = (
    "CREATE FUNCTION f() RETURNS SETOF loans LANGUAGE plpgsql AS 'BEGIN RETURN QUERY TABLE loans; END';"
)


@pytest.mark.parametrize(
    ("statement", "data", "into"),
    [
        (PARTED, "whole", "part"),
        (PARTED, "part", "whole"),
        ("CREATE TABLE child () INHERITS (loans); INSERT INTO child TABLE loans", "loans", "child"),
        ("CREATE TABLE child () INHERITS (loans)", "child", "loans"),
        (f"ALTER TABLE loans RENAME TO {LONG}", LONG, LONG + "_scores"),
        ("CREATE VIEW a AS TABLE loans; CREATE VIEW b AS SELECT * FROM a WHERE false", "b", "loans"),
        ("CREATE MATERIALIZED VIEW a AS TABLE loans", "a", "loans"),
        (FUNCTION + "CREATE VIEW a AS SELECT * FROM f()", "a", "loans"),
    ],
)
def test_no_part_of_a_postgres_input_is_replaced(postgres, statement, data, into):
    postgres.execute(statement)
    before = postgres.query(f"TABLE {into}")
    with pytest.raises(OutputError, match="the data itself"):
        write(postgres, data=data, into=into)
    assert postgres.query(f"TABLE {into}") == before


@pytest.mark.parametrize("view", ["FROM loans WHERE false", "FROM query_table('loans')", "FROM every()"])
def test_no_part_of_a_duckdb_input_is_replaced(duck, view):
    duck.execute(f"CREATE MACRO every() AS TABLE FROM loans; CREATE VIEW above AS {view}")
    with pytest.raises(OutputError, match="the data itself"):
        write(duck, data="above", into="memory.main.LOANS")


def test_a_table_of_the_same_name_and_columns_elsewhere_is_replaced(duck):
    duck.execute("CREATE SCHEMA other; CREATE TABLE other.loans AS FROM loans")
    write(duck, into="other.loans")
    assert scores(duck.db, "other.loans") == NEW_SCORES


@pytest.mark.parametrize(
    ("view", "files"),
    [
        ("FROM 'a.csv'", ["a.csv"]),
        ("FROM a.csv", ["a.csv"]),
        ("FROM '*.csv'", ["a.csv", "b.csv"]),
        ("FROM read_csv(['a.csv', 'b' || '.csv'], header = true)", ["a.csv", "b.csv"]),
        (
            "FROM read_parquet('parts/**/*.parquet') WHERE x IN (FROM \"the AS view\")",
            ["parts/c.parquet", "b.csv"],
        ),
        ("FROM opened('a.csv')", ["a.csv"]),
        ("SELECT 'a.csv' AS x", []),
    ],
)
def test_the_files_that_a_query_reads(tmp_path, monkeypatch, view, files):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "parts").mkdir()
    with duckdb.connect(tmp_path / "risk.duckdb") as connection, connect(connection) as database:
        for name in ("a.csv", "b.csv", "parts/c.parquet", "unread.parquet"):
            connection.execute(f"COPY (SELECT 1 AS x) TO '{name}'")
        connection.execute("CREATE VIEW \"the AS view\" (x) AS FROM 'b.csv'")
        connection.execute(f"CREATE MACRO opened(f) AS TABLE FROM read_csv(f); CREATE VIEW above AS {view}")
        found = database.files_read("SELECT * FROM main.ABOVE")
    assert found == {(tmp_path / name).resolve() for name in ["risk.duckdb", *files]}


def test_the_file_behind_a_view_is_never_replaced(tmp_path):
    path = tmp_path / "loans.csv"
    ROWS.to_pandas().to_csv(path, index=False)
    before = path.read_bytes()
    with duckdb.connect() as connection:
        connection.read_csv(path).create_view("loans")
        with pytest.raises(OutputError, match="is the data itself"):
            scoresql.write_scores(LOANS, "loans", output=path, replace=True, db=connection)
    assert path.read_bytes() == before


@pytest.mark.parametrize("type", ["DATE", "TIMESTAMP", "TIMESTAMPTZ"])
def test_infinite_dates_are_read(database, tmp_path, type):
    values = "CASE id WHEN 1 THEN 'infinity' WHEN 2 THEN '-infinity' ELSE '2026-06-15' END"
    database.execute(f"CREATE TABLE dated AS SELECT *, CAST({values} AS {type}) AS ends FROM loans")
    frame = scoresql.score(LOANS, "dated", "ends", db=database.db)
    assert [value.year for value in frame["ends"]] == [date.max.year, date.min.year, 2026]
    scoresql.write_scores(LOANS, "dated", "ends", output=tmp_path / "out.csv", db=database.db)
    lines = (tmp_path / "out.csv").read_text().splitlines()
    assert [line.split(",")[0] for line in lines[1:3]] == ["infinity", "-infinity"]
    assert scoresql.set_baseline(LOANS, "dated", db=database.db).has_psi_baseline


def test_a_date_that_cannot_be_read_names_its_column(postgres, tmp_path):
    postgres.execute("CREATE VIEW dated AS SELECT *, DATE '0044-03-15 BC' AS ends FROM loans")
    with pytest.raises(DatabaseError, match="column 'ends'"):
        scoresql.write_scores(LOANS, "dated", "ends", output=tmp_path / "out.csv", db=postgres.db)


def test_an_old_postgres_is_told_which_is_needed(postgres, monkeypatch):
    monkeypatch.setattr(psycopg.ConnectionInfo, "server_version", 130_012)
    with pytest.raises(DatabaseError, match="runs Postgres 13, and scoresql needs 14"):
        scoresql.score(LOANS, "loans", db=postgres.url)
