"""Exporting a card for people and for other tools."""

from pathlib import Path

from scoresql.card import Card
from scoresql.card.arguments import takes_card
from scoresql.errors import OutputError
from scoresql.exchange import pmml_document
from scoresql.exchange.pmml_writing import write_pmml
from scoresql.exchange.table_writing import write_csv, write_excel
from scoresql.support.atomic import PathLike, writing

_WRITERS = {".csv": write_csv, ".xlsx": write_excel} | dict.fromkeys(pmml_document.SUFFIXES, write_pmml)


@takes_card
def export_card(card: Card, path: PathLike, *, replace: bool = False) -> None:
    """Write the points table as .csv or .xlsx, or the card as .pmml. The name's ending chooses."""
    write = _WRITERS.get(Path(path).suffix.lower())
    if write is None:
        raise OutputError(
            f"Cannot tell what kind of file {path} should be. End its name in .csv, .xlsx or .pmml."
        )
    with writing(path, replace) as draft:
        write(card, draft)
