"""Working out which values of a field a PMML predicate takes.

The constants that a characteristic mentions cut its field into regions, within which no predicate can change.
A set of regions is a bit mask.
"""

import math
import operator
import re
from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from scoresql.card import Value, ValueType
from scoresql.card.feature import MAX_CATEGORIES
from scoresql.exchange.pmml_document import (
    Refused,
    attribute,
    children,
    choice,
    damaged,
    number,
    only,
    unsupported,
)

_TYPES: dict[str, ValueType] = {
    "string": "text",
    "double": "number",
    "float": "number",
    "integer": "number",
    "boolean": "boolean",
}
_ORDERINGS = ("lessThan", "lessOrEqual", "greaterThan", "greaterOrEqual")
_INFINITIES = {
    "inf": math.inf,
    "+inf": math.inf,
    "infinity": math.inf,
    "-inf": -math.inf,
    "-infinity": -math.inf,
}


class Match(NamedTuple):
    regions: int
    missing: bool | None
    """What the predicate says of a missing value. None is unknown, which takes nothing."""


def array_items(array: Element) -> list[str]:
    items = re.findall(r'"((?:\\"|[^"])*)"|(\S+)', array.text or "")
    if any('"' in bare for _, bare in items):
        raise damaged("an Array has a quote that is out of place")
    if "n" in array.attrib and number(array.attrib["n"]) != len(items):
        raise damaged(f"an Array says that it has {array.attrib['n'][:20]} items, but has {len(items)}")
    return [bare or quoted.replace('\\"', '"') for quoted, bare in items]


class Regions:
    """Region 2i + 1 is constant i. The even regions are the numbers between, or for text all other values."""

    def __init__(self, field: Element, mining: Element, characteristic: Element) -> None:
        self.name = attribute(field, "name")
        self.data_type = choice(field, "dataType", *_TYPES, required=True)
        self.type = _TYPES[self.data_type]
        texts = [
            each.attrib["value"] for each in characteristic.iter("SimplePredicate") if "value" in each.attrib
        ]
        texts += [item for each in characteristic.iter("Array") for item in array_items(each)]
        texts += [value for each in field.iter("Interval") for key, value in each.items() if "Margin" in key]
        texts += [value for key, value in mining.items() if key == "missingValueReplacement"]
        texts += [attribute(each, "value") for each in self.declared(field)]
        values = [
            value for value in dict.fromkeys(map(self.value, texts)) if value not in _INFINITIES.values()
        ]
        if len(values) > MAX_CATEGORIES:
            raise Refused(
                f"lists over {MAX_CATEGORIES:,} values of {self.name!r}. Leave the rare ones to <True/>."
            )
        self.constants: list[Value] = [False, True] if self.type == "boolean" else values
        if self.type == "number":
            self.constants.sort(key=float)
        self._position = {value: 2 * i + 1 for i, value in enumerate(self.constants)}
        self.count = 2 * len(self.constants) + 1
        self.every = (1 << self.count) - 1
        self.ordered = field.find("Interval") is not None or any(
            each.get("operator") in _ORDERINGS for each in characteristic.iter("SimplePredicate")
        )

    def declared(self, field: Element) -> list[Element]:
        """The field's Value elements, less spellings of missing, such as NaN, that its type cannot hold."""
        return [
            each
            for each in field.findall("Value")
            if self.type == "text"
            or each.get("property") != "missing"
            or re.search("[0-9]", each.get("value", ""))
        ]

    def value(self, text: str) -> Value:
        if self.type == "number":
            value = _INFINITIES.get(text.strip().lower()) or number(text)
            with np.errstate(over="ignore"):
                return float(str(np.float32(value))) + 0.0 if self.data_type == "float" else value
        if self.type == "boolean":
            if text.lower() not in ("true", "false", "1", "0"):
                raise damaged(f"{text[:60]!r} is neither true nor false")
            return text.lower() in ("true", "1")
        return text

    def among(self, texts: Iterable[str]) -> int:
        values = {self.value(text) for text in texts}
        return sum(1 << self._position[value] for value in values if value in self._position)

    def compared(self, ordering: str, text: str) -> int:
        if self.type != "number":
            raise unsupported(f'operator="{ordering}"', f"{self.name!r} is not a number")
        value = self.value(text)
        if value in self._position:
            below = (1 << self._position[value] + (ordering in ("lessOrEqual", "greaterThan"))) - 1
        else:
            below = self.every if value == math.inf else 0
        return below if ordering.startswith("less") else self.every & ~below

    def within(self, interval: Element) -> int:
        closure = choice(
            interval, "closure", "openOpen", "openClosed", "closedOpen", "closedClosed", required=True
        )
        above = "greaterOrEqual" if closure.startswith("closed") else "greaterThan"
        below = "lessOrEqual" if closure.endswith("Closed") else "lessThan"
        lower, upper = interval.get("leftMargin", "-inf"), interval.get("rightMargin", "inf")
        return self.compared(above, lower) & self.compared(below, upper)

    def match(self, predicate: Element) -> Match:
        if predicate.tag in ("True", "False"):
            return Match(self.every, True) if predicate.tag == "True" else Match(0, False)
        if predicate.tag == "CompoundPredicate":
            return self._compound(predicate)
        if predicate.tag == "SimpleSetPredicate":
            inside = choice(predicate, "booleanOperator", "isIn", "isNotIn", required=True) == "isIn"
            listed = self.among(array_items(only(predicate, "Array")))
            return Match(listed if inside else self.every & ~listed, None)
        tests = ("isMissing", "isNotMissing", "equal", "notEqual", *_ORDERINGS)
        test = choice(predicate, "operator", *tests, required=True)
        if test.endswith("Missing"):
            return Match(0, True) if test == "isMissing" else Match(self.every, False)
        if test in _ORDERINGS:
            return Match(self.compared(test, attribute(predicate, "value")), None)
        same = self.among([attribute(predicate, "value")])
        return Match(same if test == "equal" else self.every & ~same, None)

    def _compound(self, predicate: Element) -> Match:
        joint = choice(predicate, "booleanOperator", "and", "or", "xor", "surrogate", required=True)
        parts = [self.match(each) for each in children(predicate)]
        if not parts:
            raise damaged("a CompoundPredicate is empty")
        known = [part.missing for part in parts if part.missing is not None]
        if joint == "surrogate":
            return Match(parts[0].regions, known[0] if known else None)
        join = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}[joint]
        settled = len(known) == len(parts) or (joint != "xor" and (joint == "or") in known)
        return Match(reduce(join, (part.regions for part in parts)), reduce(join, known) if settled else None)

    def can_occur(self, region: int) -> bool:
        """Between 18 and 19 there is no integer, and between neighbouring 32-bit floats no other."""
        if self.data_type == "float" and region % 2 == 0 and 0 < region < self.count - 1:
            below, above = np.array(self.constants[region // 2 - 1 : region // 2 + 1], np.float32)
            return bool(np.nextafter(below, above) < above)
        if self.data_type != "integer" or region in (0, self.count - 1):
            return True
        if region % 2:
            return float(self.constants[region // 2]).is_integer()
        return math.floor(float(self.constants[region // 2 - 1])) + 1 < float(self.constants[region // 2])
