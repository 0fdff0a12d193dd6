"""A trained card as a complete spec, to edit and train from."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import tomlkit

from scoresql.card import Card, Feature
from scoresql.card.arguments import takes_card
from scoresql.card.record import Override, Training
from scoresql.errors import CardError
from scoresql.support.names import printable

if TYPE_CHECKING:
    # Writing a card's spec need not wait for NumPy and SciPy.
    from scoresql.training.binning.coarse import CoarseClassing
    from scoresql.training.measures import Scored
    from scoresql.training.spec import FeatureSpec, SegmentSpec, Spec


@takes_card
def to_spec(card: Card) -> str:
    """The TOML text of a spec that trains this card again from the same data. Edit it to change the card."""
    if not card.training or not card.training.has_whole_spec:
        raise CardError("The card was not trained by scoresql, so it has no spec. Write one, and train.")
    content: dict[str, Any] = dict(card.training.spec)
    for key in content.keys() & {"exclusions", "derived"}:
        content[key] = {name: _expression(text) for name, text in content[key].items()}
    segments = content.pop("segments", ())
    text = tomlkit.dumps(_with_features(tomlkit.document(), content, card.training))
    for settings, segment in zip(segments, card.segments, strict=False):
        tables = tomlkit.aot()
        tables.append(_with_features(tomlkit.table(), settings, segment.training))
        text += "\n" + tomlkit.dumps({"segments": tables})
    return text


def _expression(text: str) -> Any:
    # TOML drops a line break that opens a string, and may change a carriage return.
    return tomlkit.string(text, multiline="\n" in text and text == text.strip() and "\r" not in text)


def _with_features(table: Any, settings: dict[str, Any], record: Training | None) -> Any:
    """`table` with the settings, in which a comment says why each dropped column is out."""
    dropped = {each.name: each.dropped for each in record.candidates} if record else {}
    features = tomlkit.table(is_super_table=True)
    for name, own in settings["features"].items():
        section = tomlkit.item(own)
        if "groups" in own:
            section["groups"].multiline(True)
        if own.get("use") is False and (reason := dropped.get(name)):
            section.value.item("use").comment(printable(reason))
        features[name] = section
    table.update(settings | {"features": features})
    return table


def sample_settings(spec: "Spec") -> dict[str, Any]:
    """Those that say what a row's outcome and weight are."""
    keys = {"target", "bad_value", "good_value", "weight", "rejects"}
    settings: dict[str, Any] = _tidy(spec.model_dump(mode="json", include=keys, exclude_none=True))
    return settings


def complete_spec(
    spec: "Spec", parts: Sequence["Scored"], derived: dict[str, str], overrides: Sequence[Override]
) -> dict[str, Any]:
    """Every setting, with the card's bins fixed, its features forced in and all other columns out.

    Crosses and suggested ratios become ordinary derived features, which `derived` holds with the rest.
    """
    content = spec.model_dump(mode="json", exclude_none=True, exclude={"features", "segments", "overrides"})
    content["derived"], content["selection"]["suggest_ratios"] = derived, False
    content = {key: value for key, value in content.items() if value != {}}
    if spec.weight:
        # With fewer columns read, the weights could be taken differently.
        are_counts = parts[0].developed.sample.weights_are_counts
        content["sample"]["weights"] = "counts" if are_counts else "relative"
    own = [segment.features for segment in spec.segments] or [spec.features]
    sections = [_sections(*each, derived) for each in zip(own, spec.parts, parts, strict=True)]
    content["features"] = sections[0]
    if spec.segments:
        content["features"] = {name: given for name, given in _given(spec.features).items() if given}
        content["segments"] = [_segment(*each) for each in zip(spec.segments, sections, strict=True)]
    if overrides:
        content["overrides"] = [each.setting for each in overrides]
    tidy: dict[str, Any] = _tidy(content)
    return tidy


def _segment(segment: "SegmentSpec", sections: dict[str, Any]) -> dict[str, Any]:
    given = segment.model_dump(mode="json", exclude_unset=True, exclude_none=True, exclude={"features"})
    given.get("selection", {}).pop("suggest_ratios", None)
    return {key: value for key, value in given.items() if value or key == "include"} | {"features": sections}


def _given(features: Mapping[str, "FeatureSpec"]) -> dict[str, dict[str, Any]]:
    return {
        name: rules.model_dump(mode="json", exclude_unset=True, exclude_none=True, exclude={"cross"})
        for name, rules in features.items()
    }


def _sections(
    features: Mapping[str, "FeatureSpec"], spec: "Spec", part: "Scored", derived: Iterable[str]
) -> dict[str, Any]:
    """One part's sections: those that were given as `features`, completed from its card."""
    given, sections = _given(features), {}
    for feature, classing in zip(part.card.features, part.developed.model.features, strict=True):
        rules, fixed = classing.fine.rules, {"use": True, **_fixed_bins(feature, classing)}
        section = sections[feature.name] = fixed | given.get(feature.name, {}) | fixed
        section.pop("automatic", None)
        if fixed.keys() & {"cuts", "groups"} and not rules.is_by_hand:
            section["automatic"] = type(rules)(cuts=fixed.get("cuts"), groups=fixed.get("groups")).checksum
    for name in (*part.developed.dropped, *derived):
        if name not in sections and name not in spec.roles and not spec.left_out(name):
            sections[name] = given.get(name, {}) | {"use": False}
    return sections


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
