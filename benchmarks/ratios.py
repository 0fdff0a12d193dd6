"""What suggest_ratios gains in test AUC over three folds, and how many times as long it makes training.

python -m benchmarks.ratios DATA

DATA is a folder of Parquet files, each with a target named `bad`. Times are CPU time, the best of three.
"""

import argparse
import logging
import time
import timeit
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.trainers import MAIN_SETS, SPECIAL, TOOLS, WIDE_SETS, accuracy, read


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", default=MAIN_SETS + WIDE_SETS)
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    rows, found = {}, {}
    for name in args.sets:
        path = args.data / f"{name}.parquet"
        plain, ratios = (accuracy(tool, path)["auc"] for tool in ("scoresql", "ratios"))
        data = read(path, "scoresql")
        fits = [partial(TOOLS[tool], data, SPECIAL.get(name, [])) for tool in ("scoresql", "ratios")]
        seconds = [min(timeit.repeat(fit, timer=time.process_time, repeat=3, number=1)) for fit in fits]
        rows[name] = [plain, ratios, ratios - plain, seconds[1] / seconds[0]]
        found[name] = list(fits[1]().card.derived.values())
    table = pd.DataFrame(rows, index=["plain AUC", "with ratios", "gain", "time ratio"]).T
    if set(MAIN_SETS) <= set(args.sets):
        table.loc["mean of the first eight"] = table.loc[MAIN_SETS].mean()
    print(table.round(4).round({"time ratio": 2}).to_string(), "\n\nFound on all rows:")
    print("\n".join(f"  {name}: {', '.join(texts)}" for name, texts in found.items() if texts))


if __name__ == "__main__":
    main()
