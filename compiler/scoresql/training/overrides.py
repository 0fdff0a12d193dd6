"""Setting the points of some bins by judgement, and measuring what that costs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pydantic import ValidationError

from scoresql.card import Bin, Card
from scoresql.card.base import first_problem, number_text, value_text
from scoresql.card.points import rounded
from scoresql.card.record import Override
from scoresql.errors import OptionError, suggestion
from scoresql.support.names import folded
from scoresql.training.measures import Scored, performance
from scoresql.training.spec import OverrideSpec, Spec


class _Placed(NamedTuple):
    """An override, with the positions of its segment, its feature in that segment's card, and its bin."""

    given: OverrideSpec
    part: int
    feature: int
    bin: int


def apply_overrides(parts: Sequence[Scored], spec: Spec) -> tuple[list[Scored], list[Override]]:
    """The parts with the spec's overrides, and the record of each."""

    def having(some: Sequence[_Placed]) -> list[Scored]:
        return [
            part._replace(card=_overridden(part, [each for each in some if each.part == n]))
            for n, part in enumerate(parts)
        ]

    if not (placed := _placed(spec, [part.card for part in parts])):
        return list(parts), []
    records, final = [], having(placed)
    development, holdout = performance(final)
    for each in placed:
        feature = parts[each.part].card.features[each.feature]
        without = performance(having([other for other in placed if other is not each]))
        records.append(
            Override(
                feature=feature.name,
                segment=spec.segments[each.part].name if spec.segments else None,
                bin=feature.label(feature.bins[each.bin]),
                before=feature.bins[each.bin].points,
                after=each.given.points,
                reason=each.given.reason,
                gini_cost=round(without[0].gini - development.gini, 6),
                holdout_gini_cost=round(without[1].gini - holdout.gini, 6)
                if holdout and without[1]
                else None,
            )
        )
    return final, records


def _placed(spec: Spec, cards: Sequence[Card]) -> list[_Placed]:
    segments = [segment.name for segment in spec.segments] or [""]
    placed: dict[tuple[int, int, int], OverrideSpec] = {}
    for given in spec.overrides:
        if rounded(given.points, spec.scale.decimals) != given.points:
            raise OptionError(
                f"An override gives {given.feature!r} {number_text(given.points)} points, but the card has "
                f"{spec.scale.decimals} decimals. Round them, or set decimals under [scale]."
            )
        features = {
            (part, position): feature
            for part, card in enumerate(cards)
            for position, feature in enumerate(card.features)
            if given.segment in (None, segments[part])
        }
        named = {
            place: each for place, each in features.items() if folded(each.name) == folded(given.feature)
        }
        if not named:
            hint = suggestion(given.feature, (each.name for each in features.values()), "The card has")
            raise OptionError(
                f"An override names {given.feature!r}, which is not on the card. {hint} "
                "To keep a feature on it, give it use = true."
            )
        for (part, position), feature in named.items():
            try:
                index = feature.find_bin(value_text(given.bin))
            except OptionError as error:
                where = f" in the segment {segments[part]!r}" if spec.segments else ""
                raise OptionError(f"An override cannot be made{where}. {error}") from None
            if placed.setdefault((part, position, index), given) is not given:
                label = feature.label(feature.bins[index])
                raise OptionError(f"Two overrides set the bin {label!r} of {feature.name!r}. Remove one.")
    return [_Placed(given, *place) for place, given in placed.items()]


def _overridden(part: Scored, overrides: Sequence[_Placed]) -> Card:
    """One segment's card with its overrides. A bin that takes the worst points, or another bin's, follows."""
    card, classings = part.card, part.developed.model.features
    assert card.scale
    features = list(card.features)
    for position in {each.feature for each in overrides}:
        classing, bins, factor = classings[position], list(features[position].bins), card.scale.factor
        # Any share of the base points stays out of the log-odds, from which the card can be rescaled.
        share = (bins[0].points or 0) - rounded(factor * (bins[0].log_odds or 0), card.decimals)
        chosen = {each.bin: each.given.points for each in overrides if each.feature == position}
        for index, points in chosen.items():
            log_odds = round((points - share) / factor, 12)
            bins[index] = bins[index].replace(points=points, log_odds=log_odds)
        own = [bins[i] for i in np.flatnonzero(~classing.takes_worst) if bins[i].points is not None]
        worst = min(own, key=lambda bin: bin.log_odds or 0, default=None)
        leaders: dict[int, Bin | None] = dict.fromkeys(np.flatnonzero(classing.takes_worst).tolist(), worst)
        if (shared := classing.missing_as_bin) is not None:
            leaders[features[position].missing_index] = (
                bins[shared] if shared in chosen else leaders.get(shared)
            )
        for index, leader in leaders.items():
            if leader and index not in chosen:
                bins[index] = bins[index].replace(points=leader.points, log_odds=leader.log_odds)
        features[position] = features[position].replace(bins=bins)
    try:
        return card.replace(features=features)
    except ValidationError as error:
        raise OptionError(f"An override is out of range: {first_problem(error)}.") from None
