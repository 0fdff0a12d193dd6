"""Champion against challenger."""

from dataclasses import dataclass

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
from scoresql.errors import OptionError
from scoresql.sample.counts import Counts, tally
from scoresql.sample.definition import Definition, TargetValues
from scoresql.sample.inference import as_log_odds, inferred_bads, report_inference
from scoresql.sample.rows import numbers, sql_sample
from scoresql.support.columns import Floats
from scoresql.support.metrics import separation
from scoresql.support.progress import inform, step

DEFAULT_APPROVAL_RATE = 0.8
# A score column that ranks worse than this was almost surely given the wrong way round.
_REVERSED_AUC = 0.45
_GROUPS = ["approved by both", "swap-in", "swap-out", "declined by both"]


@dataclass(frozen=True, eq=False)
class Comparison:
    changes: list[str]
    """What differs between two cards. Empty for a score column."""
    performance: pd.DataFrame | None = None
    """A row each for the champion and the challenger; None with no data."""
    swap_set: pd.DataFrame | None = None
    """Swap-in is approved only by the challenger, and swap-out only by the champion."""

    def __repr__(self) -> str:
        if self.performance is None or self.swap_set is None:
            return "\n".join(self.changes) or "The cards give the same results."
        return "\n\n".join(
            table.round(4).to_string(index=False) for table in (self.performance, self.swap_set)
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

    The swap set is taken at the champion's cut-off for `approval_rate`; by default at the start of its
    band "approve", or else at 80%. With two cards and no data, only the changes are listed.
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
    with open_data(data, db, read) as dataset:
        definition = Definition(target, bad_value, good_value, weight, champion)
        first, second, counts = _joint_counts(champion, challenger, dataset, definition)
    counts.check_both_classes(target)
    goods, bads, rows = counts.goods, counts.bads, counts.rows
    rival = challenger if isinstance(challenger, Card) else None
    inferred = inferred_bads([(champion, first), (rival, second if rival else as_log_odds(second))], counts)
    report_inference([champion, rival or champion], counts)
    sign = -1 if higher_is_riskier else 1

    cutoff = _policy_cutoff(champion) if approval_rate is None else None
    if cutoff is None:
        cutoff = _approving(first, rows, (approval_rate or DEFAULT_APPROVAL_RATE) * rows.sum())[0]
    by_first = (first >= cutoff).astype(float)
    rival_cutoff, by_second = _approving(sign * second, rows, float(rows @ by_first))

    def rates(share: Floats) -> dict[str, float]:
        with np.errstate(invalid="ignore"):
            found = {"bad_rate": (bads + inferred) @ share / (rows @ share)}
            if counts.unknown.any():
                found["known_bad_rate"] = bads @ share / (counts.known @ share)
                found["inferred_share"] = counts.unknown @ share / (rows @ share)
        return {name: float(rate) for name, rate in found.items()}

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
        for name, scores, at, share in models
    )
    if isinstance(challenger, str) and (auc := performance["auc"][1]) < _REVERSED_AUC:
        remedy = (
            "Leave out --higher-is-riskier."
            if higher_is_riskier
            else "If it is a PD, pass --higher-is-riskier."
        )
        raise OptionError(f"{challenger!r} ranks the wrong way round (AUC {auc:.3f}). {remedy}")
    shares = [a * b for b in (by_second, 1 - by_second) for a in (by_first, 1 - by_first)]
    swap_set = pd.DataFrame(
        {"group": group, "row_count": rows @ share, "share": rows @ share / rows.sum(), **rates(share)}
        for group, share in zip(_GROUPS, shares, strict=True)
    )
    return Comparison(changes, performance, swap_set)


def _policy_cutoff(card: Card) -> float | None:
    return next((band.lower for band in card.bands if band.name == "approve"), None)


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


def _joint_counts(
    champion: Card, challenger: Card | str, dataset: Dataset, definition: Definition
) -> tuple[Floats, Floats, Counts]:
    """Both scores, and the counts at each pair of them."""
    needs: Needs = {challenger: "number"} if isinstance(challenger, str) else features_of(challenger)
    # Each model reads a column in its own way, so the challenger's inputs go by other names.
    passed = {name: f"scoresql_rival_{n}" for n, name in enumerate(needs)}
    renamed = {alias: name for name, alias in passed.items()}
    sample = sql_sample(
        champion, dataset, definition, {passed[n]: need for n, need in needs.items()}, renamed
    )
    relation, writer = sample.relation, sample.relation.writer
    keep = sample.carried | {alias: relation.column(alias) for alias in passed.values()}
    query = scores_sql(champion.replace(policy=None), relation, keep)
    keys = [writer.output("score"), writer.output("scoresql_rival_0")]
    if isinstance(challenger, Card):
        # The challenger reads the champion's result, so the table is scanned once.
        scored = Relation(
            writer,
            form("(\n{0}\n)", query),
            {name: writer.fitted(alias) for name, alias in passed.items()},
            kinds={name: relation.kinds[alias] for name, alias in passed.items()},
        )
        keep = {name: form("src.{0}", writer.output(name)) for name in sample.carried}
        query = scores_sql(
            challenger.replace(policy=None), scored, keep | {"champion": form("src.{0}", keys[0])}
        )
        keys = [writer.output("champion"), writer.output("score")]
    step("Counting goods and bads at each pair of scores")
    first, second, bad, weights = numbers(sample.counts(query, keys))
    both = ~np.isnan(first) & ~np.isnan(second)
    if lacking := weights[~both].sum():
        inform(f"{lacking:,.0f} rows lack one of the two scores, and are left out.")
    rows = np.arange(both.sum())
    return first[both], second[both], tally(rows, len(rows), bad[both], weights[both])
