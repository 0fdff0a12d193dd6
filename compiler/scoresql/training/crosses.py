"""Two-field characteristics: a CASE expression that names the cell of two coarsely binned fields."""

from typing import Any

from scoresql.card import Bin, Feature
from scoresql.card.base import number_text, value_text
from scoresql.errors import DataError
from scoresql.support.names import printable
from scoresql.training.binning.coarse import univariate_classing
from scoresql.training.binning.fine import screen
from scoresql.training.derived import name_sql, value_sql
from scoresql.training.sample import Sample
from scoresql.training.spec import FeatureSpec, Spec

_CLASSES = 4  # Of each field. More would leave most cells with too few bads to estimate.
_LEAST_SHARE = 0.05
_VALUES_SHOWN = 3


def cross_expression(name: str, sample: Sample, spec: Spec) -> str:
    """Text such as CASE WHEN age < 30 THEN CASE WHEN home IN ('own') THEN 'age < 30 & home = own' ..."""
    outer, inner = (_classes(_coarse(name, field, sample, spec)) for field in spec.crosses[name])

    def case(arms: list[tuple[str, str]], margin: str) -> str:
        lines = [f"WHEN {test} THEN {result}" for test, result in arms[:-1]] + [f"ELSE {arms[-1][1]}"]
        return "CASE\n" + "".join(f"{margin}  {line}\n" for line in lines) + f"{margin}END"

    def cells(first: str) -> str:
        return case([(test, value_sql(f"{first} & {second}")) for test, second in inner], "  ")

    return case([(test, cells(label)) for test, label in outer], "")


def _coarse(name: str, field: str, sample: Sample, spec: Spec) -> Feature:
    """Quartiles, or a few groups, unless the field's bins are set by hand.

    A field that matters only together with the other has no cuts of its own to find.
    """
    given = spec.feature(field)
    if field in sample.unusable and not given.type:
        raise DataError(f"Cannot cross {field!r} in {name!r}: {sample.unusable[field].text}. Correct it.")
    settings: dict[str, Any] = {"type": given.type, "match": given.match}
    settings |= given.model_dump(include={"cuts", "groups"}) if given.is_by_hand else {}
    # Only a feature's own special codes must suit its type.
    if field in spec.features and "special" in spec.features[field].model_fields_set:
        settings["special"] = given.special
    rules = FeatureSpec(
        use=True,
        method="equal_frequency",
        direction="free",
        max_bins=_CLASSES,
        min_share=_LEAST_SHARE,
        **settings,
    )
    fine = screen(sample, [field], Spec(binning=spec.binning, features={field: rules}), sample.known)[0].fine
    # A feature that is forced in always gets bins.
    assert fine
    return fine.feature if rules.fixed or fine.ordinary <= _CLASSES else univariate_classing(fine).feature()


def _classes(feature: Feature) -> list[tuple[str, str]]:
    """The test and the label of each class. The last takes whatever is left, so its test is not needed."""
    column, title = name_sql(feature.name), printable(feature.name)
    classes = [(f"{column} IS NULL", f"{title} missing")]
    for bin in (bin for bin in feature.bins if bin.values):
        shown = [printable(value_text(value).strip()) for value in bin.values]
        more = f" or {len(shown) - _VALUES_SHOWN} more" if len(shown) > _VALUES_SHOWN else ""
        test = f"{column} IN ({', '.join(map(value_sql, bin.values))})"
        classes.append((test, f"{title} = {'/'.join(shown[:_VALUES_SHOWN])}{more}"))
    classes += [(f"{column} < {value_sql(bin.upper or 0.0)}", _range(title, bin)) for bin in feature.ranges]
    return classes if feature.ranges else [*classes, ("", f"{title} other")]


def _range(title: str, bin: Bin) -> str:
    if bin.upper is None:
        return f"{title} known" if bin.lower is None else f"{title} >= {number_text(bin.lower)}"
    lower = "" if bin.lower is None else f"{number_text(bin.lower)} <= "
    return f"{lower}{title} < {number_text(bin.upper)}"
