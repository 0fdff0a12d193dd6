"""A column's distinct values, and the tests on them for columns that must not become features unasked."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import betainc

from scoresql.card.base import number_text
from scoresql.card.record import DropReason
from scoresql.support.columns import Column, Floats, as_text, encoded
from scoresql.support.metrics import separation
from scoresql.training.outcomes import Outcomes, sums

_ID_WORDS = {"id", "uuid", "guid", "key", "ssn", "iban", "ref", "index", "unnamed", "no", "nr", "number"}
_ID_STARTS = {"id", "uuid", "guid", "unnamed"}
_TIME_WORDS = re.compile("date|dt|dob|timestamp|datetime|ts|at|on|epoch|vintage|year|yr")
_CODE = re.compile(r"-?9+[6-9]|-[1-9]|-?9[6-9]|365243")
# Names are matched without accents. These stems are in no other word, so count however a name is joined up.
_PROTECTED_STEMS = (
    r"gender|female|ethnic|hispanic|marital|married|divorced|widowed|religion|(?<!inter)nationalit"
    r"|(?<!senior)(?<!senior )citizen"
)
# The rest count only as whole words, or joined to these, so that Essex and trace do not.
_PREFIXES = r"is|has|app|appl|(co)?applicant|(co)?borrower|client|cust|customer|spouse|derived|code|cd|flag"
_SUFFIXES = r"cd|code|flag|flg|ind|id|stat|status|sts|group|grp|type|cat|category|class|desc|name"
# Chinese, Japanese and Korean put no spaces between words.
_PROTECTED = re.compile(
    rf"{_PROTECTED_STEMS}|^(genre|faith|kon)$|\b({_PREFIXES})?"
    r"(sex[oe]?|genero|sesso|geschlecht|geslacht|plec|cinsiyet|sukupuoli|male|wom[ae]n|kelamin|пол"
    r"|races?|racial|raza|raca|rasse|razza|caste|ethnie|etni[ac]|etnicidad|ethnizitat|раса"
    r"|latin[oax]|is ?(black|white|asian)|skin ?colou?r|national ?of|foreign ?(worker|national|born)"
    r"|foreigner|(country|place) ?of ?(birth|origin)|(birth|native) ?(country|place)"
    r"|religious|religiao|religione|religie|konfession|agama|религия|вероисповедание"
    r"|na[tcz]ionali(ty|te|tat|teit|ta|dad|dade)|national ?origin|cittadinanza|ciudadania"
    r"|staatsangeho(e?)rigkeit|национальность|гражданство|marriage|mar ?stat(us)?|familienstand"
    r"|(estado|etat|stato) ?civile?|(civil|family|personal) ?status|civil ?state|zivilstand"
    r"|situation (familiale|matrimoniale)|burgerlijke staat|stan cywilny|семеиное положение)"
    rf"({_SUFFIXES})?\b"
    r"|性[别別]|民族|[种種]族|人種|宗教|[国國]籍|婚姻|婚否|성별|인종|종교|국적|결혼|혼인"
)
# What money is borrowed for or spent on is no characteristic of the applicant.
_SPENDING = re.compile(
    r"\b(purpose|for|spend|mcc) (of |on )?(marriage|religious|race)\b"
    r"|\bhorse races?\b|\braces? (track|course|bets?)\b"
    r"|\b(marriage|religious( org\w*)?) (loans?|purpose|expenses?|costs?|spend\w*)\b"
)
_REPAYMENT = re.compile(
    r"\b(total|last|next|out|outstanding) (pymnt|payments?|paid|repaid|rec|received|prncp|principal)\b"
    r"|\b(recovery|recoveries|recovered)\b"
)
_MANY_VALUES = 20  # Fewer values than this can all be distinct by chance.
LEAKAGE_GINI = 0.94  # No single column known at application comes near this.
_LEAKAGE_ROWS = 15  # Fewer rows of the rarer class can stand apart by chance.
_HONEST_BAD_RATE = 0.95  # About the most that a group reaches while its outcome is still open.
_JUMP = 100  # An honest gradient does not multiply the odds by this from one group to the next.


@dataclass(frozen=True)
class Numbers:
    """Ordinary values only, in rising order: no NULL and no special code."""

    values: Floats
    counts: Floats
    bads: Floats
    rows: int
    """Unweighted."""

    @cached_property
    def whole(self) -> bool:
        return bool((self.values == np.floor(self.values)).all())


@dataclass(frozen=True)
class Texts:
    column: Column
    """Dictionary encoded."""
    values: pa.Array
    counts: Floats
    rows: int


def number_profile(numbers: Floats, special: list[float], outcomes: Outcomes) -> Numbers:
    plain = (outcomes.weights > 0) & ~np.isnan(numbers)
    for code in special:
        plain &= numbers != code
    ordinary = numbers[plain]
    if outcomes.even:
        # Sorting values alone is several times as fast as finding each row's place.
        values, counts = _runs(ordinary)
        counts *= outcomes.weights[0]
        rows = np.flatnonzero(plain & (outcomes.bads > 0))
        rows = rows[np.argsort(numbers[rows])]
        bads = sums(np.searchsorted(values, numbers[rows]), outcomes.bads[rows], len(values))
    else:
        values, places = np.unique(ordinary, return_inverse=True)
        counts, bads = sums(places, outcomes.weights[plain]), sums(places, outcomes.bads[plain])
    return Numbers(values, counts, bads, len(ordinary))


def _runs(numbers: Floats) -> tuple[Floats, Floats]:
    """As np.unique with counts, in half the memory, since it sorts `numbers` in place."""
    numbers.sort()
    last = np.flatnonzero(np.append(numbers[1:] != numbers[:-1], True)[: len(numbers)])
    return numbers if len(last) == len(numbers) else numbers[last], np.diff(last, prepend=-1.0)


def text_profile(column: Column, name: str, outcomes: Outcomes) -> Texts:
    texts = encoded(as_text(column, name))
    size = len(texts.dictionary)
    places = texts.indices.fill_null(size).to_numpy()
    counts = sums(places, outcomes.weights, size + 1)
    order = pc.sort_indices(texts.dictionary).to_numpy()
    order = order[counts[order] > 0]
    rows = int(((places < size) & (outcomes.weights > 0)).sum())
    return Texts(pa.chunked_array([texts]), texts.dictionary.take(order), counts[order], rows)


def _words(name: str) -> list[str]:
    """The words of a name such as customerID or état_civil, in lower case and without accents."""
    plain = "".join(char for char in unicodedata.normalize("NFKD", name) if not unicodedata.combining(char))
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", unicodedata.normalize("NFC", plain))
    return re.findall(r"[^\W\d_]+", spaced.lower().replace("ł", "l")) or [""]


def named_as_protected(name: str) -> bool:
    """Whether the name says sex, race, ethnicity, religion, nationality or marital status."""
    return bool(_PROTECTED.search(_SPENDING.sub("_", " ".join(_words(name)))))


def named_as_repayment(name: str) -> bool:
    return bool(_REPAYMENT.search(" ".join(_words(name))))


def _named_as_id(name: str, distinct: int, rows: int) -> bool:
    words = _words(name)
    named = words[0] in _ID_STARTS or words[-1] in _ID_WORDS
    # An "account number" identifies, but a "phone number count" or a "price index" repeats.
    needed = 0.05 if {words[0], words[-1]} & _ID_STARTS else 0.9
    return named and distinct >= needed * rows and (distinct > 50 or distinct == rows)


def screen_numbers(name: str, profile: Numbers) -> DropReason | None:
    """Why a numeric column is no predictor, if it is not."""
    values = profile.values[np.isfinite(profile.values)]
    if len(values) < 2:
        return None
    if profile.whole and _named_as_id(name, len(values), profile.rows):
        return DropReason.IDENTIFIER
    if _are_dates(values, profile.whole, any(map(_TIME_WORDS.fullmatch, _words(name)))):
        return DropReason.DATE
    if profile.whole and len(values) == profile.rows >= _MANY_VALUES:
        # Measurements this close together would have repeated, and none is this long.
        crowded = len(values) / np.median(np.diff(values)) >= 40
        if crowded or values[0] >= 1e8:
            return DropReason.IDENTIFIER
    return None


def _are_dates(values: Floats, whole: bool, named: bool) -> bool:
    def within(lowest: float, highest: float) -> bool:
        return bool(lowest <= values[0] and values[-1] <= highest)

    if whole and (within(190001, 210012) or within(19000101, 21001231)):
        months = (values if values[0] < 1e6 else values // 100) % 100
        return bool(((months >= 1) & (months <= 12)).all())
    # Years, a spreadsheet's day numbers, and Unix time in seconds or finer.
    return named and (within(1900, 2100) or within(25_000, 55_000) or within(3e8, 5e18))


def screen_text(name: str, profile: Texts) -> DropReason | None:
    """Why a text column is no predictor, if it is not."""

    def rows_like(pattern: str) -> float:
        return float(pc.match_substring_regex(profile.values, pattern).to_numpy(False) @ profile.counts)

    distinct = len(profile.values)
    if _named_as_id(name, distinct, profile.rows):
        return DropReason.IDENTIFIER
    if distinct > max(_MANY_VALUES, profile.rows / 2):
        return (
            DropReason.FREE_TEXT if rows_like(r"\S\s+\S") > 0.2 * rows_like(r"\S") else DropReason.IDENTIFIER
        )
    sentences = distinct > 100 and rows_like(r"(\S+\s+){5}\S") > 0.3 * rows_like(r"\S")
    return DropReason.FREE_TEXT if sentences else None


def leaks_target(goods: Floats, bads: Floats, ordered: int) -> bool:
    """Whether bins separate the classes almost perfectly, or some values all but settle the outcome.

    The counts are of observations. The first `ordered` bins are in the order of their values or their risk.
    """
    counts = np.array([goods, bads])
    totals, run, rest = counts.sum(axis=1), counts[:, :ordered], counts[:, ordered:]
    # The groups are the runs from either end and the single bins, each with the rows that it is compared to.
    groups = [
        _tails(run, rest),
        _tails(run[:, ::-1], rest),
        (run, _following(run, run[1]) + _following(run[:, ::-1], run[1, ::-1])[:, ::-1]),
        (rest, totals[:, None] - rest),
    ]
    inside, beside = (np.hstack(each) for each in zip(*groups, strict=True))
    if _hold_only_bads(inside, beside, totals) or _hold_only_goods(inside, totals):
        return True
    found = separation(goods[:ordered], bads[:ordered])
    covered = min(goods[:ordered].sum() / goods.sum(), bads[:ordered].sum() / bads.sum())
    return bool(found and abs(found.gini) * covered >= LEAKAGE_GINI)


def _tails(run: Floats, rest: Floats) -> tuple[Floats, Floats]:
    """The goods and bads up to each ordered bin, and those that come next."""
    counts = np.column_stack([run, rest.sum(axis=1)])
    running = counts.cumsum(axis=1)
    return running[:, :-1], _following(counts, running[1])[:, :-1]


def _following(counts: Floats, bads: Floats) -> Floats:
    """After each bin, the goods and bads of as many bins as hold a quarter of its `bads`."""
    running = counts.cumsum(axis=1)
    ends = np.searchsorted(running[1], running[1] + bads / 4, "right").clip(max=running.shape[1] - 1)
    return np.asarray(running[:, ends] - running)


def _hold_only_bads(inside: Floats, beside: Floats, totals: Floats) -> bool:
    (goods, bads), (good_share, bad_share) = inside, inside / totals[:, None]
    jumps = (bads + 0.5) / (goods + 0.5) >= _JUMP * (beside[1] + 0.5) / (beside[0] + 0.5)
    large = (bad_share >= 1 / 6) & (bad_share * totals.min() >= _LEAKAGE_ROWS)
    # A binomial test at 1%, which 90 bads with no good pass, whatever their share.
    certain = betainc(bads.clip(1e-9), goods + 1, _HONEST_BAD_RATE) < 0.01
    apart = (large & (bads >= 99 * goods)) | (jumps & (certain | (large & (bads >= 9 * goods))))
    return bool((apart & (bad_share > 200 * good_share)).any())


def _hold_only_goods(inside: Floats, totals: Floats) -> bool:
    """A very safe segment is common, so one with a few bads counts only if it leaves the rest very risky."""
    (good_share, bad_share), (other_goods, other_bads) = inside / totals[:, None], totals[:, None] - inside
    large = (good_share >= 0.6) & (good_share * totals.min() >= _LEAKAGE_ROWS)
    apart = (bad_share == 0) | ((good_share > 100 * bad_share) & (3 * other_bads >= other_goods))
    return bool((large & apart).any())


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
