"""Real dbt builds, whose tables are held against Python."""

import json

import pyarrow as pa
import pytest

import scoresql
from scoresql.card import Band, Policy, Reasons
from tests.cards import AWKWARD_TEXT, LOANS, card_of, categories, ranges
from tests.lending import deciding_card, lending
from tests.monitoring.reference import applications, with_baseline
from tests.test_parity import records

ODD, KEY = 'odd "{{ x }}"', "{# no. #}"
TEXTS = [*AWKWARD_TEXT, "{{{", "{%", "#}", "%}", "{% endmacro %}", "{{ ref('gone') }}"]
ROWS = applications(600)
ROWS = ROWS.append_column(ODD, [[TEXTS[n % len(TEXTS)] for n in range(600)]]).append_column(KEY, [[7] * 600])
CARD = with_baseline(
    LOANS.replace(
        features=[
            *LOANS.features,
            categories(
                ODD, {t: n for n, t in enumerate(TEXTS)}, baseline=20, description="{{ 1 / 0 }} {% if"
            ),
        ],
        policy=Policy(bands=[Band(name="{{ yes }}", lower=630, values={"limit": 500}), Band(name="it's no")]),
        reasons=Reasons(wording={"age": "{% endraw %}"}),
    ),
    ROWS,
)
ADAPTERS = ["duckdb", "postgres", "snowflake"]
RAW_LOANS = "{{ source('raw', 'raw_loans') }}"
OWN_MODEL = """
with young as (select * from {{ ref('loans_in') }} where age < 30)
select * from ({{ main_score('young', keep=['id', 'home']) }}) as scored
"""


def prepare(project, rows):
    with project.engine() as engine:
        engine.load(rows, "raw_loans")
    sources = [{"name": "raw", "schema": project.schema, "tables": [{"name": "raw_loans"}]}]
    project.write("models/sources.yml", {"version": 2, "sources": sources})


def assert_equal(rows, frame):
    expected = records(frame)
    assert len(rows) == len(expected) > 0
    for row, wanted in zip(rows, expected, strict=True):
        assert {name: row[name] for name in wanted} == pytest.approx(wanted, abs=1e-9)


def failed(statuses):
    return {name: status for name, status in statuses.items() if status not in ("success", "pass")}


def test_two_cards_build_and_equal_python(project):
    prepare(project, ROWS)
    project.write(
        "models/loans_in.sql",
        "{{ config(materialized='ephemeral') }} select * from {{ source('raw', 'raw_loans') }}",
    )
    project.write("models/own.sql", OWN_MODEL)
    common = {"project": project.folder, "dialect": ADAPTERS}
    grouped = {"by": "channel", "weight": "id"}
    scoresql.dbt(
        CARD, **common, name="main", ref="loans_in", key=["id", KEY], points=True, target="bad", **grouped
    )
    scoresql.dbt(
        LOANS, **common, name="plain", source="raw.raw_loans", key="id", reasons=0, materialized="view"
    )
    statuses, log = project.dbt("build", "--vars", "{main_max_unseen: 1, plain_max_unseen: 1}")
    assert not failed(statuses), log
    assert {"main_equals_python", "main_psi_alarm", "plain_unique_keys", "plain_unseen_cap"} <= set(statuses)

    scores = project.query("SELECT * FROM main_scores ORDER BY id")
    assert_equal(scores, scoresql.score(CARD, ROWS, ["id", KEY], points=True, reasons=4))
    assert {row["card_fingerprint"] for row in scores} == {CARD.fingerprint}
    assert_equal(project.query("SELECT * FROM plain_scores ORDER BY id"), scoresql.score(LOANS, ROWS, ["id"]))
    young = ROWS.filter(pa.compute.field("age") < 30)
    assert_equal(project.query("SELECT * FROM own ORDER BY id"), scoresql.score(CARD, young, ["id", "home"]))
    assert_equal(project.query("SELECT * FROM main_stability"), scoresql.monitor(CARD, ROWS, **grouped))
    assert_equal(
        project.query("SELECT * FROM main_performance"), scoresql.performance(CARD, ROWS, "bad", **grouped)
    )
    printed = project.query("SELECT * FROM main_points ORDER BY line_number")
    assert [(row["bin"], row["points"]) for row in printed] == [
        ("base points", 600),
        *((feature.label(bin), bin.points) for feature in CARD.features for bin in feature.live_bins),
    ]
    nodes = json.loads((project.folder / "target/manifest.json").read_text())["nodes"]
    for model, row in {"main_scores": scores[0], "main_points": printed[0]}.items():
        assert list(nodes[f"model.risk.{model}"]["columns"]) == list(row)
    described = nodes["model.risk.main_scores"]["columns"][f"{ODD}_points"]["description"]
    assert described.endswith("{{ 1 / 0 }} {% if")


