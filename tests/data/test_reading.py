"""Files as people save them give the same result as a clean one, or a message that names the cause."""

import datetime
import gzip

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import scoresql
from scoresql import ReadOptions
from scoresql.data.classifier import classify
from scoresql.data.opening import open_data
from scoresql.errors import DataError, OptionError
from tests.cards import card_of, categories, ranges
from tests.data.sheets import saved_workbook

CARD = card_of(
    ranges("income", [1234.5], [1, 2], missing=3),
    categories("code", {"01": 10, "1": 20, "NA": 30, "é": 40}, missing=50),
)
CLEAN = "id,income,code\n007,1234.5,01\n008,1234.25,1\n009,,NA\n010,-2,é\n011,20000,\n"
SCORES = [12, 21, 33, 41, 52]
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")

VARIANTS = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": SEMICOLONS,
    "european thousands": SEMICOLONS.replace("1234", "1.234").replace("20000", "20.000 €"),
    "spaced thousands": SEMICOLONS.replace("1234", "1\u00a0234"),
    "currency": CLEAN.replace("1234.5", '"$1,234.50"').replace("20000", '"$20,000"').replace("-2", "($2.00)"),
    "percent": CLEAN.replace("1234.5", "1234.5%"),
    "title": "Loan book, March\n\n" + CLEAN,
    "quoted word in a title": '"Acme" loans\n' + CLEAN,
    "quotes within a title": 'Loans, "draft" version\n\n' + CLEAN,
    "title on two lines of one cell": '"Loan\nbook",,\n' + CLEAN,
    "subtitle": "Loan book,,\nApproved,2026-01-01,\n,,\n" + CLEAN,
    "currency in letters": CLEAN.replace("1234.5", "R$ 1234.5").replace("20000", "20000 EUR"),
    "a long cell": CLEAN.replace("008", "8" * 200_000),
    "padded title": "Loan book;;\n;;\n" + SEMICOLONS,
    "excel's hint": "sep=;\n" + SEMICOLONS,
    "empty rows": CLEAN.replace("\n009", "\n\n,,\n   \n009") + ",,\n\n",
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "spaces": CLEAN.replace(",", " , ").replace("007 ", "007"),
    "capitals": CLEAN.replace("id,income,code", "ID,Income,CODE"),
    "quotes": "\n".join(",".join(f'"{cell}"' for cell in line.split(",")) for line in CLEAN.splitlines()),
    "repeated unused column": CLEAN.replace("code\n", "code,x,x\n")
    .replace("\n0", ",,\n0")
    .replace("x,,", "x")
    .strip()
    + ",,",
    **{word: CLEAN.replace("009,,", f"009,{word},") for word in ["NA", "#N/A", "NULL", "NaN", "n/a"]},
}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="loans.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def assert_clean(path, **read):
    """Through the Python scorer and through SQL."""
    result = scoresql.score(CARD, path, keep="id", read=ReadOptions(**read))
    assert (result["score"].tolist(), result["id"][0]) == (SCORES, "007")
    scoresql.write_scores(CARD, path, output=path.parent / "out.parquet", read=ReadOptions(**read))
    assert pq.read_table(path.parent / "out.parquet")["score"].to_pylist() == SCORES


@pytest.mark.parametrize("variant", VARIANTS)
def test_variants(saved, variant):
    assert_clean(saved(VARIANTS[variant]))


def test_gzip(saved):
    assert_clean(saved(gzip.compress(CLEAN.encode()), "loans.csv.gz"))


def test_a_name_that_looks_like_a_pattern(saved):
    saved("id,income,code\n", "it's 1.csv")
    assert_clean(saved(CLEAN, "it's [1].csv"))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "gbk"])
def test_another_encoding_must_be_named(saved, encoding):
    path = saved(CLEAN.encode(encoding))
    with pytest.raises(DataError, match="not UTF-8.*--encoding"):
        scoresql.score(CARD, path)
    assert_clean(path, encoding=encoding)


def test_excel(tmp_path):
    book = openpyxl.Workbook()
    for row in [
        ["Loan book"],
        [],
        ["id", "income", "code"],
        ["007", 1234.5, "01"],
        ["008", 1234.25, 1],
        ["009", None, "NA"],
        ["010", -2, "é"],
        ["011", 20000],
    ]:
        book.active.append(row)
    book.create_sheet("Notes").append(["Checked"])
    book.save(path := tmp_path / "loans.xlsx")
    with pytest.raises(DataError, match="'Sheet', 'Notes'.*--sheet"):
        scoresql.score(CARD, path)
    with pytest.raises(OptionError, match="Did you mean 'Sheet'"):
        scoresql.score(CARD, path, read=ReadOptions(sheet="sheet1"))
    assert_clean(path, sheet="Sheet")


