"""Reading a column of numbers in the form that suits its type, which is known only when dbt runs."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

from scoresql.card import Card, Feature
from scoresql.codegen.cases import nearest_float32
from scoresql.codegen.relation import Reading, Relation
from scoresql.codegen.writer import Sql, Writer, form, joined
from scoresql.dbt_project.jinja import escaped, string, tag
from scoresql.support.kinds import Kind

FLOAT32_REMEDY = "In a model that comes before the scores, cast it to text and then to a double."
FEW_PLACES = 6
"""The macros call a decimal with no more places than these a "short decimal"."""
_INTEGERS: dict[str, Kind] = dict.fromkeys(["smallint", "integer", "bigint"], "integer")
_REAL: dict[str, Kind] = {"real": "float32", "float": "float32"}
KINDS: dict[str, dict[str, Kind]] = {
    "duckdb": _INTEGERS | _REAL,
    "postgres": _INTEGERS | {"real": "float32", "double precision": "float", "numeric": "decimal"},
    "redshift": {"real": "float32", "float4": "float32"},
    "clickhouse": {"float32": "float32"},
    **dict.fromkeys(["spark", "databricks", "trino", "athena", "mysql"], _REAL),
}
"""Each adapter's names for the types that a plain cast reads slowly or wrongly."""
# What a column may be compared with, and constants of that kind. Any other use needs a double.
_USES: dict[str, Sequence[float] | None] = {"double": None, "whole": [1.0], "fraction": [0.5]}


def _readings(writer: Writer, constants: Sequence[float] | None) -> dict[str, Sql]:
    """Each kind of number whose SQL is not that for an unknown type. {{ column }} stands for the column."""

    def read(kind: Kind | None, places: int = FEW_PLACES + 1) -> Sql:
        typed = Relation(writer, Sql(""), kinds={"x": kind} if kind else {}, places={"x": places})
        return Sql(typed.number("x", constants).sql.replace(typed.column("x"), tag("{{ column }}")))

    kinds = dict.fromkeys(KINDS.get(writer.dialect.name, {}).values())
    readings: dict[str, Sql] = {kind: read(kind) for kind in kinds}
    if "decimal" in kinds:
        readings["short decimal"] = read("decimal", FEW_PLACES)
    if "float32" in kinds and writer.dialect.float32 == "printed":
        readings["float32"] = writer.cast(writer.cast(tag("{{ column }}"), "TEXT"), "DOUBLE")
    return {kind: sql for kind, sql in readings.items() if sql != read(None)} | {"": read(None)}


def number_macro(writer: Writer) -> str:
    """Jinja that writes `column`, given its `kind` and its `use`."""
    uses: dict[tuple[str, Sql], list[str]] = {}
    for use, constants in _USES.items():
        *readings, (_, plain) = _readings(writer, constants).items()
        for reading in readings:
            uses.setdefault(reading, []).append(use)
    lines: list[str] = []
    for (kind, sql), own in uses.items():
        test = f"kind == {string(kind)}" + f" and use in {own}" * (len(own) < len(_USES))
        lines.append(f"{{%- {'elif' if lines else 'if'} {test} -%}} {escaped(sql)}")
    return (
        "\n".join([*lines, f"{{%- else -%}} {escaped(plain)}", "{%- endif -%}"]) if lines else escaped(plain)
    )


@dataclass(frozen=True, kw_only=True)
class DescribedRelation(Relation):
    """A relation whose columns' kinds are in the Jinja variable `types`. The bins' CASE suits them all."""

    macro: str
    """The name of the macro that reads a number."""

    def number(self, name: str, constants: Sequence[float] | None) -> Reading:
        writer, plain = self.writer, super().number(name, constants)
        if writer.dialect.name not in KINDS:
            return plain
        own = _readings(writer, constants)
        use = next((use for use, each in _USES.items() if _readings(writer, each) == own), "double")
        arguments = ", ".join(map(string, [writer.stored(name), self.column(name), use]))
        sql = tag(f"{{{{ {self.macro}(types, {arguments}) }}}}")
        return Reading(sql, "number", may_be_nan=True, note=plain.note, is_slow=plain.is_slow)

    def assumes_doubles(self, card: Card) -> bool:
        return False


def float32_columns(card: Card) -> dict[str, list[float]]:
    """The columns that a plain cast would read wrongly as 32-bit floats.

    Each has the values that would take the wrong bin, or none if an expression reads it, since then any may.
    """
    found: dict[str, list[float]] = {}
    for feature in card.features:
        if feature.name in card.needs and (values := _float32_values(feature)):
            found[feature.name] = sorted({*found.get(feature.name, ()), *values})
    read = card.formulas.for_decision.columns
    return found | {name: [] for name in read if card.needs[name].type == "number"}


def _float32_values(feature: Feature) -> list[float]:
    specials = [value for value in feature.value_indexes if isinstance(value, float | int)]

    def place(number: float) -> tuple[int, float | None]:
        search = bisect_right if feature.closed == "left" else bisect_left
        return search(feature.cuts, number), number if number in specials else None

    nearest = sorted({nearest_float32(number) for number in [*feature.cuts, *specials]})
    return [stored for stored, meant in nearest if place(stored) != place(meant)]


def float32_sql(card: Card, relation: Relation) -> Sql:
    """A row for each column that is seen to hold 32-bit floats, if the Jinja variable `types` is empty."""
    writer, checks = relation.writer, []
    for name, values in float32_columns(card).items():
        double = writer.cast(relation.raw(name), "DOUBLE")
        written = writer.cast(writer.cast(relation.raw(name), "TEXT"), "DOUBLE")
        test = (
            form("{0} IN ({1})", double, joined(map(writer.double, values)))
            if values
            # Some engines print a double with only 15 digits.
            else form("{0} <> {1} AND ABS({0} - {1}) * 1e12 > ABS({0})", double, written)
        )
        checks.append(
            form(
                "SELECT DISTINCT {0} AS column_name, {1} AS remedy FROM {2} AS src\nWHERE {3}",
                writer.text(name),
                writer.text(FLOAT32_REMEDY),
                relation.sql,
                form("{0}{1}", test, tag("{% if types %} AND 1 = 0{% endif %}"))
                if writer.dialect.name in KINDS
                else Sql("1 = 0"),
            )
        )
    return joined(checks, "\nUNION ALL\n")
