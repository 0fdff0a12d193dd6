"""A card as a PMML 4.4 Scorecard."""

import re
from importlib.metadata import version
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from scoresql.card import Bin, Card, Feature, Policy, Scale
from scoresql.card.base import number_text, value_text
from scoresql.card.outputs import usual_reasons
from scoresql.errors import OutputError
from scoresql.exchange.pmml_document import SCALE_EXTENSION

_DATA_TYPES = {"number": "double", "text": "string", "boolean": "boolean"}
_PRECEDENCE = ("missing", "special", "range", "category", "unseen")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def _add(parent: Element, tag: str, **attributes: str | float | None) -> Element:
    texts = {name: value_text(value) for name, value in attributes.items() if value is not None}
    for text in texts.values():
        if _NOT_XML.search(text):
            raise OutputError(
                f"XML cannot hold the control character in {text[:60]!r}. Export as CSV instead."
            )
    return SubElement(parent, tag, texts)


def _unused(name: str, card: Card) -> str:
    """Inputs and outputs share one set of names."""
    return _unused(f"{name}_", card) if name in card.feature_names else name


def write_pmml(card: Card, path: Path) -> None:
    root = Element("PMML", xmlns="http://www.dmg.org/PMML-4_4", version="4.4")
    header = _add(root, "Header", description=f"Card {card.fingerprint}. A higher score is safer.")
    _add(header, "Application", name="scoresql", version=version("scoresql"))
    dictionary = _add(root, "DataDictionary")
    with_reasons = card.gives_reasons
    method = card.reasons.baseline if card.reasons.baseline in ("mean", "max") else "other"
    model = _add(
        root,
        "Scorecard",
        functionName="regression",
        initialScore=card.base_points,
        useReasonCodes=with_reasons,
        reasonCodeAlgorithm="pointsBelow",
        baselineMethod=method if with_reasons else None,
    )
    if scale := card.scale:
        numbers = " ".join(map(number_text, (scale.points, scale.odds, scale.pdo)))
        _add(model, "Extension", name=SCALE_EXTENSION, value=numbers)
    schema = _add(model, "MiningSchema")
    _outputs(_add(model, "Output"), card)
    characteristics = _add(model, "Characteristics")
    for feature in card.features:
        optype = "continuous" if feature.type == "number" else "categorical"
        field = _add(
            dictionary, "DataField", name=feature.name, optype=optype, dataType=_DATA_TYPES[feature.type]
        )
        if feature.type == "number":
            _add(field, "Value", value="NaN", property="missing")
        _add(schema, "MiningField", name=feature.name)
        _characteristic(characteristics, feature, with_reasons)
    target = _unused("total", card)
    _add(dictionary, "DataField", name=target, optype="continuous", dataType="double")
    _add(schema, "MiningField", name=target, usageType="target")
    indent(root)
    ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)


def _outputs(output: Element, card: Card) -> None:
    def add(name: str, feature: str, numeric: bool, rank: int | None = None) -> Element:
        optype, data_type = ("continuous", "double") if numeric else ("categorical", "string")
        name = _unused(name, card)
        return _add(
            output, "OutputField", name=name, optype=optype, dataType=data_type, feature=feature, rank=rank
        )

    score = add("score", "predictedValue", True).attrib["name"]
    if card.scale:
        _probability(add("pd", "transformedValue", True), score, card.scale)
    if card.policy:
        _bands(add("band", "transformedValue", False), score, card.policy, card.decimals)
    for rank in range(1, usual_reasons(card) + 1):
        add(f"reason_{rank}", "reasonCode", False, rank)


def _probability(field: Element, score: str, scale: Scale) -> None:
    """1 / (1 + exp((score - offset) / factor))"""

    def constant(parent: Element, value: float) -> None:
        _add(parent, "Constant", dataType="double").text = number_text(value)

    for function in ("/", "+"):
        field = _add(field, "Apply", function=function)
        constant(field, 1)
    log_odds = _add(_add(field, "Apply", function="exp"), "Apply", function="/")
    difference = _add(log_odds, "Apply", function="-")
    _add(difference, "FieldRef", field=score)
    constant(difference, scale.offset)
    constant(log_odds, scale.factor)


def _bands(field: Element, score: str, policy: Policy, decimals: int) -> None:
    steps, upper = (
        _add(field, "Discretize", field=score, dataType="string", defaultValue=policy.bands[-1].name),
        None,
    )
    for band in policy.bands[:-1]:
        # An evaluator sums doubles, so a score can fall a hair short of the edge that it is on.
        lower = round((band.lower or 0) - 0.5 / 10**decimals, decimals + 1)
        step = _add(steps, "DiscretizeBin", binValue=band.name)
        _add(step, "Interval", closure="closedOpen", leftMargin=lower, rightMargin=upper)
        upper = lower


def _characteristic(parent: Element, feature: Feature, with_reasons: bool) -> None:
    characteristic = _add(
        parent,
        "Characteristic",
        name=feature.name,
        reasonCode=feature.reason or feature.name,
        baselineScore=feature.baseline if with_reasons else None,
    )
    # With no attribute that matches, PMML gives no score.
    bins = [bin for bin in feature.bins if bin.points is not None]
    for bin in sorted(bins, key=lambda bin: _PRECEDENCE.index(bin.kind)):
        attribute = _add(characteristic, "Attribute", partialScore=bin.points, reasonCode=bin.reason)
        if bin.kind == "missing":
            _add(attribute, "SimplePredicate", field=feature.name, operator="isMissing")
        elif bin.kind == "range":
            _range(attribute, feature, bin)
        elif bin.values:
            _values(attribute, feature, bin)
        elif len(bins) == 1:
            # A characteristic must name its field somewhere.
            either = _add(attribute, "CompoundPredicate", booleanOperator="or")
            for test in ("isMissing", "isNotMissing"):
                _add(either, "SimplePredicate", field=feature.name, operator=test)
        else:
            _add(attribute, "True")


def _range(parent: Element, feature: Feature, bin: Bin) -> None:
    operators = ("greaterOrEqual", "lessThan") if feature.closed == "left" else ("greaterThan", "lessOrEqual")
    tests: list[tuple[str, float | None]] = [
        (test, end) for test, end in zip(operators, (bin.lower, bin.upper), strict=True) if end is not None
    ]
    if len(tests) == 2:
        parent = _add(parent, "CompoundPredicate", booleanOperator="and")
    for test, end in tests or [("isNotMissing", None)]:
        _add(parent, "SimplePredicate", field=feature.name, operator=test, value=end)


def _values(parent: Element, feature: Feature, bin: Bin) -> None:
    texts = [value_text(value) for value in bin.values]
    # Evaluators differ on escapes and white space inside an Array.
    plain = all(text.isprintable() and re.fullmatch(r'[^"\\]+', text) for text in texts)
    if len(texts) > 1 and plain and feature.type != "boolean":
        predicate = _add(parent, "SimpleSetPredicate", field=feature.name, booleanOperator="isIn")
        array = _add(predicate, "Array", n=len(texts), type="string" if feature.type == "text" else "real")
        array.text = " ".join(f'"{text}"' if feature.type == "text" else text for text in texts)
        return
    if len(texts) > 1:
        parent = _add(parent, "CompoundPredicate", booleanOperator="or")
    for text in texts:
        _add(parent, "SimplePredicate", field=feature.name, operator="equal", value=text)
