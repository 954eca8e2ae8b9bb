"""What the packages above may do with an estimator, beyond scikit-learn's interface.

These are functions, because a method without an underscore would be public on every estimator.
"""

from ruletree.columns.faults import KnownFault
from ruletree.estimators.base import Estimator
from ruletree.model.core.predictor import Predictor


def check_parameters(estimator: Estimator) -> None:
    """Raise the error that `fit` would raise for an invalid parameter."""
    estimator._check_options()


def first_release_faults(estimator: Estimator) -> list[KnownFault]:
    """The faults that its parameters show, if the first release fitted it."""
    return estimator._first_release_faults()


def model_attribute(estimator: Estimator) -> str:
    """The name of the attribute that holds the fitted model, such as "tree_"."""
    return estimator._model_attribute


def figure_attributes(estimator: Estimator) -> tuple[str, ...]:
    """The names of the fitted attributes that do not follow from the model."""
    return estimator._figures


def set_fitted_model(estimator: Estimator, model: Predictor) -> None:
    """Leave the estimator as if it had fitted this model. Any earlier fit is forgotten."""
    estimator._set_fitted(model)
