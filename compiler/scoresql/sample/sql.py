"""Sample weights in SQL."""

from collections.abc import Iterable
from dataclasses import replace

from scoresql.card import Card
from scoresql.codegen.relation import Relation
from scoresql.codegen.writer import Sql, form, joined
from scoresql.targets import MAX_WEIGHT, NO_OUTCOME, SAME_FLAG, bad_values, plain_value, trained_outcomes

_LIMIT = Sql(f"{MAX_WEIGHT:.0e}".replace("+", ""))


def row_weight(source: Relation, weight: str | None) -> Sql:
    """A row with no weight, as a reject may be, counts once."""
    if not weight:
        return Sql("1")
    amount = source.writer.cast(source.column(weight), "DOUBLE")
    return form("CASE WHEN {0} < {1} THEN {0} ELSE 1 END", amount, _LIMIT)


def weight_faults_sql(source: Relation, weight: str, needed: Sql) -> Sql:
    """The number of rows whose weight is wrong, and of those that lack one where it is not `needed`."""
    amount = source.writer.cast(source.column(weight), "DOUBLE")
    return form(
        "SELECT SUM(CASE WHEN fault = 2 THEN 1 ELSE 0 END) AS wrong, "
        "SUM(CASE WHEN fault = 1 THEN 1 ELSE 0 END) AS lacking FROM (SELECT "
        "CASE WHEN {0} >= 0 AND {0} < {1} THEN 0 WHEN {2} OR {3} THEN 2 ELSE 1 END AS fault "
        "FROM {4} AS src) AS faults",
        amount,
        _LIMIT,
        source.writer.is_number(amount),
        needed,
        source.sql,
    )


def outcome_sql(card: Card, source: Relation, target: str, bad_value: object = None) -> Sql:
    """1 for bad, 0 for good and NULL for no outcome yet, for a target whose values cannot be looked at."""
    writer = source.writer
    text = form("LOWER(TRIM({0}))", writer.cast(source.raw(target), "TEXT"))

    def spelt(*values: str) -> Sql:
        listed = joined(
            form("LOWER({0})", writer.text(v)) if not v.isascii() else writer.text(v.lower()) for v in values
        )
        # A number's text depends on its type: 1, 1.0 or 1.00.
        zeros = [form("{0} LIKE {1}", text, writer.text(f"{v}.0%")) for v in values if v.isdecimal()]
        return joined([form("{0} IN ({1})", text, listed), *zeros], " OR ")

    def any_of(values: Iterable[object]) -> Sql:
        # Python and SQL fold the case of other alphabets differently.
        plain = [plain_value(value) if str(value).isascii() else str(value).strip() for value in values]
        return spelt(*plain, *(SAME_FLAG[each] for each in plain if each in SAME_FLAG))

    if bads := bad_values(bad_value):
        flagged = any(plain_value(value) in SAME_FLAG for value in bads)
        is_bad, is_good = any_of(bads), form("NOT ({0})", spelt(*NO_OUTCOME, *["none"] * flagged))
    else:
        outcomes = trained_outcomes(card, target) or {"1": True, "bad": True, "0": False, "good": False}
        is_bad, is_good = (
            any_of(value for value in outcomes if outcomes[value] is bad) for bad in (True, False)
        )
    return form("CASE WHEN {0} THEN 1 WHEN {1} THEN 0 END", is_bad, is_good)


def with_sample(source: Relation, outcome: Sql | None, weight: str | None) -> Relation:
    return replace(source, outcome=outcome, weight=row_weight(source, weight) if weight else None)
