"""The samples of a report: development, holdout and later data.

Rows are given a sample's name only if their counts are the recorded ones, and a sample that the data does
not hold is shown from the card's record.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from scoresql.card import Card
from scoresql.card.edits import was_edited, was_recalibrated
from scoresql.card.record import Performance
from scoresql.reporting.figures import FEWEST_ROWS, NO_FIGURES, Figures, Reversal, reversals, stability
from scoresql.reporting.splitting import Role, Split, is_close
from scoresql.sample.counts import PENDING, Counts
from scoresql.sample.definition import trained_weight
from scoresql.sample.strata import Cells, Stratum
from scoresql.support.names import folded

# A new scale rounds the points afresh, which moves the Gini by about this much and by part of their noise.
_GINI_TOLERANCE, _NOISE_SHARE = 0.005, 0.25
# Goods that were sampled and weighted back come this near to their true total.
_SAMPLING_TOLERANCE = 0.01
_PHRASES = {
    "Development": "in development",
    "Development period": "in the development period",
    "Development and holdout": "in development and the holdout together",
    "Training data": "in the training data",
    "Undated": "in the undated rows",
    "Holdout": "in the holdout",
    "Holdout period": "in the holdout period",
    "This data": "in this data",
    "Out of time": "out of time",
    "Later data": "in later data",
}


@dataclass(frozen=True, eq=False)
class Sample:
    name: str
    role: Role
    note: str
    """Which rows these are."""
    figures: Figures
    bins: Sequence[Cells] | None
    counts: Stratum | None = None
    """None if the figures come from the card's record."""
    segments: Sequence[Figures | None] = ()
    recorded_gini: float | None = None
    """Given only if these are a recorded sample's rows, and their Gini shows that the points were edited."""

    @property
    def where(self) -> str:
        """The phrase that places a figure in this sample."""
        return _PHRASES.get(self.name, f"in {self.name}")

    @property
    def rows(self) -> int:
        """With an outcome or without."""
        return self.counts.rows if self.counts else self.figures.rows

    @property
    def keys(self) -> list[int]:
        """The values of `Split.role` that its rows have."""
        return self.counts.frame["role"].unique().tolist() if self.counts else []

    @property
    def is_independent(self) -> bool:
        """False if its rows are known to include those that the card was fitted to."""
        return self.role > Role.TRAINING

    @cached_property
    def reversals(self) -> list[list[Reversal]]:
        """For each feature. The bins of a recorded sample are not tested."""
        return reversals(self.counts.card.features, self.counts.bins) if self.counts else []

    @cached_property
    def stability(self) -> pd.DataFrame | None:
        return stability(self.counts) if self.counts and self.counts.card.has_psi_baseline else None


def named_samples(counts: Stratum, split: Split) -> list[Sample]:
    """The samples in the order of their roles. `counts` has the guessed role under the key "role"."""
    recorded = _recorded(counts.card)
    parts = {Role(role): each for role, each in counts.by("role")}
    found = {role: _recognised(each, recorded) for role, each in parts.items()}
    # Beside the recorded development rows, totals identify the holdout even if new points moved its Gini.
    beside = found.get(Role.DEVELOPMENT) is Role.DEVELOPMENT and Role.HOLDOUT in parts
    if beside and _has_totals(parts[Role.HOLDOUT], recorded[1:]):
        found[Role.HOLDOUT] = Role.HOLDOUT
    # Without dates from the record, a split stands only if it finds the recorded rows.
    earlier = parts.keys() - {Role.LATER, Role.UNDATED}
    if not split.spans and any(found[r] is None and not _is_training_data(parts[r], split) for r in earlier):
        parts, found = {Role.UNKNOWN: counts}, {Role.UNKNOWN: _recognised(counts, recorded)}
    samples = [_measured(parts[role], role, found[role], split) for role in parts]
    ginis: dict[Role | None, float] = {each.role: each.figures.gini.value for each in recorded}
    samples = [_checked(each, ginis.get(known)) for each, known in zip(samples, found.values(), strict=True)]
    # Data that is tiny as a whole still gets its report.
    fewest = min(FEWEST_ROWS, max((e.figures.rows for e in samples if e.figures.smaller_class), default=0))
    samples = [_anonymous(e, fewest) for e in samples if e.rows >= fewest and e.counts and e.counts.weight]
    absent = [each for each in recorded if each.role not in found.values()]
    return sorted([*absent, *samples], key=lambda each: each.role)


