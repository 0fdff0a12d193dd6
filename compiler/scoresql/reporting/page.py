"""Filling the report's template. Everything is escaped but the charts and the card's own table."""

import datetime
from collections.abc import Callable, Mapping
from functools import cache
from importlib.metadata import version
from typing import Any

import jinja2
import pandas as pd
from markupsafe import Markup

from scoresql.card import Feature
from scoresql.card.base import number_text
from scoresql.card.display import bin_label, card_html
from scoresql.monitoring.summary import labelled
from scoresql.reporting import grids
from scoresql.reporting.drawing import Chart, clipped
from scoresql.reporting.evidence import FEWEST_PERIOD_ROWS, MOST_ROWS_VERIFIED, Evidence
from scoresql.reporting.findings import ELDERLY, Finding
from scoresql.support.names import printable

_MOST_VALUES_LISTED = 500


def _shown(value: Any, style: str) -> str:
    return "" if value is None or pd.isna(value) else format(value, style)


def _p_value(value: Any) -> str:
    return "< 0.001" if value is not None and value < 0.001 else _shown(value, ".3f")


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("scoresql.templates", "report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters |= {"shown": _shown, "p_value": _p_value, "exact": number_text}
    return environment


def page(
    evidence: Evidence,
    findings: list[Finding],
    charts: Mapping[str, Callable[[], Chart]],
    age: Mapping[str, Any] | None,
) -> str:
    card = evidence.card
    return (
        _environment()
        .get_template("report.html.j2")
        .render(
            evidence=evidence,
            card=card,
            training=card.training,
            findings=findings,
            age=age,
            charts={name: Markup(draw().svg) for name, draw in charts.items()},
            points_table=Markup(card_html(card)),
            features=[_feature(evidence, feature) for feature in card.features],
            cutoffs=_cutoffs(evidence),
            periods=None if evidence.periods is None else labelled(evidence.periods).to_dict("records"),
            spec=_spec(evidence),
            limits={
                "rows": grids.MOST_ROWS,
                "periods": grids.MOST_PERIODS,
                "period_rows": FEWEST_PERIOD_ROWS,
                "verified": MOST_ROWS_VERIFIED,
            },
            elderly=ELDERLY,
            today=datetime.date.today().isoformat(),
            version=version("scoresql"),
        )
    )


def _feature(evidence: Evidence, feature: Feature) -> dict[str, Any]:
    # A chart cuts a long label short, so a validator gets it in full below.
    long = [
        {"label": bin_label(feature, bin, _MOST_VALUES_LISTED), "points": bin.points}
        for bin in feature.bins
        if bin.values and clipped(label := bin_label(feature, bin), grids.LABEL_WIDTH) != label
    ]
    return {
        "feature": feature,
        "gini": evidence.gini(feature),
        "chart": Markup(grids.feature_bins(evidence, feature).svg),
        "long_labels": long,
    }


def _cutoffs(evidence: Evidence) -> list[dict[Any, Any]]:
    """The cut-offs at the start of each decile and each band."""
    table = evidence.cutoffs
    starts = {band.lower: band.name for band in evidence.card.bands if band.lower is not None}
    steps = {float(evidence.scored.scores[0]), *evidence.decile_cuts}
    return [
        row | {"cutoff": cutoff, "band": starts.get(cutoff, "")}
        for cutoff in sorted({*starts, *steps}, reverse=True)
        for row in table[table["cutoff"] >= cutoff].tail(1).to_dict("records")
    ]


def _spec(evidence: Evidence) -> list[str]:
    if not evidence.card.training or not evidence.card.training.has_whole_spec:
        return []
    from scoresql.training.complete_spec import to_spec

    return to_spec(evidence.card).split("\n")
