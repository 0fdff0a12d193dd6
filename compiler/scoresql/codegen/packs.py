"""How monitoring reads a row: one CASE for each feature gives both its points and its bin.

A few features share an integer, their pack. Its low digits add up their points, and its high digits say
which bin each is in. Counting a pack's values then counts the bins of all its features at once. So a row
costs a handful of hash lookups, and neither a count for each bin nor a scan for each feature.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from scoresql.card import Bin, Card, Feature
from scoresql.codegen.constants import constants_sql
from scoresql.codegen.inputs import CardInputs
from scoresql.codegen.relation import Relation
from scoresql.codegen.steps import Arm, Selected, Step, chained, plus, total, written
from scoresql.codegen.writer import Aliases, Sql, Writer, form, render

SCORE = "(score)"
"""The total score's name among the features."""
SEGMENT = "(segment)"
_INT32, _INT64 = 2**31, 2**63
# How many combinations of several features' bins are counted as one grouping key.
_PACK_SIZE = 1024


@dataclass(frozen=True)
class Slot:
    """A feature's bin is its pack's value, divided by `stride`, modulo `size`."""

    pack: int
    stride: int
    size: int


class Packs:
    """The sum of a row's packs, modulo `modulus`, is its tally: the score less the lowest possible, in units.

    A tally of `span` or more means that the row has no score. Without `bins`, one pack holds just the tally.
    """

    def __init__(self, card: Card, writer: Writer, bins: bool = False) -> None:
        self.card, self.writer = card, writer
        each = [[card.units(b.points) for b in f.bins if b.points is not None] or [0] for f in card.features]
        self._floors = [min(points) for points in each]
        by_title = {feature.title: points for feature, points in zip(card.features, each, strict=True)}
        ends = [
            [
                card.units(part.base_points) + sum(end(by_title[f.title]) for f in card.features_of(name))
                for end in (min, max)
            ]
            for part, name in zip(card.parts, card.part_names, strict=True)
        ]
        self.lowest = min(lowest for lowest, _ in ends)
        self.span = max(highest for _, highest in ends) - self.lowest + 1
        self._offsets = [lowest - self.lowest for lowest, _ in ends]
        self.features = [*card.features, *([segment_feature(card)] if card.segments else [])]
        """A segment's feature has one more bin, its last, for the rows of other segments."""
        self.refusals = sum(bin.points is None for f in card.features for bin in f.live_bins)
        self.modulus = 10 ** len(str(self.span * (self.refusals + 1)))
        self._size = min(_PACK_SIZE, _INT64 // self.modulus // (len(self.features) + 1))
        self.slots = self._slots() if bins else [Slot(1, 0, 0) for _ in self.features]
        self._reach = max(self.modulus, *(slot.stride * slot.size for slot in self.slots))
        self.names = [form("pack_{0}", n + 1) for n in range(max(slot.pack for slot in self.slots))]

    def _slots(self) -> list[Slot]:
        """Each feature joins the first pack with room for it."""
        sizes: list[int] = []
        slots = []
        for feature in self.features:
            bins = len(feature.bins) + bool(feature.segment)
            pack = next((n for n, size in enumerate(sizes) if size * bins <= self._size), len(sizes))
            if pack == len(sizes):
                sizes.append(1)
            slots.append(Slot(pack + 1, sizes[pack] * self.modulus, bins))
            sizes[pack] *= bins
        return slots

    def steps(self, source: Relation, keys: Sequence[Selected], prefix: str = "card") -> list[Step]:
        """The CTEs from `source` to `<prefix>_packs`, which holds the keys and the packs."""
        carried = [key.name for key in keys]
        aliases = Aliases(self.writer, reserved=[*carried, *self.names])
        inputs = CardInputs(self.card.score_only, source, aliases, keys)
        note = form(
            "Each feature's points above its lowest, plus multiples of {0} for its bin.", self.modulus
        )
        if not self.slots[0].stride:
            note = Sql("Each feature's points above its lowest.")
        binning, codes = Step(Sql("codes"), note, integers=True), []
        for each, slot, floor in zip(inputs.features, self.slots, self._floors, strict=False):
            bins = each.feature.bins
            arms = each.arms(
                [form("{0}", n * slot.stride + self._above(b, floor)) for n, b in enumerate(bins)]
            )
            codes.append(inputs.within_segment(each.feature, arms, form("{0}", len(bins) * slot.stride)))
        if self.card.segments:
            stride = self.slots[-1].stride
            codes.append(
                inputs.by_segment([form("{0}", n * stride + up) for n, up in enumerate(self._offsets)])
            )
        terms: list[list[Sql]] = [[] for _ in self.names]
        # Room for the packs' sum, and for a pack's value times the number of packs.
        wide = (len(self.names) + 1) * self._reach >= _INT32
        for feature, slot, code in zip(self.features, self.slots, codes, strict=True):
            name = aliases.new(f"{feature.title}_code")
            binning.columns.append(Selected(written(code), name))
            terms[slot.pack - 1].append(self.writer.cast(name, "BIGINT") if wide else name)
        packing = Step(Sql("packs"), Sql("The codes, added up."), reused=True, integers=True)
        packing.columns += [Selected(total(t), name) for t, name in zip(terms, self.names, strict=True)]
        steps = chained([*inputs.steps, binning, packing], carried)
        return [replace(step, name=Sql(f"{prefix}_{step.name}")) for step in steps]

    def _above(self, bin: Bin, floor: int) -> int:
        return self.span if bin.points is None else self.card.units(bin.points) - floor

    @property
    def tally(self) -> Sql:
        """A row's tally, from its packs."""
        if not self.slots[0].stride:
            return self.names[0]
        return self.writer.remainder(form("({0})", total(self.names)), self.modulus)

    @property
    def numbers_sql(self) -> Sql:
        """A row for each pack, and for the tally as pack 0."""
        return constants_sql([{"pack_number": n} for n in range(len(self.names) + 1)], self.writer)

    @property
    def key_pack(self) -> Sql:
        """With one grouping key, not two, Postgres expects few enough groups to count them in parallel."""
        return self.writer.remainder(Sql("pack_key"), len(self.names) + 1)

    @property
    def key_code(self) -> Sql:
        return self.writer.quotient(Sql("pack_key"), len(self.names) + 1)

    def counts_sql(
        self, source: Relation, scores: tuple[float, float] | None = None, by: Sequence[Selected] = ()
    ) -> Sql:
        """Rows of (the keys `by`, outcome if any, pack, code, rows, weight and squared weight if any).

        `scores` are the lowest and the highest score of the rows to count, if not all are. On a segmented
        card, the keys `by` are followed by `segment_index`.
        """
        keys, steps = [key.name for key in by], self.steps(source, [*by, *source.sample_columns])
        if by and self.card.segments:
            slot, packed = self.slots[-1], steps[-1].columns
            place = self.writer.quotient(form("({0})", packed[slot.pack - 1].sql), slot.stride)
            index = self.writer.remainder(form("({0})", place), slot.size)
            packed.append(Selected(index, Sql("segment_index")))
            keys.append(packed[-1].name)
        keys += [Sql("is_bad")] if source.outcome else []
        ends = [self.card.units(score) - self.lowest for score in scores or ()]
        counted = render(
            "pack_counts",
            writer=self.writer,
            packs=self,
            scans=[{"source": source, "keys": keys, "steps": steps}],
            keys=keys,
            weighted=bool(source.weight),
            condition=ends and form("{0} BETWEEN {1} AND {2}", self.tally, *ends),
        )
        return form("{0}\nSELECT * FROM pack_counts", counted)

    def is_scored(self, tally: Sql) -> Sql:
        return form("{0} < {1}", tally, self.span)

    def units(self, tally: Sql) -> Sql:
        """The score, as a scaled integer."""
        return plus(tally, self.lowest)

    def rank_arms(self, tally: Sql, cuts: Sequence[float]) -> list[Arm]:
        """Arms that count the rising `cuts` that a score reaches. No score counts as one more than all."""
        ends = [min(self.card.units(cut) - self.lowest, self.span) for cut in cuts] + [self.span]
        arms = [Arm(form("{0} < {1}", tally, end), form("{0}", rank)) for rank, end in enumerate(ends)]
        return [*arms, Arm(None, form("{0}", len(ends)))]


def score_feature(card: Card) -> Feature:
    """The score as a feature: a range for each development decile, then an unseen bin for no score."""
    assert card.score_baseline
    cuts, counts = card.score_baseline.cuts, card.score_baseline.counts
    bins = [
        Bin(kind="range", lower=lower, upper=upper, count=count, points=0)
        for lower, upper, count in zip([None, *cuts], [*cuts, None], counts, strict=True)
    ]
    bins.append(Bin(kind="unseen", count=card.score_baseline.unscored, points=None))
    return Feature(name=SCORE, type="number", bins=tuple(bins))


def segment_feature(card: Card) -> Feature:
    """A card's segments as a feature, whose points are their base points."""
    bins = [
        Bin(kind="category", values=(segment.name,), points=part.base_points, count=part.features[0].count)
        for segment, part in zip(card.segments, card.parts, strict=True)
    ]
    return Feature(name=SEGMENT, type="text", bins=(*bins, Bin(kind="unseen", points=0)))
