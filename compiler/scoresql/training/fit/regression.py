"""The logistic regression of good on WOE columns."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from statsmodels.base.model import LikelihoodModelResults
from statsmodels.discrete.discrete_model import Logit
from statsmodels.genmod.families import Binomial
from statsmodels.genmod.generalized_linear_model import GLM

from scoresql.support.columns import Floats
from scoresql.support.threads import each_block
from scoresql.training.outcomes import Outcomes

_RIDGE = 1e-6  # Too slight to move an estimate, yet it keeps one finite under perfect separation.
_MOST_STEPS = 60  # Only a diverging fit needs more than ten.
_BLOCK = 16_384  # statsmodels copies its design several times, so it is given this many rows at once.


class Derivatives(NamedTuple):
    log_likelihood: float
    gradient: Floats
    information: Floats
    """The negative of the Hessian."""


def summed(parts: Iterable[Derivatives]) -> Derivatives:
    return Derivatives._make(map(sum, zip(*parts, strict=True)))


def row_derivatives(log_odds: Floats, outcomes: Outcomes, rows: slice = slice(None)) -> Derivatives:
    """The log-likelihood of some rows, and its derivatives in each row's log-odds of good."""
    log_odds = log_odds.clip(-500, 500)
    weights, bads = (
        outcomes.weight_scale * outcomes.weights[rows],
        outcomes.weight_scale * outcomes.bads[rows],
    )
    bad_odds = np.exp(-log_odds)
    good = 1 / (1 + bad_odds)
    expected = weights * bad_odds * good
    return Derivatives(float(weights @ np.log(good) - bads @ log_odds), expected - bads, expected * good)


def newton_fit(
    derivatives_at: Callable[[Floats], Derivatives],
    start: Floats,
    tolerance: float,
    optimum: Callable[[Floats, Derivatives], Floats] | None = None,
) -> tuple[Floats, Derivatives]:
    """Newton's method with step halving. `optimum` maximises the local quadratic under any constraints."""
    point, here = start, derivatives_at(start)
    for _ in range(_MOST_STEPS):
        step = optimum(point, here) - point if optimum else np.linalg.solve(here.information, here.gradient)
        if np.abs(step).max() < tolerance:
            return point + step, here
        while (there := derivatives_at(point + step))[0] < here[0] and np.abs(step).max() > tolerance:
            step /= 2
        point, here = point + step, there
    return point, here


def logit_derivatives(design: Floats, outcomes: Outcomes, coefficients: Floats) -> Derivatives:
    """`design` has a row for each term, and a column for each applicant."""

    def block(rows: slice) -> Derivatives:
        terms = design[:, rows].astype(float)
        part = row_derivatives(coefficients @ terms, outcomes, rows)
        gradient = terms @ part.gradient
        terms *= np.sqrt(part.information)
        return Derivatives(part.log_likelihood, gradient, terms @ terms.T)

    penalty = _RIDGE * coefficients
    ridge = Derivatives(-float(penalty @ coefficients) / 2, -penalty, _RIDGE * np.eye(len(design)))
    return summed([ridge, *each_block(block, design.shape[1])])


def statsmodels_fit(design: Floats, outcomes: Outcomes, start: Floats) -> Any:
    """The results of the regression by statsmodels. `start` must be within one Newton step of the optimum."""
    # Logit takes no weights, but it is four times as fast as GLM.
    unweighted = outcomes.even and abs(outcomes.weight_scale * outcomes.weights[0] - 1) < 1e-12
    # The expected Hessian equals the observed one here, and allows weights of zero.
    expected = {} if unweighted else {"observed": False}

    def model(rows: slice) -> Any:
        weights, terms = outcomes.weights[rows], design[:, rows].astype(float).T
        good = outcomes.goods[rows] / np.where(weights > 0, weights, 1)
        if unweighted:
            return Logit(good, terms, hasconst=True, check_rank=False)
        return GLM(good, terms, Binomial(), var_weights=outcomes.weight_scale * weights, hasconst=True)

    def block(rows: slice) -> Derivatives:
        part = model(rows)
        return Derivatives(0, part.score(start), -part.hessian(start, **expected))

    if design.shape[1] <= _BLOCK:
        options = {"disp": False} if unweighted else {"optim_hessian": "eim", "cov_type": "eim"}
        return model(slice(None)).fit(start, method="newton", tol=1e-4, **options)
    # The score and the Hessian of a sample are the sums of those of its blocks.
    total = summed(each_block(block, design.shape[1], _BLOCK))
    covariance = np.linalg.inv(total.information)
    return LikelihoodModelResults(model(slice(_BLOCK)), start + covariance @ total.gradient, covariance)


def sampling_errors(design: Floats, outcomes: Outcomes, results: Any) -> Floats:
    """Sandwich standard errors, which allow for rows having been drawn with unequal chances."""

    def block(rows: slice) -> Floats:
        terms = design[:, rows].astype(float)
        terms *= row_derivatives(results.params @ terms, outcomes, rows).gradient
        return np.asarray(terms @ terms.T)

    covariance, spread = results.cov_params(), np.sum(each_block(block, design.shape[1]), axis=0)
    return np.asarray(np.sqrt(np.diag(covariance @ spread @ covariance)))
