import zlib

import numpy as np
import pandas as pd
import pytest

import scoresql
from tests.training.books import assert_valid, auc, dropped, noticed, retrained

SETS = ["german", "hmeq", "heloc", "credit_data", "lc_2007_2018", "bank_marketing", "taiwan", "gmsc"]


def cross_validated(folder, name):
    data, results = pd.read_parquet(folder / "credit" / f"{name}.parquet"), []
    folds = np.array([zlib.crc32(str(row).encode()) % 3 for row in range(len(data))])
    spec = {"binning": {"special": [-7, -8, -9]}} if name == "heloc" else None
    for fold in range(3):
        card = scoresql.train(data[folds != fold], "bad", spec=spec)
        assert_valid(card)
        results.append(
            [auc(card, data[folds == fold]), len(card.features), (card.table()["count"] > 0).sum()]
        )
    return np.mean(results, axis=0)


def test_default_cards_are_accurate_valid_and_compact(shared_data):
    area, features, bins = np.mean([cross_validated(shared_data, name) for name in SETS], axis=0)
    assert area >= 0.804 and features <= 13.3 and bins <= 83


@pytest.mark.parametrize(("name", "least"), [("polish_1year", 0.88), ("pakdd2010", 0.625)])
def test_wide_data_is_not_overfitted(shared_data, name, least):
    area, features, _ = cross_validated(shared_data, name)
    assert area >= least and features <= 13


@pytest.mark.parametrize("name", ["irish", "auto_loan"])
@pytest.mark.parametrize("method", ["reweighting", "hard_cutoff", "parcelling", "fuzzy"])
def test_reject_inference(shared_data, name, method, tmp_path):
    path = shared_data / "credit" / f"{name}_with_rejects.parquet"
    spec = {
        "rejects": {"method": method, "extra_risk": 2},
        "weight": "weight" if name == "auto_loan" else None,
    }
    card = scoresql.train(path, "bad", spec=spec)
    assert_valid(card)
    assert card.training.rejects.inferred_bad_rate > 1.5 * card.training.rejects.accepted_bad_rate
    assert retrained(card, path, tmp_path).fingerprint == card.fingerprint


def test_german_bins_match_the_r_package(shared_data):
    expected = pd.read_csv(shared_data / "r_scorecard_german_woe.csv")
    rules = {
        "credit_amount": {"cuts": [1400, 1800, 4000, 9200]},
        "housing": {"groups": ["rent", "own", "for free"]},
    }
    path, spec = shared_data / "as-saved" / "germancredit.csv", {"features": rules}
    for name, rows in expected.groupby("variable"):
        table = scoresql.bins(path, "creditability", spec=spec, features=name)
        assert table["bads"].tolist() == rows["bad"].tolist()
        assert list(-table["woe"]) == pytest.approx(list(rows["woe"]), abs=1e-6)
        assert table["iv"][0] == pytest.approx(rows["bin_iv"].sum(), abs=1e-5)


def test_a_raw_export_gives_no_identifier_date_or_plain_leak(shared_data):
    path = shared_data / "as-saved" / "lending-club-all-columns.csv"
    card = scoresql.train(path, "loan_status", bad_value="Charged Off")
    why = dropped(card)
    assert all("looks like" in why[name] for name in ("id", "member_id", "url", "desc", "issue_d"))
    assert all("target leakage" in why[name] for name in ("recoveries", "out_prncp"))
    assert noticed(card, "but 'Charged Off' count as good")
