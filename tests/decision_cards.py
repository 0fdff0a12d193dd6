"""Cards with derived features, segments and rules: one written by hand, and random ones with rows."""

import math
import random
from datetime import date
from decimal import Decimal

import pyarrow as pa
from hypothesis import strategies as st

import scoresql
from scoresql.card import Card, Policy, Rule, Scale, Segment
from scoresql.card.assembly import with_expressions
from scoresql.card.policy import Band
from tests.cards import LOANS, card_of, categories, ranges

POLICY = {
    "rules": [
        {"name": "large loan", "when": "amount > 30000 AND score < 640", "decision": "refer"},
        {
            "name": "under age",
            "when": "AGE_IN_YEARS(born, applied) < 18",
            "decision": "decline",
            "reason": {"code": "K01", "text": "Applicant is under 18"},
        },
    ],
    "bands": [
        {"name": "A", "max_pd": 0.02, "decision": "approve", "values": {"rate": 0.07}},
        {"name": "B", "from": 580, "decision": "refer", "values": {"rate": 0.12}},
        {"name": "C", "decision": "decline"},
    ],
    "outputs": {"credit_limit": "CASE WHEN decision = 'approve' THEN LEAST(income * 0.3, 20000) END"},
}
SEGMENTED = with_expressions(
    LOANS,
    {"amount": ["number"], "income": ["number"], "accounts": ["number"]},
    base_points=0,
    derived={"loan_to_income": "amount / income"},
    segments=[
        Segment(name="thin", when="accounts < 3 OR accounts IS NULL", base_points=570),
        Segment(name="thick", base_points=600),
    ],
    features=[
        ranges("loan_to_income", [0.2, 0.5], [25, 0, -30], missing=-35, baseline=5, segment="thin"),
        categories("home", {"own": 12, "rent": -6}, unseen=-6, baseline=3, segment="thin"),
        ranges("loan_to_income", [0.4], [15, -25], missing=-40, baseline=8, segment="thick"),
        ranges("accounts", [10], [-4, 9], missing=0, baseline=2, segment="thick"),
    ],
)
DECIDING = scoresql.set_policy(SEGMENTED, POLICY)
APPLICANT = {
    **{"amount": 5000.0, "income": 50000.0, "accounts": 12, "home": "own"},
    **{"born": date(1990, 5, 1), "applied": date(2026, 3, 1)},
}

COLUMNS = {
    **dict.fromkeys(["x", "y", "Odd name"], "number"),
    **dict.fromkeys(["s", "t"], "text"),
    **{"f": "boolean", "d": "date", "e": "date"},
}
NUMBERS = [0, 1, -1, 2, 3, 0.1, 0.2, 0.3, 0.7, -2.5, 12, 1e-7, 123456.789, 1e15, 1e30, 0.30000000000000004]
TEXTS = [
    "a",
    "A",
    " a ",
    "ab c",
    "",
    " ",
    "NULL",
    "it's",
    "é",
    "贷款🙂x",
    "10+ years",
    "a\\b",
    "{{ x }}",
    "$$",
]
DATES = [
    *("1948-02-29", "1969-12-31", "2000-02-29", "2018-02-28", "2018-03-01", "2023-01-31", "2023-02-28"),
    *("2023-12-31", "2024-01-01", "2024-02-29", "2024-03-31", "2024-04-30", "2042-02-28"),
]
ROWS = 120


def quoted(text):
    return "'" + text.replace("'", "''") + "'"


