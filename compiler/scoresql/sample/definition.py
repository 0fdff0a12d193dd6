"""The one place that decides which of a target's values are bad or good, and which column weighs the rows."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from scoresql.card import Card, Value
from scoresql.errors import DataError, OptionError, listing, rows_text
from scoresql.support.cells import FLAGS, MISSING_WORDS
from scoresql.support.names import folded
from scoresql.support.progress import inform

MAX_TARGET_VALUES = 20
# Room for several spellings of each value.
MAX_SPELLINGS = 10 * MAX_TARGET_VALUES
MAX_WEIGHT = 1e30
NO_OUTCOME = tuple(word for word in MISSING_WORDS if word != "none")

TargetValues = Value | Iterable[Value] | None
# Yes and no are left out, since they answer "repaid?" as often as "defaulted?".
_USUAL_BADS, _USUAL_GOODS = ("1", "true", "t", "bad"), ("0", "false", "f", "good")
_SOUNDS_GOOD = re.compile(r"\b(paid|repaid|settled|good)\b|^0$")


def plain_value(value: object) -> str:
    """One spelling for 1, 1.0 and " 1", or for True and "TRUE"."""
    return re.sub(r"^(-?[0-9]+)[.,]0+$", r"\1", str(value).strip().casefold())


def listed_values(given: Any) -> list[str]:
    several = isinstance(given, Iterable) and not isinstance(given, str | bytes)
    return [_text(value) for value in (given if several else [] if given is None else [given])]


def _without(values: Iterable[str], taken: Iterable[str]) -> list[str]:
    """The values that are not among those `taken`, in any spelling."""
    meanings = {FLAGS.get(plain_value(value), plain_value(value)) for value in taken}
    return [value for value in values if FLAGS.get(plain_value(value), plain_value(value)) not in meanings]


class Classes(NamedTuple):
    """The texts of a target that are known to be bad and good before the data is looked at."""

    bads: list[str]
    goods: list[str]
    others: Literal["refused", "left out", "good if alone"]
    """What any other value is. It is left out where the goods were named, and good where none is known."""


@dataclass(frozen=True)
class Definition:
    """What a caller has said of a sample. The card supplies what it recorded in training."""

    target: str | None = None
    bad_value: TargetValues = None
    good_value: TargetValues = None
    weight: str | None = None
    """None is the card's own weight, and "" is none."""
    card: Card | None = None

    def __post_init__(self) -> None:
        if both := set(map(plain_value, listed_values(self.bad_value))) & set(
            map(plain_value, listed_values(self.good_value))
        ):
            raise OptionError(f"The value {listing(sorted(both))} is named as both bad and good. Choose one.")

    def weight_among(self, columns: Iterable[str]) -> str | None:
        """The weight to use with data that has these columns."""
        trained = self.card and trained_weight(self.card)
        if self.weight is None and trained and folded(trained) in map(folded, columns):
            inform(f"Weighting rows by {trained!r}, as in training.")
            return trained
        if self.weight is None and trained and self.target:
            inform(
                f"The data lacks the card's weight {trained!r}, so it is taken to be the whole population."
            )
        return self.weight or None

    @property
    def weights_are_counts(self) -> bool:
        """Whether the settled weight is the card's own, which training took to count identical applicants."""
        record = self.card and self.card.training
        if not (self.card and record) or record.oversampling or self.weight != trained_weight(self.card):
            return False
        rules = record.spec.get("sample")
        return isinstance(rules, dict) and rules.get("weights") == "counts"

    def accepted_among(self, columns: Iterable[str]) -> str | None:
        """The column that told accepts from rejects in training, if the data has it."""
        rules = self.card and self.card.training and self.card.training.spec.get("rejects")
        name = rules.get("accepted") if self.target and isinstance(rules, dict) else None
        return name if isinstance(name, str) and folded(name) in map(folded, columns) else None

    def class_weights(self, goods: int, bads: int) -> tuple[float, float] | None:
        """The factors that undo oversampling, if these rows of goods and bads are those of training."""
        found = self.card and self.card.training and self.card.training.oversampling
        if not (found and self.target and self.weight is None):
            return None
        if (goods, bads) != (found.goods, found.bads):
            inform(
                "The card was trained on oversampled data. If this is oversampled too, give it a --weight."
            )
            return None
        inform("This is the card's oversampled development data, so it is weighted to the true bad rate.")
        return found.goods_factor, found.bads_factor

    @property
    def _trained(self) -> Classes:
        record = self.card and self.card.training
        if not record or record.target.casefold() != str(self.target).casefold():
            return Classes([], [], "refused")
        others: Any = "left out" if "good_value" in record.spec else "refused"
        return Classes(listed_values(record.bad_value), listed_values(record.good_values), others)

    @property
    def classes(self) -> Classes:
        trained, named_bads, named_goods = (
            self._trained,
            listed_values(self.bad_value),
            listed_values(self.good_value),
        )
        bads = named_bads or _without(trained.bads, named_goods)
        goods = named_goods or _without(trained.goods, named_bads)
        others = "left out" if named_goods else trained.others if goods or not bads else "good if alone"
        if not bads:
            return Classes(_without(_USUAL_BADS, goods), goods or list(_USUAL_GOODS), others)
        # A flag is the same in every spelling.
        bad, good = ({FLAGS.get(plain_value(value)) for value in side} for side in (bads, goods))
        if len(bad) == 1 and None not in bad | good and not bad & good:
            bads, goods = (
                bads + [t for t in FLAGS if FLAGS[t] in bad],
                goods + [t for t in FLAGS if FLAGS[t] not in bad],
            )
        return Classes(bads, goods, others)

    def outcomes(self, rows: Mapping[Any, int]) -> dict[Any, bool]:
        """Whether each value of the target is bad, given its rows. Values that are neither are left out."""
        counts: Counter[str] = Counter()
        for value, count in rows.items():
            if value is not None and plain_value(value) not in NO_OUTCOME:
                counts[plain_value(value)] += count
        # Beside 0 and 1 this is Python's missing value, but beside "default" it is an outcome.
        if len(counts) > 1 and counts.keys() - {"none"} <= FLAGS.keys():
            del counts["none"]
        if len(counts) > MAX_TARGET_VALUES or len(rows) > MAX_SPELLINGS:
            raise DataError(
                f"The target {self.target!r} has many values ({listing(sorted(counts))}). "
                "Use a column of good and bad outcomes."
            )
        classes, trained = self.classes, self._trained
        if trained.bads and counts and not counts.keys() & map(plain_value, classes.bads + classes.goods):
            # The column has the name of the card's target, but none of its values.
            return replace(self, card=None).outcomes(rows)
        bads, goods = (counts.keys() & map(plain_value, side) for side in classes[:2])
        self._check_present("bad", listed_values(self.bad_value), bads, counts)
        self._check_present("good", listed_values(self.good_value), goods, counts)
        if self.bad_value is not None and classes.others != "left out" and len(counts.keys() - bads) == 1:
            goods = counts.keys() - bads
        texts = {plain_value(value): _text(value) for value in rows}
        rest = [plain for plain, _ in counts.most_common() if plain not in bads | goods]
        if rest and (classes.others != "left out" or not (bads or trained.bads or self.bad_value)):
            raise self._unnamed(counts, texts, bads)
        if rest:
            left_out = ", ".join(f"{texts[plain]!r} ({rows_text(counts[plain])})" for plain in rest)
            inform(f"These values of {self.target!r} are neither bad nor good: {left_out}.")
        plains = {value: plain_value(value) for value in rows if value is not None}
        return {value: plain in bads for value, plain in plains.items() if plain in bads | goods}

    def _check_present(self, side: str, named: list[str], found: set[str], counts: Counter[str]) -> None:
        """Later data may lack one of the card's rarer values. Any other absence is likely a slip."""
        known = [*self._trained.bads, *self._trained.goods] if found else []
        for value in _without(named, [*found, *known]) if len(counts) > 1 else ():
            raise DataError(
                f"The target {self.target!r} never has the {side} value {value!r}. "
                f"Choose from {listing(sorted(counts))}."
            )

    def _unnamed(self, counts: Counter[str], shown: Mapping[str, str], bads: set[str]) -> DataError:
        texts = {plain: shown[plain] for plain, _ in counts.most_common()}
        found = f"The target {self.target!r} has the values {listing(sorted(texts.values()))}."
        if len(counts) <= 2:
            return DataError(f"{found} Name each that is bad with --bad-value (bad_value=).")
        goods = {plain for plain in texts if plain not in bads and _SOUNDS_GOOD.search(plain)}
        lines = [found]
        lines += [f"  {text!r}: {rows_text(counts[plain])}" for plain, text in texts.items()]
        lines.append(
            "Name each that is bad with --bad-value (bad_value=), and each that is good with --good-value "
            "(good_value=). Rows with any other value, such as loans that are still open, are then left "
            "out. In a spec, check and complete these lines:"
        )
        for key, side in (("bad_value", bads), ("good_value", goods)):
            values = [text for plain, text in texts.items() if plain in side]
            lines.append(f"  {key} = {json.dumps(values or ['...'], ensure_ascii=False)}")
        return DataError("\n".join(lines))


def _text(value: object) -> str:
    return plain_value(value) if isinstance(value, float) else str(value).strip()


def trained_weight(card: Card) -> str | None:
    weight = card.training.spec.get("weight") if card.training else None
    return weight if isinstance(weight, str) else None


def wrong_weights(weight: str, rows: int) -> DataError:
    """A weight is never negative or infinite, and only a row with no outcome may lack one."""
    return DataError(
        f"The weight {weight!r} is missing, negative or infinite on {rows_text(rows)}. Correct them."
    )


def report_gaps(definition: Definition, rows: int, no_outcome: int, no_weight: int) -> None:
    if definition.target and no_outcome:
        inform(f"{no_outcome:,} of {rows:,} rows have no outcome in the column {definition.target!r}.")
    if no_weight:
        inform(f"{no_weight:,} rows have no {definition.weight!r}, so each counts as one applicant.")
