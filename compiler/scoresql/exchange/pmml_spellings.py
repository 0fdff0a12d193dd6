"""The PMML transformations that turn another spelling of a category into one that the card lists.

They are also all that import accepts of DerivedField: it writes them again from the card, and compares.
"""

from collections.abc import Iterable, Sequence
from typing import Any
from xml.etree.ElementTree import Element

from scoresql.card import Bin, Feature, Value
from scoresql.exchange.pmml_document import add
from scoresql.support.cells import NORMALISED_FROM, NORMALISED_TO, normalised

_TEXT = {"optype": "categorical", "dataType": "string"}
_FUNCTION = "scoresql_normalised"
LISTED = "scoresql_listed_"
"""Before a feature's name, this names the field that its characteristic reads."""


def _constants(parent: Element, *texts: str) -> None:
    for text in texts:
        add(parent, "Constant", text, dataType="string")


def _when(parent: Element, field: str, test: str, texts: Iterable[str] = ()) -> Element:
    """An "if" that awaits its branches. Where it is given no "else", that branch is a missing value."""
    choice = add(parent, "Apply", function="if")
    add(condition := add(choice, "Apply", function=test), "FieldRef", field=field)
    _constants(condition, *sorted(texts))
    return choice


def normalising_function() -> Element:
    """PMML's own lowercase and trimBlanks would also change characters that a card leaves alone."""
    function = Element("DefineFunction", _TEXT, name=_FUNCTION)
    add(function, "ParameterField", name="text", **_TEXT)
    text = Element("FieldRef", field="text")
    for pattern, replacement in [*zip(NORMALISED_FROM, NORMALISED_TO, strict=True), (r"\A +| +\z", "")]:
        inner, text = text, Element("Apply", function="replace")
        text.append(inner)
        _constants(text, pattern, replacement)
    function.append(text)
    return function


def derived_fields(name: str, groups: Iterable[Sequence[Value]]) -> list[Element]:
    """The normalised text; then a listed category of its bin, a missing value, or text that is not listed."""
    # Only the grouping of the categories matters here.
    shapes = [Bin(kind="category", values=tuple(values), points=0) for values in groups if values]
    shapes += [Bin(kind="missing", points=0), Bin(kind="unseen", points=0)]
    feature = Feature(name=name, type="text", match="normalised", bins=tuple(shapes))
    spelt = f"{_FUNCTION}_{name}"
    spelling, field = (Element("DerivedField", _TEXT, name=each) for each in (spelt, LISTED + name))
    add(add(_when(spelling, name, "isNotMissing"), "Apply", function=_FUNCTION), "FieldRef", field=name)
    result = _when(field, name, "isNotMissing")
    bins = {text: feature.bins[index] for text, index in feature.spelling_indexes.items()}
    listed = {str(value): feature.bins[index] for value, index in feature.value_indexes.items()}
    if told_apart := [text for text, bin in listed.items() if bins.get(normalised(text)) is not bin]:
        result = _when(result, name, "isIn", told_apart)
        add(result, "FieldRef", field=name)
    if missing := [text for text, bin in bins.items() if not bin.values]:
        result = _when(result, spelt, "isNotIn", missing)
    unlisted = "unlisted"
    while unlisted in listed:
        unlisted += "_"
    first = {id(bin): min(map(str, bin.values)) for bin in feature.bins if bin.values}
    if rows := sorted((text, first[id(bin)]) for text, bin in bins.items() if bin.values):
        mapping = add(result, "MapValues", outputColumn="listed", dataType="string", defaultValue=unlisted)
        add(mapping, "FieldColumnPair", field=spelt, column="spelling")
        table = add(mapping, "InlineTable")
        for text, category in rows:
            add(row := add(table, "row"), "spelling", text)
            add(row, "listed", category)
    else:
        _constants(result, unlisted)
    return [spelling, field]


def content(element: Element) -> Any:
    """What an element says, whatever its indentation."""
    return element.tag, element.attrib, [*map(content, element)] or element.text or ""
