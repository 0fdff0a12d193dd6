"""Exporting a card for people and for other tools."""

import io
import re
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

from scoresql.card import Card
from scoresql.card.arguments import check_plain, takes_card
from scoresql.errors import OutputError
from scoresql.exchange import pmml_document
from scoresql.exchange.pmml_writing import write_pmml
from scoresql.exchange.table_writing import SHEET, write_csv, write_excel
from scoresql.support.atomic import PathLike, check_kind, writing


def _is_workbook(content: bytes) -> bool:
    """Whether it has one sheet, and that is ours."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as book, book.open("xl/workbook.xml") as part:
            sheets = part.read(100_000)
    except (zipfile.BadZipFile, KeyError, zlib.error):
        return False
    return re.findall(rb'<sheet [^>]*?name="([^"]*)"', sheets) == [SHEET.encode()]


# For each ending: how to write the file, what it is called, and how to know an earlier one.
_FORMATS: dict[str, tuple[Callable[[Card, Path], None], str, Callable[[bytes], object]]] = {
    ".csv": (
        write_csv,
        "exported points table",
        re.compile(rb"(?:\xef\xbb\xbf)?feature,bin,points,.*kind\r?\n").match,
    ),
    ".xlsx": (write_excel, "exported points table", _is_workbook),
    **dict.fromkeys(
        pmml_document.SUFFIXES,
        (write_pmml, "exported PMML file", re.compile(b'<Application name="scoresql"').search),
    ),
}


@takes_card
def export_card(card: Card, path: PathLike, *, replace: bool = False) -> None:
    """Write the points table as .csv or .xlsx, or the card as .pmml. The name's ending chooses.

    A card with derived features, segments, rules, decisions or outputs is refused, since none can hold them.
    """
    if (suffix := Path(path).suffix.lower()) not in _FORMATS:
        raise OutputError(
            f"Cannot tell what kind of file {path} should be. End its name in .csv, .xlsx or .pmml."
        )
    write, kind, is_kind = _FORMATS[suffix]
    holder = "A PMML scorecard" if suffix in pmml_document.SUFFIXES else "A points table"
    check_plain(card, holder, "Print it with `scoresql show`, or deploy it with `scoresql sql`.")
    check_kind(path, replace, kind, is_kind)
    with writing(path, replace) as draft:
        write(card, draft)
