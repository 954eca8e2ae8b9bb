"""A scorecard in a model file."""

from typing import Annotated

from msgspec import Meta

from ruletree._base.errors import warn
from ruletree._base.wording import Label
from ruletree.columns.schema import Schema
from ruletree.model.sums.scorecard import Scorecard
from ruletree.model.sums.totals import StatedRisk, TotalCounts
from ruletree.outcomes.outcome import Outcome
from ruletree.storage.common import SavedObject, Share, Weight
from ruletree.storage.saved_rules import MATCHES_NO_RULE, SavedRule

Whole = Annotated[int, Meta(ge=-(2**53), le=2**53)]


class SavedTotalCounts(SavedObject):
    totals: tuple[Whole, ...]
    rows: tuple[Weight, ...]
    events: tuple[Weight, ...]
    fingerprint: str | None = None
    design_effects: tuple[float, ...] = ()

    @staticmethod
    def of(counts: TotalCounts) -> "SavedTotalCounts":
        return SavedTotalCounts(
            counts.totals, counts.rows, counts.events, counts.fingerprint, counts.design_effects
        )

    def restored(self) -> TotalCounts:
        counts = TotalCounts(self.totals, self.rows, self.events, self.design_effects)
        return counts.tied_to(self.fingerprint or MATCHES_NO_RULE)


class SavedStatedRisk(SavedObject):
    low: Whole | None
    high: Whole | None
    risk: Share


class SavedScorecard(SavedObject, tag="scorecard", kw_only=True):
    pos_label: Label
    cut_off: Whole
    intercept: float | None = None
    slope: float | None = None
    stated_risks: tuple[SavedStatedRisk, ...] = ()
    prevalence: float | None = None
    points: tuple[Whole, ...]
    rules: list[SavedRule]
    counts: SavedTotalCounts | None = None
    fidelity: SavedTotalCounts | None = None

    @staticmethod
    def of(card: Scorecard) -> "SavedScorecard":
        return SavedScorecard(
            pos_label=card.pos_label,
            cut_off=card.cut_off,
            intercept=card.intercept,
            slope=card.slope,
            stated_risks=tuple(SavedStatedRisk(*stated) for stated in card.stated_risks),
            prevalence=card.prevalence,
            points=card.points,
            rules=[SavedRule.of(rule) for rule in card.rules],
            counts=SavedTotalCounts.of(card.counts) if card.counts else None,
            fidelity=SavedTotalCounts.of(card.fidelity_counts) if card.fidelity_counts else None,
        )

    def restored(self, schema: Schema, target: Outcome) -> Scorecard:
        """`Scorecard` checks its parts, and drops the figures of those that were edited."""
        card = Scorecard(
            tuple(record.restored(schema, needs_fingerprint=True) for record in self.rules),
            self.points,
            schema,
            target,
            pos_label=self.pos_label,
            cut_off=self.cut_off,
            intercept=self.intercept,
            slope=self.slope,
            stated_risks=tuple(StatedRisk(s.low, s.high, s.risk) for s in self.stated_risks),
            prevalence=self.prevalence,
            counts=self.counts.restored() if self.counts else None,
            fidelity_counts=self.fidelity.restored() if self.fidelity else None,
        )
        if self._lost_figures(card):
            warn(
                "This model's file was edited after it was saved. The scorecard decides as it now "
                "reads, but the figures that no longer hold were dropped. Measure it again, with "
                "evaluate or report."
            )
        return card

    def _lost_figures(self, card: Scorecard) -> bool:
        if (self.counts and not card.counts) or (self.fidelity and not card.fidelity_counts):
            return True
        pairs = zip(self.rules, card.rules, strict=True)
        return any(record.has_figures and not rule.evidence.counted for record, rule in pairs)
