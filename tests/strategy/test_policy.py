import pyarrow as pa
import pytest

import scoresql
from scoresql.card import Scale
from scoresql.errors import OptionError
from tests.cards import LOANS, card_of, categories, ranges

BANDS = [
    {"name": "decline"},
    {"name": "approve", "from": 640, "values": {"limit": 5000, "rate": 0.09, "tier": "light"}},
    {"name": "review", "from": 600, "below": 640, "values": {"limit": 1000, "rate": 1}},
]


def in_both(engine, card, rows, columns, reasons=0):
    """Some output columns of each row from SQL, having checked that Python gives the same."""
    engine.load(table := pa.table(rows))
    sql = engine.query(scoresql.to_sql(card, engine.dialect, "loans", reasons=reasons))
    python = pa.table(scoresql.score(card, table, reasons=reasons)).to_pylist()
    from_sql, from_python = ([[row[name] for name in columns] for row in each] for each in (sql, python))
    assert from_sql == from_python
    return from_sql


def test_bands_start_at_their_lowest_score_and_carry_values(database):
    scale = Scale(points=660, odds=30, pdo=40)
    scores = [599, 600, round(scale.score(2.70805)), 639, 640]  # ln 15
    card = scoresql.set_policy(
        card_of(categories("x", {str(s): s for s in scores}), scale=scale), {"bands": BANDS}
    )
    assert in_both(
        database, card, {"x": [*map(str, scores)]}, ["score", "band", "limit", "rate", "tier"]
    ) == [
        [599, "decline", None, None, None],
        [600, "review", 1000, 1.0, None],
        [620, "review", 1000, 1.0, None],
        [639, "review", 1000, 1.0, None],
        [640, "approve", 5000, 0.09, "light"],
    ]


@pytest.mark.parametrize(
    ("baselines", "expected"),
    [
        ((30, 32, 14), ["A", "C", "B", None]),
        ((22, 38, 15), ["B", "C", "A", None]),
        ((40, 45, 50), ["C", "A", "B", None]),
        ((25, 35, 15), ["A", "B", "C", None]),
        ((20, 29, 11), ["C", None, None, None]),
    ],
)
def test_reasons_are_the_positive_gaps_with_ties_in_card_order(database, baselines, expected):
    card = card_of(
        *(ranges(n, [], [p], baseline=b) for n, p, b in zip("ABC", (20, 30, 10), baselines, strict=True))
    )
    slots = [f"reason_{n}" for n in (1, 2, 3, 4)]
    assert in_both(database, card, {"A": [1], "B": [1], "C": [1]}, slots, reasons=4) == [expected]


def test_wording_by_feature_and_by_bin_with_shared_codes_summed(database):
    words = {
        "age": {
            "code": "R1",
            "text": "Too young",
            "bins": {"missing": {"code": "R2", "text": "Age isn't stated"}},
        },
        "ratio": {"code": "R3"},
        "home": {"code": "R3", "text": "Stretched"},
    }
    card = scoresql.set_policy(LOANS, {"reasons": {"features": words}})
    rows = {"age": [20, None, 40], "ratio": [0.5, 0.0, 0.5], "home": ["rent", "own", "own"]}
    # Gaps: 30 and 17 + 13; 17 and -20; -20 and 17 - 10.
    assert in_both(
        database, card, rows, ["reason_1", "reason_2", "reason_1_text", "reason_2_text"], reasons=2
    ) == [
        ["R1", "R3", "Too young", "Stretched"],
        ["R2", None, "Age isn't stated", None],
        ["R3", None, "Stretched", None],
    ]


def test_a_policy_changes_the_fingerprint_but_no_score(card, book, tmp_path):
    (tmp_path / "policy.toml").write_text('[[bands]]\nname = "yes"\nfrom = 560\n[[bands]]\nname = "no"\n')
    decided = scoresql.set_policy(card, tmp_path / "policy.toml")
    assert decided.fingerprint != card.fingerprint
    assert scoresql.score(decided, book)["score"].equals(scoresql.score(card, book)["score"])
    assert scoresql.set_policy(decided, {"bands": []}) == card


