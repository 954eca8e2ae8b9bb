"""The top level of a model file: its header, its estimator, and the class that saves each model."""

from collections.abc import Mapping
from datetime import date
from pkgutil import resolve_name
from typing import Annotated, Any, Final, Generic, Literal, Self, TypeVar, Union

import numpy as np
import pandas as pd
from msgspec import Meta

from ruletree._base.errors import RuletreeError
from ruletree._base.tables import python_scalar
from ruletree._base.wording import Label, one_line
from ruletree.model.core.predictor import OwnModel, Predictor, predictor_of
from ruletree.storage.saved_columns import SavedObject, SavedSchema, SavedTarget, require
from ruletree.storage.saved_local import SavedNeighbours, SavedSmoother
from ruletree.storage.saved_rules import SavedRuleSet
from ruletree.storage.saved_sums import (
    SavedEnsemble,
    SavedLinear,
    SavedNumberCard,
    SavedScorecard,
    SavedSurvivalCard,
)
from ruletree.storage.saved_trees import SavedDensity, SavedForest, SavedTree

FORMAT_VERSION: Final = 3

Record = TypeVar("Record", bound=Any)

RECORDS: dict[str, Any] = {
    "Tree": SavedTree,
    "DensityTree": SavedDensity,
    "Forest": SavedForest,
    "Ensemble": SavedEnsemble,
    "LinearModel": SavedLinear,
    "RuleSet": SavedRuleSet,
    "Scorecard": SavedScorecard,
    "NumberScorecard": SavedNumberCard,
    "SurvivalScorecard": SavedSurvivalCard,
    "NeighbourModel": SavedNeighbours,
    "KernelSmoother": SavedSmoother,
    "LearntSmoother": SavedSmoother,
}
"""The class that saves each kind of model, by the name of the model's class."""

ESTIMATORS = {
    "TreeClassifier": SavedTree,
    "TreeRegressor": SavedTree,
    "TreeDensity": SavedDensity,
    "ForestClassifier": SavedForest,
    "RuleRegressor": SavedRuleSet,
    "RuleClassifier": SavedRuleSet,
    "ScorecardClassifier": SavedScorecard,
    "ScorecardRegressor": SavedNumberCard,
    "ScorecardSurvival": SavedSurvivalCard,
    "TreeSurvival": SavedTree,
    "KNNClassifier": SavedNeighbours,
    "KNNRegressor": SavedNeighbours,
    "KernelRegressor": SavedSmoother,
}
"""The class that saves each estimator's model, by the estimator's public name."""


def public_class(name: str) -> Any:
    """Return the class `ruletree.<name>`. This imports scikit-learn only for an estimator."""
    return resolve_name(f"ruletree:{name}")


def is_own_estimator(model: object) -> bool:
    """Say whether this is exactly one of the `ESTIMATORS`, and not a user's subclass."""
    name = type(model).__name__
    return name in ESTIMATORS and type(model) is public_class(name)


class SavedMapping(SavedObject):
    """A mapping as pairs, since JSON's keys are text and classes need not be."""

    pairs: list[tuple[Label, Label | list[Label | list[Label]]]]


Parameter = Label | list[Label] | SavedMapping | None
Figure = Annotated[int, Meta(ge=-(2**62), le=2**62)] | float | None
"""A number among an estimator's fitted attributes. JSON has no NaN, so that is null."""
FigureTable = dict[str, list[Figure]]
"""A DataFrame among an estimator's fitted attributes, by column."""


def _saved_parameter(value: Any) -> Parameter:
    if isinstance(value, np.random.RandomState):
        return None
    if isinstance(value, Mapping):
        return SavedMapping([(python_scalar(key), _plain(item)) for key, item in value.items()])
    return None if value is None else _plain(value)


def _plain(value: Any) -> Any:
    """Return a label, a date as text, or lists of those."""
    if isinstance(value, date | np.datetime64):
        return str(np.datetime64(value, "D"))  # type: ignore[call-overload]
    scalar = python_scalar(value)
    return scalar if isinstance(scalar, Label) else list(map(_plain, value))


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
    """The estimator around a model: its class name, parameters and other fitted attributes."""

    name: str
    parameters: dict[str, Parameter]
    figures: dict[str, Figure | FigureTable | str]
    cut_off: int | None = None
    """That of a scorecard when the figures were measured. Its counts would not show an edit."""

    @classmethod
    def of(cls, estimator: Any) -> Self:
        from ruletree.estimators.base import check_parameters, fitted_figures

        name = type(estimator).__name__
        if not is_own_estimator(estimator):
            model = predictor_of(estimator)
            attribute = next(key for key, value in vars(estimator).items() if value is model)
            raise RuletreeError(
                f"A {name} could not be loaded again. Save its {attribute} instead."
            )
        check_parameters(estimator)
        return cls(
            name,
            {key: _saved_parameter(value) for key, value in estimator.get_params().items()},
            {key: _saved_figure(value) for key, value in fitted_figures(estimator).items()},
            getattr(predictor_of(estimator), "cut_off", None)
            if fitted_figures(estimator)
            else None,
        )

    def restored(self, model: Predictor) -> OwnModel:
        from ruletree.estimators.base import restore_estimator

        require(self.name in ESTIMATORS, f"there is no estimator {self.name!r}")
        suits = RECORDS[type(model).__name__] is ESTIMATORS[self.name]
        require(suits, f"its model does not suit a {self.name}")
        parameters = {
            key: dict(value.pairs) if isinstance(value, SavedMapping) else value
            for key, value in self.parameters.items()
        }
        figures = {key: _restored_figure(key, value) for key, value in self.figures.items()}
        if self.cut_off not in (None, getattr(model, "cut_off", None)):
            figures = {}
        if isinstance(scaling := parameters.get("scaling"), list):
            parameters["scaling"] = tuple(scaling)  # type: ignore[assignment]
        return restore_estimator(public_class(self.name), parameters, model, figures)


class SavedFault(SavedObject):
    """An earlier release's bug that affects this model until it is refitted, with its warning."""

    name: str
    warning: str


class Document(SavedObject, Generic[Record], kw_only=True):
    """All that a model file holds."""

    format: Literal["ruletree-model"]
    version: Literal[1, 2, 3]
    faults: tuple[SavedFault, ...] = ()
    estimator: SavedEstimator | None
    target: SavedTarget
    schema: SavedSchema
    model: Record

    @classmethod
    def of(cls, model: OwnModel, records: Mapping[str, Any] = RECORDS) -> Self:
        predictor = predictor_of(model)
        if type(predictor).__name__ not in records:
            raise RuletreeError(
                f"This is {predictor.description}, which is only for reading. Save the whole model."
            )
        saved = predictor.without_unused_values()
        return cls(
            format="ruletree-model",
            version=FORMAT_VERSION,
            faults=tuple(SavedFault(*fault) for fault in predictor.lasting_faults),
            estimator=None if model is predictor else SavedEstimator.of(model),
            target=SavedTarget.of(saved.target),
            schema=SavedSchema.of(saved.schema),
            model=records[type(saved).__name__].of(saved),
        )

    @staticmethod
    def holding(records: Mapping[str, Any] = RECORDS) -> Any:
        """Return the `Document` type for msgspec to decode, whose model is any of `records`."""
        return Document[Union[*records.values()]]  # type: ignore[misc]

    def restored(self) -> OwnModel:
        model = self.model.restored(self.schema.restored(), self.target.restored())
        model.keep_lasting_faults((one_line(f.name), one_line(f.warning)) for f in self.faults)
        return model if self.estimator is None else self.estimator.restored(model)
