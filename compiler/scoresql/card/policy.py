"""What turns a score into a decision: bands, and the wording of decline reasons."""

from itertools import pairwise
from typing import Literal, Self

from pydantic import Field, model_validator

from scoresql.card.base import Frozen, Many, Name, Number, Text, Value, number_text, value_text

ReasonBaseline = Literal["mean", "cutoff", "max", "given"]


class Band(Frozen):
    name: Name
    lower: Number | None = None
    """The lowest score in the band; None for the band that takes all the rest."""
    values: dict[Name, Value] = {}
    """Further output columns, such as a credit limit."""

    @property
    def terms(self) -> str:
        start = "the rest" if self.lower is None else f"from {number_text(self.lower)}"
        return start + "".join(f", {name} {value_text(value)}" for name, value in self.values.items())


class Policy(Frozen):
    bands: Many[Band] = Field(min_length=1, max_length=1_000)
    """From the highest scores down."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len({band.name for band in self.bands}) != len(self.bands):
            raise ValueError("two bands have the same name")
        for above, below in pairwise(self.bands):
            if above.lower is None or (below.lower is not None and below.lower >= above.lower):
                raise ValueError(
                    f"bands {above.name!r} and {below.name!r} overlap; "
                    "give each its own lowest score, and leave it out for the bottom band only"
                )
        if (lowest := self.bands[-1].lower) is not None:
            raise ValueError(
                f"no band takes scores below {number_text(lowest)}; add one with no lowest score"
            )
        for column in self.columns:
            if len({type(band.values[column]) for band in self.bands if column in band.values}) > 1:
                raise ValueError(f"the bands' {column!r} values must be all numbers, all text or all flags")
        return self

    @property
    def columns(self) -> dict[str, type]:
        """The further output columns, and the type of each."""
        types: dict[str, type] = {}
        for band in self.bands:
            for column, value in band.values.items():
                whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
                types[column] = int if whole and types.get(column, int) is int else type(value)
        return types


class Reasons(Frozen):
    baseline: ReasonBaseline = "mean"
    """How the features' baselines were set. `given` ones came with an imported or blended card."""
    cutoff: Number | None = None
    """The score just above which the baselines were measured, if that is how they were set."""
    wording: dict[Name, Text] = {}
    """The lender's sentence for each reason code."""
