"""Intervals and tests from counts, against calculations on rows and against simulation."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm

import scoresql
from scoresql.support.metrics import ClassWeights, Estimate, delong_gini, hanley_mcneil_error


def delong_on_rows(bad, *scores):
    """The Ginis and their covariance matrix, from every pair of a good and a bad, as DeLong wrote it."""
    bad = np.asarray(bad, bool)
    wins = [np.sign(np.subtract.outer(each[~bad], each[bad])) for each in map(np.asarray, scores)]
    parts = [np.cov([each.mean(axis) for each in wins]) / wins[0].shape[1 - axis] for axis in (0, 1)]
    return [each.mean() for each in wins], np.atleast_2d(sum(parts))


def from_counts(bad, scores, weights=1.0, baseline=None):
    cells, cell = np.unique([scores, scores if baseline is None else baseline], axis=1, return_inverse=True)
    classes = (
        ClassWeights(*(np.bincount(cell, (bad == side) * weights**power) for power in (1, 2)))
        for side in (0, 1)
    )
    return delong_gini(cells[0], *classes, None if baseline is None else cells[1])


@settings(max_examples=40)
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5), st.booleans()), max_size=40))
def test_counts_give_what_pairs_of_rows_give(rows):
    first, second, bad = np.array([*rows, (0, 1, 0), (3, 3, 0), (2, 0, 1), (3, 5, 1)], float).T
    ginis, covariance = delong_on_rows(bad, first, second)
    assert from_counts(bad, first) == pytest.approx((ginis[0], covariance[0, 0] ** 0.5))
    paired = from_counts(bad, second, baseline=first)
    assert paired.value == pytest.approx(ginis[1] - ginis[0])
    assert paired.error**2 == pytest.approx([1, -1] @ covariance @ [1, -1])


def test_too_few_rows_give_no_interval():
    assert np.isnan(from_counts(np.zeros(3), np.arange(3))).all()
    one_bad = from_counts(np.array([1, 0, 0]), np.arange(3))
    assert one_bad.value == 1 and np.isnan([*one_bad.interval(), one_bad.p_value]).all()
    assert Estimate(0, 0).p_value == 1


def draw(random, rows=1500):
    """Bads score one standard deviation below goods, so the true Gini is known."""
    bad = random.random(rows) < 0.15
    return bad, random.normal(size=rows) - bad


TRUE_GINI = 2 * norm.cdf(0.5**0.5) - 1


@pytest.mark.parametrize("sampled", [False, True], ids=["unweighted", "sampling weights"])
def test_intervals_cover_the_true_gini(sampled):
    random, covered = np.random.default_rng(1), []
    for _ in range(400):
        bad, scores = draw(random, 4000 if sampled else 1500)
        chance = np.where(sampled & (scores > -0.5), 0.2, 1)
        kept = random.random(len(bad)) < chance
        # The scale of sampling weights must not matter.
        low, high = from_counts(bad[kept], scores[kept].round(1), 7 / chance[kept]).interval()
        covered.append(low < TRUE_GINI < high)
    assert 0.92 < np.mean(covered) < 0.98


def test_equally_good_scores_differ_one_time_in_twenty():
    random, paired, fallen = np.random.default_rng(2), [], []
    for _ in range(400):
        bad, scores = draw(random, 800)
        first, second = ((scores + random.normal(0, 0.5, len(bad))).round(1) for _ in range(2))
        paired.append(from_counts(bad, first, baseline=second).p_value)
        fallen.append(from_counts(bad, scores).minus(from_counts(*draw(random, 400))).p_above_zero)
    assert 0.02 < np.mean(np.less(paired, 0.05)) < 0.08
    assert 0.02 < np.mean(np.less(fallen, 0.05)) < 0.08


def test_the_approximation_for_older_cards_is_close():
    bad, scores = draw(np.random.default_rng(3), 20_000)
    gini = from_counts(bad, scores)
    approximate = hanley_mcneil_error((gini.value + 1) / 2, (~bad).sum(), bad.sum())
    assert approximate == pytest.approx(gini.error, rel=0.15)


def test_compare_tests_the_pair(card, loans):
    rows = loans[:1500].assign(rival=lambda each: each["ratio"].round(2))
    result = scoresql.compare(card, "rival", rows, "bad", higher_is_riskier=True)
    ginis, covariance = delong_on_rows(rows["bad"], scoresql.score(card, rows)["score"], -rows["rival"])
    error, gain = np.sqrt([1, -1] @ covariance @ [1, -1]), ginis[1] - ginis[0]
    champion, challenger = result.performance.to_dict("records")
    assert champion["gini_high"] == pytest.approx(ginis[0] + norm.isf(0.025) * covariance[0, 0] ** 0.5)
    assert challenger["gini_gain_low"] == pytest.approx(gain - norm.isf(0.025) * error)
    assert challenger["p_value"] == pytest.approx(2 * norm.sf(abs(gain) / error))
    assert "The champion ranks better" in repr(result)
    assert "could be chance: p = 1.000" in scoresql.compare(card, card, rows, "bad").verdict


def test_weights_that_count_applicants_give_the_interval_of_the_rows(loans):
    rows = loans[["age", "home", "bad"]]
    grouped = rows.value_counts(dropna=False).rename("n").reset_index()
    card = scoresql.train(grouped, "bad", "n", spec={"sample": {"weights": "counts"}})
    whole, counted = (scoresql.compare(card, card, each, "bad").performance for each in (rows, grouped))
    pd.testing.assert_frame_equal(whole, counted)
    sampled = scoresql.compare(card, card, grouped.rename(columns={"n": "w"}), "bad", weight="w")
    assert sampled.performance["gini_low"][0] < whole["gini_low"][0] - 0.1