def test_the_three_baselines(card, book):
    scored = scoresql.score(card, book, points=True)
    points = scored[[f"{feature.name}_points" for feature in card.features]]

    def baselines(method, **more):
        policy = {
            "bands": [{"name": "approve", "from": 570}, {"name": "decline"}],
            "reasons": {"baseline": method},
        }
        return [feature.baseline for feature in scoresql.set_policy(card, policy, **more).features]

    assert baselines("mean") == pytest.approx(points.mean().tolist(), abs=0.5)
    assert baselines("max") == points.max().tolist()
    passing = scored["score"][scored["score"] >= 570].sort_values()
    near = scored["score"].between(570, passing.iloc[(len(passing) - 1) // 10])
    assert baselines("cutoff", data=book) == pytest.approx(points[near].mean().tolist(), abs=0.5)


def test_a_cutoff_baseline_follows_its_cutoff(card, book):
    near = scoresql.set_policy(scoresql.set_cutoff(card, 560), {"reasons": {"baseline": "cutoff"}}, book)
    with pytest.raises(OptionError, match="Give their data too"):
        scoresql.set_cutoff(near, 590)
    moved = scoresql.set_cutoff(near, 590, data=book)
    assert moved.reasons.cutoff == 590
    assert sum(f.baseline for f in moved.features) > sum(f.baseline for f in near.features) + 20


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ({"bands": [*BANDS, {"name": "refer", "from": 600}]}, "overlap"),
        ({"bands": [*BANDS[:2], {"name": "review", "from": 600, "below": 650}]}, "overlap"),
        ({"bands": [*BANDS[:2], {"name": "review", "from": 600, "below": 630}]}, "leave a gap"),
        ({"bands": [*BANDS, {"name": "other"}]}, "overlap"),
        ({"bands": BANDS[1:]}, "no band takes scores below 600"),
        ({"bands": [{"name": "a", "form": 1}]}, "Did you mean 'from'"),
        ({"bands": [{"name": "a", "values": {"Score": 1}}]}, "name of another result"),
        (
            {"bands": [{"name": "a", "from": 1, "values": {"x": 1}}, {"name": "b", "values": {"x": "1"}}]},
            "all numbers",
        ),
        ({"reasons": {"features": {"agee": {"code": "R"}}}}, "Did you mean 'age'"),
        ({"reasons": {"features": {"age": {"bins": {"[25, 30)": {}}}}}}, r"Choose from .*\[25, 35\)"),
        (
            {
                "reasons": {
                    "features": {"age": {"code": "R", "text": "a"}, "home": {"code": "R", "text": "b"}}
                }
            },
            "two texts",
        ),
        ({"reasons": {"baseline": "cutoff"}}, "needs a cut-off"),
        ({"reasons": {"baseline": "mean"}}, "no counts"),
    ],
)
def test_a_policy_that_makes_no_sense(policy, message):
    with pytest.raises(OptionError, match=message):
        scoresql.set_policy(LOANS, policy)


def test_a_cutoff_cannot_pass_the_next_band():
    with pytest.raises(OptionError, match="overlap"):
        scoresql.set_cutoff(scoresql.set_policy(LOANS, {"bands": BANDS}), 590)


def test_a_baseline_from_data():
    rows = pa.table(
        {
            "age": [20, 30, 30, None],
            "ratio": [0, 0, 1, 1],
            "home": ["own"] * 4,
            "y": ["bad", "good", None, "good"],
            "w": [1, 2, 9, 3],
        }
    )
    age = scoresql.set_baseline(LOANS, rows, "y", weight="w").features[0]
    assert [(bin.count, bin.bads) for bin in age.bins] == [(1, 1), (2, 0), (0, 0), (0, 0), (3, 0), (0, 0)]
    assert age.baseline == round((-20 + 2 * 5 + 3 * -7) / 6)
