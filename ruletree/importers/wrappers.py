"""Taking a model out of scikit-learn's pipelines, searches, thresholds and frozen estimators."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.model_selection._search import BaseSearchCV
from sklearn.pipeline import Pipeline

from ruletree._base.tables import python_scalar
from ruletree._base.wording import Label
from ruletree.importers.pipeline_columns import is_overridden


@dataclass(frozen=True)
class Threshold:
    """A wrapper decides its positive class wherever that class's response reaches `value`."""

    value: float
    """In the wrapper's own type, which settles whether a float32 is compared as one."""
    pos_label: Label | None
    """None stands for the second class."""
    is_on_score: bool
    """Whether the response is `decision_function`, and not `predict_proba`."""

    def positive(self, classes: np.ndarray) -> int:
        """The position of the positive class."""
        return 1 if self.pos_label is None else list(classes).index(self.pos_label)

    @staticmethod
    def of(wrapper: FixedThresholdClassifier | TunedThresholdClassifierCV) -> "Threshold":
        is_on_score = wrapper.response_method == "decision_function"
        if isinstance(wrapper, FixedThresholdClassifier):
            value, label = wrapper.threshold, wrapper.pos_label
        else:  # Nothing public has the class that it was tuned for.
            value, label = wrapper.best_threshold_, wrapper._curve_scorer._get_pos_label()  # noqa: SLF001
        if value == "auto":
            value = 0.0 if is_on_score else 0.5
        return Threshold(value, python_scalar(label), is_on_score)


class Unwrapped(NamedTuple):
    steps: Pipeline | None
    """All that transform the rows before the estimator gets them."""
    estimator: Any
    threshold: Threshold | None
    """The outermost, since the others pass on probabilities and scores unchanged."""


def unwrap(model: Any) -> Unwrapped:
    """A wrapper that is not fitted, or has a `predict` of its own, is left as the estimator."""
    steps = []
    threshold = None
    while (inner := _inside(model)) is not None:
        if isinstance(model, Pipeline):
            steps += [pair for pair in model.steps[:-1] if pair[1] not in (None, "passthrough")]
        elif isinstance(model, FixedThresholdClassifier | TunedThresholdClassifierCV):
            threshold = threshold or Threshold.of(model)
        model = inner
    return Unwrapped(Pipeline(steps) if steps else None, model, threshold)


def _inside(model: Any) -> Any:
    if isinstance(model, Pipeline):
        return model[-1]
    if is_overridden(model, "predict"):
        return None
    if isinstance(model, BaseSearchCV):
        return getattr(model, "best_estimator_", None)
    if isinstance(model, FixedThresholdClassifier):  # It may be put around a fitted model.
        return getattr(model, "estimator_", model.estimator)
    if isinstance(model, TunedThresholdClassifierCV):
        return getattr(model, "estimator_", None)
    return model.estimator if isinstance(model, FrozenEstimator) else None


def why_not_unwrapped(estimator: Any) -> str | None:
    """For a wrapper that holds no fitted model."""
    kind = type(estimator).__name__
    if is_overridden(estimator, "predict"):
        return None
    if isinstance(estimator, BaseSearchCV) and not estimator.refit:
        return f"This {kind} has refit=False, so it holds no model."
    is_wrapper = isinstance(estimator, BaseSearchCV | TunedThresholdClassifierCV)
    return f"This {kind} is not fitted yet." if is_wrapper else None
