"""The CASE that assigns a feature's bins. Scores, reasons, WOE columns and PSI all go through it."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from scoresql.card import Feature, Value
from scoresql.codegen.search import best_splits
from scoresql.codegen.writer import Aliases, Sql, Writer, form, joined

# Categories get an arm each, commonest first, which beats IN lists. The long tail goes into lists.
_OWN_ARMS = 16
_OWN_ARM_SHARE = 0.01
# Where the average row would need more tests than this, it is faster to look its category up in a list.
_FEW_TESTS = 4
# Whole numbers below this are exact even as float32.
_SMALL = 2**24


@dataclass(frozen=True)
class Arm:
    """`WHEN test THEN result`, or `ELSE result` when there is no test. A list of arms is a nested CASE."""

    test: Sql | None
    result: "Sql | list[Arm]"
    note: Sql | None = None


@dataclass(frozen=True)
class Selected:
    """An item of a select list."""

    sql: Sql
    name: Sql


class Input:
    """A feature's value, read once in a query's first step, and the CASE arms that bin it in the next."""

    def __init__(self, feature: Feature, source_column: Sql, writer: Writer, aliases: Aliases) -> None:
        self.feature, self._writer = feature, writer
        self.value = aliases.new(feature.name)
        self.columns = [Selected(self._reading(source_column), self.value)]
        """What the first step selects."""
        self._is_long: Sql | None = None
        if (
            feature.ranges
            and (long := writer.dialect.long_decimals)
            and (feature.cuts or feature.value_indexes)
        ):
            self._is_long = aliases.new(f"{feature.name}_is_long")
            self.columns.append(Selected(form(long.test, source_column), self._is_long))
        self._position: Sql | None = None
        if feature.type == "text" and (pattern := writer.dialect.position) and self._tests() > _FEW_TESTS:
            self._position = aliases.new(f"{feature.name}_position")
            self.columns.append(Selected(form(pattern, self._listing(), self.columns[0].sql), self._position))

    @cached_property
    def _counts(self) -> dict[Value, float]:
        """Development rows of each listed value, commonest first."""
        counts: dict[Value, float] = {}
        for bin in self.feature.bins:
            even = [(bin.count or 1) / len(bin.values) for _ in bin.values]
            counts |= zip(bin.values, bin.value_counts or even, strict=True)
        return dict(sorted(counts.items(), key=lambda pair: -pair[1]))

    def _tests(self) -> float:
        """How many tests the average row needs, if the commonest category comes first."""
        rows = [*self._counts.values(), self.feature.counts[self.feature.unseen_index]]
        return sum(rank * count for rank, count in enumerate(rows, 1)) / (sum(rows) or 1)

    @cached_property
    def _runs(self) -> list[tuple[int, list[Value], int]]:
        """Each bin with its values and the last one's position, in the order that ends a search soonest."""
        members: dict[int, list[Value]] = {}
        for value in self._counts:
            members.setdefault(self.feature.value_indexes[value], []).append(value)
        order = sorted(
            members, key=lambda i: -sum(map(self._counts.__getitem__, members[i])) / len(members[i])
        )
        ends = accumulate(len(members[index]) for index in order)
        return [(index, members[index], end) for index, end in zip(order, ends, strict=True)]

    def _listing(self) -> Sql:
        """The categories, with a line for each bin."""
        lines = [
            form(
                "\n      {0}{1}  -- up to {2}",
                joined(map(self._writer.value, values)),
                Sql("," * (end < len(self._counts))),
                end,
            )
            for _, values, end in self._runs
        ]
        return form("{0}\n    ", joined(lines, ""))

    def _reading(self, column: Sql) -> Sql:
        feature, writer, dialect = self.feature, self._writer, self._writer.dialect
        if feature.type == "text":
            return writer.exact(column)
        if feature.type == "boolean":
            return writer.cast(column, "INT")
        if feature.ranges and dialect.long_decimals:
            return column
        constants = [float(constant) for constant in (*feature.cuts, *feature.value_indexes)]
        if (
            feature.whole
            and dialect.whole_number
            and all(c.is_integer() and abs(c) < _SMALL for c in constants)
        ):
            return form(dialect.whole_number, column)
        return form(dialect.number, column) if dialect.number else writer.cast(column, "DOUBLE")

    def arms(self, results: Sequence[Sql]) -> list[Arm]:
        """Arms that give `results[i]` for a value in bin i."""
        return self._range_arms(results) if self.feature.ranges else self._category_arms(results)

    def unseen_arms(self) -> list[Arm]:
        """Arms that give 1 for a value in the unseen bin, else 0."""
        if self.feature.ranges:
            return [
                Arm(self._writer.is_number(self.value), Sql("0")),
                Arm(None, form("{0}", int(self.feature.can_be_unseen))),
            ]
        return self.arms([form("{0}", int(bin.kind == "unseen")) for bin in self.feature.bins])

    def _arm(self, test: Sql | None, index: int, results: Sequence[Sql]) -> Arm:
        bin = self.feature.bins[index]
        # Only numbers and our own words go into comments.
        note = self.feature.label(bin) if not bin.values else "special" if bin.kind == "special" else None
        return Arm(test, results[index], Sql(note) if note else None)

    def _equals(self, values: Sequence[Value], value: Sql | None = None) -> Sql:
        literals = [self._writer.value(each) for each in values]
        return form(
            "{0} = {1}" if len(values) == 1 else "{0} IN ({1})", value or self.value, joined(literals)
        )

    def _category_arms(self, results: Sequence[Sql]) -> list[Arm]:
        feature = self.feature
        if self._position:
            arms = [
                self._arm(form("{0} <= {1}", self._position, end), i, results) for i, _, end in self._runs
            ]
            if feature.missing_index != feature.unseen_index:
                arms.append(self._arm(form("{0} IS NULL", self.value), feature.missing_index, results))
            return [*arms, self._arm(None, feature.unseen_index, results)]
        counts = self._counts
        common = list(counts)[:_OWN_ARMS]
        if len(counts) > _OWN_ARMS:
            least = _OWN_ARM_SHARE * sum(counts.values())
            common = [value for value in common if counts[value] >= least]
        arms = [self._arm(self._equals([value]), feature.value_indexes[value], results) for value in common]
        for index, bin in enumerate(feature.bins):
            if rest := [value for value in bin.values if value not in common]:
                arms.append(self._arm(self._equals(rest), index, results))

        unseen = self._arm(None, feature.unseen_index, results)
        if feature.type == "number":
            unseen_number = Arm(self._writer.is_number(self.value), unseen.result, Sql("unseen"))
            return [*arms, unseen_number, self._arm(None, feature.missing_index, results)]
        null = self._arm(form("{0} IS NULL", self.value), feature.missing_index, results)
        if feature.missing_index != feature.unseen_index or not arms:
            nulls = feature.bins[feature.missing_index].count or 0
            ahead = sum(counts[value] > nulls for value in common)
            arms.insert(0 if self._writer.dialect.null_first else ahead, null)
        return [*arms, unseen]

    def _range_arms(self, results: Sequence[Sql]) -> list[Arm]:
        feature, dialect = self.feature, self._writer.dialect
        left = feature.closed == "left"
        tests = [
            form("{0} < {1}" if left else "{0} <= {1}", self.value, self._writer.number(cut))
            for cut in feature.cuts
        ]
        tests.append(self._writer.is_number(self.value))

        # A special code is tested inside the range that would hold it, so other rows do not pay for it.
        leaves: list[list[Arm]] = [[] for _ in feature.ranges]
        weights = [bin.count or 0 for bin in feature.ranges]
        for code, index in feature.value_indexes.items():
            rank = (bisect_right if left else bisect_left)(feature.cuts, float(code))
            leaves[rank].append(self._arm(self._equals([code]), index, results))
            weights[rank] += (feature.bins[index].count or 0) / len(feature.bins[index].values)
        for leaf, index in zip(leaves, feature.range_indexes, strict=True):
            leaf.append(self._arm(None, index, results))
        leaves.append([self._arm(None, feature.missing_index, results)])

        first_arms = self._long_decimal_arms(results)
        nulls = feature.bins[feature.missing_index].count or 0
        if dialect.null_first and feature.missing_index != feature.unseen_index:
            first_arms.append(self._arm(form("{0} IS NULL", self.value), feature.missing_index, results))
            nulls = 0
        split_at = best_splits(
            [*weights, nulls] if any(weights) else [*(1 for _ in weights), 0], dialect.nesting_cost
        )

        def search(first: int, last: int, depth: int = 1) -> list[Arm]:
            if first == last:
                return leaves[first]
            split = split_at(first, last) if depth < dialect.deepest_case else first
            return [_when(tests[split], search(first, split, depth + 1)), *search(split + 1, last, depth)]

        return first_arms + search(0, len(leaves) - 1)

    def _long_decimal_arms(self, results: Sequence[Sql]) -> list[Arm]:
        feature, writer, long = self.feature, self._writer, self._writer.dialect.long_decimals
        if not (long and self._is_long):
            return []
        double = writer.cast(self.value, "DOUBLE")
        arms = [
            self._arm(self._equals(bin.values, double), i, results)
            for i, bin in enumerate(feature.bins)
            if bin.values
        ]
        starts = [cut if feature.closed == "left" else math.nextafter(cut, math.inf) for cut in feature.cuts]
        by_range = joined(results[index] for index in feature.range_indexes)
        lookup = form(
            long.lookup, double, by_range, joined(writer.number(s) for s in starts if math.isfinite(s))
        )
        return [_when(self._is_long, [*arms, Arm(None, lookup)])]


def _when(test: Sql, arms: list[Arm]) -> Arm:
    return Arm(test, arms) if len(arms) > 1 else Arm(test, arms[0].result, arms[0].note)