def test_a_row_of_missing_values_counts_where_position_is_the_only_key(saved):
    assert scoresql.score(CARD, saved("income,code\n1,1\n,\n1,1\n"))["score"].tolist() == [21, 53, 21]


def test_a_code_that_pandas_wrote_as_a_float_still_matches(saved):
    assert scoresql.score(CARD, saved("income,code\n1,1.0\n1,\n1,1.5\n"))["score"].tolist() == [21, 51, 1]


def test_padding_that_the_card_tells_apart_is_kept(saved):
    card = card_of(categories("x", {"a": 1, " a": 2}))
    assert scoresql.score(card, saved("id,x\n1,a\n2, a\n"))["score"].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("content", "as_point", "as_comma"),
    [
        ('income,code\n"1,300",1\n', 22, 21),
        ("income;code\n1.300;1\n", 21, 22),
        ("income\tcode\n1.300\t1\n", 21, 22),
        ("income;code\n1,300;1\n", 22, 21),
    ],
)
def test_an_ambiguous_number_names_the_option(saved, content, as_point, as_comma):
    with pytest.raises(DataError, match="decimal mark is unclear.*--decimal"):
        scoresql.score(CARD, saved(content))
    for mark, score in ((".", as_point), (",", as_comma)):
        assert scoresql.score(CARD, saved(content), read=ReadOptions(decimal=mark))["score"].tolist() == [
            score
        ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (CLEAN.replace("-2", "two"), "'income' of .* has 'two' in data row 4, where a number"),
        (CLEAN.replace("-2", "1_2"), "'1_2'"),
        (CLEAN.replace("-2", "1.2.3"), "'1.2.3'"),
        (CLEAN + "1,2,3\n" * 100_000 + "1,two,3\n", "'two' in data row 100,006"),
        (CLEAN + "012,5\n", "Line 7 .* fewer cells"),
        (CLEAN + "012,5,a,b\n", "Line 7 .* more cells"),
        (CLEAN + '012,5,"a\n013,5,a\n', "quote"),
        (CLEAN.replace("id,", "INCOME,").replace("income", "Income"), "could be any of"),
        ((CLEAN + "1,2,3\n" * 100_000).encode() + b"1,2,\xe9\n", "not UTF-8"),
        ((CLEAN + "1,2,a\0\n").encode(), "has NUL characters"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_bad_text_files(saved, content, message):
    with pytest.raises(DataError, match=message):
        scoresql.score(CARD, saved(content))


@pytest.mark.parametrize("name", ["loans.parquet", "loans.xlsx", "loans.csv.gz"])
def test_damaged_binary_files(saved, name):
    with pytest.raises(DataError, match=name):
        scoresql.score(CARD, saved(b"\x1f\x8b not what its name says", name))


def test_parquet_is_converted_to_the_cards_types_and_keeps_its_nan(tmp_path):
    pq.write_table(
        pa.table({"income": [1, float("nan"), 1], "code": [1.0, None, 2.0]}), path := tmp_path / "a.parquet"
    )
    assert scoresql.score(CARD, path)["score"].tolist() == [21, 53, 1]
    assert scoresql.verify(CARD, path).ok


def fetched(path, need=None, **read):
    """The column x as a task needs it or, with no need, as training reads it."""
    with open_data(path, read=ReadOptions(**read)) as dataset:
        if need is None:
            content, stray, _ = classify(dataset.read({"x": "stored"}).needed)["x"]
            if stray:
                return dataset.place("x", stray)
            need = "number" if content == "number" else "stored"
        in_python = dataset.read({"x": need}).needed["x"].to_pylist()
        relation = dataset.relation({"x": need})
        in_sql = dataset.engine.database.fetch(f"SELECT {relation.column('x')} FROM {relation.sql} AS src")
    in_python = [None if value != value else value for value in in_python]
    assert in_python == in_sql[0].to_pylist()
    return in_python


def column(*cells):
    return "n;x\n" + "".join(f"0.5;{cell}\n" for cell in cells)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "NA", "2.5"], [1, None, 2.5]),
        (["5%", "7.5%"], [5, 7.5]),
        (["01", "10"], ["01", "10"]),
        (["yes", "no", "NA"], ["yes", "no", "NA"]),
        (["0", "1", "2", "3+"] * 5, ["0", "1", "2", "3+"] * 5),
    ],
)
def test_types_are_judged_for_training(saved, cells, values):
    assert fetched(saved(column(*cells))) == values


