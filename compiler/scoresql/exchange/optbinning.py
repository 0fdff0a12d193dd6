"""Reading a fitted optbinning Scorecard through its public attributes, without importing optbinning."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from scoresql.card import Scale, Value, ValueType
from scoresql.errors import CardError
from scoresql.exchange.direction import check_direction, points_at_zero_woe
from scoresql.exchange.drafts import UNCOVERED, Award, CardDraft, Draft, Start


def is_scorecard(source: object) -> bool:
    return any(kind.__module__.startswith("optbinning.") for kind in type(source).__mro__)


def read_scorecard(scorecard: Any, higher_is_riskier: bool) -> CardDraft:
    if getattr(scorecard, "estimator_", None) is None:
        raise CardError("This optbinning object is no fitted Scorecard. Pass a Scorecard, after its fit.")
    table = scorecard.table("detailed")
    if "WoE" not in table:
        raise CardError("This Scorecard has a continuous target. A card needs a target of good and bad.")
    riskier = scorecard.scaling_method is None or bool(scorecard.reverse_scorecard)
    check_direction(riskier, higher_is_riskier, "This Scorecard", "its scaling_method and reverse_scorecard")
    features = [
        _feature(str(name), scorecard.binning_process_.get_binned_variable(name), rows, scorecard.rounding)
        for name, rows in table.groupby("Variable", sort=False)
    ]
    scale, settings = None, scorecard.scaling_method_params
    if scorecard.scaling_method == "pdo_odds" and hasattr(scorecard.estimator_, "predict_proba"):
        points, odds, pdo = (float(settings[name]) for name in ("scorecard_points", "odds", "pdo"))
        scale = Scale(points=points, odds=odds, pdo=pdo)
    # reverse_scorecard reflects each feature's points about those for a WOE of 0.
    base = float(scorecard.intercept_)
    return CardDraft(features, base, scale, base + sum(each.rest.points or 0 for each in features))


def _feature(name: str, binning: Any, rows: Any, whole: bool) -> Draft:
    """The table's rows are the ordinary bins, then each group of special codes, then missing."""
    codes = binning.special_codes
    groups = list(codes.values()) if isinstance(codes, Mapping) else [[] if codes is None else codes]
    awards = [Award(float(points)) for points in rows["Points"]]
    ordinary = len(awards) - len(groups) - 1
    draft = Draft(name, "number", missing=awards[-1], rest=_neutral(rows[:ordinary], whole))
    if binning.dtype == "numerical":
        cuts = [-math.inf, *map(float, binning.splits)]
        draft.ranges = [Start(cut, "left", award) for cut, award in zip(cuts, awards[:ordinary], strict=True)]
    else:
        levels = [_plain(each) for each in rows["Bin"][:ordinary]]
        draft.type = _type(name, [value for each in levels for value in each])
        draft.categories = [(each, award) for each, award in zip(levels, awards, strict=False) if each]
    # One list of codes serves every feature, so only those of this feature's type can occur.
    taken = {value for values, _ in draft.categories for value in values}
    for group, award in reversed(list(zip(groups, awards[ordinary:], strict=False))):
        values = [v for v in _plain(np.array(group, object).ravel()) if _type(name, [v]) == draft.type]
        if values := [value for value in dict.fromkeys(values) if value not in taken]:
            draft.special.insert(0, (values, award))
            taken.update(values)
    return draft


def _plain(values: Iterable[Any]) -> list[Value]:
    items = [value.item() if isinstance(value, np.generic) else value for value in values]
    return [float(item) if type(item) is int else item for item in items if item == item]


def _type(name: str, values: list[Value]) -> ValueType:
    types: dict[type, ValueType] = {float: "number", str: "text", bool: "boolean"}
    found = {type(value) for value in values} or {str}
    if len(found) > 1 or not found <= types.keys():
        raise CardError(
            f"The categories of {name!r} are not all text or all numbers. Convert them, and refit."
        )
    return types[found.pop()]


def _neutral(rows: Any, whole: bool) -> Award:
    """The points at a WOE of 0, which is what optbinning's own predict_proba gives a new category."""
    if (neutral := points_at_zero_woe(rows["WoE"].tolist(), rows["Points"].tolist())) is None:
        return UNCOVERED
    return Award(float(round(neutral) if whole else neutral))
