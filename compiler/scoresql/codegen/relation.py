"""What a query reads from."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from scoresql.card import Card
from scoresql.codegen import dialects
from scoresql.codegen.steps import Selected
from scoresql.codegen.writer import Sql, Writer, form
from scoresql.errors import OptionError
from scoresql.support.kinds import NUMBER_KINDS, Kind, ValueType

# A number below this with so few decimals has at most 15 digits, so it compares as its nearest double does.
_FEW_PLACES, _SMALL = 6, 1e9


@dataclass(frozen=True)
class Reading:
    """A column in a form that compares exactly with constants, and what is known of its values."""

    sql: Sql
    type: ValueType
    """What it is read as. A flag is read as text or as a number, unless it is stored as 1 and 0."""
    is_float32: bool = False
    may_be_nan: bool = False
    text: Sql | None = None
    """Text without the dialect's `text_end`."""
    note: str = ""
    """Why `sql` is not the bare column or a plain cast."""
    is_slow: bool = False
    """Whether `sql` must not be computed again for each comparison."""


def text_reading(column: Sql, writer: Writer) -> Reading:
    return Reading(writer.exact(column), "text", text=writer.transpiled(dialects.COLLATED, value=column))


@dataclass(frozen=True)
class Relation:
    """A table's name or a subquery in parentheses. Templates give it the alias `src`."""

    writer: Writer
    sql: Sql
    stored: Mapping[str, str] = field(default_factory=dict)
    """The stored name of each column whose name is known rather than assumed."""
    converted: Mapping[str, str] = field(default_factory=dict)
    """Where a file's column has been read as a type, the name of the result."""
    kinds: Mapping[str, Kind] = field(default_factory=dict)
    """The kind of what `column` gives, for each column whose type is known rather than assumed."""
    places: Mapping[str, int] = field(default_factory=dict)
    """The digits after the point, for each decimal column whose type fixes them."""
    hides_nan: bool = True
    """Whether the rows may come from a Parquet file whose statistics, which leave NaN out, are believed."""
    alias: str = "src."
    """What comes before a column's name."""
    outcome: Sql | None = None
    """Each row as 1 for bad, 0 for good or NULL for no outcome. None if no target is in use."""
    weight: Sql | None = None
    """Each row's sample weight. None if every row counts once."""

    def raw(self, name: str) -> Sql:
        """A column just as the source has it."""
        stored = self.stored.get(name) or self.writer.stored(name)
        if unfit := set(stored) & set(self.writer.dialect.unfit_in_names):
            raise OptionError(
                f"{self.writer.dialect.name} allows no {min(unfit)!r} in a column's name, as in {stored!r}. "
                "Map it to the column that holds it with columns=, or rename it and train again."
            )
        return self.writer.reference(form("{0}{1}", Sql(self.alias), self.writer.quoted(stored)))

    def column(self, name: str) -> Sql:
        """A column as the type that was asked of it."""
        return (
            form("{0}{1}", Sql(self.alias), self.writer.quoted(self.converted[name]))
            if name in self.converted
            else self.raw(name)
        )

    @property
    def sample_columns(self) -> list[Selected]:
        """The outcome and the weight, where they are in use, as a query's first step selects them."""
        columns = {"is_bad": self.outcome, "row_weight": self.weight}
        return [Selected(sql, Sql(name)) for name, sql in columns.items() if sql]

    def reading(self, name: str, type: ValueType, constants: Sequence[float] | None = None) -> Reading:
        """A column in the plainest exact form. Numbers are doubles, unless only compared with `constants`."""
        writer, column, kind = self.writer, self.column(name), self.kinds.get(name)
        if type == "boolean":
            if kind in ("boolean", "integer") or not (kind or writer.dialect.casts_booleans_to_text):
                return Reading(column if kind == "integer" else writer.cast(column, "INT"), type)
            # Text is the one type that every kind of flag can be read as.
            type = "number" if kind in NUMBER_KINDS else "text"
        return self.number(name, constants) if type == "number" else text_reading(column, writer)

    def number(self, name: str, constants: Sequence[float] | None) -> Reading:
        writer, column, dialect = self.writer, self.column(name), self.writer.dialect
        kind = None if dialect.needs_casts else self.kinds.get(name)
        is_small = constants is not None and all(abs(each) < _SMALL for each in constants)
        has_slow_decimals = writer.has(dialects.SHORT_DECIMAL)
        if kind == "integer":
            is_whole = is_small and all(each.is_integer() for each in constants or ())
            return Reading(column if is_whole else writer.cast(column, "DOUBLE"), "number")
        if kind == "float" and not (self.hides_nan and dialect.trusts_statistics):
            return Reading(column, "number", may_be_nan=True)
        if kind == "decimal" and is_small and has_slow_decimals:
            if self.places.get(name, _FEW_PLACES + 1) <= _FEW_PLACES:
                return Reading(column, "number", may_be_nan=True)
            sql = writer.transpiled(dialects.SHORT_DECIMAL, column=column, places=_FEW_PLACES)
            note = (
                "A number with many decimals is binned by its nearest double. Casting every number is slower."
            )
            return Reading(sql, "number", may_be_nan=True, note=note, is_slow=True)
        return Reading(
            writer.transpiled(dialects.NUMBER, column=column),
            "number",
            is_float32=self.kinds.get(name) == "float32",
            may_be_nan=True,
            note=dialect.cast_note,
            is_slow=has_slow_decimals and kind in (None, "decimal"),
        )

    def check_distinct(self, names: Iterable[str]) -> None:
        """Engines cut long names short without a word, so two names could read one column."""
        read: dict[bytes, str] = {}
        for name in names:
            cut = (self.stored.get(name) or self.writer.stored(name)).encode()[
                : self.writer.dialect.name_bytes
            ]
            if name not in self.stored and read.setdefault(cut, name) != name:
                raise OptionError(
                    f"{self.writer.dialect.name} cannot tell {read[cut]!r} and {name!r} apart. "
                    "Rename one and train again, or map it to another column with columns=."
                )

    def assumes_doubles(self, card: Card) -> bool:
        """Whether a column of numbers is of unknown type, so that it is taken not to hold 32-bit floats."""
        return any(need.type == "number" and name not in self.kinds for name, need in card.needs.items())
