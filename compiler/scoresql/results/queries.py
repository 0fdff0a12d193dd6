"""The public way from a card to SQL text."""

from collections.abc import Iterable, Mapping
from typing import Any

from scoresql.card import Card
from scoresql.card.arguments import takes_card
from scoresql.card.outputs import check_outputs, check_woe_outputs
from scoresql.codegen.dialects import NameCase
from scoresql.codegen.relation import Relation
from scoresql.codegen.scores import scores_sql, woe_columns_sql
from scoresql.codegen.writer import Writer
from scoresql.errors import OptionError, suggestion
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
    db: Any = None,
) -> str:
    """One SELECT that scores the table `source`, and needs nothing installed in the warehouse.

    Columns are taken to be stored under the card's names, in capitals on Snowflake. If they are not, say how
    with `case` or with `columns` (feature to column), or pass `db` to have them looked up and checked.
    """
    keep = as_names(keep)
    check_outputs(card, keep, points, reasons)
    relation = named_relation(card, Writer(dialect, case), source, keep, columns or {}, db)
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
    db: Any = None,
) -> str:
    """One SELECT that gives a `<feature>_woe` column for each feature. Options are as for `to_sql`."""
    keep = as_names(keep)
    check_woe_outputs(card, keep)
    return str(
        woe_columns_sql(
            card, named_relation(card, Writer(dialect, case), source, keep, columns or {}, db), keep
        )
    )


def named_relation(
    card: Card, writer: Writer, source: str, keep: list[str], columns: Mapping[str, str], db: Any
) -> Relation:
    for name in columns.keys() - card.feature_names - set(keep):
        raise OptionError(f"The card has no feature {name!r}. {suggestion(name, card.feature_names)}")
    if db is not None:
        from scoresql.sources import open_source

        wanted = {name: columns.get(name, name) for name in [*card.feature_names, *keep]}
        with open_source(source, db) as table:
            found = table.relation({wanted[f.name]: f.type for f in card.features}, wanted.values()).stored
        columns = {name: found[column] for name, column in wanted.items()}
    return Relation(writer, writer.table(source), columns)
