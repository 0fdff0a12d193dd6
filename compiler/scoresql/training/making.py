"""From fitted models to a card: its points on one scale, its expressions, and the record of its training."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic import ValidationError

from scoresql.card import Card, Scale, Segment
from scoresql.card.assembly import with_expressions
from scoresql.card.base import first_problem
from scoresql.card.edits import points_fingerprint
from scoresql.card.model import joined_parts
from scoresql.card.points import scaled_card, with_mean_baselines
from scoresql.card.record import Candidate, ModelIdentity, Segmentation, Training
from scoresql.errors import OptionError, listing
from scoresql.scoring.batch import card_indexes
from scoresql.support.columns import holds_flag_words
from scoresql.support.progress import inform, warn
from scoresql.training import notices
from scoresql.training.complete_spec import complete_spec, sample_settings
from scoresql.training.measures import Scored, against_single, measured
from scoresql.training.outcomes import pooled
from scoresql.training.overrides import apply_overrides
from scoresql.training.parts import Part
from scoresql.training.reading import Fetched, rows_of
from scoresql.training.sample import Split, oversampling

if TYPE_CHECKING:
    from scoresql.training.fit.develop import Developed


class Fitted(NamedTuple):
    part: Part
    developed: Developed


def make_card(fits: Sequence[Fitted], fetched: Fetched, split: Split, single: Fitted | None) -> Card:
    """`single` is one card for all rows, with which segments are compared, if one could be fitted."""
    spec = fetched.spec
    scored, overrides = apply_overrides(_scored(fits, fetched, split), spec)
    shared = Training(
        target=str(spec.target),
        bad_value=spec.bad_value,
        good_values=tuple(fetched.good_values),
        fit=spec.fit,
        oversampling=oversampling(fetched),
        spec=sample_settings(spec),
    )
    cards = [_part_card(each, fit.part, shared) for each, fit in zip(scored, fits, strict=True)]
    derived = {name: text for fit in fits for name, text in fit.developed.sample.derived.items()}
    card = _segmented(cards, scored, derived, fetched, shared) if spec.segments else cards[0]
    record = _record(card)
    for notice in record.notices:
        warn(notice)
    for unit, number in (("number", 13.5), ("fraction", 0.135)):
        if names := [name for name, need in card.needs.items() if need.percent == unit]:
            inform(f"The card takes 13.5% as {number} in {listing(names)}, as must any table that it scores.")
    segmentation = Segmentation() if spec.segments else None
    if spec.segments and record.holdout:
        rival = _scored([single], fetched, split)[0] if single else None
        segmentation = against_single(scored, [fit.part.holdout for fit in fits], record.holdout.gini, rival)
    # Y and N stay categories as a feature, but a rule must fire on every spelling of a flag.
    flags = [name for name, column in fetched.columns.items() if holds_flag_words(column)]
    record = record.replace(
        model=spec.model and ModelIdentity(**spec.model.model_dump()),
        exclusions=spec.exclusions,
        waterfall=split.waterfall,
        holdout_span=split.holdout_span,
        columns=fetched.types | dict.fromkeys(flags, "boolean"),
        percentages={name: unit for name, unit in fetched.percentages.items() if unit},
        overrides=overrides,
        segmentation=segmentation,
        points_fingerprint=points_fingerprint(card),
        spec=complete_spec(spec, scored, derived, overrides),
    )
    return card.replace(training=record)


def _scored(fits: Sequence[Fitted], fetched: Fetched, split: Split) -> list[Scored]:
    """Each part's card, all on one scale."""
    rules, scored = fetched.spec.scale, []
    bad_rate = pooled([fit.developed.outcomes for fit in fits]).bad_rate
    odds = round(1 / bad_rate - 1, 6) if rules.odds == "sample" else rules.odds
    for part, developed in fits:
        model = developed.model
        features = [
            each.feature(term.estimate, log_odds)
            for each, term, log_odds in zip(model.features, model.coefficients, model.log_odds, strict=True)
        ]
        units = fetched.percentages
        features = [
            each.replace(percent=units[each.name]) if each.name in units else each for each in features
        ]
        try:
            scale, spread = Scale(points=rules.points, odds=odds, pdo=rules.pdo), rules.base == "spread"
            card = scaled_card(features, round(model.intercept, 6), scale, rules.decimals, spread)
        except ValidationError as error:
            raise OptionError(f"The fit cannot be put on this scale: {first_problem(error)}.") from None
        if developed.sample.derived:
            card = _with_expressions(card, fetched, derived=developed.sample.derived)
        held = rows_of({name: fetched.columns[name] for name in card.needs}, part.holdout)
        scored.append(Scored(card, developed, card_indexes(card, held), split.outcomes(part.holdout)))
    return scored


