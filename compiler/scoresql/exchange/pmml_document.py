"""A PMML file as a checked tree. What changes a score in a way that no card can is refused by name."""

import math
import re
from collections.abc import Iterator
from typing import BinaryIO
from xml.etree.ElementTree import Element, ParseError, SubElement

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from scoresql.card.base import value_text
from scoresql.errors import CardError, OutputError

SUFFIXES = (".pmml", ".xml")
SCALE_EXTENSION = "scoresql.scale"
PERCENT_EXTENSION = "scoresql.percent"
OTHER_EXTENSION = "scoresql.other"
MAX_DEPTH = 50
MAX_ELEMENTS = 500_000

PREDICATES = ("SimplePredicate", "SimpleSetPredicate", "CompoundPredicate", "True", "False")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_FIELD = "name optype displayName"
# For each element that bears on a score: its attributes, and its children. A misspelt name would otherwise
# be passed over, and its default taken in silence.
_KNOWN = {
    "DataDictionary": ("numberOfFields", "DataField Taxonomy"),
    "DataField": (f"{_FIELD} dataType taxonomy isCyclic", "Value Interval"),
    "Value": ("value displayValue property", ""),
    "Interval": ("closure leftMargin rightMargin", ""),
    "Scorecard": (
        "modelName functionName algorithmName initialScore useReasonCodes reasonCodeAlgorithm "
        "baselineScore baselineMethod isScorable",
        "MiningSchema Output ModelStats ModelExplanation Targets LocalTransformations Characteristics "
        "ModelVerification",
    ),
    "MiningSchema": ("", "MiningField"),
    "MiningField": (
        f"{_FIELD} usageType importance outliers lowValue highValue missingValueReplacement "
        "missingValueTreatment invalidValueTreatment invalidValueReplacement",
        "",
    ),
    "Characteristics": ("", "Characteristic"),
    "Characteristic": ("name reasonCode baselineScore", "Attribute"),
    "Attribute": ("reasonCode partialScore", " ".join([*PREDICATES, "ComplexPartialScore"])),
    "SimplePredicate": ("field operator value", ""),
    "SimpleSetPredicate": ("field booleanOperator", "Array"),
    "CompoundPredicate": ("booleanOperator", " ".join(PREDICATES)),
    "Array": ("n type", ""),
}


class Refused(ValueError):
    """The message completes a sentence whose subject is the file."""


def unsupported(construct: str, why: str) -> Refused:
    return Refused(
        f"uses {construct}: {why}. On a card, each characteristic gives constant points for one field."
    )


def damaged(problem: str) -> Refused:
    return Refused(f"is not valid PMML: {problem}. Correct it, or export it again.")


def add(parent: Element, tag: str, text: str = "", /, **attributes: str | float | None) -> Element:
    texts = {name: value_text(value) for name, value in attributes.items() if value is not None}
    for each in (text, *texts.values()):
        if _NOT_XML.search(each):
            raise OutputError(
                f"XML cannot hold the control character in {each[:60]!r}. Export as CSV instead."
            )
    element = SubElement(parent, tag, texts)
    element.text = text
    return element


def extension(element: Element, name: str) -> Element | None:
    return element.find(f"Extension[@name='{name}']")


def parse(file: BinaryIO, title: str) -> Element:
    """The root, with namespaces taken off."""
    depth = 0
    try:
        events = iterparse(file, ("start", "end"))
        for count, (event, element) in enumerate(events):
            depth += 1 if event == "start" else -1
            if depth > MAX_DEPTH or count > 2 * MAX_ELEMENTS:
                raise CardError(
                    f"{title} is nested over {MAX_DEPTH} deep or has over {MAX_ELEMENTS:,} elements, "
                    "far more than a scorecard needs. Check the file."
                )
            element.tag = element.tag.rpartition("}")[2]
    except DefusedXmlException:
        raise CardError(
            f"{title} declares an XML entity, which is not safe to read. Remove its DOCTYPE."
        ) from None
    except (ParseError, ValueError, LookupError) as error:
        raise CardError(f"{title} is damaged: its XML is not valid ({error}). Export it again.") from None
    root: Element = element
    return root


def check_names(element: Element) -> None:
    if element.tag not in _KNOWN:
        return
    attributes, tags = (set(names.split()) for names in _KNOWN[element.tag])
    for name in element.attrib:
        if name not in attributes and not name.startswith(("x-", "{")):
            raise damaged(f"{element.tag} has an unknown attribute {name[:60]!r}")
    if (
        element.tag != "Array"
        and "".join([element.text or "", *(each.tail or "" for each in element)]).strip()
    ):
        raise damaged(f"{element.tag} holds stray text")
    for child in children(element):
        if child.tag not in tags:
            raise damaged(f"{element.tag} cannot hold {child.tag[:60]}")
        check_names(child)


def children(element: Element) -> Iterator[Element]:
    return (child for child in element if child.tag != "Extension")


def only(element: Element, *tags: str) -> Element:
    found = [child for child in element if child.tag in tags]
    if len(found) != 1:
        raise damaged(
            f"{element.tag} needs one {tags[0] if len(tags) == 1 else 'predicate'}, but has {len(found)}"
        )
    return found[0]


def attribute(element: Element, name: str) -> str:
    if name not in element.attrib:
        raise damaged(f"{element.tag} has no {name}")
    return element.attrib[name]


def choice(element: Element, name: str, *options: str, required: bool = False) -> str:
    """An attribute that has a fixed set of values. The first is its default."""
    value = attribute(element, name) if required else element.get(name, options[0])
    if value not in options:
        raise Refused(
            f'uses {element.tag} with {name}="{value[:60]}", which a card cannot follow. '
            f"It can follow {', '.join(options)}."
        )
    return value


def number(text: str) -> float:
    """A finite number. Python's own float() would also take 1_0 and nan."""
    plain = re.fullmatch(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?", text.strip())
    if not plain or not math.isfinite(float(text)):
        raise damaged(f"{text[:60]!r} is no finite number")
    return float(text) + 0.0
