"""A wrapper's threshold as part of an ensemble's link."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from ruletree.importers.ensembles.foreign import not_importable
from ruletree.importers.wrappers import Threshold
from ruletree.model.sums.sum import Link

_BEYOND_ANY_SCORE = 1e29


def with_threshold(link: Link, threshold: Threshold, classes: np.ndarray) -> Link:
    if len(classes) != 2 or link.function == "softmax":
        raise not_importable("A threshold on anything but one score for two classes")
    positive = threshold.positive(classes)
    if link.function == "identity":
        return replace(link, vote_threshold=(positive, float(threshold.value)))

    def is_second_class(score: np.floating) -> bool:
        """As the library rounds, since a tuned threshold is often one row's very probability."""
        if threshold.is_on_score:  # LightGBM's forest gives there the sum, and not the mean.
            return bool((-score, score)[positive] >= threshold.value / link.divisor) == positive
        probability = expit(link.steepness * score)
        return bool((1 - probability, probability)[positive] >= threshold.value) == positive

    low, high = link.number_type(-_BEYOND_ANY_SCORE), link.number_type(_BEYOND_ANY_SCORE)
    while low < (middle := (low + high) / 2) < high:
        low, high = (low, middle) if is_second_class(middle) else (middle, high)
    return replace(link, cut_off=float(high))
