import tomllib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scoresql
from scoresql.errors import DataError, OptionError
from tests.training.books import auc, book, dropped, noticed, outcomes, train

YOUNG, OLD = {"name": "young", "when": "age < 40"}, {"name": "old"}
SEGMENTS = {"segments": [YOUNG, OLD]}


def test_each_segment_gets_the_card_of_its_own_rows_and_settings():
    data = book()
    young = YOUNG | {"binning": {"max_bins": 2}, "exclude": "debt", "features": {"home": {"reason": "Y"}}}
    old = OLD | {"include": ["age", "debt"], "features": {"AGE": {"cuts": [60], "use": True}}}
    shared = {"binning": {"min_share": 0.1}}
    card = train(data, shared | {"segments": [young, old]}, home={"unseen": "neutral"})
    alone = [
        train(
            data[data["age"] < 40],
            {"binning": {"min_share": 0.1, "max_bins": 2}, "exclude": "debt"},
            home={"unseen": "neutral", "reason": "Y"},
        ),
        train(
            data[data["age"] >= 40], shared | {"include": ["age", "debt"]}, age={"cuts": [60], "use": True}
        ),
    ]
    for part, own in zip(card.parts, alone, strict=True):
        assert (part.features, part.base_points, part.score_baseline) == (
            own.features,
            own.base_points,
            own.score_baseline,
        )
        assert part.training.development == own.training.development
    record = card.training
    assert record.development.auc == pytest.approx(auc(card, data), abs=1e-6)
    assert card.score_baseline.mean == pytest.approx(scoresql.score(card, data)["score"].mean())
    assert record.binned_by_hand == ("age (old)",) and list(dropped(card)) == ["noise"]
    assert "There is no holdout" in record.summary()[-1]


def test_segments_share_the_odds_of_the_whole_sample():
    card, single = (train(book(), spec | {"scale": {"odds": "sample"}}) for spec in (SEGMENTS, {}))
    scores = scoresql.score(card, book())
    assert card.scale == single.scale
    rates = book()["bad"].groupby(scores["segment"]).mean()
    assert scores["pd"].groupby(scores["segment"]).mean().to_dict() == pytest.approx(
        rates.to_dict(), abs=0.01
    )


def test_segments_are_compared_with_one_card_on_the_same_holdout():
    holdout = {"holdout": {"share": 0.3}}
    data, random = book(), np.random.default_rng(1)
    opposed = data.assign(
        bad=outcomes(random, (np.where(data["age"] < 40, 1, -1) * data["noise"] - 1).to_numpy())
    )
    card, single = train(opposed, SEGMENTS | holdout).training, train(opposed, holdout).training
    assert card.segmentation.single_gini == single.holdout.gini and card.holdout.rows == single.holdout.rows
    assert 0 < 2 * card.segmentation.gain_error < card.holdout.gini - single.holdout.gini
    assert card.segmentation.verdict.startswith("Segmenting beat a single card")
    pointless = {"segments": [YOUNG | {"include": "home"}, OLD]}
    assert "did not beat" in train(data, pointless | holdout).training.segmentation.verdict


def test_a_segment_without_rejects_or_holdout_is_still_fitted():
    data = book().assign(month=np.arange(4000) % 10)
    data = data.assign(bad=data["bad"].mask((data["age"] < 40) & (data["income"] < 30_000)))
    data = data[(data["age"] < 40) | (data["month"] < 8)]
    spec = {"rejects": {"method": "fuzzy", "extra_risk": 2}, "holdout": {"column": "month", "start": 8}}
    card = train(data, SEGMENTS | spec)
    young, old = (each.training for each in card.segments)
    assert not old.rejects and not old.holdout and card.training.holdout == young.holdout
    assert card.training.rejects.rejects == young.rejects.rejects and card.training.accepts_calibration
    assert card.training.rejects.inferred_bad_rate == young.rejects.inferred_bad_rate


OPTIONS = [
    {"holdout": {"share": 0.25}},
    {"weight": "w"},
    {"rejects": {"method": "parcelling", "extra_risk": 2}},
    {"scale": {"odds": "sample", "base": "spread"}},
    {"sample": {"goods_share": 0.7, "bad_rate": 0.05}},
    {"selection": {"suggest_ratios": True}},
    {"exclusions": {"rich": "owed > 40000"}},
    {"features": {"both": {"cross": ["owed", "home"]}, "age": {"max_bins": 3}}},
    {"overrides": [{"feature": "debt", "bin": "missing", "points": -5, "reason": "Two\nlines"}]},
    {"include": ["debt", "home", "income", "loan"]},
    SEGMENTS,
]


