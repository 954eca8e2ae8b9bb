"""Whether the audited rows have missing or unseen values that the training rows had not."""

from dataclasses import dataclass
from typing import Self

from ruletree.checks.base import Check
from ruletree.checks.context import AuditContext
from ruletree.decisions.settings import AuditSettings
from ruletree.measures.coded_warning import CodedWarning
from ruletree.measures.new_values import NewValues, new_values
from ruletree.model.core.labels import ColumnLabels
from ruletree.pages.blocks import DATA_SECTION
from ruletree.pages.page import Block, Items


@dataclass(frozen=True)
class BrokenFeed(Check):
    name = "new_values"
    section = DATA_SECTION
    needs_training_rows = True
    json_path = ()

    new_values: NewValues

    @classmethod
    def run(cls, context: AuditContext) -> Self:
        model = context.model
        training = context.training
        train = None if training is None else training.rows
        columns = set(context.columns)
        if training is not None:
            columns &= set(training.columns)
        return cls(
            new_values(
                model.schema,
                train,
                context.rows,
                columns,
                model.inputs,
                "audited",
                model.adapter.is_not_columns,
            )
        )

    def warnings(self) -> list[CodedWarning]:
        return self.new_values.warnings()

    def blocks(self, settings: AuditSettings, labels: ColumnLabels) -> list[Block]:
        return [Items([warning.text(labels) for warning in self.warnings()])]
