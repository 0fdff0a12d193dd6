"""A workbook's sheet as rows of text, which are then read like any CSV file."""

import datetime
from collections.abc import Iterator, Sequence
from pathlib import Path

from scoresql.errors import DataError, OptionError, listing, suggestion
from scoresql.files.cells import marks_shown
from scoresql.files.options import Mark, ReadOptions

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def sheet_rows(path: Path, read: ReadOptions) -> Iterator[list[object]]:
    rows = _cells(path, read.sheet)
    marks = [read.decimal or _mark(column) for column in zip(*rows, strict=True)]
    return (list(map(_cell_text, row, marks)) for row in rows)


def _mark(column: Sequence[object]) -> Mark:
    """A stored number is spelt as the column's typed ones are, so that it reads back as itself."""
    typed = {cell for cell in column if isinstance(cell, str) and "," in cell}
    return "," if any(marks_shown([cell]) == {","} for cell in typed) else "."


def _cells(path: Path, sheet: str | None) -> Sequence[Sequence[object]]:
    try:
        import python_calamine
    except ImportError as error:
        raise DataError("Excel files need a reader. Install it with: pip install python-calamine") from error
    try:
        with python_calamine.CalamineWorkbook.from_path(path) as book:
            if sheet is not None and sheet not in book.sheet_names:
                raise OptionError(f"{path} has no sheet {sheet!r}. {suggestion(sheet, book.sheet_names)}")
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False)
                for name in ([sheet] if sheet else book.sheet_names)
            }
            filled = {name: each for name, each in sheets.items() if each.height}
            if len(filled) > 1:
                raise DataError(f"{path} has the sheets {listing(filled)}. Choose one with --sheet.")
            return [row for each in filled.values() for row in each.to_python()]
    except python_calamine.CalamineError as error:
        raise DataError(f"Cannot read {path} as a workbook: {error}. Save it again, or as CSV.") from error


def _cell_text(cell: object, mark: Mark) -> object:
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() and abs(cell) < 2**53 else repr(cell).replace(".", mark)
    return cell.isoformat(" ") if isinstance(cell, datetime.datetime) else cell
