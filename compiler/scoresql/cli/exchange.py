"""The commands that bring a card in from another tool, and send one out."""

from pathlib import Path
from typing import Annotated, Any

import scoresql
from scoresql.cli import options as shared
from scoresql.cli.options import argument, choice, flag, option, output_option, reads_files
from scoresql.cli.printing import save_card
from scoresql.support.atomic import check_card_path
from scoresql.support.progress import inform


@reads_files()
def import_(
    file: Annotated[Path, argument("FILE", "A points table in CSV or Excel, or PMML.")],
    output: shared.NewCard,
    scale: Annotated[
        tuple[float, float, float] | None,
        option("POINTS ODDS PDO", "What the points stand for. Without it there is no pd."),
    ] = None,
    unseen: Annotated[
        Any, choice("no_score|worst", "What a value gets that FILE does not cover.")
    ] = "no_score",
    closed: Annotated[Any, choice("left|right", "The end that a range such as 25-35 includes.")] = None,
    special: Annotated[
        list[str] | None,
        option("CODE|none", 'A code of the rows that say only "Special". Repeatable.'),
    ] = None,
    higher_is_riskier: Annotated[
        bool, flag("--higher-is-riskier", "The points rise with risk: turn them round.")
    ] = False,
    data: Annotated[str | None, option("DATA", "The baseline for PSI and reasons.", name="--data")] = None,
    target: shared.MaybeTarget = None,
    bad_value: shared.BadValue = None,
    good_value: shared.GoodValue = None,
    weight: shared.Weight = None,
    db: shared.Db = None,
    replace: shared.Replace = False,
    read: shared.Read = None,
) -> None:
    """Turn a points table or a PMML scorecard into a card.

    Example: scoresql import points.xlsx --scale 600 50 20 --data applications.csv -o card.json
    """
    check_card_path(output, replace)
    card = scoresql.import_card(
        file,
        scale=dict(zip(("points", "odds", "pdo"), scale, strict=True)) if scale else None,
        unseen=unseen,
        closed=closed,
        special=[code for code in special if code != "none"] if special else None,
        higher_is_riskier=higher_is_riskier,
        data=data,
        target=target,
        bad_value=bad_value,
        good_value=good_value,
        weight=weight,
        db=db,
        read=read,
    )
    save_card(card, output, replace)
    inform(f"Check it with: scoresql show {output}")


def export(
    card: shared.CardPath,
    output: Annotated[Path, output_option("A .csv, .xlsx or .pmml file.")],
    replace: shared.Replace = False,
) -> None:
    """Write a card's points table as CSV or Excel, or the card as PMML.

    Example: scoresql export card.json -o points.xlsx
    """
    scoresql.export_card(scoresql.load(card), output, replace=replace)
    inform(f"Wrote {output}.")
