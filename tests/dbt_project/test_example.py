"""The worked example in models/."""

import re
import shutil

import scoresql
from tests.conftest import ROOT
from tests.dbt_project.conftest import Project
from tests.dbt_project.test_build import assert_equal, failed
from tests.dialects.engines import require

EXAMPLE = ROOT / "models"


def test_the_generated_files_are_fresh(cli, monkeypatch):
    command = re.search(r"^scoresql (dbt .*)", (EXAMPLE / "README.md").read_text(), re.MULTILINE)
    monkeypatch.chdir(EXAMPLE)
    assert cli(*command[1].split(), "--check")[:2] == (0, ""), f"In models/, run: {command[0]}"


def test_it_builds_and_equals_python(tmp_path):
    require("dbt")
    project = Project(tmp_path)
    shutil.copytree(
        EXAMPLE, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.duckdb", "target")
    )
    statuses, log = project.dbt("build", "--select", "+card")
    assert (len(statuses), failed(statuses)) == (11, {}), log
    (tmp_path / "example.duckdb").rename(tmp_path / "risk.duckdb")
    expected = scoresql.score(
        scoresql.load(EXAMPLE / "card.json"), EXAMPLE / "seeds/applications.csv", reasons=4
    )
    assert_equal(project.query("SELECT * FROM card_scores ORDER BY id"), expected)
