"""The development sample and the holdout, weighted as the spec says."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scoresql.card.record import Dropped, Oversampling, Waterfall
from scoresql.errors import DataError
from scoresql.sample.arrow import checked_weights
from scoresql.sample.picking import content, pick, row_keys
from scoresql.support.columns import Column, Floats, as_days, as_flags, as_numbers
from scoresql.support.progress import inform
from scoresql.training.derived import Expressions, type_of
from scoresql.training.holdout import held_out
from scoresql.training.outcomes import Outcomes
from scoresql.training.reading import Fetched, rows_of

_LEAST_PAIRS = 10  # A sample with this many rows alike but for the outcome would also repeat a whole row.


Rows = NDArray[np.bool_]


@dataclass(frozen=True)
class Sample:
    columns: dict[str, Column]
    known: Outcomes
    rejects: Floats
    """Each reject's weight, and 0 for other rows. There are rejects only if the spec has them inferred."""
    weights_are_counts: bool
    unusable: dict[str, Dropped]
    """The columns that were found unfit to be features when they were read."""
    derived: dict[str, str] = field(default_factory=dict)
    """The expression of each derived feature among the columns."""
    sources: dict[str, list[str]] = field(default_factory=dict)
    """All that each derived feature reads."""

    def deriving(self, texts: Mapping[str, str]) -> "Sample":
        """The sample with these derived features too."""
        if not texts:
            return self
        raw = {name: column for name, column in self.columns.items() if name not in self.sources}
        types = {name: [each] for name, column in raw.items() if (each := type_of(column))}
        checked = Expressions(derived := {**self.derived, **texts}, list(texts)).checked(types)
        evaluator = checked.evaluator(raw)
        columns = self.columns | {name: evaluator.derived(name) for name in texts}
        sources = self.sources | {name: checked.sources(name) for name in texts}
        return replace(self, columns=columns, derived=derived, sources=sources)


@dataclass(frozen=True)
class Split:
    """Which of the fetched rows are for development and which are held out, and what each weighs."""

    development: Rows
    holdout: Rows
    rejected: Rows
    bad: Floats
    weights: Floats
    weights_are_counts: bool
    class_factors: tuple[float, float]
    waterfall: Waterfall

    def lacks(self, rows: Rows) -> str | None:
        """The class of which these rows have none, if there is one."""
        sides = (("goods", 0), ("bads", 1))
        return next((word for word, side in sides if not (rows & (self.bad == side)).any()), None)

    def outcomes(self, rows: Rows) -> Outcomes:
        """The weighted goods and bads among these rows, to be counted but not fitted."""
        weights, bad = self.weights[rows], self.bad[rows]
        return Outcomes(*(weights * (bad == side) * factor for side, factor in enumerate(self.class_factors)))

    def sample(self, fetched: Fetched, rows: Rows) -> Sample:
        """These rows, which must have both goods and bads."""
        weights, bad, rejected = self.weights[rows], self.bad[rows], self.rejected[rows]
        known, counts = Outcomes(weights * (bad == 0), weights * (bad == 1)), self.weights_are_counts
        known = (known if counts else known.relative()).scaled(*self.class_factors)
        if not counts or self.class_factors[0] != self.class_factors[1]:
            known = replace(known, observations=np.where(rejected, 0.0, weights if counts else weights > 0))
        return Sample(rows_of(fetched.columns, rows), known, weights * rejected, counts, fetched.unusable)


def split_sample(fetched: Fetched) -> Split:
    spec, bad = fetched.spec, fetched.bad
    rejected = _rejected(fetched)
    if waiting := int((np.isnan(bad) & ~rejected).sum()):
        state = "is empty" if spec.good_value is None else "is neither good nor bad"
        inform(f"Leaving out {waiting:,} of {len(bad):,} rows, where the column {spec.target!r} {state}.")
    weights = _weights(fetched, rejected)
    counts = spec.sample.weights == "counts" or (
        spec.sample.weights == "auto" and _are_counts(fetched, weights)
    )
    if spec.weight:
        meaning = "counts of identical applicants" if counts else "sampling weights"
        inform(f"Taking the weights in {spec.weight} as {meaning}.")

    used, share = weights > 0, spec.sample.goods_share or 1.0
    parts = (content(_without_date(name, fetched)) for name in sorted(fetched.columns))
    thinning = share < fetched.goods_share
    random = thinning or (spec.holdout and not spec.holdout.column)
    keys = row_keys(chain([bad, weights], parts) if random else [], spec.sample.seed)
    if thinning:
        chosen = pick(keys, used & (bad == 0), share)
        used &= bad != 0
        used[chosen] = True
    held = held_out(spec.holdout, fetched, used, keys) if spec.holdout else np.zeros(len(bad), bool)
    known, unknown = ~np.isnan(bad), np.isnan(bad) & ~rejected
    waterfall = Waterfall(
        excluded=fetched.excluded,
        indeterminate=int((unknown & fetched.unnamed).sum()),
        no_outcome=int((unknown & ~fetched.unnamed).sum()),
        rejects=int(rejected.sum()),
        zero_weight=int((known & (weights == 0)).sum()),
        unsampled_goods=fetched.unfetched_goods + int((known & (weights > 0) & ~used).sum()),
        holdout=int((known & used & held).sum()),
        development=int((known & used & ~held).sum()),
    )
    factors = _corrections(fetched, weights * used)
    split = Split(used & ~held, used & held & known, rejected, bad, weights, counts, factors, waterfall)
    samples = {"development": split.development} | ({"holdout": split.holdout} if spec.holdout else {})
    for title, rows in samples.items():
        if word := split.lacks(rows):
            raise DataError(
                f"The {title} sample has no {word} among its {rows.sum():,} rows. "
                "Check the weights and the holdout, or use more data."
            )
    if spec.rejects and not (split.development & rejected).any():
        raise DataError(
            "Every reject falls in the holdout. Move its start, or remove [rejects] from the spec."
        )
    return split


