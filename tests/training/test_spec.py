import re
import tomllib
from pathlib import Path

import numpy as np
import pytest

import scoresql
from scoresql.errors import CardError, OptionError
from scoresql.training import spec as specs
from tests.training.books import book, feature, retrained, train

MANUAL = Path(__file__).parents[2] / "docs" / "spec.md"


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"scael": {}}, "Did you mean 'scale'"),
        ({"features": {"age": {"cut": [25]}}}, "features.age: there is no setting 'cut'.*mean 'cuts'"),
        ({"pdo": 40}, r"belongs in \[scale\]"),
        ({"binning": {"method": "quantile"}}, "'equal_frequency'.*not 'quantile'"),
        ({"features": {"age": {"cuts": [35, 25]}}}, "cuts must rise"),
        ({"features": {"age": {"cuts": [1], "groups": [1]}}}, "not both"),
        ({"features": {"home": {"groups": [["own"], ["own"]]}}}, "more than once"),
        ({"features": {"age": {"special": ["none"]}}}, "but it is a number"),
        ({"features": {"home": {"missing_as": "boat"}}}, "no category 'boat'"),
        ({"features": {"age": {"use": True}}, "exclude": "age"}, "forces 'age' in, but it is excluded"),
        ({"scale": {"pdo": 0}}, "scale.pdo"),
        ({"holdout": {"start": "2026-01-01"}}, "a column and a start"),
        ({"rejects": {"method": "fuzzy"}}, "extra_risk"),
        ("absent.toml", "Cannot open the spec"),
        (__file__, "not valid TOML"),
    ],
)
def test_a_wrong_spec_names_the_setting(spec, message):
    with pytest.raises(OptionError, match=message):
        scoresql.train(book(500), "bad", spec=spec)


def test_a_feature_inherits_from_binning_and_keeps_its_own_words():
    own = {"max_bins": 4, "reason": "R7", "description": "Age in years"}
    card = train(book(), {"binning": {"max_bins": 2, "special": [-9]}}, AGE=own)
    age = feature(card, "age")
    assert (len(age.ranges), age.reason, age.description) == (4, "R7", "Age in years")
    assert len(feature(card, "income").ranges) == 2 and -9 in age.value_indexes
    assert "special" not in {bin.kind for bin in feature(card, "home").bins}


def test_editing_one_cut_changes_only_those_bins(tmp_path):
    card = train(book(), {"scale": {"pdo": 40}}, debt={"missing": "worst"})
    assert retrained(card, book(), tmp_path).replace(training=None) == card.replace(training=None)
    spec = tomllib.loads(scoresql.to_spec(card))
    assert spec == card.training.spec and spec["features"]["noise"] == {"use": False}
    spec["features"]["age"]["cuts"] = np.array([30, 50])
    edited = scoresql.train(book(), spec=spec)
    assert (
        feature(edited, "age").cuts == (30, 50)
        and feature(edited, "income").cuts == feature(card, "income").cuts
    )


def test_a_card_that_was_not_trained_has_no_spec():
    with pytest.raises(CardError, match="no spec"):
        scoresql.to_spec(train(book()).replace(training=None))


def test_the_manual_has_every_setting_and_valid_examples():
    text = MANUAL.read_text()
    for section in (specs.Spec, *specs._SECTIONS.values()):
        assert all(re.search(rf"`\[*{name}\b", text) for name in section.model_fields), section
    examples = re.findall(r"```toml\n(.*?)```", text, re.S)
    assert examples and all(specs.read_spec(tomllib.loads(example)) for example in examples)
