"""What was audited, how often it decides adversely, and how often it is right."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ruletree._base.findings import saved_as, saved_if_present
from ruletree._base.intervals import Estimate
from ruletree._base.wording import Label, exact_text, plural
from ruletree.checks.base import Check
from ruletree.checks.context import AuditContext
from ruletree.decisions.settings import AuditSettings
from ruletree.importers.adapter import Adapter
from ruletree.model.core.labels import ColumnLabels
from ruletree.pages.blocks import estimate_phrase, model_description
from ruletree.pages.page import SUMMARY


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
    n_ids: int | None = saved_if_present()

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
            adverse_rate=decisions.rate(decisions.is_adverse),
            accuracy=known.rate(known.is_right),
            baseline=known.rate(known.actual == np.bincount(known.actual, minlength=1).argmax()),
            n_ids=decisions.design.n_groups,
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
        text = f"It gives the adverse decision to {estimate_phrase(self.adverse_rate)}."
        if not np.isnan(self.accuracy.value):
            text = (
                f"It is right on {estimate_phrase(self.accuracy)}. Always giving the commonest "
                f"class is right on {self.baseline.value:.1%}."
            )
        if settings.ids is None:
            return [text]
        ids = f"{self.n_ids:,} values of {labels.quoted(settings.ids.name)}"
        return [text, f"The rows are of {ids}, and intervals and tests allow for that."]
