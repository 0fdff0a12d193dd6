from itertools import combinations, pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import scoresql
from scoresql.training.binning.cuts import SHAPES, best_partition, roundest, spans
from tests.training.books import (
    assert_valid,
    auc,
    bin_of,
    book,
    counted,
    dropped,
    feature,
    noticed,
    outcomes,
    retrained,
    train,
)

DATA_M = [(1, 90, 10), (None, 10, 30)]


def follows(rates, direction):
    signs, shape = list(np.sign(np.diff(rates).round(9))), SHAPES[direction]
    shapes = ([shape[0]] * turn + [shape[-1]] * (len(signs) - turn) for turn in range(len(signs) + 1))
    return direction == "free" or signs in shapes


@given(
    st.lists(st.tuples(st.integers(0, 9), st.integers(1, 9), st.integers(0, 3)), min_size=1, max_size=7),
    st.sampled_from(list(SHAPES)),
    st.integers(1, 7),
    st.integers(1, 15),
)
def test_the_partition_is_the_best_of_all(cells, direction, max_bins, least):
    bads, goods, costs = np.array(cells, float).T
    rows, n = spans(goods + bads), len(cells)
    with np.errstate(all="ignore"):
        risk = spans(bads) / rows
        gain = np.where(rows >= least, rows * risk**2, -np.inf)

    def worth(edges):
        if len(edges) - 1 > max_bins or not follows([risk[pair] for pair in pairwise(edges)], direction):
            return -np.inf
        return sum(gain[pair] for pair in pairwise(edges)) - sum(costs[at] / 10 for at in edges[1:-1])

    best = max(worth((0, *cuts, n)) for size in range(n) for cuts in combinations(range(1, n), size))
    edges, total = best_partition(gain, risk, costs[1:] / 10, direction, max_bins)
    assert total == pytest.approx(best, abs=1e-5)
    assert worth(edges.tolist()) == pytest.approx(best, abs=1e-5)


@pytest.mark.parametrize(
    ("above", "up_to", "cut"),
    [(1432.7, 1561.2, 1500), (23, 27, 25), (0, 1, 1), (-3, 8, 0), (0.2951, 0.304, 0.3), (96, 131, 100)],
)
def test_the_roundest_number_of_a_span(above, up_to, cut):
    assert roundest(np.array([above], float), np.array([up_to], float), False).tolist() == [cut]


@given(st.lists(st.floats(allow_nan=False), min_size=2, max_size=2, unique=True).map(sorted))
def test_a_round_cut_splits_the_same_rows(ends):
    assume(np.isfinite(ends).any())
    assert ends[0] < roundest(np.array(ends[:1]), np.array(ends[1:]), False)[0] <= ends[1]


def test_steps_in_risk_are_found_at_round_cuts():
    random = np.random.default_rng(1)
    data = pd.DataFrame({"age": random.integers(18, 70, 40_000), "pay": random.uniform(0, 5000, 40_000)})
    risk = -2.5 + 1.0 * (data.age < 25) + 0.8 * (data.age < 35) + 1.2 * (data.pay < 1500)
    card = train(data.assign(bad=outcomes(random, risk)))
    assert {25, 35} <= set(feature(card, "age").cuts) and 1500 in feature(card, "pay").cuts
    assert all(len(each.ranges) <= 5 for each in card.features)
    assert feature(card, "age").whole and not feature(card, "pay").whole


def test_missing_has_one_woe_in_table_and_scorer():
    card = train(counted(*DATA_M))
    assert [bin.woe for bin in feature(card).bins] == pytest.approx([1.2809, -2.0149, -2.0149], abs=1e-4)
    scored = scoresql.score(card, pd.DataFrame({"x": [np.nan]}), points=True)
    assert scored["x_points"][0] == bin_of(card, "missing").points
    assert scored["pd"][0] == pytest.approx(0.75, abs=0.01)


def test_weighted_rows_give_the_bins_of_repeated_rows():
    plain = counted(*DATA_M)
    weighted = plain.value_counts(dropna=False).reset_index()
    assert scoresql.train(weighted, "bad", "count").features == train(plain).features


@pytest.mark.parametrize("kind", [float, "Int64"])
def test_a_special_code_has_its_own_bin(kind):
    data = counted((-9, 20, 30), (None, 40, 20), (3, 200, 10), (4, 100, 20)).astype({"x": kind})
    card = train(data, x={"special": [-9]})
    points = scoresql.score(card, pd.DataFrame({"x": pd.array([-9, None, 3], kind)}), points=True)["x_points"]
    assert points.tolist() == [bin_of(card, kind).points for kind in ("special", "missing", "range")]
    assert points.nunique() == 3


