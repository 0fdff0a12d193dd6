"""Small synthetic samples, and checks that every trained card must pass."""

import numpy as np
import pandas as pd

import scoresql
from scoresql.support.metrics import separation
from tests.counting import counts_by_score


def outcomes(random, log_odds_of_bad):
    return (random.random(len(log_odds_of_bad)) < 1 / (1 + np.exp(-log_odds_of_bad))).astype(int)


def book(rows=4000, seed=0):
    random = np.random.default_rng(seed)
    age, income = random.integers(18, 75, rows), np.exp(random.normal(10.5, 0.5, rows)).round(2)
    home = random.choice(["rent", "own", "family", "other"], rows, p=[0.4, 0.35, 0.17, 0.08])
    debt, blank = random.gamma(2, 0.15, rows), random.random(rows) < 0.1
    risk = -1.6 - 0.03 * (age - 45) - 0.9 * (np.log(income) - 10.5) + np.where(blank, 1, 2.5 * (debt - 0.3))
    risk += pd.Series(home).map({"rent": 0.4, "own": -0.6, "family": 0, "other": 0.9}).to_numpy()
    columns = {"age": age, "income": income, "home": home, "debt": np.where(blank, np.nan, debt)}
    return pd.DataFrame(columns | {"noise": random.normal(size=rows), "bad": outcomes(random, risk)})


def counted(*cells):
    """Rows of one feature x, from (value, goods, bads)."""
    rows = [(x, bad) for x, *counts in cells for bad, count in enumerate(counts) for _ in range(count)]
    return pd.DataFrame(rows, columns=["x", "bad"])


def train(data, spec=None, **features):
    """Keyword arguments are the spec's sections for features."""
    return scoresql.train(data, "bad", spec=(spec or {}) | {"features": features})


def feature(card, name="x"):
    return next(each for each in card.features if each.name == name)


def bin_of(card, kind, name="x"):
    return next(each for each in feature(card, name).bins if each.kind == kind)


def dropped(card):
    return {each.name: each.dropped for each in card.training.candidates if each.dropped}


def noticed(card, words):
    return any(words in notice for notice in card.training.notices)


def auc(card, data):
    return separation(*counts_by_score(scoresql.score(card, data)["score"], data["bad"])[1:]).auc


def retrained(card, data, folder, **options):
    card.save(folder / "card.json")
    (folder / "spec.toml").write_text(scoresql.to_spec(scoresql.load(folder / "card.json")), "utf-8")
    return scoresql.train(data, spec=folder / "spec.toml", **options)


def assert_valid(card):
    for each in card.features:
        total = sum(bin.count for bin in each.bins)
        assert each.coefficient > 0
        assert all(bin.count >= 0.05 * total - 1e-3 for bin in each.bins if bin.kind in ("range", "category"))
        steps = np.diff([bin.bads / bin.count for bin in each.ranges])
        assert (steps > 0).all() or (steps < 0).all()
        earning = sorted((bin.woe, bin.points) for bin in each.bins if bin.woe)
        assert (np.diff([points for _, points in earning]) >= 0).all()
        assert all(bin.points % 1 == 0 for bin in each.bins)
