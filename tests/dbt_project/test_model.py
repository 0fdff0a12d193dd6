import pytest

import scoresql
from scoresql.errors import OptionError, OutputError
from tests.cards import card_of, ranges
from tests.monitoring.books import CARD, COMMANDS, tables
from tests.monitoring.reference import load, with_baseline
from tests.monitoring.test_stability import assert_close


def test_dbt_builds_the_committee_pack(project, cli, monkeypatch):
    monkeypatch.chdir(project.folder)
    with_baseline(CARD, tables()["loans"]).save("card.json")
    with project.engine() as engine:
        for name, table in tables().items():
            load(engine, table, name)
    sources = {"name": "raw", "schema": project.schema, "tables": [{"name": name} for name in tables()]}
    project.write("models/sources.yml", {"version": 2, "sources": [sources]})
    project.write("models/arrears.sql", "SELECT * FROM {{ source('raw', 'history') }}")
    refs = {"accounts": "raw.accounts", "history": "arrears", "loans": "raw.loans"}
    for name, command in COMMANDS.items():
        words = [refs.get(word, word) for word in command.split()]
        assert (
            cli(*words, "--dialect", "duckdb", "--dialect", "postgres", "--dbt", ".", "--name", name)[0] == 0
        )
    statuses, output = project.dbt("build")
    assert statuses == dict.fromkeys(["arrears", *COMMANDS], "success"), output
    for name, command in COMMANDS.items():
        printed = cli(*command.split(), "--dialect", engine.dialect)[1]
        assert_close(project.query(f"SELECT * FROM {name}"), project.query(printed))


def test_a_model_is_kept_up_to_date_and_harms_no_other_file(tmp_path, cli):
    def write(**options):
        given = {"history": "history", "key": "id"} | options
        return scoresql.dbt_model(scoresql.roll_rates_sql, tmp_path, "duckdb", **given)

    path = tmp_path / "models/roll_rates/roll_rates.sql"
    assert write(check=True) == [path] and not path.exists()
    assert write() == [path] and write() == []
    command = ["roll-rates", "history", "--key", "id", "--dialect", "duckdb", "--dbt", tmp_path, "--check"]
    assert (cli(*command)[0], cli(*command, "--months", 3)[0]) == (0, 1)
    path.write_text(path.read_text() + "-- mine")
    with pytest.raises(OutputError, match="edited by hand"):
        write(months=3)
    scoresql.dbt(CARD, tmp_path, "duckdb", key="id", ref="loans", target="bad")
    with pytest.raises(OutputError, match="a card's models"):
        write(name="card", replace=True)
    with pytest.raises(OptionError, match="model to be written"):
        write(name="history")


def test_a_model_reads_32_bit_floats_as_python_does(project):
    card = card_of(ranges("x", [0.7], [0, 10]), base_points=0)
    card = scoresql.set_policy(card, {"bands": [{"name": "approve", "from": 5}, {"name": "decline"}]})
    project.write("models/loans.sql", "SELECT CAST(0.7 AS REAL) AS x, 'approve' AS status")
    given = {"card": card, "source": "loans", "decision": "status"}
    scoresql.dbt_model(scoresql.overrides_sql, project.folder, ["duckdb", "postgres"], **given)
    statuses, output = project.dbt("build")
    assert statuses == {"loans": "success", "overrides": "success"}, output
    assert project.query("SELECT card_decision FROM overrides") == [{"card_decision": "approve"}]