def expression(random, type, depth, names):
    """The text of a random expression. `names` maps each name that it may read to its type."""

    def some(type):
        return expression(random, type, depth - 1, names)

    if depth <= 0 or random.random() < 0.1:
        constants = {
            "number": [f"({each!r})" for each in NUMBERS],
            "text": list(map(quoted, TEXTS)),
            "boolean": ["TRUE", "FALSE"],
            "date": [f"DATE '{each}'" for each in DATES],
        }
        own = [f'"{name}"' for name in names if names[name] == type]
        return random.choice(own if random.random() < 0.75 else constants[type])
    other = random.choice(["number", "number", "text", "date", "boolean"])
    forms = [
        lambda: f"CASE WHEN {some('boolean')} THEN {some(type)} ELSE {some(type)} END",
        lambda: f"CASE WHEN {some('boolean')} THEN NULL WHEN {some('boolean')} THEN {some(type)} END",
        lambda: f"CASE {some(other)} WHEN {some(other)} THEN {some(type)} END",
        lambda: f"{random.choice(['COALESCE', 'NULLIF'])}({some(type)}, {some(type)})",
    ]
    if type in ("number", "date"):
        forms.append(lambda: f"{random.choice(['LEAST', 'GREATEST'])}({some(type)}, {some(type)})")
    if type == "number":
        forms += [lambda: f"({some(type)} {random.choice('+-*//')} {some(type)})"] * 6
        forms += [lambda: f"{random.choice(['ABS', 'FLOOR', '-'])}({some(type)})"] * 2
        units = ["DATE_DIFF('day', ", "DATE_DIFF('month', ", "DATE_DIFF('year', ", "AGE_IN_YEARS("]
        forms += [lambda: f"{random.choice(units)}{some('date')}, {some('date')})"] * 3
    if type == "text":
        ends = ["TRIM({})", "LEFT({}, 1)", "SUBSTRING({}, 2)", "SUBSTRING({}, 3, 1)"]
        forms += [lambda: random.choice(ends).format(some(type))] * 4
    if type == "boolean":
        signs = ["=", "<>", "<", "<=", ">", ">="]
        forms += [lambda: f"({some(other)} {random.choice(signs)} {some(other)})"] * 5
        forms += [lambda: f"({some(type)} {random.choice(['AND', 'OR'])} {some(type)})"] * 3
        forms += [
            lambda: f"(NOT {some(type)})",
            lambda: f"({some(other)} IS {random.choice(['', 'NOT'])} NULL)",
            lambda: f"({some(other)} BETWEEN {some(other)} AND {some(other)})",
            lambda: f"({some(other)} NOT IN ({some(other)}, {some(other)}))",
            lambda: f"({some('number')} IN (0, 1, 0.3))",
            lambda: f"({some('number')} IN (0, -2.5, 0.7, 1e-7, 123456.789, 1e15, 0.30000000000000004))",
            lambda: f"({some('text')} IN ('A', 'ab c', 'it''s', '$$', '10+ years'))",
            lambda: f"({some('text')} IN ('a', 'é', 'ab c'))",
        ]
    return random.choice(forms)()


def table(random, float32=True):
    columns = {"id": pa.array(range(ROWS))}
    extremes = [math.nan, math.inf, -math.inf, -0.0, 1e308, -1e-300, 2e30, 1e-31]
    stored = {
        "number": [
            (pa.float64(), [*NUMBERS, *NUMBERS, *extremes]),
            (pa.float64(), [*NUMBERS, *NUMBERS, *extremes]),
            (pa.int64(), [0, 1, -1, 2, 3, 12, 2**53 + 1]),
            (pa.decimal128(18, 2), list(map(Decimal, ["0", "0.1", "0.3", "-2.5", "12", "123456.79"]))),
            *[(pa.float32(), [0, 0.1, 0.3, 0.7, 12, -2.5, math.nan])] * float32,
        ],
        "text": [(pa.string(), TEXTS)],
        "boolean": [
            (pa.bool_(), [True, False]),
            (pa.int64(), [1, 0, 7]),
            (pa.string(), ["Y", " no", "t", "", "2"]),
        ],
        "date": [(pa.date32(), list(map(date.fromisoformat, DATES)))],
    }
    for name, type in COLUMNS.items():
        kind, values = random.choice(stored[type])
        columns[name] = pa.array(random.choices([*values, None], k=ROWS), kind)
    return pa.table(columns)


