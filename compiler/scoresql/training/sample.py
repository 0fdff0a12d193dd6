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
from scoresql.scoring.binned import first_true
from scoresql.support.columns import Column, Floats, as_days, as_numbers
from scoresql.support.progress import inform
from scoresql.training.derived import Expressions, type_of
from scoresql.training.holdout import Span, held_out, time_span
from scoresql.training.large.census import SEGMENT, Role
from scoresql.training.large.population import Population, count_strata, with_holdout
from scoresql.training.outcomes import Outcomes, sums
from scoresql.training.reading import Fetched, Large, rows_of
from scoresql.training.spec import Spec
from scoresql.training.target import rejected_among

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
    population: Population | None = None
    """All the rows, where these are only a sample of them."""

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
    holdout_span: Span | None
    population: Population | None = None

    def lacks(self, rows: Rows) -> str | None:
        """The class of which these rows have none, if there is one."""
        sides = (("goods", 0), ("bads", 1))
        return next((word for word, side in sides if not (rows & (self.bad == side)).any()), None)

    def outcomes(self, rows: Rows) -> Outcomes:
        """The weighted goods and bads among these rows, to be counted but not fitted."""
        weights, bad = self.weights[rows], self.bad[rows]
        return Outcomes(*(weights * (bad == side) * factor for side, factor in enumerate(self.class_factors)))

    def sample(self, fetched: Fetched, rows: Rows, segment: int | None = None) -> Sample:
        """The development rows, or those of the segment at this position. They must have goods and bads."""
        weights, bad, rejected = self.weights[rows], self.bad[rows], self.rejected[rows]
        known, counts = Outcomes(weights * (bad == 0), weights * (bad == 1)), self.weights_are_counts
        population = self.population
        known = (known if counts and not population else known.relative()).scaled(*self.class_factors)
        if population:
            goods, bads = (np.count_nonzero(side) / side.sum() for side in (known.goods, known.bads))
            known = replace(known, sampling_rates=(goods, bads))
            population = population if segment is None else population.segment(segment)
        elif not counts or self.class_factors[0] != self.class_factors[1]:
            known = replace(known, observations=np.where(rejected, 0.0, weights if counts else weights > 0))
        columns = rows_of(fetched.columns, rows)
        return Sample(columns, known, weights * rejected, counts, fetched.unusable, population=population)


def split_sample(fetched: Fetched) -> Split:
    spec = fetched.spec
    split = _split_large(fetched, fetched.large) if fetched.large else _split_whole(fetched)
    samples = {"development": split.development}
    samples |= {"holdout": split.holdout} if spec.holdout and not fetched.large else {}
    for title, rows in samples.items():
        if word := split.lacks(rows):
            raise _one_class(title, word, int(rows.sum()))
    if spec.rejects and not (split.development & split.rejected).any():
        raise DataError(
            "Every reject falls in the holdout. Move its start, or remove [rejects] from the spec."
        )
    return split


def _one_class(title: str, lacking: str, rows: int) -> DataError:
    return DataError(
        f"The {title} sample has no {lacking} among its {rows:,} rows. "
        "Check the weights and the holdout, or use more data."
    )


def _split_whole(fetched: Fetched) -> Split:
    spec, bad = fetched.spec, fetched.bad
    accepted = fetched.columns.get(spec.rejects.accepted or "") if spec.rejects else None
    rejected = rejected_among(spec, bad, fetched.unnamed, accepted)
    known, unknown = ~np.isnan(bad), np.isnan(bad) & ~rejected
    _report_gaps(spec, int(unknown.sum()), len(bad))
    weights = _weights(fetched, rejected)
    counts = _taken_as_counts(fetched, weights)

    used, share = weights > 0, spec.sample.goods_share or 1.0
    parts = (content(_without_date(name, fetched)) for name in sorted(fetched.columns))
    random = share < 1 or (spec.holdout and not spec.holdout.column)
    keys = row_keys(chain([bad, weights], parts) if random else [], spec.sample.seed)
    if share < 1:
        chosen = pick(keys, used & (bad == 0), share)
        used &= bad != 0
        used[chosen] = True
    held = held_out(spec.holdout, fetched.columns, bad, used, keys) if spec.holdout else np.zeros_like(used)
    waterfall = Waterfall(
        excluded=fetched.excluded,
        indeterminate=int((unknown & fetched.unnamed).sum()),
        no_outcome=int((unknown & ~fetched.unnamed).sum()),
        rejects=int(rejected.sum()),
        zero_weight=int((known & (weights == 0)).sum()),
        unsampled_goods=int((known & (weights > 0) & ~used).sum()),
        holdout=int((known & used & held).sum()),
        development=int((known & used & ~held).sum()),
    )
    factors = _corrections(fetched, weights * used, 1 / share)
    span = time_span(spec.holdout, fetched.columns, holdout := used & held & known)
    return Split(used & ~held, holdout, rejected, bad, weights, counts, factors, waterfall, span)


