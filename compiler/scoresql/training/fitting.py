"""The fit of chosen bins to every row. It depends on nothing else, so a card's spec gives the card again."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scoresql.card.record import Coefficient
from scoresql.scoring.bins import Indexes
from scoresql.support.columns import Floats
from scoresql.training.binned import Binned
from scoresql.training.joint import joint_fit
from scoresql.training.outcomes import Outcomes
from scoresql.training.regression import fit_logit
from scoresql.training.selection import Stepwise
from scoresql.training.spec import Spec


@dataclass(frozen=True)
class Model:
    features: list[Binned]
    indexes: list[Indexes]
    intercept: float
    log_odds: list[Floats]
    coefficients: list[Coefficient]
    faults: dict[str, str]
    """The features that broke a limit, and how. They are held at zero."""

    def row_log_odds(self, rows: int) -> Floats:
        total = np.full(rows, self.intercept)
        for log_odds, indexes in zip(self.log_odds, self.indexes, strict=True):
            total += log_odds.take(indexes)
        return total


def fit(features: Sequence[Binned], outcomes: Outcomes, spec: Spec) -> Model:
    stepwise = Stepwise(features, slice(None), outcomes, spec.selection, 0.003)
    stepwise.start_with(dict.fromkeys(range(len(features)), 0.7))
    kept, results = stepwise.kept, fit_logit(stepwise.design, outcomes, stepwise.estimates)
    faults = {features[i].name: reason for i, reason in stepwise.dropped.items()}
    coefficients = [Coefficient(feature=each.name, estimate=0) for each in features]
    for term, (i, vif) in enumerate(zip(kept, stepwise.vifs(kept), strict=True), 1):
        coefficients[i] = Coefficient(
            feature=features[i].name,
            estimate=round(results.params[term], 6),
            standard_error=float(f"{results.bse[term]:.4g}"),
            p_value=float(f"{results.pvalues[term]:.3g}"),
            vif=round(vif, 3),
        )
    estimates = results.params.round(6)
    # The design is the largest thing that training holds.
    del stepwise, results

    indexes = [each.indexes() for each in features]
    intercept = float(estimates[0])
    log_odds = [term.estimate * each.woe for term, each in zip(coefficients, features, strict=True)]
    if spec.fit == "joint" and kept:
        live, rows = [features[i] for i in kept], [indexes[i] for i in kept]
        intercept, refitted = joint_fit(live, rows, outcomes, estimates, 0.01)
        for i, values in zip(kept, refitted, strict=True):
            log_odds[i] = _with_worst(features[i], values)
    return Model(list(features), indexes, intercept, log_odds, coefficients, faults)


def _with_worst(binned: Binned, log_odds: Floats) -> Floats:
    """Where a direction overrules the bad rates, the lowest WOE need not have the fewest points."""
    rules = binned.fine.rules
    if rules.missing == "worst":
        log_odds[binned.lookup[binned.fine.feature.missing_index]] = log_odds[binned.sources >= 0].min()
    if rules.unseen == "worst":
        log_odds[-1] = log_odds[:-1].min()
    return log_odds