def _without_date(name: str, fetched: Fetched) -> Column:
    """A date that an expression reads tells rows apart, so it counts as its number."""
    column = fetched.columns[name]
    return pa.chunked_array([as_days(column, name)]) if fetched.checked.inputs.get(name) == "date" else column


def _are_counts(fetched: Fetched, weights: Floats) -> bool:
    """Whether the weights plainly count applicants. Any doubt goes to the reading with less significance.

    A grouped table gives applicants who are alike a row for each outcome, and never repeats a row.
    """
    if (spec := fetched.spec).weight is None:
        return True
    known = (weights > 0) & ~np.isnan(fetched.bad)
    classes = [weights[known & (fetched.bad == side)] for side in (0, 1)]
    if (weights % 1).any() or all((each == each[:1]).all() for each in classes):
        return False
    columns = (each for name, each in fetched.columns.items() if name not in (spec.weight, spec.target))
    keys = np.broadcast_to(row_keys(map(content, columns)), len(known))
    goods, bads = (np.unique(keys[known & (fetched.bad == side)]) for side in (0, 1))
    pairs = len(np.intersect1d(goods, bads, assume_unique=True))
    return bool(len(goods) + len(bads) == known.sum() and pairs >= min(_LEAST_PAIRS, known.sum() / 4))


def _rejected(fetched: Fetched) -> Rows:
    rules, unknown = fetched.spec.rejects, np.isnan(fetched.bad)
    if rules is None:
        return np.zeros(len(unknown), bool)
    if rules.accepted:
        accepted = as_flags(fetched.columns[rules.accepted], rules.accepted)
        if not np.isin(accepted[unknown], (0, 1)).all():
            raise DataError(f"Column {rules.accepted!r} must be true or false, or 1 or 0. Correct it.")
        unknown &= accepted == 0
    else:
        unknown &= ~fetched.unnamed
    if not unknown.any():
        raise DataError(
            "The data has no rejects to infer. Add them with an empty target, name a column that marks them "
            "with accepted under [rejects], or remove [rejects]."
        )
    return unknown


def _weights(fetched: Fetched, rejected: Rows) -> Floats:
    """Each row's weight, which is 0 if it has no outcome and is no reject."""
    used, name = rejected | ~np.isnan(fetched.bad), fetched.spec.weight
    if name is None:
        return used.astype(float)
    weights = np.where(used, as_numbers(fetched.columns[name], name), 0)
    if lacking := int(np.isnan(weights[rejected]).sum()):
        inform(f"{lacking:,} rejects have no {name}, so each counts as one applicant.")
    return checked_weights(weights, name, needed=~rejected)


def _corrections(fetched: Fetched, weights: Floats) -> tuple[float, float]:
    """The factors that weight sampled goods and oversampled bads back."""
    rules = fetched.spec.sample
    factor = 1 / (rules.goods_share or 1)
    goods, bads = factor * weights[fetched.bad == 0].sum(), weights[fetched.bad == 1].sum()
    if rules.bad_rate is None or not goods or not bads:
        return factor, 1.0
    rate = bads / (goods + bads)
    inform(f"Weighting the bad rate from {rate:.2%} to {rules.bad_rate:.2%}.")
    goods_factor, bads_factor = _class_factors(rate, rules.bad_rate)
    return factor * goods_factor, bads_factor


def _class_factors(rate: float, true_rate: float) -> tuple[float, float]:
    """The weights of goods and of bads that turn a sample's bad rate into the true one."""
    return (1 - true_rate) / (1 - rate), true_rate / rate


def oversampling(fetched: Fetched) -> Oversampling | None:
    """What it takes to know this data again, and to weight it as training did."""
    spec, bad = fetched.spec, fetched.bad
    if spec.sample.bad_rate is None or fetched.goods_share < 1:
        return None
    weights = as_numbers(fetched.columns[spec.weight], spec.weight) if spec.weight else np.ones(len(bad))
    rate = weights[bad == 1].sum() / weights[~np.isnan(bad)].sum()
    goods_factor, bads_factor = _class_factors(rate, spec.sample.bad_rate)
    return Oversampling(
        goods=int((bad == 0).sum()),
        bads=int((bad == 1).sum()),
        goods_factor=float(f"{goods_factor:.9g}"),
        bads_factor=float(f"{bads_factor:.9g}"),
    )
