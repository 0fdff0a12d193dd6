"""What needs attention, in plain sentences, each with its remedy."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from scoresql.card import Bin, Card, Feature
from scoresql.card.base import number_text
from scoresql.codegen.packs import SCORE
from scoresql.errors import OptionError, listing, suggestion
from scoresql.monitoring.summary import labelled, shortened
from scoresql.reporting.evidence import Evidence
from scoresql.support.metrics import GINI_FALL, WEAK_GINI

ELDERLY = 62

_OLDEST = 120
_ADULTS = range(18, 100)
_REVERSED_GINI = -0.05
_MOSTLY_BAD = 0.6
_LEAKY_CARD_GINI, _LEAKY_FEATURE_GINI = 0.9, 0.6
_COMMONEST_SHARE = 0.25
# With no scale: the part of the card's range that the middle 80% of scores should span.
_NARROW = 0.1
_PD_RATIO, _STANDARD_ERRORS = 1.25, 3
_UNSEEN_SHARE, _UNSEEN_GROWTH = 0.01, 1.5
_MOST_NAMED = 4


@dataclass(frozen=True)
class Finding:
    topic: str
    text: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.topic}: {self.text} {self.remedy}"


def age_feature(card: Card, name: str) -> Feature | None:
    """None if training considered the column and left it out."""
    for feature in sorted(card.features, key=lambda each: each.name != name):
        if feature.name.casefold() == name.casefold():
            if feature.type != "number":
                raise OptionError(
                    f"The age check needs ages as numbers, and {name!r} is not. Leave --age out."
                )
            return feature
    if card.training and name.casefold() in (each.name.casefold() for each in card.training.candidates):
        return None
    raise OptionError(f"The card has no feature {name!r} for age. {suggestion(name, card.feature_names)}")


def find(evidence: Evidence, age: Feature | None) -> list[Finding]:
    """The gravest first."""
    checks = (_direction, _leakage, _separation, _calibration, _drift, _unseen, _bunching, _monotony)
    return [
        *_parity(evidence),
        *(_age_rule(age) if age else ()),
        *(finding for check in checks for finding in check(evidence)),
    ]


def _parity(evidence: Evidence) -> Iterator[Finding]:
    if rows := evidence.verification.differing_rows:
        yield Finding(
            "SQL differs from Python",
            f"They disagree on {rows:,} rows.",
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
            f"{feature.name!r}, in {feature.label(worst)}, while younger ones get "
            f"{number_text(best.points or 0)}, in {feature.label(best)}. US Regulation B forbids that.",
            f"Give ages from {ELDERLY} at least the points of every younger group, or drop the feature.",
        )


def _direction(evidence: Evidence) -> Iterator[Finding]:
    remedy = f"Check which value of {evidence.target!r} is bad, and name it with --bad-value."
    if evidence.separation.gini < _REVERSED_GINI:
        text = f"Bads score higher than goods: the AUC is {evidence.separation.auc:.2f}."
        yield Finding("The target looks reversed", text, remedy)
    elif evidence.bad_rate > _MOSTLY_BAD:
        text = f"{evidence.bad_rate:.0%} of outcomes are bad, where bads are usually the fewer."
        yield Finding(
            "The target looks reversed", text, f"{remedy} If it was wrong in training, train again."
        )


def _leakage(evidence: Evidence) -> Iterator[Finding]:
    ginis = {feature.name: abs(evidence.gini(feature)) for feature in evidence.card.features}
    strong = sorted((name for name in ginis if ginis[name] >= _LEAKY_FEATURE_GINI), key=lambda n: -ginis[n])
    remedy = "Check that what it holds was known at application. If it was not, exclude it and train again."
    if strong:
        others = f", and {listing(strong[1:], _MOST_NAMED)} also over {_LEAKY_FEATURE_GINI}" * (
            len(strong) > 1
        )
        yield Finding(
            "Possible leakage", f"{strong[0]!r} alone has a Gini of {ginis[strong[0]]:.2f}{others}.", remedy
        )
    elif evidence.separation.gini >= _LEAKY_CARD_GINI:
        text = f"A Gini of {evidence.separation.gini:.2f} is rare in lending."
        yield Finding(
            "Possible leakage",
            f"{text} The strongest feature is {max(ginis, key=lambda n: ginis[n])!r}.",
            remedy,
        )


def _separation(evidence: Evidence) -> Iterator[Finding]:
    gini, training = evidence.separation.gini, evidence.card.training
    if gini < _REVERSED_GINI:
        return
    if gini < WEAK_GINI:
        yield Finding(
            "Weak separation",
            f"The Gini is {gini:z.2f}, so the score tells goods from bads little better than chance.",
            "Add more telling columns, such as bureau data, and check how the target was defined.",
        )
    elif training and training.development and training.development.gini - gini > GINI_FALL:
        yield Finding(
            "Separation has fallen",
            f"The Gini was {training.development.gini:.2f} in development and is {gini:.2f} on this data.",
            "Look for features whose bad rate no longer follows their points, and consider training again.",
        )


def _calibration(evidence: Evidence) -> Iterator[Finding]:
    predicted, observed = evidence.expected_bad_rate, evidence.bad_rate
    if not predicted or evidence.separation.gini < _REVERSED_GINI:
        return
    error = math.sqrt(predicted * (1 - predicted) / evidence.deciles["sample_size"].sum())
    beyond_chance = abs(observed - predicted) > _STANDARD_ERRORS * error
    if beyond_chance and max(observed / predicted, predicted / observed) > _PD_RATIO:
        remedy = "If these outcomes are mature and the sample is typical, recalibrate with scoresql rescale."
        yield Finding(
            f"PD is too {'low' if observed > predicted else 'high'}",
            f"The card expects a bad rate of {predicted:.2%} among these rows, but {observed:.2%} went bad.",
            remedy,
        )


def _drift(evidence: Evidence) -> Iterator[Finding]:
    if evidence.stability is None:
        return
    rows = labelled(evidence.stability)
    flagged = rows[rows["status"].isin(["watch", "shifted"])]
    if flagged.empty:
        return
    # The account is of the last period with the gravest status.
    shifted, when = flagged[flagged["status"] == "shifted"], ""
    gravest = flagged if shifted.empty else shifted
    if "period" in rows:
        last, times = gravest["period"].iloc[-1], gravest["period"].nunique()
        when = f" in {last}" + f", the last of {times} such periods" * (times > 1)
        rows, flagged = rows[rows["period"] == last], flagged[flagged["period"] == last]
    score = rows[rows["feature"] == SCORE].iloc[0]
    if (flagged["feature"] == SCORE).any():
        features = rows[rows["feature"] != SCORE]
        driver = features.sort_values(["points_shift", "psi"], key=abs, ascending=False).iloc[0]
        text = (
            f"The score's PSI is {score['psi']:.2f}{when}, and its mean moved {score['points_shift']:+z.1f} "
            f"points. {driver['feature']!r} drives it"
        )
    else:
        driver = flagged.sort_values("psi").iloc[-1]
        text = f"{driver['feature']!r} has a PSI of {driver['psi']:.2f}{when}"
    text += (
        f": {shortened(driver['grown_bin'])} grew from {driver['expected_share']:.0%} to "
        f"{driver['actual_share']:.0%} of applicants, and its points moved {driver['points_shift']:+z.1f}."
    )
    if others := [name for name in flagged["feature"] if name not in (SCORE, driver["feature"])]:
        text += f" Also flagged: {listing(others, _MOST_NAMED)}."
    yield Finding(
        "Drift", text, "Check how the feature is recorded. If the applicants have changed, train again."
    )


def _unseen(evidence: Evidence) -> Iterator[Finding]:
    remedy = "Correct the data if the values are misspelt. Otherwise give them a bin, or train again."
    refusing, grown = [], {}
    for feature in evidence.card.features:
        bin, share = (
            feature.bins[feature.unseen_index],
            evidence.bins[feature.name].shares[feature.unseen_index],
        )
        # Training can leave rare categories to the unseen bin, so some rows are expected there.
        expected = feature.share(bin) or 0
        if bin.points is None and share:
            refusing.append(feature.name)
        elif share >= _UNSEEN_GROWTH * expected + _UNSEEN_SHARE:
            grown[feature.name] = share
    if refusing:
        unscored = 1 - evidence.scored.rows.sum() / evidence.counts.rows.sum()
        yield Finding(
            "Rows with no score",
            f"{unscored:.2%} of rows have a value of {listing(refusing, _MOST_NAMED)} that the card does not "
            "cover. They are left out of AUC and calibration.",
            remedy,
        )
    if grown:
        names = sorted(grown, key=lambda name: -grown[name])[:_MOST_NAMED]
        named = ", ".join(f"{name!r} on {grown[name]:.1%} of rows" for name in names)
        yield Finding("Unseen values", f"The card has no bin for the value of {named}.", remedy)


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
    yield Finding(
        "Scores are bunched", text, "Add features or finer bins. A wider scale alone adds no information."
    )


def _monotony(evidence: Evidence) -> Iterator[Finding]:
    def turns(feature: Feature) -> bool:
        steps = [(above.points or 0) - (below.points or 0) for below, above in pairwise(feature.ranges)]
        return min(steps, default=0) < 0 < max(steps, default=0)

    if names := [feature.name for feature in evidence.card.features if turns(feature)]:
        yield Finding(
            "Points are not monotone",
            f"They both rise and fall along {listing(names)}.",
            "Record why that is expected, or give the feature a direction in the spec and train again.",
        )
