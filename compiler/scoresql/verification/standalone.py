"""A query that holds probe rows and Python's results, and so checks a warehouse with no connection to it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pyarrow as pa

from scoresql.card import Card
from scoresql.card.arguments import Request, check_outputs, takes_card, usual_reasons
from scoresql.card.base import number_text
from scoresql.codegen.scores import Gaps, scores_query
from scoresql.codegen.writer import Sql, Writer, form, render
from scoresql.scoring.batch import score_columns
from scoresql.scoring.binned import Binned
from scoresql.verification.mismatches import PD_TOLERANCE
from scoresql.verification.probes import Cells, Probes, Storage, make_probes, storages_for

# Some consoles take no more than 256 KB.
_MIXED_ROWS = 20

Scorer = Callable[[Probes, Sql], Sql]
"""Given probes and a prefix, the CTEs that lead from `<prefix>_probes` to `<prefix>_scores`."""


@dataclass(frozen=True)
class _Output:
    """One of the columns that are compared. In the query, SQL's value is `s<n>` and Python's `e<n>`."""

    column: Sql
    title: Sql
    number: int
    differs: Sql
    feature_number: int | None


@takes_card
def verify_sql(card: Card, dialect: str) -> str:
    """A SELECT, over none of your tables, that lists where SQL differs from Python or says that all agree.

    On Redshift, earlier statements put the probes in temporary tables, so that compute nodes score them.
    """
    writer, reasons = Writer(dialect), usual_reasons(card)
    check_outputs(card, (), True, reasons)

    def scorer(probes: Probes, prefix: Sql) -> Sql:
        relation = probes.relation(writer, form("{0}_probes", prefix))
        keep = {"scoresql_probe": relation.raw("scoresql_probe")}
        return scores_query(card, relation, keep, Request(True, reasons)).sql(Gaps.as_ctes(prefix))

    return str(check_sql(card, writer, scorer, storages_for(card), Request(True, reasons), verdict=True))


def check_sql(
    card: Card,
    writer: Writer,
    scorer: Scorer,
    storages: Sequence[Storage],
    request: Request,
    verdict: bool,
) -> Sql:
    """A row for each mismatch. With `verdict`, agreement gives one row that says so, and otherwise none."""
    passes: list[dict[str, Sql]] = []
    for storage in storages:
        probes = make_probes(card, storage, writer, 0 if passes else _MIXED_ROWS)
        expected = score_columns(Binned(card, probes.columns()), *request)
        prefix = Sql(storage.partition("(")[0].lower())
        passes.append(
            {
                "prefix": prefix,
                "storage": writer.text(storage),
                "rows": probes.rows_sql(writer, [_cells(name, column) for name, column in expected.items()]),
                "scoring": scorer(probes, prefix),
            }
        )
    by_points = {
        f"{name}_points": n
        for n, name in enumerate(card.needs)
        if request.points and name in card.feature_names
    }
    outputs = [
        _Output(
            writer.output(name), writer.text(name), n, _differs(name, column, n, writer), by_points.get(name)
        )
        for n, (name, column) in enumerate(expected.items())
    ]
    # A feature's points say more about a fault than the score that they add up to.
    outputs.sort(key=lambda output: output.feature_number is None)
    return render(
        "probes",
        fingerprint=Sql(card.fingerprint),
        writer=writer,
        passes=passes,
        outputs=outputs,
        verdict=verdict,
    )


def _cells(name: str, column: pa.Array) -> Cells:
    return [
        value
        if value is None or isinstance(value, str)
        else number_text(round(value, 12) if name == "pd" else value).replace("inf", "Infinity")
        for value in column.to_pylist()
    ]


def _differs(name: str, column: pa.Array, number: int, writer: Writer) -> Sql:
    sql, python = form("s{0}", number), form("e{0}", number)
    kind = column.type
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
        found = writer.cast(sql, "INT") if pa.types.is_boolean(kind) else sql
        pattern = "ABS({0} - {1}) <= {2}" if name == "pd" else "{0} = {1}"
        same = form(pattern, found, writer.cast(python, "DOUBLE"), writer.number(PD_TOLERANCE))
    else:
        same = form("{0} = {1}", writer.exact(sql), writer.exact(python))
    return form("CASE WHEN {0} OR ({1} IS NULL AND {2} IS NULL) THEN 0 ELSE 1 END = 1", same, sql, python)
