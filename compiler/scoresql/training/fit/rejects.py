"""Reject inference: outcomes for rejects, from a model of the accepts and their stated extra risk."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit

from scoresql.card.record import DropReason, RejectInference
from scoresql.sample.picking import Keys, row_keys
from scoresql.scoring.bins import Indexes
from scoresql.support.columns import Floats
from scoresql.training.binning.fine import Screened
from scoresql.training.outcomes import Outcomes, Positions, sums
from scoresql.training.sample import Sample
from scoresql.training.spec import Rejects

_BANDS = 10  # Deciles of score, as is usual for parcelling and reweighting.


def inferred(sample: Sample, log_odds: Floats, indexes: Sequence[Indexes], rules: Rejects) -> Outcomes:
    """All applicants' outcomes, from a fit to accepts. They hold no more information than the known ones."""
    known, rejects = sample.known, sample.rejects
    if rules.method in ("fuzzy", "hard_cutoff"):
        bad_shares = expit(np.log(rules.extra_risk) - log_odds)
        if rules.method == "hard_cutoff":
            bad_shares = _lowest(log_odds, rejects, float(rejects @ bad_shares))
    else:
        bands = _bands(log_odds, known.weights)
        goods, bads = known.tally(bands, _BANDS)
        rates = rules.extra_risk * bads / (goods + rules.extra_risk * bads).clip(1e-300)
        if rules.method == "reweighting":
            # In each band, the accepted goods and bads stand in for its rejects.
            extra = sums(bands, rejects, _BANDS)
            more_goods = 1 + extra * (1 - rates) / np.where(goods > 0, goods, 1)
            more_bads = 1 + extra * rates / np.where(bads > 0, bads, 1)
            outcomes = replace(
                known, goods=known.goods * more_goods[bands], bads=known.bads * more_bads[bands]
            )
            if known.observations is None:
                outcomes = replace(outcomes, observations=known.weights)
            return outcomes.with_information(known.information)
        bad_shares = _parcelled(bands, rates, rejects, row_keys(indexes))
    goods, bads = known.goods + rejects * (1 - bad_shares), known.bads + rejects * bad_shares
    outcomes = Outcomes(goods, bads, sampling_rates=known.sampling_rates)
    if known.observations is not None:
        observed = rejects if sample.weights_are_counts else rejects > 0
        outcomes = replace(outcomes, observations=known.observations + observed)
    return outcomes.with_information(known.information)


def _bands(log_odds: Floats, accepts: Floats) -> Positions:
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


def _parcelled(bands: Positions, rates: Floats, rejects: Floats, keys: Keys) -> Floats:
    """In each band, its share of the rejects is called bad, chosen as if at random."""
    bad_shares = np.zeros(len(bands))
    for band, rate in enumerate(rates):
        rows = (bands == band) & (rejects > 0)
        bad_shares[rows] = _lowest(keys[rows], rejects[rows], rate * rejects[rows].sum())
    return bad_shares


def rescreened(screened: Screened, sample: Sample) -> Screened:
    """A column's second screening, on inferred outcomes. Those follow the scores, so cannot show a leak."""
    if not screened.fine or screened.fine.rules.use:
        return screened
    blank = screened.fine.codes == screened.fine.feature.missing_index
    if (
        sample.rejects @ blank > 0.95 * sample.rejects.sum()
        and sample.known.weights @ blank < 0.5 * sample.known.total
    ):
        return Screened(screened.name, dropped=DropReason.EMPTY_FOR_REJECTS.given())
    return replace(screened, dropped=None)


def effect(
    known: Outcomes, weights: Floats, outcomes: Outcomes, shifts: Floats, rules: Rejects
) -> RejectInference:
    """`weights` are the rejects', and `shifts` the changes in each row's score that the inference caused."""
    rejects = float(weights.sum())
    return RejectInference(
        method=rules.method,
        extra_risk=rules.extra_risk,
        rejects=round(rejects, 6),
        accepts=round(known.total, 6),
        accepted_bad_rate=round(known.bad_rate, 6),
        inferred_bad_rate=round((outcomes.bads.sum() - known.bads.sum()) / rejects, 6),
        overall_bad_rate=round(outcomes.bad_rate, 6),
        accepts_shift=round(float(shifts @ known.weights) / known.total, 2),
        rejects_shift=round(float(shifts @ weights) / rejects, 2),
    )
