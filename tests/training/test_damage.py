"""A damaged spec or policy ends in a card or in one of our own errors."""

import copy
import math
import random
from contextlib import suppress

import pytest
import tomlkit

import scoresql
from scoresql.demo.book import loan_book
from scoresql.errors import OptionError

ROWS = loan_book(600).select(["applied_on", "age", "utilisation", "housing", "bad"])
SPEC = {
    "target": "bad",
    "bad_value": 1,
    "binning": {"min_share": 0.1, "max_bins": 4, "special": [-9]},
    "selection": {"min_iv": 0.01, "max_vif": 5, "max_p_value": 0.5},
    "scale": {"points": 600, "odds": 50, "pdo": 20, "decimals": 1},
    "sample": {"bad_rate": 0.05, "seed": 1},
    "holdout": {"column": "applied_on", "start": "2025-10-01"},
    "features": {
        "age": {"use": True, "cuts": [30, 40], "missing_as": 30},
        "housing": {"use": True, "groups": [["rent"], ["own", "mortgage"]], "credibility": 0.5},
    },
}
POLICY = {
    "bands": [{"name": "approve", "from": 570, "values": {"limit": 5}}, {"name": "decline", "below": 570}],
    "reasons": {"baseline": "cutoff", "cutoff": 560, "features": {"age": {"code": "A", "text": "Age"}}},
}
ODD = [0, -1, 1e308, -1e308, 1e-320, math.nan, math.inf, 2**63, "", "3026-01-01", True, [], [[]], {"a": 1}]


@pytest.fixture(scope="module")
def readers():
    card = scoresql.train(ROWS, spec=SPEC)
    scoresql.set_policy(card, POLICY, ROWS)
    return {
        "spec": (SPEC, lambda spec: scoresql.train(ROWS, spec=spec)),
        "policy": (POLICY, lambda policy: scoresql.set_policy(card, policy, ROWS)),
    }


def places(node, path=()):
    children = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    for key, child in children:
        yield (*path, key)
        yield from places(child, (*path, key))


@pytest.mark.parametrize("kind", ["spec", "policy"])
def test_an_odd_value_in_any_place(readers, kind):
    sound, read = readers[kind]
    for *path, last in places(sound):
        for value in ODD:
            node = damaged = copy.deepcopy(sound)
            for key in path:
                node = node[key]
            node[last] = value
            with suppress(scoresql.ScoresqlError):
                assert math.isfinite(sum(read(damaged).score_range))


@pytest.mark.parametrize("kind", ["spec", "policy"])
def test_damaged_bytes(readers, kind, tmp_path):
    (sound, read), chance, refused = readers[kind], random.Random(0), 0
    text = tomlkit.dumps(sound).encode()
    for _ in range(150):
        start = chance.randrange(len(text))
        (path := tmp_path / "damaged.toml").write_bytes(
            text[:start] + chance.randbytes(chance.randrange(2)) + text[start + chance.randrange(1, 9) :]
        )
        try:
            read(path)
        except scoresql.ScoresqlError:
            refused += 1
    assert refused > 100


def test_a_vast_dotted_key_is_refused_before_it_is_parsed(tmp_path):
    (path := tmp_path / "spec.toml").write_text("a." * 100_000 + "a = 1")
    with pytest.raises(OptionError, match="nested more than 12 deep"):
        scoresql.train(ROWS, spec=path)
