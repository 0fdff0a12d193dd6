"""Scoring one applicant, with no arrays and no heavy imports."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from decimal import Decimal
from numbers import Real
from typing import Any

from scoresql.card import Bin, Card, Feature
from scoresql.card.arguments import check_outputs, takes_card
from scoresql.errors import DataError
from scoresql.support.names import match_columns


@takes_card
def score_one(
    card: Card, applicant: Mapping[str, Any], points: bool = False, reasons: int = 0
) -> dict[str, Any]:
    """Score one applicant, given as a mapping from column name to value. None or NaN is missing.

    The result has the keys that `score` has as columns. An absent key is an error, not a missing value.
    """
    if points or reasons:
        check_outputs(card, (), points, reasons)
    if type(applicant) is dict and applicant.keys() >= card.feature_names:
        values = [applicant[feature.name] for feature in card.features]
    else:
        keys = match_columns(card.feature_names, [str(key) for key in dict(applicant)])
        values = [applicant[key] for key in keys.values()]
    bins = [
        feature.bins[_bin_index(feature, value)] for feature, value in zip(card.features, values, strict=True)
    ]

    unit = 10**card.decimals
    total, unseen, scored = round(card.base_points * unit), 0, True
    for bin in bins:
        total += round((bin.points or 0) * unit)
        if bin.kind == "unseen":
            unseen += 1
            scored &= bin.points is not None
    as_points = float if card.decimals else int
    result = dict.fromkeys(card.output_columns(points, reasons))
    result["n_unseen"] = unseen
    if points:
        for feature, bin in zip(card.features, bins, strict=True):
            result[f"{feature.name}_points"] = None if bin.points is None else as_points(bin.points)
    if not scored:
        return result
    score = result["score"] = as_points(total / unit)
    if card.scale:
        result["pd"] = 1 / (1 + math.exp(card.scale.log_odds(score)))
    if card.policy:
        band = next(band for band in card.policy.bands if band.lower is None or score >= band.lower)
        result["band"] = band.name
        result |= {name: card.policy.columns[name](value) for name, value in band.values.items()}
    for slot, code in enumerate(_ranked_reasons(card, bins)[:reasons] if reasons else (), 1):
        result[f"reason_{slot}"] = code
        if card.reasons.wording:
            result[f"reason_{slot}_text"] = card.reasons.wording.get(code, code)
    return result


def _ranked_reasons(card: Card, bins: list[Bin]) -> list[str]:
    gaps = dict.fromkeys(card.reason_codes, 0)
    for feature, bin in zip(card.features, bins, strict=True):
        gaps[feature.reason_code(bin)] += card.units(feature.baseline or 0) - card.units(bin.points or 0)
    return sorted((code for code, gap in gaps.items() if gap > 0), key=lambda code: -gaps[code])


def _bin_index(feature: Feature, value: Any) -> int:
    if feature.type == "text" or (feature.type == "boolean" and isinstance(value, str)):
        value = value if type(value) is str else _text(feature, value)
        return feature.missing_index if value is None else feature.text_index(value)
    if type(value) is not float:
        value = _number(feature, value)
    if value is None or value != value:
        return feature.missing_index
    if value in feature.value_indexes:
        return feature.value_indexes[value]
    if not feature.ranges:
        return feature.other_index
    return feature.range_indexes[
        (bisect_right if feature.closed == "left" else bisect_left)(feature.cuts, value)
    ]


def _is_missing(value: Any) -> bool:
    # By name, so that pandas need not be imported to know its missing value.
    return value is None or type(value).__name__ == "NAType"


def _number(feature: Feature, value: Any) -> float | None:
    if _is_missing(value):
        return None
    if isinstance(value, str):
        try:
            return feature.number_format.proven_by([value]).read(value)
        except ValueError as problem:
            raise DataError(f"Column {feature.name!r} has {value[:60]!r}, {problem}") from None
    try:
        # The text of a 32-bit float is its shortest decimal.
        return float(str(value) if type(value).__name__ in ("float32", "float16") else value)
    except (TypeError, ValueError, OverflowError):
        wanted = "a number" if feature.type == "number" else "true or false"
        raise DataError(
            f"{feature.name!r} should be {wanted}, but is {value!r}. Correct it, or pass None for missing."
        ) from None


def _text(feature: Feature, value: Any) -> str | None:
    if _is_missing(value) or (isinstance(value, Real | Decimal) and value != value):
        return None
    if isinstance(value, str):
        return str.__str__(value)
    if type(value).__name__ == "bool":
        return str(value).lower()
    if isinstance(value, int) or (isinstance(value, Real | Decimal) and float(value).is_integer()):
        return str(int(value))  # type: ignore[arg-type]
    raise DataError(f"{feature.name!r} should be a category, but is {value!r}. Pass it as text.")
