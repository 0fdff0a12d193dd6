import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import scoresql
from scoresql.errors import CardError

PDO = {
    "scaling_method": "pdo_odds",
    "scaling_method_params": {"pdo": 20, "odds": 50, "scorecard_points": 600},
}
EMPIRICAL = {"metric_special": "empirical", "metric_missing": "empirical"}


@pytest.fixture(scope="module")
def loans():
    random = np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "age": random.integers(18, 80, 2000).astype(float),
            "ratio": random.integers(0, 100, 2000) / 10,
            "home": random.choice(["own", "rent", "it's, shared", "with parents", None], 2000),
            "code": random.integers(1, 7, 2000),
        }
    )
    rows.loc[:99, "age"], rows.loc[100:199, "age"], rows.loc[200:299, "age"] = None, -9, -8
    risk = (
        (rows["ratio"] - 5) / 4 - rows["age"].fillna(0) / 30 + (rows["home"] == "rent") + rows["code"] % 3 / 2
    )
    return rows, (risk + random.logistic(size=2000) > 0).astype(int)


def fitted(optbinning, rows, bad, codes=(-9, -8), fit=EMPIRICAL, **settings):
    binning = optbinning.BinningProcess(
        list(rows),
        categorical_variables=["code"] if "code" in rows else None,
        special_codes=list(codes) if isinstance(codes, tuple) else codes,
        max_n_prebins=8,
    )
    return optbinning.Scorecard(binning, LogisticRegression(), **settings).fit(rows, bad, **fit)


@pytest.mark.parametrize(
    "settings",
    [
        PDO,
        PDO | {"fit": {}, "rounding": True, "codes": {"closed": -9, "new": [-8]}},
        PDO | {"intercept_based": True, "codes": None},
        {"scaling_method": "min_max", "scaling_method_params": {"min": 300, "max": 850}},
    ],
)
def test_scores_match(optbinning, loans, settings):
    scorecard = fitted(optbinning, *loans, **settings)
    card = scoresql.import_card(scorecard)
    on_cuts = loans[0][: len(card.features[1].cuts)].assign(ratio=card.features[1].cuts)
    rows = pd.concat([loans[0], on_cuts])
    scores = scoresql.score(card, rows)
    assert scores["score"].to_numpy() == pytest.approx(scorecard.score(rows), abs=3e-6, rel=0)
    assert ("pd" in scores) == (settings["scaling_method"] == "pdo_odds")
    assert scoresql.verify(card, rows)


def test_a_new_category_follows_predict_proba_rather_than_score(optbinning, loans):
    scorecard = fitted(optbinning, *loans, **PDO)
    rows = pd.concat([loans[0][:50], loans[0][:50].assign(home="tent")])
    scores = scoresql.score(scoresql.import_card(scorecard), rows)
    assert scores["pd"].to_numpy() == pytest.approx(scorecard.predict_proba(rows)[:, 1], abs=1e-7)
    assert scores["n_unseen"].tolist() == [0] * 50 + [1] * 50
    assert abs(scores["score"].to_numpy() - scorecard.score(rows))[50:].min() > 0.1


@pytest.mark.parametrize("style", ["summary", "detailed"])
def test_its_table_as_a_file(optbinning, loans, imported, style):
    scorecard = fitted(optbinning, *loans, **PDO)
    text = scorecard.table(style).to_csv()
    with pytest.raises(CardError, match="special codes"):
        imported(text)
    card = imported(text, special=[-9, -8])
    assert card == scoresql.import_card(scorecard.table(style), special=[-9, -8])
    scores = scoresql.score(card, loans[0])["score"].to_numpy()
    assert scores == pytest.approx(scorecard.score(loans[0]), abs=3e-6, rel=0)


@pytest.mark.parametrize("settings", [{}, PDO | {"reverse_scorecard": True}])
def test_a_scorecard_that_runs_the_other_way_is_refused(optbinning, loans, settings):
    scorecard = fitted(optbinning, loans[0][["age"]], loans[1], **settings)
    for source in (scorecard, scorecard.table("detailed")):
        with pytest.raises(CardError, match="higher score is riskier"):
            scoresql.import_card(source, special=[-9, -8])


@pytest.mark.parametrize("settings", [{}, {"intercept_based": True}, {"fit": {}}])
def test_a_reversed_scorecard_is_turned_round_with_its_own_pd(optbinning, loans, settings):
    scorecard = fitted(optbinning, *loans, **PDO, **settings, reverse_scorecard=True)
    options = {
        "higher_is_riskier": True,
        "special": [-9, -8],
        "scale": {"points": 600, "odds": 50, "pdo": 20},
    }
    for source in [scorecard] + [scorecard.table("detailed")] * (not scorecard.intercept_based):
        scores = scoresql.score(scoresql.import_card(source, **options), loans[0])
        assert scores["pd"].to_numpy() == pytest.approx(scorecard.predict_proba(loans[0])[:, 1], abs=1e-6)
    if not scorecard.intercept_based:
        with pytest.raises(CardError, match="has no WoE"):
            scoresql.import_card(scorecard.table("summary"), **options)


def test_an_unfitted_object_is_refused(optbinning):
    with pytest.raises(CardError, match="no fitted Scorecard"):
        scoresql.import_card(optbinning.BinningProcess(["age"]))


@pytest.mark.parametrize("name", ["german", "hmeq", "heloc"])
def test_public_data(optbinning, shared_data, name):
    rows = pd.read_parquet(shared_data / "credit" / f"{name}.parquet")
    bad = rows.pop("bad")
    scorecard = fitted(optbinning, rows, bad, codes=(-9, -8, -7), **PDO)
    scores = scoresql.score(scoresql.import_card(scorecard), rows)["score"].to_numpy()
    assert scores == pytest.approx(scorecard.score(rows), abs=5e-7 * rows.shape[1], rel=0)