@pytest.mark.parametrize("rules", [{}, {"special": [-9]}])
def test_a_column_of_null_and_one_code_has_never_seen_a_number(rules):
    card = train(counted((-9, 40, 10), (None, 20, 30)), x=rules)
    assert [bin.count for bin in feature(card).bins] == [50, 50, 0]
    assert scoresql.score(card, pd.DataFrame({"x": [5, -9]}))["n_unseen"].tolist() == [1, 0]


def test_new_categories_and_first_nulls_follow_the_unseen_rule():
    data, new = counted(("a", 90, 10), ("b", 60, 40)), pd.DataFrame({"x": ["c", None]})
    cards = {rule: train(data, x={"unseen": rule}) for rule in ("neutral", "worst", "no_score")}
    scored = {rule: scoresql.score(card, new, points=True) for rule, card in cards.items()}
    assert scored["neutral"]["x_points"].tolist() == [0, 0]
    assert scored["worst"]["x_points"].tolist() == [feature(cards["worst"]).bins[1].points] * 2
    assert scored["no_score"]["score"].isna().all()
    assert all(each["n_unseen"].tolist() == [1, 1] for each in scored.values())
    assert train(data).features == cards["worst"].features


@pytest.mark.parametrize("fit", ["joint", "classic"])
def test_values_that_cannot_be_scored_get_the_worst_points_and_say_why(fit):
    data = book().astype({"age": float})
    data.loc[data.index[data["bad"] == 0][:5], "age"] = np.nan
    card = train(data, {"fit": fit}, income={"special": [-9]})
    worded = scoresql.set_policy(card, {"reasons": {"features": {"age": {"text": "Age is too low"}}}})
    applicant = {"age": None, "income": None, "home": "rnet", "debt": 0.0}
    for each in (card, worded):
        result = scoresql.score_one(each, applicant, points=True, reasons=3)
        names = ["age", "income", "home"]
        assert {result[f"reason_{n}"] for n in (1, 2, 3)} == {
            f"{n}: missing or not recognised" for n in names
        }
        for name in names:
            ordinary = [b.points for b in feature(card, name).bins if b.kind in ("range", "category")]
            assert result[f"{name}_points"] == min(ordinary) < 0
    assert bin_of(card, "special", "income").points == bin_of(card, "unseen", "income").points
    assert bin_of(train(data, {"binning": {"unseen": "neutral"}}), "missing", "age").points == 0


@pytest.mark.parametrize("spell", ["job {}".format, int])
@pytest.mark.parametrize("rare", [40, 900])
def test_rare_and_new_levels_of_a_many_level_column_share_a_fitted_bin(spell, rare, tmp_path):
    tail = [(spell(n), 2, 1 + n % 2) for n in range(10, 10 + rare)]
    data = counted((spell(1), 900, 100), (spell(2), 400, 600), (spell(3), 700, 200), *tail)
    card = train(data, x={"type": "categorical"})
    other = bin_of(card, "other")
    assert (other.count, other.bads) == (3.5 * rare, 1.5 * rare) and len(feature(card).value_indexes) == 3
    assert other.woe == pytest.approx(
        np.log(2 / 1.5 * data["bad"].mean() / (1 - data["bad"].mean())), abs=1e-6
    )
    new = [spell(10), spell(5000), None]
    scored = scoresql.score(card, pd.DataFrame({"x": new}), points=True)
    assert scored["x_points"].tolist() == [other.points, other.points, bin_of(card, "unseen").points]
    assert scored["n_unseen"].tolist() == [0, 0, 1]
    assert [scoresql.score_one(card, {"x": x})["score"] for x in new] == scored["score"].tolist()
    assert retrained(card, data, tmp_path).replace(training=None) == card.replace(training=None)


def test_the_spec_can_ask_for_an_other_bin_or_refuse_one():
    data = counted(("a", 900, 100), ("b", 400, 600), *((f"c{n}", 2, 1) for n in range(200)))
    assert bin_of(train(data, x={"groups": ["a"], "other": True}), "other").count == 1600
    assert bin_of(train(data, x={"other": False}), "unseen").count == 600


