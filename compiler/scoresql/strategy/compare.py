"""Champion against challenger."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from scoresql.card import Card
from scoresql.card.arguments import takes_card
from scoresql.card.changes import card_changes
from scoresql.codegen.relation import Relation
from scoresql.codegen.scores import scores_sql
from scoresql.codegen.writer import form
from scoresql.data.dataset import Dataset, Needs, features_of
from scoresql.data.opening import open_data
from scoresql.data.options import Data, Db, ReadOptions
from scoresql.errors import OptionError, listing
from scoresql.sample.counts import Counts, tally
from scoresql.sample.definition import Definition, TargetValues
from scoresql.sample.inference import as_log_odds, inferred_bads, report_inference
from scoresql.sample.rows import numbers, sql_sample
from scoresql.support.columns import Floats
from scoresql.support.metrics import ClassWeights, delong_gini, interval_columns, separation
from scoresql.support.names import folded
from scoresql.support.progress import inform, step, warn, without_repeats

DEFAULT_APPROVAL_RATE = 0.8
# A score column that ranks worse than this was almost surely given the wrong way round.
_REVERSED_AUC = 0.45
_SLACK = 1e-12
TEST_COLUMNS = ["gini_gain", "gini_gain_low", "gini_gain_high", "p_value"]
REFERRED, DECLINED = 1, 2
RULED = "scoresql_ruled"
_GROUPS = ["approved by both", "swap-in", "swap-out", "declined by both"]


@dataclass(frozen=True, eq=False)
class Comparison:
    changes: list[str]
    """What differs between two cards. Empty for a score column."""
    performance: pd.DataFrame | None = None
    """A row each for the champion and the challenger; None with no data.

    The challenger's row has DeLong's paired test: `gini_gain`, its 95% interval and the two-sided `p_value`.
    """
    swap_set: pd.DataFrame | None = None
    """Swap-in is approved only by the challenger, and swap-out only by the champion.

    Rows that the rules of both models stop have groups of their own. A referral must reach a cut-off.
    """

    def __repr__(self) -> str:
        if self.performance is None or self.swap_set is None:
            return "\n".join(self.changes) or "The cards give the same results."
        tables = (self.performance.drop(columns=TEST_COLUMNS), self.swap_set)
        performance, swap_set = (table.round(4).to_string(index=False) for table in tables)
        return f"{performance}\n\n{self.verdict}\n\n{swap_set}"

    @property
    def verdict(self) -> str:
        """The paired test as a sentence. Empty with no data."""
        if self.performance is None:
            return ""
        gain, low, high, p = self.performance[TEST_COLUMNS].iloc[1]
        text = f"The challenger's Gini differs from the champion's by {gain:+z.4f}"
        if np.isnan(p):
            return f"{text}. There are too few goods or bads to test that."
        chance = "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
        better = "challenger" if gain > 0 else "champion"
        meaning = f"The {better} ranks better" if p < 0.05 else "That could be chance"
        return (
            f"{text} (95% interval {low:+z.4f} to {high:+z.4f}). {meaning}: {chance} in DeLong's paired test."
        )


@takes_card
def compare(
    champion: Card,
    challenger: Card | str,
    data: Data | None = None,
    target: str | None = None,
    *,
    approval_rate: float | None = None,
    higher_is_riskier: bool = False,
    bad_value: TargetValues = None,
    good_value: TargetValues = None,
    weight: str | None = None,
    db: Db | None = None,
    read: ReadOptions | None = None,
) -> Comparison:
    """Compare a card with another card, or with a column of `data` that holds any model's score.

    The swap set is taken at the champion's cut-off for `approval_rate`; by default at its approval line, or
    else at 80%. A row on which a rule fires is never approved, and a challenger with no rules takes the
    champion's. With two cards and no data, only the changes are listed.
    """
    changes = card_changes(champion, challenger) if isinstance(challenger, Card) else []
    if data is None and isinstance(challenger, Card):
        return Comparison(changes)
    if data is None or target is None:
        raise OptionError("Comparing scores needs data, and its outcome column as --target (target=).")
    if approval_rate is not None and not 0 < approval_rate <= 1:
        raise OptionError(
            f"The approval rate is a share from 0 to 1, not {approval_rate:g}. Write 80% as 0.8."
        )
    cutoff = approval_line(champion) if approval_rate is None else None
    with open_data(data, db, read) as dataset:
        definition = Definition(target, bad_value, good_value, weight, champion)
        with without_repeats():
            champion = with_readable_rules(champion, dataset)
            if isinstance(challenger, Card):
                challenger = with_readable_rules(challenger, dataset)
        first, second, ruled, counts, squares = _joint_counts(champion, challenger, dataset, definition)
    counts.check_both_classes(target)
    goods, bads, rows = counts.goods, counts.bads, counts.rows
    rival = challenger if isinstance(challenger, Card) else None
    inferred = inferred_bads([(champion, first), (rival, second if rival else as_log_odds(second))], counts)
    report_inference([champion, rival or champion], counts)
    sign = -1 if higher_is_riskier else 1

    passing = ruled == 0
    most = passing @ rows / rows.sum()
    if approval_rate is not None and approval_rate > most[0] + _SLACK:
        raise unreachable(approval_rate, most[0], has_rules=True)
    if cutoff is None:
        if approval_rate is None and most[0] + _SLACK < DEFAULT_APPROVAL_RATE:
            inform(f"The champion's rules pass only {most[0]:.1%} of rows, so the swap set is taken there.")
        wanted = (approval_rate or DEFAULT_APPROVAL_RATE) * rows.sum()
        cutoff = _approving(first, rows * passing[0], wanted)[0]
    by_first = ((first >= cutoff) & passing[0]).astype(float)
    rival_cutoff, by_second = _approving(sign * second, rows * passing[1], float(rows @ by_first))
    by_second *= passing[1]
    if rows @ by_first / rows.sum() > most[1] + _SLACK:
        warn(
            f"The challenger's rules pass only {most[1]:.1%} of rows, so it approves fewer than the champion."
        )

    def rates(share: Floats) -> dict[str, float]:
        with np.errstate(invalid="ignore"):
            found = {"bad_rate": (bads + inferred) @ share / (rows @ share)}
            if counts.unknown.any():
                found["known_bad_rate"] = bads @ share / (counts.known @ share)
                found["inferred_share"] = counts.unknown @ share / (rows @ share)
        return {name: float(rate) for name, rate in found.items()}

    classes = ClassWeights(goods, squares.goods), ClassWeights(bads, squares.bads)
    gain = delong_gini(sign * second, *classes, baseline=first)
    models = [
        ("champion", first, cutoff, by_first),
        ("challenger", sign * second, sign * rival_cutoff, by_second),
    ]
    performance = pd.DataFrame(
        {
            "model": name,
            **_separation(scores, goods, bads),
            "cutoff": at,
            "approval_rate": rows @ share / rows.sum(),
        }
        | rates(share)
        | interval_columns(delong_gini(scores, *classes))
        for name, scores, at, share in models
    )
    performance.loc[1, TEST_COLUMNS] = [gain.value, *gain.interval(), gain.p_value]
    stopped = {}
    if any(card and card.policy and card.policy.rules for card in (champion, rival)):
        # A row below the cut-off is declined, even if a rule would refer it.
        reaching = np.array([first >= cutoff, sign * second >= rival_cutoff])
        for level, decision in ((DECLINED, "declined"), (REFERRED, "referred")):
            counted = reaching | (level == DECLINED)
            performance[f"{decision}_by_rules"] = (counted & (ruled == level)) @ rows / rows.sum()
            by_both = counted.any(axis=0) & (ruled.min(axis=0) == level)
            stopped[f"{decision} by rules"] = by_both.astype(float)
    if isinstance(challenger, str) and (auc := performance["auc"][1]) < _REVERSED_AUC:
        remedy = (
            "Leave out --higher-is-riskier."
            if higher_is_riskier
            else "If it is a PD, pass --higher-is-riskier."
        )
        raise OptionError(f"{challenger!r} ranks the wrong way round (AUC {auc:.3f}). {remedy}")
    shares = [a * b for b in (by_second, 1 - by_second) for a in (by_first, 1 - by_first)]
    shares[-1] -= sum(stopped.values())
    swap_set = pd.DataFrame(
        {"group": group, "row_count": rows @ share, "share": rows @ share / rows.sum(), **rates(share)}
        for group, share in [*zip(_GROUPS, shares, strict=True), *stopped.items()]
    )
    return Comparison(changes, performance, swap_set)


def approval_line(card: Card) -> float | None:
    """The lowest score that the bands approve. None if they do not say which approve."""
    return card.approval_edge


def unreachable(approval_rate: float, most: float, has_rules: bool) -> OptionError:
    return OptionError(
        f"No cut-off approves {approval_rate:.1%}: only {most:.1%} of rows get a score"
        f"{' and pass the rules' * has_rules}. Ask for less."
    )


def _separation(scores: Floats, goods: Floats, bads: Floats) -> dict[str, float]:
    position = np.unique(scores, return_inverse=True)[1]
    found = separation(np.bincount(position, goods), np.bincount(position, bads))
    return found._asdict() if found else {}


def _approving(scores: Floats, rows: Floats, wanted: float) -> tuple[float, Floats]:
    """The cut-off that approves `wanted` rows, and each cell's approved share.

    Rows tied at the cut-off are approved pro rata, which makes the two approval rates exactly equal.
    """
    distinct, position = np.unique(-scores, return_inverse=True)
    at_score = np.bincount(position, rows)
    reached = np.cumsum(at_score)
    last = min(int(np.searchsorted(reached, wanted * (1 - 1e-12))), len(distinct) - 1)
    shares = (np.arange(len(distinct)) < last).astype(float)
    shares[last] = min(1, (wanted - reached[last]) / (at_score[last] or 1) + 1) if wanted else 0
    return float(-distinct[last]), shares[position]


class _Joint(NamedTuple):
    """The rows, in cells that share both scores and what both models' rules say."""

    first: Floats
    second: Floats
    ruled: Floats
    """For each model and cell, DECLINED or REFERRED if its rules stop it, and otherwise 0."""
    counts: Counts
    squares: Counts


