"""Running a card's SQL and its Python scorer on the same rows."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing

import pyarrow as pa

from scoresql.card import Card
from scoresql.card.arguments import MAX_REASONS, takes_card, usual_reasons
from scoresql.codegen.relation import Relation
from scoresql.codegen.scores import scores_sql
from scoresql.codegen.writer import Sql, form
from scoresql.data.dataset import Dataset, features_of
from scoresql.data.engine import Engine
from scoresql.data.opening import open_engine, open_on
from scoresql.data.options import Data, Db, ReadOptions
from scoresql.errors import OptionError
from scoresql.support.columns import Column
from scoresql.support.names import as_names
from scoresql.support.progress import step
from scoresql.verification.deployed import Deployed
from scoresql.verification.mismatches import MOST_SHOWN, Verification, add_mismatches
from scoresql.verification.probes import Probes, Storage, make_probes, storages_for
from scoresql.warehouse.duck import DuckDB

_WIDE_STORAGES: tuple[Storage, ...] = ("DOUBLE", "BIGINT", "DECIMAL(15, 4)", "DECIMAL(38, 18)")
_FLAG_STORAGES: dict[str, Storage] = {"boolean": "BOOLEAN", "text": "TEXT"}


@takes_card
def verify(
    card: Card,
    data: Data | None = None,
    *,
    db: Db | None = None,
    key: Iterable[str] = (),
    sql: str | None = None,
    read: ReadOptions | None = None,
) -> Verification:
    """Compare SQL with Python on probe rows made from the card, and on every row of `data`.

    The SQL runs in `db`, or else in embedded DuckDB, and only reads. `key` columns name a row in a mismatch.
    `sql` is the text of a deployed query, to check in place of a freshly compiled one.
    """
    with open_engine(db, read) as engine:
        return verified(card, engine, None if data is None else open_on(engine, data), as_names(key), sql)


def verified(
    card: Card, engine: Engine, dataset: Dataset | None, key: Sequence[str] = (), sql: str | None = None
) -> Verification:
    # A missing column is reported before any long work.
    relation = dataset.relation(features_of(card), [*card.feature_names, *key]) if dataset else None
    with ExitStack() as stack:
        check = _Check(card, engine, sql, stack)
        check.probes(dataset)
        if dataset and relation:
            check.data(dataset, relation, key)
    return check.outcome


class _Check:
    def __init__(self, card: Card, engine: Engine, sql: str | None, stack: ExitStack) -> None:
        self.card, self.engine, self.stack = card, engine, stack
        self.database, self.writer = engine.database, engine.writer
        self.deployed = None if sql is None else Deployed(sql, self.writer)
        self.outcome = Verification(card.fingerprint, self.database.dialect)

    def probes(self, dataset: Dataset | None) -> None:
        step("Checking probe rows")
        card, storages = self.card, storages_for(self.card)
        # The plain query is the one most often deployed, and has fewer steps than the full one.
        runs = [*((storage, True) for storage in storages), (storages[0], False)]
        narrow: dict[str, Storage] = {}
        if self.deployed:
            # A query is compiled either for 32-bit floats or for all other numbers, so follow the data.
            runs = [(each, True) for each in storages_for(card, _WIDE_STORAGES)]
            numbers = [feature.name for feature in card.features if feature.type == "number"]
            narrow = {name: "FLOAT" for name in numbers if dataset and dataset.kind(name) == "float32"}
            for name in [feature.name for feature in card.features if feature.type == "boolean"]:
                narrow[name] = _FLAG_STORAGES.get(dataset.kind(name), "BIGINT") if dataset else "BOOLEAN"
        for storage, full in runs:
            probes = make_probes(card, storage, self.writer, overrides=narrow)
            relation = probes.relation(self.writer, self._rows(probes))
            columns = probes.columns()
            for (order,), outputs, reasons in self._run(relation, [relation.raw("scoresql_probe")], full):
                inputs = {name: column.take(order) for name, column in columns.items()}
                row_name = _namer(f"{storage.split('(')[0]} probe", {}, order.to_pylist())
                add_mismatches(self.card, inputs, outputs, reasons, row_name, self.outcome)
                self.outcome.probe_rows += len(order)

    def _rows(self, probes: Probes) -> Sql:
        # DuckDB takes far longer to plan a table of constants than to score it.
        if isinstance(self.database, DuckDB):
            return Sql(self.stack.enter_context(self.database.lending(probes.table())))
        return form("({0})", probes.rows_sql(self.writer))

    def data(self, dataset: Dataset, relation: Relation, key: Sequence[str]) -> None:
        names, conversions = list(self.card.feature_names), dataset.conversions(features_of(self.card))
        # The stored cells come back beside the results, so Python reads them itself, and needs no key.
        carried = [*map(relation.raw, [*names, *key])]
        step("Comparing rows")
        # Leave room to show the user's own rows.
        del self.outcome.mismatches[MOST_SHOWN // 2 :]
        for kept, outputs, reasons in self._run(relation, carried, True):
            done, rows = self.outcome.data_rows, len(kept[0])
            row_name = _namer(
                "row", dict(zip(key, kept[len(names) :], strict=True)), range(done, done + rows)
            )
            inputs = dataset.converted(dict(zip(names, kept, strict=False)), conversions)
            add_mismatches(self.card, inputs, outputs, reasons, row_name, self.outcome)
            self.outcome.data_rows += rows
            step(f"Compared {done + rows:,} rows")

    def _run(
        self, relation: Relation, carried: list[Sql], full: bool
    ) -> Iterator[tuple[list[Column], dict[str, Column], int]]:
        """Batches of the carried columns, the outputs by their Python names, and the number of reasons."""
        card = self.card
        keep = {f"verify {n}": sql for n, sql in enumerate(carried)}
        reasons = usual_reasons(card) if full else 0
        if self.deployed:
            # It meets a table's columns as they are stored, and a file's once they have been read.
            column = relation.column if self.engine.db is None else relation.raw
            features = {name: column(name) for name in card.feature_names}
            sql = self.deployed.sql(relation, features, keep)
        else:
            sql = scores_sql(card, relation, keep, full, reasons)
        for batch in self.stack.enter_context(closing(self.database.batches(sql))):
            kept, results = batch.columns[: len(keep)], batch.select(range(len(keep), batch.num_columns))
            if self.deployed:
                yield kept, *self._recognised(results)
            else:
                yield (
                    kept,
                    dict(zip(card.output_columns(full, reasons), results.columns, strict=True)),
                    reasons,
                )

    def _recognised(self, results: pa.Table) -> tuple[dict[str, Column], int]:
        present = {
            name.casefold(): column
            for name, column in zip(results.column_names, results.columns, strict=True)
        }
        if "score" not in present:
            raise OptionError("The SQL gives no column named score. Give the output of `scoresql sql`.")
        reasons = min(MAX_REASONS, sum(bool(re.fullmatch(r"reason_[0-9]+", name)) for name in present))
        stored = {
            name: self.writer.fitted(name).casefold() for name in self.card.output_columns(True, reasons)
        }
        return {name: present[found] for name, found in stored.items() if found in present}, reasons


def _namer(title: str, keys: Mapping[str, Column], positions: Sequence[int]) -> Callable[[int], str]:
    def name(row: int) -> str:
        if keys:
            return ", ".join(f"{key} {column[row].as_py()}" for key, column in keys.items())
        return f"{title} {positions[row] + 1:,}"

    return name