def _anonymous(sample: Sample, fewest: int) -> Sample:
    """A sample's few outcomes are taken out of its counts, so that no table or chart can show them."""
    if sample.figures.rows >= fewest:
        segments = [each if each and each.rows >= fewest else None for each in sample.segments]
        return replace(sample, segments=segments)
    assert sample.counts
    frame = sample.counts.frame
    counts = replace(sample.counts, frame=frame.assign(bad=frame["bad"].mask(frame["bad"] <= 1, PENDING)))
    note = f"{sample.note} They have under {fewest} outcomes, so none is shown."
    return Sample(
        sample.name, sample.role, note, NO_FIGURES, counts.bins, counts, [None] * len(sample.segments)
    )


def _checked(sample: Sample, recorded_gini: float | None) -> Sample:
    """Where the record has no hash of the points, the same rows with another Gini show an edit."""
    assert sample.counts
    card, scored = sample.counts.card, sample.counts.scored
    if recorded_gini is None or (card.training and card.training.points_fingerprint):
        return sample
    spread = math.sqrt(np.average((scored.scores - sample.counts.mean_score) ** 2, weights=scored.rows))
    noise = math.sqrt(len(card.features) / 12) / 10**card.decimals / (spread or math.inf)
    if not abs(sample.figures.gini.value - recorded_gini) > _GINI_TOLERANCE + _NOISE_SHARE * noise:
        return sample
    note = f"These are the recorded rows, but the card's record gives them a Gini of {recorded_gini:.3f}."
    return replace(sample, note=note, recorded_gini=recorded_gini)


def _is_training_data(counts: Stratum, split: Split) -> bool:
    """By its numbers of rows, where sampled goods or other weights keep it from matching the record."""
    record, cells = counts.card.training, counts.between([])
    if not (record and record.development):
        return False
    recorded = [each for each in (record.development, record.holdout) if each]
    rows, steps = sum(each.rows for each in recorded), record.waterfall
    rows += steps.unsampled_goods if steps else 0
    same_rows = cells.rows.known.sum() in (rows, rows + (steps.zero_weight if steps else 0))
    if folded(split.sample.definition.weight or "") != folded(trained_weight(counts.card) or ""):
        return same_rows
    rules = record.spec.get("sample")
    if not (isinstance(rules, dict) and rules.get("goods_share", 1) != 1):
        return False
    bads, weight = (sum(getattr(each, name) for each in recorded) for name in ("bads", "count"))
    if steps:
        return same_rows and math.isclose(cells.weights.bads.sum(), bads, rel_tol=10 * _SAMPLING_TOLERANCE)
    same_weight = math.isclose(cells.weights.known.sum(), weight, rel_tol=_SAMPLING_TOLERANCE)
    return same_weight and is_close(cells.weights.bads.sum(), bads)


def _measured(counts: Stratum, guess: Role, known: Role | None, split: Split) -> Sample:
    span = split.spans.get(guess)
    rows = f"Rows with {span}" if span else "Rows of this data"
    if known is Role.TRAINING:
        name, note = "Development and holdout", "They could not be told apart, so they flatter the card."
    elif known is not None:
        name, note = known.name.title(), f"{rows}, which match the card's record."
    elif guess is not Role.LATER and not span and _is_training_data(counts, split):
        name, note = (
            "Training data",
            "The card was trained on a sample of these rows, or weighted them otherwise.",
        )
        known = Role.TRAINING
    elif guess in (Role.DEVELOPMENT, Role.HOLDOUT):
        name, note = f"{guess.name.title()} period", f"{rows}. Their counts differ from those in training."
    elif guess is Role.UNDATED:
        name, note = "Undated", "These rows have no date, so they may belong to any sample."
    elif guess is Role.LATER and span and Role.HOLDOUT not in split.spans:
        name, note = "Out of time", f"{rows}. They are not the recorded holdout, but may overlap it."
    elif guess is Role.LATER:
        name, note = "Later data", f"{rows}." if span else "The rows that come after those used in training."
    else:
        name, note = "This data", "It is judged as new. Any development rows among it flatter the card."
    segments = [Figures.measured(part).reliable for part in counts.parts] if counts.card.segments else []
    role = guess if known is None else known
    return Sample(name, role, note, Figures.measured(counts).reliable, counts.bins, counts, segments)


