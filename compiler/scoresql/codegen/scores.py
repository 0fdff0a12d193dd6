"""The queries that bin each row: scores, WOE columns and unseen values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from scoresql.card import Card, Policy, Value
from scoresql.card.arguments import woe_columns
from scoresql.card.base import number_text
from scoresql.codegen.cases import Arm, Selected
from scoresql.codegen.dialects import COLLATED
from scoresql.codegen.points import Points, pd_sql
from scoresql.codegen.reasons import ReasonSteps
from scoresql.codegen.relation import Relation
from scoresql.codegen.steps import Case, Step, total
from scoresql.codegen.writer import Aliases, Sql, Writer, form, render, wrapped

_BAND_TYPES = {bool: "BOOLEAN", int: "BIGINT", float: "DOUBLE", str: "TEXT"}


@dataclass(frozen=True)
class Gaps:
    """The text around the query's own. dbt fills it with tags."""

    first: Sql = Sql("")
    """Opens the select list of the first step; `middle` and `last` open those of the others."""
    middle: Sql = Sql("")
    last: Sql = Sql("")
    prefix: Sql = Sql("card")
    """Starts each step's name."""
    opening: Sql = Sql("WITH ")
    before_last: Sql = Sql("")
    closing: Sql = Sql("")

    @classmethod
    def as_ctes(cls, prefix: Sql) -> "Gaps":
        """For the query as CTEs within a larger WITH. The last is `<prefix>_scores`."""
        return cls(
            prefix=prefix, opening=Sql(""), before_last=form(",\n{0}_scores AS (", prefix), closing=Sql("\n)")
        )


@dataclass(frozen=True)
class ScoresQuery:
    packing: Points
    source: Relation
    inputs: list[Selected]
    steps: list[Step]
    results: list[Selected | Case]

    def sql(self, gaps: Gaps | None = None) -> Sql:
        card, scale = self.packing.card, self.packing.card.scale
        return render(
            "scores",
            fingerprint=Sql(card.fingerprint),
            scale=scale and [Sql(number_text(n)) for n in (scale.points, scale.odds, scale.pdo)],
            unit=10**card.decimals,
            marker=self.packing.marker if self.packing.markers else None,
            **vars(self),
            gaps=gaps or Gaps(),
        )


def scores_sql(
    card: Card, source: Relation, keep: Mapping[str, Sql], points: bool = False, reasons: int = 0
) -> Sql:
    """One SELECT that gives `card.output_columns()` after the `keep` expressions over the source."""
    return scores_query(card, source, keep, points, reasons).sql()


def scores_query(
    card: Card, source: Relation, keep: Mapping[str, Sql], points: bool, reasons: int
) -> ScoresQuery:
    writer, packing = source.writer, Points(card, source.writer)
    aliases = Aliases(writer, reserved=[*keep, *card.output_columns(reasons=reasons)])
    inputs = source.inputs(card.features, aliases)
    kept = [Selected(sql, aliases.new(f"kept_{n}")) for n, sql in enumerate(keep.values(), 1)]
    carried = [column.name for column in kept]

    cases = [
        Case(
            each.arms([packing.of_bin(bin) for bin in each.feature.bins]),
            aliases.new(f"{each.feature.name}_points"),
        )
        for each in inputs
    ]
    by_feature = list(zip(card.features, (case.name for case in cases), strict=True))
    refusals = [
        packing.is_unseen(column)
        for feature, column in by_feature
        if feature.can_be_unseen and feature.bins[feature.unseen_index].points is None
    ]
    binning = Step(Sql("points"), Sql("Each feature's points, as on the printed card."), carried, [*cases])
    binning.reused = bool(points or reasons or refusals)

    sum_name = aliases.new("total")
    added = total([form("{0}", card.units(card.base_points)), *(packing.term(case.name) for case in cases)])
    carried = carried + [case.name for case in cases if points]
    summing = Step(Sql("total"), Sql("The base points plus every feature's."), carried, reused=True)
    summing.columns.append(Selected(added, sum_name))
    carried, score = [*carried, sum_name], packing.score(sum_name)
    scored = None
    if refusals:
        flag = aliases.new("refusals")
        summing.columns.append(
            Selected(form("CASE WHEN {0} THEN 1 ELSE 0 END", wrapped(refusals, " OR")), flag)
        )
        carried, scored = [*carried, flag], form("{0} = 0", flag)
        score = form("CASE WHEN {0} THEN {1} END", scored, score)

    results: list[Sql | list[Arm]] = [column.name for column in kept]
    results.append(packing.shown(score))
    if card.scale:
        results.append(pd_sql(card.scale, packing.shown(score), writer))
    results.append(packing.unseen_count(sum_name))
    if card.policy:
        results += _band_cases(card, card.policy, score, scored, writer)
    if points:
        results += [packing.shown(packing.unmarked(feature, column)) for feature, column in by_feature]
    steps = [binning, summing]
    if reasons:
        ranking = ReasonSteps(packing, aliases, reasons)
        steps += ranking.steps(inputs, binning, summing, carried)
        results += ranking.results(scored)

    names = [*map(writer.output, keep), *map(writer.output, card.output_columns(points, reasons))]
    return ScoresQuery(
        packing,
        source,
        inputs=[*kept, *(column for each in inputs for column in each.columns)],
        steps=steps,
        results=[
            Case(r, name) if isinstance(r, list) else Selected(r, name)
            for r, name in zip(results, names, strict=True)
        ],
    )


