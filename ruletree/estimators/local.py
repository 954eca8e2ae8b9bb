"""k-nearest neighbours and kernel regression as scikit-learn estimators."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal, Self, overload

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import Tags

from ruletree._base.errors import RuletreeError, unknown_name_error, warn
from ruletree._base.options import (
    FLAG,
    FRACTION,
    POSITIVE,
    UNSET,
    Constraint,
    check_option,
    integer_from,
    number_where,
    one_of,
)
from ruletree._base.tables import Table
from ruletree._base.wording import plural
from ruletree.columns.schema import Schema
from ruletree.data.training import LabelledRows
from ruletree.estimators.base import Classifier, Regressor, Supervised
from ruletree.learn.local.bandwidth import choose_bandwidths
from ruletree.learn.local.cases import TrainingCases
from ruletree.learn.local.distances import METRICS
from ruletree.learn.local.neighbours import WEIGHTINGS, NeighbourModel, Voting
from ruletree.learn.local.smoother import FAMILIES, KernelSmoother, is_zero_or_one
from ruletree.learn.local.window import KERNELS
from ruletree.model.core.predictor import Predictor

_PER_COLUMN = Constraint(
    ("one for each column",),
    lambda value: isinstance(value, Sequence | Mapping | np.ndarray) and not isinstance(value, str),
)


class LocalEstimator(Supervised):
    """An estimator that keeps its training rows, and predicts from those near each query."""

    model_: Any
    _model_attribute = "model_"

    def fit(
        self,
        X: Table,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        feature_names: Sequence[str] | None = None,
    ) -> Self:
        """Store the training rows, and tune any parameter that is "cv" by leave-one-out error.

        A row of weight 3 counts as three of the k neighbours. `feature_names` names the columns
        of an array.
        """
        training = self._training(X, y, sample_weight, feature_names)
        return self._fit_cases(training, TrainingCases.of(training, X, sample_weight))

    def _fit_cases(self, training: LabelledRows, cases: TrainingCases) -> Self:
        raise NotImplementedError

    def _set_fitted(self, model: Any) -> Self:
        return super()._set_fitted(model.replaced(n_jobs=self.n_jobs))

    def weight_matrix(self, X: Table) -> sparse.csr_array:
        """Return each training row's weight in each prediction, as rows of `X` by training rows.

        Multiplied by the targets, it gives a regressor's predictions, unless the fit is logistic.
        """
        return self._predictor().weight_matrix(self._rows(X))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        return tags


class _KNN(LocalEstimator):
    """The fit that the k-NN classifier and regressor share."""

    model_: NeighbourModel
    n_neighbors_: int | None
    metric_: str
    cv_results_: pd.DataFrame
    _figures = ("cv_results_",)
    _options: ClassVar = {
        "n_neighbors": integer_from(1) | one_of("cv"),
        "radius": UNSET | POSITIVE,
        "weights": one_of(*WEIGHTINGS),
        "metric": one_of("auto", *METRICS),
        "p": number_where("a number from 1 to 50", lambda value: 1 <= value <= 50),
        "scale": FLAG,
    }

    def _fit_cases(self, training: LabelledRows, cases: TrainingCases) -> Self:
        self._warn_if_ignored(self.radius is None, "n_neighbors", "without a radius")
        self._warn_if_ignored(self.metric == "minkowski", "p", 'with metric="minkowski"')
        k = 1 if self.n_neighbors == "cv" else int(self.n_neighbors)
        radius = None if self.radius is None else float(self.radius)
        voting = Voting(k, radius, self.weights)
        model = NeighbourModel(
            training.schema,
            training.target,
            cases,
            self._chosen_metric(training.schema, cases),
            float(self.p),
            bool(self.scale),
            voting,
            tuple(training.class_weights.tolist()),
        )
        if self.radius is None and k > cases.counts.sum():
            rows = plural(cases.counts.sum(), training.target.row_noun)
            warn(f"n_neighbors is {k}, but there are only {rows}, so all count.")
        if self.n_neighbors != "cv" or radius is not None:
            return self._set_learnt(model, training)
        curve = model.leave_one_out_errors()
        best_k = int(curve["n_neighbors"][curve["error"].round(14).idxmin()])
        self._set_learnt(replace(model, voting=replace(voting, k=best_k)), training)
        self.cv_results_ = curve
        return self

    def _chosen_metric(self, schema: Schema, cases: TrainingCases) -> str:
        if self.metric != "auto":
            return self.metric
        has_categories = any(column.has_categories for column in schema.columns)
        return "gower" if has_categories or cases.has_missing.any() else "euclidean"

    def _set_fitted(self, model: Predictor) -> Self:
        super()._set_fitted(model)
        voting = self.model_.voting
        self.n_neighbors_ = voting.k if voting.radius is None else None
        self.metric_ = self.model_.space.metric  # Building `space` checks the metric on the data.
        return self


class KNNClassifier(Classifier, _KNN):
    """The vote of the nearest training rows, which may have categories and missing values.

    Rows that tie at the k-th distance share the remaining votes, so row order never matters.
    A value that a training row lacks counts as the farthest in its column.
    The fitted model, and its saved file, contain the training rows.

    Args:
        n_neighbors: How many rows vote, or "cv" for the number with the least leave-one-out error.
        radius: Let all rows within this distance vote instead. If there are none, the nearest does,
            with a warning.
        weights: "uniform", "distance" (its inverse), or a kernel that `KernelRegressor` takes. A
            kernel's bandwidth is the radius, or the distance of the first row that does not vote.
        metric: "euclidean", "manhattan", "minkowski", "cosine" or "gower". "auto" is Gower's for a
            table with categories or missing values, and else Euclidean.
        p: The power of the Minkowski distance.
        scale: Divide each column by its standard deviation, or for Gower's distance by its range.
        categorical_features: Columns of numbers that are really categories.
        class_weight: A factor on each class's votes, or "balanced".
        n_jobs: The number of threads. By default, one for each core.

    Attributes:
        n_neighbors_: The k in use, or None with a radius.
        metric_: The metric in use.
        cv_results_: With "cv", the leave-one-out error rate for each k.

    Examples:
        >>> import ruletree as rt
        >>> ages = {"age": [20, 25, 30, 60, 70]}
        >>> model = rt.KNNClassifier(3).fit(ages, ["no", "no", "yes", "yes", "yes"])
        >>> (explanation,) = model.explain({"age": 24})
        >>> explanation.prediction, explanation.neighbors.tolist()
        ('no', [1, 0, 2])

    References:
        Cover and Hart (1967), Nearest neighbor pattern classification.
        Gower (1971), A general coefficient of similarity and some of its properties.
    """

    def __init__(
        self,
        n_neighbors: int | str = 5,
        *,
        radius: float | None = None,
        weights: str = "uniform",
        metric: str = "auto",
        p: float = 2,
        scale: bool = True,
        categorical_features: Any = None,
        class_weight: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())


class KNNRegressor(Regressor, _KNN):
    """The weighted mean of the nearest training rows.

    Parameters and attributes are those of `KNNClassifier`, without `class_weight`. The error in
    `cv_results_` is the mean squared error.

    Examples:
        >>> import ruletree as rt
        >>> model = rt.KNNRegressor(2).fit({"rooms": [1, 2, 3, 6]}, [100, 150, 210, 400])
        >>> model.predict({"rooms": [2.4]}).tolist()
        [180.0]

    References:
        Stone (1977), Consistent nonparametric regression.
    """

    def __init__(
        self,
        n_neighbors: int | str = 5,
        *,
        radius: float | None = None,
        weights: str = "uniform",
        metric: str = "auto",
        p: float = 2,
        scale: bool = True,
        categorical_features: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())


class KernelRegressor(Regressor, LocalEstimator):
    """A mean, line or polynomial, fitted anew to the training rows near each query.

    A value that a training row lacks counts as the farthest in its column. A row that has none of
    the query's columns, or lacks a number that the polynomial needs, is left out.
    The fitted model, and its saved file, contain the training rows.

    Args:
        kernel: "gaussian", "boxcar", "epanechnikov", "triangular" or "tricube".
        degree: 0 for Nadaraya-Watson, 1 for local linear, or higher.
        family: "gaussian" for least squares. "binomial" is for a target of 0 and 1, or of shares
            with the numbers of trials as sample weights. Its polynomial is in the log-odds, so
            predictions and their band stay within 0 to 1. "auto" takes it for a target of 0 and 1
            at a degree above 0, where least squares would leave that range.
        bandwidth: A Gaussian's standard deviation or another kernel's half-width, in the column's
            own units: one number for all numeric columns, a list of one for each column, or a
            mapping by name. For a categorical column it is the weight, up to 1, of a row with
            another category. "cv", or leaving a column out, chooses by least leave-one-out error.
        categorical_features: Columns of numbers that are really categories.
        n_jobs: The number of threads. By default, one for each core.

    Attributes:
        bandwidth_: The bandwidth of each column.
        cv_error_: If any bandwidth was chosen by "cv", the leave-one-out mean squared error.
        cv_results_: That error against the bandwidth, or for several columns against a common
            multiple of their standard deviations.

    Examples:
        >>> import ruletree as rt
        >>> doses = {"dose": [0, 1, 2, 3]}
        >>> model = rt.KernelRegressor(degree=1, bandwidth=1).fit(doses, [10, 20, 30, 40])
        >>> model.predict({"dose": [0.5, 2.5]}).round(6).tolist()
        [15.0, 35.0]

    References:
        Nadaraya (1964), On estimating regression. Watson (1964), Smooth regression analysis.
        Fan and Gijbels (1996), Local Polynomial Modelling and Its Applications.
        Tibshirani and Hastie (1987), Local likelihood estimation.
    """

    model_: KernelSmoother
    bandwidth_: np.ndarray
    cv_error_: float
    cv_results_: pd.DataFrame
    _figures = ("cv_error_", "cv_results_")
    _options: ClassVar = {
        "kernel": one_of(*KERNELS),
        "degree": integer_from(0),
        "family": one_of("auto", *FAMILIES),
        "bandwidth": one_of("cv") | POSITIVE | _PER_COLUMN,
    }

    def __init__(
        self,
        *,
        kernel: str = "gaussian",
        degree: int = 0,
        family: str = "auto",
        bandwidth: str | float | Sequence[float | str] | Mapping[str, float | str] = "cv",
        categorical_features: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _fit_cases(self, training: LabelledRows, cases: TrainingCases) -> Self:
        bandwidths = self._given_bandwidths(training.schema)
        model = KernelSmoother(
            training.schema,
            training.target,
            cases,
            self.kernel,
            int(self.degree),
            bandwidths,
            self._chosen_family(training.y),
            n_jobs=self.n_jobs,
        )
        if note := model.excluded_note(cases.has_values):
            warn(f"{note} wherever the row to predict has one.")
        is_open = np.isnan(bandwidths)
        if not is_open.any():
            return self._set_learnt(model, training)
        chosen, error, curve = choose_bandwidths(model, is_open, np.argsort(training.column_ranks))
        self._set_learnt(replace(model, bandwidths=chosen), training)
        self.cv_error_ = error
        if curve is not None:
            self.cv_results_ = curve
        return self

    def _chosen_family(self, y: np.ndarray) -> str:
        if self.family != "auto":
            return self.family
        return "binomial" if self.degree > 0 and is_zero_or_one(y) else "gaussian"

    def _given_bandwidths(self, schema: Schema) -> np.ndarray:
        """Return the bandwidth of each column, with NaN for those that the fit must choose."""
        bandwidths = np.full(len(schema.columns), np.nan)
        for name, value in _by_column_name(self.bandwidth, schema).items():
            if name not in schema.positions:
                error = unknown_name_error("column", name, schema.positions)
                raise RuletreeError(f"bandwidth: {error}")
            allowed = FRACTION if schema[name].is_categorical else POSITIVE
            check_option(f"The bandwidth of {name!r}", value, one_of("cv") | allowed)
            if value != "cv":
                bandwidths[schema.positions[name]] = value
        return bandwidths

    def _set_fitted(self, model: Predictor) -> Self:
        super()._set_fitted(model)
        self.bandwidth_ = self.model_.bandwidths.copy()
        return self

    @overload
    def predict(self, X: Table, *, return_std: Literal[False] = False) -> np.ndarray: ...

    @overload
    def predict(self, X: Table, *, return_std: Literal[True]) -> tuple[np.ndarray, np.ndarray]: ...

    def predict(
        self, X: Table, *, return_std: bool = False
    ) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
        """Predict each row. With `return_std`, also return each prediction's standard error.

        The standard error covers the noise in the targets, and not the bias from smoothing. For a
        probability, use `confidence_band` and not the prediction ± a multiple of this error.
        """
        rows = self._rows(X)
        predictions = self.model_.predict_rows(rows)
        if return_std:
            return predictions, self.model_.standard_errors(rows)
        return predictions

    def confidence_band(self, X: Table) -> tuple[np.ndarray, np.ndarray]:
        """Return the low and the high end of a 95% confidence interval for each prediction.

        It covers the noise in the targets, and not the bias from smoothing.
        """
        rows = self._rows(X)
        return self.model_.confidence_band(rows)


def _by_column_name(bandwidth: Any, schema: Schema) -> Mapping[str, float | str]:
    """Turn any form of the `bandwidth` parameter into a mapping by the columns' names."""
    if isinstance(bandwidth, Mapping):
        return bandwidth
    if not _PER_COLUMN.accepts(bandwidth):
        return {column.name: bandwidth for column in schema.columns if not column.is_categorical}
    if len(bandwidth) != len(schema.columns):
        raise RuletreeError(
            f"bandwidth has {len(bandwidth)} entries for {len(schema.columns)} columns."
        )
    return dict(zip(schema.positions, bandwidth, strict=True))
