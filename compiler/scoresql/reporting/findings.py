"""What needs attention, in plain sentences, each with its remedy."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Literal, get_args

import pandas as pd

from scoresql.card import Bin, Card, Feature
from scoresql.card.base import number_text
from scoresql.card.edits import was_recalibrated
from scoresql.codegen.packs import SCORE
from scoresql.errors import OptionError, listing, rows_text, suggestion
from scoresql.monitoring.summary import shortened
from scoresql.reporting.evidence import FEWEST_BADS, Evidence, Period
from scoresql.reporting.figures import SIGNIFICANCE, Figures, feature_gini, ratio
from scoresql.reporting.samples import Sample
from scoresql.reporting.splitting import Role
from scoresql.support.metrics import GINI_FALL, WEAK_GINI, Estimate

Severity = Literal["high", "medium", "low"]
ELDERLY = 62

_OLDEST = 120
_ADULTS = range(18, 100)
_REVERSED_GINI = -0.05
_MOSTLY_BAD = 0.6
_LEAKY_CARD_GINI, _LEAKY_FEATURE_GINI = 0.9, 0.6
_COMMONEST_SHARE = 0.25
# With no scale: the part of the card's range that the middle 80% of scores should span.
_NARROW = 0.1
# A fall in Gini, as a share of development's, that is notable, and one that is grave.
_NOTABLE_FALL, _GRAVE_FALL = 0.1, 0.2
_NOTABLE_PD_RATIO, _GRAVE_PD_RATIO, _STANDARD_ERRORS = 1.1, 1.2, 3
_UNSEEN_SHARE, _UNSEEN_GROWTH = 0.01, 1.5
_APPROVAL_RATIO = 0.8
_MOST_NAMED = 4


@dataclass(frozen=True)
class Finding:
    topic: str
    text: str
    remedy: str
    severity: Severity = "high"

    def __str__(self) -> str:
        return f"{self.topic}: {self.text} {self.remedy}"


def age_features(card: Card, name: str) -> list[Feature]:
    """One for each segment that uses it, and none if training considered the column and left it out."""
    exact = [feature for feature in card.features if feature.name == name]
    features = exact or [feature for feature in card.features if feature.name.casefold() == name.casefold()]
    if any(feature.type != "number" for feature in features):
        raise OptionError(f"The age check needs ages as numbers, and {name!r} is not. Leave --age out.")
    records = [part.training for part in card.parts if part.training]
    if features or name.casefold() in (each.name.casefold() for r in records for each in r.candidates):
        return features
    raise OptionError(f"The card has no feature {name!r} for age. {suggestion(name, card.feature_names)}")


def find(evidence: Evidence, age: Sequence[Feature]) -> list[Finding]:
    """The gravest first. Among equals, the order is that of the checks."""
    found = [*_parity(evidence), *_edits(evidence), *(each for feature in age for each in _age_rule(feature))]
    found += [*_direction(evidence), *_leakage(evidence)]
    if not evidence.current.figures.gini.value < _REVERSED_GINI:
        found += [*_performance(evidence), *_segments(evidence), *_reversals(evidence)]
    checks = (_untested, _drift, _fairness, _unmeasured, _unseen, _bunching, _monotony)
    found += [finding for check in checks for finding in check(evidence)]
    return sorted(found, key=lambda finding: get_args(Severity).index(finding.severity))


def p_text(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def _edits(evidence: Evidence) -> Iterator[Finding]:
    if evidence.is_edited:
        signs = [
            f"On the same rows {each.where}, the Gini is {each.figures.gini.value:.3f} against a recorded "
            f"{each.recorded_gini:.3f}. "
            for each in evidence.samples
            if each.recorded_gini is not None
        ]
        yield Finding(
            "The card was edited after training",
            f"Its bins or points are not those that were trained, and no reason is recorded. "
            f"{''.join(signs[:1])}Figures from its record describe the card as it was.",
            "Make the change in the spec, under [[overrides]] or as cuts and groups, and train again.",
        )


def _parity(evidence: Evidence) -> Iterator[Finding]:
    if rows := evidence.verification.differing_rows:
        yield Finding(
            "SQL differs from Python",
            f"They disagree on {rows_text(rows)}.",
            "Do not deploy the card. Run scoresql verify to see the rows and the feature at fault.",
        )


def _ages(feature: Feature, bin: Bin) -> tuple[bool, bool]:
    """Whether a bin takes applicants under 62, and whether it takes those of 62 or more."""
    if bin.kind == "range":
        lower, upper = bin.lower or 0, _OLDEST if bin.upper is None else bin.upper
        elderly = upper > ELDERLY or (upper == ELDERLY and feature.closed == "right")
        return lower < ELDERLY and upper > 0, elderly and lower < _OLDEST
    # Codes such as -9, 0 and 999 are not ages.
    ages = [float(value) for value in bin.values if 0 < float(value) < _OLDEST]
    if bin.kind == "unseen" and not feature.ranges:
        ages = [age for age in _ADULTS if age not in feature.value_indexes]
    return any(age < ELDERLY for age in ages), any(age >= ELDERLY for age in ages)


def _age_rule(feature: Feature) -> Iterator[Finding]:
    younger, elderly = ([bin for bin in feature.bins if _ages(feature, bin)[side]] for side in (0, 1))
    if not younger or not elderly:
        return
    best, worst = max(younger, key=lambda bin: bin.points or 0), min(elderly, key=lambda bin: bin.points or 0)
    if (worst.points or 0) < (best.points or 0):
        yield Finding(
            "Age",
            f"Applicants of {ELDERLY} and over can get {number_text(worst.points or 0)} points for "
            f"{feature.title!r}, in {feature.label(worst)}, while younger ones get "
            f"{number_text(best.points or 0)}, in {feature.label(best)}. US Regulation B forbids that.",
            f"Give ages from {ELDERLY} at least the points of every younger group, or drop the feature.",
        )


def _direction(evidence: Evidence) -> Iterator[Finding]:
    figures = evidence.current.figures
    remedy = f"Check which value of {evidence.definition.target!r} is bad, and name it with --bad-value."
    if figures.gini.value < _REVERSED_GINI:
        text = f"Bads score higher than goods {evidence.current.where}: the AUC is {figures.auc:.2f}."
        yield Finding("The target looks reversed", text, remedy)
    elif figures.bad_rate > _MOSTLY_BAD:
        text = f"{figures.bad_rate:.0%} of outcomes are bad, where bads are usually the fewer."
        yield Finding(
            "The target looks reversed", text, f"{remedy} If it was wrong in training, train again."
        )


def _leakage(evidence: Evidence) -> Iterator[Finding]:
    pairs = zip(evidence.card.features, evidence.counts.bins, strict=True)
    ginis = pd.Series({feature.title: abs(feature_gini(feature, cells)) for feature, cells in pairs})
    ginis, gini = ginis.sort_values(ascending=False, kind="stable"), evidence.current.figures.gini.value
    remedy = "Check that what it holds was known at application. If it was not, exclude it and train again."
    if strong := list(ginis.index[ginis >= _LEAKY_FEATURE_GINI]):
        others = f", and {listing(strong[1:], _MOST_NAMED)} also over {_LEAKY_FEATURE_GINI}"
        text = f"{strong[0]!r} alone has a Gini of {ginis.iloc[0]:.2f}{others * (len(strong) > 1)}."
        yield Finding("Possible leakage", text, remedy)
    elif gini >= _LEAKY_CARD_GINI:
        text = f"A Gini of {gini:.2f} is rare in lending. The strongest feature is {ginis.index[0]!r}."
        yield Finding("Possible leakage", text, remedy)


def _performance(evidence: Evidence) -> Iterator[Finding]:
    """Each topic once, at its gravest. What later data contradicts is of low severity."""
    judged = [each for each in evidence.samples if each.is_independent or each is evidence.current]
    found: list[tuple[int, Finding]] = []
    for sample in [*reversed(judged), *filter(None, [evidence.recent])]:
        development = evidence.development if sample.is_independent else None
        checks = [
            _fall(sample.figures, development.figures if development else None, sample.where),
            _weakness(sample.figures, sample.where) if sample is evidence.current else None,
            _calibration(sample.figures, sample.where, evidence.absent_weight if sample.counts else None),
        ]
        for order, finding in enumerate(checks):
            # Recent loans have had less time to go bad.
            if finding and not (sample is evidence.recent and finding.topic == "PD is too high"):
                found.append((order, _in_hindsight(finding, sample, evidence)))
    found.sort(key=lambda each: (get_args(Severity).index(each[1].severity), each[0]))
    topics = [finding.topic.replace("may have", "has") for _, finding in found]
    yield from (finding for n, (_, finding) in enumerate(found) if topics.index(topics[n]) == n)


def _in_hindsight(finding: Finding, sample: Sample, evidence: Evidence) -> Finding:
    """Later data contradicts a fault if it is free of it, and differs from the sample beyond chance.

    Immature loans have too few bads, so a lower bad rate in later data is no evidence of anything.
    """
    then, now = sample.figures, evidence.current.figures
    if sample.role is Role.LATER and finding.topic == "PD is too high":
        earlier = [_calibration(each.figures, "") for each in evidence.samples if each.role is Role.HOLDOUT]
        if any(each and each.topic == "PD is too low" for each in earlier):
            text = f"{finding.text} The holdout shows the opposite, so these loans may be immature."
            return replace(finding, text=text, remedy="Check again when they have matured.", severity="low")
    if (
        sample.role is Role.LATER
        or evidence.current.role is not Role.LATER
        or now.smaller_class < FEWEST_BADS
    ):
        return finding
    if finding.topic == "PD is too low" or _NOTABLE_PD_RATIO * now.bad_rate < now.expected_bad_rate:
        return finding
    if finding.topic == "PD is too high":
        recovery = now.excess_bad_rate.minus(then.excess_bad_rate)
    elif (
        evidence.development
        and now.gini.value >= (1 - _NOTABLE_FALL) * evidence.development.figures.gini.value
    ):
        recovery = now.gini.minus(then.gini)
    else:
        return finding
    if not recovery.p_above_zero < SIGNIFICANCE:
        return finding
    return replace(finding, text=f"{finding.text} Later data contradicts this.", severity="low")


def _untested(evidence: Evidence) -> Iterator[Finding]:
    fitted, current = evidence.recalibrated_on, evidence.current
    if current in fitted:
        text = f"The card was recalibrated on the rows {current.where}, so its PD is bound to match them."
    elif was_recalibrated(evidence.card) and not fitted:
        text = f"The card was recalibrated after training, on rows that may include those {current.where}."
    else:
        return
    remedy = "Judge the PD on outcomes that were not used to recalibrate it."
    yield Finding("The PD is not tested independently", text, remedy, "medium" if fitted else "low")


def _fall(figures: Figures, development: Figures | None, where: str) -> Finding | None:
    if not development or development.gini.value <= 0:
        return None
    before, fall = development.gini.value, development.gini.minus(figures.gini)
    text = f"The Gini was {before:.2f} in development and is {_with_interval(figures.gini)} {where}"
    if fall.p_above_zero < SIGNIFICANCE and fall.value > _NOTABLE_FALL * before:
        return Finding(
            "Separation has fallen",
            f"{text}. The fall is more than chance explains ({p_text(fall.p_above_zero)}).",
            "Look for features whose bad rate no longer follows their points, and consider training again.",
            "high" if fall.value > min(_GRAVE_FALL * before, GINI_FALL) else "medium",
        )
    if fall.value > GINI_FALL:
        text += ", but there are too few outcomes to tell that from chance."
        return Finding("Separation may have fallen", text, "Check again on more data.", "low")
    return None


def _with_interval(gini: Estimate) -> str:
    low, high = gini.interval(-1, 1)
    return f"{gini.value:z.2f}" + ("" if pd.isna(low) else f" ({low:z.2f} to {high:z.2f})")


def _weakness(figures: Figures, where: str) -> Finding | None:
    if not figures.gini.value < WEAK_GINI:
        return None
    return Finding(
        "Weak separation",
        f"The Gini is {_with_interval(figures.gini)} {where}, so the score tells goods from bads little "
        "better than chance.",
        "Add more telling columns, such as bureau data, and check how the target was defined.",
    )


def _calibration(figures: Figures, where: str, absent_weight: str | None = None) -> Finding | None:
    expected, observed, excess = figures.expected_bad_rate, figures.bad_rate, figures.excess_bad_rate
    larger, smaller = max(expected, observed), min(expected, observed)
    if not (abs(excess.value) > _STANDARD_ERRORS * excess.error and larger > _NOTABLE_PD_RATIO * smaller):
        return None
    text = f"The card expects a bad rate of {expected:.2%} {where}, but {observed:.2%} went bad."
    if absent_weight:
        return Finding(
            "The card's weight is absent",
            f"{text} Training weighted rows by {absent_weight!r}, and these are not weighted.",
            "Add that column, or name another with --weight. If the rows are the whole population, give "
            "each a weight of 1.",
            "medium",
        )
    return Finding(
        f"PD is too {'low' if observed > expected else 'high'}",
        text,
        "If these outcomes are mature and the sample is typical, recalibrate with scoresql rescale.",
        "high" if larger > _GRAVE_PD_RATIO * smaller else "medium",
    )


def _segments(evidence: Evidence) -> Iterator[Finding]:
    """A segment's faults can cancel out in the whole, or be too small a part of it to show."""
    sample, development = evidence.current, evidence.development
    # A PD that is wrong for the whole need not be reported for each segment too.
    overall = _calibration(sample.figures, "", weight := evidence.absent_weight)
    for n, segment in enumerate(evidence.card.segments):
        before = development.segments[n] if development and sample.is_independent else None
        if figures := sample.segments[n]:
            where = f"in the segment {segment.name!r} {sample.where}"
            for finding in (_fall(figures, before, where), _calibration(figures, where, weight)):
                if finding and finding.severity != "low" and finding.topic != (overall and overall.topic):
                    yield replace(finding, topic=f"{finding.topic} in a segment", severity="medium")


