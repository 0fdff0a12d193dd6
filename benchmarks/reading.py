"""Time long and wide CSV files, and `verify` on Postgres, each against the least that it could take.

python -m benchmarks.reading --postgres postgresql://postgres@127.0.0.1/postgres
"""

import argparse
import logging
import tempfile
import time
from contextlib import chdir

import duckdb
import numpy as np
import pandas as pd

import scoresql
from benchmarks.sql_tables import loans, postgres_places, write_parquet
from scoresql.card.arguments import usual_reasons


def compare(title, ours, other_title, other, repeats=3):
    """Print the best times, taking turns so that noise falls on both alike."""
    times = np.full((repeats, 2, 2), np.inf)
    for repeat in range(repeats):
        for side, work in enumerate((ours, other)):
            start = time.perf_counter(), time.process_time()
            work()
            times[repeat, side] = time.perf_counter() - start[0], time.process_time() - start[1]
    (wall, cpu), (least, least_cpu) = times.min(axis=0)
    cells = [f"{each:.2f}" for each in (wall, least, wall / least, cpu, least_cpu)]
    print("|", " | ".join([title, cells[0], other_title, *cells[1:]]), "|", flush=True)


def long_csv(card, rows):
    with duckdb.connect() as db:
        db.execute("SET enable_progress_bar = false; COPY (FROM 'loans.parquet') TO 'loans.csv'")
        db.execute("CREATE VIEW loans AS FROM 'loans.csv'")
        sql = scoresql.to_sql(card, "duckdb", "loans", ["id"])
        compare(
            f"Score {rows:,} rows, CSV to CSV",
            lambda: scoresql.write_scores(card, "loans.csv", "id", output="out.csv", replace=True),
            "DuckDB's reader",
            lambda: db.execute(f"COPY ({sql}) TO 'bare.csv'"),
        )


def wide_csv(columns, rows=2_000):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(rows, columns)).round(3)
    frame = pd.DataFrame(values).add_prefix("x")
    frame["bad"] = (rng.random(rows) < 1 / (1 + np.exp(1 - values[:, :5].sum(axis=1) / 2))).astype(int)
    frame.to_csv("wide.csv", index=False)
    frame.to_parquet("wide.parquet")
    card = scoresql.train(frame[[*frame.columns[:10], "bad"]], "bad")
    tasks = {
        "Score": lambda file: scoresql.write_scores(card, file, output="out.csv", replace=True),
        "Report on": lambda file: scoresql.report(card, file).html,
        "Train on": lambda file: scoresql.train(file, "bad"),
    }
    for name, task in tasks.items():
        compare(
            f"{name} a CSV file of {columns:,} columns",
            lambda task=task: task("wide.csv"),
            "Parquet",
            lambda task=task: task("wide.parquet"),
            repeats=1 if name == "Train on" else 2,
        )


def verify_on_postgres(card, rows, url):
    places = postgres_places("loans.parquet", rows, url)
    db = next(places).connection
    sql = scoresql.to_sql(card, "postgres", "loans", card.feature_names, True, usual_reasons(card), db=db)

    def copy():
        with db.cursor().copy(f"COPY ({sql}) TO STDOUT (FORMAT csv)") as lines:
            for _ in lines:
                pass

    compare(
        f"Verify {rows:,} rows on Postgres",
        lambda: scoresql.verify(card, "loans", db=db),
        "Only fetching",
        copy,
        2,
    )
    places.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", metavar="URL")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--columns", type=int, default=5_000)
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    card, make = loans()
    print("| Task | Seconds | Against | Seconds | Ratio | Our CPU | Its CPU |\n|---|--:|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_parquet(make, options.rows, "loans.parquet")
        long_csv(card, options.rows)
        if options.postgres:
            verify_on_postgres(card, options.rows, options.postgres)
        wide_csv(options.columns)


if __name__ == "__main__":
    main()
