"""SQL for one applicant: by key from a view, as a function, and as a bare expression."""

import pyarrow as pa
import pytest
import sqlglot
from hypothesis import given, settings

import scoresql
from scoresql.errors import OptionError
from tests.cards import LOANS, card_of, categories, ranges
from tests.decision_cards import APPLICANT, DECIDING
from tests.dialects.engines import started
from tests.test_parity import ROWS, any_cards_with_rows

APPLICANTS = pa.Table.from_pylist(
    [{"id": n, **APPLICANT, "amount": 900.0 * n, "accounts": n % 7} for n in range(60)]
)
SCORES = scoresql.score(DECIDING, APPLICANTS, reasons=1)


@pytest.mark.parametrize("form", ["function", "expression"])
@settings(max_examples=14)
@given(case=any_cards_with_rows())
def test_each_form_equals_python(database, form, case):
    card, table, _ = case
    database.load(table)
    outcome = scoresql.verify(card, "loans", db=database.db, form=form)
    assert outcome.ok, str(outcome)
    assert outcome.data_rows == ROWS


def test_an_installed_function_is_called_and_verified(database):
    database.load(APPLICANTS)
    sql = scoresql.to_sql(DECIDING, database.dialect, "loans", reasons=1, form="function")
    database.execute(sql)
    rows = database.query(f"SELECT s.* FROM loans, loans_score({', '.join(DECIDING.needs)}) AS s ORDER BY id")
    assert [(row["score"], row["decision"]) for row in rows] == list(
        zip(SCORES.score, SCORES.decision, strict=True)
    )
    assert scoresql.verify(DECIDING, "loans", db=database.db, form="function", name="loans_score").ok
    database.execute(sql.replace("< 18", "<= 18"))
    assert not scoresql.verify(DECIDING, db=database.db, form="function", name="loans_score").ok


def test_a_function_for_a_column_of_integers_takes_nan_as_missing(database):
    card = card_of(ranges("x", [3], [1, 2], missing=9))
    database.execute(scoresql.to_sql(card, database.dialect, "t", form="function", types={"x": "integer"}))
    assert database.query("SELECT score FROM t_score(CAST('NaN' AS DOUBLE PRECISION))") == [{"score": 9}]


def test_the_expression_makes_a_generated_column(database):
    types = {"amount": "float8", "income": "float8", "accounts": "int", "home": "text"}
    score = scoresql.to_sql(DECIDING, database.dialect, "loans", form="expression", types=types)
    columns = ", ".join(f"{name} {type}" for name, type in types.items())
    kind = "STORED" if database.dialect == "postgres" else "VIRTUAL"
    database.load(APPLICANTS)
    database.execute(
        f"CREATE TEMP TABLE g (id int, {columns}, score int GENERATED ALWAYS AS ({score}) {kind})"
    )
    database.execute(f"INSERT INTO g (id, {', '.join(types)}) SELECT id, {', '.join(types)} FROM loans")
    assert [
        row["score"] for row in database.query("SELECT score FROM g ORDER BY id")
    ] == SCORES.score.tolist()
    assert scoresql.verify(DECIDING, "g", db=database.db, form="expression", sql=score).ok
    moved = score.replace("< 0.4", "<= 0.4")
    assert not scoresql.verify(DECIDING, "g", db=database.db, form="expression", sql=moved).ok


@pytest.mark.parametrize("text", ["plain", "a $$ b's"])
def test_snowflakes_function_has_a_whole_query_as_its_body(text):
    card = card_of(categories("x", {text: 1}))
    create = sqlglot.parse_one(scoresql.to_sql(card, "snowflake", "risk.loans", form="function"), "snowflake")
    assert create.this.this.sql("snowflake") == '"RISK"."LOANS_SCORE"'
    body = sqlglot.parse_one(create.expression.name, "snowflake")
    assert body.named_selects == ["SCORE", "N_UNSEEN"]
    assert text in [each.name for each in body.find_all(sqlglot.exp.Literal)]


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"form": "view"}, "no form 'view'"),
        ({"form": "function", "keep": "id"}, "can keep no column"),
        ({"form": "expression", "reasons": 1}, "the score alone"),
        ({"name": "f"}, "Only a function has a name"),
        ({"types": {"age": "text"}}, "reads 'age' as number"),
        ({"types": {"age": "int); DROP TABLE t"}}, "cannot have the type"),
        ({"types": {"agee": "int"}}, "Did you mean 'age'"),
    ],
)
def test_a_request_that_makes_no_sense_is_refused(options, problem):
    with pytest.raises(OptionError, match=problem):
        scoresql.to_sql(LOANS, "postgres", "t", **options)


