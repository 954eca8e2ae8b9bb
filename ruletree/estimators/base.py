"""Base classes that implement scikit-learn's estimator API for all of ruletree's estimators."""

import inspect
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from numbers import Integral
from typing import Any, ClassVar, Self, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from ruletree._base.errors import RuletreeError, warn
from ruletree._base.options import (
    POSITIVE,
    UNSET,
    Constraint,
    check_option,
    integer_from,
    number_where,
    one_of,
)
from ruletree._base.sampling_design import INDEPENDENT
from ruletree._base.tables import Table, as_table, column_names
from ruletree.columns.rows import Rows
from ruletree.data.per_row import as_targets, as_weights, is_follow_up
from ruletree.data.times_as_inputs import follow_up_warnings
from ruletree.data.training import LabelledRows, learn_training
from ruletree.learn.additive.binning import round_threshold
from ruletree.model.core.predictor import Explanation, Predictor
from ruletree.model.core.upward import PickledByStorage
from ruletree.outcomes.classes.outcome import Classes
from ruletree.outcomes.follow_up.curves import concordance
from ruletree.outcomes.follow_up.outcome import NEEDS_TIMES, FollowUp
from ruletree.outcomes.number.outcome import Number
from ruletree.outcomes.outcome import Outcome

Settings = TypeVar("Settings")

SKIPPED_COLUMNS = "skipped_columns_"
"""An attribute that `alternatives` gives its models: the groups' columns, which X may have."""
CROSS_VALIDATED = "cross_validated_counts_"
"""An attribute that `ruletree fit` gives a classifier: its out-of-fold confusion matrix, with a row
for each actual class and a column for each predicted one."""

_SHARED_OPTIONS = {
    "categorical_features": UNSET
    | Constraint(
        ("a list of names, positions or flags",), lambda value: isinstance(value, Iterable)
    ),
    "class_weight": one_of(None, "balanced")
    | Constraint(("a mapping of class to weight",), lambda value: isinstance(value, Mapping)),
    "horizon": UNSET | POSITIVE,
    "n_jobs": UNSET
    | number_where("a whole number other than 0", lambda value: value != 0, Integral),
    "random_state": UNSET
    | integer_from(0)
    | Constraint(("a RandomState",), lambda value: isinstance(value, np.random.RandomState)),
}


