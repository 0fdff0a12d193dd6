"""The joint fit: every bin's log-odds refitted at once, in the order of its risk and close to the WOE fit."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag, cholesky, solve_triangular
from scipy.optimize import nnls
from scipy.sparse import csr_array

from scoresql.scoring.bins import Indexes
from scoresql.support.columns import Floats
from scoresql.training.binned import Binned
from scoresql.training.binning import step_signs
from scoresql.training.crossing import BinDesign
from scoresql.training.outcomes import Outcomes
from scoresql.training.regression import Slopes, climb
from scoresql.training.shrinkage import normal_scores

# The prior's precisions, each about the number of bads that it is worth. Large samples outweigh them all.
_ORDINARY = 15.0  # a range's or group's distance from coefficient x WOE
_OTHER = 2.0  # the same for missing and special bins, whose WOE counts one cause in many features
_STEP = 40.0  # the difference in that distance between neighbours
_BEND = 15.0  # a monotone feature's departure from a straight line along its normal scores
_COEFFICIENT = 15.0  # a coefficient's distance from the mean of all coefficients


def joint_fit(
    features: Sequence[Binned],
    indexes: Sequence[Indexes],
    outcomes: Outcomes,
    estimates: Floats,
    tolerance: float,
) -> tuple[float, list[Floats]]:
    """The intercept and each feature's log-odds. `estimates` are the WOE fit's, intercept first."""
    usual = min(float(estimates[1:].mean()), 1)
    priors = [_prior(each, c, usual, outcomes) for each, c in zip(features, estimates[1:], strict=True)]
    stiffness = block_diag([[0]], *(prior[0] for prior in priors))
    pull = np.concatenate([[0], *(prior[1] for prior in priors)])
    bases = [_steps(each) for each in features]
    basis = csr_array(block_diag([[1]], *(each[0] for each in bases)))
    bounded = np.concatenate([[False], *(each[1] for each in bases)])
    sizes = [len(each.woe) for each in features]
    design = BinDesign(indexes, sizes, outcomes)

    def slopes(log_odds: Floats) -> Slopes:
        data, strain = design.slopes(log_odds), stiffness @ log_odds
        height = data.height + float(log_odds @ (pull - strain / 2))
        return Slopes(height, data.gradient + pull - strain, data.information + stiffness)

    def summit(log_odds: Floats, here: Slopes) -> Floats:
        target = basis.T @ (here.gradient + here.information @ log_odds)
        return np.asarray(basis @ _bounded_top(basis.T @ here.information @ basis, target, bounded))

    start = np.concatenate(
        [estimates[:1], *(c * f.woe for f, c in zip(features, estimates[1:], strict=True))]
    )
    # Fixed cuts can leave the WOE fit against the stated direction, so begin at the nearest fit that is not.
    start = basis @ _bounded_top((basis.T @ basis).toarray(), basis.T @ start, bounded)
    intercept, *log_odds = np.split(climb(slopes, start, tolerance, summit)[0], np.cumsum([1, *sizes[:-1]]))
    return float(intercept[0]), log_odds


def _steps(binned: Binned) -> tuple[Floats, NDArray[np.bool_]]:
    """Each bin's log-odds as a sum of terms, and which terms are steps that cannot be negative.

    The steps run from the riskiest bin to the safest, so a riskier bin never earns more points.
    """
    bins = np.arange(len(binned.woe))
    own = bins[binned.sources == bins]
    chain = own[np.argsort(binned.woe[own], kind="stable")]
    signs = np.ones(len(chain))
    if (
        binned.fine.feature.ranges
        and (np.diff(binned.woe[: binned.ordinary]) * step_signs(binned) <= 0).any()
    ):
        # Fixed cuts have put the bad rates at odds with the stated direction, which prevails.
        chain = own[own < binned.ordinary]
        signs = np.append(1, step_signs(binned)[chain[1:] - 1])[: len(chain)]
    # A last row of zeros serves the neutral bins.
    terms = np.eye(len(bins) + 1, len(bins))
    terms[np.ix_(chain, chain)] = np.tri(len(chain)) * signs
    return terms[binned.sources][:, own], np.isin(own, chain[1:])


def _prior(binned: Binned, coefficient: float, usual: float, outcomes: Outcomes) -> tuple[Floats, Floats]:
    """The matrix P and vector b of a penalty v'Pv/2 - b'v on the bins' log-odds v."""
    count, woe, shares = binned.ordinary, binned.woe, binned.counts / binned.counts.sum()
    bins = np.arange(len(woe))
    stiffness = np.diag(np.where(bins < count, _ORDINARY, _OTHER) * (binned.sources == bins))
    order = bins[:count] if binned.fine.feature.ranges else np.argsort(woe[:count], kind="stable")
    order = order[binned.sources[order] == order]
    steps = np.diff(np.eye(len(woe))[order], axis=0)
    stiffness += _STEP * steps.T @ steps
    pull = stiffness @ (coefficient * woe)

    slope = shares * (woe - shares @ woe)
    slope /= slope @ woe
    stiffness += _COEFFICIENT * np.outer(slope, slope)
    pull += _COEFFICIENT * usual * slope
    if binned.fine.feature.ranges and len(order) > 2 and not np.ptp(step_signs(binned)):
        gaps = np.diff(normal_scores(binned.counts[order])).clip(0.01)
        bends = steps / gaps[:, None] - steps.sum(axis=0) / gaps.sum()
        stiffness += _BEND * bends.T * gaps @ bends
    if binned.credibility < 1:
        # Outweighing the data in this proportion leaves just the credible share of the groups' differences.
        weights = shares * (bins < count) * outcomes.information
        spread = np.diag(weights) - np.outer(weights, weights) / weights.sum()
        stiffness += (1 / binned.credibility - 1) * spread
    return stiffness, pull


def _bounded_top(curvature: Floats, target: Floats, bounded: NDArray[np.bool_]) -> Floats:
    """The x that maximises target.x - x'Cx/2 with no `bounded` term negative."""
    order = np.argsort(bounded, kind="stable")
    free = len(order) - int(bounded.sum())
    # With the free terms first, the factor's lower corner is the problem in the bounded terms alone.
    factor = cholesky(curvature[np.ix_(order, order)] + 1e-9 * np.eye(len(order)))
    aim = solve_triangular(factor, target[order], trans="T")
    steps = _not_negative(factor[free:, free:], aim[free:]) if bounded.any() else aim[:0]
    rest = solve_triangular(factor[:free, :free], aim[:free] - factor[:free, free:] @ steps)
    return np.append(rest, steps)[np.argsort(order)]


def _not_negative(factor: Floats, aim: Floats) -> Floats:
    """The x >= 0 that brings `factor` @ x nearest to `aim`.

    NNLS takes a round for each term above zero. That is most of them here, and few in the dual problem.
    """
    inverse = solve_triangular(factor, np.eye(len(aim)))
    pressures = nnls(inverse.T, -aim, maxiter=50 * len(aim))[0]
    return np.where(pressures > 0, 0, (inverse @ (aim + inverse.T @ pressures)).clip(0))
