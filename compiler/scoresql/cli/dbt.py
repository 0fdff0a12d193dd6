"""The command that writes dbt files."""

import re
from pathlib import Path
from typing import Annotated, Any

import scoresql
from scoresql.cli.delivery import report_dbt_files
from scoresql.cli.options import (
    BadValue,
    By,
    CardPath,
    Case,
    Every,
    GoodValue,
    Keep,
    Period,
    ReasonsFor,
    WithPoints,
    flag,
    option,
    output_option,
)


def dbt(
    card: CardPath,
    dialect: Annotated[list[str], option("NAME", "The project's adapter: duckdb, snowflake... Repeatable.")],
    key: Annotated[list[str], option("COL", "A column that identifies a row. Repeatable.")],
    output: Annotated[Path, output_option("The dbt project's folder.", "DIR")],
    ref: Annotated[str | None, option("MODEL", "The model or seed to score.")] = None,
    source: Annotated[str | None, option("SOURCE.TABLE", "Or the source to score.")] = None,
    name: Annotated[
        str | None, option("PREFIX", "Starts every model's name. The default is the card file's name.")
    ] = None,
    materialized: Annotated[
        str, option("KIND", "The scores model: view, table, or incremental with a history.")
    ] = "table",
    keep: Keep = None,
    points: WithPoints = False,
    reasons: Annotated[int | None, option("N", "How many adverse reasons. The default is 4.")] = None,
    reasons_for: ReasonsFor = None,
    case: Case = None,
    check: Annotated[bool, flag("--check", "Write nothing; exit 1 if any file is stale.")] = False,
    replace: Annotated[bool, flag("--replace", "Overwrite files edited by hand.")] = False,
    period: Period = None,
    every: Every = None,
    by: By = None,
    target: Annotated[str | None, option("COL", "The outcome, for a performance model.")] = None,
    bad_value: BadValue = None,
    good_value: GoodValue = None,
    weight: Annotated[
        str | None,
        option("COL", "Weights for the monitoring models. The default is the card's, if the data has it."),
    ] = None,
) -> None:
    """Write dbt models, a macro and tests that score in the warehouse and prove themselves there.

    Example: scoresql dbt card.json --dialect duckdb --dialect snowflake --ref applications --key id -o .
    """
    options: dict[str, Any] = {"ref": ref, "source": source, "key": key, "keep": keep or ()}
    options |= {"points": points, "reasons": reasons, "materialized": materialized, "case": case}
    options |= {
        "period": period,
        "every": every,
        "by": by,
        "weight": weight,
        "reasons_for": reasons_for or (),
    }
    options |= {"target": target, "bad_value": bad_value, "good_value": good_value}
    name = name or re.sub(r"[^a-z0-9]+", "_", card.stem.lower()).strip("_")
    stale = scoresql.dbt(
        scoresql.load(card), output, dialect, name=name, check=check, replace=replace, **options
    )
    report_dbt_files(stale, check, name)
