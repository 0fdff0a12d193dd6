"""The standard streams, and the messages and progress on standard error."""

import io
import logging
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from scoresql.errors import OutputError
from scoresql.support.names import printable
from scoresql.support.progress import STEPS

_QUIET_SECONDS = 0.5
_LOG_SECONDS = 10
_SPINNER = "|/-\\"


class _Redirected(io.FileIO):
    """A standard stream that goes to a file or a pipe. After a failure, it discards what it is given."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.fileno())
            # A reader such as `head` has all it wants, and a lost message must not change the exit code.
            if self.fileno() == 1 and not isinstance(error, BrokenPipeError):
                raise OutputError(
                    f"Cannot write to standard output: {error.strerror}. Send the result elsewhere."
                ) from error
            return len(data)


def _reopened(stream: TextIO, encoding: str) -> TextIO:
    if stream.isatty():
        stream.reconfigure(errors="backslashreplace")  # type: ignore[attr-defined]
        return stream
    file = io.BufferedWriter(_Redirected(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(file, encoding, "backslashreplace", line_buffering=True)


def open_streams() -> None:
    """Make every kind of printing, help included, fail at once and with our own error."""
    # SQL and CSV that go to a file must keep every character, whatever the locale.
    sys.stdout = _reopened(sys.stdout, "utf-8")
    sys.stderr = _reopened(sys.stderr, sys.stderr.encoding)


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
