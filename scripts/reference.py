"""Write the reference pages that derive from the code: python scripts/reference.py"""

import inspect
import json
import textwrap
from pathlib import Path

import typer.main

import scoresql
from scoresql.card import Card
from scoresql.card.layout import FORMAT, VERSION
from scoresql.cli import app

DOCS = Path(__file__).resolve().parent.parent / "docs"
_INTRODUCTION = """\
# Commands

Results go to standard output, as CSV when piped. Messages and progress go to standard error.
The exit code is 0 for success, 1 for a check that failed and 2 for bad input or a failed write.
A card, spec, export or report replaces only a file of its own kind, even with `--replace`.

DATA is {data}

These options mean the same wherever they appear:
"""
_SHARED = ["--db", "--replace", "--encoding", "--sheet", "--delimiter", "--header", "--columns"]
_SHARED += ["--decimal", "--percent", "--dates", "--bad-value", "--good-value", "--weight"]


def _options_table(options):
    rows = []
    for option in options:
        value = "" if option.is_flag else f" {option.metavar or 'VALUE'}"
        row = [
            f"`{', '.join(option.opts + option.secondary_opts)}{value}`",
            ("Required. " if option.required else "") + (option.help or ""),
        ]
        rows.append("| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |")
    return "\n".join(["| Option | Meaning |", "|---|---|", *rows])


def cli_page():
    commands = typer.main.get_command(app).commands
    options = {
        name: [p for p in command.params if p.param_type_name == "option"]
        for name, command in commands.items()
    }
    everyone = [option for each in options.values() for option in each]
    shared = {flag: next(option for option in everyone if flag in option.opts) for flag in _SHARED}
    data = next(each.help for each in commands["score"].params if each.name == "data")
    parts = [_INTRODUCTION.format(data=data[0].lower() + data[1:]) + "\n" + _options_table(shared.values())]
    for name, command in commands.items():
        arguments = [p.metavar or p.name.upper() for p in command.params if p.param_type_name == "argument"]
        text, _, example = command.help.partition("Example: ")
        parts += [f"## {' '.join([name, *arguments])}", " ".join(text.split())]
        parts += [f"```text\n{example.strip()}\n```"] * bool(example)
        common = [o for o in options[name] if o.opts[0] in shared and o.help == shared[o.opts[0]].help]
        own = [option for option in options[name] if option not in common]
        parts += [_options_table(own)] * bool(own)
        parts += [f"Also {', '.join(f'`{option.opts[0]}`' for option in common)}."] * bool(common)
    return "\n\n".join(parts) + "\n"


def _signature(name):
    signature = inspect.signature(getattr(scoresql, name))
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    line = name + str(inspect.Signature(bare)).replace("'", '"')
    return textwrap.fill(line, 110, subsequent_indent=" " * (len(name) + 1))


def python_page():
    """The page's own introduction, then an entry for each public name."""
    introduction, heading, _ = (DOCS / "python.md").read_text("utf-8").partition("## Reference")
    parts = [introduction + heading]
    for name in scoresql.__all__:
        if name not in ("Card", "ScoresqlError"):
            parts += [
                f"### {name}",
                f"```text\n{_signature(name)}\n```",
                inspect.getdoc(getattr(scoresql, name)),
            ]
    return "\n\n".join(parts) + "\n"


def card_schema():
    schema = Card.model_json_schema()
    versions = {"enum": list(range(1, VERSION + 1))}
    head = {"format": {"const": FORMAT}, "version": versions, "fingerprint": {"type": "string"}}
    schema |= {"properties": head | schema["properties"], "required": [*head, *schema["required"]]}
    return json.dumps({"$schema": "https://json-schema.org/draft/2020-12/schema"} | schema, indent=1) + "\n"


PAGES = {"cli.md": cli_page, "python.md": python_page, "card.schema.json": card_schema}

if __name__ == "__main__":
    for name, page in PAGES.items():
        (DOCS / name).write_text(page(), encoding="utf-8")
