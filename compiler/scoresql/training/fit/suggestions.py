"""Fitting again with the ratios that the search found, and keeping those that earn their place."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import count

from scoresql.support.names import folded
from scoresql.training.binning.fine import screen
from scoresql.training.derived import name_sql, value_sql
from scoresql.training.fit.develop import Developed, develop
from scoresql.training.fit.ratios import Ratio, find_ratios
from scoresql.training.fit.regression import row_derivatives
from scoresql.training.spec import Spec


def with_ratios(
    developed: Developed, spec: Spec, columns: Collection[str], known: Mapping[str, str]
) -> Developed:
    """The model with any ratios that improve it. They are named apart from `columns` and `known` features."""
    ratios: dict[str, str] = {}
    for ratio in find_ratios(developed):
        text, taken = _expression(ratio), {**known, **ratios}
        # Another segment may have found the same ratio.
        name = next((name for name in taken if taken[name] == text), None) or _name(ratio, [*columns, *taken])
        if name not in developed.sample.derived:
            ratios[name] = text
    if not ratios:
        return developed
    sample = developed.sample.deriving(ratios)
    again = develop(sample, [*developed.screened, *screen(sample, list(ratios), spec, sample.known)], spec)
    unused = ratios.keys() & again.dropped.keys()
    # A ratio that makes the model look like a leak takes honest columns out with it.
    if unused == ratios.keys() or again.barred - unused != developed.barred or _fit(again) <= _fit(developed):
        return developed
    return replace(
        again,
        sample=replace(
            sample, derived={name: text for name, text in sample.derived.items() if name not in unused}
        ),
        screened=[each for each in again.screened if each.name not in unused],
        candidates=tuple(each for each in again.candidates if each.name not in unused),
        dropped={name: why for name, why in again.dropped.items() if name not in unused},
    )


def _fit(developed: Developed) -> float:
    return row_derivatives(developed.model.row_log_odds, developed.sample.known).log_likelihood


def _expression(ratio: Ratio) -> str:
    """A special code is no amount, so it gives no ratio."""
    tests = [
        f"{name_sql(each.name)} NOT IN ({', '.join(map(value_sql, each.value_indexes))})"
        for each in ratio
        if each.value_indexes
    ]
    quotient = " / ".join(name_sql(each.name) for each in ratio)
    return f"CASE WHEN {' AND '.join(tests)} THEN {quotient} END" if tests else quotient


def _name(ratio: Ratio, taken: Collection[str]) -> str:
    names = (f"{ratio.numerator.name}_to_{ratio.denominator.name}" + f"_{n}" * (n > 1) for n in count(1))
    return next(name for name in names if folded(name) not in map(folded, taken))
