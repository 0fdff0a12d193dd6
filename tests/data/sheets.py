"""Workbooks for tests."""

import openpyxl


def saved_workbook(folder, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path := folder / "loans.xlsx")
    return path
