"""What differs between two cards, in sentences."""

from collections.abc import Iterator

from scoresql.card.base import number_text
from scoresql.card.feature import Bin, Feature
from scoresql.card.model import Card


def card_changes(old: Card, new: Card) -> list[str]:
    """Everything that can change an output. The list is empty just when the fingerprints are equal."""
    changes = [
        *_differing("Scale", _scale(old), _scale(new)),
        *_differing("Decimals", old.decimals, new.decimals),
    ]
    changes += _differing("Base points", _points(old.base_points), _points(new.base_points))
    bases = [{each.name: _points(each.base_points) for each in card.segments} for card in (old, new)]
    for name in (name for name in bases[0] if name in bases[1]):
        changes += _differing(f"Base points of {name}", bases[0][name], bases[1][name])
    before, after = ({feature.title: feature for feature in card.features} for card in (old, new))
    changes += [f"{name}: dropped" for name in before if name not in after]
    for name, feature in after.items():
        if name in before:
            changes += [f"{name}: {change}" for change in _feature_changes(before[name], feature)]
        else:
            changes.append(f"{name}: added, with {_bins(feature, feature.live_bins)}")
    if [name for name in before if name in after] != [name for name in after if name in before]:
        changes.append("The features are in another order, which breaks ties between reasons")
    terms = definitions(old), definitions(new)
    for subject in terms[0] | terms[1]:
        changes += _differing(subject, *(each.get(subject, "none") for each in terms))
    for name in (name for name in old.inputs if name in new.inputs):
        changes += _differing(f"Type of {name}", old.inputs[name].type, new.inputs[name].type)
    for code in old.reasons.wording | new.reasons.wording:
        changes += _differing(
            f"Wording of {code}", *(repr(card.reasons.wording.get(code)) for card in (old, new))
        )
    if not changes and old.fingerprint != new.fingerprint:
        changes.append("The bins, values, rules or outputs are listed in another order")
    return changes


def definitions(card: Card) -> dict[str, str]:
    """The terms of each derived feature, segment, band, rule and output, in the order in which they apply."""
    policy = card.policy
    return {
        **{f"Derived feature {name}": text for name, text in card.derived.items()},
        **{f"Segment {segment.name}": segment.terms for segment in card.segments},
        **{f"Band {band.name}": band.terms for band in card.bands},
        **{f"Rule {rule.name}": rule.terms for rule in (policy.rules if policy else ())},
        **{f"Output {name}": text for name, text in (policy.outputs if policy else {}).items()},
    }


def _differing(subject: str, old: object, new: object) -> list[str]:
    return [] if old == new else [f"{subject}: {old} -> {new}"]


def _points(points: float | None) -> str:
    return "none" if points is None else number_text(points)


def _scale(card: Card) -> str:
    if not card.scale:
        return "none"
    return f"{card.scale.points:.10g} points at {card.scale.odds:.10g}:1, PDO {card.scale.pdo:.10g}"


def _bins(feature: Feature, bins: tuple[Bin, ...] | list[Bin]) -> str:
    return "; ".join(f"{feature.label(bin)} = {_points(bin.points)}" for bin in bins) or "none"


def _feature_changes(old: Feature, new: Feature) -> Iterator[str]:
    yield from _differing("type", old.type, new.type)
    yield from _differing("matching of text", old.match, new.match)

    def by_content(feature: Feature) -> dict[object, Bin]:
        side = {"range": feature.closed}
        return {(b.kind, side.get(b.kind), b.lower, b.upper, frozenset(b.values)): b for b in feature.bins}

    before, after = by_content(old), by_content(new)
    gone = [bin for key, bin in before.items() if key not in after]
    added = [bin for key, bin in after.items() if key not in before]
    if gone or added:
        yield f"bins {_bins(old, gone)} -> {_bins(new, added)}"
    for key, bin in after.items():
        if key in before:
            yield from _differing(
                f"points of {new.label(bin)}", _points(before[key].points), _points(bin.points)
            )
            yield from _differing(f"reason of {new.label(bin)}", before[key].reason, bin.reason)
    yield from _differing("reason", old.reason or old.name, new.reason or new.name)
    yield from _differing("reason baseline", _points(old.baseline), _points(new.baseline))
