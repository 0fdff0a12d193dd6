"""A feature as another tool states it, and how it becomes part of a card. Every importer ends here."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Literal, NamedTuple

from pydantic import ValidationError

from scoresql.card import Bin, Card, Feature, Reasons, Scale, Value, ValueType
from scoresql.card.base import first_problem, number_text
from scoresql.card.feature import Match
from scoresql.card.model import MAX_DECIMALS, MAX_FEATURES, MAX_UNITS
from scoresql.errors import CardError, listing
from scoresql.support.cells import Percent
from scoresql.support.progress import inform

UncoveredRule = Literal["no_score", "worst"]
Side = Literal["left", "right"]


class Award(NamedTuple):
    """What a bin gives. With no points, the source does not cover the bin's values."""

    points: float | None
    reason: str | None = None


UNCOVERED = Award(None)


class Start(NamedTuple):
    """Where a range starts. It runs up to the start of the next."""

    cut: float
    closed: Side
    """Left if the cut itself belongs to this range, and right if it belongs to the one below."""
    award: Award


@dataclass
class Draft:
    name: str
    type: ValueType
    ranges: list[Start] = field(default_factory=list)
    """In rising order, from -inf."""
    categories: list[tuple[Sequence[Value], Award]] = field(default_factory=list)
    special: list[tuple[Sequence[Value], Award]] = field(default_factory=list)
    missing: Award | None = None
    """None leaves missing values to `rest`."""
    other: Award | None = None
    """For categories that are not listed, on a card that has a bin for them. None leaves them to `rest`."""
    rest: Award = UNCOVERED
    reason: str | None = None
    baseline: float | None = None
    match: Match = "exact"
    percent: Percent | None = None


@dataclass
class CardDraft:
    features: list[Draft]
    base_points: float = 0.0
    scale: Scale | None = None
    pivot: float | None = None
    """The score that is the same whichever way the card runs, if that is not the scale's own points."""


def check_feature_count(count: int, title: str) -> None:
    if not 0 < count <= MAX_FEATURES:
        raise CardError(f"{title} has {count:,} features. A card has 1 to {MAX_FEATURES}.")


def build_card(draft: CardDraft, unseen: UncoveredRule, title: str) -> Card:
    check_feature_count(len(draft.features), title)
    amounts = _amounts(draft)
    if not all(abs(amount) < MAX_UNITS for amount in amounts):
        raise CardError(f"{title} has points that are too large to add up exactly. Use a smaller scale.")
    decimals = _decimals(amounts)
    if any(abs(round(amount, decimals) - amount) > 1e-9 for amount in amounts):
        inform(f"Points were rounded to {MAX_DECIMALS} decimals, the most that a card holds.")
    given = [each.baseline is not None for each in draft.features]
    if any(given) and not all(given):
        lacking = draft.features[given.index(False)].name
        raise CardError(f"{title} gives no baseline for {lacking!r}. Give every feature one, or none.")
    try:
        card = Card(
            features=tuple(_feature(each, unseen, decimals, title) for each in draft.features),
            base_points=round(draft.base_points, decimals),
            decimals=decimals,
            scale=draft.scale,
            reasons=Reasons(baseline="given") if all(given) else Reasons(),
        )
    except ValidationError as error:
        long = [each["msg"] for each in error.errors() if each["type"] == "string_too_long"]
        problem = f"a name or category is too long ({long[0]})" if long else first_problem(error)
        raise CardError(f"{title} makes no valid card: {problem}. Correct it.") from None
    if strict := [f.name for f in card.features if any(bin.points is None for bin in f.live_bins)]:
        inform(
            f"A row gets no score if it has a value, or a missing value, that is not listed for "
            f"{listing(strict)}. To give the feature's lowest points instead, pass --unseen worst."
        )
    return card


def _points(draft: Draft) -> list[float]:
    awards = [start.award for start in draft.ranges] + [
        draft.missing or UNCOVERED,
        draft.other or UNCOVERED,
        draft.rest,
    ]
    awards += [award for _, award in draft.categories + draft.special]
    return [award.points for award in awards if award.points is not None]


def _amounts(card: CardDraft) -> list[float]:
    return [
        card.base_points,
        *(amount for each in card.features for amount in (*_points(each), each.baseline or 0)),
    ]


def _decimals(amounts: list[float]) -> int:
    return max(len(f"{amount:.{MAX_DECIMALS}f}".rstrip("0").partition(".")[2]) for amount in amounts)


