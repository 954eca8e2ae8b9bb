"""Classification metrics: confusion counts, precision, recall, AUC and predictive values."""

from dataclasses import astuple, dataclass
from typing import Self

import numpy as np
from scipy.special import expit, logit

from ruletree._base.findings import saved_as
from ruletree._base.intervals import Estimate, risk_ratio
from ruletree._base.sampling_design import INDEPENDENT, SamplingDesign
from ruletree._base.wording import Label
from ruletree.checks.audit_context import AuditContext
from ruletree.checks.base import Check
from ruletree.checks.blocks import estimate_cell
from ruletree.checks.context import CheckContext
from ruletree.checks.disparities import equal_rates_p_value
from ruletree.outcomes.classes.evaluation import ClassMeasurement
from ruletree.outcomes.classes.outcome import Classes
from ruletree.pages.page import Block, Page, TableBlock

_MAX_CLASSES_IN_MATRIX = 5


@dataclass(frozen=True, kw_only=True)
class ClassLine:
    """One class's row of the confusion matrix, with its precision, recall and F1."""

    label: Label = saved_as("class")
    n_rows: int = saved_as("rows")
    predicted_as: tuple[int, ...]
    precision: Estimate
    recall: Estimate
    f1: Estimate


@dataclass(frozen=True)
class EachClass(Check[CheckContext]):
    """Each class's precision, recall and F1, and the confusion matrix."""

    name = "classes"
    suits = Classes
    section = "Each class"
    json_path = ()

    classes: tuple[ClassLine, ...]

    @classmethod
    def run(cls, context: CheckContext) -> Self:
        decisions = context.decisions
        figure = decisions.class_evaluation.class_estimate
        lines = (
            ClassLine(
                label=label,
                n_rows=sum(counts),
                predicted_as=tuple(counts),
                **{name: figure(label, name) for name in ("precision", "recall", "f1")},
            )
            for label, counts in zip(decisions.labels, decisions.confusion.tolist(), strict=True)
        )
        return cls(tuple(lines))

    def write(self, page: Page, context: CheckContext) -> None:
        # With two classes, the first screen has the same counts.
        page.add(self.section, self.blocks(context), is_record=len(self.classes) == 2)

    def blocks(self, context: CheckContext) -> list[Block]:
        names = [str(context.labels.outcome(line.label)) for line in self.classes]
        figures, counts, mistakes = [], [], []
        for code, (name, line) in enumerate(zip(names, self.classes, strict=True)):
            estimates = map(estimate_cell, (line.precision, line.recall, line.f1))
            figures.append([name, f"{line.n_rows:,}", *estimates])
            counts.append([name, *(f"{n:,}" for n in line.predicted_as)])
            others = [(n, names[at]) for at, n in enumerate(line.predicted_as) if n and at != code]
            others.sort(key=lambda other: -other[0])
            listed = ", ".join(f"{other} ({n:,})" for n, other in others) or "nothing else"
            mistakes.append([name, f"{line.predicted_as[code]:,}", listed])
        header = ["Actually", *(f"Predicted {name}" for name in names)]
        confusion = TableBlock(header, counts, "Confusion matrix")
        if len(names) > _MAX_CLASSES_IN_MATRIX:  # No page is wide enough, and most cells are 0.
            header = ["Actually", "Right", "Mistaken for"]
            confusion = TableBlock(header, mistakes, "Every confusion", n_prose_columns=3)
        header = ["Class", "Rows", "Precision", "Recall", "F1"]
        return [TableBlock(header, figures, f"On the {context.measured_on} rows"), confusion]


@dataclass(frozen=True)
class ConfusionCounts:
    """The four cells of the confusion matrix, for the positive class against all others."""

    true_positive: int
    false_negative: int
    false_positive: int
    true_negative: int

    @staticmethod
    def of(rows: ClassMeasurement, design: SamplingDesign = INDEPENDENT) -> "ConfusionCounts":
        """Count the rows. With a `design`, return effective counts that allow for repeated ids."""
        (hits, n_positive), (alarms, n_negative) = (
            design[side].counts(rows.is_flagged[side])
            for side in (rows.is_positive, ~rows.is_positive)
        )
        return ConfusionCounts(hits, n_positive - hits, alarms, n_negative - alarms)

    @property
    def n_positive(self) -> int:
        return self.true_positive + self.false_negative

    @property
    def n_negative(self) -> int:
        return self.false_positive + self.true_negative


class _PerformanceCheck(Check[AuditContext]):
    """A check that adds to an audit's table of metrics, and needs only the saved decisions."""

    suits = Classes
    section = "Performance"
    json_path = ("performance",)
    needs_model = False
    needs_outcomes = True

    @staticmethod
    def table(lines: list[list[str]]) -> TableBlock:
        return TableBlock(["Figure", "Meaning", "Value (95% interval)"], lines, n_prose_columns=2)


