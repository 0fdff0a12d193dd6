"""The report's queries over scored rows: reasons, decisions and correlations. Only sums come back."""

from dataclasses import dataclass, replace
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd

from scoresql.card import Bin, Card, Feature
from scoresql.card.arguments import USUAL_REASONS
from scoresql.codegen.constants import constants_sql
from scoresql.codegen.scores import scores_sql
from scoresql.codegen.writer import Sql, form, joined
from scoresql.sample.counts import ScoreCounts
from scoresql.sample.rows import SqlSample, numbers
from scoresql.support.columns import as_numbers
from scoresql.support.progress import step

MOST_CORRELATED = 30
"""The features in one correlation matrix."""
CORRELATED_ROWS = 30_000
"""They give a correlation to about 0.01, and each row costs a product for every pair of features."""

# With no bands, reasons are counted among this share of the lowest scores.
_LOW_SHARE = 0.2
_WOE_UNITS = 10_000


@dataclass(frozen=True)
class Declined:
    """The applicants among whom reasons are counted, and the share of them that gets each."""

    who: str
    shares: pd.DataFrame


def count_reasons(sample: SqlSample, scored: ScoreCounts) -> Declined | None:
    card, rows = sample.card, scored.rows
    if not card.gives_reasons or not rows.any():
        return None
    below = scored.quantile(_LOW_SHARE) + 1 / 10**card.decimals
    who = f"the lowest-scoring {rows[scored.scores < below].sum() / rows.sum():.0%} of applicants"
    if (edge := card.decline_edge) is not None and rows[scored.scores < edge].any():
        names = [repr(band.name) for band in card.bands if band.lower is None or band.lower < edge]
        below, who = edge, f"applicants in the band{'s' * (len(names) > 1)} {', '.join(names)}"
    among = rows[scored.scores < below - 0.5 / 10**card.decimals].sum()
    return Declined(who, _reason_counts(sample, below) / among)


def _reason_counts(sample: SqlSample, below: float) -> pd.DataFrame:
    """For each reason, the weighted rows scoring under `below` that have it first, and in any slot."""
    step("Counting reasons")
    card, writer, slots = sample.card, sample.relation.writer, range(1, USUAL_REASONS + 1)
    scores = scores_sql(card.score_only, sample.relation, sample.carried, reasons=USUAL_REASONS)
    arms = (form("WHEN {0} THEN {1}", n, writer.output(f"reason_{n}")) for n in slots)
    query = writer.transpiled(
        "SELECT slot, $reason AS reason, $carried FROM ($scores) AS ranked CROSS JOIN ($slots) AS slots "
        "WHERE $score < $below",
        reason=form("CASE slot {0} END", joined(arms, " ")),
        carried=joined(map(writer.output, sample.carried)),
        scores=form("{0}\n", scores),
        slots=constants_sql([{"slot": n} for n in slots], writer),
        score=writer.output("score"),
        below=writer.double(below - 0.5 / 10**card.decimals),
    )
    slot, reason, _, weights = sample.counts(query, [Sql("slot"), Sql("reason")]).columns
    rows = as_numbers(weights, "")
    frame = pd.DataFrame({"reason": reason.to_pylist(), "first": rows * (slot.to_numpy() == 1), "any": rows})
    return frame.groupby("reason").sum().sort_values(["any", "first"], ascending=False, kind="stable")


def count_decisions(sample: SqlSample, key: Sql) -> pd.DataFrame:
    """The rows' weights and their squares by `key`, decision, the band's own decision, outcome and rule.

    A rule's column goes by its position, and holds 1 where it fires, or NaN where it cannot be checked.
    """
    step("Counting decisions")
    card, writer = sample.card, sample.relation.writer
    assert card.policy
    # The result names only the first rule that fires, so each gets an output of its own.
    hits = {f"scoresql_rule_{n}": rule.when for n, rule in enumerate(card.policy.rules)}
    flagging = card.replace(policy=card.policy.replace(outputs=hits))
    query = scores_sql(flagging, sample.relation, sample.carried | {"scoresql_key": key})
    keys = ["scoresql_key", "decision", *(["band"] if card.bands else [])]
    table = sample.counts(query, [*map(writer.output, [*keys, *hits])], squares=True)
    labels = table.select(range(len(keys))).rename_columns(["key", *keys[1:]])
    frame: pd.DataFrame = labels.to_pandas(integer_object_nulls=True, date_as_object=False)
    sums = numbers(table.select(range(len(keys), table.num_columns)))
    decisions = {band.name: band.decision for band in card.bands}
    frame["band"] = frame["band"].map(decisions).fillna("refer") if card.bands else "approve"
    names = [*range(len(hits)), "bad", "weight", "square"]
    return frame.join(pd.DataFrame(np.column_stack(sums), columns=names))


