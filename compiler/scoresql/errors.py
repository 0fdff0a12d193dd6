"""Every error that scoresql raises on purpose. A message names the cause and the remedy."""

import difflib
import re
from collections.abc import Iterable, Mapping

# A path drops one of a URL's two slashes.
_PASSWORDS = re.compile(r"(:/{1,2}[^/:@\s]*:)\S*(?=@)|([?&]password=)[^&\s'\"]*")


def without_passwords(text: str) -> str:
    return _PASSWORDS.sub(lambda found: f"{found[1] or found[2]}***", text)


class ScoresqlError(Exception):
    """The root of all scoresql errors. A URL given in the wrong place is repeated without its password."""

    def __init__(self, message: str) -> None:
        super().__init__(without_passwords(message))


class CardError(ScoresqlError):
    """A card is damaged, too new, or lacks what the task needs."""


class DataError(ScoresqlError):
    """The data cannot be read, or does not suit the card or the task."""


class OptionError(ScoresqlError):
    """An argument or a spec setting is wrong."""


class DatabaseError(ScoresqlError):
    """A database cannot be reached, or refused a statement."""


class OutputError(ScoresqlError):
    """A result cannot be written where it was asked for."""


def listing(items: Iterable[object], most: int = 8) -> str:
    """Quote the first few items, and count the rest."""
    every = list(items)
    shown = [without_passwords(repr(item)) for item in every[:most]]
    rest = f" and {len(every) - most:,} more" if len(every) > most else ""
    return ", ".join(text if len(text) <= 60 else text[:57] + "..." for text in shown) + rest


def suggestion(name: str, known: Iterable[str], lead: str = "Choose from") -> str:
    """A sentence that offers the nearest known name, or lists them when none is near."""
    by_folded = {option.casefold(): option for option in known}
    near = difflib.get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.7)
    if near:
        return f"Did you mean {by_folded[near[0]]!r}?"
    return f"{lead} {listing(by_folded.values(), 15)}."


def needs(name: str, given: object, dependents: Mapping[str, object]) -> None:
    """Refuse an option that would be ignored without the option `name`."""
    for dependent, value in dependents.items():
        if given is None and value is not None and value is not False:
            raise OptionError(f"{dependent} goes with {name}. Add that, or leave {dependent} out.")
