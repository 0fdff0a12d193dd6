"""From a development sample to a fitted model."""

from dataclasses import dataclass

from scoresql.card.record import Candidate, RejectInference
from scoresql.errors import DataError
from scoresql.support.progress import step
from scoresql.training import rejects
from scoresql.training.binning import mended
from scoresql.training.candidates import Screened, screen
from scoresql.training.fitting import Model, fit
from scoresql.training.notices import no_features
from scoresql.training.outcomes import Outcomes
from scoresql.training.sample import Sample
from scoresql.training.search import Choice, search
from scoresql.training.spec import Spec


@dataclass(frozen=True)
class Developed:
    model: Model
    outcomes: Outcomes
    """Those that the model was fitted to: the known ones, and any that were inferred."""
    screened: list[Screened]
    candidates: tuple[Candidate, ...]
    rejects: RejectInference | None

    @property
    def dropped(self) -> dict[str, str]:
        return {each.name: each.dropped for each in self.candidates if each.dropped}


def develop(sample: Sample, names: list[str], spec: Spec) -> Developed:
    """Choose features and bins, then fit them to every row until no feature breaks a limit."""
    screened, choice = _choose(sample, names, spec)
    dropped = {each.name: each.dropped for each in screened if each.dropped} | choice.dropped
    features, outcomes = choice.kept, sample.known
    while features:
        step("Fitting")
        if spec.rejects:
            # Inferring again from the final bins makes the card depend on those alone.
            before = rejects.accepts_fit(features, sample, spec)
            outcomes = rejects.inferred(sample, before, spec.rejects)
            measured = [each.measured(outcomes) for each in features]
            if (features := list(map(mended, measured))) != measured:
                continue
        model = fit(features, outcomes, spec)
        leaving = [each for each in features if each.name in model.faults and not each.fine.rules.use]
        if not leaving:
            ivs = {each.name: round(each.iv, 6) for each in (*choice.candidates, *features)}
            candidates = (Candidate(name=name, iv=ivs.get(name), dropped=dropped.get(name)) for name in names)
            effect = (
                rejects.effect(sample, outcomes, before, model, spec.rejects, spec.scale.pdo)
                if spec.rejects
                else None
            )
            return Developed(model, outcomes, screened, tuple(candidates), effect)
        dropped |= {each.name: model.faults[each.name] for each in leaving}
        features = [each for each in features if each not in leaving]
    raise DataError(no_features(dropped))


def _choose(sample: Sample, names: list[str], spec: Spec) -> tuple[list[Screened], Choice]:
    def choose(screened: list[Screened], outcomes: Outcomes) -> Choice:
        return search([each.fine for each in screened if each.fine and not each.dropped], outcomes, spec)

    screened = screen(sample.columns, names, spec, sample.known)
    choice = choose(screened, sample.known)
    if spec.rejects is None or not choice.kept:
        return screened, choice
    if not sample.rejects.any():
        raise DataError(
            "Every reject falls in the holdout. Move its start, or remove [rejects] from the spec."
        )
    outcomes = rejects.inferred(sample, fit(choice.kept, sample.known, spec), spec.rejects)
    again = screen(sample.columns, [each.name for each in screened if not each.dropped], spec, outcomes)
    latest = {each.name: rejects.rescreened(each, sample) for each in again}
    screened = [latest.get(each.name, each) for each in screened]
    return screened, choose(screened, outcomes)
