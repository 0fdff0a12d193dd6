"""The joint fit: every bin's log-odds refitted at once, in the order of its risk and close to the WOE fit."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag, cholesky, solve_triangular
from scipy.optimize import nnls
from scipy.sparse import csr_array

from scoresql.scoring.bins import Indexes
from scoresql.support.columns import Floats
from scoresql.support.threads import each_block
from scoresql.training.binning.coarse import CoarseClassing, step_signs
from scoresql.training.binning.shrinkage import normal_scores
from scoresql.training.fit.regression import Derivatives, newton_fit, row_derivatives, summed
from scoresql.training.outcomes import Outcomes, sums

# The precisions of a normal prior, each about the number of bads that it weighs. Large samples outweigh them.
_ORDINARY = 15.0  # A range's or group's distance from coefficient x WOE.
_SPECIAL = 2.0  # The same for missing and special bins, whose WOE counts one cause in many features.
_STEP = 40.0  # The difference in that distance between neighbours.
_CURVATURE = 15.0  # A monotone feature's departure from a straight line along its normal scores.
_COEFFICIENT = 15.0  # A coefficient's distance from the mean of all coefficients.

_FEW_SAMPLED = 30  # With fewer rows of a class, the sample's estimate of a bin is mostly noise.
_MOST_CELLS = 400  # A two-way table of two such codes still fits in the processor's cache.
_BLOCK = 131_072  # Enough rows to outweigh the cost of making each table.
_NEAR = 0.1  # The Hessian hardly changes over a step this small in log-odds, so it is reused.


def joint_fit(
    features: Sequence[CoarseClassing],
    indexes: Sequence[Indexes],
    outcomes: Outcomes,
    estimates: Floats,
    tolerance: float,
) -> tuple[float, list[Floats]]:
    """The intercept and each feature's log-odds. `estimates` are the WOE fit's, intercept first."""
    mean = min(float(estimates[1:].mean()), 1)
    priors = [_prior(each, c, mean, outcomes) for each, c in zip(features, estimates[1:], strict=True)]
    penalty = block_diag([[0]], *(prior[0] for prior in priors))
    linear = np.concatenate([[0], *(prior[1] for prior in priors)])
    bases = [_steps(each) for each in features]
    basis = csr_array(block_diag([[1]], *(each[0] for each in bases)))
    bounded = np.concatenate([[False], *(each[1] for each in bases)])
    sizes = [len(each.woe) for each in features]
    design = BinDesign(indexes, sizes, outcomes)

    def derivatives(log_odds: Floats) -> Derivatives:
        data, quadratic = design.derivatives(log_odds), penalty @ log_odds
        penalised = data.log_likelihood + float(log_odds @ (linear - quadratic / 2))
        return Derivatives(penalised, data.gradient + linear - quadratic, data.information + penalty)

    def optimum(log_odds: Floats, here: Derivatives) -> Floats:
        target = basis.T @ (here.gradient + here.information @ log_odds)
        return np.asarray(basis @ _bounded_optimum(basis.T @ here.information @ basis, target, bounded))

    start = np.concatenate(
        [estimates[:1], *(c * f.woe for f, c in zip(features, estimates[1:], strict=True))]
    )
    # Fixed cuts can leave the WOE fit against the stated direction, so begin at the nearest fit that is not.
    start = basis @ _bounded_optimum((basis.T @ basis).toarray(), basis.T @ start, bounded)
    fitted = newton_fit(derivatives, start, tolerance, optimum)[0]
    intercept, *log_odds = np.split(fitted, np.cumsum([1, *sizes[:-1]]))
    return float(intercept[0]), log_odds


def _steps(classing: CoarseClassing) -> tuple[Floats, NDArray[np.bool_]]:
    """Each bin's log-odds as a sum of terms, and which terms are steps that cannot be negative.

    The steps run from the riskiest bin to the safest, so a riskier bin never earns more points.
    """
    bins = np.arange(len(classing.woe))
    own = bins[classing.sources == bins]
    chain = own[np.argsort(classing.woe[own], kind="stable")]
    signs = np.ones(len(chain))
    if (
        classing.fine.feature.ranges
        and (np.diff(classing.woe[: classing.ordinary]) * step_signs(classing) <= 0).any()
    ):
        # Fixed cuts have put the bad rates at odds with the stated direction, which prevails.
        chain = own[own < classing.ordinary]
        signs = np.append(1, step_signs(classing)[chain[1:] - 1])[: len(chain)]
    # A last row of zeros serves the neutral bins.
    terms = np.eye(len(bins) + 1, len(bins))
    terms[np.ix_(chain, chain)] = np.tri(len(chain)) * signs
    return terms[classing.sources][:, own], np.isin(own, chain[1:])


def _prior(
    classing: CoarseClassing, coefficient: float, mean: float, outcomes: Outcomes
) -> tuple[Floats, Floats]:
    """The matrix P and vector b of a penalty v'Pv/2 - b'v on the bins' log-odds v."""
    count, woe, shares = classing.ordinary, classing.woe, classing.counts / classing.counts.sum()
    bins = np.arange(len(woe))
    penalty = np.diag(np.where(bins < count, _ORDINARY, _SPECIAL) * (classing.sources == bins))
    penalty += np.diag(_unsampled_information(classing) * (classing.sources == bins))
    order = bins[:count] if classing.fine.feature.ranges else np.argsort(woe[:count], kind="stable")
    order = order[classing.sources[order] == order]
    steps = np.diff(np.eye(len(woe))[order], axis=0)
    penalty += _STEP * steps.T @ steps
    linear = penalty @ (coefficient * woe)

    slope = shares * (woe - shares @ woe)
    slope /= slope @ woe
    penalty += _COEFFICIENT * np.outer(slope, slope)
    linear += _COEFFICIENT * mean * slope
    if classing.fine.feature.ranges and len(order) > 2 and not np.ptp(step_signs(classing)):
        gaps = np.diff(normal_scores(classing.counts[order])).clip(0.01)
        curvature = steps / gaps[:, None] - steps.sum(axis=0) / gaps.sum()
        penalty += _CURVATURE * curvature.T * gaps @ curvature
    if classing.credibility < 1:
        # Outweighing the data in this proportion leaves just the credible share of the groups' differences.
        weights = shares * (bins < count) * outcomes.information
        spread = np.diag(weights) - np.outer(weights, weights) / weights.sum()
        penalty += (1 / classing.credibility - 1) * spread
    return penalty, linear


