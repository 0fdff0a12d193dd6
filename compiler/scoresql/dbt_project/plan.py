"""What a user asks of the dbt files, checked before any is written."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

from scoresql.card import Card
from scoresql.card.arguments import Request, check_outputs
from scoresql.codegen.dialects import NameCase
from scoresql.codegen.periods import Grouping
from scoresql.codegen.writer import Writer
from scoresql.dbt_project.jinja import string
from scoresql.errors import OptionError, suggestion
from scoresql.sample.definition import TargetValues

Materialized = Literal["view", "table", "incremental"]
FINGERPRINT = "card_fingerprint"
HISTORY_COLUMNS = ["scored_at", "run_number", "row_status", "scoresql_key", "scoresql_hash"]

# dbt adds to a model's name, and Postgres allows 63 bytes in all.
_NAME = re.compile(r"[a-z][a-z0-9_]{0,35}")
# On Postgres, JIT compilation speeds up the reasons of a smaller card, and slows those of a larger one.
_MOST_FEATURES_FOR_JIT = 50


@dataclass(frozen=True, kw_only=True)
class Plan:
    card: Card
    name: str
    dialects: list[str]
    ref: str | None
    source: str | None
    key: list[str]
    keep: list[str]
    points: bool
    reasons: int
    reasons_for: list[str]
    materialized: Materialized
    grouping: Grouping
    target: str | None
    bad_value: TargetValues
    good_value: TargetValues
    weight: str | None
    weight_if_present: str | None
    case: NameCase | None

    def __post_init__(self) -> None:
        if not _NAME.fullmatch(self.name):
            raise OptionError(
                f"{self.name!r} cannot start a dbt model's name. "
                "Give --name (name=) up to 36 small letters, digits and underscores, a letter first."
            )
        if bool(self.ref) == bool(self.source):
            raise OptionError("Name the data once: a model with --ref (ref=), or --source (source=).")
        if self.source and not all(self.source.partition(".")):
            raise OptionError(f"{self.source!r} is not a dbt source. Write it as SOURCE.TABLE.")
        if self.ref in [f"{self.name}_{model}" for model in self.models]:
            raise OptionError(f"{self.ref!r} is the name of a model to be written. Choose another --name.")
        if not self.key:
            raise OptionError("Name the column or columns that identify a row with --key (key=).")
        if self.materialized not in (kinds := get_args(Materialized)):
            raise OptionError(
                f"A model cannot be {self.materialized!r}. {suggestion(self.materialized, kinds)}"
            )
        if not self.dialects:
            raise OptionError("Name the warehouse with --dialect, once for each of the project's adapters.")
        for name, writer in self.writers.items():
            if not writer.dialect.nested_ctes:
                raise OptionError(
                    f"dbt files cannot be written for {name}, which allows no WITH inside a subquery. "
                    "Use the output of `scoresql sql` as a model."
                )
        added = [FINGERPRINT, *HISTORY_COLUMNS * self.keeps_history]
        check_outputs(self.card, [*self.carried, *added], *self.request)

    @cached_property
    def writers(self) -> dict[str, Writer]:
        """By dialect, whose name is also that of dbt's adapter."""
        writers = {writer.dialect.name: writer for writer in (Writer(d, self.case) for d in self.dialects)}
        return dict(sorted(writers.items()))

    @property
    def request(self) -> Request:
        return Request(self.points, self.reasons, self.reasons_for)

    @property
    def carried(self) -> list[str]:
        return list(dict.fromkeys([*self.key, *self.keep]))

    @property
    def score_columns(self) -> list[str]:
        return [*self.carried, *self.card.output_columns(self.points, self.reasons), FINGERPRINT]

    @property
    def keeps_history(self) -> bool:
        return self.materialized == "incremental"

    @property
    def avoids_jit(self) -> bool:
        return len(self.card.features) > _MOST_FEATURES_FOR_JIT

    @property
    def data(self) -> str:
        """The call by which dbt finds the rows to score."""
        if self.ref:
            return f"ref({string(self.ref)})"
        source, _, table = str(self.source).partition(".")
        return f"source({string(source)}, {string(table)})"

    @property
    def models(self) -> list[str]:
        return [
            "scores",
            *["changes", "history"] * self.keeps_history,
            "points",
            *["stability"] * self.card.has_psi_baseline,
            *["performance"] * bool(self.target),
        ]
