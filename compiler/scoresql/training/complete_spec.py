"""A trained card as a complete spec, to edit and train from."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import tomlkit

from scoresql.card import Card, Feature
from scoresql.card.arguments import takes_card
from scoresql.errors import CardError
from scoresql.support.names import printable

if TYPE_CHECKING:
    # Writing a card's spec need not wait for NumPy and SciPy.
    from scoresql.training.binning.coarse import CoarseClassing
    from scoresql.training.spec import Spec


@takes_card
def to_spec(card: Card) -> str:
    """The TOML text of a spec that trains this card again from the same data. Edit it to change the card."""
    if not card.training or not card.training.has_whole_spec:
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


def complete_spec(
    spec: "Spec", card: Card, features: Sequence["CoarseClassing"], dropped: Iterable[str]
) -> dict[str, Any]:
    """Every setting, with the card's bins fixed, its features forced in and all other columns out."""
    content = spec.model_dump(mode="json", exclude_none=True, exclude={"features"})
    given = {
        name: rules.model_dump(mode="json", exclude_unset=True, exclude_none=True)
        for name, rules in spec.features.items()
    }
    sections = {}
    for feature, classing in zip(card.features, features, strict=True):
        fixed = {"use": True, **_fixed_bins(feature, classing)}
        sections[feature.name] = fixed | given.get(feature.name, {}) | fixed
    for name in dropped:
        if name not in spec.roles and name not in spec.exclude:
            sections[name] = given.get(name, {}) | {"use": False}
    tidy: dict[str, Any] = _tidy(content | {"features": sections})
    return tidy


def _fixed_bins(feature: Feature, classing: "CoarseClassing") -> dict[str, Any]:
    if feature.ranges:
        unstated = classing.direction == "free" and classing.fine.rules.fixed
        direction = {} if unstated else {"direction": classing.direction}
        return {"type": "numeric", "cuts": list(feature.cuts), **direction}
    groups = [list(bin.values) for bin in feature.bins if bin.kind == "category"]
    credibility = {"credibility": classing.credibility} if classing.credibility < 1 else {}
    other = {"other": True} if feature.other_index != feature.unseen_index else {}
    return {"type": "categorical", "groups": groups, **other, **credibility} if groups else {}


def _tidy(node: Any) -> Any:
    """Whole numbers as a person would type them, and as the card's file gives them back."""
    if isinstance(node, dict):
        tidy = {key: _tidy(value) for key, value in node.items()}
        if isinstance(tidy.get("special"), list):
            tidy["special"] = [group[0] if len(group) == 1 else group for group in tidy["special"]]
        return tidy
    if isinstance(node, list):
        return [_tidy(item) for item in node]
    return int(node) if isinstance(node, float) and node.is_integer() and abs(node) < 2**53 else node
