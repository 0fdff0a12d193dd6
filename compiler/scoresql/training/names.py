"""Matching the names in a spec to the data's columns, and refusing settings that contradict each other."""

from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any

from scoresql.data.dataset import Dataset
from scoresql.errors import OptionError
from scoresql.support.names import folded
from scoresql.training.spec import FeatureSpec, SegmentSpec, Spec


def stored_names(dataset: Dataset, spec: Spec, names: Iterable[str]) -> dict[str, str]:
    """Each name as the data spells it or, for a derived feature, as the spec defines it."""
    names, own = list(names), {folded(name): name for name in (*spec.derived, *spec.crosses)}
    stored = dataset.stored(name for name in names if folded(name) not in own)
    return {name: own.get(folded(name)) or stored[name] for name in names}


def with_stored_names(dataset: Dataset, spec: Spec) -> Spec:
    if spec.target is None:
        raise OptionError("No target is named. Give the outcome column with --target (target=).")
    _check_derived_names(dataset, spec)
    scopes: list[Spec | SegmentSpec] = [spec, *spec.segments]
    named = chain(*((*(each.include or ()), *each.exclude, *each.features) for each in scopes))
    named = chain(spec.roles, spec.protected or (), named, *spec.crosses.values())
    stored = stored_names(dataset, spec, named)
    # This refuses a name that two columns share.
    dataset.stored(dataset.names)
    holdout, rejects = spec.holdout, spec.rejects
    spec = spec.replace(
        target=stored[spec.target],
        weight=stored.get(spec.weight or ""),
        protected=spec.protected and [stored[name] for name in spec.protected],
        holdout=holdout and holdout.replace(column=stored.get(holdout.column or "")),
        rejects=rejects and rejects.replace(accepted=stored.get(rejects.accepted or "")),
        segments=[segment.replace(**_candidates(segment, stored)) for segment in spec.segments],
        **_candidates(spec, stored),
    )
    if spec.weight == spec.target:
        raise OptionError(f"{spec.target!r} cannot be both the target and the weight. Name another weight.")
    # A segment may leave out a feature that is forced into the others.
    for part, own in zip(
        (spec, *spec.parts), (spec.features, *(s.features for s in spec.segments)), strict=False
    ):
        for name in (name for name, rules in own.items() if rules.use):
            if name in spec.roles or part.left_out(name):
                state = spec.roles.get(name, "excluded" if name in part.exclude else "not in `include`")
                raise OptionError(f"The spec forces {name!r} in, but it is {state}. Do only one.")
    for name, fields in spec.crosses.items():
        for field in (each for each in fields if each in spec.crosses or each in spec.outcome_columns):
            state = spec.roles.get(field, "a cross itself")
            raise OptionError(f"Cannot cross {field!r} in {name!r}: it is {state}. Choose another field.")
    return spec


def _check_derived_names(dataset: Dataset, spec: Spec) -> None:
    taken = dict.fromkeys(map(folded, dataset.names), "a column of the data")
    roles = {folded(name): role for name, role in spec.roles.items()}
    for name in (*spec.derived, *spec.crosses):
        if folded(name) in taken:
            raise OptionError(
                f"The derived feature {name!r} has the name of {taken[folded(name)]}. Rename it."
            )
        if folded(name) in roles:
            raise OptionError(
                f"{name!r} is {roles[folded(name)]}, which cannot be derived. Add it to the data."
            )
        taken[folded(name)] = "another"


def _candidates(settings: Spec | SegmentSpec, stored: Mapping[str, str]) -> dict[str, Any]:
    """The settings that name candidates, with those names as they are stored."""

    def renamed(names: Iterable[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(stored[name] for name in names))

    features = {
        stored[name]: _with_fields(rules, renamed(rules.cross)) if rules.cross else rules
        for name, rules in settings.features.items()
    }
    if len(features) < len(settings.features):
        raise OptionError("The spec has two sections for one feature, spelt differently. Remove one.")
    include = None if settings.include is None else renamed(settings.include)
    return {"include": include, "exclude": renamed(settings.exclude), "features": features}


def _with_fields(rules: FeatureSpec, fields: tuple[str, ...]) -> FeatureSpec:
    # Unlike `replace`, this leaves the other keys unset, so that they still follow [binning].
    return rules.model_validate(rules.model_dump(exclude_unset=True) | {"cross": fields})
