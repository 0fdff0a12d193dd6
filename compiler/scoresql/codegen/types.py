"""Column types that a user gives by their names in SQL."""

from sqlglot import exp
from sqlglot.errors import SqlglotError

from scoresql.codegen.writer import Writer
from scoresql.errors import OptionError
from scoresql.support.kinds import ColumnType, Kind

_KINDS: list[tuple[Kind, set[exp.DType]]] = [
    ("boolean", {exp.DType.BOOLEAN, exp.DType.BIT}),
    ("integer", {*exp.DataType.INTEGER_TYPES}),
    ("float32", {exp.DType.FLOAT}),
    ("float", {exp.DType.DOUBLE}),
    ("decimal", {*exp.DataType.REAL_TYPES}),
    (
        "text",
        {
            *exp.DataType.TEXT_TYPES,
            exp.DType.BPCHAR,
            exp.DType.ENUM,
            exp.DType.MEDIUMTEXT,
            exp.DType.LONGTEXT,
        },
    ),
    ("date", {exp.DType.DATE, exp.DType.DATE32}),
    # sqlglot reads TIMESTAMP as TIMESTAMPTZ for the engines on which it has a zone.
    ("timestamp", {exp.DType.TIMESTAMPNTZ, exp.DType.TIMESTAMP}),
    ("zoned", {*exp.DataType.TEMPORAL_TYPES} - {exp.DType.TIME, exp.DType.TIMETZ}),
]
_FLOAT32_BITS = 24


def column_type(column: str, name: str, writer: Writer) -> ColumnType:
    try:
        type = exp.DataType.build(name, writer.dialect.name)
    except (SqlglotError, ValueError):
        type = exp.DataType.build("UNKNOWN")
    kind = next((kind for kind, types in _KINDS if type.this in types), None)
    if kind is None:
        raise OptionError(
            f"{column!r} cannot have the type {name!r}. Give its type on {writer.dialect.name}, "
            "such as integer, double precision, decimal(12, 2), text, boolean or date."
        )
    sizes = [int(each.name) for each in type.expressions if each.name.isdecimal()]
    if name.strip().lower().startswith("float") and len(sizes) == 1:
        kind = "float32" if sizes[0] <= _FLOAT32_BITS else "float"
    elif kind == "float32" and name.strip().lower() == "float" and writer.has("CAST($x AS FLOAT)"):
        kind = "float"
    if kind == "float32" and writer.dialect.float32 == "absent":
        kind = "float"
    return ColumnType(kind, name, [*sizes, 0][1] if kind == "decimal" and sizes else None)
