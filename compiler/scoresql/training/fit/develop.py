"""From a development sample to a fitted model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import ndtr

from scoresql.card import Scale
from scoresql.card.record import Candidate, Coefficient, Dropped, DropReason
from scoresql.errors import DataError
from scoresql.scoring.bins import Indexes
from scoresql.support.columns import Floats
from scoresql.support.progress import step
from scoresql.training.binning.coarse import CoarseClassing, merge_violating_bins, univariate_classing
from scoresql.training.binning.fine import Screened, screen
from scoresql.training.binning.recount import raked, recounted
from scoresql.training.fit import rejects
from scoresql.training.fit.joint import joint_fit
from scoresql.training.fit.leakage import joint_leaks, related_leaks
from scoresql.training.fit.regression import sampling_errors, statsmodels_fit
from scoresql.training.fit.selection import (
    OVERLAPS,
    Choice,
    Stepwise,
    correlations,
    overlap,
    select_features,
    unusable,
    vifs,
    woe_design,
)
from scoresql.training.notices import no_features
from scoresql.training.outcomes import Outcomes
from scoresql.training.sample import Sample
from scoresql.training.spec import Rejects, Selection, Spec

_TOLERANCE = 0.003  # Newton's method converges quadratically, so a last step this small leaves about 1e-5.
_NO_LIMITS = Selection(max_correlation=1, max_vif=1e7, max_p_value=1)  # Only a wrong sign removes a feature.
_USUAL_COEFFICIENT = 0.7  # Where most WOE coefficients end up, which saves a step.
_ONE_CLASS_MARGIN = np.log(8)  # No data shows how extreme a bin of one class is, so it gets 3 PDO at most.


@dataclass(frozen=True)
class Model:
    features: list[CoarseClassing]
    indexes: list[Indexes]
    intercept: float
    log_odds: list[Floats]
    coefficients: list[Coefficient]
    unfitted: dict[str, Dropped]
    """The features that were left out of the regression, and why."""

    @property
    def row_log_odds(self) -> Floats:
        return np.asarray(self.intercept + sum(map(np.take, self.log_odds, self.indexes))).round(6)


@dataclass(frozen=True)
class Developed:
    sample: Sample
    model: Model
    outcomes: Outcomes
    """Those that the model was fitted to: the known ones, and any that were inferred."""
    screened: list[Screened]
    candidates: tuple[Candidate, ...]
    dropped: dict[str, Dropped]
    shifts: Floats
    """How far reject inference moved each row's score."""
    barred: frozenset[str]
    """The columns that may not be used at all, such as leaks, as against those that selection passed over."""


def develop(sample: Sample, screened: list[Screened], spec: Spec) -> Developed:
    """Choose features and bins, then fit them to every row until no feature breaks a limit."""
    step("Finding bins")
    own = {each.name: univariate_classing(each.fine) for each in screened if each.fine}
    dropped = {each.name: each.dropped for each in screened if each.dropped}
    leaks, choice = _select_without_leaks(own, dropped, sample, spec)
    dropped |= leaks
    barred = frozenset(dropped)
    # A segment may have no rejects, as when all existing customers are accepted.
    inference = spec.rejects if sample.rejects.any() else None
    judged = sample.known
    if inference and choice.kept:
        choice, judged = _select_with_rejects(choice, sample, spec, inference)
    dropped |= choice.dropped
    features, outcomes = recounted(choice.kept, sample), sample.known
    for each in features if sample.population else ():
        # The exact counts settle `min_iv`. With reject inference, it applies to the inferred outcomes.
        if reason := unusable(each.measured(judged), spec.selection):
            own[each.name], dropped[each.name] = each, reason
    features = [each for each in features if each.name not in dropped]
    while features:
        step("Fitting")
        if inference:
            # Inferring again from the final bins makes the card depend on those alone.
            accepts = [each.measured(sample.known) for each in features]
            before = fit(accepts, sample.known, spec.replace(selection=_NO_LIMITS))
            outcomes = rejects.inferred(sample, before.row_log_odds, before.indexes, inference)
            measured = [each.measured(outcomes) for each in features]
            if (features := list(map(merge_violating_bins, measured))) != measured:
                continue
        model = fit(features, outcomes, spec)
        leaving = [each for each in features if each.name in model.unfitted and not each.fine.rules.use]
        if not leaving:
            dropped = _explained(dropped, own, features, outcomes, spec.selection)
            ivs = {name: round(each.iv, 6) for name, each in own.items()}
            texts = {name: why.text for name, why in dropped.items()}
            names = (each.name for each in screened)
            candidates = (Candidate(name=name, iv=ivs.get(name), dropped=texts.get(name)) for name in names)
            shifts = np.broadcast_to(0.0, len(outcomes.goods))
            if inference:
                shifts = Scale(pdo=spec.scale.pdo).factor * (model.row_log_odds - before.row_log_odds)
            return Developed(sample, model, outcomes, screened, tuple(candidates), dropped, shifts, barred)
        dropped |= {each.name: model.unfitted[each.name] for each in leaving}
        features = [each for each in features if each not in leaving]
    raise DataError(no_features(_explained(dropped, own, [], outcomes, spec.selection)))


