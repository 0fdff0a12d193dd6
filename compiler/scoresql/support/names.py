"""Users' names and text: finding a column in the same way in every source, and showing text safely."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from scoresql.errors import DataError, listing, suggestion

FORMULA_START = r"^(?:\t|\s*[-+=@])"
_NUMBER = r"[-+]?[0-9]+(?:\.[0-9]+)?(?:e[-+]?[0-9]+)?"


def folded(name: str) -> str:
    """One spelling for texts that differ only in case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).split()).casefold()


def as_names(names: str | Iterable[str] | None) -> list[str]:
    """Accept one name where a list is expected, and drop repeats."""
    return (
        [names] if isinstance(names, str) else list(dict.fromkeys(map(str, () if names is None else names)))
    )


def match_columns(wanted: Iterable[str], present: Sequence[str]) -> dict[str, str]:
    """Map each wanted name to its column: the exact name, or else the only one like it but for case."""
    alike: dict[str, list[str]] = {}
    for column in present:
        alike.setdefault(folded(column), []).append(column)
    found, absent = {}, []
    for name in wanted:
        candidates = alike.get(folded(name), [])
        candidates = [column for column in candidates if column == name] or candidates
        if len(candidates) > 1:
            raise DataError(f"Column {name!r} could be any of {listing(candidates)}. Rename all but one.")
        if candidates:
            found[name] = candidates[0]
        else:
            absent.append(name)
    if len(absent) > 1:
        raise DataError(
            f"The data has no columns {listing(absent)}. Add or rename them; it has {listing(present, 15)}."
        )
    if absent:
        spare = [column for column in present if column not in found.values()]
        hint = suggestion(absent[0], spare, "Its other columns are") if spare else ""
        raise DataError(
            f"The data has no column {absent[0]!r}. Add it, or rename the one that holds it. {hint}".strip()
        )
    return found


def distinct_names(names: Sequence[str]) -> list[str]:
    """The names, with its position added to any that a case-blind engine could take for another."""
    times = Counter(name.casefold() for name in names)
    return [f"{name} ({n})" if times[name.casefold()] > 1 else name for n, name in enumerate(names, 1)]


def printable(text: str) -> str:
    """Spell out control characters, so that users' text cannot steer a terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def without_formula(text: str) -> str:
    """A spreadsheet would run text that starts like a formula, and end the row at a carriage return."""
    formula = re.match(FORMULA_START, text) and not re.fullmatch(f"{_NUMBER}(?:, {_NUMBER})*", text)
    return "'" * bool(formula) + re.sub("\r(?!\n)", r"\\r", text)
