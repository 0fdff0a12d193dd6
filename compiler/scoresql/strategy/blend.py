"""Averaging several cards into one ordinary card."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from pydantic import ValidationError

from scoresql.card import Bin, Card, Feature, Reasons, Scale, Value
from scoresql.card.arguments import check_card, check_plain
from scoresql.card.base import value_text
from scoresql.card.points import rounded, scaled_card, unrounded
from scoresql.card.record import Training
from scoresql.card.settings import wrong_settings
from scoresql.data.options import Data, Db, ReadOptions
from scoresql.errors import CardError, OptionError, listing
from scoresql.sample.inference import blended_calibrations
from scoresql.scoring.bins import number_indexes
from scoresql.strategy.baseline import set_baseline
from scoresql.support.cells import are_flags, normalised
from scoresql.support.columns import Floats
from scoresql.support.progress import inform

_SAMPLE_SETTINGS = ("weight", "good_value", "rejects")
_Part = tuple[Feature, float]
"""A feature with its `log_odds`, and its card's weight."""


def blend(
    cards: Sequence[Card],
    weights: Sequence[float] | None = None,
    *,
    points: float | None = None,
    odds: float | None = None,
    pdo: float | None = None,
    decimals: int | None = None,
    data: Data | None = None,
    db: Db | None = None,
    read: ReadOptions | None = None,
) -> Card:
    """A card whose log-odds are the weighted mean of the cards', by default on the first card's scale.

    Features that read the same column become one, with the cuts of all. The result has no bands. It needs
    `data` as its baseline to be monitored, since each card's counts describe another sample.
    """
    for card in (cards := [cards] if isinstance(cards, Card) else list(cards)):
        check_card(card)
        check_plain(card, "A blend", "Train one card on all the columns instead.")
    shares = _shares(len(cards), weights)
    intercept, parts, baselines = 0.0, dict[str, list[_Part]](), dict[str, float]()
    for card, share in zip(cards, shares, strict=True):
        own_intercept, features = unrounded(card)
        intercept += share * own_intercept
        for feature in features:
            key = feature.name.casefold()
            parts.setdefault(key, []).append((feature, share))
            baselines[key] = baselines.get(key, 0) + share * _baseline_log_odds(feature, card)
    try:
        scale = (cards[0].scale or Scale()).having(points, odds, pdo)
        places = max(card.decimals for card in cards) if decimals is None else decimals
        card = scaled_card([_merged(each) for each in parts.values()], intercept, scale, places)
    except ValidationError as error:
        raise wrong_settings("blend", error) from None
    features = [
        feature.replace(baseline=None if math.isnan(level) else rounded(scale.factor * level, places))
        for feature, level in zip(card.features, baselines.values(), strict=True)
    ]
    methods = {each.reasons.baseline for each in cards}
    reasons = Reasons(baseline="mean" if methods == {"mean"} else "given", wording=_wording(cards, card))
    card = card.replace(features=features, reasons=reasons, training=_record(cards, shares))
    if data is not None:
        return set_baseline(card, data, db=db, read=read)
    inform("To monitor the blend, give it a baseline: --data here, or `scoresql baseline`.")
    return card


def _shares(count: int, weights: Sequence[float] | None) -> list[float]:
    if count < 2:
        raise OptionError("Blending needs at least two cards.")
    weights = [1.0] * count if weights is None else list(weights)
    if len(weights) != count:
        raise OptionError(
            f"There are {count} cards but {len(weights)} weights. Give one weight for each card."
        )
    if not all(0 < weight < math.inf for weight in weights):
        raise OptionError(
            f"Every weight must be above 0, but they are {weights}. Leave a card out to ignore it."
        )
    return [weight / sum(weights) for weight in weights]


