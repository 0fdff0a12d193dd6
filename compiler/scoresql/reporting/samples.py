"""The samples of a report: development, holdout and later data.

Rows are given a sample's name only if their counts are the recorded ones, and a sample that the data does
not hold is shown from the card's record.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from scoresql.card import Card
from scoresql.card.edits import was_edited
from scoresql.card.record import Performance
from scoresql.reporting.figures import FEWEST_ROWS, Figures, Reversal, reversals, stability
from scoresql.reporting.splitting import Role, Split, is_close
from scoresql.sample.counts import Counts
from scoresql.sample.strata import Cells, Stratum

_PHRASES = {
    "Development": "in development",
    "Development period": "in the development period",
    "Development and holdout": "in development and the holdout together",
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
    card = counts.card
    recorded = _recorded(card)
    parts = {Role(role): each for role, each in counts.by("role")}
    found = {role: _recognised(each, recorded) for role, each in parts.items()}
    # Without dates from the record, a split stands only if it finds the recorded rows.
    if not split.spans and None in (found[role] for role in parts.keys() - {Role.LATER, Role.UNDATED}):
        parts, found = {Role.UNKNOWN: counts}, {Role.UNKNOWN: _recognised(counts, recorded)}
    samples = [_measured(parts[role], role, found[role], split) for role in parts]
    fewest = min(FEWEST_ROWS, *(each.rows for each in samples if each.figures.smaller_class), counts.rows)
    samples = [each for each in samples if each.rows >= fewest and each.counts and each.counts.weight]
    absent = [each for each in recorded if each.role not in found.values()]
    return sorted([*absent, *samples], key=lambda each: each.role)


def _measured(counts: Stratum, guess: Role, known: Role | None, split: Split) -> Sample:
    span = split.spans.get(guess)
    rows = f"Rows with {span}" if span else "Rows of this data"
    if known is Role.TRAINING:
        name, note = "Development and holdout", "They could not be told apart, so they flatter the card."
    elif known is not None:
        name, note = known.name.title(), f"{rows}, which match the card's record."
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
    return Sample(name, role, note, Figures.measured(counts), counts.bins, counts, segments)


def _recognised(counts: Stratum, recorded: Sequence[Sample]) -> Role | None:
    """The recorded sample that these rows are. Two halves of a stratified split have the same totals."""
    found, candidates = Figures.measured(counts), {each.role: [each] for each in recorded}
    if len(recorded) > 1:
        candidates[Role.TRAINING] = [*recorded]
    for role, samples in candidates.items():
        totals = [(each.figures.weight, each.figures.weight * each.figures.bad_rate) for each in samples]
        if not is_close((found.weight, found.weight * found.bad_rate), np.sum(totals, axis=0)):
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
                    Figures.recorded(performance),
                    [cells for each in bins for cells in each] if all(bins) else None,
                    segments=[Figures.recorded(each) if each else None for each in parts],
                )
            )
    return samples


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
