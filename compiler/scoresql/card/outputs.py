"""Checks on a request for scores, made alike for Python and SQL."""

from collections import Counter
from collections.abc import Iterable

from scoresql.card.model import Card
from scoresql.errors import CardError, OptionError

MAX_REASONS = 20
USUAL_REASONS = 4
"""As many as a decline notice usually gives."""


def usual_reasons(card: Card) -> int:
    return USUAL_REASONS if card.gives_reasons else 0


def check_outputs(card: Card, keep: Iterable[str], points: bool, reasons: int) -> None:
    if not 0 <= reasons <= MAX_REASONS:
        raise OptionError(f"Cannot give {reasons} reasons. Ask for 0 to {MAX_REASONS}.")
    if reasons and not card.gives_reasons:
        raise CardError(
            "The card has no baseline from which to measure reasons. "
            'Give it one from data with `scoresql baseline`, or set baseline = "max" in its policy.'
        )
    _check_distinct([*keep, *card.output_columns(points, reasons)])


def woe_columns(card: Card) -> list[str]:
    return [f"{feature.name}_woe" for feature in card.features]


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
