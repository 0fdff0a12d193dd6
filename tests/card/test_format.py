import json
import math
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

import scoresql
from scoresql.card import Bin, Feature, Scale
from scoresql.card.changes import card_changes
from scoresql.errors import CardError, OutputError
from tests.cards import LOANS, card_of, cards, categories, ranges


@pytest.fixture
def path(tmp_path):
    return tmp_path / "card.json"


@pytest.mark.parametrize(
    ("scale", "factor", "offset"),
    [
        (Scale(points=600, odds=1, pdo=20), 28.8539, 600),
        (Scale(points=600, odds=1000, pdo=40), 57.7078, 201.37),
    ],
)
def test_scaling(scale, factor, offset):
    assert (scale.factor, scale.offset) == (pytest.approx(factor, abs=5e-5), pytest.approx(offset, abs=5e-3))


def test_halving_the_odds_costs_the_pdo():
    assert Scale(points=660, odds=30, pdo=40).score(math.log(15)) == pytest.approx(620)
    assert Scale() == Scale(points=600, odds=50, pdo=20)


@settings(max_examples=60)
@given(card=cards())
def test_a_saved_card_opens_whole(path, card):
    card.save(path)
    loaded = scoresql.load(path)
    assert loaded == card
    assert loaded.to_json() == card.to_json()


def test_a_saved_card_scores_the_same_in_a_new_process(path):
    LOANS.save(path)
    call = "score_one(card, {'age': 22, 'ratio': None, 'home': 'rent'}, reasons=2)"
    program = f"import sys; from scoresql import load, score_one; card = load(sys.argv[1]); print({call})"
    printed = subprocess.run(
        [sys.executable, "-c", program, path], capture_output=True, text=True, check=True
    ).stdout
    assert printed.strip() == str(
        scoresql.score_one(LOANS, {"age": 22, "ratio": None, "home": "rent"}, reasons=2)
    )


def test_a_changed_bin_is_one_changed_line():
    ratio = ranges("ratio", [0.1], [13, -15], baseline=2)
    edited = LOANS.replace(features=[LOANS.features[0], ratio, LOANS.features[2]])
    fingerprint, bin = (
        a for a, b in zip(edited.to_json().splitlines(), LOANS.to_json().splitlines(), strict=True) if a != b
    )
    assert edited.fingerprint in fingerprint
    assert bin.strip() == '{"kind": "range", "upper": 0.1, "points": 13},'


def test_the_fingerprint_ignores_what_cannot_change_an_output():
    age = LOANS.features[0]
    noted = age.replace(
        description="Years", whole=True, bins=[bin.replace(count=5, woe=0.1) for bin in age.bins]
    )
    assert LOANS.replace(features=[noted, *LOANS.features[1:]], intercept=1).fingerprint == LOANS.fingerprint


@settings(max_examples=40)
@given(cards(names=["a", "b"]), cards(names=["a", "b"]))
def test_changes_are_listed_just_when_fingerprints_differ(old, new):
    assert bool(card_changes(old, new)) == (old.fingerprint != new.fingerprint)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:200], "JSON is not valid"),
        (lambda text: "", "JSON is not valid"),
        (lambda text: "[" * 100_000, "JSON is not valid"),
        (lambda text: "[1]", "not a scoresql card"),
        (lambda text: text.replace('"version": 2', '"version": 3'), "newer.*Upgrade scoresql"),
        (
            lambda text: text.replace('"points": 14', '"points": 15'),
            'edited or damaged.*set "fingerprint" to',
        ),
        (lambda text: text.replace('"points": 14', '"points": NaN'), "finite"),
        (lambda text: text.replace('"points": 14', '"points": "14"'), "valid number"),
        (lambda text: text.replace('"points": 14', '"points": 14.5'), "more than the card's 0 decimals"),
        (lambda text: text.replace('"points": 14', '"points": 1e300'), "too large"),
        (lambda text: text.replace('"points": 14', '"points": 14, "points": 14'), "twice"),
        (lambda text: text.replace('"lower": 35', '"lower": 36'), "gap or overlap"),
        (lambda text: text.replace('"own"', '"rent"'), "more than once"),
        (lambda text: text.replace('"own"', '"o\\u0000wn"'), "damaged"),
        (lambda text: text.replace('"own"', '"\\ud800"'), "damaged"),
        (lambda text: text.replace('"pdo": 20', '"pdo": 0.001'), "impossible odds"),
    ],
)
def test_a_damaged_card_is_refused(path, damage, message):
    path.write_text(damage(LOANS.to_json()))
    with pytest.raises(CardError, match=message):
        scoresql.load(path)


