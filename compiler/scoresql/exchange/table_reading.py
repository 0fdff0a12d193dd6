"""Reading a points table: what each feature's labels mean when taken together."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, NamedTuple, get_args

from scoresql.card import Scale, Value, ValueType
from scoresql.card.feature import MAX_BINS, MAX_CATEGORIES
from scoresql.data.options import ReadOptions
from scoresql.errors import CardError
from scoresql.exchange import labels
from scoresql.exchange.direction import Outcomes, check_direction, points_at_zero_woe, rises_with_risk
from scoresql.exchange.drafts import (
    UNCOVERED,
    Award,
    CardDraft,
    Draft,
    Side,
    UncoveredRule,
    check_feature_count,
)
from scoresql.exchange.labels import NO_SCORE, PERCENT_TYPES, SCALE_LABEL, Label, Unclear, Word
from scoresql.exchange.ranges import Range, end_to_end
from scoresql.exchange.table_rows import Row, Rows, read_rows
from scoresql.support.cells import MISSING_WORDS, Mark, Percent
from scoresql.support.progress import inform, warn

# scorecardpy writes %,% between a bin's parts.
_PERCENTAGE = re.compile("[0-9] ?%(?!,%)")
Labelled = list[tuple[Row, Label]]


class Marks(NamedTuple):
    """The decimal marks of a table's parts. None where nothing settles one."""

    ends: Mark | None = None
    values: Mark | None = None
    points: Mark | None = None
    commas_part: bool = True
    """Whether 1,2 is two values."""


@dataclass(frozen=True)
class TableRules:
    """What settles the things that a table leaves open."""

    unseen: UncoveredRule
    closed: Side | None
    special: Sequence[Value] | None
    higher_is_riskier: bool
    scaled: bool
    """Whether the caller gave a scale."""
    marks: Marks = Marks()
    percent: Percent | None = None


@contextmanager
def _at(row: Row) -> Iterator[None]:
    try:
        yield
    except Unclear as problem:
        raise CardError(f"{row.place} {problem}") from None


def read_table(table: Any, title: str, rules: TableRules, read: ReadOptions) -> CardDraft:
    rows = read_rows(table, title, read)
    check_feature_count(len(rows.features), title)
    every = [row for each in rows.features.values() for row in each]
    scorecardpy = not rows.exported and _is_scorecardpy(rows, [row.bin for row in every])
    features = {name: _labelled(name, each, scorecardpy) for name, each in rows.features.items()}
    found = [label for each in features.values() for _, label in each]
    optbinning = any(label.array for label in found) or (
        any(label.special and not label.words for label in found)
        and any(row.bin.startswith("(-inf, ") for row in every)
    )
    ends = [end for label in found if label.span for end in label.span[:2]]
    marks = _marks(rows, ends, read.decimal, scorecardpy, optbinning)
    rules = replace(rules, marks=marks, percent=read.percent)
    draft = CardDraft([_feature(name, each, rules) for name, each in features.items()])
    if rows.base:
        with _at(rows.base):
            draft.base_points = labels.read_number(rows.base.points, rules.marks.points)
    if rows.scale:
        draft.scale = _scale(rows.scale)
    _check_base(rows, draft, optbinning, title)
    if optbinning and ends:
        warn(
            "optbinning's table rounds its cuts to show_digits, so a value close to a cut may change bins. "
            "For the exact cuts, pass the fitted Scorecard to scoresql.import_card."
        )
    riskier = rises_with_risk(_outcomes(each, marks.points) for each in rows.features.values())
    doubt = "If it counts goods as events, remove those columns."
    check_direction(riskier, rules.higher_is_riskier, title, "its own bad rates", doubt)
    if optbinning and rules.higher_is_riskier and rules.scaled:
        draft.pivot = draft.base_points + sum(
            _zero_woe(each, marks.points, title) for each in features.values()
        )
    return draft


def _figure(text: str, mark: Mark | None) -> float:
    """NaN if the cell holds no number. A statistic is never a reason to refuse a table."""
    with suppress(Unclear):
        return labels.read_number(text, mark or ".")
    return math.nan


