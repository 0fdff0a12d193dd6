"""Recognising columns that must not become features unasked, and values that look like codes."""

import re

import numpy as np
import pyarrow.compute as pc

from scoresql.card.base import number_text
from scoresql.support.columns import Floats
from scoresql.support.metrics import separation
from scoresql.training.profile import Numbers, Texts

_ID_WORDS = {"id", "uuid", "guid", "key", "ssn", "iban", "ref", "index", "unnamed", "no", "nr", "number"}
_ID_STARTS = {"id", "uuid", "guid", "unnamed"}
_TIME_WORDS = {
    "date",
    "dt",
    "dob",
    "timestamp",
    "datetime",
    "ts",
    "at",
    "on",
    "epoch",
    "vintage",
    "year",
    "yr",
}
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = (
    r"(?i)^\s*((19|20)\d\d[-/.](0?[1-9]|1[0-2])([-/.]\d\d?)?|\d\d?[-/.]\d\d?[-/.]\d{2,4}|\d\d?[-/](19|20)\d\d"
    rf"|(\d\d?[- /]?)?{_MONTH}[- /]?(\d\d?,? )?\d{{2,4}}|\d{{2,4}}[- ]{_MONTH}|(19|20)\d\d[- ]?[qwm]\d\d?"
    r"|q[1-4][- ]?(19|20)\d\d|(19|20)\d\d(0[1-9]|1[0-2])([0-3]\d)?)([ t]\d\d?:\d\d.*)?\s*$"
)
_NUMBER = r"^\s*[-+]?[$€£]?\s?(\d[\d,]*\.?\d*|\.\d+)([eE][-+]?\d+)?\s?%?\s*$"
_CODE = re.compile(r"-?9+[6-9]|-[1-9]|-?9[6-9]|365243")
_MANY_VALUES = 20

IDENTIFIER, DATE, FREE_TEXT = "it looks like an identifier", "it looks like a date", "it looks like free text"
LEAK, NUMBERS = "it all but gives the target away", "it holds numbers"


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)] or [""]


def _named_as_id(name: str, distinct: int, rows: int) -> bool:
    words = _words(name)
    named = words[0] in _ID_STARTS or words[-1] in _ID_WORDS
    # An "account number" identifies, but a "phone number count" or a "price index" repeats.
    needed = 0.05 if {words[0], words[-1]} & _ID_STARTS else 0.9
    return named and distinct >= needed * rows and (distinct > 50 or distinct == rows)


def unfit_numbers(name: str, profile: Numbers) -> str | None:
    """Why a numeric column is no predictor, if it is not."""
    values = profile.values[np.isfinite(profile.values)]
    if len(values) < 2:
        return None
    if profile.whole and _named_as_id(name, len(values), profile.rows):
        return IDENTIFIER
    if _are_dates(values, profile.whole, bool(_TIME_WORDS & set(_words(name)))):
        return DATE
    if profile.whole and len(values) == profile.rows >= _MANY_VALUES:
        # Measurements this close together would have repeated, and none is this long.
        crowded = len(values) / np.median(np.diff(values)) >= 40
        if crowded or values[0] >= 1e8:
            return IDENTIFIER
    return None