def turn_round(card: CardDraft) -> None:
    """Reflect every score, so that a higher one is safer and still stands for the same odds."""

    def negated(award: Award) -> Award:
        return award if award.points is None else award._replace(points=-award.points)

    pivot = card.pivot if card.pivot is not None else card.scale.points if card.scale else 0
    total = round(2 * pivot, _decimals(_amounts(card)))
    card.base_points = total - card.base_points
    for each in card.features:
        each.ranges = [start._replace(award=negated(start.award)) for start in each.ranges]
        each.categories = [(values, negated(award)) for values, award in each.categories]
        each.special = [(values, negated(award)) for values, award in each.special]
        each.missing = each.missing and negated(each.missing)
        each.other = each.other and negated(each.other)
        each.rest = negated(each.rest)
        each.baseline = each.baseline and -each.baseline
    inform(f"The points were turned round: a score or a cut-off is {number_text(total)} minus the source's.")


def _feature(draft: Draft, unseen: UncoveredRule, decimals: int, title: str) -> Feature:
    if not _points(draft):
        raise CardError(f"{title} gives {draft.name!r} no points for any value. Correct or remove it.")
    fallback = min(_points(draft)) if unseen == "worst" else None

    def bin(kind: Any, award: Award, what: str = "", **shape: Any) -> Bin:
        points = fallback if award.points is None else award.points
        if points is None and kind != "unseen":
            raise CardError(
                f"{title} gives {draft.name!r} no points for {what}. Add them, or pass "
                "--unseen worst (unseen=) to give such values the feature's lowest points."
            )
        reason = None if award.reason == (draft.reason or draft.name) else award.reason
        return Bin(
            kind=kind, points=None if points is None else round(points, decimals), reason=reason, **shape
        )

    def needs_bin(award: Award) -> bool:
        return award.points is not None or draft.rest.points is not None

    closed, ranges, on_cuts = _closed_alike(draft)
    ends = [None, *(start.cut for start in ranges[1:]), None]
    bins = [
        bin("range", start.award, _between(lower, upper), lower=lower, upper=upper)
        for start, lower, upper in zip(ranges, ends, ends[1:], strict=False)
    ]
    for kind, groups in (("category", draft.categories), ("special", draft.special + on_cuts)):
        bins += [
            bin(kind, award, listing(values), values=tuple(values))
            for values, award in groups
            if ranges or needs_bin(award)
        ]
    if draft.other:
        bins.append(bin("other", draft.other, "other values"))
    if draft.missing and needs_bin(draft.missing):
        bins.append(bin("missing", draft.missing, "a missing value"))
    return Feature(
        name=draft.name,
        type=draft.type,
        closed=closed,
        match=draft.match,
        percent=draft.percent,
        reason=None if draft.reason == draft.name else draft.reason,
        baseline=None if draft.baseline is None else round(draft.baseline, decimals),
        bins=(*bins, bin("unseen", draft.rest)),
    )


def _between(lower: float | None, upper: float | None) -> str:
    ends = [
        f"{word} {number_text(end)}" for word, end in (("above", lower), ("below", upper)) if end is not None
    ]
    return f"numbers {' and '.join(ends)}".strip()


def _closed_alike(draft: Draft) -> tuple[Side, list[Start], list[tuple[Sequence[Value], Award]]]:
    """A card's ranges all close on one side, so a cut that belongs to the other becomes a special code."""
    # For each cut: the award of the cut's own value, and the range that follows it.
    on_cut: dict[float, Award] = {}
    above: dict[float, Start] = {}
    for below, start in pairwise(draft.ranges):
        on_cut.setdefault(start.cut, (start if start.closed == "left" else below).award)
        above[start.cut] = start
    ranges = [*draft.ranges[:1], *above.values()]
    listed = {value for values, _ in draft.special for value in values}
    free = [pair for pair in pairwise(ranges) if pair[1].cut not in listed]
    lean = sum(1 if start.closed == "left" else -1 for _, start in free)
    closed: Side = "left" if lean >= 0 else "right"
    on_cuts: list[tuple[Sequence[Value], Award]] = [
        ([start.cut], on_cut[start.cut])
        for below, start in free
        if on_cut[start.cut] != (start if closed == "left" else below).award
    ]
    return closed, ranges, on_cuts


def first_range(award: Award) -> Start:
    return Start(-math.inf, "left", award)