def _reversals(evidence: Evidence) -> Iterator[Finding]:
    sample, features = evidence.current, evidence.card.features
    found = sorted(
        ((own[0], n) for n, own in enumerate(sample.reversals) if own), key=lambda each: -each[0].z
    )
    if not found:
        return
    (higher, lower, _), n = found[0]
    feature, counts = features[n], evidence.counts.bins[n].weights
    rates, labels = ratio(counts.bads, counts.known), [shortened(feature.label(bin)) for bin in feature.bins]
    text = (
        f"For {feature.title!r}, {labels[higher]} gets more points than {labels[lower]}, but its bad rate "
        f"{sample.where} is higher: {rates[higher]:.1%} against {rates[lower]:.1%}."
    )
    if found[1:]:
        text += f" Also reversed: {listing([features[n].title for _, n in found[1:]], _MOST_NAMED)}."
    yield Finding("Bins have changed rank", text, "Merge the bins, or train again on recent data.", "medium")


def _drift(evidence: Evidence) -> Iterator[Finding]:
    """Of the last period, or else of the latest sample. Drift that has since passed is of low severity."""
    if evidence.latest.stability is None:
        return
    dated = [period for period in evidence.periods or () if period.is_dated]
    # Development's own periods are the baseline, so their differences from it are no drift.
    since = [period for period in dated if (period.counts.frame["role"] > Role.TRAINING).any()] or dated[-1:]
    flagged = [period for period in since if len(_moved(period.stability, len(since)))]
    remedy = "Check how the feature is recorded. If the applicants have changed, train again."

    def during(period: Period) -> str:
        """Only the periods in which the same feature moved are counted."""
        moved = _moved(period.stability)
        name = _subject(moved)["feature"] if len(moved) else None
        alike = [each for each in flagged if name in set(_moved(each.stability, len(since))["feature"])]
        count = len({*alike, period})
        return f"in {period.label}" + f", the last of {count} such periods" * (count > 1)

    now = [(period.stability, during(period)) for period in since[-1:]]
    for rows, when in [*now, (evidence.latest.stability, evidence.latest.where)]:
        if len(moved := _moved(rows)):
            # The score's move outranks a feature's, and a shift outranks one that is to be watched.
            grade = ((moved["feature"] == SCORE) * 1 + (moved["status"] == "shifted")).max()
            yield Finding("Drift", _drift_text(rows, moved, when), remedy, get_args(Severity)[2 - grade])
            return
    for period in flagged[-1:]:
        text = _drift_text(period.stability, _moved(period.stability), during(period))
        yield Finding("Earlier drift", text, "It does not show in the latest rows.", "low")


