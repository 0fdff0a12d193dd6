"""The table that printed SQL reads. Its columns' names and types are assumed, unless a database is given."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from scoresql.card import Card
from scoresql.codegen.relation import Relation
from scoresql.codegen.writer import Writer
from scoresql.data.options import Db
from scoresql.errors import OptionError, suggestion


@dataclass(frozen=True)
class Printing:
    writer: Writer
    columns: Mapping[str, str]
    """The column that holds each feature, where it has another name."""
    db: Db | None

    def relation(self, card: Card, table: str, keep: list[str]) -> Relation:
        """`table` with the card's columns, and those in `keep` as they are stored."""
        writer, columns = self.writer, self.columns
        for name in columns.keys() - card.feature_names - set(keep):
            raise OptionError(f"The card has no feature {name!r}. {suggestion(name, card.feature_names)}")
        if self.db is None:
            return Relation(writer, writer.table(table), columns)
        # Imported here, so that printing SQL with no database does not wait for Arrow and DuckDB.
        from scoresql.data.dataset import features_of
        from scoresql.data.opening import open_data

        with open_data(table, self.db) as dataset:
            if dataset.engine.writer.dialect == writer.dialect:
                return replace(dataset.relation(features_of(card), keep, columns), writer=writer)
            # Conversions are written for the database's own dialect, so it can lend only its names and types.
            found = dataset.relation({}, [*card.feature_names, *keep], columns)
            return replace(found, writer=writer, sql=writer.table(table))
