"""The demo's steps. Each is what the command in its heading does."""

import time
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow.csv
import pyarrow.parquet as pq

import scoresql
from scoresql.card import Card
from scoresql.demo.book import DRIFTED, SPECIAL_CODES, loan_book
from scoresql.errors import OutputError
from scoresql.monitoring.groups import period_labels
from scoresql.support.atomic import write_text, writing
from scoresql.support.progress import step

_DEVELOPMENT_ROWS = 60_000
_MARK = "SYNTHETIC.txt"
_MARK_TEXT = "`scoresql demo` wrote this folder. All its data is synthetic: no row describes a real person.\n"
_SPEC = """\
[derived]
loan_to_income = "amount / income"
balance_to_income = "revolving_balance / income"

[[segments]]
name = "thin file"
when = "file_age_months < 72"

[[segments]]
name = "thick file"
""" + "".join(f"\n[features.{name}]\nspecial = {codes}\n" for name, codes in SPECIAL_CODES.items())
_POLICY = """\
[[rules]]
name = "arrears"
when = "late_payments >= 4"
decision = "decline"
reason = { code = "K01", text = "Four or more payments were late" }

[[bands]]
name = "A"
from = 570
decision = "approve"

[[bands]]
name = "B"
from = 540
decision = "refer"

[[bands]]
name = "C"
decision = "decline"

[outputs]
credit_limit = "CASE WHEN decision = 'approve' THEN LEAST(COALESCE(income * 0.25, 2000), 10000) END"

[reasons.features.utilisation]
text = "Cards are used close to their limits"

[reasons.features.income]
text = "Income is low"
bins.missing = { code = "no income", text = "Income was not stated" }
"""


@dataclass(frozen=True)
class Heading:
    title: str
    command: str = ""


def tour(folder: Path, rows: int, replace: bool) -> Iterator[Any]:
    """Do the work, yielding what to show: headings, text, tables, the card and the outcome of `verify`."""
    _prepare(folder, replace)
    yield Heading("1. A synthetic loan book")
    development, applications = folder / "loans_2025.csv", folder / "applications_2026.parquet"
    step("Making synthetic data")
    with writing(development, True) as draft:
        pyarrow.csv.write_csv(loan_book(_DEVELOPMENT_ROWS), draft)
    with writing(applications, True) as draft:
        pq.write_table(loan_book(rows, 2026, seed=1, drift=True), draft, row_group_size=122_880)
    yield (
        f"{_DEVELOPMENT_ROWS:,} loans of 2025 to train on, and {rows:,} applications of 2026 to score.\n"
        f"No row is a real person. A drift in {' and '.join(DRIFTED)} is planted from October 2026."
    )
    card = yield from _train(folder, development)
    yield from _score(folder, card, applications)
    yield from _monitor(card, applications)
    yield from _report(folder, card, applications)
    yield from _dbt(folder, card)
    yield f"\nThe files are in {folder}. The commands above run from there."


def _prepare(folder: Path, replace: bool) -> None:
    try:
        if folder.exists() and any(folder.iterdir()) and not replace:
            raise OutputError(
                f"{folder} is not empty. Name a new folder, or pass --replace to write over the demo's files."
            )
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OutputError(f"Cannot make the folder {folder}: {error.strerror}. Name another.") from error
    write_text(folder / _MARK, _MARK_TEXT, True)


def _train(folder: Path, development: Path) -> Generator[Any, None, Card]:
    yield Heading(
        "2. Train a card", f"scoresql train {development.name} --target bad --spec spec.toml -o trained.json"
    )
    write_text(folder / "spec.toml", _SPEC, True)
    card: Card = scoresql.train(development, "bad", spec=folder / "spec.toml")
    card.save(folder / "trained.json")
    yield Heading(
        "3. Add a rule, bands, a credit limit and reasons",
        "scoresql policy trained.json policy.toml -o card.json",
    )
    write_text(folder / "policy.toml", _POLICY, True)
    card = scoresql.set_policy(card, folder / "policy.toml")
    card.save(folder / "card.json")
    yield card
    return card


def _score(folder: Path, card: Card, applications: Path) -> Iterator[Any]:
    yield Heading(
        "4. Compile it", "scoresql sql card.json --dialect postgres --source risk.applications --keep id"
    )
    for dialect in ("duckdb", "postgres", "snowflake"):
        write_text(
            folder / f"score.{dialect}.sql",
            scoresql.to_sql(card, dialect, "risk.applications", ["id"]) + "\n",
            True,
        )
    yield "Wrote score.duckdb.sql, score.postgres.sql and score.snowflake.sql."

    yield Heading(
        "5. Score in DuckDB",
        f"scoresql score card.json {applications.name} --keep id --reasons 2 -o scores.parquet",
    )
    start, scores = time.perf_counter(), folder / "scores.parquet"
    written = scoresql.write_scores(card, applications, ["id"], reasons=2, output=scores, replace=True)
    yield f"Scored {written.rows:,} rows in {time.perf_counter() - start:.1f} s. The first few:"
    yield next(pq.ParquetFile(scores).iter_batches(8)).to_pandas().filter(regex="^(?!.*_text$)")

    yield Heading("6. Prove that SQL equals Python", f"scoresql verify card.json {applications.name}")
    yield scoresql.verify(card, applications)


def _monitor(card: Card, applications: Path) -> Iterator[Any]:
    yield Heading("7. Look for drift", f"scoresql monitor card.json {applications.name} --period applied_on")
    stability = scoresql.monitor(card, applications, period="applied_on")
    moved = stability[stability["status"].isin(["watch", "shifted"])]
    yield f"Of {len(stability)} monthly checks of the score and each feature, these are not stable:"
    yield moved.assign(period=period_labels(moved))[["period", "feature", "psi", "status", "points_shift"]]


def _report(folder: Path, card: Card, applications: Path) -> Iterator[Any]:
    command = f"scoresql report card.json {applications.name} --period applied_on -o report.html"
    yield Heading("8. Write a validation report", command)
    report = scoresql.report(card, applications, period="applied_on")
    report.save(folder / "report.html")
    yield "\n".join(
        ["Open report.html in a browser. Its findings:", *(f"- {each}" for each in report.findings)]
    )


def _dbt(folder: Path, card: Card) -> Iterator[Any]:
    command = "scoresql dbt card.json --dialect duckdb --dialect snowflake --ref applications --key id -o dbt"
    yield Heading("9. Write dbt models", command)
    files = scoresql.dbt(
        card, folder / "dbt", ["duckdb", "snowflake"], ref="applications", key="id", replace=True
    )
    yield f"Wrote {len(files)} files under dbt, to drop into a project."
