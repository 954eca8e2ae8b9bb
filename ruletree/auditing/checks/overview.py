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
from ruletree.model.labels import ColumnLabels
from ruletree.reports.blocks import estimate_phrase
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

    def summary(self, settings: AuditSettings, labels: ColumnLabels) -> list[str]:
        sentences = [
            f"The model ({self.model}) was run on {plural(self.n_rows, 'row')}. It gave the "
            f"adverse decision, {labels.outcome_text(self.adverse)}, to "
            f"{estimate_phrase(self.adverse_rate)}."
        ]
        if self.threshold is not None:
            sentences.append(
                f"All decisions here are {labels.outcome_text(self.pos_label)} when its "
                "probability is at "
                f"least {exact_text(self.threshold)}."
            )
        if np.isnan(self.accuracy.value):
            return sentences
        sentences.append(
            f"It is right on {estimate_phrase(self.accuracy)}. Always giving the commonest class "
            f"is right on {self.baseline.value:.1%}."
        )
        return sentences
