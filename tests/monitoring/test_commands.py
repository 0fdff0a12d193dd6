import io
import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import scoresql
from scoresql.monitoring.summary import latest
from tests.cards import LOANS, card_of, categories
from tests.monitoring.reference import applications, with_baseline
from tests.monitoring.test_label import ACCOUNTS, HISTORY

CARD = with_baseline(LOANS, applications(3000))


def of_month(table, month):
    return table.filter([day.month == month for day in table["applied"].to_pylist()])


# The applicants are older in February only.
LATER = pa.concat_tables(of_month(applications(4000, 1, 15 * (month == 2)), month) for month in (1, 2, 3))


@pytest.fixture
def monitor(cli, tmp_path):
    def run(*args, table=LATER, card=CARD):
        card.save(tmp_path / "card.json")
        pq.write_table(table, tmp_path / "later.parquet")
        return cli("monitor", tmp_path / "card.json", tmp_path / "later.parquet", *args)

    return run


def test_the_table_puts_the_worst_first_and_says_what_moved(monitor):
    code, out, _ = monitor("--period", "applied", "--target", "bad", "--format", "table")
    words = out.splitlines()[3].split()
    assert (code, words[:2], words[4:8]) == (0, ["age", "shifted"], ["2026-02", "1/3", "[35,", "inf)"])
    assert "age +" in out and "Performance:" in out


def test_csv_and_json_hold_everything_in_one_table(monitor):
    table = pd.read_csv(io.StringIO(monitor("--period", "applied", "--target", "bad")[1]))
    assert list(table["psi"]) == pytest.approx(list(scoresql.monitor(CARD, LATER, "applied")["psi"]))
    expected = scoresql.performance(CARD, LATER, "bad", "applied")["auc"]
    assert list(table.query("feature == '(score)'")["auc"]) == pytest.approx(list(expected))
    rows = json.loads(monitor("--period", "applied", "--bins", "--format", "json")[1])
    assert (rows[0]["period"], rows[0]["feature"]) == ("2026-01-01", "(score)") and "actual_share" in rows[0]


def test_only_a_check_that_was_asked_for_fails(monitor):
    assert monitor("--period", "applied")[0] == 0
    code, _, err = monitor("--period", "applied", "--fail-if-shifted")
    assert code == 1 and "shifted: 'age'" in err
    assert monitor("--period", "applied", "--fail-if-shifted", "--bins")[0] == 1
    assert monitor("--period", "applied", "--fail-if-shifted", "--latest")[0] == 0


@pytest.mark.parametrize("format", ["csv", "table"])
def test_an_empty_table_does_not_pass_the_check(monitor, format):
    options = ["--period", "applied", "--latest", "--target", "bad", "--format", format]
    code, _, err = monitor(*options, "--fail-if-shifted", table=LATER.slice(0, 0))
    assert code == 1 and "nothing was monitored" in err


@pytest.mark.parametrize("view", [[], ["--bins"], ["--target", "bad"], ["--target", "bad", "--bands"]])
def test_rows_with_no_period_or_segment_are_shown(monitor, view):
    table = LATER.slice(0, 2).set_column(1, "applied", [[None, LATER["applied"][0].as_py()]])
    table = table.set_column(2, "channel", [[7, None]]).set_column(6, "bad", [[0, 1]])
    options = ["--period", "applied", "--every", "quarter", "--by", "channel", "--format", "table"]
    code, out, _ = monitor(*options, *view, table=table)
    assert code == 0 and "(none)   7 " in out and "2026-Q1  (none)" in out


def test_a_feature_that_forms_the_segments_raises_no_alarm(monitor):
    card = with_baseline(card_of(LOANS.features[0], categories("channel", {"web": 0, "branch": 0})), LATER)
    code, out, _ = monitor("--by", "channel", "--fail-if-shifted", card=card)
    assert code == 0 and out.count("shifted") == 2


