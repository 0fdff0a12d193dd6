"""The log-likelihood of a card as a function of every bin's log-odds, without a column for each bin."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from scoresql.scoring.bins import Indexes
from scoresql.support.columns import Floats
from scoresql.support.threads import each_block
from scoresql.training.outcomes import Outcomes, sums
from scoresql.training.regression import Slopes, row_slopes, summed

_MOST_CELLS = 400
_BLOCK = 131_072
_NEAR = 0.1


class BinDesign:
    """Its terms are the intercept, then each feature's bins.

    The curvature needs a two-way table for each pair of features. Packing a few features into one code
    leaves far fewer tables to count.
    """

    def __init__(self, indexes: Sequence[Indexes], sizes: Sequence[int], outcomes: Outcomes) -> None:
        self._outcomes = outcomes
        self._counted: tuple[Floats, Floats] | None = None
        limit = min(np.sqrt(len(outcomes.goods)), _MOST_CELLS)
        # The intercept is a feature with one bin.
        self._codes, self._members = [np.zeros(len(outcomes.goods), np.int16)], [np.ones((1, 1))]
        for rows, size in zip(indexes, sizes, strict=True):
            members = self._members[-1]
            if len(members) * size > limit:
                self._codes.append(rows)
                self._members.append(np.eye(size))
            else:
                self._codes[-1] = self._codes[-1] * np.int16(size) + rows
                tiled = np.tile(np.eye(size), (len(members), 1))
                self._members[-1] = np.hstack([members.repeat(size, axis=0), tiled])
        ends = np.cumsum([0, *(members.shape[1] for members in self._members)])
        self._spans = [slice(start, stop) for start, stop in pairwise(ends)]

    def slopes(self, log_odds: Floats) -> Slopes:
        # The tables are most of the work, and near the top they hardly change.
        again = self._counted is None or np.abs(log_odds - self._counted[0]).max() > _NEAR
        found = summed(each_block(partial(self._block, log_odds, again), len(self._codes[0]), _BLOCK))
        if again or self._counted is None:
            self._counted = log_odds, found.information
        return found._replace(information=self._counted[1])

    def _block(self, log_odds: Floats, with_tables: bool, rows: slice) -> Slopes:
        codes = [each[rows].astype(np.intp) for each in self._codes]
        packs = list(zip(codes, self._members, self._spans, strict=True))
        total = np.zeros(len(codes[0]))
        for cells, members, span in packs:
            total += (members @ log_odds[span]).take(cells, mode="clip")
        part = row_slopes(total, self._outcomes, rows)
        gradient = [sums(cells, part.gradient, len(members)) @ members for cells, members, _ in packs]
        upper = np.zeros((len(log_odds),) * 2)
        for place, (cells, members, span) in enumerate(packs if with_tables else []):
            upper[span, span] = members.T * sums(cells, part.information, len(members)) @ members / 2
            for others, their_members, their_span in packs[place + 1 :]:
                width = len(their_members)
                table = sums(cells * width + others, part.information, len(members) * width)
                upper[span, their_span] = members.T @ table.reshape(-1, width) @ their_members
        return Slopes(part.height, np.concatenate(gradient), upper + upper.T)
