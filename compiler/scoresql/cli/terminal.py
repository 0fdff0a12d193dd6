"""Messages and progress, on standard error."""

import logging
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from scoresql.support.names import printable
from scoresql.support.progress import STEPS

_QUIET_SECONDS = 0.5
_LOG_SECONDS = 10
_SPINNER = "|/-\\"


class _Messages(logging.Handler):
    """Prints notices at once, and the current step while it lasts: in place on a terminal, else at times."""

    def __init__(self) -> None:
        super().__init__()
        self.step, self.since, self.drawn = "", time.monotonic(), 0
        self.guard = threading.RLock()

    def emit(self, record: logging.LogRecord) -> None:
        with self.guard:
            if record.name == STEPS.name:
                self.step = record.getMessage()
            else:
                self.erase()
                say(("Note: " if record.levelno >= logging.WARNING else "") + record.getMessage())

    def erase(self) -> None:
        if self.drawn:
            sys.stderr.write("\r" + " " * self.drawn + "\r")
            self.drawn = 0

    def tick(self, done: threading.Event) -> None:
        live = sys.stderr.isatty()
        done.wait(_QUIET_SECONDS if live else 2)
        while not done.is_set():
            with self.guard:
                seconds = time.monotonic() - self.since
                line = f"{self.step[:66]} ({seconds:.0f} s)"
                if self.step and live:
                    self.erase()
                    self.drawn = sys.stderr.write(f"{_SPINNER[int(seconds * 5) % 4]} {line}")
                    sys.stderr.flush()
                elif self.step:
                    say(line)
            done.wait(0.2 if live else _LOG_SECONDS)


_messages = _Messages()


def say(message: str) -> None:
    """Print to standard error, with control characters from users' data spelt out."""
    sys.stderr.write("\n".join(map(printable, message.split("\n"))) + "\n")


def pause_progress() -> None:
    """Clear the progress line until the next step, so that a result can be printed."""
    with _messages.guard:
        _messages.step = ""
        _messages.erase()


@contextmanager
def showing_messages() -> Iterator[None]:
    logger, done = logging.getLogger("scoresql"), threading.Event()
    level, _messages.since = logger.level, time.monotonic()
    logger.setLevel(logging.DEBUG)
    logger.addHandler(_messages)
    threading.Thread(target=_messages.tick, args=[done], daemon=True).start()
    try:
        yield
    finally:
        done.set()
        pause_progress()
        logger.removeHandler(_messages)
        logger.setLevel(level)