@dataclass(frozen=True)
class Correlation:
    segment: str | None
    of: str
    """WOE, or points if the card has no WOE."""
    matrix: pd.DataFrame


def correlations(sample: SqlSample, rows: int) -> list[Correlation]:
    """Pearson's, weighted, between the features of each segment. `rows` is how many the sample has."""
    step("Correlating the features")
    if rows > CORRELATED_ROWS:
        sample = _thinned(sample, CORRELATED_ROWS / rows)
    card, writer = sample.card, sample.relation.writer
    has_woe = all(any(bin.woe for bin in feature.bins) for feature in card.features)
    query = scores_sql(
        _scoring_woe(card) if has_woe else card.score_only, sample.relation, sample.carried, True
    )
    found = []
    for segment in card.part_names:
        features = card.features_of(segment)
        strongest = sorted(features, key=lambda feature: -_range(feature))[:MOST_CORRELATED]
        if len(names := [feature.name for feature in features if feature in strongest]) > 1:
            inside = segment and form("{0} = {1}", writer.output("segment"), writer.text(segment))
            matrix = _correlation(sample, query, names, inside or Sql("1 = 1"))
            found.append(Correlation(segment, "WOE" if has_woe else "points", matrix))
    return found


def _range(feature: Feature) -> float:
    return float(np.ptp([bin.points or 0 for bin in feature.live_bins]))


def _thinned(sample: SqlSample, share: float) -> SqlSample:
    """Rows from all through the table. Steps of a large prime keep clear of any cycle in their order."""
    relation = sample.relation
    # The limit tells Postgres that the rows are few, or it spends many seconds on compiling the sums.
    rows = relation.writer.transpiled(
        "(SELECT * FROM (SELECT *, ROW_NUMBER() OVER (ORDER BY NULL) AS scoresql_row FROM $rows AS src) "
        "AS numbered WHERE CAST(scoresql_row AS BIGINT) * 618041 % 1000003 < $below LIMIT $most)",
        rows=relation.sql,
        below=round(share * 1_000_003),
        most=CORRELATED_ROWS,
    )
    return replace(sample, relation=replace(relation, sql=rows))


def _scoring_woe(card: Card) -> Card:
    """A card whose points are its WOE, in small units."""

    def with_woe(bin: Bin) -> Bin:
        return bin.replace(points=round((bin.woe or 0) * _WOE_UNITS) / 10**card.decimals)

    features = [feature.replace(bins=[*map(with_woe, feature.bins)]) for feature in card.features]
    return card.replace(features=features, policy=None, scale=None)


def _correlation(sample: SqlSample, query: Sql, names: list[str], inside: Sql) -> pd.DataFrame:
    writer = sample.relation.writer
    values = [Sql("1"), *(writer.cast(writer.output(f"{name}_points"), "DOUBLE") for name in names)]
    pairs = list(combinations_with_replacement(range(len(values)), 2))
    sql = writer.transpiled(
        "SELECT $sums FROM (SELECT $weight AS w, $values FROM ($query) AS scored "
        "WHERE $score IS NOT NULL AND $inside) AS terms",
        sums=joined(form("SUM(w * x_{0} * x_{1}) AS sum_{0}_{1}", *pair) for pair in pairs),
        weight=writer.output("row_weight"),
        values=joined(form("{0} AS x_{1}", value, n) for n, value in enumerate(values)),
        query=form("\n{0}\n", query),
        score=writer.output("score"),
        inside=inside,
    )
    moments, (first, second) = np.zeros((len(values),) * 2), np.array(pairs).T
    moments[first, second] = moments[second, first] = np.concatenate(numbers(sample.database.fetch(sql)))
    with np.errstate(invalid="ignore", divide="ignore"):
        means, products = moments[0, 1:] / moments[0, 0], moments[1:, 1:] / moments[0, 0]
        covariance = products - np.outer(means, means)
        # A constant feature has no correlation, but rounding can leave it a trace of variance.
        spreads = np.sqrt(
            np.where(np.diag(covariance) > 1e-10 * np.diag(products), np.diag(covariance), np.nan)
        )
    return pd.DataFrame(covariance / np.outer(spreads, spreads), index=names, columns=names)
