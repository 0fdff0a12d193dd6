import csv
import io
import math
import zipfile

import openpyxl
import pandas as pd
import pytest

import scoresql
from scoresql.errors import CardError, OptionError
from tests.conftest import ROOT
from tests.exchange.applicants import points

TABLE = """feature,bin,points
Base points,,500.5
age,<25,-20
,"[25,35)",5
,>= 35,30
,Missing,-7
,-9,-13
home,"own, with mortgage",14
,rent,-9
,else,1
"""


def table(*labels, name="x"):
    """One feature whose bins give 1, 2, 3... points."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [["feature", "bin", "points"], *([name, b, n] for n, b in enumerate(labels, 1))]
    )
    return text.getvalue()


def test_a_table_scores_as_it_reads(imported):
    card = imported(TABLE)
    rows = pd.DataFrame(
        {"age": [24.9, 25, 35, None, -9], "home": ["own", "with mortgage", "rent", "tent", None]}
    )
    scores = scoresql.score(card, rows)
    assert scores["score"].tolist() == [494.5, 519.5, 521.5, 494.5, 488.5]
    assert scores["n_unseen"].tolist() == [0, 0, 0, 1, 1]
    assert "pd" not in scores


def test_a_stated_scale_gives_pd(imported):
    card = imported(TABLE, scale={"points": 519.5, "odds": 9, "pdo": 20})
    assert scoresql.score_one(card, {"age": 30, "home": "own"})["pd"] == pytest.approx(0.1)
    with pytest.raises(OptionError, match="all of its parts"):
        imported(TABLE, scale={"pdo": 20})


LEFT, RIGHT = [1, 2, 2, 3, 3], [1, 1, 2, 2, 3]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["[-inf,25)", "[25,35)", "[35,inf)"], LEFT),
        (["(-Inf, 25.00)", "[25.00, 35.00)", "[35.00, +Inf)"], LEFT),
        (["(-inf, 25]", "(25, 35]", "(35, inf]"], RIGHT),
        (["]-∞; 25]", "]25; 35]", "]35; +∞["], RIGHT),
        (["<25", "25-35", ">= 35"], LEFT),
        (["≤ 25", "> 25 and ≤ 35", "> 35"], RIGHT),
        (["x < 25", "25 <= x < 35", "35 <= x"], LEFT),
        (["low-<25", "25-<35", "35-high"], LEFT),
        (["low - 25", "25 <- 35", "35 <- high"], RIGHT),
        (["Under 25", "25 to <35", "35+"], LEFT),
        (["25 or less", ">25-35", "over 35"], RIGHT),
        (["< $25", "$25 – $35", "$35 and over"], LEFT),
        (["<25", "[25, 35]", ">35"], [1, 2, 2, 2, 3]),
        (["<=25", "(25, 35)", ">=35"], [1, 1, 2, 3, 3]),
        (["<25", "25", ">25"], [1, 2, 3, 3, 3]),
        (["<25", "[25, 25]", ">25"], [1, 2, 3, 3, 3]),
        ([">=35", "<25", "[25,35)"], [2, 3, 3, 1, 1]),
    ],
)
def test_ranges_as_people_write_them(imported, labels, expected):
    card = imported(table(*labels))
    assert [points(card, "x", value) for value in (24.9, 25, 30, 35, 35.1)] == expected
    assert points(card, "x", None) is None


@pytest.mark.parametrize(
    ("labels", "closed", "expected"),
    [
        (["<=24", "25-34", "35+"], "left", {24: 1, 24.5: 1, 25: 2, 34.5: 2, 35: 3}),
        (["<=24", "25-34", "35+"], "right", {24: 1, 24.5: 2, 34: 2, 34.5: 3}),
        (["<=0.29", "0.30-0.59", ">=0.6"], "left", {0.295: 1, 0.3: 2, 0.6: 3}),
        (["<10", "10-20", "20-30", ">30"], "left", {10: 2, 20: 3, 30: 3, 31: 4}),
        (["<10", "10-20", "20-30", ">30"], "right", {10: 2, 20: 2, 30: 3}),
        (["<=0", "1", "2, 3", ">=4"], "left", {0: 1, 1: 2, 2: 3, 3: 3, 4: 4}),
        (["<-10", "-10--5", "-5-5", ">=5"], "left", {-11: 1, -10: 2, -5: 3, 5: 4}),
    ],
)
def test_closed_settles_what_is_otherwise_refused(imported, labels, closed, expected):
    with pytest.raises(CardError, match="Data row .*--closed left"):
        imported(table(*labels))
    card = imported(table(*labels), closed=closed)
    assert {value: points(card, "x", value) for value in expected} == expected


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["<25", ">=30"], r"Data row 2 \(x: '>=30'\) and data row 1 .* gap between 25 and 30"),
        (["<25", ">25"], "Data row 2 .* gap at 25"),
        (["<=25", ">=25"], "Data row 2 .* overlap"),
        (["<30", "[25,35)", ">=35"], "Data row 2 .* overlap"),
        (["<25", "<25", ">=25"], "overlap"),
        (["[18,25)", ">=25"], "Data row 1 .* below 18 with no points"),
        (["<25", "[25,99]"], "Data row 2 .* above 99 with no points"),
        (["<25", "[35,25)", ">=35"], "Data row 2 .* nothing in it"),
        (["<25", "[25,35", ">=35"], "Data row 2 .* no range"),
        (["<25", "young", ">=25"], "Data row 2 .* no range or number"),
        (["< 25 years", ">= 25 years"], "Data row 1 .* with no unit"),
        (["<1,000", ">=1,000"], "Data row 1 .* decimal mark is unclear"),
        (["<1.000", ">=1.000"], "decimal mark is unclear"),
        (["100,200", "300"], "one number or several"),
        (["a, b", "b"], "Data row 2 .* repeats a value from data row 1"),
        (["a", "missing", "b, Missing"], "Data row 3 .* repeats"),
        (["a", ""], "Data row 2 .* has no bin"),
        (["<1", ">=1", "Special"], "Data row 3 .* does not list its special codes"),
        (["['a' ... 'z']"], "cut short"),
        (["['a' 'b']", "closed"], "Data row 2 .* special: -9"),
    ],
)
def test_a_doubtful_row_is_named(imported, labels, message):
    with pytest.raises(CardError, match=message):
        imported(table(*labels), closed="left")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("feature,bin\nx,a\n", "no points column"),
        ("feature,bin,points\n", "0 features"),
        ("feature,bin,points\n,a,1\n", "Data row 1 names no feature"),
        ("feature,bin,points\nx,a,\n", "has no points"),
        ("feature,bin,points\nx,a,ten\n", "'ten' where a number"),
        ("feature,bin,points\nbase points,,\nx,a,1\n", "Data row 1 has '' where a number"),
        ("feature,bin,points\nx,a,1e300\n", "too large"),
        ("feature,bin,points\nx,a,1\nbase,,1\nintercept,,2\n", "Data row 3 gives the base a second time"),
        ("feature,bin,points,baseline\nx,a,1,1\ny,a,1,\n", "no baseline for 'y'"),
        ("Variable,Bin,Points\nx,['a'],0.0\nx,['b'],3.5\n", "intercept"),
    ],
)
def test_a_faulty_table_is_refused(imported, text, message):
    with pytest.raises(CardError, match=message):
        imported(text)


def test_values_that_the_table_does_not_cover(imported):
    card = imported(table("own", "rent"))
    assert scoresql.score_one(card, {"x": "tent"}) == {"score": None, "n_unseen": 1}
    card = imported(table("own", "rent"), unseen="worst")
    assert scoresql.score_one(card, {"x": "tent"}) == {"score": 1, "n_unseen": 1}
    card = imported(table(">=60", "[18,60)"), unseen="worst")
    assert [points(card, "x", value) for value in (17, 18, None)] == [1, 2, 1]
    card = imported(table("[18,60)", "[60, 99]", "otherwise"))
    assert [points(card, "x", value) for value in (17, 18, 99, 100, None)] == [3, 1, 2, 3, 3]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["a, b", "c; d", "e|f"], {"b": 1, "c": 2, "f": 3}),
        (["car, new; car, used", "it's"], {"car, new": 1, "it's": 2}),
        (['"yes, mine", no', "'18-25'"], {"yes, mine": 1, "no": 1, "18-25": 2}),
        (['no, "a; b"', "c"], {"no": 1, "a; b": 1}),
        (["NA", "Other", "None", "b, missing"], {"NA": 1, "Other": 2, "None": 3, None: 4, "new": None}),
        (["01, 02", "10"], {"01": 1, "1": None, "10": 2}),
        (["1,2", "3"], {1: 1, 2.0: 1, 3: 2, 2.5: None}),
        (["1, -9", "1e-07"], {1: 1, -9: 1, 5: None, 1e-07: 2}),
        (["TRUE", "false"], {True: 1, False: 2}),
        (["<5 or missing", ">=5", "special: -9, -8", "99"], {None: 1, 0: 1, -8: 3, 99: 4, 98: 2}),
        (["<5", ">=5", "N/A"], {None: 3}),
        (["['a b' 'c']", "[\"it's\", 'x, y']"], {"a b": 1, "c": 1, "it's": 2, "x, y": 2}),
        (["[10  9]", "[np.int64(1), np.int64(2), np.int64(3)]"], {9: 1, 3: 2}),
        (["['a']\nCategories (2, object): ['a', 'b']"], {"a": 1, "b": None}),
    ],
)
def test_categories_and_codes(imported, labels, expected):
    card = imported(table(*labels))
    assert {value: points(card, "x", value) for value in expected} == expected


def test_scorecardpy_table(imported):
    text = """,,variable,bin,points
