"""Time each query as plain SQL and as a dbt model, on a small and a large table.

SCORESQL_TEST_DBT=ENV/bin/dbt python -m benchmarks.dbt --postgres postgresql://postgres@127.0.0.1/postgres
"""

import argparse
import json
import logging
import tempfile
import time
from pathlib import Path

import scoresql
from benchmarks.sql_tables import SCHEMA, postgres_places, write_parquet
from scoresql.demo.book import loan_book
from tests.dbt_project.conftest import Project


def measure(card, project, dialect):
    """For each query or step, its seconds as SQL and in dbt."""
    queries = {
        "scores": scoresql.to_sql(card, dialect, "loans", "id", reasons=4),
        "stability": scoresql.monitor_sql(card, dialect, "loans", "applied_on"),
        "performance": scoresql.performance_sql(card, dialect, "loans", "bad", "applied_on"),
        "equals_python": scoresql.verify_sql(card, dialect),
    }
    alone = {}
    with project.engine() as engine:
        for name, sql in queries.items():
            start = time.perf_counter()
            engine.execute(f"CREATE TABLE result AS {sql}")
            alone[name] = f"{time.perf_counter() - start:.2f}"
            engine.execute("DROP TABLE result")
    source = {"name": "raw", "schema": project.schema, "tables": [{"name": "loans"}]}
    project.write("models/sources.yml", {"version": 2, "sources": [source]})
    scoresql.dbt(
        card, project.folder, dialect, source="raw.loans", key="id", period="applied_on", target="bad"
    )
    start = time.perf_counter()
    statuses, log = project.dbt("build")
    whole = time.perf_counter() - start
    if set(statuses.values()) - {"success", "pass"}:
        raise SystemExit(log)
    nodes = json.loads((project.folder / "target/run_results.json").read_text())["results"]
    in_dbt = {node["unique_id"].rpartition(".card_")[2]: node["execution_time"] for node in nodes}
    cells = {f"`{name}`": [seconds, f"{in_dbt.pop(name):.2f}"] for name, seconds in alone.items()}
    return cells | {
        "The other models and tests": ["", f"{sum(in_dbt.values()):.2f}"],
        "`dbt build`": ["", f"{whole:.1f}"],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", metavar="URL")
    parser.add_argument("--rows", type=int, nargs=2, default=[5_000, 1_000_000])
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    card = scoresql.train(loan_book(60_000), "bad")
    results = {"DuckDB": [], "Postgres": []}
    for rows in options.rows:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            parquet = folder / "loans.parquet"
            write_parquet(lambda size, seed: loan_book(size, seed=seed + 7).drop_columns("id"), rows, parquet)
            project = Project(folder / "duckdb")
            with project.engine() as engine:
                engine.execute(f"CREATE TABLE loans AS FROM '{parquet}'")
            results["DuckDB"].append(measure(card, project, "duckdb"))
            if options.postgres:
                places = postgres_places(parquet, rows, options.postgres)
                next(places)
                project = Project(folder / "postgres", f"{options.postgres}?options=-csearch_path%3D{SCHEMA}")
                results["Postgres"].append(measure(card, project, "postgres"))
                places.close()
    for engine, sizes in results.items():
        titles = [f"{kind}, {rows:,} rows" for rows in options.rows for kind in ("SQL", "dbt")]
        if sizes:
            print(f"\n| Seconds, on {engine} | {' | '.join(titles)} |\n|---|{'--:|' * len(titles)}")
            for task in sizes[0]:
                print(f"| {task} | {' | '.join(cell for each in sizes for cell in each[task])} |")


if __name__ == "__main__":
    main()
