"""Whether probabilities can be taken at their word."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from ruletree._base.findings import saved_as
from ruletree._base.intervals import Estimate, Z, bounded_mean, proportion

_MAX_BINS = 10
_ROWS_PER_BIN = 25  # At least, or a bin's rate is mostly noise.
_MAX_NEWTON_STEPS = 100


@dataclass(frozen=True, kw_only=True)
class CalibrationBin:
    n_rows: int = saved_as("rows")
    predicted: float
    observed: Estimate


@dataclass(frozen=True, kw_only=True)
class CalibrationFigures:
    brier: Estimate
    slope: Estimate
    n_certain: int = saved_as("certain_rows")
    """The rows with a probability of 0 or 1. The slope leaves out their infinite log odds."""
    n_certain_wrong: int = saved_as("certain_rows_wrong")
    bins: tuple[CalibrationBin, ...]

    @staticmethod
    def of(is_positive: np.ndarray, risks: np.ndarray) -> "CalibrationFigures":
        risks = np.clip(risks.astype(float), 0, 1)  # A sum of shares can pass 1 by rounding.
        is_certain = (risks == 0) | (risks == 1)
        return CalibrationFigures(
            brier=bounded_mean((risks - is_positive) ** 2, 0, 1),
            slope=_slope(is_positive[~is_certain], logit(risks[~is_certain])),
            n_certain=int(is_certain.sum()),
            n_certain_wrong=int(np.sum(is_certain & (risks != is_positive))),
            bins=_bins(is_positive, risks),
        )


def _bins(is_positive: np.ndarray, risks: np.ndarray) -> tuple[CalibrationBin, ...]:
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
            observed=proportion(is_positive[is_member].sum(), is_member.sum()),
        )
        for is_member in members
    )


def _slope(is_positive: np.ndarray, log_odds: np.ndarray) -> Estimate:
    """Of a logistic regression on the predicted log odds, with Wald's interval."""
    positives = log_odds[is_positive]
    negatives = log_odds[~is_positive]
    if not len(positives) or not len(negatives):
        return Estimate()
    if positives.min() >= negatives.max() or negatives.min() >= positives.max():
        return Estimate()  # The likelihood has no maximum.
    design = np.column_stack([np.ones(len(log_odds)), log_odds - log_odds.mean()])
    coefficients = np.zeros(2)
    for _ in range(_MAX_NEWTON_STEPS):
        fitted = expit(design @ coefficients)
        information = design.T @ (design * (fitted * (1 - fitted))[:, None])
        if not np.linalg.det(information) > 1e-9 * np.prod(information.diagonal()):
            break
        step = np.linalg.solve(information, design.T @ (is_positive - fitted))
        # A whole step can overshoot where one class is rare.
        loss = _log_loss(is_positive, design @ coefficients)
        while _log_loss(is_positive, design @ (coefficients + step)) > loss * (1 + 1e-9):
            step /= 2
        coefficients += step
        if np.abs(step).max() < 1e-9:
            slope = float(coefficients[1])
            margin = Z * float(np.sqrt(np.linalg.inv(information)[1, 1]))
            return Estimate(slope, slope - margin, slope + margin)
    return Estimate()


def _log_loss(is_positive: np.ndarray, log_odds: np.ndarray) -> float:
    return float(np.logaddexp(0, np.where(is_positive, -log_odds, log_odds)).sum())