basepoints,0,basepoints,,448.0
age,0,age,-1,4.0
age,1,age,"[-inf,26.0)%,%missing",-28.0
age,2,age,"[26.0,inf)",9.0
phone,3,phone,"yes, registered%,%none",3.0
phone,4,phone,<25,-2.0
"""
    frame = pd.read_csv(io.StringIO(text))[["variable", "bin", "points"]]
    card = imported(text)
    assert card == scoresql.import_card(dict(iter(frame.groupby("variable", sort=False))))
    rows = pd.DataFrame({"age": [None, 26, -1], "phone": ["yes, registered", "<25", "none"]})
    assert scoresql.score(card, rows)["score"].tolist() == [423, 455, 455]


def test_scorecardpys_name_for_the_base_does_not_make_ranges_text(imported):
    assert imported(TABLE.replace("Base points", "basepoints")) == imported(TABLE)


def test_the_manuals_table(imported):
    text = (ROOT / "docs" / "import.md").read_text(encoding="utf-8").split("```csv\n")[1].split("```")[0]
    assert scoresql.score_one(imported(text), {"age": 25, "home": "mortgage"})["score"] == 519


def test_decimal_commas(imported):
    card = imported("Variable;Attribute;Score\nx;< 1.000;1,5\nx;[1.000, 2.500,5);-2,25\nx;>= 2.500,5;0\n")
    assert card.features[0].cuts == (1000, 2500.5)
    assert [bin.points for bin in card.features[0].ranges] == [1.5, -2.25, 0]
    card = imported(table("<1,000", ">=1,000"), read=scoresql.ReadOptions(decimal="."))
    assert card.features[0].cuts == (1000,)


def workbook(rows):
    book = openpyxl.Workbook()
    for row in [["feature", "bin", "points"], *rows]:
        book.active.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


@pytest.mark.parametrize("decimal", [None, ","])
def test_a_stored_number_is_itself_whatever_the_decimal_mark(imported, tmp_path, decimal):
    rows, read = [["x", "<1,5", 1.125], ["x", ">=1,5", 2.375]], scoresql.ReadOptions(decimal=decimal)
    card = imported(workbook(rows), ".xlsx", read=read)
    assert (card.features[0].cuts, [bin.points for bin in card.features[0].ranges]) == (
        (1.5,),
        [1.125, 2.375],
    )
    assert scoresql.import_card(pd.DataFrame(rows, columns=["feature", "bin", "points"]), read=read) == card
    for name in ("again.csv", "again.xlsx"):
        scoresql.export_card(card, tmp_path / name)
        assert scoresql.import_card(tmp_path / name, read=read) == card


def test_stored_numbers_do_not_settle_a_labels_mark(imported):
    with pytest.raises(CardError, match="decimal mark is unclear"):
        imported(workbook([["x", "<1.500", -10.5], ["x", ">=1.500", 20.5]]), ".xlsx")


def test_decimal_commas_in_single_values_and_beside_a_special_row(imported):
    text = "feature;bin;points\nx;<1.500;-10,5\nx;>=1.500;2\nx;Special;0\ny;2,5;1\ny;3;2\n"
    x, y = imported(text, special=[-9]).features
    assert (x.cuts, list(y.value_indexes)) == ((1500,), [2.5, 3])
    listed = imported("feature;bin;points\ny;1,2,3;1,5\ny;4,5;2\n")
    assert list(listed.features[0].value_indexes) == [1, 2, 3, 4, 5]
    with pytest.raises(CardError, match="one number or two"):
        imported("feature;bin;points\ny;2,5;1\ny;3;2\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Variable,Bin,Range,Points\nx,1,<1,40\nx,2,>=1,9\n", "the bin could be in any of 'Bin', 'Range'"),
        (table("0", "2027-01-02", "else"), "is a date"),
        (table("0", "02-Jan", "else"), "is a date"),
        (table("<20k", "20k-40k", "40k-60k", ">60k", "else"), "is no range"),
    ],
)
def test_what_is_more_likely_a_slip_is_refused(imported, text, message):
    with pytest.raises(CardError, match=message):
        imported(text)


def test_a_category_named_like_the_base(imported):
    card = imported("feature,bin,points\nBase score,All,500\nloan,fixed,30\n,offset,45\n,constant,5\n")
    assert (card.base_points, list(card.features[0].value_indexes)) == (500, ["fixed", "offset", "constant"])


def test_a_workbook_with_a_title_merged_names_and_headings(imported):
    book = openpyxl.Workbook()
    rows = [["Application card"], [], ["Characteristic", "Attribute", "Points"], ["Constant", None, 500.5]]
    rows += [["age", "<25", -20], [None, "[25,35)", 5], [None, ">= 35", 30], [None, "Missing", -7]]
    rows += [
        [None, -9, -13],
        [],
        ["home"],
        [None, "own, with mortgage", 14],
        [None, "rent", -9],
        [None, "else", 1],
    ]
    for row in rows:
        book.active.append(row)
    book.active.merge_cells("A5:A9")
    book.save(saved := io.BytesIO())
    assert imported(saved.getvalue(), ".xlsx") == imported(TABLE)


def test_reason_codes_and_baselines(imported):
    card = imported("feature,bin,points,reason code,baseline\nx,a,1,R1,4\n,b,2,,\ny,a,0,R2,1\n,b,0,R3,\n")
    result = scoresql.score_one(card, {"x": "b", "y": "b"}, reasons=2)
    assert (result["reason_1"], result["reason_2"], card.reasons.baseline) == ("R1", "R3", "given")


def test_long_decimals_are_rounded_to_six(imported):
    card = imported(f"feature,bin,points\nx,a,{math.pi}\nx,b,0.30000000000000004\n")
    assert [bin.points for bin in card.features[0].bins] == [3.141593, 0.3, None]


def test_limits(imported):
    with pytest.raises(CardError, match="over 20 MB"):
        imported(b"x" * 20_000_001)
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/sharedStrings.xml", b" " * 20_000_001)
    with pytest.raises(CardError, match="over 20 MB"):
        imported(packed.getvalue(), ".xlsx")
    with pytest.raises(CardError, match="over 100,000 rows"):
        imported("feature,bin,points\n" + "x,a,1\n" * 100_001)
    with pytest.raises(CardError, match="over 1,000 rows"):
        imported(table(*(f"c{n}" for n in range(1001))))
    with pytest.raises(CardError, match="over 10,000 values"):
        imported(table(", ".join(f"c{n}" for n in range(10_001))))
    with pytest.raises(CardError, match="category is too long"):
        imported(table('"\\' * 40_000))
    with pytest.raises(CardError, match="501 features"):
        imported("feature,bin,points\n" + "".join(f"x{n},a,1\n" for n in range(501)))


def test_a_pickle_is_never_opened(imported):
    with pytest.raises(CardError, match="can run code"):
        imported(b"anything", ".pkl")


@pytest.mark.parametrize(("percent", "cuts"), [("number", (7, 30)), ("fraction", (0.07, 0.3))])
def test_cuts_written_as_percentages_need_the_datas_unit(imported, percent, cuts):
    text = "feature,bin,points\nrate,<7%,3\nrate,7-<30%,2\nrate,>=30%,1\n"
    with pytest.raises(CardError, match="--percent number or --percent fraction"):
        imported(text)
    (feature,) = imported(text, read=scoresql.ReadOptions(percent=percent)).features
    assert (feature.cuts, feature.percent) == (cuts, percent)
