"""Finding the files that a path, a folder, a pattern or standard input stands for, and reading each kind."""

import atexit
import glob
import os
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa

from scoresql.codegen.writer import Sql, Writer, form, joined
from scoresql.data import workbooks
from scoresql.data.dataset import Dataset, Needs
from scoresql.data.delimited import Delimited, path_sql, text_file
from scoresql.data.engine import Engine
from scoresql.data.frames import open_frame, open_labelled
from scoresql.data.tables import Scan
from scoresql.errors import DataError, listing
from scoresql.support.atomic import PathLike

_COMPRESSIONS = {".gz": "gzip", ".gzip": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_JSON_FORMATS = {".jsonl": "newline_delimited", ".ndjson": "newline_delimited", ".json": "auto"}
# What pandas makes of the zero of IBM's floating point.
_TRANSPORT_ZERO = 16.0**-65


def open_files(engine: Engine, name: PathLike) -> Dataset:
    title = "standard input" if name == "-" else str(name)
    if "://" in title:
        raise DataError(
            "The data must be a local file or a table's name. A database's URL goes in --db (db=)."
        )
    try:
        paths = local_files(name) or _piped(name)
        titles = [title] if len(paths) == 1 else [str(path) for path in paths]
        if all(map(is_parquet, paths)):
            return _parquet(engine, paths, titles, title, Path(name).expanduser())
        paths = [_unpacked(engine, *each) for each in zip(paths, titles, strict=True)]
        return _open_kind(engine, paths, titles, title)
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error, pa.ArrowException) as error:
        cause = getattr(error, "strerror", None) or error
        raise DataError(f"Cannot read {title}: {cause}. Check the file.") from error


def local_files(name: PathLike) -> list[Path]:
    """The file itself, or those in a folder or matching a pattern, but for marks such as _SUCCESS."""
    path = Path(name).expanduser()
    if name == "-" or (path.exists() and not path.is_dir()):
        return [path] if name != "-" and path.is_file() else []
    if (path / "_delta_log").is_dir():
        raise DataError(f"{name} is a Delta table, whose files hold deleted rows too. Read it through Spark.")
    found = path.rglob("*") if path.is_dir() else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
    files = (each for each in found if each.is_file())
    shown = (each for each in files if not any(p[0] in "._" and p not in path.parts for p in each.parts))
    return sorted(shown, key=lambda each: (_padded(each), each))


def _padded(path: Path) -> list[str]:
    """So that part-2 comes before part-10."""
    return [re.sub("[0-9]+", lambda digits: digits[0].zfill(20), part) for part in path.parts]


def _piped(name: PathLike) -> list[Path]:
    path = Path(name).expanduser()
    if name != "-" and path.is_dir():
        raise DataError(f"The folder {name} holds no data files. Check the path.")
    if name != "-" and not path.is_fifo():
        raise DataError(f"There is no file {name}. Check the path; a table's name needs --db (db=).")
    if name == "-" and sys.stdin.isatty():
        raise DataError("Nothing was piped to standard input. Pipe the data in, or name its file.")
    return [_spooled(sys.stdin.buffer if name == "-" else (path, path.stat().st_ino))]


@cache
def _spooled(source: Any) -> Path:
    """A pipe can be read only once, and a command may read its data several times."""
    handle, name = tempfile.mkstemp(prefix="scoresql-")
    atexit.register(os.remove, name)
    opened = source[0].open("rb") if isinstance(source, tuple) else nullcontext(source)
    with opened as pipe, os.fdopen(handle, "wb") as file:
        shutil.copyfileobj(pipe, file)
    return Path(name)


def is_parquet(path: Path) -> bool:
    """By its first bytes, since its name may end in .parquet.gzip, or in nothing."""
    with path.open("rb") as file:
        return file.read(5) == b"PAR1\x15" or path.suffix.lower() in (".parquet", ".pq")


def parquet_scan(paths: Sequence[Path], writer: Writer, named: Path) -> Sql:
    """Folders such as year=2026 become columns if they lie below the path that was `named`."""
    partitioned = any("=" in part and part not in named.parts for part in paths[0].parent.parts)
    # Without can_have_nan, statistics that leave NaN out are taken for the whole truth.
    return form(
        "READ_PARQUET([{0}], can_have_nan = true, union_by_name = {1}, hive_partitioning = {2}, "
        "hive_types_autocast = false)",
        joined(path_sql(path, writer) for path in paths),
        Sql(str(len(paths) > 1)),
        Sql(str(partitioned)),
    )


@dataclass(frozen=True, eq=False)
class _Parts(Scan):
    """Parquet files, which DuckDB would stack by filling absent columns and widening floats."""

    types: Mapping[str, Mapping[str, pa.DataType]]
    """The columns of each part, in lower case."""

    def rows_sql(self, needs: Needs, stored: Iterable[str]) -> Sql:
        for name in stored:
            types = {part: each[name.lower()] for part, each in self.types.items() if name.lower() in each}
            # A column that no part has is a partition.
            for part in (part for part in self.types if types and part not in types):
                raise DataError(
                    f"{part} has no column {name!r}, but {min(types)} has. Add it, or read them apart."
                )
            narrow = [part for part, type in types.items() if type == pa.float32()]
            others = [part for part, type in types.items() if type not in (pa.float32(), pa.null())]
            if narrow and others:
                raise DataError(
                    f"Column {name!r} holds 32-bit floats in {narrow[0]} but {types[others[0]]} in "
                    f"{others[0]}, so stacking would change its values. Use one type, or read them apart."
                )
        return self.sql


