"""The text of each model, macro and test."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

from scoresql.card import Card
from scoresql.card.arguments import Request
from scoresql.codegen.constants import constants_sql
from scoresql.codegen.performance import separation_sql
from scoresql.codegen.periods import ORDERED_LABEL, RECENT_ROWS
from scoresql.codegen.relation import Relation
from scoresql.codegen.scores import Gaps, scores_query
from scoresql.codegen.stability import SHIFTED, stability_sql
from scoresql.codegen.steps import Selected
from scoresql.codegen.writer import Sql, Writer, form, joined
from scoresql.dbt_project.descriptions import properties_yaml
from scoresql.dbt_project.history import row_hash_sql, row_key_sql
from scoresql.dbt_project.jinja import by_adapter, escaped, render, string, tag
from scoresql.dbt_project.plan import FINGERPRINT, HISTORY_COLUMNS, Plan
from scoresql.sample.definition import Definition
from scoresql.sample.sql import with_sample
from scoresql.verification.probes import Probes, Storage, storages_for
from scoresql.verification.standalone import check_sql

FileKind = Literal["model", "macro", "test"]

OPTIONAL_PARTS = (
    *("stability", "psi_alarm", "performance", "both_outcomes"),
    *("changes", "history", "history_macros", "up_to_date", "float32_macros", "float32_inputs"),
)
"""The files that one card or request has and the next may not."""
# A failing test stops a build, so this leaves out the wide decimals that few tables hold.
_STORAGES: tuple[Storage, ...] = ("DOUBLE", "BIGINT", "DECIMAL(15, 4)")
_MOST_UNSEEN = 0.05
# So many filled targets with no bad among them, or no good, are more likely misread than real.
_TELLING_OUTCOMES = 500
# The adapters' names for a 32-bit float. Snowflake, BigQuery and SQLite have none.
_FLOAT32_TYPES = {
    **dict.fromkeys(["postgres", "redshift"], ["real", "float4"]),
    **dict.fromkeys(["duckdb", "spark", "databricks", "trino", "athena", "mysql"], ["real", "float"]),
    "clickhouse": ["float32"],
}
_FLOAT32_REMEDY = "In a model that comes before the scores, cast it to text and then to a double."
_KEEP = "{{% for column in keep %}} {0},{{% endfor %}}"
_GAPS = Gaps(
    tag(_KEEP.format("src.{{ column }} AS scoresql_kept_{{ loop.index }}")),
    tag(_KEEP.format("scoresql_kept_{{ loop.index }}")),
    tag(_KEEP.format("scoresql_kept_{{ loop.index }} AS {{ column }}")),
    prefix=tag('{{ ctes or "card" }}'),
    opening=tag("{% if not ctes %}WITH {% endif %}"),
    before_last=tag("{% if ctes %},\n{{ ctes }}_scores AS ({% endif %}"),
    spare=tag(_KEEP.format("NULL")),
    closing=tag("{% if ctes %}\n){% endif %}"),
)


@dataclass(frozen=True)
class File:
    kind: FileKind
    name: str
    text: str


def files(plan: Plan) -> Iterator[File]:
    def file(kind: FileKind, part: str, template: str, **context: Any) -> File:
        return File(kind, f"{plan.name}_{part}.sql", render(f"{template}.sql", plan=plan, **context))

    def each(sql: Callable[[Plan, Writer], Sql], plan: Plan = plan) -> str:
        return by_adapter({name: escaped(sql(plan, writer)) for name, writer in plan.writers.items()})

    def names(**columns: list[str]) -> str:
        return by_adapter({name: _names(writer, columns) for name, writer in plan.writers.items()})

    def monitoring(part: str, sql: Callable[[Plan, Writer], Sql]) -> File:
        weight = plan.weight_if_present
        weighted = weight and each(sql, replace(plan, weight=weight))
        return file(
            "model", part, "table", sql=each(sql), reads=True, weighted=weighted, weight=string(weight or "")
        )

    yield file("macro", "score", "score", sql=each(_scores_sql))
    if plan.keeps_history:
        own = {"own_columns": HISTORY_COLUMNS}
        hashes = {"row_key": each(row_key_sql), "row_hash": each(row_hash_sql)}
        yield file("macro", "history_macros", "history_macros", **hashes, **own)
        yield file("model", "changes", "changes", names=each(_changes_names))
        yield file("model", "history", "history")
        yield file("model", "scores", "current_scores", **own)
        yield file("test", "up_to_date", "up_to_date")
    else:
        yield file("model", "scores", "scores", names=names(keep=plan.carried))
    if plan.float32_values:
        types = {name: f"{{% set float32_types = {_FLOAT32_TYPES.get(name, [])} %}}" for name in plan.writers}
        at_risk = [string(name.lower()) for name in plan.float32_values]
        check = {"types": by_adapter(types), "columns": at_risk, "remedy": _FLOAT32_REMEDY}
        yield file("macro", "float32_macros", "float32_macros", **check)
        yield file("test", "float32_inputs", "float32_inputs", sql=each(_float32_sql))
    yield file("model", "points", "table", sql=each(_points_sql), reads=False, weighted=None)
    yield File("model", f"{plan.name}.yml", properties_yaml(plan))
    yield file("test", "equals_python", "equals_python", sql=each(_probes_sql))
    yield file("test", "unique_keys", "unique_keys", names=names(key=plan.key))
    yield file(
        "test", "unseen_cap", "unseen_cap", names=names(unseen=["n_unseen"]), most=_most_unseen(plan.card)
    )
    if "stability" in plan.models:
        yield monitoring("stability", _stability_sql)
        columns = names(psi=["psi"], critical=["critical_psi"], period=["period"], rows=["row_count"])
        limits = {"most": SHIFTED, "fewest": RECENT_ROWS, "ordered": string(f"(?:{ORDERED_LABEL})$")}
        yield file("test", "psi_alarm", "psi_alarm", names=columns, **limits)
    if "performance" in plan.models:
        yield monitoring("performance", _performance_sql)
        columns = names(target_column=[str(plan.target)], bads=["bads"], rows=["row_count"])
        yield file("test", "both_outcomes", "both_outcomes", names=columns, fewest=_TELLING_OUTCOMES)


def _most_unseen(card: Card) -> float:
    """Training leaves a column's rarest categories unlisted, so some rows are expected to be unseen."""
    expected = sum(feature.share(feature.bins[feature.unseen_index]) or 0 for feature in card.features)
    return round(min(_MOST_UNSEEN + expected, 1), 3)


