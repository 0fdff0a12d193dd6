"""The queries that judge any model's scores, which a column holds."""

from dataclasses import dataclass

from scoresql.codegen.dialects import NUMBER
from scoresql.codegen.periods import Grouping
from scoresql.codegen.relation import Relation
from scoresql.codegen.steps import Selected, Step
from scoresql.codegen.writer import Sql, form, render

MOST_CUTOFFS = 1_000
# A score column that ranks worse than this was almost surely given the wrong way round.
_REVERSED_AUC = 0.45


@dataclass(frozen=True)
class ScoreColumn:
    """It stands in the templates where a card's `Packs` would. A row's tally is its score, safest highest."""

    name: str
    higher_is_riskier: bool = False

    card = None
    tally = Sql("safety")

    def is_scored(self, tally: Sql) -> Sql:
        return form("{0} IS NOT NULL", tally)

    def signed(self, value: Sql) -> Sql:
        """A score as a tally, or the reverse. Both forms turn -0 into 0, which some engines group apart."""
        return form("0 - {0}" if self.higher_is_riskier else "0 + {0}", value)

    def direction_problem(self, auc: float) -> str | None:
        if auc >= _REVERSED_AUC:
            return None
        remedy = "Leave out" if self.higher_is_riskier else "If it is a PD, pass"
        return f"{self.name!r} ranks the wrong way round (AUC {auc:.3f}). {remedy} --higher-is-riskier."

    def separation_sql(self, source: Relation, grouping: Grouping) -> Sql:
        return self._render("separation", source, grouping)

    def cutoffs_sql(self, source: Relation) -> Sql:
        """The counts at each score or, if there are too many scores, at each thousandth of the rows."""
        return self._render("score_cutoffs", source, Grouping(), most=MOST_CUTOFFS)

    def _render(self, template: str, source: Relation, grouping: Grouping, **more: object) -> Sql:
        writer, keys = source.writer, grouping.columns(source)
        score = writer.transpiled(NUMBER, column=source.column(self.name))
        tally = form("CASE WHEN {0} THEN {1} END", writer.is_number(score), self.signed(score))
        reading = Step(
            Sql("card_packs"), Sql("Each row's score, turned so that higher is safer."), [], reused=True
        )
        reading.columns += [*keys, *source.sample_columns, Selected(tally, self.tally)]
        return render(
            template,
            fingerprint=None,
            writer=writer,
            source=source,
            steps=[reading],
            packs=self,
            keys=[key.name for key in keys],
            outputs=grouping.outputs(writer),
            weighted=bool(source.weight),
            pd=None,
            **more,
        )
