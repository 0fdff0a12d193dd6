"""The rows of the report's tables."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from scoresql.card import Feature
from scoresql.card.display import bin_label
from scoresql.card.policy import DECISIONS
from scoresql.reporting.evidence import Evidence, Period, together
from scoresql.reporting.figures import (
    FEWEST_OUTCOMES,
    Figures,
    Reversal,
    feature_gini,
    information_value,
    outcomes,
    ratio,
    reversals,
    woe,
)
from scoresql.reporting.grids import shown_bins
from scoresql.reporting.samples import Sample
from scoresql.sample.strata import Cells
from scoresql.support.metrics import ClassWeights, interval_columns

Row = dict[Any, Any]
_MOST_SPANS = 10
_OF_OUTCOMES = ("bad_rate", "known_bad_rate", "bads_caught", "goods_declined")
_VALUES_IN_A_LABEL, _MOST_VALUES_LISTED = 12, 500


def _performance(figures: Figures, sample: Sample, development: Figures | None) -> Row:
    fall = development.gini.minus(figures.gini) if development and sample.is_independent else None
    return {
        "sample": sample.name,
        "outcome_count": figures.rows,
        "bad_rate": figures.bad_rate,
        "mean_pd": figures.expected_bad_rate,
        "auc": figures.auc,
        "gini": figures.gini.value,
        **interval_columns(figures.gini),
        "ks": figures.ks,
        "gini_fall": fall.value if fall else math.nan,
        "fall_p": fall.p_above_zero if fall else math.nan,
    }


def samples(evidence: Evidence) -> pd.DataFrame:
    development = evidence.development.figures if evidence.development else None
    return pd.DataFrame(
        {"sample": sample.name, "row_count": sample.rows}
        | _performance(sample.figures, sample, development)
        | {
            "psi": math.nan if sample.stability is None else sample.stability["psi"][0],
            "recorded": not sample.counts,
            "note": sample.note,
        }
        for sample in evidence.samples
    )


def periods(evidence: Evidence) -> list[Row]:
    return [{"period": p.label} | _performance(each, sample, None) for p, sample, each in evidence.by_period]


def segments(evidence: Evidence) -> list[list[Row]]:
    """For each segment, a row for each sample."""
    development = evidence.development
    return [
        [
            _performance(figures, sample, development.segments[n] if development else None)
            | {"share": figures.weight / (sample.figures.weight or math.nan)}
            for sample in evidence.samples
            if (figures := sample.segments[n])
        ]
        for n in range(len(evidence.card.segments))
    ]


def ranges(evidence: Evidence, cuts: Sequence[float]) -> list[list[Row]]:
    """For each range of scores, from the highest, the outcomes of each sample that the data holds."""
    tables = [outcomes(counts, cuts).to_dict("records") for _, counts in evidence.measured]
    return [list(row) for row in zip(*tables, strict=True)][::-1]


def cutoffs(evidence: Evidence) -> list[Row]:
    """The cut-offs at the start of each decile and each band."""
    table = evidence.cutoffs
    starts = {band.lower: band.name for band in evidence.card.bands if band.lower is not None}
    steps = {float(evidence.scored.scores[0]), *evidence.decile_cuts}

    def withheld(cutoff: float) -> Row:
        """A few outcomes on either side could be read from the rates."""
        is_few = any(0 < rows < FEWEST_OUTCOMES for rows in evidence.counts.between([cutoff]).rows.known[:2])
        return dict.fromkeys(_OF_OUTCOMES if is_few else (), math.nan)

    return [
        row | withheld(cutoff) | {"cutoff": cutoff, "band": starts.get(cutoff, "")}
        for cutoff in sorted({*starts, *steps}, reverse=True)
        for row in table[table["cutoff"] >= cutoff].tail(1).to_dict("records")
    ]


def features(evidence: Evidence) -> list[Row]:
    """For each feature, its bins' figures in a column for each sample, and for each span of time."""
    card, spans, found = evidence.card, _spans(evidence), []
    in_spans = [reversals(card.features, span.counts.bins, len(spans)) for span in spans]
    roles = {sample.role for sample, _ in evidence.measured}
    columns = [sample for sample in evidence.samples if sample.counts or sample.role not in roles]
    for n, feature in enumerate(card.features):
        shown = shown_bins(feature, evidence.counts.bins[n].weights)
        by_sample = [
            _column(feature, each.name, each.bins[n], each.reversals[n] if each.counts else None)
            for each in columns
            if each.bins
        ]
        by_span = [
            _column(feature, span.label, span.counts.bins[n], own[n])
            for span, own in zip(spans, in_spans, strict=True)
        ]
        bins = {index: feature.bins[index] for index in shown}
        found.append(
            {
                "feature": feature,
                "labels": {index: bin_label(feature, bin, _VALUES_IN_A_LABEL) for index, bin in bins.items()},
                "in_full": [
                    (bin.points, bin_label(feature, bin, _MOST_VALUES_LISTED))
                    for bin in bins.values()
                    if len(bin.values) > _VALUES_IN_A_LABEL
                ],
                "samples": by_sample,
                "spans": by_span,
                "highest_rate": np.nanmax(
                    [1e-9, *(r for each in by_sample for r in each["bad_rate"][shown])]
                ),
            }
        )
    return found