def _moved(stability: pd.DataFrame, looks: int = 1) -> pd.DataFrame:
    """The flagged rows that still stand out after Bonferroni's correction for all that were looked at."""
    clear = stability["p_value"] * len(stability) * looks < SIGNIFICANCE
    return stability[stability["status"].isin(["watch", "shifted"]) & clear]


def _subject(moved: pd.DataFrame) -> "pd.Series[Any]":
    """The row that a finding is about: the score's if it moved, or else the one with the highest PSI."""
    return moved.iloc[0] if (moved["feature"] == SCORE).any() else moved.sort_values("psi").iloc[-1]


def _drift_text(rows: pd.DataFrame, moved: pd.DataFrame, when: str) -> str:
    if (moved["feature"] == SCORE).any():
        score = rows.iloc[0]
        driver = rows[1:].sort_values(["points_shift", "psi"], key=abs, ascending=False).iloc[0]
        text = (
            f"The score's PSI is {score['psi']:.2f} {when}, and its mean moved {score['points_shift']:+z.1f} "
            f"points. {driver['feature']!r} drives it"
        )
    else:
        driver = _subject(moved)
        text = f"{driver['feature']!r} has a PSI of {driver['psi']:.2f} {when}"
    text += (
        f": {shortened(driver['grown_bin'])} grew from {driver['expected_share']:.0%} to "
        f"{driver['actual_share']:.0%} of applicants, and its points moved {driver['points_shift']:+z.1f}."
    )
    if others := [name for name in moved["feature"] if name not in (SCORE, driver["feature"])]:
        text += f" Also flagged: {listing(others, _MOST_NAMED)}."
    return text


