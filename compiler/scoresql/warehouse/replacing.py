"""What every engine shares in replacing a table: how its columns must change, and the refusals."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from scoresql.errors import OutputError

Columns = Mapping[str, str]
"""Each column's full type, such as numeric(12,2), by its quoted name and in order."""


@dataclass(frozen=True)
class ColumnChanges:
    """What turns a table's columns into a result's."""

    old: Columns
    new: Columns

    @property
    def added(self) -> list[str]:
        return [name for name in self.new if name not in self.old]

    @property
    def dropped(self) -> list[str]:
        return [name for name in self.old if name not in self.new]

    @property
    def retyped(self) -> list[str]:
        return [name for name, type in self.new.items() if self.old.get(name, type) != type]

    @property
    def misplaced(self) -> list[str]:
        """The old columns that must be added again for the table to have the result's order."""
        remaining, misplaced = list(self.new), []
        for name in filter(self.new.__contains__, self.old):
            if name == remaining[0]:
                remaining.pop(0)
            else:
                misplaced.append(name)
        return misplaced

    def check_dropped(self, table: str, in_use: Collection[str]) -> None:
        for name in filter(in_use.__contains__, self.dropped):
            raise cannot_replace(
                table,
                f"the result has no column {name}, and a key, index, view, policy, grant, default or comment "
                "depends on it",
                "Keep that column, or drop it from the table first",
            )

    def cannot_retype(self, table: str, name: str) -> OutputError:
        return cannot_replace(
            table,
            f"its column {name} is {self.old[name]}, which cannot be changed to {self.new[name]}",
            "Drop that column or the table first",
        )


def used_by_views(table: str, columns: Iterable[str], views: Iterable[tuple[str, str]]) -> set[str]:
    """The quoted columns named by any view above a table, on engines that do not record what a view needs."""

    def mentions(sql: str, name: str) -> bool:
        return bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", sql, re.IGNORECASE))

    names, above, others = [table], [], list(views)
    for name in names:
        for view, sql in [each for each in others if mentions(each[1], name)]:
            others.remove((view, sql))
            names.append(view)
            above.append(sql)
    return {column for column in columns if any(mentions(sql, column[1:-1]) for sql in above)}


def cannot_replace(table: str, cause: str, remedy: str = "Choose another name") -> OutputError:
    return OutputError(f"Cannot replace {table}: {cause}. {remedy}.")


def table_exists(table: str) -> OutputError:
    return OutputError(
        f"The table {table} already exists. Choose another name, or pass --replace (replace=True)."
    )


def holds_the_data(table: str) -> OutputError:
    return OutputError(f"{table} holds the data itself, which the result would destroy. Choose another name.")


def not_a_table(table: str) -> OutputError:
    return OutputError(f"{table} is a view, not a table. Choose another name.")


def another_writer(table: str) -> OutputError:
    return OutputError(f"Something else wrote {table} at the same time. Run this again when it has finished.")


def has_delete_trigger(table: str, trigger: str) -> OutputError:
    return cannot_replace(
        table, f"removing the old rows would set off {trigger}", "Disable that, or choose another name"
    )
