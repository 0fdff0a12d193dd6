"""The card: the one source of the printed table, the Python score and the SQL."""

from __future__ import annotations

import hashlib
import json
from collections import Counter
from collections.abc import KeysView, Sequence
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import Field, model_validator

from scoresql.card.base import Frozen, Many, Name, Number, Text
from scoresql.card.expressions.scope import Scope
from scoresql.card.feature import PYTHON_TYPES, Feature
from scoresql.card.formulas import Formulas, Input, check_formulas
from scoresql.card.layout import card_text
from scoresql.card.policy import Band, Policy, Reasons
from scoresql.card.record import Training
from scoresql.card.scale import Scale
from scoresql.card.segment import MAX_SEGMENTS, ScoreBaseline, Segment
from scoresql.support.atomic import PathLike, check_card_path, write_text

if TYPE_CHECKING:
    import pandas as pd

MAX_FEATURES = 500
MAX_DECIMALS = 6
MAX_UNITS = 10**12
# Beyond this, EXP overflows on some engines.
MAX_LOG_ODDS = 700

_OWN_TO_A_SEGMENT = ("base_points", "intercept", "score_baseline", "training")
_SCORING_CONTENT: Any = {
    **dict.fromkeys(["scale", "decimals", "base_points", "derived", "policy"], True),
    "inputs": {"__all__": {"type"}},
    "segments": {"__all__": {"name", "when", "base_points"}},
    "reasons": {"wording"},
    "features": {
        "__all__": {
            **dict.fromkeys(["name", "segment", "type", "closed", "match", "reason", "baseline"], True),
            "bins": {"__all__": {"kind", "lower", "upper", "values", "points", "reason"}},
        }
    },
}