def _has_totals(counts: Stratum, samples: Sequence[Sample]) -> bool:
    return has_totals([Figures.measured(counts)], *_totals([each.figures for each in samples]))


def _totals(figures: Sequence[Figures]) -> tuple[float, float]:
    return sum(e.weight for e in figures), sum(e.weight * e.bad_rate for e in figures if e.weight)


def has_totals(figures: Sequence[Figures], weight: float, bads: float) -> bool:
    """Whether these samples together have this weight of outcomes, and of bads."""
    return is_close(_totals(figures), (weight, bads))


def _recognised(counts: Stratum, recorded: Sequence[Sample]) -> Role | None:
    """The recorded sample that these rows are. Two halves of a stratified split have the same totals."""
    found, candidates = Figures.measured(counts), {each.role: [each] for each in recorded}
    if len(recorded) > 1:
        candidates[Role.TRAINING] = [*recorded]
    for role, samples in candidates.items():
        if not _has_totals(counts, samples):
            continue
        bins = [each.bins or () for each in samples]
        if all(bins) and is_close(_by_class(counts.bins), sum(map(_by_class, bins))):
            return role
        # Without counts of the bins the Gini decides, and of both samples together none is recorded.
        same_gini = is_close(found.gini.value, samples[0].figures.gini.value)
        if not all(bins) and (same_gini or role is Role.TRAINING):
            return role
    return None


def _by_class(bins: Sequence[Cells]) -> Any:
    return np.concatenate([side.sums for cells in bins for side in (cells.goods, cells.bads)])


def _recorded(card: Card) -> list[Sample]:
    samples = []
    for role in (Role.DEVELOPMENT, Role.HOLDOUT):
        if performance := _performance(card, role):
            note = "As recorded in training" + ", before the card was edited" * was_edited(card) + "."
            note += " The interval is Hanley and McNeil's approximation." * (not performance.gini_error)
            bins = [_recorded_bins(part, role) for part in card.parts]
            parts = [_performance(part, role) for part in card.parts] if card.segments else []
            samples.append(
                Sample(
                    role.name.title(),
                    role,
                    note,
                    _recorded_figures(card, performance),
                    [cells for each in bins for cells in each] if all(bins) else None,
                    segments=[_recorded_figures(card, each) if each else None for each in parts],
                )
            )
    return samples


def _recorded_figures(card: Card, performance: Performance) -> Figures:
    """The recorded PD is not that of a card whose points have moved since."""
    moved = was_edited(card) or was_recalibrated(card)
    return Figures.recorded(performance.replace(mean_pd=None) if moved else performance)


def holds_development(card: Card) -> bool:
    """Whether the bins' counts are known to be those of development, and not of a later baseline."""
    return all(_recorded_bins(part, Role.DEVELOPMENT) for part in card.parts)


def _performance(card: Card, role: Role) -> Performance | None:
    found = card.training and (card.training.holdout if role is Role.HOLDOUT else card.training.development)
    return found if found and found.count else None


def _recorded_bins(card: Card, role: Role) -> list[Cells]:
    """Empty unless a card with no segments holds the sample's counts for all its bins."""
    found, performance = [], _performance(card, role)
    for feature in card.features if performance else ():
        assert performance
        pairs = [(bin.count or 0, bin.bads or 0) for bin in feature.bins]
        if role is Role.HOLDOUT:
            pairs = list(performance.bins.get(feature.name, ()))
        # The card's own counts may include inferred rejects, or be those of a later baseline.
        if len(pairs) != len(feature.bins) or not is_close(
            np.sum(pairs, 0), (performance.count, performance.bads)
        ):
            return []
        count, bads = np.array(pairs).T
        weights = np.array([(count - bads).clip(0), bads, 0 * count, 0 * count])
        rows = Counts(*weights * performance.rows / performance.count)
        found.append(Cells(rows, Counts(*weights), Counts(*weights)))
    return found
