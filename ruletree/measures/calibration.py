"""Whether probabilities can be taken at their word."""

from dataclasses import dataclass
from math import sqrt

import numpy as np
from scipy.special import expit, logit

from ruletree._base.findings import saved_as
from ruletree._base.intervals import Estimate, Z, bounded_mean, observed_over_expected, rate
from ruletree._base.sampling_design import INDEPENDENT, SamplingDesign
from ruletree._base.wording import Label
from ruletree.measures.coded_warning import CodedWarning
from ruletree.model.core.labels import ColumnLabels

_MAX_BINS = 10
_ROWS_PER_BIN = 25  # At least, or a bin's rate is mostly noise.
_MAX_NEWTON_STEPS = 100
_LEVEL = 0.01
_LARGE_ODDS_RATIO = 1.25


@dataclass(frozen=True, kw_only=True)
class MisstatedRisk(CodedWarning):
    """The risks are too high or too low on the whole, which the calibration slope cannot see."""

    code = "misstated_risk"
    label: Label = saved_as("class")
    expected: float
    observed: float
    ratio: Estimate

    @staticmethod
    def found_in(
        label: Label,
        is_event: np.ndarray,
        risks: np.ndarray,
        design: SamplingDesign = INDEPENDENT,
        n_tests: int = 1,
    ) -> "MisstatedRisk | None":
        """If the events differ from the expected ones at the 1% level, and by enough to matter.

        That is judged by the odds, so that it does not depend on which class is the event.
        """
        observed, expected = float(is_event.mean()), float(risks.mean())
        lesser, greater = sorted([observed * (1 - expected), expected * (1 - observed)])
        if greater <= _LARGE_ODDS_RATIO * lesser:
            return None
        is_rarer, of_rarer = (is_event, risks) if expected <= 0.5 else (~is_event, 1 - risks)
        strict = observed_over_expected(is_rarer, of_rarer, design, _LEVEL / n_tests)
        if strict.low <= 1 <= strict.high:
            return None
        ratio = observed_over_expected(is_event, risks, design)
        return MisstatedRisk(label=label, expected=expected, observed=observed, ratio=ratio)

    def text(self, labels: ColumnLabels) -> str:
        return (
            f"Its risks are too {'low' if self.observed > self.expected else 'high'}: it expects "
            f"the outcome {labels.outcome_text(self.label)} in {self.expected:.1%} of these rows, "
            f"and {self.observed:.1%} have it. Observed over expected is {self.ratio:.2f}."
        )


@dataclass(frozen=True, kw_only=True)
class CalibrationBin:
    n_rows: int = saved_as("rows")
    predicted: float
    observed: Estimate


@dataclass(frozen=True, kw_only=True)
class CalibrationFigures:
    brier: Estimate
    observed_over_expected: Estimate
    slope: Estimate
    n_certain: int = saved_as("certain_rows")
    """The rows with a probability of 0 or 1. The slope leaves out their infinite log odds."""
    n_certain_wrong: int = saved_as("certain_rows_wrong")
    bins: tuple[CalibrationBin, ...]

    @staticmethod
    def of(
        is_positive: np.ndarray, risks: np.ndarray, design: SamplingDesign = INDEPENDENT
    ) -> "CalibrationFigures":
        risks = np.clip(risks.astype(float), 0, 1)  # A sum of shares can pass 1 by rounding.
        is_certain = (risks == 0) | (risks == 1)
        return CalibrationFigures(
            brier=bounded_mean((risks - is_positive) ** 2, 0, 1, design),
            observed_over_expected=observed_over_expected(is_positive, risks, design),
            slope=_slope(is_positive[~is_certain], logit(risks[~is_certain]), design[~is_certain]),
            n_certain=int(is_certain.sum()),
            n_certain_wrong=int(np.sum(is_certain & (risks != is_positive))),
            bins=_bins(is_positive, risks, design),
        )


def _bins(
    is_positive: np.ndarray, risks: np.ndarray, design: SamplingDesign
) -> tuple[CalibrationBin, ...]:
    """Of about equal size. Rows with the same risk stay together, in the bin of their middle."""
    n_bins = np.clip(len(risks) // _ROWS_PER_BIN, 2, _MAX_BINS)
    _, places, counts = np.unique(risks, return_inverse=True, return_counts=True)
    middles = counts.cumsum() - counts / 2
    bin_of_row = (middles * n_bins // len(risks))[places]
    members = [bin_of_row == index for index in np.unique(bin_of_row)]
    return tuple(
        CalibrationBin(
            n_rows=int(is_member.sum()),
            predicted=float(risks[is_member].mean()),
            observed=rate(is_positive[is_member], design[is_member]),
        )
        for is_member in members
    )


def _slope(is_positive: np.ndarray, log_odds: np.ndarray, design: SamplingDesign) -> Estimate:
    """Of a logistic regression on the predicted log odds, with Wald's interval."""
    positives = log_odds[is_positive]
    negatives = log_odds[~is_positive]
    if not len(positives) or not len(negatives):
        return Estimate()
    if positives.min() >= negatives.max() or negatives.min() >= positives.max():
        return Estimate()  # The likelihood has no maximum.
    inputs = np.column_stack([np.ones(len(log_odds)), log_odds - log_odds.mean()])
    coefficients = np.zeros(2)
    for _ in range(_MAX_NEWTON_STEPS):
        fitted = expit(inputs @ coefficients)
        information = inputs.T @ (inputs * (fitted * (1 - fitted))[:, None])
        if not np.linalg.det(information) > 1e-9 * np.prod(information.diagonal()):
            break
        step = np.linalg.solve(information, inputs.T @ (is_positive - fitted))
        # A whole step can overshoot where one class is rare.
        loss = _log_loss(is_positive, inputs @ coefficients)
        while _log_loss(is_positive, inputs @ (coefficients + step)) > loss * (1 + 1e-9):
            step /= 2
        coefficients += step
        if np.abs(step).max() < 1e-9:
            slope = float(coefficients[1])
            covariances = np.linalg.inv(information)[1]
            influences = inputs @ covariances * (is_positive - fitted)
            # Folds count twice: luck that raises their slope lowers the final model's true one.
            margin = Z * sqrt(covariances[1] * design.effect(influences) * design.other_effect)
            return Estimate(slope, slope - margin, slope + margin)
    return Estimate()


def _log_loss(is_positive: np.ndarray, log_odds: np.ndarray) -> float:
    return float(np.logaddexp(0, np.where(is_positive, -log_odds, log_odds)).sum())
