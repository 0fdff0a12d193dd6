"""A bin's label in a points table: reading the ways in which people and tools write one, and writing ours."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, get_args

from scoresql.support import cells
from scoresql.support.cells import Mark, Percent
from scoresql.support.names import printable


class Unclear(ValueError):
    """A cell cannot be read. The message completes a sentence whose subject is its row."""


class Span(NamedTuple):
    """A range as written. Whether it holds an end is None where the label does not say, as in 25-35."""

    lower: str
    upper: str
    holds_lower: bool | None
    holds_upper: bool | None


class Word(NamedTuple):
    text: str
    quoted: bool = False


@dataclass
class Label:
    span: Span | None = None
    words: list[Word] = field(default_factory=list)
    missing: bool = False
    rest: bool = False
    other: bool = False
    """Whether it is the other bin of a card that was exported."""
    special: bool = False
    """Whether the label calls its words special codes."""
    array: bool = False
    """Whether it is a printed array, as optbinning writes categories."""
    joined: Word | None = None
    """Its two words as one, if they could be a number with a decimal comma, such as 2,5."""


SCALE_LABEL = "{} points at odds of {} to 1 and PDO {}"
NO_SCORE = "no score"
PERCENT_TYPES: dict[Percent, str] = {"number": "percent", "fraction": "fraction"}
"""The type of a number whose cuts take 13.5% as 13.5."""
_LONGEST_RANGE = 200
_MISSING = r"missing(?: values?)?|null|\(blank\)"
_REST = r"else|otherwise|unseen|\*|(?:all|any) others?(?: values?)?|(?:anything|everything) else"
_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_ESCAPE = re.compile(r"""\\(?:[\\'"nrt]|x[0-9a-f]{2}|u[0-9a-f]{4}|U00(?:0[0-9a-f]|10)[0-9a-f]{4})""")
_ARRAY = re.compile(r"(?:<\w+>\s*)?\[(.*?)\](?:\s*(?:Length: [0-9]+, dtype: |Categories \().*)?", re.DOTALL)

_INFINITE = r"[-+]?(?:inf(?:inity)?|∞)|low(?:est)?|high(?:est)?"
_END = (
    rf"({_INFINITE}|[-+]?[$€£¥]?[-+]?[.,]?[0-9]+(?:[.,'][0-9]+| [0-9]{{3}}\b)*(?:e[-+]?[0-9]+)?(?: ?[%€])?)"
)
_BELOW = r"(<=?|under|below|less than|up to|at most)"
_ABOVE = r"(>=?|over|above|more than|greater than|from|at least)"
# Such as <20 years and 20k-40k.
_NEARLY_RANGE = re.compile(r"(?:[<>≤≥]=?|[\[(]) ?[-+]?[$€£]?(?:[0-9]|inf)|[$€£]?[0-9.]+[kKmM] ?(?:-|to|\+)")
_DATE = re.compile(
    "[0-9]{4}-[0-9]{2}-[0-9]{2}(?: 00:00:00)?|[0-9]{1,2}-(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
)
_INCLUSIVE = ("<=", ">=", "up to", "at most", "from", "at least")
_SYMBOLS = str.maketrans(
    {"≤": "<=", "≥": ">=", "\u2212": "-", "–": "-", "—": "-", "，": ",", "（": "(", "）": ")"}
)


def read_number(text: str, mark: Mark | None) -> float:
    """`mark` settles numbers such as 1,234, which can be read in two ways."""
    readings = {
        each: number
        for each in get_args(Mark)
        if len(text) < _LONGEST_RANGE and (number := cells.number(text, each)) is not None
    }
    if not readings or not all(map(math.isfinite, readings.values())):
        raise Unclear(f"has {text[:60]!r} where a number is expected. Correct it.")
    if len(set(readings.values())) == 1:
        return next(iter(readings.values()))
    if mark is None:
        raise Unclear(
            f"has {text!r}, whose decimal mark is unclear. Say which it is: --decimal . or --decimal ,"
        )
    return readings[mark]


def read_end(text: str, mark: Mark | None) -> float:
    if re.fullmatch(_INFINITE, text):
        return -math.inf if text.startswith(("-", "low")) else math.inf
    return read_number(text, mark)


def is_number(word: Word) -> bool:
    """01 is a code, and so is anything in quotes."""
    plain = not word.quoted and len(word.text) < _LONGEST_RANGE and not re.match("0[0-9]", word.text)
    return plain and cells.is_number(word.text)


def decimal_mark(texts: Iterable[str]) -> Mark | None:
    """The one mark that these numbers prove, if there is one."""
    marks = cells.proven_marks(text for text in texts if is_number(Word(text)))
    return marks.pop() if len(marks) == 1 else None


def _interval(text: str) -> Span | None:
    if match := re.fullmatch(r"([\[(\]]) ?(.+?) ?([\])\[])", text):
        for separator in (" ?; ?", " ?, ", " ?,", r" ?(?:\.\.|~) ?", " (?:-|to) "):
            ends = re.split(separator, match[2])
            if len(ends) == 2 and all(re.fullmatch(_END, end) for end in ends):
                return Span(ends[0], ends[1], match[1] == "[", match[3] == "]")
    return None


def _comparison(text: str, feature: str) -> Span | None:
    # A name goes into the patterns only where it is used, since each new pattern is slow to compile.
    named = re.escape(feature.lower()) if feature.lower() in text else "x"
    subject = rf"(?:x|value|\.\.\.|{named})"
    below, above = rf"(?:{subject} ?)?{_BELOW} ?{_END}", rf"(?:{subject} ?)?{_ABOVE} ?{_END}"
    if match := re.fullmatch(below, text):
        return Span("-inf", match[2], False, match[1] in _INCLUSIVE)
    if match := re.fullmatch(above, text):
        return Span(match[2], "inf", match[1] in _INCLUSIVE, False)
    if match := re.fullmatch(rf"{above} ?(?:and|&|,|;|to|-)? ?{below}", text):
        return Span(match[2], match[4], match[1] in _INCLUSIVE, match[3] in _INCLUSIVE)
    if match := re.fullmatch(rf"{_END} ?(<=?) ?{subject}(?: ?(<=?) ?{_END})?", text):
        return Span(match[1], match[4] or "inf", match[2] == "<=", match[3] == "<=")
    if match := re.fullmatch(rf"{_END} ?(?:\+|(?:and|or) (?:over|above|more|up|higher|older))", text):
        return Span(match[1], "inf", True, False)
    if match := re.fullmatch(rf"{_END} (?:and|or) (?:under|below|less|lower|fewer|younger)", text):
        return Span("-inf", match[1], False, True)
    if match := re.fullmatch(rf"(>=?)? ?{_END} ?(<)? ?(?:-|to|~|\.\.) ?(<=?)? ?{_END}", text):
        holds_lower = match[1] == ">=" if match[1] or match[3] else True if match[4] == "<" else None
        holds_upper = match[4] == "<=" if match[4] else True if holds_lower is False else None
        return Span(match[2], match[5], holds_lower, holds_upper)
    return None


def _span(text: str, feature: str, brackets_only: bool) -> Span | None:
    if len(text) > _LONGEST_RANGE or is_number(Word(text)):
        return None
    text = " ".join(text.translate(_SYMBOLS).lower().split()).replace("=<", "<=").replace("=>", ">=")
    return _interval(text) or (None if brackets_only else _comparison(text, feature))


def unquoted(text: str) -> Word:
    if not re.fullmatch(_QUOTED, text, re.DOTALL):
        return Word(text)
    return Word(_ESCAPE.sub(lambda escape: escape[0].encode().decode("unicode_escape"), text[1:-1]), True)


def _words(text: str, separators: str) -> list[Word]:
    """Split at any of `separators`. A quote counts only around a whole word, so it's needs none."""
    word = rf"\s{{0,20}}({_QUOTED})(?=\s*(?:[{separators}]|$))|([^{separators}]+)"
    parts = (match[0].strip() for match in re.finditer(word, text, re.DOTALL))
    return [unquoted(part) for part in parts if part]


def _array(text: str) -> Label | None:
    if not (match := _ARRAY.fullmatch(text)):
        return None
    words = _words(re.sub(rf"np\.\w+\(({_QUOTED}|[^()]*)\)", r"\1", match[1]), r",\s")
    if match[0] != f"[{match[1]}]" and match[1].strip().startswith("'"):
        # pandas, unlike NumPy, leaves a quote within a category as it is.
        words = [Word(each, True) for each in re.split(r"',\s+'", match[1].strip()[1:-1])]
    if Word("...") in words or re.search(r"',\s+\.\.\.,?\s+'", match[1]):
        raise Unclear("has a list that was cut short when it was printed. Write it out in full.")
    if not all(word.quoted or is_number(word) or word.text in ("True", "False") for word in words):
        return None
    return Label(words=words, array=True) if words else None


def _listed(text: str) -> list[Word]:
    bare = re.sub(rf"(?<![^,;|\s])(?:{_QUOTED})(?=\s*(?:[,;|\n]|$))", "", text, flags=re.DOTALL)
    if re.fullmatch(r"-?[0-9]{1,3}(?:,[0-9]{3})+", text):
        raise Unclear("could be one number or several. Leave out the comma, or put a space after it.")
    # Commas come last, since a category may have one of its own.
    return _words(text, next((each for each in "|;" if each in bare), ",") + "\n")


def read_label(text: str, feature: str, scorecardpy: bool = False) -> Label:
    """In scorecardpy's tables only %,% parts two categories, and only brackets make a range."""
    if scorecardpy:
        parts = [part for part in text.split("%,%") if part != "missing"]
        span = _span(parts[0], feature, True) if len(parts) == 1 else None
        return Label(span, [] if span else list(map(Word, parts)), "missing" in text.split("%,%"))
    text = text.strip()
    if re.fullmatch(f"(?:{_REST})(?: or missing)?|missing \\(unseen\\)", text, re.IGNORECASE):
        return Label(rest=True)
    if len(text) <= _LONGEST_RANGE:
        also = r"(?: ?[,;|&+/] ?| (?:or|and) )"
        alone = re.sub(f"{also}(?:{_MISSING})$|^(?:{_MISSING}){also}", "", text, count=1, flags=re.IGNORECASE)
        if span := _span(alone, feature, False):
            return Label(span, missing=alone != text)
    if array := _array(text):
        return array
    prefix = re.match(r"special(?: (?:code|value)s?)?(?:: *|$)", text, re.IGNORECASE)
    words = _listed(text := text[prefix.end() if prefix else 0 :])
    joined = Word(text) if re.fullmatch("-?[0-9]+,[0-9]+", text) else None
    kept = [word for word in words if word.quoted or not re.fullmatch(_MISSING, word.text, re.IGNORECASE)]
    return Label(None, kept, len(kept) < len(words), special=bool(prefix), joined=joined)


def looks_like_range(word: Word) -> bool:
    return not word.quoted and bool(_NEARLY_RANGE.match(word.text))


def looks_like_date(word: Word) -> bool:
    return not word.quoted and bool(_DATE.fullmatch(word.text))


def quoted(text: str) -> str:
    """Text that reads back as itself, and that no spreadsheet takes for a formula, a number or a date."""
    plain = re.fullmatch(r"[^\W\d_][\w ./&()-]*(?<! )", text) and not re.search(r"\d", text.partition(" ")[2])
    converted = re.fullmatch("true|false|.*-[0-9]+", text, re.IGNORECASE)
    if plain and not converted and read_label(text, "x") == Label(words=[Word(text)]):
        return text
    return '"' + printable(text.replace("\\", "\\\\").replace('"', '\\"')) + '"'
