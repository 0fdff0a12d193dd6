"""Judging from all its cells whether a column of text holds numbers, flags, dates or categories."""

import re
from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scoresql.data.conversions import plain_numbers
from scoresql.data.dataset import FIRST_ROWS
from scoresql.support import cells
from scoresql.support.columns import Column, encoded
from scoresql.support.threads import each_of

Content = Literal["number", "boolean", "date", "time", "text"]

# Words in a column of numbers are strays, not categories, if they are this rare or the numbers this varied.
_STRAY_SHARE = 0.02
_VARIED_NUMBERS = 20
_DATE_SHARE = 0.9
_FEW_VALUES = 100
_NUMBER = "|".join([*cells.NUMBER_PATTERNS.values(), cells.INFINITY_PATTERN])
# An amount in a form that cannot be read, such as 0.51-, is no sign of categories.
_NEARLY_NUMBER = r"\D{0,4}[0-9][0-9.,' ]*[.,][0-9]+\D{0,4}"
_CODE = "0[0-9]+"
# A double would lose some of these digits.
_LONG_CODE = "[0-9]{16,}"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = (
    r"(?i)((19|20)\d\d[-/.](0?[1-9]|1[0-2])([-/.]\d\d?)?|\d\d?[-/.]\d\d?[-/.]\d{2,4}|\d\d?[-/](19|20)\d\d"
    rf"|(\d\d?[- /]?)?{_MONTH}[- /]?(\d\d?,? )?\d{{2,4}}|\d{{2,4}}[- ]{_MONTH}|(19|20)\d\d[- ]?[qwm]\d\d?"
    r"|q[1-4][- ]?(19|20)\d\d)([ t:]\d\d?:\d\d.*)?"
)
_TIME = r"(?i)([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?( ?[ap]m|z|[-+]\d\d(:\d\d)?)?"


class Verdict(NamedTuple):
    content: Content
    stray: str | None = None
    """A word in a column that otherwise holds numbers, and so is text until it is corrected."""
    categories: Column | None = None
    """A column of categories in dictionary form, so that the next task need not find them again."""


def classify(texts: Mapping[str, Column]) -> dict[str, Verdict]:
    rows = max(map(len, texts.values()), default=0)
    return dict(zip(texts, each_of(_verdict, list(texts.values()), rows), strict=True))


def _like(counts: pa.Array, pattern: str) -> pa.Array:
    values = counts.field("values")
    # Arrow compiles a pattern at every call, which takes longer than Python needs for a few values.
    if len(values) < _FEW_VALUES:
        return pa.array(
            [bool(re.fullmatch(pattern, text, re.ASCII)) for text in values.to_pylist()], pa.bool_()
        )
    return pc.match_substring_regex(values, f"^(?:{pattern})$")


def _rows(counts: pa.Array, pattern: str | None = None) -> int:
    chosen = counts.filter(_like(counts, pattern)) if pattern else counts
    return int(pc.sum(chosen.field("counts")).as_py() or 0)


def _is_plain(column: Column) -> bool:
    """Whether a cast reads every cell, and none looks like a code. Most columns of numbers are so."""
    # A cast that fails still reads every cell, so a few are tried first.
    if any(plain_numbers(column[:most]) is None for most in (10, FIRST_ROWS, None)):
        return False
    column = column.cast(pa.large_string())
    doubtful = column.filter(pc.or_(pc.starts_with(column, "0"), pc.greater(pc.binary_length(column), 15)))
    doubtful = doubtful.filter(pc.invert(pc.match_substring(doubtful, ".")))
    return not _rows(pc.value_counts(doubtful), f"{_CODE}|{_LONG_CODE}")


def _verdict(column: Column) -> Verdict:
    if not pa.types.is_dictionary(column.type) and _is_plain(column):
        return Verdict("number")
    texts = encoded(column)
    times = np.bincount(texts.indices.drop_null().to_numpy(), minlength=len(texts.dictionary))
    values = pc.utf8_trim(texts.dictionary, cells.SPACES).filter(times > 0)
    verdict = _verdict_of(pa.StructArray.from_arrays([values, times[times > 0]], ["values", "counts"]))
    return verdict._replace(categories=pa.chunked_array([texts])) if verdict.content == "text" else verdict


def _verdict_of(counts: pa.Array) -> Verdict:
    values = counts.field("values")
    counts = counts.filter(pc.invert(pc.is_in(pc.ascii_lower(values), pa.array(cells.MISSING_WORDS))))
    numeric = _like(counts, _NUMBER)
    numbers, words = counts.filter(numeric), counts.filter(pc.invert(numeric))
    if not len(words):
        return Verdict("text") if _are_codes(numbers) else _verdict_of_marks(numbers)
    if _rows(words, _DATE) > _DATE_SHARE * _rows(counts):
        return Verdict("date")
    if _rows(words, _TIME) > _DATE_SHARE * _rows(counts):
        return Verdict("time")
    if not len(numbers):
        return Verdict("boolean" if _rows(words, "(?i)true|false") == _rows(words) else "text")
    strays, rows = _rows(words), _rows(counts)
    true_words = len(words) - len(words.filter(_like(words, _NEARLY_NUMBER)))
    rare = strays <= max(1, _STRAY_SHARE * rows) and strays < rows / 4
    if not _rows(numbers, _CODE) and (rare or len(numbers) >= max(_VARIED_NUMBERS, 5 * true_words)):
        return Verdict("text", words[0]["values"].as_py())
    return Verdict("text")


def _verdict_of_marks(numbers: pa.Array) -> Verdict:
    """Cells such as 1,2 beside 1.5 are categories, or else strays among many amounts."""
    if not pc.any(pc.match_substring(numbers.field("values"), ",")).as_py():
        return Verdict("number")
    proofs = (
        numbers.filter(pc.invert(_like(numbers, f"{pattern}|{cells.INFINITY_PATTERN}")))
        for pattern in cells.NUMBER_PATTERNS.values()
    )
    if not len(rarer := min(proofs, key=len)):
        return Verdict("number")
    return Verdict("text", rarer[0]["values"].as_py() if len(numbers) >= _VARIED_NUMBERS else None)


def _are_codes(numbers: pa.Array) -> bool:
    """A few leading zeros among numbers of many widths are slips, not a sign of codes."""
    if _rows(numbers, _LONG_CODE):
        return True
    zeros, one_width = _rows(numbers, _CODE), len(pc.utf8_length(numbers.field("values")).unique()) == 1
    return bool(zeros) and (
        one_width or zeros > _STRAY_SHARE * _rows(numbers) or len(numbers) < _VARIED_NUMBERS
    )
