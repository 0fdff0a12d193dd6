"""Telling the user about values that training never met."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from scoresql.card import Card, Feature, Value
from scoresql.card.base import value_text
from scoresql.codegen.relation import Relation
from scoresql.codegen.scores import unseen_sql
from scoresql.scoring.binned import Binned
from scoresql.support.columns import as_numbers, as_text, value_type
from scoresql.support.names import folded
from scoresql.support.progress import warn
from scoresql.warehouse.database import Database

_MOST_VALUES = 5


@dataclass(frozen=True)
class Unseen:
    feature: str
    rows: int
    values: dict[str | None, int]
    """The commonest values as text, None for missing, and the rows of each."""


def unseen_in_columns(binned: Binned) -> list[Unseen]:
    found = []
    for feature, own, bins in binned.features():
        if (rows := bins == feature.unseen_index).any():
            column = binned.values[feature.name].take(np.arange(binned.size)[own][rows])
            is_text = feature.type == "text" or value_type(column) == "text"
            counts = pc.value_counts((as_text if is_text else as_numbers)(column, feature.name))
            top = counts.take(pc.array_sort_indices(counts.field("counts"), "descending")[:_MOST_VALUES])
            values = {_spelling(each["values"]): each["counts"] for each in top.to_pylist()}
            found.append(Unseen(feature.title, int(rows.sum()), values))
    return found


def unseen_in_database(card: Card, database: Database, relation: Relation) -> list[Unseen]:
    found: dict[int, Unseen] = {}
    for row in database.fetch(unseen_sql(card, relation, _MOST_VALUES)).to_pylist():
        position, text, rows, feature_rows = row.values()
        feature = card.features[position]
        values = found.setdefault(position, Unseen(feature.title, int(feature_rows), {})).values
        spelling = _spelling(float(text) if text and feature.type == "number" else text)
        values[spelling] = values.get(spelling, 0) + rows
    return list(found.values())


def _spelling(value: Value | None) -> str | None:
    return None if value is None or value != value else value_text(value)


def warn_of_unseen(card: Card, found: Sequence[Unseen]) -> None:
    if not found:
        return
    features = {feature.title: feature for feature in card.features}
    lines = ["Some values were never met in training. They are counted in n_unseen:"]
    for each in found:
        feature = features[each.feature]
        bin = feature.bins[feature.unseen_index]
        rule = "no score" if bin.points is None else f"{bin.points:g} points"
        if rare := feature.share(bin):
            rule += f"; {rare:.0%} of development rows too, whose values were too rare to list"
        values = [f"{_described(feature, value)} x {rows:,}" for value, rows in each.values.items()]
        if others := each.rows - sum(each.values.values()):
            values.append(f"others x {others:,}")
        lines.append(f"  {feature.title} ({rule}): {', '.join(values)}")
    warn("\n".join(lines))


def _described(feature: Feature, value: str | None) -> str:
    if value is None or feature.type != "text":
        return value or "missing"
    alike = [known for known in feature.value_indexes if folded(str(known)) == folded(value)]
    return f"{value[:60]!r} (a new spelling of {alike[0]!r})" if alike else repr(value[:60])
