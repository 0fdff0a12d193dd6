"""The SQL shapes that scoresql is measured against, written for the same card.

Only each feature's CASE differs. The steps around it are scoresql's own, so the baselines too get `pd` and
`n_unseen` from one pass, which the tools they stand for do not offer.
"""

from scoresql.card.base import number_text
from scoresql.codegen.dialects import get_dialect

MARKER = 1_000_000


def _text(value):
    return "'" + value.replace("'", "''") + "'" if isinstance(value, str) else number_text(value)


def _points(bin, decimals):
    return f"{bin.points + (MARKER if bin.kind == 'unseen' else 0):.{decimals}f}"


def _listed(feature, column, decimals):
    return [
        f"WHEN {column} IN ({', '.join(map(_text, bin.values))}) THEN {_points(bin, decimals)}"
        for bin in feature.bins
        if bin.values
    ]


def case_a(feature, column, is_float):
    """As hscredit writes it: both ends of each range, and points with twelve decimals."""
    arms = [
        f"WHEN {column} IS NULL THEN {_points(feature.bins[feature.missing_index], 12)}",
        *_listed(feature, column, 12),
    ]
    for bin in feature.ranges:
        tests = [f"{column} IS NOT NULL"]
        tests += [] if bin.lower is None else [f"{column} >= {number_text(bin.lower)}"]
        tests += [] if bin.upper is None else [f"{column} < {number_text(bin.upper)}"]
        arms.append(f"WHEN {' AND '.join(tests)} THEN {_points(bin, 12)}")
    return f"CASE {' '.join(arms)} ELSE {_points(feature.bins[feature.unseen_index], 12)} END"


def case_b(feature, column, is_float):
    """As autowoe writes it: a NULL and NaN test, then a one-sided chain. It is given integer points."""
    missing = f"{column} IS NULL" + (f" OR {column} = 'NaN'" if is_float else "")
    arms = [
        f"WHEN {missing} THEN {_points(feature.bins[feature.missing_index], 0)}",
        *_listed(feature, column, 0),
    ]
    arms += [
        f"WHEN {column} < {number_text(bin.upper)} THEN {_points(bin, 0)}" for bin in feature.ranges[:-1]
    ]
    last = feature.ranges[-1] if feature.ranges else feature.bins[feature.unseen_index]
    return f"CASE {' '.join(arms)} ELSE {_points(last, 0)} END"


def scores(card, case, source, floats, dialect):
    total = " + ".join(
        [f"{card.base_points:.0f}", *(case(f, f.name, f.name in floats) for f in card.features)]
    )
    whole = "CAST(total AS INTEGER)" if case is case_a else "total"
    fence, divide = " " + get_dialect(dialect).fence, "/" if dialect == "postgres" else "//"
    offset, factor = (f"CAST('{x!r}' AS DOUBLE PRECISION)" for x in (card.scale.offset, card.scale.factor))
    return (
        f"SELECT id, {whole} % {MARKER} AS score, "
        f"1 / (1 + EXP(({whole} % {MARKER} - {offset}) / {factor})) AS pd, "
        f"{whole} {divide} {MARKER} AS n_unseen "
        f"FROM (SELECT id, {total} AS total FROM {source}{fence}) AS summed"
    )


def only_reading(card, source, dialect):
    """The least work that touches every value of every feature."""
    if dialect == "postgres":
        # Counting makes Postgres take each row apart, whereas DuckDB could count from statistics.
        touches = [f"COUNT({f.name})" for f in card.features]
    else:
        touches = [f"SUM(STRLEN({f.name}))" if f.type == "text" else f"SUM({f.name})" for f in card.features]
    return f"SELECT {', '.join(touches)} FROM {source}"


def unpivoted_reasons(card, source, floats, dialect, count):
    """Top reasons the usual way: B's points as a row for each applicant and feature, ranked by ROW_NUMBER.

    It is spared the score, and the breaking of ties.
    """
    names = [f.name for f in card.features]
    gaps = ", ".join(
        f"{f.baseline:.0f} - {case_b(f, f.name, f.name in floats)} AS {f.name}" for f in card.features
    )
    wide = f"(SELECT id, {gaps} FROM {source} {get_dialect(dialect).fence}) AS wide"
    if dialect == "duckdb":
        rows = f"{wide} UNPIVOT (gap FOR code IN ({', '.join(names)}))"
    else:
        listed = ", ".join(f"('{name}', {name})" for name in names)
        rows = f"{wide}, LATERAL (VALUES {listed}) AS gaps (code, gap)"
    slots = ", ".join(
        f"MAX(CASE WHEN place = {n} AND gap > 0 THEN code END) AS reason_{n}" for n in range(1, count + 1)
    )
    return (
        f"SELECT id, {slots} FROM (SELECT id, code, gap, "
        f"ROW_NUMBER() OVER (PARTITION BY id ORDER BY gap DESC) AS place FROM {rows}"
        f") AS ranked WHERE place <= {count} GROUP BY id"
    )
