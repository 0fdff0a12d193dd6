"""The logistic regression of good on WOE columns."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from statsmodels.base.model import LikelihoodModel
from statsmodels.discrete.discrete_model import Logit

from scoresql.support.columns import Floats
from scoresql.support.threads import each_block
from scoresql.training.outcomes import Outcomes

# Too slight to move an estimate, yet it keeps one finite when a feature splits the classes perfectly.
_RIDGE = 1e-6
_MOST_STEPS = 60


class Slopes(NamedTuple):
    """A log-likelihood with its gradient, and its curvature with the sign turned."""

    height: float
    gradient: Floats
    information: Floats


def summed(parts: Iterable[Slopes]) -> Slopes:
    return Slopes._make(map(sum, zip(*parts, strict=True)))


def row_slopes(log_odds: Floats, outcomes: Outcomes, rows: slice = slice(None)) -> Slopes:
    """The log-likelihood of some rows, and its derivatives in each row's log-odds of good."""
    log_odds = log_odds.clip(-500, 500)
    weights, bads = outcomes.evidence * outcomes.weights[rows], outcomes.evidence * outcomes.bads[rows]
    bad_odds = np.exp(-log_odds)
    good = 1 / (1 + bad_odds)
    expected_bads = weights * bad_odds * good
    return Slopes(float(weights @ np.log(good) - bads @ log_odds), expected_bads - bads, expected_bads * good)


def climb(
    slopes_at: Callable[[Floats], Slopes],
    start: Floats,
    tolerance: float,
    summit: Callable[[Floats, Slopes], Floats] | None = None,
) -> tuple[Floats, Slopes]:
    """Newton's method, halving a step that overshoots. `summit` finds the top of the local quadratic."""
    place, here = start, slopes_at(start)
    for _ in range(_MOST_STEPS):
        step = summit(place, here) - place if summit else np.linalg.solve(here.information, here.gradient)
        if np.abs(step).max() < tolerance:
            return place + step, here
        while (there := slopes_at(place + step)).height < here.height and np.abs(step).max() > tolerance:
            step /= 2
        place, here = place + step, there
    return place, here


def logit_slopes(design: Floats, outcomes: Outcomes, coefficients: Floats) -> Slopes:
    """`design` has a row for each term, and a column for each applicant."""

    def block(rows: slice) -> Slopes:
        terms = design[:, rows].astype(float)
        part = row_slopes(coefficients @ terms, outcomes, rows)
        gradient = terms @ part.gradient
        terms *= np.sqrt(part.information)
        return Slopes(part.height, gradient, terms @ terms.T)

    pull = -_RIDGE * coefficients
    ridge = Slopes(float(pull @ coefficients) / 2, pull, _RIDGE * np.eye(len(design)))
    return summed([ridge, *each_block(block, design.shape[1])])


class _WeightedLogit(Logit):  # type: ignore[misc]
    """Logit takes no weights, and GLM, which does, copies a large design several times over."""

    def __init__(self, design: Floats, outcomes: Outcomes) -> None:
        self._design, self._outcomes = design, outcomes
        self._last: tuple[bytes, Slopes] | None = None
        good = outcomes.goods / np.where(outcomes.weights > 0, outcomes.weights, 1)
        super().__init__(good, design.T, hasconst=True, check_rank=False)

    def _slopes(self, params: Floats) -> Slopes:
        if self._last is None or self._last[0] != params.tobytes():
            self._last = params.tobytes(), logit_slopes(self._design, self._outcomes, params)
        return self._last[1]

    def loglike(self, params: Floats) -> float:
        return self._slopes(params).height

    def score(self, params: Floats) -> Floats:
        return self._slopes(params).gradient

    def hessian(self, params: Floats) -> Floats:
        return -self._slopes(params).information


def fit_logit(design: Floats, outcomes: Outcomes, start: Floats) -> Any:
    """The results from statsmodels. Its steps are never halved, so `start` should be near the top."""
    # Logit's own fit adds results for each row, which would copy the design.
    return LikelihoodModel.fit(
        _WeightedLogit(design, outcomes), start, tol=1e-5, disp=False, warn_convergence=False
    )
