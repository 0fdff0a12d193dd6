"""Judging from a text file's first rows whether 1,234 and 1.234 are fractions or thousands."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from scoresql.data.options import Mark
from scoresql.files.cells import marks_shown


@dataclass(frozen=True)
class DecimalMarks:
    first_cells: Mapping[str, set[str]]
    delimiter: str | None
    """None for a workbook, where a column of stored numbers has nothing to do with how another was typed."""
    typed_points: bool
    """Whether a workbook has text such as 1.234."""

    @cached_property
    def _shown(self) -> dict[str, set[Mark]]:
        return {name: marks_shown(cells) for name, cells in self.first_cells.items()}

    def of(self, name: str, numbers: Iterable[str]) -> Mark | None:
        """What is proved by the column, or else by the task's `numbers`, or else by the whole file."""
        if len(self._shown[name]) == 1:
            return next(iter(self._shown[name]))
        # One column, which may be a list such as 1,2 or a month such as 03.2026, is too weak a witness
        # for the mark that the delimiter makes unlikely.
        likely = "," if self.delimiter == ";" else "."
        for witnesses in (numbers, self._shown) if self.delimiter else ():
            proofs = Counter(mark for other in witnesses for mark in self._shown[other])
            if len(proofs) == 1 and (likely in proofs or proofs.total() > 1):
                return next(iter(proofs))
        return None

    @cached_property
    def points_may_group(self) -> bool:
        """Where commas are decimal marks, 1.234 is over a thousand, and cells are not split by commas."""
        possible = self.delimiter != "," if self.delimiter else self.typed_points
        return possible or any("," in marks for marks in self._shown.values())
