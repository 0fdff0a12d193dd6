"""Which rows of the data are development, holdout and later data.

A card knows its samples by their dates and by their counts. Rows are given a sample's name only if their
counts are the recorded ones, and a sample that the data does not hold is shown from the card's record.
"""

import datetime
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from scoresql.card import Card
from scoresql.card.edits import was_edited
from scoresql.card.record import Performance, Training
from scoresql.codegen.periods import utc_time
from scoresql.codegen.writer import Sql, form, joined
from scoresql.data.dataset import Dataset, Need, Needs
from scoresql.errors import DataError, OptionError
from scoresql.reporting.figures import FEWEST_ROWS, Figures, Reversal, reversals, stability
from scoresql.sample.counts import Counts
from scoresql.sample.picking import pick, row_keys
from scoresql.sample.rows import SqlSample
from scoresql.sample.strata import Cells, Stratum
from scoresql.support.kinds import NUMBER_KINDS
from scoresql.support.names import folded
from scoresql.support.progress import quietly

HOLDOUT_TIME = "scoresql_holdout_time"
"""The name under which the column of an out-of-time holdout is read."""
# A card's weighted counts have eight digits, and its AUC six decimals.
_TOLERANCE = 1e-6
_PHRASES = {
    "Development": "in development",
    "Development period": "in the development period",
    "Development and holdout": "in development and the holdout together",
    "Undated": "in the undated rows",
    "Holdout": "in the holdout",
    "Holdout period": "in the holdout period",
    "This data": "in this data",
    "Out of time": "out of time",
    "Later data": "in later data",
}


class Role(IntEnum):
    """What some rows were to training. A sample further down says more about how the card does now."""

    DEVELOPMENT = 0
    TRAINING = 1
    """Development and holdout rows that cannot be told apart."""
    UNDATED = 2
    HOLDOUT = 3
    UNKNOWN = 4
    LATER = 5


@dataclass(frozen=True, eq=False)
class Sample:
    name: str
    role: Role
    note: str
    """Which rows these are."""
    figures: Figures
    bins: Sequence[Cells] | None
    counts: Stratum | None = None
    """None if the figures come from the card's record."""
    segments: Sequence[Figures | None] = ()

    @property
    def where(self) -> str:
        """The phrase that places a figure in this sample."""
        return _PHRASES.get(self.name, f"in {self.name}")

    @property
    def rows(self) -> int:
        """With an outcome or without."""
        return self.counts.rows if self.counts else self.figures.rows

    @property
    def keys(self) -> list[int]:
        """The values of `Split.role` that its rows have."""
        return self.counts.frame["role"].unique().tolist() if self.counts else []

    @property
    def is_independent(self) -> bool:
        """False if its rows are known to include those that the card was fitted to."""
        return self.role > Role.TRAINING

    @cached_property
    def reversals(self) -> list[list[Reversal]]:
        """For each feature. The bins of a recorded sample are not tested."""
        return reversals(self.counts.card.features, self.counts.bins) if self.counts else []

    @cached_property
    def stability(self) -> pd.DataFrame | None:
        return stability(self.counts) if self.counts and self.counts.card.has_psi_baseline else None


@dataclass(frozen=True)
class Split:
    """A first guess at each row's role, which `named_samples` holds against the card's record."""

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
    if engine.db is not None or _last_time(sample, Sql("0"), [record.development, record.holdout]) is None:
        return None
    from scoresql.training.reading import fetch
    from scoresql.training.sample import split_sample
    from scoresql.training.spec import read_spec

    # Rows are picked by their content, which must not include the columns that were added since.
    known = {folded(each) for each in (record.target, *(each.name for each in record.candidates))}
    added = [name for name in dataset.names if name and folded(name) not in known]
    try:
        with quietly():
            split = split_sample(fetch(dataset, read_spec(record.spec, added)))
    except (DataError, OptionError):
        # The data lacks a column that training read.
        return None
    # Rows with no outcome are shared out too, or the holdout's approval rates would be those of accepts.
    held, unknown = split.holdout.copy(), np.isnan(split.bad)
    held[pick(row_keys([np.arange(len(held))]), unknown, held.sum() / (~unknown).sum())] = True
    roles = pa.table({"scoresql_role": np.where(held, Role.HOLDOUT, Role.DEVELOPMENT).astype(np.int8)})
    lent = Sql(engine.enter_context(engine.embedded.lending(roles)))
    rows = form("(SELECT * FROM {0} AS src POSITIONAL JOIN {1})", relation.sql, lent)
    return Split(replace(sample, relation=replace(relation, sql=rows)), Sql("src.scoresql_role"))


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
    sample: SqlSample, time: Sql, recorded: Sequence[Performance], skipped: Sql | None = None
) -> Any:
    """When the earliest rows with outcomes end, if they have the recorded number of rows and of bads."""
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
        most=rows,
    )
    last, found, bads = (column[0].as_py() for column in sample.database.fetch(query).columns)
    return last if found == rows and _close(float(bads), sum(each.bads for each in recorded)) else None


def _close(found: Any, recorded: Any) -> bool:
    return np.shape(found) == np.shape(recorded) and np.allclose(found, recorded, _TOLERANCE, _TOLERANCE)


