"""Whether a source's points rise or fall with the bad rate, and turning round a card on which they rise."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from scoresql.card import Card
from scoresql.errors import CardError

# A covariance this small is rounding error.
_NEGLIGIBLE = 1e-9


class Outcomes(NamedTuple):
    """One bin."""

    points: float
    bad_rate: float
    rows: float


def rises_with_risk(features: Iterable[Sequence[Outcomes]]) -> bool | None:
    """Whether the score's covariance with being bad is positive. None if the bins do not show it.

    It is the sum over the features of the covariance of their points with their bad rates.
    """
    covariance = 0.0
    for bins in features:
        if sum(bin.rows for bin in bins):
            points, rates, rows = np.array(bins).T
            covariance += np.cov(points, rates, aweights=rows, ddof=0)[0, 1]
    return bool(covariance > 0) if abs(covariance) > _NEGLIGIBLE else None


def card_outcomes(card: Card) -> list[list[Outcomes]]:
    return [
        [
            Outcomes(b.points, b.bad_rate, b.count or 0)
            for b in feature.bins
            if b.points is not None and b.bad_rate is not None
        ]
        for feature in card.features
    ]


def check_direction(riskier: bool | None, stated: bool, title: str, evidence: str, doubt: str = "") -> None:
    """`riskier` is what the evidence says of a higher score, and `stated` what the caller said."""
    if riskier is None or riskier == stated:
        return
    way, remedy = ("riskier", "Pass") if riskier else ("safer", "Leave out")
    raise CardError(
        f"{title} is a card on which a higher score is {way}, going by {evidence}. {remedy} "
        f"--higher-is-riskier (higher_is_riskier=), which turns the points round. {doubt}".strip()
    )


def points_at_zero_woe(woe: Sequence[float], points: Sequence[float]) -> float | None:
    """For a feature whose points are linear in its WOE."""
    if len(set(woe)) < 2:
        return points[0] if woe and abs(woe[0]) < _NEGLIGIBLE else None
    return float(np.polyfit(woe, points, 1)[1])
