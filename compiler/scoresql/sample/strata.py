"""Counts at each score and in each bin for many groups of rows, such as periods, from one query."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scoresql.card import Card
from scoresql.codegen.packs import Packs
from scoresql.codegen.steps import Selected
from scoresql.codegen.writer import Sql, form
from scoresql.sample.counts import Counts, ScoreCounts, tally
from scoresql.sample.rows import SqlSample, numbers
from scoresql.support.columns import Floats
from scoresql.support.metrics import ClassWeights
from scoresql.support.progress import step


def totals(groups: NDArray[np.intp], amounts: Floats, size: int) -> Floats:
    return np.bincount(groups, amounts, size).astype(float, copy=False)


@dataclass(frozen=True)
class Cells:
    """Each cell's rows, the sum of their weights, and the sum of their squared weights."""

    rows: Counts
    weights: Counts
    squares: Counts

    @property
    def goods(self) -> ClassWeights:
        return ClassWeights(self.weights.goods, self.squares.goods)

    @property
    def bads(self) -> ClassWeights:
        return ClassWeights(self.weights.bads, self.squares.bads)

    @property
    def size(self) -> float:
        """The effective size of all the rows, with an outcome or without."""
        return ClassWeights(self.weights.rows, self.squares.rows).size

    def merged(self, groups: NDArray[np.intp], size: int) -> "Cells":
        """The sums of the cells in each of `size` groups. A cell whose group is `size` is left out."""

        def sums(counts: Counts) -> Counts:
            return Counts(*(totals(groups, each, size + 1)[:size] for each in vars(counts).values()))

        return Cells(sums(self.rows), sums(self.weights), sums(self.squares))


@dataclass(frozen=True, eq=False)
class Stratum:
    """The counts of some rows, which can be split further by the keys that they were counted by."""

    packs: Packs
    frame: pd.DataFrame
    """The keys, and segment, pack, code, bad, rows, weights and squares."""
    segment: int | None = None
    """The position of the one segment that it holds, if it is one of the `parts`."""

    @property
    def card(self) -> Card:
        return self.packs.card if self.segment is None else self.packs.card.parts[self.segment]

    @classmethod
    def joined(cls, strata: Sequence["Stratum"]) -> "Stratum":
        return replace(strata[0], frame=pd.concat([each.frame for each in strata]))

    @property
    def parts(self) -> list["Stratum"]:
        """The rows of each segment, with that segment's own card."""
        return [replace(self.where("segment", [n]), segment=n) for n in range(len(self.card.parts))]

    @property
    def mean_score(self) -> float:
        return float(self.scored.scores @ self.scored.rows / (self.scored.rows.sum() or np.nan))

    def where(self, key: str, values: Iterable[Any]) -> "Stratum":
        return replace(self, frame=self.frame[among(self.frame[key], values)])

    def by(self, key: str) -> Iterator[tuple[Any, "Stratum"]]:
        for value, frame in self.frame.groupby(key, dropna=False):
            yield value, replace(self, frame=frame)

    @cached_property
    def _columns(self) -> dict[str, Any]:
        return {name: self.frame[name].to_numpy() for name in ("pack", "code", "bad", *Cells.__annotations__)}

    def _cells(self, own: NDArray[np.intp], groups: NDArray[np.intp], size: int) -> Cells:
        bad = self._columns["bad"][own]
        return Cells(*(tally(groups, size, bad, self._columns[name][own]) for name in Cells.__annotations__))

    @cached_property
    def _scores(self) -> tuple[Floats, Cells]:
        packs, own = self.packs, np.flatnonzero(self._columns["pack"] == 0)
        codes, position = np.unique(np.minimum(self._columns["code"][own], packs.span), return_inverse=True)
        scores = np.where(codes < packs.span, (codes + packs.lowest) / 10**self.card.decimals, np.nan)
        return scores, self._cells(own, position, len(codes))

    @property
    def counts(self) -> ScoreCounts:
        """The weights at each score, and of the rows with none."""
        return ScoreCounts(**vars(self._scores[1].weights), scores=self._scores[0])

    @cached_property
    def scored(self) -> ScoreCounts:
        return self.counts.scored()

    @cached_property
    def at_scores(self) -> Cells:
        """A cell for each of `scored.scores`."""
        scores, cells = self._scores
        return cells.merged(np.arange(len(scores)), len(self.scored.scores))

    def between(self, cuts: Iterable[float]) -> Cells:
        """A cell for each range of scores that the rising `cuts` make, and a last for rows with no score."""
        scores, cells = self._scores
        edges = [*cuts, np.inf]
        return cells.merged(np.searchsorted(edges, scores, "right"), len(edges) + 1)

    @property
    def weight(self) -> float:
        return float(self._scores[1].weights.rows.sum())

    @property
    def rows(self) -> int:
        return int(self._scores[1].rows.rows.sum())

    @cached_property
    def all_bins(self) -> list[Cells]:
        """For each of `packs.features`, which end with the segment if the card has segments."""
        pack, code, found = self._columns["pack"], self._columns["code"], []
        rows = {number: np.flatnonzero(pack == number) for number in {slot.pack for slot in self.packs.slots}}
        for feature, slot in zip(self.packs.features, self.packs.slots, strict=True):
            indexes = code[rows[slot.pack]] // slot.stride % slot.size
            own = indexes < len(feature.bins)
            found.append(self._cells(rows[slot.pack][own], indexes[own], len(feature.bins)))
        return found

    @property
    def bins(self) -> list[Cells]:
        """For each feature of the whole card."""
        return self.all_bins[: len(self.packs.card.features)]


def among(keys: "pd.Series[Any]", values: Iterable[Any]) -> "pd.Series[bool]":
    """Like `isin`, but one kind of missing value matches any other."""
    values = list(values)
    return keys.isin(values) | (keys.isna() & any(map(pd.isna, values)))


def count_by(sample: SqlSample, keys: Mapping[str, Sql]) -> Stratum:
    """`keys` are expressions over the sample's rows, under the names by which the result is to be split."""
    step("Counting goods and bads in each bin")
    relation, packs = sample.counted, Packs(sample.card, sample.relation.writer, bins=True)
    by = [Selected(sql, form("key_{0}", n)) for n, sql in enumerate(keys.values())]
    table = sample.database.fetch(packs.counts_sql(relation, by=by))
    table = table.rename_columns([*keys, *(name.lower() for name in table.column_names[len(keys) :])])
    weights, squares = ("w", "w2") if relation.weight else ("n", "n")
    sums = ["is_bad", "n", weights, weights if sample.definition.weights_are_counts else squares]
    frame = (
        table.select(list(keys))
        .to_pandas(integer_object_nulls=True, date_as_object=False)
        .assign(
            **{name: table[name].cast("int64").to_numpy() for name in ("pack", "code")},
            segment=table["segment_index"].cast("int64").to_numpy() if sample.card.segments else 0,
            **dict(zip(["bad", *Cells.__annotations__], numbers(table.select(sums)), strict=True)),
        )
    )
    return Stratum(packs, frame)


def rows_where(sample: SqlSample, condition: Sql) -> SqlSample:
    relation = sample.relation
    rows = form("(SELECT * FROM {0} AS src WHERE {1})", relation.sql, condition)
    return replace(sample, relation=replace(relation, sql=rows))
