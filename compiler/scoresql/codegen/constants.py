"""A small table written out inside a query."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from sqlglot import exp

from scoresql.codegen.dialects import CONSTANTS
from scoresql.codegen.writer import Sql, Writer, form, joined

# Trino's arrays hold 254 items, and parsers recurse once for each term of a UNION ALL.
_MOST_ROWS = 250


def constants_sql(rows: Sequence[Mapping[str, Sql | int]], writer: Writer) -> Sql:
    """A SELECT that gives these rows. Their keys, which never come from data, name the columns."""
    if len(rows) > _MOST_ROWS:
        parts = (constants_sql(rows[i : i + _MOST_ROWS], writer) for i in range(0, len(rows), _MOST_ROWS))
        return joined(parts, "\n  UNION ALL ")
    if writer.has(CONSTANTS):
        listed = joined((form("\n    ({0})", joined(row.values())) for row in rows), ",")
        return writer.transpiled(CONSTANTS, rows=listed, names=joined(map(Sql, rows[0])))
    pattern = _pattern(writer.dialect.name, tuple(rows[0]), len(rows))
    return form(pattern, *(cell for row in rows for cell in row.values()))


@lru_cache(maxsize=32)
def _pattern(dialect: str, names: tuple[str, ...], rows: int) -> str:
    """The SELECT with a place for each cell. A tree of the cells themselves takes far longer to build."""
    # Each row starts a line.
    places = ["\n    {}", *["{}"] * (len(names) - 1)]
    table = exp.Values(
        expressions=[exp.Tuple(expressions=[exp.Var(this=each) for each in places]) for _ in range(rows)],
        alias=exp.TableAlias(this=exp.to_identifier("listed"), columns=list(map(exp.to_identifier, names))),
    )
    return Writer(dialect).sql(exp.Select(expressions=[exp.Star()]).from_(table, copy=False))
