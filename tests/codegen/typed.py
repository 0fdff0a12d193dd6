"""Compiling for a table whose types are known, with no connection."""

import numpy as np
import pyarrow as pa

from scoresql.codegen import scores
from scoresql.codegen.relation import Relation
from scoresql.codegen.writer import Writer
from scoresql.scoring.batch import score_columns
from scoresql.scoring.binned import Binned

KINDS = {"float": "float32", "double": "float", "string": "text", "bool": "boolean", "null": "text"}
KINDS |= {"date32[day]": "date", "timestamp[us]": "timestamp", "timestamp[us, tz=UTC]": "zoned"}


def scores_sql(card, dialect, table, typed=True, **options):
    """Scores with `id`, from `table` loaded as loans. Unless `typed`, only its 32-bit floats are known."""
    kinds = {
        field.name: "decimal" if pa.types.is_decimal(field.type) else KINDS.get(str(field.type), "integer")
        for field in table.schema
        if typed or field.type == pa.float32()
    }
    places = {field.name: field.type.scale for field in table.schema if kinds.get(field.name) == "decimal"}
    writer = Writer(dialect)
    relation = Relation(writer, writer.table("loans"), kinds=kinds, places=places)
    return scores.scores_sql(card, relation, {"id": relation.raw("id")}, **options)


def applicants(table):
    """The rows for `score_one`. Python's own float would widen a 32-bit one."""
    narrow = {field.name for field in table.schema if field.type == pa.float32()}
    return [
        {
            name: np.float32(value) if name in narrow and value is not None else value
            for name, value in row.items()
        }
        for row in table.to_pylist()
    ]


def python_scores(card, table, points=False, reasons=0, reasons_for=()):
    """The table scorer's rows, with `id`, on the columns just as they are stored."""
    columns = dict(zip(table.column_names, table.columns, strict=True))
    outputs = score_columns(Binned(card, columns), points, reasons, reasons_for)
    return pa.table({"id": table["id"], **outputs}).to_pylist()
