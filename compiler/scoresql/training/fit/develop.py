"""From a development sample to a fitted model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scoresql.card import Scale
from scoresql.card.record import Candidate, Coefficient, Dropped, RejectInference
from scoresql.errors import DataError
from scoresql.scoring.bins import Indexes
from scoresql.support.columns import Floats
from scoresql.support.progress import step
from scoresql.training.binning.coarse import CoarseClassing, merge_violating_bins
from scoresql.training.binning.fine import Screened, screen
from scoresql.training.fit import rejects
from scoresql.training.fit.joint import joint_fit
from scoresql.training.fit.regression import glm_fit
from scoresql.training.fit.selection import Choice, Stepwise, select_features
from scoresql.training.notices import no_features
from scoresql.training.outcomes import Outcomes
from scoresql.training.sample import Sample
from scoresql.training.spec import Selection, Spec

_TOLERANCE = 0.003  # Newton's method converges quadratically, so a last step this small leaves about 1e-5.
_NO_LIMITS = Selection(max_correlation=1, max_vif=1e7, max_p_value=1)  # Only a wrong sign removes a feature.
_USUAL_COEFFICIENT = 0.7  # Where most WOE coefficients end up, which saves a step.


@dataclass(frozen=True)
class Model:
    features: list[CoarseClassing]
    indexes: list[Indexes]
    intercept: float
    log_odds: list[Floats]
    coefficients: list[Coefficient]
    zeroed: dict[str, Dropped]
    """The features that broke a limit, and how. They are held at zero."""

    @property
    def row_log_odds(self) -> Floats:
        return np.asarray(self.intercept + sum(map(np.take, self.log_odds, self.indexes))).round(6)


@dataclass(frozen=True)
class Developed:
    model: Model
    outcomes: Outcomes
    """Those that the model was fitted to: the known ones, and any that were inferred."""
    screened: list[Screened]
    candidates: tuple[Candidate, ...]
    rejects: RejectInference | None


def develop(sample: Sample, names: list[str], spec: Spec) -> Developed:
    """Choose features and bins, then fit them to every row until no feature breaks a limit."""
    screened, choice = _choose(sample, names, spec)
    dropped = {each.name: each.dropped for each in screened if each.dropped} | choice.dropped
    features, outcomes = choice.kept, sample.known
    while features:
        step("Fitting")
        if spec.rejects:
            # Inferring again from the final bins makes the card depend on those alone.
            accepts = [each.measured(sample.known) for each in features]
            before = fit(accepts, sample.known, spec.replace(selection=_NO_LIMITS))
            outcomes = rejects.inferred(sample, before.row_log_odds, before.indexes, spec.rejects)
            measured = [each.measured(outcomes) for each in features]
            if (features := list(map(merge_violating_bins, measured))) != measured:
                continue
        model = fit(features, outcomes, spec)
        leaving = [each for each in features if each.name in model.zeroed and not each.fine.rules.use]
        if not leaving:
            ivs = {each.name: round(each.iv, 6) for each in (*choice.candidates, *features)}
            texts = {name: why.text for name, why in dropped.items()}
            candidates = (Candidate(name=name, iv=ivs.get(name), dropped=texts.get(name)) for name in names)
            effect = None
            if spec.rejects:
                shifts = Scale(pdo=spec.scale.pdo).factor * (model.row_log_odds - before.row_log_odds)
                effect = rejects.effect(sample, outcomes, shifts, spec.rejects)
            return Developed(model, outcomes, screened, tuple(candidates), effect)
        dropped |= {each.name: model.zeroed[each.name] for each in leaving}
        features = [each for each in features if each not in leaving]
    raise DataError(no_features(dropped))


def _choose(sample: Sample, names: list[str], spec: Spec) -> tuple[list[Screened], Choice]:
    screened = screen(sample.columns, names, spec, sample.known)
    choice = select_features(screened, sample.known, spec)
    if spec.rejects is None or not choice.kept:
        return screened, choice
    if not sample.rejects.any():
        raise DataError(
            "Every reject falls in the holdout. Move its start, or remove [rejects] from the spec."
        )
    before = fit(choice.kept, sample.known, spec)
    outcomes = rejects.inferred(sample, before.row_log_odds, before.indexes, spec.rejects)
    again = screen(sample.columns, [each.name for each in screened if not each.dropped], spec, outcomes)
    latest = {each.name: rejects.rescreened(each, sample) for each in again}
    screened = [latest.get(each.name, each) for each in screened]
    return screened, select_features(screened, outcomes, spec)


def fit(features: Sequence[CoarseClassing], outcomes: Outcomes, spec: Spec) -> Model:
    """The fit of chosen bins to every row. It depends on nothing else, so a card's spec gives it again."""
    stepwise = Stepwise(features, slice(None), outcomes, spec.selection, _TOLERANCE)
    stepwise.start_with(dict.fromkeys(range(len(features)), _USUAL_COEFFICIENT))
    kept, results = stepwise.kept, glm_fit(stepwise.design, outcomes, stepwise.estimates)
    zeroed = {features[i].name: reason for i, reason in stepwise.dropped.items()}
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
    return Model(list(features), indexes, intercept, log_odds, coefficients, zeroed)


def _with_worst(classing: CoarseClassing, log_odds: Floats) -> Floats:
    """Where a direction overrules the bad rates, the lowest WOE need not have the fewest points."""
    rules = classing.fine.rules
    if rules.missing == "worst":
        log_odds[classing.lookup[classing.fine.feature.missing_index]] = log_odds[classing.sources >= 0].min()
    if rules.unseen == "worst":
        log_odds[-1] = log_odds[:-1].min()
    return log_odds
