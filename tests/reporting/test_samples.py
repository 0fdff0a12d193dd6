"""Development, holdout and later rows are never pooled, and never given a name that is not theirs."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score

import scoresql
from scoresql.card.edits import was_edited

OUT_OF_TIME = {"column": "day", "start": "2025-07-01"}


@pytest.fixture(scope="module")
def book():
    """Two years of loans. In the second, the feature x says nothing of the outcome any more."""
    random, rows = np.random.default_rng(0), 8_000
    day = pd.Timestamp("2025-01-01") + pd.to_timedelta(random.integers(0, 730 * 24, rows), "h")
    x, y = random.normal(size=(2, rows)).round(2)
    odds = np.exp(1.5 + x * (day.year == 2025) + 0.6 * y)
    return pd.DataFrame(
        {"day": day, "x": x, "y": y, "bad": (random.random(rows) < 1 / (1 + odds)).astype(float)}
    )


@pytest.fixture(scope="module")
def first_year(book):
    return book[book["day"] < "2026"]


def trained(rows, holdout=None):
    return scoresql.train(rows, "bad", spec={"holdout": holdout} if holdout else None)


def as_released(card):
    """With no more in its record than a card of format 1 has."""
    record, older = card.training, {"gini_error": None, "bins": {}}
    samples = {name: getattr(record, name).replace(**older) for name in ("development", "holdout")}
    return card.replace(training=record.replace(holdout_span=None, points_fingerprint=None, **samples))


def names(report):
    """A star marks a sample that comes from the record."""
    return list(report.samples["sample"] + np.where(report.samples["recorded"], "*", ""))


def gini(card, rows):
    return pytest.approx(2 * roc_auc_score(rows["bad"], -scoresql.score(card, rows)["score"]) - 1)


@pytest.mark.parametrize("older", [False, True], ids=["recorded span", "counts alone"])
@pytest.mark.parametrize("holdout", [OUT_OF_TIME, {"column": "day", "share": 0.4}], ids=["start", "share"])
def test_a_holdout_out_of_time(book, first_year, database, holdout, older):
    card = trained(first_year, holdout)
    card, record = as_released(card) if older else card, card.training
    database.load(pa.Table.from_pandas(book))
    report = scoresql.report(card, "loans", db=database.db)
    assert names(report) == ["Development", "Holdout", "Later data"]
    assert list(report.samples["row_count"]) == [
        record.development.rows,
        record.holdout.rows,
        8000 - len(first_year),
    ]
    later = gini(card, book.drop(first_year.index))
    assert list(report.samples["gini"]) == [
        *(pytest.approx(e.gini, abs=1e-6) for e in (record.development, record.holdout)),
        later,
    ]
    assert report.findings[0].topic == "Separation has fallen" and "in later data" in report.findings[0].text


def test_outcomes_that_changed_since_training_are_not_called_the_recorded_ones(book, first_year):
    card = trained(first_year, OUT_OF_TIME)
    rows = book.assign(bad=book["bad"].mask(book.index % 50 == 0, 1), day=book["day"].mask(book.index < 40))
    assert names(scoresql.report(card, rows)) == [
        "Development*", "Development period", "Undated", "Holdout*", "Holdout period", "Later data",
    ]  # fmt: skip
    assert names(scoresql.report(as_released(card), rows))[-2:] == ["Holdout*", "Out of time"]


def test_later_data_alone_is_held_against_the_record(book, first_year):
    card, later = trained(first_year, OUT_OF_TIME), book.drop(first_year.index)
    report, whole = scoresql.report(card, later), scoresql.report(card, book)
    assert names(report) == ["Development*", "Holdout*", "Later data"]
    columns = ["gini", "gini_low", "gini_high", "fall_p"]
    pd.testing.assert_frame_equal(report.samples[columns], whole.samples[columns], atol=1e-4)
    for recorded, measured in zip(report._evidence.samples, whole._evidence.samples, strict=True):
        assert recorded.bins[0].weights.bads == pytest.approx(measured.bins[0].weights.bads)
    assert names(scoresql.report(card, later.drop(columns="day")))[-1] == "This data"


def test_later_rows_with_no_outcome_yet_leave_the_holdout_to_be_judged(book, first_year):
    rows = book.assign(bad=book["bad"].where(book["day"] < "2026"), x=book["x"] - (book["day"] >= "2026"))
    report = scoresql.report(trained(first_year, OUT_OF_TIME), rows, period="day")
    assert report.samples["gini"].isna().tolist() == [False, False, True]
    assert report.findings[0].topic == "Drift" and "Bad rate by score in the holdout" in report.html


def test_a_random_holdout_is_found_again_in_a_file(first_year, tmp_path):
    card = trained(first_year, {"share": 0.3})
    first_year.sample(frac=1, random_state=0).assign(added=range(len(first_year))).to_csv(
        tmp_path / "a.csv", index=False
    )
    report = scoresql.report(card, tmp_path / "a.csv")
    assert names(report) == ["Development", "Holdout"]
    assert report.samples["gini"][1] == pytest.approx(card.training.holdout.gini, abs=1e-6)


def test_a_random_holdout_in_a_database_is_judged_by_the_record(book, first_year, database):
    card = trained(first_year, {"share": 0.3})
    database.load(pa.Table.from_pandas(book))
    report = scoresql.report(card, "loans", period="day", db=database.db)
    assert names(report) == ["Development*", "Development and holdout", "Holdout*", "Later data"]
    assert report.samples["fall_p"].isna().tolist() == [True, True, False, False]


def test_later_rows_below_those_of_a_random_holdout(book, first_year):
    rows = pd.concat([first_year, book.drop(first_year.index)])
    assert names(scoresql.report(trained(first_year, {"share": 0.3}), rows, period="day"))[-1] == "Later data"


def test_data_with_the_same_totals_is_not_the_development_sample(first_year):
    card = trained(first_year)
    assert names(scoresql.report(card, first_year)) == ["Development"]
    other = first_year.assign(bad=first_year["bad"].to_numpy()[::-1])
    assert names(scoresql.report(card, other, period="day")) == ["Development*", "This data"]
    assert names(scoresql.report(scoresql.rescale(card, pdo=33), first_year)) == ["Development"]


def test_a_decline_in_the_last_periods_of_unknown_data(book, first_year):
    rows = pd.concat([first_year[1:]] * 2 + [book[book["day"] >= "2026-09"]] * 2)
    report = scoresql.report(trained(first_year), rows, period="day", every="quarter")
    assert names(report)[-1] == "This data"
    assert report.findings[0].severity == "high" and "in 2026-Q3 to 2026-Q4" in report.findings[0].text


def test_an_edited_card_is_measured_afresh(first_year):
    card = trained(first_year, OUT_OF_TIME)
    flat = card.features[0].replace(bins=[bin.replace(points=0) for bin in card.features[0].bins])
    edited = card.replace(features=[flat, *card.features[1:]])
    report = scoresql.report(edited, first_year)
    assert report.findings[0].topic == "The card was edited after training"
    assert names(report) == ["Development", "Holdout"]
    assert report.samples["gini"][1] == gini(edited, first_year[first_year["day"] >= "2025-07-01"])


def test_the_decay_of_a_lending_club_card_comes_first(shared_data):
    path = shared_data / "credit" / "lc_2007_2018.parquet"
    spec = {"holdout": {"column": "issue_date", "start": "2016-07-01"}}
    card = scoresql.train(path, "bad", exclude=["issue_d", "grade", "int_rate"], spec=spec)
    found = scoresql.report(card, path, period="issue_date", every="year").findings
    assert [each.topic for each in found[:2]] == ["Separation has fallen", "PD is too low"]
    assert not any("2011" in each.text for each in found)


def topics(report):
    return {each.topic: each for each in report.findings}


def outcomes(rows, strength=1.0, level=1.5, seed=1):
    odds = np.exp(level + strength * rows["x"] + 0.6 * rows["y"])
    return (np.random.default_rng(seed).random(len(rows)) < 1 / (1 + odds)).astype(float)


@pytest.mark.parametrize(
    ("holdout", "later", "topic", "severity"),
    [
        ({"level": 0.8}, {"level": 2.5}, "PD is too low", "high"),
        ({"level": 0.8}, {"level": 1.4}, "PD is too low", "high"),
        ({"level": 2.2}, {}, "PD is too high", "low"),
        ({"strength": 0}, {}, "Separation has fallen", "low"),
        ({"strength": 0}, {"level": 2.5}, "Separation has fallen", "high"),
    ],
)
def test_only_mature_later_data_contradicts_the_holdout(book, holdout, later, topic, severity):
    periods = [book["day"] >= "2026", book["day"] >= "2025-07-01"]
    rows = book.assign(bad=np.select(periods, [outcomes(book, **e) for e in (later, holdout)], book["bad"]))
    found = topics(scoresql.report(trained(rows[~periods[0]], OUT_OF_TIME), rows))
    assert found[topic].severity == severity
    assert not {"PD is too low", "PD is too high"} <= {t for t in found if found[t].severity == "high"}


@pytest.mark.parametrize("known", [[], [1], [1, 0, 0]])
def test_a_few_later_outcomes_are_not_shown(book, first_year, known):
    later = book.drop(first_year.index)
    rows = pd.concat([first_year, later.assign(bad=pd.Series(known, later.index[: len(known)], float))])
    report = scoresql.report(trained(first_year, OUT_OF_TIME), rows, period="day", every="year")
    shown = report.samples.iloc[-1]
    assert (shown["row_count"], shown["outcome_count"]) == (len(later), 0)
    assert shown[["bad_rate", "mean_pd", "gini"]].isna().all()
    assert not report._evidence.periods[-1].counts.scored.known.any()


def test_a_recalibration_is_logged_and_its_rows_are_no_test(first_year, tmp_path):
    card, holdout = trained(first_year, OUT_OF_TIME), first_year[first_year["day"] >= "2025-07-01"]
    scoresql.rescale(card, data=holdout, target="bad").save(tmp_path / "card.json")
    report = scoresql.report(scoresql.load(tmp_path / "card.json"), first_year)
    assert "in the holdout" in topics(report)["The PD is not tested independently"].text
    assert f"among {len(holdout):,} outcomes" in report.html
    assert "still those that were trained" not in report.html and "trains the card again" not in report.html


@pytest.mark.parametrize("hidden", [False, True], ids=["points alone", "log-odds too"])
def test_an_edit_shows_without_a_hash_of_the_points(first_year, hidden):
    card = as_released(trained(first_year, OUT_OF_TIME))
    first, *others = card.features
    bins = [*first.bins[:-3], *(b.replace(points=b.points - 60) for b in first.bins[-3:])]
    edited = card.replace(features=[first.replace(bins=bins), *others])
    assert was_edited(edited)
    report = scoresql.report(scoresql.rescale(edited, pdo=21) if hidden else edited, first_year)
    assert "against a recorded" in topics(report)["The card was edited after training"].text
    assert names(report) == ["Development", "Holdout"]
    coarser = scoresql.report(scoresql.rescale(card, pdo=2), first_year)
    assert "The card was edited after training" not in topics(coarser)


def test_data_that_lacks_the_cards_weight(first_year):
    card = scoresql.train(first_year.assign(w=5 - 4 * first_year["bad"]), "bad", weight="w")
    report = scoresql.report(card, first_year)
    assert names(report) == ["Development*", "Training data"]
    assert "'w'" in topics(report)["The card's weight is absent"].text
    assert "recalibrate" not in report.html and "“w” is absent" in report.html


@pytest.mark.parametrize(
    ("sample", "holdout", "expected"),
    [
        ({"goods_share": 0.3}, None, ["Development*", "Training data"]),
        ({"goods_share": 0.3}, {"share": 0.3}, ["Development*", "Training data", "Holdout*"]),
        ({"max_rows": 1500}, {"share": 0.3}, ["Development", "Holdout"]),
        ({"max_rows": 1500, "goods_share": 0.3}, OUT_OF_TIME, ["Development", "Holdout"]),
    ],
)
def test_sampled_training_data_is_never_new(book, first_year, sample, holdout, expected):
    card = scoresql.train(
        first_year, "bad", spec={"sample": sample} | ({"holdout": holdout} if holdout else {})
    )
    assert names(scoresql.report(card, first_year)) == expected
    with_later = names(scoresql.report(card, book, period="day", every="year"))
    assert with_later[-1] == "Later data"


def test_the_recorded_holdouts_pd_is_judged(first_year):
    rows = first_year.assign(
        bad=first_year["bad"].mask(first_year["day"] >= "2025-07-01", outcomes(first_year, level=0.8))
    )
    report = scoresql.report(trained(rows, OUT_OF_TIME), rows.drop(columns="day"))
    assert names(report)[-1] == "Holdout*" and "in the holdout" in topics(report)["PD is too low"].text


def test_a_later_baseline_is_not_called_development(book, first_year):
    card, claim = trained(first_year), "holds from its development"
    assert claim in scoresql.report(card, first_year).html
    assert claim not in scoresql.report(scoresql.set_baseline(card, book, "bad"), first_year).html
