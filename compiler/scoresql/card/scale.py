"""The scale that ties a score to odds."""

import math
from numbers import Real
from typing import TYPE_CHECKING, Annotated, TypeVar

from pydantic import Field

from scoresql.card.base import Frozen, Number

# NumPy is named only for the type checker, so that opening a card does not import it.
if TYPE_CHECKING:
    from scoresql.support.columns import Floats

_Scores = TypeVar("_Scores", float, "Floats")


class Scale(Frozen):
    """`points` stands for good:bad odds of `odds` to 1, and `pdo` more points double the odds."""

    points: Number = 600.0
    odds: Annotated[Number, Field(gt=0)] = 50.0
    pdo: Annotated[Number, Field(gt=0)] = 20.0

    @property
    def factor(self) -> float:
        return self.pdo / math.log(2)

    @property
    def offset(self) -> float:
        return self.points - self.factor * math.log(self.odds)

    def having(self, points: object, odds: object, pdo: object) -> "Scale":
        """A copy with those that are not None."""
        asked = {"points": points, "odds": odds, "pdo": pdo}
        return self.replace(
            **{k: float(v) if isinstance(v, Real) else v for k, v in asked.items() if v is not None}
        )

    def score(self, log_odds: float) -> float:
        return self.offset + self.factor * log_odds

    def lowest_score(self, max_pd: float, decimals: int) -> float | None:
        """The lowest score whose PD is at most this. None if every score's is."""
        if max_pd >= 1:
            return None
        units = self.score(math.log((1 - max_pd) / max_pd)) * 10**decimals
        # A score whose PD is the limit itself, but for the last bits, is within it.
        return float(math.ceil(units - 1e-12 * max(abs(units), 1)) / 10**decimals)

    def log_odds(self, score: _Scores) -> _Scores:
        return (score - self.offset) / self.factor
