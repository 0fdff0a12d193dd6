"""The command that writes the HTML report."""

from pathlib import Path
from typing import Annotated, Any

import scoresql
from scoresql.cli.options import (
    BadValue,
    CardPath,
    Data,
    Db,
    Every,
    Period,
    Replace,
    Weight,
    option,
    output_option,
    reads_files,
)
from scoresql.data.options import ReadOptions
from scoresql.support.progress import inform


@reads_files(dates=True)
def report(
    card: CardPath,
    data: Data,
    output: Annotated[Path, output_option("An .html file.")],
    target: Annotated[str | None, option("COL", "The outcome, if not the card's own.")] = None,
    period: Period = None,
    every: Every = None,
    age: Annotated[str | None, option("FEATURE", "Check the US rule for applicants of 62 and over.")] = None,
    bad_value: BadValue = None,
    weight: Weight = None,
    db: Db = None,
    replace: Replace = False,
    read: ReadOptions | None = None,
) -> None:
    """Write a validation report as one HTML file that works offline and holds no applicant's row.

    Example: scoresql report card.json loans.csv --target bad --period applied_on -o report.html
    """
    from scoresql.reporting.report import check_report_path

    check_report_path(output, replace)
    options: dict[str, Any] = {"period": period, "every": every, "age": age, "bad_value": bad_value}
    options |= {"weight": weight, "db": db, "read": read}
    result = scoresql.report(scoresql.load(card), data, target, **options)
    result.save(output, replace)
    for finding in result.findings:
        inform(str(finding))
    inform(f"Wrote {output}.")
