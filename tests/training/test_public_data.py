import zlib

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import logit
from sklearn.metrics import log_loss

import scoresql
from tests.training.books import assert_valid, auc, dropped, noticed, retrained

SETS = ["german", "hmeq", "heloc", "credit_data", "lc_2007_2018", "bank_marketing", "taiwan", "gmsc"]
# In pakdd2010, these have a spreadsheet's error in one row.
ZIP_CODES = ["RESIDENCIAL_ZIP_3", "PROFESSIONAL_ZIP_3"]


def folds_of(data):
    return np.array([zlib.crc32(str(row).encode()) % 3 for row in range(len(data))])


def cross_validated(folder, name):
    data, results = pd.read_parquet(folder / "credit" / f"{name}.parquet"), []
    data, folds = data.drop(columns=ZIP_CODES, errors="ignore"), folds_of(data)
    spec = {"protected": [], "binning": {"special": [-7, -8, -9] if name == "heloc" else []}}
    for fold in range(3):
        card = scoresql.train(data[folds != fold], "bad", spec=spec)
        assert_valid(card)
        assert not noticed(card, "Excluded")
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


LENDING_CLUB_BADS = ["Charged Off", "Default", "Late (31-120 days)"]
OPEN_LOANS = ["Current", "Issued", "In Grace Period", "Late (16-30 days)"]


@pytest.mark.parametrize("goods", [["Fully Paid"], ["Fully Paid", *OPEN_LOANS]])
def test_a_raw_export_gives_no_identifier_date_or_leak(shared_data, goods):
    path = shared_data / "as-saved" / "lending-club-all-columns.csv"
    values = {"bad_value": LENDING_CLUB_BADS, "good_value": goods}
    card = scoresql.train(path, "loan_status", **values)
    why = dropped(card)
    assert all("looks like" in why[name] for name in ("id", "member_id", "url", "desc", "issue_d"))
    later = [
        name for name in pd.read_csv(path).loc[:, "out_prncp":"last_pymnt_amnt"] if name != "last_pymnt_d"
    ]
    assert all("leakage" in why[name] for name in later) and noticed(card, "target leakage")
    assert max(abs(bin.points) for each in card.features for bin in each.bins) < 100
    # Without the help of their names, those that carry the outcome are still found.
    masked = pd.read_csv(path).rename(columns={name: f"x{n}" for n, name in enumerate(later)})
    blind = scoresql.train(masked, "loan_status", **values)
    kept = {name for n, name in enumerate(later) if f"x{n}" in blind.feature_names}
    assert not kept & {"last_pymnt_amnt", "total_rec_prncp", "out_prncp", "out_prncp_inv", "recoveries"}


def test_the_joint_fit_is_better_calibrated_on_new_data_than_the_classic(shared_data):
    data = pd.read_parquet(shared_data / "credit" / "pakdd2010.parquet")
    folds, slopes, losses = folds_of(data), {}, {}
    for fit in ("joint", "classic"):
        chances = np.zeros(len(data))
        for fold in range(3):
            card = scoresql.train(data[folds != fold], "bad", None, ZIP_CODES, {"fit": fit, "protected": []})
            chances[folds == fold] = scoresql.score(card, data[folds == fold])["pd"]
        slopes[fit] = sm.Logit(data["bad"], sm.add_constant(logit(chances))).fit(disp=False).params.iloc[1]
        losses[fit] = log_loss(data["bad"], chances)
    assert (
        abs(slopes["joint"] - 1) < 0.05 < abs(slopes["classic"] - 1) and losses["joint"] < losses["classic"]
    )