def _record(cards: Sequence[Card], shares: Sequence[float]) -> Training | None:
    """What the cards recorded of their sample, so that the blend's bad rates are counted as theirs are."""
    records = [card.training for card in cards if card.training]
    if not records:
        return None
    first = records[0]
    alike = [each for each in reversed(records) if each.target.casefold() == first.target.casefold()]
    spec = {key: each.spec[key] for each in alike for key in _SAMPLE_SETTINGS if key in each.spec}
    accepts, rejects = blended_calibrations(cards, shares) or (None, None)
    # Only the exclusions that all the cards share describe the blend's sample.
    shared = {
        name: text
        for name, text in first.exclusions.items()
        if all(text in each.exclusions.values() for each in records)
    }
    spec |= {key: first.spec[key] for key in ("derived", "holdout") if shared and key in first.spec}
    return Training(
        exclusions=shared,
        columns={n: t for each in reversed(records) for n, t in each.columns.items()} if shared else {},
        target=first.target,
        bad_value=first.bad_value,
        good_values=first.good_values,
        accepts_calibration=accepts,
        rejects_calibration=rejects,
        oversampling=next((each.oversampling for each in records if each.oversampling), None),
        spec=spec,
    )


def _baseline_log_odds(feature: Feature, card: Card) -> float:
    """NaN if the feature has no reason baseline."""
    if feature.baseline is None or card.scale is None:
        return math.nan
    factor = card.scale.factor
    # Any share of the base points is in every bin's points, but not in its log-odds.
    lifts = [bin.points - factor * (bin.log_odds or 0) for bin in feature.bins if bin.points is not None]
    return (feature.baseline - rounded(sum(lifts) / max(len(lifts), 1), card.decimals)) / factor


def _wording(cards: Sequence[Card], blended: Card) -> dict[str, str]:
    wording: dict[str, str] = {}
    for card in cards:
        for code, text in card.reasons.wording.items():
            if wording.setdefault(code, text) != text:
                raise CardError(
                    f"The cards word the reason {code!r} differently. Make them agree with `scoresql policy`."
                )
    return {code: text for code, text in wording.items() if code in blended.reason_codes}


def _of_one_type(features: list[Feature]) -> list[Feature]:
    """A flag that is boolean on one card and Y or N on another becomes text, in every usual spelling."""
    if len(types := {feature.type for feature in features}) == 1:
        return features
    texts = [value_text(value) for feature in features for value in feature.value_indexes]
    if "number" in types or not are_flags(texts):
        raise CardError(
            f"The cards read {features[0].name!r} as different types. Retrain one, or rename its column."
        )
    return [
        feature.replace(
            type="text",
            match="normalised",
            bins=[bin.replace(values=[*map(value_text, bin.values)]) for bin in feature.bins],
        )
        for feature in features
    ]


def _merged(parts: list[_Part]) -> Feature:
    features = _of_one_type([feature for feature, _ in parts])
    first, units = features[0], {feature.percent for feature in features if feature.percent}
    if len(units) > 1:
        raise CardError(
            f"The cards take 13.5% in {first.name!r} as both 13.5 and 0.135. Retrain one with --percent."
        )

    def combined(indexes: Sequence[int], **shape: object) -> Bin:
        sources = [feature.bins[index] for feature, index in zip(features, indexes, strict=True)]
        refused = any(bin.log_odds is None for bin in sources)
        if refused and shape["kind"] != "unseen":
            raise CardError(
                f"One card gives no score for some values of {first.name!r} that another scores, which "
                "one card cannot express. Retrain it with neutral or worst points for unseen values."
            )
        log_odds = sum(share * (bin.log_odds or 0) for (_, share), bin in zip(parts, sources, strict=True))
        alone = {"count": sources[0].count} if len(parts) == 1 else {}
        # A value that one card knows must not be given another card's reason for not knowing it.
        known = [bin for bin in sources if bin.kind != "unseen"] or sources
        reason = next((bin.reason for bin in known if bin.reason), None)
        return Bin.model_validate(
            {
                **shape,
                **alone,
                "points": 0,
                "log_odds": None if refused else round(log_odds, 9),
                "reason": reason,
            }
        )

    sides = {feature.closed for feature in features if feature.ranges}
    closed = "right" if sides == {"right"} else "left"
    bins = []
    if sides:
        # (a, b] holds the same doubles as [next after a, next after b).
        cuts = sorted(
            {cut if f.closed == closed else math.nextafter(cut, math.inf) for f in features for cut in f.cuts}
        )
        inside = np.array([-math.inf, *cuts] if closed == "left" else [*cuts, math.inf])
        found = [_range_indexes(feature, inside) for feature in features]
        ends = pairwise([None, *cuts, None])
        bins += [
            combined(each, kind="range", lower=a, upper=b) for (a, b), *each in zip(ends, *found, strict=True)
        ]

    for indexes, values in _listed_values(features).items():
        special = sides or any(f.bins[i].kind == "special" for f, i in zip(features, indexes, strict=True))
        bins.append(combined(indexes, kind="special" if special else "category", values=values))
    if not sides and any(feature.other_index != feature.unseen_index for feature in features):
        bins.append(combined([feature.other_index for feature in features], kind="other"))
    if any(feature.missing_index != feature.unseen_index for feature in features):
        bins.append(combined([feature.missing_index for feature in features], kind="missing"))
    bins.append(combined([feature.unseen_index for feature in features], kind="unseen"))
    return first.replace(
        bins=bins,
        closed=closed,
        match="normalised" if any(feature.match == "normalised" for feature in features) else "exact",
        percent=units.pop() if units else None,
        coefficient=None,
        whole=all(feature.whole for feature in features),
        reason=next((feature.reason for feature in features if feature.reason), None),
    )


