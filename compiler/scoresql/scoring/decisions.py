"""From a table's scores to its bands, rules, decisions and outputs."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scoresql.card import Policy, Value
from scoresql.card.expressions.tree import PD_DECIMALS
from scoresql.card.policy import DECISIONS
from scoresql.scoring.binned import Binned, first_true
from scoresql.scoring.expressions import Mask, Texts
from scoresql.support.columns import as_numbers
from scoresql.support.threads import each_of

_FEW_BANDS = 20
_ARROW_TYPES = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string()}


class Decisions:
    """`scores` are the columns that have been computed so far."""

    def __init__(
        self, binned: Binned, units: NDArray[np.int64], unscored: Mask, scores: Mapping[str, pa.Array]
    ) -> None:
        self._card, self._evaluator = card, evaluator = binned.card, binned.evaluator
        self._outputs: list[pa.Array] = []
        self._fired: list[Mask] = []
        self._listed: dict[str, tuple[Sequence[Value | None], NDArray[np.integer], type]] = {}
        self._read = card.formulas.results
        for name in self._read & {"score", "pd"}:
            numbers = as_numbers(pa.chunked_array([scores[name]]), name)
            unit = 10.0**PD_DECIMALS
            evaluator.results[name] = np.floor(numbers * unit + 0.5) / unit if name == "pd" else numbers
        if card.segments:
            self._add("segment", [segment.name for segment in card.segments], binned.segments)
        if not (policy := card.policy):
            return
        # From the bottom band up, and then no band.
        bands = policy.bands[::-1]
        ranks = _ranks([card.units(band.lower or 0) for band in bands[1:]], units)
        ranks[unscored] = max(len(bands), 1)
        if bands:
            self._add("band", [*(band.name for band in bands), None], ranks)
        for name, kind in policy.columns.items():
            self._add(name, [*(band.values.get(name) for band in bands), None], ranks, kind)
        if policy.decides:
            by_band = [*([str(band.decision) for band in bands] or ["approve"]), "refer"]
            self._decide(policy, _strictness(by_band).take(ranks))
        for node in card.formulas.outputs.values():
            column = evaluator.column(node).chunk(0)
            if node.type == "number":
                column = pa.array(column.to_numpy(), from_pandas=True)
            self._outputs.append(column.cast(pa.string()) if node.type == "text" else column)

    @property
    def columns(self) -> list[pa.Array]:
        """The result's columns from `segment` to the last output."""

        def column(name: str) -> pa.Array:
            values, places, kind = self._listed[name]
            return pa.array(values).cast(_ARROW_TYPES[kind]).take(places)

        return [*each_of(column, list(self._listed), self._evaluator.rows), *self._outputs]

    def _add(
        self, name: str, values: Sequence[Value | None], places: NDArray[np.integer], kind: type = str
    ) -> None:
        self._listed[name] = values, places, kind
        if name in self._read and kind is str:
            self._evaluator.results[name] = Texts(
                places, [each if isinstance(each, str) else None for each in values]
            )
        elif name in self._read:
            self._evaluator.results[name] = np.array(values, float).take(places)

    def _decide(self, policy: Policy, by_band: NDArray[np.int8]) -> None:
        truths = each_of(self._evaluator.truth, self._card.formulas.rules, len(by_band))
        for firing in policy.firings:
            true, false = truths[firing.position]
            self._fired.append(~(true | false) if firing.on_null else true)
        first = first_true(self._fired, len(by_band))
        by_rule = _strictness([*(firing.decision for firing in policy.firings), "approve"]).take(first)
        self._add("decision", DECISIONS, np.maximum(by_band, by_rule))
        self._add("rule", [*(firing.rule.name for firing in policy.firings), None], first)

    def is_among(self, names: Sequence[str]) -> Mask:
        """Whether each row has one of these decisions or bands."""
        assert self._card.policy
        found = np.zeros(self._evaluator.rows, bool)
        for column, group in zip(("decision", "band"), self._card.policy.groups(names), strict=True):
            if group:
                values, places, _ = self._listed[column]
                found |= np.array([value in group for value in values]).take(places)
        return found

    def with_rule_reasons(self, top: NDArray[np.int32], wanted: Mask) -> NDArray[np.int32]:
        """Reasons as positions in `card.reason_codes`, a row for each slot, with those of rules put first."""
        card, steps = self._card, []
        earlier: dict[str, Mask] = {}
        for firing, fired in zip(card.policy.firings if card.policy else (), self._fired, strict=True):
            before = earlier.get(firing.code, np.False_)
            steps.append((card.reason_codes.index(firing.code), np.flatnonzero(fired & wanted & ~before)))
            earlier[firing.code] = fired | before
        for code, rows in reversed(steps):
            top[1:, rows] = top[:-1, rows]
            top[0, rows] = code
        return top


def _ranks(edges: Sequence[int], units: NDArray[np.int64]) -> NDArray[np.integer]:
    """How many edges each score reaches. A binary search would mispredict a branch at every step."""
    if len(edges) > _FEW_BANDS:
        return np.searchsorted(edges, units, "right")
    return first_true([units < edge for edge in edges], len(units))


def _strictness(decisions: Sequence[str]) -> NDArray[np.int8]:
    return np.array(list(map(DECISIONS.index, decisions)), np.int8)
