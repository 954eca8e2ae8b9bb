"""Whether the audited rows repeat the training rows, or differ from them."""

from dataclasses import dataclass
from typing import Self

from ruletree._base.findings import saved_as
from ruletree.auditing.checks.base import Check
from ruletree.auditing.context import AuditContext
from ruletree.auditing.settings import AuditSettings
from ruletree.evaluation.coded_warning import CodedWarning
from ruletree.evaluation.row_comparison import RowComparison, compare_rows
from ruletree.model.labels import ColumnLabels
from ruletree.reports.blocks import DATA_SECTION, resemblance_text
from ruletree.reports.elements import Block, Items


@dataclass(frozen=True)
class TrainingComparison(Check):
    name = "overlap_and_shift"
    version = 2
    section = DATA_SECTION
    needs_model = False
    needs_training_rows = True
    json_path = ()

    comparison: RowComparison | None = saved_as("training")

    @classmethod
    def run(cls, context: AuditContext) -> Self:
        training = context.training
        if training is None:
            return cls(None)
        shared = set(context.columns) & set(training.columns)
        if not shared:
            return cls(None)
        return cls(compare_rows(training.model.schema, training.rows, context.rows, shared))

    def warnings(self) -> list[CodedWarning]:
        return [] if self.comparison is None else self.comparison.warnings("audited")

    def blocks(self, settings: AuditSettings, labels: ColumnLabels) -> list[Block]:
        if self.comparison is not None:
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
