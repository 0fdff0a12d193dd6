"""Expected outcomes for rows that have none, and the level of risk that known outcomes show.

A card with reject inference was fitted to accepts and rejects together. At any score its PD is therefore too
high for the accepts and too low for the rejects, and its record holds a calibration line for each.
"""

import math
from collections.abc import Sequence

import numpy as np

from scoresql.card import Card
from scoresql.card.record import Calibration
from scoresql.sample.counts import Counts, ScoreCounts
from scoresql.support.columns import Floats
from scoresql.support.progress import inform

# As a share of the sample's information: too slight to move a slope, yet it keeps every slope finite.
_RIDGE = 1e-4
_NEWTON_STEPS = 40


def calibrations(card: Card) -> tuple[Calibration, Calibration] | None:
    """The lines of accepts and of rejects, if the card has reject inference."""
    if not (card.scale and (record := card.training)):
        return None
    if record.accepts_calibration and record.rejects_calibration:
        return record.accepts_calibration, record.rejects_calibration
    if not (inference := record.rejects):
        return None
    # Where no lines were recorded, the mean shifts from a fit to the accepts alone give their levels.
    accepts, rejects = (
        -each / card.scale.factor for each in (inference.accepts_shift, inference.rejects_shift)
    )
    return (
        Calibration(intercept=accepts, slope=1),
        Calibration(intercept=rejects - math.log(inference.extra_risk), slope=1),
    )


def blended_calibrations(cards: Sequence[Card], shares: Sequence[float]) -> list[Calibration] | None:
    """A card with no reject inference is calibrated to the accepts, and has no view of the rejects."""
    found = [calibrations(card) for card in cards]
    if not any(found):
        return None
    lines = np.array(
        [[(each.intercept, each.slope) for each in pair] if pair else [(0, 1)] * 2 for pair in found]
    )
    accepts = np.average(lines[:, 0], 0, shares)
    gap = np.average(lines[:, 1] - lines[:, 0], 0, np.multiply(shares, list(map(bool, found))))
    return [Calibration(intercept=a, slope=b) for a, b in np.round([accepts, accepts + gap], 6).tolist()]


def fitted_calibration(log_odds: Floats, goods: Floats, bads: Floats) -> Calibration:
    """The logistic regression of these outcomes on a card's log-odds of good."""
    intercept, slope = _regression([log_odds], goods, bads).round(6).tolist()
    return Calibration(intercept=intercept, slope=slope)


def _regression(scores: Sequence[Floats], goods: Floats, bads: Floats) -> Floats:
    """The intercept and the slopes of the log-odds of good, by Newton's method on standardised scores."""
    shares, good_shares = (goods + bads) / (goods + bads).sum(), goods / (goods + bads).sum()
    means = np.array([shares @ each for each in scores])
    spreads = np.array([math.sqrt(shares @ (each - shares @ each) ** 2) or 1 for each in scores])
    design = np.vstack([np.ones(len(shares)), (np.array(scores) - means[:, None]) / spreads[:, None]])
    rate = min(max(good_shares.sum(), 1e-9), 1 - 1e-9)
    ridge = np.diag([1e-12, *[_RIDGE * rate * (1 - rate)] * len(scores)])
    terms = np.array([math.log(rate / (1 - rate)), *[0.0] * len(scores)])
    for _ in range(_NEWTON_STEPS):
        fitted = 1 - _pd(terms @ design)
        hessian = design * (shares * fitted * (1 - fitted)) @ design.T + ridge
        step = np.linalg.solve(hessian, design @ (good_shares - shares * fitted) - ridge @ terms)
        # A full step can overshoot where bads are rare.
        terms += step / max(np.abs(step).max(), 1)
    return np.array([terms[0] - terms[1:] @ (means / spreads), *(terms[1:] / spreads)])


def inferred_bads(models: Sequence[tuple[Card | None, Floats]], counts: Counts) -> Floats:
    """The expected bads among each group's rows with no outcome, given each model's card and scores.

    To a card with reject inference they are rejects, unless they are known to have been accepted. Otherwise
    they go bad as known rows like them do.
    """
    if not counts.unknown.any():
        return np.zeros(len(counts.unknown))
    expected = []
    for card, scores in models:
        if card and card.scale and (lines := calibrations(card)):
            log_odds = card.scale.log_odds(scores)
            accepts, rejects = (_along(line, log_odds) for line in lines)
            shift, pending = level_shift(accepts, counts), counts.pending
            expected.append(
                pending * _pd(accepts + shift) + (counts.unknown - pending) * _pd(rejects + shift)
            )
    if expected:
        return np.asarray(np.mean(expected, axis=0))
    terms = _regression([scores for _, scores in models], counts.goods, counts.bads)
    return counts.unknown * _pd(terms[0] + terms[1:] @ np.array([scores for _, scores in models]))


def as_log_odds(scores: Floats) -> Floats:
    """Points are linear in the log-odds already, but a probability is not."""
    if ((scores >= 0) & (scores <= 1)).all():
        scores = scores.clip(1e-6, 1 - 1e-6)
        return np.log(scores / (1 - scores))
    return scores.clip(-1e12, 1e12)


def report_inference(cards: Sequence[Card], counts: Counts) -> None:
    if counts.unknown.any():
        how = "as the card's reject inference says" if any(map(calibrations, cards)) else "from their scores"
        inform(
            f"The outcomes of rows that have none are inferred {how}. The bad rate includes them, and the "
            "known bad rate leaves them out."
        )


def known_log_odds(card: Card, counts: ScoreCounts) -> Floats:
    """The log-odds of good that a card with a scale expects of rows whose outcome is known."""
    assert card.scale
    log_odds, lines = card.scale.log_odds(counts.scores), calibrations(card)
    return _along(lines[0], log_odds) if lines else log_odds


def mean_pd(log_odds: Floats, counts: Counts) -> float:
    """Of the rows with an outcome."""
    return float(np.average(_pd(log_odds), weights=counts.known))


def level_shift(log_odds: Floats, counts: Counts) -> float:
    """What must be added to the log-odds for the mean PD to equal the bad rate, found by bisection."""
    low, high, observed = -800.0, 800.0, counts.bads.sum() / counts.known.sum()
    while high - low > 1e-9:
        middle = (low + high) / 2
        low, high = (middle, high) if mean_pd(log_odds + middle, counts) > observed else (low, middle)
    return low


def _along(line: Calibration, log_odds: Floats) -> Floats:
    return line.intercept + line.slope * log_odds


def _pd(log_odds: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(log_odds.clip(-700, 700))))
