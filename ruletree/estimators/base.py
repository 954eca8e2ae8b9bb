"""What scikit-learn's contract asks of every estimator here."""

import inspect
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from ruletree._base.errors import warn
from ruletree._base.options import (
    UNSET,
    Constraint,
    check_option,
    integer_from,
    number_where,
    one_of,
)
from ruletree._base.tables import Table, as_table, column_names
from ruletree.columns.faults import KnownFault
from ruletree.columns.rows import Rows
from ruletree.data.per_row import as_weights
from ruletree.data.training import LabelledRows, as_targets, learn_training
from ruletree.model.core.explanation import Explanation
from ruletree.model.core.predictor import Predictor

_SHARED_OPTIONS = {
    "categorical_features": UNSET
    | Constraint(
        ("a list of names, positions or flags",), lambda value: isinstance(value, Iterable)
    ),
    "class_weight": one_of(None, "balanced")
    | Constraint(("a mapping of class to weight",), lambda value: isinstance(value, Mapping)),
    "n_jobs": UNSET
    | number_where("a whole number other than 0", lambda value: value != 0, Integral),
    "random_state": UNSET
    | integer_from(0)
    | Constraint(("a RandomState",), lambda value: isinstance(value, np.random.RandomState)),
}


class Estimator(BaseEstimator):
    """Holds parameters and one fitted model, to which it passes every question.

    A subclass's `fit` gets its rows from `_training`, and hands the fitted model to `_set_learnt`.
    Other packages reach these members through state.py.
    """

    _options: ClassVar[Mapping[str, Constraint]]
    """What each parameter may be, apart from those that all estimators share."""
    _model_attribute: ClassVar[str]
    """The fitted attribute that holds the model, such as "tree_"."""
    _figures: ClassVar[tuple[str, ...]] = ()
    """Fitted attributes that do not follow from the model, and so are saved beside it."""

    def _check_options(self) -> None:
        for name, value in self.get_params().items():
            check_option(name, value, self._options.get(name) or _SHARED_OPTIONS[name])

    def _warn_if_ignored(self, applies: bool, name: str, when: str) -> None:
        """For `fit` to call. It is no error, since a grid search tries every combination."""
        default = inspect.signature(type(self)).parameters[name].default
        if not applies and getattr(self, name) != default:
            warn(f"{name} applies only {when}, so it is ignored.")

    def _first_release_faults(self) -> list[KnownFault]:
        """As `Predictor.first_release_faults`, for those that only the parameters show."""
        return []

    def _training(
        self, X: Table, y: Any, sample_weight: Any, feature_names: Any = None
    ) -> LabelledRows:
        """Check the parameters, and encode the arguments of `fit`."""
        self._check_options()
        training = learn_training(
            X,
            y,
            sample_weight,
            numeric_target=not is_classifier(self),
            categorical_features=self.categorical_features,
            feature_names=feature_names,
            class_weight=getattr(self, "class_weight", None),
        )
        if (given := getattr(self, "pos_label", None)) is None:
            return training
        target = training.target
        return replace(training, target=replace(target, pos_label=target.stated_pos_label(given)))

    def _random(self) -> np.random.Generator:
        """A generator that `random_state` seeds."""
        return np.random.default_rng(check_random_state(self.random_state).randint(2**31))

    def _set_learnt(self, model: Predictor, training: LabelledRows) -> Self:
        """Become the estimator that has just learnt this model from these rows."""
        return self._set_fitted(model.with_training_hash(training.rows, training.y))

    def _set_fitted(self, model: Predictor) -> Self:
        """Become the estimator that has fitted this model."""
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        setattr(self, self._model_attribute, model)
        self.n_features_in_ = len(model.schema.columns)
        if model.schema.named:
            self.feature_names_in_ = np.array(list(model.schema.positions), object)
        if model.target.classes:
            self.classes_ = model.target.class_array
        return self

    def _predictor(self) -> Any:
        """The fitted model, whose class each subclass knows."""
        check_is_fitted(self)
        return getattr(self, self._model_attribute)

    def __ruletree_predictor__(self) -> Predictor:
        return self._predictor()

    def _rows(self, X: Table) -> Rows:
        """The rows of a table that has the training table's columns, as the contract demands."""
        model = self._predictor()
        table = as_table(X)
        names = column_names(table)
        if names is not None and names == list(getattr(self, "feature_names_in_", ())):
            return model.encode(table)  # Checking more would take longer than a row's prediction.
        if names is not None:
            table = table.rename(columns=str)
        validate_data(self, table, reset=False, skip_check_array=True)
        return model.encode(table)

    def explain(self, X: Table) -> Sequence[Explanation]:
        """One explanation for each row. Columns are matched by name."""
        return self._predictor().explain(X)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        # An earlier release's pickle has its positive class only among its parameters.
        model, stated = state.get(self._model_attribute), state.get("pos_label")
        if model is not None and stated is not None and model.target.rarest_class is None:
            vars(model)["target"] = replace(model.target, pos_label=stated)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags


class Supervised(Estimator):
    """An estimator that is fitted to a target."""

    def predict(self, X: Table) -> np.ndarray:
        """The predicted class or number for each row."""
        return self._predictor().predict_rows(self._rows(X))


class Classifier(ClassifierMixin, Supervised):
    """An estimator whose target is a class."""

    def predict_proba(self, X: Table) -> np.ndarray:
        """For each row, the probability of each class in `classes_`."""
        return self._predictor().outputs(self._rows(X))

    def score(self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy on these rows."""
        weights = as_weights(sample_weight, as_table(X), y)
        return float(accuracy_score(as_targets(y, X), self.predict(X), sample_weight=weights))


class Regressor(RegressorMixin, Supervised):
    """An estimator whose target is a number."""

    def score(self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The R² on these rows."""
        weights = as_weights(sample_weight, as_table(X), y)
        return float(r2_score(as_targets(y, X), self.predict(X), sample_weight=weights))