class Estimator(PickledByStorage, BaseEstimator):
    """The base estimator, which holds the parameters and delegates to one fitted model.

    A subclass's `__init__` hands its arguments to `_keep_parameters`. Its `fit` gets its rows from
    `_training`, and hands the fitted model to `_set_learnt`. Every name without an underscore would
    be public, so other packages use the functions at the end of this module.
    """

    categorical_features: Any
    _options: ClassVar[Mapping[str, Constraint]]
    """The allowed values of each parameter, apart from the parameters that all estimators share."""
    _outcome_kind: ClassVar[type[Outcome]] = Number
    _model_attribute: ClassVar[str]
    """The fitted attribute that holds the model, such as "tree_"."""
    _figures: ClassVar[tuple[str, ...]] = ()
    """The names of fitted attributes, such as "oob_score_", that are saved beside the model."""

    def _keep_parameters(self, arguments: Mapping[str, Any]) -> None:
        """Set an attribute for each argument of `__init__`, given its `locals()`.

        A dataclass would do that too, but tools such as `dataclasses.asdict` take one apart into
        its fields, and so would lose the fitted model.
        """
        for name, value in arguments.items():
            if name != "self":
                setattr(self, name, value)

    def _warn_if_ignored(self, applies: bool, name: str, when: str) -> None:
        """Warn if parameter `name` is set but has no effect. An error would break a grid search."""
        parameter = inspect.signature(type(self)).parameters.get(name)  # A subclass may lack it.
        if parameter and not applies and getattr(self, name) != parameter.default:
            warn(f"{name} applies only {when}, so it is ignored.")

    def _training(
        self, X: Table, y: Any, sample_weight: Any, feature_names: Any = None
    ) -> LabelledRows:
        """Check the parameters, and encode the arguments of `fit`."""
        check_parameters(self)
        training = learn_training(
            X,
            y,
            sample_weight,
            kind=self._outcome_kind,
            categorical_features=self.categorical_features,
            feature_names=feature_names,
            class_weight=getattr(self, "class_weight", None),
        )
        if (given := getattr(self, "pos_label", None)) is None:
            return training
        target = training.target
        return replace(training, target=replace(target, pos_label=target.stated_pos_label(given)))

    def _random(self) -> np.random.Generator:
        """Return a generator that `random_state` seeds."""
        return np.random.default_rng(check_random_state(self.random_state).randint(2**31))

    def _settings(self, kind: type[Settings], **others: Any) -> Settings:
        """Build the dataclass `kind` from this estimator's parameters of the same names."""
        names = [field.name for field in fields(kind) if hasattr(self, field.name)]  # type: ignore[arg-type]
        return kind(**{name: getattr(self, name) for name in names} | others)

    def _set_learnt(self, model: Predictor, training: LabelledRows) -> Self:
        """Store a newly learnt model, with a hash of its training rows, and return self."""
        return self._set_fitted(model.with_training_hash(training.rows, training.y))

    def _set_fitted(self, model: Predictor) -> Self:
        """Store the model, set scikit-learn's fitted attributes, and drop an earlier fit's."""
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
        """Return the fitted model, or raise scikit-learn's `NotFittedError`."""
        check_is_fitted(self)
        return getattr(self, self._model_attribute)

    def __ruletree_predictor__(self) -> Predictor:
        return self._predictor()

    def _rows(self, X: Table) -> Rows:
        """Check a table's columns against those seen in `fit`, as scikit-learn does; encode it."""
        model = self._predictor()
        table = as_table(X)
        names = column_names(table)
        if names is not None and names == list(getattr(self, "feature_names_in_", ())):
            return model.encode(table)  # Checking more would take longer than a row's prediction.
        if names is not None:
            table = table.rename(columns=str)
            table = table.drop(columns=getattr(self, SKIPPED_COLUMNS, []), errors="ignore")
        validate_data(self, table, reset=False, skip_check_array=True)
        return model.encode(table)

    def explain(self, X: Table) -> Sequence[Explanation]:
        """Explain the prediction of each row. Columns are matched by name."""
        return self._predictor().explain(X)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """Show a fitted model in a notebook as itself, and not as a list of parameters."""
        bundle: dict[str, str] = super()._repr_mimebundle_(**options)
        view = getattr(vars(self).get(self._model_attribute), "_repr_html_", None)
        return bundle | {"text/html": view()} if view else bundle

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags


class Supervised(Estimator):
    """An estimator that is fitted to a target. A subclass overrides `_fit`, or all of `fit`."""

    def fit(
        self,
        X: Table,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        feature_names: Sequence[str] | None = None,
    ) -> Self:
        """Learn the model. `feature_names` names the columns of an array or a sparse matrix."""
        return self._fit(self._training(X, y, sample_weight, feature_names))

    def _fit(self, training: LabelledRows) -> Self:
        raise NotImplementedError

    def predict(self, X: Table) -> np.ndarray:
        """Predict the class, the number or the risk of each row."""
        return self._predictor().predict_rows(self._rows(X))

    def _score(self, metric: Any, X: Table, y: ArrayLike, sample_weight: ArrayLike | None) -> float:
        weights = as_weights(sample_weight, as_table(X), y)
        return float(metric(as_targets(y, X), self.predict(X), sample_weight=weights))


