"""The estimator around a saved model: its class, its parameters and the figures from its fit."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import pandas as pd
from msgspec import Meta

from ruletree._base.errors import RuletreeError
from ruletree._base.tables import python_scalar
from ruletree._base.wording import Label
from ruletree.model.core.predictor import Predictor
from ruletree.storage.common import SavedObject, require

if TYPE_CHECKING:  # Estimators import scikit-learn, which a command that only scores does without.
    from ruletree.estimators.base import Estimator

# By the name of each estimator: its module, and the class of its model.
_ESTIMATORS = {
    "TreeClassifier": ("tree", "Tree"),
    "TreeRegressor": ("tree", "Tree"),
    "TreeDensity": ("density", "DensityTree"),
    "ForestClassifier": ("forest", "Forest"),
    "RuleRegressor": ("rule", "RuleSet"),
    "RuleClassifier": ("rule", "RuleSet"),
    "ScorecardClassifier": ("scorecard", "Scorecard"),
    "KNNClassifier": ("neighbors", "NeighbourModel"),
    "KNNRegressor": ("neighbors", "NeighbourModel"),
    "KernelRegressor": ("kernel", "KernelSmoother"),
}


def _estimator_class(name: str) -> Any:
    """None if ruletree has no estimator of that name."""
    if name not in _ESTIMATORS:
        return None
    module, _ = _ESTIMATORS[name]
    return resolve_name(f"ruletree.estimators.{module}:{name}")


class SavedMapping(SavedObject):
    """JSON's keys are text, which classes need not be."""

    pairs: list[tuple[Label, Label]]


Parameter = Label | list[Label] | SavedMapping | None
Figure = Annotated[int, Meta(ge=-(2**62), le=2**62)] | float | None
"""A number from the fit. JSON has no NaN, so that is null."""
FigureTable = dict[str, list[Figure]]
"""A DataFrame from the fit, by column."""


def _saved_parameter(value: Any) -> Parameter:
    if isinstance(value, np.random.RandomState):
        return None
    if isinstance(value, Mapping):
        return SavedMapping(
            [(python_scalar(key), python_scalar(item)) for key, item in value.items()]
        )
    if value is None or isinstance(python_scalar(value), Label):
        return python_scalar(value)
    return [python_scalar(item) for item in value]


def _restored_parameter(saved: Parameter) -> object:
    return dict(saved.pairs) if isinstance(saved, SavedMapping) else saved


def _saved_figure(value: Any) -> Figure | FigureTable | str:
    if isinstance(value, pd.DataFrame):
        return value.to_dict("list")
    return value.item() if isinstance(value, np.generic) else value


def _restored_figure(name: str, saved: Figure | FigureTable | str) -> float | str | pd.DataFrame:
    if isinstance(saved, dict):
        lengths = {len(column) for column in saved.values()}
        require(len(lengths) == 1, f"the columns of {name} differ in length")
        return pd.DataFrame(saved).apply(pd.to_numeric)
    return np.nan if saved is None else saved


class SavedEstimator(SavedObject):
    name: str
    parameters: dict[str, Parameter]
    figures: dict[str, Figure | FigureTable | str]

    @staticmethod
    def of(estimator: Any) -> "SavedEstimator":
        from ruletree.estimators.state import check_parameters, figure_attributes, model_attribute

        if type(estimator) is not _estimator_class(type(estimator).__name__):
            raise RuletreeError(
                f"A {type(estimator).__name__} could not be loaded again. Save its "
                f"{model_attribute(estimator)} instead."
            )
        check_parameters(estimator)
        parameters = {
            name: _saved_parameter(value) for name, value in estimator.get_params().items()
        }
        figures = {
            name: _saved_figure(getattr(estimator, name))
            for name in figure_attributes(estimator)
            if getattr(estimator, name, None) is not None
        }
        return SavedEstimator(type(estimator).__name__, parameters, figures)

    def restored(self, model: Predictor) -> "Estimator":
        from sklearn.base import is_classifier

        from ruletree.estimators.state import check_parameters, figure_attributes, set_fitted_model

        require(self.name in _ESTIMATORS, f"there is no estimator {self.name!r}")
        estimator = _estimator_class(self.name)()
        _, model_class = _ESTIMATORS[self.name]
        unsuitable = f"its model does not suit a {self.name}"
        require(type(model).__name__ == model_class, unsuitable)
        require(is_classifier(estimator) == bool(model.target.classes), unsuitable)
        for name, value in self.parameters.items():
            require(name in estimator.get_params(), f"{self.name} has no parameter {name!r}")
            setattr(estimator, name, _restored_parameter(value))
        check_parameters(estimator)
        set_fitted_model(estimator, model)
        for name, figure in self.figures.items():
            require(name in figure_attributes(estimator), f"{self.name} has no attribute {name!r}")
            if model.is_counted:  # Or else the figure is of the model before an edit.
                setattr(estimator, name, _restored_figure(name, figure))
        return estimator
