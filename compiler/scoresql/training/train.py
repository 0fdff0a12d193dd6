"""Training a card, and looking at its bins before any fit."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from pydantic import ValidationError
from threadpoolctl import ThreadpoolController

from scoresql.card import Card, Scale
from scoresql.card.base import first_problem
from scoresql.card.edits import as_trained
from scoresql.card.points import scaled_card, with_mean_baselines
from scoresql.card.record import Performance, Training
from scoresql.card.table import points_table
from scoresql.data.opening import open_data
from scoresql.data.options import Data, Db, ReadOptions
from scoresql.errors import DataError, OptionError, listing
from scoresql.sample.definition import TargetValues
from scoresql.sample.inference import fitted_calibration
from scoresql.scoring.baseline import score_baseline
from scoresql.scoring.batch import card_indexes, total_units
from scoresql.scoring.bins import Indexes
from scoresql.support.metrics import separation
from scoresql.support.names import as_names
from scoresql.support.progress import inform, warn
from scoresql.training.binning.coarse import univariate_classing
from scoresql.training.binning.fine import screen
from scoresql.training.complete_spec import complete_spec
from scoresql.training.notices import about_columns, about_features, about_performance, no_features
from scoresql.training.outcomes import Outcomes, card_count
from scoresql.training.reading import Fetched, fetch
from scoresql.training.sample import Sample, oversampling, split_sample
from scoresql.training.spec import SpecLike, read_spec

if TYPE_CHECKING:
    from scoresql.training.fit.develop import Developed, Model

_thread_pools = cache(ThreadpoolController)


def train(
    data: Data,
    target: str | None = None,
    weight: str | None = None,
    exclude: str | Iterable[str] = (),
    spec: SpecLike = None,
    *,
    bad_value: TargetValues = None,
    good_value: TargetValues = None,
    db: Db | None = None,
    read: ReadOptions | None = None,
) -> Card:
    """Bin the data's columns, select among them, fit, and scale the fit to points.

    `data` is a pandas, Polars or Arrow table, a file's path, or with `db` a table's name. `spec` is a TOML
    file's path or the same as a dict. `target`, `weight` and `bad_value` take the place of the spec's own,
    and `exclude` adds to it.
    """
    # `bins` need not wait for statsmodels.
    from scoresql.training.fit.develop import develop

    settings = read_spec(
        spec, exclude, target=target, weight=weight, bad_value=bad_value, good_value=good_value
    )
    with open_data(data, db, read) as source:
        fetched = fetch(source, settings)
    # The matrices are small. On a busy machine, BLAS threads that wait for each other are ten times slower.
    with _thread_pools().limit(limits=1, user_api="blas"):
        sample, holdout = split_sample(fetched)
        developed = develop(sample, fetched.names, fetched.spec)
        return _card(developed, sample, holdout, fetched)


def bins(
    data: Data,
    target: str | None = None,
    weight: str | None = None,
    exclude: str | Iterable[str] = (),
    spec: SpecLike = None,
    *,
    features: str | Iterable[str] = (),
    bad_value: TargetValues = None,
    good_value: TargetValues = None,
    db: Db | None = None,
    read: ReadOptions | None = None,
) -> pd.DataFrame:
    """Each column binned by itself, highest IV first, with the columns of `card.table()` that need no fit.

    The arguments are those of `train`. `features` names the only columns to look at.
    """
    settings = read_spec(
        spec, exclude, target=target, weight=weight, bad_value=bad_value, good_value=good_value
    )
    with open_data(data, db, read) as source:
        fetched = fetch(source, settings, as_names(features))
    sample, _ = split_sample(fetched)
    screened = screen(sample, fetched.names, fetched.spec, sample.known)
    binned = [univariate_classing(each.fine) for each in screened if each.fine]
    binned.sort(key=lambda each: -round(each.iv, 9))
    skipped = {each.name: each.dropped for each in screened if each.dropped and not each.fine}
    if not binned:
        raise DataError(no_features(skipped))
    for name, reason in skipped.items():
        inform(f"Skipped {name}: {reason.text}.")
    doubtful = {each.name: each.dropped for each in screened if each.dropped}
    for notice in about_columns(screened, doubtful):
        warn(notice)
    table = points_table([each.feature() for each in binned], 0, None)
    table = table[(table["kind"] != "unseen") | (table["count"] > 0)].reset_index(drop=True)
    return table.drop(columns=["coefficient", "woe_points", "points", "reason"])


def _card(developed: Developed, sample: Sample, holdout: Sample | None, fetched: Fetched) -> Card:
    model, spec, dropped = developed.model, fetched.spec, developed.dropped
    if spec.weight:
        # With fewer columns read, the weights could be taken differently.
        reading = "counts" if sample.weights_are_counts else "relative"
        spec = spec.replace(sample=spec.sample.replace(weights=reading))
    card = _scaled(model, developed.outcomes, fetched)
    development = _performance(card, model.indexes, sample.known)
    validation = _performance(card, card_indexes(card, holdout.columns), holdout.known) if holdout else None
    notices = about_columns(developed.screened, dropped)
    notices += about_features(model.features, model.unfitted, spec, dropped)
    notices += about_performance(development, validation, sample)
    for notice in notices:
        warn(notice)
    record = Training(
        target=str(spec.target),
        bad_value=spec.bad_value,
        good_values=tuple(fetched.good_values),
        fit=spec.fit,
        development=development,
        holdout=validation,
        rejects=developed.rejects,
        oversampling=oversampling(fetched),
        weight_scale=float(f"{developed.outcomes.weight_scale:.8g}"),
        coefficients=tuple(model.coefficients),
        candidates=developed.candidates,
        notices=tuple(notices),
        spec=complete_spec(spec, card, model.features, dropped),
    )
    record = _with_calibration(record, developed, card, sample.known)
    baseline = score_baseline(card, model.indexes, developed.outcomes.weights)
    return as_trained(card.replace(score_baseline=baseline, training=record))


def _scaled(model: Model, outcomes: Outcomes, fetched: Fetched) -> Card:
    rules = fetched.spec.scale
    odds = round(1 / outcomes.bad_rate - 1, 6) if rules.odds == "sample" else rules.odds
    features = [
        each.feature(term.estimate, log_odds)
        for each, term, log_odds in zip(model.features, model.coefficients, model.log_odds, strict=True)
    ]
    features = [each.replace(percent=fetched.percentages.get(each.name)) for each in features]
    for unit, number in (("number", 13.5), ("fraction", 0.135)):
        if names := [each.name for each in features if each.percent == unit]:
            inform(f"The card takes 13.5% as {number} in {listing(names)}, as must any table that it scores.")
    try:
        scale = Scale(points=rules.points, odds=odds, pdo=rules.pdo)
        card = scaled_card(features, round(model.intercept, 6), scale, rules.decimals, rules.base == "spread")
    except ValidationError as error:
        raise OptionError(f"The fit cannot be put on this scale: {first_problem(error)}.") from None
    return with_mean_baselines(card)


def _with_calibration(record: Training, developed: Developed, card: Card, known: Outcomes) -> Training:
    """With reject inference, the lines that tie the card's scores to the accepts' and the rejects' odds."""
    if not (record.rejects and card.scale):
        return record
    units, unscored = total_units(card, developed.model.indexes)
    places, levels = pd.factorize(units[~unscored], sort=True)
    log_odds = card.scale.log_odds(levels / 10**card.decimals)
    counts = np.array(known.take(~unscored).tally(places, 0))
    inferred = np.array(developed.outcomes.take(~unscored).tally(places, 0)) - counts
    accepts, rejects = (fitted_calibration(log_odds, *each) for each in (counts, inferred.clip(0)))
    if record.rejects.method == "hard_cutoff":
        # Its labels call every reject above one score good, which is a device and no forecast.
        rejects = accepts.replace(intercept=round(accepts.intercept - np.log(record.rejects.extra_risk), 6))
    return record.replace(accepts_calibration=accepts, rejects_calibration=rejects)


def _performance(card: Card, indexes: list[Indexes], outcomes: Outcomes) -> Performance:
    units, unscored = total_units(card, indexes)
    scored = outcomes.take(~unscored)
    places = pd.factorize(units[~unscored], sort=True)[0]
    found = separation(*scored.tally(places, 0))
    if found is None:
        raise DataError('The card gives no score to one whole class. Set unseen = "worst" in the spec.')
    return Performance(
        rows=int(np.count_nonzero(scored.weights)),
        count=card_count(scored.total),
        bads=card_count(scored.bads.sum()),
        **{name: round(value, 6) for name, value in found._asdict().items()},
    )
