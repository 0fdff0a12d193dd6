"""A table's rows with the card's results beside them, or in bands that come from a card or from a column."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from scoresql.card import Card
from scoresql.card.arguments import Request, check_card
from scoresql.codegen.packs import score_feature
from scoresql.codegen.relation import Relation
from scoresql.codegen.scores import Gaps, scores_query
from scoresql.codegen.writer import Sql, Writer, form, joined, render
from scoresql.errors import CardError, OptionError

NO_SCORE = "(no score)"


@dataclass(frozen=True)
class Levels:
    """How a query's bands or states are named."""

    writer: Writer
    names: Sequence[str] = ()
    """The name of each level's number. With none, a level is its own name."""
    opening: Sql = Sql("WITH ")
    """The query's start, with any steps that find the levels."""

    def name(self, level: Sql) -> Sql:
        arms = [form("WHEN {0} THEN {1}", n, self.writer.text(name)) for n, name in enumerate(self.names)]
        return form("CASE {0} {1} END", level, joined(arms, " ")) if arms else level


@dataclass(frozen=True)
class Banding:
    """Where each row's band comes from: the card, a column, or neither."""

    card: Card | None = None
    column: str | None = None

    def __post_init__(self) -> None:
        if self.card is not None and self.column:
            raise OptionError("Take the bands from one place: a card with --card (card=), or --band (band=).")
        if self.card is not None:
            check_card(self.card)
            rising_bands(self.card)

    @property
    def names(self) -> list[str]:
        """A card's bands, from the best. A column's are not known."""
        return [*reversed(rising_bands(self.card)[1]), NO_SCORE] if self.card else []

    def apply(self, source: Relation, kept: Sequence[str]) -> tuple[Relation, Sql | None, Levels]:
        """The rows with their `kept` columns, and each one's band. A card's are numbered from the best."""
        writer = source.writer
        if self.card is None:
            return source, source.column(self.column) if self.column else None, Levels(writer)
        opening, rows = scored(self.card.score_only, source, {n: source.column(n) for n in kept})
        return rows, band_number(rows, self.card), Levels(writer, self.names, opening)


def rising_bands(card: Card) -> tuple[list[float], list[str]]:
    """The cuts between the card's bands, or else its score deciles, and their names, from the lowest."""
    if bands := card.bands[::-1]:
        return [band.lower for band in bands if band.lower is not None], [band.name for band in bands]
    if not card.score_baseline:
        raise CardError(
            "The card has neither bands nor score deciles. Give it bands with `scoresql policy`, "
            "or deciles with `scoresql baseline`."
        )
    deciles = score_feature(card)
    return list(deciles.cuts), [deciles.label(bin) for bin in deciles.ranges]


def band_number(rows: Relation, card: Card) -> Sql:
    """From 0 for the highest scores of the `scored` rows. No score comes after the bottom band."""
    score, cuts = result(rows, "score"), rising_bands(card)[0]
    tests = [form("{0} >= {1}", score, rows.writer.number(cut)) for cut in reversed(cuts)]
    tests.append(form("{0} IS NOT NULL", score))
    arms = (form("WHEN {0} THEN {1}", test, n) for n, test in enumerate(tests))
    return form("CASE {0} ELSE {1} END", joined(arms, " "), len(tests))


def scored(card: Card, source: Relation, keep: Mapping[str, Sql]) -> tuple[Sql, Relation]:
    """The start of a query that scores `source`, and its rows, whose columns are the `keep` expressions."""
    writer = source.writer
    aliases = {name: f"scoresql_kept_{n}" for n, name in enumerate(keep, 1)}
    query = scores_query(card, source, {aliases[name]: sql for name, sql in keep.items()}, Request())
    steps = query.sql(Gaps.as_ctes(Sql("applied")))
    opening = render(
        "scoring_steps", card=card, fingerprint=Sql(card.fingerprint), source=source, steps=steps
    )
    stored = {name: writer.fitted(alias) for name, alias in aliases.items()}
    return form("{0}\n", opening), Relation(writer, Sql("applied_scores"), stored)


def result(rows: Relation, name: str) -> Sql:
    """One of the card's result columns among the `scored` rows."""
    return form("src.{0}", rows.writer.output(name))
