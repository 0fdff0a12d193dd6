"""Fitting a table's ranges end to end, and refusing gaps, overlaps and edges that could go either way."""

import math
from collections.abc import Sequence
from decimal import Decimal
from itertools import pairwise
from typing import NamedTuple

from scoresql.card.base import number_text
from scoresql.errors import CardError
from scoresql.exchange.drafts import Award, Side, Start, first_range


class Range(NamedTuple):
    lower: float
    upper: float
    holds_lower: bool | None
    holds_upper: bool | None
    award: Award
    place: str
    """Its row, for messages."""

    def holds(self, value: float) -> bool:
        on_end = (value == self.lower and self.holds_lower) or (value == self.upper and self.holds_upper)
        return bool(self.lower < value < self.upper or on_end)


def end_to_end(ranges: Sequence[Range], outside: Award | None, closed: Side | None) -> list[Start]:
    """`outside` is the award below the lowest range and above the highest; None makes those an error."""
    ranges = sorted(ranges, key=lambda each: (each.lower, each.upper))
    lowest, highest = ranges[0], ranges[-1]
    starts = [Start(*_cut(below, above, closed), above.award) for below, above in pairwise(ranges)]
    if lowest.lower > -math.inf:
        side = _side(None, lowest.holds_lower) or closed or "left"
        below = _outside(outside, lowest, "below", lowest.lower)
        starts[:0] = [first_range(below), Start(lowest.lower, side, lowest.award)]
    else:
        starts.insert(0, first_range(lowest.award))
    if highest.upper < math.inf:
        side = _side(highest.holds_upper, None) or "right"
        starts.append(Start(highest.upper, side, _outside(outside, highest, "above", highest.upper)))
    return starts


def _outside(award: Award | None, last: Range, word: str, end: float) -> Award:
    if award is None:
        raise CardError(
            f"{last.place} leaves numbers {word} {number_text(end)} with no points. Leave that end open, as "
            "in <25 or >=60, or pass --unseen worst (unseen=) to give them the feature's lowest points."
        )
    return award


def _side(held_below: bool | None, held_above: bool | None) -> Side | None:
    """Which range takes a cut, if either one says."""
    if held_below is None and held_above is None:
        return None
    return "left" if held_above or held_below is False else "right"


def _cut(below: Range, above: Range, closed: Side | None) -> tuple[float, Side]:
    pair, end, start = f"{above.place} and {_lowered(below.place)}", below.upper, above.lower
    holds = (below.holds_upper, above.holds_lower)
    if end > start or (end == start and holds == (True, True)):
        raise CardError(f"{pair} overlap. Give each number to one of them.")
    if end == start and holds != (False, False):
        if side := _side(*holds) or closed:
            return end, side
        raise CardError(
            f"{pair} do not say which of them takes {number_text(end)}. Write them as [25, 35), or pass "
            "--closed left (closed=) if a range includes its lower end, or --closed right if its upper."
        )
    if False not in holds and _consecutive(end, start):
        if closed:
            return start if closed == "left" else end, closed
        raise CardError(
            f"{pair} leave a gap between {number_text(end)} and {number_text(start)}. Pass --closed left "
            "(closed=) to give numbers in such gaps to the lower range, or --closed right to the higher."
        )
    gap = f"at {number_text(end)}" if end == start else f"between {number_text(end)} and {number_text(start)}"
    raise CardError(f"{pair} leave a gap {gap}. Widen one of them, or add the row that is missing.")


def _lowered(place: str) -> str:
    return place[0].lower() + place[1:]


def _consecutive(end: float, start: float) -> bool:
    """24 and 25, or 0.29 and 0.3."""
    low, high = Decimal(number_text(end)), Decimal(number_text(start))
    last_digit = min(0, *(int(each.as_tuple().exponent) for each in (low, high)))
    return high - low == Decimal(1).scaleb(last_digit)
