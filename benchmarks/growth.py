"""Time each task on a usual job, and on ten times its rows, features or categories.

python -m benchmarks.growth
"""

import argparse
import json
import logging
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import chdir

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import scoresql

# Rows, features, and the categories of each of two of those features.
SIZES = {
    "Usual": (100_000, 20, 1_000),
    "10x rows": (1_000_000, 20, 1_000),
    "10x features": (100_000, 200, 1_000),
    "10x categories": (100_000, 20, 10_000),
}
TASKS = {
    "train": "train(data, 'bad', spec=spec).save('card.json')",
    "load": "load('card.json')",
    "to_sql": "to_sql(card, 'postgres', 't', reasons=4)",
    "score": "score(card, data)",
    "write_scores": "write_scores(card, data, output='out.parquet', replace=True)",
    "write_scores, 4 reasons": "write_scores(card, data, reasons=4, output='out.parquet', replace=True)",
    "verify": "verify(card, data)",
    "monitor": "monitor(card, data)",
    "cutoffs": "cutoffs(card, data, 'bad')",
    "report": "report(card, data).html",
    "dbt": "dbt(card, 'project', 'postgres', ref='t', key='id')",
    "export and import, CSV": "export_card(card, 'card.csv'), import_card('card.csv')",
    "export and import, PMML": "export_card(card, 'card.pmml'), import_card('card.pmml')",
    "to_spec": "to_spec(card)",
}


def write_job(rows, features, categories):
    """Returns a spec that puts every feature and category on the card."""
    random, columns, rules = np.random.default_rng(0), {}, {}
    log_odds, levels = np.full(rows, -2.0), [f"area {n}" for n in range(categories)]
    for n in range(features):
        if n < 2:
            codes = random.integers(0, categories, rows)
            columns[f"x{n}"], effect = pa.array(levels).take(codes), (codes % 8 - 3.5) / 2
            rules[f"x{n}"] = {"use": True, "groups": [levels[group::8] for group in range(8)]}
        else:
            columns[f"x{n}"] = effect = random.normal(size=rows).round(3)
            rules[f"x{n}"] = {"use": True}
        log_odds += effect / np.sqrt(features)
    columns["bad"] = (random.random(rows) < 1 / (1 + np.exp(-log_odds))).astype(int)
    pq.write_table(pa.table(columns), "loans.parquet", 122_880)
    return {"features": rules}


def measure(size):
    names = {name: getattr(scoresql, name) for name in scoresql.__all__}
    names |= {"spec": write_job(*SIZES[size]), "data": "loans.parquet"}
    cells = {}
    for task, call in TASKS.items():
        start = time.perf_counter()
        eval(call, names)
        cells[f"`{task}`"] = f"{time.perf_counter() - start:.2f}"
        names["card"] = scoresql.load("card.json")
    return cells | {
        "Peak GB of them all": f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f}"
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", choices=SIZES, help="measure only this one, and print JSON")
    if size := parser.parse_args().size:
        logging.disable(logging.WARNING)
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            print(json.dumps(measure(size)))
        return
    # Each size has a process of its own, for its peak memory.
    command = [sys.executable, "-m", "benchmarks.growth", "--size"]
    results = [json.loads(subprocess.check_output([*command, size])) for size in SIZES]
    print(f"| Seconds | {' | '.join(SIZES)} |\n|---|{'--:|' * len(SIZES)}")
    for task in results[0]:
        print(f"| {task} | {' | '.join(each[task] for each in results)} |")


if __name__ == "__main__":
    main()
