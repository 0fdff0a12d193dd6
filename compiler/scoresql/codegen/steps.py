"""The pieces from which a query's steps are built."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from scoresql.codegen.writer import Aliases, Sql, form, macro, wrapped

_FLAT_TERMS = 40


@dataclass(frozen=True)
class Arm:
    """`WHEN test THEN result`, or `ELSE result` when there is no test. A list of arms is a nested CASE."""

    test: Sql | None
    result: "Sql | list[Arm]"
    note: Sql | None = None


@dataclass(frozen=True)
class Selected:
    """An item of a select list."""

    sql: Sql
    name: Sql


@dataclass(frozen=True)
class Case:
    arms: list[Arm]
    name: Sql

    @cached_property
    def sql(self) -> Sql:
        return written(self.arms)


Value = Sql | list[Arm]
Select = Callable[[Value, str], Sql]
"""Given a value and a name for it, what stands for the value from then on: a step's column, or the value."""


def written(value: Value) -> Sql:
    """A CASE has a line for each arm."""
    return macro("case", value) if isinstance(value, list) else value


def in_place(value: Value, wish: str) -> Sql:
    """The `Select` of an expression that has no steps."""
    return written(value)


@dataclass
class Step:
    """A CTE that passes some columns on from the step before it, and adds others."""

    name: Sql
    note: Sql
    carried: Sequence[Sql] = ()
    columns: list[Selected | Case] = field(default_factory=list)
    reused: bool = False
    """Whether later steps use a column more than once, so that it must not be inlined."""
    join: Sql | None = None
    joined: Sequence[Sql] = ()
    """The columns that the join adds."""
    integers: bool = False
    """Whether all its own columns are integers."""

    def selector(self, aliases: Aliases) -> Select:
        """Adds columns to this step, each only once."""
        names: dict[Sql, Sql] = {}

        def select(value: Value, wish: str) -> Sql:
            if (sql := written(value)) not in names:
                names[sql] = aliases.new(wish)
                self.columns.append(Selected(sql, names[sql]))
            return names[sql]

        return select


def chained(steps: Iterable[Step], used_last: Iterable[Sql]) -> list[Step]:
    """The steps that add anything, each passing on those earlier columns that come up after it."""
    steps = [step for step in steps if step.columns or step.join]
    earlier = [[*(column.name for column in step.columns), *step.joined] for step in steps]
    later = "\n".join(used_last)
    for position in range(len(steps) - 1, 0, -1):
        step = steps[position]
        step.carried = [
            *(name for names in earlier[:position] for name in names if name in later),
            *step.joined,
        ]
        later = "\n".join([*step.carried, *(column.sql for column in step.columns), step.join or ""])
    return steps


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
