import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score
from statsmodels.stats.proportion import confint_proportions_2indep, proportions_ztest

import scoresql
from scoresql.card import Band, Policy
from scoresql.errors import DataError
from scoresql.reporting.fairness import SMALL_GROUPS


@pytest.fixture(scope="module")
def people(loans):
    """Group b is mostly young. Twenty people are in a group of their own, and twenty-seven in another."""
    random = np.random.default_rng(0)
    group = np.where(random.random(len(loans)) < np.where(loans["age"] < 25, 0.9, 0.2), "b", "a").astype(
        object
    )
    group[:20], group[20:47], group[47:147] = "rare", "few", None
    return loans.assign(group=group)


def test_figures_by_group(card, people, database):
    line = scoresql.score(card, people)["score"].median()
    card = card.replace(policy=Policy(bands=[Band(name="approve", lower=line), Band(name="decline")]))
    database.load(pa.Table.from_pandas(people))
    report = scoresql.report(card, "loans", "bad", fairness="group", db=database.db)
    found, rows = report.fairness["group"], people.join(scoresql.score(card, people, points=True))
    a, b = (rows[rows["group"] == name] for name in "ab")
    ours = found.groups.set_index("group").loc["b"]
    counts = [(each["score"] >= line).sum() for each in (b, a)]

    assert found.reference == "a"
    assert ours["approval_ratio"] == pytest.approx(counts[0] / len(b) / (counts[1] / len(a)))
    interval = confint_proportions_2indep(counts[0], len(b), counts[1], len(a), "log", "ratio")
    assert (ours["ratio_low"], ours["ratio_high"]) == pytest.approx(interval)
    assert ours["approval_p"] == pytest.approx(
        proportions_ztest(counts, [len(b), len(a)])[1], rel=1e-6, abs=0
    )
    assert ours["auc"] == pytest.approx(roc_auc_score(b["bad"], -b["score"]))
    assert (ours["bad_rate"], ours["mean_pd"]) == pytest.approx((b["bad"].mean(), b["pd"].mean()))
    gaps = b.filter(like="_points").mean() - a.filter(like="_points").mean()
    assert found.gaps.loc["b"].to_numpy() == pytest.approx(gaps.to_numpy())
    assert ours["score_gap"] == pytest.approx(gaps.sum())
    assert "Approval rates differ" in [each.topic for each in report.findings]


def test_a_small_group_is_hidden_and_cannot_be_worked_out(card, people):
    report = scoresql.report(card, people, "bad", fairness=["group"])
    sizes = report.fairness["group"].groups.set_index("group")["row_count"]
    assert sizes[2:].to_dict() == {"(missing)": 100, SMALL_GROUPS: 47}
    assert ">rare<" not in report.html and ">few<" not in report.html


def test_a_group_of_one_class_or_of_nobody(card, people):
    rows = people.assign(group=people["bad"] == 1, each=people["id"][:2000])
    found = scoresql.report(card, rows, "bad", fairness=["group", "each", "home"]).fairness
    assert found["group"].groups["auc"].isna().all() and len(found["group"].groups) == 2
    assert list(found["each"].groups["group"]) == ["(missing)", SMALL_GROUPS]
    with pytest.raises(DataError, match="too many to compare"):
        scoresql.report(card, people.assign(group=people.index % 100), "bad", fairness="group")


def test_one_stray_row_hides_no_large_group(card, loans):
    sex = np.where(loans.index < 3500, "M", "F").astype(object)
    sex[-1] = None
    report = scoresql.report(card, loans.assign(sex=sex), "bad", fairness="sex")
    assert report.fairness["sex"].groups[["group", "row_count"]].values.tolist() == [["M", 3501], ["F", 2499]]
    assert "The figures of M include under 30" in report.html


def test_a_groups_one_outcome_is_not_the_total_less_the_others(card, loans):
    rows = loans.assign(group=np.where(loans.index < 40, "rare", "big"), bad=loans["bad"][39:])
    report = scoresql.report(card, rows, "bad", fairness="group")
    big, rare = report.fairness["group"].groups.to_dict("records")
    assert (rare["row_count"], np.isnan(rare["bad_rate"])) == (40, True)
    assert big["bad_rate"] == pytest.approx(report.samples["bad_rate"][0], abs=1e-12)


def test_with_reject_inference_the_pd_is_that_of_accepts(loans):
    rejected = (loans["ratio"] > 0.12) & (loans.index % 4 > 0)
    rows = loans[["age", "ratio", "home", "month"]].assign(bad=loans["bad"].mask(rejected))
    card = scoresql.train(rows, "bad", spec={"rejects": {"method": "fuzzy", "extra_risk": 4}})
    groups = (
        scoresql.report(card, rows.assign(everyone="all"), fairness="everyone").fairness["everyone"].groups
    )
    assert groups["mean_pd"][0] == pytest.approx(groups["bad_rate"][0], abs=0.002)
    assert 0.3 < groups["jeffreys_p"][0] < 0.7
