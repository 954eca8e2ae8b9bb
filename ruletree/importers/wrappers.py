"""Putting what a calibrated or a threshold classifier does into the link of the model inside."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.pipeline import Pipeline

from ruletree.importers import sklearn_private
from ruletree.importers.foreign import ForeignEnsemble, not_importable
from ruletree.importers.pipelines import Threshold, Unwrapped, is_overridden, unwrap
from ruletree.model.sums.sum import Calibration, Link
from ruletree.outcomes.outcome import Outcome


def unwrap_calibrated(model: Any) -> tuple[Unwrapped, Any]:
    """Unwrap a model through a fitted `CalibratedClassifierCV` too, and return that if any."""
    steps, wrapper, threshold = outer = unwrap(model)
    is_plain = not any(is_overridden(wrapper, own) for own in ("predict", "predict_proba"))
    is_calibrated = isinstance(wrapper, CalibratedClassifierCV) and is_plain
    if not (is_calibrated and hasattr(wrapper, "calibrated_classifiers_")):
        return outer, None
    more, estimator, _ = unwrap(wrapper.calibrated_classifiers_[0].estimator)
    joined = [pair for own in (steps, more) if own is not None for pair in own.steps]
    return Unwrapped(Pipeline(joined) if joined else None, estimator, threshold), wrapper


def with_calibration(foreign: ForeignEnsemble, wrapper: Any) -> ForeignEnsemble:
    """Return the model with the curve of a `CalibratedClassifierCV` in its link."""
    fitted, *others = wrapper.calibrated_classifiers_
    if others:
        raise not_importable(
            f"A CalibratedClassifierCV that averages {len(others) + 1} models",
            "with ensemble=False, or around a FrozenEstimator, it has one and can be",
        )
    if foreign.link.function != "logistic":
        raise not_importable("A CalibratedClassifierCV on anything but one score for two classes")
    curve = sklearn_private.calibrator(fitted)
    of_probability = not hasattr(fitted.estimator, "decision_function")
    if wrapper.method == "isotonic":
        knots = np.column_stack([curve.X_thresholds_, curve.y_thresholds_]).astype(float).tolist()
        calibration = Calibration(of_probability, knots=tuple(map(tuple, knots)))
    elif wrapper.method == "sigmoid":
        calibration = Calibration(of_probability, -float(curve.a_), -float(curve.b_))
    else:  # A temperature acts on the logs of both probabilities, or on the score and its negative.
        factor = foreign.link.steepness if of_probability else 2
        calibration = Calibration(slope=factor * float(curve.beta_))
    if not calibration.is_valid:
        raise not_importable("A calibration that falls as the model's score rises")
    link = replace(foreign.link, calibration=calibration)
    cut_off = link.least_score(lambda score: link.probability(score) > 0.5)
    return replace(foreign, link=replace(link, cut_off=cut_off), classes=wrapper.classes_)


def with_threshold(
    foreign: ForeignEnsemble, target: Outcome, threshold: Threshold
) -> tuple[ForeignEnsemble, Outcome]:
    """Return the ensemble with a decision threshold in its link, and the target with its class."""
    link, label = foreign.link, threshold.pos_label
    is_vote = link.function == "identity"
    if len(foreign.classes) != 2 or link.function == "softmax":
        raise not_importable("A threshold on anything but one score for two classes")
    if is_vote and threshold.is_on_score:
        raise not_importable("A threshold on the decision_function of a tree or forest")
    positive = 1 if label is None else list(foreign.classes).index(label)
    if is_vote:
        link = replace(link, vote_threshold=(positive, float(threshold.value)))
    else:
        link = replace(link, cut_off=_search_cut_off(link, threshold, positive))
    if label is not None:
        target = replace(target, pos_label=target.classes[positive])
    return replace(foreign, link=link), target


def _search_cut_off(link: Link, threshold: Threshold, positive: int) -> float:
    """Find the least score at which a wrapper decides the second class, by bisection.

    The logit of the threshold would not do. A tuned threshold is often one row's very probability,
    so that the library's own rounding decides that row.
    """

    def is_second_class(score: np.floating) -> bool:
        if threshold.is_on_score:  # LightGBM's forest gives there the sum, and not the mean.
            return bool((-score, score)[positive] >= threshold.value / link.divisor) == positive
        probability = link.probability(score)
        return bool((1 - probability, probability)[positive] >= threshold.value) == positive

    return link.least_score(is_second_class)
