"""A cell means the same to `score_one`, to a whole column in Python, and to SQL."""

import math
from datetime import datetime

import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import scoresql
from scoresql import ReadOptions
from scoresql.codegen.writer import Sql, Writer
from scoresql.data.cell_sql import Cell
from scoresql.data.opening import open_data
from scoresql.errors import DataError
from scoresql.support import dates
from scoresql.support.cells import MISSING_WORDS
from scoresql.warehouse.duck import embedded
from tests.cards import card_of, ranges

PIECES = [
    *"0123456789",
    "12",
    "234",
    "000",
    *".,.,-+ %$()e_",
    "\t",
    "\u00a0",
    "\u2212",
    "EUR",
    "inf",
    "yes",
    "N",
]
CELLS = st.lists(st.sampled_from(PIECES), max_size=6).map("".join) | st.sampled_from(
    [*MISSING_WORDS, "NULL", " NA ", "\\N", "-Infinity", "1e5", "0x10", "1d2", "١٢"]
)
INDICATOR = ranges("x", [1], [0, 1], missing=2)


def outcome(read):
    try:
        value = read()
    except (DataError, ValueError) as error:
        return str(error).rpartition("', ")[2].rpartition(" 1, ")[2]
    return None if value is None or math.isnan(value) else value


def in_python_and_sql(data, db, options):
    def in_sql():
        with open_data(data, db, options) as dataset:
            relation = dataset.relation({"x": INDICATOR})
            query = f"SELECT {relation.column('x')} FROM {relation.sql} AS src"
            return dataset.engine.database.fetch(query)[0][0].as_py()

    def in_python():
        with open_data(data, db, options) as dataset:
            return dataset.read({"x": INDICATOR}).needed["x"][0].as_py()

    return outcome(in_python), outcome(in_sql)


@settings(max_examples=150)
@given(CELLS, st.sampled_from([None, ".", ","]), st.sampled_from([None, "number", "fraction"]))
@example("1_2", None, None)
@example("14.1%", None, "fraction")
@example("1,234", None, None)
@example("($1,234.50)", None, None)
def test_python_and_sql_read_a_cell_alike(database, cell, decimal, percent):
    options = ReadOptions(decimal=decimal, percent=percent)
    database.load(table := pa.table({"x": [cell]}))
    data, db = ("loans", database.db) if database.dialect == "postgres" else (table, None)
    python, sql = in_python_and_sql(data, db, options)
    assert python == sql
    if not decimal and not percent:
        assert python == outcome(lambda: INDICATOR.number_format.proven_by([cell]).read(cell))


@pytest.mark.parametrize(
    ("cell", "score"),
    [("NA", 9), (" ", 9), ("\\N", 9), ("12", 2), ("$1,200.50", 3), ("11,5", 1), ("(5)", 1), ("inf", 3)],
)
def test_one_applicant_reads_as_a_table_does(cell, score):
    card = card_of(ranges("x", [12, 1000], [1, 2, 3], missing=9))
    assert scoresql.score_one(card, {"x": cell})["score"] == score
    assert scoresql.score(card, pa.table({"x": [cell]}))["score"].tolist() == [score]


@pytest.mark.parametrize("cell", ["1_2", "1,200", "yes", "١٢"])
def test_both_refuse_the_same_cells(cell):
    card = card_of(ranges("x", [12], [1, 2]))
    with pytest.raises(DataError, match=cell):
        scoresql.score_one(card, {"x": cell})
    with pytest.raises(DataError, match=cell):
        scoresql.score(card, pa.table({"x": [cell]}))


@pytest.mark.parametrize("order", [None, "dmy", "mdy"])
def test_python_and_sql_read_the_same_dates(order):
    times = [datetime(1948, 2, 29, 23, 5, 9), datetime(2039, 12, 1, 9), datetime(2001, 1, 13, 12, 30)]
    texts = [time.strftime(format) for time in times for format in dates.formats("dmy")]
    texts += [
        "2026-4-3",
        "2026-04-03T23:30:00-02:00",
        "2026-04-03 01:00:00Z",
        "2026-04-03 9:05:00",
        "2026-02-30",
    ]
    texts += ["202604", "20260403.0", "46000", " 2026-04-03 ", "4 March 2055", "12", "soon", ""]
    with embedded() as database, database.lending(pa.table({"cell": texts})) as rows:
        sql = Cell(Writer("duckdb"), Sql("cell")).date_or_null(order)
        found = database.fetch(f"SELECT {sql} FROM {rows}").column(0).to_pylist()
    assert dict(zip(texts, found, strict=True)) == {text: dates.read_date(text, order) for text in texts}
    assert dates.read_date("Feb-48") == datetime(1948, 2, 1)
