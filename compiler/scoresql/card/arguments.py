"""A clear error where a public function is given something else for its card."""

import functools
import os
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from scoresql.card.model import Card
from scoresql.errors import OptionError

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def check_card(given: object) -> None:
    if isinstance(given, str | os.PathLike):
        raise OptionError("This needs a card, not a file's name. Open the file first with scoresql.load.")
    if not isinstance(given, Card):
        raise OptionError(f"This needs a card, not a {type(given).__name__}. The card comes before the data.")


def takes_card(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """For a function whose first argument is a card."""

    @functools.wraps(function)
    def checked(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        if args and type(args[0]) is not Card:
            check_card(args[0])
        return function(*args, **kwargs)

    return checked
