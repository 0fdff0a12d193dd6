"""Training a card, and looking at its bins before any fit."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import TypeVar

import pandas as pd
from threadpoolctl import ThreadpoolController

from scoresql.card import Card
from scoresql.card.table import points_table
from scoresql.data.dataset import UnreadableCell
from scoresql.data.opening import open_data
from scoresql.data.options import Data, Db, ReadOptions
from scoresql.errors import DataError
from scoresql.sample.definition import TargetValues
from scoresql.support.names import as_names
from scoresql.support.progress import inform, warn
from scoresql.training.binning.coarse import univariate_classing
from scoresql.training.binning.fine import screen
from scoresql.training.binning.recount import recounted
from scoresql.training.making import Fitted, make_card
from scoresql.training.notices import about_columns, no_features
from scoresql.training.parts import Part, segment_parts, whole_sample
from scoresql.training.reading import Fetched, fetch
from scoresql.training.sample import split_sample
from scoresql.training.spec import SpecLike, read_spec

_Result = TypeVar("_Result")
_thread_pools = cache(ThreadpoolController)


def train(
    data: Data,
    target: str | None = None,
    weight: str | None = None,
    exclude: str | Iterable[str] = (),
    spec: SpecLike = None,
    *,
    bad_value: TargetValues = None,
    good_value: TargetValues = None,
    db: Db | None = None,
    read: ReadOptions | None = None,
) -> Card:
    """Bin the data's columns, select among them, fit, and scale the fit to points.

    `data` is a pandas, Polars or Arrow table, a file's path, or with `db` a table's name. `spec` is a TOML
    file's path or the same as a dict. `target`, `weight` and `bad_value` take the place of the spec's own,
    and `exclude` adds to it.
    """
    settings = read_spec(
        spec, exclude, target=target, weight=weight, bad_value=bad_value, good_value=good_value
    )
    with open_data(data, db, read) as source:
        return _despite_strays(_card, fetch(source, settings))


def _despite_strays(work: Callable[[Fetched], _Result], fetched: Fetched) -> _Result:
    """Start again whenever counting large data meets a word in a column whose sample had only numbers."""
    while True:
        try:
            return work(fetched)
        except UnreadableCell as error:
            if not fetched.large:
                raise
            fetched = fetched.large.with_stray(error)


def _card(fetched: Fetched) -> Card:
    # The matrices are small. On a busy machine, BLAS threads that wait for each other are ten times slower.
    with _thread_pools().limit(limits=1, user_api="blas"):
        split = split_sample(fetched)
        whole = whole_sample(fetched, split)
        fits = _fit(segment_parts(whole, fetched, split), fetched)
        return make_card(fits, fetched, split, _single(whole, fetched))


def _fit(parts: Sequence[Part], fetched: Fetched) -> list[Fitted]:
    # `bins` need not wait for statsmodels.
    from scoresql.training.fit.develop import develop
    from scoresql.training.fit.suggestions import with_ratios

    fits: list[Fitted] = []
    derived = dict(parts[0].sample.derived)
    for part in parts:
        sample, spec = part.sample, part.spec
        with part.named_in_errors():
            developed = develop(sample, screen(sample, fetched.names, spec, sample.known), spec)
            if spec.selection.suggest_ratios:
                developed = with_ratios(developed, spec, fetched.types, derived)
        derived |= developed.sample.derived
        fits.append(Fitted(part, developed))
    return fits


def _single(whole: Part, fetched: Fetched) -> Fitted | None:
    """One card for all rows, where there are segments and a holdout on which to compare them with it."""
    if not (whole.spec.segments and whole.spec.holdout):
        return None
    try:
        return _fit([whole], fetched)[0]
    except UnreadableCell:
        raise
    except DataError:
        # No column can be a feature, as when the segments' effects cancel out.
        return None


def bins(
    data: Data,
    target: str | None = None,
    weight: str | None = None,
    exclude: str | Iterable[str] = (),
    spec: SpecLike = None,
    *,
    features: str | Iterable[str] = (),
    bad_value: TargetValues = None,
    good_value: TargetValues = None,
    db: Db | None = None,
    read: ReadOptions | None = None,
) -> pd.DataFrame:
    """Each column binned by itself, highest IV first, with the columns of `card.table()` that need no fit.

    The arguments are those of `train`. `features` names the only columns to look at. With segments, each is
    binned in turn, and a first column names it.
    """
    settings = read_spec(
        spec, exclude, target=target, weight=weight, bad_value=bad_value, good_value=good_value
    )
    with open_data(data, db, read) as source:
        return _despite_strays(_bins, fetch(source, settings, as_names(features)))


def _bins(fetched: Fetched) -> pd.DataFrame:
    split = split_sample(fetched)
    tables = []
    for part in segment_parts(whole_sample(fetched, split), fetched, split):
        with part.named_in_errors():
            tables.append(table := _bins_table(part, fetched.names))
        if part.segment:
            table.insert(0, "segment", part.segment)
    return pd.concat(tables, ignore_index=True)


def _bins_table(part: Part, names: list[str]) -> pd.DataFrame:
    screened = screen(part.sample, names, part.spec, part.sample.known)
    binned = recounted([univariate_classing(each.fine) for each in screened if each.fine], part.sample)
    binned.sort(key=lambda each: -round(each.iv, 9))
    skipped = {each.name: each.dropped for each in screened if each.dropped and not each.fine}
    if not binned:
        raise DataError(no_features(skipped))
    for name, reason in skipped.items():
        inform(f"Skipped {name}{f' in {part.segment}' if part.segment else ''}: {reason.text}.")
    doubtful = {each.name: each.dropped for each in screened if each.dropped}
    for notice in about_columns(screened, doubtful):
        warn(notice)
    table = points_table([each.feature() for each in binned], 0, None)
    table = table[(table["kind"] != "unseen") | (table["count"] > 0)].reset_index(drop=True)
    return table.drop(columns=["coefficient", "woe_points", "points", "reason"])
