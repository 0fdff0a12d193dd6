"""The manual's support table is true, and what cannot run here at least parses."""

import os
import re

import pytest
import sqlfluff
import sqlglot
from sqlglot import exp

import scoresql
from scoresql import LabelRules
from scoresql.card import Band, Policy
from scoresql.codegen.dialects import DIALECTS
from scoresql.errors import OptionError
from tests.cards import LOANS, card_of, categories, ranges
from tests.conftest import ROOT
from tests.decision_cards import DECIDING
from tests.dialects.engines import ENGINES, require
from tests.monitoring.reference import applications, with_baseline

EXECUTED = {"duckdb", "postgres", *ENGINES}
UNVERIFIED = sorted(DIALECTS.keys() - EXECUTED)
CARD = with_baseline(
    LOANS.replace(
        features=[*LOANS.features[::2], categories("note", {"a\\b\n": 1, "贷款": 2}, baseline=1)],
        policy=Policy(bands=[Band(name="yes", lower=600, values={"auto": True}), Band(name="no")]),
    ),
    applications(100).append_column("note", [["贷款"] * 100]),
)
RULES = LabelRules(key="id", date="opened", snapshot_date="taken")
QUERIES = {
    "scores": lambda dialect: scoresql.to_sql(CARD, dialect, "risk.loans", ["id"], points=True, reasons=2),
    "decisions": lambda dialect: scoresql.to_sql(DECIDING, dialect, "loans", reasons=1, reasons_for="refer"),
    "stability": lambda dialect: scoresql.monitor_sql(CARD, dialect, "loans", "day", "shop", every="week"),
    "performance": lambda dialect: scoresql.performance_sql(CARD, dialect, "loans", "bad", "day"),
    "labels": lambda dialect: scoresql.label_sql(dialect, "accounts", "history", RULES, "snapshots"),
    "check": lambda dialect: scoresql.verify_sql(card_of(categories("x", {"it's": 1})), dialect),
}


def support_table():
    """Each dialect's status and version."""
    section = (ROOT / "docs/warehouses.md").read_text().split("## Support")[1].split("\n## ")[0]
    rows = re.findall(r"^\| `(\w+)` \| (\w+) \| ([^|]*)\|", section, re.MULTILINE)
    return {dialect: (status, version) for dialect, status, version in rows}


def test_the_table_calls_executed_just_what_the_suite_runs():
    statuses = {dialect: status for dialect, (status, _) in support_table().items()}
    assert statuses == {name: "executed" if name in EXECUTED else "unverified" for name in DIALECTS}


def test_the_table_names_the_version_that_ran(warehouse):
    major = re.search(r"[0-9]+", warehouse.version)[0]
    if f" {major}" not in support_table()[warehouse.dialect][1]:
        # A contributor's engine may differ from the one on record, but the ones that .ci installs may not.
        (pytest.fail if "SCORESQL_REQUIRE" in os.environ else pytest.skip)(
            f"docs/warehouses.md does not name {warehouse.dialect} {warehouse.version}"
        )


@pytest.mark.parametrize("query", QUERIES)
@pytest.mark.parametrize("dialect", DIALECTS)
def test_sqlglot_reads_one_select(dialect, query):
    *before, parsed = sqlglot.parse(QUERIES[query](dialect), dialect)
    assert bool(before) == ((dialect, query) == ("redshift", "check"))
    assert isinstance(parsed, exp.Select)


@pytest.mark.parametrize("query", QUERIES)
@pytest.mark.parametrize("dialect", UNVERIFIED)
def test_sqlfluff_parses_what_cannot_run_here(dialect, query):
    # sqlfluff takes seconds over each query.
    if dialect != "snowflake" and query != "scores":
        require("sqlfluff")
    config = sqlfluff.core.FluffConfig(overrides={"dialect": dialect, "templater": "raw"})
    assert sqlfluff.parse(QUERIES[query](dialect) + "\n", config=config)["file"]


def test_athena_gets_the_sql_that_ran_on_trino():
    assert all(query("athena") == query("trino") for query in QUERIES.values())


@pytest.mark.parametrize("dialect", ["tsql", "redshift"])
def test_spaces_at_the_end_of_text_are_shielded_where_they_would_be_ignored(dialect):
    sql = scoresql.to_sql(card_of(categories("x", {"a": 1, "a ": 2})), dialect, "t")
    assert {node.name for node in sqlglot.parse_one(sql, dialect).find_all(exp.Literal, exp.National)} >= {
        ".",
        "a.",
        "a .",
    }


def test_tsql_nests_no_deeper_than_ten_and_has_its_own_logarithm():
    card = card_of(ranges("x", range(900), range(901), special={0.5: 3}))
    cases = sqlglot.parse_one(scoresql.to_sql(card, "tsql", "t"), "tsql").find_all(exp.Case)

    def depth(case):
        return 1 + depth(outer) if (outer := case.find_ancestor(exp.Case)) else 1

    assert 5 < max(map(depth, cases)) <= 10
    assert "LN(" not in QUERIES["stability"]("tsql")


@pytest.mark.parametrize(("dialect", "name"), [("bigquery", "a.b"), ("spark", "${x}"), ("mysql", "a\\b")])
def test_a_name_that_the_engine_cannot_take_is_refused(dialect, name):
    card = card_of(ranges(name, [5], [1, 2]))
    with pytest.raises(OptionError, match="ename"):
        scoresql.to_sql(card, dialect, "t")


def test_snowflakes_client_finds_no_template_in_values_or_names():
    card = card_of(categories("R&D <% x", {"Food && Drink": 1, "<% a %>": 2}, baseline=1))
    sql = scoresql.to_sql(card, "snowflake", "risk.P&L", ["a&b"], points=True, reasons=1)
    assert not re.search("&|<%", sql + scoresql.verify_sql(card, "snowflake"))
    assert "'Food ' || CHR(38) || CHR(38) || ' Drink'" in sql
    assert r"""IDENTIFIER('src."R\x26D \x3c% x"')""" in sql
    assert r"""FROM IDENTIFIER('"RISK"."P\x26L"') AS src""" in sql
    assert sqlglot.parse_one(sql, "snowflake").named_selects[0] == "A_B"


def test_redshifts_check_reads_its_probes_from_temporary_tables():
    *statements, query = sqlglot.parse(scoresql.verify_sql(LOANS, "redshift"), "redshift")
    created = [each for each in statements if isinstance(each, exp.Create)]
    assert len(created) == 4
    assert all(each.find(exp.TemporaryProperty) for each in created)
    assert {each.this.name for each in created} <= {table.name for table in query.find_all(exp.Table)}
