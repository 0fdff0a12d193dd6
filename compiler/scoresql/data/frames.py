"""A pandas, Polars or Arrow table. Only the columns that a task uses are converted."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import pyarrow as pa

from scoresql.codegen.writer import Sql
from scoresql.data.conversions import Conversion, LabelToNumber
from scoresql.data.dataset import Dataset, Need, Needs
from scoresql.data.engine import Engine
from scoresql.errors import DataError
from scoresql.support.columns import Column, value_type
from scoresql.support.kinds import ColumnType, Kind

IN_MEMORY = "the data"


def open_frame(engine: Engine, data: Any, title: str = IN_MEMORY) -> Dataset:
    # Imported here, so that scoring a file does not wait for it.
    import pandas as pd

    if isinstance(data, pd.DataFrame):
        return Frame(engine, title, data)
    if not hasattr(data, "__arrow_c_stream__") or isinstance(data, pd.Series):
        raise DataError(
            f"Cannot read a {type(data).__name__} as data. Pass a pandas, Polars or Arrow table, "
            "a file's path, or a table's name with db=. For one applicant, use score_one."
        )
    try:
        return Frame(engine, title, pa.table(data))
    except pa.ArrowException as error:
        raise DataError(
            f"A column of {title} has a type that Arrow lacks, such as Int128 ({error}). "
            "Cast it to a 64-bit number or to text."
        ) from error


@dataclass(frozen=True, eq=False)
class Frame(Dataset):
    data: Any
    """An Arrow table or a pandas DataFrame."""

    in_memory: ClassVar[bool] = True

    @cached_property
    def names(self) -> Sequence[str]:
        return tuple(
            map(str, self.data.column_names if isinstance(self.data, pa.Table) else self.data.columns)
        )

    @cached_property
    def _columns(self) -> _Columns:
        return _Columns(self.data, self.names)

    def type_of(self, stored: str) -> ColumnType:
        column = self._columns[stored]
        return ColumnType(_kind(column), str(column.type)[:60])

    def has_more_rows_than(self, count: int) -> bool:
        return len(self.data) > count

    def cells(self, stored: Sequence[str], needs: Needs, most: int | None = None) -> list[Column]:
        return [self._columns[name][:most] for name in stored]

    def rows_sql(self, needs: Needs, stored: Iterable[str]) -> Sql:
        rows = pa.table({self.sql_names[name]: self._columns[name] for name in stored})
        return Sql(self.engine.enter_context(self.engine.embedded.lending(rows)))


def open_labelled(engine: Engine, data: Any, title: str, labels: Mapping[str, Mapping[Any, str]]) -> Dataset:
    """A DataFrame whose numbers have labels. Those replace them where every value has one of its own."""
    numbers = {}
    for name, known in labels.items():
        values = data[name].dropna().unique()
        found = {known[value]: float(value) for value in values if value in known}
        if found and len(found) == len(values):
            data[name], numbers[name] = data[name].map(known), found
    return _Labelled(engine, title, data, numbers)


@dataclass(frozen=True, eq=False)
class _Labelled(Frame):
    numbers: Mapping[str, Mapping[str, float]]
    """For each column that holds labels, the number that was stored for each."""

    def _to_number(self, name: str, need: Need, first: Column) -> Conversion:
        if name in self.numbers:
            return LabelToNumber(self.numbers[name])
        return super()._to_number(name, need, first)


class _Columns(dict[str, Column]):
    """Each column in Arrow, converted when it is first asked for."""

    def __init__(self, data: Any, names: Sequence[str]) -> None:
        self._data, self._positions = data, {name: position for position, name in enumerate(names)}

    def __missing__(self, name: str) -> Column:
        data, position = self._data, self._positions[name]
        column = data.column(position) if isinstance(data, pa.Table) else _arrow(data.iloc[:, position])
        # Arrow has few functions for string views, which Polars gives, or for these other types.
        if pa.types.is_string_view(column.type):
            column = column.cast(pa.large_string())
        elif pa.types.is_dictionary(column.type) and pa.types.is_string_view(column.type.value_type):
            column = column.cast(pa.dictionary(pa.int32(), pa.large_string()))
        elif pa.types.is_null(column.type):
            column = column.cast(pa.float64())
        elif pa.types.is_float16(column.type):
            column = pa.chunked_array([column.to_numpy().astype(str).astype(float)])
        self[name] = column
        return column


def _arrow(series: Any) -> Column:
    import pandas as pd

    if isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.start_time
    try:
        # Plain floats stay as they are, NaN included, which saves a pass and a copy.
        array = pa.array(series, from_pandas=series.dtype not in ("float64", "float32"))
    except (pa.ArrowException, OverflowError):
        # Objects of mixed types: as text, each cell is then judged by what the column should hold.
        array = pa.array([None if pd.isna(cell) is True else _text(cell) for cell in series], pa.string())
    return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])


def _text(cell: object) -> str:
    if isinstance(cell, bool):
        return str(cell).lower()
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _kind(column: Column) -> Kind:
    type = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    tests: dict[Kind, bool] = {
        "text": value_type(column) == "text",
        "boolean": pa.types.is_boolean(type),
        "integer": pa.types.is_integer(type),
        "float32": pa.types.is_float32(type),
        "float": pa.types.is_floating(type),
        "decimal": pa.types.is_decimal(type),
        "date": pa.types.is_date(type),
        "zoned": pa.types.is_timestamp(type) and type.tz,
        "timestamp": pa.types.is_timestamp(type),
    }
    return next((kind for kind, found in tests.items() if found), "other")
