"""Giving a card its baselines from data: bin counts and score deciles for PSI, mean points for reasons."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from scoresql.card import Card
from scoresql.card.arguments import takes_card
from scoresql.card.points import mean_points, with_max_baselines, with_mean_baselines
from scoresql.data.options import ReadOptions
from scoresql.errors import DataError
from scoresql.sample.unseen import unseen_in_columns, warn_of_unseen
from scoresql.scoring.baseline import score_baseline
from scoresql.scoring.batch import card_indexes, total_units
from scoresql.scoring.bins import Indexes
from scoresql.scoring.targets import checked_weights, read_target
from scoresql.sources import card_types, open_source
from scoresql.support.columns import Floats, as_numbers
from scoresql.support.progress import step
from scoresql.targets import weight_column
from scoresql.warehouse.source import kept_name

# "Just above the cut-off" is this lowest-scoring share of those who reach it.
NEAR_SHARE = 0.1


@dataclass(frozen=True)
class BinnedRows:
    indexes: list[Indexes]
    weights: Floats
    bad: Floats | None
    """1 for bad, 0 for good and NaN for no outcome; None with no target."""


def binned_rows(
    card: Card,
    data: Any,
    target: str | None,
    bad_value: object,
    weight: str | None,
    db: Any,
    read: ReadOptions | None,
) -> BinnedRows:
    step("Reading the data")
    with open_source(data, db, read) as source:
        weight = weight_column(card, weight, source.names)
        columns = source.fetch(
            card_types(card, source) | ({weight: "number"} if weight else {}), [target] if target else []
        )
    indexes = card_indexes(card, columns)
    warn_of_unseen(card, unseen_in_columns(card, columns, indexes))
    bad = read_target(columns[kept_name(target)], target, bad_value, card)[0] if target else None
    weights = np.ones(len(indexes[0]))
    if weight:
        weights = checked_weights(
            as_numbers(columns[weight], weight), weight, bad is not None and ~np.isnan(bad)
        )
    if not weights[~total_units(card, indexes)[1]].any():
        raise DataError("The data has no row that the card scores, so it cannot be a baseline. Give it rows.")
    return BinnedRows(indexes, weights, bad)


@takes_card
def set_baseline(
    card: Card,
    data: Any,
    target: str | None = None,
    *,
    bad_value: object = None,
    weight: str | None = None,
    db: Any = None,
    read: ReadOptions | None = None,
) -> Card:
    """A copy of the card that takes `data` as the population against which PSI and reasons are measured.

    No score changes. With a `target`, the bins also get their bads, and rows with no outcome are left out.
    """
    rows = binned_rows(card, data, target, bad_value, weight, db, read)
    weights = rows.weights if rows.bad is None else np.where(np.isnan(rows.bad), 0, rows.weights)
    if not weights.any():
        raise DataError(f"No row has an outcome in {target!r}. Leave the target out, or use older data.")
    features = []
    for feature, indexes in zip(card.features, rows.indexes, strict=True):
        counts = np.bincount(indexes, weights, len(feature.bins)).round(6).tolist()
        bads = [None] * len(counts)
        if rows.bad is not None:
            bads = np.bincount(indexes, weights * (rows.bad == 1), len(counts)).round(6).tolist()
        bins = [bin.replace(count=n, bads=b) for bin, n, b in zip(feature.bins, counts, bads, strict=True)]
        features.append(feature.replace(bins=bins))
    card = card.replace(features=features, score_baseline=score_baseline(card, rows.indexes, weights))
    if card.reasons.baseline == "given" and card.gives_reasons:
        return card
    if card.reasons.cutoff is not None:
        return with_cutoff_baselines(card, card.reasons.cutoff, rows)
    return with_max_baselines(card) if card.reasons.baseline == "max" else with_mean_baselines(card)


def with_cutoff_baselines(card: Card, cutoff: float, rows: BinnedRows) -> Card:
    """Measure reasons from the mean points of those who only just reach the cut-off."""
    total, unscored = total_units(card, rows.indexes)
    weights = np.where(~unscored & (total >= cutoff * 10**card.decimals - 1e-6), rows.weights, 0)
    if not weights.any():
        raise DataError(
            f"No row scores {cutoff:g} or more, so none is just above the cut-off. Check the cut-off."
        )
    highest = np.quantile(total, NEAR_SHARE, weights=weights, method="inverted_cdf")
    weights = np.where(total <= highest, weights, 0)
    features = [
        feature.replace(
            baseline=mean_points(
                feature, np.bincount(bins, weights, len(feature.bins)).tolist(), card.decimals
            )
        )
        for feature, bins in zip(card.features, rows.indexes, strict=True)
    ]
    return card.replace(features=features, reasons=card.reasons.replace(baseline="cutoff", cutoff=cutoff))
