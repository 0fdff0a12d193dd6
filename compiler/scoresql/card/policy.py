"""What turns a score into a decision: bands, rules, outputs, and the wording of decline reasons."""

from collections.abc import Collection
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from scoresql.card.base import Frozen, Many, Name, Number, Text, Value, number_text, value_text

ReasonBaseline = Literal["mean", "cutoff", "max", "given"]
Decision = Literal["approve", "refer", "decline"]
DECISIONS: tuple[Decision, ...] = ("approve", "refer", "decline")
"""Each is stricter than the one before."""
MAX_RULES = 200


class Band(Frozen):
    name: Name
    lower: Number | None = None
    """The lowest score in the band; None for the band that takes all the rest."""
    max_pd: Annotated[Number, Field(gt=0, le=1)] | None = None
    """The highest PD in the band, if `lower` was found from that."""
    decision: Decision | None = None
    values: dict[Name, Value] = {}
    """Further output columns, such as a credit limit."""

    @property
    def terms(self) -> str:
        start = "the rest" if self.lower is None else f"from {number_text(self.lower)}"
        start += "" if self.max_pd is None else f" (PD up to {self.max_pd * 100:.6g}%)"
        start += f", {self.decision}" if self.decision else ""
        return start + "".join(f", {name} {value_text(value)}" for name, value in self.values.items())


class Rule(Frozen):
    """A knock-out or referral rule. A row for which `when` is NULL is referred."""

    name: Name
    when: Text
    decision: Literal["refer", "decline"]
    reason: Name | None = None
    """The reason code; the rule's name when None."""

    @property
    def terms(self) -> str:
        return f"{self.decision} when {self.when}" + (f" (reason {self.reason})" if self.reason else "")


class Firing(NamedTuple):
    """One of the two ways in which a rule can fire."""

    position: int
    rule: Rule
    on_null: bool

    @property
    def decision(self) -> Decision:
        return "refer" if self.on_null else self.rule.decision

    @property
    def code(self) -> str:
        """The rule's own reason, such as "under 18", would be false of an applicant whose age is missing."""
        name = self.rule.name
        return f"{name}: could not be checked" if self.on_null else self.rule.reason or name


class Policy(Frozen):
    bands: Many[Band] = Field(default=(), max_length=1_000)
    """From the highest scores down."""
    rules: Many[Rule] = Field(default=(), max_length=MAX_RULES)
    outputs: dict[Name, Text] = Field(default={}, max_length=MAX_RULES)
    """The expression of each further output column. It may read those before it."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len({band.name for band in self.bands}) != len(self.bands):
            raise ValueError("two bands have the same name")
        if len({rule.name for rule in self.rules}) != len(self.rules):
            raise ValueError("two rules have the same name")
        if not (self.bands or self.rules or self.outputs):
            raise ValueError("a policy needs bands, rules or outputs")
        for band in self.bands if self.decides else ():
            if not band.decision:
                raise ValueError(f'band {band.name!r} needs a decision: "approve", "refer" or "decline"')
        for above, below in pairwise(self.bands):
            if above.decision and DECISIONS.index(above.decision) > DECISIONS.index(below.decision):
                raise ValueError(
                    f"band {above.name!r} has higher scores than {below.name!r}, but a stricter decision"
                )
            if above.lower is None or (below.lower is not None and below.lower >= above.lower):
                raise ValueError(
                    f"bands {above.name!r} and {below.name!r} overlap; "
                    "give each its own lowest score, and leave it out for the bottom band only"
                )
        if self.bands and (lowest := self.bands[-1].lower) is not None:
            raise ValueError(
                f"no band takes scores below {number_text(lowest)}; add one with no lowest score"
            )
        for column in self.columns:
            if len({type(band.values[column]) for band in self.bands if column in band.values}) > 1:
                raise ValueError(f"the bands' {column!r} values must be all numbers, all text or all flags")
        return self

    @cached_property
    def decides(self) -> bool:
        return bool(self.rules) or any(band.decision for band in self.bands)

    @cached_property
    def band_decisions(self) -> tuple[Decision, ...] | None:
        """Each band's decision or, where none is given, what the names imply. None if they do not tell."""
        if self.decides:
            return tuple(band.decision for band in self.bands if band.decision)
        names = [band.name.lower() for band in self.bands]
        if "approve" in names[:-1]:
            approving = names.index("approve") + 1
        elif len(names) == 2 or names[1:2] in (["refer"], ["decline"]):
            approving = 1
        else:
            return None
        if "approve" in names[approving:] or {"refer", "decline"} & set(names[:approving]):
            return None
        declining = names.index("decline") if "decline" in names else len(names) - (names[-1] != "refer")
        return tuple(DECISIONS[(n >= approving) + (n >= declining)] for n in range(len(names)))

    def groups(self, names: Collection[str]) -> tuple[list[str], list[str]]:
        """The decisions and the bands among these names. One that could be either is a decision."""
        decisions: list[str] = [name for name in names if self.decides and name in DECISIONS]
        return decisions, [name for name in names if name not in decisions]

    @cached_property
    def firings(self) -> tuple[Firing, ...]:
        """In the order of their reasons. The first that applies to a row is also its strictest."""
        each = [Firing(n, rule, on_null) for n, rule in enumerate(self.rules) for on_null in (False, True)]
        return tuple(sorted(each, key=lambda firing: (firing.on_null, firing.decision == "refer")))

    @cached_property
    def columns(self) -> dict[str, type]:
        """The columns of the bands' values, and the type of each."""
        types: dict[str, type] = {}
        for band in self.bands:
            for column, value in band.values.items():
                whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
                types[column] = int if whole and types.get(column, int) is int else type(value)
        return types


class Reasons(Frozen):
    baseline: ReasonBaseline = "mean"
    """How the features' baselines were set. `given` ones came with an imported or blended card."""
    cutoff: Number | None = None
    """The score just above which the baselines were measured, if that is how they were set."""
    wording: dict[Name, Text] = {}
    """The lender's sentence for each reason code."""
