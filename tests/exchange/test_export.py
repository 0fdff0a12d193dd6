import csv

import openpyxl
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

import scoresql
from scoresql.card import Bin
from scoresql.errors import CardError, OutputError
from scoresql.exchange.labels import Label, quoted, read_label
from tests.cards import AWKWARD_TEXT, LOANS, card_of, cards, categories, ranges
from tests.exchange.applicants import applicants

TEXTS = [
    *[
        "=1+1",
        "@x",
        "-a",
        "missing",
        "Missing value",
        "else",
        "special",
        "special: 1",
        "true",
        "<25",
        "[1, 2)",
    ],
    *["1-2", "a|b", "a; b", "'", '"', "x or missing", "over 5", "['a']", "%,%", "low", "low to high", "..."],
    *["_x0041_", "base points", "<b>&amp;", "\u2028", *AWKWARD_TEXT],
]


def scores_something(card):
    return all(any(bin.points is not None for bin in feature.live_bins) for feature in card.features)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".pmml"])
@settings(max_examples=25)
@given(card=cards(texts=TEXTS))
def test_export_then_import_gives_the_same_scores(tmp_path, suffix, card):
    assume(scores_something(card))
    scoresql.export_card(card, path := tmp_path / f"card{suffix}", replace=True)
    again = scoresql.import_card(path)
    for row in applicants(card):
        before, after = (scoresql.score_one(each, row, points=True) for each in (card, again))
        del after["n_unseen"]
        assert after == {name: before[name] for name in after}
        # Codes with equal gaps may swap places, as the bins' order settles ties.
        before, after = (scoresql.score_one(each, row, reasons=20) for each in (card, again))
        assert {after[f"reason_{n}"] for n in range(1, 21)} == {before[f"reason_{n}"] for n in range(1, 21)}
    assert again.scale == card.scale


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".pmml"])
def test_every_awkward_text_survives(tmp_path, suffix):
    alone = categories("=alone", {text: n for n, text in enumerate(TEXTS)})
    card = card_of(alone, categories("base points", {tuple(TEXTS): 1}), categories("scale", {"a": 1}))
    scoresql.export_card(card, path := tmp_path / f"card{suffix}")
    assert scoresql.import_card(path).fingerprint == card.fingerprint


@pytest.mark.parametrize("suffix", [".csv", ".pmml"])
def test_an_ordinary_card_keeps_its_fingerprint(tmp_path, suffix):
    scoresql.export_card(LOANS, path := tmp_path / f"card{suffix}")
    assert scoresql.import_card(path).fingerprint == LOANS.fingerprint


@settings(max_examples=500)
@given(st.lists(st.sampled_from(TEXTS) | st.text(), min_size=1, max_size=4), st.booleans())
def test_any_list_of_categories_reads_back(texts, special):
    label = read_label("special: " * special + ", ".join(map(quoted, texts)), "x")
    assert label == Label(words=label.words, special=special)
    assert [word.text for word in label.words] == texts


def test_a_bin_too_long_for_one_cell(tmp_path):
    card = card_of(categories("borough", {tuple(f"borough number {n}" for n in range(9_000)): 5}))
    scoresql.export_card(card, path := tmp_path / "card.xlsx")
    assert (
        scoresql.import_card(path).features[0].value_indexes.keys() == card.features[0].value_indexes.keys()
    )


def test_formulas_stay_text(tmp_path):
    card = card_of(categories("=A1", {"=1+1": 1, "+B2": -2, "@x": 3}, reason="=cmd"))
    scoresql.export_card(card, tmp_path / "card.xlsx")
    cells = [
        cell for row in openpyxl.load_workbook(tmp_path / "card.xlsx").active.iter_rows() for cell in row
    ]
    assert {cell.data_type for cell in cells if "=" in str(cell.value)} == {"s"}
    assert -2 in [cell.value for cell in cells]
    scoresql.export_card(card, tmp_path / "card.csv")
    with (tmp_path / "card.csv").open(encoding="utf-8-sig") as file:
        assert [cell for row in csv.reader(file) for cell in row if cell.startswith(tuple("=+-@"))] == ["-2"]


def test_a_table_with_no_base_points_is_not_taken_for_whole(imported):
    with pytest.raises(CardError, match="no base points row"):
        imported(LOANS.table().to_csv())


def test_a_refused_export_leaves_the_earlier_file(tmp_path):
    scoresql.export_card(LOANS, path := tmp_path / "card.pmml")
    earlier = path.read_text()
    with pytest.raises(OutputError, match="already exists"):
        scoresql.export_card(LOANS, path)
    with pytest.raises(OutputError, match="control character"):
        scoresql.export_card(card_of(categories("x", {"a\x01": 1})), path, replace=True)
    with pytest.raises(OutputError, match="End its name"):
        scoresql.export_card(LOANS, tmp_path / "card.txt")
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("card.pmml", earlier)]


@settings(max_examples=30)
@given(card=cards(texts=TEXTS))
def test_jpmml_scores_as_we_do(jpmml, tmp_path, card):
    assume(scores_something(card))
    scoresql.export_card(card, path := tmp_path / "card.pmml", replace=True)
    rows = applicants(card)
    for row, theirs in zip(rows, jpmml(path, rows), strict=True):
        ours = scoresql.score_one(card, row)
        assert (theirs is None) == (ours["score"] is None)
        for name in {"score", "pd", "band"} & ours.keys() if theirs else ():
            assert theirs[name + "_" * (name in card.feature_names)] == pytest.approx(ours[name], abs=1e-9)


