"""Fetching the rows and columns that training needs, and telling goods from bads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scoresql.card import Value
from scoresql.card.expressions.scope import ANY_TYPE
from scoresql.card.expressions.tree import Expression, Type
from scoresql.card.record import Dropped
from scoresql.data.dataset import Dataset, UnreadableCell
from scoresql.errors import DataError, OptionError
from scoresql.sample.arrow import read_target
from scoresql.sample.definition import Definition
from scoresql.support.cells import Percent
from scoresql.support.columns import Column, Floats
from scoresql.support.kinds import DATE_KINDS
from scoresql.support.progress import step
from scoresql.training.columns import typed_columns, unread
from scoresql.training.derived import Checked, Expressions, type_of
from scoresql.training.large.census import SEGMENT, Census, Role, take_census, without
from scoresql.training.large.drawing import Drawn, draw, sample_size
from scoresql.training.large.rows import Rows
from scoresql.training.names import stored_names, with_stored_names
from scoresql.training.spec import Spec
from scoresql.training.target import none_left, settled_values, unnamed_values


@dataclass(frozen=True)
class Fetched:
    spec: Spec
    """With every column named as the data names it, and the bad value settled."""
    names: list[str]
    """The candidate features: columns, excluded ones too, and then derived features and crosses."""
    columns: dict[str, Column]
    """Raw ones, without the excluded rows. A date is all NULL unless the holdout or an expression uses it."""
    types: dict[str, Type | None]
    """That of every column of the data, or None if it was not read."""
    checked: Checked
    """The derived features, and the segments' conditions."""
    excluded: dict[str, int]
    """The rows that each exclusion took."""
    bad: Floats
    """1 for bad, 0 for good and NaN for no outcome."""
    unnamed: NDArray[np.bool_]
    """The rows whose target is a value that is neither good nor bad, such as that of an open loan."""
    good_values: list[Value]
    percentages: dict[str, Percent | None]
    unusable: dict[str, Dropped]
    """Both are as in `Typed`."""
    large: "Large | None" = None
    """What is known of all the rows, if those above are only a sample."""


@dataclass(frozen=True)
class Large:
    census: Census
    drawn: Drawn
    reading: "_Reading"
    strays: Mapping[str, str]

    def with_stray(self, error: UnreadableCell) -> Fetched:
        """The same sample, now that counting has met a word in what seemed to be a column of numbers."""
        if error.column in self.strays or self.reading.dataset.type_of(error.column).kind != "text":
            raise error
        return replace(self, strays={**self.strays, error.column: error.cell}).fetched()

    def fetched(self) -> Fetched:
        census, roles = self.census, self.drawn.strata % len(Role)
        target = _Target(np.where(roles == Role.REJECT, np.nan, roles), census.bad_value, census.good_values)
        fetched = self.reading.typed(self.drawn.cells, target, census.waterfall.excluded, self.strays)
        return replace(fetched, large=self)


class _Target(NamedTuple):
    bad: Floats
    bad_value: Value | list[Value]
    good_values: list[Value]


@dataclass(frozen=True)
class _Reading:
    """Which columns are to be read, and what for."""

    dataset: Dataset
    spec: Spec
    names: list[str]
    used: list[str]
    inputs: list[str]
    exclusions: list[tuple[Expressions, list[str]]]
    """Each with the columns that it reads."""
    excluding: Mapping[str, Type] = field(default_factory=dict)
    """The types that the exclusions read their columns as."""

    @cached_property
    def read(self) -> list[str]:
        kinds = {name: self.dataset.type_of(name).kind for name in self.used}
        read = [
            name for name in kinds if name in self.spec.roles or kinds[name] not in (*DATE_KINDS, "other")
        ]
        return list(dict.fromkeys([*read, *self.inputs]))

    @property
    def wanted(self) -> list[str]:
        excluding = (name for _, inputs in self.exclusions for name in inputs)
        return list(dict.fromkeys([*self.read, *excluding, str(self.spec.target)]))

    def typed(
        self,
        cells: Mapping[str, Column],
        target: _Target,
        excluded: dict[str, int],
        strays: Mapping[str, str],
    ) -> Fetched:
        dataset, spec, read = self.dataset, self.spec, {name: cells[name] for name in self.read}
        typed = typed_columns(dataset, spec, read, _expressions(spec), self.inputs, strays)
        stored = {name: dataset.type_of(name) for name in self.used if name not in read}
        columns = typed.columns | {
            name: unread(len(target.bad), None if each.kind in DATE_KINDS else each.name)
            for name, each in stored.items()
        }
        # How an unread column is stored is left out, or a CSV file would give another record than a table.
        types = {name: type_of(columns[name]) if name in columns else None for name in dataset.names if name}
        types |= dict.fromkeys(typed.unusable.keys() - self.inputs)
        types |= {name: type for name, type in self.excluding.items() if not types[name]}
        return Fetched(
            spec=spec.replace(bad_value=target.bad_value),
            names=self.names,
            columns=columns,
            types=types,
            checked=typed.checked,
            excluded=excluded,
            bad=target.bad,
            unnamed=unnamed_values(cells[str(spec.target)], target.bad),
            good_values=target.good_values,
            percentages=typed.percentages,
            unusable=typed.unusable,
        )


def rows_of(columns: Mapping[str, Column], rows: NDArray[np.bool_]) -> dict[str, Column]:
    if rows.all():
        return dict(columns)
    mask = pa.array(rows)
    return {name: column.filter(mask) for name, column in columns.items()}


