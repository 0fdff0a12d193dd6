"""What the SQL text looks like, and what is refused before any is written."""

import re

import pyarrow as pa
import pytest
import sqlglot
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlglot import exp

import scoresql
from scoresql.codegen.search import best_splits
from scoresql.codegen.writer import Writer, form
from scoresql.errors import CardError, OptionError
from scoresql.verification.probes import make_probes
from tests.cards import LOANS, card_of, cards, categories, ranges
from tests.codegen.typed import scores_sql


@pytest.mark.parametrize("dialect", ["duckdb", "postgres", "snowflake"])
def test_one_select_headed_by_the_fingerprint_with_a_case_for_each_feature(dialect):
    sql = scoresql.to_sql(LOANS, dialect, "risk.applications")
    assert sql.splitlines()[0] == f"-- scoresql card {LOANS.fingerprint}"
    (query,) = sqlglot.parse(sql, dialect)
    assert isinstance(query, exp.Select)
    assert re.findall(r'END AS "(\w+)_points"', sql, re.IGNORECASE) in (
        ["age", "ratio", "home"],
        ["AGE", "RATIO", "HOME"],
    )
    assert "THEN 5  -- [25, 35)" in sql or "ELSE 5  -- [25, 35)" in sql


@settings(max_examples=30)
@given(cards())
def test_snowflake_parses_with_the_right_columns(card):
    query = sqlglot.parse_one(
        scoresql.to_sql(card, "snowflake", "t", points=True, reasons=2, case="exact"), "snowflake"
    )
    assert query.named_selects == card.output_columns(points=True, reasons=2)


@pytest.mark.parametrize(
    ("dialect", "options", "column", "table"),
    [
        ("postgres", {}, '"Age"', '"risk"."Apps"'),
        ("postgres", {"case": "lower"}, '"age"', '"risk"."Apps"'),
        ("postgres", {"columns": {"Age": "years old"}}, '"years old"', '"risk"."Apps"'),
        ("snowflake", {}, '"AGE"', '"RISK"."Apps"'),
        ("snowflake", {"case": "exact"}, '"Age"', '"RISK"."Apps"'),
    ],
)
def test_how_names_are_stored(dialect, options, column, table):
    sql = scoresql.to_sql(card_of(ranges("Age", [5], [1, 2])), dialect, 'Risk."Apps"', **options)
    assert f"src.{column}" in sql
    assert f"FROM {table} AS src" in sql


def test_names_can_be_looked_up(database):
    database.load(pa.table({"AGE": [30], "Ratio": [0.5], "home": ["own"], "ID": [1]}))
    sql = scoresql.to_sql(LOANS, database.dialect, "loans", keep=["id"], db=database.db)
    assert database.query(sql)[0] | {"pd": None} == {"id": 1, "score": 604, "pd": None, "n_unseen": 0}


def test_a_source_is_a_name_and_never_sql():
    assert 'FROM "t; DROP TABLE t" AS src' in scoresql.to_sql(LOANS, "postgres", "t; DROP TABLE t")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"dialect": "postgress"}, "Did you mean 'postgres'"),
        ({"source": "a..b"}, "not a table name"),
        ({"keep": ["Score"]}, "two columns named 'Score'"),
        ({"keep": ["a\nb"]}, "cannot be written safely"),
        ({"reasons": -1}, "Ask for 0 to 20"),
        ({"case": "title"}, "no case 'title'"),
        ({"columns": {"agee": "x"}}, "Did you mean 'age'"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(OptionError, match=message):
        scoresql.to_sql(LOANS, **{"dialect": "duckdb", "source": "t"} | arguments)


def test_reasons_need_baselines():
    with pytest.raises(CardError, match="no baseline"):
        scoresql.to_sql(card_of(ranges("x", [], [1])), "duckdb", "t", reasons=1)


def test_plain_text_cannot_enter_a_pattern():
    with pytest.raises(TypeError):
        form("x = {0}", "data")


@given(st.lists(st.integers(0, 100), min_size=2, max_size=6))
def test_the_search_needs_about_the_fewest_comparisons(weights):
    def cost(first, last, splits):
        if first == last:
            return 0
        below = (cost(first, s, splits) + cost(s + 1, last, splits) for s in splits(first, last))
        return sum(weights[first : last + 1]) + min(below)

    split_at = best_splits(weights, nesting_cost=0)
    chosen = cost(0, len(weights) - 1, lambda first, last: [split_at(first, last)])
    # The slack is the floor that is put under each weight.
    assert chosen <= cost(0, len(weights) - 1, range) + sum(weights) * len(weights) / 20


def test_the_commonest_range_is_found_first():
    for weights, split in [([90, 4, 3, 3], 0), ([3, 3, 4, 90], 2), ([25] * 4, 1)]:
        assert best_splits(weights, nesting_cost=0)(0, 3) == split
    assert all(best_splits([1] * n, nesting_cost=100)(0, n - 1) == 0 for n in range(2, 9))


def test_sql_says_what_it_assumes_unless_it_knows_the_types():
    header = scoresql.to_sql(LOANS, "postgres", "loans").partition("WITH")[0]
    assert "32-bit" in header
    assert "--db" in header
    assert "32-bit" not in scores_sql(LOANS, "postgres", pa.table({"age": [1], "ratio": [0.5]}))


def test_redshift_reads_a_flag_of_unknown_type_as_an_integer():
    card = card_of(categories("x", {True: 1}, type="boolean"))
    assert 'CAST(src."x" AS INTEGER)' in scoresql.to_sql(card, "redshift", "t")


def test_probes_have_real_types_and_one_feature_may_have_its_own():
    probes = make_probes(LOANS, "BIGINT", Writer("duckdb"), overrides={"ratio": "FLOAT"})
    assert [column.type for column in probes.columns().values()] == [pa.int64(), pa.float32(), pa.string()]
    assert probes.relation(Writer("duckdb"), form("t")).kinds == {"ratio": "float32", "home": "text"}


def test_patterns_are_transpiled_and_their_parts_left_alone():
    pattern, odd = "SELECT $x FROM $table LIMIT $most", form("'$table'")
    parts = {"x": odd, "table": form("t"), "most": 5}
    assert Writer("tsql").transpiled(pattern, **parts) == "SELECT TOP 5 '$table' FROM t"
    assert Writer("mysql").transpiled(pattern, **parts) == "SELECT '$table' FROM t LIMIT 5"
    with pytest.raises(KeyError, match="most"):
        Writer("mysql").transpiled(pattern, x=odd, table=odd)
    with pytest.raises(TypeError, match="not SQL"):
        Writer("mysql").transpiled("$x", x="data")
