"""Opened data: an immutable schema, and its columns as the types that a task needs."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Literal, NamedTuple

from scoresql.card import Card, Feature, Input
from scoresql.codegen.relation import Relation
from scoresql.codegen.writer import Aliases, Sql, form, joined
from scoresql.data import conversions
from scoresql.data.cell_sql import Cell
from scoresql.data.conversions import Conversion, Unreadable
from scoresql.data.engine import Engine
from scoresql.errors import DataError
from scoresql.support.cells import NUMBER_PATTERNS, NumberFormat, Percent
from scoresql.support.columns import Column
from scoresql.support.dates import DAY_AND_MONTH, DateOrder
from scoresql.support.kinds import DATE_KINDS, NUMBER_KINDS, ColumnType, Kind
from scoresql.support.names import distinct_names, match_columns
from scoresql.support.threads import each_of

Need = Feature | Input | Literal["number", "date", "label", "group", "stored"]
"""What a task needs of a column. A label is a key, a group a period or segment, and `stored` is as is."""
Needs = Mapping[str, Need]
Renamed = Mapping[str, str]
"""The column behind each name that is not a column's own."""

FIRST_ROWS = 1_000
"""The rows in which a column's decimal mark is first looked for."""


class Columns(NamedTuple):
    needed: dict[str, Column]
    kept: dict[str, Column]


class Subquery(NamedTuple):
    """Some of a dataset's rows, with its columns as they are stored and with these `added` ones."""

    sql: Sql
    added: Sequence[Sql]


class UnreadableCell(DataError):
    column: str
    cell: str


def features_of(card: Card) -> dict[str, Need]:
    return {**card.needs}


