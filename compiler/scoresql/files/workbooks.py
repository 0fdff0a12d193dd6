"""A workbook's sheet as rows of text, which are then read like any CSV file."""

import datetime
from collections.abc import Iterator, Sequence
from pathlib import Path

from scoresql.data.options import Mark, ReadOptions
from scoresql.errors import DataError, OptionError, listing, suggestion
from scoresql.files.cells import column_mark, looks_numeric, marks_shown

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


class Sheet:
    def __init__(self, path: Path, read: ReadOptions) -> None:
        self._cells, self._marks = _cells(path, read.sheet), list[Mark]()
        self.has_typed_points = False
        """Whether some text, unlike a stored number, has a point that could part thousands."""
        for column in zip(*self._cells, strict=True):
            typed = set(filter(looks_numeric, {cell for cell in column if isinstance(cell, str)}))
            _check_percentages(column, typed, path)
            self.has_typed_points |= any("." in cell and not marks_shown([cell]) for cell in typed)
            # A stored number is spelt as the column's typed ones are, so that it reads back as itself.
            self._marks.append(read.decimal or column_mark(typed))

    def rows(self) -> Iterator[list[object]]:
        """They can be taken once, and are then let go."""
        cells, self._cells = self._cells, ()
        return (list(map(_cell_text, row, self._marks)) for row in cells)


def _check_percentages(column: Sequence[object], typed: set[str], path: Path) -> None:
    stored = (cell for cell in column if isinstance(cell, float) and 0 < cell < 1)
    text = min((cell for cell in typed if "%" in cell), default=None)
    if text and (number := next(stored, None)):
        raise DataError(
            f"A column of {path} has both the text {text!r} and numbers such as {number:g}, which Excel may "
            f"show as {number:.1%}. Their scales would differ. Make the column all one or the other."
        )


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
            return [row for each in filled.values() for row in each.to_python(preserve_errors=True)]
    except python_calamine.CalamineError as error:
        raise DataError(f"Cannot read {path} as a workbook: {error}. Save it again, or as CSV.") from error


def _cell_text(cell: object, mark: Mark) -> object:
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() and abs(cell) < 2**53 else repr(cell).replace(".", mark)
    # Only an error has a value: the text that Excel shows and would write to CSV, such as #REF!.
    return cell.isoformat(" ") if isinstance(cell, datetime.datetime) else getattr(cell, "value", cell)
