"""Which rows are bad, good, rejected or left out, whether they are single rows or counted groups."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from scoresql.card import Value
from scoresql.errors import DataError, listing, rows_text
from scoresql.sample.definition import plain_value
from scoresql.support.cells import MISSING_WORDS
from scoresql.support.columns import Column, Floats, as_flags
from scoresql.support.progress import inform
from scoresql.training.spec import Spec

Mask = NDArray[np.bool_]


def settled_values(outcomes: Mapping[Value, bool], target: str) -> tuple[Value | list[Value], list[Value]]:
    """The bad value or values, and the good ones."""
    bads, goods = (sorted(value for value in outcomes if outcomes[value] is side) for side in (True, False))
    if not bads or not goods:
        found = f"only the value {listing(bads or goods)}" if outcomes else "no values"
        raise DataError(f"The target {target!r} has {found}. Training needs both good and bad outcomes.")
    bads = list({plain_value(value): value for value in reversed(bads)}.values())[::-1]
    inform(f"Taking {target} = {listing(bads)} as bad, and {listing(goods)} as good.")
    return bads if len(bads) > 1 else bads[0], goods


def unnamed_values(column: Column, bad: Floats) -> Mask:
    """Where the target is a value that is neither good nor bad, such as that of an open loan."""
    unnamed = np.isnan(bad)
    texts = column.filter(pa.array(unnamed)).cast(pa.string()).fill_null("")
    empty = [text for text in texts.unique().to_pylist() if plain_value(text) in MISSING_WORDS]
    unnamed[np.flatnonzero(unnamed)] = ~pc.is_in(texts, pa.array(empty, pa.string())).to_numpy()
    return unnamed


def rejected_among(spec: Spec, bad: Floats, unnamed: Mask, accepted: Column | None) -> Mask:
    rules, unknown = spec.rejects, np.isnan(bad)
    if rules is None:
        return np.zeros(len(unknown), bool)
    if rules.accepted and accepted is not None:
        flags = as_flags(accepted, rules.accepted)
        if not np.isin(flags[unknown], (0, 1)).all():
            raise DataError(f"Column {rules.accepted!r} must be true or false, or 1 or 0. Correct it.")
        unknown &= flags == 0
    else:
        unknown &= ~unnamed
    if not unknown.any():
        raise DataError(
            "The data has no rejects to infer. Add them with an empty target, name a column that marks them "
            "with accepted under [rejects], or remove [rejects]."
        )
    return unknown


def none_left(exclusion: str, rows: int) -> DataError:
    return DataError(
        f"No row is left after {exclusion}, which takes {rows_text(rows)}. "
        "An exclusion's condition says which rows to leave out, so check that it is not the reverse."
    )
