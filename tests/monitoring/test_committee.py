import logging
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import ks_2samp, mannwhitneyu

import scoresql
from scoresql import LabelRules
from scoresql.errors import CardError, DataError, OptionError
from scoresql.monitoring.vintage_curves import flat_from
from tests.decision_cards import DECIDING
from tests.monitoring import books
from tests.monitoring.books import CARD, band_of, book, decided, month_of
from tests.monitoring.reference import find_bin, with_baseline
from tests.monitoring.test_label import ACCOUNTS, HISTORY, OPENED, SNAPPED, SNAPSHOTS

seeds, periods = st.integers(0, 10**6), st.sampled_from(["month", "quarter", "year"])


def keyed(frame, keys, *values):
    frame = frame.reindex(columns=[*keys, *values]).astype(object)
    rows = frame.where(frame.notna(), None).to_numpy().tolist()
    table = {tuple(row[: len(keys)]): tuple(row[len(keys) :]) for row in rows}
    assert len(table) == len(rows)
    return table


@settings(max_examples=30)
@given(
    seeds,
    periods,
    st.sampled_from(["application", "behaviour", "collection"]),
    st.sampled_from([None, "card", "band"]),
    st.integers(1, 14),
    st.sampled_from([None, "2024-11-29"]),
)
def test_vintages_equal_pandas(seed, every, kind, source, months, as_of):
    accounts, history = book(seed)
    rules = LabelRules(key="id", date="opened", kind=kind, bad_dpd=60 + seed % 2 * 30, window=5, as_of=as_of)
    options, bands = {
        None: ({}, [None] * len(accounts)),
        "card": ({"card": CARD}, list(map(band_of, accounts["x"].to_pylist()))),
        "band": ({"band": "grade"}, accounts["grade"].to_pylist()),
    }[source]
    found = scoresql.vintages(accounts, history, rules, every=every, months=months, **options)
    expected = books.vintages(accounts, history, rules, bands, every, months, as_of and 2024 * 12 + 9)
    assert keyed(found, ["cohort", "band", "months_on_book"], "accounts", "bads") == expected
    assert found["bad_rate"].tolist() == pytest.approx((found["bads"] / found["accounts"]).tolist())


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("fixed", [False, True])
def test_at_the_window_vintages_count_what_label_does(seed, fixed):
    accounts, history = book(seed, 60)
    dates = {"on": ["2024-03", "2024-06"], "kind": "behaviour"} if fixed else {"date": "opened"}
    rules = LabelRules(key="id", window=4, snapshot_date="month", lookback=2, **dates)
    snapshots = history.to_pandas().dropna(subset="id").drop_duplicates(["id", "month"]).astype({"id": int})
    sample = scoresql.label(
        accounts, history, LabelRules(**vars(rules) | {"indeterminate_dpd": 90}), snapshots
    )
    found = scoresql.vintages(accounts, history, rules, snapshots, card=CARD).query("months_on_book == 4")
    expected = sample.groupby(sample["x"].map(band_of))["bad"].agg(["size", "sum"])
    assert len(expected)
    sums = found.groupby(found["band"].astype(str))[["accounts", "bads"]].sum()
    assert sums.to_numpy().tolist() == expected.to_numpy().tolist()


def test_fixed_dates_take_the_accounts_own_bands():
    accounts, history = book(1, 60)
    fixed = LabelRules(key="id", on="2024-04", kind="behaviour")
    dated = accounts.set_column(1, "opened", [[date(2024, 4, 30)] * 60])
    expected = scoresql.vintages(
        dated, history, LabelRules(key="id", date="opened", kind="behaviour"), card=CARD
    )
    assert len(expected)
    pd.testing.assert_frame_equal(scoresql.vintages(accounts, history, fixed, card=CARD), expected)


def test_vintages_of_nothing_and_of_repeated_accounts(caplog):
    found = scoresql.vintages(ACCOUNTS[:0], HISTORY, OPENED, band="income")
    assert list(found) == ["cohort", "band", "months_on_book", "accounts", "bads", "bad_rate"]
    assert found.empty and found.attrs["flat_from"] is None and "No account has" in caplog.text
    assert scoresql.vintages(ACCOUNTS, HISTORY[:0], OPENED).empty
    with pytest.raises(DataError, match="The key repeats"):
        scoresql.vintages(pa.concat_tables([ACCOUNTS] * 2), HISTORY, OPENED)
    assert set(scoresql.vintages(ACCOUNTS, HISTORY, SNAPPED, SNAPSHOTS)["accounts"]) == {2}
    assert set(scoresql.vintages(ACCOUNTS, HISTORY, SNAPPED, SNAPSHOTS, band="bureau")["band"]) == {1, 3}


