"""A sample's outcomes and weights as SQL."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from scoresql.codegen.relation import Relation
from scoresql.codegen.writer import Sql, Writer, form, joined
from scoresql.sample.definition import MAX_WEIGHT, NO_OUTCOME, Definition, plain_value
from scoresql.support.cells import FLAGS, MISSING_WORDS

_VALID_WEIGHT = f"$weight >= 0 AND $weight < {MAX_WEIGHT:.0e}".replace("+", "")


def with_sample(
    source: Relation,
    definition: Definition,
    outcomes: Mapping[str, bool] | None = None,
    class_weights: tuple[float, float] | None = None,
) -> Relation:
    """`source` with each row's outcome and weight.

    `outcomes` says whether each text of the target is bad, once the data has been checked. Without it, as in
    printed SQL, a row whose target or weight a check would refuse is never counted.
    """
    writer, outcome, weight = source.writer, None, None
    if definition.target:
        text = target_text(source, definition.target)
        outcome = (
            _unchecked(source, definition, text) if outcomes is None else _checked(writer, outcomes, text)
        )
    if definition.weight:
        valid, is_number = weight_tests(source, definition.weight)
        amount = writer.cast(source.column(definition.weight), "DOUBLE")
        # A row with no weight, as a reject may be, counts once.
        weight = form("CASE WHEN {0} THEN {1} WHEN {2} THEN 0 ELSE 1 END", valid, amount, is_number)
        if outcome and outcomes is None:
            outcome = form("CASE WHEN {0} THEN {1} END", valid, outcome)
    if outcome and class_weights:
        factor = form(
            "CASE {0} WHEN 0 THEN {1} WHEN 1 THEN {2} ELSE 1 END", outcome, *map(writer.double, class_weights)
        )
        weight = form("{0} * {1}", weight, factor) if weight else factor
    return replace(source, outcome=outcome, weight=weight)


def pending_test(
    source: Relation, definition: Definition, accepted: str | None, others: Iterable[str | None]
) -> Sql | None:
    """Whether a row with no outcome was accepted: a column says so, or its target is one of `others`."""
    writer = source.writer
    if accepted:
        cell = writer.transpiled("LOWER(TRIM($text))", text=target_text(source, accepted))
        texts = [text for text, flag in FLAGS.items() if flag]
    else:
        cell = target_text(source, str(definition.target))
        texts = sorted(text for text in others if text and plain_value(text) not in MISSING_WORDS)
    return form("{0} IN ({1})", cell, joined(map(writer.text, texts))) if texts else None


def target_text(source: Relation, target: str) -> Sql:
    return source.writer.cast(source.raw(target), "TEXT")


def weight_tests(source: Relation, weight: str) -> tuple[Sql, Sql]:
    """Whether a row's weight is valid, and whether it has one at all."""
    amount = source.writer.cast(source.column(weight), "DOUBLE")
    return source.writer.transpiled(_VALID_WEIGHT, weight=amount), source.writer.is_number(amount)


def _checked(writer: Writer, outcomes: Mapping[str, bool], text: Sql) -> Sql:
    arms = [form("WHEN {0} THEN {1}", writer.text(value), int(bad)) for value, bad in outcomes.items()]
    return form("CASE {0} {1} END", text, joined(arms, " ")) if arms else writer.cast(Sql("NULL"), "INT")


def _unchecked(source: Relation, definition: Definition, text: Sql) -> Sql:
    writer, classes = source.writer, definition.classes
    text = writer.transpiled("LOWER(TRIM($text))", text=text)

    def any_of(values: Iterable[str]) -> Sql:
        # Python and SQL fold the case of other alphabets differently.
        plain = dict.fromkeys(plain_value(value) if value.isascii() else value for value in values)
        listed = (writer.text(v) if v.isascii() else form("LOWER({0})", writer.text(v)) for v in plain)
        # A whole number's text depends on its type: 1, 1.0 or 1.00, but never 1.05.
        zeros = [
            writer.transpiled(
                "($text LIKE $start AND REPLACE($text, '0', '') = $digits)",
                text=text,
                start=writer.text(f"{value}.%"),
                digits=writer.text(f"{value}.".replace("0", "")),
            )
            for value in plain
            if value.isdecimal()
        ]
        return joined([form("{0} IN ({1})", text, joined(listed)), *zeros], " OR ")

    is_bad, goods = any_of(classes.bads), classes.goods
    arms = [form("WHEN {0} THEN 1", is_bad), *([form("WHEN {0} THEN 0", any_of(goods))] if goods else [])]
    if classes.others == "good if alone":
        is_other = form("NOT ({0} OR {1})", is_bad, any_of([*NO_OUTCOME, *["none"] * bool(goods)]))
        others = "SELECT COUNT(DISTINCT $text) FROM $rows AS src WHERE $is_other"
        count = writer.transpiled(others, text=text, rows=source.sql, is_other=is_other)
        arms.append(form("WHEN {0} AND ({1}) = 1 THEN 0", is_other, count))
    return form("CASE {0} END", joined(arms, " "))
