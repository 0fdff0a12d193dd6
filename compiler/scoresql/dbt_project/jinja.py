"""Writing text that dbt will render again, so that only our own tags are ever run."""

import json
from collections.abc import Mapping
from functools import cache
from typing import Any

import jinja2

from scoresql.codegen.writer import Sql

# Stands for a brace of ours until every other is escaped. Names and values never bring one into SQL.
_OWN_BRACE = "\x01"


def tag(jinja: str) -> Sql:
    """Jinja of our own, to go inside SQL that is then `escaped`."""
    return Sql(jinja.replace("{", _OWN_BRACE))


def inert(text: str) -> str:
    """Text that dbt renders as itself. Unlike a raw block, this holds for `{% endraw %}` too."""
    return text.replace("{", '{{ "{" }}')


def escaped(sql: str) -> str:
    return inert(sql).replace(_OWN_BRACE, "{")


def string(text: str) -> str:
    """A Jinja string constant, with only the escapes that JSON has, which dbt Fusion reads too."""
    return json.dumps(text, ensure_ascii=False).replace("{", "\\u007b").replace("}", "\\u007d")


def by_adapter(bodies: Mapping[str, str]) -> str:
    """Jinja that gives the body for the target's adapter. Other adapters can still parse the project."""
    sharing: dict[str, list[str]] = {}
    for dialect, body in bodies.items():
        sharing.setdefault(body, []).append(dialect)
    return render("by_adapter.sql", sharing=sharing, dialects=list(bodies)).rstrip()


@cache
def _templates() -> jinja2.Environment:
    # Square brackets are ours, and braces dbt's.
    return jinja2.Environment(
        *("[%", "%]", "[[", "]]", "[#", "#]"),
        loader=jinja2.PackageLoader("scoresql.templates", "dbt"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )


def render(template: str, **context: Any) -> str:
    """Fill a template from `templates/dbt`."""
    return _templates().get_template(f"{template}.j2").render(context)
