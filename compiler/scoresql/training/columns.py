"""Reading stored cells as the numbers, flags, categories and dates that features and expressions need."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scoresql.card import Input
from scoresql.card.expressions.tree import Type
from scoresql.card.record import Dropped, DropReason
from scoresql.data.classifier import Verdict, classify
from scoresql.data.conversions import ToDate
from scoresql.data.dataset import Dataset, Need
from scoresql.data.tables import Table
from scoresql.support.cells import Percent
from scoresql.support.columns import Column, as_flags, as_text, holds_flag_words
from scoresql.support.kinds import DATE_KINDS, NUMBER_KINDS, Kind
from scoresql.training.derived import Checked, Expressions, type_of
from scoresql.training.spec import Spec


class Typed(NamedTuple):
    columns: dict[str, Column]
    checked: Checked
    percentages: dict[str, Percent | None]
    """The columns that were written as percentages, and how those were read."""
    unusable: dict[str, Dropped]
    """The columns of text that seem to hold no categories, such as numbers with a word among them."""


def _stored_type(kind: Kind) -> Type | None:
    if kind in NUMBER_KINDS:
        return "number"
    return "date" if kind in DATE_KINDS else "boolean" if kind == "boolean" else None


def typed_columns(
    dataset: Dataset,
    spec: Spec,
    cells: Mapping[str, Column],
    expressions: Expressions,
    inputs: list[str],
    strays: Mapping[str, str] | None = None,
) -> Typed:
    """`cells` as their types. A column has one type, so what the expressions need of their `inputs` wins.

    `strays` are words that were found in columns of numbers, in rows that `cells` lack.
    """
    kinds, columns = {name: dataset.type_of(name).kind for name in cells}, dict(cells)
    declared = {name: _declared(name, spec) for name in cells}
    texts = [name for name in cells if kinds[name] == "text"]
    verdicts = classify({name: cells[name] for name in texts if not declared[name]})
    verdicts |= {name: Verdict("text", word) for name, word in (strays or {}).items()}
    verdicts |= {name: Verdict(content) for name in texts if (content := declared[name])}
    found = {name: verdicts[name].content if name in texts else _stored_type(kinds[name]) for name in cells}
    checked = expressions.checked(
        {
            name: _possible_types(cells[name], found[name], declared[name], verdicts.get(name))
            for name in inputs
        }
    )
    codes = {name: declared[name] for name in inputs if found[name] == "number" and declared[name]}
    # This takes in the fields of crosses, whose expressions are not yet written.
    flag_words = {name: "boolean" for name in inputs if not declared[name] and holds_flag_words(cells[name])}
    contents, unusable = found | codes | flag_words | checked.inputs, {}
    for name, verdict in verdicts.items():
        if contents[name] != "text":
            continue
        if verdict.categories is not None:
            columns[name] = verdict.categories
        if verdict.stray:
            unusable[name] = DropReason.STRAY_WORD.given(dataset.place(name, verdict.stray))
        elif verdict.content in ("date", "time"):
            unusable[name] = DropReason.DATE.given()

    needs: dict[str, Need] = {name: "number" for name in texts if contents[name] == "number"}
    for name in needs.keys() - spec.roles if isinstance(dataset, Table) else ():
        # A card must be able to score the table that it was trained on.
        dataset.check_readable(name)
    percentages = {n: dataset.percent_unit(n, "number") for n in needs if _has_percentages(columns[n])}
    needs |= {name: Input(type=each) for name, each in checked.inputs.items() if name not in needs}
    if (time := spec.holdout and spec.holdout.column) in texts and contents[str(time)] != "number":
        needs[str(time)] = "date"
    columns = dataset.converted(columns, dataset.conversions(needs))
    # A database casts ISO text to dates by itself, so its conversion leaves them as text.
    dates = [name for name, need in needs.items() if "date" in (need, checked.inputs.get(name))]
    iso = [name for name in dates if type_of(columns[name]) != "date"]
    columns = dataset.converted(columns, {name: ToDate(None) for name in iso})
    for name, column in columns.items():
        if contents[name] == "boolean" and kinds[name] != "boolean":
            flags = as_flags(column, name)
            columns[name] = pa.chunked_array([pa.array(flags == 1, mask=flags != flags)])
        elif contents[name] == "text" and name not in texts:
            columns[name] = as_text(column, name)
        elif contents[name] in ("date", "time") and name in texts and name not in needs:
            columns[name] = unread(len(column), None if contents[name] == "date" else "times of day")
        elif kinds[name] == "decimal" and column.type == pa.string():
            # A decimal too long for Arrow arrives as its digits.
            columns[name] = column.cast(pa.float64())
    return Typed(columns, checked, percentages, unusable)


def unread(rows: int, holds: str | None) -> Column:
    """What stands for a column of dates, or one that `holds` something else that no feature takes."""
    return pa.chunked_array([pa.nulls(rows, pa.opaque(pa.null(), holds, "") if holds else pa.date32())])


def _declared(name: str, spec: Spec) -> Literal["number", "text"] | None:
    """What the spec says that a column holds."""
    for rules in (part.feature(name) for part in spec.parts):
        if name == spec.weight or rules.type == "numeric" or rules.cuts is not None:
            return "number"
        if any(isinstance(value, str) for group in rules.groups or () for value in group):
            return "text"
    return None


def _possible_types(
    cells: Column, found: str | None, declared: Type | None, verdict: Verdict | None
) -> list[Type]:
    """Those that an expression may read a column as, likeliest first. Its conversion checks each cell."""
    if found is None or found == "date":
        return [] if found is None else ["date", "text"] if verdict else ["date"]
    if found == "boolean":
        return ["boolean"]
    if not declared and holds_flag_words(cells):
        return ["boolean", "text"]
    if declared:
        return [declared]
    flags = as_flags(cells, "")
    types: list[Type] = ["number", "date", "text"] if found == "number" else ["text", "date"]
    types += ["number"] if verdict and verdict.stray else []
    return [*types, "boolean"] if np.isin(flags[flags == flags], (0, 1)).all() else types


def _has_percentages(text: Column) -> bool:
    text = text.cast(pa.large_string()) if pa.types.is_dictionary(text.type) else text
    return bool(pc.any(pc.match_substring(text, "%")).as_py())
