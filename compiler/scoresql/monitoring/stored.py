"""Whether the scores in a table are those that a card gives."""

from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

import pandas as pd

from scoresql.card import Card
from scoresql.card.arguments import takes_card
from scoresql.codegen.performance import stored_sql
from scoresql.codegen.periods import Every
from scoresql.data.options import ReadOptions
from scoresql.errors import OptionError
from scoresql.monitoring.compiling import check_request
from scoresql.monitoring.groups import grouped_frame, key_types, plan_groups
from scoresql.monitoring.together import beside, open_beside
from scoresql.sources import open_source
from scoresql.support.names import as_names
from scoresql.support.progress import step
from scoresql.warehouse.source import Types


@takes_card
def check_scores(
    card: Card,
    data: Any,
    column: str = "score",
    period: str | None = None,
    by: str | None = None,
    *,
    every: Every | None = None,
    scores: Any = None,
    key: str | Iterable[str] = (),
    db: Any = None,
    read: ReadOptions | None = None,
) -> pd.DataFrame:
    """Count the rows whose stored score is not what the card gives, by `period` and `by` as in `monitor`.

    `column` is in `data`, or else in the data `scores`, whose rows the `key` columns match.
    """
    check_request(period, every)
    key = as_names(key)
    if (scores is None) == bool(key):
        raise OptionError(
            "Scores in another table need both --stored-in (scores=) and the --key (key=) that matches rows."
        )
    stored: Types = {column: "number"}
    with ExitStack() as stack:
        source = stack.enter_context(open_source(data, db, read))
        grouping, types = plan_groups(card, source, period, by, every)
        relation = source.relation({**key_types(source, key), **types, **({} if key else stored)})
        other = None
        if key:
            guest = open_beside(source, scores, read, stack)
            other = beside(source, guest, stack, {**key_types(guest, key), **stored})
        step("Comparing stored scores with the card's")
        query = stored_sql(card, relation, grouping, column, other, key)
        return grouped_frame(source.database.fetch(query), grouping)
