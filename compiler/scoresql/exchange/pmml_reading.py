"""Reading a PMML Scorecard. Within a characteristic, the first attribute that matches gives the points."""

import io
import math
from collections.abc import Iterator
from itertools import groupby
from xml.etree.ElementTree import Element

import numpy as np
from pydantic import ValidationError

from scoresql.card import Scale, Value
from scoresql.card.base import first_problem
from scoresql.card.feature import MAX_BINS
from scoresql.card.model import MAX_FEATURES
from scoresql.errors import CardError, listing
from scoresql.exchange import pmml_document as document
from scoresql.exchange import pmml_spellings as spellings
from scoresql.exchange.direction import check_direction
from scoresql.exchange.drafts import UNCOVERED, Award, CardDraft, Draft, Start
from scoresql.exchange.pmml_document import Refused, attribute, choice, damaged, number, only, unsupported
from scoresql.exchange.pmml_regions import Regions
from scoresql.support.progress import inform

_NOT_MODELS = ("Header", "MiningBuildTask", "DataDictionary", "TransformationDictionary")
_TARGET_DEFAULTS = {"rescaleConstant": 0, "rescaleFactor": 1}


def read_pmml(content: bytes, title: str, higher_is_riskier: bool) -> CardDraft:
    root = document.parse(io.BytesIO(content), title)
    try:
        card = _card(root, scorecard := _scorecard(root))
        # Reasons are the characteristics that raise the risk. The other algorithm is only the default.
        if choice(scorecard, "reasonCodeAlgorithm", "pointsBelow", "pointsAbove") == "pointsAbove":
            check_direction(True, higher_is_riskier, title, 'its reasonCodeAlgorithm="pointsAbove"')
        return card
    except ValidationError as error:
        raise CardError(f"{title} makes no valid card: {first_problem(error)}. Correct it.") from None
    except Refused as problem:
        raise CardError(f"{title} {problem}") from None


def _scorecard(root: Element) -> Element:
    if root.tag != "PMML":
        raise damaged(f"its root is {root.tag[:60]}")
    for model in document.children(root):
        if model.tag not in (*_NOT_MODELS, "Scorecard"):
            raise unsupported(model.tag[:60], "it is no Scorecard")
    scorecard = only(root, "Scorecard")
    document.check_names(scorecard)
    document.check_names(only(root, "DataDictionary"))
    choice(scorecard, "functionName", "regression")
    choice(scorecard, "isScorable", "true", "1")
    for target in scorecard.iterfind("Targets/Target"):
        for name, value in target.items():
            default = name in _TARGET_DEFAULTS and number(value) == _TARGET_DEFAULTS[name]
            if name not in ("field", "optype") and not default:
                raise unsupported(f"Target with {name}", "it changes the sum of the points")
    return scorecard


def _card(root: Element, scorecard: Element) -> CardDraft:
    card = CardDraft([], number(scorecard.get("initialScore", "0")), _scale(scorecard))
    with_reasons = choice(scorecard, "useReasonCodes", "true", "1", "false", "0") in ("true", "1")
    fields, mining = _by_name(only(root, "DataDictionary")), _by_name(only(scorecard, "MiningSchema"))
    derived = {
        each.get("name"): each for tag in ("DerivedField", "DefineFunction") for each in root.iter(tag)
    }
    for characteristic in only(scorecard, "Characteristics").findall("Characteristic"):
        name = tested = _field_name(characteristic)
        if (
            name not in fields
            and name in derived
            and (name := name.removeprefix(spellings.LISTED)) not in fields
        ):
            raise unsupported("DerivedField", f"{name!r} is computed from other fields")
        if name not in fields or name not in mining:
            raise damaged(f"the field {name[:60]!r} is not in both its DataDictionary and its MiningSchema")
        if any(each.name == name for each in card.features):
            raise unsupported("two Characteristic elements for one field", f"both read {name!r}")
        if len(card.features) == MAX_FEATURES:
            raise Refused(f"has over {MAX_FEATURES} characteristics, the most that a card holds.")
        draft = _feature(characteristic, fields[name], mining[name])
        if name != tested:
            draft.match = "normalised"
            _check_spellings(draft, derived)
        baseline = characteristic.get("baselineScore", scorecard.get("baselineScore"))
        draft.baseline = number(baseline) if with_reasons and baseline is not None else None
        card.features.append(draft)
    computed = [each.get("name") for each in scorecard.iterfind("Output/OutputField") if len(each)]
    if computed := [name for name in computed if not (card.scale and str(name).rstrip("_") == "pd")]:
        inform(f"Outputs that are computed from the score were not imported: {listing(computed)}.")
    return card


