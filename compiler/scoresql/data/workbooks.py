"""A workbook's sheet as rows of text, with each number as the sheet shows it: 13.5% and not 0.135."""

import datetime
import re
import zipfile
from collections.abc import Collection, Sequence
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Any

from scoresql.data.delimited import TextFile, sheet_file
from scoresql.data.engine import Engine
from scoresql.errors import DataError, OptionError, listing, suggestion
from scoresql.support.cells import Mark, NumberFormat, is_number

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_Rows = list[list[Any]]


def workbook_file(engine: Engine, path: Path, title: str) -> TextFile:
    read = engine.read
    try:
        name, (top, left), rows = _sheet(path, title, read.sheet)
        shown = () if read.percent == "fraction" else _percentages(path, title, name, rows)
    except ImportError as error:
        raise DataError(
            "Excel files need readers. Install them with: pip install python-calamine openpyxl xlrd"
        ) from error
    marks: list[Mark] = []
    typed_points = False
    for column in zip(*rows, strict=True):
        typed = set(filter(is_number, {cell for cell in column if isinstance(cell, str)}))
        format = NumberFormat(read.decimal, points_may_group=True).proven_by(typed)
        typed_points |= any("." in cell and format.is_unclear(cell) for cell in typed)
        # A stored number is spelt as the column's typed ones are, so that it reads back as itself.
        marks.append(format.mark or ".")
    texts = (
        [_text(cell, marks[n], (top + number, left + n) in shown) for n, cell in enumerate(row)]
        for number, row in enumerate(rows)
    )
    file = sheet_file(engine, texts, title, typed_points)
    body = range(file.layout.body, len(rows))
    percentages: dict[int, float | None] = {}
    for n in {column - left for row, column in shown if row - top in body}.intersection(range(len(marks))):
        plain = (rows[row][n] for row in body if (top + row, left + n) not in shown)
        percentages[n] = next((cell for cell in plain if type(cell) in (int, float) and cell), None)
    return replace(file, percentages=percentages)


def _sheet(path: Path, title: str, sheet: str | None) -> tuple[str, Sequence[int], _Rows]:
    """The sheet's name, the row and column at which its cells start, and their values."""
    import python_calamine

    try:
        with python_calamine.CalamineWorkbook.from_path(path) as book:
            if sheet is not None and sheet not in book.sheet_names:
                raise OptionError(f"{title} has no sheet {sheet!r}. {suggestion(sheet, book.sheet_names)}")
            names = [sheet] if sheet else book.sheet_names
            sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
            filled = {each.name: each for each in sheets if each.height}
            if len(filled) > 1:
                raise DataError(f"{title} has the sheets {listing(filled)}. Choose one with --sheet.")
            for name, each in filled.items():
                return name, each.start or (0, 0), each.to_python(preserve_errors=True)
    except python_calamine.CalamineError as error:
        raise DataError(f"Cannot read {title} as a workbook: {error}. Save it again, or as CSV.") from error
    raise DataError(f"{title} is empty. It needs a header row and rows of data.")


def _percentages(path: Path, title: str, sheet: str, rows: _Rows) -> Collection[tuple[int, int]]:
    """The row and column of each cell that is formatted as a percentage. The fast reader sees no formats."""
    if not zipfile.is_zipfile(path):
        import xlrd

        with xlrd.open_workbook(path, formatting_info=True, on_demand=True) as book:
            formats = [book.format_map.get(style.format_key) for style in book.xf_list]
            styles = {n for n, each in enumerate(formats) if each and _is_percent(each.format_str)}
            cells = book.sheet_by_name(sheet).get_rows() if styles else ()
            return {(r, c) for r, row in enumerate(cells) for c, x in enumerate(row) if x.xf_index in styles}
    with zipfile.ZipFile(path) as archive:
        parts = {name.lower(): name for name in archive.namelist()}
        if "xl/styles.xml" in parts:
            # Formats 9 and 10 are Excel's own percentages. Most workbooks have none, and need no second read.
            defined = archive.read(parts["xl/styles.xml"]).partition(b"dxfs")[0]
            return _xlsx_percentages(path, sheet) if re.search(b'%|numFmtId="(9|10)"', defined) else ()
        doubtful = "xl/styles.bin" in parts or b'"percentage"' in archive.read(parts.get("content.xml", ""))
    if doubtful and any(isinstance(cell, float) and cell % 1 for row in rows for cell in row):
        raise DataError(
            f"Cannot tell which cells of {title} are shown as percentages. Save it as .xlsx or CSV, or pass "
            "--percent fraction to take 13.5% as the 0.135 that it stores."
        )
    return ()


def _xlsx_percentages(path: Path, sheet: str) -> set[tuple[int, int]]:
    import openpyxl

    with path.open("rb") as file:
        cells = openpyxl.load_workbook(file, read_only=True, data_only=True)[sheet]
        # Some programs write a wrong size for the sheet.
        cells.reset_dimensions()
        return {
            (cell.row - 1, cell.column - 1)
            for row in cells.iter_rows()
            for cell in row
            if cell.value is not None and _is_percent(cell.number_format)
        }


def _is_percent(format: str | None) -> bool:
    """A quoted or escaped sign is mere text, and does not multiply the number by 100."""
    return format is not None and "%" in format and "%" in re.sub(r'"[^"]*"|[\\_*].|\[[^]]*]', "", format)


def _text(cell: object, mark: Mark, percent: bool) -> object:
    if percent and type(cell) in (int, float):
        return f"{Decimal(repr(cell)).scaleb(2):f}%".replace(".", mark)
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() and abs(cell) < 2**53 else repr(cell).replace(".", mark)
    if isinstance(cell, bool):
        return str(cell).lower()
    # Only an error has a value: the text that Excel shows and would write to CSV, such as #REF!.
    return cell.isoformat(" ") if isinstance(cell, datetime.datetime) else getattr(cell, "value", cell)
