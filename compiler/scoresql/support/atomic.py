"""Writing a file so that a failure leaves the earlier one whole."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from scoresql.errors import OutputError

PathLike = str | os.PathLike[str]


def check_writable(path: PathLike, replace: bool) -> None:
    """Refuse a bad destination before any long work is done for it."""
    target = Path(path).expanduser()
    if target.exists() and not target.is_file():
        raise OutputError(f"{path} is a folder or a device. Name a file.")
    if target.exists() and not replace:
        raise OutputError(f"{path} already exists. Choose another name, or pass --replace (replace=True).")
    if not target.resolve().parent.is_dir():
        raise OutputError(f"Cannot write {path}: its folder does not exist. Create the folder first.")


def check_card_path(path: PathLike, replace: bool) -> None:
    """A card replaces only a JSON file, so a slip never costs the data, a spec or a database."""
    file = Path(path).expanduser()
    if file.suffix.lower() != ".json" and file.is_file() and file.stat().st_size:
        raise OutputError(f"{path} exists and is no card's file. Choose a name that ends in .json.")
    check_writable(path, replace)


@contextmanager
def writing(path: PathLike, replace: bool) -> Iterator[Path]:
    """Yield a draft beside `path`, and move it into place once the block succeeds."""
    check_writable(path, replace)
    target = Path(path).expanduser().resolve()
    draft = target.with_name(f".{secrets.token_hex(4)}.{target.name[-100:]}")
    try:
        draft.touch()
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        check_writable(path, replace)
        draft.replace(target)
    except OSError as error:
        raise OutputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: PathLike, text: str, replace: bool) -> None:
    with writing(path, replace) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")
