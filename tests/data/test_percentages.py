"""A percentage is read on the card's scale, whether it is text or a workbook's formatted number."""

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlwt

import scoresql
from scoresql import ReadOptions
from scoresql.errors import DataError
from tests.cards import card_of, ranges
from tests.data.sheets import saved_workbook
from tests.training.books import book

PERCENT = card_of(ranges("rate", [8, 14.1, 16], [1, 2, 3, 4], missing=0))
FRACTION = card_of(ranges("rate", [0.08, 0.141, 0.16], [1, 2, 3, 4], missing=0))
TEXTS, FRACTIONS, SCORES = ["7.25%", "0%", "14.1 %", "21%"], [0.0725, 0, 0.141, 0.21], [1, 1, 3, 4]


def formatted(folder, cells, format="0.00%"):
    workbook = openpyxl.Workbook()
    workbook.active["B3"], workbook.active["C3"] = "id", "rate"
    for row, cell in enumerate(cells, 4):
        workbook.active.cell(row, 2, row)
        workbook.active.cell(row, 3, cell).number_format = format
    workbook.save(path := folder / "loans.xlsx")
    return path


def scores(card, data, folder, **read):
    """In Python and in SQL."""
    read = ReadOptions(**read)
    scoresql.write_scores(card, data, output=folder / "out.csv", read=read, replace=True)
    found = scoresql.score(card, data, read=read)["score"].tolist()
    assert pd.read_csv(folder / "out.csv")["score"].tolist() == found
    return found


@pytest.fixture(params=["frame", "csv", "parquet", "typed in a sheet", "formatted", "both in a sheet"])
def percentages(request, tmp_path):
    frame = pd.DataFrame({"Rate": TEXTS})
    if request.param in ("csv", "parquet"):
        getattr(frame, f"to_{request.param}")(path := tmp_path / f"loans.{request.param}")
        return path
    cells = {"typed in a sheet": TEXTS, "formatted": FRACTIONS, "both in a sheet": TEXTS[:2] + FRACTIONS[2:]}
    return formatted(tmp_path, cells[request.param]) if request.param in cells else frame


def test_a_percentage_is_the_number_that_it_shows(percentages, tmp_path):
    assert scores(PERCENT, percentages, tmp_path) == SCORES


def test_a_card_that_recorded_its_unit_reads_every_percentage_so(percentages, tmp_path):
    card = card_of(FRACTION.features[0].replace(percent="fraction"))
    assert scores(card, percentages, tmp_path) == SCORES
    assert scores(FRACTION, percentages, tmp_path, percent="fraction") == SCORES
    assert scores(card, percentages, tmp_path, percent="number") == [4, 1, 4, 4]


def test_a_card_that_may_expect_fractions_asks_of_text_but_takes_stored_fractions(tmp_path):
    text = pd.DataFrame({"rate": TEXTS})
    with pytest.raises(DataError, match="'7.25%' in data row 1, a percentage.*--percent fraction"):
        scoresql.score(FRACTION, text)
    with pytest.raises(DataError, match="'7.25%' in data row 1, a percentage"):
        scoresql.write_scores(FRACTION, text, output=tmp_path / "out.csv")
    assert scores(FRACTION, formatted(tmp_path, FRACTIONS), tmp_path) == SCORES
    with pytest.raises(DataError, match="a percentage"):
        scoresql.score(card_of(ranges("rate", [1.5], [1, 2])), formatted(tmp_path, FRACTIONS))


def test_a_column_that_is_partly_formatted_is_never_read_on_two_scales(tmp_path):
    workbook = openpyxl.load_workbook(path := formatted(tmp_path, FRACTIONS))
    workbook.active["C7"].number_format = "General"
    workbook.save(path)
    assert scores(FRACTION, path, tmp_path) == SCORES
    with pytest.raises(DataError, match="only partly formatted.*0.21"):
        scoresql.score(PERCENT, path)


def test_a_card_trained_on_a_workbook_scores_its_copies_alike(tmp_path):
    plain = book().dropna(subset="debt")[["debt", "bad"]].round(2)
    with pd.ExcelWriter(path := tmp_path / "loans.xlsx", engine="openpyxl") as writer:
        plain.to_excel(writer, index=False)
        for cell in writer.book.active["A"]:
            cell.number_format = "0%"
    card = scoresql.train(path, "bad")
    assert card.fingerprint == scoresql.train(plain, "bad").fingerprint
    shown = plain.assign(debt=plain["debt"].map("{:.0%}".format))
    assert scores(card, path, tmp_path) == scores(card, plain, tmp_path) == scores(card, shown, tmp_path)


def test_one_applicant():
    assert scoresql.score_one(PERCENT, {"rate": "14.1%"})["score"] == 3
    with pytest.raises(DataError, match="a percentage"):
        scoresql.score_one(FRACTION, {"rate": "14.1%"})


@pytest.mark.parametrize("format", ["General", "0.000", '0.0"%"', "0.0\\%"])
def test_other_formats_leave_small_numbers_as_they_are(tmp_path, format):
    path = formatted(tmp_path, FRACTIONS, format)
    assert (scores(FRACTION, path, tmp_path), scores(PERCENT, path, tmp_path)) == (SCORES, [1] * 4)


def test_the_old_excel_format(tmp_path):

    sheet = (workbook := xlwt.Workbook()).add_sheet("Loans")
    sheet.write(1, 1, "rate")
    for row, cell in enumerate(FRACTIONS, 2):
        sheet.write(row, 1, cell, xlwt.easyxf(num_format_str="0.0%"))
    workbook.save(path := tmp_path / "loans.xls")
    assert scores(PERCENT, path, tmp_path) == SCORES


def test_a_card_trained_on_small_percentages_does_not_ask(tmp_path):
    plain = book().assign(debt=lambda d: d["debt"].round(2))
    signed = plain.assign(debt=[None if np.isnan(debt) else f"{debt}%" for debt in plain["debt"]])
    card = scoresql.train(signed, "bad")
    assert card.fingerprint == scoresql.train(plain, "bad").fingerprint and "debt" in card.feature_names
    card.save(tmp_path / "card.json")
    assert scores(scoresql.load(tmp_path / "card.json"), signed, tmp_path) == scores(card, plain, tmp_path)


def test_a_sheet_with_no_formats(tmp_path):
    assert scores(PERCENT, saved_workbook(tmp_path, [["rate"], [0.05], [15]]), tmp_path) == [1, 3]


def test_two_cards_may_read_one_column_in_different_ways(tmp_path):
    (path := tmp_path / "loans.csv").write_text("x,bad\n" + "1,1\n2,0\n3,0\n1,0\n3,1\n3,0\n" * 5)
    cards = [card_of(ranges("x", [2], [0, 10], percent=unit)) for unit in ("number", "fraction")]
    assert scoresql.compare(*cards, path, "bad").performance["auc"].nunique() == 1
