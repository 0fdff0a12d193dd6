"""Expected outcomes for rows that have none, and the level of risk that known outcomes show."""

import math
from collections.abc import Sequence

import numpy as np

from scoresql.card import Card, Scale
from scoresql.sample.counts import Counts, ScoreCounts
from scoresql.support.columns import Floats
from scoresql.support.progress import inform

# As a share of the sample's information: too slight to move a slope, yet it keeps every slope finite.
_RIDGE = 1e-3
_NEWTON_STEPS = 30


def extra_risk(*cards: Card) -> float:
    """The odds of going bad of a row with no outcome, over those of a known row with the same score."""
    return max(
        (c.training.rejects.extra_risk for c in cards if c.training and c.training.rejects), default=1.0
    )


def inferred_bads(scores: Sequence[Floats], counts: Counts, risk: float) -> Floats:
    """The expected bads among each group's rows with no outcome.

    The known outcomes are regressed on the `scores`, and the fitted odds are multiplied by `risk`.
    """
    if not counts.unknown.any():
        return np.zeros(len(counts.unknown))
    shares = counts.known / counts.known.sum()
    bads, centred = counts.bads / counts.known.sum(), [each - shares @ each for each in scores]
    design = np.array(
        [np.ones(len(shares)), *(each / (math.sqrt(shares @ each**2) or 1) for each in centred)]
    )
    ridge = np.diag([0, *[_RIDGE * bads.sum() * (1 - bads.sum())] * len(scores)])
    slopes = np.array([math.log(bads.sum() / (1 - bads.sum())), *[0.0] * len(scores)])
    for _ in range(_NEWTON_STEPS):
        rates = _expit(slopes @ design)
        hessian = design * (shares * rates * (1 - rates)) @ design.T + ridge
        # A full step can overshoot where bads are rare.
        step = np.linalg.solve(hessian, design @ (bads - shares * rates) - ridge @ slopes)
        slopes += step / max(np.abs(step).max(), 1)
    return counts.unknown * _expit(slopes @ design + math.log(risk))


def report_inference(counts: Counts, risk: float) -> None:
    if counts.unknown.any():
        odds = f"{risk:g} times the odds (as in training)" if risk != 1 else "the odds"
        inform(
            f"Rows with no outcome are given {odds} of going bad that known rows with the same score have. "
            "The bad rate includes these inferred outcomes, and the known bad rate leaves them out."
        )


def mean_pd(scale: Scale, counts: ScoreCounts, shift: float) -> float:
    """Of the scored rows with an outcome, once `shift` is added to their log-odds of good."""
    return float(
        np.average(_expit((scale.offset - counts.scores) / scale.factor - shift), weights=counts.known)
    )


def level_shift(scale: Scale, counts: ScoreCounts) -> float:
    """The shift at which `mean_pd` equals the bad rate, found by bisection."""
    low, high, observed = -800.0, 800.0, counts.bads.sum() / counts.known.sum()
    while high - low > 1e-12:
        middle = (low + high) / 2
        low, high = (middle, high) if mean_pd(scale, counts, middle) > observed else (low, middle)
    return low


def accepts_shift(card: Card) -> float:
    """How much safer than its PD a card with reject inference expects accepted applicants to be."""
    rejects = card.training and card.training.rejects
    return -rejects.accepts_shift / card.scale.factor if rejects and card.scale else 0.0


def _expit(log_odds: Floats) -> Floats:
    return 1 / (1 + np.exp(-log_odds.clip(-700, 700)))
