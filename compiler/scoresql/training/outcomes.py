"""The weight of each row as a good and as a bad."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scoresql.support.columns import Floats

Positions = NDArray[np.intp]


@dataclass(frozen=True)
class Outcomes:
    """A row with no outcome has no weight in either class, and an inferred one may have weight in both."""

    goods: Floats
    bads: Floats
    weight_scale: float = 1.0
    """The observations that one unit of weight stands for. It sets standard errors and shrinkage."""
    observations: Floats | None = None
    """The applicants that were observed in each row, where sampling makes that differ from its weight."""
    sampling_rates: tuple[float, float] | None = None
    """In a sample of large data, its rows for each unit of weight among the goods and among the bads."""

    @cached_property
    def weights(self) -> Floats:
        return self.goods + self.bads

    @cached_property
    def total(self) -> float:
        return float(self.weights.sum())

    @cached_property
    def bad_rate(self) -> float:
        return float(self.bads.sum()) / self.total

    @property
    def information(self) -> float:
        """The inverse variance of the sample's log-odds: about the number of bads, when they are rare."""
        return self.weight_scale * self.total * self.bad_rate * (1 - self.bad_rate)

    @cached_property
    def even(self) -> bool:
        """Whether every row weighs the same."""
        return bool(self.weights.min() == self.weights.max())

    def take(self, rows: Positions | NDArray[np.bool_]) -> "Outcomes":
        return Outcomes(self.goods[rows], self.bads[rows], self.weight_scale)

    def tally(self, codes: NDArray[np.integer], size: int) -> tuple[Floats, Floats]:
        """The goods and the bads under each code."""
        codes = codes.astype(np.intp)
        return sums(codes, self.goods, size), sums(codes, self.bads, size)

    def with_information(self, information: float) -> "Outcomes":
        """The same weights, scaled to hold this much Fisher information."""
        return replace(self, weight_scale=self.weight_scale * information / self.information)

    def relative(self) -> "Outcomes":
        """The same weights, scaled to Kish's effective numbers of goods and bads."""
        variance = sum(float(side @ side / side.sum() ** 2) for side in (self.goods, self.bads))
        return self.with_information(1 / variance)

    def scaled(self, goods: float, bads: float) -> "Outcomes":
        """Each class weighted up or down, which adds no information."""
        return replace(self, goods=self.goods * goods, bads=self.bads * bads).with_information(
            self.information
        )

    def as_sampled(self) -> "Outcomes":
        """Each class weighted to the number of its observations, which undoes any sampling by outcome."""
        if self.sampling_rates:
            return self.scaled(*self.sampling_rates)
        if self.observations is None:
            return self
        shares = self.observations / self.weights.clip(1e-300)
        return self.scaled(*(float(side @ shares / side.sum()) for side in (self.goods, self.bads)))


def concatenated(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def pooled(parts: Sequence[Outcomes]) -> Outcomes:
    """The rows of several samples, one after another, to be counted but not fitted."""
    if len(parts) == 1:
        return parts[0]
    return Outcomes(concatenated([each.goods for each in parts]), concatenated([each.bads for each in parts]))


def sums(codes: NDArray[np.integer], amounts: Floats, size: int = 0) -> Floats:
    return np.bincount(codes, amounts, size).astype(float, copy=False)


def card_count(count: float) -> float:
    """A weighted count for the card, without the last digits, which depend on the order of the rows."""
    return float(count) if count % 1 == 0 else float(f"{count:.8g}")
