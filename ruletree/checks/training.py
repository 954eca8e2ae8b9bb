"""Whether the audited rows repeat the training rows, or differ from them."""

from dataclasses import dataclass, replace
from typing import Self

from ruletree._base.findings import saved_as
from ruletree.checks.base import Check
from ruletree.checks.context import AuditContext
from ruletree.columns.rows import Rows
from ruletree.decisions.settings import AuditSettings
from ruletree.measures.coded_warning import CodedWarning
from ruletree.measures.row_comparison import Overlap, RowComparison, compare_rows
from ruletree.model.core.labels import ColumnLabels
from ruletree.pages.blocks import DATA_SECTION, resemblance_text
from ruletree.pages.page import Block, Items


@dataclass(frozen=True)
class FittedOn(CodedWarning):
    code = Overlap.code

    def text(self, labels: ColumnLabels) -> str:
        return (
            "Overlap: this is the table that the model was fitted on, so the figures flatter it. "
            "Audit rows that it has not seen."
        )


@dataclass(frozen=True)
class TrainingComparison(Check):
    name = "overlap_and_shift"
    version = 3
    section = DATA_SECTION
    needs_model = False
    needs_training_rows = True
    json_path = ()

    was_fitted_on: bool
    """Whether the model knows the audited table by its hash."""
    comparison: RowComparison | None = saved_as("training")

    @classmethod
    def run(cls, context: AuditContext) -> Self:
        training, predictor = context.training, context.model.adapter.predictor
        is_known = predictor is not None and predictor.was_fitted_on(
            context.table, context.outcomes
        )
        if training is None or not (shared := set(context.columns) & set(training.columns)):
            return cls(is_known, None)
        comparison = compare_rows(training.model.schema, training.rows, context.rows, shared)
        if comparison.shifts and context.settings.ids is not None:
            before = Rows(training.rows.values[context.one_row_each(training)])
            after = Rows(context.rows.values[context.one_row_each()])
            shifts = compare_rows(training.model.schema, before, after, shared).shifts
            comparison = replace(comparison, shifts=shifts)
        return cls(is_known, comparison)

    def warnings(self) -> list[CodedWarning]:
        found = [] if self.comparison is None else self.comparison.warnings("audited")
        is_told = self.comparison is not None and self.comparison.overlaps
        return [FittedOn(), *found] if self.was_fitted_on and not is_told else found

    def blocks(self, settings: AuditSettings, labels: ColumnLabels) -> list[Block]:
        if self.comparison is not None or self.was_fitted_on:
            return [Items([warning.text(labels) for warning in self.warnings()])]
        cause = (
            "as the training rows have other columns"
            if settings.has_training_rows
            else "for want of the training rows"
        )
        note = f"Left out, {cause}: whether the audited rows repeat them or differ from them."
        return [Items([note])]

    def assurances(self) -> list[str]:
        return [] if self.comparison is None else [resemblance_text("audited")]