def test_a_function_is_refused_where_it_cannot_be_made():
    with pytest.raises(OptionError, match='use form="expression"'):
        scoresql.to_sql(LOANS, "mysql", "t", form="function")
    with pytest.raises(OptionError, match="at most 100"):
        scoresql.to_sql(
            card_of(*(ranges(f"x{n}", [], [0]) for n in range(101))), "postgres", "t", form="function"
        )


@pytest.mark.parametrize(
    ("dialect", "type", "reading"),
    [
        ("postgres", "integer", 'src."x" AS'),
        ("postgres", "float", 'src."x" AS'),
        ("postgres", "numeric(12, 2)", 'src."x" AS'),
        ("postgres", "numeric", 'SCALE(src."x")'),
        ("postgres", "real", 'CAST(src."x" AS DOUBLE PRECISION)'),
        ("postgres", "float(10)", 'CAST(src."x" AS DOUBLE PRECISION)'),
        ("duckdb", "bigint", 'src."x" AS'),
        ("tsql", "float", "src.[x] AS"),
        ("snowflake", "real", 'src."X" AS'),
    ],
)
def test_a_known_type_gives_the_plainest_exact_reading(dialect, type, reading):
    sql = scoresql.to_sql(card_of(ranges("x", [3], [1, 2])), dialect, "t", types={"x": type})
    assert f"    {reading}" in sql or f"WHEN {reading}" in sql


def test_only_duckdbs_own_tables_are_read_without_the_guard_for_nan(duck, tmp_path):
    duck.load(pa.table({"x": [1.0, float("nan"), 1.0]}))
    scoresql.write_scores(
        card := card_of(ranges("x", [5], [1, 2], missing=9)),
        "loans",
        keep="x",
        output=tmp_path / "x.parquet",
        db=duck.db,
    )
    duck.execute(f"CREATE VIEW filed AS FROM '{tmp_path / 'x.parquet'}'")
    assert ["TRY(" in scoresql.to_sql(card, "duckdb", name, db=duck.db) for name in ("loans", "filed")] == [
        False,
        True,
    ]


def by_key(engine, explain):
    engine.load(pa.concat_tables([APPLICANTS] * 50).set_column(0, "id", [range(3000)]))
    engine.execute("CREATE UNIQUE INDEX loans_key ON loans (id)")
    sql = scoresql.to_sql(DECIDING, engine.dialect, "loans", "id", reasons=4)
    engine.execute("DROP VIEW IF EXISTS scored")
    engine.execute(f"CREATE VIEW scored AS {sql}")
    (row,) = engine.query("SELECT * FROM scored WHERE id = 42")
    assert row["score"] == SCORES.score[42]
    return str(engine.query(f"{explain} SELECT * FROM scored WHERE id = 42"))


def test_postgres_finds_one_applicant_by_index_and_scores_all_in_parallel(postgres):
    assert "Seq Scan" not in by_key(postgres, "EXPLAIN")
    postgres.execute(
        "SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0"
    )
    try:
        plan = [row["QUERY PLAN"] for row in postgres.query("EXPLAIN VERBOSE SELECT * FROM scored")]
    finally:
        postgres.execute(
            "RESET parallel_setup_cost; RESET parallel_tuple_cost; RESET min_parallel_table_scan_size"
        )
    assert plan[0].startswith("Gather")
    assert "".join(plan).count("'0.4'") == 1


@pytest.mark.parametrize(
    ("name", "explain", "lookup"),
    [
        ("sqlite", "EXPLAIN QUERY PLAN", "USING INDEX loans_key"),
        ("mysql", "EXPLAIN FORMAT=TREE", "Rows fetched before"),
    ],
)
def test_other_engines_find_one_applicant_by_index(name, explain, lookup):
    engine = started(name)
    try:
        assert lookup in by_key(engine, explain)
    finally:
        engine.execute("DROP VIEW scored")
