"""What a query reads from."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from scoresql.card import Feature
from scoresql.codegen.cases import Input, Selected
from scoresql.codegen.writer import Aliases, Sql, Writer, form
from scoresql.errors import OptionError
from scoresql.support.kinds import Kind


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
        return self.writer.reference(form("src.{0}", self.writer.quoted(stored)))

    def column(self, name: str) -> Sql:
        """A column as the type that was asked of it."""
        return (
            form("src.{0}", self.writer.quoted(self.converted[name]))
            if name in self.converted
            else self.raw(name)
        )

    @property
    def sample_columns(self) -> list[Selected]:
        """The outcome and the weight, where they are in use, as a query's first step selects them."""
        columns = {"is_bad": self.outcome, "row_weight": self.weight}
        return [Selected(sql, Sql(name)) for name, sql in columns.items() if sql]

    def inputs(self, features: Iterable[Feature], aliases: Aliases) -> list[Input]:
        inputs = []
        read: dict[bytes, str] = {}
        for feature in features:
            # Engines cut long names short without a word, so two features could read one column.
            name = self.stored.get(feature.name) or self.writer.stored(feature.name)
            cut = name.encode()[: self.writer.dialect.name_bytes]
            if feature.name not in self.stored and read.setdefault(cut, feature.name) != feature.name:
                raise OptionError(
                    f"{self.writer.dialect.name} cannot tell {read[cut]!r} and {feature.name!r} apart. "
                    "Rename one and train again, or map it to another column with columns=."
                )
            kind = self.kinds.get(feature.name)
            inputs.append(Input(feature, self.column(feature.name), kind, self.writer, aliases))
        return inputs

    def assumes_doubles(self, features: Iterable[Feature]) -> bool:
        """Whether a column of numbers is of unknown type, so that it is taken not to hold 32-bit floats."""
        return any(feature.type == "number" and feature.name not in self.kinds for feature in features)
