"""The record of how a card was trained. Nothing here affects a score, and nothing describes an applicant."""

from enum import StrEnum
from typing import Literal, NamedTuple

from pydantic import JsonValue

from scoresql.card.base import Count, Frozen, Many, Name, Number, Text, Value, number_text
from scoresql.card.expressions.tree import Type
from scoresql.support.cells import Percent

_Z_95 = 1.96


class DropReason(StrEnum):
    """Why a column is not on the card. Each value is the form of a sentence."""

    ROLE = "it is {}"
    EXCLUDED = "it was excluded"
    NOT_INCLUDED = "it is not in the include list"
    READS_OUTCOME = "it is derived from {!r}, which is {}"
    TYPE = "it holds {}"
    CONSTANT = "it is constant"
    IDENTIFIER = "it looks like an identifier"
    DATE = "it looks like a date"
    FREE_TEXT = "it looks like free text"
    STRAY_WORD = "it holds numbers, but also {}"
    LEAKAGE = "it is likely target leakage"
    JOINT_LEAKAGE = "it is likely target leakage, since with other columns it all but separates the classes"
    RELATED_LEAKAGE = "it is likely target leakage, as is the related column {!r}"
    PROTECTED = "it is a protected characteristic"
    SEPARATION = "it separates goods from bads perfectly in some or all rows, alone or with other features"
    EMPTY_FOR_REJECTS = "it is empty for rejects, so would only tell who was rejected"
    TOO_FEW_ROWS = "too few rows have a usable value to fill a bin of min_share = {:g}"
    NO_SPLIT = "no split with min_share = {:g} on each side separates goods from bads beyond chance"
    LOW_IV = "its IV of {:.4f} is below min_iv = {:g}"
    NOISE = "its bins differ no more than a search for cuts would find in noise"
    P_VALUE = "it adds nothing to the selected features that is significant at max_p_value = {:g}"
    ADDS_NOTHING = "it adds nothing to the selected features"
    WRONG_SIGN = "its coefficient has the wrong sign beside the selected features"
    CORRELATION = "its correlation of {:.2f} with {!r} is above max_correlation = {:g}"
    VIF = "its VIF of {:.1f} is above max_vif = {:g}"
    OVERLAP = "with the bins it had during selection, it was above max_correlation = {:g} or max_vif = {:g}"
    COLLINEAR = "it is collinear with the other features"
    LOW_ADDED_IV = "it adds less than min_added_iv = {:g} to the selected features"
    CARD_FULL = "the card is full, at max_features = {}"

    def given(self, *details: object) -> "Dropped":
        return Dropped(self, details)


class Dropped(NamedTuple):
    reason: DropReason
    details: tuple[object, ...]

    @property
    def text(self) -> str:
        return self.reason.format(*self.details)


class Candidate(Frozen):
    """A column that training considered."""

    name: Name
    iv: Number | None = None
    """That of the column binned by itself on known outcomes, as `bins` gives it."""
    dropped: Text | None = None
    """Why it is not on the card; None if it is."""


class Coefficient(Frozen):
    """A term of the logistic regression of good on the WOE columns."""

    feature: Name
    estimate: Number
    standard_error: Number | None = None
    """None, like the p-value and VIF, for a feature that was forced in but could not be estimated."""
    p_value: Number | None = None
    vif: Number | None = None


class Performance(Frozen):
    """The card's own integer scores against known outcomes. `count` and `bads` are weighted."""

    rows: int
    count: Count
    bads: Count
    auc: Number
    gini: Number
    ks: Number
    mean_pd: Number | None = None
    """What the card predicted for these rows. None with reject inference."""
    gini_error: Number | None = None
    """DeLong's standard error."""
    bins: dict[Name, Many[tuple[Count, Count]]] = {}
    """Of the holdout, the count and the bads in each bin of each feature. The bins hold development's."""


