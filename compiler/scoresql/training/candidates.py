"""Turning each column into fine bins, or finding why it cannot be a feature."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from pydantic import ValidationError

from scoresql.card import Bin, Feature, ValueType
from scoresql.card.base import first_problem
from scoresql.card.feature import PYTHON_TYPES
from scoresql.errors import DataError, OptionError
from scoresql.scoring.bins import bin_indexes, number_indexes
from scoresql.support.columns import Column, as_flags, as_numbers, value_type
from scoresql.support.progress import step
from scoresql.support.threads import each_of
from scoresql.training import screening
from scoresql.training.fine import Fine, category_bins, range_bins, typed
from scoresql.training.outcomes import Outcomes
from scoresql.training.profile import Numbers, Texts, number_profile, text_profile
from scoresql.training.spec import FeatureSpec, Spec


@dataclass
class Screened:
    name: str
    fine: Fine | None = None
    dropped: str | None = None
    doubts: list[str] = field(default_factory=list)
    """What to point out if the feature reaches the card."""
    likely_codes: list[str] = field(default_factory=list)


def screen(columns: dict[str, Column], names: list[str], spec: Spec, outcomes: Outcomes) -> list[Screened]:
    """Each of the named columns, as fine bins or with the reason why not."""

    def one(name: str) -> Screened:
        rules = spec.feature(name)
        if name in spec.roles:
            return Screened(name, dropped=f"it is {spec.roles[name]}")
        if name in spec.exclude or rules.use is False:
            return Screened(name, dropped="it was excluded")
        step(f"Binning {name}")
        own_codes = name in spec.features and "special" in spec.features[name].model_fields_set
        try:
            return _screened(name, columns[name], rules, own_codes, outcomes)
        except ValidationError as error:
            raise OptionError(f"Cannot bin {name!r}: {first_problem(error)}. Correct its spec.") from None

    return each_of(one, names, len(outcomes.goods))


def _feature_type(name: str, column: Column, rules: FeatureSpec) -> ValueType | None:
    kind, numeric = value_type(column), rules.type == "numeric" or rules.cuts is not None
    if kind is None and rules.use:
        raise DataError(f"Column {name!r} holds {column.type}. Derive a number from it, such as an age.")
    if kind == "boolean" and numeric:
        raise OptionError(f"Column {name!r} is true or false, so cannot be cut. Remove its type and cuts.")
    if kind == "number" and any(isinstance(value, str) for group in rules.groups or () for value in group):
        return "text"
    return "number" if kind and numeric else kind


def _screened(name: str, column: Column, rules: FeatureSpec, own_codes: bool, outcomes: Outcomes) -> Screened:
    kind = _feature_type(name, column, rules)
    if kind is None:
        dated = pa.types.is_temporal(column.type)
        return Screened(name, dropped=screening.DATE if dated else f"it holds {str(column.type)[:60]}")
    # Of the codes that all features share, each takes those of its own type.
    wanted = PYTHON_TYPES[kind]
    special = [group if own_codes else [v for v in group if type(v) is wanted] for group in rules.special]
    rules = rules.having(special=tuple(typed(group, kind, name) for group in special if group))

    profile: Numbers | Texts
    if kind == "text":
        profile = text_profile(column, name, outcomes)
        unfit, whole = screening.unfit_text(name, profile), False
    else:
        numbers = (as_flags if kind == "boolean" else as_numbers)(column, name)
        profile = number_profile(numbers, [float(v) for group in rules.special for v in group], outcomes)
        unfit, whole = screening.unfit_numbers(name, profile), kind == "number" and profile.whole
    if unfit and not (rules.use or rules.type or rules.fixed):
        return Screened(name, dropped=unfit)

    bins = _ordinary_bins(name, kind, profile, rules, outcomes)
    bins += [Bin(kind="special", values=group, points=0) for group in rules.special]
    if profile.has_missing or rules.missing != "own" or rules.missing_as is not None:
        bins.append(Bin(kind="missing", points=0))
    feature = Feature(
        name=name,
        type=kind,
        whole=whole and not any(cut % 1 for cut in rules.cuts or ()),
        reason=rules.reason,
        description=rules.description,
        bins=(*bins, Bin(kind="unseen", points=0)),
    )
    codes = (
        bin_indexes(feature, profile.column)
        if isinstance(profile, Texts)
        else number_indexes(feature, numbers)
    )
    fine = Fine(feature, rules, codes, *outcomes.tally(codes, len(feature.bins)), outcomes.evidence)
    leaks = _leaks(fine, profile)
    if np.count_nonzero(fine.goods + fine.bads) == 1 and len(profile.values) < 2 and not rules.use:
        return Screened(name, dropped="it is constant")
    if leaks and not rules.use:
        return Screened(name, fine, screening.LEAK)
    suspects = screening.likely_codes(profile) if isinstance(profile, Numbers) and feature.ranges else []
    return Screened(name, fine, doubts=_doubts(fine, profile, leaks), likely_codes=suspects)


def _ordinary_bins(
    name: str, kind: ValueType, profile: Numbers | Texts, rules: FeatureSpec, outcomes: Outcomes
) -> list[Bin]:
    if isinstance(profile, Numbers) and kind == "number" and rules.groups is None:
        # One value says nothing of any other number, so others stay unseen.
        lone = len(profile.values) == 1 and rules.type is None and rules.cuts is None
        if rules.type != "categorical" and not lone:
            return range_bins(profile, rules, rules.min_share * outcomes.total)
    return category_bins(name, kind, profile, rules, outcomes)


def _leaks(fine: Fine, profile: Numbers | Texts) -> bool:
    count = fine.ordinary
    goods, bads = fine.goods[:count], fine.bads[:count]
    if isinstance(profile, Numbers) and fine.feature.ranges and len(profile.values):
        # Slices of the bads, since fine bins are too wide to show a thin tail of nothing else.
        running = np.cumsum(profile.bads)
        places = np.searchsorted(running, np.linspace(1e-9, 1 - 1e-9, 101) * running[-1])
        starts = np.unique(np.concatenate([[0], places, places + 1]).clip(max=len(running) - 1))
        bads = np.add.reduceat(profile.bads, starts)
        goods = (np.add.reduceat(profile.counts, starts) - bads).clip(0)
    elif count:
        # Thin levels are ranked at the average, or their luck would pass for a leak.
        rate = fine.bads.sum() / (fine.goods + fine.bads).sum()
        thin = (goods + bads) * fine.evidence * min(rate, 1 - rate) < 3
        plain = thin & ~((goods == 0) & (rate < 0.3))
        order = np.argsort(np.where(plain, rate, bads / (goods + bads + 1e-300)).round(9), kind="stable")
        goods, bads = goods[order], bads[order]
    sides = np.append(goods, fine.goods[count:]), np.append(bads, fine.bads[count:])
    return screening.gives_target_away(*sides, len(goods), fine.evidence)


def _doubts(fine: Fine, profile: Numbers | Texts, leaks: bool) -> list[str]:
    name, rules = fine.feature.name, fine.rules
    doubts = [f"{name!r} was forced in, though {screening.LEAK}."] if leaks else []
    if isinstance(profile, Texts) and not (rules.type or rules.fixed) and screening.holds_numbers(profile):
        doubts.append(
            f"{name!r} holds numbers stored as text, which were taken as categories. "
            'If they are amounts, give it type = "numeric" in the spec.'
        )
    if rules.groups is not None and rules.credibility is None and (left := fine.goods[-1] + fine.bads[-1]):
        doubts.append(f"{name!r} has {left:,.0f} rows in none of its groups. They score as unseen.")
    return doubts
