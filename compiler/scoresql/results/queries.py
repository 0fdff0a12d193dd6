"""The public way from a card to SQL text."""

from collections.abc import Iterable, Mapping

from scoresql.card import Card
from scoresql.card.arguments import check_outputs, check_woe_outputs, takes_card
from scoresql.codegen.dialects import NameCase
from scoresql.codegen.scores import scores_sql, woe_columns_sql
from scoresql.codegen.writer import Writer
from scoresql.data.options import Db
from scoresql.data.printed import Printing
from scoresql.support.names import as_names


@takes_card
def to_sql(
    card: Card,
    dialect: str,
    source: str,
    keep: Iterable[str] = (),
    points: bool = False,
    reasons: int = 0,
    *,
    case: NameCase | None = None,
    columns: Mapping[str, str] | None = None,
    db: Db | None = None,
) -> str:
    """One SELECT that scores the table `source`, and needs nothing installed in the warehouse.

    Columns are taken to be stored under the card's names, in capitals on Snowflake. If they are not, say how
    with `case` or with `columns` (feature to column), or pass `db` to have them looked up and checked.
    """
    keep = as_names(keep)
    check_outputs(card, keep, points, reasons)
    relation = Printing(Writer(dialect, case), columns or {}, db).relation(card, source, keep)
    return str(scores_sql(card, relation, {name: relation.raw(name) for name in keep}, points, reasons))


@takes_card
def woe_sql(
    card: Card,
    dialect: str,
    source: str,
    keep: Iterable[str] = (),
    *,
    case: NameCase | None = None,
    columns: Mapping[str, str] | None = None,
    db: Db | None = None,
) -> str:
    """One SELECT that gives a `<feature>_woe` column for each feature. Options are as for `to_sql`."""
    keep = as_names(keep)
    check_woe_outputs(card, keep)
    return str(
        woe_columns_sql(
            card, Printing(Writer(dialect, case), columns or {}, db).relation(card, source, keep), keep
        )
    )
