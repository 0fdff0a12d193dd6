"""PSI worked out row by row, with none of scoresql's binning or arithmetic, and data to try it on."""

import math
from collections import Counter
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.stats import chi2

from scoresql.card import ScoreBaseline


def load(engine, table, name="loans"):
    """As the engine's own `load`, but dates too."""
    if hasattr(engine, "TYPES") and engine.dialect == "postgres":
        engine.TYPES = engine.TYPES | {
            "date32[day]": "date",
            "timestamp[us]": "timestamp",
            "timestamp[us, tz=UTC]": "timestamptz",
        }
    engine.load(table if isinstance(table, pa.Table) else pa.table(table), name)


def find_bin(feature, value):
    kinds = [bin.kind for bin in feature.bins]
    if value is None or value != value:
        return kinds.index("missing" if "missing" in kinds else "unseen")
    value = float(value) if feature.type == "number" else value
    for index, bin in enumerate(feature.bins):
        if value in bin.values:
            return index
    if isinstance(value, str):
        return feature.text_index(value)
    for index, bin in enumerate(feature.bins):
        if bin.kind == "range" and (
            bin.upper is None or value < bin.upper or (value == bin.upper and feature.closed == "right")
        ):
            return index
    return kinds.index("other" if "other" in kinds else "unseen")


def row_score(card, row):
    points = [f.bins[find_bin(f, row[f.name])].points for f in card.features]
    return None if None in points else round(math.fsum([card.base_points, *points]), card.decimals)


def tallies(card, rows, cuts):
    """For the score and then each feature: the rows in each bin, and the mean points."""
    scores = [row_score(card, row) for row in rows]
    found = [(Counter(None if s is None else sum(s >= cut for cut in cuts) for s in scores), mean(scores))]
    for feature in card.features:
        bins = [find_bin(feature, row[feature.name]) for row in rows]
        found.append((Counter(bins), mean([feature.bins[index].points for index in bins])))
    return found


def mean(values):
    known = [value for value in values if value is not None]
    return math.fsum(known) / len(known) if known else None


def with_baseline(card, table):
    rows = (table if isinstance(table, pa.Table) else pa.table(table)).to_pylist()
    scores = sorted(score for row in rows if (score := row_score(card, row)) is not None)
    cuts = (
        sorted({scores[len(scores) * tenth // 10] for tenth in range(1, 10)} - {scores[0]}) if scores else []
    )
    (deciles, average), *each = tallies(card, rows, cuts)
    features = [
        feature.replace(bins=[bin.replace(count=counts[n], bads=None) for n, bin in enumerate(feature.bins)])
        for feature, (counts, _) in zip(card.features, each, strict=True)
    ]
    baseline = ScoreBaseline(
        cuts=cuts,
        counts=[deciles[n] for n in range(len(cuts) + 1)],
        unscored=deciles[None],
        mean=average or 0,
        sample_size=len(rows),
    )
    return card.replace(features=features, score_baseline=baseline)


def psi(expected, actual):
    m, n, total = expected.total(), actual.total(), 0
    for bin in {*expected, *actual}:
        p, q = expected[bin] / m, actual[bin] / n
        p, q = p or min(0.5 / m, q), q or min(0.5 / n, p)
        total += (q - p) * math.log(q / p)
    return total


def stability(card, baseline_rows, rows):
    """What monitoring should say of one group."""
    cuts, results = card.score_baseline.cuts, []
    names = ["(score)", *(feature.name for feature in card.features)]
    sides = zip(names, tallies(card, baseline_rows, cuts), tallies(card, rows, cuts), strict=True)
    for name, (expected, before), (actual, after) in sides:
        value, freedom = psi(expected, actual), len({*expected, *actual}) - 1
        critical = (1 / len(rows) + 1 / len(baseline_rows)) * (chi2.ppf(0.95, freedom) if freedom else 0)
        status = "shifted" if value > 0.25 else "watch"
        status = "stable" if value < 0.1 else "inconclusive" if value < critical else status
        results.append(
            {
                "feature": name,
                "row_count": len(rows),
                "psi": value,
                "critical_psi": critical,
                "status": status,
                "points_shift": None if None in (before, after) else after - before,
            }
        )
    return results


def records(frame):
    return [{k: None if pd.isna(v) else v for k, v in row.items()} for row in frame.to_dict("records")]


def applications(rows, seed=0, older=0):
    """Rows for the card LOANS, over the first half of 2026."""
    rng = np.random.default_rng(seed)
    age = np.where(rng.random(rows) < 0.05, -9, rng.integers(18, 50, rows) + older)
    return pa.table(
        {
            "id": np.arange(rows),
            "applied": [date(2026, 1, 1) + timedelta(int(day)) for day in rng.integers(0, 181, rows)],
            "channel": rng.choice(["web", "branch"], rows).tolist(),
            "age": pa.array(age, mask=rng.random(rows) < 0.05),
            "ratio": rng.random(rows) * 0.3,
            "home": pa.array(rng.choice(["own", "rent", "it's", "boat"], rows), mask=rng.random(rows) < 0.1),
            "bad": pa.array((rng.random(rows) < 6 / age.clip(18)).astype(int), mask=rng.random(rows) < 0.1),
        }
    )
