"""Every error that scoresql raises on purpose. A message names the cause and the remedy."""

import difflib
import re
import sys
from collections.abc import Iterable, Mapping

_SECRET_KEY = (
    r"[\w.-]{0,40}(?:password|passwd|passcode|passphrase|pwd|token|secret|signature|"
    r"(?:api|access|account|private)[_-]?key)"
)
_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|\{(?:\}\}|[^}])*\}"""
# In each pattern, the first group is what comes before the secret.
_SECRETS = [
    # A path drops one of a URL's two slashes. A password may hold spaces, but a port is no password.
    r"(:/{1,2}[^/:\s]*:)(?:\S*|(?![0-9]+\b)[^@\n]*)(?=@)",
    r"((?<![\w/:.-])[\w.-]+:)[^\s/@]+(?=@[\w.-]+[:/])",
    r"(https?:/{1,2})[^/:@\s]+(?=@)",
    # In ODBC and JDBC strings, only a semicolon ends a value.
    rf"(; ?{_SECRET_KEY} *= *)(?:{_QUOTED}|[^;\n]+?(?=;|\. |\.?$))",
    rf"((?<![\w./-]){_SECRET_KEY} *= *)(?:{_QUOTED}|(?!\))\S+)",
    rf"""(['"]{_SECRET_KEY}['"]: *)(?:{_QUOTED})""",
]


def without_passwords(text: str) -> str:
    """With *** for the passwords and tokens of URLs and connection strings."""
    for pattern in _SECRETS:
        text = re.sub(pattern, r"\1***", text, flags=re.IGNORECASE)
    return text


def _mask(error: BaseException) -> None:
    def masked(part: object) -> object:
        return without_passwords(part) if isinstance(part, str) else part

    error.args = tuple(map(masked, error.args))
    for name in ("strerror", "filename", "filename2", *vars(error)):
        if isinstance(part := getattr(error, name, None), str):
            setattr(error, name, masked(part))


class ScoresqlError(Exception):
    """The root of all scoresql errors. Neither it nor an error that led to it shows a password."""

    def __init__(self, message: str) -> None:
        super().__init__(without_passwords(message))
        # A traceback also prints the errors that are being handled, which may repeat a path or a URL.
        chain = [sys.exception()]
        for error in chain:
            if error is not None:
                _mask(error)
                chain += [each for each in (error.__cause__, error.__context__) if each not in chain]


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


def rows_text(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"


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
