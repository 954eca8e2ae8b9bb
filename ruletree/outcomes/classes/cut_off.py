"""Deciding by a probability of one's own choice, in place of the model's own decision."""

from dataclasses import dataclass

import numpy as np

from ruletree._base.errors import RuletreeError
from ruletree._base.wording import Label
from ruletree.outcomes.outcome import Outcome


@dataclass(frozen=True)
class CutOff:
    """The rule that a class is decided from some probability on."""
    positive: int
    """The code of the class that is decided from the cut-off on."""
    threshold: float
    """The least probability that is decided so, as the user's option `threshold` gives it."""

    @staticmethod
    def chosen(
        threshold: float, pos_label: Label | None, target: Outcome, probabilities: np.ndarray | None
    ) -> "CutOff":
        """Make the cut-off for `pos_label`. If none is stated, the class expected least often
        counts.
        """
        expected = dict(zip(target.classes, _required(probabilities).sum(axis=0), strict=True))
        positive = target.choose_pos_label(pos_label, expected)
        assert positive is not None
        return CutOff(target.code(positive), threshold)

    def decide(self, probabilities: np.ndarray | None) -> np.ndarray:
        """Decide the positive class from the cut-off on, and below it the likeliest other class."""
        probabilities = _required(probabilities)
        is_positive_class = np.arange(probabilities.shape[1]) == self.positive
        likeliest_other = np.where(is_positive_class, -1, probabilities).argmax(axis=1)
        reaches_threshold = probabilities[:, self.positive] >= self.threshold
        return np.where(reaches_threshold, self.positive, likeliest_other)


def _required(probabilities: np.ndarray | None) -> np.ndarray:
    if probabilities is None:
        raise RuletreeError("threshold needs a model with predict_proba.")
    return probabilities
