"""What a table of vintages shows once its curves are taken together."""

import numpy as np
import pandas as pd
from scipy.special import gammaincinv

from scoresql.monitoring.groups import period_labels

FLAT_SHARE = 0.1
"""Curves are flat once new bads come at under this share of their peak rate."""
# One month's new bads are too few to go by.
_SMOOTHING_MONTHS = 3


def curve_keys(vintages: pd.DataFrame) -> list[str]:
    return [name for name in ("cohort", "band") if name in vintages]


def _new_bads(vintages: pd.DataFrame) -> pd.DataFrame:
    """For each month on book, the accounts of all the curves that reach it, and their new bads in it."""
    added = vintages.groupby(curve_keys(vintages), dropna=False)["bads"].diff()
    # A curve that starts late does not say when its first bads went bad.
    added = added.fillna(vintages["bads"].where(vintages["months_on_book"] <= 1))
    months = vintages.assign(new_bads=added).dropna(subset="new_bads").groupby("months_on_book")
    return months[["accounts", "new_bads"]].sum()


def pooled_curve(vintages: pd.DataFrame) -> "pd.Series[float]":
    """The cumulative bad rate by months on book.

    Each month adds the rate of new bads in the curves that reach it, so it cannot fall where a cohort ends.
    """
    months = _new_bads(vintages)
    return (months["new_bads"] / months["accounts"]).cumsum()


def by_band(vintages: pd.DataFrame) -> pd.DataFrame:
    """Each band's pooled curve, as a row with a column for each month on book."""
    bands = vintages.groupby("band", dropna=False, observed=True)
    curves = {"(none)" if pd.isna([band])[0] else str(band): pooled_curve(rows) for band, rows in bands}
    return pd.DataFrame(curves).sort_index().T.rename_axis("band")


def by_cohort(vintages: pd.DataFrame) -> pd.DataFrame:
    """Each cohort's curve over all its bands, as a row with a column for each month on book."""
    sums = vintages.groupby(["cohort", "months_on_book"])[["accounts", "bads"]].sum()
    curves = (sums["bads"] / sums["accounts"]).unstack()
    starts = pd.DataFrame({"period": curves.index})
    starts.attrs = vintages.attrs
    return curves.set_axis(pd.Index(period_labels(starts), name="cohort"))


def flat_from(vintages: pd.DataFrame) -> int | None:
    """The first month on book after which new bads stay under a tenth of their peak rate.

    That must hold over the next three months, and with 95% confidence over all later ones together.
    """
    months = _new_bads(vintages)
    if len(months) < 2 * _SMOOTHING_MONTHS:
        return None
    accounts, bads = (months[name].to_numpy(float) for name in months)
    exposure, events = (np.convolve(each, np.ones(_SMOOTHING_MONTHS), "valid") for each in (accounts, bads))
    # Few accounts reach the last months, so the peak is where the rate's lower Poisson bound is highest.
    peak = int((np.nan_to_num(gammaincinv(events, 0.05)) / exposure).argmax())
    limit = FLAT_SHARE * events[peak] / exposure[peak]
    for start in range(peak + 1, len(events)):
        upper_bound = gammaincinv(bads[start:].sum() + 1, 0.95) / accounts[start:].sum()
        if max(events[start] / exposure[start], upper_bound) < limit:
            return int(months.index[start]) - 1
    return None


def flattening_text(vintages: pd.DataFrame, window: int) -> str:
    """Where the curves flatten, and what that means for a performance window."""
    curve, flat = pooled_curve(vintages), flat_from(vintages)
    if not vintages["bads"].any():
        return "No account has gone bad."
    if flat is None:
        return f"The curves are not seen to flatten within {vintages['months_on_book'].max()} months on book."
    text, within = f"The curves flatten at {flat} months on book.", curve[curve.index <= window]
    if not 0 < len(within) < len(curve):
        return text
    share = within.iloc[-1] / curve.iloc[-1]
    return f"{text} A window of {window} months holds {share:.0%} of the bads that {curve.index[-1]} do."
