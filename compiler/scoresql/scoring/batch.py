"""Scoring a table."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scoresql.card import Bin, Card
from scoresql.scoring.binned import Binned, Part
from scoresql.scoring.bins import Indexes
from scoresql.scoring.decisions import Decisions
from scoresql.support.columns import Column
from scoresql.support.threads import each_of

Units = NDArray[np.int64]

# Rows summed at a time, few enough to stay in the processor's cache.
_BLOCK = 32_768


def card_indexes(card: Card, columns: Mapping[str, Column]) -> list[Indexes]:
    """For each feature of a card with no segments, each row's bin."""
    (part,) = Binned(card, columns).parts
    return part.indexes


def _bin_units(card: Card) -> list[Units]:
    return [np.array([card.units(bin.points or 0) for bin in f.bins], np.int64) for f in card.features]


def total_units(card: Card, indexes: Sequence[Indexes]) -> tuple[Units, NDArray[np.bool_]]:
    """Each row's score as a scaled integer, and whether it gets none, on a card with no segments."""
    total = np.full(len(indexes[0]), card.units(card.base_points), np.int64)
    unscored = np.zeros(len(total), bool)
    for feature, units, rows in zip(card.features, _bin_units(card), indexes, strict=True):
        for start in range(0, len(total), _BLOCK):
            total[start : start + _BLOCK] += units.take(rows[start : start + _BLOCK], mode="clip")
        if feature.bins[feature.unseen_index].points is None:
            unscored |= rows == feature.unseen_index
    return total, unscored


def binned_units(binned: Binned) -> tuple[Units, NDArray[np.bool_]]:
    """The same for any card."""
    totals, unscored = zip(
        *each_of(lambda part: total_units(part.card, part.indexes), binned.parts, binned.size), strict=True
    )
    return binned.merged(totals), binned.merged(unscored)


def by_feature(binned: Binned, amount: Callable[[Bin], float | None], dtype: type) -> list[pa.Array]:
    """For each name of a feature, the amount of each row's bin; NULL where the row's segment lacks it."""
    found: dict[str, Any] = {
        name: (np.zeros(binned.size, dtype), np.ones(binned.size, bool)) for name in binned.values
    }
    for feature, rows, indexes in binned.features():
        amounts = list(map(amount, feature.bins))
        values, absent = found[feature.name]
        values[rows] = np.array([each or 0 for each in amounts], dtype).take(indexes)
        absent[rows] = (
            np.array([each is None for each in amounts]).take(indexes) if None in amounts else False
        )
    return [pa.array(values, mask=absent if absent.any() else None) for values, absent in found.values()]


def score_columns(
    binned: Binned, points: bool, reasons: int, reasons_for: Sequence[str] = ()
) -> dict[str, pa.Array]:
    """The card's output columns, by name."""
    card = binned.card
    total, unscored = binned_units(binned)
    mask = unscored if unscored.any() else None
    outputs = {"score": pa.array(total / 10**card.decimals if card.decimals else total, mask=mask)}
    if card.scale:
        log_odds = card.scale.log_odds(total / 10**card.decimals)
        outputs["pd"] = pa.array(1 / (1 + np.exp(np.where(unscored, 0, log_odds))), mask=mask)
    outputs["n_unseen"] = pa.array(binned.merged(list(map(_unseen_counts, binned.parts))).astype(np.int64))
    decisions = Decisions(binned, total, unscored, outputs)
    columns = [*outputs.values(), *decisions.columns]
    if points:
        columns += by_feature(binned, lambda bin: bin.points, float if card.decimals else np.int64)
    if reasons:
        wanted = decisions.is_among(reasons_for) if reasons_for else np.ones(binned.size, bool)
        top = binned.merged(
            [_reasons(part, card, reasons, (wanted & ~unscored)[part.rows]) for part in binned.parts]
        )
        ranked = [pa.array(codes, mask=codes < 0) for codes in decisions.with_rule_reasons(top, wanted)]
        columns += [pa.array(card.reason_codes).take(codes) for codes in ranked]
        if wording := card.reasons.wording:
            texts = pa.array([wording.get(code, code) for code in card.reason_codes])
            columns += [texts.take(codes) for codes in ranked]
    return dict(zip(card.output_columns(points, reasons), columns, strict=True))


def _unseen_counts(part: Part) -> NDArray[np.int16]:
    unseen = np.zeros(len(part.indexes[0]), np.int16)
    for feature, rows in zip(part.card.features, part.indexes, strict=True):
        unseen += rows == feature.unseen_index
    return unseen


def _reasons(part: Part, card: Card, count: int, wanted: NDArray[np.bool_]) -> NDArray[np.int32]:
    if wanted.all():
        return _top_reasons(part.card, part.indexes, card.feature_codes, count)
    top, rows = np.full((count, len(wanted)), -1, np.int32), np.flatnonzero(wanted)
    top[:, rows] = _top_reasons(
        part.card, [each.take(rows) for each in part.indexes], card.feature_codes, count
    )
    return top


def _top_reasons(
    card: Card, indexes: Sequence[Indexes], every_code: Sequence[str], count: int
) -> NDArray[np.int32]:
    """For each slot and row, a position in `every_code`, or -1 when the slot is spare."""
    position = {code: i for i, code in enumerate(every_code)}
    terms = []
    for feature, units, rows in zip(card.features, _bin_units(card), indexes, strict=True):
        codes = np.array([position.get(feature.reason_code(bin), -1) for bin in feature.bins])
        gap = card.units(feature.baseline or 0) - units
        terms += [(code, np.where(codes == code, gap, 0), rows) for code in np.unique(codes[codes >= 0])]
    top = np.empty((count, len(indexes[0])), np.int32)
    step = max(1, 8 * _BLOCK // len(position))
    for start in range(0, top.shape[1], step):
        block = top[:, start : start + step]
        gaps = np.zeros((len(position), block.shape[1]), np.int64)
        for code, gap, rows in terms:
            gaps[code] += gap.take(rows[start : start + step])
        gaps, each = np.ascontiguousarray(gaps.T), np.arange(block.shape[1])
        for slot in block:
            # argmax takes the first of equal gaps, which is card order.
            largest = gaps.argmax(axis=1)
            slot[:] = np.where(gaps[each, largest] > 0, largest, -1)
            gaps[each, largest] = 0
    return top
