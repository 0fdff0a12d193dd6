import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scoresql
from scoresql.errors import CardError
from tests.cards import neighbours
from tests.exchange.applicants import points


def simple(operator, value=None, field="x"):
    value = "" if value is None else f' value="{value}"'
    return f'<SimplePredicate field="{field}" operator="{operator}"{value}/>'


def compound(operator, *parts):
    return f'<CompoundPredicate booleanOperator="{operator}">{"".join(parts)}</CompoundPredicate>'


def document(*predicates, type="double", declared="", mining="", model='useReasonCodes="false"', extra=""):
    """One characteristic whose attributes give 1, 2, 3... points."""
    attributes = "".join(
        f'<Attribute partialScore="{n}">{p}</Attribute>' for n, p in enumerate(predicates, 1)
    )
    optype = "categorical" if type in ("string", "boolean") else "continuous"
    return f"""<PMML xmlns="http://www.dmg.org/PMML-4_4" version="4.4"><Header/>
    <DataDictionary><DataField name="x" optype="{optype}" dataType="{type}">{declared}</DataField>
    <DataField name="total" optype="continuous" dataType="double"/></DataDictionary>
    <Scorecard functionName="regression" {model}>
    <MiningSchema><MiningField name="x" {mining}/>
    <MiningField name="total" usageType="target"/></MiningSchema>
    {extra}<Characteristics><Characteristic name="c" reasonCode="R" baselineScore="3">{attributes}
    </Characteristic></Characteristics></Scorecard></PMML>"""


SPLIT = [simple("lessThan", 5), simple("greaterOrEqual", 5)]
REFUSED = {
    "BasicComplexPartialScore.pmml": "ComplexPartialScore",
    "NestedComplexPartialScore.pmml": "ComplexPartialScore",
    "dmg_scorecard_example.xml": "ComplexPartialScore",
    "CompoundPredicateScorecard.pmml": "CompoundPredicate with several fields",
    "CompoundNestedPredicateScorecard.pmml": "CompoundPredicate with several fields",
}


def test_public_files_give_their_owners_results(shared_data):
    cases = json.loads((shared_data / "pmml" / "cases.json").read_text())
    for name, construct in REFUSED.items():
        with pytest.raises(CardError, match=construct):
            scoresql.import_card(shared_data / "pmml" / name)
    cases = [case for case in cases if case["pmml"] not in REFUSED]
    assert len(cases) == 11
    for case in cases:
        expected = case["reason_codes"] or []
        card = scoresql.import_card(shared_data / "pmml" / case["pmml"])
        result = scoresql.score_one(card, case["inputs"], reasons=len(expected))
        assert result["score"] == case["score"]
        assert [result[f"reason_{n + 1}"] for n in range(len(expected))] == expected


def test_reason_codes_and_baselines(imported):
    text = document(*SPLIT, model='initialScore="0.5"').replace('Score="2"', 'Score="2" reasonCode="OLD"')
    card = imported(text, ".pmml")
    results = [scoresql.score_one(card, {"x": x}, reasons=1) for x in (0, 9)]
    assert [(each["score"], each["reason_1"]) for each in results] == [(1.5, "R"), (2.5, "OLD")]
    assert (card.reasons.baseline, card.features[0].baseline, card.scale) == ("given", 3, None)


def test_the_first_match_wins_and_no_match_is_no_score(imported):
    predicates = [
        simple("equal", -9),
        simple("lessThan", 5),
        simple("lessOrEqual", 9),
        simple("isNotMissing"),
    ]
    card = imported(document(*predicates), ".pmml")
    assert [points(card, "x", x) for x in (-9, -10, 5, 9, 9.5, None)] == [1, 2, 3, 3, 4, None]