def _check_spellings(draft: Draft, derived: dict[str | None, Element]) -> None:
    """The file's transformations must be just those that the imported feature would be exported with."""
    fields = spellings.derived_fields(draft.name, (values for values, _ in draft.categories))
    for ours in [spellings.normalising_function(), *fields]:
        theirs = derived.get(ours.get("name"))
        if theirs is None or spellings.content(theirs) != spellings.content(ours):
            raise unsupported(
                "DerivedField", f"the spellings of {draft.name!r} do not follow from its categories"
            )


def _by_name(parent: Element) -> dict[str, Element]:
    fields = [each for each in parent if each.tag.endswith("Field")]
    found = {attribute(each, "name"): each for each in fields}
    if len(found) < len(fields):
        raise damaged(f"its {parent.tag} lists a field twice")
    return found


def _scale(scorecard: Element) -> Scale | None:
    if (extension := document.extension(scorecard, document.SCALE_EXTENSION)) is None:
        return None
    numbers = [number(each) for each in attribute(extension, "value").split()]
    if len(numbers) != 3 or min(numbers[1:]) <= 0:
        raise damaged("its scale is not points, odds and PDO")
    return Scale(points=numbers[0], odds=numbers[1], pdo=numbers[2])


def _field_name(characteristic: Element) -> str:
    tests = [*characteristic.iter("SimplePredicate"), *characteristic.iter("SimpleSetPredicate")]
    names = list(dict.fromkeys(attribute(each, "field") for each in tests))
    if len(names) == 1:
        return names[0]
    compound = characteristic.find(".//CompoundPredicate") is not None
    # A formula is the deeper obstacle, so it is named first.
    for each in characteristic.findall("Attribute"):
        _award(each)
    construct = "CompoundPredicate" if compound else "Characteristic"
    raise unsupported(
        f"{construct} with {'several fields' if names else 'no field'}",
        f"{characteristic.get('name', 'a characteristic')[:60]!r} reads {listing(names) or 'none'}",
    )


def _award(element: Element) -> Award:
    formula = element.find("ComplexPartialScore")
    if formula is None:
        return Award(number(attribute(element, "partialScore")), element.get("reasonCode"))
    parts = list(document.children(formula))
    if [part.tag for part in parts] != ["Constant"]:
        raise unsupported("ComplexPartialScore", "its points come from a formula")
    return Award(number(parts[0].text or ""), element.get("reasonCode"))


def _members(mask: int) -> Iterator[int]:
    while mask:
        region = mask.bit_length() - 1
        mask ^= 1 << region
        yield region


def _owners(
    regions: Regions, predicates: list[Element], field: Element, mining: Element
) -> tuple[list[int | None], int | None]:
    """The position of the attribute that takes each region, and of the one that takes a missing value."""
    owners: list[int | None] = [None] * regions.count
    free, missing = regions.every, None
    for position, match in enumerate(map(regions.match, predicates)):
        for region in _members(match.regions & free):
            owners[region] = position
        free &= ~match.regions
        missing = position if missing is None and match.missing else missing

    choice(mining, "outliers", "asIs")
    if "missingValueReplacement" in mining.attrib:
        replaced = regions.among([mining.attrib["missingValueReplacement"]])
        missing = next((owners[region] for region in _members(replaced)), None)
    if mining.get("missingValueTreatment") == "returnInvalid":
        missing = None
    listed = dict.fromkeys(["valid", "invalid", "missing"], 0)
    for each in regions.declared(field):
        listed[choice(each, "property", *listed)] |= regions.among([each.attrib["value"]])
    for interval in field.findall("Interval"):
        listed["valid"] |= regions.within(interval)
    invalid = listed["invalid"] | (regions.every & ~listed["valid"] if listed["valid"] else 0)
    if invalid:
        treatment = choice(mining, "invalidValueTreatment", "returnInvalid", "asMissing", "asIs")
        for region in _members(0 if treatment == "asIs" else invalid):
            owners[region] = missing if treatment == "asMissing" else None
    for region in _members(listed["missing"]):
        owners[region] = missing
    return owners, missing


