"""The query that turns data into WOE columns."""

from collections.abc import Sequence

from scoresql.card import Card
from scoresql.card.arguments import woe_columns
from scoresql.codegen.cases import Selected
from scoresql.codegen.relation import Relation
from scoresql.codegen.steps import Case
from scoresql.codegen.writer import Aliases, Sql, render


def woe_columns_sql(card: Card, source: Relation, keep: Sequence[str]) -> Sql:
    writer = source.writer
    aliases = Aliases(writer, reserved=woe_columns(card))
    inputs = source.inputs(card.features, aliases)
    kept = [Selected(source.raw(name), aliases.new(f"kept_{n}")) for n, name in enumerate(keep, 1)]
    results: list[Selected | Case] = [
        Selected(c.name, writer.output(name)) for c, name in zip(kept, keep, strict=True)
    ]
    for each, name in zip(inputs, woe_columns(card), strict=True):
        results.append(
            Case(each.arms([writer.double(bin.woe or 0) for bin in each.feature.bins]), writer.output(name))
        )
    return render(
        "woe",
        fingerprint=Sql(card.fingerprint),
        card=card,
        source=source,
        inputs=[*kept, *(column for each in inputs for column in each.columns)],
        results=results,
    )
