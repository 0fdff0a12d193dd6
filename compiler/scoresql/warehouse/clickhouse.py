"""ClickHouse, through clickhouse-connect."""

import re
from typing import Any

import pyarrow as pa

from scoresql.warehouse.database import Batches
from scoresql.warehouse.general import Described, General
from scoresql.warehouse.general_tables import CopiedTable, Entry
from scoresql.warehouse.replacing import ColumnChanges, Columns

# The default of max_query_size, less room for the FORMAT clause.
_QUERY_BYTES = 262_000
_OWN_ROWS = re.compile(r"\w*MergeTree|\w*Log|Memory")


class ClickHouse(General):
    dialect, title = "clickhouse", "ClickHouse"
    synonyms = {
        **dict.fromkeys(
            ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "nothing"], "bigint"
        ),
        **dict.fromkeys(["int128", "int256", "uint128", "uint256"], "decimal"),
        **dict.fromkeys(["enum8", "enum16", "fixedstring"], "text"),
        **dict.fromkeys(["datetime", "datetime64"], "timestamp with time zone"),
        **{"uint64": "bigint unsigned", "float32": "real", "float64": "double"},
        **{"bool": "boolean", "date32": "date"},
    }
    # Older servers send these to Arrow as bare integers.
    casts = {
        "date": "toDate32({})",
        **dict.fromkeys(["datetime", "datetime64"], "toDateTime64({}, 6, 'UTC')"),
    }

    @property
    def _client(self) -> Any:
        """The driver's cursor would hold a whole result as Python rows."""
        driver: Any = self.connection.connection.driver_connection
        return driver.client

    def _settings(self, sql: str) -> dict[str, int]:
        """A read-only user may not change settings, so this one is raised only where it must be."""
        size = len(sql.encode())
        return {"max_query_size": 2 * size} if size > _QUERY_BYTES else {}

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        with self.translating():
            return list(map(tuple, self._client.query(sql, settings=self._settings(sql)).result_rows))

    def described(self, sql: str) -> Described:
        return [(name, type) for name, type, *_ in self.rows(f"DESCRIBE ({sql}\n)")]

    def _bare(self, type: str) -> str:
        return re.sub(r"^(LowCardinality\(|Nullable\()*|[()].*", "", type).lower()

    def _cast(self, type: str) -> str | None:
        as_text = self._type(type)[1] == pa.string() and self._bare(type) != "string"
        return "toString({})" if as_text else super()._cast(type)

    def batches(self, sql: str) -> Batches:
        described = self.described(sql)
        schema, sql = self._schema(described), self._with_casts(sql, described)
        yield schema.empty_table()
        with self.translating(), self._client.query_arrow_stream(sql, settings=self._settings(sql)) as stream:
            for batch in stream:
                yield pa.table(
                    [c.cast(f.type) for c, f in zip(batch.columns, schema, strict=True)], schema=schema
                )

    def create_table(self, table: str, sql: str, replace: bool) -> None:
        _Table(self, table).store(sql, replace)


class _Table(CopiedTable):
    current_schema, copy = "currentDatabase()", "CREATE TABLE {0} AS {1}"

    def _find(self, path: list[str], anywhere: bool = False) -> list[Entry]:
        """The catalog calls a Distributed or a Merge table a base table, though its rows are another's."""
        query = self._catalog("TABLES", "TABLE_SCHEMA, TABLE_NAME", path, anywhere)
        rows = self.rows(
            f"SELECT database, name, engine FROM system.tables WHERE (database, name) IN ({query})"
        )
        return [
            Entry(db, name, "BASE TABLE" if _OWN_ROWS.fullmatch(kind) else kind) for db, name, kind in rows
        ]

    def _fill(self, table: str, sql: str) -> None:
        self.rows(f"CREATE TABLE {table} ENGINE = MergeTree ORDER BY tuple() AS {sql}")

    def _columns(self, table: str) -> Columns:
        return {self.writer.quoted(n): type for n, type in self.database.described(f"SELECT * FROM {table}")}

    def _replace(self, draft: str, changes: ColumnChanges) -> None:
        # A column that takes NULL cannot be changed to one that does not.
        nullable = {
            name: re.sub(r"^(LowCardinality\()?(.*)", r"\1Nullable(\2)", type)
            for name, type in changes.new.items()
            if "Nullable" in changes.old.get(name, "") and "Nullable" not in type
        }
        changes = ColumnChanges(changes.old, {**changes.new, **nullable})
        # After its name and type, a column's description is its default, comment, codec and lifetime.
        described = self.rows(f"DESCRIBE TABLE {self.name}")
        self._rebuild(draft, changes, {self.writer.quoted(name) for name, _, *rest in described if any(rest)})

    def _exchange(self, copy: str) -> None:
        self.rows(f"EXCHANGE TABLES {copy} AND {self.name}")