def _outcomes(rows: list[Row], mark: Mark | None) -> list[Outcomes]:
    found = []
    for row in rows:
        points, rate, count, bads, goods = (
            _figure(text, mark) for text in (row.points, row.bad_rate, row.count, row.bads, row.goods)
        )
        count = next(each for each in (bads + goods, count, 1) if each >= 0)
        if count and math.isnan(rate) and (row.goods or row.count):
            rate = bads / count
        if not math.isnan(points + rate):
            found.append(Outcomes(points, rate, count))
    return found


def _zero_woe(found: Labelled, mark: Mark | None, title: str) -> float:
    """optbinning's reverse_scorecard reflects a feature's points about those for a WOE of 0."""
    # By default, its Special and Missing rows do not get the points of their own WOE.
    rows = [row for row, label in found if label.span or label.array]
    woe, points = [_figure(row.woe, mark) for row in rows], [_figure(row.points, mark) for row in rows]
    if math.isnan(sum(woe)) or (middle := points_at_zero_woe(woe, points)) is None:
        raise CardError(
            f"{title} has no WoE, without which a reversed optbinning card cannot be put on its scale. "
            'Import table("detailed") or the fitted Scorecard, or leave out --scale.'
        )
    return middle


def _marks(rows: Rows, ends: list[str], stated: Mark | None, scorecardpy: bool, optbinning: bool) -> Marks:
    every = [*(row for each in rows.features.values() for row in each), *filter(None, [rows.base])]
    amounts = [text for row in every for text in (row.points, row.baseline)]
    in_ends, in_points = labels.decimal_mark(ends), labels.decimal_mark(amounts)
    # Numbers that a program wrote, or that a workbook stores, have a point unless they show a comma.
    stored: Mark | None = in_points or (stated if any("," in text for text in amounts) else ".")
    if rows.exported or scorecardpy:
        return Marks(".", ".", stored)
    if optbinning:
        return Marks(in_ends or stated or ".", ".", stored)
    if rows.delimiter is None:
        values = stated or labels.decimal_mark(row.bin for row in every if "." in row.bin)
        return Marks(stated or in_ends, values, stated or stored, stated != ",")
    mark = stated or in_ends or in_points
    lists = not stated and any(re.fullmatch("-?[0-9]+(,-?[0-9]+){2,}", row.bin) for row in every)
    commas_part = lists or mark == "." or (mark is None and rows.delimiter != ";")
    return Marks(mark, mark, stated or in_points or in_ends, commas_part)


def _is_scorecardpy(rows: Rows, bins: list[str]) -> bool:
    """Its own separator gives it away, as do its own names unless a person wrote the bins."""
    by_hand = any(re.fullmatch(r"[<>≤≥]=? ?-?[0-9.,]+|Missing|[Ee]lse|[Oo]therwise", bin) for bin in bins)
    named = rows.base is not None and (rows.base.feature, rows.feature_header) == ("basepoints", "variable")
    return any("%,%" in bin for bin in bins) or (named and not by_hand)


def _check_base(rows: Rows, draft: CardDraft, optbinning: bool, title: str) -> None:
    if rows.base:
        return
    if rows.exported:
        raise CardError(
            f"{title} has no base points row, so it is not whole. Write it with `scoresql export`."
        )
    if optbinning and all(
        any(re.fullmatch("[0.,]+", row.points) for row in f) for f in rows.features.values()
    ):
        raise CardError(
            f"{title} looks intercept based, and optbinning leaves the intercept out of its table. "
            'Add a "base points" row with the scorecard\'s intercept_.'
        )
    inform("The table has no base points row, so a score is the sum of the features' points.")


def _scale(row: Row) -> Scale:
    match = re.fullmatch(SCALE_LABEL.format(*[r"(\S+)"] * 3), row.bin)
    try:
        points, odds, pdo = map(float, match.groups() if match else ())
        return Scale(points=points, odds=odds, pdo=pdo)
    except ValueError:
        raise CardError(f"{row.place} is no scale. Write it as: {SCALE_LABEL.format(600, 50, 20)}") from None


