"""What a card's own scores show on its development rows and its holdout."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scoresql.card import Card, ScoreBaseline
from scoresql.card.record import Performance, Segmentation, Training
from scoresql.errors import DataError
from scoresql.sample.inference import fitted_calibration
from scoresql.scoring.baseline import baseline_from_units
from scoresql.scoring.batch import Units, total_units
from scoresql.scoring.bins import Indexes
from scoresql.support.metrics import ClassWeights, delong_gini, separation
from scoresql.training.fit.rejects import effect
from scoresql.training.large.census import Role
from scoresql.training.large.population import Tally
from scoresql.training.outcomes import Outcomes, card_count, concatenated, pooled
from scoresql.training.spec import Rejects

if TYPE_CHECKING:
    from scoresql.training.fit.develop import Developed


class Scored(NamedTuple):
    """One part's card, with the bins and outcomes of its rows."""

    card: Card
    developed: Developed
    holdout_indexes: list[Indexes]
    holdout: Outcomes


class _Scores(NamedTuple):
    units: Units
    unscored: NDArray[np.bool_]


def performance(parts: Sequence[Scored]) -> tuple[Performance, Performance | None]:
    """That of the parts together, in development and on the holdout, if it has goods and bads."""
    card, samples = parts[0].card, [part.developed.sample for part in parts]
    counted = all(each.weights_are_counts and each.known.observations is None for each in samples)
    if exact := _counted(parts):
        factors = samples[0].population and samples[0].population.class_factors
        counted = counted and bool(factors and factors[0] == factors[1])
        development, holdout = (
            _exact_performance(card, *exact, role, counted) for role in (Role.GOOD, Role.HELD_GOOD)
        )
    else:
        development = _performance(
            card, _development_scores(parts), pooled([each.known for each in samples]), counted
        )
        scores = _scores([(part.card, part.holdout_indexes) for part in parts])
        holdout = _performance(card, scores, pooled([part.holdout for part in parts]), counted)
    if development is None:
        raise DataError('The card gives no score to one whole class. Set unseen = "worst" in the spec.')
    return development, holdout


def measured(
    record: Training, parts: Sequence[Scored], rules: Rejects | None
) -> tuple[Training, ScoreBaseline]:
    """The record with the results of these parts together, and their score baseline."""
    # All parts have the same scale and decimals.
    card = parts[0].card
    development, holdout = performance(parts)
    if holdout and not card.segments:
        holdout = holdout.replace(bins=_holdout_bins(parts[0]))
    samples = [part.developed.sample for part in parts]
    sampled = sum(np.count_nonzero(each.known.weights) for each in samples if each.population)
    record = record.replace(development=development, holdout=holdout, sampled_rows=int(sampled) or None)
    scores, fitted = _development_scores(parts), pooled([part.developed.outcomes for part in parts])
    rejects = concatenated([part.developed.sample.rejects for part in parts])
    if rules and rejects.any():
        known = pooled([part.developed.sample.known for part in parts])
        shifts = concatenated([part.developed.shifts for part in parts])
        record = record.replace(rejects=effect(known, rejects, fitted, shifts, rules))
        record = _with_calibration(record, card, scores, known, fitted)
        # The card's own PD is that of accepts and rejects together, so says little of these outcomes.
        known_only = {"development": development, "holdout": holdout}
        record = record.replace(
            **{name: each and each.replace(mean_pd=None) for name, each in known_only.items()}
        )
    # Reweighting changes the weight of each accept, which only the sample's rows have been given.
    if (exact := _counted(parts)) and not (rules and rules.method == "reweighting"):
        return record, _exact_baseline(card, *exact)
    return record, baseline_from_units(card, *scores, fitted.weights)


def against_single(
    parts: Sequence[Scored], rows: Sequence[NDArray[np.bool_]], gini: float, single: Scored | None
) -> Segmentation:
    """`rows` marks each part's holdout among the fetched rows, and `gini` is theirs together."""
    if not (single and (holdout := performance([single])[1])):
        return Segmentation(single_gini=0, segmented_gini=gini)
    order = np.argsort(concatenated(list(map(np.flatnonzero, rows))))
    ours = _scores([(part.card, part.holdout_indexes) for part in parts])
    theirs = _scores([(single.card, single.holdout_indexes)])
    both = ~ours.unscored[order] & ~theirs.unscored
    known = single.holdout.take(both)
    # Weights that count identical applicants are their own sums of squares.
    sample = single.developed.sample
    power = 1 if sample.weights_are_counts and sample.known.observations is None else 2
    goods, bads = (ClassWeights(each, each**power) for each in (known.goods, known.bads))
    error = delong_gini(
        ours.units[order][both].astype(float), goods, bads, theirs.units[both].astype(float)
    ).error
    return Segmentation(
        single_gini=holdout.gini, segmented_gini=gini, gain_error=None if np.isnan(error) else round(error, 6)
    )


