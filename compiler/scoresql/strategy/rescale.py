"""Putting a card on another scale, or at another level of risk."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from scoresql.card import Band, Card, Feature, Scale, ScoreBaseline
from scoresql.card.arguments import takes_card
from scoresql.card.edits import RECALIBRATED, rescaled_record
from scoresql.card.model import MAX_DECIMALS
from scoresql.card.points import (
    mean_points,
    rounded,
    scaled_card,
    unrounded,
    with_max_baselines,
    with_mean_baselines,
)
from scoresql.card.record import Recalibration, Training
from scoresql.card.settings import wrong_settings
from scoresql.data.opening import open_data
from scoresql.data.options import Data, Db, ReadOptions
from scoresql.errors import CardError, OptionError
from scoresql.sample.definition import Definition, TargetValues
from scoresql.sample.inference import calibrations, known_log_odds, level_shift, mean_pd
from scoresql.sample.rows import SqlSample, sql_sample
from scoresql.scoring.batch import total_units
from scoresql.support.progress import inform

_SIMULATED_ROWS = 50_000
_Model = tuple[float, list[Feature]]
"""The unrounded intercept and features of one of a card's parts."""


@takes_card
def rescale(
    card: Card,
    *,
    points: float | None = None,
    odds: float | None = None,
    pdo: float | None = None,
    score_range: tuple[float, float] | None = None,
    cost_ratio: float | None = None,
    decimals: int | None = None,
    data: Data | None = None,
    target: str | None = None,
    bad_value: TargetValues = None,
    good_value: TargetValues = None,
    weight: str | None = None,
    db: Db | None = None,
    read: ReadOptions | None = None,
) -> Card:
    """The same model with new points, rounded afresh. Bands keep their odds, and baselines move along.

    Give any of `points`, `odds` and `pdo`; or `score_range`, the lowest and highest possible score; or
    `cost_ratio`, whose break-even odds then sit at `points`. With `data` and `target`, the level is also
    shifted so that the mean PD equals the data's bad rate. A new scale is refused if a rule or an output
    reads `score`.
    """
    if score_range is not None and (points, odds, pdo, cost_ratio) != (None,) * 4:
        raise OptionError("A range fixes the whole scale. Leave out the points, odds, PDO and cost ratio.")
    if cost_ratio is not None and (odds is not None or points is None):
        raise OptionError(
            "A cost ratio takes the place of the odds, and needs the score to sit at as --points."
        )
    if (data is None) != (target is None):
        raise OptionError("Recalibrating needs both data and its outcome column as --target (target=).")
    models = list(map(unrounded, card.parts))
    assert card.scale
    old = card.scale
    shift, recalibration = 0.0, None
    if data is not None:
        with open_data(data, db, read) as dataset:
            shift, recalibration = _level_shift(
                sql_sample(card.score_only, dataset, Definition(target, bad_value, good_value, weight, card))
            )
    places = card.decimals if decimals is None else decimals
    try:
        if score_range is not None:
            shifted = [(intercept + shift, features) for intercept, features in models]
            scale = _scale_for_range(shifted, old, score_range, min(abs(places), MAX_DECIMALS))
        else:
            scale = old.having(points, odds if cost_ratio is None else cost_ratio, pdo)
        if scale != old:
            _check_score_is_not_read(card)
        parts = [_rescaled_part(*each, scale, places, shift) for each in zip(card.parts, models, strict=True)]
        new = card.with_parts(
            parts,
            inputs=card.inputs,
            derived=card.derived,
            policy=card.policy and card.policy.replace(bands=_moved_bands(card, parts[0])),
            reasons=parts[0].reasons,
            score_baseline=None,
            training=card.training and _with_scale(card, card.training, scale, places, shift),
        )
    except ValidationError as error:
        raise wrong_settings("new scale", error) from None
    return rescaled_record(card, new.replace(score_baseline=_moved_baseline(card, new)), recalibration)


