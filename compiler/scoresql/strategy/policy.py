"""Setting a card's bands, rules, outputs and reasons. None needs retraining, and none changes a score."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Annotated, Literal

from pydantic import Field, ValidationError

from scoresql.card import DECISIONS, Band, Card, Feature, Policy, Rule, Value
from scoresql.card.arguments import takes_card
from scoresql.card.assembly import with_expressions
from scoresql.card.base import Many, Name, Number, Text
from scoresql.card.expressions.scope import ANY_TYPE
from scoresql.card.expressions.tree import Type
from scoresql.card.points import with_max_baselines, with_mean_baselines
from scoresql.card.policy import Decision
from scoresql.card.settings import Settings, SettingsLike, read_settings, wrong_settings
from scoresql.data.classifier import classify
from scoresql.data.dataset import FIRST_ROWS, Dataset
from scoresql.data.opening import open_data
from scoresql.data.options import Data, Db, ReadOptions
from scoresql.errors import OptionError, listing, suggestion
from scoresql.sample.definition import Definition
from scoresql.sample.rows import open_sample
from scoresql.strategy.baseline import population_counts, with_cutoff_baselines
from scoresql.support.columns import holds_flag_words
from scoresql.support.kinds import DATE_KINDS, NUMBER_KINDS


class _Band(Settings):
    name: Name
    lower: Number | None = Field(None, alias="from")
    max_pd: Annotated[Number, Field(gt=0, le=1)] | None = None
    below: Number | None = None
    decision: Decision | None = None
    values: dict[Name, Value] = {}


class _Reason(Settings):
    code: Name | None = None
    text: Text | None = None


class _Rule(Settings):
    name: Name
    when: Text
    decision: Literal["refer", "decline"]
    reason: _Reason = _Reason()


class _FeatureReason(_Reason):
    bins: dict[str, _Reason] = {}


class _Reasons(Settings):
    baseline: Literal["mean", "cutoff", "max"] | None = None
    cutoff: Number | None = None
    features: dict[str, _FeatureReason] | None = None


class _Policy(Settings):
    bands: Many[_Band] | None = None
    rules: Many[_Rule] | None = None
    outputs: dict[Name, Text] | None = None
    derived: dict[Name, Text] = {}
    """Further derived features, for rules and outputs to read."""
    inputs: dict[Name, Type] = {}
    """The type of each column that they read, and that the development data lacked."""
    reasons: _Reasons = _Reasons()


_TYPES: dict[str, tuple[Type, ...]] = {
    **dict.fromkeys(NUMBER_KINDS, ("number",)),
    **dict.fromkeys(DATE_KINDS, ("date",)),
    "boolean": ("boolean",),
    "text": ("text",),
    # Digits in text may be an amount or a code.
    "number": ("number", "text"),
}
_OTHER_COLUMN = 'If the development data lacked it, declare it under [inputs], as in fraud_flag = "boolean".'


@takes_card
def set_policy(
    card: Card,
    policy: SettingsLike,
    data: Data | None = None,
    *,
    weight: str | None = None,
    db: Db | None = None,
    read: ReadOptions | None = None,
) -> Card:
    """A copy of the card with the bands, rules, outputs and reasons of `policy`, a TOML file or a dict.

    What the policy leaves out stays as it is. `data` is needed only for the reason baseline "cutoff", but
    rules and outputs may then also read any of its columns.
    """
    settings, earlier = read_settings(_Policy, policy, "policy"), card
    try:
        columns = {}
        if data is not None and (settings.rules or settings.outputs):
            with open_data(data, db, read) as dataset:
                columns = _column_types(dataset)
        card = _with_policy(card, settings, columns)
        if settings.reasons.features is not None or settings.rules is not None:
            card = _with_wording(card, settings.reasons.features or {}, settings.rules or ())
    except ValidationError as error:
        raise wrong_settings("policy", error) from None

    def at_cutoff(cutoff: float) -> Card:
        if data is None:
            raise OptionError(
                'The reason baseline "cutoff" is measured on the applicants just above the cut-off. '
                "Give their data too, or choose another baseline."
            )
        with open_data(data, db, read) as dataset:
            sample = open_sample(card.score_only, dataset, Definition(weight=weight, card=card))
            return with_cutoff_baselines(card, cutoff, sample, population_counts(sample).scores)

    return _with_baselines(card, earlier, settings.reasons, at_cutoff)


@takes_card
def set_cutoff(
    card: Card,
    cutoff: float,
    band: str | None = None,
    data: Data | None = None,
    *,
    weight: str | None = None,
    db: Db | None = None,
    read: ReadOptions | None = None,
) -> Card:
    """A copy of the card in which `band` starts at `cutoff`. With no bands it gets approve and decline.

    The default band is the last that approves.
    """
    decides = bool(card.policy and card.policy.decides)
    bands = card.bands or (
        Band(name=band or "approve", lower=0, decision="approve" if decides else None),
        Band(name="decline", decision="decline" if decides else None),
    )
    movable = [each.name for each in bands[:-1]]
    band = band or next((each.name for each in reversed(bands) if each.decision == "approve"), None)
    band = band or (movable[0] if len(movable) == 1 else "approve")
    if band not in movable:
        raise OptionError(
            f"Say which band starts at the cut-off with --band (band=): {listing(movable) or 'none can'}."
        )
    moved = [each.replace(lower=float(cutoff), max_pd=None) if each.name == band else each for each in bands]
    try:
        # In the bands' present order, so that a cut-off which passes a neighbour is an overlap.
        Policy(bands=tuple(moved))
    except ValidationError:
        raise OptionError(
            f"If {band!r} started at {cutoff:g}, it would overlap a neighbouring band. "
            "Set all the bands with `scoresql policy` instead."
        ) from None
    policy = {
        "bands": [
            each.model_dump(exclude={"lower"}) | ({} if each.max_pd else {"from": each.lower})
            for each in moved
        ]
    }
    return set_policy(card, policy, data, weight=weight, db=db, read=read)


def _column_types(dataset: Dataset) -> dict[str, tuple[Type, ...]]:
    """Text is judged by its first rows."""
    kinds: dict[str, str] = {name: dataset.type_of(name).kind for name in dataset.names}
    texts = [name for name in kinds if kinds[name] == "text"]
    cells = dict(zip(texts, dataset.cells(texts, {}, FIRST_ROWS) if texts else [], strict=True))
    for name, verdict in classify(cells).items():
        kinds[name] = "boolean" if holds_flag_words(cells[name]) else verdict.content
    empty = {name: ANY_TYPE for name, column in cells.items() if column.null_count == len(column)}
    return {name: _TYPES.get(kind, ()) for name, kind in kinds.items()} | empty


def _with_policy(card: Card, settings: _Policy, columns: Mapping[str, Sequence[Type]]) -> Card:
    """`columns` are those of any data that came with the policy."""
    before, record = card.policy, card.training
    bands = (
        card.bands if settings.bands is None else _bands([_by_score(card, band) for band in settings.bands])
    )
    rules = (before.rules if before else ()) if settings.rules is None else tuple(map(_rule, settings.rules))
    outputs = (before.outputs if before else {}) if settings.outputs is None else settings.outputs
    if rules or any(band.decision for band in bands):
        bands = tuple(
            band.replace(decision=band.name.lower())
            if not band.decision and band.name.lower() in DECISIONS
            else band
            for band in bands
        )
    policy = Policy(bands=bands, rules=rules, outputs=outputs) if bands or rules or outputs else None
    for name in settings.derived.keys() & set(card.formulas.for_score.derived):
        raise OptionError(
            f"The score depends on {name!r}, so a policy cannot define it again. Use another name."
        )
    trained = record.spec.get("derived") if record else None
    derived = {**(trained if isinstance(trained, dict) else {}), **card.derived, **settings.derived}
    known: dict[str, Sequence[Type]] = {}
    if record:
        known = dict.fromkeys([*(each.name for each in record.candidates), *record.columns], ANY_TYPE)
    types = {name: each for name, each in known.items() if name not in derived} | {**columns}
    types |= {name: (type,) for name, type in record.columns.items() if type} if record else {}
    types |= {name: (each.type,) for name, each in card.inputs.items()}
    types |= {name: (type,) for name, type in settings.inputs.items()}
    # What only the earlier policy read may change its type.
    scoring = with_expressions(card, {}, policy=None)
    return with_expressions(
        scoring,
        types,
        percentages={
            **(record.percentages if record else {}),
            **{n: e.percent for n, e in card.needs.items()},
        },
        is_open=not (known or columns),
        remedy=_OTHER_COLUMN,
        policy=policy,
        derived=derived,
    )


def _rule(given: _Rule) -> Rule:
    return Rule(name=given.name, when=given.when, decision=given.decision, reason=given.reason.code)


def _by_score(card: Card, band: _Band) -> _Band:
    if band.max_pd is None:
        return band
    if band.lower is not None:
        raise OptionError(f"The band {band.name!r} has both `from` and `max_pd`. Give it only one.")
    if not card.scale:
        raise OptionError(f"The band {band.name!r} has a max_pd, but the card has no scale. Give it `from`.")
    lower = card.scale.lowest_score(band.max_pd, card.decimals)
    return _Band.model_validate(band.model_dump(by_alias=True) | {"from": lower})


def _bands(given: Sequence[_Band]) -> tuple[Band, ...]:
    ordered = sorted(given, key=lambda band: math.inf if band.lower is None else -band.lower)
    if ordered and ordered[0].below is not None:
        raise OptionError(
            f"No band takes scores of {ordered[0].below:g} or more. Leave `below` out of the top band."
        )
    for above, band in pairwise(ordered):
        if above.max_pd and band.max_pd and above.lower == band.lower:
            raise OptionError(
                f"No score has a PD between those of the bands {above.name!r} and {band.name!r}. "
                "Join them, or give the card more decimals with `scoresql rescale`."
            )
        if band.below is not None and above.lower is not None and band.below != above.lower:
            fault = "overlap" if band.below > above.lower else "leave a gap"
            raise OptionError(
                f"The bands {above.name!r} (from {above.lower:g}) and {band.name!r} (below "
                f"{band.below:g}) {fault}. "
                "Make one end where the other starts."
            )
    return tuple(Band(**band.model_dump(exclude={"below"})) for band in ordered)


def _with_wording(card: Card, given: dict[str, _FeatureReason], rules: Sequence[_Rule]) -> Card:
    for name in given.keys() - card.feature_names:
        raise OptionError(
            f"The policy words {name!r}, which is no feature. {suggestion(name, card.feature_names)}"
        )
    wording = dict(card.reasons.wording)
    said: dict[str, str] = {}

    def word(code: str, text: str | None) -> None:
        if text is not None and said.setdefault(code, text) != text:
            raise OptionError(f"The reason code {code!r} has two texts. Give it one, or use two codes.")

    for rule in rules:
        word(rule.reason.code or rule.name, rule.reason.text)
    features = []
    for feature in card.features:
        if reason := given.get(feature.name):
            word(reason.code or feature.name, reason.text)
            # The feature's wording, such as "too high", would be false of a value that was not recognised.
            bins = [b if b.reason == feature.unseen_reason else b.replace(reason=None) for b in feature.bins]
            for label, own in reason.bins.items():
                if (index := _own_bin(card, feature, label)) is None:
                    continue
                bins[index] = bins[index].replace(reason=(code := own.code or f"{feature.name} {label}"))
                word(code, own.text)
            feature = feature.replace(reason=reason.code, bins=bins)
        features.append(feature)
    card = card.replace(features=features)
    wording = {code: (wording | said)[code] for code in card.reason_codes if code in wording or code in said}
    return card.replace(reasons=card.reasons.replace(wording=wording))


def _own_bin(card: Card, feature: Feature, label: str) -> int | None:
    """Segments bin a feature differently, so a label need be found in only one of them."""
    found, errors = {}, []
    for each in (each for each in card.features if each.name == feature.name):
        try:
            found[each.segment] = each.find_bin(label)
        except OptionError as error:
            errors.append(error)
    if not found:
        raise errors[0]
    return found.get(feature.segment)


def _with_baselines(card: Card, earlier: Card, asked: _Reasons, at_cutoff: Callable[[float], Card]) -> Card:
    if asked.cutoff is not None and (asked.baseline or card.reasons.baseline) != "cutoff":
        raise OptionError(
            'The policy sets reasons.cutoff, which needs baseline = "cutoff". Add that, or drop it.'
        )
    if asked.baseline == "max":
        return with_max_baselines(card)
    if asked.baseline == "mean":
        if not card.has_counts:
            raise OptionError(
                "The card has no counts to take mean points from. Give it data with `scoresql baseline`."
            )
        return with_mean_baselines(card)
    if (asked.baseline or card.reasons.baseline) != "cutoff":
        return card
    # A baseline that was measured at the decline edge follows that edge when it moves.
    cutoff = asked.cutoff
    if cutoff is None:
        follows = card.reasons.cutoff in (None, earlier.decline_edge) and card.decline_edge is not None
        cutoff = card.decline_edge if follows else card.reasons.cutoff
    if cutoff is None:
        raise OptionError('The reason baseline "cutoff" needs a cut-off. Add bands, or set reasons.cutoff.')
    return card if cutoff == card.reasons.cutoff else at_cutoff(cutoff)
