"""The card and its file format."""

from scoresql.card.base import Value
from scoresql.card.feature import Bin, Feature, ValueType
from scoresql.card.formulas import Input
from scoresql.card.model import Card
from scoresql.card.policy import DECISIONS, Band, Policy, Reasons, Rule
from scoresql.card.reading import load
from scoresql.card.scale import Scale
from scoresql.card.segment import ScoreBaseline, Segment

__all__ = [
    "DECISIONS",
    "Band",
    "Bin",
    "Card",
    "Feature",
    "Input",
    "Policy",
    "Reasons",
    "Rule",
    "Scale",
    "ScoreBaseline",
    "Segment",
    "Value",
    "ValueType",
    "load",
]
