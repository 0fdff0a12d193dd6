"""The CASE that assigns a feature's bins. Scores, reasons, WOE columns and PSI all go through it."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate

from scoresql.card import Feature, Value
from scoresql.codegen import dialects
from scoresql.codegen.relation import Reading
from scoresql.codegen.search import best_splits
from scoresql.codegen.steps import Arm, Select, in_place
from scoresql.codegen.writer import Sql, Writer, form, joined, wrapped

# Categories get an arm each, commonest first, which beats IN lists. The long tail goes into lists.
_OWN_ARMS = 16
_OWN_ARM_SHARE = 0.01
# Where the average row would need more tests than this, it is faster to look its category up in a list.
_FEW_TESTS = 4
# Trino and BigQuery refuse a CASE of several hundred arms.
_MOST_ARMS = 60


class Input:
    """A feature's value, read once in an early step of a query, and the CASE arms that bin it later."""

    def __init__(self, feature: Feature, column: Reading, writer: Writer, select: Select) -> None:
        self.feature, self._column, self._writer, dialect = feature, column, writer, writer.dialect
        self._read_as, self._is_inline = column.type, select is in_place
        self.value = self._text = select(column.sql, feature.name)
        self._position = None
        if feature.type == "text" and self._can_look_up(dialects.POSITION) and self._tests() > _FEW_TESTS:
            position = writer.transpiled(dialects.POSITION, items=self._listing(), x=column.sql)
            self._position = select(position, f"{feature.name}_position")
        if column.text and dialect.text_end and feature.spelling_indexes:
            self._text = select(column.text, f"{feature.name}_text")

    def _can_look_up(self, expression: str) -> bool:
        """In one expression the search would be repeated, and a generated column allows no lambda."""
        return self._writer.has(expression) and not self._is_inline

    @cached_property
    def _stored(self) -> dict[Value, Value]:
        """Each listed value that the column can hold, as it holds it."""
        if not self._column.is_float32:
            return {value: value for value in self.feature.value_indexes}
        nearest = {value: nearest_float32(float(value)) for value in self.feature.value_indexes}
        return {value: stored for value, (stored, meant) in nearest.items() if meant == value}

    @cached_property
    def _counts(self) -> dict[Value, float]:
        """Development rows of each listed value, commonest first."""
        counts: dict[Value, float] = {}
        for bin in self.feature.bins:
            even = [(bin.count or 1) / len(bin.values) for _ in bin.values]
            counts |= zip(bin.values, bin.value_counts or even, strict=True)
        return {value: counts[value] for value in sorted(self._stored, key=lambda value: -counts[value])}

    def _tests(self) -> float:
        """How many tests the average row needs, if the commonest category comes first."""
        rows = [*self._counts.values(), self.feature.counts[self.feature.other_index]]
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
                "\n  {0}{1}  -- up to position {2}",
                joined(map(self._writer.value, values)),
                Sql("," * (end < len(self._counts))),
                end,
            )
            for _, values, end in self._runs
        ]
        return form(
            "  -- One search of this list is faster than a test for each category.{0}\n", joined(lines, "")
        )

    @property
    def _is_number(self) -> Sql:
        if self._column.may_be_nan:
            return self._writer.is_number(self.value)
        return form("{0} IS NOT NULL", self.value)

    def arms(self, results: Sequence[Sql]) -> list[Arm]:
        """Arms that give `results[i]` for a value in bin i."""
        return self._range_arms(results) if self.feature.ranges else self._category_arms(results)

    def unseen_arms(self) -> list[Arm]:
        """Arms that give 1 for a value in the unseen bin, else 0."""
        if self.feature.ranges:
            return [
                Arm(self._is_number, Sql("0")),
                Arm(None, form("{0}", int(self.feature.can_be_unseen))),
            ]
        return self.arms([form("{0}", int(bin.kind == "unseen")) for bin in self.feature.bins])

    def _arm(self, test: Sql | None, index: int, results: Sequence[Sql]) -> Arm:
        bin = self.feature.bins[index]
        # Only numbers and our own words go into comments.
        note = self.feature.label(bin) if not bin.values else "special" if bin.kind == "special" else None
        return Arm(test, results[index], Sql(note) if note else None)

    def _equals(self, values: Sequence[Value]) -> Sql:
        values = [self._stored[each] for each in values]
        if self.feature.type == "boolean" and self._read_as == "text":
            values = [text for flag in values for text in (("true", "1") if flag else ("false", "0"))]
        return _is_in(self.value, list(map(self._writer.value, values)))

    def _category_arms(self, results: Sequence[Sql]) -> list[Arm]:
        feature, counts = self.feature, self._counts
        null = self._arm(form("{0} IS NULL", self.value), feature.missing_index, results)
        nulls = [null] if feature.missing_index != feature.other_index or not counts else []
        if self._position:
            arms = [
                self._arm(form("{0} <= {1}", self._position, end), i, results) for i, _, end in self._runs
            ]
            return [*arms, *nulls, *self._unlisted_arms(results)]
        common = list(counts)[:_OWN_ARMS]
        if len(counts) > _OWN_ARMS:
            least = _OWN_ARM_SHARE * sum(counts.values())
            common = [value for value in common if counts[value] >= least]
        arms = [self._arm(self._equals([value]), feature.value_indexes[value], results) for value in common]
        for index, bin in enumerate(feature.bins):
            if rest := [value for value in bin.values if value in counts and value not in common]:
                arms.append(self._arm(self._equals(rest), index, results))

        if self._read_as == "number":
            note = Sql(feature.bins[feature.other_index].kind)
            unlisted = Arm(self._is_number, results[feature.other_index], note)
            return [*arms, unlisted, self._arm(None, feature.missing_index, results)]
        ahead = sum(counts[value] > feature.counts[feature.missing_index] for value in common)
        ahead = 0 if self._writer.dialect.null_first else ahead
        return [*arms[:ahead], *nulls, *arms[ahead:], *self._unlisted_arms(results)]

    def _unlisted_arms(self, results: Sequence[Sql]) -> list[Arm]:
        """The last arms. Only text that has matched nothing so far is normalised, and looked up again."""
        writer, spellings = self._writer, self.feature.spelling_indexes
        last = self._arm(None, self.feature.other_index, results)
        if self._read_as != "text" or not spellings:
            return [last]
        # Unicode lowers a dotted I and the Kelvin sign to i and k, and engines disagree on other alphabets.
        is_plain = all(text.isascii() and not {"i", "k"} & set(text) for text in spellings)
        text = (
            writer.lowered(self._text) if is_plain else writer.transpiled(dialects.NORMALISED, x=self._text)
        )
        otherwise = results[self.feature.other_index]
        keys, found = list(map(writer.text, spellings)), [results[index] for index in spellings.values()]
        note = Sql("other spellings: A to Z in lower case, no-break spaces as spaces, and the ends trimmed")
        unlisted = self.feature.share(self.feature.bins[self.feature.other_index]) or 0
        is_worth_it = writer.dialect.twice or len(keys) > _MOST_ARMS or unlisted > _OWN_ARM_SHARE
        if is_worth_it and self._can_look_up(dialects.SPELLING_POSITION):
            position = writer.transpiled(dialects.SPELLING_POSITION, items=_lines(keys, ","), x=self._text)
            picked = writer.transpiled(dialects.ITEM, items=_lines(found, ","), position=position)
            return [
                Arm(None, form("COALESCE({0}, {1})", picked, otherwise), form("{0}; a list is fastest", note))
            ]
        if len(keys) <= _MOST_ARMS:
            whens = [form("WHEN {0} THEN {1}", *pair) for pair in zip(keys, found, strict=True)]
            return [Arm(None, form("CASE {0}{1}ELSE {2} END", text, _lines(whens, ""), otherwise), note)]
        lists: dict[Sql, list[Sql]] = {}
        for key, result in zip(keys, found, strict=True):
            lists.setdefault(result, []).append(key)
        # Each test normalises again, so a value that is in no list leaves by the first.
        unknown = Arm(form("{0} NOT IN ({1})", text, joined(keys)), otherwise, note)
        return [unknown, *(Arm(_is_in(text, listed), result) for result, listed in lists.items()), last]

    def _is_below(self, cut: float) -> Sql:
        """Whether a value belongs in a range under `cut`."""
        strict = self.feature.closed == "left"
        if self._column.is_float32:
            # Only the nearest float can lie on one side of the cut and stand for a decimal on the other.
            stored, meant = nearest_float32(cut)
            stored_below, meant_below = (each < cut if strict else each <= cut for each in (stored, meant))
            if stored_below != meant_below:
                cut, strict = stored, not meant_below
        return form("{0} < {1}" if strict else "{0} <= {1}", self.value, self._writer.number(cut))

    def _range_arms(self, results: Sequence[Sql]) -> list[Arm]:
        feature, dialect = self.feature, self._writer.dialect
        left = feature.closed == "left"
        tests = [*map(self._is_below, feature.cuts), self._is_number]

        # A special code is tested inside the range that would hold it, so other rows do not pay for it.
        leaves: list[list[Arm]] = [[] for _ in feature.ranges]
        weights = [bin.count or 0 for bin in feature.ranges]
        for code in self._stored:
            index = feature.value_indexes[code]
            rank = (bisect_right if left else bisect_left)(feature.cuts, float(code))
            leaves[rank].append(self._arm(self._equals([code]), index, results))
            weights[rank] += (feature.bins[index].count or 0) / len(feature.bins[index].values)
        for leaf, index in zip(leaves, feature.range_indexes, strict=True):
            leaf.append(self._arm(None, index, results))
        leaves.append([self._arm(None, feature.missing_index, results)])

        first_arms = []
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


def nearest_float32(number: float) -> tuple[float, float]:
    """The nearest 32-bit float's exact value, and the shortest decimal that it stands for."""
    # Printing SQL for a table of unknown types should not have to wait for this import.
    import numpy as np

    with np.errstate(over="ignore"):
        nearest = np.float32(number)
    return float(nearest), float(np.format_float_scientific(nearest))


def _is_in(value: Sql, constants: Sequence[Sql]) -> Sql:
    return form("{0} = {1}" if len(constants) == 1 else "{0} IN ({1})", value, joined(constants))


def _lines(terms: Sequence[Sql], separator: str) -> Sql:
    return form("\n  {0}\n", wrapped(terms, separator, 2))


def _when(test: Sql, arms: list[Arm]) -> Arm:
    return Arm(test, arms) if len(arms) > 1 else Arm(test, arms[0].result, arms[0].note)
