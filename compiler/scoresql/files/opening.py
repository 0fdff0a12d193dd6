"""Opening a data file: Parquet, Excel, or text with any common delimiter."""

import codecs
import csv
import io
import re
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import pyarrow as pa

from scoresql.data.options import ReadOptions
from scoresql.errors import DataError, OptionError
from scoresql.files import workbooks
from scoresql.files.embedded import EmbeddedSource
from scoresql.files.layout import find_layout
from scoresql.files.scans import MAX_LINE_BYTES, PARQUET_SUFFIXES, parquet_scan
from scoresql.files.text import TextSource, not_utf8, too_long
from scoresql.support.atomic import PathLike
from scoresql.warehouse.duck import embedded

_HEAD_CHARACTERS = 500_000
# Files that people edit by hand fit in this. In a longer one, a later untidy line is an error that names it.
_CHECKED_CHARACTERS = 20_000_000


def open_file(name: PathLike, read: ReadOptions, stack: ExitStack) -> EmbeddedSource:
    path, title = Path(name).expanduser(), str(name)
    if "://" in title:
        raise DataError(
            "The data must be a local file or a table's name. A database's URL goes in --db (db=)."
        )
    if not path.is_file():
        raise DataError(f"There is no file {title}. Check the path; a table's name needs --db (db=).")
    database = stack.enter_context(embedded())
    if path.suffix.lower() in PARQUET_SUFFIXES:
        return EmbeddedSource(database, parquet_scan(path), title, read)

    def scratch() -> Path:
        return Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="scoresql-"))) / "plain.csv"

    # Python's own limit would refuse a long cell in the first rows that DuckDB takes in any other.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    sheet = None
    try:
        if path.suffix.lower() in workbooks.SUFFIXES:
            sheet = workbooks.Sheet(path, read)
            path = _written(sheet.rows(), ",", scratch())
            read = replace(read, encoding=None)
        with _text(path, read) as text:
            head = text.read(_HEAD_CHARACTERS) + text.readline(_HEAD_CHARACTERS)
            untidy = _is_untidy(head + text.read(_CHECKED_CHARACTERS) + text.readline(_HEAD_CHARACTERS))
        if _ends_in_a_vast_line(path):
            raise too_long(title)
        if "\0" in head:
            raise UnicodeError
        layout = find_layout(head, title)
        if read.encoding or untidy or layout.quoted:
            with _text(path, read) as text:
                rows = csv.reader(islice(text, layout.body, None), delimiter=layout.delimiter, strict=True)
                top = [*[[]] * (layout.body - 1), layout.header]
                path = _written(chain(top, rows), layout.delimiter, scratch())
            layout = replace(layout, skip=layout.body - 1)
    except UnicodeError:
        if not read.encoding:
            raise not_utf8(title) from None
        raise DataError(f"{title} is not {read.encoding} text. Name another encoding.") from None
    except LookupError:
        raise OptionError(f"There is no encoding {read.encoding!r}. Try cp1252, gbk or utf-16.") from None
    except csv.Error as error:
        raise DataError(f"Cannot read {title} as CSV: {error}. Look for a misplaced quote.") from error
    except OSError as error:
        raise DataError(f"Cannot read {title}: {error.strerror or error}. Check the file.") from error
    return TextSource(database, path, title, layout, read, sheet)


def _ends_in_a_vast_line(path: Path) -> bool:
    """DuckDB refuses such a line anywhere else, but drops a last one without a word."""
    with _bytes(path) as stream:
        if stream.seekable():
            stream.seek(max(stream.size() - MAX_LINE_BYTES, 0))
        blocks = iter(lambda: stream.read(MAX_LINE_BYTES), b"")
        return any(
            len(block) == MAX_LINE_BYTES and not re.search(b"[\r\n]..", block, re.DOTALL) for block in blocks
        )


def _bytes(path: Path) -> pa.NativeFile:
    return pa.input_stream(path, "gzip" if path.suffix.lower() == ".gz" else None)


def _is_untidy(text: str) -> bool:
    """DuckDB reads only one kind of line end, and no line of bare spaces."""
    mixed = "\r" in text and "\n" in text and not text.count("\r") == text.count("\n") == text.count("\r\n")
    return mixed or bool(re.search(r"\n +(\r?\n|\Z)", text))


def _text(path: Path, read: ReadOptions) -> TextIO:
    utf8 = codecs.lookup(read.encoding or "utf-8").name == "utf-8"
    return io.TextIOWrapper(_bytes(path), "utf-8-sig" if utf8 else read.encoding, newline="")


def _written(rows: Iterable[Sequence[object]], delimiter: str, path: Path) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        # A line of spaces stays, as an empty one, so that messages count lines rightly.
        csv.writer(file, delimiter=delimiter).writerows(
            () if len(row) == 1 and str(row[0]).isspace() else row for row in rows
        )
    return path
