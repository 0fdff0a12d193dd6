"""Running a card's SQL and its Python scorer on the same rows."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack

from scoresql.card import Card
from scoresql.card.arguments import takes_card
from scoresql.codegen.forms import Form, check_form
from scoresql.codegen.relation import Relation
from scoresql.codegen.writer import Sql
from scoresql.data.dataset import Dataset, features_of
from scoresql.data.engine import Engine
from scoresql.data.opening import open_engine, open_on
from scoresql.data.options import Data, Db, ReadOptions
from scoresql.errors import OptionError
from scoresql.support.columns import Column
from scoresql.support.names import as_names
from scoresql.support.progress import step
from scoresql.verification.mismatches import MOST_SHOWN, Verification, add_mismatches
from scoresql.verification.probes import Probes, Storage, make_probes, storages_for
from scoresql.verification.running import Runner, Subject
from scoresql.warehouse.duck import DuckDB

_WIDE_STORAGES: tuple[Storage, ...] = ("DOUBLE", "BIGINT", "DECIMAL(15, 4)", "DECIMAL(38, 18)")
_NUMBER_STORAGES: dict[str, Storage] = {"float32": "FLOAT", "float": "DOUBLE", "integer": "BIGINT"}
_FLAG_STORAGES: dict[str, Storage] = {"boolean": "BOOLEAN", "text": "TEXT"}


@takes_card
def verify(
    card: Card,
    data: Data | None = None,
    *,
    db: Db | None = None,
    key: Iterable[str] = (),
    sql: str | None = None,
    form: Form = "select",
    name: str | None = None,
    read: ReadOptions | None = None,
) -> Verification:
    """Compare SQL with Python on probe rows made from the card, and on every row of `data`.

    The SQL runs in `db`, or else in embedded DuckDB, and changes nothing. `key` columns name a row in a
    mismatch. `form` is as for `to_sql`. To check what is deployed in place of freshly compiled SQL, give the
    text of a SELECT or an expression as `sql`, or the `name` of a function. Give `data` too if that was
    compiled for known types, so that the probes have the same.
    """
    check_form(form, name)
    if form == "function" and sql is not None:
        raise OptionError(
            "A function is checked where it is installed. Give its --name (name=), not its text."
        )
    # A fresh function is temporary, but a session that only reads cannot make even that on Postgres.
    write = form == "function" and not name and str(db).startswith("postgres")
    with open_engine(db, read, write) as engine:
        dataset = None if data is None else open_on(engine, data)
        return verified(card, engine, dataset, as_names(key), Subject(form, sql, name))


def verified(
    card: Card,
    engine: Engine,
    dataset: Dataset | None,
    key: Sequence[str] = (),
    subject: Subject | None = None,
) -> Verification:
    subject, outcome = subject or Subject(), Verification(card.fingerprint, engine.database.dialect)
    card = card.score_only if subject.form == "expression" else card
    # A missing column is reported before any long work.
    relation = dataset.relation(features_of(card), [*card.needs, *key]) if dataset else None
    with ExitStack() as stack:
        check = _Check(Runner(card, engine, subject, stack), outcome)
        check.probes(dataset)
        if dataset and relation:
            check.data(dataset, relation, key)
    return outcome


class _Check:
    def __init__(self, runner: Runner, outcome: Verification) -> None:
        self.runner, self.card, self.outcome = runner, runner.card, outcome
        self.database, self.writer = runner.engine.database, runner.engine.writer

    def probes(self, dataset: Dataset | None) -> None:
        step("Checking probe rows")
        card, stored = self.card, {}
        # SQL for known types differs only in how it reads and bins, which the plain query shows.
        runs = [(storage, full) for full in (True, False) for storage in storages_for(card)]
        if self.runner.subject.is_deployed:
            runs = [(each, True) for each in storages_for(card, _WIDE_STORAGES)]
            stored = {name: own for name in card.needs if (own := self._storage(name, dataset))}
        made = {storage: make_probes(card, storage, self.writer, overrides=stored) for storage in dict(runs)}
        rows = {storage: self._rows(probes) for storage, probes in made.items()}
        for storage, full in runs:
            relation, columns = (
                made[storage].relation(self.writer, rows[storage], not full),
                made[storage].columns(),
            )
            for (order,), outputs, reasons in self.runner.run(
                relation, [relation.raw("scoresql_probe")], full
            ):
                inputs = {name: column.take(order) for name, column in columns.items()}
                row_name = _namer(f"{storage.split('(')[0]} probe", {}, order.to_pylist())
                add_mismatches(self.card, inputs, outputs, reasons, row_name, self.outcome)
                self.outcome.probe_rows += len(order)

    def _storage(self, name: str, dataset: Dataset | None) -> Storage | None:
        """How a column's probes must be stored, if deployed SQL may have been compiled for its type."""
        stored = dataset and dataset.type_of(dataset.stored([name])[name])
        if self.card.needs[name].type == "boolean":
            return _FLAG_STORAGES.get(stored.kind, "BIGINT") if stored else "BOOLEAN"
        if not stored or self.card.needs[name].type != "number":
            return None
        if stored.kind == "decimal":
            return "DECIMAL(15, 4)" if stored.places is not None and stored.places <= 6 else "DECIMAL(38, 18)"
        return _NUMBER_STORAGES.get(stored.kind)

    def _rows(self, probes: Probes) -> Sql:
        # DuckDB takes far longer to plan a table of constants than to score it.
        if isinstance(self.database, DuckDB):
            return Sql(self.runner.stack.enter_context(self.database.lending(probes.table())))
        return Sql(f"({probes.rows_sql(self.writer)})")

    def data(self, dataset: Dataset, relation: Relation, key: Sequence[str]) -> None:
        names, conversions = list(self.card.needs), dataset.conversions(features_of(self.card))
        # The stored cells come back beside the results, so Python reads them itself, and needs no key.
        carried = [*map(relation.raw, [*names, *key])]
        step("Comparing rows")
        # Leave room to show the user's own rows.
        del self.outcome.mismatches[MOST_SHOWN // 2 :]
        for kept, outputs, reasons in self.runner.run(relation, carried, True):
            done, rows = self.outcome.data_rows, len(kept[0])
            row_name = _namer(
                "row", dict(zip(key, kept[len(names) :], strict=True)), range(done, done + rows)
            )
            inputs = dataset.converted(dict(zip(names, kept, strict=False)), conversions)
            add_mismatches(self.card, inputs, outputs, reasons, row_name, self.outcome)
            self.outcome.data_rows += rows
            step(f"Compared {done + rows:,} rows")


def _namer(title: str, keys: Mapping[str, Column], positions: Sequence[int]) -> Callable[[int], str]:
    def name(row: int) -> str:
        if keys:
            return ", ".join(f"{key} {column[row].as_py()}" for key, column in keys.items())
        return f"{title} {positions[row] + 1:,}"

    return name
