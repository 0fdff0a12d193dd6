"""The report on a million rows, against another installation of scoresql such as the last release."""

import argparse
import json
import subprocess
import sys
import tempfile
from contextlib import chdir

import pyarrow.parquet as pq

from scoresql.demo.book import loan_book

# Each installation trains its own card, since an older one may not read a newer file.
_TIMER = """
import json, logging, sys, time, scoresql, scoresql.reporting.report
logging.disable(logging.WARNING)
data, spec, options = json.loads(sys.argv[1])
policy = {"bands": [{"name": "approve", "from": 560}, {"name": "decline"}]}
card = scoresql.set_policy(scoresql.train(data, "bad", spec=spec), policy)
times = []
for _ in range(2):
    start = time.perf_counter(), time.process_time()
    scoresql.report(card, "loans.parquet", **options).html
    times.append((time.perf_counter() - start[0], time.process_time() - start[1]))
print(json.dumps([min(each) for each in zip(*times)]))
"""
_CASES = {
    "new data": ("earlier.parquet", {}, {}),
    "by month, out-of-time holdout": (
        "loans.parquet",
        {"holdout": {"column": "applied_on", "share": 0.3}},
        {"period": "applied_on"},
    ),
    "random holdout": ("loans.parquet", {"holdout": {"share": 0.3}}, {}),
}


def seconds(python, case):
    """On the clock, and of the processors."""
    done = subprocess.run([python, "-c", _TIMER, json.dumps(case)], capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return json.loads(done.stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", metavar="PYTHON", required=True, help="The other one's interpreter.")
    parser.add_argument("--rows", type=int, default=1_000_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        pq.write_table(loan_book(60_000), "earlier.parquet")
        pq.write_table(loan_book(options.rows, seed=7), "loans.parquet")
        print("| Case | Seconds | The other's | Ratio | Ratio of CPU time |\n|---|--:|--:|--:|--:|")
        for name, case in _CASES.items():
            (wall, cpu), (its_wall, its_cpu) = (
                seconds(each, case) for each in (sys.executable, options.against)
            )
            ratios = f"{wall / its_wall:.2f} | {cpu / its_cpu:.2f}"
            print(f"| {name} | {wall:.1f} | {its_wall:.1f} | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
