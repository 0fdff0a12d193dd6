"""The one way in which names and values become SQL text."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from decimal import Decimal
from functools import cache, lru_cache, reduce
from typing import Any, get_args

import jinja2
import sqlglot
from sqlglot import exp

from scoresql.card import Value
from scoresql.card.base import number_text
from scoresql.codegen import dialects
from scoresql.codegen.dialects import Dialect, NameCase, get_dialect
from scoresql.errors import OptionError, listing

_PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_$]*")
_NAME_PART = r'"(?:[^"]|"")+"|`[^`]+`|[^."`]+'
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
# Server settings change what a backslash means, editors and shells rewrite line ends, and Spark and sqlcmd
# fill in ${x} and $(x) even between quotes.
_FRAGILE = r"[\x01-\x1f\x7f\\]|\$(?=[{(])"
# On BigQuery a column named like the step that holds it would stand for the whole row.
_STEP_NAME = re.compile(
    r"(card|baseline|double|float|bigint|decimal)_"
    r"(inputs|operands|segments|points|total|results|rules|decision|keys|codes|packs|(reason|derived)_[0-9]+)",
    re.IGNORECASE,
)
# Engines read a decimal literal of up to this many digits as exactly the nearest double.
_PLAIN_DIGITS = 15
_LINE_WIDTH = 80


class Sql(str):
    """Text that is SQL. Templates and patterns take nothing else but integers, so data cannot slip in."""


def _checked(part: object) -> object:
    if not isinstance(part, Sql | int):
        raise TypeError(f"{part!r} is not SQL; pass it through a Writer")
    return part


def form(pattern: str, *parts: Sql | int) -> Sql:
    """Fill a pattern, which never comes from data."""
    return Sql(pattern.format(*map(_checked, parts)))


def joined(parts: Iterable[Sql | int], separator: str = ", ") -> Sql:
    return Sql(separator.join(str(_checked(part)) for part in parts))


def indented(sql: Sql | int, width: int) -> Sql:
    """With each line but the first moved right. A line break in a constant is CHR(10), so none changes."""
    return Sql(str(_checked(sql)).replace("\n", "\n" + " " * width))


def wrapped(terms: Sequence[Sql], separator: str, indent: int = 2) -> Sql:
    """Terms joined by an operator or a comma, a few to a line."""
    lines: list[list[Sql]] = []
    for term in terms:
        if lines and sum(map(len, lines[-1])) + len(term) <= _LINE_WIDTH:
            lines[-1].append(term)
        else:
            lines.append([term])
    return joined((joined(line, f"{separator} ") for line in lines), f"{separator}\n{' ' * indent}")


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("scoresql.templates", "sql"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_checked,
    )
    environment.globals["margin"] = lambda width: Sql(" " * width)
    environment.filters["sql"] = Sql
    environment.filters["indented"] = indented
    return environment


def render(template: str, **context: Any) -> Sql:
    """Fill a template from `templates/sql`."""
    return Sql(_templates().get_template(f"{template}.sql.j2").render(context).strip())


def macro(name: str, *arguments: Any) -> Sql:
    """What one of the macros in `parts.sql.j2` prints."""
    return Sql(getattr(_templates().get_template("parts.sql.j2").module, name)(*arguments).strip())


class Writer:
    """Writes names, values and casts for one dialect, through sqlglot."""

    def __init__(self, dialect: str, case: NameCase | None = None) -> None:
        if case not in (None, *get_args(NameCase)):
            raise OptionError(f"There is no case {case!r}. Choose from {listing(get_args(NameCase))}.")
        self.dialect = get_dialect(dialect)
        self.case = case or self.dialect.name_case
        self._fragile = re.compile(f"({_FRAGILE}|{self.dialect.template_marks})")
        self._sqlglot = sqlglot.Dialect.get_or_raise(self.dialect.name)
        self._generator = self._sqlglot.generator(unsupported_level=sqlglot.ErrorLevel.RAISE)

    def sql(self, node: exp.Expr) -> Sql:
        return Sql(self._generator.generate(node, copy=False))

    def transpiled(self, pattern: str, /, **parts: Sql | int) -> Sql:
        """An expression or SELECT of ours, in DuckDB's syntax, with `parts` for its $placeholders."""
        # sqlglot must see integers, since it rewrites some, as in LIMIT and INTERVAL.
        integers = tuple((name, part) for name, part in parts.items() if isinstance(_checked(part), int))
        pieces = list(_generated(self.dialect, pattern, integers))
        pieces[1::2] = [str(parts[name]) for name in pieces[1::2]]
        return Sql("".join(pieces))

    def has(self, expression: str) -> bool:
        """Whether the dialect has its own form of one of the expressions in `dialects`."""
        return expression in self.dialect.overrides

    def once(self, select: Sql, columns: int, spare: Sql = Sql("")) -> Sql:  # noqa: B008
        """A SELECT whose columns are computed once, however often the query round it uses them.

        `spare` is a "NULL," for each column that dbt adds to those that are counted.
        """
        dialect = self.dialect
        pattern = (
            dialect.open_fence
            or "$select" + f"\n  {dialect.fence}  -- computes each column once" * bool(dialect.fence)
        )
        return Sql(
            pattern.replace("$nulls", spare + ", ".join(["NULL"] * columns)).replace("$select", select)
        )

    def quoted(self, name: str) -> Sql:
        """A name exactly as it is stored."""
        escapes = "\\" in self._sqlglot.tokenizer_class.STRING_ESCAPES
        if not name or _CONTROL.search(name) or (escapes and ("\\" in name or "${" in name)):
            raise OptionError(
                f"The name {name!r} cannot be written safely in SQL. Rename the column or table."
            )
        return self.sql(exp.Identifier(this=name, quoted=True))

    def stored(self, name: str) -> str:
        """How a column is taken to be stored. A name that needs quotes was never folded."""
        if self.case == "exact" or not _PLAIN_NAME.fullmatch(name):
            return name
        return name.upper() if self.case == "upper" else name.lower()

    def fitted(self, name: str) -> str:
        """A name for a column of ours, cut to the engine's limit in a way that keeps it distinct."""
        name = "".join("_" if each in self.dialect.unfit_in_names else each for each in name)
        name = re.sub(self.dialect.template_marks, "_", name)
        raw = name.encode()
        if len(raw) > self.dialect.name_bytes:
            stem = raw[: self.dialect.name_bytes - 7].decode(errors="ignore")
            name = f"{stem}_{hashlib.sha256(raw).hexdigest()[:6]}"
        return self.stored(name)

    def output(self, name: str) -> Sql:
        return self.quoted(self.fitted(name))

    def table_parts(self, name: str) -> list[str]:
        """The stored names in `schema.table`. As in SQL, quotes keep a part's case and dots."""
        if "://" in name or not re.fullmatch(rf"(?:{_NAME_PART})(?:\.(?:{_NAME_PART})){{0,2}}", name):
            raise OptionError(f'{name!r} is not a table name. Write it as table, schema.table or "Odd.Name".')
        parts = []
        for part in re.findall(_NAME_PART, name):
            if part[0] in '"`':
                parts.append(part[1:-1].replace('""', '"'))
            elif _PLAIN_NAME.fullmatch(part) and self._sqlglot.case_sensitive(part):
                parts.append(self._sqlglot.normalize_identifier(exp.Identifier(this=part, quoted=False)).name)
            else:
                parts.append(part)
        return parts

    def table(self, name: str) -> Sql:
        """A name that is SQL already, such as a dbt ref, stays as it is."""
        if isinstance(name, Sql):
            return name
        return self.reference(joined(map(self.quoted, self.table_parts(name)), "."))

    def reference(self, name: Sql) -> Sql:
        """A table's or column's full name, as text with escapes if a client would take it for a template."""
        if not re.search(self.dialect.template_marks, name):
            return name
        escaped = re.sub(
            self.dialect.template_marks, lambda mark: rf"\x{ord(mark[0]):02x}", self._literal(name)
        )
        return form("IDENTIFIER({0})", Sql(escaped))

    def cast(self, value: Sql, to: str) -> Sql:
        """`to` is sqlglot's name for a type, such as DOUBLE, BIGINT or TEXT."""
        return self.transpiled(f"CAST($x AS {to})", x=value)

    def type(self, name: str) -> Sql:
        return self.sql(exp.DataType.build(name, "duckdb"))

    def text(self, value: str) -> Sql:
        pieces = [
            self.transpiled("CHR($code)", code=ord(piece)) if position % 2 else self._literal(piece)
            for position, piece in enumerate(self._fragile.split(value))
            if piece or not value
        ]
        return self.concat(pieces) if len(pieces) > 1 else pieces[0]

    def _literal(self, value: str) -> Sql:
        quoted = self.sql(
            exp.National(this=value) if self.dialect.national_literals else exp.Literal.string(value)
        )
        return Sql(quoted.replace("\\'", "''")) if self.dialect.doubles_quotes else quoted

    def concat(self, texts: Iterable[Sql]) -> Sql:
        nodes: list[exp.Expr] = [exp.Var(this=text) for text in texts]
        return self.sql(exp.Paren(this=reduce(lambda a, b: exp.DPipe(this=a, expression=b), nodes)))

    def exact(self, value: Sql) -> Sql:
        """Any value as text that equals only the very same text, as `value` writes it."""
        text = self.transpiled(dialects.COLLATED, value=value)
        return self.concat([text, self.text(self.dialect.text_end)]) if self.dialect.text_end else text

    def lowered(self, text: Sql) -> Sql:
        """Like `NORMALISED`, and plainer. It is exact against ASCII words that have no i or k."""
        return self.transpiled(dialects.LOWERED, x=text)

    def is_number(self, value: Sql) -> Sql:
        """False for NULL and for NaN."""
        if not self.dialect.has_infinity:
            return form("{0} IS NOT NULL", value)
        return self.transpiled(dialects.IS_NUMBER, x=value)

    def quotient(self, value: Sql, divisor: Sql | int) -> Sql:
        return self.transpiled(dialects.QUOTIENT, x=value, y=divisor)

    def remainder(self, value: Sql, divisor: Sql | int) -> Sql:
        return self.transpiled("$x % $y", x=value, y=divisor)

    def double(self, value: float) -> Sql:
        """A constant of type double."""
        return self.cast(self.text(number_text(value)), "DOUBLE")

    def timestamp(self, moment: datetime) -> Sql:
        return self.cast(self.text(moment.isoformat(" ")), "TIMESTAMP")

    def number(self, value: float) -> Sql:
        """A constant to compare with a double, as people write it wherever that is exact."""
        plain = format(Decimal(number_text(value)), "f")
        return Sql(plain) if sum(map(str.isdigit, plain)) <= _PLAIN_DIGITS else self.double(value)

    def value(self, value: Value) -> Sql:
        """A category or special code. Flags are compared as 1 and 0."""
        if isinstance(value, str):
            return self.text(value + self.dialect.text_end)
        return self.number(float(value))