def _are_dates(values: Floats, whole: bool, named: bool) -> bool:
    def within(lowest: float, highest: float) -> bool:
        return bool(lowest <= values[0] and values[-1] <= highest)

    if whole and (within(190001, 210012) or within(19000101, 21001231)):
        months = (values if values[0] < 1e6 else values // 100) % 100
        return bool(((months >= 1) & (months <= 12)).all())
    # Years, a spreadsheet's day numbers, and Unix time in seconds or finer.
    return named and (within(1900, 2100) or within(25_000, 55_000) or within(3e8, 5e18))


def _share(profile: Texts, pattern: str) -> Floats:
    """For each value, its share of the filled rows if it matches, or else 0."""
    filled = profile.counts * pc.match_substring_regex(profile.values, r"\S").to_numpy(False)
    shares: Floats = pc.match_substring_regex(profile.values, pattern).to_numpy(False) * filled
    return shares / (filled.sum() or 1)


def unfit_text(name: str, profile: Texts) -> str | None:
    """Why a text column is no predictor, if it is not."""
    distinct = len(profile.values)
    if _named_as_id(name, distinct, profile.rows):
        return IDENTIFIER
    if profile.has_digits and _share(profile, _DATE).sum() > 0.9:
        return DATE
    if holds_numbers(profile) and not _are_codes(profile):
        words = profile.values.filter(
            pc.invert(pc.match_substring_regex(profile.values, rf"{_NUMBER}|^\s*$"))
        )
        if len(words):
            return f"{NUMBERS}, but also {words[0].as_py()[:40]!r}"
        if distinct > 200 or _share(profile, r"[.,]").any():
            return f"{NUMBERS} stored as text"
    if distinct > max(_MANY_VALUES, profile.rows / 2):
        return FREE_TEXT if _share(profile, r"\S\s+\S").sum() > 0.2 else IDENTIFIER
    return FREE_TEXT if distinct > 100 and _share(profile, r"(\S+\s+){5}\S").sum() > 0.3 else None


def holds_numbers(profile: Texts) -> bool:
    """Whether the words in a column, if any, are strays among numbers."""
    if not profile.has_digits:
        return False
    shares = _share(profile, _NUMBER)
    numbers, words = int(np.count_nonzero(shares)), int((shares == 0).sum())
    varied = numbers >= max(_MANY_VALUES, 5 * words)
    return bool(varied or (numbers > 1 and (shares.sum() > 1 - 1e-9 or numbers > 2 and shares.sum() >= 0.98)))


def _are_codes(profile: Texts) -> bool:
    """Postcodes and their like have leading zeros, or one width and no tail of rare large values."""
    if _share(profile, r"^0\d+$").any():
        return True
    widths = pc.utf8_length(profile.values).to_numpy()
    width = widths[profile.counts.argmax()]
    digits = _share(profile, r"^\d+$")
    if width < 3 or digits[widths == width].sum() < 0.999:
        return False
    # A measurement's neighbouring values are about as common as each other. A code's are not.
    counts = profile.counts[digits > 0]
    return bool(np.abs(np.diff(counts)).sum() > 0.6 * counts.sum() and np.median(counts) >= 10)


def gives_target_away(goods: Floats, bads: Floats, ordered: int, evidence: float) -> bool:
    """Whether bins split the classes almost perfectly, or a large part of one class stands alone.

    The first `ordered` bins are in the order of their values or their risk.
    """
    parts = [
        np.concatenate([np.cumsum(side[:ordered]), np.cumsum(side[:ordered][::-1]), side[ordered:]])
        for side in (goods, bads)
    ]
    good_share, bad_share = parts[0] / goods.sum(), parts[1] / bads.sum()
    only_bads = (bad_share >= 0.2) & (bad_share > 200 * good_share) & (parts[1] >= 9 * parts[0])
    only_goods = (good_share >= 0.6) & (good_share > 100 * bad_share)
    # Either could happen by chance to a handful of rows.
    if (only_bads & (bad_share * min(goods.sum(), bads.sum()) * evidence >= 15)).any():
        return True
    if (only_goods & (good_share * min(goods.sum(), bads.sum()) * evidence >= 15)).any():
        return True
    found = separation(goods[:ordered], bads[:ordered])
    covered = min(goods[:ordered].sum() / goods.sum(), bads[:ordered].sum() / bads.sum())
    return bool(found and abs(found.gini) * covered >= 0.94)


def likely_codes(profile: Numbers) -> list[str]:
    """Common values at either end that read like codes and stand apart from the rest."""
    values, codes = profile.values, []
    if len(values) < 5 or not np.isfinite(values[[0, -1]]).all():
        return []
    for end, counts in ((values[:4], profile.counts), (values[::-1][:4], profile.counts[::-1])):
        for size in (3, 2, 1):
            texts = [number_text(value) for value in end[:size]]
            if not all(map(_CODE.fullmatch, texts)) or counts[:size].sum() < 0.001 * counts.sum():
                continue
            far = np.abs(end[size] - end[size - 1])
            rest = values[size:] if end[0] == values[0] else values[:-size]
            apart = far > 0.2 * (rest[-1] - rest[0]) and far > 3 * np.median(np.diff(rest))
            negative = end[0] == values[0] and end[size - 1] < 0 <= end[size] and (far > 1 or size == 1)
            if apart or negative:
                codes += texts
                break
    return codes
