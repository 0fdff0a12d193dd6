"""Telling whether a card's bins and points are still those that its training record describes."""

import hashlib
import json
from typing import Any

from scoresql.card.model import Card
from scoresql.card.points import follows_log_odds, rounded
from scoresql.card.record import Recalibration

RECALIBRATED = "Recalibrated after training"
"""How the notice of a recalibration starts. A card of format 1 has no other record of one."""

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
    if not (record := card.training):
        return False
    if record.points_fingerprint:
        return record.points_fingerprint != points_fingerprint(card)
    # Format 1 has no hash, but its trained points were always the bins' log-odds, rounded.
    return record.has_whole_spec and card.intercept is not None and not follows_log_odds(card)


def was_recalibrated(card: Card) -> bool:
    return bool(card.training and any(each.startswith(RECALIBRATED) for each in card.training.notices))


def rescaled_record(old: Card, new: Card, recalibration: Recalibration | None = None) -> Card:
    """`new`, which is `old` on another scale or level, with a record of that and of its overrides there."""
    if new.training and recalibration:
        done = (*new.training.recalibrations, recalibration)
        new = new.replace(training=new.training.replace(recalibrations=done))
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