def curves(hazards, accounts, seed=0):
    """Monthly cohorts, of which the oldest has reached the last of these monthly rates of going bad."""
    rng = np.random.default_rng(seed)
    return pd.concat(
        [
            pd.DataFrame({"cohort": age, "months_on_book": range(age), "accounts": accounts}).assign(
                bads=rng.binomial(accounts, hazards[:age]).cumsum()
            )
            for age in range(1, len(hazards) + 1)
        ],
        ignore_index=True,
    )


def test_where_curves_flatten():
    hump = [0, 0, 0, *[0.01] * 10, *[0.0005] * 17]
    assert {flat_from(curves(hump, 2_000, seed)) for seed in range(10)} == {12}
    assert flat_from(curves(hump[:12], 2_000)) is None
    assert flat_from(curves([0.0] * 20, 2_000)) is None
    assert flat_from(curves([*hump[:18], *[0.01] * 12], 2_000)) is None
    # A steady rate never flattens, though few accounts make it ragged.
    assert sum(flat_from(curves([0.004] * 30, 50, seed)) is not None for seed in range(40)) == 0


def assert_transitions(found, expected, noun):
    keys = ["period", f"from_{noun}", f"to_{noun}"]
    assert keyed(found, keys, "row_count") == {key: (n,) for key, n in expected.items()}
    for key, (share,) in keyed(found, keys, "share").items():
        assert share == pytest.approx(expected[key] / sum(n for k, n in expected.items() if k[:2] == key[:2]))


@settings(max_examples=25)
@given(seeds, st.none() | periods, st.integers(1, 6), st.booleans())
def test_roll_rates_equal_pandas(seed, every, months, cut_short):
    history = book(seed, 8)[1]
    rows = history.to_pandas().dropna(subset=["id", "month", "dpd"])
    rows = rows[rows["month"] < date(2024, 11, 1)] if cut_short else rows
    worst = rows.groupby(["id", month_of(rows["month"])])["dpd"].max()
    names = ["current", "1-29", "30-59", "60-89", "90-119", "120+"]
    states = pd.cut(worst, [-np.inf, 1, 30, 60, 90, 120, np.inf], right=False, labels=names).to_dict()
    found = scoresql.roll_rates(
        history, "id", months=months, every=every, as_of="2024-10" * cut_short or None
    )
    assert_transitions(found, books.transitions(states, months, every, False), "state")
    assert every or (order := list(map(names.index, found["from_state"]))) == sorted(order)


@settings(max_examples=25)
@given(seeds, st.none() | periods, st.integers(0, 4), st.booleans())
def test_migration_equals_pandas(seed, every, months, by_card):
    """0 months stands for two fixed dates."""
    data = book(seed, 12)[1]
    rows = data.to_pandas().dropna(subset=["id", "month"])
    # Of rows on one day, the worst band counts. No score is worst of all, but a missing band gives way.
    bands = rows["x"].map(band_of) if by_card else rows["grade"].fillna("(none)")
    rows = rows.assign(band=bands, rank=bands.replace("(no score)", "Z"), n=month_of(rows["month"]))
    options = {"card": CARD} if by_card else {"band": "grade"}
    if months:
        options |= {"months": months, "every": every}
    else:
        options |= {"start": "2024-Q1", "end": "2024-08"}
        rows = rows.assign(n=(rows["n"] - 2024 * 12).map({0: 0, 1: 0, 2: 0, 7: 1})).dropna(subset="n")
    states = rows.sort_values(["month", "rank"]).groupby(["id", "n"])["band"].last().to_dict()
    expected = books.transitions(states, months or 1, options.get("every"), True)
    assert_transitions(scoresql.migration(data, "id", "month", **options), expected, "band")


