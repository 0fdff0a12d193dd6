"""The query that lists the commonest values that training never met."""

from scoresql.card import Card
from scoresql.codegen.cases import Selected
from scoresql.codegen.relation import Relation
from scoresql.codegen.steps import Case, total
from scoresql.codegen.writer import Aliases, Sql, render


def unseen_sql(card: Card, source: Relation, most: int) -> Sql:
    """Rows of (feature's position, value as text, its rows, all the feature's unseen rows)."""
    aliases = Aliases(source.writer)
    positions = [position for position, feature in enumerate(card.features) if feature.can_be_unseen]
    inputs = source.inputs([card.features[position] for position in positions], aliases)
    flags = [Case(each.unseen_arms(), aliases.new(f"unseen_{n}")) for n, each in enumerate(inputs)]
    # As the source writes it, a 32-bit 0.7 is 0.7 and a flag keeps its own spelling.
    raw = [
        Selected(source.column(each.feature.name), aliases.new(f"raw_{n}")) for n, each in enumerate(inputs)
    ]
    texts = [
        Selected(source.writer.collated(each.name), aliases.new(f"text_{n}")) for n, each in enumerate(raw)
    ]
    return render(
        "unseen",
        source=source,
        inputs=[*raw, *(column for each in inputs for column in each.columns)],
        values=[each.name for each in raw],
        flags=flags,
        texts=texts,
        positions=positions,
        any_unseen=total([flag.name for flag in flags]),
        most=most,
    )
