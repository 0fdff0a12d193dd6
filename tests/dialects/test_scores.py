"""Random cards give Python's results on every engine. tests/codegen/test_hazards.py runs on them all too."""

import pyarrow as pa
import pytest
from hypothesis import Phase, assume, given, settings
from hypothesis import strategies as st

import scoresql
from scoresql.codegen.dialects import get_dialect
from scoresql.errors import OptionError
from tests.cards import card_of, categories, ranges
from tests.codegen.typed import python_scores, scores_sql
from tests.decision_cards import decision_cards_with_rows
from tests.dialects.engines import ENGINES, finite, largest_method, started
from tests.test_parity import assert_same, cards_with_rows

EXAMPLES = {"sqlite": 100, "mysql": 100, "clickhouse": 60, "spark": 25, "trino": 40, "bigquery": 40}
CASELESS = {
    "sqlite": "CREATE TABLE collated AS SELECT * FROM loans WHERE 0; "
    "ALTER TABLE collated ADD y TEXT COLLATE NOCASE; INSERT INTO collated SELECT x, x FROM loans",
    "mysql": "CREATE TABLE collated AS SELECT x AS y FROM loans",
    "spark": "CREATE TEMP VIEW collated AS SELECT x COLLATE UTF8_LCASE AS y FROM loans",
}


@pytest.mark.parametrize("name", ENGINES)
@pytest.mark.parametrize("deciding", [False, True])
def test_sql_equals_python(name, deciding):
    engine = started(name)
    cases = (
        decision_cards_with_rows(get_dialect(name).float32 == "printed") if deciding else cards_with_rows()
    )

    # Shrinking a failure would take minutes on these engines.
    @settings(max_examples=EXAMPLES[name], phases=[Phase.generate])
    @given(cases, st.booleans())
    def check(case, typed):
        card, table, options = case
        try:
            sql = scores_sql(card, name, table, typed, **options)
        except OptionError:
            assert any(set(feature) & set('"$*./`{') for feature in card.feature_names)
            assume(False)
        engine.load(table := finite(table) if name == "mysql" else table)
        expected = python_scores(card, table, **options)
        assert_same(sorted(engine.query(sql), key=lambda row: row["id"]), expected)

    check()


@pytest.mark.parametrize("name", CASELESS)
def test_a_collation_on_the_column_is_ignored(name):
    engine = started(name)
    engine.load(pa.table({"x": ["a", "A"]}))
    for statement in CASELESS[name].split("; "):
        engine.execute(statement)
    assert len(engine.query("SELECT * FROM collated WHERE y = 'a'")) == 2
    for dialect in [name, "databricks"] if name == "spark" else [name]:
        sql = scoresql.to_sql(card_of(categories("y", {"a": 1})), dialect, "collated")
        assert sorted(row["score"] for row in engine.query(sql)) == [0, 1]


def test_a_wide_card_with_many_ranges_and_reasons(warehouse):
    features = [ranges(f"x{n}", [1, 2], [0, 1, 3], baseline=n % 7) for n in range(110)]
    card = card_of(*features, ranges("fine", range(1, 200), range(200), baseline=0))
    warehouse.load(pa.table({feature.name: [0, 1, 150] for feature in card.features}))
    rows = warehouse.query(scoresql.to_sql(card, warehouse.dialect, "loans", reasons=4))
    assert sorted((row["score"], row["reason_4"]) for row in rows) == [(0, "x27"), (111, "x27"), (480, "x27")]


def test_features_named_like_the_steps_of_the_query(warehouse):
    card = card_of(ranges("card", [5], [1, 2]), ranges("card_inputs", [5], [10, 20]))
    warehouse.load(pa.table({"card": [7], "card_inputs": [3]}))
    (row,) = warehouse.query(scoresql.to_sql(card, warehouse.dialect, "loans", points=True))
    assert (row["score"], row["card_points"]) == (12, 2)


def test_points_of_both_signs_beyond_32_bits(warehouse):
    wide = ranges("x", [1, 2, 3], [6e9, 7e9, -5, 8e9], unseen=3, baseline=7e9)
    card = card_of(wide, ranges("y", [], [-9], baseline=4), ranges("z", [], [1], baseline=0))
    warehouse.load(pa.table({"x": [0, 2], "y": [0, 0], "z": [0, 0]}))
    rows = warehouse.query(scoresql.to_sql(card, warehouse.dialect, "loans", points=True, reasons=2))
    assert sorted((row["score"], row["reason_2"]) for row in rows) == [(-13, "y"), (6e9 - 8, "y")]


def test_a_blank_that_sqlite_imported_as_text_is_missing():
    engine = started("sqlite")
    engine.load(pa.table({"x": ["", "0", "7.5"]}))
    sql = scoresql.to_sql(card_of(ranges("x", [5], [1, 2], missing=9)), "sqlite", "loans")
    assert [row["score"] for row in engine.query(sql)] == [9, 1, 2]


@pytest.mark.parametrize("levels", [5, 40, 400])
def test_spark_can_compile_the_lookup_of_other_spellings(levels):
    engine = started("spark")
    groups = {tuple(f"Level {n}" for n in range(group, levels, 5)): group for group in range(5)}
    texts = [categories(f"text{n}", groups, missing=1, match="normalised", baseline=3) for n in range(15)]
    flags = [
        categories(f"flag{n}", {True: 1, False: 2}, missing=0, type="boolean", baseline=2) for n in range(5)
    ]
    card = card_of(*texts, *flags, *(ranges(f"x{n}", range(5), range(6), baseline=3) for n in range(30)))
    values = {"text": "LEVEL 1", "boolean": True, "number": 1.0}
    engine.load(pa.table({feature.name: [values[feature.type]] for feature in card.features}))
    assert largest_method(engine.execute(scoresql.to_sql(card, "spark", "loans", reasons=4))) < 8000
