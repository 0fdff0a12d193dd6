"""Time a card with derived features, segments and rules against a plain card of the same size.

python -m benchmarks.decisions --postgres postgresql://postgres@127.0.0.1/postgres
"""

import argparse
import tempfile
import timeit
from itertools import chain
from pathlib import Path

import scoresql
from benchmarks.sql_tables import duckdb_places, even, postgres_places, write_parquet
from scoresql.card import Segment
from scoresql.card.assembly import with_expressions

BANDS = [{"name": "approve", "from": 700}, {"name": "refer", "from": 660}, {"name": "decline"}]
RULES = {
    "x0 < 1": "decline",
    "x1 > 72 AND x2 > 60": "decline",
    "derived_0 > 500": "refer",
    "c0 = 'holiday' AND x3 > 50": "refer",
    "x4 BETWEEN 10 AND 11": "refer",
}


def cards():
    """In both cards a row gets points from 20 features. In the second, five of those are ratios."""
    plain, make = even()
    derived = {f"derived_{n}": f"30 * x{n + 10} / x{n}" for n in range(5)}
    renamed = {f"x{n + 10}": name for n, name in enumerate(derived)}
    features = [
        feature.replace(
            name=renamed.get(feature.name, feature.name),
            segment=segment,
            bins=[bin.replace(points=bin.points + extra) for bin in feature.bins],
        )
        for segment, extra in (("thin", 0), ("thick", 1))
        for feature in plain.features
    ]
    segments = [
        Segment(name="thin", when="x5 < 30 OR x5 IS NULL", base_points=700),
        Segment(name="thick", base_points=680),
    ]
    columns = {name: [need.type] for name, need in plain.needs.items()}
    card = with_expressions(
        plain, columns, derived=derived, segments=segments, features=features, base_points=0
    )
    rules = [{"name": when, "when": when, "decision": decision} for when, decision in RULES.items()]
    policies = [(plain, {"bands": BANDS}), (card, {"bands": BANDS, "rules": rules})]
    return [scoresql.set_policy(*each) for each in policies], make


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", metavar="URL")
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--postgres-rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    (plain, deciding), make = cards()
    print("| Where | Result | Plain | With the whole decision | Ratio |\n|---|---|--:|--:|--:|")

    def show(where, result, times, unit="s"):
        cells = [where, result, *(f"{each:.3g} {unit}" for each in times), f"{times[1] / times[0]:.2f}x"]
        print("|", " | ".join(cells), "|", flush=True)

    with tempfile.TemporaryDirectory() as folder:
        write_parquet(
            make, max(options.rows, options.postgres_rows), parquet := Path(folder) / "loans.parquet"
        )
        places = duckdb_places(parquet, options.rows, Path(folder))
        if options.postgres:
            places = chain(places, postgres_places(parquet, options.postgres_rows, options.postgres))
        for place in places:
            queries = [place.scores_sql(card) for card in (plain, deciding)]
            counted = [
                f"SELECT SUM(score), SUM(CASE WHEN {column} = 'approve' THEN 1 END) FROM ({sql}) AS q"
                for sql, column in zip(queries, ("band", "decision"), strict=True)
            ]
            for result, texts, write in (("Sum", counted, False), ("Write", queries, True)):
                show(
                    place.title,
                    result,
                    [*place.best_times(dict(enumerate(texts)), write, options.repeats).values()],
                )

    def best(call, number):
        return [
            min(timeit.repeat(lambda card=card: call(card), number=number, repeat=2 * options.repeats))
            / number
            for card in (plain, deciding)
        ]

    frame = make(1_000_000, 0).to_pandas()
    show("Python, a million rows", "`score`", best(lambda card: scoresql.score(card, frame), 1))
    (row,) = make(1, 0).to_pylist()
    for reasons in (0, 4):
        times = best(lambda card, reasons=reasons: scoresql.score_one(card, row, reasons=reasons), 2_000)
        show("Python, one applicant", f"{reasons} reasons", [each * 1e6 for each in times], "µs")


if __name__ == "__main__":
    main()