@dataclass(frozen=True, kw_only=True)
class Performance(_PerformanceCheck):
    """Sensitivity, specificity, predictive values and F1 for the positive class."""

    name = "performance"

    counts: ConfusionCounts
    prevalence: Estimate
    sensitivity: Estimate
    specificity: Estimate
    ppv: Estimate
    npv: Estimate
    f1: Estimate

    @classmethod
    def run(cls, context: AuditContext) -> Self:
        known = context.decisions.known
        figures = known.decision_figures(known.positive)
        return cls(
            counts=ConfusionCounts.of(known),
            prevalence=known.rate(known.is_positive),
            sensitivity=figures["recall"],
            specificity=known.rate(~known.is_flagged, ~known.is_positive),
            ppv=figures["precision"],
            npv=known.rate(~known.is_positive, ~known.is_flagged),
            f1=figures["f1"],
        )

    def cautions(self, context: AuditContext) -> list[str]:
        counts, known = self.counts, context.decisions.known
        if not (counts.n_positive and counts.n_negative):
            return []
        if not counts.true_positive + counts.false_positive:
            return [f"It flags nobody, and so misses all {counts.n_positive:,} cases."]
        counts = ConfusionCounts.of(known, known.design)
        flagged = np.array([counts.true_positive, counts.false_positive])
        totals = np.array([counts.n_positive, counts.n_negative])
        is_backwards = self.sensitivity.value + self.specificity.value <= 1
        if is_backwards or equal_rates_p_value(flagged, totals) >= 0.05:
            return ["These rows do not show that its decisions are better than guessing."]
        return []

    def summary(self, context: AuditContext) -> list[str]:
        positive, counts = context.positive_text, self.counts
        return [
            f"It finds {self.sensitivity:.1%} of the rows with the outcome {positive}, and so "
            f"misses {counts.false_negative:,} of {counts.n_positive:,}. Of the other "
            f"{counts.n_negative:,} it wrongly flags {counts.false_positive:,}."
        ]

    def blocks(self, context: AuditContext) -> list[Block]:
        positive, counts = context.positive_text, self.counts
        with_it = f"with the outcome {positive}"
        confusion = [
            [positive, f"{counts.true_positive:,}", f"{counts.false_negative:,}"],
            ["other", f"{counts.false_positive:,}", f"{counts.true_negative:,}"],
        ]
        figures = [
            ("Sensitivity", f"Of the rows {with_it}, those flagged", self.sensitivity),
            ("Specificity", "Of the other rows, those not flagged", self.specificity),
            ("Positive predictive value", f"Of the flagged rows, those {with_it}", self.ppv),
            ("Negative predictive value", "Of the rows not flagged, those rightly so", self.npv),
            ("F1", "The harmonic mean of sensitivity and positive predictive value", self.f1),
            ("Prevalence", f"Of all rows, those {with_it}", self.prevalence),
        ]
        return [
            TableBlock(["Actually", f"Flagged as {positive}", "Not flagged"], confusion),
            self.table([[name, meaning, f"{value:.1%}"] for name, meaning, value in figures]),
        ]


@dataclass(frozen=True)
class Auc(_PerformanceCheck):
    """How well the probabilities rank the rows: the area under the ROC curve."""

    name = "auc"
    version = 2

    auc: Estimate

    @classmethod
    def run(cls, context: AuditContext) -> Self:
        known = context.decisions.known
        return cls(known.class_auc(known.positive))

    def blocks(self, context: AuditContext) -> list[Block]:
        positive = context.positive_text
        meaning = f"The chance that a row with the outcome {positive} scores above one without"
        return [self.table([["AUC", meaning, f"{self.auc:.3f}"]])]


@dataclass(frozen=True)
class PredictiveValues:
    """The positive and the negative predictive value at some prevalence."""

    prevalence: float
    ppv: Estimate
    npv: Estimate

    @staticmethod
    def at(prevalence: float, counts: ConfusionCounts) -> "PredictiveValues":
        """Compute PPV and NPV with intervals, by Bayes's rule from the two likelihood ratios."""

        def posterior(prior: float, *table: int) -> Estimate:
            with np.errstate(divide="ignore"):
                return Estimate(*expit(logit(prior) + np.log(astuple(risk_ratio(*table)))).tolist())

        n_ill, n_well = counts.n_positive, counts.n_negative
        ppv = posterior(prevalence, counts.true_positive, n_ill, counts.false_positive, n_well)
        npv = posterior(1 - prevalence, counts.true_negative, n_well, counts.false_negative, n_ill)
        return PredictiveValues(prevalence, ppv, npv)


@dataclass(frozen=True)
class AtPrevalence(_PerformanceCheck):
    """The predictive values in a population where the positive class has a stated prevalence."""

    name = "at_prevalence"
    version = 2

    at_prevalence: PredictiveValues | None
    """The values, if the user stated a prevalence."""

    @classmethod
    def run(cls, context: AuditContext) -> Self:
        prevalence, known = context.settings.prevalence, context.decisions.known
        if prevalence is None:
            return cls(None)
        real = PredictiveValues.at(prevalence, ConfusionCounts.of(known))
        # The effective counts give the intervals, but are rounded.
        wide = PredictiveValues.at(prevalence, ConfusionCounts.of(known, known.design))
        ppv, npv = wide.ppv.with_value(real.ppv.value), wide.npv.with_value(real.npv.value)
        return cls(PredictiveValues(prevalence, ppv, npv))

    def summary(self, context: AuditContext) -> list[str]:
        values = self.at_prevalence
        if values is None or np.isnan(values.ppv.value):
            return []
        return [
            f"Where {values.prevalence * 100:.3g}% have that outcome, {values.ppv:.1%} of the "
            "flagged would have it."
        ]

    def blocks(self, context: AuditContext) -> list[Block]:
        values = self.at_prevalence
        if values is None:
            return []
        meaning = f"If the prevalence were {values.prevalence * 100:.3g}%"
        lines = [
            ["Positive predictive value", meaning, f"{values.ppv:.1%}"],
            ["Negative predictive value", meaning, f"{values.npv:.1%}"],
        ]
        return [self.table(lines)]
