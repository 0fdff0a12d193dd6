"""Finding columns from after the outcome that pass the test of each column by itself."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from scoresql.card.record import Dropped, DropReason
from scoresql.support.metrics import separation
from scoresql.training.binning.coarse import CoarseClassing
from scoresql.training.binning.screening import LEAKAGE_GINI, named_as_repayment
from scoresql.training.binning.shrinkage import normal_scores
from scoresql.training.fit.selection import Choice
from scoresql.training.outcomes import Outcomes

# The model's divergence is its mean log-odds among goods less that among bads.
_MOST_DIVERGENCE = 7.0  # That of normal scores with a Gini of 0.94, which is the limit for one column.
# Honest features overlap, so have less divergence together than their IVs' sum. An identity such as
# balance = amount - repaid has far more, and is suspect from a Gini of 0.84.
_HIGH_DIVERGENCE, _MOST_SYNERGY = 4.0, 2.0
_LEAST_INFORMATION = 30  # With fewer bads than about this, a model can separate the classes by overfitting.
_SUSPECT_IV = 0.5  # The usual rule of thumb. A weaker column does a card little harm.
_LARGE_PART = 0.25  # Of the largest contribution. A smaller one is that of an honest column in the identity.


def joint_leaks(choice: Choice, outcomes: Outcomes) -> dict[str, Dropped]:
    """The features that most of the separation comes from, if together they are too good to be true."""
    if outcomes.information < _LEAST_INFORMATION:
        return {}
    parts = _suspect_model(choice) or _suspect_discriminant(choice, outcomes)
    if not parts or max(parts, key=parts.__getitem__).fine.rules.use:
        return {}
    large = [each for each, part in parts.items() if part >= _LARGE_PART * max(parts.values())]
    leaks = {each.name: DropReason.JOINT_LEAKAGE.given() for each in large if not each.fine.rules.use}
    # A near copy would only take a leak's place.
    copies = {
        name: why.details[1] for name, why in choice.dropped.items() if why.reason is DropReason.CORRELATION
    }
    return leaks | {name: DropReason.RELATED_LEAKAGE.given(of) for name, of in copies.items() if of in leaks}


def _suspect_model(choice: Choice) -> dict[CoarseClassing, float]:
    """Each feature's part of the model's divergence, which is coefficient x IV, if that is too high."""
    parts = {each: choice.coefficients[each.name] * each.iv for each in choice.kept}
    limit = min(_MOST_DIVERGENCE, max(_HIGH_DIVERGENCE, _MOST_SYNERGY * sum(each.iv for each in parts)))
    return parts if sum(parts.values()) >= limit else {}


def _suspect_discriminant(choice: Choice, outcomes: Outcomes) -> dict[CoarseClassing, float]:
    """The same for a linear discriminant on the normal scores of every numeric candidate.

    It finds a leak that shows only beside a column that is never selected, such as the amount lent.
    """
    numeric = [each for each in choice.candidates if each.fine.feature.cuts]
    if not any(each.iv > _SUSPECT_IV and each.name in choice.coefficients for each in numeric):
        return {}
    some, scores = outcomes.take(choice.rows), np.empty((len(numeric), len(choice.rows)))
    for column, fine in zip(scores, (each.fine for each in numeric), strict=True):
        counts = (fine.goods + fine.bads)[: fine.ordinary]
        # Missing and special values are put in the middle.
        np.append(normal_scores(counts), 0).take(fine.codes[choice.rows], out=column, mode="clip")
    means = [scores @ side / side.sum() for side in (some.goods, some.bads)]
    between = sum(side.sum() * np.outer(m, m) for side, m in zip((some.goods, some.bads), means, strict=True))
    within = (scores * some.weights @ scores.T - between) / some.total
    coefficients = np.linalg.solve(within + 1e-6 * np.eye(len(numeric)), means[0] - means[1])
    parts = coefficients * (means[0] - means[1])
    # Each column adds about 1 / information to the divergence by chance.
    if parts.sum() - 2 * len(numeric) / outcomes.information < _MOST_DIVERGENCE:
        return {}
    found = separation(*some.tally(np.unique((coefficients @ scores).round(9), return_inverse=True)[1], 0))
    return dict(zip(numeric, parts, strict=True)) if found and found.gini >= LEAKAGE_GINI else {}


def related_leaks(
    leaks: Collection[str], names: Collection[str], sources: Mapping[str, Sequence[str]]
) -> dict[str, Dropped]:
    """Once one column of repayments has proved to be from after the outcome, the others are taken to be.

    So is a feature whose `sources` include a leak.
    """
    proven = next(filter(named_as_repayment, leaks), None)
    related = dict.fromkeys(filter(named_as_repayment, names) if proven else (), proven)
    derived = {name: each for name in names for each in sources.get(name, ()) if each in (*leaks, *related)}
    return {name: DropReason.RELATED_LEAKAGE.given(leak) for name, leak in (related | derived).items()}