def fetch(dataset: Dataset, spec: Spec, only: Sequence[str] = ()) -> Fetched:
    """`only` names the candidate features, if not every column is one."""
    spec = with_stored_names(dataset, spec)
    others = [name for name in dataset.names if name and name != spec.target]
    names = list(dict.fromkeys(stored_names(dataset, spec, only).values()))
    names = names or [*others, *spec.derived, *spec.crosses]
    exclusions = _exclusions(spec)
    inputs, reads = _inputs(dataset, spec, _expressions(spec), exclusions)
    # A random choice of rows reads their content, and must not shift when a feature is left out.
    every, chosen = _used(others, None, spec), _used(others, names, spec)
    reading = _Reading(dataset, spec, names, every, inputs, list(zip(exclusions, reads, strict=True)))
    if size := sample_size(dataset, spec, len({*every, *inputs}) + 1):
        return _sampled(replace(reading, used=chosen), Rows.of(dataset, reading.wanted), size)
    random = (spec.holdout and not spec.holdout.column) or (spec.sample.goods_share or 1) < 1
    return _whole(reading if random else replace(reading, used=chosen))


def _whole(reading: _Reading) -> Fetched:
    step("Reading the data")
    dataset, spec, wanted = reading.dataset, reading.spec, reading.wanted
    target = str(spec.target)
    cells = dict(zip(wanted, dataset.cells(wanted, dict.fromkeys(wanted, "stored")), strict=True))
    if not len(cells[target]):
        raise DataError("The data has no rows. Check the file or the table.")
    excluded = {}
    for name, exclusion in zip(spec.exclusions, reading.exclusions, strict=True):
        cells, excluded[name], types = _without(dataset, cells, *exclusion)
        reading = replace(reading, excluding={**reading.excluding, **types})
    bad, outcomes = read_target(cells[target], Definition(target, spec.bad_value, spec.good_value))
    return reading.typed(cells, _Target(bad, *settled_values(outcomes, target)), excluded, {})


def _sampled(reading: _Reading, rows: Rows, size: int) -> Fetched:
    step("Counting goods and bads")
    spec, excluded = reading.spec, {}
    for name, exclusion in zip(spec.exclusions, reading.exclusions, strict=True):
        rows, excluded[name], types = without(rows, *exclusion)
        reading = replace(reading, excluding={**reading.excluding, **types})
    segments = _expressions(spec)._replace(features=())
    inputs = list(segments.checked(dict.fromkeys(rows.dataset.names, ANY_TYPE)).inputs)
    census = take_census(rows.with_first_true(SEGMENT, rows.checked(spec, segments, inputs)), spec, excluded)
    drawn = draw(census, spec, list(dict.fromkeys([*reading.read, str(spec.target)])), size)
    return Large(census, drawn, reading, {}).fetched()


def _used(columns: list[str], wanted: list[str] | None, spec: Spec) -> list[str]:
    """The columns that have a role, or are candidates in some segment or in the single card.

    Unless some are `wanted`, that includes those that a feature's own settings force out.
    """

    def is_candidate(name: str, part: Spec) -> bool:
        is_wanted = wanted is None or (name in wanted and part.feature(name).use is not False)
        return is_wanted and not part.left_out(name)

    parts = (spec, *spec.parts) if spec.segments else (spec,)
    return [name for name in columns if name in spec.roles or any(is_candidate(name, part) for part in parts)]


def _expressions(spec: Spec) -> Expressions:
    """The derived features and the segments' conditions."""
    conditions = [Expression(s.when, f"the segment {s.name!r}", "boolean") for s in spec.segments if s.when]
    return Expressions(spec.derived, list(spec.derived), conditions)


def _exclusions(spec: Spec) -> list[Expressions]:
    return [
        Expressions(spec.derived, (), [Expression(text, f"the exclusion {name!r}", "boolean")])
        for name, text in spec.exclusions.items()
    ]


def _inputs(
    dataset: Dataset, spec: Spec, expressions: Expressions, exclusions: Sequence[Expressions]
) -> tuple[list[str], list[list[str]]]:
    """The columns that the card's expressions and crosses read, and those that each exclusion reads.

    No cell has been read yet, so a mistake shows at once. Their types are settled later.
    """
    types = dict.fromkeys(dataset.names, ANY_TYPE)
    checked = expressions.checked(types)
    derived = {f"The derived feature {name!r}": node for name, node in checked.scope.derived.items()}
    segments = {f"The segment {s.name!r}": n for s, n in zip(spec.segments, checked.conditions, strict=False)}
    for title, node in (derived | segments).items():
        if not (reads := checked.scope.reads([node]).columns):
            raise OptionError(f"{title} reads no column, so it is the same for every row. Correct it.")
        for name in (each for each in spec.outcome_columns if each in reads and title in segments):
            raise OptionError(
                f"{title} reads {name!r}, which is {spec.roles[name]}, and is not known when an applicant "
                "is scored. Define it by other columns."
            )
    fields = [name for name in chain(*spec.crosses.values()) if name in types]
    return [*checked.inputs, *fields], [list(each.checked(types).inputs) for each in exclusions]


def _without(
    dataset: Dataset, cells: dict[str, Column], exclusion: Expressions, inputs: list[str]
) -> tuple[dict[str, Column], int, dict[str, Type]]:
    """The rows that an exclusion leaves; how many it takes, which no later check sees; its columns' types."""
    typed = typed_columns(dataset, Spec(), {name: cells[name] for name in inputs}, exclusion, inputs)
    # Any column tells the evaluator the number of rows, should the condition read none.
    taken = typed.checked.evaluator(cells | typed.columns).truth(typed.checked.conditions[0]).true
    if taken.all():
        raise none_left(exclusion.conditions[0].title, len(taken))
    return rows_of(cells, ~taken), int(taken.sum()), typed.checked.inputs
