"""Whether one person or account has several rows, or rows in the training table too."""

from dataclasses import dataclass
from typing import Self

from ruletree.checks.base import Check
from ruletree.checks.context import AuditContext
from ruletree.decisions.settings import AuditSettings
from ruletree.measures.coded_warning import CodedWarning
from ruletree.measures.repeated_ids import RepeatedId, repeated_ids
from ruletree.model.core.labels import ColumnLabels
from ruletree.pages.blocks import DATA_SECTION
from ruletree.pages.page import Block, Items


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
