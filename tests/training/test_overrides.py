import tomllib

import pytest

import scoresql
from scoresql.card.edits import was_edited
from scoresql.card.points import with_mean_baselines
from scoresql.errors import OptionError
from tests.training.books import auc, bin_of, book, feature, retrained, train


def override(feature="home", bin="OWN", points=-30, **others):
    return {"feature": feature, "bin": bin, "points": points, "reason": "By policy", **others}


def points(card, label, name="home"):
    return feature(card, name).bins[feature(card, name).find_bin(label)].points


@pytest.mark.parametrize("base", ["alone", "spread"])
def test_an_override_flows_into_everything(base, tmp_path):
    data, scale = book(), {"scale": {"base": base}}
    fitted, card = train(data, scale), train(data, scale | {"overrides": [override()]})
    (made,), record = card.training.overrides, card.training
    assert (made.bin, made.before, made.after, made.reason) == (
        "own",
        points(fitted, "own"),
        -30,
        "By policy",
    )
    assert points(card, "own") == -30 and points(card, "rent") == points(fitted, "rent")
    assert record.development.auc == pytest.approx(auc(card, data), abs=1e-6)
    assert made.gini_cost == pytest.approx(2 * (auc(fitted, data) - auc(card, data)), abs=1e-5)
    assert card.score_baseline.mean == pytest.approx(scoresql.score(card, data)["score"].mean())
    assert with_mean_baselines(card) == card and not was_edited(card)
    assert retrained(card, data, tmp_path).training.overrides == record.overrides

    wider = scoresql.rescale(card, pdo=40)
    assert not was_edited(wider) and wider.training.overrides[0].after == points(wider, "own")
    assert retrained(wider, data, tmp_path).fingerprint == wider.fingerprint


def test_bins_that_take_the_points_of_others_follow():
    data = book()
    data = data.assign(home=data["home"].mask(data.index < 100))
    card = train(data, {"overrides": [override(points=-99)]}, home={"missing_as": "own"})
    assert bin_of(card, "unseen", "home").points == bin_of(card, "missing", "home").points == -99
    card = train(data, {"overrides": [override(points=-99), override(bin="unseen", points=0)]})
    assert bin_of(card, "unseen", "home").points == 0


def test_each_override_has_its_own_cost():
    both = [override(), override("debt", "missing", 40)]
    spec = {"holdout": {"share": 0.3}}
    card, first = (train(book(), spec | {"overrides": some}).training for some in (both, both[:1]))
    assert card.overrides[1].holdout_gini_cost == pytest.approx(first.holdout.gini - card.holdout.gini)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ([override(reason=" ")], "needs a reason"),
        ([{"feature": "home", "bin": "own", "points": 1}], "needs a reason"),
        ([override(bin="boat")], "no bin 'boat'. Choose from"),
        ([override("noise")], "not on the card"),
        ([override(points=1.5)], "0 decimals"),
        ([override(points=10**9)], "out of range"),
        ([override(), override(bin="own")], "Two overrides"),
        ([override(segment="thin")], "no segment"),
    ],
)
def test_a_wrong_override_is_explained(overrides, message):
    with pytest.raises(OptionError, match=message):
        train(book(), {"overrides": overrides})


def test_only_bins_that_a_person_chose_are_recorded_as_set_by_hand(tmp_path):
    card = train(book(), age={"cuts": [30, 50]})
    again = retrained(card, book(), tmp_path)
    assert card.training.binned_by_hand == again.training.binned_by_hand == ("age",)
    spec = tomllib.loads(scoresql.to_spec(again))
    spec["features"]["home"]["groups"] = [["own"], ["rent", "family", "other"]]
    edited = retrained(scoresql.train(book(), spec=spec), book(), tmp_path)
    assert edited.training.binned_by_hand == ("age", "home")


def test_edited_points_are_noticed_but_a_policy_or_a_baseline_is_no_edit():
    card = train(book(), {"derived": {"owed": "debt * income"}}, owed={"use": True})
    policy = {"bands": [{"name": "yes", "from": 520}, {"name": "no"}], "reasons": {"baseline": "max"}}
    assert not was_edited(scoresql.set_baseline(scoresql.set_policy(card, policy), book(seed=1)))
    first, *others = card.features
    moved = first.replace(bins=[first.bins[0].replace(points=77), *first.bins[1:]])
    for edited in (card.replace(features=[moved, *others]), card.replace(derived={"owed": "debt + income"})):
        assert was_edited(edited)
    assert was_edited(scoresql.rescale(card.replace(base_points=1), pdo=40))
