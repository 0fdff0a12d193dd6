"""A trained card as a complete spec, to edit and train from."""

from collections.abc import Iterable, Sequence
from typing import Any

from scoresql.card import Card, Feature
from scoresql.training.binned import Binned
from scoresql.training.spec import Spec


def complete_spec(
    spec: Spec, card: Card, features: Sequence[Binned], dropped: Iterable[str]
) -> dict[str, Any]:
    """Every setting, with the card's bins fixed, its features forced in and all other columns out."""
    content = spec.model_dump(mode="json", exclude_none=True, exclude={"features"})
    given = {
        name: rules.model_dump(mode="json", exclude_unset=True, exclude_none=True)
        for name, rules in spec.features.items()
    }
    sections = {}
    for feature, binned in zip(card.features, features, strict=True):
        fixed = {"use": True, **_fixed_bins(feature, binned)}
        sections[feature.name] = fixed | given.get(feature.name, {}) | fixed
    for name in dropped:
        if name not in spec.roles and name not in spec.exclude:
            sections[name] = given.get(name, {}) | {"use": False}
    tidy: dict[str, Any] = _tidy(content | {"features": sections})
    return tidy


def _fixed_bins(feature: Feature, binned: Binned) -> dict[str, Any]:
    if feature.ranges:
        direction = (
            {} if binned.direction == "free" and binned.fine.rules.fixed else {"direction": binned.direction}
        )
        return {"type": "numeric", "cuts": list(feature.cuts), **direction}
    groups = [list(bin.values) for bin in feature.bins if bin.kind == "category"]
    credibility = {"credibility": binned.credibility} if binned.credibility < 1 else {}
    return {"type": "categorical", "groups": groups, **credibility} if groups else {}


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
