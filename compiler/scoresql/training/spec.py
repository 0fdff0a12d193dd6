"""The spec: every setting that steers training, read from a TOML file or a dict."""

import json
from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Any, Literal, Self, TypeVar
from zlib import crc32

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from scoresql.card.base import Flag, Many, Name, Number, Text, Value
from scoresql.card.feature import Match
from scoresql.card.model import MAX_DECIMALS, MAX_FEATURES
from scoresql.card.record import DropReason
from scoresql.card.segment import MAX_SEGMENTS
from scoresql.card.settings import Settings, SettingsLike, read_settings, settings_content, wrong_settings
from scoresql.errors import suggestion
from scoresql.support.names import as_names, folded

MAX_RANGES = 100

Direction = Literal["auto", "up", "down", "peak", "valley", "free"]


def _listed(given: Any) -> Any:
    return given if isinstance(given, list | tuple) else [given]


Values = Annotated[Many[Value], BeforeValidator(_listed)]
Groups = Annotated[Many[Annotated[Values, Field(min_length=1)]], BeforeValidator(_listed)]
Names = Annotated[Many[Name], BeforeValidator(_listed)]
Share = Annotated[Number, Field(ge=0.000001, lt=1)]
Positive = Annotated[Number, Field(gt=0)]
Whole = Annotated[int, Field(strict=True)]


class Section(Settings):
    @classmethod
    def hint(cls, key: str) -> str:
        homes = [f"[{name}]" for name, part in _SECTIONS.items() if key in part.model_fields]
        if key in Spec.model_fields:
            return "It belongs at the top of the spec, before any table."
        return f"It belongs in {homes[0]}." if homes else super().hint(key)


class Binning(Section):
    """What a feature does unless its own section says otherwise."""

    method: Literal["optimal", "equal_frequency", "equal_width", "tree"] = "optimal"
    direction: Direction = "auto"
    """How the bad rate moves as the value rises."""
    min_share: Annotated[Number, Field(ge=0, le=0.5)] = 0.05
    max_bins: Annotated[Whole, Field(ge=1, le=20)] = 10
    special: Groups = ()
    missing: Literal["own", "neutral", "worst"] = "own"
    unseen: Literal["neutral", "worst", "no_score"] = "worst"
    match: Match = "normalised"


