"""Sample weights in SQL."""

from scoresql.codegen.cases import Selected
from scoresql.codegen.relation import Relation
from scoresql.codegen.writer import Sql, form
from scoresql.targets import MAX_WEIGHT

_LIMIT = Sql(f"{MAX_WEIGHT:.0e}".replace("+", ""))


def row_weight(source: Relation, weight: str | None) -> Sql:
    """A row with no weight, as a reject may be, counts once."""
    if not weight:
        return Sql("1")
    amount = source.writer.cast(source.column(weight), "DOUBLE")
    return form("CASE WHEN {0} < {1} THEN {0} ELSE 1 END", amount, _LIMIT)


def weight_columns(source: Relation, weight: str | None) -> list[Selected]:
    """What a query's first step selects: nothing, if rows are not weighted."""
    return [Selected(row_weight(source, weight), Sql("row_weight"))] if weight else []


def weight_faults_sql(source: Relation, weight: str, needed: Sql) -> Sql:
    """The number of rows whose weight is wrong, and of those that lack one where it is not `needed`."""
    amount = source.writer.cast(source.column(weight), "DOUBLE")
    return form(
        "SELECT SUM(CASE WHEN fault = 2 THEN 1 ELSE 0 END) AS wrong, "
        "SUM(CASE WHEN fault = 1 THEN 1 ELSE 0 END) AS lacking FROM (SELECT "
        "CASE WHEN {0} >= 0 AND {0} < {1} THEN 0 WHEN {2} OR {3} THEN 2 ELSE 1 END AS fault "
        "FROM {4} AS src) AS faults",
        amount,
        _LIMIT,
        source.writer.is_number(amount),
        needed,
        source.sql,
    )
