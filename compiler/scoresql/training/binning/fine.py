"""Fine classing: the many small bins that a feature's bins are later joined from."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pydantic import ValidationError

from scoresql.card import Bin, Feature, Value, ValueType
from scoresql.card.base import first_problem, value_text
from scoresql.card.feature import PYTHON_TYPES
from scoresql.card.record import Dropped, DropReason
from scoresql.errors import DataError, OptionError
from scoresql.scoring.bins import Indexes, bin_indexes, number_indexes
from scoresql.support import cells
from scoresql.support.columns import Column, Floats, as_flags, as_numbers, value_type
from scoresql.support.progress import step
from scoresql.support.threads import each_of
from scoresql.training.binning import screening
from scoresql.training.binning.cuts import proposed_cuts
from scoresql.training.binning.screening import Numbers, Texts
from scoresql.training.large.exact import ExactCounts
from scoresql.training.outcomes import Outcomes, Positions, card_count, sums
from scoresql.training.sample import Sample
from scoresql.training.spec import FeatureSpec, Spec

FEW_ROWS = 20  # Fewer observations than this say too little to earn points of their own.
MOST_LEVELS = 100  # A column with more lists only its commonest, which keeps the SQL short.
_LEAST_LEVEL_ROWS = 30  # Among so many levels, some thinner ones would look extreme by chance.
_MANY_LEVELS = 20  # With fewer, a new level is more likely a mistake than a rare value.
_LONGEST_LEVEL = 1_000  # Longer text is no category.
_TAILS = np.geomspace(1e-4, 0.008, 12)  # In a large sample, even so small a share is many rows.
_SLICES = np.concatenate([np.linspace(1e-9, 1 - 1e-9, 101), _TAILS, 1 - _TAILS])


@dataclass(frozen=True)
class FineClassing:
    feature: Feature
    """Ranges or categories first, then other, special codes, missing and unseen. It has no points yet."""
    rules: FeatureSpec
    codes: Indexes
    """The fine bin of each row."""
    goods: Floats
    bads: Floats
    observations: Floats
    """The applicants observed in each fine bin, before any sampling weights."""
    weight_scale: float
    exact: ExactCounts | None = None
    """Where the counts come from, if they are those of more rows than `codes` has."""

    @classmethod
    def counted(cls, feature: Feature, rules: FeatureSpec, codes: Indexes, outcomes: Outcomes) -> Self:
        goods, bads = outcomes.tally(codes, size := len(feature.bins))
        observed = goods + bads if outcomes.observations is None else sums(codes, outcomes.observations, size)
        return cls(feature, rules, codes, goods, bads, observed, outcomes.weight_scale)

    def measured(self, outcomes: Outcomes) -> "FineClassing":
        if self.exact:
            return FineClassing(self.feature, self.rules, self.codes, *self.exact.of(outcomes), self.exact)
        return self.counted(self.feature, self.rules, self.codes, outcomes)

    @cached_property
    def ordinary(self) -> int:
        """The number of ranges or categories."""
        return sum(bin.kind in ("range", "category") for bin in self.feature.bins)

    @cached_property
    def has_enough_rows(self) -> NDArray[np.bool_]:
        effective = np.minimum((self.goods + self.bads) * self.weight_scale, self.observations)
        return np.asarray(effective.round(6) >= FEW_ROWS)

    def are_small(self, counts: Floats, observations: Floats) -> NDArray[np.bool_]:
        """Which bins hold less than `min_share`, either of the weight or of the observations."""
        share = max(self.rules.min_share - 1e-9, 1e-12)
        total = self.goods.sum() + self.bads.sum()
        return np.asarray((counts < share * total) | (observations < share * self.observations.sum()))


@dataclass(frozen=True)
class Screened:
    name: str
    fine: FineClassing | None = None
    dropped: Dropped | None = None
    leaks: bool = False
    likely_codes: Sequence[str] = ()


def screen(sample: Sample, names: list[str], spec: Spec, outcomes: Outcomes) -> list[Screened]:
    """Each of the named columns, as fine bins or with the reason why not."""

    def one(name: str) -> Screened:
        if name in spec.roles:
            return Screened(name, dropped=DropReason.ROLE.given(spec.roles[name]))
        if reason := spec.left_out(name) or (spec.feature(name).use is False and DropReason.EXCLUDED):
            return Screened(name, dropped=reason.given())
        if name in sample.unusable and not (spec.feature(name).use or spec.feature(name).type):
            return Screened(name, dropped=sample.unusable[name])
        if dropped := _reads_outcome(name, sample, spec):
            return Screened(name, dropped=dropped)
        step(f"Binning {name}")
        try:
            return _screened(name, sample, spec, outcomes)
        except ValidationError as error:
            raise OptionError(f"Cannot bin {name!r}: {first_problem(error)}. Correct its spec.") from None

    return each_of(one, names, len(outcomes.goods))


def _reads_outcome(name: str, sample: Sample, spec: Spec) -> Dropped | None:
    for source in (each for each in sample.sources.get(name, ()) if each in spec.outcome_columns):
        dropped = DropReason.READS_OUTCOME.given(source, spec.roles[source])
        if spec.feature(name).use:
            raise OptionError(
                f"The spec forces {name!r} in, but {dropped.text}. Derive it from other columns."
            )
        return dropped
    return None


def is_protected(name: str, spec: Spec) -> bool:
    return spec.protected != () and (name in (spec.protected or ()) or screening.named_as_protected(name))


def _feature_type(name: str, column: Column, rules: FeatureSpec) -> ValueType | None:
    kind, numeric = value_type(column), rules.type == "numeric" or rules.cuts is not None
    if kind is None and rules.use:
        raise DataError(f"Column {name!r} holds {column.type}. Derive a number from it, such as an age.")
    if kind == "boolean" and numeric:
        raise OptionError(f"Column {name!r} is true or false, so cannot be cut. Remove its type and cuts.")
    if kind == "number" and any(isinstance(value, str) for group in rules.groups or () for value in group):
        return "text"
    return "number" if kind and numeric else kind


def typed(values: Sequence[Value], kind: ValueType, name: str) -> tuple[Value, ...]:
    """Values from the spec, as a column of this type holds them."""
    if kind == "text":
        return tuple(map(value_text, values))
    try:
        numbers = [float(cells.FLAG_WORDS.get(str(value).lower(), value)) + 0.0 for value in values]
        if np.isfinite(numbers).all() and (kind == "number" or set(numbers) <= {0, 1}):
            return tuple(map(bool, numbers)) if kind == "boolean" else tuple(numbers)
    except ValueError:
        pass
    raise OptionError(f"The spec gives {name!r} the values {list(values)}, but it is a {kind}. Correct them.")


def _screened(name: str, sample: Sample, spec: Spec, outcomes: Outcomes) -> Screened:
    column, rules = sample.columns[name], spec.feature(name)
    if (kind := _feature_type(name, column, rules)) is None:
        reason = DropReason.DATE if pa.types.is_temporal(column.type) else DropReason.TYPE
        return Screened(name, dropped=reason.given(str(getattr(column.type, "type_name", column.type))[:60]))
    # Of the codes that all features share, each takes those of its own type.
    own = name in spec.features and "special" in spec.features[name].model_fields_set
    codes = [[v for v in group if own or type(v) is PYTHON_TYPES[kind]] for group in rules.special]
    special = [Bin(kind="special", values=typed(group, kind, name), points=0) for group in codes if group]

    profile: Numbers | Texts
    if kind == "text":
        profile = screening.text_profile(column, name, outcomes)
        unusable, whole = screening.screen_text(name, profile), False
    else:
        numbers = (as_flags if kind == "boolean" else as_numbers)(column, name)
        profile = screening.number_profile(numbers, [float(v) for b in special for v in b.values], outcomes)
        unusable, whole = screening.screen_numbers(name, profile), kind == "number" and profile.whole
    if unusable and not (rules.use or rules.type or rules.fixed):
        return Screened(name, dropped=unusable.given())

    feature = Feature(
        name=name,
        type=kind,
        match=rules.match if kind == "text" else "exact",
        whole=whole and not any(cut % 1 for cut in rules.cuts or ()),
        reason=rules.reason,
        description=rules.description,
        bins=(*special, Bin(kind="missing", points=0), Bin(kind="unseen", points=0)),
    )
    feature = feature.replace(bins=(*_ordinary_bins(feature, profile, rules, outcomes), *feature.bins))
    rows = (
        bin_indexes(feature, profile.column)
        if isinstance(profile, Texts)
        else number_indexes(feature, numbers)
    )
    fine = FineClassing.counted(feature, rules, rows, outcomes)
    if not fine.goods[-2] + fine.bads[-2] and rules.missing == "own" and rules.missing_as is None:
        fine = _without_missing_bin(fine)
    if np.count_nonzero(fine.goods + fine.bads) == 1 and len(profile.values) < 2 and not rules.use:
        return Screened(name, dropped=DropReason.CONSTANT.given())
    if any(is_protected(each, spec) for each in (name, *sample.sources.get(name, ()))) and not rules.use:
        return Screened(name, fine, DropReason.PROTECTED.given())
    if (leaks := _leaks(fine, profile)) and not rules.use:
        return Screened(name, fine, DropReason.LEAKAGE.given())
    suspects = screening.likely_codes(profile) if isinstance(profile, Numbers) and feature.ranges else []
    return Screened(name, fine, None, leaks, suspects)


def _without_missing_bin(fine: FineClassing) -> FineClassing:
    """Where training met no missing value, one will be unseen."""
    *bins, _, unseen = fine.feature.bins
    feature, codes = fine.feature.replace(bins=(*bins, unseen)), fine.codes.clip(max=len(bins))
    goods, bads, observations = (np.delete(each, -2) for each in (fine.goods, fine.bads, fine.observations))
    return FineClassing(feature, fine.rules, codes, goods, bads, observations, fine.weight_scale)


def _ordinary_bins(
    feature: Feature, profile: Numbers | Texts, rules: FeatureSpec, outcomes: Outcomes
) -> list[Bin]:
    """The ranges or categories of a feature that so far has only its special, missing and unseen bins."""
    # One value says nothing of any other number, so others stay unseen.
    numeric = (
        rules.type == "numeric"
        if rules.type
        else len(profile.values) > 1 and not (rules.groups or rules.other)
    )
    numeric = (numeric and len(profile.values) > 0) or rules.cuts is not None
    if isinstance(profile, Texts) or feature.type == "boolean" or not numeric:
        return _category_bins(feature, profile, rules, outcomes)
    least = rules.min_share * outcomes.total
    cuts = proposed_cuts(profile, rules, least).tolist() if rules.cuts is None else rules.cuts
    ends = zip([None, *cuts], [*cuts, None], strict=True)
    return [Bin(kind="range", lower=lower, upper=upper, points=0) for lower, upper in ends]


def _levels(feature: Feature, profile: Numbers | Texts) -> Positions:
    """The level of each distinct value. All the spellings of a category or flag are one level."""
    if isinstance(profile, Numbers) or feature.match == "exact":
        return np.arange(len(profile.values))
    keys = pc.utf8_lower(pc.utf8_trim(pc.replace_substring(profile.values, "\u00a0", " "), " "))
    keys = pc.utf8_normalize(keys, "NFD")
    distinct = pc.unique(keys)
    if len(distinct) <= MOST_LEVELS and cells.are_flags(distinct.to_pylist()):
        # The third level is that of missing words.
        return np.array([cells.FLAGS.get(key, 2) for key in keys.to_pylist()], np.intp)
    # Codes are put in the order of numbers, so that ties break alike however they are stored.
    padded = pc.if_else(pc.utf8_is_digit(keys), pc.utf8_lpad(keys, 20, "0"), keys)
    ranks = pc.rank(
        pc.binary_join_element_wise(padded.cast("string"), keys.cast("string"), " "), tiebreaker="dense"
    )
    return np.asarray(ranks.to_numpy(), np.intp) - 1


def _category_bins(
    feature: Feature, profile: Numbers | Texts, rules: FeatureSpec, outcomes: Outcomes
) -> list[Bin]:
    """A bin for each level, or for each of the spec's groups, listing the spellings that the data has."""
    level = _levels(feature, profile)
    sizes = (sums(level, profile.counts) * outcomes.weight_scale).round(6)
    few = min(FEW_ROWS, round(rules.min_share * outcomes.total * outcomes.weight_scale, 6))
    listed = np.ones(len(sizes), bool) if rules.groups else _listed_levels(sizes, few, rules)
    rows = np.flatnonzero(listed[level])
    met = profile.values.take(rows).tolist()
    met = list(map(bool, met)) if feature.type == "boolean" else met
    counts = dict(zip(met, map(card_count, profile.counts[rows]), strict=True))
    if rules.groups:
        groups = _fixed_groups(
            feature, [list(typed(g, feature.type, feature.name)) for g in rules.groups], counts
        )
    else:
        flags = feature.match != "exact" and cells.are_flags(met)
        found: dict[int, list[Value]] = {}
        for key, value in sorted(zip(level[rows], met, strict=True)):
            if is_category(feature, value) and not (flags and cells.is_missing(value)):
                found.setdefault(key, []).append(value)
        # A flag's two levels are never pooled, as the numbers 0 and 1 would not be.
        rare = [key for key in found if sizes[key] < few and len(found) > 2]
        pooled = [value for key in rare for value in found.pop(key)]
        groups = [*found.values(), pooled]
    bins = [
        Bin(kind="category", values=tuple(g), value_counts=tuple(counts.get(v, 0.0) for v in g), points=0)
        for g in filter(None, groups)
    ]
    other = not listed.all() if rules.other is None else rules.other
    return [*bins, Bin(kind="other", points=0)] if other else bins


