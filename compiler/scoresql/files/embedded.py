"""A source that embedded DuckDB reads, converting its columns to the types that a task asks for."""

import re
from collections.abc import Iterable

from scoresql.codegen.relation import Relation
from scoresql.codegen.writer import Aliases, Sql, form, joined
from scoresql.data.options import DateOrder, ReadOptions
from scoresql.errors import DataError, ScoresqlError
from scoresql.files import cells
from scoresql.warehouse.duck import DuckDB
from scoresql.warehouse.source import EVIDENCE_ROWS, SUITS, Source, Types, Wanted


class EmbeddedSource(Source):
    database: DuckDB

    def __init__(self, database: DuckDB, sql: Sql, title: str, read: ReadOptions) -> None:
        self.database, self.sql, self.title, self.read = database, sql, title, read
        self._conversions: list[tuple[str, Wanted]] = []
        database.explain = self.explain

    def explain(self, message: str) -> ScoresqlError:
        """Our error for one of DuckDB's."""
        if match := re.search(rf"{cells.UNREADABLE} ([0-9]+) (.*)", message):
            return self.unreadable(*self._conversions[int(match[1])], match[2])
        cause = " ".join(message.split("\n\n")[0].split())
        return DataError(f"Cannot work through {self.title}: {cause}")

    def unreadable(self, name: str, wanted: Wanted, cell: str) -> DataError:
        found = f"Column {name!r} of {self.title} has {cell[:60]!r}{self.place(name, cell)}"
        if wanted == "number" and cells.looks_numeric(cell):
            return DataError(
                f"{found}, whose decimal mark is unclear. Say which it is: --decimal . or --decimal ,"
            )
        if wanted == "text":
            return DataError(f"{found}, a number where a category is expected. Store the column as text.")
        expected = {"number": "a number", "boolean": "true or false", "date": "a date, such as 2026-04-03,"}[
            wanted
        ]
        return DataError(
            f"{found}, where {expected} is expected. Correct the value, or empty it if it is missing."
        )

    def place(self, name: str, cell: str) -> str:
        """Where a cell is, as a phrase for a message."""
        query = form(
            "SELECT MIN(n) FROM (SELECT ROW_NUMBER() OVER () AS n, {0} AS cell FROM {1} AS src) "
            "WHERE TRIM(CAST(cell AS TEXT)) = {2}",
            self.cell(name),
            self.sql,
            self.writer.text(cell.strip()),
        )
        row = self.database.fetch(query)[0][0].as_py()
        return f" in data row {row:,}" if row else ""

    def cell(self, name: str) -> Sql:
        return form("src.{0}", self.writer.quoted(name))

    def first_texts(self, names: Iterable[str]) -> dict[str, list[str]]:
        texts = {name: own for name, own in self.stored(names).items() if self.types[own].kind == "text"}
        if not texts:
            return {}
        select_list = joined(map(self.cell, texts.values()))
        rows = self.database.fetch(
            form("SELECT {0} FROM {1} AS src LIMIT {2}", select_list, self.sql, EVIDENCE_ROWS)
        )
        return {
            name: column.drop_null().to_pylist() for name, column in zip(texts, rows.columns, strict=True)
        }

    def relation(self, types: Types, keep: Iterable[str] = ()) -> Relation:
        stored, aliases = self.stored([*types, *keep]), Aliases(self.writer, reserved=self.types)
        converted, select_list = {}, [Sql("src.*")]
        for position, (name, wanted) in enumerate(types.items()):
            if wanted and (value := self.conversion(stored[name], wanted)):
                alias = aliases.new(f"read_{position}")
                converted[name] = alias.strip('"')
                select_list.append(form("{0} AS {1}", value, alias))
        rows = self.rows(stored[name] for name in types)
        sql = form("(SELECT {0} FROM {1} AS src)", joined(select_list), rows) if converted else rows
        return Relation(self.writer, sql, stored, converted)

    def rows(self, used: Iterable[str]) -> Sql:
        """The rows that a task which uses these columns should see."""
        return self.sql

    def number(self, name: str, text: Sql) -> Sql:
        return cells.number(text, self.read.decimal)

    def conversion(self, name: str, wanted: Wanted) -> Sql | None:
        """The column as the wanted type, or None if it will do as it is."""
        kind, cell, writer = self.types[name].kind, self.cell(name), self.writer
        if kind in SUITS[wanted]:
            return None
        wanted = "text" if wanted == "trimmed" else wanted
        if self.types[name].name == '"NULL"':
            return writer.cast(cell, {"number": "DOUBLE"}.get(wanted, wanted.upper()))
        text = writer.cast(cell, "TEXT")
        if wanted == "number" and kind == "boolean":
            return writer.cast(cell, "INT")
        if wanted == "text" and kind in ("float32", "float", "decimal"):
            # One missing value makes pandas store integer codes as floats.
            value = form(
                "CASE WHEN {0} = FLOOR({0}) AND ABS({0}) < 9e15 THEN CAST(CAST({0} AS BIGINT) AS TEXT) END",
                cell,
            )
        elif wanted == "number" and kind == "text":
            value = self.number(name, text)
        elif wanted == "boolean" and kind in ("text", "float32", "float"):
            value = cells.flag(text)
        elif wanted == "date" and kind in ("text", "integer"):
            value = cells.date(text, self.read.dates or self._date_order(name, text))
        else:
            raise self.unsuited(name, wanted, "Convert it first.")
        self._conversions.append((name, wanted))
        return cells.or_error(value, text, len(self._conversions) - 1)

    def _date_order(self, name: str, text: Sql) -> DateOrder | None:
        pattern = cells.literal(cells.DAY_AND_MONTH)
        query = form(
            "SELECT MAX(a), MAX(b), MAX(c) <= 31 AND COUNT(DISTINCT c) > COUNT(DISTINCT a), MIN(cell) FROM ("
            "SELECT cell, {0} FROM (SELECT DISTINCT {1} AS cell FROM {2} AS src) "
            "WHERE REGEXP_MATCHES(cell, {3})) AS parts (cell, a, b, c)",
            joined(form("CAST(REGEXP_EXTRACT(cell, {0}, {1}) AS INT)", pattern, n) for n in (1, 2, 3)),
            text,
            self.sql,
            pattern,
        )
        # Days vary more than years do, so a last part that varies most may be the day.
        first, second, year_first, example = (each[0].as_py() for each in self.database.fetch(query).columns)
        if example is None:
            return None
        if (first > 12) == (second > 12) or year_first:
            raise DataError(
                f"Column {name!r} of {self.title} has dates such as {example!r}, whose order is unclear. "
                "Say which it is: --dates dmy, mdy or ymd."
            )
        return "dmy" if first > 12 else "mdy"
