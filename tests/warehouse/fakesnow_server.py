"""A fakesnow server on 127.0.0.1, for its own environment: python fakesnow_server.py PORT"""

import json
import re
import sys
from importlib import import_module

import duckdb
import uvicorn
from snowflake.connector.errors import ProgrammingError

plain_connect = duckdb.connect
duckdb.connect = lambda *args, config=None, **more: plain_connect(
    *args, config={"autoinstall_known_extensions": False} | (config or {}), **more
)

server = import_module("fakesnow.server")
FakeSnowflakeCursor = import_module("fakesnow.cursor").FakeSnowflakeCursor


class Reply(server.JSONResponse):
    def render(self, content):
        # Driver 5 needs these of a login, and fakesnow gives neither.
        if "token" in (content.get("data") or {}):
            content["data"] |= {"masterToken": content["data"]["token"], "sessionId": 1}
        return super().render(content)


def execute(cursor, command, *args, **more):
    """fakesnow passes on DuckDB's plan. This gives its tables in the columns that Snowflake documents."""
    if isinstance(command, str) and command.startswith("EXPLAIN "):
        query = command.removeprefix("EXPLAIN ")
        query = server.parse_one(query).sql("duckdb")
        plan = cursor._duck_conn.execute(f"EXPLAIN (FORMAT JSON) {query}").fetchall()[0][1]
        steps = [("Result", "NULL")]
        steps += [("TableScan", f"'{json.loads(name)}'") for name in re.findall(r'"Table": (".*")', plan)]
        command = " UNION ALL ".join(
            f"SELECT 1 AS step, {n} AS id, 0 AS parent, '{step}' AS operation, {name}::TEXT AS objects"
            for n, (step, name) in enumerate(steps)
        )
    try:
        return plain_execute(cursor, command, *args, **more)
    except duckdb.ConstraintException as error:
        # fakesnow would answer with a server error, which the driver retries for minutes.
        raise ProgrammingError(str(error), errno=100072, sqlstate="22000") from error


plain_execute, FakeSnowflakeCursor.execute = FakeSnowflakeCursor.execute, execute
server.JSONResponse = Reply
uvicorn.run(server.app, host="127.0.0.1", port=int(sys.argv[1]))