@lru_cache(maxsize=1024)
def _generated(
    dialect: Dialect, pattern: str, integers: tuple[tuple[str, Sql | int], ...]
) -> tuple[str, ...]:
    """The dialect's SQL for a pattern, as pieces of text with the name of a placeholder between each two."""
    if pattern in dialect.overrides:
        return tuple(re.split(r"\$([a-z]+)", dialect.overrides[pattern]))
    known = dict(integers)

    def bound(node: exp.Expr) -> exp.Expr:
        if not isinstance(node, exp.Placeholder):
            return node
        if node.name not in known:
            return exp.Var(this=f"\0{node.name}\0")
        return exp.Literal(this=str(known[node.name]), is_string=isinstance(node.parent, exp.Interval))

    tree = sqlglot.parse_one(pattern, "duckdb")
    names = {node.name for node in tree.find_all(exp.Placeholder)}
    if hidden := set(re.findall(r"(?<![\w$])\$(\w+)", re.sub("'[^']*'", "", pattern))) - names:
        raise TypeError(f"sqlglot does not read ${min(hidden)} as a placeholder in {pattern!r}")
    return tuple(
        tree.transform(bound).sql(dialect.name, unsupported_level=sqlglot.ErrorLevel.RAISE).split("\0")
    )


class Aliases:
    """Hands out column names for a query's inner steps: readable, and distinct on every engine."""

    def __init__(self, writer: Writer, reserved: Iterable[str] = ()) -> None:
        self._writer = writer
        self._taken = {name.casefold() for name in reserved}

    def new(self, wish: str) -> Sql:
        return self._writer.quoted(self.unquoted(wish))

    def unquoted(self, wish: str) -> str:
        # A rule's name or a reason's code can hold what no column's name can.
        wish = re.sub(r"[\x00-\x1f\x7f\\]|\$(?=\{)", "_", wish)
        name, attempt = self._writer.fitted(wish), 1
        while name.casefold() in self._taken or _STEP_NAME.fullmatch(name):
            attempt += 1
            name = self._writer.fitted(f"{wish}_{attempt}")
        self._taken.add(name.casefold())
        return name
