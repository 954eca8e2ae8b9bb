"""An audit's first checks: what was audited, which rows have an outcome, and repeatability."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ruletree._base.findings import saved_as, saved_if_present
from ruletree._base.intervals import Estimate
from ruletree._base.wording import Label, plural
from ruletree.checks.audit_context import AuditContext
from ruletree.checks.base import Alert, Check, weights_notes


@dataclass(frozen=True, kw_only=True)
class Overview(Check[AuditContext]):
    """What was audited, how often it decides adversely, and how often it is right."""

    name = "overview"
    json_path = ()
    needs_model = False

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
        decisions, known, settings = context.decisions, context.decisions.known, context.settings
        return cls(
            model=context.saved_model_name or context.adapter.name,
            target=settings.target,
            adverse=settings.adverse,
            pos_label=settings.pos_label,
            threshold=settings.threshold,
            n_rows=len(decisions),
            adverse_rate=decisions.rate(context.is_adverse),
            accuracy=known.rate(known.is_right),
            baseline=known.rate(
                known.actual == np.bincount(known.actual, known.design.weights, 1).argmax()
            ),
            n_ids=decisions.design.n_groups,
        )

    def summary(self, context: AuditContext) -> list[str]:
        text = f"It gives the adverse decision to {self.adverse_rate.phrase()}."
        if not np.isnan(self.accuracy.value):
            text = (
                f"It is right on {self.accuracy.phrase()}. Always giving the commonest class is "
                f"right on {self.baseline.value:.1%}."
            )
        texts = [text, *weights_notes(context)]
        if context.settings.ids is None:
            return texts
        ids = f"{self.n_ids:,} values of {context.labels.quoted(context.settings.ids.name)}"
        return [*texts, f"The rows are of {ids}, and intervals and tests allow for that."]


@dataclass(frozen=True)
class Outcomes(Check[AuditContext]):
    """How many audited rows have a known outcome. Refused applicants, for example, often do not."""

    name = "outcomes"
    needs_model = False

    rows: int
    with_outcome: int
    adverse: int
    adverse_with_outcome: int

    @classmethod
    def applies_to(cls, context: AuditContext) -> bool:
        return bool(context.measured.outcomes.isna().any())

    @classmethod
    def run(cls, context: AuditContext) -> Self:
        is_known, is_adverse = context.decisions.has_outcome, context.is_adverse
        counts = (int(rows.sum()) for rows in (is_known, is_adverse, is_known & is_adverse))
        return cls(len(is_known), *counts)

    def warnings(self, context: AuditContext) -> list[Alert]:
        text = (
            f"Only {self.with_outcome:,} of the {plural(self.rows, 'row')} have an outcome, and "
            f"{self.adverse_with_outcome:,} of the {self.adverse:,} with an adverse decision. "
            "Every figure on errors, risks and calibration is for those rows alone. They may be "
            "only the approved, and then say little about the refused."
        )
        return [Alert("partial_outcomes", text)] if self.with_outcome else []

    def summary(self, context: AuditContext) -> list[str]:
        if self.with_outcome or context.has_follow_up:
            return []
        return ["No outcomes were given, so errors, calibration and net benefit are left out."]


@dataclass(frozen=True)
class Repeatability(Check[AuditContext]):
    """Whether the model gives the same answers when it is asked again."""

    name = "repeatability"

    rows_with_other_answers: int

    @classmethod
    def run(cls, context: AuditContext) -> Self:
        return cls(context.n_unrepeatable_rows)

    def warnings(self, context: AuditContext) -> list[Alert]:
        n_rows = self.rows_with_other_answers
        text = (
            f"The model is not repeatable: asked again, it gave other answers for {n_rows:,} of "
            "the audited rows. Its decisions, reasons and suggested changes are partly chance."
        )
        return [Alert("not_repeatable", text, doubts_all=True)] if n_rows else []
