"""The parts of a card: each segment's rows and settings, or else all the rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from scoresql.data.dataset import UnreadableCell
from scoresql.errors import DataError, rows_text
from scoresql.training.crosses import cross_expression
from scoresql.training.reading import Fetched
from scoresql.training.sample import Rows, Sample, Split, segment_places
from scoresql.training.spec import Spec


class Part(NamedTuple):
    segment: str | None
    spec: Spec
    sample: Sample
    """Its development rows, with the derived features."""
    holdout: Rows
    """Its rows among those fetched."""

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except DataError as error:
            if self.segment is None or isinstance(error, UnreadableCell):
                raise
            raise DataError(f"In the segment {self.segment!r}: {error}") from None


def whole_sample(fetched: Fetched, split: Split) -> Part:
    """All the rows as one part. Crosses are binned here, so that they mean the same in every segment."""
    spec = fetched.spec
    sample = split.sample(fetched, split.development).deriving(spec.derived)
    sample = sample.deriving({name: cross_expression(name, sample, spec) for name in spec.crosses})
    return Part(None, spec, sample, split.holdout)


def segment_parts(whole: Part, fetched: Fetched, split: Split) -> list[Part]:
    """A part for each segment, or else the whole."""
    if not (segments := whole.spec.segments):
        return [whole]
    places, parts = segment_places(fetched), []
    for place, (segment, spec) in enumerate(zip(segments, whole.spec.parts, strict=True)):
        rows = split.development & (places == place)
        if not (count := int(np.count_nonzero(rows))):
            raise DataError(
                f"The segment {segment.name!r} has no development rows. A row goes to the first segment "
                "whose `when` is true, so check this one's condition and those before it."
            )
        if word := split.lacks(rows):
            raise DataError(
                f"The segment {segment.name!r} has no {word} among its {rows_text(count)} for development, "
                "so no card can be fitted to it. Join it to another, or exclude its rows."
            )
        sample = split.sample(fetched, rows, place).deriving(whole.sample.derived)
        parts.append(Part(segment.name, spec, sample, split.holdout & (places == place)))
    return parts
