"""From the score to the band, the rules, the decision and the outputs."""

from collections.abc import Collection, Mapping
from functools import cache, partial

from scoresql.card import Policy
from scoresql.card import Value as Constant
from scoresql.card.expressions.tree import PD_DECIMALS
from scoresql.card.policy import Firing
from scoresql.codegen import dialects
from scoresql.codegen.inputs import CardInputs
from scoresql.codegen.steps import Arm, Step, Value, written
from scoresql.codegen.writer import Aliases, Sql, Writer, form, joined, wrapped

SQL_TYPES = {bool: "BOOLEAN", int: "BIGINT", float: "DOUBLE", str: "TEXT"}


class Decisions:
    """`units` is the score as a scaled integer, or NULL. `scores` are the result's columns so far."""

    def __init__(
        self, inputs: CardInputs, writer: Writer, aliases: Aliases, units: Sql, scores: Mapping[str, Sql]
    ) -> None:
        self._card, self._writer, self._units, expressions = inputs.card, writer, units, inputs.expressions
        card, policy = self._card, self._card.policy
        self.steps = [
            Step(
                Sql("results"), Sql("What rules and outputs read. The PD is rounded, to be alike everywhere.")
            ),
            Step(Sql("rules"), Sql("Whether each rule's condition holds. NULL refers."), reused=True),
            Step(Sql("decision"), Sql("What later steps need to know of the decision."), reused=True),
        ]
        self._select_result, select_rule, self._select_decision = (s.selector(aliases) for s in self.steps)
        self.columns: dict[str, Value] = {}
        """The result's columns from `segment` to the last output."""
        if card.segments:
            self.columns["segment"] = inputs.by_segment([writer.text(each.name) for each in card.segments])
        self._rules: list[Sql] = []
        if not policy:
            return
        self._add_bands(policy)
        expressions.results = {
            name: cache(partial(self._result, name, scores)) for name in card.formulas.results
        }
        for rule, node in zip(policy.rules, card.formulas.rules, strict=True):
            self._rules.append(select_rule(expressions.flag(node), rule.name))
        if policy.decides:
            self.columns["decision"] = self._decision(policy)
            names = [Arm(self.fires(each), writer.text(each.rule.name)) for each in policy.firings]
            self.columns["rule"] = names or writer.cast(Sql("NULL"), "TEXT")
        for name, node in card.formulas.outputs.items():
            self.columns[name] = (expressions.flag if node.type == "boolean" else expressions.value)(node)

    def _result(self, name: str, scores: Mapping[str, Sql]) -> Sql:
        writer, policy = self._writer, self._card.policy
        assert policy
        if name == "pd":
            unit = writer.double(10.0**PD_DECIMALS)
            floor = writer.transpiled(dialects.FLOOR, double=form("{0} * {1} + 0.5", scores[name], unit))
            return self._select_result(form("{0} / {1}", floor, unit), "rounded_pd")
        if name == "score":
            return self._select_result(writer.cast(scores[name], "DOUBLE"), "score_number")
        is_late = policy.decides and name in ("decision", "rule")
        select = self._select_decision if is_late else self._select_result
        column = self.columns[name] = select(self.columns[name], f"the_{name}")
        kind = policy.columns.get(name, str)
        return column if kind is str else writer.cast(column, "INT" if kind is bool else "DOUBLE")

    def _reaches(self, score: float | None) -> Sql:
        if score is None:
            return form("{0} IS NOT NULL", self._units)
        return form("{0} >= {1}", self._units, self._card.units(score))

    def _add_bands(self, policy: Policy) -> None:
        writer, is_always_scored = self._writer, not any(f.can_give_no_score for f in self._card.features)
        tests = [
            None if b.lower is None and is_always_scored else self._reaches(b.lower) for b in policy.bands
        ]

        def constant(value: Constant | None, kind: type) -> Sql:
            if value is None:
                return writer.cast(Sql("NULL"), SQL_TYPES[kind])
            if isinstance(value, str):
                return writer.text(value)
            if isinstance(value, bool):
                return writer.transpiled("TRUE" if value else "FALSE")
            return form("{0}", int(value)) if kind is int else writer.double(value)

        columns = {"band": [writer.text(band.name) for band in policy.bands]} if policy.bands else {}
        for name, kind in policy.columns.items():
            columns[name] = [constant(band.values.get(name), kind) for band in policy.bands]
        for name, values in columns.items():
            self.columns[name] = values[0] if tests == [None] else list(map(Arm, tests, values))

    def fires(self, firing: Firing) -> Sql:
        flag = self._rules[firing.position]
        if firing.on_null:
            return form("{0} IS NULL", flag)
        return flag if self._writer.dialect.has_booleans else form("{0} = 1", flag)

    def _decision(self, policy: Policy) -> list[Arm]:
        card, text = self._card, self._writer.text
        decisions = {band.decision for band in policy.bands} or {"approve"}
        firings = [each for each in policy.firings if not each.on_null]
        declines = [self.fires(each) for each in firings if each.decision == "decline"]
        if "decline" in decisions:
            edge = card.decline_edge
            declines.append(
                self._reaches(None) if edge is None else form("{0} < {1}", self._units, card.units(edge))
            )
        arms = [Arm(wrapped(declines, " OR"), text("decline"))] if declines else []
        if "approve" in decisions:
            # A NULL score or condition makes this test NULL, and so refers.
            clear = [form("NOT ({0})", self.fires(each)) for each in firings]
            arms.append(Arm(wrapped([self._reaches(card.approval_edge), *clear], " AND"), text("approve")))
        return (
            [*arms, Arm(None, text("refer"), Sql("also where the score or a rule is NULL"))]
            if arms
            else [Arm(Sql("1 = 1"), text("refer"))]
        )

    def is_among(self, names: Collection[str]) -> Sql:
        """Whether a row has one of these decisions or bands, as a test that may be repeated at no cost."""
        card, writer, tests = self._card, self._writer, []
        assert card.policy
        decisions, bands = card.policy.groups(names)
        if decisions:
            decision = written(self._decision(card.policy))
            tests.append(form("{0} IN ({1})", decision, joined(map(writer.text, decisions))))
        for above, band in zip([None, *card.bands], card.bands, strict=False):
            if band.name in bands:
                ends = [self._reaches(band.lower)] if band.lower is not None or not above else []
                ends += [form("{0} < {1}", self._units, card.units(above.lower or 0))] if above else []
                tests.append(form("({0})", joined(ends, " AND ")))
        flag = form("CASE WHEN {0} THEN 1 ELSE 0 END", joined(tests, " OR "))
        return form("{0} = 1", self._select_decision(flag, "needs_reasons"))