def _names(writer: Writer, columns: dict[str, list[str]]) -> str:
    """Jinja that sets a variable to each list of names, quoted as the warehouse stores them."""
    lists = {
        variable: [string(writer.quoted(writer.stored(n))) for n in ns] for variable, ns in columns.items()
    }
    return "\n".join(f"{{% set {variable} = [{', '.join(names)}] %}}" for variable, names in lists.items())


def _changes_names(plan: Plan, writer: Writer) -> Sql:
    keep = [writer.quoted(writer.stored(name)) for name in plan.carried]
    columns = [*keep, *map(writer.output, plan.score_columns[len(keep) :])]
    lists = (", ".join(map(string, names)) for names in (keep, columns))
    return tag("{{% set keep = [{}] %}}\n{{% set columns = [{}] %}}".format(*lists))


def _float32_sql(plan: Plan, writer: Writer) -> Sql:
    relation = _relation(writer)
    checks = [
        form(
            "SELECT DISTINCT {0} AS column_name, {1} AS remedy FROM {2} AS src\nWHERE {3} IN ({4}){5}",
            writer.text(name),
            writer.text(_FLOAT32_REMEDY),
            relation.sql,
            writer.cast(relation.raw(name), "DOUBLE"),
            joined(map(writer.double, values)),
            tag("{% if checked %} AND 1 = 0{% endif %}")
            if writer.dialect.name in _FLOAT32_TYPES
            else Sql(" AND 1 = 0"),
        )
        for name, values in plan.float32_values.items()
    ]
    return joined(checks, "\nUNION ALL\n")


def _relation(writer: Writer) -> Relation:
    # With --empty or --sample, dbt writes a relation as a subquery that may have an alias already.
    return Relation(writer, tag("(SELECT * FROM {{ relation }})"))


def _scores_sql(plan: Plan, writer: Writer) -> Sql:
    query = scores_query(plan.card, _relation(writer), {}, Request(plan.points, plan.reasons))
    query.results.append(Selected(_fingerprint(plan.card, writer), writer.output(FINGERPRINT)))
    return query.sql(_GAPS)


def _fingerprint(card: Card, writer: Writer) -> Sql:
    return writer.cast(writer.text(card.fingerprint), "TEXT")


def _stability_sql(plan: Plan, writer: Writer) -> Sql:
    return stability_sql(
        plan.card, with_sample(_relation(writer), Definition(weight=plan.weight)), plan.grouping
    )


def _performance_sql(plan: Plan, writer: Writer) -> Sql:
    definition = Definition(plan.target, plan.bad_value, plan.good_value, plan.weight, plan.card)
    return separation_sql(plan.card, with_sample(_relation(writer), definition), plan.grouping)


def _probes_sql(plan: Plan, writer: Writer) -> Sql:
    card, probe = plan.card, writer.output("scoresql_probe")

    def scorer(probes: Probes, prefix: Sql) -> Sql:
        columns = [writer.quoted(writer.stored(name)) for name in card.needs]
        rows = probes.typed_sql(writer, form("{0}_probes", prefix), columns)
        call = tag(f"{{{{ {plan.name}_score('{prefix}_rows', keep=[{string(probe)}], ctes='{prefix}') }}}}")
        return form("{0}_rows AS (\n  {1}\n),\n{2}", prefix, rows, call)

    return check_sql(card, writer, scorer, storages_for(card, _STORAGES), plan.points, plan.reasons, False)


def _points_sql(plan: Plan, writer: Writer) -> Sql:
    card = plan.card
    base: dict[str, Any] = {
        "feature": "(base)",
        "kind": "base",
        "bin": "base points",
        "points": card.base_points,
    }
    bins: list[dict[str, Any]] = [
        {
            "feature": feature.name,
            "kind": bin.kind,
            "bin": feature.label(bin),
            "reason_code": feature.reason_code(bin),
            "lower_end": bin.lower,
            "upper_end": bin.upper,
            "points": bin.points,
            "woe": bin.woe,
            "row_count": bin.count,
            "bads": bin.bads,
        }
        for feature in card.features
        for bin in feature.live_bins
    ]
    texts = ("feature", "kind", "bin", "reason_code")

    def constant(column: str, value: Any) -> Sql:
        if value is None:
            return writer.cast(Sql("NULL"), "TEXT" if column in texts else "DOUBLE")
        return writer.text(value) if column in texts else writer.double(value)

    rows: list[dict[str, Sql | int]] = [
        {"line_number": n, **{column: constant(column, row.get(column)) for column in bins[0]}}
        for n, row in enumerate([base, *bins], 1)
    ]
    return form(
        "SELECT printed.*, {0} AS card_fingerprint FROM (\n  {1}\n) AS printed",
        _fingerprint(card, writer),
        constants_sql(rows, writer),
    )
