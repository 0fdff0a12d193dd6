"""The public names, which are kept from release to release."""

import inspect

import pandas as pd
import pytest

import scoresql
from scoresql.errors import OptionError


def takes_card(name):
    member = getattr(scoresql, name)
    first = inspect.isfunction(member) and next(iter(inspect.signature(member).parameters))
    return first in ("card", "champion")


@pytest.mark.parametrize("name", [name for name in scoresql.__all__ if takes_card(name)])
def test_something_else_in_place_of_the_card_is_named(name):
    with pytest.raises(OptionError, match=r"Open the file first with scoresql\.load"):
        getattr(scoresql, name)("card.json", "loans.csv")
    with pytest.raises(OptionError, match="not a DataFrame"):
        getattr(scoresql, name)(pd.DataFrame(), "loans.csv")


def test_blend_names_what_is_no_card():
    with pytest.raises(OptionError, match="Open the file first"):
        scoresql.blend(["a.json", "b.json"])
