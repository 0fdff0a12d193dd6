"""The kinds of type in which engines and libraries store a column."""

from dataclasses import dataclass
from typing import Literal

ValueType = Literal["number", "text", "boolean"]
Kind = Literal[
    "integer", "float32", "float", "decimal", "text", "boolean", "date", "timestamp", "zoned", "other"
]
NUMBER_KINDS: tuple[Kind, ...] = ("integer", "float32", "float", "decimal")
DATE_KINDS: tuple[Kind, ...] = ("date", "timestamp", "zoned")


@dataclass(frozen=True)
class ColumnType:
    kind: Kind
    name: str
    """The engine's own name for the type, for messages."""
    places: int | None = None
    """The digits after the point, if it is a decimal type that fixes them."""
