"""A first guess at which rows are development, holdout and later data, as SQL over the rows."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from scoresql.card import Card
from scoresql.card.record import Performance, Training
from scoresql.codegen.periods import utc_time
from scoresql.codegen.writer import Sql, form, joined
from scoresql.data.dataset import Dataset, Need, Needs
from scoresql.errors import DataError, OptionError
from scoresql.sample.picking import pick, row_keys
from scoresql.sample.rows import SqlSample
from scoresql.support.kinds import NUMBER_KINDS
from scoresql.support.names import folded
from scoresql.support.progress import quietly

if TYPE_CHECKING:
    from scoresql.training.sample import Split as TrainingSplit

HOLDOUT_TIME = "scoresql_holdout_time"
"""The name under which the column of an out-of-time holdout is read."""
# A card's weighted counts have eight digits, and its AUC six decimals.
_TOLERANCE = 1e-6


class Role(IntEnum):
    """What some rows were to training. A sample further down says more about how the card does now."""

    DEVELOPMENT = 0
    TRAINING = 1
    """Development and holdout rows that cannot be told apart."""
    UNDATED = 2
    HOLDOUT = 3
    UNKNOWN = 4
    LATER = 5


@dataclass(frozen=True)
class Split:
    """Each row's role. `named_samples` then holds the rows of each against the card's record."""

    sample: SqlSample
    role: Sql = form("{0}", Role.UNKNOWN.value)
    spans: dict[Role, str] = field(default_factory=dict)
    """Where the card's holdout was out of time, the dates of each role in words."""


def holdout_need(card: Card, dataset: Dataset) -> tuple[str, Need] | None:
    """The column by which the holdout was out of time and how to read it, if the data has that column."""
    rules = _holdout_rules(card.training)
    if folded(column := rules.get("column", "")) not in map(folded, dataset.names) or not column:
        return None
    assert card.training
    start = (card.training.holdout_span or [rules.get("start")])[0]
    numeric = dataset.kind(column) in NUMBER_KINDS or _is_number(start)
    return column, "number" if numeric and (start is None or _is_number(start)) else "date"


def _holdout_rules(record: Training | None) -> dict[str, Any]:
    rules = record.spec.get("holdout") if record and record.development and record.holdout else None
    return rules if isinstance(rules, dict) else {}


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) or str(value).replace(".", "", 1).isdecimal()


def split_rows(sample: SqlSample, dataset: Dataset, needs: Needs, period: str | None) -> Split:
    """`needs` says how the sample's period and HOLDOUT_TIME were read."""
    rules = _holdout_rules(sample.card.training)
    if rules and "column" not in rules and (again := _split_at_random(sample, dataset)):
        return again
    if column := HOLDOUT_TIME if HOLDOUT_TIME in needs else period:
        return _split_by_time(sample, column, needs[column] == "date")
    return Split(sample)


def _split_at_random(sample: SqlSample, dataset: Dataset) -> Split | None:
    """Training's own split, made again. That takes the rows themselves, so they must not be a database's."""
    record, relation, engine = sample.card.training, sample.relation, dataset.engine
    assert record and record.development and record.holdout
    recorded = [record.development, record.holdout]
    if engine.db is not None or _last_time(sample, Sql("0"), recorded, alone=True) is None:
        return None
    from scoresql.training.reading import fetch
    from scoresql.training.sample import split_sample
    from scoresql.training.spec import read_spec

    # Rows are picked by their content, which must not include the columns that were added since.
    known = {folded(each) for each in (record.target, *(each.name for each in record.candidates))}
    added = [name for name in dataset.names if name and folded(name) not in known]
    try:
        with quietly():
            held, unknown = _held_out(split_sample(fetch(dataset, read_spec(record.spec, added))))
    except (DataError, OptionError):
        # The data lacks a column that training read.
        return None
    # Rows with no outcome are shared out too, or the holdout's approval rates would be those of accepts.
    held[pick(row_keys([np.arange(len(held))]), unknown, held.sum() / (~unknown).sum())] = True
    roles = pa.table({"scoresql_role": np.where(held, Role.HOLDOUT, Role.DEVELOPMENT).astype(np.int8)})
    lent = Sql(engine.enter_context(engine.embedded.lending(roles)))
    rows = form("(SELECT * FROM {0} AS src POSITIONAL JOIN {1})", relation.sql, lent)
    return Split(replace(sample, relation=replace(relation, sql=rows)), Sql("src.scoresql_role"))


