"""The spec's expressions: checking them against the data, evaluating them, and writing new ones."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa
from sqlglot import exp
from sqlglot.dialects import DuckDB

from scoresql.card import Value
from scoresql.card.base import value_text
from scoresql.card.expressions.scope import Scope
from scoresql.card.expressions.tree import Expression, Node, Type
from scoresql.scoring.expressions import Evaluator
from scoresql.support.columns import Column, value_type

Types = Mapping[str, Sequence[Type]]
"""The types that each raw column may be read as, likeliest first."""


class Checked(NamedTuple):
    scope: Scope
    conditions: list[Node]
    inputs: dict[str, Type]
    """The raw columns that the expressions read."""

    def evaluator(self, columns: Mapping[str, Column]) -> Evaluator:
        return Evaluator(self.scope.derived, columns)

    def sources(self, name: str) -> list[str]:
        """All the columns and other derived features that a derived feature reads."""
        reads = self.scope.reads([self.scope.derived[name]])
        return [*reads.columns, *reads.derived]


class Expressions(NamedTuple):
    """Some of the `derived` features and some conditions, which are to be evaluated on the same rows."""

    derived: Mapping[str, str]
    features: Sequence[str] = ()
    conditions: Sequence[Expression] = ()

    def checked(self, types: Types) -> Checked:
        scope = Scope(types, self.derived)

        def check() -> list[Node]:
            for name in self.features:
                scope.check_derived(name)
            return list(map(scope.check, self.conditions))

        conditions = scope.settled(check)
        columns = scope.reads(conditions, self.features).columns
        return Checked(scope, conditions, {name: scope.type_of(name) for name in columns})


def type_of(column: Column) -> Type | None:
    is_date = pa.types.is_date(column.type) or pa.types.is_timestamp(column.type)
    return "date" if is_date else value_type(column)


def name_sql(name: str) -> str:
    """A column's name in an expression, in quotes only if it needs them."""
    reserved = name.upper() in DuckDB.Tokenizer.KEYWORDS or name.lower() in DuckDB.Generator.RESERVED_KEYWORDS
    plain = re.fullmatch("[A-Za-z_][A-Za-z0-9_]*", name) and not reserved
    return exp.to_identifier(name, quoted=not plain).sql("duckdb")


def value_sql(value: Value) -> str:
    return exp.Literal.string(value).sql("duckdb") if isinstance(value, str) else value_text(value).upper()
