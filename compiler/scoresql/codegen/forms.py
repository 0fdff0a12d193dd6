"""The scoring SQL in forms that go inside other SQL: a bare expression, and a function of one applicant."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal, get_args

from scoresql.card import Card
from scoresql.card.arguments import Request
from scoresql.codegen.cases import Input
from scoresql.codegen.decisions import SQL_TYPES
from scoresql.codegen.dialects import DIALECTS
from scoresql.codegen.inputs import CardInputs
from scoresql.codegen.points import Points
from scoresql.codegen.relation import Relation
from scoresql.codegen.scores import scores_query
from scoresql.codegen.steps import total, written
from scoresql.codegen.writer import Aliases, Sql, Writer, form, joined, render
from scoresql.errors import OptionError, listing
from scoresql.support.kinds import Kind

Form = Literal["select", "function", "expression"]

_USUAL_KINDS: dict[str, Kind] = {"number": "float", "text": "text", "boolean": "boolean", "date": "date"}
_PARAMETER_TYPES: dict[Kind, str] = {
    **{"float": "DOUBLE", "float32": "FLOAT", "integer": "BIGINT", "text": "TEXT", "boolean": "BOOLEAN"},
    **{"date": "DATE", "timestamp": "TIMESTAMP", "zoned": "TIMESTAMPTZ"},
}


def check_form(form: Form, name: str | None) -> None:
    if form not in get_args(Form):
        raise OptionError(f"There is no form {form!r}. Choose from {listing(get_args(Form))}.")
    if name and form != "function":
        raise OptionError('Only a function has a name. Ask for form="function", or leave the name out.')


def expression_sql(card: Card, source: Relation) -> Sql:
    """The score alone, over columns that have no table's name in front."""
    card, packing = card.score_only, Points(card, source.writer)
    inputs = CardInputs(card, replace(source, alias=""), None)

    def points(each: Input) -> Sql:
        units = [
            Sql("NULL") if b.points is None else form("{0}", card.units(b.points)) for b in each.feature.bins
        ]
        # A CASE of nothing but NULL has no type.
        if all(bin.points is None for bin in each.feature.live_bins):
            return source.writer.cast(Sql("NULL"), "INT")
        return packing.term(written(each.arms(list(map(packing.constant, units)))))

    sums = [
        total([form("{0}", card.units(part.base_points)), *map(points, features)])
        for part, features in zip(card.parts, inputs.parts, strict=True)
    ]
    score = packing.shown(written(inputs.by_segment(sums)))
    return render(
        "expression",
        fingerprint=Sql(card.fingerprint),
        card=card,
        source=source,
        score=score,
        notes=inputs.notes,
    )


def parameter_kinds(card: Card, known: Mapping[str, Kind]) -> dict[str, Kind]:
    """What the function takes for each raw column, so that the `known` columns can be passed to it."""
    kinds = {name: _USUAL_KINDS[need.type] for name, need in card.needs.items()}
    for name in kinds.keys() & known.keys():
        is_any_number = kinds[name] == "float" and known[name] != "float32"
        if known[name] in _PARAMETER_TYPES and not is_any_number:
            kinds[name] = known[name]
    return kinds


def function_sql(card: Card, writer: Writer, name: Sql, known: Mapping[str, Kind], request: Request) -> Sql:
    """The statement that creates a table function. It takes `card.needs`, and gives one row."""
    dialect = writer.dialect
    if not dialect.function:
        able = [each.name for each in DIALECTS.values() if each.function]
        raise OptionError(
            f'A function can be made for {listing(able)}. On {dialect.name}, use form="expression".'
        )
    if len(card.needs) > dialect.most_parameters:
        raise OptionError(
            f"The card reads {len(card.needs)} columns, and a function on {dialect.name} takes at most "
            f"{dialect.most_parameters}. Query a view of the scoring SELECT by its key instead."
        )
    is_typed = dialect.function != "macro"
    # A macro takes any type, so even a column of integers is read as if it could hold NaN.
    kinds = {name: kind for name, kind in parameter_kinds(card, known).items() if is_typed or name in known}
    stored = {need: writer.fitted(need) for need in card.needs}
    if len({each.casefold() for each in stored.values()}) < len(stored):
        raise OptionError(
            "Two of the card's columns differ only in case, so cannot both be parameters. Rename one."
        )
    names = list(map(writer.quoted, stored.values()))
    # Postgres would take a name in the body for a column first.
    values = [form("${0}", n) if dialect.function == "atomic" else each for n, each in enumerate(names, 1)]
    # Elsewhere it is the parameter that hides a column of its name.
    hidden = [] if dialect.function == "atomic" else list(stored.values())
    aliases = Aliases(writer, hidden)
    columns = {need: aliases.unquoted(f"{need}_value" if hidden else need) for need in stored}
    row = joined(
        form("{0} AS {1}", v, writer.quoted(c)) for v, c in zip(values, columns.values(), strict=True)
    )
    source = Relation(writer, form("(SELECT {0})", row), columns, kinds=kinds)
    body = scores_query(card, source, {}, request, hidden).sql()

    def typed(name: Sql, type: str) -> Sql:
        return form("{0} {1}", name, writer.type(type))

    return render(
        "function",
        style=dialect.function,
        name=name,
        is_temporary=name.startswith(f"{dialect.temporary_schema}."),
        parameters=[
            typed(n, _PARAMETER_TYPES[kinds[need]]) if is_typed else n
            for n, need in zip(names, stored, strict=True)
        ],
        results=[typed(writer.output(n), SQL_TYPES[type]) for n, type in card.output_types(*request[:2])],
        body=body if dialect.function != "quoted" else _quoted(body),
        may_be_float32=is_typed and any(k == "float" and n not in known for n, k in kinds.items()),
    )


def _quoted(body: Sql) -> Sql:
    """Between dollar signs, unless the card's text has two of those together."""
    return (
        form("$$\n{0}\n$$", body)
        if "$$" not in body
        else Sql("'" + body.replace("\\", "\\\\").replace("'", "''") + "'")
    )
