"""Each adapter's branch of the generated files, rendered by plain Jinja in place of dbt."""

from types import SimpleNamespace

import jinja2
import pytest
import sqlglot

import scoresql
from scoresql.codegen.dialects import DIALECTS
from tests.dialects.test_support import CARD

ADAPTERS = [name for name, dialect in DIALECTS.items() if dialect.nested_ctes]


def refuse(message):
    raise RuntimeError(message)


@pytest.fixture(scope="module")
def rendered(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    scoresql.dbt(CARD, folder, ADAPTERS, ref="loans", key="id", period="day", target="bad")
    jinja = jinja2.Environment(extensions=["jinja2.ext.do"])
    templates = {path.stem: jinja.from_string(path.read_text()) for path in folder.rglob("*.sql")}

    macros = ("card_score", "card_types")

    def render(adapter, execute=True):
        context = {"target": SimpleNamespace(type=adapter), "execute": execute, "ref": str}
        context |= {"config": lambda **_: "", "var": lambda _, default: default}
        context["exceptions"] = SimpleNamespace(raise_compiler_error=refuse)
        context["card_types"] = lambda _: {}
        context["card_number"] = templates["card_types"].make_module(context).card_number
        context["card_score"] = templates["card_score"].make_module(context).card_score
        return {name: each.render(context) for name, each in templates.items() if name not in macros}

    return render


def test_the_probes_pass_and_the_points_table_runs(rendered, warehouse):
    files = rendered(warehouse.dialect)
    assert warehouse.query(files["card_equals_python"]) == []
    assert len(warehouse.query(files["card_points"])) == 1 + sum(len(f.live_bins) for f in CARD.features)


@pytest.mark.parametrize("adapter", ADAPTERS)
def test_every_file_parses(rendered, adapter):
    for sql in rendered(adapter).values():
        assert isinstance(sqlglot.parse_one(sql, adapter), sqlglot.exp.Select)


def test_another_adapter_can_read_the_project_but_not_run_it(rendered):
    assert len(rendered("oracle", execute=False)) == 9
    with pytest.raises(RuntimeError, match="adding --dialect oracle"):
        rendered("oracle")


def test_the_probes_have_no_with_inside_a_with(rendered):
    """Redshift does not allow one."""
    query = sqlglot.parse_one(rendered("redshift")["card_equals_python"], "redshift")
    assert len(list(query.find_all(sqlglot.exp.With))) == 1
