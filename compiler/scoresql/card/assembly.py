"""Making a card that has expressions or segments, with just the inputs that those need."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from scoresql.card.expressions.scope import ANY_TYPE, Scope
from scoresql.card.expressions.tree import ExpressionError, Type
from scoresql.card.formulas import Formulas, Input, check_formulas
from scoresql.card.model import Card
from scoresql.errors import OptionError
from scoresql.support.cells import Percent

# A flag can also be read as a number, and text as a date, but these pairs must not be mixed up.
_DOUBTS: dict[Type, tuple[Type, ...]] = {"number": ("text", "date"), "text": ("boolean",)}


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
    known = {**columns}
    for feature in (each for each in features if each.name not in derived):
        known[feature.name] = ["boolean", "text"] if feature.lists_flags else [feature.type]
    known |= {name: [each.type] for name, each in card.inputs.items()}
    binned = [feature.name for feature in features if feature.name in derived]

    def checked(types: Mapping[str, Sequence[Type]]) -> Formulas:
        scope = Scope(types, derived, is_open, remedy)
        return check_formulas(scope, binned, fields["segments"], fields["policy"], bool(fields["scale"]))

    formulas = checked(known)
    scope, reads = formulas.scope, formulas.for_decision
    for name in (name for name in reads.columns if tuple(known.get(name, ANY_TYPE)) == ANY_TYPE):
        for other in _DOUBTS.get(scope.type_of(name), ()):
            with suppress(ExpressionError):
                checked(known | {name: [other]})
                raise OptionError(
                    f"The card does not know what {name!r} holds, and its uses do not show it. Give data "
                    'that has it, or declare it under [inputs] as "number", "text", "boolean" or "date".'
                )
    fields["derived"] = {name: derived[name] for name in reads.derived}
    fields["inputs"] = {
        name: card.inputs.get(name) or Input(type=scope.type_of(name), percent=(percentages or {}).get(name))
        for name in reads.columns
    }
    return Card(**fields)
