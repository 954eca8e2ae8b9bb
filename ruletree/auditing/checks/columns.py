"""Missing values, constants, ids and leaks among the audited columns."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ruletree._base.findings import saved_as
from ruletree.auditing.checks.base import Check
from ruletree.auditing.context import AuditContext
from ruletree.auditing.settings import AuditSettings
from ruletree.evaluation.coded_warning import CodedWarning
from ruletree.evaluation.column_notes import ColumnNotes, column_notes
from ruletree.model.labels import ColumnLabels
from ruletree.reports.blocks import DATA_SECTION, column_blocks
from ruletree.reports.elements import Block


@dataclass(frozen=True)
class DataQuality(Check):
    name = "columns"
    version = 3
    section = DATA_SECTION
    json_path = ()

    notes: ColumnNotes = saved_as("data")

    @classmethod
    def run(cls, context: AuditContext) -> Self:
        schema = context.model.schema
        decisions = context.decisions
        actual = np.where(decisions.has_outcome, decisions.actual, np.nan)
        return cls(
            column_notes(
                schema,
                context.rows,
                context.columns,
                actual,
                has_classes=True,
                design=context.design,
            )
        )

    def warnings(self) -> list[CodedWarning]:
        return self.notes.warnings()

    def blocks(self, settings: AuditSettings, labels: ColumnLabels) -> list[Block]:
        return column_blocks(self.notes, labels, "audited")
