"""Giving a card its baselines from data: bin counts and score deciles for PSI, mean points for reasons."""

from collections.abc import Iterator

from scoresql.card import Card, Feature
from scoresql.card.arguments import takes_card
from scoresql.card.points import mean_points, with_max_baselines, with_mean_baselines
from scoresql.data.opening import open_data
from scoresql.data.options import Data, Db, ReadOptions
from scoresql.errors import DataError
from scoresql.sample.counts import CardCounts, Counts, ScoreCounts
from scoresql.sample.definition import Definition, TargetValues
from scoresql.sample.rows import ArrowSample, ScoreRange, SqlSample, open_sample
from scoresql.support.columns import Floats

# "Just above the cut-off" is this lowest-scoring share of those who reach it.
NEAR_SHARE = 0.1


@takes_card
def set_baseline(
    card: Card,
    data: Data,
    target: str | None = None,
    *,
    bad_value: TargetValues = None,
    good_value: TargetValues = None,
    weight: str | None = None,
    db: Db | None = None,
    read: ReadOptions | None = None,
) -> Card:
    """A copy of the card that takes `data` as the population against which PSI and reasons are measured.

    No score changes. With a `target`, the bins also get their bads, and rows with no outcome are left out.
    """
    with open_data(data, db, read) as dataset:
        sample = open_sample(
            card.score_only, dataset, Definition(target, bad_value, good_value, weight, card)
        )
        counts = population_counts(sample)
        counts.scores.check_direction()
        return with_baselines(sample, counts, target).replace(policy=card.policy)


def with_baselines(sample: SqlSample | ArrowSample, counts: CardCounts, target: str | None) -> Card:
    card = _with_counts(sample.card, counts, target)
    if card.segments:
        parts = [_with_counts(part.card, own, target, name) for name, part, own in _by_segment(sample)]
        card = card.with_parts(parts)
    if card.reasons.baseline == "given" and card.gives_reasons:
        return card
    if card.reasons.cutoff is not None:
        return with_cutoff_baselines(card, card.reasons.cutoff, sample, counts.scores)
    return with_max_baselines(card) if card.reasons.baseline == "max" else with_mean_baselines(card)


def _by_segment(sample: SqlSample | ArrowSample) -> Iterator[tuple[str, SqlSample, CardCounts]]:
    assert isinstance(sample, SqlSample)
    for segment, part in zip(sample.card.segments, sample.parts, strict=True):
        counts = part.card_counts()
        if not counts.scores.scored().rows.any():
            raise DataError(
                f"The data has no scored row in the segment {segment.name!r}, so it cannot be a baseline. "
                "Use data that has rows of every segment."
            )
        yield segment.name, part, counts


def population_counts(sample: SqlSample | ArrowSample) -> CardCounts:
    counts = sample.card_counts()
    if any(counts.bins[feature.title].rows[feature.unseen_index] for feature in sample.card.features):
        sample.warn_of_unseen()
    if not counts.scores.scored().rows.any():
        raise DataError("The data has no row that the card scores, so it cannot be a baseline. Give it rows.")
    return counts


def _with_counts(card: Card, counts: CardCounts, target: str | None, segment: str | None = None) -> Card:
    def used(each: Counts) -> Floats:
        return each.known if target else each.rows

    if not used(counts.scores.scored()).any():
        rows = f"row of the segment {segment!r}" if segment else "row"
        raise DataError(f"No {rows} has an outcome in {target!r}. Leave the target out, or use older data.")
    features = []
    for feature in card.features:
        own = counts.bins[feature.title]
        cells = zip(feature.bins, used(own).round(6).tolist(), own.bads.round(6).tolist(), strict=True)
        features.append(
            feature.replace(
                bins=[bin.replace(count=n, bads=bads if target else None) for bin, n, bads in cells]
            )
        )
    # Kish's effective sample size.
    size = float(used(counts.scores).sum() ** 2 / used(counts.squares).sum())
    return card.replace(
        features=features, score_baseline=counts.scores.deciles(card, used(counts.scores), size)
    )


def with_cutoff_baselines(
    card: Card, cutoff: float, sample: SqlSample | ArrowSample, scores: ScoreCounts
) -> Card:
    """Measure reasons from the mean points of those who only just reach the cut-off, in each segment."""
    lowest = cutoff - 1e-6 / 10**card.decimals
    if not scores.rows[scores.scores >= lowest].any():
        raise DataError(
            f"No row scores {cutoff:g} or more, so none is just above the cut-off. Check the cut-off."
        )
    samples: list[tuple[SqlSample | ArrowSample, ScoreCounts]] = [(sample, scores)]
    if card.segments:
        samples = [(part, counts.scores) for _, part, counts in _by_segment(sample)]
    features: list[Feature] = []
    for name, (part, own) in zip(card.part_names, samples, strict=True):
        near = part.card_counts(_nearest_scores(own.scored(), lowest)).bins
        features += [
            feature.replace(baseline=mean_points(feature, near[feature.name].rows.tolist(), card.decimals))
            for feature in card.features_of(name)
        ]
    return card.replace(features=features, reasons=card.reasons.replace(baseline="cutoff", cutoff=cutoff))


def _nearest_scores(scores: ScoreCounts, lowest: float) -> ScoreRange:
    """Where no row of a segment reaches the cut-off, its best rows are the nearest."""
    reaching = scores.where(scores.scores >= lowest)
    if not reaching.rows.any():
        return scores.quantile(1 - NEAR_SHARE), scores.scores[-1]
    return reaching.scores[0], reaching.quantile(NEAR_SHARE)