def _counted(parts: Sequence[Scored]) -> tuple[_Scores, Tally] | None:
    """The distinct scores of each part in turn, and all the rows at each, if the parts are samples."""
    found = [each.scores(part.card) for part in parts if (each := part.developed.sample.population)]
    if not found:
        return None
    units, unscored, tallies = zip(*found, strict=True)
    return _Scores(concatenated(units), concatenated(unscored)), Tally(*np.concatenate(tallies, axis=2))


def _exact_performance(
    card: Card, scores: _Scores, tally: Tally, goods: Role, counted: bool
) -> Performance | None:
    classes = slice(goods, goods + 2)
    found = _performance(
        card, scores, Outcomes(*tally.weights[classes]), counted, Outcomes(*tally.squares[classes])
    )
    return found and found.replace(rows=int(tally.rows[classes, ~scores.unscored].sum()))


def _exact_baseline(card: Card, scores: _Scores, tally: Tally) -> ScoreBaseline:
    weights, squares = (each[: Role.HELD_GOOD].sum(axis=0) for each in (tally.weights, tally.squares))
    units, unscored = (each[weights > 0] for each in scores)
    baseline = baseline_from_units(card, units, unscored, weights[weights > 0])
    return baseline.replace(sample_size=round(float(weights.sum() ** 2 / squares.sum()), 3))


def _scores(parts: Sequence[tuple[Card, list[Indexes]]]) -> _Scores:
    return _Scores._make(map(concatenated, zip(*(total_units(*part) for part in parts), strict=True)))


def _development_scores(parts: Sequence[Scored]) -> _Scores:
    return _scores([(part.card, part.developed.model.indexes) for part in parts])


def _holdout_bins(part: Scored) -> dict[str, list[tuple[float, float]]]:
    bins = {}
    for classing, indexes in zip(part.developed.model.features, part.holdout_indexes, strict=True):
        counts = part.holdout.tally(indexes, len(classing.woe))
        if exact := classing.fine.exact:
            held = exact.tally.weights[Role.HELD_GOOD : Role.HELD_REJECT]
            counts = Outcomes(*held).tally(classing.lookup, 0)
        bins[classing.name] = [(card_count(g + b), card_count(b)) for g, b in zip(*counts, strict=True)]
    return bins


def _performance(
    card: Card, scores: _Scores, outcomes: Outcomes, counted: bool, squared: Outcomes | None = None
) -> Performance | None:
    """`counted` says whether the weights are counts of identical applicants.

    `squared` has the sums of squared weights, where each of the `scores` stands for many rows.
    """
    scored = outcomes.take(~scores.unscored)
    places, levels = pd.factorize(scores.units[~scores.unscored], sort=True)
    sums = scored.tally(places, 0)
    if (found := separation(*sums)) is None:
        return None
    squares = sums
    if not counted:
        squared = squared or Outcomes(outcomes.goods**2, outcomes.bads**2)
        squares = squared.take(~scores.unscored).tally(places, 0)
    goods, bads = map(ClassWeights, sums, squares)
    error = delong_gini(levels.astype(float), goods, bads).error
    assert card.scale
    pds = 1 / (1 + np.exp(card.scale.log_odds(levels / 10**card.decimals)))
    return Performance(
        rows=int(np.count_nonzero(scored.weights)),
        count=card_count(scored.total),
        bads=card_count(scored.bads.sum()),
        **{name: round(value, 6) for name, value in found._asdict().items()},
        mean_pd=round(float(np.average(pds, weights=sums[0] + sums[1])), 6),
        gini_error=None if np.isnan(error) else round(error, 6),
    )


def _with_calibration(
    record: Training, card: Card, scores: _Scores, known: Outcomes, fitted: Outcomes
) -> Training:
    """With reject inference, the lines that tie the card's scores to the accepts' and the rejects' odds."""
    assert record.rejects and card.scale
    units, unscored = scores
    places, levels = pd.factorize(units[~unscored], sort=True)
    log_odds = card.scale.log_odds(levels / 10**card.decimals)
    counts = np.array(known.take(~unscored).tally(places, 0))
    inferred = np.array(fitted.take(~unscored).tally(places, 0)) - counts
    accepts, rejects = (fitted_calibration(log_odds, *each) for each in (counts, inferred.clip(0)))
    if record.rejects.method == "hard_cutoff":
        # Its labels call every reject above one score good, which is a device and no forecast.
        rejects = accepts.replace(intercept=round(accepts.intercept - np.log(record.rejects.extra_risk), 6))
    return record.replace(accepts_calibration=accepts, rejects_calibration=rejects)
