"""The commands that make a new card from old ones: policy, baseline, rescale and blend."""

from pathlib import Path
from typing import Annotated

import typer

import scoresql
from scoresql.cli import options as shared
from scoresql.cli.options import argument, option, reads_files
from scoresql.cli.printing import save_card
from scoresql.errors import OptionError
from scoresql.support.atomic import check_card_path
from scoresql.support.progress import inform

_Points = Annotated[float | None, typer.Option("--points", help="The score that stands for --odds.")]
_Odds = Annotated[float | None, typer.Option(help="Good:bad odds, such as 50.")]
_Pdo = Annotated[float | None, typer.Option(help="Points to double the odds.")]
_Decimals = Annotated[int | None, typer.Option(help="Decimals of the points.")]


@reads_files()
def policy(
    card: shared.CardPath,
    policy: Annotated[Path, argument("POLICY", "A TOML file of bands, rules, outputs and reasons.")],
    output: shared.NewCard,
    data: shared.MaybeData = None,
    weight: shared.Weight = None,
    db: shared.Db = None,
    replace: shared.Replace = False,
    read: shared.Read = None,
) -> None:
    """Set a card's bands, rules, outputs and reasons. DATA is needed only for the baseline "cutoff"."""
    check_card_path(output, replace)
    old = scoresql.load(card)
    save_card(scoresql.set_policy(old, policy, data, weight=weight, db=db, read=read), output, replace, old)


@reads_files()
def baseline(
    card: shared.CardPath,
    data: shared.Data,
    output: shared.NewCard,
    target: shared.MaybeTarget = None,
    bad_value: shared.BadValue = None,
    good_value: shared.GoodValue = None,
    weight: shared.Weight = None,
    db: shared.Db = None,
    replace: shared.Replace = False,
    read: shared.Read = None,
) -> None:
    """Take DATA as the population against which PSI and reasons are measured. No score changes."""
    check_card_path(output, replace)
    old = scoresql.load(card)
    new = scoresql.set_baseline(
        old, data, target, bad_value=bad_value, good_value=good_value, weight=weight, db=db, read=read
    )
    save_card(new, output, replace)


@reads_files()
def rescale(
    card: shared.CardPath,
    output: shared.NewCard,
    data: Annotated[str | None, argument("[DATA]", "Recent data, to whose bad rate to recalibrate.")] = None,
    points: _Points = None,
    odds: _Odds = None,
    pdo: _Pdo = None,
    score_range: Annotated[
        tuple[float, float] | None, typer.Option("--range", metavar="LOW HIGH", help="Such as 300 850.")
    ] = None,
    cost_ratio: shared.CostRatio = None,
    decimals: _Decimals = None,
    target: shared.MaybeTarget = None,
    bad_value: shared.BadValue = None,
    good_value: shared.GoodValue = None,
    weight: shared.Weight = None,
    db: shared.Db = None,
    replace: shared.Replace = False,
    read: shared.Read = None,
) -> None:
    """Put a card on another scale, or recalibrate it to recent data.

    Example: scoresql rescale card.json --range 300 850 -o wide.json
    """
    from scoresql.card.display import summary

    check_card_path(output, replace)
    new = scoresql.rescale(
        scoresql.load(card),
        points=points,
        odds=odds,
        pdo=pdo,
        score_range=score_range,
        cost_ratio=cost_ratio,
        decimals=decimals,
        data=data,
        target=target,
        bad_value=bad_value,
        good_value=good_value,
        weight=weight,
        db=db,
        read=read,
    )
    inform("\n".join(summary(new)))
    save_card(new, output, replace)


@reads_files()
def blend(
    cards: Annotated[list[Path], argument("CARD...", "Two or more cards.")],
    output: shared.NewCard,
    weights: Annotated[str | None, option("W,W...", "One for each card. Default: equal.")] = None,
    data: Annotated[str | None, option("DATA", "The baseline for PSI.", name="--data")] = None,
    points: _Points = None,
    odds: _Odds = None,
    pdo: _Pdo = None,
    decimals: _Decimals = None,
    db: shared.Db = None,
    replace: shared.Replace = False,
    read: shared.Read = None,
) -> None:
    """Average several cards into one.

    Example: scoresql blend application.json behaviour.json --weights 0.4,0.6 --data book.parquet -o both.json
    """
    from scoresql.card.display import summary

    check_card_path(output, replace)
    try:
        shares = [float(weight) for weight in weights.split(",")] if weights else None
    except ValueError:
        raise OptionError(f"Cannot read the weights {weights!r}. Write them as 0.4,0.6.") from None
    loaded = [*map(scoresql.load, cards)]
    new = scoresql.blend(
        loaded, shares, points=points, odds=odds, pdo=pdo, decimals=decimals, data=data, db=db, read=read
    )
    inform("\n".join(summary(new)))
    save_card(new, output, replace)
