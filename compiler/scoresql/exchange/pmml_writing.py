"""A card as a PMML 4.4 Scorecard."""

import re
from importlib.metadata import version
from pathlib import Path
from xml.etree.ElementTree import Element, indent, tostring

from scoresql.card import Bin, Card, Feature, Policy, Scale
from scoresql.card.arguments import usual_reasons
from scoresql.card.base import number_text, value_text
from scoresql.exchange.pmml_document import OTHER_EXTENSION, PERCENT_EXTENSION, SCALE_EXTENSION, add
from scoresql.exchange.pmml_spellings import LISTED, derived_fields, normalising_function

_DATA_TYPES = {"number": "double", "text": "string", "boolean": "boolean"}
_PRECEDENCE = ("missing", "special", "range", "category", "other", "unseen")


def _unused(name: str, card: Card) -> str:
    """Inputs and outputs share one set of names."""
    return _unused(f"{name}_", card) if name in card.feature_names else name


def write_pmml(card: Card, path: Path) -> None:
    root = Element("PMML", xmlns="http://www.dmg.org/PMML-4_4", version="4.4")
    header = add(root, "Header", description=f"Card {card.fingerprint}. A higher score is safer.")
    add(header, "Application", name="scoresql", version=version("scoresql"))
    dictionary = add(root, "DataDictionary")
    normalised = [feature for feature in card.features if feature.match == "normalised"]
    if normalised:
        add(root, "TransformationDictionary").append(normalising_function())
    with_reasons = card.gives_reasons
    method = card.reasons.baseline if card.reasons.baseline in ("mean", "max") else "other"
    model = add(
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
        add(model, "Extension", name=SCALE_EXTENSION, value=numbers)
    schema = add(model, "MiningSchema")
    _outputs(add(model, "Output"), card)
    if normalised:
        transformations = add(model, "LocalTransformations")
        for feature in normalised:
            transformations.extend(derived_fields(feature.name, (bin.values for bin in feature.bins)))
    characteristics = add(model, "Characteristics")
    for feature in card.features:
        optype = "continuous" if feature.type == "number" else "categorical"
        field = add(
            dictionary, "DataField", name=feature.name, optype=optype, dataType=_DATA_TYPES[feature.type]
        )
        if feature.percent:
            add(field, "Extension", name=PERCENT_EXTENSION, value=feature.percent)
        if feature.type == "number":
            add(field, "Value", value="NaN", property="missing")
        add(schema, "MiningField", name=feature.name)
        _characteristic(characteristics, feature, with_reasons)
    target = _unused("total", card)
    add(dictionary, "DataField", name=target, optype="continuous", dataType="double")
    add(schema, "MiningField", name=target, usageType="target")
    indent(root)
    # A parser would read a bare carriage return as a line feed.
    path.write_bytes(tostring(root, encoding="utf-8", xml_declaration=True).replace(b"\r", b"&#13;"))


def _outputs(output: Element, card: Card) -> None:
    def field(name: str, feature: str, numeric: bool, rank: int | None = None) -> Element:
        optype, data_type = ("continuous", "double") if numeric else ("categorical", "string")
        name = _unused(name, card)
        return add(
            output, "OutputField", name=name, optype=optype, dataType=data_type, feature=feature, rank=rank
        )

    score = field("score", "predictedValue", True).attrib["name"]
    if card.scale:
        _probability(field("pd", "transformedValue", True), score, card.scale)
    if card.policy:
        _bands(field("band", "transformedValue", False), score, card.policy, card.decimals)
    for rank in range(1, usual_reasons(card) + 1):
        field(f"reason_{rank}", "reasonCode", False, rank)


def _probability(field: Element, score: str, scale: Scale) -> None:
    """1 / (1 + exp((score - offset) / factor))"""

    def constant(parent: Element, value: float) -> None:
        add(parent, "Constant", number_text(value), dataType="double")

    for function in ("/", "+"):
        field = add(field, "Apply", function=function)
        constant(field, 1)
    log_odds = add(add(field, "Apply", function="exp"), "Apply", function="/")
    difference = add(log_odds, "Apply", function="-")
    add(difference, "FieldRef", field=score)
    constant(difference, scale.offset)
    constant(log_odds, scale.factor)


def _bands(field: Element, score: str, policy: Policy, decimals: int) -> None:
    steps, upper = (
        add(field, "Discretize", field=score, dataType="string", defaultValue=policy.bands[-1].name),
        None,
    )
    for band in policy.bands[:-1]:
        # An evaluator sums doubles, so a score can fall a hair short of the edge that it is on.
        lower = round((band.lower or 0) - 0.5 / 10**decimals, decimals + 1)
        step = add(steps, "DiscretizeBin", binValue=band.name)
        add(step, "Interval", closure="closedOpen", leftMargin=lower, rightMargin=upper)
        upper = lower


def _characteristic(parent: Element, feature: Feature, with_reasons: bool) -> None:
    characteristic = add(
        parent,
        "Characteristic",
        name=feature.name,
        reasonCode=feature.reason or feature.name,
        baselineScore=feature.baseline if with_reasons else None,
    )
    if feature.match == "normalised":
        feature = feature.replace(name=LISTED + feature.name)
    # With no attribute that matches, PMML gives no score.
    bins = [bin for bin in feature.bins if bin.points is not None]
    for bin in sorted(bins, key=lambda bin: _PRECEDENCE.index(bin.kind)):
        attribute = add(characteristic, "Attribute", partialScore=bin.points, reasonCode=bin.reason)
        if bin.kind == "missing":
            add(attribute, "SimplePredicate", field=feature.name, operator="isMissing")
        elif bin.kind == "other":
            add(attribute, "Extension", name=OTHER_EXTENSION)
            add(attribute, "SimplePredicate", field=feature.name, operator="isNotMissing")
        elif bin.kind == "range":
            _range(attribute, feature, bin)
        elif bin.values:
            _values(attribute, feature, bin)
        elif len(bins) == 1:
            # A characteristic must name its field somewhere.
            either = add(attribute, "CompoundPredicate", booleanOperator="or")
            for test in ("isMissing", "isNotMissing"):
                add(either, "SimplePredicate", field=feature.name, operator=test)
        else:
            add(attribute, "True")


def _range(parent: Element, feature: Feature, bin: Bin) -> None:
    operators = ("greaterOrEqual", "lessThan") if feature.closed == "left" else ("greaterThan", "lessOrEqual")
    tests: list[tuple[str, float | None]] = [
        (test, end) for test, end in zip(operators, (bin.lower, bin.upper), strict=True) if end is not None
    ]
    if len(tests) == 2:
        parent = add(parent, "CompoundPredicate", booleanOperator="and")
    for test, end in tests or [("isNotMissing", None)]:
        add(parent, "SimplePredicate", field=feature.name, operator=test, value=end)


def _values(parent: Element, feature: Feature, bin: Bin) -> None:
    texts = [value_text(value) for value in bin.values]
    # Evaluators differ on escapes and white space inside an Array.
    plain = all(text.isprintable() and re.fullmatch(r'[^"\\]+', text) for text in texts)
    if len(texts) > 1 and plain and feature.type != "boolean":
        predicate = add(parent, "SimpleSetPredicate", field=feature.name, booleanOperator="isIn")
        array = add(predicate, "Array", n=len(texts), type="string" if feature.type == "text" else "real")
        array.text = " ".join(f'"{text}"' if feature.type == "text" else text for text in texts)
        return
    if len(texts) > 1:
        parent = add(parent, "CompoundPredicate", booleanOperator="or")
    for text in texts:
        add(parent, "SimplePredicate", field=feature.name, operator="equal", value=text)
