"""The card: the one source of the printed table, the Python score and the SQL."""

from __future__ import annotations

import hashlib
import json
from collections import Counter
from collections.abc import KeysView
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import Field, model_validator

from scoresql.card.base import Count, Frozen, Many, Number
from scoresql.card.feature import Feature
from scoresql.card.layout import card_text
from scoresql.card.policy import Band, Policy, Reasons
from scoresql.card.record import Training
from scoresql.card.scale import Scale
from scoresql.support.atomic import PathLike, check_card_path, write_text

if TYPE_CHECKING:
    import pandas as pd

MAX_FEATURES = 500
MAX_DECIMALS = 6
MAX_UNITS = 10**12
# Beyond this, EXP overflows on some engines.
MAX_LOG_ODDS = 700

_SCORING_CONTENT: Any = {
    **dict.fromkeys(["scale", "decimals", "base_points", "policy"], True),
    "reasons": {"wording"},
    "features": {
        "__all__": {
            **dict.fromkeys(["name", "type", "closed", "match", "reason", "baseline"], True),
            "bins": {"__all__": {"kind", "lower", "upper", "values", "points", "reason"}},
        }
    },
}


class ScoreBaseline(Frozen):
    """Development rows between the score's deciles. Ranges are closed on the left."""

    cuts: Many[Number]
    counts: Many[Count]
    unscored: Count = 0.0
    mean: Number
    """The mean development score."""
    sample_size: Count
    """How many independent rows the counts are worth; fewer than their sum if weights are uneven."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.counts) != len(self.cuts) + 1 or any(a >= b for a, b in pairwise(self.cuts)):
            raise ValueError("needs rising cuts, and one more count than cuts")
        return self


class Card(Frozen):
    """An immutable scorecard. A score is `base_points` plus the points of one bin of each feature."""

    scale: Scale | None = None
    decimals: Annotated[int, Field(strict=True, ge=0, le=MAX_DECIMALS)] = 0
    base_points: Number = 0.0
    intercept: Number | None = None
    """The unrounded log-odds of good that the bins' `log_odds` add to."""
    features: Many[Feature] = Field(min_length=1, max_length=MAX_FEATURES)
    policy: Policy | None = None
    reasons: Reasons = Reasons()
    score_baseline: ScoreBaseline | None = None
    training: Training | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name, times in Counter(feature.name for feature in self.features).items():
            if times > 1:
                raise ValueError(f"feature {name!r} appears {times} times")
        amounts = [self.base_points]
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
        outputs = [name.casefold() for name in self.output_columns()]
        if len(set(outputs)) != len(outputs):
            raise ValueError("a band value has the name of another output column; rename it")
        return self

    def units(self, points: float) -> int:
        """Points as the scaled integer in which they are summed and compared."""
        return int(round(points * 10**self.decimals))

    @property
    def score_range(self) -> tuple[float, float]:
        """The lowest and the highest score that the card can give."""
        each = [[b.points for b in f.live_bins if b.points is not None] or [0] for f in self.features]
        lowest, highest = (self.base_points + sum(map(end, each)) for end in (min, max))
        return round(lowest, self.decimals), round(highest, self.decimals)

    @property
    def bands(self) -> tuple[Band, ...]:
        """From the highest scores down; none if the card has no policy."""
        return self.policy.bands if self.policy else ()

    @property
    def decline_edge(self) -> float | None:
        """The score below which the bottom band begins."""
        return self.bands[-2].lower if len(self.bands) > 1 else None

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
        names = ["score", *(["pd"] if self.scale else []), "n_unseen"]
        names += ["band", *self.policy.columns] if self.policy else []
        names += [f"{feature.name}_points" for feature in self.features] if points else []
        names += [f"reason_{n}" for n in range(1, reasons + 1)]
        names += [f"reason_{n}_text" for n in range(1, reasons + 1)] if self.reasons.wording else []
        return names

    @cached_property
    def _names(self) -> dict[str, None]:
        return dict.fromkeys(feature.name for feature in self.features)

    @property
    def feature_names(self) -> KeysView[str]:
        """A set in card order, so that messages list names alike on every run."""
        return self._names.keys()

    @cached_property
    def reason_codes(self) -> tuple[str, ...]:
        """Every reason code, in card order, which breaks ties."""
        return tuple(dict.fromkeys(f.reason_code(bin) for f in self.features for bin in f.live_bins))

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that decides an output, and of nothing else."""
        content = self.model_dump(mode="json", include=_SCORING_CONTENT, exclude_defaults=True)
        content["scale"] = self.scale and self.scale.model_dump()
        content["reasons"] = self.reasons.wording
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
        """One row for each bin. The base points are `card.base_points`."""
        from scoresql.card.table import points_table

        return points_table(self.features, self.decimals, self.scale)

    def __repr__(self) -> str:
        from scoresql.card.display import card_plain

        return card_plain(self)

    __str__ = __repr__

    def _repr_html_(self) -> str:
        from scoresql.card.display import card_html

        return card_html(self)
