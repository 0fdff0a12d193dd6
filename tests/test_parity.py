"""Random cards on random rows: SQL, the table scorer and the single scorer give the same results."""

import math
import random
from decimal import Context, Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scoresql
from tests.cards import AWKWARD_TEXT, cards, neighbours
from tests.codegen.typed import applicants, python_scores, scores_sql
from tests.decision_cards import decision_cards_with_rows

NUMBER_TYPES = [
    pa.float64(),
    pa.float32(),
    pa.int64(),
    pa.int32(),
    pa.decimal128(18, 2),
    pa.decimal128(38, 18),
]
FLAG_TYPES = [pa.bool_(), pa.int64(), pa.float64(), pa.string()]
FLAG_TEXTS = ["t", "F", "Y", "n", " Yes", "NO", "true", "False", "1", "0.0", "", "N/A", "maybe", "2"]
ROWS = 120


def stored_values(feature, kind):
    if feature.type == "text":
        respelt = [text for value in feature.value_indexes for text in (value.swapcase(), f" {value}\u00a0")]
        return [*AWKWARD_TEXT, *feature.value_indexes, *respelt]
    if feature.type == "boolean":
        return [[True, False], [1, 0, 7], [1.0, 0.0, 0.6, math.nan], FLAG_TEXTS][FLAG_TYPES.index(kind)]
    points = [0.0, 17.5, *feature.cuts, *feature.value_indexes]
    if pa.types.is_integer(kind):
        near = [math.floor(point) + step for point in points for step in (-1, 0, 1)]
        return [value for value in near if abs(value) < 2 ** (kind.bit_width - 1)]
    if pa.types.is_decimal(kind):
        place, wide = Decimal(10) ** -kind.scale, Context(prec=60)
        fitting = [
            Decimal(repr(point)) for point in points if abs(point) < 10 ** (kind.precision - kind.scale - 1)
        ]
        return [
            wide.add(value.quantize(place, context=wide), step * place)
            for value in fitting
            for step in (-1, 0, 1)
        ]
    values = [value for point in points for value in neighbours(point)]
    if kind == pa.float32():
        with np.errstate(over="ignore"):
            values = [
                float(np.nextafter(np.float32(p), np.float32(to)))
                for p in points
                for to in (-np.inf, p, np.inf)
            ]
    return [*values, math.nan, math.inf, -math.inf, -0.0]


@st.composite
def cards_with_rows(draw):
    card, shuffler = draw(cards()), random.Random(draw(st.integers(0, 99)))
    columns = {"id": pa.array(range(ROWS))}
    for feature in card.features:
        kind = shuffler.choice({"text": [pa.string()], "boolean": FLAG_TYPES}.get(feature.type, NUMBER_TYPES))
        values = [*stored_values(feature, kind), None]
        columns[feature.name] = pa.array(shuffler.sample(values * ROWS, ROWS), kind)
    return (
        card,
        pa.table(columns),
        {"points": draw(st.booleans()), "reasons": draw(st.sampled_from([0, 1, 4]))},
    )


def any_cards_with_rows():
    return cards_with_rows() | decision_cards_with_rows()


def records(frame):
    return [{k: None if pd.isna(v) else v for k, v in row.items()} for row in frame.to_dict("records")]


def assert_same(rows, expected):
    assert len(rows) == len(expected) == ROWS
    for row, wanted in zip(rows, expected, strict=True):
        row, wanted = dict(row), dict(wanted)
        assert row.pop("pd", None) == pytest.approx(wanted.pop("pd", None), abs=1e-12)
        # By position, since an engine may cut a long name short.
        assert list(row.values()) == list(wanted.values()), (row, wanted)


@settings(max_examples=250)
@given(case=any_cards_with_rows(), typed=st.booleans())
def test_sql_equals_python(engine, case, typed):
    card, table, options = case
    engine.load(table)
    rows = engine.query(scores_sql(card, engine.dialect, table, typed, **options))
    expected = python_scores(card, table, **options)
    assert [name for name in rows[0] if len(name.encode()) < 60] == [
        n for n in expected[0] if len(n.encode()) < 60
    ]
    assert_same(sorted(rows, key=lambda row: row["id"]), expected)


@settings(max_examples=200)
@given(case=any_cards_with_rows())
def test_one_applicant_equals_the_table(case):
    card, table, options = case
    options.pop("reasons_for", None)
    singly = [scoresql.score_one(card, row, **options) for row in applicants(table)]
    assert_same(singly, records(scoresql.score(card, table, **options)))


@settings(max_examples=40)
@given(case=any_cards_with_rows())
def test_verify_finds_no_difference(database, case):
    card, table, _ = case
    database.load(table)
    outcome = scoresql.verify(card, "loans", db=database.db)
    assert outcome.ok, str(outcome)
    assert outcome.data_rows == ROWS


@settings(max_examples=50)
@given(case=any_cards_with_rows())
def test_the_written_file_equals_python(tmp_path, case):
    card, table, options = case
    scoresql.write_scores(card, table, output=tmp_path / "scores.parquet", replace=True, **options)
    written = records(pd.read_parquet(tmp_path / "scores.parquet"))
    assert_same(written, records(scoresql.score(card, table, **options)))
