"""Reading settings that people write: a TOML file, or the same thing as a dict."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError, model_validator

from scoresql.card.base import Frozen, first_problem
from scoresql.errors import OptionError, listing, suggestion
from scoresql.support.atomic import PathLike

MAX_BYTES = 10_000_000
MAX_DEPTH = 12
_MOST_DOTS = 500

SettingsLike = PathLike | Mapping[str, Any]


class Settings(Frozen):
    """A table of settings, in which a misspelt key is an error that suggests the right one."""

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, content: Any) -> Any:
        for key in content if isinstance(content, Mapping) else ():
            if key not in cls._keys():
                raise ValueError(f"there is no setting {key!r} here. {cls.hint(str(key))}")
        return content

    @classmethod
    def _keys(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    @classmethod
    def hint(cls, key: str) -> str:
        return suggestion(key, cls._keys())


_Model = TypeVar("_Model", bound=Settings)


def settings_content(settings: SettingsLike, title: str) -> dict[str, Any]:
    """The settings as plain dicts, lists and values, not yet validated."""
    if not isinstance(settings, Mapping | str | os.PathLike):
        raise OptionError(
            f"The {title} cannot be a {type(settings).__name__}. Pass a TOML file's path or a dict."
        )
    return dict(_plain(settings if isinstance(settings, Mapping) else _read_toml(settings, title), title, 0))


def read_settings(model: type[_Model], settings: SettingsLike, title: str) -> _Model:
    try:
        return model.model_validate(settings_content(settings, title))
    except ValidationError as error:
        raise wrong_settings(title, error) from None


def wrong_settings(title: str, error: ValidationError) -> OptionError:
    problem = first_problem(error)
    if isinstance(given := error.errors()[0]["input"], str | int | float):
        problem += f", not {listing([given])}"
    return OptionError(f"The {title} is wrong: {problem}{'' if problem[-1] in '.?' else '.'}")


def _too_deep(title: str) -> OptionError:
    return OptionError(f"The {title} is nested more than {MAX_DEPTH} deep. Check its brackets.")


def _plain(node: Any, title: str, depth: int) -> Any:
    """NumPy's values and Python's other collections, as the lists and numbers that TOML would give."""
    if depth > MAX_DEPTH:
        raise _too_deep(title)
    if type(node) in (str, int, float, bool):
        return node
    if isinstance(node, Mapping):
        return {key: _plain(value, title, depth + 1) for key, value in node.items()}
    if hasattr(node, "tolist"):
        return node.tolist()
    if isinstance(node, set | frozenset):
        node = sorted(node, key=str)
    return (
        [_plain(item, title, depth + 1) for item in node] if isinstance(node, list | tuple | range) else node
    )


def _read_toml(path: PathLike, title: str) -> dict[str, Any]:
    try:
        file = Path(path).expanduser()
        if file.stat().st_size > MAX_BYTES:
            raise OptionError(
                f"{path} is over {MAX_BYTES // 10**6} MB, too large for a {title}. Check the path."
            )
        text = file.read_text("utf-8-sig")
        # The parser's work on a dotted key grows with the square of its length.
        if any(piece.count(".") > _MOST_DOTS for piece in re.split("[=,\n]", text)):
            raise _too_deep(title)
        return tomllib.loads(text)
    except OSError as error:
        raise OptionError(f"Cannot open the {title} {path}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError:
        raise OptionError(f"The {title} {path} is not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise OptionError(f"The {title} {path} is not valid TOML: {error}. Correct it.") from None