def _feature(random, name, type, segment):
    def points():
        return random.randint(-40, 40)

    common = {"segment": segment, "baseline": points(), "reason": random.choice([None, None, "R1"])}
    common |= {"unseen": random.choice([None, *[points()] * 7]), "missing": random.choice([None, points()])}
    if type == "number":
        cuts = sorted(random.sample(NUMBERS, random.randint(0, 4)))
        return ranges(name, cuts, [points() for _ in range(len(cuts) + 1)], **common)
    values = random.sample(TEXTS, 4) if type == "text" else [True, False]
    return categories(name, {value: points() for value in values}, type=type, **common)


def random_card(random):
    names, derived = dict(COLUMNS), {}
    for n in range(random.randint(1, 3)):
        type = random.choice(["number", "number", "number", "text", "boolean", "date"])
        # A constant has no column to score, and a CASE of NULLs is taken for a number.
        anchor = next(name for name in COLUMNS if COLUMNS[name] == type)
        derived[f"z{n}"] = f"COALESCE({expression(random, type, 2, names)}, {anchor})"
        names[f"z{n}"] = type
    count = random.choice([0, 2, 2, 3])
    segments = [
        Segment(
            name=f"segment's {n}",
            when=expression(random, "boolean", 1, names) if n < count - 1 else None,
            base_points=random.randint(-50, 600),
        )
        for n in range(count)
    ]
    binnable = [name for name in names if names[name] != "date"]
    features = [
        _feature(random, name, names[name], segment)
        for segment in [each.name for each in segments] or [None]
        for name in dict.fromkeys([binnable[-1], *random.sample(binnable, 2)])
    ]
    lowers = sorted(random.sample(range(-60, 600, 20), random.randint(0, 2)), reverse=True)
    decisions = sorted(random.choices(range(3), k=len(lowers) + 1))
    bands = [
        Band(
            name=f"band {n}",
            lower=lower,
            decision=("approve", "refer", "decline")[each],
            values={"rate": n / 8},
        )
        for n, (lower, each) in enumerate(zip([*lowers, None], decisions, strict=True))
    ]
    # These results can be equated only with their own values.
    listed = {"band": bands[0].name, **({"segment": segments[0].name} if segments else {})}
    names |= {"score": "number", "pd": "number", "rate": "number"}
    rules = [
        Rule(
            name=f"rule {n}",
            when=expression(random, "boolean", 2, names) + random.choice(["", " AND band <> 'band 0'"]),
            decision=random.choice(["refer", "decline"]),
            reason=random.choice([None, "K1"]),
        )
        for n in range(random.randint(0, 3))
    ]
    types = random.choices(["number", "number", "text", "boolean"], k=2)
    outputs = {f"out_{n}": expression(random, type, 3, names) for n, type in enumerate(types)}
    name, value = random.choice([*listed.items(), ("decision", "refer")])
    outputs["named"] = f"CASE WHEN {name} = {quoted(value)} THEN LEFT(rule, 9) ELSE TRIM(decision) END"
    return with_expressions(
        card_of(ranges("x", [], [0]), scale=Scale(pdo=50), decimals=random.choice([0, 0, 1])),
        {name: [type] for name, type in COLUMNS.items()},
        derived=derived,
        segments=segments,
        features=features,
        policy=Policy(bands=bands, rules=rules, outputs=outputs),
    )


@st.composite
def decision_cards_with_rows(draw, float32=True) -> tuple[Card, pa.Table, dict]:
    shuffler = random.Random(draw(st.integers(0, 10**6)))
    options = {"points": shuffler.random() < 0.5, "reasons": shuffler.choice([0, 1, 4])}
    if options["reasons"] and shuffler.random() < 0.4:
        options["reasons_for"] = shuffler.sample(["decline", "refer", "band 0"], 2)
    return random_card(shuffler), table(shuffler, float32), options
