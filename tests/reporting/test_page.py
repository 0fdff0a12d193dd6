import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

import scoresql
from scoresql.card import Band, Policy, Reasons
from scoresql.errors import OptionError
from scoresql.reporting.drawing import clipped
from tests.cards import card_of, categories


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(html)
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, text):
        self.text += text + " "


@pytest.fixture(scope="module")
def trained(loans):
    card = scoresql.train(loans, "bad", exclude=["month", "weight"], spec={"holdout": {"share": 0.3}})
    return card.replace(policy=Policy(bands=[Band(name="approve", lower=540), Band(name="decline")]))


@pytest.fixture(scope="module")
def report(trained, loans):
    # One applicant has a month and a category that no other has.
    rows = loans.copy()
    rows.loc[0, ["month", "home"]] = [199901, "houseboat"]
    return scoresql.report(trained, rows, period="month", age="age")


def test_it_has_the_cards_record_and_this_datas_figures(report, trained, loans):
    text, holdout = Page(report.html).text, trained.training.holdout
    rates = f"{holdout.bads / holdout.count:.1%} {holdout.mean_pd:.1%}"
    assert f"Holdout* {holdout.rows:,} {rates} {holdout.auc:.3f}" in text
    assert f"{trained.training.coefficients[0].estimate:.3f}" in text
    assert "id Dropped: it looks like an identifier" in text
    approved = scoresql.cutoffs(trained, loans, "bad").query("cutoff >= 540").iloc[-1]
    assert f"540 approve {approved['approval_rate']:.1%}" in text
    assert "applicants in the band 'decline'" in text
    assert "equals its Python scorer on all" in text and "6,000 rows of this data" in text
    assert trained.fingerprint in text and 'target = "bad"' in text and "202603" in text


def test_it_needs_no_network_and_holds_no_row(report):
    page = Page(report.html)
    assert all(link.startswith("#") for link in page.links + re.findall(r"url\((.*?)\)", report.html))
    assert not page.tags & {"script", "link", "img", "image", "iframe"}
    assert not re.search("applicant-|houseboat|199901|40.125", page.text)


def test_markup_shows_as_text(loans):
    name, odd = "<script>a</script>", ["</svg><img src=x>", "$a^b$ &amp;", "贷款"]
    rows = loans.assign(**{name: odd * 2000, "<s>": loans["bad"], "<u>": loans["month"]})
    card = card_of(
        categories(name, {text: n for n, text in enumerate(odd)}, description="<em>d</em>", reason="<q>"),
        policy=Policy(bands=[Band(name="<dl>", lower=1), Band(name="<dt>")]),
        reasons=Reasons(wording={"<q>": "<tt>why</tt>"}),
    )
    page = Page(scoresql.report(scoresql.set_baseline(card, rows), rows, "<s>", period="<u>").html)
    assert not page.tags & {"script", "img", "s", "u", "em", "q", "dl", "dt", "tt"}
    # In the points table, and in the feature's bins by sample and over time.
    assert [page.text.count(text) for text in odd] == [3, 3, 3]
    assert "<q>: <tt>why</tt>" in page.text


def test_a_bare_card_says_what_it_lacks(loans):
    report = scoresql.report(card_of(categories("home", {"own": 1.5}), decimals=1), loans, "bad")
    text = Page(report.html).text
    for lack in ("no scale", "no record of its development", "no baseline", "no counts", "no spec"):
        assert lack in text
    assert "Mean PD" not in text
    with pytest.raises(OptionError, match="no chart of 'psi'"):
        report.chart("psi")


def test_charts_one_by_one(report):
    names = ("scores", "roc", "ks", "calibration", "cutoffs", "gini", "reasons", "psi")
    charts = list(map(report.chart, names))
    for chart in [*charts, report.chart(feature="age")]:
        assert ElementTree.fromstring(chart._repr_svg_()).tag.endswith("svg")
    assert all(chart.svg in report.html for chart in charts)
    assert report._repr_html_().startswith('<iframe srcdoc="&lt;!DOCTYPE')


def test_a_long_label_is_cut_by_its_width():
    assert clipped("own", 1) == "own"
    narrow, wide, chinese = (clipped(char * 99, 1) for char in "iW贷")
    assert wide == "W" * 6 + "…" and len(chinese) == len(wide) < len(narrow) < 99


def test_a_long_name_wraps_only_between_its_words(loans):
    name = "months_since_mostRecent_<b>_delinquency"
    html = scoresql.report(
        card_of(categories(name, {"own": 1})), loans.rename(columns={"home": name}), "bad"
    ).html
    assert "months_<wbr>since_<wbr>most<wbr>Recent_<wbr>&lt;b&gt;_<wbr>delinquency" in html
    assert "anywhere" not in html and "break-all" not in html


def test_the_command(cli, tmp_path, card, loans):
    card.replace(base_points=570).save(tmp_path / "card.json")
    loans.to_csv(tmp_path / "loans.csv", index=False)
    command = ["report", tmp_path / "card.json", tmp_path / "loans.csv", "--target", "bad", "-o"]
    code, out, messages = cli(*command, tmp_path / "report.html")
    assert (code, out) == (0, "") and "PD is too low" in messages
    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "loans.csv" in html and str(tmp_path) not in html
    assert "already exists" in cli(*command, tmp_path / "report.html")[2]
    assert cli(*command, tmp_path / "loans.csv", "--replace")[0] == 2