def _with_expressions(card: Card, fetched: Fetched, **changes: Any) -> Card:
    types = {name: [each] for name, each in fetched.types.items() if each}
    try:
        return with_expressions(card, types, percentages=fetched.percentages, **changes)
    except ValidationError as error:
        raise OptionError(f"The spec gives no valid card: {first_problem(error)}. Correct it.") from None


def _record(card: Card) -> Training:
    assert card.training
    return card.training


def _part_card(scored: Scored, part: Part, shared: Training) -> Card:
    """With its baselines and its own record."""
    developed, model = scored.developed, scored.developed.model
    record, baseline = measured(shared, [scored], part.spec.rejects)
    found = notices.about_columns(developed.screened, developed.dropped)
    found += notices.about_features(model.features, model.unfitted, part.spec, developed.dropped)
    found += notices.about_size(developed.sample) + notices.about_performance(record)
    record = record.replace(
        weight_scale=float(f"{developed.outcomes.weight_scale:.8g}"),
        coefficients=model.coefficients,
        candidates=developed.candidates,
        binned_by_hand=[each.name for each in model.features if each.fine.rules.is_by_hand],
        notices=found,
    )
    return with_mean_baselines(scored.card).replace(score_baseline=baseline, training=record)


def _segmented(
    cards: Sequence[Card],
    scored: Sequence[Scored],
    derived: dict[str, str],
    fetched: Fetched,
    shared: Training,
) -> Card:
    """The segments' cards as one, whose record sums theirs up."""
    spec = fetched.spec
    segments = [Segment(name=each.name, when=each.when) for each in spec.segments]
    card = _with_expressions(cards[0], fetched, derived=derived, **joined_parts(segments, cards))
    record, baseline = measured(shared, scored, spec.rejects)
    records = {segment.name: _record(part) for segment, part in zip(segments, cards, strict=True)}
    titles = {(feature.segment, feature.name): feature.title for feature in card.features}
    record = record.replace(
        coefficients=[
            term.replace(feature=titles[name, term.feature])
            for name, own in records.items()
            for term in own.coefficients
        ],
        candidates=_candidates(records),
        binned_by_hand=[titles[name, each] for name, own in records.items() for each in own.binned_by_hand],
        notices=notices.about_segments(records, fetched.checked, spec) + notices.about_performance(record),
    )
    return card.replace(score_baseline=baseline, training=record)


def _candidates(records: dict[str, Training]) -> list[Candidate]:
    """A column is on the card if any segment uses it. Its IV is left to each segment's own record."""
    reasons: dict[str, dict[str, str | None]] = {}
    for segment, record in records.items():
        for each in record.candidates:
            reasons.setdefault(each.name, {})[segment] = each.dropped

    def dropped(own: dict[str, str | None]) -> str | None:
        if None in own.values():
            return None
        if len(set(own.values())) == 1:
            return next(iter(own.values()))
        return "; ".join(f"in {segment!r}, {reason}" for segment, reason in own.items())

    return [Candidate(name=name, dropped=dropped(own)) for name, own in reasons.items()]
