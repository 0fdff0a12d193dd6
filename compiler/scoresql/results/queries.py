"""The public way from a card to SQL text."""

from collections.abc import Iterable, Mapping

from scoresql.card import Card
from scoresql.card.arguments import Request, check_outputs, check_woe_outputs, takes_card
from scoresql.codegen.dialects import NameCase
from scoresql.codegen.forms import Form, check_form, expression_sql, function_sql
from scoresql.codegen.scores import scores_sql, woe_columns_sql
from scoresql.codegen.writer import Writer, joined
from scoresql.data.options import Db
from scoresql.data.printed import Printing
from scoresql.errors import OptionError, listing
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
    reasons_for: Iterable[str] = (),
    form: Form = "select",
    name: str | None = None,
    case: NameCase | None = None,
    columns: Mapping[str, str] | None = None,
    types: Mapping[str, str] | None = None,
    db: Db | None = None,
) -> str:
    """One SELECT that scores the table `source`, and needs nothing installed in the warehouse.

    `reasons_for` names the decisions or bands whose rows get reasons, if not all rows need them.
    `form="function"` gives instead a statement that creates a function of one applicant, whose `name` is by
    default that of `source` with `_score` added. `form="expression"` gives the bare score.

    Columns are taken to be stored under the card's names, in capitals on Snowflake. If they are not, say how
    with `case` or with `columns` (feature to column), or pass `db` to have them looked up and checked. The
    SQL is plainest and fastest when it knows their types, from `db` or from `types` (feature to SQL type).
    """
    keep, request, writer = (
        as_names(keep),
        Request(points, reasons, as_names(reasons_for)),
        Writer(dialect, case),
    )
    check_outputs(card, keep, *request)
    _check_request(form, keep, request, name)
    printing = Printing(writer, columns or {}, db, types or {})
    relation = printing.relation(card, source, keep, score_only=form == "expression")
    if form == "select":
        return str(scores_sql(card, relation, {name: relation.raw(name) for name in keep}, *request))
    if relation.converted:
        raise OptionError(
            f"The {form} reads columns as they are stored, but {listing(relation.converted)} must "
            "first be converted. Convert them in a view, or use the whole SELECT."
        )
    if form == "function":
        *schema, table = writer.table_parts(name or source)
        own = writer.quoted(table if name else table + writer.stored("_score"))
        return str(
            function_sql(
                card, writer, joined([*map(writer.quoted, schema), own], "."), relation.kinds, request
            )
        )
    return str(expression_sql(card, relation))


def _check_request(form: Form, keep: list[str], request: Request, name: str | None) -> None:
    check_form(form, name)
    if keep and form != "select":
        raise OptionError(f"The {form} reads no table, so it can keep no column. Select those beside it.")
    if form == "expression" and (request.points or request.reasons):
        raise OptionError("An expression gives the score alone. For points or reasons, use another form.")


@takes_card
def woe_sql(
    card: Card,
    dialect: str,
    source: str,
    keep: Iterable[str] = (),
    *,
    case: NameCase | None = None,
    columns: Mapping[str, str] | None = None,
    types: Mapping[str, str] | None = None,
    db: Db | None = None,
) -> str:
    """One SELECT that gives a `<feature>_woe` column for each feature. Options are as for `to_sql`."""
    keep = as_names(keep)
    check_woe_outputs(card, keep)
    printing = Printing(Writer(dialect, case), columns or {}, db, types or {})
    return str(woe_columns_sql(card, printing.relation(card, source, keep, score_only=True), keep))
