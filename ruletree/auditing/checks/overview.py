"""What was audited, how often it decides adversely, and how often it is right."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ruletree._base.findings import saved_as
from ruletree._base.intervals import Estimate, proportion
from ruletree._base.wording import Label, exact_text, plural
from ruletree.auditing.checks.base import Check
from ruletree.auditing.context import AuditContext
from ruletree.auditing.settings import AuditSettings
from ruletree.interop.adapter import Adapter
from ruletree.model.labels import ColumnLabels
from ruletree.reports.blocks import estimate_phrase, model_description
from ruletree.reports.page import SUMMARY


@dataclass(frozen=True, kw_only=True)
class Overview(Check):
    name = "overview"
    section = SUMMARY
    needs_model = False
    json_path = ()

    model: str
    target: str
    adverse: Label
    pos_label: Label
    threshold: float | None
    n_rows: int = saved_as("rows")
    adverse_rate: Estimate
    accuracy: Estimate
    baseline: Estimate
    """The accuracy of always giving the commonest class."""

    @classmethod
    def run(cls, context: AuditContext) -> Self:
        decisions = context.decisions
        n_rows = len(decisions)
        known = decisions.with_outcomes
        return cls(
            model=context.model_name,
            target=context.settings.target,
            adverse=context.settings.adverse,
            pos_label=context.settings.pos_label,
            threshold=context.settings.threshold,
            n_rows=n_rows,
            adverse_rate=proportion(decisions.is_adverse.sum(), n_rows),
            accuracy=proportion(known.is_right.sum(), len(known)),
            baseline=proportion(np.bincount(known.actual).max(initial=0), len(known)),
        )

    def decisions_text(self, labels: ColumnLabels) -> str:
        n_adverse = round(self.adverse_rate.value * self.n_rows)
        return (
            f"The model was run on {plural(self.n_rows, 'row')}, and gave the adverse decision, "
            f"{labels.outcome_text(self.adverse)}, to {n_adverse:,} of them "
            f"({self.adverse_rate.value:.1%})."
        )

    def model_text(self, adapter: Adapter, labels: ColumnLabels) -> str:
        what = model_description(adapter)
        if self.threshold is None:
            return f"This model is {what}."
        return (
            f"This model is {what}. All decisions here are {labels.outcome_text(self.pos_label)} "
            f"when its probability is at least {exact_text(self.threshold)}."
        )

    def summary(self, settings: AuditSettings, labels: ColumnLabels) -> list[str]:
        if np.isnan(self.accuracy.value):
            return [f"It gives the adverse decision to {estimate_phrase(self.adverse_rate)}."]
        return [
            f"It is right on {estimate_phrase(self.accuracy)}. Always giving the commonest class "
            f"is right on {self.baseline.value:.1%}."
        ]
