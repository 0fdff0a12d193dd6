"""Fetching the columns that training needs, and telling goods from bads."""

import copy
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from scoresql.card import Value
from scoresql.codegen.writer import joined, render
from scoresql.errors import DataError, OptionError, listing
from scoresql.files.text import TextSource
from scoresql.scoring.targets import read_target
from scoresql.sql_sample import target_spellings
from scoresql.support.columns import Column, Floats, value_type
from scoresql.support.progress import inform, step
from scoresql.targets import outcomes_of, plain_value
from scoresql.training.spec import FeatureSpec, Spec
from scoresql.warehouse.source import Source, TableSource, Wanted, kept_name


@dataclass(frozen=True)
class Fetched:
    spec: Spec
    """With every column named as the data names it, and the bad value settled."""
    names: list[str]
    """The candidate features, excluded ones too."""
    columns: dict[str, Column]
    bad: Floats
    """1 for bad, 0 for good and NaN for no outcome."""
    good_values: list[Value]
    goods_share: float
    """The share of the goods that came back from a database."""


def fetch(source: Source, spec: Spec, notices: list[str], only: Sequence[str] = ()) -> Fetched:
    """`only` names the candidate features, if not every column is one."""
    spec = _with_stored_names(source, spec)
    target, share = str(spec.target), spec.sample.goods_share or 1.0
    others = [name for name in source.names if name and name != target]
    names = list(dict.fromkeys(source.stored(only).values())) or others
    # A random choice of rows reads their content, and must not shift when a feature is left out.
    random = (spec.holdout and not spec.holdout.column) or (share < 1 and not isinstance(source, TableSource))
    types = {
        name: _wanted(source, name, spec.feature(name))
        for name in others
        if name not in spec.exclude and (random or (name in names and spec.feature(name).use is not False))
    }
    types |= {name: "number" if name == spec.weight else None for name in spec.roles if name != target}
    if isinstance(source, TableSource) and share < 1:
        source = _with_fewer_goods(source, spec, share)
    else:
        share = 1.0
    step("Reading the data")
    columns = source.fetch(types, [target])
    if spec.holdout and (time := spec.holdout.column) and value_type(columns[time]) == "text":
        columns[time] = source.fetch({time: "date"})[time]
    bad, bad_value, good_values = _read_target(columns.pop(kept_name(target)), spec, notices)
    return Fetched(spec.replace(bad_value=bad_value), names, columns, bad, good_values, share)


def _with_stored_names(source: Source, spec: Spec) -> Spec:
    if spec.target is None:
        raise OptionError("No target is named. Give the outcome column with --target (target=).")
    stored = source.stored([*spec.roles, *spec.exclude, *spec.features])
    # This refuses a name that two columns share.
    source.stored(source.names)
    features = {stored[name]: rules for name, rules in spec.features.items()}
    if len(features) < len(spec.features):
        raise OptionError("The spec has two sections for one feature, spelt differently. Remove one.")
    holdout, rejects = spec.holdout, spec.rejects
    spec = spec.replace(
        target=stored[spec.target],
        weight=stored.get(spec.weight or ""),
        exclude=list(dict.fromkeys(stored[name] for name in spec.exclude)),
        holdout=holdout and holdout.replace(column=stored.get(holdout.column or "")),
        rejects=rejects and rejects.replace(accepted=stored.get(rejects.accepted or "")),
        features=features,
    )
    if spec.weight == spec.target:
        raise OptionError(f"{spec.target!r} cannot be both the target and the weight. Name another weight.")
    for name, rules in features.items():
        if rules.use and (name in spec.roles or name in spec.exclude):
            raise OptionError(
                f"The spec forces {name!r} in, but it is {spec.roles.get(name, 'excluded')}. Do only one."
            )
    return spec


def _wanted(source: Source, name: str, rules: FeatureSpec) -> Wanted | None:
    if rules.type == "numeric" or rules.cuts is not None:
        return "number"
    if any(isinstance(value, str) for group in rules.groups or () for value in group):
        return "text"
    if rules.type == "categorical" and isinstance(source, TextSource):
        # Codes stay numbers unless there are words among them.
        with suppress(DataError):
            source.relation({name: None})
            return None
        return "text"
    return None


def _with_fewer_goods(source: TableSource, spec: Spec, share: float) -> TableSource:
    target, writer = str(spec.target), source.writer
    spelling, rows = target_spellings(source.database, source.relation({}, [target]), target)
    outcomes = zip(rows, outcomes_of(list(rows), target, spec.bad_value), strict=True)
    goods = [str(text) for text, bad in outcomes if bad is False]
    if not goods:
        return source
    sampled, row = copy.copy(source), "scoresql_row"
    sampled.sql = render(
        "fewer_goods",
        table=source.sql,
        spelling=spelling,
        row=writer.quoted(row),
        whole_row=writer.row_text(writer.quoted(row)),
        column=writer.quoted(target),
        goods=joined(map(writer.text, goods)),
        share=writer.number(share),
        seed=writer.text(str(spec.sample.seed)),
    )
    return sampled


def _read_target(
    column: Column, spec: Spec, notices: list[str]
) -> tuple[Floats, Value | list[Value], list[Value]]:
    """Each row's outcome, the bad value or values, and the good ones."""
    target = str(spec.target)
    if not len(column):
        raise DataError("The data has no rows. Check the file or the table.")
    rows, outcomes = read_target(column, target, spec.bad_value)
    bads, goods = (sorted(value for value in outcomes if outcomes[value] is side) for side in (True, False))
    if not bads or not goods:
        found = f"only the value {listing(bads or goods)}" if outcomes else "no values"
        raise DataError(f"The target {target!r} has {found}. Training needs both good and bad outcomes.")
    bads = list({plain_value(value): value for value in reversed(bads)}.values())[::-1]
    inform(f"Taking {target} = {listing(bads)} as bad, and {listing(goods)} as good.")
    if len(set(map(plain_value, goods))) > 1:
        notices.append(
            f"All the target's values but {listing(bads)} count as good. Repeat --bad-value for any other "
            "that is bad, and empty the target wherever the outcome is not yet known."
        )
    return rows, bads if len(bads) > 1 else bads[0], goods
