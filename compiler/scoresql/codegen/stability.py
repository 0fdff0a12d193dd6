"""The query that measures how far the score and each feature have moved from a baseline."""

from scipy.special import chdtri

from scoresql.card import Bin, Card, Feature
from scoresql.card.points import mean_points
from scoresql.codegen.constants import constants_sql
from scoresql.codegen.packs import Packs, Slot, score_feature
from scoresql.codegen.periods import Grouping
from scoresql.codegen.relation import Relation
from scoresql.codegen.steps import Case, Selected
from scoresql.codegen.writer import Sql, Writer, form, render
from scoresql.errors import CardError

WATCH, SHIFTED = 0.10, 0.25
_FALSE_ALARMS = 0.05


def stability_sql(
    card: Card,
    source: Relation,
    grouping: Grouping,
    *,
    bins: bool = False,
    explain: bool = False,
    baseline: Relation | str | None = None,
) -> Sql:
    """One SELECT, which reads `source` once: a row for each group and feature, or with `bins` for each bin.

    `explain` adds the bin whose share grew most. With `bins`, a source that has outcomes adds bad rates.
    `baseline` is another table, or a span of `source` as `Grouping.within` takes it, in which each
    segment is compared with itself. None is the card's baseline, which is the same for all segments.
    """
    if not card.score_baseline or (baseline is None and not card.has_psi_baseline):
        raise no_baseline()
    writer, packs = source.writer, Packs(card, source.writer, bins=True)
    features = [score_feature(card), *packs.features]
    keys = grouping.columns(source)
    readings = {"card": (source, keys)}
    if isinstance(baseline, str):
        keys.append(_flag(form("CASE WHEN {0} THEN 1 ELSE 0 END", grouping.within(source, baseline))))
    elif baseline:
        keys.append(_flag(Sql("0")))
        readings["baseline"] = (baseline, [*Grouping(by=grouping.by).columns(baseline), _flag(Sql("1"))])
    scans = [
        {
            "source": relation,
            "keys": [key.name for key in own] + [Sql("is_bad")] * bool(bins and relation.outcome),
            "steps": packs.steps(relation, [*own, *relation.sample_columns], prefix),
        }
        for prefix, (relation, own) in readings.items()
    ]
    code = Sql("counted.code")
    score_bin = Case(packs.rank_arms(code, features[0].cuts), Sql("score_bin"))
    return render(
        "stability",
        fingerprint=Sql(card.fingerprint),
        writer=writer,
        scans=scans,
        packs=packs,
        keys=[key.name for key in keys],
        outputs=grouping.outputs(writer),
        weighted=bool(source.weight),
        own_baseline=baseline is None,
        score_bin=score_bin,
        feature_bin=writer.remainder(
            form("({0})", writer.quotient(code, Sql("f.stride"))), Sql("f.bin_count")
        ),
        feature_table=_feature_table(card, features, packs),
        bin_table=_bin_table(features, writer, bins or explain),
        quantile_table=_quantile_table(max(len(feature.bins) for feature in features), writer),
        unit=10**card.decimals,
        bins=bins,
        outcomes=bool(bins and source.outcome),
        labelled=bins or explain,
        watch=writer.number(WATCH),
        shifted=writer.number(SHIFTED),
    )


def no_baseline() -> CardError:
    return CardError(
        "The card holds no counts of its development rows, so there is nothing to compare with. "
        "Record them from a sample with `scoresql baseline`."
    )


def _flag(sql: Sql) -> Selected:
    return Selected(sql, Sql("is_baseline"))


def _feature_table(card: Card, features: list[Feature], packs: Packs) -> Sql:
    assert card.score_baseline
    writer = packs.writer
    means = [card.score_baseline.mean, *(mean_points(each, each.counts, 12) for each in packs.features)]
    sizes = {each.name: each.score_baseline for each in card.segments}
    rows: list[dict[str, Sql | int]] = [
        {
            "feature_number": number,
            "feature_name": writer.text(feature.title),
            "pack": slot.pack,
            "stride": slot.stride,
            "bin_count": slot.size,
            "own_bins": len(feature.bins),
            "card_size": writer.double((sizes.get(feature.segment or "") or card.score_baseline).sample_size),
            "card_rows": writer.double(feature.count),
            "card_mean": writer.cast(Sql("NULL"), "DOUBLE") if mean is None else writer.double(mean),
        }
        for number, (feature, slot, mean) in enumerate(
            zip(features, [Slot(0, 1, len(features[0].bins)), *packs.slots], means, strict=True)
        )
    ]
    return constants_sql(rows, writer)


def _bin_table(features: list[Feature], writer: Writer, labelled: bool) -> Sql:
    rows = []
    for number, feature in enumerate(features):
        for index in feature.live_indexes:
            bin = feature.bins[index]
            row: dict[str, Sql | int] = {
                "feature_number": number,
                "bin_number": index,
                "card_count": writer.number(bin.count or 0),
                "has_points": int(bin.points is not None),
                "bin_points": writer.number(bin.points or 0),
            }
            rows.append(row | {"bin_label": writer.text(_label(feature, bin, number))} if labelled else row)
    return constants_sql(rows, writer)


def _label(feature: Feature, bin: Bin, feature_number: int) -> str:
    return "no score" if feature_number == 0 and bin.kind == "unseen" else feature.label(bin)


def _quantile_table(most_bins: int, writer: Writer) -> Sql:
    """With no drift, PSI / (1/n + 1/m) follows chi-square on one degree of freedom fewer than the bins."""
    quantiles = [0.0, *(round(float(chdtri(free, _FALSE_ALARMS)), 10) for free in range(1, most_bins))]
    return constants_sql(
        [{"bins_used": n, "chi_square": writer.number(value)} for n, value in enumerate(quantiles, 1)], writer
    )
