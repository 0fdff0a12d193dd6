"""The spec: every setting that steers training, read from a TOML file or a dict."""

from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from scoresql.card.base import Flag, Many, Name, Number, Text, Value
from scoresql.card.feature import Match
from scoresql.card.model import MAX_DECIMALS, MAX_FEATURES
from scoresql.card.settings import Settings, SettingsLike, read_settings, settings_content
from scoresql.support.names import as_names

MAX_RANGES = 100

Direction = Literal["auto", "up", "down", "peak", "valley", "free"]


def _listed(given: Any) -> Any:
    return given if isinstance(given, list | tuple) else [given]


Values = Annotated[Many[Value], BeforeValidator(_listed)]
Groups = Annotated[Many[Annotated[Values, Field(min_length=1)]], BeforeValidator(_listed)]
Share = Annotated[Number, Field(ge=0.000001, lt=1)]
Positive = Annotated[Number, Field(gt=0)]
Whole = Annotated[int, Field(strict=True)]


class Section(Settings):
    @classmethod
    def hint(cls, key: str) -> str:
        homes = [f"[{name}]" for name, part in _SECTIONS.items() if key in part.model_fields]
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


class Selection(Section):
    min_iv: Annotated[Number, Field(ge=0)] = 0.002
    max_correlation: Annotated[Number, Field(gt=0, le=1)] = 0.9
    max_vif: Annotated[Number, Field(ge=1)] = 5.0
    max_p_value: Annotated[Number, Field(gt=0, le=1)] = 0.15
    max_features: Annotated[Whole, Field(ge=1, le=MAX_FEATURES)] = 30
    min_added_iv: Annotated[Number, Field(ge=0)] = 0.005
    """What a feature beyond the twelfth must add to the others."""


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


class Spec(Section):
    target: Name | None = None
    bad_value: Value | Annotated[Many[Value], Field(min_length=1)] | None = None
    good_value: Value | Annotated[Many[Value], Field(min_length=1)] | None = None
    weight: Name | None = None
    exclude: Annotated[Many[Name], BeforeValidator(_listed)] = ()
    protected: Annotated[Many[Name], BeforeValidator(_listed)] | None = None
    """Columns that stay out unless forced in. They add to those with protected names, but [] lets all in."""
    fit: Literal["joint", "classic"] = "joint"
    binning: Binning = Binning()
    selection: Selection = Selection()
    scale: ScaleSpec = ScaleSpec()
    sample: SampleSpec = SampleSpec()
    holdout: Holdout | None = None
    rejects: Rejects | None = None
    features: dict[Name, FeatureSpec] = {}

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

    def feature(self, name: str) -> FeatureSpec:
        """The settings of one feature, with `binning` filling in what its own section leaves out."""
        if name not in self.features:
            return self._shared
        own = self.features[name].model_dump(exclude_unset=True)
        return self._shared.having(**own | ({} if own.get("missing_as") is None else {"missing": "own"}))

    @cached_property
    def _shared(self) -> FeatureSpec:
        return FeatureSpec().having(**self.binning.model_dump())


_SECTIONS: dict[str, type[Section]] = {
    "binning": Binning,
    "features.NAME": FeatureSpec,
    "selection": Selection,
    "scale": ScaleSpec,
    "sample": SampleSpec,
    "holdout": Holdout,
    "rejects": Rejects,
}
SpecLike = SettingsLike | None


def read_spec(spec: SpecLike, exclude: str | Iterable[str] = (), **overrides: Any) -> Spec:
    """Validate a spec. `exclude` adds to its list, and overrides that are not None replace its settings."""
    content = settings_content({} if spec is None else spec, "spec")
    content |= {key: value for key, value in overrides.items() if value is not None}
    content["exclude"] = [*_listed(content.get("exclude", [])), *as_names(exclude)]
    return read_settings(Spec, content, "spec")