@settings(max_examples=15)
@given(st.lists(st.booleans(), min_size=len(OPTIONS), max_size=len(OPTIONS)))
def test_any_spec_is_written_out_whole_and_row_order_is_no_matter(left_out):
    data, place = book(3000), np.arange(3000)
    data = data.assign(
        w=1 + place % 3 / 2, loan=data["income"] * (1 + data["debt"].fillna(0.7)), debt=data["debt"].round(1)
    )
    data["bad"] = data["bad"].mask(place % 9 == 0)
    spec = {"derived": {"owed": "\ndebt * income"}}
    for option, skipped in zip(OPTIONS, left_out, strict=True):
        spec |= {} if skipped else option
    features = spec.pop("features", {}) | {"debt": {"use": True}}
    card = train(data, spec, **features)
    written = tomllib.loads(scoresql.to_spec(card))
    again = scoresql.train(data.sample(frac=1, random_state=0), spec=written)
    assert again.fingerprint == card.fingerprint and not again.training.binned_by_hand
    assert (again.training.waterfall, again.training.overrides) == (
        card.training.waterfall,
        card.training.overrides,
    )


def test_bins_and_notices_name_the_segment():
    data = book().assign(sex=np.where(np.arange(4000) % 40, "M", "F"))
    spec = {"segments": [{"name": "women", "when": "sex = 'F'"}, OLD]}
    card = train(data, spec)
    assert noticed(card, "segments depend on protected") and noticed(
        card, "In the segment 'women': The rarer"
    )
    table = scoresql.bins(data, "bad", spec=spec, features="age")
    assert table.groupby("segment")["count"].sum().to_dict() == {"women": 100, "old": 3900}


@pytest.mark.parametrize(
    ("segments", "error", "message"),
    [
        ([YOUNG, YOUNG | {"name": "younger"}, OLD], DataError, "'younger' has no development rows"),
        ([YOUNG | {"when": "safe"}, OLD], DataError, "'young' has no bads among its"),
        ([YOUNG | {"include": []}, OLD], DataError, "In the segment 'young': No column can be"),
        ([YOUNG | {"when": "bad = 1"}, OLD], OptionError, "reads 'bad', which is the target"),
        ([YOUNG | {"when": "age +"}, OLD], OptionError, "In the segment 'young', at character"),
        ([OLD, YOUNG], OptionError, "each needs a `when` but the last"),
        ([OLD], OptionError, "two or more"),
        ([YOUNG, OLD | {"name": "Young"}], OptionError, "a name of its own"),
        ([YOUNG, OLD | {"scale": {}}], OptionError, "top of the spec"),
    ],
)
def test_a_wrong_segment_is_explained(segments, error, message):
    data = book()
    with pytest.raises(error, match=message):
        train(data.assign(safe=(data["bad"] == 0) & (data.index < 50)), {"segments": segments})


def test_the_commands_show_the_sample_the_segments_and_the_overrides(cli, tmp_path):
    book().to_csv(data := tmp_path / "loans.csv", index=False)
    (spec := tmp_path / "spec.toml").write_text(
        'target = "bad"\nholdout.share = 0.25\nexclusions.seniors = "age > 70"\n'
        'segments = [{name = "young", when = "age < 40"}, {name = "old"}]\n'
        'overrides = [{feature = "home", segment = "old", bin = "own", points = 1, reason = "By policy"}]'
    )
    code, out, _ = cli("train", data, "--spec", spec, "-o", card := tmp_path / "card.json")
    words = " ".join(out.split())
    assert code == 0 and f"All rows 4,000 100.0% Excluded: seniors {(book()['age'] > 70).sum()} " in words
    assert all(
        text in words for text in ("home (old), own:", "Segment young:", "a single card on the holdout")
    )
    assert cli("spec", card, "-o", spec, "--replace")[0] == 0
    assert "Nothing changed" in cli("train", data, "--spec", spec, "-o", card, "--replace")[1]
    assert "young" in cli("bins", data, "--spec", spec, "--format", "table")[1]
