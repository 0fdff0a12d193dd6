"""Writing a file so that a failure leaves the earlier one whole."""

import os
import re
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from scoresql.errors import OutputError

PathLike = str | os.PathLike[str]
_MOST_BYTES_READ = 10_000_000


def check_writable(path: PathLike, replace: bool) -> None:
    """Refuse a bad destination before any long work is done for it."""
    target = Path(path).expanduser()
    if target.exists() and not target.is_file():
        raise OutputError(f"{path} is a folder or a device. Name a file.")
    if target.exists() and not replace:
        raise OutputError(f"{path} already exists. Choose another name, or pass --replace (replace=True).")
    if not target.resolve().parent.is_dir():
        raise OutputError(f"Cannot write {path}: its folder does not exist. Create the folder first.")


def check_kind(path: PathLike, replace: bool, kind: str, is_kind: Callable[[bytes], object]) -> None:
    """A file replaces only one of its own kind, so that a slip never costs an input or an unrelated file.

    The content decides, since a name can mislead or be a link.
    """
    file = Path(path).expanduser()
    with _reporting(path):
        check_writable(path, replace)
        if file.is_file():
            with file.open("rb") as earlier:
                content = earlier.read(_MOST_BYTES_READ)
            if content.strip() and not is_kind(content):
                raise OutputError(f"{path} exists and is no {kind}. Choose another name, or delete it first.")


def check_card_path(path: PathLike, replace: bool) -> None:
    check_kind(path, replace, "card's file", re.compile(rb'"format":\s*"scoresql-card"').search)


def check_spec_path(path: PathLike, replace: bool) -> None:
    check_kind(
        path, replace, "spec", re.compile(rb"(?m)^(?:\xef\xbb\xbf)?(?:target *= *[\"']|\[features\.)").search
    )


@contextmanager
def _reporting(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error


@contextmanager
def writing(path: PathLike, replace: bool) -> Iterator[Path]:
    """Yield a draft beside `path`, and move it into place once the block succeeds."""
    check_writable(path, replace)
    target = Path(path).expanduser().resolve()
    draft = target.with_name(f".{secrets.token_hex(4)}.{target.name[-100:]}")
    try:
        with _reporting(path):
            draft.touch()
            if target.exists():
                shutil.copymode(target, draft)
            yield draft
            check_writable(path, replace)
            draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: PathLike, text: str, replace: bool) -> None:
    with writing(path, replace) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")