class FeatureSpec(Binning):
    use: Flag | None = None
    """True forces the feature in, and False out."""
    type: Literal["numeric", "categorical"] | None = None
    cuts: Annotated[Many[Number], Field(max_length=MAX_RANGES - 1)] | None = None
    groups: Annotated[Groups, Field(min_length=1, max_length=MAX_RANGES)] | None = None
    other: Flag | None = None
    """Whether the values that no group lists share a fitted bin. By default, only among many levels."""
    missing_as: Value | None = None
    """A value whose points NULL shares."""
    credibility: Annotated[Number, Field(ge=0.001, le=1)] | None = None
    """The share of the groups' apparent effect that the joint fit keeps."""
    reason: Name | None = None
    description: Text | None = None
    cross: Annotated[Many[Name], Field(min_length=2, max_length=2)] | None = None
    """The two fields of a two-field characteristic."""
    automatic: Name | None = None
    """A checksum of the cuts or groups that training chose. While it matches, they were not set by hand."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        listed = [value for group in (*self.special, *(self.groups or ())) for value in group]
        problems = {
            "give cuts or groups, not both": self.cuts is not None and self.groups is not None,
            "cuts must rise, with none repeated": any(a >= b for a, b in pairwise(self.cuts or ())),
            "a categorical feature takes groups, not cuts": self.type == "categorical" and self.cuts,
            "a numeric feature takes cuts, not groups": self.type == "numeric" and self.groups,
            "a numeric feature has no other bin": self.other and (self.type == "numeric" or self.cuts),
            "a value is listed more than once in groups and special": len(set(listed)) != len(listed),
            "give missing or missing_as, not both": self.missing_as is not None and self.missing != "own",
            "a cross needs two different fields": self.cross
            and folded(self.cross[0]) == folded(self.cross[1]),
            "a cross has categories, so put cuts on its fields": self.cross
            and (self.cuts is not None or self.type == "numeric"),
        }
        for problem, found in problems.items():
            if found:
                raise ValueError(problem)
        return self

    def having(self, **changes: Any) -> Self:
        """A copy with changes that need no checking."""
        return self.model_construct(**self.__dict__ | changes)

    @property
    def fixed(self) -> bool:
        return self.cuts is not None or self.groups is not None

    @property
    def checksum(self) -> str:
        return f"{crc32(json.dumps([self.cuts, self.groups]).encode()):08x}"

    @property
    def is_by_hand(self) -> bool:
        return self.fixed and self.automatic != self.checksum


class Selection(Section):
    min_iv: Annotated[Number, Field(ge=0)] = 0.002
    max_correlation: Annotated[Number, Field(gt=0, le=1)] = 0.9
    max_vif: Annotated[Number, Field(ge=1)] = 5.0
    max_p_value: Annotated[Number, Field(gt=0, le=1)] = 0.15
    max_features: Annotated[Whole, Field(ge=1, le=MAX_FEATURES)] = 30
    min_added_iv: Annotated[Number, Field(ge=0)] = 0.005
    """What a feature beyond the twelfth must add to the others."""
    suggest_ratios: Flag = False


class ScaleSpec(Section):
    points: Number = 600.0
    odds: Positive | Literal["sample"] = 50.0
    pdo: Positive = 20.0
    base: Literal["alone", "spread"] = "alone"
    decimals: Annotated[Whole, Field(ge=0, le=MAX_DECIMALS)] = 0


class SampleSpec(Section):
    weights: Literal["auto", "counts", "relative"] = "auto"
    """Whether a weight of 3 stands for three observed applicants, or only for three times the importance."""
    bad_rate: Share | None = None
    """The true bad rate, to which an oversampled set is weighted back."""
    goods_share: Annotated[Number, Field(ge=0.0001, le=1)] | None = None
    """The share of goods to fetch."""
    max_rows: Annotated[Whole, Field(ge=1_000)] | None = None
    """Data with more rows is counted where it is, and about this many are sampled for the fit."""
    seed: Annotated[Whole, Field(ge=0, lt=2**31)] = 0


class Holdout(Section):
    share: Share | None = None
    column: Name | None = None
    start: Annotated[Value | None, BeforeValidator(lambda x: getattr(x, "isoformat", lambda: x)())] = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.share is None) == (self.start is None) or (self.start is not None and not self.column):
            raise ValueError("give a share, a column and a share, or a column and a start")
        return self


class Rejects(Section):
    method: Literal["reweighting", "hard_cutoff", "parcelling", "fuzzy"]
    extra_risk: Annotated[Number, Field(ge=1, le=100)]
    """How many times higher a reject's odds of going bad are than those of an accepted applicant like it."""
    accepted: Name | None = None
    """A column that tells accepts from rejects. Without it, every row with an empty target is a reject."""


class ModelSpec(Section):
    name: Text | None = None
    version: Annotated[Text | None, BeforeValidator(lambda x: x if x is None else str(x))] = None
    owner: Text | None = None
    purpose: Text | None = None


class OverrideSpec(Section):
    feature: Name
    segment: Name | None = None
    """Without it, the override is made in every segment that has the feature."""
    bin: Value
    points: Number
    reason: Text = ""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.reason.strip():
            raise ValueError(f"the override of {self.feature!r} needs a reason, which the card records")
        return self


class SegmentSpec(Section):
    """Its tables change only the keys that they give. `include` replaces the spec's, and `exclude` adds."""

    name: Name
    when: Name | None = None
    include: Names | None = None
    exclude: Names = ()
    binning: Binning = Binning()
    selection: Selection = Selection()
    features: dict[Name, FeatureSpec] = {}


