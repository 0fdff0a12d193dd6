"""Which values of a column say that the lender approved an application, and which that it declined."""

from dataclasses import dataclass

from scoresql.codegen.relation import Relation
from scoresql.codegen.writer import Sql
from scoresql.errors import OptionError, listing
from scoresql.sample.definition import Definition, TargetValues, listed_values, plain_value
from scoresql.sample.sql import with_sample
from scoresql.support.cells import FLAG_WORDS

_APPROVED = ("approve", "approved", "accept", "accepted")
_DECLINED = ("decline", "declined", "reject", "rejected")


@dataclass(frozen=True)
class Decisions:
    column: str
    approved_value: TargetValues = None
    declined_value: TargetValues = None

    @property
    def values(self) -> tuple[list[str], list[str]]:
        """The approvals and the declines. A flag says whether a row was approved, unless values are named."""
        approved, declined = listed_values(self.approved_value), listed_values(self.declined_value)
        if not (approved or declined):
            yes, no = ([word for word, flag in FLAG_WORDS.items() if flag is side] for side in (True, False))
            return [*_APPROVED, *yes, "1"], [*_DECLINED, *no, "0"]
        if both := set(map(plain_value, approved)) & set(map(plain_value, declined)):
            raise OptionError(f"The value {listing(sorted(both))} is both approved and declined. Choose one.")
        named = set(map(plain_value, approved + declined))
        return (
            approved or [word for word in _APPROVED if word not in named],
            declined or [word for word in _DECLINED if word not in named],
        )

    def declined(self, source: Relation) -> Sql:
        """1 for a decline, 0 for an approval and NULL for any other value. Case and padding do not count."""
        approved, declined = self.values
        outcome = with_sample(source, Definition(self.column, declined, approved)).outcome
        assert outcome
        return outcome
