"""The query that holds scores already stored in a table against those that the card gives."""

from collections.abc import Sequence

from scoresql.card import Card
from scoresql.codegen.cases import Selected
from scoresql.codegen.packs import Packs
from scoresql.codegen.periods import Grouping
from scoresql.codegen.relation import Relation
from scoresql.codegen.writer import Sql, form, render

# A score stored as a 32-bit float is within this share of the true one.
_FLOAT32_ERROR = 1e-7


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