def named_samples(counts: Stratum, split: Split) -> list[Sample]:
    """The samples in the order of their roles. `counts` has the guessed role under the key "role"."""
    card = counts.card
    recorded = _recorded(card)
    parts = {Role(role): each for role, each in counts.by("role")}
    found = {role: _recognised(each, recorded) for role, each in parts.items()}
    if not split.spans and any(
        found[role] is None for role in parts if role not in (Role.LATER, Role.UNDATED)
    ):
        parts, found = {Role.UNKNOWN: counts}, {Role.UNKNOWN: _recognised(counts, recorded)}
    samples = [_measured(parts[role], role, found[role], split) for role in parts]
    fewest = min(FEWEST_ROWS, *(each.rows for each in samples if each.figures.smaller_class), counts.rows)
    samples = [each for each in samples if each.rows >= fewest and each.counts and each.counts.weight]
    absent = [each for each in recorded if each.role not in found.values()]
    return sorted([*absent, *samples], key=lambda each: each.role)


def _measured(counts: Stratum, guess: Role, known: Role | None, split: Split) -> Sample:
    span = split.spans.get(guess)
    rows = f"Rows with {span}" if span else "Rows of this data"
    if known is Role.TRAINING:
        name, note = (
            "Development and holdout",
            "These rows could not be told apart, so their figures flatter the card.",
        )
    elif known is not None:
        name, note = known.name.title(), f"{rows}, which match the card's record."
    elif guess in (Role.DEVELOPMENT, Role.HOLDOUT):
        name, note = f"{guess.name.title()} period", f"{rows}. Their counts differ from those in training."
    elif guess is Role.UNDATED:
        name, note = "Undated", "These rows have no date, so they may belong to any sample."
    elif guess is Role.LATER and span and Role.HOLDOUT not in split.spans:
        name, note = "Out of time", f"{rows}. They are not the recorded holdout, but may overlap it."
    elif guess is Role.LATER:
        name, note = "Later data", f"{rows}." if span else "The rows that come after those used in training."
    else:
        name, note = "This data", "Its counts are not those of a recorded sample, so it may be new. "
        note = (
            note * bool(_performance(counts.card, Role.DEVELOPMENT))
            + "Any development rows among it flatter the card."
        )
    segments = [Figures.measured(part).reliable for part in counts.parts] if counts.card.segments else []
    role = guess if known is None else known
    return Sample(name, role, note, Figures.measured(counts), counts.bins, counts, segments)


def _recognised(counts: Stratum, recorded: Sequence[Sample]) -> Role | None:
    """The recorded sample that these rows are. Two halves of a stratified split have the same totals."""
    found = Figures.measured(counts)
    candidates = {each.role: [each] for each in recorded} | (
        {Role.TRAINING: [*recorded]} if recorded[1:] else {}
    )
    for role, samples in candidates.items():
        totals = [(each.figures.weight, each.figures.weight * each.figures.bad_rate) for each in samples]
        if not _close((found.weight, found.weight * found.bad_rate), np.sum(totals, axis=0)):
            continue
        # Editing or rescaling a card changes its Gini, and a new baseline changes the counts in its bins.
        if len(samples) == 1 and math.isclose(
            found.gini.value, samples[0].figures.gini.value, abs_tol=_TOLERANCE
        ):
            return role
        if all(bins := [each.bins or () for each in samples]):
            if _close(_by_class(counts.bins), sum(map(_by_class, bins))):
                return role
        elif role is Role.TRAINING:
            return role
    return None


def _by_class(bins: Sequence[Cells]) -> Any:
    return np.concatenate([side.sums for cells in bins for side in (cells.goods, cells.bads)])


def _recorded(card: Card) -> list[Sample]:
    samples = []
    for role in (Role.DEVELOPMENT, Role.HOLDOUT):
        if performance := _performance(card, role):
            note = "As recorded in training" + ", before the card was edited" * was_edited(card) + "."
            note += " The interval is Hanley and McNeil's approximation." * (not performance.gini_error)
            bins = [_recorded_bins(part, role) for part in card.parts]
            parts = [_performance(part, role) for part in card.parts] if card.segments else []
            samples.append(
                Sample(
                    role.name.title(),
                    role,
                    note,
                    Figures.recorded(performance),
                    [cells for each in bins for cells in each] if all(bins) else None,
                    segments=[Figures.recorded(each) if each else None for each in parts],
                )
            )
    return samples


def _performance(card: Card, role: Role) -> Performance | None:
    found = card.training and (card.training.holdout if role is Role.HOLDOUT else card.training.development)
    return found if found and found.count else None


def _recorded_bins(card: Card, role: Role) -> list[Cells]:
    """Empty unless a card with no segments holds the sample's counts for all its bins."""
    found, performance = [], _performance(card, role)
    for feature in card.features if performance else ():
        assert performance
        pairs = [(bin.count or 0, bin.bads or 0) for bin in feature.bins]
        if role is Role.HOLDOUT:
            pairs = list(performance.bins.get(feature.name, ()))
        # The card's own counts may include inferred rejects, or be those of a later baseline.
        if len(pairs) != len(feature.bins) or not _close(
            np.sum(pairs, 0), (performance.count, performance.bads)
        ):
            return []
        count, bads = np.array(pairs).T
        weights = np.array([(count - bads).clip(0), bads, 0 * count, 0 * count])
        rows = Counts(*weights * performance.rows / performance.count)
        found.append(Cells(rows, Counts(*weights), Counts(*weights)))
    return found