def _select_without_leaks(
    own: dict[str, CoarseClassing], dropped: dict[str, Dropped], sample: Sample, spec: Spec
) -> tuple[dict[str, Dropped], Choice]:
    """Select again for as long as the model shows leakage. The further leaks come first in the result."""
    alone = [name for name, why in dropped.items() if why.reason is DropReason.LEAKAGE]
    optional = [name for name, each in own.items() if name not in dropped and not each.fine.rules.use]
    leaks: dict[str, Dropped] = {}
    while True:
        leaks = related_leaks([*alone, *leaks], optional, sample.sources) | leaks
        candidates = [each for name, each in own.items() if name not in dropped and name not in leaks]
        choice = select_features(candidates, sample.known, spec)
        if not (found := joint_leaks(choice, sample.known)):
            return leaks, choice
        leaks |= found


def _select_with_rejects(
    choice: Choice, sample: Sample, spec: Spec, rules: Rejects
) -> tuple[Choice, Outcomes]:
    """Bins and features chosen again, on the outcomes that `choice` infers for all applicants."""
    before = fit(choice.kept, sample.known, spec)
    outcomes = rejects.inferred(sample, before.row_log_odds, before.indexes, rules)
    again = screen(sample, [each.name for each in choice.candidates], spec, outcomes)
    again = [rejects.rescreened(each, sample) for each in again]
    choice = select_features([univariate_classing(each.fine) for each in again if each.fine], outcomes, spec)
    return replace(choice, dropped=choice.dropped | {e.name: e.dropped for e in again if e.dropped}), outcomes


def _explained(
    dropped: dict[str, Dropped],
    own: dict[str, CoarseClassing],
    kept: list[CoarseClassing],
    outcomes: Outcomes,
    limits: Selection,
) -> dict[str, Dropped]:
    """The reasons restated for each column's own bins and the final card, which a validator can check.

    Selection judges a column by other bins, made for what it adds, and on a part of a large sample.
    """
    explained = dict(dropped)
    for name, why in dropped.items():
        if why.reason in (DropReason.TOO_FEW_ROWS, DropReason.NO_SPLIT, DropReason.LOW_IV):
            explained[name] = unusable(own[name], limits) or DropReason.ADDS_NOTHING.given()
    if close := [own[name] for name, why in dropped.items() if why.reason in OVERLAPS]:
        matrix = correlations(partial(woe_design, [*kept, *close]), outcomes)
        others = dict(enumerate(each.name for each in kept))
        earlier = DropReason.OVERLAP.given(limits.max_correlation, limits.max_vif)
        for place, each in enumerate(close, len(kept)):
            explained[each.name] = overlap(matrix, place, others, limits) or earlier
    return explained


def fit(features: Sequence[CoarseClassing], outcomes: Outcomes, spec: Spec) -> Model:
    """The fit of chosen bins to every row. It depends on nothing else, so a card's spec gives it again."""
    stepwise = Stepwise(features, slice(None), outcomes, spec.selection, _TOLERANCE)
    stepwise.start_with(dict.fromkeys(range(len(features)), _USUAL_COEFFICIENT))
    kept, results = stepwise.kept, statsmodels_fit(stepwise.design, outcomes, stepwise.estimates)
    errors, p_values = results.bse, results.pvalues
    if outcomes.sampling_rates:
        errors = np.maximum(errors, sampling_errors(stepwise.design, outcomes, results))
        p_values = 2 * ndtr(-np.abs(results.params / errors))
    unfitted = {features[i].name: reason for i, reason in stepwise.dropped.items()}
    # A feature that separates the classes keeps its plain WOE. Any other that is left out earns nothing.
    separating = [name for name, why in unfitted.items() if why.reason is DropReason.SEPARATION]
    coefficients = [
        Coefficient(feature=each.name, estimate=int(each.name in separating)) for each in features
    ]
    for term, (i, vif) in enumerate(zip(kept, vifs(stepwise.correlations, kept), strict=True), 1):
        coefficients[i] = Coefficient(
            feature=features[i].name,
            estimate=round(results.params[term], 6),
            standard_error=float(f"{errors[term]:.4g}"),
            p_value=float(f"{p_values[term]:.3g}"),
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
        intercept, refitted = joint_fit(live, rows, raked(outcomes, live, rows), estimates, 0.01)
        for i, values in zip(kept, refitted, strict=True):
            log_odds[i] = values
    log_odds = list(map(_limited, features, log_odds))
    return Model(list(features), indexes, intercept, log_odds, coefficients, unfitted)


def _limited(classing: CoarseClassing, log_odds: Floats) -> Floats:
    """With bins of one class kept near the others, and the worst points where a rule gives them."""
    mixed = log_odds[classing.is_estimated & (classing.goods > 0) & (classing.bads > 0)]
    log_odds = log_odds.clip(
        mixed.min(initial=0) - _ONE_CLASS_MARGIN, mixed.max(initial=0) + _ONE_CLASS_MARGIN
    )
    if classing.is_estimated.any():
        # Where a direction overrules the bad rates, the lowest WOE need not have the fewest points.
        log_odds[classing.takes_worst] = log_odds[~classing.takes_worst].min()
    return log_odds
