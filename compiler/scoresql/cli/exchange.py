"""The commands that bring a card in from another tool, and send one out."""

from pathlib import Path
from typing import Annotated, Any

import scoresql
from scoresql.cli.options import (
    BadValue,
    CardPath,
    Db,
    MaybeTarget,
    NewCard,
    Replace,
    Weight,
    argument,
    option,
    output_option,
    reads_files,
)
from scoresql.cli.saving import check_card_path
from scoresql.data.options import ReadOptions
from scoresql.errors import OptionError
from scoresql.support.progress import inform


@reads_files()
def import_(
    file: Annotated[
        Path,
        argument("FILE", "A points table in CSV or Excel, or PMML."),
    ],
    output: NewCard,
    scale: Annotated[
        tuple[float, float, float] | None,
        option("POINTS ODDS PDO", "What the points stand for. Without it there is no pd."),
    ] = None,
    unseen: Annotated[
        str, option("no_score|worst", "What a value gets that FILE does not cover.")
    ] = "no_score",
    closed: Annotated[
        str | None, option("left|right", "The end that a range such as 25-35 includes.")
    ] = None,
    special: Annotated[
        list[str] | None,
        option("CODE|none", 'A code of the rows that say only "Special". Repeatable.'),
    ] = None,
    data: Annotated[str | None, option("DATA", "The baseline for PSI and reasons.", name="--data")] = None,
    target: MaybeTarget = None,
    bad_value: BadValue = None,
    weight: Weight = None,
    db: Db = None,
    replace: Replace = False,
    read: ReadOptions | None = None,
) -> None:
    """Turn a points table or a PMML scorecard into a card.

    Example: scoresql import points.xlsx --scale 600 50 20 --data applications.csv -o card.json
    """
    if data is None and (target or bad_value or weight or db):
        raise OptionError("--target, --bad-value, --weight and --db describe the data. Name it with --data.")
    check_card_path(output, replace)
    options: dict[str, Any] = {"unseen": unseen, "closed": closed, "read": read}
    card = scoresql.import_card(
        file,
        scale=dict(zip(("points", "odds", "pdo"), scale, strict=True)) if scale else None,
        special=[code for code in special if code != "none"] if special else None,
        **options,
    )
    if data is not None:
        card = scoresql.set_baseline(card, data, target, bad_value=bad_value, weight=weight, db=db, read=read)
    card.save(output, replace)
    inform(f"Wrote card {card.fingerprint} to {output}. Check it with: scoresql show {output}")


def export(
    card: CardPath,
    output: Annotated[Path, output_option("A .csv, .xlsx or .pmml file.")],
    replace: Replace = False,
) -> None:
    """Write a card's points table as CSV or Excel, or the card as PMML.

    Example: scoresql export card.json -o points.xlsx
    """
    scoresql.export_card(scoresql.load(card), output, replace=replace)
    inform(f"Wrote {output}.")
