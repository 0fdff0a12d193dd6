"""The steps of the scoring query that rank decline reasons, with no unpivot and no sort.

Each reason code gets an integer key, gap x `slots` + a digit group that names the code and breaks ties in
card order. A reason is then the GREATEST of the keys below the reason before it. A rule that fires gets a
gap that no feature can have.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import zip_longest

from scoresql.card import Feature
from scoresql.codegen.cases import Input
from scoresql.codegen.decisions import Decisions
from scoresql.codegen.dialects import ITEM, LARGEST, SIGNED
from scoresql.codegen.inputs import CardInputs
from scoresql.codegen.points import Points
from scoresql.codegen.steps import Arm, Select, Selected, Step, Value, total, written
from scoresql.codegen.writer import Aliases, Sql, Writer, form, indented, joined, render, wrapped

_GREATEST_TERMS = 100


class ReasonSteps:
    """`wanted` is a test for the rows that need reasons, if not all do."""

    def __init__(self, packing: Points, aliases: Aliases, count: int, wanted: Sql | None) -> None:
        self._packing, self._aliases, self._card, self._wanted = packing, aliases, packing.card, wanted
        codes, policy = self._card.reason_codes, self._card.policy
        self._slots = 10 ** len(str(len(codes)))
        self._digits = {code: len(codes) - position for position, code in enumerate(codes)}
        self._count = count
        self._ranked: list[Sql] = []
        """The largest key, the next largest, and so on."""
        self._firings = policy.firings if policy else ()
        self._rule_gap = sum(max(map(abs, self._gaps(f))) for f in self._card.features) + 1
        self._is_wide = (self._rule_gap + len(self._firings)) * self._slots >= 2**31
        self._keys = Step(Sql("keys"), self._note, reused=True, integers=True)

    @property
    def _note(self) -> Sql:
        pattern = "A reason's key is its points below the baseline x {0} + a number that stands for its code."
        return form(pattern, self._slots)

    def steps(
        self,
        inputs: CardInputs,
        points: Mapping[str, Sql],
        binning: Select,
        summing: Step,
        decisions: Decisions,
    ) -> list[Step]:
        """The steps that rank the keys. `binning` adds to the step of the `points` columns."""
        writer, features = self._packing.writer, self._paired_keys(inputs, points, binning)
        rules = [
            (name, written([*arms, Arm(None, Sql("0"))])) for name, arms in self._rule_keys(decisions).items()
        ]
        if writer.has(LARGEST):
            items = form("\n  {0}\n", joined((indented(key, 2) for _, key in [*features, *rules]), ",\n  "))
            largest = writer.transpiled(LARGEST, items=items, count=self._count)
            largest = form("CASE WHEN {0} THEN {1} END", self._wanted, largest) if self._wanted else largest
            column = self._keys.selector(self._aliases)(largest, "largest_keys")
            self._ranked = [
                form("GREATEST({0}[{1}], {2})", column, n + 1, self._slots) for n in range(self._count)
            ]
            return [self._keys]
        # A key can share the step of the total, unless it needs the decision.
        early = self._keys if self._wanted else summing
        if not self._wanted:
            summing.note = form("{0}\n  -- {1}", summing.note, self._note)
        keys = []
        for step, named in ((early, features), (self._keys, rules)):
            for name, key in named:
                keys.append(self._aliases.new(f"{name}_key"))
                step.columns.append(
                    Selected(self._if_wanted(writer.transpiled(SIGNED, integer=key)), keys[-1])
                )
        self._ranked = [self._aliases.new(f"largest_key_{n + 1}") for n in range(self._count)]
        return [self._keys, *self._ranking(keys)]

    def _paired_keys(
        self, inputs: CardInputs, points: Mapping[str, Sql], binning: Select
    ) -> list[tuple[str, Sql]]:
        """The features' keys, each with a name. Segments share a key, for the same code if they can."""
        parts = [self._feature_keys(part, points, binning) for part in inputs.parts]
        shared = [code for code in parts[0] if all(code in part for part in parts)]
        others = zip_longest(*([code for code in part if code not in shared] for part in parts))
        return [
            (
                "_or_".join(dict.fromkeys(filter(None, codes))),
                written(
                    inputs.by_segment([p.get(code, Sql("0")) for p, code in zip(parts, codes, strict=True)])
                ),
            )
            for codes in [*([code] * len(parts) for code in shared), *others]
        ]

    def _if_wanted(self, value: Sql) -> Sql:
        return form("CASE WHEN {0} THEN {1} ELSE 0 END", self._wanted, value) if self._wanted else value

    def _ranking(self, keys: Sequence[Sql]) -> list[Step]:
        writer, note = self._packing.writer, Sql("The largest key gives the first reason.")
        if join := writer.dialect.ranking_join:
            ranking = render("ranking", join=Sql(join), keys=keys, ranks=self._ranked)
            return [Step(Sql("reason_1"), note, join=ranking, joined=self._ranked)]
        steps = []
        for n, rank in enumerate(self._ranked):
            terms = [
                form("CASE WHEN {0} < {1} THEN {0} ELSE 0 END", k, self._ranked[n - 1]) if n else k
                for k in keys
            ]
            # A gap that is not positive has a key below this floor, whose last digits name no code.
            largest = self._if_wanted(_greatest([*terms, form("{0}", self._slots)], writer))
            steps.append(
                Step(
                    form("reason_{0}", n + 1),
                    note,
                    columns=[Selected(largest, rank)],
                    reused=True,
                    integers=True,
                )
            )
            note = Sql("The next largest key.")
        return steps

    def _gaps(self, feature: Feature) -> list[int]:
        return [
            self._card.units(feature.baseline or 0) - self._card.units(b.points or 0) for b in feature.bins
        ]

    def _rule_keys(self, decisions: Decisions) -> dict[str, list[Arm]]:
        """A rule's two codes share a key, unless another rule has the same reason."""
        arms: dict[str, list[Arm]] = {}
        users = Counter(firing.code for firing in self._firings)
        for place, firing in enumerate(self._firings):
            key = (self._rule_gap + len(self._firings) - place) * self._slots + self._digits[firing.code]
            name = f"rule {firing.rule.name}" if users[firing.code] == 1 else f"code {firing.code}"
            arms.setdefault(name, []).append(Arm(decisions.fires(firing), form("{0}", key)))
        return arms

    def _feature_keys(
        self, inputs: Sequence[Input], columns: Mapping[str, Sql], binning: Select
    ) -> dict[str, Sql]:
        """The keys of one segment's features, each under its code."""
        packing, keys = self._packing, {}
        own_codes = [dict.fromkeys(map(each.feature.reason_code, each.feature.live_bins)) for each in inputs]
        users = Counter(code for codes in own_codes for code in codes)
        terms: dict[str, list[Sql]] = {}
        for each, codes in zip(inputs, own_codes, strict=True):
            feature, gaps, points = each.feature, self._gaps(each.feature), columns[each.feature.name]
            by_bin = list(map(feature.reason_code, feature.bins))
            usual = {code for i, code in enumerate(by_bin) if i != feature.unseen_index}
            if len(usual) != 1:
                # Points alone do not say which bin, and so which code, a row has.
                for code in codes:
                    own = [gap * (found == code) for gap, found in zip(gaps, by_bin, strict=True)]
                    arms = each.arms([packing.constant(form("{0}", gap)) for gap in own])
                    terms.setdefault(code, []).append(binning(arms, f"{feature.name}_lost"))
                continue
            code, gap = usual.pop(), form("({0} - {1})", self._card.units(feature.baseline or 0), points)
            unseen_code, unseen_gap = by_bin[feature.unseen_index], gaps[feature.unseen_index]
            choice = form("CASE WHEN {0} THEN ", packing.is_unseen(points))
            if not feature.can_be_unseen:
                terms.setdefault(code, []).append(gap)
            elif users[code] == users[unseen_code] == 1:
                # A row has only one of the feature's codes, so they share a key.
                unseen_key = packing.writer.transpiled(
                    SIGNED, integer=unseen_gap * self._slots + self._digits[unseen_code]
                )
                keys[code] = form("{0}{1} ELSE {2} END", choice, unseen_key, self._key(code, [gap]))
            else:
                for each_code in codes:
                    results = (unseen_gap * (each_code == unseen_code), gap if each_code == code else 0)
                    terms.setdefault(each_code, []).append(form("{0}{1} ELSE {2} END", choice, *results))
        return keys | {code: self._key(code, parts) for code, parts in terms.items()}

    def _key(self, code: str, gaps: Sequence[Sql]) -> Sql:
        gaps = [self._packing.writer.cast(gap, "BIGINT") for gap in gaps] if self._is_wide else gaps
        gap = gaps[0] if len(gaps) == 1 else form("({0})", total(gaps))
        return form("{0} * {1} + {2}", gap, self._slots, self._digits[code])

    def results(self, scored: Sql | None) -> list[Value]:
        """The reason codes, then their wording if the card has any."""
        card, writer = self._card, self._packing.writer
        # A CASE tests the codes of unseen values last, since they are rare.
        usual = [f.reason_code(bin) for f in card.features for bin in f.bins if bin.kind != "unseen"]
        codes = card.reason_codes[::-1] if writer.has(ITEM) else dict.fromkeys([*usual, *card.reason_codes])
        results: list[Value] = []
        for wording in [{}, card.reasons.wording] if card.reasons.wording else [{}]:
            texts = {self._digits[code]: writer.text(wording.get(code, code)) for code in codes}
            for rank in self._ranked:
                position, applies = writer.remainder(rank, self._slots), scored
                if scored and self._firings:
                    # A row with no score still has the reasons of its rules.
                    applies = form("({0} OR {1} > {2})", scored, rank, self._rule_gap * self._slots)
                if writer.has(ITEM):
                    position = form("CASE WHEN {0} THEN {1} END", applies, position) if applies else position
                    results.append(writer.transpiled(ITEM, items=joined(texts.values()), position=position))
                else:
                    applies = joined(filter(None, [form("{0} > {1}", rank, self._slots), applies]), " AND ")
                    results.append(
                        [
                            Arm(
                                applies,
                                [Arm(form("{0} = {1}", position, n), text) for n, text in texts.items()],
                            )
                        ]
                    )
        return results


def _greatest(terms: Sequence[Sql], writer: Writer) -> Sql:
    if len(terms) > _GREATEST_TERMS:
        terms = [
            _greatest(terms[i : i + _GREATEST_TERMS], writer) for i in range(0, len(terms), _GREATEST_TERMS)
        ]
    return form("{0}({1})", Sql(writer.dialect.greatest), wrapped(terms, ",")) if len(terms) > 1 else terms[0]
