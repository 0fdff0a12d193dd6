"""Running someone's own copy of the scoring SQL over other rows, with its text otherwise untouched."""

from collections.abc import Iterable, Mapping

import sqlglot
from sqlglot import exp

from scoresql.codegen.relation import Relation
from scoresql.codegen.writer import Sql, Writer, form, joined
from scoresql.errors import OptionError

_REMEDY = "Give one SELECT over one table, as `scoresql sql` prints it for this engine."


class Deployed:
    def __init__(self, text: str, writer: Writer) -> None:
        self._writer = writer
        if not writer.dialect.lateral_ctes:
            raise OptionError(
                f"Deployed SQL cannot be run over other rows on {writer.dialect.name}. "
                "Leave --sql out, and compare its text with the output of `scoresql sql`."
            )
        try:
            statements = [
                s for s in sqlglot.parse(text, writer.dialect.name) if s and not isinstance(s, exp.Semicolon)
            ]
            tokens = sqlglot.tokenize(text, writer.dialect.name)
        except (sqlglot.errors.SqlglotError, RecursionError) as error:
            raise OptionError(
                f"The SQL is not valid {writer.dialect.name}: {str(error).splitlines()[0]} {_REMEDY}"
            ) from None
        if (
            len(statements) != 1
            or not isinstance(query := statements[0], exp.Select)
            or query.find(exp.DML, exp.Into)
        ):
            raise OptionError(f"The SQL is not a single SELECT. {_REMEDY}")
        steps = {cte.alias for cte in query.find_all(exp.CTE)}
        tables = [table for table in query.find_all(exp.Table) if table.db or table.name not in steps]
        if len(tables) != 1 or not isinstance(tables[0].this, exp.Identifier):
            raise OptionError(f"The SQL does not read exactly one table. {_REMEDY}")
        table = tables[0]
        end = max(token.end for token in tokens if token.token_type != sqlglot.TokenType.SEMICOLON)
        self._before = Sql(text[: table.parts[0].meta["start"]])
        self._after = Sql(
            ("" if table.alias else " AS src") + text[table.parts[-1].meta["end"] + 1 : end + 1]
        )
        reader = table.parent_select
        columns = [
            c
            for c in query.find_all(exp.Column)
            if c.parent_select is reader and isinstance(c.this, exp.Identifier)
        ]
        self._inputs = {column.name: writer.sql(column.this) for column in columns}
        if not self._inputs:
            raise OptionError(f"The SQL reads no column. {_REMEDY}")

    def sql(self, source: Relation, features: Mapping[str, Sql], keep: Mapping[str, Sql]) -> Sql:
        """The `keep` expressions, then the query's own columns. It meets a row at a time, so needs no key."""
        outer = {name.casefold(): form("one_row.c{0}", n) for n, name in enumerate(features)}
        exact = {name: form("one_row.c{0}", n) for n, name in enumerate(features)}
        # Columns that the query merely carries along play no part.
        feed = joined(
            form("{0} AS {1}", exact.get(name) or outer.get(name.casefold(), Sql("NULL")), quoted)
            for name, quoted in self._inputs.items()
        )
        kept = [self._writer.output(name) for name in keep]
        row = [form("{0} AS {1}", sql, name) for sql, name in zip(keep.values(), kept, strict=True)]
        row += [form("{0} AS c{1}", sql, n) for n, sql in enumerate(features.values())]
        return form(
            "SELECT {0}, scored.* FROM (SELECT {1} FROM {2} AS src) AS one_row "
            "LEFT JOIN LATERAL (\n{3}(SELECT {4}){5}\n) AS scored ON true",
            joined(form("one_row.{0}", name) for name in kept),
            joined(row),
            source.sql,
            self._before,
            feed,
            self._after,
        )


def deployed_expression(text: str, writer: Writer, needs: Iterable[str]) -> tuple[Sql, dict[str, Sql]]:
    """The text as an expression, and the name by which it reads each of the card's columns."""
    remedy = "Give the output of `scoresql sql --form expression` for this engine."
    try:
        (tree,) = sqlglot.parse(text, writer.dialect.name)
    except (sqlglot.errors.SqlglotError, RecursionError, ValueError):
        tree = None
    if not isinstance(tree, exp.Condition) or tree.find(exp.Query, exp.DML) or text.rstrip().endswith(";"):
        raise OptionError(f"The SQL is not a single {writer.dialect.name} expression. {remedy}")
    columns = {each.name: writer.sql(each.this) for each in tree.find_all(exp.Column)}
    folded = {name.casefold(): quoted for name, quoted in columns.items()}
    found = {name: columns.get(name) or folded.get(name.casefold()) for name in needs}
    return Sql(f"({text}\n)"), {name: quoted for name, quoted in found.items() if quoted}
