"""Turning an unrounded model into points, and points into reason baselines."""

import math
from collections.abc import Sequence

from scoresql.card.feature import Feature
from scoresql.card.model import MAX_DECIMALS, MAX_UNITS, Card
from scoresql.card.scale import Scale
from scoresql.errors import CardError, OptionError


def rounded(points: float, decimals: int) -> float:
    """Round halves up, as a person checking the card would."""
    return float(math.floor(points * 10**decimals + 0.5) / 10**decimals)


def scaled_card(
    features: Sequence[Feature], intercept: float, scale: Scale, decimals: int = 0, spread: bool = False
) -> Card:
    """A card whose points are the bins' `log_odds` on `scale`. A bin with no `log_odds` gives no score.

    With `spread`, the rounded base is shared out in whole units, so that no score changes.
    """
    if not isinstance(decimals, int) or not 0 <= decimals <= MAX_DECIMALS:
        raise OptionError(f"Points cannot have {decimals} decimals. Choose from 0 to {MAX_DECIMALS}.")
    if not max(abs(scale.score(intercept)), scale.factor) < MAX_UNITS:
        raise OptionError("The points would be too large to add up exactly. Use a smaller scale.")
    unit = 10**decimals
    base = round(rounded(scale.score(intercept), decimals) * unit)
    share, spare = divmod(base, len(features)) if spread else (0, 0)
    scaled = []
    for position, feature in enumerate(features):
        lift = (share + (position < spare)) / unit
        bins = [
            bin.replace(
                points=None
                if bin.log_odds is None
                else round(rounded(scale.factor * bin.log_odds, decimals) + lift, decimals)
            )
            for bin in feature.bins
        ]
        scaled.append(feature.replace(bins=bins, baseline=None))
    return Card(
        scale=scale,
        decimals=decimals,
        base_points=0 if spread else base / unit,
        intercept=intercept,
        features=tuple(scaled),
    )


def mean_points(feature: Feature, counts: Sequence[float], decimals: int = 9) -> float | None:
    """The feature's rounded mean points over rows that fall into its bins as `counts` says."""
    pairs = [(n, bin.points) for n, bin in zip(counts, feature.bins, strict=True) if bin.points is not None]
    total = math.fsum(n for n, _ in pairs)
    return rounded(math.fsum(n * points for n, points in pairs) / total, decimals) if total else None


def with_mean_baselines(card: Card) -> Card:
    """Measure reasons from each feature's mean points over the bin counts that the card holds."""
    features = [
        feature.replace(baseline=mean_points(feature, feature.counts, card.decimals))
        for feature in card.features
    ]
    return card.replace(features=features, reasons=card.reasons.replace(baseline="mean", cutoff=None))


def with_max_baselines(card: Card) -> Card:
    """Measure reasons from each feature's highest points."""
    features = [
        feature.replace(
            baseline=max((b.points for b in feature.live_bins if b.points is not None), default=0)
        )
        for feature in card.features
    ]
    return card.replace(features=features, reasons=card.reasons.replace(baseline="max", cutoff=None))


def unrounded(card: Card) -> tuple[float, list[Feature]]:
    """The intercept, and the features with `log_odds` on every bin that has points.

    Where the card has no unrounded model, or its points were edited since, the points themselves stand in.
    """
    scale = card.scale
    if scale is None:
        raise CardError(
            "The card has no scale, so its points stand for no odds. Import it again with its scale."
        )
    if card.intercept is not None and follows_log_odds(card):
        return card.intercept, list(card.features)
    features = []
    for feature in card.features:
        bins = [
            b.replace(log_odds=None if b.points is None else b.points / scale.factor) for b in feature.bins
        ]
        features.append(feature.replace(bins=bins))
    return scale.log_odds(card.base_points), features


def follows_log_odds(card: Card) -> bool:
    """Whether the points of a card with no segments are its unrounded model, rounded."""
    if card.intercept is None or card.scale is None:
        return False
    again = (scaled_card(card.features, card.intercept, card.scale, card.decimals, s) for s in (False, True))
    return _all_points(card) in map(_all_points, again)


def _all_points(card: Card) -> list[float | None]:
    return [card.base_points, *(bin.points for feature in card.features for bin in feature.bins)]
