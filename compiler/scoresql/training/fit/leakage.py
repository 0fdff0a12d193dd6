"""Finding columns from after the outcome that pass the test of each column by itself."""

from collections.abc import Collection, Iterable

from scoresql.card.record import Dropped, DropReason
from scoresql.training.binning.screening import named_as_repayment
from scoresql.training.fit.selection import Choice
from scoresql.training.outcomes import Outcomes

# The model's divergence is its mean log-odds among goods less that among bads.
_MOST_DIVERGENCE = 7.0  # That of normal scores with a Gini of 0.94, which is the limit for one column.
# Honest features overlap, so have less divergence together than their IVs' sum. An identity such as
# balance = amount - repaid has far more, and is suspect from a Gini of 0.84.
_HIGH_DIVERGENCE, _MOST_SYNERGY = 4.0, 2.0
_LEAST_INFORMATION = 30  # With fewer bads than about this, a model can separate the classes by overfitting.
_LARGE_PART = 0.25  # Of the largest contribution. A smaller one is that of an honest column in the identity.


def joint_leaks(choice: Choice, outcomes: Outcomes) -> dict[str, Dropped]:
    """The features that most of the separation comes from, if the model as a whole is too good to be true."""
    # For a logistic model on WOE, a feature's part of the divergence is exactly its coefficient x IV.
    parts = {each: choice.coefficients[each.name] * each.iv for each in choice.kept}
    divergence, alone = sum(parts.values()), sum(each.iv for each in parts)
    limit = min(_MOST_DIVERGENCE, max(_HIGH_DIVERGENCE, _MOST_SYNERGY * alone))
    if divergence < limit or outcomes.information < _LEAST_INFORMATION:
        return {}
    if max(parts, key=parts.__getitem__).fine.rules.use:
        return {}
    large = [each for each, part in parts.items() if part >= _LARGE_PART * max(parts.values())]
    leaks = {each.name: DropReason.JOINT_LEAKAGE.given() for each in large if not each.fine.rules.use}
    # A near copy would only take a leak's place.
    copies = {
        name: why.details[1] for name, why in choice.dropped.items() if why.reason is DropReason.CORRELATION
    }
    return leaks | {name: DropReason.RELATED_LEAKAGE.given(of) for name, of in copies.items() if of in leaks}


def related_leaks(leaks: Iterable[str], names: Collection[str]) -> dict[str, Dropped]:
    """Once one column of repayments has proved to be from after the outcome, the others are taken to be."""
    proven = next(filter(named_as_repayment, leaks), None)
    related = filter(named_as_repayment, names) if proven else ()
    return dict.fromkeys(related, DropReason.RELATED_LEAKAGE.given(proven))