def test_each_test_fails_when_it_should(project):
    drifted = ROWS.set_column(ROWS.column_names.index("home"), "home", [["boat"] * 600])
    prepare(project, pa.concat_tables([drifted, drifted[:1]]))
    scoresql.dbt(
        CARD,
        project.folder,
        ADAPTERS,
        source="raw.raw_loans",
        key="id",
        period="applied",
        every="year",
        target="home",
        bad_value="castle",
    )
    macro = project.folder / "macros/card/card_score.sql"
    macro.write_text(macro.read_text().replace("< 35", "<= 35"))
    statuses, log = project.dbt("build")
    tests = ["equals_python", "unique_keys", "unseen_cap", "psi_alarm", "both_outcomes"]
    assert failed(statuses) == {f"card_{test}": "fail" for test in tests}, log


def test_the_alarm_looks_at_the_last_full_period(project):
    drifted = ROWS.set_column(ROWS.column_names.index("home"), "home", [["boat"] * 600])
    # The periods of the usual rows, of the drifted ones and of one stray row, and whether the alarm sounds.
    cases = {
        "label": (["2026-9", "2026-12", "2027-1"], "fail"),
        "digits": (["9", "10", "11"], "fail"),
        "number": ([9, 10, 11], "fail"),
        "past_label": (["2026-12", "2026-9", "2027-1"], "pass"),
        "past_number": ([10, 9, 11], "pass"),
        "unordered": (["Sep-2026", "Dec-2026", "Jan-2027"], "error"),
    }
    rows = pa.concat_tables([ROWS, drifted, ROWS[:1]])
    for name, ((usual, moved, stray), _) in cases.items():
        rows = rows.append_column(name, [[usual] * 600 + [moved] * 600 + [stray]])
        request = {"source": "raw.raw_loans", "key": "id", "period": name, "every": "value"}
        scoresql.dbt(CARD, project.folder, ["duckdb", "postgres"], name=name, **request)
    prepare(project, rows)
    statuses, log = project.dbt("build", "--select", *(f"{name}_stability" for name in cases))
    found = {name: statuses[f"{name}_psi_alarm"] for name in cases}
    assert found == {name: status for name, (_, status) in cases.items()}, log


def test_monitoring_is_weighted_as_in_training_if_the_data_has_the_weight(project):
    rows = applications(2000).select(["id", "age", "ratio", "home", "bad"])
    rows = rows.append_column("w", [[1 + 9 * (n % 3 == 0) for n in range(2000)]])
    card = scoresql.train(rows, "bad", exclude=["id"], spec={"weight": "w"})
    prepare(project, rows)
    project.write("models/bare.sql", "select id, age, ratio, home, bad from {{ source('raw', 'raw_loans') }}")
    cases = {"auto": ({"source": "raw.raw_loans"}, "w"), "lacking": ({"ref": "bare"}, "")}
    cases["off"] = ({"source": "raw.raw_loans", "weight": ""}, "")
    for name, (request, _) in cases.items():
        scoresql.dbt(card, project.folder, ADAPTERS, name=name, key="id", target="bad", **request)
    statuses, log = project.dbt("run")
    assert not failed(statuses), log
    for name, (_, weight) in cases.items():
        expected = scoresql.performance(card, rows, "bad", weight=weight)
        assert_equal(project.query(f"SELECT * FROM {name}_performance"), expected[["row_count", "auc"]])


def test_a_32_bit_float_is_read_exactly_or_named(project):
    prepare(project, pa.table({"id": [1], "x": pa.array([0.7], pa.float32())}))
    select = "{{ config(materialized='ephemeral') }} select id, X as x from " + RAW_LOANS
    project.write("models/hidden.sql", select.replace("X", "x"))
    project.write("models/mended.sql", select.replace("X", "cast(cast(x as text) as float8)"))
    cut, exact = (card_of(ranges("x", [at], [1, 2])) for at in (0.7, 0.5))
    ruled = scoresql.set_policy(exact, {"rules": [{"name": "high", "when": "x >= 0.7", "decision": "refer"}]})
    cases = {
        "plain": (cut, {"source": "raw.raw_loans"}),
        "growing": (cut, {"source": "raw.raw_loans", "materialized": "incremental"}),
        "exact": (exact, {"ref": "hidden"}),
        "unseen": (cut, {"ref": "hidden"}),
        "ruled": (ruled, {"ref": "hidden"}),
        "cast": (ruled, {"ref": "mended"}),
    }
    for name, (card, request) in cases.items():
        scoresql.dbt(card, project.folder, ADAPTERS, name=name, key="id", reasons=0, **request)
    statuses, log = project.dbt("build", "--exclude", "*_equals_python", "*_points", "*_keys", "*_cap")
    assert failed(statuses) == {"unseen_float32_inputs": "fail", "ruled_float32_inputs": "fail"}, log
    for name in ("plain", "growing", "exact", "cast"):
        assert project.query(f"SELECT score FROM {name}_scores") == [{"score": 2}]


