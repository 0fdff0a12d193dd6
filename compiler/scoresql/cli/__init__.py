"""The command line. A command parses its options, calls one public function and prints."""

import gc
import os
import signal
import sys
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Annotated

import typer

from scoresql.cli import committee, dbt, decide, exchange, monitor, revise, score, train
from scoresql.cli.printing import print_text
from scoresql.cli.terminal import open_streams, say, showing_messages
from scoresql.errors import OptionError, ScoresqlError, without_passwords

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    # A traceback with local variables could show a password.
    pretty_exceptions_enable=False,
)
_COMMANDS: list[Callable[..., None]] = [
    train.demo,
    train.train,
    train.bins,
    train.spec,
    score.show,
    score.score,
    score.sql,
    score.verify,
    dbt.dbt,
    monitor.monitor,
    monitor.label,
    committee.vintages,
    committee.roll_rates,
    committee.migration,
    committee.overrides,
    committee.evaluate,
    revise.policy,
    decide.cutoffs,
    decide.compare,
    revise.rescale,
    revise.blend,
    revise.baseline,
    monitor.report,
    exchange.import_,
    exchange.export,
]
for _command in _COMMANDS:
    app.command(_command.__name__.rstrip("_").replace("_", "-"))(_command)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print_text(f"scoresql {version('scoresql')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Train a credit scorecard, compile it to SQL, and prove that SQL equals Python on every row."""


def _masked(args: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """The arguments without passwords, since the parser's messages repeat them; and what --db was given."""
    shown, originals = [], {}
    for before, arg in pairwise(["", *args]):
        value = arg.removeprefix("--db=")
        masked = without_passwords(value)
        if masked != value and before != "--db" and value == arg:
            raise OptionError(f"{masked} is a database's URL or holds a password. Only --db takes one.")
        shown.append(arg.removesuffix(value) + masked)
        originals[masked] = value
    return shown, originals


def run() -> None:
    """The program's entry, with settings that suit a short process but are not a library's to make."""
    # Loading the libraries makes many objects and little garbage, so collecting then, or at exit, is waste.
    gc.set_threshold(100_000)
    # Training's matrices are too small for these threads, which spin while they start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    open_streams()
    # A closed terminal then cleans up drafts too, unless nohup has said to go on.
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) is signal.SIG_DFL:
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    try:
        main()
    finally:
        gc.freeze()


def main(args: Sequence[str] | None = None) -> None:
    """Exit with 0 for success, 1 for a check that failed and 2 for bad input."""
    # A scheduler's SIGTERM then cleans up drafts just as Ctrl-C does.
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        shown, originals = _masked(sys.argv[1:] if args is None else args)
        with showing_messages():
            app(shown, prog_name="scoresql", obj=originals)
    except ScoresqlError as error:
        say(f"Error: {error}")
        sys.exit(2)
    finally:
        signal.signal(signal.SIGTERM, earlier)
