"""Deciding which of a target's values are bad, good or no outcome yet, and which column weighs them."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from scoresql.card import Card, Value
from scoresql.errors import DataError, listing
from scoresql.support.cells import MISSING_WORDS
from scoresql.support.names import folded
from scoresql.support.progress import inform

MAX_TARGET_VALUES = 20
# Room for several spellings of each value.
MAX_SPELLINGS = 10 * MAX_TARGET_VALUES
MAX_WEIGHT = 1e30
NO_OUTCOME = tuple(word for word in MISSING_WORDS if word != "none")
SAME_FLAG = {"1": "true", "true": "1", "0": "false", "false": "0"}
_OBVIOUS = ({"0": False, "1": True}, {"false": False, "true": True}, {"good": False, "bad": True})


def plain_value(value: object) -> str:
    """One spelling for 1, 1.0 and " 1", or for True and "TRUE"."""
    return re.sub(r"^(-?[0-9]+)[.,]0+$", r"\1", str(value).strip().casefold())


def bad_values(given: Any) -> list[Any]:
    """`bad_value` as a list: it may be one value, several or None."""
    several = isinstance(given, Iterable) and not isinstance(given, str | bytes)
    return list(given) if several else [] if given is None else [given]


def trained_outcomes(card: Card | None, target: str) -> dict[Value, bool]:
    """Whether training took each value of this target as bad. Empty if the card had another target."""
    record = card and card.training
    if not record or record.bad_value is None or record.target.casefold() != target.casefold():
        return {}
    return dict.fromkeys(record.good_values, False) | dict.fromkeys(bad_values(record.bad_value), True)


def trained_weight(card: Card) -> str | None:
    weight = card.training.spec.get("weight") if card.training else None
    return weight if isinstance(weight, str) else None


def weight_column(card: Card, weight: str | None, columns: Iterable[str]) -> str | None:
    """The weight to use: the one named, none for "", or else the card's own if the data has it."""
    trained = trained_weight(card)
    if weight is None and trained and folded(trained) in map(folded, columns):
        inform(f"Weighting rows by {trained!r}, as in training.")
        return trained
    return weight or None


def wrong_weights(weight: str, rows: int) -> DataError:
    """A weight is never negative or infinite, and only a row with no outcome may lack one."""
    return DataError(
        f"The weight {weight!r} is missing, negative or infinite on {rows:,} rows. Correct them."
    )


def outcomes_of(
    values: Sequence[object], target: str, bad_value: object = None, card: Card | None = None
) -> list[bool | None]:
    """For each of a target's distinct values: True for bad, False for good and None for no outcome.

    With no `bad_value`, the values must be those that `card` was trained on, or else an obvious pair.
    """
    flags = _flags(values, target, bad_values(bad_value), card)
    return [None if value is None else flags.get(plain_value(value)) for value in values]


def _flags(values: Sequence[object], target: str, named: list[object], card: Card | None) -> dict[str, bool]:
    spelt = {plain_value(value): value for value in values if value is not None}
    spelt = {plain: value for plain, value in spelt.items() if plain not in NO_OUTCOME}
    # Beside 0 and 1 this is Python's missing value, but beside "default" it is an outcome.
    if len(spelt) > 1 and any(spelt.keys() - {"none"} <= pair.keys() for pair in _OBVIOUS[:2]):
        spelt.pop("none", None)
    shown = listing(sorted(spelt))
    if len(spelt) > MAX_TARGET_VALUES or len(values) > MAX_SPELLINGS:
        raise DataError(
            f"The target {target!r} has many values ({shown}). Use a column of good and bad outcomes."
        )
    if not named:
        trained = {plain_value(value): bad for value, bad in trained_outcomes(card, target).items()}
        trained = {SAME_FLAG[plain]: bad for plain, bad in trained.items() if plain in SAME_FLAG} | trained
        for flags in [trained] if trained.keys() & spelt.keys() else _OBVIOUS:
            if spelt.keys() <= flags.keys():
                return {plain: flags[plain] for plain in spelt}
        raise DataError(
            f"The target {target!r} has the values {listing(sorted(map(str, spelt.values())))}. "
            "Name each that is bad with --bad-value (bad_value=), and the others count as good."
        )
    bads = {value: plain_value(value) for value in named}
    bads = {value: bad if bad in spelt else SAME_FLAG.get(bad, bad) for value, bad in bads.items()}
    # Later data may lack one of the card's rarer bad values. Any other absence is likely a slip.
    known = {plain_value(value) for value, bad in trained_outcomes(card, target).items() if bad}
    for value, bad in bads.items():
        if bad not in spelt and len(spelt) > 1 and not (bad in known and spelt.keys() & bads.values()):
            raise DataError(f"The target {target!r} never has the bad value {value!r}. Choose from {shown}.")
    return {plain: plain in bads.values() for plain in spelt}