def _labelled(name: str, rows: list[Row], scorecardpy: bool) -> Labelled:
    if len(rows) > MAX_BINS:
        raise CardError(f"{name!r} has over {MAX_BINS:,} rows. List values with equal points in one row.")
    found = []
    for row in rows:
        with _at(row):
            label = (
                Label(other=True) if row.kind == "other" else labels.read_label(row.bin, name, scorecardpy)
            )
            if label == Label():
                raise Unclear('has no bin. Fill it in; for missing values, write "missing".')
        found.append((row, label))
    if sum(len(label.words) for _, label in found) > MAX_CATEGORIES:
        raise CardError(f"{name!r} lists over {MAX_CATEGORIES:,} values. Leave the rare ones to an else row.")
    return found if scorecardpy else _checked_words(found)


def _checked_words(found: Labelled) -> Labelled:
    """Refuse text that is more likely a slip than a category."""
    worded = [(row, label) for row, label in found if label.words and not label.array]
    for row, label in worded:
        if row.type != "text" and any(map(labels.looks_like_date, label.words)):
            raise CardError(
                f"{row.place} is a date, as a spreadsheet makes of a range such as 1-2. Write it as [1, 2]. "
                "If it is a category, put it in quotes."
            )
    near = [row for row, label in worded if any(map(labels.looks_like_range, label.words))]
    if len(near) > len(worded) / 2 and near[0].type != "text":
        raise CardError(
            f"{near[0].place} is no range that can be read. Write it as <25, [25, 35) or >=60, with no "
            "unit. If it is a category, put it in quotes."
        )
    if any(label.array for _, label in found):
        for row, label in worded:
            if not label.special and not label.words[0].quoted:
                raise CardError(f"{row.place} is no list of categories. For special codes, write special: -9")
    return found


def _type(found: Labelled) -> ValueType:
    if declared := next((row.type for row, _ in found if row.type in get_args(ValueType)), None):
        return declared  # type: ignore[return-value]
    words = [word for _, label in found for word in label.words]
    if any(label.span for _, label in found):
        return "number"
    if words and all(not word.quoted and word.text.lower() in ("true", "false") for word in words):
        return "boolean"
    return "number" if all(map(labels.is_number, words)) else "text"


def _value(word: Word, type: ValueType, mark: Mark | None) -> Value:
    if type == "text":
        return word.text
    if type == "boolean" and word.text.lower() in ("true", "false"):
        return word.text.lower() == "true"
    if type == "number" and labels.is_number(word):
        return labels.read_number(word.text, mark)
    raise Unclear(
        f"is no {'range or number' if type == 'number' else 'flag'}, unlike the feature's other bins. "
        "For special codes, write special: -9. If the bins are all categories, put each in quotes."
    )


def _words(row: Row, label: Label, type: ValueType, rules: TableRules) -> list[Word]:
    if label.joined and type == "number" and not rules.marks.commas_part:
        if rules.marks.values is None:
            raise Unclear("could be one number or two. Put a space after the comma, or pass --decimal ,")
        return [label.joined]
    if label.words or not label.special:
        return label.words
    if rules.special is None and row.count != "0":
        raise Unclear(
            "does not list its special codes. Write them in the row, as in special: -9, -8, or pass "
            "--special for each (special=[...]). If there are none, pass --special none (special=[])."
        )
    words = [Word(str(code)) for code in rules.special or ()]
    return [word for word in words if type == "text" or (type == "number" and labels.is_number(word))]


def _award(row: Row, label: Label, rules: TableRules) -> Award:
    reason = labels.unquoted(row.reason).text or None
    if label.rest and row.points.lower() == NO_SCORE:
        return Award(None, reason)
    if not row.points:
        raise Unclear("has no points. Fill them in.")
    return Award(labels.read_number(row.points, rules.marks.points), reason)


