"""The grammar of cells: how people and programs write numbers, flags, categories and missing values.

Files, frames, tables, training and `score_one` all read text by these definitions. The patterns are in the
syntax that Python, Arrow, DuckDB and Postgres share.
"""

import math
import re
import string
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cache
from typing import Literal

Mark = Literal[".", ","]
Percent = Literal["number", "fraction"]

MISSING_TEXTS = ("", "null", "\\n")
"""The normalised texts that are missing even among categories, where NA and None can be real values."""
MISSING_WORDS = (*MISSING_TEXTS, "na", "n/a", "#n/a", "none", "nan", "<na>", ".", "?", "-")
"""The normalised texts that are missing among numbers, flags and dates."""
FLAG_WORDS = dict.fromkeys(["true", "t", "yes", "y"], True) | dict.fromkeys(["false", "f", "no", "n"], False)
# How a whole number ends as an integer, as a float, and as a decimal with two places.
_WHOLE_ENDS = ("", ".0", ".00")
FLAGS = FLAG_WORDS | {f"{flag:d}{end}": flag for end in _WHOLE_ENDS for flag in (True, False)}
# How Trino writes a double.
FLAGS |= {"1.0e0": True, "0e0": False}

NORMALISED_FROM, NORMALISED_TO = string.ascii_uppercase + "\u00a0", string.ascii_lowercase + " "
_NORMALISING = str.maketrans(NORMALISED_FROM, NORMALISED_TO)
_CODE = re.compile(r"(-?)0*([0-9]+)(?:\.0+)?")

_INNER_SPACES = " \u00a0\u202f\u2009"
SPACES = f"\t\r\n{_INNER_SPACES}"
_UNITS = f"(?:[$€£¥₹₩₽₱₦₪₫₺฿₴%{_INNER_SPACES}]|[A-Z]{{1,2}}[$]|EUR|USD|GBP|CHF|kr|zł|Kč)*"
_GROUPING = f"'\u2019{_INNER_SPACES}"
SIGNS_FROM, SIGNS_TO = "(\u2212,", "--."
"""The characters of a bare number that must be replaced before it can be cast."""
_SIGNS = str.maketrans(SIGNS_FROM, SIGNS_TO)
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
    """The normalised texts that a category becomes in another case or Unicode form, or as a number."""
    cases = (text.lower(), text.upper(), text.title(), text.strip().capitalize())
    # An accented letter is one character on most systems, but two on some.
    forms = [unicodedata.normalize(form, case) for case in cases for form in ("NFC", "NFD")]
    spellings = list(dict.fromkeys(map(normalised, dict.fromkeys(forms))))
    if code := _CODE.fullmatch(spellings[0]):
        spellings += [code[1] + code[2] + end for end in _WHOLE_ENDS]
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


def number(cell: str, mark: Mark, fraction: bool = False) -> float | None:
    """The cell's value if it is a number with this decimal mark. 13.5% is 13.5, or as a `fraction` 0.135."""
    (pattern, ornaments), cell = _compiled(mark), cell.strip(SPACES)
    if not pattern.fullmatch(cell):
        return float(cell) if re.fullmatch(INFINITY_PATTERN, cell) else None
    bare = ornaments.sub("", cell).translate(_SIGNS)
    # Dividing by 100 could miss the nearest double, and so a cut.
    return float(Decimal(bare).scaleb(-2) if fraction and "%" in cell else bare)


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


@dataclass(frozen=True)
class NumberFormat:
    """How one column writes its numbers."""

    mark: Mark | None = None
    """None if nothing shows it. A cell that depends on it is then refused."""
    points_may_group: bool = False
    """Whether, with no known mark, 1.234 could be over a thousand."""
    percent: Percent | None = "number"
    """None if a percentage could be meant either way, and so is refused."""
    flags: bool = False
    """Whether yes and no stand for 1 and 0."""

    def proven_by(self, cells: Iterable[str]) -> "NumberFormat":
        """With the decimal mark that these cells of the column prove, unless one has been stated."""
        marks = set() if self.mark else proven_marks(cells)
        return replace(self, mark=marks.pop()) if len(marks) == 1 else self

    def is_unclear(self, cell: str) -> bool:
        if self.mark is None and ("," in cell or ("." in cell and self.points_may_group)):
            return number(cell, ",") is not None or ("," in cell and is_number(cell))
        return False

    def read(self, cell: str) -> float:
        """NaN for a missing value. A ValueError holds the end of a sentence that starts with the cell."""
        if self.is_unclear(cell):
            raise ValueError("whose decimal mark is unclear. Say which it is: --decimal . or --decimal ,")
        value = number(cell, self.mark or ".", self.percent == "fraction")
        if value is not None and self.percent is None and "%" in cell:
            raise ValueError(
                "a percentage, and the card does not show whether it expects 13.5% as 13.5 or as 0.135. "
                "Say which it is: --percent number or --percent fraction."
            )
        if value is not None or is_missing(cell):
            return math.nan if value is None else value
        if self.flags and (word := cell.strip(SPACES).lower()) in FLAG_WORDS:
            return float(FLAG_WORDS[word])
        raise ValueError("where a number is expected. Correct the value, or empty it if it is missing.")
