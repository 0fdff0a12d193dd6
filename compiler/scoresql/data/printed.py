"""The table that printed SQL reads. Its columns' names and types are assumed, unless a database is given."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from scoresql.card import Card
from scoresql.codegen.relation import Relation
from scoresql.codegen.types import column_type
from scoresql.codegen.writer import Writer
from scoresql.data.options import Db
from scoresql.errors import OptionError, suggestion
from scoresql.support.kinds import DATE_KINDS, NUMBER_KINDS

_SUITED = {
    "number": NUMBER_KINDS,
    "text": ("text", "integer", "boolean"),
    "boolean": ("text", "boolean", *NUMBER_KINDS),
    "date": ("text", *DATE_KINDS),
}


@dataclass(frozen=True)
class Printing:
    writer: Writer
    columns: Mapping[str, str]
    """The column that holds each feature, where it has another name."""
    db: Db | None
    types: Mapping[str, str] = field(default_factory=dict)
    """The SQL type of each column whose type the user has given, under the card's name for it."""

    def relation(self, card: Card, table: str, keep: list[str], score_only: bool = False) -> Relation:
        """`table` with the card's columns, and those in `keep` as they are stored."""
        writer, columns = self.writer, self.columns
        for name in (columns.keys() | self.types.keys()) - card.needs.keys() - set(keep):
            raise OptionError(f"The card reads no column {name!r}. {suggestion(name, card.needs)}")
        card = card.score_only if score_only else card
        if self.db is None:
            return self._assumed(card, table)
        if self.types:
            raise OptionError("Give the columns' types or a database to look them up in, not both.")
        # Imported here, so that printing SQL with no database does not wait for Arrow and DuckDB.
        from scoresql.data.dataset import features_of
        from scoresql.data.opening import open_data

        with open_data(table, self.db) as dataset:
            if dataset.engine.writer.dialect == writer.dialect:
                return replace(dataset.relation(features_of(card), keep, columns), writer=writer)
            # Conversions are written for the database's own dialect, so it can lend only its names and types.
            found = dataset.relation({}, [*card.needs, *keep], columns)
            return replace(found, writer=writer, sql=writer.table(table), hides_nan=True)

    def _assumed(self, card: Card, table: str) -> Relation:
        writer = self.writer
        types = {name: column_type(name, type, writer) for name, type in self.types.items()}
        for name, need in card.needs.items():
            if name in types and types[name].kind not in _SUITED[need.type]:
                raise OptionError(
                    f"The card reads {name!r} as {need.type}, which SQL cannot do exactly with the "
                    f"type {types[name].name}. Convert it in a view, or pass --db (db=) to have it converted."
                )
        kinds = {name: type.kind for name, type in types.items()}
        places = {name: type.places for name, type in types.items() if type.places is not None}
        return Relation(writer, writer.table(table), self.columns, kinds=kinds, places=places)
