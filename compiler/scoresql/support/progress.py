"""The library never prints: it logs, and the command line decides what to show."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from scoresql.errors import without_passwords

_notices = logging.getLogger("scoresql")
STEPS = logging.getLogger("scoresql.steps")


def step(message: str) -> None:
    """Say what long work is doing now."""
    STEPS.debug(without_passwords(message))


def inform(message: str) -> None:
    """State a fact that the command line always shows."""
    _notices.info(without_passwords(message))


def warn(message: str) -> None:
    """Point out something that the user should look at. Shown in Python too."""
    _notices.warning(without_passwords(message))


@contextmanager
def quietly() -> Iterator[None]:
    """Drop the notices of work that is only being repeated, and that made them the first time."""

    def never(_: logging.LogRecord) -> bool:
        return False

    _notices.addFilter(never)
    try:
        yield
    finally:
        _notices.removeFilter(never)
