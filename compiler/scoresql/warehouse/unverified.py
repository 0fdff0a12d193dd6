"""BigQuery, Databricks, Redshift and SQL Server, as their documentation and their drivers describe them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from typing import Any

import sqlglot
from sqlglot import TokenType

from scoresql.errors import DatabaseError
from scoresql.warehouse import replacing
from scoresql.warehouse.general import Described, General
from scoresql.warehouse.general_tables import GeneralTable
from scoresql.warehouse.replacing import Columns

_REDSHIFT_TYPES = {
    **{16: "boolean", 20: "bigint", 21: "smallint", 23: "integer", 700: "real", 701: "double"},
    **{25: "text", 1042: "char", 1043: "varchar", 1700: "decimal"},
    **{1082: "date", 1114: "timestamp", 1184: "timestamp with time zone"},
}


class BigQuery(General):
    dialect, title = "bigquery", "BigQuery"
    synonyms = {
        **{"int64": "bigint", "float": "double", "float64": "double", "bool": "boolean", "bytes": "binary"},
        **{"numeric": "decimal(38, 9)", "bignumeric": "decimal"},
        **{"datetime": "timestamp", "timestamp": "timestamp with time zone"},
    }

    @contextmanager
    def _result(self, sql: str, stream: bool = False) -> Iterator[Any]:
        # The driver turns %% into % even when there are no parameters.
        with super()._result(sql.replace("%", "%%"), stream) as result:
            yield result

    def create_table(self, table: str, sql: str, replace: bool) -> None:
        _BigQueryTable(self, table).store(sql, replace)


class _BigQueryTable(GeneralTable):
    def _catalog(self, view: str, columns: str, path: Sequence[str], anywhere: bool = False) -> str:
        """Each dataset has a catalog of its own."""
        dataset = "".join(f"{self.writer.quoted(part)}." for part in path[:-1])
        name = self.writer.text(path[-1])
        return f"SELECT {columns} FROM {dataset}INFORMATION_SCHEMA.{view} WHERE TABLE_NAME = {name}"

    def _refill(self, draft: str, names: list[str]) -> None:
        columns, values = ", ".join(names), ", ".join(f"draft.{name}" for name in names)
        self.rows(
            f"MERGE {self.name} USING {draft} AS draft ON FALSE WHEN NOT MATCHED BY SOURCE THEN DELETE "
            f"WHEN NOT MATCHED THEN INSERT ({columns}) VALUES ({values})"
        )


class Databricks(General):
    dialect, title = "databricks", "Databricks"
    synonyms = {
        **{"float": "real", "void": "integer"},
        **{"timestamp_ntz": "timestamp", "timestamp": "timestamp with time zone"},
    }
    # The driver has one name for both kinds of timestamp.
    describes_results = False

    def described(self, sql: str) -> Described:
        return [
            (name, type.partition(" collate ")[0]) for name, type, _ in self.rows(f"DESCRIBE QUERY {sql}")
        ]

    def create_table(self, table: str, sql: str, replace: bool) -> None:
        _DatabricksTable(self, table).store(sql, replace)


class _DatabricksTable(GeneralTable):
    folds_names, stored_types = True, ("MANAGED", "EXTERNAL")

    def _refill(self, draft: str, names: list[str]) -> None:
        columns = ", ".join(names)
        self.rows(f"INSERT OVERWRITE {self.name} ({columns}) SELECT {columns} FROM {draft}")


class Redshift(General):
    dialect, title = "redshift", "Redshift"
    # A REAL is printed with too few digits, and SQL ignores the padding of a CHAR.
    casts = {"real": "CAST({} AS DOUBLE PRECISION)", "char": "RTRIM({})"}
    describes_results = False

    @contextmanager
    def _result(self, sql: str, stream: bool = False) -> Iterator[Any]:
        with self.transaction():
            if stream:
                # A double is otherwise printed to 15 digits.
                self.rows("SET extra_float_digits = 2")
            with super()._result(sql, stream) as result:
                yield result

    def _type_name(self, column: Sequence[Any]) -> str:
        name = _REDSHIFT_TYPES.get(column[1], f"type {column[1]}")
        return f"decimal({column[4]}, {column[5]})" if name == "decimal" and column[4] else name

    def create_table(self, table: str, sql: str, replace: bool) -> None:
        _RedshiftTable(self, table).store(sql, replace)


class _RedshiftTable(GeneralTable):
    folds_names, begin = True, ("BEGIN", "LOCK TABLE {0}")

    def _columns(self, table: str) -> Columns:
        """One of the drivers does not report a decimal's scale."""
        query = self._catalog("COLUMNS", "COLUMN_NAME, DATA_TYPE, NUMERIC_SCALE", self._path(table))
        return {
            self.writer.quoted(name): type + (f" of scale {scale}" if scale else "")
            for name, type, scale in self.rows(f"{query} ORDER BY ORDINAL_POSITION")
        }


class SqlServer(General):
    dialect, title = "tsql", "SQL Server"
    synonyms = {
        **dict.fromkeys(["nchar", "nvarchar", "ntext"], "text"),
        **dict.fromkeys(["money", "smallmoney"], "decimal(19, 4)"),
        **dict.fromkeys(["datetime", "datetime2", "smalldatetime"], "timestamp"),
        **dict.fromkeys(["image", "timestamp"], "binary"),
        **{"bit": "boolean", "float": "double", "numeric": "decimal"},
        "datetimeoffset": "timestamp with time zone",
    }
    # The drivers do not tell a REAL from a FLOAT.
    describes_results = False

    def described(self, sql: str) -> Described:
        text = sql.replace("'", "''")
        rows = self.rows(
            "SELECT name, system_type_name, error_message "
            f"FROM sys.dm_exec_describe_first_result_set(N'{text}', NULL, 0) ORDER BY column_ordinal"
        )
        for problem in (problem for _, _, problem in rows if problem):
            raise DatabaseError(f"{self.title} refused: {problem}")
        return [(name or "", type or "unknown") for name, type, _ in rows]

    def create_table(self, table: str, sql: str, replace: bool) -> None:
        _SqlServerTable(self, table).store(sql, replace)


class _SqlServerTable(GeneralTable):
    current_schema = "SCHEMA_NAME()"
    begin = ("BEGIN TRANSACTION", "SELECT COUNT(*) FROM {0} WITH (TABLOCKX, HOLDLOCK)")

    def _fill(self, table: str, sql: str) -> None:
        """A WITH cannot stand in a subquery, so INTO goes before the FROM of the query's own last step."""
        tokens = sqlglot.tokenize(sql, self.database.dialect)
        steps = {TokenType.L_PAREN: 1, TokenType.R_PAREN: -1}
        depths = accumulate(steps.get(token.token_type, 0) for token in tokens)
        outer = (token for token, depth in zip(tokens, depths, strict=True) if not depth)
        start = next(token.start for token in outer if token.token_type == TokenType.FROM)
        self.rows(f"{sql[:start]}INTO {table} {sql[start:]}")

    def _refill(self, draft: str, names: list[str]) -> None:
        table = f"OBJECT_ID({self.writer.text(self.name)})"
        for (name,) in self.rows(
            f"SELECT name FROM sys.foreign_keys WHERE referenced_object_id = {table} "
            "AND delete_referential_action > 0 UNION ALL SELECT name FROM sys.triggers "
            f"WHERE parent_id = {table} AND OBJECTPROPERTY(object_id, 'ExecIsDeleteTrigger') = 1"
        ):
            raise replacing.has_delete_trigger(self.name, name)
        super()._refill(draft, names)
