"""Storing a result in a Postgres table, which keeps its identity and all that is attached to it."""

import secrets
import tempfile
import time
from contextlib import suppress
from typing import Any

import psycopg
from psycopg import errors

from scoresql.warehouse import replacing
from scoresql.warehouse.replacing import ColumnChanges, Columns, cannot_replace

# How long a change of columns waits for a moment when no transaction has the table open.
_LOCK_SECONDS = 5
_COPY_BYTES = 2**20

_FAMILY = """
WITH RECURSIVE family (id) AS (
  SELECT UNNEST(%s::oid[]) UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = id
) SELECT id FROM family"""
_BEHIND_VIEW = """
WITH RECURSIVE behind (id) AS (
  SELECT %s::regclass::oid
  UNION
  SELECT refobjid FROM behind
  JOIN pg_rewrite AS rule ON ev_class = id AND ev_type = '1'
  JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = rule.oid
  WHERE refclassid = 'pg_class'::regclass
) SELECT id FROM behind"""
_READ_LOCKS = """
SELECT relation FROM pg_locks
WHERE pid = pg_backend_pid() AND locktype = 'relation' AND mode = 'AccessShareLock'"""
_SET_OFF_BY_DELETE = """
SELECT format('the cascading foreign key %%I of %%s', conname, conrelid::regclass) FROM pg_constraint
WHERE confrelid = ANY(%(ids)s::oid[]) AND confdeltype IN ('c', 'n', 'd') AND conrelid <> ALL(%(ids)s::oid[])
UNION ALL
SELECT format('the trigger %%I', tgname) FROM pg_trigger
WHERE tgrelid = ANY(%(ids)s::oid[]) AND NOT tgisinternal AND tgenabled IN ('O', 'A')
  AND tgtype & 40 <> 0  -- on DELETE or TRUNCATE
UNION ALL
SELECT format('the rule %%I', rulename) FROM pg_rewrite
WHERE ev_class = ANY(%(ids)s::oid[]) AND ev_type = '4' AND ev_enabled IN ('O', 'A')"""
_COLUMNS = """
SELECT quote_ident(attname), format_type(atttypid, atttypmod),
  attnotnull OR attacl IS NOT NULL OR col_description(attrelid, attnum) IS NOT NULL OR EXISTS (
    SELECT FROM pg_depend
    WHERE refclassid = 'pg_class'::regclass AND refobjid = attrelid AND refobjsubid = attnum
  )
FROM pg_attribute WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum"""


