"""Fetching the columns that training needs as numbers, flags or categories, and telling goods from bads."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from scoresql.card import Value
from scoresql.codegen.writer import joined, render
from scoresql.data.classifier import classify
from scoresql.data.dataset import Dataset, Need
from scoresql.data.tables import Table
from scoresql.errors import DataError, OptionError, listing
from scoresql.sample.arrow import read_target
from scoresql.sample.definition import Definition, plain_value
from scoresql.sample.rows import check_sample
from scoresql.sample.sql import target_text
from scoresql.support.cells import MISSING_WORDS, Percent
from scoresql.support.columns import Column, Floats, as_flags
from scoresql.support.kinds import DATE_KINDS
from scoresql.support.progress import inform, step
from scoresql.training.spec import FeatureSpec, Spec


@dataclass(frozen=True)
class Fetched:
    spec: Spec
    """With every column named as the data names it, and the bad value settled."""
    names: list[str]
    """The candidate features, excluded ones too."""
    columns: dict[str, Column]
    """A date, or a column of another type that no feature takes, is all NULL unless the holdout uses it."""
    bad: Floats
    """1 for bad, 0 for good and NaN for no outcome."""
    unnamed: NDArray[np.bool_]
    """The rows whose target is a value that is neither good nor bad, such as that of an open loan."""
    good_values: list[Value]
    goods_share: float
    """The share of the goods that came back from a database."""
    percentages: dict[str, Percent | None]
    """The columns that were written as percentages, and how those were read."""
    strays: dict[str, str]
    """The columns of numbers that have a word in them, with that word and its place."""


def fetch(dataset: Dataset, spec: Spec, only: Sequence[str] = ()) -> Fetched:
    """`only` names the candidate features, if not every column is one."""
    spec = _with_stored_names(dataset, spec)
    definition = Definition(spec.target, spec.bad_value, spec.good_value)
    target, share = str(spec.target), spec.sample.goods_share or 1.0
    others = [name for name in dataset.names if name and name != target]
    names = list(dict.fromkeys(dataset.stored(only).values())) or others
    # A random choice of rows reads their content, and must not shift when a feature is left out.
    random = (spec.holdout and not spec.holdout.column) or (share < 1 and not isinstance(dataset, Table))
    used = [
        name
        for name in others
        if name in spec.roles
        or (name not in spec.exclude and (random or (name in names and spec.feature(name).use is not False)))
    ]
    if isinstance(dataset, Table) and share < 1:
        dataset = _with_fewer_goods(dataset, definition, spec)
    else:
        share = 1.0
    step("Reading the data")
    columns, percentages, strays = _typed_columns(dataset, spec, used)
    outcomes = columns.pop(target)
    bad, bad_value, good_values = _read_target(outcomes, definition)
    spec, unnamed = spec.replace(bad_value=bad_value), _unnamed(outcomes, bad)
    return Fetched(spec, names, columns, bad, unnamed, good_values, share, percentages, strays)


def _with_stored_names(dataset: Dataset, spec: Spec) -> Spec:
    if spec.target is None:
        raise OptionError("No target is named. Give the outcome column with --target (target=).")
    stored = dataset.stored([*spec.roles, *spec.exclude, *(spec.protected or ()), *spec.features])
    # This refuses a name that two columns share.
    dataset.stored(dataset.names)
    features = {stored[name]: rules for name, rules in spec.features.items()}
    if len(features) < len(spec.features):
        raise OptionError("The spec has two sections for one feature, spelt differently. Remove one.")
    holdout, rejects = spec.holdout, spec.rejects
    spec = spec.replace(
        target=stored[spec.target],
        weight=stored.get(spec.weight or ""),
        exclude=list(dict.fromkeys(stored[name] for name in spec.exclude)),
        protected=spec.protected and [stored[name] for name in spec.protected],
        holdout=holdout and holdout.replace(column=stored.get(holdout.column or "")),
        rejects=rejects and rejects.replace(accepted=stored.get(rejects.accepted or "")),
        features=features,
    )
    if spec.weight == spec.target:
        raise OptionError(f"{spec.target!r} cannot be both the target and the weight. Name another weight.")
    for name, rules in features.items():
        if rules.use and (name in spec.roles or name in spec.exclude):
            raise OptionError(
                f"The spec forces {name!r} in, but it is {spec.roles.get(name, 'excluded')}. Do only one."
            )
    return spec


def _typed_columns(
    dataset: Dataset, spec: Spec, used: list[str]
) -> tuple[dict[str, Column], dict[str, Percent | None], dict[str, str]]:
    """The target and the `used` columns, and the `percentages` and `strays` among them."""
    time, kinds = spec.holdout and spec.holdout.column, {name: dataset.type_of(name).kind for name in used}
    read = [name for name in used if name in spec.roles or kinds[name] not in (*DATE_KINDS, "other")]
    read.append(str(spec.target))
    columns = dict(zip(read, dataset.cells(read, dict.fromkeys(read, "stored")), strict=True))
    texts = [name for name in used if kinds[name] == "text"]
    contents = {name: "number" if name == spec.weight else _declared(spec.feature(name)) for name in texts}
    verdicts = classify({name: columns[name] for name in texts if not contents[name]})
    contents |= {name: verdict.content for name, verdict in verdicts.items()}
    columns |= {name: each.categories for name, each in verdicts.items() if each.categories is not None}
    strays = {
        name: dataset.place(name, verdict.stray)
        for name, verdict in verdicts.items()
        if verdict.stray and spec.feature(name).use is None and not spec.feature(name).type
    }

    needs: dict[str, Need] = {name: "number" for name in texts if contents[name] == "number"}
    for name in needs.keys() - spec.roles if isinstance(dataset, Table) else ():
        # A card must be able to score the table that it was trained on.
        dataset.check_readable(name)
    percentages = {n: dataset.percent_unit(n, "number") for n in needs if _has_percentages(columns[n])}
    if time in texts and time not in needs:
        needs[str(time)] = "date"
    columns = dataset.converted(columns, dataset.conversions(needs))
    rows = len(columns[read[-1]])
    for name in used:
        if contents.get(name) == "boolean":
            flags = as_flags(columns[name], name)
            columns[name] = pa.chunked_array([pa.array(flags == 1, mask=flags != flags)])
        elif name != time and (contents.get(name) == "date" or kinds[name] in DATE_KINDS):
            columns[name] = pa.chunked_array([pa.nulls(rows, pa.date32())])
        elif name not in columns or contents.get(name) == "time":
            held = "times of day" if name in columns else dataset.type_of(name).name
            columns[name] = pa.chunked_array([pa.nulls(rows, pa.opaque(pa.null(), held, ""))])
        elif kinds[name] == "decimal" and columns[name].type == pa.string():
            # A decimal too long for Arrow arrives as its digits.
            columns[name] = columns[name].cast(pa.float64())
    return columns, percentages, strays


def _declared(rules: FeatureSpec) -> str | None:
    """What the spec says that a column of text holds."""
    if rules.type == "numeric" or rules.cuts is not None:
        return "number"
    return "text" if any(isinstance(value, str) for group in rules.groups or () for value in group) else None


def _has_percentages(text: Column) -> bool:
    text = text.cast(pa.large_string()) if pa.types.is_dictionary(text.type) else text
    return bool(pc.any(pc.match_substring(text, "%")).as_py())


def _with_fewer_goods(table: Table, definition: Definition, spec: Spec) -> Table:
    target, writer = str(spec.target), table.engine.writer
    relation = table.relation({}, [target])
    outcomes, _ = check_sample(table.engine.database, relation, definition)
    goods, row = [text for text, bad in outcomes.items() if not bad], writer.quoted("scoresql_row")
    if not goods:
        return table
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
    return replace(table, sql=sql)


def _unnamed(column: Column, bad: Floats) -> NDArray[np.bool_]:
    unnamed = np.isnan(bad)
    texts = column.filter(pa.array(unnamed)).cast(pa.string()).fill_null("")
    empty = [text for text in texts.unique().to_pylist() if plain_value(text) in MISSING_WORDS]
    unnamed[np.flatnonzero(unnamed)] = ~pc.is_in(texts, pa.array(empty, pa.string())).to_numpy()
    return unnamed


def _read_target(column: Column, definition: Definition) -> tuple[Floats, Value | list[Value], list[Value]]:
    """Each row's outcome, the bad value or values, and the good ones."""
    target = definition.target
    if not len(column):
        raise DataError("The data has no rows. Check the file or the table.")
    rows, outcomes = read_target(column, definition)
    bads, goods = (sorted(value for value in outcomes if outcomes[value] is side) for side in (True, False))
    if not bads or not goods:
        found = f"only the value {listing(bads or goods)}" if outcomes else "no values"
        raise DataError(f"The target {target!r} has {found}. Training needs both good and bad outcomes.")
    bads = list({plain_value(value): value for value in reversed(bads)}.values())[::-1]
    inform(f"Taking {target} = {listing(bads)} as bad, and {listing(goods)} as good.")
    return rows, bads if len(bads) > 1 else bads[0], goods
