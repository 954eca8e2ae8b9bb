"""Whether the probabilities can be taken at their word."""

from dataclasses import dataclass
from math import isfinite
from typing import Self

from ruletree.checks.base import Check
from ruletree.checks.context import AuditContext
from ruletree.decisions.settings import AuditSettings
from ruletree.measures.calibration import CalibrationFigures, MisstatedRisk
from ruletree.measures.coded_warning import CodedWarning
from ruletree.model.core.labels import ColumnLabels
from ruletree.pages.blocks import estimate_phrase
from ruletree.pages.calibration_blocks import calibration_blocks, calibration_cautions
from ruletree.pages.page import Block


@dataclass(frozen=True)
class Calibration(Check):
    name = "calibration"
    version = 4
    section = "Calibration and net benefit"
    needs_model = False
    needs_outcomes = True
    json_path = ("performance",)

    calibration: CalibrationFigures | None
    """None for a model without probabilities."""
    misstated_risk: MisstatedRisk | None

    @classmethod
    def run(cls, context: AuditContext) -> Self:
        known = context.decisions.with_outcomes
        if known.risks is None or not context.model.adapter.has_risks:
            return cls(None, None)
        rows = known.is_positive, known.risks, known.design
        misstated = MisstatedRisk.found_in(context.settings.pos_label, *rows)
        return cls(CalibrationFigures.of(*rows), misstated)

    def warnings(self) -> list[CodedWarning]:
        return [self.misstated_risk] if self.misstated_risk else []

    def summary(self, settings: AuditSettings, labels: ColumnLabels) -> list[str]:
        ratio = self.calibration and self.calibration.observed_over_expected
        if self.misstated_risk or not ratio or not isfinite(ratio.value):
            return []
        return [
            f"Observed over expected is {estimate_phrase(ratio, '.2f')}: the rows with that "
            "outcome, over the number that its risks add up to."
        ]

    def cautions(self, labels: ColumnLabels) -> list[str]:
        return calibration_cautions(self.calibration)

    def blocks(self, settings: AuditSettings, labels: ColumnLabels) -> list[Block]:
        if self.calibration is None:
            return ["Calibration is left out: the model gives no probabilities."]
        return calibration_blocks(self.calibration)