def test_a_deciding_card_builds_and_equals_python(project):
    card, rows = deciding_card(), lending()
    stored = {"income": pa.decimal128(12, 2), "utilisation": pa.float32()}
    rows = rows.cast(pa.schema((field.name, stored.get(field.name, field.type)) for field in rows.schema))
    prepare(project, rows)
    project.write("models/unmarked.sql", f"select {', '.join(['id', 'bad', *card.needs])} from {RAW_LOANS}")
    request = {"source": "raw.raw_loans", "key": "id", "target": "bad", "points": True}
    outputs = {"reasons_for": ["decline"], "materialized": "incremental"}
    scoresql.dbt(card, project.folder, ADAPTERS, name="whole", **request, **outputs)
    scoresql.dbt(card, project.folder, ADAPTERS, name="bare", ref="unmarked", key="id", target="bad")
    scoresql.dbt(card, project.folder, ADAPTERS, name="terms", ref="unmarked", key="id", by="term_months")
    chosen = ["whole", "+bare_performance", "terms_stability", "--indirect-selection", "buildable"]
    statuses, log = project.dbt("build", "--select", *chosen)
    assert {"whole_equals_python", "terms_psi_alarm"} <= set(statuses)
    assert not failed(statuses), log

    scores = project.query("SELECT * FROM whole_scores ORDER BY id")
    assert_equal(scores, scoresql.score(card, rows, ["id"], True, 4, reasons_for=["decline"]))
    assert_equal(project.query("SELECT * FROM whole_stability"), scoresql.monitor(card, rows))
    # One more row makes it later data, to which the development window does not apply.
    later = pa.concat_tables(
        [rows, rows[:1].set_column(0, "id", [[0]]).set_column(1, "bad", pa.nulls(1, "int64"))]
    )
    for name, data in {"whole": later, "bare": later.drop_columns("staff")}.items():
        expected = scoresql.performance(card, data, "bad").drop(columns="no_outcome")
        assert_equal(project.query(f"SELECT * FROM {name}_performance"), expected)
    printed = project.query("SELECT * FROM whole_points ORDER BY line_number")
    bases = {row["segment"]: row["points"] for row in printed if row["kind"] == "base"}
    assert bases == {segment.name: segment.base_points for segment in card.segments}
    nodes = json.loads((project.folder / "target/manifest.json").read_text())["nodes"]
    for model, row in {"whole_scores": scores[0], "whole_points": printed[0]}.items():
        assert list(nodes[f"model.risk.{model}"]["columns"]) == list(row)
    if project.url:
        compiled = nodes["model.risk.whole_changes"]["compiled_code"]
        assert 'src."enquiries_6m" AS' in compiled

    # Only a rule reads this column.
    with project.engine() as engine:
        engine.execute("UPDATE raw_loans SET fraud = TRUE WHERE id = 1")
    project.dbt("run", "--select", "+whole_scores")
    changed = project.query("SELECT id, decision, rule FROM whole_history WHERE run_number = 2")
    assert changed == [{"id": 1, "decision": "decline", "rule": "fraud"}]


def test_a_large_card_is_built_without_jit(project):
    card = card_of(*(ranges(f"x{n}", [1], [0, 1]) for n in range(51)))
    prepare(project, pa.table({"id": [1], **dict.fromkeys(card.feature_names, [2])}))
    jit = "current_setting('jit')" if project.url else "'off'"
    project.write(
        "models/seen.sql", f"{{{{ config(materialized='view') }}}} select *, {jit} as jit from {RAW_LOANS}"
    )
    scoresql.dbt(card, project.folder, ADAPTERS, ref="seen", key="id", keep=["jit"])
    _, log = project.dbt("run", "--select", "+card_scores")
    assert project.query("SELECT score, jit FROM card_scores") == [{"score": 51, "jit": "off"}], log


def test_a_project_still_parses_on_an_adapter_that_was_not_asked_for(project):
    prepare(project, ROWS)
    project.write("models/own.sql", "select 1 as one")
    request = {"source": "raw.raw_loans", "key": "id", "period": "applied", "every": "value", "target": "bad"}
    scoresql.dbt(CARD, project.folder, "snowflake", materialized="incremental", **request)
    statuses, log = project.dbt("run", "--select", "own", "card_points")
    assert statuses == {"own": "success", "card_points": "error"}, log
    assert "adding --dialect" in log
