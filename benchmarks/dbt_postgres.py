"""Time the dbt macro on Postgres with the adapter's types and without, and with JIT compilation and without.

SCORESQL_TEST_DBT=ENV/bin/dbt python -m benchmarks.dbt_postgres postgresql://postgres@127.0.0.1/postgres
"""

import argparse
import logging
import random
import tempfile
import time
from pathlib import Path

import numpy as np
import psycopg
import pyarrow as pa

import scoresql
from tests.cards import card_of, ranges
from tests.dbt_project.conftest import Project

SCHEMA = "scoresql_dbt_benchmark"
CASES = [(20, "numeric(12, 2)"), (20, "double precision"), (100, "double precision")]


def make_card(size):
    cuts, shuffler = [10.5, 30.5, 50.5, 70.5, 90.5], random.Random(0)
    card = card_of(*(ranges(f"x{n}", cuts, shuffler.sample(range(30), 6), missing=0) for n in range(size)))
    values = np.random.default_rng(0).uniform(0, 100, (size, 500))
    return scoresql.set_baseline(card, pa.table(dict(zip(card.feature_names, values, strict=True))))


def seconds(db, sql, jit):
    db.execute(f"SET jit = {jit}")
    times = []
    for _ in range(2):
        start = time.perf_counter()
        db.execute(f"CREATE UNLOGGED TABLE result AS {sql}")
        times.append(time.perf_counter() - start)
        db.execute("DROP TABLE result")
    return min(times)


def measure(db, project, cells):
    tables = [{"name": f"rows_{n}"} for n in range(len(CASES))]
    project.write("models/sources.yml", {"sources": [{"name": "raw", "schema": SCHEMA, "tables": tables}]})
    for n, (size, type) in enumerate(CASES):
        columns = ", ".join(f"CAST(100 * random() AS {type}) AS x{each}" for each in range(size))
        db.execute(
            f"CREATE TABLE rows_{n} AS SELECT id, {columns} FROM generate_series(1, {cells // size}) id"
        )
        db.execute(f"ANALYZE rows_{n}")
        for name, reasons in ((f"bare_{n}", 0), (f"full_{n}", 4)):
            request = {"name": name, "source": f"raw.rows_{n}", "key": "id", "reasons": reasons}
            scoresql.dbt(make_card(size), project.folder, "postgres", **request)
        project.write(
            f"models/cast_{n}.sql", f"{{{{ bare_{n}_score(source('raw', 'rows_{n}'), 'id', types={{}}) }}}}"
        )
    project.dbt("compile", "--select", "resource_type:model")
    sql = {path.stem: path.read_text() for path in (project.folder / "target/compiled").rglob("*.sql")}
    print("| Features | Rows | Plain cast / typed | JIT on / off: score | With reasons | PSI |")
    print("|---|--:|--:|--:|--:|--:|")
    for n, (size, type) in enumerate(CASES):
        models = [sql[f"bare_{n}_scores"], sql[f"full_{n}_scores"], sql[f"full_{n}_stability"]]
        off = [seconds(db, model, "off") for model in models]
        ratios = [seconds(db, sql[f"cast_{n}"], "off") / off[0]]
        ratios += [seconds(db, model, "on") / each for model, each in zip(models, off, strict=True)]
        print(f"| {size} of {type} | {cells // size:,} | {' | '.join(f'{each:.2f}' for each in ratios)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("postgres", metavar="URL")
    parser.add_argument("--cells", type=int, default=6_000_000, help="rows times features")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    url = f"{options.postgres}?options=-csearch_path%3D{SCHEMA}"
    with psycopg.connect(url, autocommit=True) as db, tempfile.TemporaryDirectory() as folder:
        db.execute(f"CREATE SCHEMA {SCHEMA}")
        try:
            measure(db, Project(Path(folder), url), options.cells)
        finally:
            db.execute(f"DROP SCHEMA {SCHEMA} CASCADE")


if __name__ == "__main__":
    main()
