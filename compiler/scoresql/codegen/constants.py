"""A small table written out inside a query."""

from collections.abc import Mapping, Sequence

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
    # Each row starts a line.
    cells = [[form("{0}" if n else "\n    {0}", cell) for n, cell in enumerate(row.values())] for row in rows]
    tuples = [exp.Tuple(expressions=[exp.Var(this=cell) for cell in row]) for row in cells]
    table = exp.Values(
        expressions=tuples,
        alias=exp.TableAlias(this=exp.to_identifier("listed"), columns=list(map(exp.to_identifier, rows[0]))),
    )
    return writer.sql(exp.Select(expressions=[exp.Star()]).from_(table, copy=False))
