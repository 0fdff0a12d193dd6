"""The public way from a card to dbt files."""

from collections.abc import Iterable
from pathlib import Path

from scoresql.card import Card
from scoresql.card.arguments import takes_card, usual_reasons
from scoresql.codegen.dialects import NameCase
from scoresql.codegen.periods import Every, Grouping
from scoresql.dbt_project.content import files
from scoresql.dbt_project.folder import PROJECT_FILE, Folder
from scoresql.dbt_project.plan import Materialized, Plan
from scoresql.monitoring.compiling import check_request
from scoresql.sample.definition import TargetValues, trained_weight
from scoresql.support.atomic import PathLike
from scoresql.support.names import as_names
from scoresql.support.progress import inform


@takes_card
def dbt(
    card: Card,
    project: PathLike,
    dialect: str | Iterable[str],
    *,
    key: str | Iterable[str],
    ref: str | None = None,
    source: str | None = None,
    name: str = "card",
    keep: Iterable[str] = (),
    points: bool = False,
    reasons: int | None = None,
    reasons_for: Iterable[str] = (),
    materialized: Materialized = "table",
    period: str | None = None,
    every: Every | None = None,
    by: str | None = None,
    target: str | None = None,
    bad_value: TargetValues = None,
    good_value: TargetValues = None,
    weight: str | None = None,
    case: NameCase | None = None,
    check: bool = False,
    replace: bool = False,
) -> list[Path]:
    """Write the card's models, macro and tests into the dbt project in the folder `project`.

    They score the model `ref`, or the `source` given as "source.table". `reasons` is four if the card can
    give any, and `reasons_for` is as for `to_sql`. With `materialized="incremental"`, every past score is
    kept in a history.
    Returns the files that changed; with `check`, those that would, and nothing is written.
    """
    check_request(period, every)
    plan = Plan(
        card=card,
        name=name,
        dialects=as_names(dialect),
        ref=ref,
        source=source,
        key=as_names(key),
        keep=as_names(keep),
        points=points,
        reasons=usual_reasons(card) if reasons is None else reasons,
        reasons_for=as_names(reasons_for),
        materialized=materialized,
        grouping=Grouping(period, by, every or "month"),
        target=target,
        bad_value=bad_value,
        good_value=good_value,
        weight=weight or None,
        weight_if_present=trained_weight(card) if weight is None else None,
        case=case,
    )
    root = Path(project).expanduser()
    folder = Folder(root, name, files(plan))
    if not check:
        folder.update(replace)
        if "stability" not in plan.models:
            inform(
                "There is no stability model, since the card holds no counts. `scoresql baseline` adds them."
            )
        if not (root / PROJECT_FILE).is_file():
            inform(f"{root} has no {PROJECT_FILE}. Copy its three folders into a dbt project.")
    return folder.stale
