"""Compare training on large data by default with a fit to every row: time, peak memory and test AUC.

python -m benchmarks.large_training [--rows 10000000] [--copies 5]

The data is that of benchmarks.training, with 20 features. --copies also trains on a folder that has the file
so many times, which is slower than as many distinct rows would be. Each training has a process of its own.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

import scoresql
from benchmarks.trainers import memory
from benchmarks.training import write_synthetic
from scoresql.support.metrics import separation

TEST_ROWS = 1_000_000


def write_data(folder, rows):
    """The test rows are the last of the same file, since its levels' effects depend on its length."""
    table = pq.read_table(path := write_synthetic(folder, rows + TEST_ROWS, 20))
    path.unlink()
    pq.write_table(table[:rows], Path(folder) / "train.parquet")
    pq.write_table(table[rows:], Path(folder) / "test.parquet")


def train(data, test, sample):
    import_module("scoresql.training.fit.develop")
    seconds, cpu = time.perf_counter(), time.process_time()
    card = scoresql.train(data, "bad", spec={"sample": json.loads(sample)})
    found = {
        "rows": card.training.development.rows,
        "seconds": time.perf_counter() - seconds,
        "CPU seconds": time.process_time() - cpu,
        "peak MB": memory("VmHWM"),
    }
    scores = scoresql.score(card, test, keep=["bad"])
    places = np.unique(scores["score"], return_inverse=True)[1]
    counts = (np.bincount(places, scores["bad"] == side) for side in (0, 1))
    return found | {"test AUC": separation(*counts).auc}


def measure(data, test, **sample):
    command = [sys.executable, "-m", __spec__.name, "--train", data, test, json.dumps(sample)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--copies", type=int, default=0)
    parser.add_argument("--train", nargs=3, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.train:
        return print(json.dumps(train(*args.train)))
    with tempfile.TemporaryDirectory() as folder:
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_data, folder, args.rows).result()
        data, test, copies = (Path(folder) / name for name in ("train.parquet", "test.parquet", "copies"))
        results = {"every row": measure(data, test, max_rows=args.rows), "default": measure(data, test)}
        if args.copies:
            copies.mkdir()
            for n in range(args.copies):
                (copies / f"{n}.parquet").hardlink_to(data)
            results[f"default, {args.copies} copies"] = measure(copies, test)
    table = pd.DataFrame.from_dict(results, orient="index")
    print(table.round({"seconds": 1, "CPU seconds": 1, "peak MB": 0, "test AUC": 5}).to_string())
    whole, default = table.loc["every row"], table.loc["default"]
    ratio = whole / default
    print(f"\nThe default is {ratio['seconds']:.1f} times as fast ({ratio['CPU seconds']:.1f} in CPU time),")
    return print(f"and its test AUC differs by {default['test AUC'] - whole['test AUC']:+.5f}.")


if __name__ == "__main__":
    main()
