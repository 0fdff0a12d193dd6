"""The text of each model, macro and test."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

from scoresql.card import Bin, Card, Feature
from scoresql.codegen.constants import constants_sql
from scoresql.codegen.performance import separation_sql
from scoresql.codegen.periods import ORDERED_LABEL, RECENT_ROWS
from scoresql.codegen.relation import Relation
from scoresql.codegen.scores import Gaps, scores_query
from scoresql.codegen.stability import SHIFTED, stability_sql
from scoresql.codegen.steps import Selected
from scoresql.codegen.writer import Sql, Writer, form, joined
from scoresql.dbt_project import numbers
from scoresql.dbt_project.descriptions import properties_yaml
from scoresql.dbt_project.history import row_hash_sql, row_key_sql
from scoresql.dbt_project.jinja import by_adapter, escaped, render, string, tag
from scoresql.dbt_project.plan import FINGERPRINT, HISTORY_COLUMNS, Plan
from scoresql.monitoring.compiling import set_by_groups
from scoresql.sample.definition import Definition
from scoresql.sample.exclusions import recorded_exclusions, without
from scoresql.sample.sql import with_sample
from scoresql.verification.probes import Probes, Storage, storages_for
from scoresql.verification.standalone import check_sql

FileKind = Literal["model", "macro", "test"]

OPTIONAL_PARTS = (
    *("stability", "psi_alarm", "performance", "both_outcomes"),
    *("changes", "history", "history_macros", "up_to_date", "float32_inputs"),
)
"""The files that one card or request has and the next may not."""
# A failing test stops a build, so this leaves out the wide decimals that few tables hold.
_STORAGES: dict[Storage, str] = {"DOUBLE": "float", "BIGINT": "integer", "DECIMAL(15, 4)": "short decimal"}
# Where 32-bit floats are known to be read exactly, they are probed too.
_FLOAT32_DIALECTS = ("duckdb", "postgres")
_MOST_UNSEEN = 0.05
# So many filled targets with no bad among them, or no good, are more likely misread than real.
_TELLING_OUTCOMES = 500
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
    at_risk = numbers.float32_columns(plan.card)
    yield file("macro", "types", "types", **_types_context(plan, at_risk))
    if at_risk:
        check = each(lambda plan, writer: numbers.float32_sql(plan.card, _relation(plan, writer)))
        yield file("test", "float32_inputs", "float32_inputs", sql=check)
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
        exempt = set_by_groups(plan.card, plan.grouping.by) and each(_exempt_sql)
        limits = {"most": SHIFTED, "fewest": RECENT_ROWS, "ordered": string(f"(?:{ORDERED_LABEL})$")}
        yield file("test", "psi_alarm", "psi_alarm", names=columns, exempt=exempt, **limits)
    if "performance" in plan.models:
        yield monitoring("performance", _performance_sql)
        columns = names(target_column=[str(plan.target)], bads=["bads"], rows=["row_count"])
        yield file("test", "both_outcomes", "both_outcomes", names=columns, fewest=_TELLING_OUTCOMES)


def _types_context(plan: Plan, at_risk: Iterable[str]) -> dict[str, Any]:
    writers = plan.writers
    return {
        "kinds": by_adapter({name: f"{{% set kinds = {numbers.KINDS.get(name, {})} %}}" for name in writers}),
        "number": by_adapter({name: numbers.number_macro(writer) for name, writer in writers.items()}),
        "few_places": numbers.FEW_PLACES,
        "rounding": [name for name, writer in writers.items() if writer.dialect.float32 == "rounded"],
        "at_risk": [string(name.lower()) for name in at_risk],
        "remedy": numbers.FLOAT32_REMEDY,
    }


def _most_unseen(card: Card) -> float:
    """Training leaves a column's rarest categories unlisted, so some rows are expected to be unseen."""
    expected = max(sum(f.share(f.bins[f.unseen_index]) or 0 for f in part.features) for part in card.parts)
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


def _relation(plan: Plan, writer: Writer) -> Relation:
    # With --empty or --sample, dbt writes a relation as a subquery that may have an alias already.
    sql = tag("(SELECT * FROM {{ relation }})")
    return numbers.DescribedRelation(writer, sql, macro=f"{plan.name}_number")


