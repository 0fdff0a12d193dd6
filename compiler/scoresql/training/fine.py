"""Fine bins: the many small pieces that a feature's bins are later joined from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc

from scoresql.card import Bin, Feature, Value, ValueType
from scoresql.card.base import value_text
from scoresql.card.feature import MAX_CATEGORIES
from scoresql.errors import OptionError
from scoresql.scoring.bins import Indexes
from scoresql.support.columns import Floats
from scoresql.training.cuts import proposed_cuts
from scoresql.training.outcomes import Outcomes, card_count, sums
from scoresql.training.profile import Numbers, Texts
from scoresql.training.spec import FeatureSpec

FEW_ROWS = 20
"""Fewer observations than this say too little to earn points of their own."""
# A column with more levels than this lists only its commonest, and those only if they are well filled.
_MOST_LISTED = 100
_LEAST_LISTED_ROWS = 30


@dataclass(frozen=True)
class Fine:
    feature: Feature
    """Ranges or categories first, then special codes, missing and unseen. It has no points yet."""
    rules: FeatureSpec
    codes: Indexes
    goods: Floats
    bads: Floats
    evidence: float

    @property
    def ordinary(self) -> int:
        """The number of ranges or categories."""
        return sum(bin.kind in ("range", "category") for bin in self.feature.bins)

    @property
    def least_rows(self) -> float:
        """The fewest rows that a range or group may hold, less a hair for the rounding of sums."""
        return max(self.rules.min_share - 1e-9, 1e-12) * float(self.goods.sum() + self.bads.sum())

    def measured(self, outcomes: Outcomes) -> "Fine":
        goods, bads = outcomes.tally(self.codes, len(self.feature.bins))
        return replace(self, goods=goods, bads=bads, evidence=outcomes.evidence)


def typed(values: Sequence[Value], kind: ValueType, name: str) -> tuple[Value, ...]:
    """Values from the spec, as a column of this type holds them."""
    if kind == "text":
        return tuple(map(value_text, values))
    try:
        numbers = [float({"true": 1, "false": 0}.get(str(value).lower(), value)) + 0.0 for value in values]
        if np.isfinite(numbers).all() and (kind == "number" or set(numbers) <= {0, 1}):
            return tuple(map(bool, numbers)) if kind == "boolean" else tuple(numbers)
    except ValueError:
        pass
    raise OptionError(f"The spec gives {name!r} the values {list(values)}, but it is a {kind}. Correct them.")


def range_bins(profile: Numbers, rules: FeatureSpec, least: float) -> list[Bin]:
    if rules.cuts is None and not len(profile.values):
        return []
    cuts = proposed_cuts(profile, rules, least).tolist() if rules.cuts is None else rules.cuts
    ends = zip([None, *cuts], [*cuts, None], strict=True)
    return [Bin(kind="range", lower=lower, upper=upper, points=0) for lower, upper in ends]


def category_bins(
    name: str, kind: ValueType, profile: Numbers | Texts, rules: FeatureSpec, outcomes: Outcomes
) -> list[Bin]:
    """A bin for each level, or for each of the spec's groups. A level is a value in all its spellings."""
    if isinstance(profile, Texts):
        keys = pc.dictionary_encode(pc.utf8_lower(pc.utf8_trim_whitespace(profile.values)))
        level, values = keys.indices.to_numpy(), profile.values
    else:
        level = np.arange(len(profile.values))
    sizes = (sums(level, profile.counts) * outcomes.evidence).round(6)
    listed = np.ones(len(sizes), bool)
    if len(sizes) > _MOST_LISTED and rules.groups is None:
        listed[np.argsort(-(sizes / sizes.max()).round(12), kind="stable")[_MOST_LISTED:]] = False
        listed &= sizes >= _LEAST_LISTED_ROWS
    rows = np.flatnonzero(listed[level])
    met = values.take(rows).to_pylist() if isinstance(profile, Texts) else profile.values[rows].tolist()
    special = {value for group in rules.special for value in group}
    counts: dict[Value, float] = {}
    levels: dict[int, list[Value]] = {}
    for row, value in zip(rows, map(bool, met) if kind == "boolean" else met, strict=True):
        if value not in special and _can_be_listed(value):
            counts[value] = card_count(profile.counts[row])
            levels.setdefault(level[row], []).append(value)

    if rules.groups is not None:
        groups = _fixed_groups([typed(group, kind, name) for group in rules.groups], list(levels.values()))
    else:
        few = min(FEW_ROWS, round(rules.min_share * outcomes.total * outcomes.evidence, 6))
        groups = [each for i, each in levels.items() if sizes[i] >= few]
        groups.append([value for i, each in levels.items() if sizes[i] < few for value in each])
    taken = special | {value for group in groups for value in group}
    bins = []
    for group in filter(None, groups):
        # A file's reader may trim a value, so the trimmed spelling must find the same bin.
        trimmed = {value.strip() for value in group if isinstance(value, str)} - taken - {""}
        taken |= trimmed
        members = (*group, *sorted(trimmed))
        tally = tuple(counts.get(value, 0.0) for value in members)
        bins.append(Bin(kind="category", values=members, value_counts=tally, points=0))
    if len(taken) > MAX_CATEGORIES:
        raise OptionError(
            f"{name!r} would list over {MAX_CATEGORIES:,} values. Give it fewer, or exclude it."
        )
    return bins


def _can_be_listed(value: Value) -> bool:
    if isinstance(value, str):
        return len(value) <= 1_000 and "\0" not in value
    return bool(np.isfinite(value))


def _fixed_groups(groups: list[tuple[Value, ...]], levels: list[list[Value]]) -> list[list[Value]]:
    """The spec's groups, each with any other spellings of its values that no group lists."""

    def key(value: Value) -> Value:
        return value.strip().lower() if isinstance(value, str) else value

    listed = {value for group in groups for value in group}
    home = {key(value): position for position, group in enumerate(groups) for value in group}
    filled = [list(group) for group in groups]
    for value in (value for spellings in levels for value in spellings):
        if value not in listed and key(value) in home:
            filled[home[key(value)]].append(value)
    return filled
