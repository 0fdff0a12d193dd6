"""Taking Arrow columns from a pandas, Polars or Arrow table, converting only those that are needed."""

from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from scoresql.errors import DataError
from scoresql.support.names import match_columns


class Table:
    """A table in memory, whichever library holds it."""

    def __init__(self, data: Any) -> None:
        # Imported here, so that scoring a file does not wait for it.
        import pandas as pd

        if not isinstance(data, pd.DataFrame | pa.Table):
            if not hasattr(data, "__arrow_c_stream__") or isinstance(data, pd.Series):
                raise DataError(
                    f"Cannot read a {type(data).__name__} as data. Pass a pandas, Polars or Arrow table, "
                    "a file's path, or a table's name with db=. For one applicant, use score_one."
                )
            data = pa.table(data)
        self.data = data
        self.names = [
            str(name) for name in (data.columns if isinstance(data, pd.DataFrame) else data.column_names)
        ]

    def columns(self, wanted: Iterable[str], skip_numbers: bool = False) -> dict[str, pa.ChunkedArray]:
        """The wanted columns, under the names asked for. `skip_numbers` spares converting a DataFrame's."""
        position = {name: i for i, name in enumerate(self.names)}
        places = {name: position[own] for name, own in match_columns(wanted, self.names).items()}
        if skip_numbers and not isinstance(self.data, pa.Table):
            kinds = [dtype.kind for dtype in self.data.dtypes]
            places = {name: place for name, place in places.items() if kinds[place] not in "iuf"}
        found = {name: self._column(place) for name, place in places.items()}
        # Polars gives string views, for which Arrow lacks most functions.
        return {
            name: column.cast(pa.large_string()) if pa.types.is_string_view(column.type) else column
            for name, column in found.items()
        }

    def _column(self, position: int) -> pa.ChunkedArray:
        if isinstance(self.data, pa.Table):
            return self.data.column(position)
        import pandas as pd

        series = self.data.iloc[:, position]
        if isinstance(series.dtype, pd.PeriodDtype):
            series = series.dt.start_time
        elif series.dtype == "float16":
            series = series.astype("float32")
        try:
            # Plain floats stay as they are, NaN included, which saves a pass and a copy.
            array = pa.array(series, from_pandas=series.dtype not in ("float64", "float32"))
        except (pa.ArrowException, OverflowError):
            # Objects of mixed types: as text, each cell is then judged by what the column should hold.
            array = pa.array(
                [None if pd.isna(cell) is True else _spelling(cell) for cell in series], pa.string()
            )
        return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])


def _spelling(cell: object) -> str:
    if isinstance(cell, bool):
        return str(cell).lower()
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
