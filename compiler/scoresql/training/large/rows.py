"""Rows that stay in their engine, as a query to which filters and columns are added."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import pyarrow as pa

from scoresql.card import Input
from scoresql.codegen import dialects
from scoresql.codegen.expressions import Expressions as ExpressionsSql
from scoresql.codegen.relation import Relation
from scoresql.codegen.writer import Sql, Writer, form, joined
from scoresql.data.dataset import Dataset, Needs, Subquery
from scoresql.errors import DatabaseError
from scoresql.training.columns import typed_columns
from scoresql.training.derived import Checked, Expressions
from scoresql.training.spec import Spec

KEYS = 2**60
"""A row's key is a hash of its content, from 0 up to this."""
_FIRST_CELLS = 10_000  # Enough to tell what a column holds. Its conversion still checks every cell.
_MOST_ARGUMENTS = 100  # SQLite allows a function 127.


@dataclass(frozen=True)
class Rows:
    dataset: Dataset
    stored: Sequence[str]
    """The data's own columns that the subquery has."""
    last: Subquery
    """The data itself, or the name of the last step."""
    steps: Sequence[Sql] = ()
    """They are CTEs, since SQLite cannot parse subqueries that are nested so deeply."""

    @classmethod
    def of(cls, dataset: Dataset, stored: Sequence[str]) -> Self:
        if dataset.engine.db is None:
            dataset.engine.embedded.read_sparingly()
        return cls(dataset, stored, Subquery(dataset.rows_sql(dict.fromkeys(stored, "stored"), stored), ()))

    @property
    def writer(self) -> Writer:
        return self.dataset.engine.writer

    @property
    def subquery(self) -> Subquery:
        if not self.steps:
            return self.last
        return self.last._replace(
            sql=form("(WITH {0}\nSELECT * FROM {1})", joined(self.steps, ",\n"), self.last.sql)
        )

    def relation(self, needs: Needs) -> Relation:
        """What a next step reads."""
        return self.dataset.relation(needs, self.stored, within=self.last)

    def fetch(self, sql: Sql) -> pa.Table:
        engine = self.dataset.engine
        try:
            return engine.database.fetch(sql)
        except DatabaseError as error:
            raise engine.explained(error) from error.__cause__

    def adding(self, relation: Relation, columns: Mapping[Sql, Sql], where: Sql | None = None) -> Self:
        """The rows of `relation`, which must be ours, with columns that are new or replace added ones."""
        kept = [name for name in self.last.added if name not in columns]
        selected = [*map(relation.raw, self.stored), *kept]
        selected += [form("{0} AS {1}", sql, name) for name, sql in columns.items()]
        condition = form(" WHERE {0}", where) if where else Sql("")
        sql = form("(SELECT {0}\nFROM {1} AS src{2})", joined(selected), relation.sql, condition)
        name = form("scoresql_rows_{0}", len(self.steps) + 1)
        return replace(
            self, last=Subquery(name, (*kept, *columns)), steps=(*self.steps, form("{0} AS {1}", name, sql))
        )

    def having(self, columns: Mapping[Sql, Sql], where: Sql | None = None) -> Self:
        """The same for SQL that needs no column converted."""
        return self.adding(self.relation({}), columns, where)

    def totals(self, keys: Sequence[Sql], weight: Sql | int = 1, most: int = 100_000) -> pa.Table:
        """For each combination of the `keys`: those, the rows, and the sum of their weights."""
        names = joined(form("key_{0}", n) for n in range(len(keys)))
        sql = self.writer.transpiled(
            "SELECT $names, CAST(COUNT(*) AS DOUBLE) AS n, CAST(SUM(amount) AS DOUBLE) AS w "
            "FROM (SELECT $keys, $weight AS amount FROM $rows AS src) AS keyed GROUP BY $names LIMIT $most",
            names=names,
            keys=joined(form("{0} AS key_{1}", key, n) for n, key in enumerate(keys)),
            weight=weight,
            rows=self.subquery.sql,
            most=most,
        )
        return self.fetch(sql)

    def checked(self, spec: Spec, expressions: Expressions, inputs: list[str]) -> Checked:
        """Conditions that are needed before there is a sample, typed by their columns' first values."""
        relation, pattern = self.relation({}), "SELECT $x FROM $rows AS src WHERE $x IS NOT NULL LIMIT $most"
        queries = (
            self.writer.transpiled(pattern, x=relation.raw(name), rows=self.subquery.sql, most=_FIRST_CELLS)
            for name in inputs
        )
        cells = {name: self.fetch(sql).column(0) for name, sql in zip(inputs, queries, strict=True)}
        return typed_columns(self.dataset, spec, cells, expressions, inputs).checked

    def with_first_true(self, name: Sql, checked: Checked) -> Self:
        """With the position of the first condition that is true, or one past the last."""
        types = {each: checked.inputs[each] for each in checked.scope.reads(checked.conditions).columns}
        relation = self.relation(
            {each: "number" if type == "number" else Input(type=type) for each, type in types.items()}
        )
        tests = map(ExpressionsSql(checked.scope, relation).condition, checked.conditions)
        arms = [form("WHEN {0} THEN {1}", test, place) for place, test in enumerate(tests)]
        place = form("CASE {0} ELSE {1} END", joined(arms, " "), len(arms)) if arms else Sql("0")
        return self.adding(relation, {name: place})

    def hash(self, values: Sequence[Sql]) -> Sql:
        first, rest = values[:_MOST_ARGUMENTS], values[_MOST_ARGUMENTS:]
        key = self.writer.transpiled(dialects.ROW_HASH, values=joined(first))
        return self.hash([key, *rest]) if rest else key
