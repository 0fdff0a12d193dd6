"""Rows whose scores come from a column, and not from a card."""

from scoresql.codegen.relation import Relation
from scoresql.codegen.score_column import ScoreColumn
from scoresql.data.dataset import Dataset, Needs
from scoresql.sample.definition import Definition
from scoresql.sample.rows import check_sample
from scoresql.sample.sql import with_sample


def column_sample(
    column: ScoreColumn, dataset: Dataset, definition: Definition, others: Needs | None = None
) -> Relation:
    """The rows with their outcomes and weights, which are checked. `others` are any further columns."""
    numbers: Needs = dict.fromkeys(filter(None, [column.name, definition.weight]), "number")
    relation = dataset.relation({**(others or {}), **numbers}, [str(definition.target)])
    return with_sample(relation, definition, check_sample(dataset.engine.database, relation, definition)[0])
