"""How the values of an ensemble's leaves become scores, probabilities and a decision."""

from dataclasses import dataclass, replace
from math import inf, log
from typing import Literal

import numpy as np
import scipy  # Its subpackages load when they are first used.

from ruletree._base.pickling import PickledByFields

LinkFunction = Literal["identity", "logistic", "softmax", "exp"]


@dataclass(frozen=True)
class Link(PickledByFields):
    """A raw score is (its base value + its leaves' values) / `divisor`.

    There is one score for a number and for the logistic function, and otherwise one for each class.
    """

    function: LinkFunction
    """Of the raw scores. With "identity" and classes, the scores are the probabilities."""
    base_values: tuple[float, ...]
    divisor: int = 1
    """Above 1 where trees are averaged."""
    steepness: float = 1.0
    """What multiplies the score inside the logistic function."""
    cut_off: float = 0.0
    """For the logistic function, the least score that is decided as the second class."""
    adds_in_float32: bool = False
    vote_threshold: tuple[int, float] | None = None
    """For a forest of two classes: the code of one, and the probability from which it is decided,
    if that is not left to the majority."""

    @property
    def n_scores(self) -> int:
        return len(self.base_values)

    @property
    def number_type(self) -> type[np.floating]:
        return np.float32 if self.adds_in_float32 else np.float64

    @property
    def decides_likeliest(self) -> bool:
        """Whether, but for rounding, the class with the highest probability is decided."""
        return self.vote_threshold is None and abs(self.cut_off * self.steepness) < 1e-6

    def has_same_shape_as(self, other: "Link") -> bool:
        """Whether the two differ in nothing but their base values."""
        has_as_many = self.n_scores == other.n_scores
        return has_as_many and replace(other, base_values=self.base_values) == self

    def outputs(self, scores: np.ndarray, *, has_classes: bool) -> np.ndarray:
        """For each line of scores the probability of each class, or the number in one column."""
        if self.function == "softmax":
            return scipy.special.softmax(scores, axis=1)
        if self.function == "exp":
            with np.errstate(over="ignore"):
                return np.exp(scores)
        if self.function == "identity":
            return scores
        second = scipy.special.expit(self.steepness * scores)
        return np.hstack([1 - second, second]) if has_classes else second

    def score_of(self, output: float) -> float:
        """The score at which a number, or the second of two classes' probability, is this."""
        if self.function == "exp":
            return log(output) if output > 0 else -inf
        if self.function == "logistic":
            return float(scipy.special.logit(np.clip(output, 0, 1))) / self.steepness
        return output

    def class_codes(self, scores: np.ndarray) -> np.ndarray:
        """The class that each line of scores is decided as. A tie goes to the first."""
        if self.function == "logistic":
            return (scores[:, 0] >= self.cut_off).astype(np.intp)
        if self.vote_threshold is not None:
            code, least = self.vote_threshold
            return np.where(scores[:, code] >= least, code, 1 - code)
        return scores.argmax(axis=1)


def least_score_above_half(number_type: type[np.floating], steepness: float = 1.0) -> float:
    """Where 1 / (1 + exp(-score)) first exceeds one half, when it is computed in this type.

    The exponential must be rounded to two steps below 1, or adding 1 to it still gives 2.
    """
    return 1.5 * float(np.finfo(number_type).epsneg) / steepness