def test_jpmml_gives_our_reasons_and_takes_nan_for_missing(jpmml, tmp_path):
    scoresql.export_card(LOANS, path := tmp_path / "card.pmml")
    rows = [*applicants(LOANS), {"age": float("nan"), "ratio": float("inf"), "home": "own"}]
    for row, theirs in zip(rows, jpmml(path, rows), strict=True):
        ours = scoresql.score_one(LOANS, row, reasons=4)
        del ours["n_unseen"]
        assert {name: theirs[name] for name in ours} == pytest.approx(ours)


def loosely(card):
    """The card as training would leave it, with text matched in any spelling."""
    return card.replace(
        features=[f.replace(match="normalised") if f.type == "text" else f for f in card.features]
    )


def respelt(card):
    """Applicants, and each again with its text in other spellings."""
    changes = [str, str.upper, str.swapcase, " {}\u00a0".format, "{}\t".format, lambda text: text.lstrip("0")]
    rows = [
        {name: change(cell) if isinstance(cell, str) else cell for name, cell in row.items()}
        for row in applicants(card)
        for change in changes
    ]
    texts = [feature.name for feature in card.features if feature.type == "text"]
    rows += [rows[0] | dict.fromkeys(texts, text) for text in ("", " ", "Null", "\\N", "n/a", "true", "0")]
    return list({repr(row): row for row in rows}.values())


SPELT = loosely(
    card_of(
        categories("home", {"RENT": 1, ("Own", "École", "a\r\nb"): 2, "01": 4, "unlisted": 8}, missing=16),
        categories("grade", {"a": 100, "A": 200, "b ": 300, "": 400}, unseen=500),
        categories("phone", {"Y": 1000, "N": 2000}, missing=3000, unseen=None),
        ranges("rate", [1.5], [0, 10_000], percent="number"),
        ranges("ratio", [0.5], [0, 7], percent="fraction"),
    )
)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".pmml"])
@settings(max_examples=15)
@given(card=cards(texts=TEXTS).map(loosely))
@example(card=SPELT)
def test_export_then_import_keeps_the_scores_of_every_spelling(tmp_path, suffix, card):
    assume(scores_something(card))
    scoresql.export_card(card, path := tmp_path / f"card{suffix}", replace=True)
    again = scoresql.import_card(path)
    assert [(f.match, f.percent) for f in again.features] == [(f.match, f.percent) for f in card.features]
    for row in respelt(card):
        assert scoresql.score_one(again, row)["score"] == scoresql.score_one(card, row)["score"]


@settings(max_examples=15)
@given(card=cards(texts=TEXTS).map(loosely))
@example(card=SPELT)
def test_jpmml_matches_the_same_spellings(jpmml, tmp_path, card):
    assume(scores_something(card))
    scoresql.export_card(card, path := tmp_path / "card.pmml", replace=True)
    rows, name = respelt(card), "score" + "_" * ("score" in card.feature_names)
    ours = [scoresql.score_one(card, row)["score"] for row in rows]
    assert [theirs and theirs[name] for theirs in jpmml(path, rows)] == pytest.approx(ours, abs=1e-9)


@pytest.mark.parametrize("edit", [(">rent<", ">let<"), (">Q<", ">-<"), ('value="RENT"', 'value="LET"')])
def test_edited_spellings_are_not_passed_over(imported, tmp_path, edit):
    scoresql.export_card(SPELT, path := tmp_path / "spelt.pmml")
    with pytest.raises(CardError, match="spellings of 'home'"):
        imported(path.read_text("utf-8").replace(*edit), ".pmml")


def test_another_tools_table_is_matched_exactly(imported):
    card = imported("feature,bin,points\nhome,RENT,1\nhome,else,2\n")
    assert scoresql.score_one(card, {"home": "Rent"})["score"] == 2


def with_other(feature, points, unseen_reason="not recognised"):
    *bins, unseen = feature.bins
    return feature.replace(
        bins=[*bins, Bin(kind="other", points=points), unseen.replace(reason=unseen_reason)]
    )


WITH_OTHER = card_of(
    with_other(
        categories("home", {"own": 9, "other": 5}, missing=3, unseen=-1, baseline=9, match="normalised"), 7
    ),
    with_other(
        categories("town", {"a": 90}, unseen=-10, baseline=90, reason="T", match="normalised"), 70, "U"
    ),
    with_other(categories("code", {1.0: 900}, unseen=None, baseline=900, type="number"), 700, None),
)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".pmml"])
def test_other_bins_and_the_reasons_of_unseen_values_survive(tmp_path, suffix):
    scoresql.export_card(WITH_OTHER, path := tmp_path / f"card{suffix}")
    again = scoresql.import_card(path)
    for row in respelt(WITH_OTHER):
        assert scoresql.score_one(again, row, True, 3) == scoresql.score_one(WITH_OTHER, row, True, 3)


def test_jpmml_gives_other_values_the_other_bin(jpmml, tmp_path):
    scoresql.export_card(WITH_OTHER, path := tmp_path / "card.pmml")
    rows = respelt(WITH_OTHER)
    ours = [scoresql.score_one(WITH_OTHER, row)["score"] for row in rows]
    assert [theirs and theirs["score"] for theirs in jpmml(path, rows)] == ours
