"""Which files `scoresql dbt` writes, leaves alone and refuses to write."""

import pytest
import yaml

import scoresql
from scoresql.errors import OptionError, OutputError
from tests.cards import LOANS
from tests.monitoring.reference import applications, with_baseline

CARD = with_baseline(LOANS, applications(200))
REQUEST = {"dialect": ["duckdb", "snowflake"], "key": "id", "ref": "loans"}


def snapshot(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_files_and_their_descriptions(tmp_path):
    scoresql.dbt(CARD, tmp_path, **REQUEST, target="bad", period="applied", points=True)
    models = ["performance", "points", "scores", "stability"]
    tests = ["both_outcomes", "equals_python", "psi_alarm", "unique_keys", "unseen_cap"]
    assert sorted(snapshot(tmp_path)) == [
        "macros/card/card_score.sql",
        "macros/card/card_types.sql",
        "models/card/card.yml",
        *(f"models/card/card_{model}.sql" for model in models),
        *(f"tests/card/card_{test}.sql" for test in tests),
    ]
    scores = yaml.safe_load((tmp_path / "models/card/card.yml").read_text())["models"][0]
    names = [column["name"] for column in scores["columns"]]
    assert names == ["id", *CARD.output_columns(True, 4), "card_fingerprint"]


def test_the_files_of_a_history_go_when_it_is_no_longer_wanted(tmp_path):
    scoresql.dbt(CARD, tmp_path / "a", **REQUEST, materialized="incremental")
    for folder in "ab":
        scoresql.dbt(CARD, tmp_path / folder, **REQUEST)
    assert snapshot(tmp_path / "a") == snapshot(tmp_path / "b")


def test_named_goods_reach_the_performance_model(tmp_path):
    scoresql.dbt(CARD, tmp_path, **REQUEST, target="status", bad_value="default", good_value="repaid")
    assert "IN ('repaid') THEN 0" in (tmp_path / "models/card/card_performance.sql").read_text()


def test_the_same_request_gives_the_same_bytes(tmp_path):
    scoresql.dbt(CARD, tmp_path / "a", **REQUEST)
    scoresql.dbt(CARD, tmp_path / "b", **REQUEST | {"dialect": ["Snowflake", "duckdb"]})
    assert snapshot(tmp_path / "a") == snapshot(tmp_path / "b")
    assert scoresql.dbt(CARD, tmp_path / "a", **REQUEST) == []


def test_only_its_own_files_are_replaced_or_removed(tmp_path):
    scoresql.dbt(CARD, tmp_path, **REQUEST, name="card_2")
    (tmp_path / "models/card").mkdir()
    (tmp_path / "models/card/card_mine.sql").write_text("select 1")
    others = snapshot(tmp_path)
    scoresql.dbt(CARD, tmp_path, **REQUEST, target="bad")
    scoresql.dbt(CARD.replace(base_points=1), tmp_path, **REQUEST)
    after = snapshot(tmp_path)
    assert others.items() <= after.items()
    assert "models/card/card_performance.sql" not in after


@pytest.mark.parametrize("edit", [lambda text: text + "limit 5", lambda text: "select 1"])
def test_work_done_by_hand_is_never_lost_unasked(tmp_path, edit):
    scoresql.dbt(CARD, tmp_path, **REQUEST)
    model = tmp_path / "models/card/card_scores.sql"
    model.write_text(edit(generated := model.read_text()))
    before = snapshot(tmp_path)
    with pytest.raises(OutputError, match="card_scores.sql was written or edited by hand"):
        scoresql.dbt(CARD.replace(base_points=1), tmp_path, **REQUEST)
    assert snapshot(tmp_path) == before
    assert scoresql.dbt(CARD, tmp_path, **REQUEST, replace=True) == [model]
    assert model.read_text() == generated


def test_an_edited_model_that_is_no_longer_wanted_is_stale(tmp_path):
    scoresql.dbt(CARD, tmp_path, **REQUEST | {"target": "bad"})
    model = tmp_path / "models/card/card_performance.sql"
    model.write_text(model.read_text() + "-- mine")
    request = REQUEST | {"target": None}
    assert model in scoresql.dbt(CARD, tmp_path, **request, check=True)
    with pytest.raises(OutputError, match="edited by hand"):
        scoresql.dbt(CARD, tmp_path, **request)
    scoresql.dbt(CARD, tmp_path, **request, replace=True)
    assert not model.exists()


def test_check_fails_on_stale_files_and_writes_nothing(cli, tmp_path):
    CARD.save(card := tmp_path / "Auto Loans.json")
    command = [
        "dbt",
        card,
        "--dialect",
        "duckdb",
        "--source",
        "raw.loans",
        "--key",
        "id",
        "-o",
        tmp_path / "p",
    ]
    assert cli(*command, "--check")[0] == 1
    assert not (tmp_path / "p").exists()
    assert cli(*command)[0] == 0
    # As Git checks it out on Windows.
    macro = tmp_path / "p/macros/auto_loans/auto_loans_score.sql"
    macro.write_bytes(macro.read_bytes().replace(b"\n", b"\r\n"))
    assert cli(*command, "--check")[:2] == (0, "")
    CARD.replace(base_points=1).save(card)
    before = snapshot(tmp_path)
    code, out, _ = cli(*command, "--check")
    assert (code, str(macro) in out, snapshot(tmp_path)) == (1, True, before)


def test_the_projects_own_folders_are_used(tmp_path):
    (tmp_path / "dbt_project.yml").write_text("model-paths: [src/sql]\ntest-paths: [checks]")
    scoresql.dbt(CARD, tmp_path, **REQUEST)
    assert {path.name for path in tmp_path.iterdir()} == {"dbt_project.yml", "src", "checks", "macros"}
    with pytest.raises(OutputError, match="inside a dbt project"):
        scoresql.dbt(CARD, tmp_path / "src/sql/risk", **REQUEST)


@pytest.mark.parametrize("text", ["model-paths: [", "just words", "model-paths: \"{{ var('x') }}\""])
def test_a_project_file_that_cannot_be_followed(tmp_path, text):
    (tmp_path / "dbt_project.yml").write_text(text)
    with pytest.raises(OutputError, match="dbt_project.yml"):
        scoresql.dbt(CARD, tmp_path, **REQUEST)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"name": "../up"}, "cannot start a dbt model's name"),
        ({"source": "raw.loans"}, "Name the data once"),
        ({"ref": None, "source": "loans"}, "SOURCE.TABLE"),
        ({"ref": "card_scores"}, "a model to be written"),
        ({"key": []}, "identify a row"),
        ({"key": "score"}, "two columns named"),
        ({"materialized": "tabel"}, "Did you mean 'table'"),
        ({"dialect": "tsql"}, "no WITH inside a subquery"),
        ({"every": "week"}, "needs the column of dates"),
    ],
)
def test_bad_requests_write_nothing(tmp_path, change, message):
    with pytest.raises(OptionError, match=message):
        scoresql.dbt(CARD, tmp_path, **REQUEST | change)
    assert not snapshot(tmp_path)