@pytest.mark.parametrize(
    "cells", [[1, 2, 3] * 40_000 + ["oops"], [*range(50), *["oops"] * 50]], ids=["rare", "common"]
)
def test_a_stray_word_never_makes_a_category(saved, cells):
    assert fetched(saved(column(*cells))) == f"'oops' in data row {cells.index('oops') + 1:,}"


@pytest.mark.parametrize(
    "cell",
    [
        "2026-04-23",
        "2026/04/23",
        "20260423",
        "23/04/2026",
        "4/23/2026",
        "23.04.26",
        "23-Apr-2026",
        "23-Apr-26",
        "23APR2026",
        "April 23, 2026",
        "2026-04-23T02:00:00+02:00",
        "4/23/2026 12:00 AM",
    ],
)
def test_dates(saved, cell):
    assert fetched(saved(column(cell, "")), "date") == [datetime.datetime(2026, 4, 23), None]


@pytest.mark.parametrize("cell", ["Apr-2026", "Apr-26", "2026-04", "202604", "April 2026"])
def test_months(saved, cell):
    assert fetched(saved(column(cell)), "date") == [datetime.datetime(2026, 4, 1)]


def test_an_ambiguous_date_names_the_option(saved):
    path = saved(column("03/04/2026"))
    with pytest.raises(DataError, match="--dates dmy"):
        fetched(path, "date")
    assert [fetched(path, "date", dates=order)[0].month for order in ("dmy", "mdy")] == [4, 3]


def test_kept_columns_are_numbers_only_where_nothing_is_lost(saved):
    content = "n,long,income,code\n1,12345678901234567890123,1.5,1\n2,2,2,1\n"
    kept = scoresql.score(CARD, saved(content), keep=["n", "long", "income"]).iloc[:, :3]
    assert kept.equals(
        pd.DataFrame({"n": [1, 2], "long": ["12345678901234567890123", "2"], "income": [1.5, 2]})
    )


@pytest.mark.parametrize(
    "content", ['income,code,x\n"45,000",1,"1,2"\n', "income;code;x\n45.000;1;03.2026\n"]
)
def test_an_unrelated_column_never_settles_the_decimal_mark(saved, content):
    with pytest.raises(DataError, match="--decimal"):
        scoresql.score(CARD, saved(content))
    with pytest.raises(DataError, match="--decimal"):
        fetched(saved(content.replace(",x", ",y").replace(";x", ";y").replace("income", "x")))


@pytest.mark.parametrize("after", ["", "012,1,1\n"])
def test_a_vast_line_is_refused_wherever_it_is(saved, after):
    with pytest.raises(DataError, match="line of over 8 MB|a vast line"):
        scoresql.score(CARD, saved(CLEAN + "1,1,1\n" * 100_000 + f"1,1,{'x' * 20_000_000}\n" + after))


def test_too_many_columns(saved):
    header = ",".join(f"c{n}" for n in range(10_001))
    with pytest.raises(DataError, match="over 10,000 columns"):
        scoresql.score(CARD, saved(f"{header}\n{'1,' * 10_000}1\n"))


def workbook_of(folder, *incomes):
    return saved_workbook(folder, [["income", "code"], *([income, "01"] for income in incomes)])


@pytest.mark.parametrize("decimal", [None, ","])
def test_a_workbooks_stored_numbers_ignore_the_decimal_mark(tmp_path, decimal):
    path = workbook_of(tmp_path, 2.375, "1234,5")
    assert scoresql.score(CARD, path, read=ReadOptions(decimal=decimal))["score"].tolist() == [11, 12]


@pytest.mark.parametrize("cell", ["25/Jan/2026", "25Jan2026:00:00:00", "46047"])
def test_dates_as_other_programs_write_them(saved, cell):
    assert fetched(saved(f"id,x\n1,{cell}\n"), "date") == [datetime.datetime(2026, 1, 25)]


def test_a_short_year_may_come_first(saved):
    path = saved("id,x\n1,26-01-25\n2,26-02-03\n")
    with pytest.raises(DataError, match="order is unclear"):
        fetched(path, "date")
    assert [f"{day:%F}" for day in fetched(path, "date", dates="ymd")] == ["2026-01-25", "2026-02-03"]
    days = fetched(saved("id,x\n1,25-01-26\n2,03-02-26\n"), "date")
    assert [f"{day:%F}" for day in days] == ["2026-01-25", "2026-02-03"]