def _fairness(evidence: Evidence) -> Iterator[Finding]:
    for each in evidence.fairness:
        groups = each.groups.sort_values("approval_ratio")
        clear = groups["approval_p"] * math.comb(len(groups), 2) < SIGNIFICANCE
        apart = groups[(groups["approval_ratio"] < _APPROVAL_RATIO) & clear]
        for group in apart[:1].to_dict("records"):
            yield Finding(
                "Approval rates differ",
                f"By {each.column!r}, the group {group['group']!r} is approved at "
                f"{group['approval_ratio']:.2f} times the rate of {each.reference!r}.",
                "See which features explain the gap, under Fairness.",
                "medium",
            )


def _unmeasured(evidence: Evidence) -> Iterator[Finding]:
    if evidence.lacking:
        yield Finding(
            "The policy was not measured",
            f"The data lacks {listing(evidence.lacking, _MOST_NAMED)}, so no figure or check here covers the "
            "rules or the outputs.",
            "Add what is lacking to the data.",
            "medium",
        )


def _unseen(evidence: Evidence) -> Iterator[Finding]:
    remedy = "Correct the data if the values are misspelt. Otherwise give them a bin, or train again."
    counts, refusing, grown = evidence.latest.counts, [], {}
    assert counts
    for feature, cells in zip(evidence.card.features, counts.bins, strict=True):
        bin, rows = feature.bins[feature.unseen_index], cells.weights.rows
        share = rows[feature.unseen_index] / (rows.sum() or 1)
        # Training can leave rare categories to the unseen bin, so some rows are expected there.
        expected = feature.share(bin) or 0
        if bin.points is None and share:
            refusing.append(feature.title)
        elif share >= _UNSEEN_GROWTH * expected + _UNSEEN_SHARE:
            grown[feature.title] = share
    if refusing:
        unscored = 1 - counts.scored.rows.sum() / counts.weight
        yield Finding(
            "Rows with no score",
            f"{unscored:.2%} of rows have a value of {listing(refusing, _MOST_NAMED)} that the card does not "
            "cover. They are left out of AUC and calibration.",
            remedy,
            "medium",
        )
    if grown:
        names = sorted(grown, key=lambda name: -grown[name])[:_MOST_NAMED]
        named = ", ".join(f"{name!r} on {grown[name]:.1%} of rows" for name in names)
        yield Finding("Unseen values", f"The card has no bin for the value of {named}.", remedy, "medium")


