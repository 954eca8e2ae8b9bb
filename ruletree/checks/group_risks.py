"""Each group's events, and how well the probabilities rank and fit them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ruletree._base.findings import not_saved, saved_as
from ruletree._base.intervals import Estimate, auc
from ruletree.checks.base import GroupCheck
from ruletree.checks.context import AuditContext, Decisions
from ruletree.decisions.settings import AuditSettings
from ruletree.measures.calibration import CalibrationFigures, MisstatedRisk
from ruletree.measures.coded_warning import CodedWarning
from ruletree.model.core.labels import ColumnLabels
from ruletree.pages.blocks import estimate_cell
from ruletree.pages.page import Block, Cell, TableBlock


@dataclass(frozen=True, kw_only=True)
class GroupRisk:
    group: str
    n_rows: int = saved_as("rows")
    n_events: int = saved_as("events")
    event_rate: Estimate
    mean_probability: float
    auc: Estimate
    calibration_slope: Estimate

    @staticmethod
    def of(group: str, decisions: Decisions) -> "GroupRisk":
        is_event, risks = decisions.is_positive, decisions.risks
        mean_probability, ranking, slope = np.nan, Estimate(), Estimate()
        if risks is not None and len(risks):
            mean_probability = float(risks.mean())
            ranking = auc(is_event, risks, decisions.design)
            slope = CalibrationFigures.of(is_event, risks, decisions.design).slope
        return GroupRisk(
            group=group,
            n_rows=len(decisions),
            n_events=int(is_event.sum()),
            event_rate=decisions.rate(is_event),
            mean_probability=mean_probability,
            auc=ranking,
            calibration_slope=slope,
        )

    def cells(self) -> list[Cell]:
        return [
            self.group,
            f"{self.n_events:,} of {self.n_rows:,}",
            estimate_cell(self.event_rate),
            f"{Estimate(self.mean_probability):.1%}",
            estimate_cell(self.auc, ".3f"),
            estimate_cell(self.calibration_slope, ".2f"),
        ]


@dataclass(frozen=True)
class MisstatedGroupRisk(CodedWarning):
    code = MisstatedRisk.code
    group: str
    risk: MisstatedRisk
    feature: str = not_saved()

    def text(self, labels: ColumnLabels) -> str:
        return f"In the group “{self.group}” of “{labels(self.feature)}”: {self.risk.text(labels)}"


@dataclass(frozen=True, kw_only=True)
class FeatureRisks:
    feature: str = not_saved()
    risks: tuple[GroupRisk, ...]
    misstated_risks: tuple[MisstatedGroupRisk, ...]


@dataclass(frozen=True)
class GroupRisks(GroupCheck):
    name = "group_risks"
    version = 2
    needs_model = False
    needs_outcomes = True

    features: tuple[FeatureRisks, ...]

    @classmethod
    def run(cls, context: AuditContext) -> Self:
        decisions = context.decisions
        n_tests = sum(len(grouping.group_names) for grouping in context.groupings)

        def misstated(rows: Decisions, n_tests: int) -> MisstatedRisk | None:
            if rows.risks is None or not len(rows) or not context.model.adapter.has_risks:
                return None
            label = context.settings.pos_label
            return MisstatedRisk.found_in(label, rows.is_positive, rows.risks, rows.design, n_tests)

        is_right_overall = misstated(decisions.with_outcomes, 1) is None  # Or that warns for all.
        features = []
        for grouping in context.groupings:
            codes = np.where(decisions.has_outcome, grouping.codes, -1)
            groups = [
                (group, decisions.take(codes == code))
                for code, group in enumerate(grouping.group_names)
            ]
            wrong = tuple(
                MisstatedGroupRisk(group, risk, grouping.name)
                for group, rows in groups
                if is_right_overall and (risk := misstated(rows, n_tests))
            )
            risks = tuple(GroupRisk.of(group, rows) for group, rows in groups)
            features.append(FeatureRisks(feature=grouping.name, risks=risks, misstated_risks=wrong))
        return cls(tuple(features))

    def warnings(self) -> list[CodedWarning]:
        return [risk for feature in self.features for risk in feature.misstated_risks]

    def blocks(self, settings: AuditSettings, labels: ColumnLabels) -> list[Block]:
        events = f"With the outcome {labels.outcome_text(settings.pos_label)}"
        header = ["Group", events, "Rate", "Mean probability", "AUC", "Calibration slope"]
        return [
            TableBlock(
                header,
                [line.cells() for line in feature.risks],
                f"Risks by {labels(feature.feature)}. Where they fit, the mean probability is the "
                "rate, and the slope is 1",
            )
            for feature in self.features
        ]
