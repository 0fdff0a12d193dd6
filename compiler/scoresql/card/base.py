"""What the card's parts share: immutability, strict fields and readable validation errors."""

from collections.abc import Mapping
from typing import Annotated, Any, Self, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError


def _sendable(text: str) -> str:
    if "\0" in text:
        raise ValueError("text cannot hold a NUL character")
    return text


Number = Annotated[float, Field(strict=True, allow_inf_nan=False), AfterValidator(lambda x: x + 0.0)]
Count = Annotated[Number, Field(ge=0)]
Flag = Annotated[bool, Field(strict=True)]
Text = Annotated[str, Field(strict=True, max_length=10_000), AfterValidator(_sendable)]
Name = Annotated[Text, Field(min_length=1)]
Value = Flag | Number | Text


_Item = TypeVar("_Item")
Many = Annotated[tuple[_Item, ...], Field(fail_fast=True)]
"""Checking stops at the first wrong item, since an error for each of millions would fill the memory."""


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def replace(self, **changes: Any) -> Self:
        """A validated copy with some fields changed."""
        return type(self)(**{name: getattr(self, name) for name in type(self).model_fields} | changes)

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        # Pydantic's own copy skips validation and would carry stale cached properties along.
        return self.replace(**(update or {}))


def first_problem(error: ValidationError) -> str:
    """The first thing that failed validation, and where."""
    problem = error.errors()[0]
    place = ".".join(str(part) for part in problem["loc"] if "[" not in str(part))
    message = problem["msg"].removeprefix("Value error, ")
    return f"{place}: {message}" if place else message


def number_text(value: float) -> str:
    """The shortest text that reads back as exactly this double."""
    return repr(float(value)).removesuffix(".0")


def value_text(value: Value) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return value if isinstance(value, str) else number_text(value)