def test_stored_scores(monitor):
    scores = scoresql.score(CARD, LATER)["score"].to_numpy()
    code, _, err = monitor("--stored", "s", table=LATER.append_column("s", [scores]), card=LOANS)
    assert code == 0 and f"All {len(LATER):,} stored scores" in err
    code, out, err = monitor("--stored", "s", table=LATER.append_column("s", [scores + 1]))
    assert code == 1 and "are not what this card gives" in err and "mismatches" in out


def test_printing_the_sql(cli, tmp_path):
    CARD.save(path := tmp_path / "card.json")
    out = cli("monitor", path, "risk.loans", "--dialect", "snowflake", "--period", "applied")[1]
    assert out == scoresql.monitor_sql(CARD, "snowflake", "risk.loans", "applied") + "\n"
    out = cli("monitor", path, "loans", "--dialect", "postgres", "--target", "bad")[1]
    assert out == scoresql.performance_sql(CARD, "postgres", "loans", "bad") + "\n"
    out = cli("label", "a", "h", "--key", "id", "--date", "d", "--window", 6, "--dialect", "postgres")[1]
    assert (
        out
        == scoresql.label_sql("postgres", "a", "h", scoresql.LabelRules(key="id", date="d", window=6)) + "\n"
    )


@pytest.mark.parametrize(
    "args", [["--bands"], ["--latest"], ["--key", "id"], ["--dialect", "duckdb", "--fail-if-shifted"]]
)
def test_options_that_would_be_ignored_are_refused(monitor, args):
    code, out, err = monitor(*args)
    assert (code, out) == (2, "") and args[0] in err


def test_label(cli, tmp_path):
    for name, table in {"a": ACCOUNTS, "h": HISTORY}.items():
        table.to_pandas().to_csv(tmp_path / f"{name}.csv", index=False)
    code, out, err = cli("label", tmp_path / "a.csv", tmp_path / "h.csv", "--key", "id", "--date", "opened")
    assert code == 0 and "2 good and 2 bad" in err
    assert pd.read_csv(io.StringIO(out))[["id", "bad"]].to_numpy().tolist() == [
        [1, 1],
        [2, 0],
        [4, 0],
        [9, 1],
    ]


def test_latest_goes_back_only_until_it_has_enough_rows():
    months = pd.to_datetime(["2026-01-01", "2026-02-01", "2026-03-01", "2026-04-01"])
    frame = pd.DataFrame({"period": months, "row_count": [500, 60, 60, 60], "status": "stable"})
    assert latest(frame)["period"].tolist() == list(months[2:])
    assert latest(frame.drop(columns="status"))["period"].tolist() == list(months[3:])


def test_a_schedulers_checks_from_python():
    failed = scoresql.run_checks(CARD, LATER, "applied", target="bad")
    assert not failed and failed.problems[0].startswith("shifted: 'age'")
    pd.testing.assert_frame_equal(failed.stability, scoresql.monitor(CARD, LATER, "applied"))
    pd.testing.assert_frame_equal(failed.performance, scoresql.performance(CARD, LATER, "bad", "applied"))
    assert scoresql.run_checks(CARD, LATER, "applied", latest=True).ok
    wrong = LATER.append_column("s", [[0] * len(LATER)])
    checks = scoresql.run_checks(CARD, wrong, "applied", latest=True, stored="s")
    assert len(checks.stored) == 1 and "stored scores are not" in checks.problems[0]
    assert {"psi", "mismatches"} <= set(checks.table())


def test_rows_that_were_never_scored_fail_the_check(monitor, tmp_path):
    table = LATER.append_column("key", [list(range(len(LATER)))])
    scoresql.write_scores(CARD, table.slice(5), output=tmp_path / "scores.parquet", keep=["key"])
    options = ["--stored", "score", "--stored-in", tmp_path / "scores.parquet", "--key", "key"]
    code, _, err = monitor(*options, table=table)
    assert code == 1 and "5 rows have no stored score" in err
    assert monitor(*options, "--allow-not-stored", table=table)[0] == 0
