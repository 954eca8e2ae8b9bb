"""How well the probabilities rank the rows."""

from dataclasses import dataclass
from typing import Self

from ruletree._base.intervals import Estimate, auc
from ruletree.checks.base import Check
from ruletree.checks.context import AuditContext
from ruletree.checks.performance import Performance, figures_table
from ruletree.decisions.settings import AuditSettings
from ruletree.model.core.labels import ColumnLabels
from ruletree.pages.page import Block


@dataclass(frozen=True)
class Auc(Check):
    name = "auc"
    version = 2
    section = Performance.section
    needs_model = False
    needs_outcomes = True
    json_path = ("performance",)

    auc: Estimate

    @classmethod
    def run(cls, context: AuditContext) -> Self:
        known = context.decisions.with_outcomes
        if known.risks is None:
            return cls(Estimate())
        return cls(auc(known.is_positive, known.risks, known.design))

    def blocks(self, settings: AuditSettings, labels: ColumnLabels) -> list[Block]:
        positive = labels.outcome_text(settings.pos_label)
        meaning = f"The chance that a row with the outcome {positive} scores above one without"
        return [figures_table([["AUC", meaning, f"{self.auc:.3f}"]])]
