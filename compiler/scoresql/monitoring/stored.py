"""Whether the scores in a table are those that a card gives."""

from collections.abc import Iterable

import pandas as pd

from scoresql.card import Card
from scoresql.card.arguments import takes_card
from scoresql.codegen.performance import stored_sql
from scoresql.codegen.periods import Every
from scoresql.data.dataset import Needs, features_of
from scoresql.data.opening import open_data, open_on
from scoresql.data.options import Data, Db, ReadOptions
from scoresql.errors import OptionError
from scoresql.monitoring.compiling import check_request
from scoresql.monitoring.groups import check_unique, grouped_frame, plan_groups
from scoresql.sample.segments import card_relation
from scoresql.support.names import as_names
from scoresql.support.progress import step


@takes_card
def check_scores(
    card: Card,
    data: Data,
    column: str = "score",
    period: str | None = None,
    by: str | None = None,
    *,
    every: Every | None = None,
    scores: Data | None = None,
    key: str | Iterable[str] = (),
    db: Db | None = None,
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
    keys: Needs = dict.fromkeys(key, "label")
    stored: Needs = {column: "number"}
    with open_data(data, db, read) as dataset:
        grouping, needs = plan_groups(card, dataset, period, by, every)
        needs = {**keys, **needs, **features_of(card.score_only), **({} if key else stored)}
        relation = card_relation(card, dataset, needs, [])
        database, other = dataset.engine.database, None
        if scores is not None:
            other = open_on(dataset.engine, scores).relation({**keys, **stored})
            check_unique(database, other, [*map(other.column, key)], "stored scores", key[0] + " {}")
            check_unique(database, relation, [*map(relation.column, key)], "applicants", key[0] + " {}")
        step("Comparing stored scores with the card's")
        return grouped_frame(
            database.fetch(stored_sql(card, relation, grouping, column, other, key)), grouping
        )
