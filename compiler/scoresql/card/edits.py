"""Telling whether a card's bins and points are still those that its training record describes."""

import hashlib
import json
from typing import Any

from scoresql.card.model import Card

# What decides a score or a PD. Bands, rules, reasons and counts may change after training.
_TRAINED_CONTENT: Any = {
    **dict.fromkeys(["scale", "decimals", "base_points", "derived"], True),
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
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def was_edited(card: Card) -> bool:
    """Whether the bins or points were changed after training. False if the record cannot tell."""
    trained = card.training and card.training.points_fingerprint
    return bool(trained) and trained != points_fingerprint(card)


def as_trained(card: Card) -> Card:
    """A copy whose training record vouches for the bins and points that it now has."""
    record = card.training and card.training.replace(points_fingerprint=points_fingerprint(card))
    return card.replace(training=record)
