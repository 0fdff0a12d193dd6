"""The expression language: what it refuses, and what it means."""

import math
import pickle
import random
from datetime import UTC, date, datetime, timedelta, timezone

import duckdb
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import scoresql
from scoresql.card.expressions.scope import ANY_TYPE, Scope
from scoresql.card.expressions.tree import Expression, ExpressionError
from scoresql.errors import OptionError
from scoresql.scoring.formula import formula
from tests.cards import card_of, ranges
from tests.decision_cards import COLUMNS, expression

TYPES = {name: [type] for name, type in COLUMNS.items()}


def checked(text, derived=None, wanted=None):
    return Scope(TYPES, derived or {}).check(Expression(text, "the rule 'r'", wanted))


def output(text, **columns):
    """An output's value for one applicant, on which the table scorer and the SQL must agree."""
    inputs = {name: COLUMNS[name] for name in columns}
    card = scoresql.set_policy(card_of(ranges("k", [], [0])), {"outputs": {"out": text}, "inputs": inputs})
    row = {"k": 0, **columns}
    assert scoresql.verify(card, pa.Table.from_pylist([row])).ok
    result = scoresql.score_one(card, row)["out"]
    assert scoresql.score(card, pa.Table.from_pylist([row])).replace({math.nan: None})["out"][0] == result
    return result


