"""How points travel through the scoring query: as integers that also count unseen values."""

from scoresql.card import Bin, Card, Feature, Scale
from scoresql.codegen.dialects import SIGNED
from scoresql.codegen.steps import plus
from scoresql.codegen.writer import Sql, Writer, form

_INT32 = 2**31


class Points:
    """An unseen bin adds `marker` to its points. One CASE per feature then yields the score and n_unseen.

    Giving NULL for an unseen value, and counting those, takes 15% to 28% longer on DuckDB and Postgres.
    """

    def __init__(self, card: Card, writer: Writer) -> None:
        self.card, self.writer = card, writer
        self.reach = max(
            abs(card.units(part.base_points))
            + sum(max(abs(card.units(bin.points or 0)) for bin in feature.bins) for feature in part.features)
            for part in card.parts
        )
        self.marker = 10 ** max(6, len(str(2 * self.reach)))
        self.markers = max(sum(feature.can_be_unseen for feature in part.features) for part in card.parts)
        lowest = min(
            card.units(part.base_points)
            + sum(min(card.units(bin.points or 0) for bin in feature.live_bins) for feature in part.features)
            for part in card.parts
        )
        # Remainders of negative numbers differ between engines.
        self._lift = max(0, -lowest)

    def of_bin(self, bin: Bin) -> Sql:
        units = self.card.units(bin.points or 0)
        if bin.kind == "unseen":
            return self.writer.transpiled(SIGNED, integer=form("{0} + {1}", units, self.marker))
        return self.constant(form("{0}", units))

    def constant(self, units: Sql) -> Sql:
        """Points or a gap, as one result of a CASE."""
        return self.writer.transpiled(SIGNED, integer=units) if self.marker >= _INT32 else units

    def term(self, column: Sql) -> Sql:
        """A feature's column, wide enough to be summed."""
        return self.writer.cast(column, "BIGINT") if self.marker * (self.markers + 1) >= _INT32 else column

    def is_unseen(self, column: Sql) -> Sql:
        return form("{0} > {1}", column, self.marker // 2)

    def unmarked(self, feature: Feature, column: Sql) -> Sql:
        """A feature's own points; NULL where it gives no score."""
        if not feature.can_be_unseen:
            return column
        points = feature.bins[feature.unseen_index].points
        unseen = Sql("NULL") if points is None else self.card.units(points)
        return form("CASE WHEN {0} THEN {1} ELSE {2} END", self.is_unseen(column), unseen, column)

    def score(self, total: Sql) -> Sql:
        if not self.markers:
            return total
        return plus(self.writer.remainder(plus(total, self._lift), self.marker), -self._lift)

    def unseen_count(self, total: Sql) -> Sql:
        return self.writer.quotient(plus(total, self._lift), self.marker) if self.markers else Sql("0")

    def shown(self, units: Sql) -> Sql:
        """Scaled integers as the points that the card prints."""
        if not self.card.decimals:
            return units
        return form("{0} / {1}", self.writer.cast(units, "DOUBLE"), 10**self.card.decimals)


def pd_sql(scale: Scale, score: Sql, writer: Writer) -> Sql:
    offset, factor = writer.double(scale.offset), writer.double(scale.factor)
    return form("1 / (1 + EXP(({0} - {1}) / {2}))", score, offset, factor)
