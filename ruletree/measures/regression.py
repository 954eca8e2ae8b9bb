"""How well a regressor does on rows whose target is known."""

from dataclasses import dataclass
from math import sqrt

import numpy as np
import pandas as pd

from ruletree._base.intervals import (
    Estimate,
    bounded_mean,
    mean,
    mean_error,
    r_squared,
    read_estimate,
)
from ruletree._base.sampling_design import INDEPENDENT, SamplingDesign
from ruletree._base.wording import aligned_lines, plural, rounded_text
from ruletree.measures.result import Evaluation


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

    def _tables(self) -> list[list[str]]:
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


def rule_mean(
    actual: np.ndarray, decided: np.ndarray, design: SamplingDesign = INDEPENDENT
) -> Estimate:
    """The mean target of the rows at these positions.

    Where theirs are all equal, the other rows show how far an unseen value could lie.
    """
    values = actual[decided]
    if len(values) > 1 and np.ptp(values) == 0 and np.ptp(actual) > 0:
        return bounded_mean(values, float(actual.min()), float(actual.max()), design[decided])
    return mean(values, design[decided])


def _root_mean_square(errors: np.ndarray, design: SamplingDesign) -> Estimate:
    squared = mean_error(errors, 2, design)
    return Estimate(sqrt(squared.value), sqrt(squared.low), sqrt(squared.high))


def evaluate_numbers(
    actual: np.ndarray,
    predicted: np.ndarray,
    rules: pd.DataFrame | None,
    design: SamplingDesign = INDEPENDENT,
) -> NumberEvaluation:
    # The mean of equal numbers can differ from them by rounding.
    centre = actual.mean() if np.ptp(actual) > 0 else actual[0]
    figures = {
        "rmse": _root_mean_square(actual - predicted, design),
        "mae": mean_error(actual - predicted, 1, design),
        "r2": r_squared(actual, predicted, design),
        "baseline": _root_mean_square(actual - centre, design.without_folds),
    }
    return NumberEvaluation(
        n_rows=len(actual),
        n_groups=design.n_groups,
        intervals={name: (figure.low, figure.high) for name, figure in figures.items()},
        rules=rules,
        **{name: figure.value for name, figure in figures.items()},
    )