@pytest.mark.parametrize(
    ("text", "position", "problem"),
    [
        ("x / LOG(y)", 4, "no function LOG"),
        ("IF(x > 0, 1, 0)", 0, "Write CASE WHEN"),
        ("x + incme", 4, "no column 'incme'"),
        ('s = "RENT"', 4, "single quotes"),
        ("1 + s", 4, "s is text, where a number is needed"),
        ("x > 1 AND y", 10, "y is a number, where true or false"),
        ("d - e", 0, "DATE_DIFF"),
        ("d > '2026-02-30'", 4, "where a date is needed"),
        ("x = 'a'", 4, "where a number is needed"),
        ("DATE_DIFF('week', d, e)", 0, "'day', 'month' or 'year'"),
        ("DATE_DIFF('day', d, CURRENT_DATE)", 20, "from one day to the next"),
        ("x + (SELECT MAX(y) FROM t)", 5, "subquery"),
        ("x; DROP TABLE loans", 1, "semicolon"),
        ("s || t", 2, r"no \|\|"),
        ("x % 2", 2, "no %"),
        ("x::INT", 1, "no ::"),
        ("s LIKE 'a%'", 2, "no LIKE"),
        ("read_csv('a.csv')", 0, "no function READ_CSV"),
        ("LEFT(s, x)", 8, "whole number"),
        ("SUBSTRING(s, 0)", 13, "whole number, from 1"),
        ("t.x", 0, "double quotes"),
        ("x + 1e400", 4, "a number must be"),
        ("s = 'open", 4, "never closed"),
        ("x y", 2, "not valid SQL"),
        ("x IS TRUE", 0, "nothing like"),
        ("  ", 0, "empty"),
        ("(" * 30 + "x" + ")" * 30, 20, "nested over 20"),
        ("CASE WHEN f THEN " * 7 + "1" + " END" * 7, 112, "CASE is nested over 6"),
        ("x" + " + x" * 3000, 10_000, "over 10,000 characters"),
        ("x" + " + x" * 100, 168, "nested over 60"),
        ("FLOOR(" * 12 + "x" + ")" * 12, 0, "over 20,000 terms"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_refusal_names_the_cause_and_shows_the_place(text, position, problem):
    with pytest.raises(ExpressionError, match=problem) as caught:
        checked(text)
    assert caught.value.position == position
    first, shown, caret = str(caught.value).splitlines()
    assert first.startswith(f"In the rule 'r', at character {position + 1}: ")
    assert shown[caret.index("^") :].strip()[:1] == text[position:].strip()[:1]
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@pytest.mark.parametrize(
    ("derived", "problem"),
    [
        ({"a": "b + 1", "b": "a * 2"}, "'a' reads 'b' reads 'a'"),
        ({"a": "X", "X": "y"}, "the data has a column of that name"),
        ({"a": "a0", **{f"a{n}": f"a{n + 1}" for n in range(9)}, "a9": "x"}, "chain of over 8"),
        ({"a": "a0", **{f"a{n}": "+".join([f"a{n + 1}"] * 9) for n in range(6)}, "a6": "x"}, "20,000 terms"),
    ],
)
def test_derived_features_that_cannot_be_computed_are_refused(derived, problem):
    with pytest.raises(ExpressionError, match=problem):
        checked("a", derived)


def test_a_run_of_signs_too_long_for_the_parser_is_refused():
    with pytest.raises(ExpressionError):
        checked("- " * 2000 + "x")


WORDS = [
    "x",
    "s",
    "d",
    "f",
    "1",
    "'a'",
    "NULL",
    "(",
    ")",
    "(",
    ")",
    ",",
    "+",
    "-",
    "/",
    "=",
    "<",
    ".",
    "AND",
    "NOT",
    "IN",
    "IS",
    "CASE",
    "WHEN",
    "THEN",
    "END",
    "BETWEEN",
    "DATE",
    "FROM",
    "FOR",
]
WORDS += [
    "LEFT(",
    "TRIM(",
    "SUBSTRING(",
    "COALESCE(",
    "LEAST(",
    "NULLIF(",
    "FLOOR(",
    "DATE_DIFF(",
    "AGE_IN_YEARS(",
    "'day'",
    "INTERVAL",
]


def test_any_text_is_either_checked_or_refused():
    shuffler, passed = random.Random(0), 0
    for _ in range(5000):
        text = " ".join(shuffler.choices(WORDS, k=shuffler.randint(1, 6)))
        try:
            checked(text + ")" * (text.count("(") - text.count(")")))
            passed += 1
        except ExpressionError:
            continue
    assert 100 < passed < 2500


@pytest.mark.parametrize(
    ("text", "columns", "expected"),
    [
        ("x / y", {"x": 7, "y": 2}, 3.5),
        ("x / y", {"x": 7, "y": 0}, None),
        ("x / y", {"x": math.nan, "y": 2.0}, None),
        ("x * x", {"x": 1e200}, None),
        ("x * x", {"x": 1e-200}, 0),
        ("x > 40", {"x": math.inf}, True),
        ("x <> 1", {"x": math.nan}, None),
        ("x + 0.2 + 0.3", {"x": 0.1}, 0.1 + 0.2 + 0.3),
        ("x + (0.2 + 0.3)", {"x": 0.1}, 0.6),
        ("FLOOR(x)", {"x": -0.5}, -1),
        ("LEAST(x * 0.3, 20000)", {"x": math.nan}, None),
        ("x > 1 OR k = 0", {"x": math.nan}, True),
        ("x NOT IN (1, NULL)", {"x": 2}, None),
        ("CASE s WHEN '10+ years' THEN 10 END", {"s": " 10+ years "}, 10),
        ("s = 'rent'", {"s": "RENT"}, False),
        ("s = 'rent'", {"s": " "}, None),
        ("SUBSTRING(s, 2, 2)", {"s": " 36 months"}, "36"),
        ("LEFT(s, 2)", {"s": 10115}, "10"),
        ("f AND f = 'yes'", {"f": "Y"}, True),
        ("DATE_DIFF('month', d, e)", {"d": date(2024, 1, 31), "e": date(2024, 2, 1)}, 1),
        ("DATE_DIFF('month', d, e)", {"d": "May-1995", "e": "Sep-2015"}, 244),
        ("DATE_DIFF('year', d, e)", {"d": "Jan-65", "e": "Jan-15"}, 50),
        ("DATE_DIFF('day', d, e)", {"d": "2024-02-28", "e": "25/03/2024"}, 26),
        ("AGE_IN_YEARS(d, e)", {"d": date(2000, 2, 29), "e": date(2018, 2, 28)}, 17),
        ("AGE_IN_YEARS(d, e)", {"d": date(2000, 2, 29), "e": date(2018, 3, 1)}, 18),
        ("d = '2025-12-31'", {"d": datetime(2026, 1, 1, 1, tzinfo=timezone(timedelta(hours=2)))}, True),
        ("d IS NULL AND e IS NULL", {"d": date(1, 1, 1), "e": datetime(9999, 12, 31)}, True),
        ("d = '1969-12-31'", {"d": datetime(1969, 12, 31, 23, tzinfo=UTC)}, True),
    ],
)
def test_hand_worked_values(text, columns, expected):
    assert output(text, **columns) == expected


@given(st.integers(0, 10**6))
def test_ordinary_values_mean_what_they_do_to_duckdb_itself(seed):
    """On the user's own text, with none of the cases in which the language is stricter."""
    shuffler = random.Random(seed)
    text = expression(shuffler, shuffler.choice(["number", "boolean", "date"]), 2, COLUMNS)
    if any(word in text for word in ("AGE_IN", "LEAST", "GREATEST", "/", "' ", " '", "1e")):
        return
    row = {"x": 2.5, "y": -4.0, "Odd name": 12.0, "s": "ab", "t": "a", "f": True}
    row |= {"d": date(2023, 1, 31), "e": date(2024, 2, 29)}
    rows = pa.Table.from_pylist([row])  # noqa: F841
    ((expected,),) = duckdb.sql(f"SELECT {text} FROM rows").fetchall()
    found = formula(checked(text))(row)
    assert found == (pytest.approx(float(expected)) if type(found) is float else expected)


def test_a_column_of_unknown_type_takes_the_one_that_its_uses_need():
    scope = Scope(dict.fromkeys("abcde", ANY_TYPE), {})
    text = "a IS NULL OR a = 'x' OR b OR c > '2026-01-01' OR d + 1 > 0 OR e = a"
    scope.settled(lambda: scope.check(Expression(text, "a rule", "boolean")))
    assert list(map(scope.type_of, "abcde")) == ["text", "boolean", "date", "number", "text"]


def test_a_card_from_a_stranger_cannot_carry_sql(tmp_path):
    card = scoresql.set_policy(card_of(ranges("x", [], [0])), {"outputs": {"out": "x + 1"}})
    (tmp_path / "card.json").write_text(card.to_json().replace("x + 1", "getenv('HOME')"))
    with pytest.raises(scoresql.ScoresqlError, match="no function GETENV"):
        scoresql.load(tmp_path / "card.json")
    commented = scoresql.set_policy(card, {"outputs": {"out": "x /* secret */ + 1 -- secret"}})
    assert "secret" not in scoresql.to_sql(commented, "postgres", "t")
    with pytest.raises(OptionError, match="could be the card's result or a column"):
        scoresql.set_policy(card_of(ranges("score", [], [0])), {"outputs": {"out": "score"}})