@settings(max_examples=12)
@given(seeds, st.booleans(), st.booleans())
def test_overrides_equal_pandas(seed, grouped, weighted):
    data = decided(seed)
    rows = data.to_pandas()
    words = {" Approved": "approve", "accept": "approve", "DECLINE": "decline", "rejected": "decline"}
    rows = rows.assign(
        segment=rows["grade"].fillna("-") if grouped else "-",
        card=rows["x"].map(band_of).map({"C": "decline", "(no score)": "refer"}).fillna("approve"),
        actual=rows["decision"].map(words).fillna("other"),
        w=rows["w"] if weighted else 1.0,
    )
    found = scoresql.overrides(
        CARD, data, "decision", "bad", by="grade" * grouped or None, weight="w" * weighted
    )
    groups = rows.groupby(["segment", "card", "actual"])
    assert len(found) == len(groups)
    for row in found.to_dict("records"):
        segment = row["segment"] if pd.notna(row.get("segment")) else "-"
        own = groups.get_group((segment, row["card_decision"], row["actual_decision"]))
        peers = rows[(rows["segment"] == segment) & (rows["card"] == row["card_decision"])]
        known = own.dropna(subset="bad")
        assert (row["row_count"], row["outcome_count"], row["bads"]) == (
            len(own),
            len(known),
            known["bad"].sum(),
        )
        with np.errstate(invalid="ignore"):
            rates = [own["w"].sum() / peers["w"].sum(), (known["w"] * known["bad"]).sum() / known["w"].sum()]
        assert [row["share"], row["bad_rate"]] == pytest.approx(rates, nan_ok=True)
    sides = found.dropna(subset="override")[["card_decision", "actual_decision", "override"]]
    assert set(sides.itertuples(index=False, name=None)) == {
        ("approve", "decline", "high side"),
        ("decline", "approve", "low side"),
    }


def test_a_card_with_segments_and_rules():
    data, history = books.applicants(0), book(0, 120)[1]
    scores = scoresql.score(DECIDING, data)
    found = scoresql.overrides(DECIDING, data, "decision", "bad", period="applied")
    assert dict(found.groupby("card_decision")["row_count"].sum()) == dict(scores["decision"].value_counts())
    assert scores["decision"].nunique() == 3 and scores["rule"].nunique() > 1
    known = found["outcome_count"].sum()
    assert (found["mean_pd"] * found["outcome_count"]).sum() / known == pytest.approx(
        scores["pd"][data["bad"].is_valid().to_pylist()].mean()
    )
    bins = scoresql.monitor(DECIDING, data, bins=True, target="bad", baseline=data)
    bads = bins.groupby("feature")["bads"].sum()
    for segment, own in data["bad"].to_pandas().groupby(scores["segment"]):
        assert {bads[feature.title] for feature in DECIDING.features_of(segment)} == {own.sum()}
    # Bands need none of the columns that only the rules read.
    curves = scoresql.vintages(data.drop_columns(["born", "applied"]), history, OPENED, card=DECIDING)
    expected = books.vintages(data, history, OPENED, scores["band"], "month", 60)
    assert keyed(curves, ["cohort", "band", "months_on_book"], "accounts", "bads") == expected


def test_the_spelling_of_decisions(caplog):
    def actual(values, **options):
        found = scoresql.overrides(CARD, pd.DataFrame({"x": [3, 3, 0], "d": values}), "d", **options)
        return dict(found.groupby("actual_decision")["row_count"].sum())

    for values in ([True, True, False], [1.0, 1.0, 0.0], ["Y", "yes", "N"]):
        assert actual(values) == {"approve": 2, "decline": 1}
    assert actual(["Booked", "Booked", "Declined"], approved_value="booked") == {"approve": 2, "decline": 1}
    assert actual([0, 0, 1], approved_value=0, declined_value=1) == {"approve": 2, "decline": 1}
    assert actual(["approved", "approved", None]) == {"approve": 2, "other": 1}
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]
    actual([0, 0, 1])
    assert "wrong way round" in caplog.text
    with pytest.raises(DataError, match="'Booked'.*--approved-value"):
        actual(["Booked", "Booked", "Declined"])


@settings(max_examples=8)
@given(seeds, st.booleans())
def test_bad_rates_of_bins_equal_pandas(seed, weighted):
    data = decided(seed, 60)
    card, rows = with_baseline(CARD, data), data.to_pandas().fillna({"grade": "-"})
    rows["w"] = rows["w"] + 0.5 if weighted else 1.0
    options = {"by": "grade", "bins": True, "weight": "w" * weighted, "baseline": rows.drop(columns="bad")}
    found, without = (scoresql.monitor(card, rows, target=target, **options) for target in ("bad", None))
    pd.testing.assert_frame_equal(found[list(without)], without)
    feature = card.features[0]
    rows["bin"] = [feature.label(feature.bins[find_bin(feature, x)]) for x in rows["x"]]
    for row in found[found["feature"] == "x"].to_dict("records"):
        own = rows[(rows["grade"] == row["segment"]) & (rows["bin"] == row["bin"])].dropna(subset="bad")
        rate = np.average(own["bad"], weights=own["w"]) if len(own) else np.nan
        expected = [len(own), own["bad"].sum(), rate]
        assert [row["outcome_count"], row["bads"], row["bad_rate"]] == pytest.approx(expected, nan_ok=True)
    assert found.groupby("feature")["bads"].sum().tolist() == [rows["bad"].sum()] * 2


