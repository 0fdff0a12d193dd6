"""A feature's goods and bads on every row, with the outcomes that the sample infers for rejects."""

from dataclasses import dataclass

import numpy as np

from scoresql.scoring.bins import Indexes
from scoresql.support.columns import Floats
from scoresql.training.large.census import Role
from scoresql.training.large.population import Tally
from scoresql.training.outcomes import Outcomes, sums
from scoresql.training.sample import Sample


@dataclass(frozen=True)
class ExactCounts:
    tally: Tally
    codes: Indexes
    """The bin of each sampled row."""
    sample: Sample

    def of(self, outcomes: Outcomes) -> tuple[Floats, Floats, Floats, float]:
        """The goods, the bads and the observations in each bin, and the weights' scale."""
        known, size = self.sample.known, self.tally.rows.shape[1]
        counts, observed = self.tally.weights[: Role.REJECT], self._observed[: Role.REJECT].sum(axis=0)
        if outcomes is not known:
            sampled, inferred = (np.array(each.tally(self.codes, size)) for each in (known, outcomes))
            if outcomes.weights[self.sample.rejects > 0].any():
                extra = (inferred - sampled).clip(0)
                counts = counts + self.tally.weights[Role.REJECT] * _ratios(extra, extra.sum(axis=0)[None])
                observed = observed + self._observed[Role.REJECT]
            else:
                # Reweighting has the accepts stand in for the rejects.
                counts = counts * _ratios(inferred, sampled)
        goods, bads = counts
        return goods, bads, observed, self._information * float((1 / counts.sum(axis=1)).sum())

    @property
    def _observed(self) -> Floats:
        if not self.sample.weights_are_counts:
            return self.tally.rows
        assert self.sample.population
        return np.asarray(
            self.tally.weights / np.array([*self.sample.population.class_factors, 1] * 2)[:, None]
        )

    @property
    def _information(self) -> float:
        """As for `Outcomes`, from the numbers of goods and bads, or else Kish's effective numbers."""
        sizes = self._observed[: Role.REJECT].sum(axis=1)
        if not self.sample.weights_are_counts:
            weights, squares = (each[: Role.REJECT].sum(axis=1) for each in self.tally[1:])
            sizes = weights**2 / squares
        return float(1 / (1 / sizes).sum())

    @property
    def rows(self) -> tuple[Floats, Floats]:
        """The rows of goods and of bads in each bin: all of them, and those in the sample."""
        known, size = self.sample.known, self.tally.rows.shape[1]
        sampled = [sums(self.codes, np.sign(side), size) for side in (known.goods, known.bads)]
        return self.tally.rows[: Role.REJECT], np.array(sampled)


def _ratios(above: Floats, below: Floats) -> Floats:
    """Bin by bin. One that the sample lacks gets the ratio of all bins together."""
    overall = above.sum(axis=1, keepdims=True) / below.sum(axis=1, keepdims=True)
    return np.asarray(np.where(below > 0, above / below.clip(1e-300), overall))