def _listed_levels(sizes: Floats, few: float, rules: FeatureSpec) -> NDArray[np.bool_]:
    """The levels that the card lists. The rest are rare, and share the other bin."""
    if len(sizes) > MOST_LEVELS:
        ranks = np.argsort(np.argsort(-(sizes / sizes.max()).round(12), kind="stable"))
        return (ranks < MOST_LEVELS) & (sizes >= _LEAST_LEVEL_ROWS)
    long_tail = len(sizes) > _MANY_LEVELS and sizes[sizes < few].sum() >= FEW_ROWS
    return sizes >= (few if (long_tail if rules.other is None else rules.other) else 0)


def is_category(feature: Feature, value: Value) -> bool:
    """Whether a card can list the value, and it is neither special nor missing."""
    if isinstance(value, str):
        plain = feature.text_index(value) == feature.unseen_index
        return plain and len(value) <= _LONGEST_LEVEL and "\0" not in value
    return bool(np.isfinite(value))


def _fixed_groups(feature: Feature, groups: list[list[Value]], met: Collection[Value]) -> list[list[Value]]:
    """The spec's groups, each with the other spellings of its values that the data has."""
    bins = [Bin(kind="category", values=tuple(group), points=0) for group in groups]
    feature = feature.replace(bins=(*bins, *feature.bins))
    for value in met:
        if isinstance(value, str) and value not in feature.value_indexes and feature.match != "exact":
            # The spec's 1 is the data's 01, unless the data has both.
            unmet = (text for text in cells.other_spellings(value) if text not in met)
            places = map(feature.text_index, [value, *unmet])
            if (place := next((i for i in places if i != feature.unseen_index), len(bins))) < len(bins):
                groups[place].append(value)
    return groups


