"""Which of the audited rows have an outcome. Those who were refused often cannot."""

from dataclasses import dataclass
from typing import Self

from ruletree._base.findings import saved_as
from ruletree._base.wording import plural
from ruletree.checks.base import Check
from ruletree.checks.context import AuditContext
from ruletree.decisions.settings import AuditSettings
from ruletree.measures.coded_warning import CodedWarning
from ruletree.model.core.labels import ColumnLabels
from ruletree.pages.page import SUMMARY


@dataclass(frozen=True, kw_only=True)
class OutcomeCounts(CodedWarning):
    code = "partial_outcomes"
    n_rows: int = saved_as("rows")
    n_known: int = saved_as("with_outcome")
    n_adverse: int = saved_as("adverse")
    n_adverse_known: int = saved_as("adverse_with_outcome")

    def text(self, labels: ColumnLabels) -> str:
        return (
            f"Only {self.n_known:,} of the {plural(self.n_rows, 'row')} have an outcome, and "
            f"{self.n_adverse_known:,} of the {self.n_adverse:,} with an adverse decision. Every "
            "figure on errors, risks and calibration is for those rows alone. They may be only the "
            "approved, and then say little about the refused."
        )


@dataclass(frozen=True)
class Outcomes(Check):
    name = "outcomes"
    section = SUMMARY
    needs_model = False
    json_path = ()

    outcomes: OutcomeCounts

    @classmethod
    def applies_to(cls, context: AuditContext) -> bool:
        return bool(context.outcomes.isna().any())

    @classmethod
    def run(cls, context: AuditContext) -> Self:
        decisions = context.decisions
        counts = OutcomeCounts(
            n_rows=len(decisions),
            n_known=len(decisions.with_outcomes),
            n_adverse=int(decisions.is_adverse.sum()),
            n_adverse_known=int(decisions.with_outcomes.is_adverse.sum()),
        )
        return cls(counts)

    def warnings(self) -> list[CodedWarning]:
        return [self.outcomes] if self.outcomes.n_known else []

    def summary(self, settings: AuditSettings, labels: ColumnLabels) -> list[str]:
        if self.outcomes.n_known:
            return []
        return ["No outcomes were given, so errors, calibration and net benefit are left out."]