def _scores_sql(plan: Plan, writer: Writer) -> Sql:
    query = scores_query(plan.card, _relation(plan, writer), {}, plan.request)
    query.results.append(Selected(_fingerprint(plan.card, writer), writer.output(FINGERPRINT)))
    return query.sql(_GAPS)


def _fingerprint(card: Card, writer: Writer) -> Sql:
    return writer.cast(writer.text(card.fingerprint), "TEXT")


def _stability_sql(plan: Plan, writer: Writer) -> Sql:
    relation = with_sample(_relation(plan, writer), Definition(weight=plan.weight))
    return stability_sql(plan.card, relation, plan.grouping)


def _exempt_sql(plan: Plan, writer: Writer) -> Sql:
    titles = joined(map(writer.text, set_by_groups(plan.card, plan.grouping.by)))
    return form("  AND {0} NOT IN ({1})", writer.output("feature"), titles)


def _performance_sql(plan: Plan, writer: Writer) -> Sql:
    definition = Definition(plan.target, plan.bad_value, plan.good_value, plan.weight, plan.card)
    relation, flags = _relation(plan, writer), []
    for each in (each for each in recorded_exclusions(plan.card) if not each.is_window):
        names = f"[{', '.join(string(name.lower()) for name in each.columns)}]"
        test = tag(f"{{% if not (types and {names} | reject('in', types) | list) %}}")
        flags.append(form("{0}{1}{2}", test, each.flag(relation), tag("{% else %}0{% endif %}")))
    return separation_sql(plan.card, with_sample(without(relation, flags), definition), plan.grouping)


def _probes_sql(plan: Plan, writer: Writer) -> Sql:
    card, probe = plan.card, writer.output("scoresql_probe")
    kinds = {**_STORAGES}
    if writer.dialect.name in _FLOAT32_DIALECTS:
        kinds["FLOAT"] = "float32"

    def scorer(probes: Probes, prefix: Sql) -> Sql:
        names = {name: writer.stored(name) for name in card.needs}
        rows = probes.typed_sql(writer, form("{0}_probes", prefix), map(writer.quoted, names.values()))
        listed = ", ".join(string(names[n]) for n, own in probes.storages.items() if own == probes.storage)
        types = f"{{}}.fromkeys([{listed}], {string(kinds[probes.storage])})"
        types += "" if probes.storage == "FLOAT" else " if typed else {}"
        arguments = f"'{prefix}_rows', keep=[{string(probe)}], ctes='{prefix}', types={types}"
        call = tag(f"{{{{ {plan.name}_score({arguments}) }}}}")
        return form("{0}_rows AS (\n  {1}\n),\n{2}", prefix, rows, call)

    return check_sql(card, writer, scorer, storages_for(card, list(kinds)), plan.request, False)


def _points_sql(plan: Plan, writer: Writer) -> Sql:
    card = plan.card
    lines: list[dict[str, Any]] = []
    for segment, part in zip(card.part_names, card.parts, strict=True):
        base = {"feature": "(base)", "kind": "base", "bin": "base points", "points": part.base_points}
        own = [base, *(_points_line(feature, bin) for feature in part.features for bin in feature.live_bins)]
        lines += [{"segment": segment} | line for line in own] if segment else own
    texts = ("segment", "feature", "kind", "bin", "reason_code")

    def constant(column: str, value: Any) -> Sql:
        if value is None:
            return writer.cast(Sql("NULL"), "TEXT" if column in texts else "DOUBLE")
        return writer.text(value) if column in texts else writer.double(value)

    rows: list[dict[str, Sql | int]] = [
        {"line_number": n, **{column: constant(column, row.get(column)) for column in lines[1]}}
        for n, row in enumerate(lines, 1)
    ]
    return form(
        "SELECT printed.*, {0} AS card_fingerprint FROM (\n  {1}\n) AS printed",
        _fingerprint(card, writer),
        constants_sql(rows, writer),
    )


def _points_line(feature: Feature, bin: Bin) -> dict[str, Any]:
    return {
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
