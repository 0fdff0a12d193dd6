"""Building a development sample: which accounts went bad, and what was known of them beforehand."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import pandas as pd

from scoresql.codegen.label import History, LabelRules, sample_sql
from scoresql.codegen.periods import utc_time
from scoresql.codegen.relation import Relation
from scoresql.codegen.writer import Sql
from scoresql.data.classifier import classify
from scoresql.data.dataset import Dataset, Need, Needs
from scoresql.data.destination import Destination
from scoresql.data.engine import Engine
from scoresql.data.opening import open_engine, open_on
from scoresql.data.options import Data, Db, ReadOptions
from scoresql.data.writing import Query
from scoresql.errors import DataError
from scoresql.monitoring.groups import check_unique
from scoresql.support.atomic import PathLike
from scoresql.support.progress import inform, step, warn
from scoresql.warehouse.database import Database


def label(
    accounts: Data,
    history: Data,
    rules: LabelRules,
    snapshots: Data | None = None,
    *,
    outcomes: bool = False,
    db: Db | None = None,
    read: ReadOptions | None = None,
) -> pd.DataFrame:
    """The good and bad accounts, with their features and the target `bad`, ready for `train`.

    `history` has a row for each account and month. `snapshots` has features as they stood on given dates.
    `outcomes` gives instead every account's outcome, or the reason why it was left out.
    """
    with _labelling([accounts, history, snapshots], rules, outcomes, open_engine(db, read)) as (
        engine,
        query,
    ):
        frame: pd.DataFrame = engine.database.fetch(query).to_pandas(date_as_object=False)
    return frame


def write_labels(
    accounts: Data,
    history: Data,
    rules: LabelRules,
    snapshots: Data | None = None,
    *,
    outcomes: bool = False,
    output: PathLike | None = None,
    into: str | None = None,
    replace: bool = False,
    db: Db | None = None,
    read: ReadOptions | None = None,
) -> None:
    """Stream the result of `label` to the file `output`, or keep it in the table `into` of `db`."""
    tables, destination = [accounts, history, snapshots], Destination(output, into, replace)
    destination.check(tables, db)
    with _labelling(tables, rules, outcomes, open_engine(db, read, into is not None)) as (engine, query):
        destination.write(engine, Query(query, total_of="bad"))


@contextmanager
def _labelling(
    tables: Sequence[Data | None], rules: LabelRules, outcomes: bool, opening: AbstractContextManager[Engine]
) -> Iterator[tuple[Engine, Sql]]:
    """Check the tables, say what became of the accounts, and give the query that is left to run."""
    rules.check_snapshots(tables[2] is not None)
    with opening as engine:
        step("Reading the tables")
        datasets = [open_on(engine, table) for table in tables if table is not None]
        carried = datasets[0].names if rules.carries_all(len(datasets) > 2) else rules.kept
        accounts = _relation(datasets[0], {rules.key: "label", rules.date: "date"}, carried, rules.kept)
        history = read_history(datasets[1], rules.history)
        snapshots = None
        if datasets[2:]:
            needs: Needs = {rules.key: "label", str(rules.snapshot_date): "date"}
            snapshots = _relation(datasets[2], needs, datasets[2].names)
        if not outcomes:
            _check_names(rules, datasets[0], datasets[2] if snapshots else None)
        step("Labelling")
        check_keys(engine.database, rules, accounts, snapshots)
        _report(engine.database, sample_sql(rules, accounts, history, snapshots, "counts"), rules)
        yield engine, sample_sql(rules, accounts, history, snapshots, "outcomes" if outcomes else "sample")


def read_history(dataset: Dataset, history: History) -> Relation:
    return dataset.relation({history.key: "label", history.month: "date", history.dpd: "number"})


def check_keys(database: Database, rules: LabelRules, accounts: Relation, snapshots: Relation | None) -> None:
    for relation, date, title in (
        (accounts, rules.date, "accounts"),
        (snapshots, rules.snapshot_date, "snapshots"),
    ):
        if relation:
            keys = [relation.column(rules.key), *([utc_time(relation, date)] if date else [])]
            check_unique(database, relation, keys, title, rules.key + " {}" + " on one date" * bool(date))


def _relation(
    dataset: Dataset, own: Mapping[Any, Need], carried: Sequence[str], keep: Sequence[str] = ()
) -> Relation:
    """A text file's `carried` columns get the types that training would give them."""
    needs = {name: need for name, need in own.items() if name}
    taken = dataset.stored(needs).values()
    others = {name: stored for name, stored in dataset.stored(carried).items() if stored not in taken}
    needs |= dict.fromkeys(others, "stored")
    if dataset.is_text and others:
        texts = dict(zip(others, dataset.cells(list(others.values()), needs), strict=True))
        needs |= {name: "number" for name, found in classify(texts).items() if found.content == "number"}
    return dataset.relation(needs, [name for name in keep if name not in needs])


def _check_names(rules: LabelRules, accounts: Dataset, snapshots: Dataset | None) -> None:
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