class PostgresTable:
    """The table of this quoted name, within the cursor's transaction."""

    def __init__(self, cursor: psycopg.Cursor[Any], name: str) -> None:
        self.cursor, self.name = cursor, name
        self.draft = f"scoresql_{secrets.token_hex(6)}"

    def _encoded(self, statement: str) -> bytes:
        return statement.encode(self.cursor.connection.info.encoding)

    def _run(self, statement: str) -> int:
        return self.cursor.execute(self._encoded(statement), prepare=False).rowcount

    def _values(self, query: str, parameters: Any = None) -> list[Any]:
        return [row[0] for row in self.cursor.execute(self._encoded(query), parameters)]

    def store(self, sql: str, replace: bool) -> None:
        (id,) = self._values("SELECT to_regclass(%s)::oid", [self.name])
        if id is None:
            try:
                self._run(f"CREATE TABLE {self.name} AS {sql}")
            except (errors.DuplicateTable, errors.DuplicateObject, errors.UniqueViolation) as error:
                raise replacing.another_writer(self.name) from error
            return
        family, locked = self._values(_FAMILY, [[id]]), self._values(_READ_LOCKS)
        self._run(f"CREATE TEMPORARY VIEW {self.draft} AS {sql}")
        self._check_not_read(family, self._values(_BEHIND_VIEW, [self.draft]))
        self._run(f"DROP VIEW {self.draft}")
        if not replace:
            raise replacing.table_exists(self.name)
        self._check_can_be_emptied(id, family)
        rows = self._run(f"CREATE TEMPORARY TABLE {self.draft} AS {sql}")
        # Only the locks show what a function has read.
        self._check_not_read(family, list(set(self._values(_READ_LOCKS)) - set(locked)))
        try:
            # This waits for other writers, and lets readers through.
            self._run(f"LOCK TABLE {self.name} IN SHARE ROW EXCLUSIVE MODE")
            stored = self._refill(family)
        except errors.SerializationFailure as error:
            raise replacing.another_writer(self.name) from error
        except (errors.IntegrityError, errors.FeatureNotSupported) as error:
            # The detail of a broken constraint would repeat a row's values.
            detail = error.diag.message_detail if isinstance(error, errors.FeatureNotSupported) else None
            cause = str(error.diag.message_primary) + (f" ({detail.rstrip('.')})" if detail else "")
            raise cannot_replace(self.name, cause, "Remove that obstacle, or choose another name") from error
        if stored != rows:
            raise cannot_replace(self.name, f"a trigger or rule let in {stored:,} of the {rows:,} rows")
        self._run(f"DROP TABLE {self.draft}")

    def _check_not_read(self, family: list[int], read: list[int]) -> None:
        if set(family) & set(self._values(_FAMILY, [read])):
            raise replacing.holds_the_data(self.name)

    def _check_can_be_emptied(self, id: int, family: list[int]) -> None:
        (kind,) = self._values("SELECT relkind FROM pg_class WHERE oid = %s", [id])
        if kind in "vm":
            raise replacing.not_a_table(self.name)
        if kind not in "rp":
            raise cannot_replace(self.name, "it is not a table of this database")
        if kind == "r" and len(family) > 1:
            raise cannot_replace(self.name, "other tables inherit from it, and would lose their rows")
        if self._values("SELECT row_security_active(%s::oid)", [id]) == [True]:
            raise cannot_replace(
                self.name,
                "row-level security may hide some of its rows from you, and those would stay",
                "Connect as a user that its policies do not bind",
            )
        for trigger in self._values(_SET_OFF_BY_DELETE, {"ids": family}):
            raise replacing.has_delete_trigger(self.name, trigger)

    def _columns(self, table: str) -> tuple[Columns, set[str]]:
        """The columns, and those of them that something is attached to."""
        rows = self.cursor.execute(_COLUMNS, [table]).fetchall()
        return {name: type for name, type, _ in rows}, {name for name, _, in_use in rows if in_use}

    def _refill(self, family: list[int]) -> int:
        """Returns the number of rows stored."""
        (old, in_use), (new, _) = self._columns(self.name), self._columns(self.draft)
        changes = ColumnChanges(old, new)
        changes.check_dropped(self.name, in_use)
        # Only new or lost columns disturb the table's order, and only if nothing is lost by moving one.
        movable = old.keys() != new.keys() and len(family) == 1 and not in_use & set(changes.misplaced)
        moved = changes.misplaced if movable else []
        steps = [f"DROP {name}" for name in [*changes.dropped, *moved]]
        steps += [
            f"ALTER {name} TYPE {new[name]} USING NULL" for name in changes.retyped if name not in moved
        ]
        steps += [f"ADD {name} {type}" for name, type in new.items() if name in [*changes.added, *moved]]
        alter, columns = f"ALTER TABLE {self.name} {', '.join(steps)}", ", ".join(new)
        if moved or changes.retyped:
            return self._reload(alter, columns)
        self._delete(family)
        if steps:
            self._lock_out_readers()
            self._run(alter)
        return self._run(f"INSERT INTO {self.name} ({columns}) OVERRIDING SYSTEM VALUE TABLE {self.draft}")

    def _delete(self, family: list[int]) -> None:
        """Unlike TRUNCATE, this blocks no reader, and leaves the old rows to older snapshots."""
        if self._run(f"DELETE FROM {self.name}"):
            return
        # A caller's old snapshot can hide rows that were written since into an empty table.
        may_hide_rows = (
            "SELECT current_setting('transaction_isolation') NOT LIKE 'read%%' "
            "AND SUM(pg_relation_size(id)) > 0 FROM UNNEST(%s::oid[]) AS id"
        )
        if self._values(may_hide_rows, [family]) == [True]:
            raise cannot_replace(
                self.name,
                "it may hold rows that your transaction's snapshot hides",
                "Commit first, or use READ COMMITTED",
            )

    def _reload(self, alter: str, columns: str) -> int:
        """Rewriting a table hides its rows from older snapshots, unless they are loaded by COPY FREEZE."""
        with tempfile.TemporaryFile() as file:
            with self.cursor.copy(self._encoded(f"COPY {self.draft} TO STDOUT (FORMAT binary)")) as copy:
                file.writelines(copy)
            file.seek(0)
            self._lock_out_readers()
            self._run(f"TRUNCATE {self.name}; {alter}")
            load = f"COPY {self.name} ({columns}) FROM STDIN (FORMAT binary, FREEZE)"
            with self.cursor.copy(self._encoded(load)) as copy:
                while block := file.read(_COPY_BYTES):
                    copy.write(block)
        return self.cursor.rowcount

    def _lock_out_readers(self) -> None:
        """Try again and again, since new readers would queue behind a request that waits."""
        deadline = time.monotonic() + _LOCK_SECONDS
        while time.monotonic() < deadline:
            with suppress(errors.LockNotAvailable), self.cursor.connection.transaction():
                self._run(f"LOCK TABLE {self.name} NOWAIT")
                return
            time.sleep(0.02)
        raise cannot_replace(
            self.name,
            "its columns must change, and another transaction is still reading it",
            "Run this again when that has ended",
        )