def test_integer_ranges_need_not_touch(imported):
    predicates = [simple("lessOrEqual", 18), simple("greaterOrEqual", 19)]
    assert imported(document(*predicates, type="integer"), ".pmml").features[0].cuts == (19,)
    with pytest.raises(CardError, match="no points for numbers above 18 and below 19"):
        imported(document(*predicates), ".pmml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (document(compound("and", *SPLIT, simple("equal", 1, "y"))), "CompoundPredicate with several fields"),
        (
            document(SPLIT[0] + '<ComplexPartialScore><FieldRef field="x"/></ComplexPartialScore>'),
            "ComplexPar",
        ),
        (document(*SPLIT, model='reasonCodeAlgorithm="pointsAbove"'), "pointsAbove"),
        (document(*SPLIT, model='isScorable="false"'), "isScorable"),
        (document(*SPLIT, mining='outliers="asExtremeValues"'), "outliers"),
        (
            document(*SPLIT, extra='<Targets><Target rescaleFactor="2"/></Targets>'),
            "Target with rescaleFactor",
        ),
        (document(*SPLIT, type="date"), 'dataType="date"'),
        (document(*SPLIT, type="string"), "lessThan"),
        (document(*SPLIT).replace("Scorecard", "TreeModel"), "TreeModel"),
        (
            document(
                simple("equal", 1, "y"),
                extra='<LocalTransformations><DerivedField name="y"/></LocalTransformations>',
            ),
            "DerivedField",
        ),
        (document(*SPLIT, model='initalScore="600"'), "unknown attribute 'initalScore'"),
        (document(simple("lessThan", "1_0")), "no finite number"),
        (document(simple("isNotMissing"), type="string"), "no points for a missing value"),
        ('<!DOCTYPE PMML [<!ENTITY a "5">]>' + document(simple("lessThan", "&a;")), "entity"),
        (
            document('<CompoundPredicate booleanOperator="or">' * 60 + "</CompoundPredicate>" * 60),
            "over 50 deep",
        ),
        (document(*SPLIT, extra="<Extension/>" * 500_000), "over 500,000 elements"),
        (document(*(simple("equal", n) for n in range(1001))), "over 1,000 attributes"),
        (document(compound("or", *(simple("equal", n) for n in range(10_001)))), "over 10,000 values"),
    ],
    ids=lambda each: each if len(each) < 50 else "",
)
def test_what_a_card_cannot_hold_is_refused_by_name(imported, text, message):
    with pytest.raises(CardError, match=message):
        imported(text, ".pmml")


@st.composite
def documents(draw):
    type = draw(st.sampled_from(["double", "double", "integer", "string"]))
    constants = st.integers(0, 5)
    operators = ["equal", "notEqual"] + ["lessThan", "lessOrEqual", "greaterThan", "greaterOrEqual"] * (
        type != "string"
    )
    kind = {"double": "real", "integer": "int"}.get(type, type)
    sets = st.builds(
        f'<SimpleSetPredicate field="x" booleanOperator="{{}}"><Array type="{kind}">{{}} {{}}</Array>'
        "</SimpleSetPredicate>".format,
        st.sampled_from(["isIn", "isNotIn"]),
        constants,
        constants,
    )
    tests = st.builds(simple, st.sampled_from(operators), constants)
    leaves = tests | tests | sets | st.sampled_from([simple("isMissing"), simple("isNotMissing"), "<False/>"])
    joints = st.sampled_from(["and", "or", "xor", "surrogate"])
    predicates = st.recursive(leaves, lambda part: st.builds(compound, joints, part, part), max_leaves=4)
    declared = ["", "", '<Value value="2" property="missing"/>', '<Value value="3" property="invalid"/>']
    declared.append(
        '<Value value="1"/><Value value="4"/>'
        if type == "string"
        else '<Interval closure="closedOpen" leftMargin="1" rightMargin="5"/>'
    )
    mining = [
        "",
        'invalidValueTreatment="asMissing"',
        'invalidValueTreatment="asIs"',
        'missingValueReplacement="1"',
    ]
    return type, document(
        draw(tests),
        *draw(st.lists(predicates, max_size=4)),
        *["<True/>"] * draw(st.booleans()),
        type=type,
        declared=draw(st.sampled_from(declared)),
        mining=draw(st.sampled_from(mining)),
    )


@settings(max_examples=200)
@given(documents())
def test_random_predicates_score_as_in_jpmml(jpmml, tmp_path, drawn):
    type, text = drawn
    (path := tmp_path / "card.pmml").write_text(text)
    values = {"double": [n / 2 for n in range(-2, 13)], "integer": range(-1, 7), "string": "0123456"}[type]
    rows = [{"x": value} for value in [*values, None]]
    theirs = [result and result["total"] for result in jpmml(path, rows)]
    try:
        card = scoresql.import_card(path)
    except CardError as error:
        assert None in theirs and "no points for" in str(error)
        if not any(theirs):
            return
        card = scoresql.import_card(path, unseen="worst")
        theirs = [score or card.score_range[0] for score in theirs]
    assert [scoresql.score_one(card, row)["score"] for row in rows] == theirs


@pytest.mark.parametrize("cut", [0.3, 0.699999988079071, 25, -1e-3, 16777217])
def test_a_32_bit_field_takes_the_bins_that_jpmml_gives(imported, jpmml, tmp_path, cut):
    tests = [simple("equal", -9), simple("lessThan", cut), simple("lessOrEqual", cut), "<True/>"]
    card = imported(document(*tests, type="float"), ".pmml")
    near = [x for edge in (cut, -9.0, *card.features[0].cuts) for x in neighbours(float(edge))]
    rows = [{"x": x} for x in [*near, 0.7, 0.1 + 0.2]]
    theirs = [row["total"] for row in jpmml(tmp_path / "card.pmml", rows)]
    assert [points(card, "x", row["x"]) for row in rows] == theirs
