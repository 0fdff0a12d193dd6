"""Each adapter's SQL for incremental scores, rendered by plain Jinja in place of dbt."""

from collections import UserString
from types import SimpleNamespace

import jinja2
import pyarrow as pa
import pytest
import sqlglot

import scoresql
from scoresql.codegen.writer import Writer
from tests.cards import LOANS, card_of, ranges
from tests.dialects.engines import warehouse  # noqa: F401
from tests.dialects.test_adapters import ADAPTERS, refuse


class Returned(Exception):
    pass


class Relation(UserString):
    database = schema = None
    is_cte = external = False
    is_table = True
    identifier = property(lambda self: self)

    def render(self):
        return self


def leave(value):
    raise Returned(value)


def returning(macro):
    def call(*args, **more):
        try:
            return macro(*args, **more)
        except Returned as returned:
            return returned.args[0]

    return call


def render(folder, adapter, name, tables, dtype=""):
    """`tables` gives the SQL and the column names of each model that has been built."""
    writer, jinja = Writer(adapter), jinja2.Environment(extensions=["jinja2.ext.do"])
    relations = {model: Relation(sql) for model, (sql, _) in tables.items()}
    columns = {
        sql: [
            SimpleNamespace(name=n, quoted=writer.quoted(n), dtype=dtype, data_type="", is_string=bool)
            for n in ns
        ]
        for sql, ns in tables.values()
    }
    nodes = {
        f"model.risk.{model}": {"database": None, "schema": None, "alias": relations.get(model)}
        for model in ("card_history", "card_scores")
    }
    jinja.globals |= {
        "target": {"type": adapter},
        "execute": True,
        "flags": {"WHICH": "run"},
        "model": {"package_name": "risk"},
        "graph": {"nodes": nodes},
        "selected_resources": list(nodes),
        "this": relations.get("card_history"),
        "is_incremental": lambda: "card_history" in tables,
        "ref": relations.get,
        "return": leave,
        "config": lambda **_: "",
        "exceptions": {"raise_compiler_error": refuse},
        "dbt": {"current_timestamp": lambda: "'now'"},
        "adapter": {
            "get_relation": lambda identifier, **_: identifier,
            "get_columns_in_relation": columns.get,
        },
    }
    for path in sorted(folder.glob("macros/card/*.sql"), reverse=True):
        macros = vars(jinja.from_string(path.read_text()).module)
        jinja.globals |= {key: returning(macro) for key, macro in macros.items() if key.startswith("card_")}
    return jinja.from_string(next(folder.rglob(f"{name}.sql")).read_text()).render()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    request = {"key": ["id", "part"], "keep": ["a", "b"], "reasons": 1, "materialized": "incremental"}
    scoresql.dbt(LOANS, folder, ADAPTERS, ref="loans", **request)
    return folder


def loans(changes):
    usual = {"part": "x", "age": 30, "ratio": 0.1, "home": "own", "a": "t", "b": None}
    return pa.Table.from_pylist([{"id": id} | usual | change for id, change in changes.items()])


def test_the_smallest_changes_are_found_and_kept(folder, warehouse):  # noqa: F811
    tables = {}

    def store(model, rows):
        name = f"history_test_{model}"
        warehouse.load(rows, name)
        sql = getattr(warehouse, "tables", {}).get(name) or Writer(warehouse.dialect).table(name)
        tables[model] = (sql, rows.column_names)

    def run(model):
        return warehouse.query(render(folder, warehouse.dialect, model, tables))

    def typed(rows):
        table = pa.Table.from_pylist(rows)
        return table.cast(
            pa.schema((f.name, f.type if f.type != pa.null() else pa.string()) for f in table.schema)
        )

    before = dict.fromkeys(range(1, 9), {}) | {7: {"a": "x, y", "b": "z"}}
    store("loans", loans(before))
    store("card_changes", typed(run("card_changes")))
    if warehouse.dialect != "mysql":
        store("card_scores", pa.table({"id": [50], "score": [7], "retired": ["yes"]}))
        imported = [row for row in run("card_history") if row["row_status"] == "imported"]
        assert [(row["id"], row["score"], row["retired"]) for row in imported] == [(50, 7, "yes")]
        del tables["card_scores"]
    store("card_history", typed(history := run("card_history")))
    assert run("card_up_to_date") == []

    after = before | {2: {"ratio": 0.09999999999999999}, 3: {"b": ""}, 4: {"a": None, "b": "t"}}
    after |= {5: {"home": "Own"}, 6: {"a": "t "}, 7: {"a": "x", "b": "y, z"}, 9: {}}
    del after[8]
    store("loans", rows := loans(after))
    store("card_changes", typed(changes := run("card_changes")))
    assert {row["scoresql_key"]: row["row_status"] for row in changes} == {
        f"{id}|x": "removed" if id == 8 else "scored" for id in range(2, 10)
    }
    store("card_history", typed(history + run("card_history")))
    assert run("card_history") == run("card_up_to_date") == []
    expected = scoresql.score(LOANS, rows, "id")
    assert {row["id"]: row["score"] for row in run("card_scores")} == dict(
        expected[["id", "score"]].to_numpy()
    )


@pytest.mark.parametrize("adapter", ["spark", "trino", "redshift", "mysql"])
def test_a_32_bit_float_goes_through_text_or_is_refused(tmp_path, adapter):
    scoresql.dbt(card_of(ranges("x", [0.7], [1, 2])), tmp_path, adapter, ref="loans", key="id")
    request = (tmp_path, adapter, "card_scores", {"loans": ("loans", ["id", "x"])}, "REAL")
    if adapter in ("spark", "trino"):
        assert "CAST(CAST(src." in render(*request)
    else:
        with pytest.raises(RuntimeError, match="The column x holds 32-bit floats"):
            render(*request)


@pytest.mark.parametrize("adapter", ADAPTERS)
@pytest.mark.parametrize("built", ["card_scores", "card_history"])
def test_every_file_parses(folder, adapter, built):
    tables = {model: (model, ["id", "run_number"]) for model in ("loans", "card_changes", built)}
    later = ["card_scores", "card_up_to_date"] * (built == "card_history")
    for name in ["card_changes", "card_history", *later]:
        assert isinstance(
            sqlglot.parse_one(render(folder, adapter, name, tables), adapter), sqlglot.exp.Select
        )
