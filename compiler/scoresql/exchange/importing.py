"""Importing a card that was made elsewhere."""

import os
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import pyarrow as pa
from pydantic import ValidationError

from scoresql.card import Card, Scale, Value
from scoresql.card.base import first_problem
from scoresql.data.opening import open_data
from scoresql.data.options import Data, Db, ReadOptions
from scoresql.errors import CardError, OptionError, needs
from scoresql.exchange import pmml_document
from scoresql.exchange.direction import card_outcomes, check_direction, rises_with_risk
from scoresql.exchange.drafts import CardDraft, Side, UncoveredRule, build_card, turn_round
from scoresql.exchange.optbinning import is_scorecard, read_scorecard
from scoresql.exchange.pmml_reading import read_pmml
from scoresql.exchange.table_reading import TableRules, read_table
from scoresql.sample.definition import Definition, TargetValues
from scoresql.sample.rows import open_sample
from scoresql.strategy.baseline import population_counts, with_baselines

MAX_BYTES = 20_000_000

_OTHER_FILES = {
    ".json": "is JSON. A scoresql card needs no import: use it as it is.",
    **dict.fromkeys(
        (".pkl", ".pickle", ".joblib"),
        "is a pickle, which can run code as it opens. If you trust it, load it in Python and pass the "
        "Scorecard to scoresql.import_card.",
    ),
}


def import_card(
    source: Any,
    *,
    scale: Mapping[str, float] | None = None,
    unseen: UncoveredRule = "no_score",
    closed: Side | None = None,
    special: Sequence[Value] | None = None,
    higher_is_riskier: bool = False,
    data: Data | None = None,
    target: str | None = None,
    bad_value: TargetValues = None,
    good_value: TargetValues = None,
    weight: str | None = None,
    db: Db | None = None,
    read: ReadOptions | None = None,
) -> Card:
    """Read a points table (a file or a table in memory), a PMML file or a fitted optbinning Scorecard.

    `scale` holds `points`, `odds` and `pdo`; a card with none gives no `pd`. `unseen` says what a value gets
    that the source does not cover. `closed` settles ranges such as 25-35, and `special` lists the codes of
    rows that say only "Special". `data` gives the card its baseline, as in `set_baseline`.

    A source on which a higher score is riskier is refused if it, or the `target` in `data`, shows that.
    `higher_is_riskier` imports one, with its points turned round.
    """
    needs(
        "--data (data=)",
        data,
        {
            "--target": target,
            "--bad-value": bad_value,
            "--good-value": good_value,
            "--weight": weight,
            "--db": db,
        },
    )
    if unseen not in get_args(UncoveredRule):
        raise OptionError(f"Unseen values cannot get {unseen!r}. Use 'no_score' or 'worst'.")
    if closed not in (None, *get_args(Side)):
        raise OptionError(f"Ranges cannot be closed on the {closed!r}. Use 'left' or 'right'.")
    stated = None if scale is None else _scale(scale)
    title = str(source) if isinstance(source, str | os.PathLike) else "The scorecard"
    table_read = read or ReadOptions()
    if data is not None:
        # A points table has its own header row.
        table_read = replace(table_read, header=None, columns=None)
    rules = TableRules(unseen, closed, special, higher_is_riskier, scaled=stated is not None)
    draft = _read(source, title, rules, table_read)
    draft.scale = stated or draft.scale
    if higher_is_riskier:
        turn_round(draft)
    card = build_card(draft, unseen, title)
    if data is not None:
        with open_data(data, db, read) as dataset:
            sample = open_sample(card, dataset, Definition(target, bad_value, good_value, weight, card))
            card = with_baselines(sample, population_counts(sample), target)
        if rises_with_risk(card_outcomes(card)):
            doubt = "If that is not so, check --bad-value."
            check_direction(not higher_is_riskier, higher_is_riskier, title, "the data's bad rates", doubt)
    return card


def _scale(scale: Mapping[str, float]) -> Scale:
    if not isinstance(scale, Mapping) or set(scale) != {"points", "odds", "pdo"}:
        raise OptionError('A scale needs all of its parts, as in {"points": 600, "odds": 50, "pdo": 20}.')
    try:
        return Scale(**scale)
    except ValidationError as error:
        raise OptionError(f"The scale is not valid: {first_problem(error)}. Correct it.") from None


def _read(source: Any, title: str, rules: TableRules, read: ReadOptions) -> CardDraft:
    if is_scorecard(source):
        return read_scorecard(source, rules.higher_is_riskier)
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        if problem := _OTHER_FILES.get(path.suffix.lower()):
            raise CardError(f"{title} {problem}")
        content = _content(path, title)
        if path.suffix.lower() in pmml_document.SUFFIXES:
            return read_pmml(content, title, rules.higher_is_riskier)
    return read_table(source, title, rules, read)


def _content(path: Path, title: str) -> bytes:
    """The file's bytes, once it is known to be within the limit when unpacked."""
    try:
        with pa.input_stream(path) as stream:
            content: bytes = stream.read(MAX_BYTES + 1)
        size = len(content)
        if size <= MAX_BYTES and zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as workbook:
                size = sum(part.file_size for part in workbook.infolist())
    except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile) as error:
        cause = "it is damaged, or cannot be opened" if path.is_file() else "there is no such file"
        raise CardError(f"Cannot read {title}: {cause}. Check the path.") from error
    if size > MAX_BYTES:
        raise CardError(
            f"{title} holds over {MAX_BYTES // 10**6} MB, too much for a scorecard. Check the path."
        )
    return content
