"""Running the SQL that is being verified, in any of its forms, over some rows."""

import re
import secrets
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import pyarrow as pa

from scoresql.card import Card
from scoresql.card.arguments import MAX_REASONS, Request, usual_reasons
from scoresql.codegen.forms import Form, expression_sql, function_sql
from scoresql.codegen.relation import Relation
from scoresql.codegen.scores import scores_sql
from scoresql.codegen.writer import Sql, form, joined
from scoresql.data.engine import Engine
from scoresql.errors import DatabaseError, OptionError
from scoresql.support.columns import Column
from scoresql.verification.deployed import Deployed, deployed_expression


@dataclass(frozen=True)
class Subject:
    """What is being verified. With no `text` or `name`, it is compiled afresh."""

    form: Form = "select"
    text: str | None = None
    name: str | None = None

    @property
    def is_deployed(self) -> bool:
        return self.text is not None or self.name is not None


class Batch(NamedTuple):
    carried: list[Column]
    outputs: dict[str, Column]
    """By their names in Python."""
    reasons: int


class Runner:
    def __init__(self, card: Card, engine: Engine, subject: Subject, stack: ExitStack) -> None:
        self.card, self.engine, self.subject, self.stack = card, engine, subject, stack
        self._writer, text = engine.writer, subject.text
        self._select = (
            Deployed(text, engine.writer) if text is not None and subject.form == "select" else None
        )

    def run(self, relation: Relation, carried: list[Sql], full: bool) -> Iterator[Batch]:
        """`full` asks for points and reasons too, where the SQL is ours to compile."""
        keep = {f"verify {n}": sql for n, sql in enumerate(carried)}
        request = Request(True, usual_reasons(self.card)) if full else Request()
        if self.subject.is_deployed and self.engine.db is not None:
            # Deployed SQL meets a table's columns as they are stored, and a file's once they have been read.
            relation = replace(relation, converted={})
        if self._select:
            sql = self._select.sql(relation, {name: relation.column(name) for name in self.card.needs}, keep)
        elif self.subject.form == "select":
            sql = scores_sql(self.card, relation, keep, *request)
        else:
            sql = (
                self._expression(relation, keep)
                if self.subject.form == "expression"
                else self._call(relation, keep, request)
            )
        for batch in self.stack.enter_context(closing(self.engine.database.batches(sql))):
            kept, results = batch.columns[: len(keep)], batch.select(range(len(keep), batch.num_columns))
            if self.subject.is_deployed or self.subject.form == "expression":
                yield Batch(kept, *self._recognised(results))
            else:
                names = self.card.output_columns(request.points, request.reasons)
                yield Batch(kept, dict(zip(names, results.columns, strict=True)), request.reasons)

    def _kept(self, keep: Mapping[str, Sql]) -> list[Sql]:
        return [form("{0} AS {1}", sql, self._writer.output(name)) for name, sql in keep.items()]

    def _expression(self, relation: Relation, keep: Mapping[str, Sql]) -> Sql:
        writer, rows, kept = self._writer, relation.sql, self._kept(keep)
        if self.subject.text is None:
            score = expression_sql(self.card, relation)
        else:
            score, columns = deployed_expression(self.subject.text, writer, self.card.needs)
            read = [form("{0} AS {1}", relation.column(name), quoted) for name, quoted in columns.items()]
            rows = form("(SELECT {0} FROM {1} AS src)", joined([*kept, *read]), rows)
            kept = list(map(writer.output, keep))
        return form(
            "SELECT {0}, {1} AS {2} FROM {3} AS src", joined(kept), score, writer.output("score"), rows
        )

    def _call(self, relation: Relation, keep: Mapping[str, Sql], request: Request) -> Sql:
        writer = self._writer
        name = writer.table(self.subject.name) if self.subject.name else self._temporary(relation, request)
        # Postgres does not pass an enum for text.
        arguments = [
            writer.cast(relation.column(each), "TEXT")
            if relation.kinds.get(each) == "text"
            else relation.column(each)
            for each in self.card.needs
        ]
        call = form("{0}({1})", name, joined(arguments))
        call = form("TABLE({0})" if writer.dialect.function == "quoted" else "LATERAL {0}", call)
        return form(
            "SELECT {0}, scored.* FROM {1} AS src, {2} AS scored",
            joined(self._kept(keep)),
            relation.sql,
            call,
        )

    def _temporary(self, relation: Relation, request: Request) -> Sql:
        database, writer = self.engine.database, self._writer
        if writer.dialect.function and not writer.dialect.temporary_schema:
            raise OptionError(
                f"On {writer.dialect.name}, create the function first, and give its --name (name=)."
            )
        name = form("{0}.scoresql_{1}", Sql(writer.dialect.temporary_schema), Sql(secrets.token_hex(6)))
        database.execute(function_sql(self.card, writer, name, relation.kinds, request))

        @self.stack.callback
        def drop() -> None:
            # It would go with the session anyway, so a failure here must not hide an earlier one.
            with suppress(DatabaseError):
                database.execute(
                    f"DROP {'MACRO TABLE' if writer.dialect.function == 'macro' else 'FUNCTION'} {name}"
                )

        return name

    def _recognised(self, results: pa.Table) -> tuple[dict[str, Column], int]:
        present = {
            name.casefold(): column
            for name, column in zip(results.column_names, results.columns, strict=True)
        }
        if "score" not in present:
            raise OptionError("The SQL gives no column named score. Give the output of `scoresql sql`.")
        reasons = min(MAX_REASONS, sum(bool(re.fullmatch(r"reason_[0-9]+", name)) for name in present))
        stored = {
            name: self._writer.fitted(name).casefold() for name in self.card.output_columns(True, reasons)
        }
        return {name: present[found] for name, found in stored.items() if found in present}, reasons