def _band_cases(
    card: Card, policy: Policy, score: Sql, scored: Sql | None, writer: Writer
) -> list[Sql | list[Arm]]:
    tests = [
        scored if band.lower is None else form("{0} >= {1}", score, card.units(band.lower))
        for band in policy.bands
    ]

    def constant(value: Value | None, kind: type) -> Sql:
        if value is None:
            return writer.cast(Sql("NULL"), _BAND_TYPES[kind])
        if isinstance(value, str):
            return writer.text(value)
        if isinstance(value, bool):
            return writer.transpiled("TRUE" if value else "FALSE")
        return form("{0}", int(value)) if kind is int else writer.double(value)

    columns = [[writer.text(band.name) for band in policy.bands]]
    columns += [
        [constant(band.values.get(name), kind) for band in policy.bands]
        for name, kind in policy.columns.items()
    ]
    return [values[0] if tests == [None] else list(map(Arm, tests, values)) for values in columns]


def woe_columns_sql(card: Card, source: Relation, keep: Sequence[str]) -> Sql:
    """One SELECT that turns each feature into its WOE."""
    writer = source.writer
    aliases = Aliases(writer, reserved=woe_columns(card))
    inputs = source.inputs(card.features, aliases)
    kept = [Selected(source.raw(name), aliases.new(f"kept_{n}")) for n, name in enumerate(keep, 1)]
    results: list[Selected | Case] = [
        Selected(c.name, writer.output(name)) for c, name in zip(kept, keep, strict=True)
    ]
    for each, name in zip(inputs, woe_columns(card), strict=True):
        results.append(
            Case(each.arms([writer.double(bin.woe or 0) for bin in each.feature.bins]), writer.output(name))
        )
    return render(
        "woe",
        fingerprint=Sql(card.fingerprint),
        card=card,
        source=source,
        inputs=[*kept, *(column for each in inputs for column in each.columns)],
        results=results,
    )


def unseen_sql(card: Card, source: Relation, most: int) -> Sql:
    """The commonest unseen values, as (feature's position, text, its rows, the feature's unseen rows)."""
    aliases = Aliases(source.writer)
    positions = [position for position, feature in enumerate(card.features) if feature.can_be_unseen]
    inputs = source.inputs([card.features[position] for position in positions], aliases)
    flags = [Case(each.unseen_arms(), aliases.new(f"unseen_{n}")) for n, each in enumerate(inputs)]
    raw, texts = [], []
    for n, each in enumerate(inputs):
        # As the source writes it, a 32-bit 0.7 is 0.7 and a flag keeps its own spelling.
        raw.append(Selected(source.column(each.feature.name), aliases.new(f"raw_{n}")))
        texts.append(
            Selected(source.writer.transpiled(COLLATED, value=raw[n].name), aliases.new(f"text_{n}"))
        )
    return render(
        "unseen",
        source=source,
        inputs=[*raw, *(column for each in inputs for column in each.columns)],
        values=[each.name for each in raw],
        flags=flags,
        texts=texts,
        positions=positions,
        any_unseen=total([flag.name for flag in flags]),
        most=most,
    )
