"""The pieces from which a query's steps are built."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from scoresql.codegen.cases import Arm, Selected
from scoresql.codegen.writer import Sql, form, wrapped

_FLAT_TERMS = 40


@dataclass(frozen=True)
class Case:
    arms: list[Arm]
    name: Sql


@dataclass
class Step:
    """A CTE that passes some columns on from the step before it, and adds others."""

    name: Sql
    note: Sql
    carried: Sequence[Sql]
    columns: list[Selected | Case] = field(default_factory=list)
    reused: bool = False
    """Whether later steps use a column more than once, so that it must not be inlined."""
    join: Sql | None = None


def total(terms: Sequence[Sql]) -> Sql:
    """A sum. Long ones are grouped, because parsers recurse once for each term."""
    if len(terms) > _FLAT_TERMS:
        size = _FLAT_TERMS // 2
        terms = [form("({0})", total(terms[i : i + size])) for i in range(0, len(terms), size)]
    return wrapped(terms, " +")


def plus(value: Sql, constant: int) -> Sql:
    if not constant:
        return value
    return form("({0} + {1})" if constant > 0 else "({0} - {1})", value, abs(constant))
