"""Time vintages against a plain join and GROUP BY, which stops at each month's count of late accounts.

python -m benchmarks.vintages --postgres URL
"""

import argparse
import secrets
import time

import duckdb

import scoresql

MONTHS = 48
# Accounts open evenly over four years, and have a row for every month since. Some stay bad from a month on.
TABLES = """
CREATE TABLE accounts AS SELECT n AS id, DATE '2022-01-01' + CAST(n * 7919 % 1461 AS INT) AS opened_on,
  CHR(CAST(65 + n % 5 AS INT)) AS grade FROM GENERATE_SERIES(CAST(1 AS BIGINT), {accounts}) AS numbers (n);
CREATE TABLE history AS SELECT id, month, CASE WHEN id % 13 = 0 AND month > opened_on + CAST(id % 700 AS INT)
  THEN 120 WHEN (id + n) % 11 = 0 THEN 30 ELSE 0 END AS dpd
FROM (SELECT n, CAST(DATE '2022-02-01' + n * INTERVAL '1 month' AS DATE) - 1 AS month
  FROM GENERATE_SERIES(0, {last}) AS numbers (n)) AS months JOIN accounts ON opened_on <= month ORDER BY month
"""
PLAIN = """
SELECT DATE_TRUNC('month', CAST(opened_on AS TIMESTAMP)) AS cohort, grade,
  (DATE_PART('year', month) - DATE_PART('year', opened_on)) * 12
    + DATE_PART('month', month) - DATE_PART('month', opened_on) AS months_on_book,
  COUNT(*) AS accounts, SUM(CASE WHEN dpd >= 90 THEN 1 ELSE 0 END) AS bads
FROM accounts JOIN history USING (id) GROUP BY 1, 2, 3 ORDER BY 1, 2, 3
"""


def measure(connection, dialect, rows, repeats):
    connection.execute(TABLES.format(accounts=2 * rows // (MONTHS + 1), last=MONTHS - 1))
    connection.execute("ANALYZE accounts; ANALYZE history")
    rules = scoresql.LabelRules(key="id", date="opened_on")
    queries = [scoresql.vintages_sql(dialect, "accounts", "history", rules, band="grade"), PLAIN]
    times, results = [[], []], set()
    for _ in range(repeats):
        for query, taken in zip(queries, times, strict=True):
            start = time.perf_counter()
            found = connection.execute(query).fetchall()
            taken.append(time.perf_counter() - start)
            # No account of this book cures or closes, so the plain query's counts are right too.
            results.add(tuple(row[1:5] for row in found))
    if len(results) != 1:
        raise SystemExit(f"The queries disagree on {dialect}")
    ours, plain = map(min, times)
    (count,) = connection.execute("SELECT COUNT(*) FROM history").fetchone()
    print(f"| {dialect} | {count:,} | {ours:.2f} | {plain:.2f} | {ours / plain:.2f}x |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", metavar="URL")
    parser.add_argument("--rows", type=int, default=10_000_000, help="for DuckDB; 0 leaves it out")
    parser.add_argument("--postgres-rows", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    print("| Engine | History rows | Vintages, s | Plain join, s | Ratio |\n|---|--:|--:|--:|--:|")
    if options.rows:
        measure(duckdb.connect(), "duckdb", options.rows, options.repeats)
    if options.postgres:
        import psycopg

        schema = f"scoresql_benchmark_{secrets.token_hex(4)}"
        with psycopg.connect(options.postgres, autocommit=True, prepare_threshold=None) as connection:
            connection.execute(f"CREATE SCHEMA {schema}; SET search_path = {schema}")
            try:
                measure(connection, "postgres", options.postgres_rows, options.repeats)
            finally:
                connection.execute(f"DROP SCHEMA {schema} CASCADE")


if __name__ == "__main__":
    main()
