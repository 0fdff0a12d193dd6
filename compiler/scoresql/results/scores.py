"""Scoring data: in Python into a DataFrame, or in SQL into a file or a table."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from scoresql.card import Card
from scoresql.card.arguments import check_outputs, check_woe_outputs, takes_card, woe_columns
from scoresql.codegen.scores import scores_sql
from scoresql.data.dataset import features_of
from scoresql.data.destination import Destination
from scoresql.data.opening import open_data
from scoresql.data.options import Data, Db, ReadOptions
from scoresql.data.writing import Query
from scoresql.sample.unseen import Unseen, unseen_in_columns, unseen_in_database, warn_of_unseen
from scoresql.scoring.batch import by_feature, score_columns
from scoresql.scoring.binned import Binned
from scoresql.support.atomic import PathLike
from scoresql.support.columns import Column
from scoresql.support.names import as_names
from scoresql.support.progress import step

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Written:
    rows: int
    unseen: list[Unseen]


@takes_card
def score(
    card: Card,
    data: Data,
    keep: Iterable[str] = (),
    points: bool = False,
    reasons: int = 0,
    *,
    reasons_for: Iterable[str] = (),
    db: Db | None = None,
    read: ReadOptions | None = None,
) -> pd.DataFrame:
    """Score in Python, with no SQL from the card. Rows keep their order, and a DataFrame's index.

    `reasons_for` names the decisions or bands whose rows get reasons, if not all rows need them.
    """
    keep, reasons_for = as_names(keep), as_names(reasons_for)
    check_outputs(card, keep, points, reasons, reasons_for)
    with open_data(data, db, read) as dataset:
        columns, kept = dataset.read(features_of(card), keep)
    binned = Binned(card, columns)
    warn_of_unseen(card, unseen_in_columns(binned))
    return _frame(data, kept, score_columns(binned, points, reasons, reasons_for))


@takes_card
def woe(
    card: Card, data: Data, keep: Iterable[str] = (), *, db: Db | None = None, read: ReadOptions | None = None
) -> pd.DataFrame:
    """A `<feature>_woe` column for each feature. An unseen value has the WOE of the unseen bin, or 0."""
    keep = as_names(keep)
    check_woe_outputs(card, keep)
    with open_data(data, db, read) as dataset:
        columns, kept = dataset.read(features_of(card.score_only), keep)
    values = by_feature(Binned(card.score_only, columns), lambda bin: bin.woe or 0.0, float)
    return _frame(data, kept, dict(zip(woe_columns(card), values, strict=True)))


def _frame(data: Data, kept: Mapping[str, Column], results: Mapping[str, Any]) -> pd.DataFrame:
    import pandas as pd

    table = pa.table({**kept, **results})
    frame: pd.DataFrame = table.to_pandas(split_blocks=False, use_threads=False)
    for name in table.column_names:
        # As floats, integers beside a NULL would lose digits.
        if pa.types.is_integer(table[name].type) and table[name].null_count:
            frame[name] = (
                table[name].cast(pa.int64()).to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
            )
    if isinstance(data, pd.DataFrame):
        frame.index = data.index
        for name in kept.keys() & set(data.columns):
            frame[name] = data[name].array
    return frame


@takes_card
def write_scores(
    card: Card,
    data: Data,
    keep: Iterable[str] = (),
    points: bool = False,
    reasons: int = 0,
    *,
    reasons_for: Iterable[str] = (),
    output: PathLike | None = None,
    into: str | None = None,
    replace: bool = False,
    db: Db | None = None,
    read: ReadOptions | None = None,
) -> Written:
    """Run the card's SQL, and stream the result to the file `output` or keep it in the table `into` of `db`.

    Nothing is replaced unless `replace` is true, and a failure leaves the earlier file or table whole.
    """
    keep, reasons_for = as_names(keep), as_names(reasons_for)
    check_outputs(card, keep, points, reasons, reasons_for)
    destination = Destination(output, into, replace)
    destination.check([data], db)
    with open_data(data, db, read, write=into is not None) as dataset:
        relation = dataset.relation(features_of(card), keep)
        sql = scores_sql(
            card, relation, {name: relation.raw(name) for name in keep}, points, reasons, reasons_for
        )
        own = card.output_columns(points, reasons)
        texts = [name for name, node in card.formulas.outputs.items() if node.type == "text"]
        step("Scoring")
        rows, unseen = destination.write(
            dataset.engine, Query(sql, "n_unseen", len(own), [*own, *_texts(card)], texts)
        )
        step("Listing unseen values")
        found = unseen_in_database(card, dataset.engine.database, relation) if unseen else []
    warn_of_unseen(card, found)
    return Written(rows, found)


def _texts(card: Card) -> list[str]:
    """All the text that the card can put in a result, but for its outputs."""
    values = [value for band in card.bands for value in (band.name, *band.values.values())]
    values += [each.name for each in card.segments] + [
        rule.name for rule in (card.policy.rules if card.policy else ())
    ]
    return [*card.reason_codes, *card.reasons.wording.values(), *(v for v in values if isinstance(v, str))]