def with_rules_only(card: Card) -> Card:
    """The card with no policy, or with one whose only output says what the rules alone decide."""
    if not (card.policy and card.policy.rules):
        return card.score_only
    bands = [band.replace(decision="approve") for band in _as_if_approved(card).bands]
    level = (
        f"CASE WHEN decision = 'decline' THEN {DECLINED} WHEN decision = 'refer' THEN {REFERRED} ELSE 0 END"
    )
    return card.replace(policy=card.policy.replace(bands=bands, outputs={RULED: level}))


def with_readable_rules(card: Card, dataset: Dataset) -> Card:
    """Past loans often lack a column that only a rule reads, such as the result of a fraud check."""
    if not card.policy:
        return card
    rules, names, formulas = [], set(map(folded, dataset.names)), card.formulas
    for rule, node in zip(card.policy.rules, formulas.rules, strict=True):
        if absent := [name for name in formulas.scope.reads([node]).columns if folded(name) not in names]:
            warn(f"The data lacks {listing(absent)}, so these figures do not count the rule {rule.name!r}.")
        else:
            rules.append(rule)
    return card.replace(policy=card.policy.replace(rules=rules, outputs={})) if rules else card.score_only


def _as_if_approved(card: Card) -> Card:
    """The card whose last approving band takes every lower score, as it would under a lower cut-off.

    A rule that reads the band then says of each row what it would say if the cut-off let that row in.
    """
    approving = sum(band.decision == "approve" for band in card.bands)
    if not (card.policy and approving):
        return card
    floor = min([card.score_range[0], *(band.lower for band in card.bands if band.lower is not None)])
    bands = [
        band if n < approving - 1 or band.lower is None else band.replace(lower=math.floor(floor) - n)
        for n, band in enumerate(card.bands)
    ]
    return card.replace(policy=card.policy.replace(bands=bands))


