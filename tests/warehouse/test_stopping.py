"""Work that stops part way leaves the connection free."""

import pyarrow as pa
import pytest

import scoresql
from scoresql.data import writing
from scoresql.verification import verify
from scoresql.warehouse import postgres as driver
from tests.cards import card_of, ranges

CARD = card_of(ranges("x", [5], [1, 2]))


@pytest.fixture
def loaded(postgres, monkeypatch):
    monkeypatch.setattr(driver, "_BATCH_BYTES", 100)
    postgres.load(pa.table({"x": range(5_000)}))
    return postgres


def interrupt(*_):
    raise KeyboardInterrupt


def assert_free(engine):
    # A query on a connection that is still held would wait for ever.
    assert not engine.db.lock.locked()
    assert engine.query("SELECT COUNT(*) AS n FROM loans") == [{"n": 5_000}]


def test_writing_a_file(loaded, monkeypatch, tmp_path):
    monkeypatch.setattr(writing, "file_format", interrupt)
    with pytest.raises(KeyboardInterrupt) as _traceback_is_kept:
        scoresql.write_scores(CARD, "loans", db=loaded.db, output=tmp_path / "scores.csv")
    assert_free(loaded)
    assert not list(tmp_path.iterdir())


def test_verifying(loaded, monkeypatch):
    monkeypatch.setattr(verify, "add_mismatches", interrupt)
    with pytest.raises(KeyboardInterrupt) as _traceback_is_kept:
        scoresql.verify(CARD, "loans", db=loaded.db)
    assert_free(loaded)