def _parquet(engine: Engine, paths: list[Path], titles: list[str], title: str, named: Path) -> Dataset:
    scan = _scan(engine, title, parquet_scan(paths, engine.writer, named))
    if len(paths) == 1:
        return scan
    import pyarrow.parquet as pq

    types = ({column.name.lower(): column.type for column in pq.read_schema(path)} for path in paths)
    return _Parts(engine, title, scan.sql, dict(zip(titles, types, strict=True)))


def _scan(engine: Engine, title: str, sql: Sql) -> Scan:
    def explain(message: str) -> DataError | None:
        cause = " ".join(message.split("\n\n")[0].split())
        unreadable = any(word in cause for word in ("Parquet", "JSON", "Thrift", "Protocol", "magic bytes"))
        return DataError(f"Cannot read {title}: {cause}") if unreadable else None

    engine.explainers.append(explain)
    return Scan(engine, title, sql)


def _unpacked(engine: Engine, path: Path, title: str) -> Path:
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            members = [each for each in archive.infolist() if not each.is_dir()]
            members = [each for each in members if not Path(each.filename).name.startswith(".")]
            if len(members) != 1 or members[0].flag_bits & 1:
                names = listing(each.filename for each in members) or "nothing"
                raise DataError(f"{title} holds {names}, not one file without a password. Unzip it first.")
            try:
                return Path(archive.extract(members[0], engine.scratch("zip")))
            except NotImplementedError:
                raise DataError(
                    f"{title} is compressed by an unsupported method, such as Deflate64. Unzip it first."
                ) from None
    if path.suffix.lower() not in _COMPRESSIONS or is_parquet(path):
        return path
    plain = engine.scratch(path.stem)
    with pa.input_stream(path, _COMPRESSIONS[path.suffix.lower()]) as packed, plain.open("wb") as file:
        shutil.copyfileobj(packed, file)
    return plain


def _open_kind(engine: Engine, paths: list[Path], titles: list[str], title: str) -> Dataset:
    kinds = sorted({".parquet" if is_parquet(path) else path.suffix.lower() for path in paths})
    if len(kinds) > 1 or (len(paths) > 1 and kinds[0] in _READERS):
        raise DataError(
            f"{title} holds {len(paths)} files of type {listing(kinds)}, which cannot be read together. "
            "Name one of them, or give a pattern such as 'loans/*.parquet'."
        )
    if kinds[0] == ".parquet":
        return _parquet(engine, paths, titles, title, paths[0])
    if kinds[0] in _JSON_FORMATS:
        return _json(engine, paths, title, _JSON_FORMATS[kinds[0]])
    if kinds[0] in _READERS:
        try:
            return _READERS[kinds[0]](engine, paths[0], title)
        # These readers raise errors of many types for a damaged file.
        except Exception as error:
            remedy = "Only version 5 of the format can be read" if kinds[0] == ".xpt" else "Check the file"
            if isinstance(error, UnicodeError) or type(error) is LookupError:
                remedy = "Name its --encoding"
            raise DataError(f"Cannot read {title}: {str(error).rstrip('.')}. {remedy}.") from error
    read = workbooks.workbook_file if kinds[0] in workbooks.SUFFIXES else text_file
    files = list(zip(paths, titles, strict=True))
    # Spark writes an empty file for a part with no rows.
    files = [each for each in files if each[0].stat().st_size] or files
    return Delimited(engine, title, [read(engine, *each) for each in files])


def _json(engine: Engine, paths: list[Path], title: str, format: str) -> Dataset:
    """A key whose values have several types comes as JSON, and is then read as text."""
    writer = engine.writer
    # DuckDB would otherwise take text such as 01-02-03 for a date, and a wide object for one column.
    sql = form(
        "READ_JSON([{0}], format = {1}, records = true, sample_size = -1, maximum_depth = 2, "
        "map_inference_threshold = -1, field_appearance_threshold = 0, union_by_name = true, "
        "dateformat = 'iso', timestampformat = 'iso', hive_partitioning = false)",
        joined(path_sql(path, writer) for path in paths),
        writer.text(format),
    )
    scan = _scan(engine, title, sql)
    columns = [
        form("{0} ->> '$' AS {0}" if scan.type_of(name).name == "JSON" else "{0}", writer.quoted(name))
        for name in scan.names
    ]
    return Scan(engine, title, form("(SELECT {0} FROM {1})", joined(columns), sql))


def _sas(engine: Engine, path: Path, title: str) -> Dataset:
    import pandas as pd

    return open_frame(engine, pd.read_sas(path, encoding=engine.read.encoding or "infer"), title)


def _sas_transport(engine: Engine, path: Path, title: str) -> Dataset:
    import pandas as pd

    frame = pd.read_sas(path, encoding=engine.read.encoding or "utf-8")
    return open_frame(engine, frame.replace(_TRANSPORT_ZERO, 0.0), title)


def _stata(engine: Engine, path: Path, title: str) -> Dataset:
    import pandas as pd

    reader: Any = pd.read_stata(path, iterator=True, convert_categoricals=False)
    with reader:
        frame, sets = reader.read(), reader.value_labels()
        # pandas has no public name for the list that says which set of labels each column has.
        used = zip(frame.columns, reader._lbllist, strict=True)
    labels = {column: sets[name] for column, name in used if name in sets}
    # Stata has no missing text but the empty one.
    return open_labelled(engine, frame.replace({"": None}), title, labels)


def _feather(engine: Engine, path: Path, title: str) -> Dataset:
    return open_frame(engine, pa.ipc.open_file(path).read_all(), title)


_READERS: dict[str, Callable[[Engine, Path, str], Dataset]] = {
    ".sas7bdat": _sas,
    ".xpt": _sas_transport,
    ".dta": _stata,
    **dict.fromkeys([".feather", ".ftr", ".arrow", ".ipc"], _feather),
}
