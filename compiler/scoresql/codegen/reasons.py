"""The steps of the scoring query that rank decline reasons, with no unpivot and no sort.

Each reason code gets an integer key, gap x `slots` + a digit group that names the code and breaks ties in
card order. A reason is then the GREATEST of the keys below the reason before it.
"""

from collections import Counter
from collections.abc import Sequence

from scoresql.card import Feature
from scoresql.codegen.cases import Arm, Input, Selected
from scoresql.codegen.dialects import ITEM, SIGNED
from scoresql.codegen.points import Points
from scoresql.codegen.steps import Case, Step, total
from scoresql.codegen.writer import Aliases, Sql, Writer, form, joined, render, wrapped

_GREATEST_TERMS = 100


class ReasonSteps:
    def __init__(self, packing: Points, aliases: Aliases, count: int) -> None:
        self._packing, self._aliases, self._card = packing, aliases, packing.card
        codes = self._card.reason_codes
        self._slots = 10 ** len(str(len(codes)))
        self._digits = {code: len(codes) - position for position, code in enumerate(codes)}
        self._ranked = [aliases.new(f"rank_{n}") for n in range(1, count + 1)]
        self._is_wide = (
            sum(max(map(abs, self._gaps(f))) for f in self._card.features) + 1
        ) * self._slots >= 2**31

    def steps(
        self, inputs: Sequence[Input], binning: Step, summing: Step, carried: Sequence[Sql]
    ) -> list[Step]:
        """Add the keys to the steps before, and return the steps that rank them."""
        writer, keys = self._packing.writer, []
        for n, key in enumerate(self._keys(inputs, binning), 1):
            keys.append(self._aliases.new(f"key_{n}"))
            summing.columns.append(Selected(writer.transpiled(SIGNED, integer=key), keys[-1]))
        note = Sql("The largest key: gap, then position in the card's codes.")
        if join := writer.dialect.ranking_join:
            ranking = render("ranking", join=Sql(join), keys=keys, ranks=self._ranked)
            return [Step(Sql("reason_1"), note, [*carried, *self._ranked], join=ranking)]
        steps = []
        for n, rank in enumerate(self._ranked):
            terms = [
                form("CASE WHEN {0} < {1} THEN {0} ELSE 0 END", k, self._ranked[n - 1]) if n else k
                for k in keys
            ]
            # A gap that is not positive has a key below this floor, whose last digits name no code.
            largest = Selected(_greatest([*terms, form("{0}", self._slots)], writer), rank)
            passed = [*carried, *self._ranked[:n], *(keys if rank is not self._ranked[-1] else [])]
            steps.append(Step(form("reason_{0}", n + 1), note, passed, [largest], reused=True))
            note = Sql("The next largest key.")
        return steps

    def _gaps(self, feature: Feature) -> list[int]:
        return [
            self._card.units(feature.baseline or 0) - self._card.units(b.points or 0) for b in feature.bins
        ]

    def _keys(self, inputs: Sequence[Input], binning: Step) -> list[Sql]:
        packing, keys = self._packing, []
        own_codes = [dict.fromkeys(map(each.feature.reason_code, each.feature.live_bins)) for each in inputs]
        users = Counter(code for codes in own_codes for code in codes)
        terms: dict[str, list[Sql]] = {}
        for each, codes, points in zip(inputs, own_codes, list(binning.columns), strict=True):
            feature, gaps = each.feature, self._gaps(each.feature)
            by_bin = list(map(feature.reason_code, feature.bins))
            usual = {code for i, code in enumerate(by_bin) if i != feature.unseen_index}
            if len(usual) != 1:
                # Points alone do not say which bin, and so which code, a row has.
                for code in codes:
                    own = [gap * (found == code) for gap, found in zip(gaps, by_bin, strict=True)]
                    name = self._aliases.new(f"{feature.name}_gap")
                    binning.columns.append(
                        Case(each.arms([packing.constant(form("{0}", g)) for g in own]), name)
                    )
                    terms.setdefault(code, []).append(name)
                continue
            code, gap = usual.pop(), form("({0} - {1})", self._card.units(feature.baseline or 0), points.name)
            unseen_code, unseen_gap = by_bin[feature.unseen_index], gaps[feature.unseen_index]
            choice = form("CASE WHEN {0} THEN ", packing.is_unseen(points.name))
            if not feature.can_be_unseen:
                terms.setdefault(code, []).append(gap)
            elif users[code] == users[unseen_code] == 1:
                # A row has only one of the feature's codes, so they share a key.
                unseen_key = packing.writer.transpiled(
                    SIGNED, integer=unseen_gap * self._slots + self._digits[unseen_code]
                )
                keys.append(form("{0}{1} ELSE {2} END", choice, unseen_key, self._key(code, [gap])))
            else:
                for each_code in codes:
                    results = (unseen_gap * (each_code == unseen_code), gap if each_code == code else 0)
                    terms.setdefault(each_code, []).append(form("{0}{1} ELSE {2} END", choice, *results))
        return [*keys, *(self._key(code, parts) for code, parts in terms.items())]

    def _key(self, code: str, gaps: Sequence[Sql]) -> Sql:
        gaps = [self._packing.writer.cast(gap, "BIGINT") for gap in gaps] if self._is_wide else gaps
        gap = gaps[0] if len(gaps) == 1 else form("({0})", total(gaps))
        return form("{0} * {1} + {2}", gap, self._slots, self._digits[code])

    def results(self, scored: Sql | None) -> list[Sql | list[Arm]]:
        """The reason codes, then their wording if the card has any."""
        card, writer = self._card, self._packing.writer
        # A CASE tests the codes of unseen values last, since they are rare.
        usual = [f.reason_code(bin) for f in card.features for bin in f.bins if bin.kind != "unseen"]
        codes = card.reason_codes[::-1] if writer.has(ITEM) else dict.fromkeys([*usual, *card.reason_codes])
        results: list[Sql | list[Arm]] = []
        for wording in [{}, card.reasons.wording] if card.reasons.wording else [{}]:
            texts = {self._digits[code]: writer.text(wording.get(code, code)) for code in codes}
            for rank in self._ranked:
                position = writer.remainder(rank, self._slots)
                if writer.has(ITEM):
                    position = form("CASE WHEN {0} THEN {1} END", scored, position) if scored else position
                    results.append(writer.transpiled(ITEM, items=joined(texts.values()), position=position))
                else:
                    applies = joined(filter(None, [form("{0} > {1}", rank, self._slots), scored]), " AND ")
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
