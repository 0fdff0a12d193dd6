"""Filling the report's template. Everything is escaped but the charts."""

import datetime
import re
from collections.abc import Callable, Mapping
from functools import cache
from importlib.metadata import version
from typing import Any

import jinja2
from markupsafe import Markup

from scoresql.card import Card
from scoresql.card.base import number_text, value_text
from scoresql.card.display import table_sections
from scoresql.card.edits import was_recalibrated
from scoresql.reporting import counting, grids, tables
from scoresql.reporting.drawing import Chart
from scoresql.reporting.evidence import MOST_ROWS_VERIFIED, Evidence
from scoresql.reporting.exhibits import Exhibit
from scoresql.reporting.figures import FEWEST_OF_A_CLASS, FEWEST_OUTCOMES, FEWEST_ROWS
from scoresql.reporting.findings import ELDERLY, Finding
from scoresql.reporting.samples import holds_development
from scoresql.support.names import printable

_DATE = re.compile(r"\b(\d{4}-(?:Q\d|\d\d(?:-\d\d)?))\b")
_LONG_WORD = re.compile(r"[^\s\u2e80-\u9fff]{25,}")
# A piece ends after a separator or before a capital. Only a very long run of letters is cut anywhere else.
_PIECE = re.compile(r".{1,40}?(?:[_./,-]+|(?<=[a-z])(?=[A-Z])|$)|.{1,30}")


def _shown(value: Any, style: str) -> str:
    return "" if value is None or value != value else format(value, style)


def _p_value(value: Any) -> str:
    return "< 0.001" if value is not None and value < 0.001 else _shown(value, ".3f")


def _text(value: Any) -> Any:
    """A long name may wrap between its words, as a browser would otherwise split one of them or overflow."""
    if type(value) is not str:
        return value
    text = printable(value)
    ends = [
        word.start() + piece.end() for word in _LONG_WORD.finditer(text) for piece in _PIECE.finditer(word[0])
    ]
    if not ends:
        return text
    return Markup("<wbr>").join(text[start:end] for start, end in zip([0, *ends], [*ends, None], strict=True))


def _whole_dates(text: str) -> Markup:
    """A browser would break a line at a date's hyphens."""
    pieces = map(_text, _DATE.split(text))
    return Markup().join(
        Markup("<span class=date>{}</span>").format(e) if n % 2 else e for n, e in enumerate(pieces)
    )


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("scoresql.templates", "report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_text,
    )
    environment.filters |= {"shown": _shown, "p_value": _p_value, "exact": number_text, "value": value_text}
    environment.filters["whole_dates"] = _whole_dates
    return environment


def page(
    evidence: Evidence,
    findings: list[Finding],
    charts: Mapping[str, Callable[[], Chart]],
    age: Mapping[str, Any] | None,
    exhibits: list[Exhibit],
) -> str:
    card = evidence.card
    band_cuts = [band.lower for band in reversed(card.bands) if band.lower is not None]
    return (
        _environment()
        .get_template("report.html.j2")
        .render(
            evidence=evidence,
            card=card,
            training=card.training,
            edited=evidence.is_edited,
            recalibrated=was_recalibrated(card),
            holds_development=holds_development(card),
            findings=findings,
            age=age,
            charts={name: Markup(draw().svg) for name, draw in charts.items()},
            exhibits=[(each, [Markup(draw().svg) for draw in each.charts.values()]) for each in exhibits],
            points=[table_sections(part) for part in card.parts],
            samples=tables.samples(evidence).to_dict("records"),
            periods=tables.periods(evidence),
            segments=tables.segments(evidence),
            deciles=tables.ranges(evidence, evidence.decile_cuts),
            bands=tables.ranges(evidence, band_cuts) if card.bands else [],
            cutoffs=tables.cutoffs(evidence),
            features=tables.features(evidence),
            decisions=tables.decisions(evidence),
            rules=tables.rules(evidence),
            outcome=_outcome(evidence),
            spec=_spec(card),
            limits={
                "rows": grids.MOST_ROWS,
                "periods": grids.MOST_PERIODS,
                "fewest_rows": FEWEST_ROWS,
                "fewest_of_class": FEWEST_OF_A_CLASS,
                "fewest_outcomes": FEWEST_OUTCOMES,
                "verified": MOST_ROWS_VERIFIED,
                "correlated": counting.MOST_CORRELATED,
                "correlated_rows": counting.CORRELATED_ROWS,
            },
            elderly=ELDERLY,
            today=datetime.date.today().isoformat(),
            version=version("scoresql"),
        )
    )


def _outcome(evidence: Evidence) -> dict[str, list[str]]:
    """The values of the target that were found in the data and counted as bad, and as good."""
    return {
        side: sorted({text.strip() for text, bad in evidence.outcomes.items() if bad is (side == "bad")})
        for side in ("bad", "good")
    }


def _spec(card: Card) -> list[str]:
    if not card.training or not card.training.has_whole_spec:
        return []
    from scoresql.training.complete_spec import to_spec

    return to_spec(card).split("\n")
