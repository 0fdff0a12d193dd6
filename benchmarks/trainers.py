"""Each tool's card behind one interface, and the measurements that run in that tool's own process."""

import json
import logging
import re
import subprocess
import sys
import time
import warnings
import zlib
from pathlib import Path

import numpy as np
import pandas as pd

MAIN_SETS = ["german", "hmeq", "heloc", "credit_data", "lc_2007_2018", "bank_marketing", "taiwan", "gmsc"]
WIDE_SETS = ["polish_1year", "pakdd2010"]
FOLDS = 3
SPECIAL = {"heloc": [-7, -8, -9]}
_FOR_MONITORING = ["issue_d", "issue_date"]


class Scoresql:
    fit = "joint"
    suggest_ratios = False

    def __init__(self, data, special):
        import scoresql

        self.api = scoresql
        # The peers let protected columns in too.
        spec = {"fit": self.fit, "protected": [], "binning": {"special": special}}
        spec["selection"] = {"suggest_ratios": self.suggest_ratios}
        self.card = scoresql.train(data, "bad", spec=spec)

    def score(self, data):
        return self.api.score(self.card, data)["score"].to_numpy()

    def single(self, data):
        applicant = data.iloc[0].to_dict()
        return lambda: self.api.score_one(self.card, applicant)

    def shape(self):
        table = self.card.table().query("count > 0")
        wrong = sum(feature.coefficient <= 0 for feature in self.card.features)
        return len(self.card.features), len(table), wrong


class Classic(Scoresql):
    fit = "classic"


class Ratios(Scoresql):
    suggest_ratios = True


class Optbinning:
    """A 5% floor, an IV floor of 0.02, and their own WOE for missing and special values."""

    def __init__(self, data, special):
        from optbinning import BinningProcess, Scorecard
        from sklearn.linear_model import LogisticRegression

        self.names = list(data.columns.drop("bad"))
        process = BinningProcess(
            self.names,
            categorical_variables=[name for name in self.names if data[name].dtype.kind not in "iufb"],
            min_bin_size=0.05,
            # As a dict, each code gets a bin of its own.
            special_codes={str(code): [code] for code in special} or None,
            selection_criteria={"iv": {"min": 0.02}},
        )
        scale = {"pdo": 20, "odds": 50, "scorecard_points": 600}
        self.card = Scorecard(process, LogisticRegression(), "pdo_odds", scale)
        self.card.fit(data[self.names], data["bad"], metric_special="empirical", metric_missing="empirical")

    def score(self, data):
        return self.card.score(data)

    def single(self, data):
        row = data.iloc[:1]
        return lambda: self.card.score(row)

    def shape(self):
        coefficients = self.card.estimator_.coef_[0]
        return (
            len(coefficients),
            int((self.card.table("detailed")["Count"] > 0).sum()),
            int(sum(coefficients > 0)),
        )


class Autowoe:
    def __init__(self, data, special):
        from autowoe import AutoWoE

        numeric = [name for name in data.columns.drop("bad") if data[name].dtype.kind in "iuf"]
        marks = {name: tuple(special) for name in numeric} if special else None
        self.card = AutoWoE(monotonic=True, min_bin_size=0.05, n_jobs=1, verbose=0)
        self.card.fit(data.reset_index(drop=True), target_name="bad", features_mark_values=marks)

    def score(self, data):
        return -self.card.predict_proba(data.reset_index(drop=True))

    def shape(self):
        kept = self.card.features_fit
        return (
            len(kept),
            sum(len(self.card.woe_dict[name].cod_dict) for name in kept.index),
            int(sum(kept > 0)),
        )


TOOLS = {
    "scoresql": Scoresql,
    "classic": Classic,
    "ratios": Ratios,
    "optbinning": Optbinning,
    "autowoe": Autowoe,
}


def read(path, tool):
    data = pd.read_parquet(path).drop(columns=_FOR_MONITORING, errors="ignore")
    text = [name for name in data if data[name].dtype.kind not in "iufb"]
    # The peers expect text as Python objects.
    return data if issubclass(TOOLS[tool], Scoresql) else data.astype(dict.fromkeys(text, object))


def auc(scores, bad):
    ranks, goods = pd.Series(scores).rank().to_numpy(), np.asarray(bad) == 0
    return (ranks[goods].mean() - (goods.sum() + 1) / 2) / (~goods).sum()


def accuracy(tool, path):
    data, results = read(path, tool), []
    fold_of = np.array([zlib.crc32(str(row).encode()) % FOLDS for row in range(len(data))])
    for fold in range(FOLDS):
        test = data[fold_of == fold]
        model = TOOLS[tool](data[fold_of != fold], SPECIAL.get(Path(path).stem, []))
        results.append([auc(model.score(test.drop(columns="bad")), test["bad"]), *model.shape()])
    return dict(zip(["auc", "features", "bins", "wrong_signs"], np.mean(results, axis=0), strict=True))


def best_seconds(work, times):
    seconds = []
    for _ in range(times):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def memory(field):
    """In MB, on Linux. The peak that getrusage gives would include the parent process's."""
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def speed(tool, path):
    """A first fit to a few rows leaves imports out of the times. The peak includes them, and the data."""
    data, special = read(path, tool), SPECIAL.get(Path(path).stem, [])
    TOOLS[tool](data.iloc[:2000], special)
    before = memory("VmRSS")
    times = 3 if data.size < 5e6 else 1
    train, model = best_seconds(lambda: TOOLS[tool](data, special), times)
    peak = memory("VmHWM")
    score, scores = best_seconds(lambda: model.score(data), 3)
    single, _ = best_seconds(model.single(data), 50)
    return {
        "train_s": train,
        "peak_mb": peak,
        "added_mb": peak - before,
        "score_s": score,
        "single_ms": single * 1000,
        "features": model.shape()[0],
        "auc": auc(scores, data["bad"]),
    }


def measure(task, tool, path, peer_python):
    """Run `accuracy` or `speed` in a fresh process of the tool's own environment."""
    python = sys.executable if issubclass(TOOLS[tool], Scoresql) else peer_python
    done = subprocess.run([python, __file__, task, tool, path], capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{tool} failed on {path}:\n{done.stderr}")
    return json.loads(done.stdout.splitlines()[-1])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    print(json.dumps({"accuracy": accuracy, "speed": speed}[sys.argv[1]](*sys.argv[2:])))