@dataclass(frozen=True, eq=False)
class Dataset(ABC):
    """A file, a table in memory or a table in a database. Nothing that is asked of it changes it."""

    engine: Engine
    title: str
    """What messages call it."""

    in_memory: ClassVar[bool] = False
    is_text: ClassVar[bool] = False
    """Whether every cell is text, and padding is only how the file was saved."""

    @property
    @abstractmethod
    def names(self) -> Sequence[str]:
        """The columns' names, as the data spells them."""

    @abstractmethod
    def type_of(self, stored: str) -> ColumnType: ...

    @abstractmethod
    def rows_sql(self, needs: Needs, stored: Iterable[str]) -> Sql:
        """The rows as a FROM clause names them, with at least the columns `stored`."""

    def stored(self, names: Iterable[str]) -> dict[str, str]:
        """The data's own name for each of these columns."""
        return match_columns(names, self.names)

    def kind(self, name: str) -> Kind:
        return self.type_of(self.stored([name])[name]).kind

    @cached_property
    def sql_names(self) -> dict[str, str]:
        """DuckDB needs names that differ in more than their case."""
        return dict(zip(self.names, distinct_names(self.names), strict=True))

    def _cell(self, stored: str) -> Sql:
        return form("src.{0}", self.engine.writer.quoted(self.sql_names[stored]))

    def query(self, pattern: str, name: str, **parts: Sql | int) -> list[Column]:
        """The result of a SELECT in which $rows is the data and $cell is the column `name`, as stored."""
        stored, engine = self.stored([name])[name], self.engine
        sql = engine.writer.transpiled(
            pattern, rows=self.rows_sql({}, [stored]), cell=self._cell(stored), **parts
        )
        return list(engine.database.fetch(sql).columns)

    def has_more_rows_than(self, count: int) -> bool:
        name = next(filter(None, self.names))
        return bool(self.query("SELECT COUNT(*) AS n FROM $rows AS src", name)[0][0].as_py() > count)

    def cells(self, stored: Sequence[str], needs: Needs, most: int | None = None) -> list[Column]:
        """These columns in memory, as they are stored."""
        columns = joined(map(self._cell, stored))
        pattern = "SELECT $columns FROM $rows AS src" + " LIMIT $most" * bool(most)
        rows = self.rows_sql(needs, stored)
        sql = self.engine.writer.transpiled(pattern, columns=columns, rows=rows, most=most or 0)
        return list(self.engine.database.fetch(sql).columns)

    def read(self, needs: Needs, keep: Iterable[str] = ()) -> Columns:
        """Whole columns in memory, converted by Python."""
        keep = list(keep)
        stored, converters = self.stored([*needs, *keep]), self.conversions(needs)
        distinct = list(dict.fromkeys(stored.values()))
        cells = dict(zip(distinct, self.cells(distinct, needs), strict=True))
        needed = self.converted({name: cells[stored[name]] for name in needs}, converters)
        return Columns(needed, {name: self._kept(cells[stored[name]]) for name in keep})

    def check_readable(self, stored: str) -> None:  # noqa: B027
        """Refuse a column that needs converting, if the engine's SQL cannot convert it."""

    def _kept(self, column: Column) -> Column:
        return column

    def converted(
        self, cells: Mapping[str, Column], converters: Mapping[str, Conversion]
    ) -> dict[str, Column]:
        def convert(name: str) -> Column | Unreadable:
            try:
                return converters[name].apply(cells[name], name)
            except Unreadable as unreadable:
                return unreadable

        columns, rows = dict(cells), max(map(len, cells.values()), default=0)
        # The threads only convert. Finding an unreadable cell's row takes a query, which this one runs.
        for name, result in zip(converters, each_of(convert, list(converters), rows), strict=True):
            if isinstance(result, Unreadable):
                raise self._unreadable(name, converters[name], *result.args)
            columns[name] = result
        return columns

    def relation(
        self,
        needs: Needs,
        keep: Iterable[str] = (),
        renamed: Renamed | None = None,
        within: Subquery | None = None,
    ) -> Relation:
        """The same for a query, converted by SQL. A column that is also kept stays as it is stored, too."""
        asked, writer = [*needs, *keep], self.engine.writer
        columns = {name: (renamed or {}).get(name, name) for name in asked}
        own = self.stored(columns.values())
        stored = {name: own[column] for name, column in columns.items()}
        sql_names = {name: self.sql_names[each] for name, each in stored.items()}
        kinds = {name: self.type_of(each).kind for name, each in stored.items()}
        rows, added = within or (self.rows_sql({columns[n]: needs[n] for n in needs}, own.values()), ())
        converted: dict[str, str] = {}
        if converters := self.conversions(needs, renamed):
            uses = Counter(stored[name] for name in asked)
            selected = {self.sql_names[name]: self._cell(name) for name in self.names if name in uses}
            aliases = Aliases(writer, reserved=selected)
            for name, conversion in converters.items():
                alone = uses[stored[name]] == 1
                converted[name] = sql_names[name] if alone else aliases.unquoted(f"read_{len(converted)}")
                reading = [converters[n] for n in converters if stored[n] == stored[name]].index(conversion)
                selected[converted[name]] = self._conversion_sql(
                    columns[name], stored[name], conversion, reading
                )
                kinds[name] = conversion.kind
            items = [*(form("{0} AS {1}", sql, writer.quoted(n)) for n, sql in selected.items()), *added]
            # A conversion must not be repeated wherever its column is used.
            select = form("SELECT {0} FROM {1} AS src", joined(items), rows)
            rows = form("({0}\n)", writer.once(select, len(items)))
        places = {name: n for name, each in stored.items() if (n := self.type_of(each).places) is not None}
        return Relation(writer, rows, sql_names, converted, kinds, places, self.hides_nan)

    @property
    def hides_nan(self) -> bool:
        """As for a `Relation`. Our own reading of Parquet files does not believe their statistics."""
        return False

    def _conversion_sql(self, name: str, stored: str, conversion: Conversion, reading: int = 0) -> Sql:
        """`reading` tells one column's conversions apart.

        If two raised the same error, DuckDB would compute it once for both, and so on every row.
        """
        way = f" in way {reading + 1}" if reading else ""
        complaint = f"Column {stored} of {self.title} has a value that cannot be read{way}:"

        def explain(message: str) -> DataError | None:
            found = re.search(f"{re.escape(complaint)} <<(.*?)>>", message, re.DOTALL)
            return self._unreadable(name, conversion, found[1]) if found else None

        self.engine.explainers.append(explain)
        return conversion.sql(Cell(self.engine.writer, self._cell(stored), complaint))

    def _unreadable(self, name: str, conversion: Conversion, cell: str) -> DataError:
        error = UnreadableCell(
            f"Column {name!r} of {self.title} has {self.place(name, cell)}, {conversion.problem(cell)}"
        )
        error.column, error.cell = name, cell
        return error

    def place(self, name: str, cell: str) -> str:
        """A cell and its row, as a phrase for a message."""
        (rows,) = self.query(
            "SELECT MIN(n) AS n FROM (SELECT ROW_NUMBER() OVER () AS n, $cell AS cell FROM $rows AS src) "
            "AS numbered WHERE TRIM(CAST(cell AS TEXT)) = $text",
            name,
            text=self.engine.writer.text(cell.strip(" ").replace("\0", "")),
        )
        return repr(cell[:60]) + (f" in data row {rows[0].as_py():,}" if rows[0].is_valid else "")

    def conversions(self, needs: Needs, renamed: Renamed | None = None) -> dict[str, Conversion]:
        """For each column that is not stored as it is needed, how to convert it."""
        columns = {name: (renamed or {}).get(name, name) for name in needs}
        own = self.stored(columns.values())
        stored = {name: own[column] for name, column in columns.items()}
        spelt = [n for n in needs if _type(needs[n]) == "number" and self.type_of(stored[n]).kind == "text"]
        first = self.cells([stored[name] for name in spelt], {}, FIRST_ROWS) if spelt else []
        found = {
            n: self._to_number(stored[n], needs[n], cells) for n, cells in zip(spelt, first, strict=True)
        }
        for name, need in needs.items():
            if name not in found and (conversion := self._conversion(columns[name], stored[name], need)):
                found[name] = conversion
        return found

    def _conversion(self, name: str, stored: str, need: Need) -> Conversion | None:
        kind, wanted = self.type_of(stored).kind, _type(need)
        if need == "group":
            return self._to_group(name, kind)
        if kind == "text" and self.is_text and (need == "label" or _can_trim(need)):
            return conversions.ToLabel()
        if wanted == "number" and kind == "boolean":
            return conversions.FlagToNumber()
        if wanted == "text" and kind in ("float32", "float", "decimal"):
            return conversions.ToCode()
        if wanted == "date" and kind in ("text", *NUMBER_KINDS):
            return self._to_date(name)
        suited = DATE_KINDS if wanted == "date" else (*NUMBER_KINDS, "text", "boolean")
        if wanted in ("label", "stored") or kind in suited:
            return None
        holds = {"number": "numbers", "boolean": "true or false", "date": "dates"}.get(wanted, "text")
        raise DataError(
            f"Column {name!r} of {self.title} holds {self.type_of(stored).name}, but should hold {holds}. "
            "Convert it first."
        )

    @property
    def delimiter(self) -> str | None:
        """None unless it is a text file."""
        return None

    @property
    def points_may_group(self) -> bool:
        """Whether 1.234 could be over a thousand, unless its own column shows otherwise."""
        return False

    @property
    def may_have_false_numbers(self) -> bool:
        """Whether a cell could be 1_2 or +-1, which DuckDB's cast takes for a number."""
        return True

    def stores_fractions(self, stored: str) -> bool:
        """Whether the column's percentages are a workbook's numbers, in which 13.5% is 0.135."""
        return False

    def percent_unit(self, stored: str, need: Need) -> Percent | None:
        """How to read the column's percentages. With no card to go by, a stored number stays as it is."""
        if self.engine.read.percent:
            return self.engine.read.percent
        fractions = self.stores_fractions(stored)
        if not isinstance(need, str):
            return need.percent_unit(fractions)
        return "fraction" if fractions else "number"

    def _to_number(self, name: str, need: Need, first: Column) -> Conversion:
        read, format = self.engine.read, NumberFormat() if isinstance(need, str) else need.number_format
        format = replace(
            format,
            mark=read.decimal,
            points_may_group=self.points_may_group,
            percent=self.percent_unit(name, need),
        )
        cells = [cell for cell in first.unique().to_pylist() if cell and ("," in cell or "." in cell)]
        format = format.proven_by(cells)
        if any(map(format.is_unclear, cells)) and len(first) == FIRST_ROWS:
            cell = Cell(self.engine.writer, self._cell(name))
            (proofs,) = self.query(
                "SELECT DISTINCT $cell AS cell FROM $rows AS src WHERE ($point) <> ($comma) LIMIT $most",
                name,
                point=cell.matches(NUMBER_PATTERNS["."]),
                comma=cell.matches(NUMBER_PATTERNS[","]),
                most=FIRST_ROWS,
            )
            format = format.proven_by(proofs.to_pylist())
        return conversions.ToNumber(format, self.engine.db is None, self.may_have_false_numbers)

    def _to_group(self, name: str, kind: Kind) -> Conversion | None:
        if kind == "text":
            return conversions.Trimmed(first=conversions.ToLabel() if self.is_text else None)
        if kind not in ("float32", "float") or not self.engine.database.reads_text:
            return None
        # One missing value makes pandas store 202601 as 202601.0.
        (fractions,) = self.query("SELECT COUNT(*) AS n FROM $rows AS src WHERE $cell <> FLOOR($cell)", name)
        return None if fractions[0].as_py() else conversions.ToCode()

    def _to_date(self, name: str) -> Conversion:
        return conversions.ToDate(self.engine.read.dates or self._date_order(name))

    def _date_order(self, name: str) -> DateOrder | None:
        parts = ", ".join(f"CAST(REGEXP_EXTRACT(cell, $shape, {n}) AS INT) AS p{n}" for n in (1, 2, 3))
        # Days vary more than years do, so a last part that varies most may be the day.
        found = self.query(
            "SELECT MAX(p1), MAX(p2), MAX(p3) <= 31 AND COUNT(DISTINCT p3) > COUNT(DISTINCT p1), MIN(cell) "
            f"FROM (SELECT cell, {parts} FROM (SELECT DISTINCT CAST($cell AS TEXT) AS cell "
            "FROM $rows AS src) WHERE REGEXP_MATCHES(cell, $shape))",
            name,
            shape=self.engine.writer.text(DAY_AND_MONTH),
        )
        first, second, year_first, example = (column[0].as_py() for column in found)
        if example is None:
            return None
        if (first > 12) == (second > 12) or year_first:
            raise DataError(
                f"Column {name!r} of {self.title} has dates such as {example!r}, whose order is unclear. "
                "Say which it is: --dates dmy, mdy or ymd."
            )
        return "dmy" if first > 12 else "mdy"


def _type(need: Need) -> str:
    return need if isinstance(need, str) else need.type


def _can_trim(need: Need) -> bool:
    """Whether this is text that must match exactly, and trimming leaves each of its categories in its bin."""
    if not isinstance(need, Feature) or need.type != "text" or need.match != "exact":
        return False
    bins = need.value_indexes
    return all(
        str(value).strip() and bins.get(re.sub(r"^(-?[0-9]+)\.0$", r"\1", str(value).strip())) == index
        for value, index in bins.items()
    )
