"""A survival model's metrics: concordance, and the Brier score and calibration at the horizon."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass
from functools import cached_property
from math import isnan
from typing import Any

import numpy as np

from ruletree._base.intervals import Estimate, mean, read_estimate
from ruletree._base.wording import aligned_lines, count_text, exact_text, plural
from ruletree.outcomes.evaluation import (
    Evaluation,
    Figure,
    Measurement,
    Namer,
    RuleTally,
    RuleTrial,
    Validation,
    Verdict,
    interval_members,
)
from ruletree.outcomes.follow_up.curves import Curve, censoring_weights, concordance, kaplan_meier

_MAIN_FIGURES = (Figure("concordance", "Concordance", ".3f"), Figure("brier", "Brier score", ".3f"))


def too_short_text(horizon: float) -> str:
    return (
        f"No row was followed to the horizon of {exact_text(horizon)}, so the risks cannot be "
        "checked. Are the times in the model's unit?"
    )


@dataclass(frozen=True, eq=False, repr=False)
class FollowUpEvaluation(Evaluation):
    """How well the risks order the events, and how near they are to what happened by the horizon.

    Figures at the horizon are NaN if no row was followed so long.

    Attributes:
        concordance: Harrell's C: of the pairs of rows in which one is known to have had the event
            first, the share in which that one has the higher risk.
        brier: The mean squared error of the risks, with weights for censoring.
        baseline: The `brier` of giving every row the `event_rate`.
        event_rate: The Kaplan–Meier risk of all the rows.
        observed_over_expected: That over the mean predicted risk.
    """

    concordance: float
    brier: float
    baseline: float
    event_rate: float
    observed_over_expected: float
    horizon: float

    def _figure_tables(self) -> list[list[str]]:
        by = f"by {exact_text(self.horizon)}"
        summary = [
            ["Concordance", f"{self.estimate('concordance'):.3f}"],
            [f"Brier score, {by}", f"{self.estimate('brier'):.3f}"],
            ["The same for one risk for all", f"{self.estimate('baseline'):.3f}"],
            [f"Kaplan–Meier risk, {by}", f"{self.estimate('event_rate'):.1%}"],
            ["Observed over expected", f"{self.estimate('observed_over_expected'):.2f}"],
        ]
        figures = aligned_lines(summary, (0, 1))
        figures += [too_short_text(self.horizon)] * isnan(self.event_rate)
        if self.rules is None:
            return [figures]
        rules = [["Rule", "Predicts", "Decides", "Kaplan–Meier risk"]] + [
            [
                line["rule"],
                f"{line['prediction']:.1%}",
                plural(line["rows"], "row"),
                f"{read_estimate(line, 'event_rate'):.1%}",
            ]
            for line in self.rules.to_dict("records")
        ]
        return [figures, aligned_lines(rules, (0, 3))]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FollowUpValidation(Validation, FollowUpEvaluation):
    """The cross-validated figures of a survival model. Concordance pairs rows within each fold."""

    _fold_figures = _MAIN_FIGURES


@dataclass(frozen=True, eq=False, kw_only=True)
class FollowUpMeasurement(Measurement):
    """Predicted risks by a horizon, beside the rows' follow-up."""

    horizon: float

    main_figures = _MAIN_FIGURES
    rule_figure = Figure("event_rate", "Kaplan–Meier risk", ".1%")
    tested_by = "times of the events"

    @property
    def risks(self) -> np.ndarray:
        return self.predicted

    @cached_property
    def case_weights(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's weight as one with the event by the horizon, and as one without."""
        return censoring_weights(self.actual, self.horizon, self.design.relative_weights(len(self)))

    def curve(self, rows: Any, times: np.ndarray) -> tuple[Curve, float]:
        """Return the Kaplan–Meier curve of some rows, and its design effect."""
        y = self.actual[rows]
        effect = self.design[rows].without_folds.effect((y >= 0) & (y <= self.horizon))
        return kaplan_meier(y, self.design[rows].relative_weights(len(y)), times), effect

    def rule_estimate(self, rows: Any) -> Estimate:
        curve, effect = self.curve(rows, np.array([0, self.horizon]))
        return curve.risk(effect)

    def _evaluate(self) -> Evaluation:
        observed, expected = self.rule_estimate(slice(None)), self.design.mean(self.predicted)
        cases, controls = self.case_weights / self.design.relative_weights(len(self))

        def brier(risks: np.ndarray | float) -> Estimate:
            if isnan(observed.value):
                return Estimate()
            found = mean(cases * (1 - risks) ** 2 + controls * risks**2, self.design)
            return Estimate(found.value, max(found.low, 0), found.high)

        ratios = (own / expected for own in astuple(observed)) if expected else ()
        figures = {
            "concordance": concordance(self.actual, self.predicted, self.design, self.folds),
            "brier": brier(self.predicted),
            "baseline": brier(observed.value),
            "event_rate": observed,
            "observed_over_expected": Estimate(*map(float, ratios)),
        }
        members: dict[str, Any] = {"rules": None, "horizon": self.horizon}
        members |= interval_members(figures)
        return FollowUpEvaluation(len(self), self.design.n_groups, **members)

    def _validation(self, members: dict[str, Any]) -> Validation:
        return FollowUpValidation(**members)

    def rule_failures(self, trial: RuleTrial) -> Iterator[tuple[RuleTally, str]]:
        """Yield the rules that are significantly off, and further off than the overall risk is."""
        overall = self.evaluation.estimate("event_rate").value
        for rule in trial.rules:
            risk, found = float(rule.prediction), self.rule_estimate(rule.rows)
            is_worse = abs(risk - found.value) > abs(overall - found.value)
            if is_worse and not found.low <= risk <= found.high:
                yield (
                    rule,
                    f"it predicts {risk:.1%}, and its {len(rule.rows):,} rows have {found:.1%}",
                )

    @staticmethod
    def test_side_text(cells: Sequence[float]) -> str:
        n_rows, events, expected = map(count_text, cells)
        return f"{events} events in {n_rows}, {expected} expected"

    def verdict(self, name_of: Namer, aims_at_ranking: bool) -> Verdict:
        return Verdict.against(
            "giving everyone the same risk", self.evaluation.estimate("concordance").low > 0.5
        )

    def result_clause(self, name_of: Namer) -> str:
        low, high = np.quantile(self.predicted, [1 / 3, 2 / 3], method="inverted_cdf")
        ends = self.predicted <= low, self.predicted >= max(high, np.nextafter(low, 1))
        overall, lowest, highest = (
            100 * self.rule_estimate(rows).value if rows.any() else np.nan
            for rows in (np.ones(len(self), bool), *ends)
        )
        if not np.isnan(overall + lowest + highest):
            return (
                f"about {overall:.0f} in 100 had the event by the follow-up time "
                f"{exact_text(self.horizon)}. It was "
                f"{highest:.0f} in 100 among the {ends[1].sum():,} to whom this model gave the "
                f"highest risks, and {lowest:.0f} among the {ends[0].sum():,} with the lowest."
            )
        share = Estimate(self.evaluation.estimate("concordance").value)
        return f"in {share:.0%} of pairs it gave the higher risk to the one with the earlier event."

    def summary(self, rows_text: str, name_of: Namer, *, is_constant: bool) -> list[str]:
        figure = self.evaluation.estimate
        return [
            f"On {rows_text} its concordance is {figure('concordance').phrase('.3f')}, where "
            "guessing has 0.5.",
            f"Its mean risk by {exact_text(self.horizon)} is "
            f"{self.design.mean(self.predicted):.1%}, and the Kaplan–Meier risk of those rows is "
            f"{figure('event_rate').phrase()}.",
            f"It rests on {plural(int(np.sum(self.actual >= 0)), 'event')} in these rows. All "
            "others count as censored, so if another event can prevent this one, the risks are "
            "too high.",
        ]
