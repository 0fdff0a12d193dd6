"""The `label` command."""

from __future__ import annotations

from typing import Annotated, Any

import scoresql
from scoresql.cli.options import (
    Case,
    Db,
    Into,
    Keep,
    Replace,
    RowsFile,
    SqlDialect,
    argument,
    flag,
    needs,
    option,
    reads_files,
)
from scoresql.cli.printing import print_rows, print_text
from scoresql.data.options import ReadOptions
from scoresql.errors import OptionError
from scoresql.support.progress import inform


@reads_files(dates=True)
def label(
    accounts: Annotated[str, argument("ACCOUNTS", "A file or table of accounts.")],
    history: Annotated[str, argument("HISTORY", "Days past due, by account and month.")],
    key: Annotated[str, option("COL", "The account's identifier, in every table.")],
    date: Annotated[str | None, option("COL", "The accounts' opening or observation date.")] = None,
    on: Annotated[list[str] | None, option("DATE", "Observe every account on this date. Repeatable.")] = None,
    kind: Annotated[
        str, option("application|behaviour|collection", "The card to build the sample for.")
    ] = "application",
    month: Annotated[str, option("COL", "The history's month.")] = "month",
    dpd: Annotated[str, option("COL", "The history's days past due.")] = "dpd",
    bad_dpd: Annotated[int, option("DAYS", "Reaching this is bad.")] = 90,
    indeterminate_dpd: Annotated[
        int | None, option("DAYS", "Reaching only this is left out. Default: 30.")
    ] = None,
    window: Annotated[int, option("MONTHS", "The performance window.")] = 12,
    as_of: Annotated[str | None, option("DATE", "The day to which the history is complete.")] = None,
    snapshots: Annotated[str | None, option("DATA", "Features by account and date.")] = None,
    snapshot_date: Annotated[str | None, option("COL", "When each snapshot was taken.")] = None,
    lookback: Annotated[int, option("MONTHS", "How old a snapshot may be.")] = 12,
    keep: Keep = None,
    outcomes: Annotated[bool, flag("--outcomes", "List what became of every account instead.")] = False,
    output: RowsFile = None,
    into: Into = None,
    replace: Replace = False,
    db: Db = None,
    dialect: SqlDialect = None,
    case: Case = None,
    read: ReadOptions | None = None,
) -> None:
    """Build a development sample of good and bad accounts, ready for train.

    Example: scoresql label accounts.csv history.csv --key id --date opened_on -o sample.parquet
    """
    needs({"--case": case}, "--dialect", dialect)
    settings: dict[str, Any] = {"key": key, "date": date, "on": on or (), "kind": kind, "keep": keep or ()}
    settings |= {"month": month, "dpd": dpd, "bad_dpd": bad_dpd, "indeterminate_dpd": indeterminate_dpd}
    settings |= {"window": window, "as_of": as_of, "snapshot_date": snapshot_date, "lookback": lookback}
    tables = accounts, history, scoresql.LabelRules(**settings), snapshots
    if dialect:
        if output or into:
            raise OptionError(
                "--dialect only prints SQL, so it writes no sample. Leave one or the other out."
            )
        stored_as: Any = case
        print_text(scoresql.label_sql(dialect, *tables, outcomes=outcomes, case=stored_as))
        return
    request: dict[str, Any] = {"outcomes": outcomes, "db": db, "read": read}
    if output or into:
        scoresql.write_labels(*tables, output=output, into=into, replace=replace, **request)
        inform(f"Wrote {output or into}.")
    else:
        print_rows(lambda path: scoresql.write_labels(*tables, output=path, **request), [key])