class Calibration(Frozen):
    """A group's log-odds of good, as a straight line in those that the card's scores stand for."""

    intercept: Number
    slope: Number


class RejectInference(Frozen):
    """What was assumed of rejects, and what it changed."""

    method: Name
    extra_risk: Number
    rejects: Count
    accepts: Count | None = None
    """Those with a known outcome. Both counts are weighted, and leave out any holdout."""
    accepted_bad_rate: Number
    inferred_bad_rate: Number
    """Among the rejects."""
    overall_bad_rate: Number
    accepts_shift: Number
    """The change in the accepts' mean score from a fit of the same bins to accepts alone."""
    rejects_shift: Number


class Oversampling(Frozen):
    """The data that a card was trained on, before its goods and bads were weighted to a true bad rate."""

    goods: Count
    bads: Count
    """Both count rows, the holdout's too."""
    goods_factor: Number
    bads_factor: Number


class ModelIdentity(Frozen):
    """The spec's [model] table, which is free text for the report."""

    name: Text | None = None
    version: Text | None = None
    owner: Text | None = None
    purpose: Text | None = None


class Waterfall(Frozen):
    """Where the data's rows went. Each row is counted once, unweighted, at the first step that takes it."""

    excluded: dict[Name, int] = {}
    """The rows that each exclusion took, in order."""
    indeterminate: int = 0
    """The target is a value that is neither good nor bad."""
    no_outcome: int = 0
    """The target is empty, and the row is no reject."""
    rejects: int = 0
    """With reject inference, the rows whose outcomes are not known but may be inferred."""
    zero_weight: int = 0
    unsampled_goods: int = 0
    holdout: int = 0
    development: int

    @property
    def rows(self) -> int:
        return sum(rows for _, rows in self.steps)

    @property
    def steps(self) -> list[tuple[str, int]]:
        """The title and rows of each exclusion, and of each later step that took any. They sum to `rows`."""
        later = {
            "Indeterminate": self.indeterminate,
            "No outcome": self.no_outcome,
            "Rejects": self.rejects,
            "Weight of zero": self.zero_weight,
            "Goods not sampled": self.unsampled_goods,
            "Holdout": self.holdout,
            "Development": self.development,
        }
        steps = [(f"Excluded: {name}", rows) for name, rows in self.excluded.items()]
        return steps + [(title, rows) for title, rows in later.items() if rows]


class Override(Frozen):
    """A bin whose points were set by judgement."""

    feature: Name
    segment: Name | None = None
    bin: Text
    """The bin's label."""
    before: Number | None
    """The fitted points; None for an unseen bin that gave no score."""
    after: Number
    reason: Name
    gini_cost: Number
    """The development Gini without this one override, less that with it. A gain is negative."""
    holdout_gini_cost: Number | None = None

    @property
    def text(self) -> str:
        place = f"{self.feature} ({self.segment})" if self.segment else self.feature
        before = "no score" if self.before is None else number_text(self.before)
        holdout = "" if self.holdout_gini_cost is None else f" ({self.holdout_gini_cost:z.4f} on the holdout)"
        return (
            f"{place}, {self.bin}: {before} -> {number_text(self.after)}, "
            f"at a cost in Gini of {self.gini_cost:z.4f}{holdout}. {self.reason}"
        )

    @property
    def setting(self) -> dict[str, JsonValue]:
        """The entry of a spec that makes this override."""
        place = self.model_dump(include={"feature", "segment", "bin"}, exclude_none=True)
        return place | {"points": self.after, "reason": self.reason}


class Recalibration(Frozen):
    """A shift of the card's level after training, and the outcomes that it was fitted to."""

    odds_factor: Number
    count: Count
    bads: Count
    """Both are weighted."""
    mean_pd: Number
    """What the card predicted for these rows before."""


