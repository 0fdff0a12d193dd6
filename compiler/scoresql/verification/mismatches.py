"""Comparing the rows that SQL gave with those that Python gives."""

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from scoresql.card import Card, Feature
from scoresql.scoring.batch import score_columns
from scoresql.scoring.binned import Binned
from scoresql.support.columns import Column, as_numbers, value_type

PD_TOLERANCE = 1e-9
MOST_SHOWN = 10


@dataclass(frozen=True)
class Mismatch:
    row: str
    feature: str | None
    """The feature at fault; None when no one feature can be blamed."""
    value: Any
    column: str
    python: Any
    sql: Any

    def __str__(self) -> str:
        cause = (
            f", {self.feature} = {'NULL' if self.value is None else repr(self.value)}" if self.feature else ""
        )
        return f"{self.row}{cause}: {self.column} is {self.python!r} in Python but {self.sql!r} in SQL"


@dataclass
class Verification:
    """The outcome of `verify`. It is true when no row differs."""

    fingerprint: str
    dialect: str
    probe_rows: int = 0
    data_rows: int = 0
    differing_rows: int = 0
    mismatches: list[Mismatch] = field(default_factory=list)
    """The first few."""

    @property
    def ok(self) -> bool:
        return not self.differing_rows

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        rows = f"{self.probe_rows:,} probe rows and {self.data_rows:,} data rows"
        subject = f"Card {self.fingerprint} on {self.dialect}"
        if self.ok:
            return f"{subject}: SQL equals Python on all {rows}."
        return "\n  ".join(
            [
                f"{subject}: SQL differs from Python on {self.differing_rows:,} of {rows}.",
                *map(str, self.mismatches),
            ]
        )


def add_mismatches(
    card: Card,
    inputs: Mapping[str, Column],
    from_sql: Mapping[str, Column],
    reasons: int,
    row_name: Callable[[int], str],
    outcome: Verification,
) -> None:
    """Add to `outcome` the rows on which the output columns in `from_sql` are not what Python gives."""
    binned = Binned(card, inputs)
    from_python = score_columns(binned, True, reasons)
    differs = {name: _differs(name, from_python[name], column) for name, column in from_sql.items()}
    wrong = np.logical_or.reduce(list(differs.values()))
    outcome.differing_rows += int(wrong.sum())
    by_points = {f"{feature.name}_points": feature for feature in card.features}
    for row in np.flatnonzero(wrong)[: MOST_SHOWN - len(outcome.mismatches)].tolist():
        names = [name for name in differs if differs[name][row]]
        name = next((name for name in names if name in by_points), names[0])
        feature = by_points.get(name)
        if not by_points.keys() & differs.keys():
            feature = _suspect(binned, wrong, row, {each.feature for each in outcome.mismatches})
        outcome.mismatches.append(
            Mismatch(
                row_name(row),
                feature.name if feature else None,
                _value(feature, binned.values[feature.name], row) if feature else None,
                name,
                from_python[name][row].as_py(),
                from_sql[name][row].as_py(),
            )
        )


def _value(feature: Feature, column: Column, row: int) -> Any:
    value = column[row].as_py()
    return float(value) if feature.type == "number" and isinstance(value, str) else value


def _differs(name: str, python: pa.Array, sql: Column) -> NDArray[np.bool_]:
    expected = pa.chunked_array([python])
    if value_type(expected) == "text":
        same = pc.equal(python, sql.cast(pa.string())).fill_null(False).to_numpy(zero_copy_only=False)
    else:
        ours, theirs = as_numbers(expected, name), as_numbers(sql, name)
        same = np.abs(ours - theirs) <= PD_TOLERANCE if name == "pd" else ours == theirs
    both_null = pc.and_(python.is_null(), sql.is_null()).to_numpy(zero_copy_only=False)
    return np.asarray(~(same | both_null))


def _suspect(
    binned: Binned, wrong: NDArray[np.bool_], row: int, blamed: Container[str | None]
) -> Feature | None:
    """With no points columns to look at: the feature whose value here is always wrong, on the most rows."""
    evidence = {}
    for feature, own, indexes in binned.features():
        column, bins = binned.values[feature.name], np.full(binned.size, -1)
        bins[own] = indexes
        if bins[row] < 0:
            continue
        column = column.cast(pa.large_string()) if value_type(column) == "text" else column
        same = pc.is_in(column, column.slice(row, 1).combine_chunks())
        groups = (bins == bins[row], same.to_numpy(zero_copy_only=False) & (bins >= 0))
        if rows := max(int(alike.sum()) if wrong[alike].all() else 0 for alike in groups):
            # On a few rows many features look guilty, so what the probes found counts first.
            evidence[feature] = (feature.name in blamed, rows)
    leaders = [feature for feature, weight in evidence.items() if weight == max(evidence.values())]
    return leaders[0] if len(leaders) == 1 else None
