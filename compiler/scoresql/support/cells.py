"""The grammar of cells: how people and programs write numbers, flags, categories and missing values.

Files, frames, tables, training and `score_one` all read text by these definitions. The patterns are in the
syntax that Python, Arrow, DuckDB and Postgres share.
"""

import re
import string
from collections.abc import Iterable
from functools import cache
from typing import Literal

Mark = Literal[".", ","]

MISSING_TEXTS = ("", "null", "\\n")
"""The normalised texts that are missing even among categories, where NA and None can be real values."""
MISSING_WORDS = (*MISSING_TEXTS, "na", "n/a", "#n/a", "none", "nan", "<na>", ".", "?", "-")
"""The normalised texts that are missing among numbers, flags and dates."""
FLAG_WORDS = dict.fromkeys(["true", "t", "yes", "y"], True) | dict.fromkeys(["false", "f", "no", "n"], False)
# The last two are how Trino writes a double.
FLAGS = FLAG_WORDS | {"1": True, "0": False, "1.0": True, "0.0": False, "1.0e0": True, "0e0": False}

NORMALISED_FROM, NORMALISED_TO = string.ascii_uppercase + "\u00a0", string.ascii_lowercase + " "
_NORMALISING = str.maketrans(NORMALISED_FROM, NORMALISED_TO)
_CODE = re.compile(r"(-?)0*([0-9]+)(?:\.0+)?")

SPACES = " \t\u00a0\u202f\u2009"
_UNITS = f"(?:[$€£¥₹₩₽₱₦₪₫₺฿₴%{SPACES}]|[A-Z]{{1,2}}[$]|EUR|USD|GBP|CHF|kr|zł|Kč)*"
_GROUPING = "' \u2019\u00a0\u202f\u2009"
SIGNS_FROM, SIGNS_TO = "(\u2212,", "--."
"""The characters of a bare number that must be replaced before it can be cast."""
INFINITY_PATTERN = "[-+]?[Ii][Nn][Ff](?:[Ii][Nn][Ii][Tt][Yy])?"


def _number_pattern(mark: str, group: str) -> str:
    """1234.5, 1,234.5 or, as in India, 1,23,456.5; with `mark` and `group` for the point and the comma."""
    group += _GROUPING
    threes = rf"[1-9][0-9]{{0,2}}(?:[{group}][0-9]{{3}})+"
    twos = rf"[1-9][0-9]?(?:[{group}][0-9]{{2}})+[{group}][0-9]{{3}}"
    digits = rf"(?:(?:[0-9]+|{threes}|{twos})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?"
    amount = f"{digits}{_UNITS}"
    return rf"{_UNITS}(?:(?:[-+{SIGNS_FROM[1]}]{_UNITS})?{amount}|[(]{_UNITS}{amount}[)]{_UNITS})"


NUMBER_PATTERNS: dict[Mark, str] = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}


def normalised(text: str) -> str:
    """Text without surrounding spaces, and with A to Z in lower case.

    Engines disagree on the case of other letters, so those are left to `other_spellings`.
    """
    return text.translate(_NORMALISING).strip(" ")


def other_spellings(text: str) -> list[str]:
    """The normalised texts that a category becomes in another letter case, or when stored as a number."""
    cases = (text.lower(), text.upper(), text.title(), text.strip().capitalize())
    spellings = list(map(normalised, cases))
    if code := _CODE.fullmatch(spellings[0]):
        spellings += [code[1] + code[2], f"{code[1]}{code[2]}.0"]
    return spellings


def is_missing(cell: str) -> bool:
    return cell.strip(SPACES).lower() in MISSING_WORDS


def are_flags(cells: Iterable[str]) -> bool:
    """Whether these are all flags or missing, and some are words such as Y or true."""
    texts = {normalised(cell) for cell in cells if not is_missing(cell)}
    return texts <= FLAGS.keys() and bool(texts & FLAG_WORDS.keys())


def ornament_pattern(mark: Mark) -> str:
    """What is no part of a number's value: its units, and the separators between its thousands."""
    return f"EUR|[^-0-9eE(\u2212{mark}]"


@cache
def _compiled(mark: Mark) -> tuple[re.Pattern[str], re.Pattern[str]]:
    return re.compile(NUMBER_PATTERNS[mark]), re.compile(ornament_pattern(mark))


def number(cell: str, mark: Mark) -> float | None:
    """The cell's value if it is a number with this decimal mark. The percent sign in 13.5% is dropped."""
    pattern, ornaments = _compiled(mark)
    if pattern.fullmatch(cell):
        return float(ornaments.sub("", cell).translate(str.maketrans(SIGNS_FROM, SIGNS_TO)))
    return float(bare) if re.fullmatch(INFINITY_PATTERN, bare := cell.strip(SPACES)) else None


def is_number(cell: str) -> bool:
    return number(cell, ".") is not None or number(cell, ",") is not None


def proven_marks(cells: Iterable[str]) -> set[Mark]:
    """The decimal marks that these cells prove. A column with words in it proves nothing."""
    marks: set[Mark] = set()
    for cell in cells:
        point, comma = number(cell, ".") is not None, number(cell, ",") is not None
        if point != comma:
            marks.add("." if point else ",")
        elif not point and not is_missing(cell):
            return set()
    return marks