def _bunching(evidence: Evidence) -> Iterator[Finding]:
    card, rows = evidence.card, evidence.scored.rows
    low, high = evidence.scored.quantile(0.1), evidence.scored.quantile(0.9)
    lowest, highest = card.score_range
    if rows.max() / rows.sum() > _COMMONEST_SHARE:
        score = number_text(evidence.scored.scores[rows.argmax()])
        text = (
            f"{rows.max() / rows.sum():.0%} of applicants score exactly {score}, so no cut-off can part them."
        )
    elif high - low < (card.scale.pdo if card.scale else _NARROW * (highest - lowest)):
        text = f"80% of applicants score from {number_text(low)} to {number_text(high)}"
        text += (
            ", over which the odds do not even double."
            if card.scale
            else ", a small part of the card's range."
        )
    else:
        return
    remedy = "Add features or finer bins. A wider scale alone adds no information."
    yield Finding("Scores are bunched", text, remedy, "low")


def _monotony(evidence: Evidence) -> Iterator[Finding]:
    def turns(feature: Feature) -> bool:
        steps = [(above.points or 0) - (below.points or 0) for below, above in pairwise(feature.ranges)]
        return min(steps, default=0) < 0 < max(steps, default=0)

    if names := [feature.title for feature in evidence.card.features if turns(feature)]:
        yield Finding(
            "Points are not monotone",
            f"They both rise and fall along {listing(names)}.",
            "Record why that is expected, or give the feature a direction in the spec and train again.",
            "low",
        )
