"""The distributions of a generalised linear model, each with its canonical link.

A row's *score* is on the scale of the link, such as log odds. Some rows are summed up by their
total weight and their *events*, which is the weighted sum of their outcomes.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from scipy.special import expit, logit, xlogy

_MAX_STEPS = 50


class Family(ABC):
    """How a score gives the mean of an outcome, and how the outcome varies about that mean."""

    has_free_variance = False
    """Whether the variance must be estimated, since the mean does not give it."""

    @abstractmethod
    def mean(self, scores: np.ndarray) -> np.ndarray:
        """Return the expected outcome at each score."""

    @abstractmethod
    def score(self, mean: float) -> float:
        """Return the score at which this outcome is expected."""

    @abstractmethod
    def variance(self, means: Any) -> Any:
        """Return the variance of an outcome with each of these means."""

    @abstractmethod
    def losses(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Return each row's negative log-likelihood, up to a constant."""

    @abstractmethod
    def log_likelihood(self, weights: Any, events: Any) -> np.ndarray:
        """Return the log-likelihood of each group at its own mean, up to a constant."""

    def signed_root(
        self, weights: Any, events: Any, all_weight: Any, all_events: Any
    ) -> np.ndarray:
        """Return the signed root of the likelihood-ratio statistic of each group against the rest.

        Unlike Pearson's test it is not fooled by three events in a small group of a rare class.
        """
        apart = self.log_likelihood(weights, events)
        apart = apart + self.log_likelihood(all_weight - weights, all_events - events)
        statistic = 2 * np.maximum(apart - self.log_likelihood(all_weight, all_events), 0)
        return np.sign(events - weights * (all_events / all_weight)) * np.sqrt(statistic)

    def regression(
        self,
        features: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray,
        ridge: float = 0.0,
        offsets: np.ndarray | float = 0.0,
    ) -> np.ndarray:
        """Fit a generalised linear model by Newton's method, and return its coefficients.

        The first feature must be 1. `ridge` is the precision of a normal prior on the others.
        """
        coefficients = np.zeros(features.shape[1])
        coefficients[0] = self.score(np.average(y, weights=weights))
        coefficients[0] -= np.sum(weights * offsets) / weights.sum()
        precisions = np.append(0, np.full(len(coefficients) - 1, ridge))

        def cost(at: np.ndarray) -> float:
            return weights @ self.losses(y, offsets + features @ at) + precisions @ at**2 / 2

        least = cost(coefficients)
        for _ in range(_MAX_STEPS):
            means = self.mean(offsets + features @ coefficients)
            gradient = features.T @ (weights * (y - means)) - precisions * coefficients
            information = features.T * (weights * self.variance(means)) @ features
            change = np.linalg.lstsq(information + np.diag(precisions), gradient, rcond=None)[0]
            if gradient @ change < 1e-10 * weights.sum():
                return coefficients + change
            while (lower := cost(coefficients + change)) > least:
                change /= 2
            coefficients, least = coefficients + change, lower
        return coefficients


class Binomial(Family):
    """An outcome of 0 or 1, or a probability. Scores are log odds."""

    def mean(self, scores: np.ndarray) -> np.ndarray:
        return expit(scores)

    def score(self, mean: float) -> float:
        return float(logit(np.clip(mean, 1e-12, 1 - 1e-12)))

    def variance(self, means: Any) -> Any:
        return np.maximum(means * (1 - means), 1e-12)

    def losses(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return np.logaddexp(0, scores) - y * scores

    def log_likelihood(self, weights: Any, events: Any) -> np.ndarray:
        events = np.maximum(events, 0)  # Against rounding in a difference of sums.
        others = np.maximum(weights - events, 0)
        rows = events + others
        return xlogy(events, events) + xlogy(others, others) - xlogy(rows, rows)


class Gaussian(Family):
    """A number that was standardised. Scores are on its own scale."""

    has_free_variance = True

    def mean(self, scores: np.ndarray) -> np.ndarray:
        return scores

    def score(self, mean: float) -> float:
        return mean

    def variance(self, means: Any) -> Any:
        return np.ones_like(means)

    def losses(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return (y - scores) ** 2 / 2

    def log_likelihood(self, weights: Any, events: Any) -> np.ndarray:
        return events**2 / (2 * np.maximum(weights, 1e-9))


class Poisson(Family):
    """A count of events for each unit of weight, or any amount from 0. Scores are log means."""

    def __init__(self, *, has_free_variance: bool) -> None:
        self.has_free_variance = has_free_variance

    def mean(self, scores: np.ndarray) -> np.ndarray:
        return np.exp(np.minimum(scores, 100))

    def score(self, mean: float) -> float:
        return float(np.log(max(mean, 1e-12)))

    def variance(self, means: Any) -> Any:
        return np.maximum(means, 1e-12)

    def losses(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return self.mean(scores) - y * scores

    def log_likelihood(self, weights: Any, events: Any) -> np.ndarray:
        events = np.maximum(events, 0)
        return xlogy(events, events / np.maximum(weights, 1e-9))


BINOMIAL, GAUSSIAN = Binomial(), Gaussian()
POISSON, QUASI_POISSON = Poisson(has_free_variance=False), Poisson(has_free_variance=True)