class Classifier(ClassifierMixin, Supervised):
    """An estimator whose target is a class."""

    _outcome_kind = Classes

    def _set_learnt(self, model: Predictor, training: LabelledRows) -> Self:
        for text in follow_up_warnings(training, model.used_columns):
            warn(text)
        return super()._set_learnt(model, training)

    def predict_proba(self, X: Table) -> np.ndarray:
        """Return for each row the probability of each class in `classes_`."""
        return self._predictor().outputs(self._rows(X))

    def score(self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy on these rows."""
        return self._score(accuracy_score, X, y, sample_weight)


class Regressor(RegressorMixin, Supervised):
    """An estimator whose target is a number."""

    def score(self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the R² on these rows."""
        return self._score(r2_score, X, y, sample_weight)


class Survival(Supervised):
    """An estimator whose target is a follow-up time. It predicts the risk by its `horizon`."""

    horizon: float | None
    _outcome_kind = FollowUp

    def _training(
        self, X: Table, y: Any, sample_weight: Any, feature_names: Any = None
    ) -> LabelledRows:
        if y is not None and not is_follow_up(y):
            raise RuletreeError(NEEDS_TIMES)
        training = super()._training(X, y, sample_weight, feature_names)
        times, weights = training.y[training.order], training.weights[training.order]
        horizon = _round_horizon(times, weights) if self.horizon is None else self.horizon
        target = cast(FollowUp, training.target).with_horizon(horizon, times, weights)
        return replace(training, target=target)

    @property
    def horizon_(self) -> float:
        """The time by which `predict` gives the risk."""
        return self._predictor().target.horizon

    def predict_survival(self, X: Table, times: ArrayLike | None = None) -> np.ndarray:
        """Return the chance of being without the event, by row and time: by default the horizon."""
        return self._predictor().survival_of(self.predict(X), times)

    def score(self, X: Table, y: ArrayLike) -> float:
        """Return Harrell's concordance on these rows."""
        encoded = self._predictor().target.encode(as_targets(y, X))
        return concordance(encoded, self.predict(X), INDEPENDENT).value

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _round_horizon(y: np.ndarray, weights: np.ndarray) -> float:
    """Choose a round time between the median follow-up and its upper quartile, after an event."""
    low, high = np.quantile(np.abs(y), [0.5, 0.75], weights=weights, method="inverted_cdf")
    first = y.min(where=y >= 0, initial=np.abs(y).max())
    horizon = max(round_threshold(low, np.nextafter(high, np.inf)), first)
    return horizon if horizon > 1e-300 else np.abs(y).max()


def check_parameters(estimator: Estimator) -> None:
    """Raise the error that `fit` would raise for an invalid parameter."""
    allowed = {**_SHARED_OPTIONS, **estimator._options}  # noqa: SLF001
    for name, value in estimator.get_params().items():
        if name in allowed:  # A user's subclass may have parameters of its own.
            check_option(name, value, allowed[name])


def outcome_kind(estimator: Any) -> type[Outcome]:
    """Return the kind of outcome of an estimator of any library, which may wrap one of ours."""
    if any(isinstance(own, Survival) for own in estimator.get_params().values()):
        return FollowUp
    return getattr(estimator, "_outcome_kind", Classes if is_classifier(estimator) else Number)


def fitted_figures(estimator: Estimator) -> dict[str, Any]:
    """Return the fitted attributes, such as `oob_score_`, that are saved beside the model."""
    names = *estimator._figures, CROSS_VALIDATED  # noqa: SLF001
    figures = {name: getattr(estimator, name, None) for name in names}
    return {name: figure for name, figure in figures.items() if figure is not None}


def restore_estimator(
    kind: type[Estimator],
    parameters: Mapping[str, Any],
    model: Predictor,
    figures: Mapping[str, Any],
) -> Estimator:
    """Rebuild a fitted estimator from its saved parameters, model and fitted attributes."""
    estimator = kind()
    if type(model.target) is not estimator._outcome_kind:  # noqa: SLF001
        raise RuletreeError(f"its model does not suit a {kind.__name__}")
    for name in parameters.keys() - estimator.get_params():
        raise RuletreeError(f"{kind.__name__} has no parameter {name!r}")
    for name in figures.keys() - {*estimator._figures, CROSS_VALIDATED}:  # noqa: SLF001
        raise RuletreeError(f"{kind.__name__} has no attribute {name!r}")
    check_parameters(estimator.set_params(**parameters))
    estimator._set_fitted(model)  # noqa: SLF001
    if model.is_counted:  # Otherwise the saved attributes describe the model before an edit.
        estimator.__dict__.update(figures)
    return estimator
