"""The steps of the scoring query that rank decline reasons, with no unpivot and no sort.

Each reason code gets one integer key, gap x `slots` + a digit group that names the code and breaks ties in
card order. A reason is then the GREATEST of the keys below the reason before it.
"""

from collections.abc import Sequence

from scoresql.codegen.cases import Arm, Input, Selected
from scoresql.codegen.dialects import ITEM, SIGNED
from scoresql.codegen.points import Points
from scoresql.codegen.steps import Case, Step, total
from scoresql.codegen.writer import Aliases, Sql, Writer, form, joined, wrapped

_GREATEST_TERMS = 100


class ReasonSteps:
    def __init__(self, packing: Points, aliases: Aliases, count: int) -> None:
        self._packing, self._aliases, self._card = packing, aliases, packing.card
        self._slots = 10 ** len(str(len(self._card.reason_codes)))
        self._ranked = [aliases.new(f"rank_{n}") for n in range(1, count + 1)]

    def steps(
        self, inputs: Sequence[Input], binning: Step, summing: Step, carried: Sequence[Sql]
    ) -> list[Step]:
        """Add the keys to the steps before, and return a step for each reason."""
        keys = self._keys(inputs, binning)
        summing.columns += keys
        names = [key.name for key in keys]
        steps = []
        for n, rank in enumerate(self._ranked):
            terms = [
                form("CASE WHEN {0} < {1} THEN {0} ELSE 0 END", k, self._ranked[n - 1]) if n else k
                for k in names
            ]
            # A gap that is not positive has a key below this floor, whose last digits name no code.
            terms.append(form("{0}", self._slots))
            passed = [*carried, *self._ranked[:n], *(names if rank is not self._ranked[-1] else [])]
            note = Sql(
                "The next largest key." if n else "The largest key: gap, then position in the card's codes."
            )
            steps.append(
                Step(
                    form("reason_{0}", n + 1),
                    note,
                    passed,
                    [Selected(_greatest(terms, self._packing.writer), rank)],
                    reused=True,
                )
            )
        return steps

    def _keys(self, inputs: Sequence[Input], binning: Step) -> list[Selected]:
        card, packing = self._card, self._packing
        gaps: dict[str, list[Sql]] = {code: [] for code in card.reason_codes}
        widest = 0
        for each, points in zip(inputs, list(binning.columns), strict=True):
            feature = each.feature
            baseline = card.units(feature.baseline or 0)
            by_bin = [baseline - card.units(bin.points or 0) for bin in feature.bins]
            widest += max(map(abs, by_bin))
            codes = dict.fromkeys(feature.reason_code(bin) for bin in feature.live_bins)
            if len(codes) == 1:
                gaps[next(iter(codes))].append(
                    form("({0} - {1})", baseline, packing.unmarked(feature, points.name))
                )
                continue
            # Points alone do not say which bin, and so which code, a row has.
            for code in codes:
                own = [
                    gap if feature.reason_code(bin) == code else 0
                    for bin, gap in zip(feature.bins, by_bin, strict=True)
                ]
                name = self._aliases.new(f"{feature.name}_gap")
                binning.columns.append(
                    Case(each.arms([packing.constant(form("{0}", gap)) for gap in own]), name)
                )
                gaps[code].append(name)
        keys = []
        for position, terms in enumerate(gaps.values()):
            if (widest + 1) * self._slots >= 2**31:
                terms = [packing.writer.cast(term, "BIGINT") for term in terms]
            gap = terms[0] if len(terms) == 1 else form("({0})", total(terms))
            key = form("{0} * {1} + {2}", gap, self._slots, len(gaps) - position)
            keys.append(
                Selected(
                    packing.writer.transpiled(SIGNED, integer=key), self._aliases.new(f"key_{position + 1}")
                )
            )
        return keys

    def results(self, scored: Sql | None) -> list[Sql | list[Arm]]:
        """The reason codes, then their wording if the card has any."""
        card, writer = self._card, self._packing.writer
        vocabularies = [list(card.reason_codes)]
        if card.reasons.wording:
            vocabularies.append([card.reasons.wording.get(code, code) for code in card.reason_codes])
        results: list[Sql | list[Arm]] = []
        for words in vocabularies:
            texts = [writer.text(word) for word in reversed(words)]
            for rank in self._ranked:
                position = writer.remainder(rank, self._slots)
                if scored:
                    position = form("CASE WHEN {0} THEN {1} END", scored, position)
                if writer.has(ITEM):
                    results.append(writer.transpiled(ITEM, items=joined(texts), position=position))
                else:
                    results.append(
                        [Arm(form("{0} = {1}", position, n), text) for n, text in enumerate(texts, 1)]
                    )
        return results


def _greatest(terms: Sequence[Sql], writer: Writer) -> Sql:
    if len(terms) > _GREATEST_TERMS:
        terms = [
            _greatest(terms[i : i + _GREATEST_TERMS], writer) for i in range(0, len(terms), _GREATEST_TERMS)
        ]
    return form("{0}({1})", Sql(writer.dialect.greatest), wrapped(terms, ",")) if len(terms) > 1 else terms[0]
