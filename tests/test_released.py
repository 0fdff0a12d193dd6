"""Cards saved by earlier releases open whole, and score the same."""

import json
from pathlib import Path

import pyarrow as pa
import pytest

import scoresql
from scoresql.card.layout import VERSION

CARDS = sorted((Path(__file__).parent / "released").glob("*/*.json"))


@pytest.mark.parametrize("path", CARDS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_released_card(path):
    card, saved = scoresql.load(path), json.loads(path.read_text("utf-8"))
    assert card.fingerprint == saved["fingerprint"]
    assert json.loads(card.to_json()) == saved | {"version": VERSION}

    cases = [json.loads(line) for line in path.with_suffix(".jsonl").read_text("utf-8").splitlines()]
    rows = pa.Table.from_pylist([case["given"] for case in cases])
    scored = pa.table(scoresql.score(card, rows, reasons=2)).to_pylist()
    for case, result in zip(cases, scored, strict=True):
        assert result == pytest.approx(case["gets"], abs=1e-12)
        assert scoresql.score_one(card, case["given"], reasons=2) == pytest.approx(case["gets"], abs=1e-12)
    assert scoresql.verify(card, rows).ok
