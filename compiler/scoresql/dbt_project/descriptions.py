"""The YAML that describes the models and their columns."""

from collections.abc import Mapping

import yaml

from scoresql.card import Card
from scoresql.dbt_project.jinja import inert
from scoresql.dbt_project.plan import FINGERPRINT, Plan

_CARD = {FINGERPRINT: "Identifies the card. It changes whenever a result could."}
_HISTORY = {
    "scored_at": "When the row was scored or found removed. NULL on imported rows.",
    "run_number": "Counts the runs that changed anything. Imported rows have 0.",
    "row_status": "scored; removed, if the key has left the data; or imported, from an earlier table.",
    "scoresql_key": "The key as text.",
    "scoresql_hash": "A hash of the card and the row's inputs, which shows when it must be scored again.",
}
_POINTS = {
    "kind": "base, range, category, special, missing or unseen.",
    "bin": "The values that earn these points.",
    "reason_code": "The decline reason that a shortfall in this bin counts towards.",
    "lower_end": "Where a range starts. NULL is unbounded.",
    "upper_end": "Where a range ends. NULL is unbounded.",
    "points": "What the bin adds to the score. NULL means that such a row gets no score.",
    "woe": "Weight of evidence: ln(share of goods / share of bads).",
    "row_count": "Development rows in the bin.",
    "bads": "Development bads in the bin.",
}
_STABILITY = {
    "feature": "The feature, or (score) for the score's deciles, or (segment) for the segments' shares.",
    "row_count": "Rows in the group.",
    "psi": "Population stability index against the card's development rows.",
    "critical_psi": "The PSI that chance alone exceeds one time in twenty, at these sample sizes.",
    "status": "stable below 0.10, watch to 0.25, shifted above; inconclusive if chance could explain it.",
    "points_shift": "The change in mean points since development.",
}
_PERFORMANCE = {
    "row_count": "Scored rows with an outcome.",
    "bads": "Those of them that went bad.",
    "no_outcome": "Rows with no outcome yet.",
    "no_score": "Rows with an outcome but no score.",
    "bad_rate": "The observed share of bads.",
    "mean_pd": "The predicted share of bads.",
    "auc": "The chance that a good outscores a bad.",
    "gini": "2 x AUC - 1.",
    "ks": "The widest gap between the cumulative shares of bads and goods.",
}


def properties_yaml(plan: Plan) -> str:
    card, grouping = plan.card, plan.grouping
    groups = {"period": f"The period, from {grouping.period}."} if grouping.period else {}
    groups |= {"segment": f"The value of {grouping.by}."} if grouping.by else {}
    performance = {name: text for name, text in _PERFORMANCE.items() if card.scale or name != "mean_pd"}
    models = {
        "scores": ("Each row's score", _score_columns(plan)),
        "changes": ("The rows that the last run scored or found removed", _score_columns(plan) | _HISTORY),
        "history": ("Every past score, with the columns now in use", _score_columns(plan) | _HISTORY),
        "points": ("The points table", _points_columns(card)),
        "stability": ("How far the score and each feature have moved since development", groups | _STABILITY),
        "performance": ("How well the score separates goods from bads", groups | performance),
    }
    described = [
        _described(
            f"{plan.name}_{model}", f"{models[model][0]}, for card {card.fingerprint}.", models[model][1]
        )
        for model in plan.models
    ]
    return yaml.safe_dump({"version": 2, "models": described}, sort_keys=False, allow_unicode=True, width=110)


def _described(name: str, description: str, columns: Mapping[str, str]) -> dict[str, object]:
    return {
        "name": name,
        "description": description,
        "columns": [{"name": inert(column), "description": inert(text)} for column, text in columns.items()],
    }


def _listed(lead: str, terms: Mapping[str, str]) -> str:
    """Descriptions are Markdown, in which a line break would end an item of the list."""
    items = [f"- {name}: `{' '.join(text.splitlines())}`" for name, text in terms.items()]
    return "\n".join([lead, "", *items]).strip()


def _segment_column(card: Card) -> dict[str, str]:
    terms = {each.name: each.terms for each in card.segments}
    return (
        {"segment": _listed("The first of the card's segments whose condition is true.", terms)}
        if terms
        else {}
    )


def _points_columns(card: Card) -> dict[str, str]:
    derived = {name: card.derived[name] for name in card.formulas.for_score.derived}
    feature = "The feature, or (base) for the points that every score starts from."
    feature = _listed(feature + " These are derived:" * bool(derived), derived)
    place = {"line_number": "The row's place on the printed card."}
    return place | _segment_column(card) | {"feature": feature} | _POINTS | _CARD


def _score_columns(plan: Plan) -> dict[str, str]:
    card = plan.card
    known = {
        "score": "The base points plus one bin's points from each feature. A higher score is safer.",
        "pd": "The probability of default that the score stands for.",
        "n_unseen": "How many of the row's features hold a value that training never met.",
        "band": "The policy band that the score falls in.",
    }
    known |= _segment_column(card)
    if policy := card.policy:
        rules = {rule.name: rule.terms for rule in policy.rules}
        known["decision"] = "approve, refer or decline: the strictest of the band's and the rules' decisions."
        known["rule"] = _listed("The strictest rule that fired or could not be checked, if any.", rules)
        known |= dict.fromkeys(policy.columns, "Set by the row's band.")
        known |= {name: f"`{' '.join(text.splitlines())}`" for name, text in policy.outputs.items()}
    for feature in card.features:
        other = " NULL in a segment that does not use it." * bool(card.segments)
        known[f"{feature.name}_points"] = (
            f"Points for {feature.name}.{other} {feature.description or ''}".strip()
        )
    order = "the rules' first, and then by points lost" if card.rule_codes else "by points lost"
    only = f" Given only for {', '.join(plan.reasons_for)}." * bool(plan.reasons_for)
    for n in range(1, plan.reasons + 1):
        known[f"reason_{n}"] = f"Adverse reason {n}, {order}. NULL if there are fewer.{only}"
        known[f"reason_{n}_text"] = f"The wording of reason {n}."
    carried = {name: "Identifies the row." if name in plan.key else "From the data." for name in plan.carried}
    return carried | {name: known[name] for name in card.output_columns(plan.points, plan.reasons)} | _CARD