def _split_large(fetched: Fetched, large: Large) -> Split:
    """The sample is weighted back to the exact total of each segment's goods, bads and rejects."""
    spec, bad, census, drawn = fetched.spec, fetched.bad, large.census, large.drawn
    steps, rejected = census.waterfall, np.isnan(bad)
    _report_gaps(spec, steps.indeterminate + steps.no_outcome, steps.rows - sum(steps.excluded.values()))
    _report_weightless(spec, census.weightless_rejects)
    counts = _taken_as_counts(fetched, drawn.weights)
    # The sample has settled the types of the columns that the segments' conditions read.
    rows, held = drawn.rows.with_first_true(SEGMENT, fetched.checked), np.zeros_like(rejected)
    span = None
    if spec.holdout:
        rows, held, span = with_holdout(rows, spec.holdout, drawn, fetched.columns)
    strata = count_strata(rows, spec, census.strata) if spec.holdout or spec.segments else census.strata
    own = segment_places(fetched) * len(Role) + drawn.strata % len(Role) + held * Role.HELD_GOOD
    weights = drawn.weights / drawn.chances
    weights *= strata.weights[own] / sums(own, weights)[own]
    steps = steps.replace(
        development=strata.rows_of(Role.GOOD, Role.BAD), holdout=strata.rows_of(Role.HELD_GOOD, Role.HELD_BAD)
    )
    # The holdout is only counted, so the sample need have none of its rows.
    for word, role in (("goods", Role.HELD_GOOD), ("bads", Role.HELD_BAD)) if spec.holdout else ():
        if not strata.rows_of(role):
            raise _one_class("holdout", word, steps.holdout)
    inform(
        f"Counting all {steps.development:,} development rows, and fitting to a sample of "
        f"{(~held & ~rejected).sum():,} that has {(~held & (bad == 1)).sum():,} bads."
    )
    factors = _corrections(fetched, weights, 1)
    population = Population(rows, bool(spec.weight), fetched.types, fetched.percentages, factors)
    return Split(~held, held & ~rejected, rejected, bad, weights, counts, factors, steps, span, population)


def segment_places(fetched: Fetched) -> NDArray[np.integer]:
    """The position of each row's segment."""
    evaluator = fetched.checked.evaluator(fetched.columns)
    return first_true([evaluator.truth(each).true for each in fetched.checked.conditions], len(fetched.bad))


def _report_gaps(spec: Spec, waiting: int, rows: int) -> None:
    if waiting:
        state = "is empty" if spec.good_value is None else "is neither good nor bad"
        inform(f"Leaving out {waiting:,} of {rows:,} rows, where the column {spec.target!r} {state}.")


def _report_weightless(spec: Spec, rejects: int) -> None:
    if rejects:
        inform(f"{rejects:,} rejects have no {spec.weight}, so each counts as one applicant.")


def _taken_as_counts(fetched: Fetched, weights: Floats) -> bool:
    spec = fetched.spec
    counts = spec.sample.weights == "counts" or (
        spec.sample.weights == "auto" and _are_counts(fetched, weights)
    )
    if spec.weight:
        meaning = "counts of identical applicants" if counts else "sampling weights"
        inform(f"Taking the weights in {spec.weight} as {meaning}.")
    return counts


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


def _weights(fetched: Fetched, rejected: Rows) -> Floats:
    """Each row's weight, which is 0 if it has no outcome and is no reject."""
    used, name = rejected | ~np.isnan(fetched.bad), fetched.spec.weight
    if name is None:
        return used.astype(float)
    weights = np.where(used, as_numbers(fetched.columns[name], name), 0)
    _report_weightless(fetched.spec, int(np.isnan(weights[rejected]).sum()))
    return checked_weights(weights, name, needed=~rejected)


def _corrections(fetched: Fetched, weights: Floats, factor: float) -> tuple[float, float]:
    """The factors that weight oversampled bads back, given the `factor` that weights sampled goods back."""
    rules = fetched.spec.sample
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
    if spec.sample.bad_rate is None:
        return None
    if fetched.large:
        census = fetched.large.census
        rows, totals = census.classes, census.strata.weights.reshape(-1, len(Role)).sum(axis=0)
        rate = totals[Role.BAD] / (totals[Role.GOOD] + totals[Role.BAD])
    else:
        weights = as_numbers(fetched.columns[spec.weight], spec.weight) if spec.weight else np.ones(len(bad))
        rows = int((bad == 0).sum()), int((bad == 1).sum())
        rate = weights[bad == 1].sum() / weights[~np.isnan(bad)].sum()
    goods_factor, bads_factor = _class_factors(rate, spec.sample.bad_rate)
    return Oversampling(
        goods=rows[0],
        bads=rows[1],
        goods_factor=float(f"{goods_factor:.9g}"),
        bads_factor=float(f"{bads_factor:.9g}"),
    )
