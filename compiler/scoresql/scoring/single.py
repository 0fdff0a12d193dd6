"""Scoring one applicant, with no arrays and no heavy imports."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping, Sequence
from operator import itemgetter
from typing import Any
from weakref import finalize

from scoresql.card import Bin, Card, Feature, Policy
from scoresql.card.arguments import check_outputs, takes_card
from scoresql.card.expressions.tree import PD_DECIMALS
from scoresql.card.policy import DECISIONS, Firing
from scoresql.errors import CardError
from scoresql.scoring import applicant as reading
from scoresql.scoring.formula import formula, result_key
from scoresql.support.names import match_columns

# By the id of the card, which cannot be hashed. An entry goes when its card does.
_SCORERS: dict[int, "_Scorer"] = {}


@takes_card
def score_one(
    card: Card, applicant: Mapping[str, Any], points: bool = False, reasons: int = 0, *, explain: bool = False
) -> dict[str, Any]:
    """Score one applicant, given as a mapping from column name to value. None or NaN is missing.

    The result has the keys that `score` has as columns. An absent key is an error, not a missing value.
    `explain` adds `points_missing`, by which the score falls short of the cut-off, and `alternatives`: each
    bin that would by itself have reached it, as a dict of `feature`, `bin` and `score`, nearest first.
    """
    if not (scorer := _SCORERS.get(id(card))):
        scorer = _SCORERS[id(card)] = _Scorer(card)
        finalize(card, _SCORERS.pop, id(card))
    if not (columns := scorer.columns.get((points, reasons))):
        check_outputs(card, (), points, reasons)
        columns = scorer.columns[points, reasons] = card.output_columns(points, reasons)
    if type(applicant) is not dict or not applicant.keys() >= card.needs.keys():
        keys = match_columns(card.needs, [str(key) for key in dict(applicant)])
        applicant = {name: applicant[key] for name, key in keys.items()}

    result, part, row = dict.fromkeys(columns), card, scorer.row(applicant)
    if card.segments:
        position = next((n for n, test in enumerate(scorer.segments) if test(row)), -1)
        part, result["segment"] = card.parts[position], card.segments[position].name
    bins = [
        each.bins[_bin_index(each, row[each.name] if each.name in card.derived else applicant[each.name])]
        for each in part.features
    ]
    _add_score(result, part, bins, points)
    fired = scorer.decide(result, row, card.policy) if card.policy else []
    if reasons:
        codes = list(dict.fromkeys(firing.code for firing in fired))
        codes += [] if result["score"] is None else _ranked_reasons(card, part, bins)
        for slot, code in enumerate(codes[:reasons], 1):
            result[f"reason_{slot}"] = code
            if card.reasons.wording:
                result[f"reason_{slot}_text"] = card.reasons.wording.get(code, code)
    return result | _shortfall(card, part, bins, result["score"]) if explain else result


class _Scorer:
    """A card's expressions as functions, made once."""

    def __init__(self, card: Card) -> None:
        formulas, needs = card.formulas, card.needs
        reads = formulas.for_decision
        self._readers = [
            (name, reading.reader(name, formulas.scope.type_of(name), needs[name])) for name in reads.columns
        ]
        self._derived = [(name, formula(formulas.scope.derived[name])) for name in reads.derived]
        self.segments = list(map(formula, formulas.segments))
        self._rules = list(map(formula, formulas.rules))
        self._outputs = {name: formula(node) for name, node in formulas.outputs.items()}
        self._results = formulas.results
        self.columns: dict[tuple[bool, int], list[str]] = {}

    def row(self, applicant: Mapping[str, Any]) -> dict[Any, Any]:
        """The columns that expressions read, and the derived features."""
        row: dict[Any, Any] = {name: read(applicant[name]) for name, read in self._readers}
        for name, evaluate in self._derived:
            row[name] = evaluate(row)
        return row

    def decide(self, result: dict[str, Any], row: dict[Any, Any], policy: Policy) -> list[Firing]:
        """Add the policy's columns to the result, and return the rules that fire."""
        score, decision = result["score"], "refer" if result["score"] is None else "approve"
        if score is not None and policy.bands:
            band = next(band for band in policy.bands if band.lower is None or score >= band.lower)
            result["band"], decision = band.name, band.decision or decision
            result |= {name: policy.columns[name](value) for name, value in band.values.items()}
        for name in self._results:
            row[result_key(name)] = _as_read(name, result[name])
        truths = [rule(row) for rule in self._rules]
        fired = [f for f in policy.firings if truths[f.position] is (None if f.on_null else True)]
        if policy.decides:
            result["decision"] = max(decision, fired[0].decision, key=DECISIONS.index) if fired else decision
            result["rule"] = fired[0].rule.name if fired else None
            row |= {result_key(name): result[name] for name in ("decision", "rule")}
        for name, evaluate in self._outputs.items():
            result[name] = evaluate(row)
        return fired