class Spec(Section):
    target: Name | None = None
    bad_value: Value | Annotated[Many[Value], Field(min_length=1)] | None = None
    good_value: Value | Annotated[Many[Value], Field(min_length=1)] | None = None
    weight: Name | None = None
    include: Names | None = None
    """The only columns that are candidates, besides derived features."""
    exclude: Names = ()
    protected: Names | None = None
    """Columns that stay out unless forced in. They add to those with protected names, but [] lets all in."""
    fit: Literal["joint", "classic"] = "joint"
    model: ModelSpec | None = None
    exclusions: dict[Name, Text] = {}
    derived: dict[Name, Text] = {}
    binning: Binning = Binning()
    selection: Selection = Selection()
    scale: ScaleSpec = ScaleSpec()
    sample: SampleSpec = SampleSpec()
    holdout: Holdout | None = None
    rejects: Rejects | None = None
    features: dict[Name, FeatureSpec] = {}
    segments: Annotated[Many[SegmentSpec], Field(max_length=MAX_SEGMENTS)] = ()
    overrides: Many[OverrideSpec] = ()

    @model_validator(mode="after")
    def _check(self) -> Self:
        names = [segment.name for segment in self.segments]
        if len(names) == 1 or len(set(map(folded, names))) < len(names):
            raise ValueError("give two or more segments, each with a name of its own")
        for segment in self.segments:
            if (segment.when is None) != (segment is self.segments[-1]):
                raise ValueError(
                    f"segment {segment.name!r}: each needs a `when` but the last, which takes the other rows"
                )
            if any(rules.cross for rules in segment.features.values()):
                raise ValueError(
                    f"segment {segment.name!r}: a cross goes in [features.NAME], for all segments"
                )
        for override in self.overrides:
            if override.segment not in (None, *names):
                hint = suggestion(str(override.segment), names) if names else "Remove it."
                raise ValueError(f"an override names {override.segment!r}, which is no segment. {hint}")
        for name in self.crosses.keys() & self.derived.keys():
            raise ValueError(f"{name!r} is both a derived feature and a cross; remove one")
        return self

    @cached_property
    def parts(self) -> tuple["Spec", ...]:
        """The settings of each segment as a spec with no segments. Such a spec gives itself."""
        return tuple(map(self._part, self.segments)) or (self,)

    def _part(self, segment: SegmentSpec) -> "Spec":
        features = dict(self.features)
        for name, own in segment.features.items():
            features[name] = _overlaid(features.get(name, own), own)
        return self.replace(
            include=self.include if segment.include is None else segment.include,
            exclude=(*self.exclude, *segment.exclude),
            binning=_overlaid(self.binning, segment.binning),
            selection=_overlaid(self.selection, segment.selection),
            features=features,
            segments=(),
            overrides=(),
        )

    @property
    def crosses(self) -> dict[str, tuple[str, ...]]:
        return {name: rules.cross for name, rules in self.features.items() if rules.cross}

    def left_out(self, name: str) -> DropReason | None:
        """Why `exclude` or `include` keeps a column from being a candidate, if one does."""
        if name in self.exclude:
            return DropReason.EXCLUDED
        included = (
            self.include is None or name in self.include or name in self.derived or name in self.crosses
        )
        return None if included else DropReason.NOT_INCLUDED

    @property
    def roles(self) -> dict[str, str]:
        """The columns that have a part other than predicting, and what that part is."""
        roles = [
            (self.rejects and self.rejects.accepted, "the flag of accepted applicants"),
            (self.holdout and self.holdout.column, "the holdout's column"),
            (self.weight, "the weight"),
            (self.target, "the target"),
        ]
        return {name: role for name, role in roles if name}

    @property
    def outcome_columns(self) -> list[str]:
        """Those that are not known when an applicant is scored."""
        return [name for name in (self.target, self.rejects and self.rejects.accepted) if name]

    def feature(self, name: str) -> FeatureSpec:
        """The settings of one feature, with `binning` filling in what its own section leaves out."""
        if name not in self.features:
            return self._shared
        own = self.features[name].model_dump(exclude_unset=True)
        return self._shared.having(**own | ({} if own.get("missing_as") is None else {"missing": "own"}))

    @cached_property
    def _shared(self) -> FeatureSpec:
        return FeatureSpec().having(**self.binning.model_dump())


_Part = TypeVar("_Part", bound=Section)


def _overlaid(shared: _Part, own: _Part) -> _Part:
    given = [part.model_dump(exclude_unset=True) for part in (shared, own)]
    # Within each of these sets, a key of the segment's would clash with another of the spec's.
    for rivals in ({"cuts", "groups"}, {"missing", "missing_as"}):
        if rivals & given[1].keys():
            given[0] = {key: value for key, value in given[0].items() if key not in rivals}
    try:
        return type(own)(**given[0] | given[1])
    except ValidationError as error:
        raise wrong_settings("spec of a segment", error) from None


_SECTIONS: dict[str, type[Section]] = {
    "binning": Binning,
    "features.NAME": FeatureSpec,
    "selection": Selection,
    "scale": ScaleSpec,
    "sample": SampleSpec,
    "holdout": Holdout,
    "rejects": Rejects,
    "model": ModelSpec,
    "[segments]": SegmentSpec,
    "[overrides]": OverrideSpec,
}
SpecLike = SettingsLike | None


def read_spec(spec: SpecLike, exclude: str | Iterable[str] = (), **overrides: Any) -> Spec:
    """Validate a spec. `exclude` adds to its list, and overrides that are not None replace its settings."""
    content = settings_content({} if spec is None else spec, "spec")
    content |= {key: value for key, value in overrides.items() if value is not None}
    content["exclude"] = [*_listed(content.get("exclude", [])), *as_names(exclude)]
    return read_settings(Spec, content, "spec")