def _check_score_is_not_read(card: Card) -> None:
    rules, formulas = card.policy.rules if card.policy else (), card.formulas
    nodes = {f"the rule {rule.name!r}": node for rule, node in zip(rules, formulas.rules, strict=True)}
    nodes |= {f"the output {name!r}": node for name, node in formulas.outputs.items()}
    if readers := [
        title
        for title, node in nodes.items()
        if any(each.operator == "result" and each.value == "score" for each in node.walk())
    ]:
        raise CardError(
            f"On a new scale, `score` would mean something else in {', '.join(readers)}. Write these with "
            "`pd` or `band`, or rescale the card without its policy and then set a policy for the new scale."
        )


def _rescaled_part(part: Card, model: _Model, scale: Scale, decimals: int, shift: float) -> Card:
    """It has no bands or expressions."""
    intercept, features = model
    spread = part.base_points == 0 and intercept == part.intercept
    new = _with_reasons(scaled_card(features, intercept + shift, scale, decimals, spread), part)
    record = part.training and _with_scale(part, part.training, scale, decimals, shift)
    return new.replace(score_baseline=_moved_baseline(part, new), training=record)


def _with_scale(card: Card, record: Training, scale: Scale, decimals: int, shift: float) -> Training:
    """Keep the record's spec and reject inference true to the card."""
    if lines := calibrations(card):
        accepts, rejects = (
            line.replace(intercept=line.intercept + shift * (1 - line.slope)) for line in lines
        )
        record = record.replace(accepts_calibration=accepts, rejects_calibration=rejects)
    if (before := record.rejects) and card.scale:
        stretch = scale.pdo / card.scale.pdo
        shifts = {key: round(getattr(before, key) * stretch, 2) for key in ("accepts_shift", "rejects_shift")}
        record = record.replace(rejects=before.replace(**shifts))
    if record.has_whole_spec:
        earlier = record.spec.get("scale")
        rules = (earlier if isinstance(earlier, dict) else {}) | scale.model_dump() | {"decimals": decimals}
        record = record.replace(spec=record.spec | {"scale": rules})
    if not shift:
        return record
    notice = f"{RECALIBRATED}: odds x {math.exp(shift):.3g}. The spec gives the earlier level."
    return record.replace(notices=(*record.notices, notice))


def _level_shift(sample: SqlSample) -> tuple[float, Recalibration | None]:
    """The change in the log-odds, and its record if there is any change."""
    counts = sample.score_counts().scored()
    counts.check_both_classes(sample.definition.target)
    counts.check_direction()
    log_odds = known_log_odds(sample.card, counts)
    shift = round(level_shift(log_odds, counts), 5) + 0.0
    found = Recalibration(
        odds_factor=round(math.exp(shift), 6),
        count=round(float(counts.known.sum()), 6),
        bads=round(float(counts.bads.sum()), 6),
        mean_pd=round(mean_pd(log_odds, counts), 6),
    )
    inform(
        f"The card predicted a bad rate of {found.mean_pd:.2%} for the rows with an outcome, and "
        f"the data has {counts.bads.sum() / counts.known.sum():.2%}: odds x {math.exp(shift):.3g}."
    )
    return shift, found if shift else None


def _scale_for_range(models: Sequence[_Model], old: Scale, ends: tuple[float, float], decimals: int) -> Scale:
    """The widest scale on which the rounded points stay within the range, starting at its lower end."""
    (low, high), first = ends, models[0][0]
    # Each segment's base points count as one more feature, and are measured from the first segment's.
    parts = [
        [
            [intercept - first],
            *([b.log_odds for b in f.live_bins if b.log_odds is not None] or [0] for f in features),
        ]
        for intercept, features in models
    ]
    width = max(sum(map(max, each)) for each in parts) - min(sum(map(min, each)) for each in parts)
    if not -math.inf < low < high < math.inf or not width:
        raise OptionError(f"Cannot spread the scores from {low:g} to {high:g}. Give the lower end first.")

    def total(end: Callable[[list[float]], float], factor: float) -> float:
        return end([sum(rounded(factor * end(values), decimals) for values in each) for each in parts])

    # Rounding moves each feature's span by under one unit, so the answer lies between these.
    fits, too_wide = 0.0, (high - low + 2 * (max(map(len, parts)) - 1) / 10**decimals) / width
    for _ in range(60):
        factor = (fits + too_wide) / 2
        if total(max, factor) - total(min, factor) <= high - low + 1e-9:
            fits = factor
        else:
            too_wide = factor
    pdo = math.floor(fits * math.log(2) * 1e6 - 0.5) / 1e6
    factor = pdo / math.log(2)
    points = low - total(min, factor) + factor * (math.log(old.odds) - first)
    # A later segment's base points may be all but halfway between two units.
    return Scale(points=round(points, decimals + (9 if parts[1:] else 3)), odds=old.odds, pdo=pdo)