def _in_units(number: float, row: Row, rules: TableRules) -> float:
    """A number of a label such as 10-30%, as the data holds it."""
    if not _PERCENTAGE.search(row.bin):
        return number
    if rules.percent is None:
        raise Unclear(
            "has a percentage. Say whether the data holds 30% as 30 or as 0.3: --percent number or "
            "--percent fraction (read=ReadOptions(percent=...))."
        )
    return number if rules.percent == "number" else float(Decimal(repr(number)).scaleb(-2))


def _range(row: Row, span: labels.Span, award: Award, rules: TableRules) -> Range:
    lower, upper = (_in_units(labels.read_end(end, rules.marks.ends), row, rules) for end in span[:2])
    if lower > upper or (lower == upper and (False in span[2:] or abs(lower) == float("inf"))):
        raise Unclear("is a range with nothing in it. Write its lower end first.")
    return Range(lower, upper, span.holds_lower, span.holds_upper, award, row.place)


def _feature(name: str, found: Labelled, rules: TableRules) -> Draft:
    draft, ranges = Draft(name, _type(found)), []
    draft.percent = next((unit for unit, type in PERCENT_TYPES.items() if found[0][0].type == type), None)
    if draft.type == "number" and any(_PERCENTAGE.search(row.bin) for row, _ in found):
        draft.percent = rules.percent
    draft.match = "normalised" if any(row.match == "normalised" for row, _ in found) else "exact"
    places: dict[Value | tuple[str], str] = {}
    ranged = any(label.span for _, label in found)
    for row, label in found:
        with _at(row):
            award, words = _award(row, label, rules), _words(row, label, draft.type, rules)
            # NA is a country among categories, but among ranges it can only mean missing.
            kept = [word for word in words if not ranged or word.text.lower() not in MISSING_WORDS]
            values = [_value(word, draft.type, rules.marks.values) for word in kept]
            values = [_in_units(each, row, rules) if isinstance(each, float) else each for each in values]
            missing = label.missing or len(kept) < len(words)
            for claim in [
                *values,
                *[("missing",)] * missing,
                *[("rest",)] * label.rest,
                *[("other",)] * label.other,
            ]:
                if claim in places:
                    raise Unclear(f"repeats a value from {places[claim].replace('D', 'd', 1)}. List it once.")
                places[claim] = row.place
            if row.baseline:
                draft.baseline = labels.read_number(row.baseline, rules.marks.points)
            if label.span:
                ranges.append(_range(row, label.span, award, rules))
        if values:
            (draft.special if ranged or label.special else draft.categories).append((values, award))
        draft.missing = award if missing else draft.missing
        draft.other = award if label.other else draft.other
        draft.rest = award if label.rest else draft.rest
    if ranges:
        # Our own unseen row never takes a number, so in an export an open end means that a row was lost.
        caught = draft.rest.points is not None and not found[0][0].kind
        outside = draft.rest if caught else UNCOVERED if rules.unseen == "worst" else None
        draft.ranges = end_to_end(ranges + _steps(draft, ranges, places), outside, rules.closed)
    _share_reason(draft, [labels.unquoted(row.reason).text for row, _ in found])
    return draft


def _steps(draft: Draft, ranges: list[Range], places: dict[Any, str]) -> list[Range]:
    """Single numbers that lie between ranges, such as the 1 and 2 of <=0, 1, 2, >=3."""
    lowest, highest = min(each.upper for each in ranges), max(each.lower for each in ranges)
    singles = [(float(value), award) for values, award in draft.special for value in values]
    bare_ends = {each.lower for each in ranges if each.holds_lower is None}
    bare_ends |= {each.upper for each in ranges if each.holds_upper is None}
    return [
        Range(value, value, True, True, award, places[value])
        for value, award in singles
        if lowest <= value <= highest and value not in bare_ends and not any(r.holds(value) for r in ranges)
    ]


def _share_reason(draft: Draft, reasons: list[str]) -> None:
    """A reason code that is written once, like the feature's name, stands for all its bins."""
    if len(codes := set(filter(None, reasons))) == 1 and reasons[0]:
        draft.reason = codes.pop()
