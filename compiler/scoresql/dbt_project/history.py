"""The SQL by which an incremental run tells which rows have changed."""

import hashlib
import json

from scoresql.codegen.writer import Sql, Writer, form, joined
from scoresql.dbt_project.plan import Plan

# Each hashes the list of columns {0} without losing a float's digits, or taking NULL for empty text.
_ROW_HASHES = {
    "duckdb": "MD5(CREATE_SORT_KEY(ROW(LEFT(MD5(TYPEOF(ROW({0}))), 8), {0}), 'ASC NULLS LAST'))",
    "postgres": "MD5(RECORD_SEND(ROW({0})))",
    "snowflake": "TO_VARCHAR(HASH({0}))",
    "bigquery": "TO_HEX(MD5(TO_JSON_STRING(STRUCT({0}))))",
    **dict.fromkeys(
        ["spark", "databricks"],
        "MD5(TO_JSON(STRUCT({0}), MAP('timestampFormat', 'yyyy-MM-dd HH:mm:ss.SSSSSSXXX', "
        "'timestampNTZFormat', 'yyyy-MM-dd HH:mm:ss.SSSSSS')))",
    ),
}
# The other engines hash one text, {0}, that joins the values' texts.
_TEXT_HASHES = {
    **dict.fromkeys(["trino", "athena"], "TO_HEX(MD5(TO_UTF8({0})))"),
    "mysql": "SHA2({0}, 256)",
    "clickhouse": "HEX(MD5({0}))",
    # It has no hash function.
    "sqlite": "{0}",
}
# Where a cast to text would round a float.
_EXACT_VALUES = {"redshift": "FNV_HASH({0})", "sqlite": "QUOTE({0})"}


def _column(writer: Writer, name: str) -> Sql:
    return form("src.{0}", writer.quoted(writer.stored(name)))


def row_key_sql(plan: Plan, writer: Writer) -> Sql:
    texts = [form("COALESCE({0}, '')", writer.cast(_column(writer, name), "TEXT")) for name in plan.key]
    parts = [part for text in texts for part in (Sql("'|'"), text)][1:]
    return writer.exact(writer.concat(parts) if parts[1:] else parts[0])


def row_hash_sql(plan: Plan, writer: Writer) -> Sql:
    return writer.exact(_hash(plan, writer))


def _hash(plan: Plan, writer: Writer) -> Sql:
    inputs = dict.fromkeys([*plan.carried, *plan.card.needs])
    request = json.dumps([plan.card.fingerprint, plan.score_columns, *sorted(set(plan.reasons_for))])
    values = [writer.cast(writer.text(hashlib.sha256(request.encode()).hexdigest()[:16]), "TEXT")]
    values += [_column(writer, name) for name in inputs]
    dialect = writer.dialect.name
    if dialect in _ROW_HASHES:
        return form(_ROW_HASHES[dialect], joined(values))
    texts = [writer.cast(form(_EXACT_VALUES.get(dialect, "{0}"), value), "TEXT") for value in values]
    # Its length marks where each text ends, whatever it holds.
    marked = [
        form(
            "COALESCE({0}, '-')", writer.concat([writer.cast(form("LENGTH({0})", t), "TEXT"), Sql("':'"), t])
        )
        for t in texts
    ]
    return form(_TEXT_HASHES.get(dialect, "MD5({0})"), writer.concat(marked))