@pytest.mark.parametrize("sizes", [(600, 250, 150), (150, 250, 600), (150, 700, 150), (900, 50, 50)])
def test_equal_frequency_gives_a_common_value_one_bin_and_shares_out_the_rest(sizes):
    data = counted(*((x, n - n * (x + 1) // 10, n * (x + 1) // 10) for x, n in enumerate(sizes)))
    assert feature(train(data, x={"method": "equal_frequency", "max_bins": 3})).cuts == (1, 2)
    spread = counted((0, 540, 60), *((x, 7, 3) for x in range(1, 41)))
    rules = {"method": "equal_frequency", "max_bins": 5, "direction": "free"}
    table = scoresql.bins(spread, "bad", spec={"binning": rules})
    assert table["count"].tolist() == [600, 100, 100, 100, 100]


@pytest.mark.parametrize("fit", ["joint", "classic"])
def test_rules_for_missing(fit):
    data = counted((1, 180, 20), (2, 140, 60), (3, 100, 100), (None, 95, 5))

    def points(**rules):
        return [bin.points for bin in feature(train(data, {"fit": fit}, x=rules)).bins]

    own, neutral, worst, like = (
        points(),
        points(missing="neutral"),
        points(missing="worst"),
        points(missing_as=2),
    )
    assert own[3] > own[0] and neutral[3] == 0 and worst[3] == worst[2] < 0 and like[3] == like[1]
    assert bin_of(train(data.dropna(), x={"missing": "worst"}), "missing").points < 0


@pytest.mark.parametrize("fit", ["joint", "classic"])
@pytest.mark.parametrize(("kind", "value"), [("missing", None), ("special", -9), ("other", 7)])
def test_a_small_bin_earns_a_reward_only_on_evidence(kind, value, fit):
    rules = {"special": {"special": [-9]}, "other": {"groups": [1, 2], "other": True}}.get(kind, {})

    def small(goods, bads):
        data = counted((1, 2900, 100), (2, 2750, 250), (value, goods, bads))
        return bin_of(train(data, {"fit": fit}, x=rules), kind)

    assert all(each.woe == each.points == 0 for each in (small(22, 0), small(70, 1)))
    assert small(200, 2).woe == pytest.approx(np.log(200 / 5850 / (2 / 352)), abs=1e-6)
    assert small(200, 2).points > 20 and small(14, 8).points < -20


def test_a_lone_good_is_not_made_risky():
    cells = [("a", 600, 10), ("b", 349, 40), ("c", 1, 0)]
    fixed = train(counted(*cells), x={"groups": ["a", "b", "c"]})
    assert 0 < feature(fixed).bins[2].woe < 0.2


def test_fixed_groups_are_kept_however_small():
    data = counted(("a", 500, 30), ("b", 300, 90), ("c", 3, 0), ("d", 70, 7))
    card = train(data, x={"groups": [["c"], ["b"], ["a", "d", "never met"]]})
    assert [bin.values for bin in feature(card).bins] == [("c",), ("b",), ("a", "d", "never met"), ()]
    assert noticed(card, "keeps the fixed bin 'c' without both goods and bads")


def test_fixed_cuts_are_kept_and_a_direction_binds_their_points():
    data = counted((1, 300, 20), (2, 200, 100), (3, 250, 50), (4, 100, 150))
    free, up = (train(data, x={"cuts": [1.5, 2.5, 3.5]} | way) for way in ({}, {"direction": "up"}))
    assert feature(free).cuts == feature(up).cuts == (1.5, 2.5, 3.5)
    assert feature(free).bins[2].points > feature(free).bins[1].points and noticed(free, "not monotone")
    assert (np.diff([bin.points for bin in feature(up).ranges]) <= 0).all() and noticed(up, "does not follow")


def test_both_unicode_forms_of_an_accent_are_one_category():
    composed, decomposed = "propri\u00e9taire", "proprie\u0301taire"
    rows = pd.DataFrame({"home": [composed, "locataire"] * 500, "bad": [0, 1, 0, 0, 1, 1, 0, 0, 0, 1] * 100})
    card = scoresql.train(rows, "bad")
    later = pd.DataFrame({"home": [composed, decomposed, decomposed.upper()]})
    assert scoresql.score(card, later)["n_unseen"].tolist() == [0, 0, 0]
    assert scoresql.verify(card, later).ok
    rows.loc[0, "home"] = decomposed
    assert scoresql.train(rows, "bad").features[0].counts == card.features[0].counts


def test_rare_levels_are_pooled_and_spellings_share_a_bin():
    card = train(counted(("own", 400, 20), (" Own ", 80, 5), ("rent", 350, 143), ("boat", 1, 1)))
    bins = feature(card).value_indexes
    assert bins["own"] == bins[" Own "] == feature(card).text_index("Own") != bins["rent"] and "boat" in bins
    assert_valid(card)


def test_numeric_codes_and_flags_as_categories():
    card = train(counted((1, 90, 10), (2, 50, 50), (3, 92, 8)), x={"type": "categorical", "max_bins": 2})
    assert feature(card).type == "number" and [bin.values for bin in feature(card).bins] == [(1, 3), (2,), ()]
    assert feature(train(counted((True, 90, 10), (False, 60, 40)))).type == "boolean"


def test_postcodes_neither_leak_nor_swell_the_card():
    random, data = np.random.default_rng(2), book(30_000)
    areas = random.zipf(1.2, len(data)) % 4000
    data["postcode"] = [f"P{area}" for area in areas]
    plain, forced = train(data[:15_000]), train(data[:15_000], postcode={"use": True})
    assert "postcode" not in plain.feature_names
    assert len(feature(forced, "postcode").value_indexes) <= 100
    assert max(abs(bin.points) for bin in feature(forced, "postcode").bins) <= 3
    assert auc(forced, data[15_000:]) > auc(plain, data[15_000:]) - 0.001


@pytest.mark.parametrize(("direction", "sign"), [("peak", -1), ("valley", 1), ("free", 1)])
def test_shapes_that_turn(direction, sign):
    random = np.random.default_rng(3)
    x = random.uniform(-2, 2, 8000)
    card = train(pd.DataFrame({"x": x, "bad": outcomes(random, sign * x**2 - 1)}), x={"direction": direction})
    points = sign * np.array([bin.points for bin in feature(card).ranges])
    assert points.max() > max(points[0], points[-1]) + 30


def test_binning_methods():
    x = np.tile(np.arange(0.5, 100), 40) ** 2 / 100
    data = pd.DataFrame({"x": x, "bad": outcomes(np.random.default_rng(4), 2.0 * (x >= 30) + x / 40 - 3)})

    def binned(method, count):
        return feature(train(data, x={"method": method, "max_bins": count, "direction": "free"}))

    assert binned("equal_width", 4).cuts == (25, 49.5, 74)
    assert [bin.count for bin in binned("equal_frequency", 4).ranges] == [1000] * 4
    assert binned("tree", 2).cuts == (30,)
    assert len(binned("optimal", 3).ranges) == 3


def test_bins_can_be_explored_before_a_fit():
    table = scoresql.bins(book(), "bad")
    assert set(table["feature"]) == {"age", "income", "home", "debt", "noise"}
    assert table["iv"].is_monotonic_decreasing and (table.groupby("feature")["count"].sum() == 4000).all()
    assert set(scoresql.bins(book(), "bad", features="AGE")["feature"]) == {"age"}


def with_codes(levels, rows, seed, rare=0.3):
    """A book with a column x of the numbers from 0 to `levels` - 1, which bear on the outcome."""
    random, data = np.random.default_rng(seed), book(rows, seed)
    x = random.integers(1, levels, rows) * (
        random.random(rows) < rare + 0.1 * rare * (seed % 5 - 2) * data["bad"]
    )
    return data.assign(x=pd.Series(x, dtype="Int64").mask(random.random(rows) < seed % 3 / 20))


def assert_same_scores(tables, **features):
    cards = [train(table, **features) for table in tables]
    scores = [scoresql.score(card, table, points=True) for card, table in zip(cards, tables, strict=True)]
    assert all(each.equals(scores[0]) for each in scores)
    assert all(dropped(card) == dropped(cards[0]) for card in cards)


@given(st.integers(0, 999), st.sampled_from([300, 3000]), st.sampled_from([0.004, 0.06, 0.4, 0.8]))
@settings(max_examples=25)
def test_a_flag_gets_the_same_points_however_it_is_stored(seed, rows, rare):
    data = with_codes(2, rows, seed, rare)
    mixed = (
        data["x"]
        .map({0: "no", 1: "Y"})
        .fillna("n/a")
        .where(data.index % 2 == 0, data["x"].map({0: " F", 1: "t"}))
    )
    forms = [data["x"], data["x"].astype("boolean"), data["x"].map({0: "N", 1: "Y"}), mixed]
    assert_same_scores([data.assign(x=form) for form in forms])


@given(st.integers(0, 999), st.sampled_from([3, 14, 130]))
@settings(max_examples=15)
def test_codes_get_the_same_points_as_text_and_as_integers(seed, levels):
    data = with_codes(levels, 3000, seed, 0.8)
    texts = [data["x"].map(form.format, na_action="ignore") for form in ("{:02.0f}", "{:.0f}")]
    assert_same_scores(
        [data, *(data.assign(x=text) for text in texts)], x={"type": "categorical", "use": True}
    )


def test_blank_text_is_missing_unless_the_spec_lists_it():
    data = counted(("a", 300, 20), ("NA", 200, 60), (" ", 20, 20), ("NULL", 20, 20), ("\\N", 20, 20))
    card = train(data)
    assert set(feature(card).value_indexes) == {"a", "NA"} and bin_of(card, "missing").count == 120
    assert bin_of(train(data, x={"groups": ["a", "NA", "null"]}), "missing").count == 80
    assert len(feature(train(data, x={"match": "exact"})).value_indexes) == 5


def test_the_specs_values_match_other_spellings_and_may_tell_them_apart():
    data = counted(("RENT", 200, 60), ("Rent", 200, 20), (" own", 300, 10), ("Refused", 30, 30))
    card = train(data, x={"groups": ["rent", "Own"], "special": "refused"})
    assert feature(card).counts == (480, 310, 60, 0)
    assert feature(train(data, x={"groups": ["RENT", "Rent", "own"]})).counts == (260, 220, 310, 60)
