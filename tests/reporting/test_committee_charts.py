import xml.etree.ElementTree as ET

import pytest

import scoresql
from scoresql.reporting import committee
from tests.monitoring.books import CARD, tables
from tests.monitoring.test_committee import curves
from tests.monitoring.test_label import OPENED

ACCOUNTS, HISTORY, LOANS = tables().values()


def texts(chart):
    return {"".join(each.itertext()).strip() for each in ET.fromstring(chart.svg).findall(".//{*}text")}


def test_vintages():
    table = scoresql.vintages(ACCOUNTS, HISTORY, OPENED, card=CARD, every="quarter")
    assert {"2024-Q1", "All cohorts"} <= texts(committee.cohorts(table))
    assert {"A", "B's {{", "C"} <= texts(committee.bands(table))
    first = (
        table[table["cohort"] == table["cohort"].min()].groupby("months_on_book")[["bads", "accounts"]].sum()
    )
    drawn = committee.cohorts(table).figure.axes[0].lines[0].get_ydata()
    assert list(drawn[: len(first)]) == pytest.approx(list(first["bads"] / first["accounts"]))
    assert "Flat from month 12" in texts(committee.cohorts(curves([0, 0, 0, *[0.01] * 10, *[0] * 9], 2_000)))


def test_transitions_take_all_periods_together():
    whole, monthly = (scoresql.roll_rates(HISTORY, "id", every=every) for every in (None, "month"))
    assert texts(committee.transitions(monthly)) == texts(committee.transitions(whole))
    assert {"current", "(no record)", *whole["share"].map("{:.1%}".format)} <= texts(
        committee.transitions(whole)
    )


@pytest.mark.parametrize("target", [None, "bad"])
def test_overrides(target):
    found = texts(committee.overrides(scoresql.overrides(CARD, LOANS, "decision", target)))
    assert "Card decline, actual approve (low side)" in found and ("Bad rate" in found) == bool(target)


def test_a_score_column():
    pd = {"score": "pd", "target": "bad", "higher_is_riskier": True}
    assert "2024-01" in texts(committee.separation(scoresql.evaluate(LOANS, period="opened", **pd)))
    assert "All rows" in texts(committee.separation(scoresql.evaluate(LOANS, **pd)))
    table = scoresql.evaluate_cutoffs(LOANS, approval_rate=0.5, **pd)
    assert f"Cut-off {table['cutoff'][table['chosen']].item():.4g}" in texts(committee.cutoffs(table))
