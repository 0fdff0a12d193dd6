"""The queries that hold scores against outcomes: AUC, Gini and KS, and the bad rate in each band."""

from collections.abc import Iterable

from scoresql.card import Card
from scoresql.codegen.cases import Selected
from scoresql.codegen.constants import constants_sql
from scoresql.codegen.packs import Packs, score_feature
from scoresql.codegen.periods import Grouping
from scoresql.codegen.points import pd_sql
from scoresql.codegen.relation import Relation
from scoresql.codegen.weights import weight_columns
from scoresql.codegen.writer import Sql, form, joined, render
from scoresql.errors import CardError
from scoresql.targets import NO_OUTCOME, SAME_FLAG, bad_values, plain_value, trained_outcomes


def separation_sql(
    card: Card, source: Relation, grouping: Grouping, bad: Sql, weight: str | None = None
) -> Sql:
    """One SELECT that gives each group's bad rate, AUC, Gini and KS. `bad` is 1, 0 or NULL for no outcome."""
    return _render("separation", Packs(card, source.writer), source, grouping, bad, weight)


def bands_sql(card: Card, source: Relation, grouping: Grouping, bad: Sql, weight: str | None = None) -> Sql:
    """One SELECT that gives each group's predicted and observed bad rate by band, or else by decile."""
    if card.policy:
        cuts = [band.lower for band in reversed(card.policy.bands) if band.lower is not None]
        names = [band.name for band in reversed(card.policy.bands)]
    elif card.score_baseline:
        deciles = score_feature(card)
        cuts, names = list(deciles.cuts), [deciles.label(bin) for bin in deciles.ranges]
    else:
        raise CardError(
            "The card has neither bands nor score deciles. Give it bands with `scoresql policy`, "
            "or deciles with `scoresql baseline`."
        )
    writer, packs = source.writer, Packs(card, source.writer)
    table = constants_sql(
        [{"band_number": n, "band_name": writer.text(name)} for n, name in enumerate(names)], writer
    )
    arms = packs.rank_arms(Sql("tally"), cuts)
    return _render("bands", packs, source, grouping, bad, weight, band_table=table, band_arms=arms)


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


def _render(
    template: str,
    packs: Packs,
    source: Relation,
    grouping: Grouping,
    bad: Sql,
    weight: str | None,
    **more: object,
) -> Sql:
    card, writer, keys = packs.card, source.writer, grouping.columns(source)
    pd = None
    if card.scale:
        score = form("{0} / {1}", writer.cast(packs.units(Sql("tally")), "DOUBLE"), 10**card.decimals)
        pd = pd_sql(card.scale, score, writer)
    return render(
        template,
        fingerprint=Sql(card.fingerprint),
        writer=writer,
        source=source,
        steps=packs.steps(source, [*keys, Selected(bad, Sql("is_bad")), *weight_columns(source, weight)]),
        packs=packs,
        keys=[key.name for key in keys],
        outputs=grouping.outputs(writer),
        weighted=bool(weight),
        pd=pd,
        **more,
    )
