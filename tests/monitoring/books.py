"""Small, untidy books of accounts, and the committee's tables worked out from them with pandas alone."""

from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa

from scoresql.card import Band, Policy
from tests.cards import card_of, ranges

BANDS = [Band(name="A", lower=30), Band(name="B's {{", lower=20), Band(name="C")]
CARD = card_of(ranges("x", [1, 2, 3], [5, 15, 25, 35], unseen=None)).replace(
    base_points=0, policy=Policy(bands=BANDS)
)

COMMANDS = {
    "vintages": "vintages accounts history --key id --date opened --card card.json --every quarter",
    "roll_rates": "roll-rates history --key id --states 30,90 --months 2 --every year",
    "migration": "migration history --key id --date month --band grade --from 2024-Q1 --to 2024-Q2",
    "overrides": "overrides card.json loans --decision decision --target bad --by grade",
    "evaluate": "evaluate loans --score pd --target bad --higher-is-riskier --by grade",
    "bins": "monitor card.json loans --bins --target bad",
}


def band_of(x):
    return "(no score)" if pd.isna(x) else "A" if x >= 3 else "B's {{" if x >= 2 else "C"


def book(seed, accounts=25, months=14):
    """Accounts, and a history with gaps, repeats, missing cells, early rows and accounts of its own."""
    rng = np.random.default_rng(seed)

    def days(size):
        found = zip(rng.integers(0, months, size).tolist(), rng.integers(1, 29, size).tolist(), strict=True)
        return gappy([date(2024 + n // 12, n % 12 + 1, day) for n, day in found], pa.date32())

    def gappy(values, kind):
        return pa.array(values, kind, mask=rng.random(len(values)) < 0.06)

    def described(size):
        grades = rng.choice(["p", "q", "r"], size).tolist()
        return {"x": gappy(rng.integers(0, 4, size) + 0.5, pa.float64()), "grade": gappy(grades, pa.string())}

    rows = int(rng.integers(1, 9)) * accounts
    dpd = rng.choice([-3, 0, 0, 0, 0, 1, 29, 30, 60, 89, 90, 120, np.nan], rows)
    history = {"id": gappy(rng.integers(0, accounts + 2, rows), pa.int64()), "month": days(rows)}
    return (
        pa.table({"id": np.arange(accounts), "opened": days(accounts), **described(accounts)}),
        pa.table({**history, "dpd": gappy(dpd, pa.float64()), **described(rows)}),
    )


def decided(seed, rows=120):
    """Applications with a lender's decisions, later outcomes and another model's PD."""
    rng = np.random.default_rng(seed)
    table = book(seed, rows)[0]
    x = np.nan_to_num(table["x"].to_numpy(), nan=2)
    agreed = np.where(x >= 2, " Approved", "DECLINE")
    decision = np.where(rng.random(rows) < 0.7, agreed, rng.choice(["accept", "rejected", "withdrawn"], rows))
    pd_ = (0.7 - x / 6 + rng.integers(0, 9, rows) / 64).round(3)
    columns = {
        "decision": pa.array(decision.tolist(), mask=rng.random(rows) < 0.05),
        "bad": pa.array((rng.random(rows) < pd_).astype("int64"), mask=rng.random(rows) < 0.2),
        "pd": pa.array(np.where(rng.random(rows) < 0.05, np.nan, pd_), mask=rng.random(rows) < 0.05),
        "w": pa.array(rng.integers(0, 4, rows) / 2),
    }
    return pa.table({**dict(zip(table.column_names, table.columns, strict=True)), **columns})


def applicants(seed, rows=120):
    """`decided`, with the columns of the card DECIDING, which has a derived feature, segments and rules."""
    rng, table = np.random.default_rng(seed), decided(seed, rows)
    columns = {
        "amount": rng.choice([2_000.0, 20_000.0, 40_000.0], rows),
        "income": rng.choice([30_000.0, 90_000.0], rows),
        "accounts": rng.integers(0, 14, rows),
        "home": rng.choice(["own", "rent"], rows).tolist(),
        "born": [date(year, 6, 1) for year in rng.choice([1980, 1990, 2000, 2010], rows).tolist()],
        "applied": table["opened"],
    }
    return pa.table({**dict(zip(table.column_names, table.columns, strict=True)), **columns})


def tables():
    """The tables that `COMMANDS` read."""
    accounts, history = book(0, 60)
    return {"accounts": accounts, "history": history, "loans": decided(0)}


def month_of(days):
    days = pd.to_datetime(days)
    return days.dt.year * 12 + days.dt.month - 1


def start_of(month, every):
    month = int(month) - int(month) % {"month": 1, "quarter": 3, "year": 12}[every]
    return pd.Timestamp(month // 12, month % 12 + 1, 1)


def vintages(accounts, history, rules, bands, every, months, as_of=None):
    """{(cohort, band, months on book): (accounts, bads)}. `as_of` is the last complete month."""
    accounts, history = accounts.to_pandas(), history.to_pandas().dropna(subset=["month", "dpd"])
    history = history.assign(n=month_of(history["month"]))
    first, last = history["n"].min(), min(history["n"].max(), as_of or np.inf)
    cohorts = {}
    for id, opened, band in zip(accounts["id"], month_of(accounts["opened"]), bands, strict=True):
        own = history[history["id"] == id]
        later = own[own["n"] >= opened + (rules.kind != "application")]
        then = own["dpd"][own["n"] == opened].max()
        eligible = {
            "application": True,
            "behaviour": then < rules.bad_dpd,
            "collection": 0 < then < rules.bad_dpd,
        }
        if eligible[rules.kind] and later["n"].min() <= min(opened + rules.window, last):
            went_bad = later["n"][later["dpd"] >= rules.bad_dpd].min() - opened
            cohorts.setdefault(start_of(opened, every), []).append((band, opened, went_bad))
    table = {}
    for cohort, members in cohorts.items():
        youngest = max(opened for _, opened, _ in members)
        for month in range(months + 1):
            for band, _, went_bad in members if first <= youngest + month <= last else ():
                count, bads = table.get((cohort, band, month), (0, 0))
                table[cohort, band, month] = (count + 1, bads + (went_bad <= month))
    return table


def transitions(states, months, every, entrants):
    """{(period, from, to): rows}, from each (account, month)'s state."""
    observed, table = {month for _, month in states}, {}
    for month in observed:
        for id in {id for id, _ in states} if month + months in observed else ():
            pair = [states.get((id, at), "(no record)") for at in (month, month + months)]
            if (id, month) in states or (entrants and (id, month + months) in states):
                key = (every and start_of(month, every), *pair)
                table[key] = table.get(key, 0) + 1
    return table
