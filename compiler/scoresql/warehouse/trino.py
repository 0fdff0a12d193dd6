"""Trino, and Athena, which is built on it."""

import re
from contextlib import suppress

from scoresql.errors import DatabaseError
from scoresql.warehouse.general import General
from scoresql.warehouse.general_tables import GeneralTable
from scoresql.warehouse.replacing import ColumnChanges, cannot_replace


class Trino(General):
    dialect, title = "trino", "Trino"
    synonyms = {"unknown": "integer"}

    def create_table(self, table: str, sql: str, replace: bool) -> None:
        _TrinoTable(self, table).store(sql, replace)


class Athena(General):
    dialect, title = "athena", "Athena"
    synonyms = {"float": "real", "unknown": "integer"}

    def create_table(self, table: str, sql: str, replace: bool) -> None:
        _MergedTable(self, table).store(sql, replace)


class _MergedTable(GeneralTable):
    current_schema, folds_names = "CURRENT_SCHEMA", True

    def _refill(self, draft: str, names: list[str]) -> None:
        """There are no transactions, but a MERGE is one step. One extra row matches all the old rows."""
        columns, values = ", ".join(names), ", ".join(f"new.{name}" for name in names)
        self.rows(
            f"MERGE INTO {self.name} AS old USING ("
            f"SELECT * FROM (SELECT {columns}, true AS scoresql_is_new FROM {draft}) AS new "
            "FULL JOIN (VALUES false) AS extra (scoresql_is_new) USING (scoresql_is_new)"
            ") AS new ON NOT new.scoresql_is_new WHEN MATCHED THEN DELETE "
            f"WHEN NOT MATCHED AND new.scoresql_is_new THEN INSERT ({columns}) VALUES ({values})"
        )


class _TrinoTable(_MergedTable):
    def _create(self, sql: str) -> None:
        with self._draft() as draft:
            self._fill(draft, sql)
            self.rows(f"ALTER TABLE {draft} RENAME TO {self.name}")

    def _replace(self, draft: str, changes: ColumnChanges) -> None:
        if not (changes.added or changes.dropped or changes.retyped):
            try:
                self._refill(draft, list(changes.new))
                return
            except DatabaseError as error:
                if "support" not in str(error):
                    raise
        if lost := self._settings(self.name) - self._settings(draft):
            cause = f"it must be made anew, which would lose {min(lost)}"
            raise cannot_replace(self.name, cause, "Drop it first, or choose another name")
        self._check_dropped(changes, set())
        old = self._beside()
        try:
            self.rows(f"ALTER TABLE {self.name} RENAME TO {old}")
            self.rows(f"ALTER TABLE {draft} RENAME TO {self.name}")
        except BaseException:
            with suppress(DatabaseError):
                self.rows(f"ALTER TABLE {old} RENAME TO {self.name}")
            raise
        self.rows(f"DROP TABLE {old}")

    def _settings(self, table: str) -> set[str]:
        """A table's comments, constraints, properties and grants, and the folder above its own."""
        ((definition,),) = self.rows(f"SHOW CREATE TABLE {table}")
        definition = re.sub(r"(location = '.*/)[^/]+'", r"\1'", definition)
        found = re.findall(r"COMMENT '.*'|NOT NULL|^ +\w+ = .*?(?=,?$)", definition, re.MULTILINE)
        grants = self.rows(self._catalog("TABLE_PRIVILEGES", "PRIVILEGE_TYPE, GRANTEE", self._path(table)))
        return {*map(str.strip, found), *(f"the grant of {right} to {user}" for right, user in grants)}
