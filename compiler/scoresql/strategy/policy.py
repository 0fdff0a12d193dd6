"""Setting a card's bands and reasons. Neither needs retraining, and neither changes a score."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Literal

from pydantic import Field, ValidationError

from scoresql.card import Band, Card, Policy, Value
from scoresql.card.arguments import takes_card
from scoresql.card.base import Many, Name, Number, Text
from scoresql.card.points import with_max_baselines, with_mean_baselines
from scoresql.card.settings import Settings, SettingsLike, read_settings, wrong_settings
from scoresql.data.opening import open_data
from scoresql.data.options import Data, Db, ReadOptions
from scoresql.errors import OptionError, listing, suggestion
from scoresql.sample.definition import Definition
from scoresql.sample.rows import open_sample
from scoresql.strategy.baseline import population_counts, with_cutoff_baselines


class _Band(Settings):
    name: Name
    lower: Number | None = Field(None, alias="from")
    below: Number | None = None
    values: dict[Name, Value] = {}


class _Reason(Settings):
    code: Name | None = None
    text: Text | None = None


class _FeatureReason(_Reason):
    bins: dict[str, _Reason] = {}


class _Reasons(Settings):
    baseline: Literal["mean", "cutoff", "max"] | None = None
    cutoff: Number | None = None
    features: dict[str, _FeatureReason] | None = None


class _Policy(Settings):
    bands: Many[_Band] | None = None
    reasons: _Reasons = _Reasons()


@takes_card
def set_policy(
    card: Card,
    policy: SettingsLike,
    data: Data | None = None,
    *,
    weight: str | None = None,
    db: Db | None = None,
    read: ReadOptions | None = None,
) -> Card:
    """A copy of the card with the bands and reasons of `policy`, a TOML file or a dict.

    What the policy leaves out stays as it is. `data` is needed only for the reason baseline "cutoff".
    """
    settings, earlier = read_settings(_Policy, policy, "policy"), card
    try:
        if settings.bands is not None:
            card = card.replace(policy=_bands(settings.bands))
        if settings.reasons.features is not None:
            card = _with_wording(card, settings.reasons.features)
    except ValidationError as error:
        raise wrong_settings("policy", error) from None

    def at_cutoff(cutoff: float) -> Card:
        if data is None:
            raise OptionError(
                'The reason baseline "cutoff" is measured on the applicants just above the cut-off. '
                "Give their data too, or choose another baseline."
            )
        with open_data(data, db, read) as dataset:
            sample = open_sample(card, dataset, Definition(weight=weight, card=card))
            return with_cutoff_baselines(card, cutoff, sample, population_counts(sample).scores)

    return _with_baselines(card, earlier, settings.reasons, at_cutoff)


@takes_card
def set_cutoff(
    card: Card,
    cutoff: float,
    band: str | None = None,
    data: Data | None = None,
    *,
    weight: str | None = None,
    db: Db | None = None,
    read: ReadOptions | None = None,
) -> Card:
    """A copy of the card in which `band` starts at `cutoff`. With no policy it gets approve and decline."""
    bands = card.bands or (Band(name=band or "approve", lower=0), Band(name="decline"))
    movable = [each.name for each in bands[:-1]]
    band = band or (movable[0] if len(movable) == 1 else "approve")
    if band not in movable:
        raise OptionError(
            f"Say which band starts at the cut-off with --band (band=): {listing(movable) or 'none can'}."
        )
    moved = [each.replace(lower=float(cutoff)) if each.name == band else each for each in bands]
    try:
        # In the bands' present order, so that a cut-off which passes a neighbour is an overlap.
        Policy(bands=tuple(moved))
    except ValidationError as error:
        raise wrong_settings(f"cut-off {cutoff:g}", error) from None
    policy = {"bands": [{"name": each.name, "from": each.lower, "values": each.values} for each in moved]}
    return set_policy(card, policy, data, weight=weight, db=db, read=read)


def _bands(given: Sequence[_Band]) -> Policy | None:
    ordered = sorted(given, key=lambda band: math.inf if band.lower is None else -band.lower)
    if ordered and ordered[0].below is not None:
        raise OptionError(
            f"No band takes scores of {ordered[0].below:g} or more. Leave `below` out of the top band."
        )
    for above, band in pairwise(ordered):
        if band.below is not None and above.lower is not None and band.below != above.lower:
            fault = "overlap" if band.below > above.lower else "leave a gap"
            raise OptionError(
                f"The bands {above.name!r} (from {above.lower:g}) and {band.name!r} (below "
                f"{band.below:g}) {fault}. "
                "Make one end where the other starts."
            )
    bands = tuple(Band(name=band.name, lower=band.lower, values=band.values) for band in ordered)
    return Policy(bands=bands) if bands else None


def _with_wording(card: Card, given: dict[str, _FeatureReason]) -> Card:
    for name in given.keys() - card.feature_names:
        raise OptionError(
            f"The policy words {name!r}, which is no feature. {suggestion(name, card.feature_names)}"
        )
    wording = dict(card.reasons.wording)
    said: dict[str, str] = {}

    def word(code: str, text: str | None) -> None:
        if text is not None and said.setdefault(code, text) != text:
            raise OptionError(f"The reason code {code!r} has two texts. Give it one, or use two codes.")

    features = []
    for feature in card.features:
        if reason := given.get(feature.name):
            word(reason.code or feature.name, reason.text)
            # The feature's wording, such as "too high", would be false of a value that was not recognised.
            bins = [b if b.reason == feature.unseen_reason else b.replace(reason=None) for b in feature.bins]
            for label, own in reason.bins.items():
                index = feature.find_bin(label)
                bins[index] = bins[index].replace(reason=(code := own.code or f"{feature.name} {label}"))
                word(code, own.text)
            feature = feature.replace(reason=reason.code, bins=bins)
        features.append(feature)
    card = card.replace(features=features)
    wording = {code: (wording | said)[code] for code in card.reason_codes if code in wording or code in said}
    return card.replace(reasons=card.reasons.replace(wording=wording))


def _with_baselines(card: Card, earlier: Card, asked: _Reasons, at_cutoff: Callable[[float], Card]) -> Card:
    if asked.cutoff is not None and (asked.baseline or card.reasons.baseline) != "cutoff":
        raise OptionError(
            'The policy sets reasons.cutoff, which needs baseline = "cutoff". Add that, or drop it.'
        )
    if asked.baseline == "max":
        return with_max_baselines(card)
    if asked.baseline == "mean":
        if not card.has_counts:
            raise OptionError(
                "The card has no counts to take mean points from. Give it data with `scoresql baseline`."
            )
        return with_mean_baselines(card)
    if (asked.baseline or card.reasons.baseline) != "cutoff":
        return card
    # A baseline that was measured at the decline edge follows that edge when it moves.
    cutoff = asked.cutoff
    if cutoff is None:
        follows = card.reasons.cutoff in (None, earlier.decline_edge) and card.decline_edge is not None
        cutoff = card.decline_edge if follows else card.reasons.cutoff
    if cutoff is None:
        raise OptionError('The reason baseline "cutoff" needs a cut-off. Add bands, or set reasons.cutoff.')
    return card if cutoff == card.reasons.cutoff else at_cutoff(cutoff)
