"""Looking at bins before any fit."""

from collections.abc import Iterable

import pandas as pd

from scoresql.card.table import points_table
from scoresql.data.opening import open_data
from scoresql.data.options import Data, Db, ReadOptions
from scoresql.errors import DataError
from scoresql.sample.definition import TargetValues
from scoresql.support.names import as_names
from scoresql.support.progress import inform, warn
from scoresql.training import notices as noticing
from scoresql.training.binning import bin_alone
from scoresql.training.candidates import screen
from scoresql.training.reading import fetch
from scoresql.training.sample import split_sample
from scoresql.training.spec import SpecLike, read_spec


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

    The arguments are those of `train`. `features` names the only columns to look at.
    """
    settings = read_spec(
        spec, exclude, target=target, weight=weight, bad_value=bad_value, good_value=good_value
    )
    notices: list[str] = []
    with open_data(data, db, read) as source:
        fetched = fetch(source, settings, as_names(features))
    sample, _ = split_sample(fetched)
    screened = screen(sample.columns, fetched.names, fetched.spec, sample.known)
    binned = sorted(
        (bin_alone(each.fine) for each in screened if each.fine), key=lambda each: -round(each.iv, 9)
    )
    skipped = {each.name: each.dropped for each in screened if each.dropped and not each.fine}
    if not binned:
        raise DataError(noticing.no_features(skipped))
    for name, reason in skipped.items():
        inform(f"Skipped {name}: {reason}.")
    for notice in [
        *notices,
        *noticing.about_columns(screened),
        *noticing.about_values(screened),
    ]:
        warn(notice)
    table = points_table([each.feature() for each in binned], 0, None)
    table = table[(table["kind"] != "unseen") | (table["count"] > 0)].reset_index(drop=True)
    return table.drop(columns=["coefficient", "woe_points", "points", "reason"])
