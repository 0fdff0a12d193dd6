"""The commands that weigh up a decision: cutoffs and compare."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import scoresql
from scoresql.cli import options as shared
from scoresql.cli.options import argument, flag, output_option, reads_files
from scoresql.cli.printing import Format, chosen_format, print_frame, print_text, save_card
from scoresql.errors import OptionError
from scoresql.support.atomic import check_card_path
from scoresql.support.names import printable
from scoresql.support.progress import inform

if TYPE_CHECKING:
    import pandas as pd

MaxBadRate = Annotated[float | None, typer.Option(help="The highest bad rate among the approved.")]
ApprovalRate = Annotated[float | None, typer.Option(help="The share to approve, such as 0.8.")]
_SHOWN_STEPS = 20
_FIRST_COLUMNS = ("group", "auc", "gini", "ks", "cutoff", "share", "bad_rate", "row_count")
_STYLES = {
    **dict.fromkeys(["approval_rate", "bads_caught", "goods_declined", "share", "inferred_share"], ".1%"),
    **dict.fromkeys(["declined_by_rules", "referred_by_rules"], ".1%"),
    **dict.fromkeys(["auc", "gini", "gini_low", "gini_high", "ks", "cost"], ".4f"),
    **dict.fromkeys(["approved", "row_count"], ",.0f"),
    **dict.fromkeys(["bad_rate", "known_bad_rate"], ".2%"),
}


@reads_files()
def cutoffs(
    card: shared.CardPath,
    data: shared.Data,
    target: shared.Target,
    approval_rate: ApprovalRate = None,
    max_bad_rate: MaxBadRate = None,
    cost_ratio: shared.CostRatio = None,
    output: Annotated[Path | None, output_option("Write a card with the chosen cut-off.")] = None,
    band: Annotated[
        str | None, typer.Option(help="The band that starts at the cut-off. Default: the last that approves.")
    ] = None,
    bad_value: shared.BadValue = None,
    good_value: shared.GoodValue = None,
    weight: shared.Weight = None,
    format: shared.OutputFormat = None,
    db: shared.Db = None,
    replace: shared.Replace = False,
    read: shared.Read = None,
) -> None:
    """Show what each cut-off approves, and choose one.

    Example: scoresql cutoffs card.json loans.csv --target bad --max-bad-rate 0.05 -o decided.json
    """
    if output:
        check_card_path(output, replace)
        if {approval_rate, max_bad_rate, cost_ratio} == {None}:
            raise OptionError(
                "To write a cut-off, say how to choose it: --approval-rate, --max-bad-rate or --cost-ratio."
            )
    old = scoresql.load(card)
    table = scoresql.cutoffs(
        old,
        data,
        target,
        approval_rate=approval_rate,
        max_bad_rate=max_bad_rate,
        cost_ratio=cost_ratio,
        bad_value=bad_value,
        good_value=good_value,
        weight=weight,
        db=db,
        read=read,
    )
    chosen = table[table["chosen"]].to_dict("records")
    new = output and scoresql.set_cutoff(
        old, chosen[0]["cutoff"], band, data, weight=weight, db=db, read=read
    )
    if chosen_format(format) is Format.TABLE:
        print_cutoffs(table)
    else:
        print_frame(table, format)
    report_cutoff(table)
    if output and new:
        save_card(new, output, replace, old)


def print_cutoffs(table: "pd.DataFrame") -> None:
    # One row for each twentieth of the applicants is enough to read.
    first_of_step = ~(table["approval_rate"] * _SHOWN_STEPS + 1e-9).astype(int).duplicated()
    marks = [name for name in ("current", "chosen") if name in table]
    table = table[first_of_step | table[marks].any(axis="columns")]
    table = table.assign(**{name: table[name].map({True: "<-", False: ""}) for name in marks})
    print_frame(table.drop(columns=[name for name in marks if not table[name].any()]), Format.TABLE, _STYLES)


def report_cutoff(table: "pd.DataFrame", side: str = "from") -> None:
    for row in table[table["current"]].to_dict("records") if "current" in table else ():
        inform(
            f"The card now approves {row['approval_rate']:.1%} of rows, with a bad rate of "
            f"{row['bad_rate']:.2%}."
        )
    for row in table[table["chosen"]].to_dict("records"):
        inform(
            f"Approving {side} {row['cutoff']:g} takes {row['approval_rate']:.1%} of rows, with a bad "
            f"rate of {row['bad_rate']:.2%}."
        )
        if "declined_by_rules" in row:
            inform(
                f"Another {row['declined_by_rules']:.1%} reach that score but are declined by a rule, and "
                f"{row['referred_by_rules']:.1%} are referred."
            )
        if row.get("inferred_share"):
            inform(
                f"That rate infers the outcomes of {row['inferred_share']:.1%} of those approved, who have "
                "none. The column known_bad_rate leaves them out."
            )


@reads_files()
def compare(
    champion: Annotated[Path, argument("CHAMPION", "A card.")],
    challenger: Annotated[str, argument("CHALLENGER", "A card (.json), or a score column of DATA.")],
    data: shared.MaybeData = None,
    target: shared.MaybeTarget = None,
    approval_rate: ApprovalRate = None,
    higher_is_riskier: Annotated[
        bool, flag("--higher-is-riskier", "The column is a PD or the like.")
    ] = False,
    bad_value: shared.BadValue = None,
    good_value: shared.GoodValue = None,
    weight: shared.Weight = None,
    format: shared.OutputFormat = None,
    db: shared.Db = None,
    read: shared.Read = None,
) -> None:
    """Compare two models on DATA: Gini, its paired test and the swap set. With no DATA, list what changed."""
    result = scoresql.compare(
        scoresql.load(champion),
        scoresql.load(challenger) if challenger.lower().endswith(".json") or data is None else challenger,
        data,
        target,
        approval_rate=approval_rate,
        higher_is_riskier=higher_is_riskier,
        bad_value=bad_value,
        good_value=good_value,
        weight=weight,
        db=db,
        read=read,
    )
    if result.performance is None or result.swap_set is None:
        print_text("\n".join(map(printable, result.changes)) or repr(result))
    elif chosen_format(format) is Format.TABLE:
        from scoresql.strategy.compare import TEST_COLUMNS

        print_frame(result.performance.drop(columns=[*TEST_COLUMNS, "auc_low", "auc_high"]), format, _STYLES)
        print_text(f"\n{result.verdict}")
        print_text("\nSwap-in is approved only by the challenger, and swap-out only by the champion.\n")
        print_frame(result.swap_set, format, _STYLES)
    else:
        import pandas as pd

        # One table, so that the output is one CSV file or JSON list.
        models = result.performance.rename(columns={"model": "group", "approval_rate": "share"})
        table = pd.concat([models, result.swap_set])
        first = [name for name in _FIRST_COLUMNS if name in table]
        print_frame(table[[*first, *table.columns.drop(first)]], format)
