"""Whether one person or account has several rows, or rows in the training table too."""

from dataclasses import dataclass
from typing import Self

from ruletree.auditing.checks.base import Check
from ruletree.auditing.context import AuditContext
from ruletree.auditing.settings import AuditSettings
from ruletree.evaluation.coded_warning import CodedWarning
from ruletree.evaluation.repeated_ids import RepeatedId, repeated_ids
from ruletree.model.labels import ColumnLabels
from ruletree.reports.blocks import DATA_SECTION
from ruletree.reports.elements import Block, Items


@dataclass(frozen=True)
class RepeatedIds(Check):
    name = "repeated_ids"
    version = 2
    section = DATA_SECTION
    needs_model = False
    needs_training_rows = True
    json_path = ()

    repeated_ids: tuple[RepeatedId, ...]

    @classmethod
    def run(cls, context: AuditContext) -> Self:
        train = None if context.training is None else context.training.table
        return cls(repeated_ids(context.table, train, "audited", context.design))

    def warnings(self) -> list[CodedWarning]:
        return list(self.repeated_ids)

    def blocks(self, settings: AuditSettings, labels: ColumnLabels) -> list[Block]:
        return [Items([warning.text(labels) for warning in self.repeated_ids])]