def _spans(evidence: Evidence) -> list[Period]:
    """The periods that have outcomes, joined into few enough to fit across a page."""
    dated = [each for each in evidence.periods or () if each.is_dated and each.counts.scored.known.any()]
    if len(dated) < 2:
        return []
    length = math.ceil(len(dated) / _MOST_SPANS)
    return [together(dated[max(end - length, 0) : end]) for end in range(len(dated), 0, -length)][::-1]


def _column(feature: Feature, title: str, cells: Cells, reversed_pairs: Sequence[Reversal] | None) -> Row:
    """`reversed_pairs` is None for a recorded sample, whose rows are only estimated from their weights."""
    counts, measured = cells.weights, reversed_pairs is not None
    enough = np.where(cells.rows.known < FEWEST_OUTCOMES, np.nan, 1)
    return {
        "title": title,
        "rows": cells.rows.known,
        "share": ratio(counts.rows, counts.rows.sum()),
        "measured": measured,
        "bads": cells.rows.bads * enough,
        "bad_rate": ratio(counts.bads, counts.known) * enough,
        "woe": woe(cells) * enough,
        "gini": feature_gini(feature, cells),
        "iv": information_value(cells),
        "riskier": {pair.higher for pair in reversed_pairs or ()},
        "safer": {pair.lower for pair in reversed_pairs or ()},
    }


def decisions(evidence: Evidence) -> dict[str, list[Row]]:
    """For each way in which a row can be decided, its share and bad rate in each sample."""
    if (frame := evidence.decisions) is None:
        return {}
    by_rule = frame["decision"].map(DECISIONS.index) > frame["band"].map(DECISIONS.index)
    ways = {
        "Approved": frame["decision"] == "approve",
        "Referred by the score": (frame["decision"] == "refer") & ~by_rule,
        "Referred by a rule": (frame["decision"] == "refer") & by_rule,
        "Declined by the score": (frame["decision"] == "decline") & ~by_rule,
        "Declined by a rule": (frame["decision"] == "decline") & by_rule,
    }
    return {
        way: [_rates(frame[frame["key"].isin(sample.keys)], chosen) for sample, _ in evidence.measured]
        for way, chosen in ways.items()
        if way == "Approved" or chosen.any()
    }


def rules(evidence: Evidence) -> list[Row]:
    if evidence.decisions is None or not evidence.card.policy:
        return []
    frame, found = evidence.decisions, []
    latest, current = (frame[frame["key"].isin(each.keys)] for each in (evidence.latest, evidence.current))
    for n, rule in enumerate(evidence.card.policy.rules):
        fired = frame[n] == 1
        stricter = frame["band"].map(DECISIONS.index) < DECISIONS.index(rule.decision)
        found.append(
            {
                "rule": rule,
                "hits": [
                    _rates(frame[frame["key"].isin(s.keys)], fired)["share"] for s, _ in evidence.measured
                ],
                "unchecked": _rates(latest, frame[n].isna())["share"],
                "stricter": _rates(latest, fired & stricter)["share"],
                "bad_rate": _rates(current, fired)["bad_rate"],
            }
        )
    return found


def _rates(frame: pd.DataFrame, chosen: "pd.Series[bool]") -> Row:
    """The `chosen` rows' share of these, and the bad rate among those of them that have an outcome."""
    weights = frame["weight"] * chosen[frame.index]
    has_outcome = chosen[frame.index] & (frame["bad"] <= 1)
    known = ClassWeights(*(frame.loc[has_outcome, name].to_numpy() for name in ("weight", "square")))
    # The effective number of outcomes is never more than their rows.
    total = known.sums.sum() if round(known.size, 6) >= FEWEST_OUTCOMES else math.nan
    return {
        "share": weights.sum() / (frame["weight"].sum() or math.nan),
        "bad_rate": weights[frame["bad"] == 1].sum() / total,
    }
