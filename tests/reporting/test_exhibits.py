import pytest

import scoresql
from scoresql.errors import DataError
from tests.monitoring.books import CARD, COMMANDS, tables
from tests.monitoring.test_label import OPENED
from tests.reporting.test_committee_charts import texts

ACCOUNTS, HISTORY, LOANS = tables().values()
RISK = {"score": "pd", "target": "bad", "higher_is_riskier": True}
COMMAND_LINES = [
    *(COMMANDS[name] for name in ("vintages", "roll_rates", "migration", "overrides", "evaluate")),
    "evaluate loans --score pd --target bad --higher-is-riskier --approval-rate 0.5",
]


@pytest.fixture(scope="module")
def report():
    pack = [
        scoresql.vintages(ACCOUNTS, HISTORY, OPENED, card=CARD, every="quarter"),
        scoresql.roll_rates(HISTORY, "id", states=[30, 90], months=2, every="year"),
        scoresql.migration(HISTORY, "id", "month", "2024-Q1", "2024-Q2", band="grade"),
        scoresql.overrides(CARD, LOANS, "decision", "bad", by="grade"),
        scoresql.evaluate(LOANS, by="grade", **RISK),
        scoresql.evaluate_cutoffs(LOANS, approval_rate=0.5, **RISK),
    ]
    return scoresql.report(CARD, LOANS, "bad", pack=pack)


def test_each_table_of_the_pack_is_shown(report):
    for name in ("vintages", "vintage_bands", "roll_rates", "migration", "evaluation", "evaluation_cutoffs"):
        assert report.chart(name).svg in report.html
    assert "All cohorts" in texts(report.chart("vintages")) and ">low side<" in report.html


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_the_commands_files_give_the_same_exhibits(report, cli, tmp_path, monkeypatch, suffix):
    monkeypatch.chdir(tmp_path)
    CARD.save("card.json")
    for name, table in tables().items():
        table.to_pandas().to_parquet(f"{name}.parquet")
    pack = []
    for n, line in enumerate(COMMAND_LINES):
        words = [f"{word}.parquet" if word in tables() else word for word in line.split()]
        if suffix == "csv":
            (tmp_path / f"{n}.csv").write_text(cli(*words, "--format", "csv")[1], encoding="utf-8")
        else:
            assert cli(*words, "-o", f"{n}.parquet")[0] == 0
        pack += ["--pack", f"{n}.{suffix}"]
    assert cli("report", "card.json", "loans.parquet", "--target", "bad", *pack, "-o", "r.html")[0] == 0
    html = (tmp_path / "r.html").read_text(encoding="utf-8")
    for name in ("vintage_bands", "roll_rates", "migration", "evaluation", "evaluation_cutoffs"):
        assert report.chart(name).svg in html, name
    assert html.split("Overrides of")[1].split("</table>")[0] in report.html


def test_another_table_is_refused():
    with pytest.raises(DataError, match="Table 1 of the pack is not a result of vintages"):
        scoresql.report(CARD, LOANS, "bad", pack=LOANS.to_pandas())