def _listed_values(features: list[Feature]) -> dict[tuple[int, ...], list[Value]]:
    """The values that the merged feature must list, by their bin in each of these features."""
    values = list(dict.fromkeys(value for feature in features for value in feature.value_indexes))
    # A text that is added has other spellings of its own.
    while all(feature.match == "normalised" for feature in features) and (
        more := _spellings(features, values)
    ):
        values += more
    groups: dict[tuple[int, ...], list[Value]] = {}
    for value in values:
        groups.setdefault(tuple(_index_of(feature, value) for feature in features), []).append(value)
    return groups


def _spellings(features: list[Feature], listed: list[Value]) -> list[Value]:
    """Further texts to list, so that an unlisted spelling takes the bins that it takes on every card."""

    def bins(text: str) -> tuple[int, ...]:
        return tuple(feature.text_index(text) for feature in features)

    others, added = tuple(feature.other_index for feature in features), list[Value]()
    missing = tuple(feature.missing_index for feature in features)
    groups: dict[tuple[int, ...], list[str]] = {}
    for text in map(str, listed):
        groups.setdefault(bins(text), []).append(text)
    drafts = [Bin(kind="category", values=tuple(texts), points=0) for texts in groups.values()]
    drafts += [Bin(kind="missing", points=0), Bin(kind="unseen", points=0)]
    draft = features[0].replace(bins=drafts)
    for spelling in dict.fromkeys(text for each in (*features, draft) for text in each.spelling_indexes):
        wanted = tuple(feature.spelling_indexes.get(spelling, feature.other_index) for feature in features)
        if [*groups, missing, others][draft.spelling_indexes.get(spelling, -1)] == wanted:
            continue
        if alike := [text for text in map(str, listed) if normalised(text) == spelling]:
            raise CardError(
                f"One card puts the values {listing(alike)} of {draft.name!r} in different bins, and another "
                "takes them for spellings of one value. Retrain the first with them in one group."
            )
        added.append(spelling)
    return added


def _range_indexes(feature: Feature, numbers: Floats) -> list[int]:
    """The bins that these numbers would take if none were listed as a code."""
    if not feature.ranges:
        return [feature.other_index] * len(numbers)
    plain = feature.replace(bins=[*feature.ranges, feature.bins[feature.unseen_index]])
    return [feature.range_indexes[rank] for rank in number_indexes(plain, numbers)]


def _index_of(feature: Feature, value: Value) -> int:
    if isinstance(value, str):
        return feature.text_index(value)
    if feature.ranges:
        return int(number_indexes(feature, np.array([value], float))[0])
    return feature.value_indexes.get(value, feature.other_index)
