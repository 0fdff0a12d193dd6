"""The cards, rows and engines on which the emitted SQL is timed."""

import io
import time
from contextlib import contextmanager
from itertools import pairwise

import duckdb
import numpy as np
import psycopg
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

import scoresql
from scoresql.card import Bin, Card, Feature, Scale
from scoresql.card.points import with_mean_baselines
from scoresql.demo.book import SPECIAL_CODES, loan_book

SCHEMA = "scoresql_benchmark"
_CHUNK = 1_000_000
_LEVELS = ["rent", "own", "mortgage", "with parents", "debt consolidation", "credit card"]
_LEVELS += ["home improvement", "car", "medical", "small business", "other", "holiday"]


def loans():
    """A card trained with default settings on the synthetic loan book, and a maker of more such rows."""
    spec = {"features": {name: {"special": codes} for name, codes in SPECIAL_CODES.items()}}
    card = scoresql.train(loan_book(200_000), "bad", exclude=["id", "applied_on"], spec=spec)
    return card, lambda rows, seed: loan_book(rows, seed=seed + 1).drop_columns(["id", "applied_on", "bad"])


def even():
    """The hardest case: 15 doubles of 7 ranges with 5% NULL and 5 texts of 12 levels, all equally common."""
    rng = np.random.default_rng(0)

    def points():
        return int(rng.integers(-30, 30))

    unseen, features = Bin(kind="unseen", points=0), []
    for n in range(15):
        ends = pairwise([None, *(step * 10.5 for step in range(1, 7)), None])
        bins = [Bin(kind="range", lower=a, upper=b, points=points(), count=95) for a, b in ends]
        features.append(
            Feature(
                name=f"x{n}",
                type="number",
                bins=[*bins, Bin(kind="missing", points=points(), count=35), unseen],
            )
        )
    for n in range(5):
        bins = [Bin(kind="category", values=_LEVELS[i::4], points=points(), count=175) for i in range(4)]
        features.append(Feature(name=f"c{n}", type="text", bins=[*bins, unseen]))

    def make(rows, seed):
        rng = np.random.default_rng(seed)
        numbers = {
            f"x{n}": pa.array((rng.random(rows) * 73.5).round(2), mask=rng.random(rows) < 0.05)
            for n in range(15)
        }
        return pa.table(
            numbers | {f"c{n}": pa.array(_LEVELS).take(rng.integers(0, 12, rows)) for n in range(5)}
        )

    return with_mean_baselines(Card(features=features, base_points=700, scale=Scale())), make


WORKLOADS = {"loans": loans, "even": even}


def write_parquet(make, rows, path):
    with pq.ParquetWriter(path, make(1, 0).add_column(0, "id", [[0]]).schema) as writer:
        for start in range(0, rows, _CHUNK):
            size = min(_CHUNK, rows - start)
            writer.write_table(
                make(size, start).add_column(0, "id", [np.arange(start, start + size)]), 122_880
            )


class Place:
    """A table in an engine."""

    def __init__(self, title, dialect, connection, source, rows, floats):
        self.title, self.dialect, self.connection = title, dialect, connection
        self.source, self.rows, self.floats = source, rows, floats

    def scores_sql(self, card, source=None, **options):
        """Compiled for the table's own types, with its key."""
        return scoresql.to_sql(
            card, self.dialect, source or self.source, ["id"], db=self.connection, **options
        )

    def best_times(self, queries, write, repeats):
        """Each query's best time, taking turns so that noise falls on all alike."""
        times = dict.fromkeys(queries, float("inf"))
        for _ in range(repeats):
            for name, sql in queries.items():
                start = time.perf_counter()
                if write:
                    self.connection.execute(f"CREATE TEMP TABLE result AS {sql}")
                else:
                    self.row(sql)
                times[name] = min(times[name], time.perf_counter() - start)
                self.connection.execute("DROP TABLE IF EXISTS result")
        return times

    def row(self, sql):
        return self.connection.execute(sql).fetchall()[0]


def duckdb_places(parquet, rows, folder):
    floats = [field.name for field in pq.read_schema(parquet) if pa.types.is_floating(field.type)]
    config = {"autoinstall_known_extensions": False}
    for title, path in [("DuckDB table", folder / "bench.duckdb"), ("DuckDB table in memory", ":memory:")]:
        with duckdb.connect(path, config=config) as connection:
            connection.execute(
                f"SET enable_progress_bar = false; CREATE OR REPLACE TABLE loans AS FROM '{parquet}'"
            )
            if path != ":memory:":
                # This compresses the table, as closing the file would.
                connection.execute("CHECKPOINT")
            yield Place(title, "duckdb", connection, "loans", rows, floats)
    with duckdb.connect(config=config) as connection:
        connection.execute(f"SET enable_progress_bar = false; CREATE VIEW loans AS FROM '{parquet}'")
        yield Place("DuckDB on Parquet", "duckdb", connection, "loans", rows, floats)


def postgres_places(parquet, rows, url):
    table = pa.Table.from_batches([next(pq.ParquetFile(parquet).iter_batches(rows))])
    floats = [field.name for field in table.schema if pa.types.is_floating(field.type)]
    text = io.BytesIO()
    pyarrow.csv.write_csv(table, text)
    for title, number in [("Postgres, double", "float8"), ("Postgres, NUMERIC", "numeric(18, 3)")]:
        types = {"double": number, "int64": "integer", "string": "text", "date32[day]": "date"}
        with _schema(url) as connection:
            connection.execute(
                f"CREATE TABLE loans ({', '.join(f'{f.name} {types[str(f.type)]}' for f in table.schema)})"
            )
            with connection.cursor().copy("COPY loans FROM STDIN (FORMAT csv, HEADER)") as copy:
                copy.write(text.getvalue())
            connection.execute("VACUUM ANALYZE loans")
            yield Place(title, "postgres", connection, "loans", len(table), floats)


@contextmanager
def _schema(url):
    with psycopg.connect(url, autocommit=True, prepare_threshold=None) as connection:
        connection.execute(f"CREATE SCHEMA {SCHEMA}; SET search_path = {SCHEMA}")
        try:
            yield connection
        finally:
            connection.execute(f"DROP SCHEMA {SCHEMA} CASCADE")
