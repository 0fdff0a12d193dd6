"""From a table's raw columns to each row's derived features, segment and bins."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scoresql.card import Card, Feature
from scoresql.scoring.bins import ALL_ROWS, Indexes, Rows, bin_indexes
from scoresql.scoring.expressions import Evaluator
from scoresql.support.columns import Column, encoded, value_type
from scoresql.support.threads import each_of


class Part(NamedTuple):
    """The rows of one segment, or all the rows of a card that has none."""

    card: Card
    rows: Rows
    indexes: list[Indexes]
    """For each of the part's features, the bin of each of these rows."""


class Binned:
    """`columns` holds the card's `needs`, read as their types."""

    def __init__(self, card: Card, columns: Mapping[str, Column]) -> None:
        self.card, self.evaluator = card, Evaluator(card.formulas.scope.derived, columns)
        self.size = self.evaluator.rows
        names = list(card.feature_names)
        derived = [name for name in names if name in card.derived]
        found = dict(zip(derived, each_of(self.evaluator.derived, derived, self.size), strict=True))
        self.values = {name: found[name] if name in found else columns[name] for name in names}
        """What each feature bins."""
        self.segments = first_true(
            [self.evaluator.truth(each).true for each in card.formulas.segments], self.size
        )
        """Each row's position among the card's segments."""
        rows: list[Rows] = [np.flatnonzero(self.segments == n) for n in range(len(card.segments))]
        self.parts = [Part(part, own, []) for part, own in zip(card.parts, rows or [ALL_ROWS], strict=True)]
        binned = dict(zip(names, each_of(self._bin, names, self.size), strict=True))
        for position, part in enumerate(self.parts):
            part.indexes.extend(binned[feature.name][position] for feature in part.card.features)

    def _bin(self, name: str) -> dict[int, Indexes]:
        """The bins in each part that has this feature."""
        column = self.values[name]
        if self.card.segments and value_type(column) == "text":
            # Picking rows of text takes longer than finding its distinct values.
            column = pa.chunked_array([encoded(column)])
        return {
            position: bin_indexes(feature, column, part.rows)
            for position, part in enumerate(self.parts)
            for feature in part.card.features
            if feature.name == name
        }

    def merged(self, arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
        """An array for each part, whose last axis is its rows, as one array in the order of all rows."""
        if not self.card.segments:
            return arrays[0]
        whole = np.empty((*arrays[0].shape[:-1], self.size), arrays[0].dtype)
        for part, array in zip(self.parts, arrays, strict=True):
            whole[..., part.rows] = array
        return whole

    def features(self) -> list[tuple[Feature, Rows, Indexes]]:
        """Each of the card's features, with the rows that it scores and their bins."""
        found = [(part.rows, indexes) for part in self.parts for indexes in part.indexes]
        return [(feature, *each) for feature, each in zip(self.card.features, found, strict=True)]


def first_true(tests: Sequence[NDArray[np.bool_]], size: int) -> Indexes:
    """For each row, the position of the first test that is true, or else the number of tests."""
    positions, waiting = np.zeros(size, np.int16), np.ones(size, bool)
    for test in tests:
        waiting &= ~test
        positions += waiting
    return positions
