"""The library never prints: it logs, and the command line decides what to show."""

import logging

_notices = logging.getLogger("scoresql")
STEPS = logging.getLogger("scoresql.steps")


def step(message: str) -> None:
    """Say what long work is doing now."""
    STEPS.debug(message)


def inform(message: str) -> None:
    """State a fact that the command line always shows."""
    _notices.info(message)


def warn(message: str) -> None:
    """Point out something that the user should look at. Shown in Python too."""
    _notices.warning(message)
