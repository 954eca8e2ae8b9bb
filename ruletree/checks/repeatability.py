"""Whether the model gives the same answers when it is asked again."""

from dataclasses import dataclass
from typing import Self

from ruletree.checks.base import Check
from ruletree.checks.context import AuditContext
from ruletree.measures.coded_warning import CodedWarning
from ruletree.model.core.labels import ColumnLabels
from ruletree.pages.page import SUMMARY


@dataclass(frozen=True)
class NotRepeatable(CodedWarning):
    code = "not_repeatable"
    also_warns_in_python = True
    n_rows: int

    def text(self, labels: ColumnLabels) -> str:
        return (
            f"The model is not repeatable: asked again, it gave other answers for {self.n_rows:,} "
            "of the audited rows. Its decisions, reasons and suggested changes are partly chance."
        )


@dataclass(frozen=True)
class Repeatability(Check):
    name = "repeatability"
    section = SUMMARY

    rows_with_other_answers: int

    @classmethod
    def run(cls, context: AuditContext) -> Self:
        return cls(context.n_unrepeatable_rows)

    def warnings(self) -> list[CodedWarning]:
        return [NotRepeatable(self.rows_with_other_answers)] if self.rows_with_other_answers else []
