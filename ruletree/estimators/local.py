"""k-nearest neighbours and kernel regression as scikit-learn estimators."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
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
from ruletree.learn.local.bandwidth import choose_bandwidths, choose_learnt_bandwidth
from ruletree.learn.local.cases import TrainingCases, is_zero_or_one
from ruletree.learn.local.distances import METRICS
from ruletree.learn.local.learnt_smoother import LearntSmoother
from ruletree.learn.local.neighbours import WEIGHTINGS, NeighbourModel, Voting
from ruletree.learn.local.scales import MAX_CLASSES
from ruletree.learn.local.smoother import FAMILIES, KernelSmoother
from ruletree.learn.local.tuning import with_best_k, with_learnt_distance
from ruletree.learn.local.window import KERNELS
from ruletree.model.core.predictor import Predictor

_PER_COLUMN = Constraint(
    ("one for each column",),
    lambda value: isinstance(value, Sequence | Mapping | np.ndarray) and not isinstance(value, str),
)
_COLUMN_WEIGHT = number_where("a number from 0 to 1,000,000", lambda value: 0 <= value <= 1e6)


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
        "weights": one_of("auto", *WEIGHTINGS),
        "metric": one_of("auto", *METRICS),
        "p": number_where("a number from 1 to 50", lambda value: 1 <= value <= 50),
        "scale": FLAG,
        "column_weights": UNSET | _PER_COLUMN,
        "match": UNSET
        | Constraint(("a list of columns",), lambda value: isinstance(value, Iterable | Integral)),
    }

    def _fit_cases(self, training: LabelledRows, cases: TrainingCases) -> Self:
        self._warn_if_ignored(self.radius is None, "n_neighbors", "without a radius")
        self._warn_if_ignored(self.metric == "minkowski", "p", 'with metric="minkowski"')
        schema, target = training.schema, training.target
        learns = self.metric == "auto" and self.radius is None and self.scale
        chooses_k = self.n_neighbors == "cv" and self.radius is None
        k = 1 if self.n_neighbors == "cv" else int(self.n_neighbors)
        voting = Voting(k, None if self.radius is None else float(self.radius), self.weights)
        if self.weights == "auto":
            has_prior = learns and chooses_k and 1 < len(target.classes) <= MAX_CLASSES
            weights = "epanechnikov" if learns else "uniform"
            voting = replace(voting, weights=weights, prior_rows=float(has_prior))
        column_weights = self._column_weights(schema)
        names = [self.match] if isinstance(self.match, str | Integral) else self.match
        model = NeighbourModel(
            schema,
            target,
            cases,
            self._plain_metric(schema, cases),
            float(self.p),
            bool(self.scale),
            voting,
            tuple(training.class_weights.tolist()),
            column_weights=()
            if learns or self.column_weights is None
            else tuple(column_weights.tolist()),
            match=tuple(
                sorted(
                    {_position(name, schema, "match") for name in (() if names is None else names)}
                )
            ),
        )
        if self.radius is None and k > cases.counts.sum():
            rows = plural(cases.counts.sum(), target.row_noun)
            warn(f"n_neighbors is {k}, but there are only {rows}, so all count.")
        if learns:
            model, curve = with_learnt_distance(
                model, training, column_weights, chooses_k=chooses_k
            )
        elif chooses_k:
            model, curve = with_best_k(model)
        self._set_learnt(model, training)
        if chooses_k:
            self.cv_results_ = curve
        return self

    def _plain_metric(self, schema: Schema, cases: TrainingCases) -> str:
        if self.metric != "auto":
            return self.metric
        has_categories = any(column.has_categories for column in schema.columns)
        return "gower" if has_categories or cases.has_missing.any() else "euclidean"

    def _column_weights(self, schema: Schema) -> np.ndarray:
        weights = np.ones(len(schema.columns))
        if self.column_weights is not None:
            for name, weight in _by_column(self.column_weights, schema, "column_weights").items():
                check_option(f"The weight of {name!r}", weight, _COLUMN_WEIGHT)
                weights[_position(name, schema, "column_weights")] = weight
        if not weights.any():
            raise RuletreeError("column_weights must leave some column a weight above 0.")
        return weights

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the distance between two training rows. They sum to 1."""
        return self._predictor().importances

    def _set_fitted(self, model: Predictor) -> Self:
        super()._set_fitted(model)
        voting = self.model_.voting
        self.n_neighbors_ = voting.k if voting.radius is None else None
        self.metric_ = self.model_.space.metric  # Building `space` checks the metric on the data.
        return self