def test_amounts_in_an_unknown_form_are_no_categories(saved):
    text = "id,x\n" + "".join(f"{n},{n}.5{'-' * (n % 2)}\n" for n in range(100))
    assert fetched(saved(text)) == "'1.5-' in data row 2"


def test_only_its_own_column_shows_the_decimal_mark(saved):
    text = "income\tcode\trate\tfee\n7.700\t1\t4,3\t0,5\n"
    with pytest.raises(DataError, match="'7.700'.*decimal mark is unclear"):
        scoresql.score(CARD, saved(text))
    assert scoresql.score(CARD, saved(text + "0,5\t1\t1\t1\n"))["score"].tolist() == [22, 21]
    with pytest.raises(DataError, match="'7.700'.*decimal mark is unclear"):
        scoresql.score(CARD, saved('income,code,rate\n7.700,1,"4,3"\n'))


def test_a_late_cell_can_show_the_decimal_mark(saved):
    assert fetched(saved("id;x\n" + "1;1.500\n" * 2_000 + "1;2,5\n"), "number")[-2:] == [1500, 2.5]


@pytest.mark.parametrize("types", ["number", None])
def test_an_unclear_point_is_refused_on_any_row(saved, types):
    with pytest.raises(DataError, match="'1.014' in data row 2,001, whose decimal mark is unclear"):
        fetched(saved("id;x\n" + "1;900\n" * 2_000 + "1;1.014\n"), types)


@pytest.mark.parametrize("end", ["Total,22466.75,\n", "Grand total:,1,2\n,,\nSource: ledger,,\n"])
def test_a_last_row_of_totals_is_refused(saved, end):
    with pytest.raises(DataError, match="ends with a row of totals"):
        scoresql.score(CARD, saved(CLEAN + end))


def test_an_applicant_named_total_is_scored(saved):
    assert scoresql.score(CARD, saved(CLEAN.replace("008", "Total")))["score"].tolist() == SCORES
    assert len(scoresql.score(CARD, saved(CLEAN + "Total,5,é\n"))) == 6
    assert len(scoresql.score(CARD, saved("code,income\n1,5\nTotal,5\n"))) == 2


def test_what_is_a_code(saved):
    def last(cells):
        return fetched(saved("id,x\n" + "".join(f"1,{cell}\n" for cell in cells)), None)[-1]

    assert last([*range(1, 200), "0450"]) == 450
    assert last([*range(1001, 1200), "0450"]) == "0450"
    assert last([*range(1, 200), "400012341234567891"]) == "400012341234567891"


def test_a_short_year_is_of_this_century_or_refused(saved):
    assert fetched(saved("id,x\n1,13JAN24\n2,13 Jan 24\n"), "date") == [datetime.datetime(2024, 1, 13)] * 2
    with pytest.raises(DataError, match="'01/24'.*a date"):
        fetched(saved("id,x\n1,01/24\n"), "date")


def test_one_column_beside_an_unnamed_index(saved):
    assert fetched(saved(",x\n0,5\n1,7\n"), "number") == [5, 7]
    assert fetched(saved(",Loans\nid,x\n0,5\n1,7\n"), "number") == [5, 7]


def test_one_column_with_decimal_commas(saved):
    assert fetched(saved("x\n3,5\n20,5\n7\n"), "number") == [3.5, 20.5, 7]


def test_a_point_is_unclear_in_a_workbooks_text_but_not_in_its_numbers(tmp_path):
    def scores(cell):
        return scoresql.score(CARD, workbook_of(tmp_path, cell))["score"].tolist()

    assert scores(7.701) == [11]
    with pytest.raises(DataError, match="decimal mark is unclear"):
        scores("7.701")


def test_a_vast_last_line_is_refused_in_a_gzip_file_too(saved):
    with pytest.raises(DataError, match="line of over 8 MB"):
        scoresql.score(
            CARD, saved(gzip.compress(f"{CLEAN}1,1,{'x' * 20_000_000}\n".encode(), 1), "loans.csv.gz")
        )


def test_a_workbooks_errors_read_as_they_do_in_csv(tmp_path):
    assert scoresql.score(CARD, workbook_of(tmp_path, 1, "#N/A"))["score"].tolist() == [11, 13]
    with pytest.raises(DataError, match="'#DIV/0!' in data row 2, where a number is expected"):
        scoresql.score(CARD, workbook_of(tmp_path, 1, "#DIV/0!"))
