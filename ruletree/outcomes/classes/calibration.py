"""Calibration: whether, of the rows that are given a risk of 30%, about 30% have the outcome."""

from dataclasses import dataclass
from math import sqrt

import numpy as np
import scipy  # Its subpackages load when they are first used.

from ruletree._base.findings import saved_as
from ruletree._base.intervals import Estimate, Z, bounded_mean, observed_over_expected, rate
from ruletree._base.sampling_design import INDEPENDENT, SamplingDesign

_MAX_BINS = 10
_MAX_NEWTON_STEPS = 100
_ROWS_PER_BIN = 25  # At least, or a bin's rate is mostly noise.


@dataclass(frozen=True)
class CalibrationBin:
    """Some rows of similar risk: their mean predicted risk, and their observed rate."""

    rows: int
    predicted: float
    observed: Estimate


@dataclass(frozen=True, kw_only=True)
class CalibrationFigures:
    """The Brier score, observed over expected, and the calibration slope and curve."""

    brier: Estimate
    observed_over_expected: Estimate
    slope: Estimate
    n_certain: int = saved_as("certain_rows")
    """The number of rows with probability 0 or 1. The slope omits their infinite log odds."""
    n_certain_wrong: int = saved_as("certain_rows_wrong")
    bins: tuple[CalibrationBin, ...]

    @staticmethod
    def of(
        is_event: np.ndarray, risks: np.ndarray, design: SamplingDesign = INDEPENDENT
    ) -> "CalibrationFigures":
        risks = np.clip(risks.astype(float), 0, 1)  # A sum of shares can pass 1 by rounding.
        is_certain = (risks == 0) | (risks == 1)
        bin_of_row = equal_bins(risks, int(np.clip(len(risks) // _ROWS_PER_BIN, 2, _MAX_BINS)))
        members = [np.flatnonzero(bin_of_row == index) for index in range(bin_of_row.max() + 1)]
        return CalibrationFigures(
            brier=bounded_mean((risks - is_event) ** 2, 0, 1, design),
            observed_over_expected=observed_over_expected(is_event, risks, design),
            slope=calibration_slope(is_event, risks, design),
            n_certain=int(is_certain.sum()),
            n_certain_wrong=int(np.sum(is_certain & (risks != is_event))),
            bins=tuple(
                CalibrationBin(len(at), design[at].mean(risks[at]), rate(is_event[at], design[at]))
                for at in members
            ),
        )


def equal_bins(values: np.ndarray, n_bins: int) -> np.ndarray:
    """Number each value's bin from 0, for at most `n_bins` bins with about as many values each.

    Equal values stay together, in the bin of their middle: 1 2 2 2 3 4 in 3 bins is 0 1 1 1 2 2.
    """
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    middles = counts.cumsum() - counts / 2
    return np.unique(middles * n_bins // len(values), return_inverse=True)[1][places]


def calibration_slope(is_event: np.ndarray, risks: np.ndarray, design: SamplingDesign) -> Estimate:
    """Estimate the slope of a logistic regression on the risks' log odds, with Wald's interval.

    It is fitted by Newton's method, which also gives the information matrix for the interval.
    """
    is_uncertain = (risks > 0) & (risks < 1)
    is_event, design = is_event[is_uncertain], design[is_uncertain]
    log_odds = scipy.special.logit(risks[is_uncertain].astype(float))
    events, others = log_odds[is_event], log_odds[~is_event]
    if not (len(events) and len(others)):
        return Estimate()
    if events.min() >= others.max() or others.min() >= events.max():
        return Estimate()  # The risks separate the classes, so the likelihood has no maximum.
    inputs = np.column_stack([np.ones(len(log_odds)), log_odds - log_odds.mean()])
    signs, weights = np.where(is_event, -1, 1), design.relative_weights(len(is_event))

    def log_loss(coefficients: np.ndarray) -> float:
        return float(weights @ np.logaddexp(0, signs * (inputs @ coefficients)))

    coefficients = np.zeros(2)
    for _ in range(_MAX_NEWTON_STEPS):
        fitted = scipy.special.expit(inputs @ coefficients)
        information = inputs.T @ (inputs * (weights * fitted * (1 - fitted))[:, None])
        if not np.linalg.det(information) > 1e-9 * np.prod(information.diagonal()):
            break
        step = np.linalg.solve(information, inputs.T @ (weights * (is_event - fitted)))
        loss = log_loss(coefficients)
        while log_loss(coefficients + step) > loss * (1 + 1e-9):
            step /= 2  # A whole step can overshoot where one class is rare.
        coefficients += step
        if np.abs(step).max() < 1e-9:
            slope, covariances = float(coefficients[1]), np.linalg.inv(information)[1]
            influences = inputs @ covariances * (is_event - fitted)
            # Folds count twice: luck that raises their slope lowers the final model's true one.
            margin = Z * sqrt(covariances[1] * design.effect(influences) * design.other_effect)
            return Estimate(slope, slope - margin, slope + margin)
    return Estimate()
