"""What a modeller should look at before trusting a card."""

from collections.abc import Mapping

import numpy as np

from scoresql.card.record import Dropped, DropReason, Training
from scoresql.errors import listing
from scoresql.support.metrics import GINI_FALL, WEAK_GINI
from scoresql.training.binning.coarse import CoarseClassing, against_direction
from scoresql.training.binning.fine import Screened, is_protected
from scoresql.training.derived import Checked
from scoresql.training.sample import Sample
from scoresql.training.spec import Spec

_HIGH_IV = 1.0  # Few columns that are known at application reach this.
_FEW_OF_A_CLASS = 50  # With fewer, the standard errors are as large as most WOE.
_IF_COUNTS = (
    "The weights were taken as sampling weights. "
    'If they count applicants, say weights = "counts" under [sample].'
)
_LEAKS = (DropReason.LEAKAGE, DropReason.JOINT_LEAKAGE, DropReason.RELATED_LEAKAGE)
_EXCLUSIONS = {
    _LEAKS: "Excluded as likely target leakage: {}. Look for other columns from after the outcome. "
    "If one is truly known at application, give it use = true in the spec.",
    (DropReason.SEPARATION,): "Excluded for separating goods from bads perfectly in some or all rows: {}. "
    "If one is truly known at application, give it use = true in the spec.",
    (DropReason.PROTECTED,): "Excluded as protected characteristics: {}. Where the law allows one, "
    "give it use = true in the spec, or let them all in with protected = [].",
}


def about_columns(screened: list[Screened], dropped: Mapping[str, Dropped]) -> list[str]:
    """The columns that were excluded for safety, and doubts about the values of the rest."""
    notices = []
    for reasons, notice in _EXCLUSIONS.items():
        if names := [name for name, why in dropped.items() if why.reason in reasons]:
            notices.append(notice.format(listing(names, 30)))
    notices += [
        f"Excluded {name!r}: {why.text}. Correct or empty such cells, "
        'or give it type = "categorical" in the spec.'
        for name, why in dropped.items()
        if why.reason is DropReason.STRAY_WORD
    ]
    screened = [each for each in screened if each.name not in dropped]
    notices += [
        f"{each.name!r} was forced in, though {DropReason.LEAKAGE}." for each in screened if each.leaks
    ]
    coded: dict[str, list[str]] = {}
    for each in screened:
        if each.likely_codes:
            coded.setdefault(", ".join(each.likely_codes), []).append(each.name)
    return notices + [
        f"In {listing(names, 30)}, {codes} may be a code rather than an amount. "
        f"If so, say special = [{codes}] in the spec."
        for codes, names in coded.items()
    ]


def about_features(
    features: list[CoarseClassing],
    unfitted: Mapping[str, Dropped],
    spec: Spec,
    dropped: Mapping[str, Dropped],
) -> list[str]:
    notices = [notice for each in features for notice in _about_bins(each, spec)]
    if high := [f"{each.name!r} ({each.iv:.2f})" for each in features if each.iv > _HIGH_IV]:
        notices.append(f"Very high IV: {', '.join(high[:20])}. Check that each is known at application.")
    for name, why in unfitted.items():
        result = "has its coefficient set to 1" if why.reason is DropReason.SEPARATION else "earns no points"
        notices.append(f"{name!r} was forced in, but {result}: {why.text}.")
    notices += [
        f"{name!r} has bins in the spec, but was dropped: {dropped[name].text}. Force it in with use = true."
        for name, rules in spec.features.items()
        if rules.fixed and rules.use is None and name in dropped and name not in spec.exclude
    ]
    return notices


def _about_bins(classing: CoarseClassing, spec: Spec) -> list[str]:
    name, rules, count = classing.name, classing.fine.rules, classing.ordinary
    if not rules.fixed:
        return []
    notices = []
    if rules.groups and (left := classing.counts[-1]):
        notices.append(
            f"{name!r} has {left:,.0f} rows in none of its groups, which score as unseen. "
            "Give it other = true to fit them."
        )
    feature = classing.feature()
    pure = (classing.goods[:count] == 0) | (classing.bads[:count] == 0)
    for marked, what in (
        (pure, "without both goods and bads, so its WOE is shrunk towards 0"),
        (classing.small & ~pure, f"though under min_share = {rules.min_share:g}"),
    ):
        if labels := [feature.label(feature.bins[i]) for i in np.flatnonzero(marked)]:
            notices.append(f"{name!r} keeps the fixed bin {listing(labels)} {what}.")
    if feature.ranges and against_direction(classing).any():
        result = "the points keep to it" if spec.fit == "joint" else "nor do the points"
        notices.append(
            f'The bad rate in the fixed bins of {name!r} does not follow direction = "{classing.direction}"; '
            f"{result}."
        )
    elif (
        feature.ranges
        and rules.direction == "auto"
        and len(set(np.sign(np.diff(classing.woe[:count]))) - {0}) > 1
    ):
        notices.append(f"With its fixed cuts, {name!r} is not monotone. Give it a direction, or other cuts.")
    return notices


def about_size(sample: Sample) -> list[str]:
    known = sample.known
    rarer = min(known.bad_rate, 1 - known.bad_rate) * known.total * known.weight_scale
    notice = f"The rarer class is worth only {rarer:.0f} rows, so the points are very uncertain."
    if rarer >= _FEW_OF_A_CLASS:
        return []
    return [notice if sample.weights_are_counts else f"{notice} {_IF_COUNTS}"]


def about_performance(record: Training) -> list[str]:
    notices, development, holdout = [], record.development, record.holdout
    assert development
    if (gini := (holdout or development).gini) < WEAK_GINI:
        notices.append(f"The card separates goods from bads only weakly: its Gini is {gini:.2f}.")
    if holdout and development.gini - holdout.gini > GINI_FALL:
        notices.append(
            f"Gini falls from {development.gini:.2f} in development to {holdout.gini:.2f} on the holdout. "
            "The card may be overfitted, or the population may have changed."
        )
    return notices


def about_segments(records: Mapping[str, Training], checked: Checked, spec: Spec) -> list[str]:
    """Each segment's notices under its name, but only once those that all of them have."""
    first, *others = (record.notices for record in records.values())
    notices = [notice for notice in first if all(notice in own for own in others)]
    notices += [
        f"In the segment {name!r}: {notice}"
        for name, record in records.items()
        for notice in record.notices
        if notice not in notices
    ]
    reads = checked.scope.reads(checked.conditions)
    if names := [name for name in (*reads.columns, *reads.derived) if is_protected(name, spec)]:
        notices.append(
            f"The segments depend on protected characteristics, so the scores do too: {listing(names)}. "
            "Check that the law allows it."
        )
    return notices


def no_features(dropped: dict[str, Dropped]) -> str:
    if not dropped:
        return "The data has no column but the target. Add the columns to score on."
    # Those that a setting could bring back come first.
    order = [*_LEAKS, DropReason.PROTECTED, *reversed(DropReason)]
    names = sorted(dropped, key=lambda name: order.index(dropped[name].reason))
    lines = [f"  {name}: {dropped[name].text}" for name in names[:15]]
    lines += [f"  and {len(names) - 15:,} more"] if len(names) > 15 else []
    remedy = "Use more rows or other columns, or force a feature in with use = true in the spec."
    return "\n".join(["No column can be a feature.", *lines, remedy])
