"""Time the emitted SQL against the baseline shapes, in one run, and print Markdown tables.

python -m benchmarks.sql_speed --postgres postgresql://postgres@127.0.0.1/postgres
"""

import argparse
import tempfile
from itertools import chain
from pathlib import Path

import scoresql
from benchmarks import baselines
from benchmarks.sql_tables import WORKLOADS, duckdb_places, postgres_places, write_parquet

REASONS = 4
# Unpivoting multiplies the rows by the features, so it is timed on fewer.
UNPIVOT_ROWS = 500_000


def same_results(place, queries, checksum):
    results = {name: place.row(f"SELECT {checksum} FROM ({sql}) AS q") for name, sql in queries.items()}
    if len(set(results.values())) != 1:
        raise SystemExit(f"The queries disagree on {place.title}: {results}")


def time_scores(card, place, repeats):
    queries = {
        "ours": place.scores_sql(card),
        "untyped": scoresql.to_sql(card, place.dialect, place.source, ["id"]),
    }
    for name, case in [("A", baselines.case_a), ("B", baselines.case_b)]:
        queries[name] = baselines.scores(card, case, place.source, place.floats, place.dialect)
    same_results(place, queries, "SUM(score * (id % 97)), SUM(n_unseen)")
    summed = {name: f"SELECT SUM(score) FROM ({sql}) AS q" for name, sql in queries.items()}
    summed["read"] = baselines.only_reading(card, place.source, place.dialect)
    cells = []
    for times in (
        totals := place.best_times(summed, False, repeats),
        place.best_times(queries, True, repeats),
    ):
        cells += [f"{times['ours']:.2f}", *(f"{times[name] / times['ours']:.2f}x" for name in "AB")]
    return [*cells, f"{totals['ours'] / totals['read']:.1f}x", f"{totals['B'] / totals['untyped']:.2f}x"]


def time_reasons(card, place, repeats):
    # The lowest fifth of the scores is declined.
    scores = f"({place.scores_sql(card)}) AS q"
    (cutoff,) = place.row(f"SELECT PERCENTILE_DISC(0.2) WITHIN GROUP (ORDER BY score) FROM {scores}")
    banded = scoresql.set_cutoff(card, cutoff)
    queries = {
        "score": place.scores_sql(card),
        "reasons": place.scores_sql(card, reasons=REASONS),
        "banded": place.scores_sql(banded),
        "declined": place.scores_sql(banded, reasons=REASONS, reasons_for="decline"),
    }
    full = place.best_times(queries, True, repeats)
    place.connection.execute(f"CREATE VIEW fewer AS SELECT * FROM {place.source} WHERE id < {UNPIVOT_ROWS}")
    queries = {"ours": place.scores_sql(card, "fewer", reasons=REASONS)}
    queries["unpivot"] = baselines.unpivoted_reasons(card, "fewer", place.floats, place.dialect, REASONS)
    same_results(place, queries, ", ".join(f"COUNT(reason_{n})" for n in range(1, REASONS + 1)))
    fewer = place.best_times(queries, True, min(repeats, 2))
    place.connection.execute("DROP VIEW fewer")
    return [
        f"{full['reasons']:.2f}",
        f"{full['reasons'] / full['score']:.2f}x",
        f"{fewer['unpivot'] / fewer['ours']:.1f}x",
        f"{full['declined'] / full['banded']:.2f}x",
    ]


def time_one_key(card, place, repeats):
    """One applicant from a view, planning included, as a multiple of B's bare CASE."""
    run, arguments = place.connection.execute, ", ".join(card.needs)
    bare = " + ".join(baselines.case_b(f, f.name, f.name in place.floats) for f in card.features)
    views = {"bare": f"SELECT id, {bare} AS score FROM {place.source}", "score": place.scores_sql(card)}
    views["reasons"] = place.scores_sql(card, reasons=REASONS)
    views["function"] = (
        f"SELECT id, scored.* FROM {place.source}, {place.source}_score({arguments}) AS scored"
    )
    run(scoresql.to_sql(card, place.dialect, place.source, form="function", db=place.connection))
    if place.dialect == "postgres":
        run(f"ALTER TABLE {place.source} ADD PRIMARY KEY (id)")
    for name, sql in views.items():
        run(f"CREATE VIEW by_key_{name} AS {sql}")
    queries = {name: f"SELECT * FROM by_key_{name} WHERE id = 42" for name in views}
    bare, *others = place.best_times(queries, False, 10 * repeats).values()
    return [f"{bare * 1000:.2f}", *(f"{each / bare:.1f}x" for each in others)]


HEADINGS = {
    time_scores: [
        "Sum, s",
        "vs A",
        "vs B",
        "Write, s",
        "vs A",
        "vs B",
        "Sum / only reading",
        "Untyped sum vs B",
    ],
    time_reasons: ["Write, s", "Cost / score alone", "vs unpivot", "For the declined fifth / score and band"],
    time_one_key: ["Bare CASE, ms", "Score", "With four reasons", "Function"],
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", metavar="URL")
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--postgres-rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--workload", choices=WORKLOADS, action="append")
    parser.add_argument("--reasons", action="store_true", help="time four reasons, not the score")
    parser.add_argument("--by-key", action="store_true", help="time one applicant, not the whole table")
    options = parser.parse_args()
    measure = time_reasons if options.reasons else time_one_key if options.by_key else time_scores
    print("| Card | Where | Rows |", " | ".join(HEADINGS[measure]), "|")
    print("|---|---|--:|" + "--:|" * len(HEADINGS[measure]))
    for workload in options.workload or WORKLOADS:
        card, make = WORKLOADS[workload]()
        with tempfile.TemporaryDirectory() as folder:
            write_parquet(
                make, max(options.rows, options.postgres_rows), parquet := Path(folder) / "loans.parquet"
            )
            places = duckdb_places(parquet, options.rows, Path(folder))
            if options.postgres:
                places = chain(places, postgres_places(parquet, options.postgres_rows, options.postgres))
            for place in places:
                cells = [workload, place.title, f"{place.rows:,}", *measure(card, place, options.repeats)]
                print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