def _feature(characteristic: Element, field: Element, mining: Element) -> Draft:
    attributes = characteristic.findall("Attribute")
    if len(attributes) > MAX_BINS:
        raise Refused(f"has over {MAX_BINS:,} attributes in one characteristic, the most that a card holds.")
    awards: dict[int | None, Award] = {None: UNCOVERED, **dict(enumerate(map(_award, attributes)))}
    predicates = [only(each, *document.PREDICATES) for each in attributes]
    regions = Regions(field, mining, characteristic)
    owners, missing = _owners(regions, predicates, field, mining)
    catch_all = next((position for position, each in enumerate(predicates) if each.tag == "True"), None)

    draft = Draft(regions.name, regions.type, reason=characteristic.get("reasonCode"))
    marked = [document.extension(each, document.OTHER_EXTENSION) is not None for each in attributes]
    if owners[0] is not None and marked[owners[0]] and not regions.ordered:
        draft.other, rest = awards[owners[0]], catch_all
        singles = [region for region in range(1, regions.count, 2) if owners[region] != owners[0]]
    elif regions.type == "number" and (regions.ordered or owners[0] not in (None, catch_all)):
        draft.ranges, singles = _ranges(regions, owners, awards)
        rest = None if missing is None else catch_all
    else:
        singles, rest = list(range(1, regions.count, 2)), owners[0]
    groups: dict[int | None, list[Value]] = {}
    for region in singles:
        groups.setdefault(owners[region], []).append(regions.constants[region // 2])
    (draft.special if draft.ranges else draft.categories).extend((v, awards[o]) for o, v in groups.items())
    draft.rest = awards[rest]
    draft.missing = None if missing == rest == catch_all else awards[missing]
    if (percent := document.extension(field, document.PERCENT_EXTENSION)) is not None:
        draft.percent = "fraction" if percent.get("value") == "fraction" else "number"
    return draft


def _ranges(
    regions: Regions, owners: list[int | None], awards: dict[int | None, Award]
) -> tuple[list[Start], list[int]]:
    """Where each range starts, and the regions that are special codes."""
    possible = [region for region in range(regions.count) if regions.can_occur(region)]
    singles = [
        region
        for before, region, after in zip(possible, possible[1:], possible[2:], strict=False)
        if region % 2
        and owners[region] not in (owners[before], owners[after])
        # Many doubles round to one 32-bit float, so there a single value is a narrow range.
        and regions.data_type != "float"
    ]
    starts = []
    for owner, run in groupby(sorted(set(possible) - set(singles)), owners.__getitem__):
        region = next(run)
        cut = float(regions.constants[(region - 1) // 2]) if region else -math.inf
        if region and regions.data_type == "float":
            starts.append(Start(_rounding_edge(cut, below=bool(region % 2)), "left", awards[owner]))
        elif region % 2 or not region:
            starts.append(Start(cut, "left", awards[owner]))
        elif regions.data_type == "integer" and abs(cut) < 2**53:
            starts.append(Start(math.floor(cut) + 1.0, "left", awards[owner]))
        else:
            starts.append(Start(cut, "right", awards[owner]))
    return starts, singles


def _rounding_edge(cut: float, below: bool) -> float:
    """The lowest double that rounds to the 32-bit float `cut`, or else the lowest that rounds above it."""
    narrow = np.float32(cut)
    low, high = sorted(map(float, (narrow, np.nextafter(narrow, np.float32(-np.inf if below else np.inf)))))
    if math.isinf(middle := (low + high) / 2):
        return cut if below else math.nextafter(cut, math.inf)
    return middle if np.float32(middle) == high else math.nextafter(middle, math.inf)
