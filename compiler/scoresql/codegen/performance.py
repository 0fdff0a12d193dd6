"""The queries that hold scores against outcomes, or against the scores that a table has stored."""

from collections.abc import Sequence

from scoresql.card import Card
from scoresql.codegen.banding import rising_bands
from scoresql.codegen.constants import constants_sql
from scoresql.codegen.packs import Packs
from scoresql.codegen.periods import Grouping
from scoresql.codegen.points import pd_sql
from scoresql.codegen.relation import Relation
from scoresql.codegen.steps import Selected
from scoresql.codegen.writer import Sql, form, render

# A score stored as a 32-bit float is within this share of the true one.
_FLOAT32_ERROR = 1e-7


def separation_sql(card: Card, source: Relation, grouping: Grouping) -> Sql:
    """One SELECT that gives each group's bad rate, AUC, Gini and KS."""
    return _render("separation", Packs(card, source.writer), source, grouping)


def bands_sql(card: Card, source: Relation, grouping: Grouping) -> Sql:
    """One SELECT that gives each group's predicted and observed bad rate by band, or else by decile."""
    cuts, names = rising_bands(card)
    writer, packs = source.writer, Packs(card, source.writer)
    table = constants_sql(
        [{"band_number": n, "band_name": writer.text(name)} for n, name in enumerate(names)], writer
    )
    arms = packs.rank_arms(Sql("tally"), cuts)
    return _render("bands", packs, source, grouping, band_table=table, band_arms=arms)


def _render(template: str, packs: Packs, source: Relation, grouping: Grouping, **more: object) -> Sql:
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
        steps=packs.steps(source, [*keys, *source.sample_columns]),
        packs=packs,
        keys=[key.name for key in keys],
        outputs=grouping.outputs(writer),
        weighted=bool(source.weight),
        pd=pd,
        **more,
    )


def stored_sql(
    card: Card,
    source: Relation,
    grouping: Grouping,
    column: str,
    scores: Relation | None = None,
    key: Sequence[str] = (),
) -> Sql:
    """`column` is in `source`, or else in the table `scores`, whose rows the `key` columns match."""
    writer, packs, groups = source.writer, Packs(card, source.writer), grouping.columns(source)
    stored = Selected(writer.cast((scores or source).column(column), "DOUBLE"), Sql("stored_score"))

    def keys(relation: Relation) -> list[Selected]:
        return [Selected(relation.column(name), form("key_{0}", n)) for n, name in enumerate(key, 1)]

    reach = max(abs(packs.lowest), abs(packs.lowest + packs.span), 1)
    return render(
        "stored",
        fingerprint=Sql(card.fingerprint),
        writer=writer,
        source=source,
        steps=packs.steps(source, [*groups, *(keys(source) if scores else [stored])]),
        packs=packs,
        scores=scores,
        stored=stored,
        has_score=writer.is_number(stored.name),
        join=keys(scores) if scores else [],
        keys=[each.name for each in groups],
        outputs=grouping.outputs(writer),
        unit=10**card.decimals,
        tolerance=writer.double(min(0.25, reach * _FLOAT32_ERROR)),
    )
