"""Fetching the rows and columns that training needs, and telling goods from bads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from scoresql.card import Value
from scoresql.card.expressions.scope import ANY_TYPE
from scoresql.card.expressions.tree import Expression, Type
from scoresql.card.record import Dropped
from scoresql.codegen.writer import joined, render
from scoresql.data.dataset import Dataset
from scoresql.data.tables import Table
from scoresql.errors import DataError, OptionError, listing, rows_text
from scoresql.sample.arrow import read_target
from scoresql.sample.definition import Definition, plain_value
from scoresql.sample.rows import check_sample
from scoresql.sample.sql import target_text
from scoresql.support.cells import MISSING_WORDS, Percent
from scoresql.support.columns import Column, Floats
from scoresql.support.kinds import DATE_KINDS
from scoresql.support.progress import inform, step
from scoresql.training.columns import typed_columns, unread
from scoresql.training.derived import Checked, Expressions, type_of
from scoresql.training.names import stored_names, with_stored_names
from scoresql.training.spec import Spec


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
    goods_share: float
    """The share of the goods that came back from a database."""
    unfetched_goods: int
    percentages: dict[str, Percent | None]
    unusable: dict[str, Dropped]
    """Both are as in `Typed`."""


def rows_of(columns: Mapping[str, Column], rows: NDArray[np.bool_]) -> dict[str, Column]:
    if rows.all():
        return dict(columns)
    mask = pa.array(rows)
    return {name: column.filter(mask) for name, column in columns.items()}


def fetch(dataset: Dataset, spec: Spec, only: Sequence[str] = ()) -> Fetched:
    """`only` names the candidate features, if not every column is one."""
    spec = with_stored_names(dataset, spec)
    definition, target = Definition(spec.target, spec.bad_value, spec.good_value), str(spec.target)
    every = [name for name in dataset.names if name]
    others = [name for name in every if name != target]
    names = list(dict.fromkeys(stored_names(dataset, spec, only).values()))
    names = names or [*others, *spec.derived, *spec.crosses]
    expressions, exclusions = _expressions(spec), _exclusions(spec)
    inputs, exclusion_inputs = _inputs(dataset, spec, expressions, exclusions)
    # Exclusions are counted in memory, so they need every row.
    in_database = isinstance(dataset, Table) and dataset.engine.database.hashes_rows and not exclusions
    share = (in_database and spec.sample.goods_share) or 1.0
    used = _used(others, names, spec, share)
    goods = 0
    if isinstance(dataset, Table) and share < 1:
        dataset, goods = _with_fewer_goods(dataset, definition, spec)
    step("Reading the data")
    kinds = {name: dataset.type_of(name).kind for name in used}
    read = [name for name in used if name in spec.roles or kinds[name] not in (*DATE_KINDS, "other")]
    read = list(dict.fromkeys([*read, *inputs]))
    wanted = list(dict.fromkeys([*read, *chain(*exclusion_inputs), target]))
    cells = dict(zip(wanted, dataset.cells(wanted, dict.fromkeys(wanted, "stored")), strict=True))
    if not len(cells[target]):
        raise DataError("The data has no rows. Check the file or the table.")
    excluded, excluding = {}, dict[str, Type]()
    for name, exclusion, reads in zip(spec.exclusions, exclusions, exclusion_inputs, strict=True):
        cells, excluded[name], read_as = _without(dataset, cells, exclusion, reads)
        excluding |= read_as

    typed = typed_columns(dataset, spec, {name: cells[name] for name in read}, expressions, inputs)
    bad, bad_value, good_values = _read_target(cells[target], definition)
    columns = typed.columns | {
        name: unread(len(bad), None if kinds[name] in DATE_KINDS else dataset.type_of(name).name)
        for name in used
        if name not in read
    }
    # How an unread column is stored is left out, or a CSV file would give another record than a table does.
    types = {name: type_of(columns[name]) if name in columns else None for name in every}
    types |= dict.fromkeys(typed.unusable.keys() - inputs)
    types |= {name: type for name, type in excluding.items() if not types[name]}
    return Fetched(
        spec=spec.replace(bad_value=bad_value),
        names=names,
        columns=columns,
        types=types,
        checked=typed.checked,
        excluded=excluded,
        bad=bad,
        unnamed=_unnamed(cells[target], bad),
        good_values=good_values,
        goods_share=share,
        unfetched_goods=goods and goods - int((bad == 0).sum()),
        percentages=typed.percentages,
        unusable=typed.unusable,
    )


def _used(columns: list[str], wanted: list[str], spec: Spec, fetched_share: float) -> list[str]:
    """The columns that have a role, or are candidates in some segment or in the single card."""
    # A random choice of rows reads their content, and must not shift when a feature is left out.
    random = (spec.holdout and not spec.holdout.column) or (spec.sample.goods_share or 1) < fetched_share

    def is_candidate(name: str, part: Spec) -> bool:
        return not part.left_out(name) and (
            random or (name in wanted and part.feature(name).use is not False)
        )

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
        raise DataError(
            f"No row is left after {exclusion.conditions[0].title}, which takes {rows_text(len(taken))}. "
            "An exclusion's condition says which rows to leave out, so check that it is not the reverse."
        )
    return rows_of(cells, ~taken), int(taken.sum()), typed.checked.inputs


def _with_fewer_goods(table: Table, definition: Definition, spec: Spec) -> tuple[Table, int]:
    """The table with a share of its goods, and the goods that it had."""
    target, writer = str(spec.target), table.engine.writer
    relation = table.relation({}, [target])
    outcomes, rows = check_sample(table.engine.database, relation, definition)
    goods, row = [text for text, bad in outcomes.items() if not bad], writer.quoted("scoresql_row")
    if not goods:
        return table, 0
    sql = render(
        "fewer_goods",
        table=table.sql,
        spelling=target_text(relation, target),
        row=row,
        whole_row=writer.row_text(row),
        column=writer.quoted(target),
        goods=joined(map(writer.text, goods)),
        share=writer.number(spec.sample.goods_share or 1),
        seed=writer.text(str(spec.sample.seed)),
    )
    return replace(table, sql=sql), sum(rows[text] for text in goods)


def _unnamed(column: Column, bad: Floats) -> NDArray[np.bool_]:
    unnamed = np.isnan(bad)
    texts = column.filter(pa.array(unnamed)).cast(pa.string()).fill_null("")
    empty = [text for text in texts.unique().to_pylist() if plain_value(text) in MISSING_WORDS]
    unnamed[np.flatnonzero(unnamed)] = ~pc.is_in(texts, pa.array(empty, pa.string())).to_numpy()
    return unnamed


def _read_target(column: Column, definition: Definition) -> tuple[Floats, Value | list[Value], list[Value]]:
    """Each row's outcome, the bad value or values, and the good ones."""
    target = definition.target
    rows, outcomes = read_target(column, definition)
    bads, goods = (sorted(value for value in outcomes if outcomes[value] is side) for side in (True, False))
    if not bads or not goods:
        found = f"only the value {listing(bads or goods)}" if outcomes else "no values"
        raise DataError(f"The target {target!r} has {found}. Training needs both good and bad outcomes.")
    bads = list({plain_value(value): value for value in reversed(bads)}.values())[::-1]
    inform(f"Taking {target} = {listing(bads)} as bad, and {listing(goods)} as good.")
    return rows, bads if len(bads) > 1 else bads[0], goods