def _unsampled_information(classing: CoarseClassing) -> Floats:
    """What its exact WOE knows of each bin that has too few rows in a sample to be fitted there."""
    if not classing.fine.exact:
        return np.zeros(len(classing.woe))
    every, sampled = (
        np.array([sums(classing.lookup, side) for side in each]) for each in classing.fine.exact.rows
    )
    thin = ((sampled < _FEW_SAMPLED) & (sampled < every)).any(axis=0)
    # The half row keeps a bin of one class from having no information at all.
    goods, bads = (side * classing.fine.weight_scale + 0.5 for side in (classing.goods, classing.bads))
    return np.asarray(thin * goods * bads / (goods + bads))


def _bounded_optimum(information: Floats, target: Floats, bounded: NDArray[np.bool_]) -> Floats:
    """The x that maximises target.x - x'Ix/2 with no `bounded` term negative."""
    order = np.argsort(bounded, kind="stable")
    free = len(order) - int(bounded.sum())
    # With the free terms first, the factor's lower corner is the problem in the bounded terms alone.
    factor = cholesky(information[np.ix_(order, order)] + 1e-9 * np.eye(len(order)))
    response = solve_triangular(factor, target[order], trans="T")
    steps = _dual_nnls(factor[free:, free:], response[free:]) if bounded.any() else response[:0]
    rest = solve_triangular(factor[:free, :free], response[:free] - factor[:free, free:] @ steps)
    return np.append(rest, steps)[np.argsort(order)]


def _dual_nnls(factor: Floats, response: Floats) -> Floats:
    """The x >= 0 that brings `factor` @ x nearest to `response`.

    NNLS takes an iteration for each term above zero. That is most of them here, and few in the dual problem.
    """
    inverse = solve_triangular(factor, np.eye(len(response)))
    multipliers = nnls(inverse.T, -response, maxiter=50 * len(response))[0]
    return np.where(multipliers > 0, 0, (inverse @ (response + inverse.T @ multipliers)).clip(0))


class BinDesign:
    """The log-likelihood as a function of the intercept and of every bin's log-odds, with no dummy columns.

    The Hessian needs a two-way table for each pair of features. Packing a few features into one code
    leaves far fewer tables to count.
    """

    def __init__(self, indexes: Sequence[Indexes], sizes: Sequence[int], outcomes: Outcomes) -> None:
        self._outcomes = outcomes
        self._counted: tuple[Floats, Floats] | None = None
        limit = min(np.sqrt(len(outcomes.goods)), _MOST_CELLS)
        # The intercept is a feature with one bin.
        self._codes, self._members = [np.zeros(len(outcomes.goods), np.int16)], [np.ones((1, 1))]
        for rows, size in zip(indexes, sizes, strict=True):
            members = self._members[-1]
            if len(members) * size > limit:
                self._codes.append(rows)
                self._members.append(np.eye(size))
            else:
                self._codes[-1] = self._codes[-1] * np.int16(size) + rows
                tiled = np.tile(np.eye(size), (len(members), 1))
                self._members[-1] = np.hstack([members.repeat(size, axis=0), tiled])
        ends = np.cumsum([0, *(members.shape[1] for members in self._members)])
        self._spans = [slice(start, stop) for start, stop in pairwise(ends)]

    def derivatives(self, log_odds: Floats) -> Derivatives:
        again = self._counted is None or np.abs(log_odds - self._counted[0]).max() > _NEAR
        found = summed(each_block(partial(self._block, log_odds, again), len(self._codes[0]), _BLOCK))
        if again or self._counted is None:
            self._counted = log_odds, found.information
        return found._replace(information=self._counted[1])

    def _block(self, log_odds: Floats, with_tables: bool, rows: slice) -> Derivatives:
        codes = [each[rows].astype(np.intp) for each in self._codes]
        packs = list(zip(codes, self._members, self._spans, strict=True))
        total = np.zeros(len(codes[0]))
        for cells, members, span in packs:
            total += (members @ log_odds[span]).take(cells, mode="clip")
        part = row_derivatives(total, self._outcomes, rows)
        gradient = [sums(cells, part.gradient, len(members)) @ members for cells, members, _ in packs]
        upper = np.zeros((len(log_odds),) * 2)
        for place, (cells, members, span) in enumerate(packs if with_tables else []):
            upper[span, span] = members.T * sums(cells, part.information, len(members)) @ members / 2
            for others, their_members, their_span in packs[place + 1 :]:
                width = len(their_members)
                table = sums(cells * width + others, part.information, len(members) * width)
                upper[span, their_span] = members.T @ table.reshape(-1, width) @ their_members
        return Derivatives(part.log_likelihood, np.concatenate(gradient), upper + upper.T)