def _held_out(split: "TrainingSplit") -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Whether each row was held out, and whether it has no outcome."""
    if not split.population:
        return split.holdout.copy(), np.isnan(split.bad)
    from scoresql.training.large import census

    # Of large data only a sample was fetched, but a query gives every row's role.
    rows = split.population.rows
    query = form("SELECT COALESCE({0}, -1) FROM {1} AS src", census.ROLE, rows.subquery.sql)
    roles, role = rows.fetch(query).column(0).to_numpy(), census.Role
    held = np.isin(roles, [role.HELD_GOOD, role.HELD_BAD])
    return held, ~held & ~np.isin(roles, [role.GOOD, role.BAD])


def _split_by_time(sample: SqlSample, column: str, is_date: bool) -> Split:
    """`column` is HOLDOUT_TIME, or else any column that puts the rows in order of time."""
    record, relation = sample.card.training, sample.relation
    if not (record and record.development):
        return Split(sample)
    time = utc_time(relation, column) if is_date else relation.column(column)
    rules, tests = _holdout_rules(record), {Role.UNDATED: form("{0} IS NULL", time)}

    def test(operator: str, value: Any) -> Sql:
        return form(f"{{0}} {operator} {{1}}", time, _literal(sample, value))

    if column != HOLDOUT_TIME:
        recorded = [each for each in (record.development, record.holdout) if each]
        # Goods that were not sampled are among the training rows too. Every bad was kept.
        unsampled = record.waterfall.unsampled_goods if record.waterfall else 0
        recorded[0] = recorded[0].replace(rows=recorded[0].rows + unsampled)
        if (end := _last_time(sample, time, recorded)) is None:
            return Split(sample)
        return Split(
            sample, _roles(tests | {Role.TRAINING if record.holdout else Role.DEVELOPMENT: test("<=", end)})
        )
    assert record.holdout
    given = [rules.get("start"), None]
    start, end = (_time(each, is_date) for each in record.holdout_span or given)
    if start is not None:
        tests[Role.DEVELOPMENT], opening = test("<", start), f"from {_shown(start)}"
        spans = {Role.DEVELOPMENT: f"before {_shown(start)}"}
    elif (last := _last_time(sample, time, [record.development])) is not None:
        tests[Role.DEVELOPMENT], opening = test("<=", last), f"after {_shown(last)}"
        spans = {Role.DEVELOPMENT: f"up to {_shown(last)}"}
    else:
        return Split(sample)
    if end is None:
        end = _last_time(sample, time, [record.holdout], tests[Role.DEVELOPMENT])
    spans[Role.LATER] = opening if end is None else f"after {_shown(end)}"
    if end is not None:
        tests[Role.HOLDOUT], spans[Role.HOLDOUT] = test("<=", end), f"{opening}, up to {_shown(end)}"
    spans[Role.UNDATED] = "empty"
    return Split(sample, _roles(tests), {role: f"{rules['column']} {span}" for role, span in spans.items()})


def _roles(tests: dict[Role, Sql]) -> Sql:
    arms = (form("WHEN {0} THEN {1}", test, role.value) for role, test in tests.items())
    return form("CASE {0} ELSE {1} END", joined(arms, " "), Role.LATER.value)


def _time(value: Any, is_date: bool) -> Any:
    if value is None or not is_date:
        return None if value is None else float(value)
    return pd.to_datetime(str(value), format="ISO8601", utc=True).tz_localize(None).to_pydatetime()


def _literal(sample: SqlSample, time: Any) -> Sql:
    writer = sample.relation.writer
    if isinstance(time, datetime.datetime):
        return writer.cast(writer.text(time.isoformat(" ")), "TIMESTAMPNTZ")
    return writer.text(time) if isinstance(time, str) else writer.double(float(time))


def _shown(time: Any) -> str:
    return str(time).removesuffix(" 00:00:00").removesuffix(".0")


def _last_time(
    sample: SqlSample,
    time: Sql,
    recorded: Sequence[Performance],
    skipped: Sql | None = None,
    alone: bool = False,
) -> Any:
    """When the earliest rows with outcomes end, if they have the recorded number of rows and of bads.

    With `alone`, no other row may have an outcome.
    """
    relation, rows = sample.relation, sum(each.rows for each in recorded)
    assert relation.outcome
    if rows > (sample.rows or 0):
        return None
    query = relation.writer.transpiled(
        "SELECT MAX(row_time) AS last_time, COUNT(*) AS n, SUM(bads) AS total_bads FROM ("
        "SELECT $time AS row_time, $bad * $weight AS bads FROM $rows AS src WHERE $time IS NOT NULL "
        "AND $bad IS NOT NULL AND $weight > 0 AND NOT ($skipped) ORDER BY row_time LIMIT $most) AS earliest",
        time=time,
        bad=relation.outcome,
        weight=relation.weight or Sql("1"),
        rows=relation.sql,
        skipped=skipped or Sql("1 = 0"),
        most=rows + alone,
    )
    last, found, bads = (column[0].as_py() for column in sample.database.fetch(query).columns)
    return last if found == rows and is_close(float(bads), sum(each.bads for each in recorded)) else None


def is_close(found: Any, recorded: Any) -> bool:
    return np.shape(found) == np.shape(recorded) and np.allclose(found, recorded, _TOLERANCE, _TOLERANCE)
