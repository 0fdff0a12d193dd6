"""What a modeller should look at before trusting a card."""

from collections.abc import Container

import numpy as np

from scoresql.card.record import Dropped, DropReason, Performance
from scoresql.errors import listing
from scoresql.support.metrics import GINI_FALL, WEAK_GINI
from scoresql.training.binning.coarse import NEUTRAL, CoarseClassing, against_direction
from scoresql.training.binning.fine import Screened
from scoresql.training.outcomes import Outcomes
from scoresql.training.spec import Spec

_HIGH_IV = 1.0  # Few columns that are known at application reach this.
_FEW_OF_A_CLASS = 50  # With fewer, the standard errors are as large as most WOE.


def about_columns(screened: list[Screened], dropped: Container[str]) -> list[str]:
    """The columns that were excluded for safety, and doubts about the values of those not `dropped`."""
    notices = []
    if leaks := [
        each.name for each in screened if each.dropped and each.dropped.reason is DropReason.LEAKAGE
    ]:
        notices.append(
            f"Excluded as likely target leakage: {listing(leaks, 30)}. Look for other columns from after "
            "the outcome. If one is truly known at application, give it use = true in the spec."
        )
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


def about_features(features: list[CoarseClassing], spec: Spec, dropped: dict[str, str]) -> list[str]:
    notices = [notice for each in features for notice in _about_bins(each, spec)]
    if high := [f"{each.name!r} ({each.iv:.2f})" for each in features if each.iv > _HIGH_IV]:
        notices.append(f"Very high IV: {', '.join(high[:20])}. Check that each is known at application.")
    notices += [
        f"{name!r} has bins in the spec, but was dropped: {dropped[name]}. Give it use = true to keep it."
        for name, rules in spec.features.items()
        if rules.fixed and rules.use is None and name in dropped and name not in spec.exclude
    ]
    return notices


def _about_bins(classing: CoarseClassing, spec: Spec) -> list[str]:
    name, rules, count = classing.name, classing.fine.rules, classing.ordinary
    notices = []
    thin = (classing.sources == NEUTRAL) & (classing.counts > 0)
    thin[-1] = False
    if rules.missing == "neutral" or rules.missing_as is not None:
        thin[classing.lookup[classing.fine.feature.missing_index]] = False
    # A handful of rows at an ordinary bad rate is not worth a word.
    if (thin & (classing.bads * classing.fine.weight_scale >= 5) & (classing.bads > classing.goods)).any():
        notices.append(
            f"{name!r} has a missing or special bin that is mostly bad, but too small to earn points. "
            'It is neutral; consider missing = "worst" in the spec.'
        )
    if not rules.fixed:
        return notices
    if rules.groups and rules.credibility is None and (left := classing.counts[-1]):
        notices.append(f"{name!r} has {left:,.0f} rows in none of its groups. They score as unseen.")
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


def about_performance(development: Performance, holdout: Performance | None, known: Outcomes) -> list[str]:
    notices = []
    rarer = min(known.bad_rate, 1 - known.bad_rate) * known.total * known.weight_scale
    if rarer < _FEW_OF_A_CLASS:
        notices.append(f"The rarer class is worth only {rarer:.0f} rows, so the points are very uncertain.")
    if (gini := (holdout or development).gini) < WEAK_GINI:
        notices.append(f"The card separates goods from bads only weakly: its Gini is {gini:.2f}.")
    if holdout and development.gini - holdout.gini > GINI_FALL:
        notices.append(
            f"Gini falls from {development.gini:.2f} in development to {holdout.gini:.2f} on the holdout. "
            "The card may be overfitted, or the population may have changed."
        )
    return notices


def no_features(dropped: dict[str, Dropped]) -> str:
    if not dropped:
        return "The data has no column but the target. Add the columns to score on."
    # Those that a setting could bring back come first.
    order = [DropReason.LEAKAGE, *reversed(DropReason)]
    names = sorted(dropped, key=lambda name: order.index(dropped[name].reason))
    lines = [f"  {name}: {dropped[name].text}" for name in names[:15]]
    lines += [f"  and {len(names) - 15:,} more"] if len(names) > 15 else []
    remedy = "Use more rows or other columns, or force a feature in with use = true in the spec."
    return "\n".join(["No column can be a feature.", *lines, remedy])
