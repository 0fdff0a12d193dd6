"""The commands that make a card: demo, train, bins and spec."""

from __future__ import annotations

import itertools
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import scoresql
from scoresql.cli import options as shared
from scoresql.cli.options import argument, option, output_option, reads_files
from scoresql.cli.printing import (
    Format,
    chosen_format,
    print_frame,
    print_renderable,
    print_text,
)
from scoresql.errors import CardError
from scoresql.support.atomic import check_card_path, check_spec_path, write_text
from scoresql.support.names import printable
from scoresql.support.progress import inform, step, warn

if TYPE_CHECKING:
    from scoresql.card.record import Training

_Target = Annotated[str | None, option("COL", "The outcome column, unless the spec names it.")]
_Exclude = Annotated[list[str] | None, option("COL", "A column to leave out. Repeatable.")]
_Spec = Annotated[Path | None, option("FILE", "A TOML file of settings.")]
_MOST_DROPPED_SHOWN = 25


@reads_files(dates=True)
def train(
    data: shared.Data,
    target: _Target = None,
    bad_value: shared.BadValue = None,
    good_value: shared.GoodValue = None,
    weight: shared.Weight = None,
    exclude: _Exclude = None,
    spec: _Spec = None,
    output: Annotated[Path | None, output_option("The card's JSON file.")] = None,
    db: shared.Db = None,
    replace: shared.Replace = False,
    read: shared.Read = None,
) -> None:
    """Train a card and print it. With --replace, also print what changed from the old one.

    Example: scoresql train loans.csv --target status --bad-value default -o card.json
    """
    if output:
        check_card_path(output, replace)
    step("Starting")
    card = scoresql.train(
        data,
        target,
        weight,
        exclude or (),
        spec,
        bad_value=bad_value,
        good_value=good_value,
        db=db,
        read=read,
    )
    earlier = None
    if output:
        with suppress(CardError):
            earlier = scoresql.load(output)
        card.save(output, replace)
    _print_card(card, earlier)
    if earlier and (earlier.policy or earlier.reasons.wording):
        warn("The old card's policy and wording are not on the new one. Set them with `scoresql policy`.")
    inform(f"Saved the card to {output}." if output else "The card was not saved. Name a file with -o.")


def _print_card(card: scoresql.Card, earlier: scoresql.Card | None) -> None:
    from scoresql.card.changes import card_changes
    from scoresql.card.display import card_renderable

    print_renderable(card_renderable(card))
    lines = _record_lines(card, card.training) if card.training else []
    if earlier:
        changes = card_changes(earlier, card)
        lines += ["", "Changes from the old card:" if changes else "Nothing changed from the old card."]
        lines += [f"  {change}" for change in changes]
    print_text("\n".join(map(printable, lines)))


def _record_lines(card: scoresql.Card, record: Training) -> list[str]:
    from rich.cells import cell_len, set_cell_size

    from scoresql.card.record import DropReason

    lines, segments = [], {each.name: each.training for each in card.segments if each.training}
    for name, own in (segments or {"": record}).items():
        dropped = [each for each in own.candidates if each.dropped not in (None, DropReason.NOT_INCLUDED)]
        dropped.sort(key=lambda each: -(each.iv or 0))
        lines += ["", f"Not on the card of {name}:" if name else "Not on the card:"] if dropped else []
        lines += [f"  {each.name}: {each.dropped}" for each in dropped[:_MOST_DROPPED_SHOWN]]
        if (more := len(dropped) - _MOST_DROPPED_SHOWN) > 0:
            lines.append(f"  and {more:,} more, which the card's file lists")
    lines += ["", "Points set by judgement:"] if record.overrides else []
    lines += [f"  {each.text}" for each in record.overrides]
    if record.waterfall and len(record.waterfall.steps) > 1:
        steps = [("All rows", total := record.waterfall.rows), *record.waterfall.steps]
        width, digits = max(cell_len(printable(title)) for title, _ in steps), len(f"{total:,}")
        lines += ["", "The sample:"]
        lines += [
            f"  {set_cell_size(printable(title), width)}  {rows:>{digits},}  {rows / total:>6.1%}"
            for title, rows in steps
        ]
    for name, own in segments.items():
        lines += ["", f"Segment {name}:", *(f"  {line}" for line in own.summary())]
    return [*lines, "", *record.summary()]


@reads_files(dates=True)
def bins(
    data: shared.Data,
    target: _Target = None,
    feature: Annotated[list[str] | None, option("COL", "Bin only this column. Repeatable.")] = None,
    bad_value: shared.BadValue = None,
    good_value: shared.GoodValue = None,
    weight: shared.Weight = None,
    exclude: _Exclude = None,
    spec: _Spec = None,
    db: shared.Db = None,
    format: shared.OutputFormat = None,
    read: shared.Read = None,
) -> None:
    """Show each column's bins, WOE and IV, before any fit.

    Example: scoresql bins loans.csv --target bad --feature age
    """
    table = scoresql.bins(
        data,
        target,
        weight,
        exclude or (),
        spec,
        features=feature or (),
        bad_value=bad_value,
        good_value=good_value,
        db=db,
        read=read,
    )
    if chosen_format(format) is Format.TABLE:
        headings = [name for name in ("segment", "feature", "iv") if name in table]
        table = table[[*headings, "bin", "count", "share", "bad_rate", "woe"]].copy()
        table.loc[table.duplicated(headings), headings] = None
    print_frame(table, format, {"iv": ".3f", "share": ".1%", "bad_rate": ".1%", "woe": "z.2f"})


def spec(
    card: shared.CardPath,
    output: Annotated[Path | None, output_option("A TOML file to write.")] = None,
    replace: shared.Replace = False,
) -> None:
    """Write a card out as a complete spec, to edit and train from.

    Example: scoresql spec card.json -o spec.toml
    """
    text = scoresql.to_spec(scoresql.load(card))
    if output:
        check_spec_path(output, replace)
        write_text(output, text, replace)
        inform(f"Saved the spec to {output}. Edit it, then pass it to `scoresql train` with --spec.")
    else:
        print_text(text.rstrip())


def demo(
    folder: Annotated[
        Path | None, argument("[DIR]", "Where to leave the files. Default: a new scoresql-demo.")
    ] = None,
    rows: Annotated[int, typer.Option(min=1_000, help="Applications to score.")] = 1_000_000,
    replace: shared.Replace = False,
) -> None:
    """Train a card on synthetic loans, score a million rows in DuckDB and prove them equal to Python."""
    from rich.text import Text

    from scoresql.card.display import card_renderable
    from scoresql.demo.tour import Heading, tour
    from scoresql.verification.mismatches import Verification

    names = (Path("scoresql-demo" + f"-{n}" * (n > 1)) for n in itertools.count(1))
    for shown in tour(folder or next(name for name in names if not name.exists()), rows, replace):
        if isinstance(shown, Heading):
            print_renderable(
                Text(f"\n{shown.title}", "bold") + Text(shown.command and f"\n$ {shown.command}", "dim")
            )
        elif isinstance(shown, scoresql.Card):
            print_renderable(card_renderable(shown))
        elif isinstance(shown, str | Verification):
            print_text(str(shown))
            if isinstance(shown, Verification) and not shown.ok:
                raise typer.Exit(1)
        else:
            print_frame(shown, Format.TABLE, {"pd": ".4f", "psi": ".3f", "points_shift": "+.1f"})
