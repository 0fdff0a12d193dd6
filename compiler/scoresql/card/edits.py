"""Telling whether a card's bins and points are still those that its training record describes."""

import hashlib
import json
from typing import Any

from scoresql.card.model import Card
from scoresql.card.points import rounded

# What decides a score or a PD. Bands, rules, reasons and counts may change after training.
_TRAINED_CONTENT: Any = {
    **dict.fromkeys(["scale", "decimals", "base_points"], True),
    "segments": {"__all__": {"name", "when", "base_points"}},
    "features": {
        "__all__": {
            **dict.fromkeys(["name", "segment", "type", "closed", "match"], True),
            "bins": {"__all__": {"kind", "lower", "upper", "values", "points"}},
        }
    },
}


def points_fingerprint(card: Card) -> str:
    """A hash of all that decides a score. Unlike `card.fingerprint`, no policy or baseline changes it."""
    content = card.model_dump(mode="json", include=_TRAINED_CONTENT, exclude_defaults=True)
    if derived := card.formulas.for_score.derived:
        content["derived"] = {name: card.derived[name] for name in derived}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def was_edited(card: Card) -> bool:
    """Whether the bins or points were changed after training. False if the record cannot tell."""
    trained = card.training and card.training.points_fingerprint
    return bool(trained) and trained != points_fingerprint(card)


def rescaled_record(old: Card, new: Card) -> Card:
    """`new`, which is `old` on another scale, with its overrides and points recorded on that scale."""
    record = new.training
    if not (record and record.points_fingerprint and old.scale and new.scale) or was_edited(old):
        return new
    features = {(feature.segment, feature.name): feature for feature in new.features}
    stretch, overrides = new.scale.pdo / old.scale.pdo, []
    for each in record.overrides:
        feature = features[each.segment, each.feature]
        after = feature.bins[feature.find_bin(each.bin)].points or 0
        gap = None if each.before is None else stretch * (each.before - each.after)
        before = None if gap is None else rounded(after + gap, new.decimals)
        overrides.append(each.replace(before=before, after=after))
    spec = record.spec | ({"overrides": [each.setting for each in overrides]} if overrides else {})
    record = record.replace(overrides=overrides, spec=spec, points_fingerprint=points_fingerprint(new))
    return new.replace(training=record)
