"""The rows of each of a card's own segments."""

from dataclasses import replace

from scoresql.card import Card
from scoresql.codegen.inputs import CardInputs
from scoresql.codegen.relation import Relation
from scoresql.codegen.steps import written
from scoresql.codegen.writer import Sql, form
from scoresql.data.dataset import Dataset, Needs, Renamed
from scoresql.sample.exclusions import without
from scoresql.support.names import folded


def is_own_segment(card: Card | None, dataset: Dataset, name: str | None) -> bool:
    """Whether a name stands for the card's result `segment`, for want of such a column in the data."""
    is_asked = bool(card and card.segments and name and folded(name) == "segment")
    return is_asked and "segment" not in map(folded, dataset.names)


def card_relation(
    card: Card, dataset: Dataset, needs: Needs, keep: list[str], renamed: Renamed | None = None
) -> Relation:
    """What `dataset.relation` gives, but one of the `needs` may be the card's own segment."""
    own = [name for name in needs if needs[name] == "group" and is_own_segment(card, dataset, name)]
    relation = dataset.relation({name: needs[name] for name in needs if name not in own}, keep, renamed)
    if not own:
        return relation
    writer = relation.writer
    name = _by_segment(card, relation, [writer.text(segment.name) for segment in card.segments])
    sql = form("(SELECT src.*, {0} AS {1} FROM {2} AS src)", name, writer.quoted("segment"), relation.sql)
    return replace(relation, sql=sql, stored={**relation.stored, **dict.fromkeys(own, "segment")})


def segment_rows(card: Card, source: Relation, position: int) -> Relation:
    others = [form("{0}", int(n != position)) for n in range(len(card.segments))]
    return without(source, [_by_segment(card, source, others)])


def _by_segment(card: Card, source: Relation, values: list[Sql]) -> Sql:
    return written(CardInputs(card.score_only, source, None).by_segment(values))
