"""Opening a saved card."""

import json
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from scoresql.card.base import first_problem
from scoresql.card.layout import FORMAT, VERSION
from scoresql.card.model import Card
from scoresql.errors import CardError
from scoresql.support.atomic import PathLike

MAX_BYTES = 50_000_000
MAX_PARTS = 2_000_000
_REMEDY = "Restore it from a copy, or train it again."


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(content := dict(pairs)) != len(pairs):
        raise ValueError("a key appears twice in one object")
    return content


def load(path: PathLike) -> Card:
    """Read and validate a card file."""
    try:
        with Path(path).expanduser().open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise CardError(f"Cannot open the card {path}: {error.strerror}. Check the path.") from error
    if len(raw) > MAX_BYTES:
        raise CardError(f"{path} is over {MAX_BYTES // 10**6} MB, too large for a card. Check the path.")
    # Small objects take forty times their size in memory.
    if raw.count(b"{") + raw.count(b"[") > MAX_PARTS:
        raise CardError(
            f"{path} has over {MAX_PARTS:,} objects and lists, too many for a card. Check the path."
        )
    try:
        content = json.loads(raw, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise CardError(
            f"{path} is damaged, or is no card: its JSON is not valid ({error}). {_REMEDY}"
        ) from None
    if not isinstance(content, dict) or content.pop("format", None) != FORMAT:
        raise CardError(f"{path} is not a scoresql card. Name a file written by `scoresql train`.")

    version, fingerprint = content.pop("version", None), content.pop("fingerprint", None)
    if type(version) is not int or version < 1:
        raise CardError(f"The card {path} is damaged: it has no valid format version. {_REMEDY}")
    if version > VERSION:
        raise CardError(
            f"The card {path} has format version {version}, newer than this release reads ({VERSION}). "
            "Upgrade scoresql."
        )
    try:
        card = Card.model_validate(content)
    except ValidationError as error:
        raise CardError(f"The card {path} is damaged: {first_problem(error)}. {_REMEDY}") from None
    if fingerprint != card.fingerprint:
        raise CardError(
            f"The card {path} was edited or damaged: its content no longer matches its fingerprint. "
            f'Restore it from a copy or, if the edit is meant, set "fingerprint" to "{card.fingerprint}".'
        )
    return card
