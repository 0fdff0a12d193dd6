"""Checks on a card argument and on the outputs asked of it, made alike for Python and SQL."""

import functools
import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, ParamSpec, TypeVar

from scoresql.card.model import Card
from scoresql.card.policy import DECISIONS
from scoresql.errors import CardError, OptionError, listing, suggestion

MAX_REASONS = 20
USUAL_REASONS = 4
"""As many as a decline notice usually gives."""

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


class Request(NamedTuple):
    """What a result has besides the card's usual columns."""

    points: bool = False
    reasons: int = 0
    reasons_for: Sequence[str] = ()
    """The decisions or bands whose rows get reasons, if not all rows do."""


def check_card(given: object) -> None:
    if isinstance(given, str | os.PathLike):
        raise OptionError("This needs a card, not a file's name. Open the file first with scoresql.load.")
    if not isinstance(given, Card):
        raise OptionError(f"This needs a card, not a {type(given).__name__}. The card comes before the data.")


def takes_card(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """For a function whose first argument is a card."""

    @functools.wraps(function)
    def checked(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        if args and type(args[0]) is not Card:
            check_card(args[0])
        return function(*args, **kwargs)

    return checked


def check_plain(card: Card, holder: str, remedy: str) -> None:
    """Refuse a card that has more than columns, points and bands, which is all that `holder` can hold."""
    policy = card.policy
    beyond = {
        "derived features": card.formulas.for_score.derived,
        "segments": [segment.name for segment in card.segments],
        "rules": [rule.name for rule in policy.rules] if policy else [],
        "bands' decisions": [band.name for band in card.bands if band.decision],
        "outputs": list(card.formulas.outputs),
    }
    if found := [f"{kind} ({listing(names)})" for kind, names in beyond.items() if names]:
        if not (card.segments or card.formulas.for_score.derived):
            remedy = "Use the card as it was before `scoresql policy`, which in Python is card.score_only."
        raise CardError(f"{holder} cannot hold the card's {' or '.join(found)}. {remedy}")


def usual_reasons(card: Card) -> int:
    return USUAL_REASONS if card.gives_reasons else 0


def check_outputs(
    card: Card, keep: Iterable[str], points: bool, reasons: int, reasons_for: Sequence[str] = ()
) -> None:
    if reasons_for and not reasons:
        raise OptionError("reasons_for says which rows get reasons. Ask for some too, as with --reasons 4.")
    groups = [
        *(DECISIONS if card.policy and card.policy.decides else ()),
        *(band.name for band in card.bands),
    ]
    for name in (name for name in reasons_for if name not in groups):
        remedy = suggestion(name, groups) if groups else "Give it bands with `scoresql policy`."
        raise OptionError(f"The card has no decision or band {name!r} to give reasons for. {remedy}")
    if not 0 <= reasons <= MAX_REASONS:
        raise OptionError(f"Cannot give {reasons} reasons. Ask for 0 to {MAX_REASONS}.")
    if reasons and not card.gives_reasons:
        raise CardError(
            "The card has no baseline from which to measure reasons. "
            'Give it one from data with `scoresql baseline`, or set baseline = "max" in its policy.'
        )
    _check_distinct([*keep, *card.output_columns(points, reasons)])


def woe_columns(card: Card) -> list[str]:
    return [f"{name}_woe" for name in card.feature_names]


def check_woe_outputs(card: Card, keep: Iterable[str]) -> None:
    for feature in card.features:
        if all(bin.woe is None for bin in feature.bins):
            raise CardError(f"The card holds no WOE for {feature.name!r}. Use its points, or train the card.")
    _check_distinct([*keep, *woe_columns(card)])


def _check_distinct(names: list[str]) -> None:
    times = Counter(name.casefold() for name in names)
    for name in names:
        if times[name.casefold()] > 1:
            raise OptionError(
                f"The result would have two columns named {name!r}. Leave one out, or rename it in the data."
            )