def _as_read(name: str, value: Any) -> Any:
    if name == "pd" and value is not None:
        return math.floor(value * 10.0**PD_DECIMALS + 0.5) / 10.0**PD_DECIMALS
    return float(value) if type(value) is int else value


def _add_score(result: dict[str, Any], card: Card, bins: Sequence[Bin], points: bool) -> None:
    unit = 10**card.decimals
    total, unseen, scored = round(card.base_points * unit), 0, True
    for bin in bins:
        total += round((bin.points or 0) * unit)
        if bin.kind == "unseen":
            unseen += 1
            scored &= bin.points is not None
    as_points: Callable[[float], float] = float if card.decimals else int
    result["n_unseen"] = unseen
    if points:
        for feature, bin in zip(card.features, bins, strict=True):
            result[f"{feature.name}_points"] = None if bin.points is None else as_points(bin.points)
    if scored:
        score = result["score"] = as_points(total / unit)
        if card.scale:
            result["pd"] = 1 / (1 + math.exp(card.scale.log_odds(score)))


def _ranked_reasons(card: Card, part: Card, bins: Sequence[Bin]) -> list[str]:
    gaps, unit = dict.fromkeys(card.feature_codes, 0), 10**card.decimals
    for feature, bin in zip(part.features, bins, strict=True):
        gaps[feature.reason_code(bin)] += round((feature.baseline or 0) * unit) - round(
            (bin.points or 0) * unit
        )
    return sorted((code for code, gap in gaps.items() if gap > 0), key=gaps.__getitem__, reverse=True)


def _shortfall(card: Card, part: Card, bins: Sequence[Bin], score: float | None) -> dict[str, Any]:
    """Other features and the segment are held as they are, even where they read the same column."""
    if card.decline_edge is None or not any(band.decision in (None, "decline") for band in card.bands):
        raise CardError("The card has no cut-off. Give it a band that declines with `scoresql policy`.")
    if score is None:
        return {"points_missing": None, "alternatives": []}

    def as_points(units: int) -> float:
        return units / 10**card.decimals if card.decimals else units

    missing, found = max(card.units(card.decline_edge) - card.units(score), 0), []
    for feature, own in zip(part.features, bins, strict=True):
        # Nobody can be advised to have a missing value or a bureau's special code.
        for bin in (bin for bin in feature.bins if bin.kind in ("range", "category")):
            if 0 < missing <= (gain := card.units(bin.points or 0) - card.units(own.points or 0)):
                reached = as_points(card.units(score) + gain)
                found.append({"feature": feature.name, "bin": feature.label(bin), "score": reached})
    return {"points_missing": as_points(missing), "alternatives": sorted(found, key=itemgetter("score"))}


def _bin_index(feature: Feature, value: Any) -> int:
    if feature.type == "text" or (feature.type == "boolean" and isinstance(value, str)):
        value = value if type(value) is str else reading.text(feature.name, value)
        return feature.missing_index if value is None else feature.text_index(value)
    if type(value) is not float:
        value = reading.number(feature.name, feature, value)
    if value is None or value != value:
        return feature.missing_index
    if value in feature.value_indexes:
        return feature.value_indexes[value]
    if not feature.ranges:
        return feature.other_index
    return feature.range_indexes[
        (bisect_right if feature.closed == "left" else bisect_left)(feature.cuts, value)
    ]
