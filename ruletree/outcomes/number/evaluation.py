"""A regressor's metrics: RMSE, MAE and R², and the mean outcome of each rule's rows."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from math import sqrt
from typing import Any

import numpy as np

from ruletree._base.intervals import (
    Estimate,
    bounded_mean,
    mean,
    mean_error,
    r_squared,
    read_estimate,
)
from ruletree._base.sampling_design import SamplingDesign
from ruletree._base.wording import aligned_lines, count_text, plural, rounded_like, rounded_text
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

_MAIN_FIGURES = (Figure("rmse", "RMSE", ""), Figure("r2", "R²", ".3f"))


@dataclass(frozen=True, eq=False, repr=False)
class NumberEvaluation(Evaluation):
    """How far the predicted numbers are from the true ones.

    Attributes:
        rmse: The root of the mean squared error.
        mae: The mean absolute error.
        r2: One less the ratio of the squared errors to those of the baseline.
        baseline: The `rmse` of always predicting the mean of these rows.
    """

    rmse: float
    mae: float
    r2: float
    baseline: float

    def _figure_tables(self) -> list[list[str]]:
        summary = [
            ["Root mean squared error", f"{self.estimate('rmse')}"],
            ["The same for always the mean", f"{self.estimate('baseline')}"],
            ["Mean absolute error", f"{self.estimate('mae')}"],
            ["R²", f"{self.estimate('r2'):.3f}"],
        ]
        if self.rules is None:
            return [aligned_lines(summary, (0, 1))]
        rules = [["Rule", "Predicts", "Decides", "Actual mean"]] + [
            [
                line["rule"],
                "varies" if line["rule"] == "blend" else rounded_text(line["prediction"]),
                plural(line["rows"], "row"),
                f"{read_estimate(line, 'mean')}",
            ]
            for line in self.rules.to_dict("records")
        ]
        return [aligned_lines(summary, (0, 1)), aligned_lines(rules, (0, 3))]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NumberValidation(Validation, NumberEvaluation):
    """The cross-validated figures of a regressor, which pool the errors of all folds."""

    _fold_figures = _MAIN_FIGURES


class NumberMeasurement(Measurement):
    """Predicted numbers beside the true ones."""

    main_figures = _MAIN_FIGURES
    rule_figure = Figure("mean", "mean", "")
    tested_by = "mean of the target"

    def _evaluate(self) -> Evaluation:
        actual, design = self.actual, self.design
        # The mean of equal numbers can differ from them by rounding.
        centre = design.mean(actual) if np.ptp(actual) > 0 else actual[0]
        figures = {
            "rmse": _root_mean_square(actual - self.predicted, design),
            "mae": mean_error(actual - self.predicted, 1, design),
            "r2": r_squared(actual, self.predicted, design),
            "baseline": _root_mean_square(actual - centre, design.without_folds),
        }
        return NumberEvaluation(len(self), design.n_groups, rules=None, **interval_members(figures))

    def _validation(self, members: dict[str, Any]) -> Validation:
        return NumberValidation(**members)

    def rule_estimate(self, rows: np.ndarray) -> Estimate:
        values, design = self.actual[rows], self.design[rows]
        if len(values) > 1 and np.ptp(values) == 0 and np.ptp(self.actual) > 0:
            # The rule's outcomes are all equal, so the other rows show how far a new one could lie.
            return bounded_mean(values, float(self.actual.min()), float(self.actual.max()), design)
        found = mean(values, design)
        return replace(found, low=max(found.low, 0.0)) if self.actual.min() >= 0 else found

    def rule_failures(self, trial: RuleTrial) -> Iterator[tuple[RuleTally, str]]:
        """Yield the rules that are significantly off, and predict worse than the overall mean."""
        overall_mean = trial.training_y.mean()
        for rule in trial.rules:
            prediction = float(rule.prediction)
            actual = self.design[rule.rows].mean(self.actual[rule.rows])
            if abs(prediction - actual) <= abs(overall_mean - actual):
                continue
            found = self.rule_estimate(rule.rows)
            if prediction < found.low or prediction > found.high:
                has = f"its {len(rule.rows):,} have a mean of {rounded_text(actual)}"
                yield rule, f"it predicts {rounded_text(prediction)}, and {has}"

    @staticmethod
    def test_side_text(cells: Sequence[float]) -> str:
        n_rows, average, _ = cells
        return f"{rounded_text(average)} (n = {count_text(n_rows)})" if n_rows else "no rows"

    def verdict(self, name_of: Namer, aims_at_ranking: bool) -> Verdict:
        # R² compares the model's error with the baseline's, row by row.
        return Verdict.against("always giving the mean", self.evaluation.estimate("r2").low > 0)

    def result_clause(self, name_of: Namer) -> str:
        error = self.evaluation.estimate("mae").value
        usual = self.design.mean(np.abs(self.actual - self.design.mean(self.actual)))
        return (
            f"always giving their mean is off by {rounded_like(usual, usual)} on average. This "
            f"model is off by {rounded_like(error, error)}."
        )

    def summary(self, rows_text: str, name_of: Namer, *, is_constant: bool) -> list[str]:
        error = self.evaluation.estimate("rmse").phrase("")
        near = np.quantile(
            np.abs(self.actual - self.predicted),
            [0.5, 0.9],
            method="inverted_cdf",
            weights=self.design.relative_weights(len(self)),
        )
        half, most = (rounded_like(own, own) for own in near)
        return [
            f"Half of its predictions are within {half} of the real value, and nine in ten "
            f"within {most}.",
            f"On {rows_text} its typical error (RMSE) is {error}. That of always giving the mean "
            f"is {rounded_text(self.evaluation.estimate('baseline').value)}.",
        ]


def _root_mean_square(errors: np.ndarray, design: SamplingDesign) -> Estimate:
    return Estimate(*map(sqrt, astuple(mean_error(errors, 2, design))))
