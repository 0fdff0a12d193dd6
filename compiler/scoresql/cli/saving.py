"""Writing the card that a command has made. The card's own modules load on use, to keep `--help` quick."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from scoresql.support.progress import inform

if TYPE_CHECKING:
    from scoresql.card import Card

_MOST_CHANGES = 12


def check_card_path(path: Path, replace: bool) -> None:
    from scoresql.card import layout

    layout.check_card_path(path, replace)


def save_card(card: Card, output: Path, replace: bool, changed_from: Card | None = None) -> None:
    from scoresql.card.changes import card_changes

    card.save(output, replace)
    changes = card_changes(changed_from, card) if changed_from else []
    for change in changes[:_MOST_CHANGES]:
        inform(change)
    if len(changes) > _MOST_CHANGES:
        inform(f"... and {len(changes) - _MOST_CHANGES} more changes, which `scoresql compare` lists.")
    inform(f"Wrote card {card.fingerprint} to {output}.")
