"""A feature and its bins."""

from collections import Counter
from functools import cached_property
from itertools import pairwise
from statistics import median
from typing import Literal, Self

from pydantic import model_validator

from scoresql.card.base import Count, Flag, Frozen, Many, Name, Number, Text, Value, number_text, value_text
from scoresql.errors import OptionError, listing
from scoresql.support import cells
from scoresql.support.kinds import ValueType as ValueType

MAX_BINS = 1_000
MAX_CATEGORIES = 10_000

BinKind = Literal["range", "category", "special", "other", "missing", "unseen"]
Match = Literal["exact", "normalised"]
PYTHON_TYPES: dict[str, type] = {"number": float, "text": str, "boolean": bool}


class Bin(Frozen):
    kind: BinKind
    lower: Number | None = None
    """A range's ends; None is unbounded."""
    upper: Number | None = None
    values: Many[Value] = ()
    points: Number | None
    """None, on the unseen bin only, means that such a row gets no score."""
    reason: Name | None = None
    """A reason code that overrides the feature's."""
    log_odds: Number | None = None
    """The bin's unrounded contribution to the log-odds of good."""
    woe: Number | None = None
    count: Count | None = None
    """Development rows, weighted. They are the baseline for PSI."""
    bads: Count | None = None
    value_counts: Many[Count] = ()
    """Development rows for each of `values`, so that SQL can test the common ones first."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.kind in ("category", "special")) != bool(self.values):
            raise ValueError("category and special bins need values, and other bins take none")
        if self.kind != "range" and (self.lower, self.upper) != (None, None):
            raise ValueError("only a range has lower and upper ends")
        if self.lower is not None and self.upper is not None and self.lower >= self.upper:
            raise ValueError("a range's lower end must be below its upper end")
        if self.points is None and self.kind != "unseen":
            raise ValueError("only the unseen bin may have no points")
        if self.value_counts and len(self.value_counts) != len(self.values):
            raise ValueError("value_counts needs one count for each value")
        if self.bads is not None and self.bads > (self.count or 0) * (1 + 1e-9):
            raise ValueError("a bin cannot hold more bads than rows")
        return self

    @property
    def bad_rate(self) -> float | None:
        return self.bads / self.count if self.count and self.bads is not None else None


class Feature(Frozen):
    """One input column. A value meets the bins in this order: missing, special, range or category, unseen.

    An "other" bin takes the place of the unseen bin for every value that is neither listed nor missing.
    A feature with no missing bin sends NULL to its unseen bin.
    """

    name: Name
    """That of a raw column or of a derived feature."""
    segment: Name | None = None
    """On a segmented card, the segment whose rows it scores."""
    type: ValueType
    description: Text | None = None
    closed: Literal["left", "right"] = "left"
    """The side on which ranges include their end."""
    match: Match = "exact"
    """Whether text that is not listed as it is may still match in another spelling."""
    percent: cells.Percent | None = None
    """Where development values were percentages, whether the cuts take 13.5% as 13.5 or as 0.135."""
    whole: Flag = False
    """Whether development values were all whole numbers."""
    coefficient: Number | None = None
    reason: Name | None = None
    """The reason code; the feature's name when None."""
    baseline: Number | None = None
    """The points from which a shortfall counts as a reason."""
    bins: Many[Bin]

    @model_validator(mode="after")
    def _check(self) -> Self:
        kinds = Counter(bin.kind for bin in self.bins)
        values = [value for bin in self.bins for value in bin.values]
        ends = [None, *(end for bin in self.ranges for end in (bin.lower, bin.upper)), None]
        problems = {
            "needs exactly one unseen bin": kinds["unseen"] != 1,
            "has more than one missing bin": kinds["missing"] > 1,
            "has more than one other bin": kinds["other"] > 1,
            "has both ranges and categories": kinds["range"] and kinds["category"] + kinds["other"],
            "has ranges, so its type must be number": kinds["range"] and self.type != "number",
            "is not text, so it takes no match": self.match != "exact" and self.type != "text",
            "has ranges that do not run in order, without gap or overlap, from -inf to inf": (
                ends[::2] != ends[1::2] or None in ends[2:-2]
            ),
            f"has values that are not of type {self.type}": any(
                type(value) is not PYTHON_TYPES[self.type] for value in values
            ),
            "lists a value more than once": len(set(values)) != len(values),
            f"has more than {MAX_BINS:,} bins": len(self.bins) > MAX_BINS,
            f"has more than {MAX_CATEGORIES:,} categories": len(values) > MAX_CATEGORIES,
        }
        for problem, found in problems.items():
            if found:
                raise ValueError(f"feature {self.name!r} {problem}")
        return self

    @property
    def title(self) -> str:
        """A name that no other feature of the card has."""
        return f"{self.name} ({self.segment})" if self.segment else self.name

    @cached_property
    def ranges(self) -> tuple[Bin, ...]:
        return tuple(bin for bin in self.bins if bin.kind == "range")

    @cached_property
    def cuts(self) -> tuple[float, ...]:
        return tuple(above.lower for _, above in pairwise(self.ranges) if above.lower is not None)

    @cached_property
    def unseen_index(self) -> int:
        return next(i for i, bin in enumerate(self.bins) if bin.kind == "unseen")

    @cached_property
    def missing_index(self) -> int:
        """The bin that takes NULL and NaN."""
        return next((i for i, bin in enumerate(self.bins) if bin.kind == "missing"), self.unseen_index)

    @cached_property
    def other_index(self) -> int:
        """The bin that takes a value that is not listed."""
        return next((i for i, bin in enumerate(self.bins) if bin.kind == "other"), self.unseen_index)

    @cached_property
    def range_indexes(self) -> tuple[int, ...]:
        return tuple(i for i, bin in enumerate(self.bins) if bin.kind == "range")

    @cached_property
    def value_indexes(self) -> dict[Value, int]:
        """The bin of each special code and category."""
        return {value: i for i, bin in enumerate(self.bins) for value in bin.values}

    @cached_property
    def spelling_indexes(self) -> dict[str, int]:
        """The bin of each normalised text, if `value_indexes` lacks it. Others take `other_index`."""
        if self.match == "exact" and self.type != "boolean":
            return {}
        listed = {value_text(value): index for value, index in self.value_indexes.items()}
        own = [(cells.normalised(text), index) for text, index in listed.items()]
        others = [(other, index) for text, index in listed.items() for other in cells.other_spellings(text)]
        missing: tuple[str, ...] = cells.MISSING_TEXTS
        if self.type == "boolean" or cells.are_flags(listed):
            missing = cells.MISSING_WORDS
            for text, index in own:
                flag = cells.FLAGS.get(text)
                others += [(other, index) for other, same in cells.FLAGS.items() if same is flag]
        indexes = dict.fromkeys(missing, self.missing_index)
        # A category's own spelling overrules the others, and a spelling that two bins claim goes to neither.
        for claims in (others, own):
            claimed: dict[str, int] = {}
            for text, index in claims:
                claimed[text] = index if claimed.get(text, index) == index else self.other_index
            indexes |= claimed
        return {text: index for text, index in indexes.items() if index != self.other_index}

    @cached_property
    def lists_flags(self) -> bool:
        """Whether its categories are words such as Y and N, so that an expression reads it as a flag."""
        return self.type == "text" and cells.are_flags(map(str, self.value_indexes))

    @cached_property
    def number_format(self) -> cells.NumberFormat:
        """What the card itself says of how numbers that arrive as text are to be read."""
        flags = all(abs(float(number)) <= 1 for number in self.cuts or self.value_indexes)
        return cells.NumberFormat(percent=self.percent_unit(), flags=flags)

    def percent_unit(self, stored_as_fraction: bool = False) -> cells.Percent | None:
        """How to read a percentage, or None if the card leaves that in doubt.

        A workbook shows 13.5% but has it `stored_as_fraction`, and that suits cuts that are fractions.
        """
        sizes = [abs(float(number)) for number in self.cuts or self.value_indexes if number]
        # A middle cut of up to 2 could be that of a fraction, such as a loan-to-value ratio of 1.1.
        if self.percent or not sizes or median(sizes) >= 2:
            return self.percent or "number"
        return "fraction" if stored_as_fraction and median(sizes) <= 1 else None

    def text_index(self, text: str) -> int:
        """The bin that this text takes, in a feature of categories or flags."""
        if text in self.value_indexes:
            return self.value_indexes[text]
        return self.spelling_indexes.get(cells.normalised(text), self.other_index)

    @property
    def _takes_any_value(self) -> bool:
        return bool(self.ranges) or self.other_index != self.unseen_index

    @property
    def can_be_unseen(self) -> bool:
        """With a missing bin beside ranges or an other bin, nothing is left over."""
        return not self._takes_any_value or self.missing_index == self.unseen_index

    @property
    def can_give_no_score(self) -> bool:
        return self.can_be_unseen and self.bins[self.unseen_index].points is None

    @cached_property
    def live_indexes(self) -> tuple[int, ...]:
        """The bins that some value can reach."""
        return tuple(i for i, bin in enumerate(self.bins) if bin.kind != "unseen" or self.can_be_unseen)

    @property
    def live_bins(self) -> tuple[Bin, ...]:
        return tuple(self.bins[index] for index in self.live_indexes)

    @cached_property
    def counts(self) -> tuple[float, ...]:
        """Development rows in each bin, and 0 where the card does not say."""
        return tuple(bin.count or 0 for bin in self.bins)

    @cached_property
    def count(self) -> float:
        return sum(self.counts)

    def share(self, bin: Bin) -> float | None:
        """The bin's share of the development rows, if the card holds counts."""
        return (bin.count or 0) / self.count if self.count else None

    @property
    def iv(self) -> float | None:
        """The information value, where the card holds counts and WOE."""
        known = [(b.count - b.bads, b.bads, b.woe or 0) for b in self.bins if b.count and b.bads is not None]
        goods, bads = sum(row[0] for row in known), sum(row[1] for row in known)
        if not goods or not bads or all(bin.woe is None for bin in self.bins):
            return None
        return sum((good / goods - bad / bads) * woe for good, bad, woe in known)

    @property
    def unseen_reason(self) -> str:
        """The reason code for points that were lost only because a value could not be scored."""
        return f"{self.name}: missing or not recognised"

    def reason_code(self, bin: Bin) -> str:
        return bin.reason or self.reason or self.name

    def label(self, bin: Bin) -> str:
        if bin.values:
            return ", ".join(map(_shown, bin.values))
        if bin.kind == "unseen" and self.missing_index == self.unseen_index:
            return "missing (unseen)" if self._takes_any_value else "unseen or missing"
        if bin.kind != "range":
            return bin.kind
        opening, closing = "[)" if self.closed == "left" else "(]"
        lower = "(-inf" if bin.lower is None else opening + number_text(bin.lower)
        upper = "inf)" if bin.upper is None else number_text(bin.upper) + closing
        return f"{lower}, {upper}"

    def find_bin(self, label: str) -> int:
        """A bin by its printed label, by any one of its values, or as `missing` or `unseen`."""
        labels = {self.label(bin): i for i, bin in enumerate(self.bins)}
        labels |= {"missing": self.missing_index, "unseen": self.unseen_index}
        for value, index in self.value_indexes.items():
            labels.setdefault(_shown(value), index)
        for known, index in labels.items():
            if known == label or (self.ranges and known.replace(" ", "") == label.replace(" ", "")):
                return index
        if (index := self.text_index(label)) != self.other_index:
            return index
        raise OptionError(
            f"The feature {self.name!r} has no bin {label!r}. Choose from {listing(labels, 15)}."
        )


def _shown(value: Value) -> str:
    """Quotes show text that is empty or padded."""
    text = value_text(value)
    return text if text and text == text.strip() else f"'{text}'"
