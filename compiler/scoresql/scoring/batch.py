"""Scoring a table."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scoresql.card import Card
from scoresql.scoring.bins import Indexes, bin_indexes
from scoresql.support.columns import Column
from scoresql.support.threads import each_of

Units = NDArray[np.int64]

# Rows summed at a time, few enough to stay in the processor's cache.
_BLOCK = 32_768
_ARROW_TYPES = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string()}


def card_indexes(card: Card, columns: Mapping[str, Column]) -> list[Indexes]:
    """For each feature, each row's bin."""
    rows = len(columns[card.features[0].name])
    return each_of(lambda feature: bin_indexes(feature, columns[feature.name]), card.features, rows)


def _bin_units(card: Card) -> list[Units]:
    return [np.array([card.units(bin.points or 0) for bin in f.bins], np.int64) for f in card.features]


def total_units(card: Card, indexes: Sequence[Indexes]) -> tuple[Units, NDArray[np.bool_]]:
    """Each row's score as a scaled integer, and whether the card refuses to score it."""
    total = np.full(len(indexes[0]), card.units(card.base_points), np.int64)
    unscored = np.zeros(len(total), bool)
    for feature, units, rows in zip(card.features, _bin_units(card), indexes, strict=True):
        for start in range(0, len(total), _BLOCK):
            total[start : start + _BLOCK] += units.take(rows[start : start + _BLOCK], mode="clip")
        if feature.bins[feature.unseen_index].points is None:
            unscored |= rows == feature.unseen_index
    return total, unscored


def score_columns(card: Card, indexes: Sequence[Indexes], points: bool, reasons: int) -> dict[str, pa.Array]:
    """The card's output columns, by name."""

    def as_points(units: Units, absent: NDArray[np.bool_]) -> pa.Array:
        return pa.array(
            units / 10**card.decimals if card.decimals else units, mask=absent if absent.any() else None
        )

    total, unscored = total_units(card, indexes)
    mask = unscored if unscored.any() else None
    outputs = [as_points(total, unscored)]
    if card.scale:
        log_odds = card.scale.log_odds(total / 10**card.decimals)
        outputs.append(pa.array(1 / (1 + np.exp(np.where(unscored, 0, log_odds))), mask=mask))
    unseen = np.zeros(len(total), np.int16)
    for feature, rows in zip(card.features, indexes, strict=True):
        unseen += rows == feature.unseen_index
    outputs.append(pa.array(unseen.astype(np.int64)))
    if card.policy:
        bands = card.policy.bands[::-1]
        edges = [card.units(band.lower or 0) for band in bands[1:]]
        rank = pa.array(np.searchsorted(edges, total, "right"), mask=mask)
        outputs.append(pa.array([band.name for band in bands]).take(rank))
        for name, kind in card.policy.columns.items():
            outputs.append(
                pa.array([band.values.get(name) for band in bands]).cast(_ARROW_TYPES[kind]).take(rank)
            )
    if points:
        for feature, units, rows in zip(card.features, _bin_units(card), indexes, strict=True):
            refused = np.array([bin.points is None for bin in feature.bins])
            outputs.append(as_points(units.take(rows), refused.take(rows)))
    if reasons:
        ranked = [
            pa.array(codes, mask=(codes < 0) | unscored) for codes in _top_reasons(card, indexes, reasons)
        ]
        outputs += [pa.array(card.reason_codes).take(codes) for codes in ranked]
        if wording := card.reasons.wording:
            texts = pa.array([wording.get(code, code) for code in card.reason_codes])
            outputs += [texts.take(codes) for codes in ranked]
    return dict(zip(card.output_columns(points, reasons), outputs, strict=True))


def _top_reasons(card: Card, indexes: Sequence[Indexes], count: int) -> NDArray[np.int32]:
    """For each slot and row, a position in `card.reason_codes`, or -1 when the slot is spare."""
    position = {code: i for i, code in enumerate(card.reason_codes)}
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