def _leaks(fine: FineClassing, profile: Numbers | Texts) -> bool:
    count = fine.ordinary
    goods, bads = fine.goods[:count], fine.bads[:count]
    if isinstance(profile, Numbers) and fine.feature.ranges and len(profile.values):
        # Slices of the bads, since fine bins are too wide to show a thin tail of nothing else.
        running = np.cumsum(profile.bads)
        places = np.searchsorted(running, _SLICES * running[-1])
        starts = np.unique(np.concatenate([[0], places, places + 1]).clip(max=len(running) - 1))
        bads = np.add.reduceat(profile.bads, starts)
        goods = (np.add.reduceat(profile.counts, starts) - bads).clip(0)
    elif count:
        # Thin levels are ranked at the average, or their noise would pass for leakage.
        rate = fine.bads.sum() / (fine.goods + fine.bads).sum()
        thin = (goods + bads) * fine.weight_scale * min(rate, 1 - rate) < 3
        plain = thin & ~((goods == 0) & (rate < 0.3))
        order = np.argsort(np.where(plain, rate, bads / (goods + bads + 1e-300)).round(9), kind="stable")
        goods, bads = goods[order], bads[order]
    goods, bads = np.append(goods, fine.goods[count:]), np.append(bads, fine.bads[count:])
    ordered = len(goods) - len(fine.goods[count:])
    return screening.leaks_target(goods * fine.weight_scale, bads * fine.weight_scale, ordered)
