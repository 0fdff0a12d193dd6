"""Drawing a sample that is stratified by segment and outcome, by a hash of each row's content.

Within a stratum, a row's chance is in proportion to its weight, so that the sampled rows weigh about alike.
Identical rows have one hash, and would be drawn all together or not at all. Where there are many, a row's
chance is boosted by the number of its copies, and it is then repeated as often as it would have been drawn.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scoresql.codegen import dialects
from scoresql.codegen.writer import Sql, form, joined, render
from scoresql.data.dataset import Dataset
from scoresql.data.tables import Table
from scoresql.sample.rows import numbers
from scoresql.support.columns import Column, Floats
from scoresql.support.progress import step
from scoresql.training.large.census import KEY, ROLE, STRATUM, Census, Role, Strata
from scoresql.training.large.rows import Rows
from scoresql.training.spec import Spec

_MOST_CELLS = 30_000_000  # Training on all of these takes about 1 GB.
_FEW_ROWS = 100_000  # However wide, so few rows are needed to choose among the columns.
_SAMPLE_ROWS = 300_000  # With half of them bads, a fit to more rows gains next to nothing.
_SAMPLE_CELLS = 12_000_000  # Drawing a cell takes more memory than fetching it.
_DRAWS = 2**40  # The low bits of a key decide whether its row is drawn, and the high bits if it is held out.
_BUCKETS = 2**16  # Counting the rows in so many buckets of keys finds the common rows in little memory.
_DESIGN_EFFECT = 1.1  # Copies matter once they raise the sample's variance by this factor.
_MOST_ERRORS = 5  # A stratum's estimated weight is this many standard errors out only if copies were missed.


def sample_size(dataset: Dataset, spec: Spec, columns: int) -> int | None:
    """About how many rows to draw, or None if all are to be fetched."""
    if isinstance(dataset, Table) and not dataset.engine.writer.has(dialects.ROW_HASH):
        return None
    most = spec.sample.max_rows or max(_MOST_CELLS // columns, _FEW_ROWS)
    # A share of goods is asked of a database so that the rest stay there, however few they are.
    thinned = isinstance(dataset, Table) and (spec.sample.goods_share or 1) < 1
    if not dataset.has_more_rows_than(0 if thinned else most):
        return None
    return spec.sample.max_rows or min(max(_SAMPLE_CELLS // columns, _FEW_ROWS), _SAMPLE_ROWS)


@dataclass(frozen=True)
class Drawn:
    rows: Rows
    """Those that it was drawn from."""
    cells: dict[str, Column]
    keys: NDArray[np.int64]
    strata: NDArray[np.intp]
    weights: Floats
    """The data's own."""
    chances: Floats


class _Groups(NamedTuple):
    """The distinct rows that a query drew."""

    cells: pa.Table
    keys: NDArray[np.int64]
    strata: NDArray[np.intp]
    weights: Floats
    chances: Floats
    boosts: Floats
    copies: Floats


def draw(census: Census, spec: Spec, names: Sequence[str], size: int) -> Drawn:
    step("Drawing a sample")
    rows, rates = census.rows, _rates(census.strata, size, spec.sample.goods_share or 1)
    groups = _groups(rows, names, rates)
    if _has_copies(groups, census.strata):
        if spec.holdout and not spec.holdout.column:
            rows = _with_distinct_keys(rows)
            groups = _groups(rows, names, rates)
        else:
            distinct = np.bincount(groups.strata, 1 / groups.chances, len(rates))
            groups = _groups(rows, names, rates, (distinct / _BUCKETS).clip(1).round(1).tolist())
    drawn = np.minimum(groups.chances * groups.boosts, 1)
    # What is left of a row's draw rounds its number of copies up or down.
    repeats = (groups.copies * groups.chances + groups.keys % _DRAWS / _DRAWS) / drawn
    order = np.argsort(groups.keys)
    order = order.repeat(repeats[order].astype(int))
    cells = {name: column.take(order) for name, column in zip(names, groups.cells.columns, strict=True)}
    return Drawn(
        rows, cells, groups.keys[order], groups.strata[order], groups.weights[order], groups.chances[order]
    )