def _joint_counts(champion: Card, challenger: Card | str, dataset: Dataset, definition: Definition) -> _Joint:
    champion = with_rules_only(champion)
    challenger = challenger if isinstance(challenger, str) else with_rules_only(challenger)
    needs: Needs = {challenger: "number"} if isinstance(challenger, str) else features_of(challenger)
    # Each model reads a column in its own way, so the challenger's inputs go by other names.
    passed = {name: f"scoresql_rival_{n}" for n, name in enumerate(needs)}
    renamed = {alias: name for name, alias in passed.items()}
    sample = sql_sample(
        champion, dataset, definition, {passed[n]: need for n, need in needs.items()}, renamed
    )
    relation, writer = sample.relation, sample.relation.writer
    keep = sample.carried | {alias: relation.column(alias) for alias in passed.values()}
    query = scores_sql(champion, relation, keep)
    rulings = [RULED] if champion.policy else []
    keys = ["score", "scoresql_rival_0", *rulings]
    if isinstance(challenger, Card):
        # The challenger reads the champion's result, so the table is scanned once.
        scored = Relation(
            writer,
            form("(\n{0}\n)", query),
            {name: writer.fitted(alias) for name, alias in passed.items()},
            kinds={name: relation.kinds[alias] for name, alias in passed.items()},
        )
        kept = {name: name for name in sample.carried} | {f"champion_{n}": n for n in ["score", *rulings]}
        keep = {alias: form("src.{0}", writer.output(name)) for alias, name in kept.items()}
        query = scores_sql(challenger, scored, keep)
        keys = ["champion_score", "score", *(f"champion_{name}" for name in rulings)]
        keys += [RULED] if challenger.policy else []
    step("Counting goods and bads at each pair of scores")
    table = sample.counts(query, [*map(writer.output, keys)], squares=True)
    first, second, *levels, bad, weights, squares = numbers(table)
    levels = levels if champion.policy else [np.zeros(len(first)), *levels]
    squares = weights if sample.definition.weights_are_counts else squares
    both = ~np.isnan(first) & ~np.isnan(second)
    if lacking := weights[~both].sum():
        inform(f"{lacking:,.0f} rows lack one of the two scores, and are left out.")
    rows = np.arange(both.sum())
    counts, squared = (tally(rows, len(rows), bad[both], each[both]) for each in (weights, squares))
    return _Joint(first[both], second[both], np.array([levels[0], levels[-1]])[:, both], counts, squared)
