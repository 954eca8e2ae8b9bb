"""Whether the probabilities can be taken at their word."""

from dataclasses import dataclass
from typing import Self

from ruletree.auditing.checks.base import Check
from ruletree.auditing.context import AuditContext
from ruletree.auditing.settings import AuditSettings
from ruletree.evaluation.calibration import CalibrationFigures
from ruletree.model.labels import ColumnLabels
from ruletree.reports.calibration_blocks import calibration_blocks, calibration_cautions
from ruletree.reports.elements import Block


@dataclass(frozen=True)
class Calibration(Check):
    name = "calibration"
    version = 3
    section = "Calibration and net benefit"
    needs_model = False
    needs_outcomes = True
    json_path = ("performance",)

    calibration: CalibrationFigures | None
    """None for a model without probabilities."""

    @classmethod
    def run(cls, context: AuditContext) -> Self:
        risks = context.decisions.with_outcomes.risks
        if risks is None:
            return cls(None)
        return cls(CalibrationFigures.of(context.decisions.with_outcomes.is_positive, risks))

    def cautions(self, labels: ColumnLabels) -> list[str]:
        return calibration_cautions(self.calibration)

    def blocks(self, settings: AuditSettings, labels: ColumnLabels) -> list[Block]:
        if self.calibration is None:
            return ["Calibration is left out: the model gives no probabilities."]
        return calibration_blocks(self.calibration)
