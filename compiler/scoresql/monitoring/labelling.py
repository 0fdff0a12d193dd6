"""Building a development sample: which accounts went bad, and what was known of them beforehand."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import pandas as pd

from scoresql.codegen.label import LabelRules, sample_sql
from scoresql.codegen.periods import utc_time
from scoresql.codegen.relation import Relation
from scoresql.codegen.writer import Sql, form
from scoresql.data.destination import Destination
from scoresql.data.options import ReadOptions
from scoresql.errors import DataError
from scoresql.monitoring.groups import column_kinds, date_type, key_types
from scoresql.monitoring.together import beside, open_beside
from scoresql.sources import open_source
from scoresql.support.atomic import PathLike
from scoresql.support.progress import inform, step, warn
from scoresql.warehouse.database import Database
from scoresql.warehouse.source import Source, Wanted


def label(
    accounts: Any,
    history: Any,
    rules: LabelRules,
    snapshots: Any = None,
    *,
    outcomes: bool = False,
    db: Any = None,
    read: ReadOptions | None = None,
) -> pd.DataFrame:
    """The good and bad accounts, with their features and the target `bad`, ready for `train`.

    `history` has a row for each account and month. `snapshots` has features as they stood on given dates.
    `outcomes` gives instead every account's outcome, or the reason why it was left out.
    """
    with _labelling([accounts, history, snapshots], rules, outcomes, db, read) as (sources, query):
        frame: pd.DataFrame = sources[0].database.fetch(query).to_pandas(date_as_object=False)
    return frame


def write_labels(
    accounts: Any,
    history: Any,
    rules: LabelRules,
    snapshots: Any = None,
    *,
    outcomes: bool = False,
    output: PathLike | None = None,
    into: str | None = None,
    replace: bool = False,
    db: Any = None,
    read: ReadOptions | None = None,
) -> None:
    """Stream the result of `label` to the file `output`, or keep it in the table `into` of `db`."""
    tables, destination = [accounts, history, snapshots], Destination(output, into, replace)
    destination.check(tables, db)
    with _labelling(tables, rules, outcomes, db, read, write=into is not None) as (sources, query):
        destination.write(sources, query, total_of="bad")


@contextmanager
def _labelling(
    tables: Sequence[Any],
    rules: LabelRules,
    outcomes: bool,
    db: Any,
    read: ReadOptions | None,
    write: bool = False,
) -> Iterator[tuple[list[Source], Sql]]:
    """Check the tables, say what became of the accounts, and give the query that is left to run."""
    rules.check_snapshots(tables[2] is not None)
    with ExitStack() as stack:
        host = stack.enter_context(open_source(tables[0], db, read, write))
        guests = [open_beside(host, table, read, stack) for table in tables[1:] if table is not None]
        step("Reading the tables")
        accounts, history, snapshots = _relations(host, guests, rules, stack)
        if not outcomes:
            _check_names(rules, host, guests[1] if snapshots else None)
        step("Labelling")
        _check_unique(host.database, accounts, rules.key, rules.date, "accounts")
        if snapshots:
            _check_unique(host.database, snapshots, rules.key, rules.snapshot_date, "snapshots")
        _report(host.database, sample_sql(rules, accounts, history, snapshots, "counts"), rules)
        yield (
            [host, *guests],
            sample_sql(rules, accounts, history, snapshots, "outcomes" if outcomes else "sample"),
        )


def _relations(
    host: Source, guests: Sequence[Source], rules: LabelRules, stack: ExitStack
) -> tuple[Relation, Relation, Relation | None]:
    def relation(source: Source, dated: str | None, others: dict[str, Wanted | None]) -> Relation:
        types = key_types(source, [rules.key])
        if dated:
            types[dated] = date_type(source, column_kinds(source, [dated])[dated])
        taken = set(source.stored(types).values())
        types |= {name: others[name] for name, stored in source.stored(others).items() if stored not in taken}
        return beside(host, source, stack, types, [name for name in others if name not in types])

    carried = host.names if rules.carries_all(len(guests) > 1) else rules.kept
    return (
        relation(host, rules.date, dict.fromkeys(carried)),
        relation(guests[0], rules.month, {rules.dpd: "number"}),
        relation(guests[1], rules.snapshot_date, dict.fromkeys(guests[1].names)) if guests[1:] else None,
    )


def _check_names(rules: LabelRules, accounts: Source, snapshots: Source | None) -> None:
    if rules.carries_all(bool(snapshots)):
        names = [*accounts.names, "bad"]
    else:
        names = [*(snapshots.names if snapshots else [rules.key]), *rules.kept, "observed_on", "bad"]
    for name, times in Counter(name.casefold() for name in names).items():
        if times > 1:
            raise DataError(
                f"The sample would have two columns named {name!r}. "
                "Rename one, or choose the accounts' columns with --keep (keep=)."
            )


def _check_unique(database: Database, relation: Relation, key: str, date: str | None, title: str) -> None:
    """A repeated row would count twice in the sample."""
    keys = [relation.column(key), *([utc_time(relation, date)] if date else [])]
    query = form(
        "SELECT MIN({0}) AS example FROM (SELECT account "
        "FROM (SELECT {1} AS account, {2} AS dated FROM {3} AS src) AS keyed "
        "WHERE dated IS NOT NULL GROUP BY account, dated HAVING COUNT(*) > 1) AS repeated",
        relation.writer.cast(Sql("account"), "TEXT"),
        keys[0],
        keys[-1],
        relation.sql,
    )
    if (example := database.fetch(query)[0][0].as_py()) is not None:
        raise DataError(
            f"The {title} have several rows for {key} {example!r}{' on one date' if date else ''}. "
            "Keep one of them."
        )


def _report(database: Database, query: Sql, rules: LabelRules) -> None:
    verdicts, numbers, months = (column.to_pylist() for column in database.fetch(query).columns)
    counts = Counter(dict(zip(verdicts, numbers, strict=True)))
    goods, bads = counts.pop("good", 0), counts.pop("bad", 0)
    rate = f" ({bads / (goods + bads):.1%})" if goods + bads else ""
    left_out = ", ".join(f"{n:,} {verdict}" for verdict, n in counts.most_common()) or "none"
    inform(f"{goods:,} good and {bads:,} bad{rate}. Left out: {left_out}.")
    if months and months[0] is not None:
        end, mature = (divmod(int(months[0]) - 1 - back, 12) for back in (0, rules.window))
        inform(
            f"The history is taken to run to {end[0]}-{end[1] + 1:02}, "
            f"so dates up to {mature[0]}-{mature[1] + 1:02} are mature."
        )
    if not (goods and bads):
        warn("A card needs both goods and bads. Check the keys, the dates and the window.")
