"""Time every command and public function on a small and a large input, and print a Markdown table.

python -m benchmarks.interfaces --postgres postgresql://postgres@127.0.0.1/postgres
"""

import argparse
import logging
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import duckdb
import pandas as pd

import scoresql
from benchmarks.sql_tables import SCHEMA, postgres_places, write_parquet
from scoresql.demo.book import loan_book

_POLICY = {"bands": [{"name": "approve", "from": 570}, {"name": "decline"}]}
_WATCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20)
"""
_TARGET = "--target bad"
_OUT = "--replace -o out"

# Each task's command and Python call. `rows` is a DataFrame, so Python's times leave out reading a file.
ON_DATA = {
    "train": (f"train loans.parquet {_TARGET} {_OUT}.json", "train(rows, 'bad')"),
    "train, from CSV": (f"train loans.csv {_TARGET} {_OUT}.json", "train('loans.csv', 'bad')"),
    "bins": (f"bins loans.parquet {_TARGET}", "bins(rows, 'bad')"),
    "score": (f"score card.json loans.parquet --keep id {_OUT}.parquet", "score(card, rows, 'id')"),
    "score, CSV to CSV": (
        f"score card.json loans.csv --keep id {_OUT}.csv",
        "write_scores(card, 'loans.csv', 'id', output='out.csv', replace=True)",
    ),
    "score, 4 reasons": (
        f"score card.json loans.parquet --reasons 4 {_OUT}.parquet",
        "score(card, rows, reasons=4)",
    ),
    "woe": (None, "woe(card, rows)"),
    "verify": ("verify card.json loans.parquet", "verify(card, rows)"),
    "monitor": ("monitor card.json loans.parquet --period applied_on", "monitor(card, rows, 'applied_on')"),
    "performance": (
        f"monitor card.json loans.parquet --period applied_on {_TARGET}",
        "performance(card, rows, 'bad', 'applied_on')",
    ),
    "check_scores": (
        "monitor card.json loans.parquet --stored score --stored-in scores.parquet --key id",
        "check_scores(card, rows, scores='scores.parquet', key='id')",
    ),
    "label, 13 months a row": (
        f"label accounts.parquet history.parquet --key id --date applied_on {_OUT}.parquet",
        "label('accounts.parquet', 'history.parquet', LabelRules(key='id', date='applied_on'))",
    ),
    "cutoffs": (f"cutoffs card.json loans.parquet {_TARGET}", "cutoffs(card, rows, 'bad')"),
    "compare": (f"compare card.json other.json loans.parquet {_TARGET}", "compare(card, other, rows, 'bad')"),
    "baseline": (f"baseline card.json loans.parquet {_OUT}.json", "set_baseline(card, rows)"),
    "report": (f"report card.json loans.parquet {_TARGET} {_OUT}.html", "report(card, rows).html"),
}
ON_POSTGRES = {
    "score into a table": (
        "score card.json loans --keep id --into scores --replace",
        "write_scores(card, 'loans', 'id', into='scores', replace=True, db=db)",
    ),
    "verify": ("verify card.json loans", "verify(card, 'loans', db=db)"),
    "monitor": ("monitor card.json loans", "monitor(card, 'loans', db=db)"),
    "cutoffs": (f"cutoffs card.json loans {_TARGET}", "cutoffs(card, 'loans', 'bad', db=db)"),
    "train": (f"train loans {_TARGET} {_OUT}.json", "train('loans', 'bad', db=db)"),
}
ON_CARD = {
    "--help": ("--help", None),
    "show": ("show card.json", "load('card.json').table()"),
    "sql": ("sql card.json --dialect postgres --source t", "to_sql(card, 'postgres', 't')"),
    "woe_sql": (None, "woe_sql(card, 'postgres', 't')"),
    "monitor_sql": ("monitor card.json t --dialect postgres", "monitor_sql(card, 'postgres', 't')"),
    "performance_sql": (
        f"monitor card.json t --dialect postgres {_TARGET}",
        "performance_sql(card, 'postgres', 't', 'bad')",
    ),
    "verify_sql": ("verify card.json --dialect postgres", "verify_sql(card, 'postgres')"),
    "spec": ("spec card.json", "to_spec(card)"),
    "policy": (f"policy card.json policy.toml {_OUT}.json", "set_policy(card, 'policy.toml')"),
    "rescale": (f"rescale card.json --range 300 850 {_OUT}.json", "rescale(card, score_range=(300, 850))"),
    "blend": (f"blend card.json card.json {_OUT}.json", "blend([card, card])"),
    "export": (f"export card.json {_OUT}.pmml", "export_card(card, 'out.pmml', replace=True)"),
    "import": (f"import out.pmml {_OUT}.json", "import_card('out.pmml')"),
    "dbt": (
        "dbt card.json --dialect postgres --ref t --key id -o project",
        "dbt(card, 'project', 'postgres', ref='t', key='id')",
    ),
}


def run_command(command):
    """Seconds from start to exit, and peak memory in GB."""
    # A child's peak memory starts from its parent's, so a small process stands between.
    command_line = [sys.executable, "-c", _WATCHER, sys.executable, "-m", "scoresql", *shlex.split(command)]
    done = subprocess.run(command_line, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{command}: {done.stderr}")
    return tuple(map(float, done.stdout.split()))


def measure(tasks, names, suffix="", repeats=1):
    """For each task, the seconds of its command and of its Python call."""
    names = names | {name: getattr(scoresql, name) for name in scoresql.__all__}
    cells = {}
    for task, (command, call) in tasks.items():
        times = []
        for _ in range(repeats if call else 0):
            start = time.perf_counter()
            eval(call, names)
            times.append(time.perf_counter() - start)
        cells[task] = [
            f"{min(run_command(command + suffix)[0] for _ in range(repeats)):.1f}" if command else "",
            f"{min(times):.2g}" if call else "",
        ]
    return cells


def print_table(title, sizes, results):
    print(
        f"\n| {title} |", " | ".join(f"{kind}, {size}" for size in sizes for kind in ("CLI", "Python")), "|"
    )
    print("|---|" + "--:|" * 2 * len(sizes))
    for task in results[0]:
        print(f"| `{task}` |", " | ".join(cell for each in results for cell in each[task]), "|", flush=True)


def write_data(rows):
    write_parquet(lambda size, seed: loan_book(size, seed=seed + 7).drop_columns("id"), rows, "loans.parquet")
    duckdb.sql("COPY (FROM 'loans.parquet') TO 'loans.csv'")


def write_companions(card):
    """The tables that go with the loans: their stored scores, and their months of arrears."""
    scoresql.write_scores(card, "loans.parquet", "id", output="scores.parquet", replace=True)
    duckdb.sql("COPY (SELECT * EXCLUDE (bad) FROM 'loans.parquet') TO 'accounts.parquet'")
    duckdb.sql(
        "COPY (SELECT id, applied_on + TO_MONTHS(n) AS month, bad * n * 10 AS dpd "
        "FROM 'loans.parquet', RANGE(13) AS months (n)) TO 'history.parquet'"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", metavar="URL")
    parser.add_argument("--rows", type=int, nargs=2, default=[5_000, 1_000_000])
    parser.add_argument("--memory-rows", type=int, default=10_000_000)
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    card = scoresql.set_policy(scoresql.train(loan_book(60_000), "bad"), _POLICY)
    other = scoresql.train(loan_book(5_000, seed=3), "bad")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        print(f"`demo`: {run_command('demo')[0]:.1f} s")
        Path("policy.toml").write_text('[[bands]]\nname = "all"\n')
        on_cards = []
        for copies in (1, 10):
            wide = card.replace(
                features=[f.replace(name=f"{f.name}_{n}") for n in range(copies) for f in card.features]
            )
            wide.save("card.json")
            on_cards.append(measure(ON_CARD, {"card": wide}, repeats=2))
        print_table("Seconds", [f"{len(card.features) * copies} features" for copies in (1, 10)], on_cards)

        card.save("card.json")
        other.save("other.json")
        on_data, on_postgres = [], []
        for rows in options.rows:
            write_data(rows)
            write_companions(card)
            names = {"card": card, "other": other, "rows": pd.read_parquet("loans.parquet")}
            on_data.append(measure(ON_DATA, names, repeats=2 if rows < 100_000 else 1))
            if options.postgres:
                places = postgres_places("loans.parquet", rows, options.postgres)
                next(places)
                url = f"{options.postgres}?options=-csearch_path%3D{SCHEMA}"
                on_postgres.append(measure(ON_POSTGRES, names | {"db": url}, f" --db {url}"))
                places.close()
        sizes = [f"{rows:,} rows" for rows in options.rows]
        print_table("Seconds", sizes, on_data)
        if on_postgres:
            print_table("Seconds, on Postgres", sizes, on_postgres)

        write_data(options.memory_rows)
        print(f"\n| {options.memory_rows:,} rows | Seconds | Peak GB |\n|---|--:|--:|")
        for task in ("score", "score, CSV to CSV", "score, 4 reasons", "verify", "monitor"):
            print("| `{}` | {:.1f} | {:.2f} |".format(task, *run_command(ON_DATA[task][0])), flush=True)


if __name__ == "__main__":
    main()