class Card(Frozen):
    """An immutable scorecard. A score is `base_points` plus the points of one bin of each feature.

    On a segmented card, a row gets the base points and the features of its own segment only.
    """

    scale: Scale | None = None
    decimals: Annotated[int, Field(strict=True, ge=0, le=MAX_DECIMALS)] = 0
    base_points: Number = 0.0
    intercept: Number | None = None
    """The unrounded log-odds of good that the bins' `log_odds` add to."""
    inputs: dict[Name, Input] = {}
    """The raw columns that expressions read."""
    derived: dict[Name, Text] = Field(default={}, max_length=MAX_FEATURES)
    """The expression of each derived feature."""
    segments: Many[Segment] = Field(default=(), max_length=MAX_SEGMENTS)
    features: Many[Feature] = Field(min_length=1, max_length=MAX_FEATURES)
    policy: Policy | None = None
    reasons: Reasons = Reasons()
    score_baseline: ScoreBaseline | None = None
    training: Training | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name, times in Counter(feature.title for feature in self.features).items():
            if times > 1:
                raise ValueError(f"feature {name!r} appears {times} times")
        self._check_segments()
        self._check_expressions()
        amounts = [self.base_points, *(segment.base_points for segment in self.segments)]
        for feature in self.features:
            amounts += [feature.baseline or 0, *(bin.points or 0 for bin in feature.bins)]
        amounts += [band.lower or 0 for band in self.bands]
        if sum(map(abs, amounts)) * 10**self.decimals > MAX_UNITS:
            raise ValueError(
                "the points are too large to add up exactly; use a smaller scale or fewer decimals"
            )
        for amount in amounts:
            if self.units(amount) / 10**self.decimals != amount:
                raise ValueError(f"{amount!r} points has more than the card's {self.decimals} decimals")
        if self.scale and max(abs(self.scale.log_odds(end)) for end in self.score_range) > MAX_LOG_ODDS:
            raise ValueError("the points do not fit the scale: some scores stand for impossible odds")
        for name, times in Counter(name.casefold() for name in self.output_columns()).items():
            if times > 1:
                raise ValueError(f"a band value or an output has the name of another result column, {name!r}")
        for code in set(self.rule_codes) & set(self.feature_codes):
            raise ValueError(f"a rule and a feature share the reason code {code!r}; give the rule its own")
        return self

    def _check_segments(self) -> None:
        names = [segment.name for segment in self.segments]
        if len(set(names)) != len(names):
            raise ValueError("two segments have the same name")
        if names and [bool(each.when) for each in self.segments] != [*[True] * max(len(names) - 1, 1), False]:
            raise ValueError("there must be two or more segments, and each but the last needs a condition")
        runs = [name for name, _ in groupby(feature.segment for feature in self.features)]
        if runs != self.part_names:
            raise ValueError("the features must be listed segment by segment, with some for each segment")
        if names and self.base_points:
            raise ValueError("a segmented card has its base points in its segments")

    def _check_expressions(self) -> None:
        types = {name: each.type for name, each in self.inputs.items()}
        types |= {name: node.type for name, node in self.formulas.scope.derived.items()}
        for feature in self.features:
            is_flag = feature.lists_flags and feature.name in self.inputs
            if types.setdefault(feature.name, feature.type) not in (feature.type, is_flag and "boolean"):
                raise ValueError(f"{feature.name!r} cannot be both {feature.type} and {types[feature.name]}")

    @cached_property
    def formulas(self) -> Formulas:
        """The card's expressions, checked."""
        columns = {f.name: [f.type] for f in self.features if f.name not in self.derived}
        scope = Scope(columns | {name: [each.type] for name, each in self.inputs.items()}, self.derived)
        binned = [name for name in self.feature_names if name in self.derived]
        return check_formulas(scope, binned, self.segments, self.policy, bool(self.scale))

    @cached_property
    def needs(self) -> dict[str, Feature | Input]:
        """The raw columns that scoring reads, and what says how to read each."""
        needs: dict[str, Feature | Input] = {}
        for feature in self.features:
            if feature.name not in self.derived:
                needs.setdefault(feature.name, feature)
        for name in self.formulas.for_decision.columns:
            needs.setdefault(name, self.inputs.get(name) or needs[name])
        return needs

    @property
    def part_names(self) -> list[str | None]:
        """The segment of each of the card's `parts`."""
        return [segment.name for segment in self.segments] or [None]

    def features_of(self, segment: str | None) -> tuple[Feature, ...]:
        return tuple(feature for feature in self.features if feature.segment == segment)

    @property
    def parts(self) -> tuple[Card, ...]:
        """Each segment as a card of its own, with bands but no rules or outputs; or else this card."""
        return self._parts or (self,)

    @cached_property
    def _parts(self) -> tuple[Card, ...]:
        return tuple(
            self.replace(
                segments=(),
                features=[feature.replace(segment=None) for feature in self.features_of(segment.name)],
                policy=Policy(bands=self.bands) if self.bands else None,
                **{name: getattr(segment, name) for name in _OWN_TO_A_SEGMENT},
            )
            for segment in self.segments
        )

    def with_parts(self, parts: Sequence[Card], **changes: Any) -> Card:
        """The card with these in place of its `parts`, and with any other `changes`."""
        if not self.segments:
            return parts[0].replace(**changes) if changes else parts[0]
        return self.replace(**joined_parts(self.segments, parts) | changes)

    @property
    def score_only(self) -> Card:
        """The card without its policy, and so without need of the columns that only the policy reads."""
        return self.replace(policy=None) if self.policy else self

    def units(self, points: float) -> int:
        """Points as the scaled integer in which they are summed and compared."""
        return int(round(points * 10**self.decimals))

    @property
    def score_range(self) -> tuple[float, float]:
        """The lowest and the highest score that the card can give."""
        if self.segments:
            lowests, highests = zip(*(part.score_range for part in self.parts), strict=True)
            return min(lowests), max(highests)
        each = [[b.points for b in f.live_bins if b.points is not None] or [0] for f in self.features]
        lowest, highest = (self.base_points + sum(map(end, each)) for end in (min, max))
        return round(lowest, self.decimals), round(highest, self.decimals)

    @property
    def bands(self) -> tuple[Band, ...]:
        """From the highest scores down; none if the card has no policy."""
        return self.policy.bands if self.policy else ()

    @property
    def decline_edge(self) -> float | None:
        """The score below which the bands decline. Where they have no decisions, the bottom one does."""
        if not (self.policy and self.policy.decides):
            return self.bands[-2].lower if len(self.bands) > 1 else None
        return next((band.lower for band in reversed(self.bands) if band.decision != "decline"), None)

    @property
    def approval_edge(self) -> float | None:
        """The lowest score that the bands approve. Where they have no decisions, it is the `decline_edge`."""
        if not (self.policy and self.policy.decides):
            return self.decline_edge
        return next((band.lower for band in reversed(self.bands) if band.decision == "approve"), None)

    @property
    def gives_reasons(self) -> bool:
        return all(feature.baseline is not None for feature in self.features)

    @property
    def has_counts(self) -> bool:
        """Whether it holds the development rows in each feature's bins."""
        return all(feature.count for feature in self.features)

    @property
    def has_psi_baseline(self) -> bool:
        return bool(self.has_counts and self.score_baseline and self.score_baseline.sample_size)

    def output_columns(self, points: bool = False, reasons: int = 0) -> list[str]:
        """The names of the result's columns, after any kept ones, in Python and SQL alike."""
        return [name for name, _ in self.output_types(points, reasons)]

    def output_types(self, points: bool = False, reasons: int = 0) -> list[tuple[str, type]]:
        """The same, each with the Python type of its values."""
        amount = float if self.decimals else int
        columns: list[tuple[str, type]] = [
            ("score", amount),
            *[("pd", float)] * bool(self.scale),
            ("n_unseen", int),
        ]
        columns += [("segment", str)] if self.segments else []
        if policy := self.policy:
            columns += [("band", str), *policy.columns.items()] if policy.bands else []
            columns += [("decision", str), ("rule", str)] if policy.decides else []
            columns += [(name, PYTHON_TYPES[node.type]) for name, node in self.formulas.outputs.items()]
        columns += [(f"{name}_points", amount) for name in self.feature_names] if points else []
        for suffix in ["", "_text"] if self.reasons.wording else [""]:
            columns += [(f"reason_{n}{suffix}", str) for n in range(1, reasons + 1)]
        return columns

    @cached_property
    def _names(self) -> dict[str, None]:
        return dict.fromkeys(feature.name for feature in self.features)

    @property
    def feature_names(self) -> KeysView[str]:
        """A set in card order, so that messages list names alike on every run. See also `needs`."""
        return self._names.keys()

    @cached_property
    def feature_codes(self) -> tuple[str, ...]:
        """The features' reason codes, in card order, which breaks ties."""
        return tuple(dict.fromkeys(f.reason_code(bin) for f in self.features for bin in f.live_bins))

    @cached_property
    def rule_codes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(firing.code for firing in self.policy.firings)) if self.policy else ()

    @cached_property
    def reason_codes(self) -> tuple[str, ...]:
        return self.feature_codes + self.rule_codes

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that decides an output, and of nothing else."""
        content = self.model_dump(mode="json", include=_SCORING_CONTENT, exclude_defaults=True)
        content["scale"] = self.scale and self.scale.model_dump()
        content["reasons"] = self.reasons.wording
        if self.policy and self.policy.outputs:
            content["policy"]["outputs"] = list(self.policy.outputs.items())
        return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]

    def to_json(self) -> str:
        content = self.model_dump(mode="json", exclude_defaults=True)
        if self.scale:
            content["scale"] = self.scale.model_dump()
        return card_text(self.fingerprint, content)

    def save(self, path: PathLike, replace: bool = True) -> None:
        """Write the card as JSON. A failure leaves an earlier file whole."""
        check_card_path(path, replace)
        write_text(path, self.to_json(), replace)

    def table(self) -> pd.DataFrame:
        """One row for each bin. The base points are `card.base_points`, or those of each segment."""
        from scoresql.card.table import points_table

        return points_table(self.features, self.decimals, self.scale)

    def __repr__(self) -> str:
        from scoresql.card.display import card_plain

        return card_plain(self)

    __str__ = __repr__

    def _repr_html_(self) -> str:
        from scoresql.card.display import card_html

        return card_html(self)


def joined_parts(segments: Sequence[Segment], parts: Sequence[Card]) -> dict[str, Any]:
    """The fields of a card whose segments have these names and conditions, and these cards on one scale."""
    first, pairs = parts[0], list(zip(segments, parts, strict=True))
    if any((part.scale, part.decimals) != (first.scale, first.decimals) for part in parts):
        raise ValueError("the segments must share one scale")
    return {
        "scale": first.scale,
        "decimals": first.decimals,
        "base_points": 0,
        "intercept": None,
        "segments": [s.replace(**{name: getattr(p, name) for name in _OWN_TO_A_SEGMENT}) for s, p in pairs],
        "features": [feature.replace(segment=s.name) for s, part in pairs for feature in part.features],
    }
