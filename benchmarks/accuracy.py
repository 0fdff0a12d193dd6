"""Test AUC and card size on public credit data, over three folds.

python -m benchmarks.accuracy DATA --peer-python ENV/bin/python

DATA is a folder of Parquet files, each with a target named `bad`. ENV is an environment of its own:
pip install optbinning==1.0.0 autowoe==1.4.0 pyarrow. Without it, only scoresql is measured.
"""

import argparse
import sys
from pathlib import Path

import pandas as pd

from benchmarks.trainers import MAIN_SETS, TOOLS, WIDE_SETS, measure


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peer-python")
    parser.add_argument("--tools", nargs="+", choices=TOOLS)
    parser.add_argument("--sets", nargs="+", default=MAIN_SETS + WIDE_SETS)
    args = parser.parse_args()
    tools = args.tools or (list(TOOLS) if args.peer_python else ["scoresql", "classic", "ratios"])
    results = {}
    for name in args.sets:
        for tool in tools:
            results[name, tool] = measure("accuracy", tool, args.data / f"{name}.parquet", args.peer_python)
            print(name, tool, results[name, tool], file=sys.stderr, flush=True)
    table = pd.DataFrame(results).T
    for title, digits in (("auc", 4), ("features", 1), ("bins", 1), ("wrong_signs", 1)):
        wide = table[title].unstack().loc[args.sets, tools]
        if set(MAIN_SETS) <= set(args.sets):
            wide.loc["mean of the first eight"] = wide.loc[MAIN_SETS].mean()
        print(f"\n{title}\n{wide.round(digits).to_string()}")


if __name__ == "__main__":
    main()
