"""Refusing percentages that are a hundred times off the scale that a card was built on.

The text 13.5% is read as 13.5, and a workbook stores the same cell as 0.135. A card may expect either.
"""

from collections.abc import Sequence
from statistics import median_low

import numpy as np

from scoresql.card import Feature
from scoresql.errors import DataError
from scoresql.files import cells
from scoresql.scoring.bins import number_indexes
from scoresql.support.columns import Floats

# A typical fraction is below this, even a loan-to-value ratio, and a typical percentage is above it.
_FRACTION = 2
# The share of rows that may lie in other ranges than in development, in a file that still fits the card.
_DRIFT = 0.3


def check_percentages(feature: Feature, texts: Sequence[str], workbook: bool) -> None:
    """`texts` are the first cells of the feature's column. The feature has a cut other than 0."""
    cut = median_low(abs(cut) for cut in feature.cuts if cut)
    signed = [text for text in texts if "%" in text]
    if signed and cut < _FRACTION:
        values = _values(feature, signed)
        if _typical(values) > 10 * cut and _is_doubtful(feature, values, values / 100):
            raise DataError(
                f"Column {feature.name!r} has percentages such as {signed[0].strip()[:60]!r}, but the card "
                f"cuts it at fractions such as {cut:g}. Divide the column by 100 and drop the signs; "
                "or, if its numbers are right as they are, only drop the signs."
            )
    # The reader cannot see a cell's format, so any stored fraction may be a percentage.
    elif workbook and not signed and cut >= _FRACTION:
        values = _values(feature, texts)
        fractions = cut / 1000 < _typical(values) < min(_FRACTION, cut / 10) and (values % 1).any()
        if fractions and _is_doubtful(feature, values, values * 100):
            example = next(value for value in values if value % 1)
            raise DataError(
                f"Column {feature.name!r} has numbers such as {example:g}, which Excel may show as "
                f"{100 * example:g}%, but the card cuts it at numbers such as {cut:g}. Save the sheet as "
                "CSV, which keeps the numbers as they are shown, or multiply the column by 100."
            )


def _values(feature: Feature, texts: Sequence[str]) -> Floats:
    """The numbers among `texts` that the feature's ranges take."""
    numeric = set(filter(cells.looks_numeric, set(texts)))
    mark = cells.column_mark(numeric)
    values = map({text: cells.number_value(text, mark) for text in numeric}.get, texts)
    return np.array([value for value in values if value is not None and value not in feature.value_indexes])


def _typical(values: Floats) -> float:
    """Zero is the same on both scales, so it says nothing."""
    return float(np.median(np.abs(values[values != 0]))) if values.any() else 0


def _is_doubtful(feature: Feature, read: Floats, rescaled: Floats) -> bool:
    """Whether rescaling changes a bin, and the development shares do not speak for the values as read."""
    bins = [number_indexes(feature, values) for values in (read, rescaled)]
    ranges = list(feature.range_indexes)
    expected = np.take(feature.counts, ranges)
    if np.array_equal(bins[0], bins[1]):
        return False
    if not expected.any():
        return True
    shares = [np.bincount(each, minlength=len(feature.bins))[ranges] / len(each) for each in bins]
    as_read, as_rescaled = (np.abs(each - expected / expected.sum()).sum() / 2 for each in shares)
    return bool(as_read > min(_DRIFT, as_rescaled))