def _moved(score: float, old: Card, new: Card) -> float:
    """The score that stands for the same odds."""
    assert new.scale and old.scale
    return rounded(new.scale.score(old.scale.log_odds(score)), new.decimals)


def _moved_bands(old: Card, new: Card) -> list[Band]:
    def lower(band: Band) -> float | None:
        assert new.scale
        if band.max_pd:
            return new.scale.lowest_score(band.max_pd, new.decimals)
        return None if band.lower is None else _moved(band.lower, old, new)

    return [band.replace(lower=lower(band)) for band in old.bands]


def _with_reasons(new: Card, old: Card) -> Card:
    assert new.scale and old.scale
    stretch = new.scale.pdo / old.scale.pdo
    cutoff = None if old.reasons.cutoff is None else _moved(old.reasons.cutoff, old, new)
    new = new.replace(reasons=old.reasons.replace(cutoff=cutoff))
    if not old.gives_reasons:
        return new
    if old.reasons.baseline == "max":
        return with_max_baselines(new)
    if old.reasons.baseline == "mean" and old.has_counts:
        return with_mean_baselines(new)
    features = []
    for before, after in zip(old.features, new.features, strict=True):
        # Measured from the bins' plain average, which carries any share of the base points along.
        was, now = (mean_points(f, [1] * len(f.bins)) or 0 for f in (before, after))
        features.append(
            after.replace(baseline=rounded(now + stretch * ((before.baseline or 0) - was), new.decimals))
        )
    return new.replace(features=features)


def _moved_baseline(old: Card, new: Card) -> ScoreBaseline | None:
    """The same deciles on the new scale.

    Rounding afresh moves each score a little, so a cut carried over by formula could land on the wrong side
    of a common score. Each is instead put where it parts simulated applicants as the old one did.
    """
    if not (baseline := old.score_baseline):
        return None
    sizes = [part.features[0].count or 1 for part in old.parts]
    shares = [size / sum(sizes) for size in sizes]
    befores, afters, means = zip(*map(_simulated, old.parts, new.parts, shares), strict=True)
    before, after = np.sort(np.concatenate(befores)), np.sort(np.concatenate(afters))
    mean = float(np.dot(means, shares))
    scores, below = np.unique(after, return_index=True)
    merged: dict[float, float] = {}
    for cut, count in zip(baseline.cuts, baseline.counts[1:], strict=True):
        nearest = scores[np.abs(below - np.searchsorted(before, old.units(cut))).argmin()] / 10**new.decimals
        merged[float(nearest)] = merged.get(float(nearest), 0) + count
    return baseline.replace(
        cuts=tuple(merged), counts=(baseline.counts[0], *merged.values()), mean=round(mean, 9)
    )


def _simulated(old: Card, new: Card, share: float) -> tuple[NDArray[np.int64], NDArray[np.int64], float]:
    """The old and new scores, in units, of one part's share of the applicants; and its new mean score."""
    rng, indexes, mean = np.random.default_rng(0), [], new.base_points
    for feature in new.features:
        counts = np.array([(bin.count or 0) * (bin.points is not None) for bin in feature.bins])
        counts = counts if counts.any() else np.ones(len(counts))
        # A little of every bin, since real features go together and so reach further out.
        shares = 0.9 * counts / counts.sum() + 0.1 * (counts > 0) / (counts > 0).sum()
        indexes.append(rng.choice(len(counts), math.ceil(share * _SIMULATED_ROWS), p=shares).astype(np.int16))
        mean += mean_points(feature, counts.tolist()) or 0
    return total_units(old, indexes)[0], total_units(new, indexes)[0], mean