class KNNClassifier(Classifier, _KNN):
    """The vote of the nearest training rows, by a distance that is learnt from the outcome.

    Two rows are near if their values are near in the columns that matter. Rows that tie at the k-th
    distance share the remaining votes, so row order never matters. A value that a training row
    lacks counts as the farthest in its column. The fitted model, and its saved file, contain the
    training rows.

    Args:
        n_neighbors: How many rows vote, or "cv" to choose that by leave-one-out error.
        radius: Let all rows within this distance vote instead. If there are none, the nearest does,
            with a warning.
        weights: "uniform", "distance" (its inverse), or a kernel that `KernelRegressor` takes. A
            kernel's bandwidth is the radius, or the distance of the first row that does not vote.
            "auto" is "epanechnikov" for the learnt distance, and else "uniform".
        metric: "auto" is learnt. Otherwise "euclidean", "manhattan", "minkowski", "cosine" or
            "gower". With a `radius` or without `scale`, "auto" is Gower's for a table with
            categories or missing values, and else Euclidean.
        p: The power of the Minkowski distance.
        scale: Divide each column by its standard deviation, or for Gower's distance by its range.
        column_weights: By column name, or for every column in order, a factor on the column's term
            in the distance. 0 leaves it out.
        match: Columns in which a neighbour must have the same value as the row to predict.
        categorical_features: Columns of numbers that are really categories.
        class_weight: A factor on each class's votes, or "balanced".
        n_jobs: The number of threads. By default, one for each core.

    Attributes:
        n_neighbors_: The k in use, or None with a radius.
        metric_: The metric in use, which may be "learnt".
        cv_results_: With "cv", the leave-one-out error for each k: for the learnt distance the
            squared error of the probabilities, and else the error rate.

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
        n_neighbors: int | str = "cv",
        *,
        radius: float | None = None,
        weights: str = "auto",
        metric: str = "auto",
        p: float = 2,
        scale: bool = True,
        column_weights: Mapping[str, float] | Sequence[float] | None = None,
        match: Sequence[str] | None = None,
        categorical_features: Any = None,
        class_weight: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())


class LocalRegressor(Regressor, LocalEstimator):
    """A local estimator of a number."""

    def prediction_interval(self, X: Table) -> tuple[np.ndarray, np.ndarray]:
        """Return the low and the high end of the range that holds 95% of new outcomes at each row.

        It comes from the leave-one-out errors, and is wider where those are larger.
        """
        rows = self._rows(X)
        return self.model_.prediction_interval(rows.values, self.model_.predict_rows(rows))


class KNNRegressor(LocalRegressor, _KNN):
    """The weighted mean of the nearest training rows.

    Parameters and attributes are those of `KNNClassifier`, without `class_weight`. The error in
    `cv_results_` is the mean squared error.

    Examples:
        >>> import ruletree as rt
        >>> X, y = {"rooms": [1, 2, 3, 6]}, [100, 150, 210, 400]
        >>> model = rt.KNNRegressor(2, metric="euclidean").fit(X, y)
        >>> model.predict({"rooms": [2.4]}).tolist()
        [180.0]

    References:
        Stone (1977), Consistent nonparametric regression.
    """

    def __init__(
        self,
        n_neighbors: int | str = "cv",
        *,
        radius: float | None = None,
        weights: str = "auto",
        metric: str = "auto",
        p: float = 2,
        scale: bool = True,
        column_weights: Mapping[str, float] | Sequence[float] | None = None,
        match: Sequence[str] | None = None,
        categorical_features: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())


class KernelRegressor(LocalRegressor):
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
            For a mean over several columns, plain "cv" puts them on the scales that `KNNRegressor`
            learns, and chooses one bandwidth for all.
        categorical_features: Columns of numbers that are really categories.
        n_jobs: The number of threads. By default, one for each core.

    Attributes:
        bandwidth_: The bandwidth of each column. On learnt scales, what it amounts to on average.
        cv_error_: If any bandwidth was chosen by "cv", the leave-one-out mean squared error.
        cv_results_: That error against the bandwidth, or in a search over several columns against
            a common multiple of their standard deviations.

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

    model_: KernelSmoother | LearntSmoother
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
        is_plain_mean = isinstance(self.bandwidth, str) and not (model.degree or model.is_logistic)
        if is_plain_mean and cases.varies.sum() > 1:
            return self._fit_on_learnt_scales(model, training)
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

    def _fit_on_learnt_scales(self, plain: KernelSmoother, training: LabelledRows) -> Self:
        parts = plain.schema, plain.target, plain.cases
        voting = Voting(1, None, "epanechnikov")
        nearest = NeighbourModel(*parts, "learnt", 2, True, voting, (), n_jobs=self.n_jobs)
        ones = np.ones(len(plain.schema.columns))
        scales = with_learnt_distance(nearest, training, ones, chooses_k=True)[0].scales
        assert scales is not None
        model = LearntSmoother(
            *parts, self.kernel, 0, np.ones(1), plain.family, scales, n_jobs=self.n_jobs
        )
        model, error, curve = choose_learnt_bandwidth(model)
        self._set_learnt(model, training)
        self.cv_error_, self.cv_results_ = error, curve
        return self

    def _chosen_family(self, y: np.ndarray) -> str:
        if self.family != "auto":
            return self.family
        return "binomial" if self.degree > 0 and is_zero_or_one(y) else "gaussian"

    def _given_bandwidths(self, schema: Schema) -> np.ndarray:
        """Return the bandwidth of each column, with NaN for those that the fit must choose."""
        bandwidths = np.full(len(schema.columns), np.nan)
        given = dict.fromkeys(
            (c.name for c in schema.columns if not c.is_categorical), self.bandwidth
        )
        if _PER_COLUMN.accepts(self.bandwidth):
            given = dict(_by_column(self.bandwidth, schema, "bandwidth"))
        for name, value in given.items():
            position = _position(name, schema, "bandwidth")
            allowed = FRACTION if schema.columns[position].is_categorical else POSITIVE
            check_option(f"The bandwidth of {name!r}", value, one_of("cv") | allowed)
            if value != "cv":
                bandwidths[position] = value
        return bandwidths

    def _set_fitted(self, model: Predictor) -> Self:
        super()._set_fitted(model)
        self.bandwidth_ = self.model_.column_bandwidths.copy()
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
        """Return the low and the high end of a 95% confidence interval for the mean at each row.

        It allows for the bias from smoothing. For one new outcome, use `prediction_interval`.
        """
        rows = self._rows(X)
        return self.model_.confidence_band(rows)


def _by_column(given: Any, schema: Schema, option: str) -> Mapping[Any, Any]:
    """Turn a mapping, or a sequence with a value for each column, into a mapping."""
    if isinstance(given, Mapping):
        return given
    if len(given) != len(schema.columns):
        raise RuletreeError(f"{option} has {len(given)} entries for {len(schema.columns)} columns.")
    return dict(zip(schema.positions, given, strict=True))


def _position(column: Any, schema: Schema, option: str) -> int:
    """Return the position of a column that an option gives by its name or its position."""
    if isinstance(column, Integral) and 0 <= int(column) < len(schema.columns):
        return int(column)
    if not isinstance(column, str) or column not in schema.positions:
        raise RuletreeError(f"{option}: {unknown_name_error('column', column, schema.positions)}")
    return schema.positions[column]