def places(node, path=()):
    children = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    return [path] * bool(path) + [each for key, child in children for each in places(child, (*path, key))]


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3) | st.just(10**400),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=3,
)


@settings(max_examples=400)
@given(data=st.data())
def test_generated_damage_gives_our_error_or_the_same_scores(path, data):
    card = scoresql.set_policy(
        LOANS, {"bands": [{"name": "a", "from": 600, "values": {"x": 1}}, {"name": "b"}]}
    )
    parent = content = json.loads(card.to_json())
    *above, key = data.draw(st.sampled_from(places(content)))
    for step in above:
        parent = parent[step]
    if data.draw(st.booleans()):
        parent[key] = data.draw(JSON)
    else:
        del parent[key]
    path.write_text(json.dumps(content))
    try:
        loaded = scoresql.load(path)
    except CardError:
        return
    assert scoresql.to_sql(loaded, "duckdb", "t", reasons=1) == scoresql.to_sql(
        card, "duckdb", "t", reasons=1
    )


def test_a_card_saved_by_an_editor_opens(path):
    path.write_bytes(b"\xef\xbb\xbf" + LOANS.to_json().replace("\n", "\r\n").encode())
    assert scoresql.load(path) == LOANS


def test_limits(path):
    with pytest.raises(ValidationError, match="at most 500"):
        card_of(*(ranges(f"x{n}", [], [1]) for n in range(501)))
    with pytest.raises(ValidationError, match="10,000 categories"):
        categories("x", {tuple(map(str, range(10_001))): 1})
    with path.open("wb") as file:
        file.truncate(60_000_000)
    with pytest.raises(CardError, match="too large"):
        scoresql.load(path)


def test_a_card_cannot_be_changed_in_place():
    with pytest.raises(ValidationError):
        LOANS.base_points = 1
    assert LOANS.model_copy(update={"base_points": 1}).fingerprint != LOANS.fingerprint


def test_saving_fails_cleanly(path):
    with pytest.raises(OutputError, match="folder does not exist"):
        LOANS.save(path / "card.json")
    path.write_text("precious")
    with pytest.raises(OutputError, match="already exists"):
        LOANS.save(path, replace=False)
    assert [file.read_text() for file in path.parent.iterdir()] == ["precious"]


def test_a_label_shows_its_cut_exactly():
    table = card_of(
        ranges("x", [0.024, 0.30000000000000004, 1500], [1, 2, 3, 4], missing=5, special={-9: 6})
    ).table()
    assert table["bin"].tolist() == [
        *["(-inf, 0.024)", "[0.024, 0.30000000000000004)", "[0.30000000000000004, 1500)", "[1500, inf)"],
        *["-9", "missing", "unseen"],
    ]
    assert (table["lower"][0], table["upper"][3], table["values"][4]) == (-math.inf, math.inf, [-9])


def test_markup_and_control_characters_are_shown_as_text():
    bins = [Bin(kind="category", values=["<b>[red]\x1b[2J"], points=1), Bin(kind="unseen", points=0)]
    card = card_of(Feature(name="<i>", type="text", bins=bins))
    assert "<b>[red]\\x1b[2J" in str(card)
    assert "&lt;b&gt;" in card._repr_html_()
    assert "<i>" not in card._repr_html_()


def test_millions_of_objects_are_refused_before_they_are_parsed(tmp_path):
    (path := tmp_path / "card.json").write_text('{"features": [' + "{}," * 2_000_000 + "{}]}")
    with pytest.raises(CardError, match="over 2,000,000 objects"):
        scoresql.load(path)
