"""Tables of the committee pack as parts of the report. Each is known by its columns."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from scoresql.card import Card
from scoresql.codegen.committee import NO_RECORD
from scoresql.data.dataset import Needs
from scoresql.data.opening import open_data
from scoresql.errors import DataError
from scoresql.monitoring.summary import group_keys, labelled
from scoresql.monitoring.vintage_curves import flat_from
from scoresql.reporting import committee
from scoresql.reporting.drawing import Chart
from scoresql.support.atomic import PathLike

PackTable = pd.DataFrame | PathLike
"""A function's result, or the file that its command wrote with -o."""

_LABELS = {"cohort", "period", "segment", "band", "from_band", "to_band", "from_state", "to_state"}
_LABELS |= {"card_decision", "actual_decision", "override", "chosen"}


@dataclass(frozen=True, eq=False)
class Exhibit:
    title: str
    note: str
    charts: Mapping[str, Callable[[], Chart]]
    overrides: pd.DataFrame | None = None
    half_width: bool = False


def _vintages(table: pd.DataFrame) -> Exhibit:
    flat = flat_from(table)
    note = "The share of accounts that have gone bad, by cohort" + " and by band" * ("band" in table)
    note += ". The curves " + (
        "are not seen to flatten." if flat is None else f"flatten at {flat} months on book."
    )
    charts = {"vintages": partial(committee.cohorts, table)}
    if "band" in table:
        charts["vintage_bands"] = partial(committee.bands, table)
    return Exhibit("Vintages", note, charts, half_width=True)


def _roll_rates(table: pd.DataFrame) -> Exhibit:
    note = "The share of the accounts in each state of delinquency that moves to each other state."
    return Exhibit("Roll rates", note, {"roll_rates": partial(committee.transitions, table)})


def _migration(table: pd.DataFrame) -> Exhibit:
    note = "The share of the accounts in each band that moves to each other band."
    return Exhibit("Migration between bands", note, {"migration": partial(committee.transitions, table)})


def _overrides(table: pd.DataFrame) -> Exhibit:
    note = (
        "A high-side override declines an applicant whom the card approved, and a low-side one approves an "
        "applicant whom it declined. Each share is of the rows with the same decision from the card."
    )
    charts = {} if group_keys(table) else {"overrides": partial(committee.overrides, table)}
    return Exhibit("Overrides of the card's decisions", note, charts, labelled(table))


def _evaluation(table: pd.DataFrame) -> Exhibit:
    note = "The separation of a score that was evaluated apart from this report."
    return Exhibit(
        "Another score", note, {"evaluation": partial(committee.separation, table)}, half_width=True
    )


def _cutoffs(table: pd.DataFrame) -> Exhibit:
    note = "What each cut-off of a score that was evaluated apart from this report would approve."
    return Exhibit(
        "Another score's cut-offs",
        note,
        {"evaluation_cutoffs": partial(committee.cutoffs, table)},
        half_width=True,
    )


class _Kind(NamedTuple):
    columns: set[str]
    exhibit: Callable[[pd.DataFrame], Exhibit]


_KINDS = (
    _Kind({"cohort", "months_on_book", "accounts", "bads"}, _vintages),
    _Kind({"from_state", "to_state", "row_count"}, _roll_rates),
    _Kind({"from_band", "to_band", "row_count"}, _migration),
    _Kind({"card_decision", "actual_decision", "override", "row_count", "share"}, _overrides),
    _Kind({"row_count", "gini", "ks"}, _evaluation),
    _Kind({"cutoff", "approval_rate", "bad_rate", "chosen"}, _cutoffs),
)


def read_exhibits(card: Card, pack: PackTable | Iterable[PackTable]) -> list[Exhibit]:
    exhibits = []
    for place, given in enumerate([pack] if isinstance(pack, pd.DataFrame | str | os.PathLike) else pack, 1):
        if isinstance(given, pd.DataFrame):
            table, kind = given, _kind(given.columns, f"Table {place} of the pack")
        else:
            table, kind = _read(card, given)
        if table.empty:
            raise DataError(f"Table {place} of the pack has no rows. Leave it out.")
        exhibits.append(kind.exhibit(table))
    return exhibits


def _kind(columns: Iterable[str], title: str) -> _Kind:
    if kind := next((each for each in _KINDS if each.columns <= set(columns)), None):
        return kind
    raise DataError(
        f"{title} is not a result of vintages, roll-rates, migration, overrides or evaluate. "
        "Give one of those, with all its columns."
    )


def _read(card: Card, path: PathLike) -> tuple[pd.DataFrame, _Kind]:
    with open_data(path) as dataset:
        kind = _kind(dataset.names, dataset.title)
        needs: Needs = {name: "label" if name in _LABELS else "number" for name in dataset.names}
        table: pd.DataFrame = pa.table(dataset.read(needs).needed).to_pandas(date_as_object=False)
    for name in {"row_count", "outcome_count", "months_on_book"} & set(table):
        table[name] = table[name].astype("int64")
    if "chosen" in table:
        table["chosen"] = table["chosen"].astype(str).str.casefold() == "true"
    # A file keeps the order of bands and states only in the order of its rows.
    ordered = [name for name in table if str(name).endswith(("band", "_state"))]
    found = list(dict.fromkeys(value for name in ordered for value in table[name].dropna()))
    bands = [band.name for band in card.bands]
    found.sort(key=lambda value: bands.index(value) if value in bands else len(bands) + (value == NO_RECORD))
    return table.astype(dict.fromkeys(ordered, pd.CategoricalDtype(found, ordered=True))), kind
