"""Stepwise selection of features, on their WOE columns."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy.special import ndtr

from scoresql.support.columns import Floats
from scoresql.support.threads import each_block
from scoresql.training.binned import Binned, Positions
from scoresql.training.outcomes import Outcomes
from scoresql.training.regression import climb, logit_slopes, row_slopes
from scoresql.training.spec import Selection

# Beyond this VIF a column only repeats others, and no estimate exists.
_COLLINEAR = 1e7
# A card of up to this many features takes any that is significant.
_COMPACT = 12


class Stepwise:
    """A regression that takes features in and puts them out. `outcomes` are those of `rows`."""

    def __init__(
        self,
        candidates: Sequence[Binned],
        rows: Positions | slice,
        outcomes: Outcomes,
        limits: Selection,
        tolerance: float,
    ) -> None:
        self.candidates, self._outcomes, self._limits = candidates, outcomes, limits
        self._tolerance = tolerance
        # A design of every row is the largest thing in training, and WOE has only six decimals.
        kind = np.float32 if isinstance(rows, slice) else np.float64
        self._columns: Floats = np.ones((1 + len(candidates), len(outcomes.goods)), kind)
        for column, each in zip(self._columns[1:], candidates, strict=True):
            # A flat feature gets zeros, which no rounding can pass off as variation.
            (each.woe[each.lookup] * (not each.is_flat)).astype(kind).take(
                each.fine.codes[rows], out=column, mode="clip"
            )
        self._forced = np.array([bool(each.fine.rules.use) for each in candidates], bool)
        self._correlations = self._correlate()
        self.kept: list[int] = []
        self.estimates = np.array([np.log(1 / outcomes.bad_rate - 1)])
        """The intercept, then a coefficient for each of `kept`."""
        self.dropped: dict[int, str] = {}

    def _correlate(self) -> Floats:
        def block(rows: slice) -> Floats:
            scaled = self._columns[:, rows] * np.sqrt(self._outcomes.weights[rows])
            return scaled @ scaled.T

        moments = np.sum(each_block(block, self._columns.shape[1]), axis=0) / self._outcomes.total
        covariances = moments[1:, 1:] - np.outer(moments[0, 1:], moments[0, 1:])
        spreads = np.sqrt(np.diag(covariances).clip(1e-12))
        correlations: Floats = covariances / np.outer(spreads, spreads)
        return correlations

    @property
    def design(self) -> Floats:
        """The constant and the kept columns."""
        terms = [0, *(i + 1 for i in self.kept)]
        return self._columns if terms == list(range(len(self._columns))) else self._columns[terms]

    def vifs(self, features: Sequence[int]) -> Floats:
        among = self._correlations[np.ix_(features, features)]
        return np.diag(np.linalg.inv(among + 1e-10 * np.eye(len(features))))

    def start_with(self, guesses: dict[int, float]) -> None:
        """Take these features in at once, with guesses at their coefficients."""
        self.kept = list(guesses)
        self.estimates = np.append(self.estimates[0], list(guesses.values()))
        self._settle()

    def grow(self) -> None:
        """Take in the feature that adds most, for as long as one adds enough."""
        waiting = [i for i in range(len(self.candidates)) if i not in (*self.kept, *self.dropped)]
        while waiting:
            z, steps = self._score_tests()
            for feature in sorted(waiting, key=lambda i: -round(z[i], 6)):
                waiting.remove(feature)
                if stop := self._too_weak(z[feature]) or self._no_room(z[feature]):
                    for i in (feature, *waiting):
                        self.dropped[i] = self.too_alike(i) or self._too_weak(z[i]) or stop
                    return
                if reason := self.too_alike(feature):
                    self.dropped[feature] = reason
                    continue
                self.kept.append(feature)
                self.estimates = np.append(self.estimates, min(steps[feature], 1))
                self._settle()
                break

    def _score_tests(self) -> tuple[list[float], list[float]]:
        """Each candidate's z-score and coefficient if it alone were added, to a first approximation."""
        design = self.design
        slopes = row_slopes(self.estimates @ design, self._outcomes)
        shared = (design * slopes.information) @ self._columns.T
        own = np.einsum("ij,ij,j->i", self._columns, self._columns, slopes.information)
        explained = (shared * np.linalg.solve(self._information, shared)).sum(axis=0)
        new = np.maximum(own - explained, 1e-3 * own + 1e-9)[1:]
        pulls = self._columns[1:] @ slopes.gradient
        return (pulls / np.sqrt(new)).tolist(), (pulls / new).tolist()

    def _no_room(self, z: float) -> str | None:
        limits = self._limits
        if len(self.kept) >= limits.max_features:
            return f"the card is full, at max_features = {limits.max_features}"
        # A feature's z-score squared is about the IV that it adds, times the sample's information.
        if len(self.kept) >= _COMPACT and z**2 / self._information[0, 0] < limits.min_added_iv:
            return (
                f"it adds less than min_added_iv = {limits.min_added_iv:g} to {len(self.kept)} other features"
            )
        return None

    def _too_weak(self, z: float) -> str | None:
        p_value = 2 * ndtr(-abs(z))
        if p_value > self._limits.max_p_value:
            return f"its p-value of {p_value:.2g} is above max_p_value = {self._limits.max_p_value:g}"
        return "its sign is wrong beside the other features" if z < 1e-6 else None

    def too_alike(self, feature: int) -> str | None:
        others, limits = [i for i in self.kept if i != feature], self._limits
        if not others:
            return None
        alike = np.abs(self._correlations[feature, others]).round(9)
        if alike.max() > limits.max_correlation:
            return (
                f"its correlation of {alike.max():.2f} with {self.candidates[others[alike.argmax()]].name!r} "
                f"is above max_correlation = {limits.max_correlation:g}"
            )
        vif = self.vifs([*others, feature])[-1]
        return f"its VIF of {vif:.1f} is above max_vif = {limits.max_vif:g}" if vif > limits.max_vif else None

    def _settle(self) -> None:
        """Refit, putting out the weakest feature that breaks a limit, until none does."""
        while True:
            slopes_at = partial(logit_slopes, self.design, self._outcomes)
            self.estimates, top = climb(slopes_at, self.estimates, self._tolerance)
            self._information = top.information
            z = (self.estimates / np.sqrt(np.abs(np.diag(np.linalg.inv(top.information)))))[1:]
            if (fault := self._first_fault(z)) is None:
                return
            self.dropped[self.kept.pop(fault[0])] = fault[1]
            self.estimates = np.delete(self.estimates, fault[0] + 1)

    def _first_fault(self, z: Floats) -> tuple[int, str] | None:
        weakest_first = np.argsort(z.round(6), kind="stable").tolist()
        forced, vifs = self._forced[self.kept], self.vifs(self.kept)
        alike = np.abs(self._correlations[np.ix_(self.kept, self.kept)] - np.eye(len(z))).round(9)
        crowded = (vifs > self._limits.max_vif) | (
            alike.max(axis=0, initial=0) > self._limits.max_correlation
        )
        for place in (place for place in weakest_first if not forced[place]):
            if reason := (crowded[place] and self.too_alike(self.kept[place])) or self._too_weak(z[place]):
                return place, reason
        for place in weakest_first:
            if vifs[place] > _COLLINEAR:
                return place, "it holds nothing that the other features do not"
            if z[place] <= 0:
                return place, "its sign is wrong beside the other features"
        return None
