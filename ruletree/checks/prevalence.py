"""The predictive values in a population where the positive class is rarer or commoner."""

from dataclasses import astuple, dataclass
from typing import Self

import numpy as np
from scipy.special import expit, logit

from ruletree._base.intervals import Estimate, risk_ratio
from ruletree.checks.base import Check
from ruletree.checks.context import AuditContext
from ruletree.checks.group_rates import with_value
from ruletree.checks.performance import ConfusionCounts, Performance, figures_table
from ruletree.decisions.settings import AuditSettings
from ruletree.model.core.labels import ColumnLabels
from ruletree.pages.page import Block


@dataclass(frozen=True)
class PredictiveValues:
    prevalence: float
    ppv: Estimate
    npv: Estimate

    @staticmethod
    def at(prevalence: float, counts: ConfusionCounts) -> "PredictiveValues":
        ratio_if_flagged = risk_ratio(
            counts.true_positive, counts.n_positive, counts.false_positive, counts.n_negative
        )
        ratio_if_cleared = risk_ratio(
            counts.true_negative, counts.n_negative, counts.false_negative, counts.n_positive
        )
        ppv = _posterior(prevalence, ratio_if_flagged)
        return PredictiveValues(prevalence, ppv, _posterior(1 - prevalence, ratio_if_cleared))


@dataclass(frozen=True)
class AtPrevalence(Check):
    name = "at_prevalence"
    version = 2
    section = Performance.section
    needs_model = False
    needs_outcomes = True
    json_path = ("performance",)

    at_prevalence: PredictiveValues | None
    """None unless the user stated a prevalence."""

    @classmethod
    def run(cls, context: AuditContext) -> Self:
        prevalence = context.settings.prevalence
        if prevalence is None:
            return cls(None)
        known = context.decisions.with_outcomes
        real = PredictiveValues.at(prevalence, ConfusionCounts.of(known))
        wide = PredictiveValues.at(prevalence, ConfusionCounts.effective(known))
        ppv, npv = with_value(wide.ppv, real.ppv.value), with_value(wide.npv, real.npv.value)
        return cls(PredictiveValues(prevalence, ppv, npv))

    def summary(self, settings: AuditSettings, labels: ColumnLabels) -> list[str]:
        values = self.at_prevalence
        if values is None or np.isnan(values.ppv.value):
            return []
        return [
            f"Where {values.prevalence * 100:.3g}% have that outcome, {values.ppv:.1%} of the "
            "flagged would have it."
        ]

    def blocks(self, settings: AuditSettings, labels: ColumnLabels) -> list[Block]:
        values = self.at_prevalence
        if values is None:
            return []
        meaning = f"If the prevalence were {values.prevalence * 100:.3g}%"
        lines = [
            ["Positive predictive value", meaning, f"{values.ppv:.1%}"],
            ["Negative predictive value", meaning, f"{values.npv:.1%}"],
        ]
        return [figures_table(lines)]


def _posterior(prior: float, likelihood_ratio: Estimate) -> Estimate:
    """Bayes's rule, on the ratio and on the ends of its interval."""
    with np.errstate(divide="ignore"):
        log_odds = logit(prior) + np.log(astuple(likelihood_ratio))
    return Estimate(*expit(log_odds).tolist())
