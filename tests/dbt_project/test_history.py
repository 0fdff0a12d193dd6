"""Incremental scores under real dbt: the current ones follow the data, and no past one is lost."""

from collections import Counter
from decimal import Decimal

import pytest

import scoresql
from scoresql.card import Band, Policy
from tests.cards import LOANS
from tests.dbt_project.test_build import ADAPTERS, assert_equal, failed, prepare
from tests.monitoring.reference import applications

ROWS = applications(50).select(["id", "age", "ratio", "home"])
BANDED = LOANS.replace(policy=Policy(bands=[Band(name="yes", lower=600), Band(name="no")]))


class Scoring:
    def __init__(self, project):
        self.project, self.history = project, []
        self.execute("DROP TABLE IF EXISTS grown_history, grown_changes CASCADE", "postgres")
        prepare(project, ROWS)
        self.execute("ALTER TABLE raw_loans ADD amount NUMERIC(12, 0); ALTER TABLE raw_loans ADD note TEXT")

    def execute(self, sql, only=None):
        with self.project.engine() as engine:
            if only in (None, engine.dialect):
                engine.execute(sql)

    def generate(self, card=LOANS, **options):
        request = {"source": "raw.raw_loans", "key": "id", "materialized": "incremental", "name": "grown"}
        scoresql.dbt(card, self.project.folder, ADAPTERS, **request | options)

    def run(self, *args, card=LOANS, keep=("amount", "note"), reasons=1):
        """Build, check both models, and count the history's new rows by status."""
        self.generate(card, keep=keep, reasons=reasons)
        statuses, log = self.project.dbt("run", "--select", "+grown_scores", *args)
        assert not failed(statuses), log
        with self.project.engine() as engine:
            engine.execute("CREATE TEMP VIEW ordered AS SELECT * FROM raw_loans ORDER BY id")
            expected = scoresql.score(card, "ordered", reasons=reasons, db=engine.db)
            kept = engine.query(f"SELECT {', '.join(['id', *keep])} FROM ordered")
            scores = engine.query("SELECT * FROM grown_scores ORDER BY id")
            history = engine.query("SELECT * FROM grown_history ORDER BY run_number, id, scoresql_key")
        assert list(scores[0]) == ["id", *keep, *expected, "card_fingerprint"]
        assert_equal(scores, expected)
        assert [{name: row[name] for name in kept[0]} for row in scores] == kept
        assert {row["card_fingerprint"] for row in scores} == {card.fingerprint}
        for before, after in zip(self.history, history[: len(self.history)], strict=True):
            assert before.items() <= after.items()
        added, self.history = history[len(self.history) :], history
        return Counter(row["row_status"] for row in added)

    def is_up_to_date(self):
        return self.project.dbt("test", "--select", "grown_up_to_date")[0] == {"grown_up_to_date": "pass"}


@pytest.fixture
def scoring(project):
    return Scoring(project)


def test_only_new_and_changed_rows_are_scored(scoring):
    assert scoring.run() == {"scored": 50}
    assert scoring.history[0]["scored_at"]
    scoring.execute(
        "DELETE FROM raw_loans WHERE id = 3;"
        "UPDATE raw_loans SET age = 77 WHERE id = 1; UPDATE raw_loans SET note = '' WHERE id = 2;"
        "INSERT INTO raw_loans (id) VALUES (100), (100), (NULL)"
    )
    assert not scoring.is_up_to_date()
    statuses, log = scoring.project.dbt("run", "--select", "grown_scores")
    assert (statuses, "+grown_scores" in log) == ({"grown_scores": "error"}, True)
    assert scoring.run() == {"scored": 5, "removed": 1}
    assert scoring.is_up_to_date()

    statuses, log = scoring.project.dbt("run", "--select", "+grown_scores", "--empty")
    assert not failed(statuses), log
    assert scoring.run("--full-refresh") == {}

    with scoring.project.engine() as engine:
        engine.load(ROWS, "first_rows")
    scoring.execute(
        "DELETE FROM raw_loans WHERE id IN (1, 3, 100);"
        "INSERT INTO raw_loans SELECT *, NULL, NULL FROM first_rows WHERE id IN (1, 3);"
        "INSERT INTO raw_loans (id) VALUES (100)"
    )
    assert scoring.run() == {"scored": 3}


def test_cards_columns_and_types_may_change(scoring):
    scoring.execute("UPDATE raw_loans SET amount = 1234")
    scoring.run()
    scoring.generate(BANDED, keep=["amount", "note"], reasons=1)
    assert not scoring.is_up_to_date()
    assert scoring.run(card=BANDED, keep=["amount", "home"], reasons=2) == {"scored": 50}
    assert scoring.run() == {"scored": 50}
    scoring.execute(
        "ALTER TABLE raw_loans ALTER amount TYPE NUMERIC(12, 2); UPDATE raw_loans SET amount = 1234.56"
    )
    assert scoring.run(card=LOANS.replace(decimals=1, base_points=600.5)) == {"scored": 50}
    assert (scoring.history[0]["amount"], scoring.history[-1]["amount__2"]) == (1234, Decimal("1234.56"))


def test_a_kept_timestamp_may_gain_digits(scoring):
    scoring.execute("ALTER TABLE raw_loans ADD seen TIMESTAMP(0)")
    scoring.run(keep=["seen"])
    scoring.execute("ALTER TABLE raw_loans ALTER seen TYPE TIMESTAMP(6)")
    scoring.execute("UPDATE raw_loans SET seen = '2026-01-01 00:00:00.123456'")
    assert scoring.run(keep=["seen"]) == {"scored": 50}


def test_a_table_of_scores_with_no_history_is_imported_whole(scoring):
    """The first release's incremental model made such a table: these columns, and each key's first score."""
    scoring.execute("DROP VIEW IF EXISTS grown_scores; UPDATE raw_loans SET amount = 7")
    scoring.generate(BANDED, keep=["amount"], materialized="table")
    scoring.project.dbt("run", "--select", "grown_scores")
    scoring.history = old = scoring.project.query("SELECT * FROM grown_scores ORDER BY id")
    scoring.execute(
        "DELETE FROM raw_loans WHERE id < 10; ALTER TABLE raw_loans ALTER amount TYPE NUMERIC(12, 2)"
    )
    scoring.execute("UPDATE raw_loans SET amount = 7.25")

    scoring.generate()
    assert scoring.project.dbt("run", "--select", "grown_scores")[0] == {"grown_scores": "error"}
    assert scoring.project.query("SELECT * FROM grown_scores ORDER BY id") == old
    assert scoring.run("--full-refresh") == {"scored": 40}
    assert {(row["row_status"], row["scored_at"]) for row in scoring.history[:50]} == {("imported", None)}
    assert scoring.run() == {}