@settings(max_examples=12)
@given(seeds, st.booleans())
def test_a_score_column_equals_scipy(seed, riskier):
    rows = decided(seed, 60).to_pandas()
    rows["bad"] = rows["bad"].where(rows["grade"] != "r", 0)
    data = rows if riskier else rows.assign(pd=-rows["pd"])
    found = scoresql.evaluate(data, "pd", "bad", by="grade", higher_is_riskier=riskier)
    groups = rows.groupby("grade", dropna=False)
    for (_, own), row in zip(groups, found.to_dict("records"), strict=True):
        goods, bads = (own["pd"][own["bad"] == side].dropna() for side in (0, 1))
        assert (row["row_count"], row["bads"]) == (len(goods) + len(bads), len(bads))
        assert row["no_outcome"] + row["no_score"] + row["row_count"] == len(own)
        if len(goods) and len(bads):
            auc = mannwhitneyu(bads, goods).statistic / len(goods) / len(bads)
            assert [row["gini"], row["ks"]] == pytest.approx([2 * auc - 1, ks_2samp(goods, bads).statistic])
        else:
            assert pd.isna(row["gini"]) and pd.isna(row["ks"])


@pytest.mark.parametrize("weight", [None, "w"])
def test_a_column_of_a_cards_scores_has_the_cards_cutoffs(weight):
    rows = decided(1, 400).to_pandas()
    rows["s"] = scoresql.score(CARD, rows)["score"]
    options = {"cost_ratio": 1.5, "weight": weight}
    expected = scoresql.cutoffs(CARD, rows, "bad", **options)
    pd.testing.assert_frame_equal(
        scoresql.evaluate_cutoffs(rows, "s", "bad", **options), expected, check_dtype=False
    )


def test_cutoffs_of_a_continuous_pd_are_exact_at_each_thousandth(caplog):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"pd": rng.random(20_000) ** 3})
    rows["bad"] = rng.random(len(rows)) < rows["pd"]
    found = scoresql.evaluate_cutoffs(rows, "pd", "bad", higher_is_riskier=True, approval_rate=0.8)
    ranked = rows.sort_values("pd")
    assert found["cutoff"].tolist() == ranked["pd"][19::20].tolist()
    assert found["bad_rate"].tolist() == pytest.approx(ranked["bad"].expanding().mean()[19::20].tolist())
    assert found["approved"][found["chosen"]].tolist() == [16_000]
    with pytest.raises(OptionError, match="pass --higher-is-riskier"):
        scoresql.evaluate_cutoffs(rows, "pd", "bad")
    assert scoresql.evaluate(rows, "pd", "bad")["gini"][0] < 0 and "wrong way round" in caplog.text
    for none in (rows[:0], rows[rows["bad"]]):
        with pytest.raises(DataError, match="both goods and bads"):
            scoresql.evaluate_cutoffs(none, "pd", "bad")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: scoresql.vintages_sql("duckdb", "a", "h", OPENED, card=CARD, band="b"), "one place"),
        (lambda: scoresql.vintages_sql("duckdb", "a", "h", OPENED, card="card.json"), "Open the file"),
        (lambda: scoresql.vintages_sql("duckdb", "a", "h", OPENED, every="week"), "no period 'week'"),
        (
            lambda: scoresql.vintages_sql("duckdb", "a", "h", OPENED, card=CARD.replace(policy=None)),
            "neither",
        ),
        (lambda: scoresql.roll_rates_sql("duckdb", "h", "id", months=0), "months cannot be 0"),
        (lambda: scoresql.roll_rates_sql("duckdb", "h", "id", states=[30, 30]), "rising order"),
        (lambda: scoresql.migration_sql("duckdb", "t", "id", "d"), "where the bands come from"),
        (lambda: scoresql.migration_sql("duckdb", "t", "id", "d", "2026", band="b"), "both dates"),
        (lambda: scoresql.migration_sql("duckdb", "t", "id", "d", "2026", "2026-03", band="b"), "earlier"),
        (lambda: scoresql.overrides_sql(CARD.replace(policy=None), "duckdb", "t", "d"), "no decisions"),
    ],
)
def test_wrong_options(call, message):
    with pytest.raises((OptionError, CardError), match=message):
        call()
