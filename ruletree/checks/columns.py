"""Missing values, constants, ids and leaks among the audited columns."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ruletree._base.findings import saved_as
from ruletree.checks.base import Check
from ruletree.checks.context import AuditContext
from ruletree.decisions.settings import AuditSettings
from ruletree.measures.coded_warning import CodedWarning
from ruletree.measures.column_notes import ColumnNotes, column_notes
from ruletree.model.core.labels import ColumnLabels
from ruletree.pages.blocks import DATA_SECTION, column_blocks
from ruletree.pages.page import Block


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
