"""A segment: the rows that one of a card's sets of features scores."""

from itertools import pairwise
from typing import Self

from pydantic import model_validator

from scoresql.card.base import Count, Frozen, Many, Name, Number, Text
from scoresql.card.record import Training

MAX_SEGMENTS = 50


class ScoreBaseline(Frozen):
    """Development rows between the score's deciles. Ranges are closed on the left."""

    cuts: Many[Number]
    counts: Many[Count]
    unscored: Count = 0.0
    mean: Number
    """The mean development score."""
    sample_size: Count
    """How many independent rows the counts are worth; fewer than their sum if weights are uneven."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.counts) != len(self.cuts) + 1 or any(a >= b for a, b in pairwise(self.cuts)):
            raise ValueError("needs rising cuts, and one more count than cuts")
        return self


class Segment(Frozen):
    """A row is in the first segment whose `when` is true. The last has none, and takes the rest."""

    name: Name
    when: Text | None = None
    base_points: Number = 0.0
    intercept: Number | None = None
    score_baseline: ScoreBaseline | None = None
    training: Training | None = None

    @property
    def terms(self) -> str:
        return f"when {self.when}" if self.when else "the rest"
