"""Reject inference: outcomes for rejects, from a model of the accepts and their stated extra risk."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from scoresql.card import Scale
from scoresql.card.record import RejectInference
from scoresql.sample.picking import Keys, row_keys
from scoresql.support.columns import Floats
from scoresql.training.binned import Binned
from scoresql.training.candidates import Screened
from scoresql.training.fitting import Model, fit
from scoresql.training.outcomes import Outcomes, sums
from scoresql.training.sample import Sample
from scoresql.training.spec import Rejects, Selection, Spec

_BANDS = 10


def inferred(sample: Sample, accepts_model: Model, rules: Rejects) -> Outcomes:
    """The outcomes of all applicants. They hold no more information than the known ones did."""
    known, rejects = sample.known, sample.rejects
    log_odds = accepts_model.row_log_odds(len(rejects)).round(6)
    if rules.method in ("fuzzy", "hard_cutoff"):
        chances = expit(np.log(rules.extra_risk) - log_odds)
        if rules.method == "hard_cutoff":
            chances = _lowest(log_odds, rejects, float(rejects @ chances))
    else:
        bands = _bands(log_odds, known.weights)
        goods, bads = known.tally(bands, _BANDS)
        rates = rules.extra_risk * bads / (goods + rules.extra_risk * bads).clip(1e-300)
        if rules.method == "reweighting":
            # In each band, the accepted goods and bads stand in for its rejects.
            extra = sums(bands, rejects, _BANDS)
            more_goods = 1 + extra * (1 - rates) / np.where(goods > 0, goods, 1)
            more_bads = 1 + extra * rates / np.where(bads > 0, bads, 1)
            return Outcomes(known.goods * more_goods[bands], known.bads * more_bads[bands]).worth(
                known.information
            )
        chances = _parcelled(bands, rates, rejects, row_keys(accepts_model.indexes))
    outcomes = Outcomes(known.goods + rejects * (1 - chances), known.bads + rejects * chances)
    return outcomes.worth(known.information)


def _bands(log_odds: Floats, accepts: Floats) -> NDArray[np.intp]:
    """Deciles of the accepts' scores, so that every band has known outcomes."""
    scores, places = np.unique(log_odds, return_inverse=True)
    counts = sums(places, accepts)
    deciles = ((np.cumsum(counts) - counts) / counts.sum() * _BANDS + 1e-9).astype(np.intp)
    # A score that no accept has joins the nearest one below it that some accept has.
    return np.maximum.accumulate(np.where(counts > 0, deciles.clip(max=_BANDS - 1), 0))[places]


def _lowest(ranks: Floats | Keys, weights: Floats, amount: float) -> Floats:
    """Each row's share in the lowest-ranked `amount` of weight. Rows tied at the cut-off share alike."""
    places = np.unique(ranks, return_inverse=True)[1]
    counts = sums(places, weights)
    shares: Floats = ((amount - np.cumsum(counts) + counts).clip(0, counts) / counts.clip(1e-300)).round(9)
    return shares[places]


def _parcelled(bands: NDArray[np.intp], rates: Floats, rejects: Floats, keys: Keys) -> Floats:
    """In each band, its share of the rejects is called bad, chosen as if at random."""
    chances = np.zeros(len(bands))
    for band, rate in enumerate(rates):
        rows = (bands == band) & (rejects > 0)
        chances[rows] = _lowest(keys[rows], rejects[rows], rate * rejects[rows].sum())
    return chances


def rescreened(screened: Screened, sample: Sample) -> Screened:
    """A column's second screening, on inferred outcomes. Those follow the scores, so cannot show a leak."""
    if not screened.fine or screened.fine.rules.use:
        return screened
    blank = screened.fine.codes == screened.fine.feature.missing_index
    if (
        sample.rejects @ blank > 0.95 * sample.rejects.sum()
        and sample.known.weights @ blank < 0.5 * sample.known.total
    ):
        return Screened(screened.name, dropped="it is empty for rejects, so would only tell who was rejected")
    return replace(screened, dropped=None)


def accepts_fit(features: Sequence[Binned], sample: Sample, spec: Spec) -> Model:
    """These bins fitted to known outcomes, with no feature put out unless its sign is wrong."""
    lenient = Selection(max_correlation=1, max_vif=1e7, max_p_value=1)
    return fit(
        [each.measured(sample.known) for each in features], sample.known, spec.replace(selection=lenient)
    )


def effect(
    sample: Sample, outcomes: Outcomes, before: Model, after: Model, rules: Rejects, pdo: float
) -> RejectInference:
    rows = len(sample.rejects)
    shifts = Scale(pdo=pdo).factor * (after.row_log_odds(rows) - before.row_log_odds(rows))
    known, rejects = sample.known, float(sample.rejects.sum())
    return RejectInference(
        method=rules.method,
        extra_risk=rules.extra_risk,
        rejects=round(rejects, 6),
        accepted_bad_rate=round(known.bad_rate, 6),
        inferred_bad_rate=round((outcomes.bads.sum() - known.bads.sum()) / rejects, 6),
        overall_bad_rate=round(outcomes.bad_rate, 6),
        accepts_shift=round(float(shifts @ known.weights) / known.total, 2),
        rejects_shift=round(float(shifts @ sample.rejects) / rejects, 2),
    )