def _rates(strata: Strata, size: int, goods_share: float) -> Floats:
    """Each stratum's chance for a unit of weight, or 0 to take it whole. Strata share the rows equally."""
    is_good = np.arange(len(strata.rows)) % len(Role) == Role.GOOD
    wanted = strata.rows * np.where(is_good, goods_share, 1)
    rising = np.sort(wanted)
    # What a small stratum leaves of its share goes to the others.
    share = ((size - np.cumsum(rising) + rising) / np.arange(len(rising), 0, -1)).max()
    wanted = wanted.clip(max=share)
    rates = np.where(wanted < strata.rows, wanted / strata.weights.clip(1e-300), 0)
    # The last digits of a sum of weights depend on the order of the rows.
    return np.array([float(f"{rate:.3g}") for rate in rates])


def _groups(rows: Rows, names: Sequence[str], rates: Floats, per_bucket: Sequence[float] = ()) -> _Groups:
    """`per_bucket` is the distinct rows that a bucket holds in each stratum, if chances are to be boosted."""
    rows = rows.having({Sql("scoresql_stratum"): STRATUM}, form("{0} IS NOT NULL", ROLE))
    writer = rows.writer

    def by_stratum(values: dict[int, Sql]) -> Sql:
        arms = [form("WHEN {0} THEN {1}", *each) for each in values.items()]
        one = writer.double(1)
        return form("CASE scoresql_stratum {0} ELSE {1} END", joined(arms, " "), one) if arms else one

    sampled = np.flatnonzero(rates).tolist()
    chance = {n: form("scoresql_weight * {0}", writer.double(rates[n])) for n in sampled}
    pattern, greatest = "{0}(1, scoresql_size / {1})", Sql(writer.dialect.greatest)
    boost = {n: form(pattern, greatest, writer.double(per_bucket[n])) for n in sampled} if per_bucket else {}
    sql = render(
        "draw",
        rows=rows.subquery.sql,
        selected=joined(map(rows.relation({}).raw, names)),
        chance=by_stratum(chance),
        boost=by_stratum(boost),
        boosted=bool(boost),
        bucket=writer.remainder(KEY, _BUCKETS),
        draw=writer.remainder(KEY, _DRAWS),
        draws=_DRAWS,
    )
    table, count = rows.fetch(sql), len(names)
    keys, strata = (table.column(count + n).cast(pa.int64()).to_numpy() for n in (0, 1))
    weights, chances, boosts, copies = numbers(table.select(range(count + 2, count + 6)))
    return _Groups(table.select(range(count)), keys, strata, weights, chances.clip(max=1), boosts, copies)


def _has_copies(groups: _Groups, strata: Strata) -> bool:
    """Whether identical rows are common: either they were drawn, or the sample falls short without them."""
    size, weights = len(strata.rows), groups.weights / groups.chances
    errors = np.bincount(groups.strata, weights * groups.copies, size) - strata.weights
    variances = np.bincount(groups.strata, weights**2 * (1 - groups.chances), size)
    missed = np.abs(errors) > _MOST_ERRORS * np.sqrt(variances) + 1e-6 * strata.weights
    return bool(missed.any() or groups.copies @ groups.copies > _DESIGN_EFFECT * groups.copies.sum())


def _with_distinct_keys(rows: Rows) -> Rows:
    """A random holdout must split identical rows too, so they are numbered. Their order cannot matter."""
    content = joined([KEY, *map(rows.relation({}).raw, rows.stored)])
    number = form("ROW_NUMBER() OVER (PARTITION BY {0} ORDER BY {1})", content, KEY)
    rows = rows.having({Sql("scoresql_copy"): number})
    return rows.having({KEY: rows.hash([KEY, Sql("scoresql_copy")])})
