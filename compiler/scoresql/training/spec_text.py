"""A card's spec as TOML."""

from typing import Any

import tomlkit

from scoresql.card import Card
from scoresql.card.arguments import takes_card
from scoresql.errors import CardError
from scoresql.support.names import printable


@takes_card
def to_spec(card: Card) -> str:
    """The TOML text of a spec that trains this card again from the same data. Edit it to change the card."""
    if not card.training or not card.training.spec:
        raise CardError("The card was not trained by scoresql, so it has no spec. Write one, and train.")
    content: dict[str, Any] = dict(card.training.spec)
    sections = content.pop("features", {})
    dropped = {each.name: each.dropped for each in card.training.candidates}
    features = tomlkit.table(is_super_table=True)
    for name, settings in sections.items():
        section = tomlkit.item(settings)
        if "groups" in settings:
            section["groups"].multiline(True)
        if reason := dropped.get(name):
            section.value.item("use").comment(printable(reason))
        features[name] = section
    document = tomlkit.document()
    document.update(content | {"features": features})
    return tomlkit.dumps(document)
