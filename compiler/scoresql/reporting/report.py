"""The report on a card: one HTML file, or its findings, tables and charts one by one."""

import html
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from pathlib import Path

import pandas as pd

from scoresql.card import Card
from scoresql.card.arguments import takes_card
from scoresql.codegen.periods import Every
from scoresql.data.opening import open_data
from scoresql.data.options import Data, Db, ReadOptions
from scoresql.errors import OptionError, OutputError, suggestion
from scoresql.monitoring.compiling import check_request
from scoresql.reporting import curves, grids, tables
from scoresql.reporting.drawing import Chart
from scoresql.reporting.evidence import Evidence, Request, gather
from scoresql.reporting.exhibits import Exhibit, PackTable, read_exhibits
from scoresql.reporting.fairness import Fairness
from scoresql.reporting.findings import Finding, age_features, find
from scoresql.reporting.page import page
from scoresql.sample.definition import Definition, TargetValues
from scoresql.support.atomic import PathLike, check_kind, write_text
from scoresql.support.names import as_names
from scoresql.support.progress import step


class Report:
    """What `report` returns. It holds aggregates only, and needs the data no more."""

    def __init__(self, evidence: Evidence, age: str | None, exhibits: list[Exhibit]) -> None:
        self._evidence, self._age, self._exhibits = evidence, age, exhibits
        self._age_features = age_features(evidence.card, age) if age else []
        self.findings: list[Finding] = find(evidence, self._age_features)
        self.fairness: dict[str, Fairness] = {each.column: each for each in evidence.fairness}

    @property
    def samples(self) -> pd.DataFrame:
        """A row for each sample: its bad rate, AUC and Gini with intervals, and the test of their fall."""
        return tables.samples(self._evidence).drop(columns="note")

    @cached_property
    def _charts(self) -> dict[str, Callable[[], Chart]]:
        evidence = self._evidence
        draws = [curves.scores, curves.roc, curves.ks, curves.calibration, curves.cutoffs]
        draws += [curves.gini] if len(evidence.by_period) > len(evidence.measured) else []
        draws += [grids.reasons] if evidence.reasons and len(evidence.reasons.shares) else []
        draws += [grids.psi] if evidence.card.has_psi_baseline else []
        return {draw.__name__: partial(draw, evidence) for draw in draws}

    def chart(self, name: str | None = None, *, feature: str | None = None) -> Chart:
        """One of scores, roc, ks, calibration, cutoffs, gini, reasons and psi; or that of a `feature`."""
        features = {each.title: each for each in self._evidence.card.features}
        if (name is None) == (feature is None):
            raise OptionError('Name one chart, as in chart("roc") or chart(feature="age").')
        if feature in features:
            return grids.feature_bins(self._evidence, features[feature])
        charts = self._charts | {key: draw for each in self._exhibits for key, draw in each.charts.items()}
        if name in charts:
            return charts[name]()
        if name in features:
            raise OptionError(f"{name!r} is a feature. Ask for chart(feature={name!r}).")
        known = charts if name else features
        raise OptionError(
            f"This report has no chart of {name or feature!r}. {suggestion(str(name or feature), known)}"
        )

    @cached_property
    def html(self) -> str:
        step("Drawing the report")
        passed = all(finding.topic != "Age" for finding in self.findings)
        age = {"name": self._age, "used": bool(self._age_features), "passed": passed} if self._age else None
        return page(self._evidence, self.findings, self._charts, age, self._exhibits)

    def save(self, path: PathLike, replace: bool = True) -> None:
        """Write one HTML file that needs no other, and no network."""
        check_report_path(path, replace)
        write_text(path, self.html, replace)

    def __repr__(self) -> str:
        return "\n".join([f"Report on card {self._evidence.card.fingerprint}", *map(str, self.findings)])

    def _repr_html_(self) -> str:
        # A frame keeps the report's styles away from the notebook's.
        return f'<iframe srcdoc="{html.escape(self.html)}" style="width:100%;height:720px;border:0"></iframe>'


def check_report_path(path: PathLike, replace: bool) -> None:
    """A report replaces only a report, so a slip never costs the data or the card."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise OutputError(f"The report is a web page, and {path} is not named as one. End its name in .html.")
    check_kind(path, replace, "report", lambda content: b"<title>Scorecard " in content)


@takes_card
def report(
    card: Card,
    data: Data,
    target: str | None = None,
    *,
    period: str | None = None,
    every: Every | None = None,
    age: str | None = None,
    fairness: str | Iterable[str] = (),
    pack: PackTable | Iterable[PackTable] = (),
    bad_value: TargetValues = None,
    good_value: TargetValues = None,
    weight: str | None = None,
    db: Db | None = None,
    read: ReadOptions | None = None,
) -> Report:
    """Validate a card on data with outcomes. The counting is done in the database.

    Development, holdout and later rows are shown and judged separately. `target` is the card's own unless it
    is named. `period` and `every` break drift and performance down as in `monitor`. `age` names the feature
    to check against the US rule for applicants of 62 and over, and `fairness` columns of groups to compare.
    `pack` adds results of `vintages`, `roll_rates`, `migration`, `overrides` or `evaluate`, or their files.
    """
    if target is None:
        if not card.training:
            raise OptionError(
                "The card does not record its target. Name the outcome with --target (target=)."
            )
        target = card.training.target
    if age:
        # A misspelt name is refused before the long work.
        age_features(card, age)
    check_request(period, every)
    definition = Definition(target, bad_value, good_value, weight, card)
    request, exhibits = Request(definition, period, every, as_names(fairness)), read_exhibits(card, pack)
    with open_data(data, db, read) as dataset:
        return Report(gather(card, dataset, request), age, exhibits)
