"""The manual's examples run, its links lead somewhere, and its generated pages are fresh."""

import json
import re
import shlex
import shutil
from pathlib import Path

import jsonschema
import pyarrow.parquet as pq
import pytest
import typer.main

import scoresql
from scoresql.cli import app
from scripts import reference

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def commands(text):
    return [shlex.split(line, comments=True) for line in text.replace("\\\n", " ").splitlines()]


def follow(page, cli, postgres=None, url=None):
    """Do as the page says, in the current folder. Returns the number of steps taken."""
    steps = 0
    for language, text in blocks(page):
        if language == "toml":
            Path(text.splitlines()[0].removeprefix("# ")).write_text(text)
        elif language == "python":
            exec(text, {})
        for words in commands(text) if language == "sh" else ():
            if words[0] == "cp":
                for name in words[1:-1]:
                    shutil.copy(name, words[-1])
                if postgres:
                    rows = pq.read_table("applications_2026.parquet")
                    postgres.load(
                        rows.set_column(1, "applied_on", rows["applied_on"].cast("string")), "applications"
                    )
                    postgres.execute(
                        "ALTER TABLE applications ALTER applied_on TYPE date USING applied_on::date"
                    )
                    postgres.execute("DROP TABLE IF EXISTS scores")
            elif words[0] == "scoresql" and (url or "$DB" not in words):
                words, target = (words[:-2], words[-1]) if words[-2] == ">" else (words, None)
                code, out, err = cli(*(url if word == "$DB" else word for word in words[1:]))
                assert code == 0, (words, err)
                if target:
                    Path(target).write_text(out)
                steps += 1
    return steps


def test_the_tutorial_and_the_decisions_page(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert follow(ROOT / "docs/tutorial.md", cli) >= 6
    assert follow(ROOT / "docs/decisions.md", cli) >= 9


def test_the_tutorial_and_the_readme_on_postgres(cli, tmp_path, monkeypatch, postgres, postgres_url):
    monkeypatch.chdir(tmp_path)
    assert follow(ROOT / "docs/tutorial.md", cli, postgres, postgres_url) >= 10
    Path("card.json").unlink()
    postgres.execute("DROP TABLE scores")
    assert follow(ROOT / "README.md", cli, postgres, postgres_url) >= 3


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_options_and_functions_exist(page):
    known = typer.main.get_command(app).commands
    for language, text in blocks(page):
        for line in re.findall(r"^(?:\$ )?scoresql (.*)", text.replace("\\\n", " "), re.MULTILINE):
            name, *words = shlex.split(line.partition(" | ")[0], comments=True)
            options = {flag for parameter in known[name].params for flag in parameter.opts}
            assert {word for word in words if word.startswith("--")} <= options, line
        for name in re.findall(r"\bscoresql\.(\w+)\(", text) if language == "python" else ():
            assert name in scoresql.__all__


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings], anchor


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\(docs/([\w-]+\.md)", PAGES[0].read_text("utf-8")))
    assert listed == {page.name for page in PAGES[1:]}


@pytest.mark.parametrize("name", ["cli.md", "python.md"])
def test_the_references_are_fresh(name):
    assert (ROOT / "docs" / name).read_text("utf-8") == reference.PAGES[name](), (
        "Run python scripts/reference.py"
    )


def test_the_schema_has_every_field_and_takes_a_real_card():
    saved, fresh = (
        json.loads((ROOT / "docs/card.schema.json").read_text()),
        json.loads(reference.card_schema()),
    )

    def fields(schema):
        return {
            name: list(part["properties"])
            for name, part in (schema["$defs"] | {"": schema}).items()
            if "properties" in part
        }

    assert fields(saved) == fields(fresh), "Run python scripts/reference.py"
    jsonschema.validate(json.loads((ROOT / "tests/released/version_1/card.json").read_text("utf-8")), saved)
