"""Train a credit scorecard, compile it to SQL, and prove that SQL equals Python on every row."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from scoresql.errors import ScoresqlError

if TYPE_CHECKING:
    from scoresql.card import Card as Card
    from scoresql.card import load as load
    from scoresql.codegen.label import LabelRules as LabelRules
    from scoresql.data.options import ReadOptions as ReadOptions
    from scoresql.dbt_project.model import dbt_model as dbt_model
    from scoresql.dbt_project.project import dbt as dbt
    from scoresql.exchange.exporting import export_card as export_card
    from scoresql.exchange.importing import import_card as import_card
    from scoresql.monitoring.checks import run_checks as run_checks
    from scoresql.monitoring.committee import evaluate as evaluate
    from scoresql.monitoring.committee import migration as migration
    from scoresql.monitoring.committee import overrides as overrides
    from scoresql.monitoring.committee import roll_rates as roll_rates
    from scoresql.monitoring.committee import vintages as vintages
    from scoresql.monitoring.committee_sql import evaluate_sql as evaluate_sql
    from scoresql.monitoring.committee_sql import migration_sql as migration_sql
    from scoresql.monitoring.committee_sql import overrides_sql as overrides_sql
    from scoresql.monitoring.committee_sql import roll_rates_sql as roll_rates_sql
    from scoresql.monitoring.committee_sql import vintages_sql as vintages_sql
    from scoresql.monitoring.compiling import label_sql as label_sql
    from scoresql.monitoring.compiling import monitor_sql as monitor_sql
    from scoresql.monitoring.compiling import performance_sql as performance_sql
    from scoresql.monitoring.labelling import label as label
    from scoresql.monitoring.labelling import write_labels as write_labels
    from scoresql.monitoring.performance import performance as performance
    from scoresql.monitoring.stability import monitor as monitor
    from scoresql.monitoring.stored import check_scores as check_scores
    from scoresql.reporting.report import report as report
    from scoresql.results.queries import to_sql as to_sql
    from scoresql.results.queries import woe_sql as woe_sql
    from scoresql.results.scores import score as score
    from scoresql.results.scores import woe as woe
    from scoresql.results.scores import write_scores as write_scores
    from scoresql.scoring.single import score_one as score_one
    from scoresql.strategy.baseline import set_baseline as set_baseline
    from scoresql.strategy.blend import blend as blend
    from scoresql.strategy.compare import compare as compare
    from scoresql.strategy.cutoffs import cutoffs as cutoffs
    from scoresql.strategy.cutoffs import evaluate_cutoffs as evaluate_cutoffs
    from scoresql.strategy.policy import set_cutoff as set_cutoff
    from scoresql.strategy.policy import set_policy as set_policy
    from scoresql.strategy.rescale import rescale as rescale
    from scoresql.training.complete_spec import to_spec as to_spec
    from scoresql.training.train import bins as bins
    from scoresql.training.train import train as train
    from scoresql.verification.standalone import verify_sql as verify_sql
    from scoresql.verification.verify import verify as verify

# Each name is imported on first use, so that compiling SQL never waits for pandas or statsmodels.
_HOMES = {
    "Card": "card",
    "load": "card",
    "score_one": "scoring.single",
    "train": "training.train",
    "bins": "training.train",
    "to_spec": "training.complete_spec",
    "ReadOptions": "data.options",
    "to_sql": "results.queries",
    "woe_sql": "results.queries",
    "score": "results.scores",
    "woe": "results.scores",
    "write_scores": "results.scores",
    "dbt": "dbt_project.project",
    "dbt_model": "dbt_project.model",
    "verify": "verification.verify",
    "verify_sql": "verification.standalone",
    "monitor": "monitoring.stability",
    "monitor_sql": "monitoring.compiling",
    "performance": "monitoring.performance",
    "performance_sql": "monitoring.compiling",
    "check_scores": "monitoring.stored",
    "run_checks": "monitoring.checks",
    "LabelRules": "codegen.label",
    "label": "monitoring.labelling",
    "label_sql": "monitoring.compiling",
    "write_labels": "monitoring.labelling",
    "vintages": "monitoring.committee",
    "roll_rates": "monitoring.committee",
    "migration": "monitoring.committee",
    "overrides": "monitoring.committee",
    "evaluate": "monitoring.committee",
    "evaluate_cutoffs": "strategy.cutoffs",
    "vintages_sql": "monitoring.committee_sql",
    "roll_rates_sql": "monitoring.committee_sql",
    "migration_sql": "monitoring.committee_sql",
    "overrides_sql": "monitoring.committee_sql",
    "evaluate_sql": "monitoring.committee_sql",
    "set_policy": "strategy.policy",
    "set_cutoff": "strategy.policy",
    "set_baseline": "strategy.baseline",
    "cutoffs": "strategy.cutoffs",
    "compare": "strategy.compare",
    "rescale": "strategy.rescale",
    "blend": "strategy.blend",
    "report": "reporting.report",
    "import_card": "exchange.importing",
    "export_card": "exchange.exporting",
}
__all__ = ["ScoresqlError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'scoresql' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"scoresql.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return list(__all__)
