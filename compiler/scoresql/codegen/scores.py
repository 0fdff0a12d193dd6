"""The queries that bin each row: scores, WOE columns and unseen values."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from scoresql.card import Card
from scoresql.card.arguments import Request, woe_columns
from scoresql.card.base import number_text
from scoresql.codegen.cases import Input
from scoresql.codegen.decisions import Decisions
from scoresql.codegen.dialects import COLLATED
from scoresql.codegen.inputs import CardInputs
from scoresql.codegen.points import Points, pd_sql
from scoresql.codegen.reasons import ReasonSteps
from scoresql.codegen.relation import Relation
from scoresql.codegen.steps import Arm, Selected, Step, Value, chained, total, written
from scoresql.codegen.writer import Aliases, Sql, form, render, wrapped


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
    spare: Sql = Sql("")
    """A "NULL, " for each column that the gaps add to a step."""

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
    steps: list[Step]
    results: list[Selected]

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
    card: Card,
    source: Relation,
    keep: Mapping[str, Sql],
    points: bool = False,
    reasons: int = 0,
    reasons_for: Sequence[str] = (),
) -> Sql:
    """One SELECT that gives `card.output_columns()` after the `keep` expressions over the source."""
    return scores_query(card, source, keep, Request(points, reasons, reasons_for)).sql()


def scores_query(
    card: Card, source: Relation, keep: Mapping[str, Sql], request: Request, reserved: Iterable[str] = ()
) -> ScoresQuery:
    """No step has a column with one of the `reserved` names."""
    writer, packing = source.writer, Points(card, source.writer)
    aliases = Aliases(writer, [*card.output_columns(reasons=request.reasons), *reserved])
    kept = [Selected(sql, aliases.new(name)) for name, sql in keep.items()]
    inputs = CardInputs(card, source, aliases, kept)
    summing = _Sum(inputs, packing, aliases, request)
    scores = {"score": packing.shown(summing.units)}
    if card.scale:
        scores["pd"] = pd_sql(card.scale, scores["score"], writer)
    scores["n_unseen"] = packing.unseen_count(summing.total)
    decisions = Decisions(inputs, writer, aliases, summing.units, scores)

    results: list[Value] = [*(column.name for column in kept), *scores.values(), *decisions.columns.values()]
    for name in summing.points if request.points else ():
        own = inputs.by_name(name, summing.unmarked, Sql("NULL"))
        results.append(packing.shown(written(own)))
    last = []
    if request.reasons:
        wanted = decisions.is_among(request.reasons_for) if request.reasons_for else None
        ranking = ReasonSteps(packing, aliases, request.reasons, wanted)
        last = ranking.steps(inputs, summing.points, summing.select_points, summing.steps[-1], decisions)
        results += ranking.results(summing.scored)
    names = map(writer.output, [*keep, *card.output_columns(request.points, request.reasons)])
    selected = [Selected(written(value), name) for value, name in zip(results, names, strict=True)]
    steps = chained([*inputs.steps, *summing.steps, *decisions.steps, *last], (each.sql for each in selected))
    return ScoresQuery(packing, source, steps, selected)


class _Sum:
    """The steps that give each feature its points and add them up."""

    def __init__(self, inputs: CardInputs, packing: Points, aliases: Aliases, request: Request) -> None:
        card, self._packing = inputs.card, packing
        refusing = any(feature.can_give_no_score for feature in card.features)
        binning = Step(Sql("points"), Sql("Each feature's points, as on the printed card."), integers=True)
        binning.reused = bool(request.points or request.reasons or refusing)
        summing = Step(Sql("total"), Sql("The base points plus every feature's."), reused=True, integers=True)
        self.steps, self.select_points, select = (
            [binning, summing],
            binning.selector(aliases),
            summing.selector(aliases),
        )

        def arms(each: Input) -> list[Arm]:
            return each.arms([packing.of_bin(bin) for bin in each.feature.bins])

        bases = [form("{0}", card.units(part.base_points)) for part in card.parts]
        self.points: dict[str, Sql] = {}
        if card.segments and not binning.reused and not packing.writer.dialect.twice:
            # One test of the segment for all features is much faster than one for each.
            sums = [
                total([base, *(packing.term(written(arms(each))) for each in part)])
                for base, part in zip(bases, inputs.parts, strict=True)
            ]
            self.total = select(inputs.by_segment(sums), "total")
        else:
            for name in card.feature_names:
                self.points[name] = self.select_points(inputs.by_name(name, arms, Sql("0")), f"{name}_points")
            terms = [written(inputs.by_segment(bases)), *map(packing.term, self.points.values())]
            self.total = select(total(terms), "total")
        self.units, self.scored = packing.score(self.total), None
        if refusing:
            flags = [
                form("CASE WHEN {0} THEN 1 ELSE 0 END", wrapped(tests, " OR")) if tests else Sql("0")
                for tests in (
                    [
                        packing.is_unseen(self.points[each.feature.name])
                        for each in part
                        if each.feature.can_give_no_score
                    ]
                    for part in inputs.parts
                )
            ]
            self.scored = form("{0} = 0", select(inputs.by_segment(flags), "gets_no_score"))
            self.units = form("CASE WHEN {0} THEN {1} END", self.scored, self.units)

    def unmarked(self, each: Input) -> Sql:
        return self._packing.unmarked(each.feature, self.points[each.feature.name])


def woe_columns_sql(card: Card, source: Relation, keep: Sequence[str]) -> Sql:
    """One SELECT that turns each feature into its WOE."""
    writer = source.writer
    aliases = Aliases(writer, reserved=woe_columns(card))
    kept = [Selected(source.raw(name), aliases.new(name)) for name in keep]
    inputs = CardInputs(card.score_only, source, aliases, kept)

    def arms(each: Input) -> list[Arm]:
        return each.arms([writer.double(bin.woe or 0) for bin in each.feature.bins])

    values = [
        *(each.name for each in kept),
        *(inputs.by_name(n, arms, Sql("NULL")) for n in card.feature_names),
    ]
    names = map(writer.output, [*keep, *woe_columns(card)])
    results = [Selected(written(value), name) for value, name in zip(values, names, strict=True)]
    steps = chained(inputs.steps, (each.sql for each in results))
    return render(
        "woe", fingerprint=Sql(card.fingerprint), card=card, source=source, steps=steps, results=results
    )


def unseen_sql(card: Card, source: Relation, most: int) -> Sql:
    """The commonest unseen values, as (feature's position, text, its rows, the feature's unseen rows)."""
    aliases = Aliases(source.writer)
    inputs = CardInputs(card.score_only, source, aliases)
    chosen = {n: each for n, each in enumerate(inputs.features) if each.feature.can_be_unseen}
    flagging, texts = Step(Sql("flags"), Sql("Whether each value is unseen.")), []
    for n, each in chosen.items():
        flag = inputs.within_segment(each.feature, each.unseen_arms(), Sql("0"))
        flagging.columns.append(Selected(written(flag), aliases.new(f"unseen_{n}")))
        text = source.writer.transpiled(COLLATED, value=inputs.raw(each.feature))
        texts.append(Selected(text, aliases.new(f"text_{n}")))
    return render(
        "unseen",
        source=source,
        steps=chained([*inputs.steps, flagging], (each.sql for each in texts)),
        flags=flagging.columns,
        texts=texts,
        positions=list(chosen),
        any_unseen=total([flag.name for flag in flagging.columns]),
        most=most,
    )