class Segmentation(Frozen):
    """The segments' cards together, against one card that was trained on all their rows."""

    single_gini: Number | None = None
    segmented_gini: Number | None = None
    """Both are measured on the holdout, and are None without one."""
    gain_error: Number | None = None
    """DeLong's standard error of their difference. On large data it is the sample's, and so too high."""

    @property
    def verdict(self) -> str:
        if self.single_gini is None or self.segmented_gini is None:
            return "There is no holdout, so it is not known whether segmenting beats a single card."
        gain, margin = self.segmented_gini - self.single_gini, _Z_95 * (self.gain_error or 0)
        result = "beat" if gain > margin else "did not beat"
        chance = f" A difference of under {margin:.3f} could be chance." * (0 < abs(gain) <= margin)
        return (
            f"Segmenting {result} a single card on the holdout: "
            f"Gini {self.segmented_gini:.3f} against {self.single_gini:.3f}.{chance}"
        )


class Training(Frozen):
    model: ModelIdentity | None = None
    target: Name
    bad_value: Value | Many[Value] | None = None
    good_values: Many[Value] = ()
    exclusions: dict[Name, Text] = {}
    """The condition of each exclusion, in order."""
    waterfall: Waterfall | None = None
    fit: Literal["joint", "classic"] | None = None
    sampled_rows: int | None = None
    """Where the data was large, the development rows in the sample that the model was fitted to."""
    development: Performance | None = None
    holdout: Performance | None = None
    holdout_span: tuple[Value, Value] | None = None
    """The first and last time of an out-of-time holdout, as numbers or as ISO timestamps in UTC."""
    rejects: RejectInference | None = None
    accepts_calibration: Calibration | None = None
    """With reject inference, the line of the known outcomes."""
    rejects_calibration: Calibration | None = None
    oversampling: Oversampling | None = None
    weight_scale: Number | None = None
    """The observations that one unit of weight stands for in the standard errors."""
    columns: dict[Name, Type | None] = {}
    """Every column of the data, against which a policy's expressions are checked. None is an unknown type."""
    percentages: dict[Name, Percent] = {}
    """For each column that was written as percentages, whether 13.5% was taken as 13.5 or as 0.135."""
    coefficients: Many[Coefficient] = ()
    candidates: Many[Candidate] = ()
    binned_by_hand: Many[Name] = ()
    """The titles of the features whose cuts or groups the modeller chose."""
    overrides: Many[Override] = ()
    segmentation: Segmentation | None = None
    points_fingerprint: Name | None = None
    """That of the bins and points as they were trained; see `card.edits`."""
    recalibrations: Many[Recalibration] = ()
    notices: Many[Text] = ()
    spec: dict[str, JsonValue] = {}
    """Settings that give this card again from the same data. A blend has only those of its sample."""

    @property
    def has_whole_spec(self) -> bool:
        return "features" in self.spec

    def summary(self) -> list[str]:
        """How well the card separates, and what reject inference did."""
        lines = [
            f"{title}: AUC {each.auc:.3f}, Gini {each.gini:.3f}, KS {each.ks:.3f} "
            f"on {each.rows:,} rows with a bad rate of {each.bads / each.count:.1%}."
            for title, each in (("Development", self.development), ("Holdout", self.holdout))
            if each and each.count
        ]
        if self.sampled_rows:
            lines.append(
                f"Every row was counted, and the model was fitted to a sample of {self.sampled_rows:,}."
            )
        if each := self.rejects:
            lines += [
                f"Reject inference ({each.method}): {each.rejects:,.0f} rejects, at {each.extra_risk:g} "
                "times the odds of going bad of accepts like them.",
                f"  Bad rate: {each.accepted_bad_rate:.1%} of accepts, {each.inferred_bad_rate:.1%} inferred "
                f"for rejects, {each.overall_bad_rate:.1%} overall.",
                f"  Mean score, against a fit to accepts alone: {each.accepts_shift:+.1f} for accepts, "
                f"{each.rejects_shift:+.1f} for rejects.",
            ]
        if self.segmentation:
            lines.append(self.segmentation.verdict)
        return lines
