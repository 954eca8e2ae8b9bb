"""How well the decisions find the positive class."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ruletree._base.findings import not_saved
from ruletree._base.intervals import Estimate, f1
from ruletree.checks.base import Check
from ruletree.checks.context import AuditContext, Decisions
from ruletree.decisions.settings import AuditSettings
from ruletree.measures.equal_rates import equal_rates_p_value
from ruletree.model.core.labels import ColumnLabels
from ruletree.pages.page import Block, TableBlock


@dataclass(frozen=True)
class ConfusionCounts:
    true_positive: int
    false_negative: int
    false_positive: int
    true_negative: int

    @staticmethod
    def of(decisions: Decisions) -> "ConfusionCounts":
        is_positive = decisions.is_positive
        is_flagged = decisions.is_flagged
        return ConfusionCounts(
            true_positive=int(np.sum(is_positive & is_flagged)),
            false_negative=int(np.sum(is_positive & ~is_flagged)),
            false_positive=int(np.sum(~is_positive & is_flagged)),
            true_negative=int(np.sum(~is_positive & ~is_flagged)),
        )

    @staticmethod
    def effective(decisions: Decisions) -> "ConfusionCounts":
        """Those of independent rows that would tell as much."""
        (hits, n_positive), (alarms, n_negative) = (
            decisions.design[rows].counts(decisions.is_flagged[rows])
            for rows in (decisions.is_positive, ~decisions.is_positive)
        )
        return ConfusionCounts(hits, n_positive - hits, alarms, n_negative - alarms)

    @property
    def n_positive(self) -> int:
        return self.true_positive + self.false_negative

    @property
    def n_negative(self) -> int:
        return self.false_positive + self.true_negative


def figures_table(lines: list[list[str]]) -> TableBlock:
    """The table that the checks of this section each add lines to."""
    return TableBlock(["Figure", "Meaning", "Value (95% interval)"], lines, n_prose_columns=2)


@dataclass(frozen=True, kw_only=True)
class Performance(Check):
    name = "performance"
    section = "Performance"
    needs_model = False
    needs_outcomes = True

    counts: ConfusionCounts
    prevalence: Estimate
    sensitivity: Estimate
    specificity: Estimate
    ppv: Estimate
    npv: Estimate
    f1: Estimate
    effective_counts: ConfusionCounts = not_saved()

    @classmethod
    def run(cls, context: AuditContext) -> Self:
        known = context.decisions.with_outcomes
        counts = ConfusionCounts.of(known)
        is_positive, is_flagged = known.is_positive, known.is_flagged
        is_involved = is_positive | is_flagged
        effect = known.design[is_involved].effect((is_positive & is_flagged)[is_involved])
        return cls(
            counts=counts,
            prevalence=known.rate(is_positive),
            sensitivity=known.rate(is_flagged, is_positive),
            specificity=known.rate(~is_flagged, ~is_positive),
            ppv=known.rate(is_positive, is_flagged),
            npv=known.rate(~is_positive, ~is_flagged),
            f1=f1(counts.true_positive, counts.false_negative + counts.false_positive, effect),
            effective_counts=ConfusionCounts.effective(known),
        )

    def cautions(self, labels: ColumnLabels) -> list[str]:
        counts = self.counts
        if not (counts.n_positive and counts.n_negative):
            return []
        if not counts.true_positive + counts.false_positive:
            return [f"It flags nobody, and so misses all {counts.n_positive:,} cases."]
        counts = self.effective_counts
        flagged = np.array([counts.true_positive, counts.false_positive])
        totals = np.array([counts.n_positive, counts.n_negative])
        is_backwards = self.sensitivity.value + self.specificity.value <= 1
        if is_backwards or equal_rates_p_value(flagged, totals) >= 0.05:
            return ["These rows do not show that its decisions are better than guessing."]
        return []

    def summary(self, settings: AuditSettings, labels: ColumnLabels) -> list[str]:
        return [
            f"It finds {self.sensitivity:.1%} of the rows with the outcome "
            f"{labels.outcome_text(settings.pos_label)}, and so misses "
            f"{self.counts.false_negative:,} of {self.counts.n_positive:,}. Of the other "
            f"{self.counts.n_negative:,} it wrongly flags {self.counts.false_positive:,}."
        ]

    def blocks(self, settings: AuditSettings, labels: ColumnLabels) -> list[Block]:
        positive = labels.outcome_text(settings.pos_label)
        with_it = f"with the outcome {positive}"
        counts = self.counts
        confusion = [
            [positive, f"{counts.true_positive:,}", f"{counts.false_negative:,}"],
            ["other", f"{counts.false_positive:,}", f"{counts.true_negative:,}"],
        ]
        figures = [
            ("Sensitivity", f"Of the rows {with_it}, those flagged", self.sensitivity),
            ("Specificity", "Of the other rows, those not flagged", self.specificity),
            (
                "Positive predictive value",
                f"Of the flagged rows, those {with_it}",
                self.ppv,
            ),
            ("Negative predictive value", "Of the rows not flagged, those rightly so", self.npv),
            ("F1", "The harmonic mean of sensitivity and positive predictive value", self.f1),
            ("Prevalence", f"Of all rows, those {with_it}", self.prevalence),
        ]
        return [
            TableBlock(["Actually", f"Flagged as {positive}", "Not flagged"], confusion),
            figures_table([[name, meaning, f"{value:.1%}"] for name, meaning, value in figures]),
        ]
