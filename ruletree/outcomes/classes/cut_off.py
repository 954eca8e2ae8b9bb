"""Predicting a class from a user's probability threshold, in place of the model's decision."""

from dataclasses import dataclass

import numpy as np

from ruletree._base.errors import RuletreeError
from ruletree._base.wording import Label
from ruletree.outcomes.outcome import Outcome


@dataclass(frozen=True)
class CutOff:
    """A decision rule: predict one class wherever its probability reaches a threshold."""

    positive: int
    """The code of the class that is predicted at or above the threshold."""
    threshold: float
    """The least probability at which `positive` is predicted: the user's `threshold`."""

    @staticmethod
    def chosen(
        threshold: float, pos_label: Label | None, target: Outcome, probabilities: np.ndarray | None
    ) -> "CutOff":
        """Make the cut-off for `pos_label`, or else the model's positive or rarest class."""
        expected = dict(zip(target.classes, _required(probabilities).sum(axis=0), strict=True))
        positive = target.choose_pos_label(pos_label, expected)
        assert positive is not None
        return CutOff(target.code(positive), threshold)

    def decide(self, probabilities: np.ndarray | None) -> np.ndarray:
        """Return class codes: `positive` at or above the threshold, else the likeliest other."""
        probabilities = _required(probabilities)
        is_positive_class = np.arange(probabilities.shape[1]) == self.positive
        likeliest_other = np.where(is_positive_class, -1, probabilities).argmax(axis=1)
        reaches_threshold = probabilities[:, self.positive] >= self.threshold
        return np.where(reaches_threshold, self.positive, likeliest_other)


def _required(probabilities: np.ndarray | None) -> np.ndarray:
    if probabilities is None:
        raise RuletreeError("threshold needs a model with predict_proba.")
    return probabilities
