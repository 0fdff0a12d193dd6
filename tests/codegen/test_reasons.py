"""The cost and the size of the SQL that ranks reasons."""

from dataclasses import replace

import pyarrow as pa
import pytest
import sqlglot
from hypothesis import given, settings
from sqlglot import exp

import scoresql
from scoresql.card import Band, Policy, Scale
from scoresql.codegen.dialects import DIALECTS, ITEM
from tests.cards import card_of, categories, ranges
from tests.codegen.typed import python_scores, scores_sql
from tests.monitoring.reference import with_baseline
from tests.test_parity import assert_same, cards_with_rows

SQL_SERVER_LIMIT = 65_535


def with_unseen_code(feature, code):
    return feature.replace(bins=[*feature.bins[:-1], feature.bins[-1].replace(reason=code)])


def test_a_code_for_unseen_values_needs_no_more_keys_or_binning():
    features = [categories(name, {"a": 0, "b": 9}, unseen=-1, baseline=9) for name in "xyz"]
    plain, coded = (
        scoresql.to_sql(card_of(*each), "postgres", "t", reasons=4)
        for each in (features, [with_unseen_code(f, f"{f.name} unseen") for f in features])
    )
    assert (coded.count("WHEN"), coded.count("key_")) == (plain.count("WHEN"), plain.count("key_"))


@pytest.mark.parametrize(
    ("codes", "expected"),
    [
        (["x?", "y?"], [("x", "y"), ("x?", "y"), ("x", "y?"), ("x?", "y?"), (None, None)]),
        (["?", "?"], [("x", "y"), ("?", "y"), ("x", "?"), ("?", None), (None, None)]),
    ],
)
def test_codes_for_unseen_values_tie_in_card_order(engine, codes, expected):
    features = [categories(name, {"a": 0, "b": 9}, baseline=9) for name in "xy"]
    card = card_of(*map(with_unseen_code, features, codes))
    table = pa.table({"id": range(5), "x": ["a", "new", "a", None, "b"], "y": ["a", "a", "new", None, "b"]})
    engine.load(table)
    rows = engine.query(scores_sql(card, engine.dialect, table, reasons=2) + " ORDER BY 1")
    assert rows == python_scores(card, table, reasons=2)
    assert [(row["reason_1"], row["reason_2"]) for row in rows] == expected


@settings(max_examples=30)
@given(case=cards_with_rows())
def test_sql_servers_way_of_ranking_equals_python(postgres, monkeypatch, case):
    card, table, _ = case
    own = DIALECTS["postgres"]
    overrides = {key: sql for key, sql in own.overrides.items() if key != ITEM}
    monkeypatch.setitem(
        DIALECTS, "postgres", replace(own, overrides=overrides, ranking_join="CROSS JOIN LATERAL")
    )
    postgres.load(table)
    rows = postgres.query(scores_sql(card, "postgres", table, reasons=4) + " ORDER BY 1")
    assert_same(rows, python_scores(card, table, reasons=4))


def largest_expression(sql, dialect):
    """The most identifiers and constants in one expression, once each CTE that can be is inlined."""
    query, steps, largest = sqlglot.parse_one(sql, dialect), {}, 0
    for name, step in [*((cte.alias, cte.this) for cte in query.ctes), (None, query.copy())]:
        has_own_with = bool(step.args.get("with_"))
        step.set("with_", None)
        known = {k: v for table in step.find_all(exp.Table) for k, v in steps.get(table.name, {}).items()}

        def size(node, known=known):
            return sum(
                known.get(leaf.name, 1) for leaf in node.find_all(exp.Column, exp.Literal, exp.National)
            )

        roots = [each for node in step.find_all(exp.Select, exp.Tuple) for each in node.expressions]
        largest = max(largest, *map(size, roots))
        inlined = isinstance(step, exp.Select) and not any(
            map(step.args.get, ["limit", "offset", "group", "having"])
        )
        if inlined and not has_own_with:
            stars = known if step.is_star else {}
            steps[name] = stars | {column.alias_or_name: size(column) for column in step.expressions}
    return largest


@pytest.fixture(scope="module")
def wide_card():
    features = [
        ranges(f"x{n}", range(7), range(8), unseen=None if n % 2 else 0, baseline=5) for n in range(60)
    ]
    bands = [*(Band(name=f"band {n}", lower=400 - 40 * n) for n in range(9)), Band(name="rest")]
    card = card_of(*features, scale=Scale(), policy=Policy(bands=bands))
    return with_baseline(card, pa.table({feature.name: range(8) for feature in features}))


@pytest.mark.parametrize("dialect", ["tsql", "postgres", "redshift", "mysql", "sqlite"])
def test_no_expression_outgrows_sql_servers_limit_where_ctes_are_inlined(wide_card, dialect):
    queries = [
        scoresql.to_sql(wide_card, dialect, "t", points=True, reasons=4),
        scoresql.monitor_sql(wide_card, dialect, "t"),
        scoresql.performance_sql(wide_card, dialect, "t", "bad"),
    ]
    assert max(largest_expression(sql, dialect) for sql in queries) < SQL_SERVER_LIMIT


def test_the_count_sees_what_inlining_does_to_a_chain_of_greatest(wide_card, monkeypatch):
    monkeypatch.setitem(DIALECTS, "tsql", replace(DIALECTS["tsql"], ranking_join=""))
    assert largest_expression(scoresql.to_sql(wide_card, "tsql", "t", reasons=2), "tsql") > SQL_SERVER_LIMIT
