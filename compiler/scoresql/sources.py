"""One way in for data: a table in memory, a file, or a table in a database."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from scoresql.card import Card, Feature
from scoresql.data.options import ReadOptions
from scoresql.errors import OptionError
from scoresql.files.frames import FrameSource
from scoresql.files.opening import open_file
from scoresql.files.percentages import check_percentages
from scoresql.warehouse.connect import connect
from scoresql.warehouse.source import Source, TableSource, Wanted


@contextmanager
def open_source(
    data: Any, db: Any = None, read: ReadOptions | None = None, write: bool = False
) -> Iterator[Source]:
    """`data` is a pandas, Polars or Arrow table, a file's path, or with `db` a table's name."""
    with ExitStack() as stack:
        if db is not None:
            if not isinstance(data, str):
                raise OptionError("With db=, the data must be the name of a table in that database.")
            yield TableSource(stack.enter_context(connect(db, write)), data)
        elif isinstance(data, str | os.PathLike):
            yield open_file(data, read or ReadOptions(), stack)
        else:
            yield FrameSource(data, read or ReadOptions(), stack)


def card_types(card: Card, source: Source) -> dict[str, Wanted | None]:
    """How to read the card's columns from `source`, whose percentages must be on the card's scale."""
    # Name every absent column at once, not only those with ranges.
    source.stored(card.feature_names)
    ranged = {feature.name: feature for feature in card.features if any(feature.cuts)}
    for name, texts in source.first_texts(ranged).items():
        check_percentages(ranged[name], texts, source.is_workbook)
    return {feature.name: "trimmed" if _can_trim(feature) else feature.type for feature in card.features}


def _can_trim(feature: Feature) -> bool:
    """Whether trimming leaves each of the card's own categories in its bin."""
    bins = feature.value_indexes
    return feature.type == "text" and all(
        str(value).strip() and bins.get(re.sub(r"^(-?[0-9]+)\.0$", r"\1", str(value).strip())) == index
        for value, index in bins.items()
    )
