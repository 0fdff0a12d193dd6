"""Time an incremental dbt run against a full build of the scores.

SCORESQL_TEST_DBT=ENV/bin/dbt python -m benchmarks.dbt_incremental --postgres postgresql://postgres@127.0.0.1/postgres
"""

import argparse
import json
import logging
import tempfile
from pathlib import Path

import scoresql
from benchmarks.sql_tables import SCHEMA, postgres_places, write_parquet
from scoresql.demo.book import loan_book
from tests.dbt_project.conftest import Project


def measure(card, project, dialect):
    """The seconds that each run spends on its models, without dbt's start."""
    source = {"name": "raw", "schema": project.schema, "tables": [{"name": "loans"}]}
    project.write("models/sources.yml", {"version": 2, "sources": [source]})
    for name in ("table", "incremental"):
        request = {"source": "raw.loans", "key": "id", "name": name, "materialized": name}
        scoresql.dbt(card, project.folder, dialect, **request)

    def run(name):
        statuses, log = project.dbt("run", "--select", f"+{name}_scores")
        if set(statuses.values()) != {"success"}:
            raise SystemExit(log)
        nodes = json.loads((project.folder / "target/run_results.json").read_text())["results"]
        return sum(node["execution_time"] for node in nodes)

    seconds = [run("table"), run("incremental"), run("incremental")]
    with project.engine() as engine:
        engine.execute("UPDATE loans SET age = age + 1 WHERE id % 100 = 0")
    return [*seconds, run("incremental")]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", metavar="URL")
    parser.add_argument("--rows", type=int, default=1_000_000)
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    card = scoresql.train(loan_book(60_000), "bad")

    def show(engine, seconds):
        print(f"| {engine} | {' | '.join(f'{each:.1f}' for each in seconds)} |", flush=True)

    print("| Seconds | `table` | First incremental run | No change | 1% changed |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        parquet, rows = Path(name) / "loans.parquet", options.rows
        write_parquet(lambda size, seed: loan_book(size, seed=seed + 7).drop_columns("id"), rows, parquet)
        project = Project(Path(name) / "duckdb")
        with project.engine() as engine:
            engine.execute(f"CREATE TABLE loans AS FROM '{parquet}'")
        show("DuckDB", measure(card, project, "duckdb"))
        if options.postgres:
            places = postgres_places(parquet, rows, options.postgres)
            next(places)
            url = f"{options.postgres}?options=-csearch_path%3D{SCHEMA}"
            show("Postgres", measure(card, Project(Path(name) / "postgres", url), "postgres"))
            places.close()


if __name__ == "__main__":
    main()
