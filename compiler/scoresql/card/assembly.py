"""Making a card that has expressions or segments, with just the inputs that those need."""

from collections.abc import Mapping, Sequence
from typing import Any

from scoresql.card.expressions.scope import Scope
from scoresql.card.expressions.tree import Type
from scoresql.card.formulas import Input, check_formulas
from scoresql.card.model import Card
from scoresql.support.cells import Percent


def with_expressions(
    card: Card,
    columns: Mapping[str, Sequence[Type]],
    *,
    percentages: Mapping[str, Percent | None] | None = None,
    is_open: bool = False,
    remedy: str = "",
    **changes: Any,
) -> Card:
    """The card with `changes`, which may set `derived`, `segments`, `policy` or any other field.

    Expressions may read `columns`, which are as for `Scope`, besides those that the card reads already. Only
    the inputs and derived features that scoring needs are kept. A wrong expression is an `ExpressionError`.
    """
    fields = {name: getattr(card, name) for name in Card.model_fields} | changes
    derived, features = fields["derived"], fields["features"]
    known = {**columns, **{name: [each.type] for name, each in card.inputs.items()}}
    known |= {feature.name: [feature.type] for feature in features if feature.name not in derived}
    scope = Scope(known, derived, is_open, remedy)
    binned = [feature.name for feature in features if feature.name in derived]
    reads = check_formulas(
        scope, binned, fields["segments"], fields["policy"], bool(fields["scale"])
    ).for_decision
    fields["derived"] = {name: derived[name] for name in reads.derived}
    fields["inputs"] = {
        name: card.inputs.get(name) or Input(type=scope.type_of(name), percent=(percentages or {}).get(name))
        for name in reads.columns
    }
    return Card(**fields)
