"""k-nearest neighbours as scikit-learn estimators."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import pandas as pd
from numpy.typing import ArrayLike

from ruletree._base.errors import warn
from ruletree._base.options import FLAG, POSITIVE, UNSET, integer_from, number_where, one_of
from ruletree._base.tables import Table
from ruletree._base.wording import plural
from ruletree.columns.schema import Schema
from ruletree.estimators.base import Classifier, Regressor
from ruletree.estimators.local import LocalEstimator
from ruletree.learn.local.cases import TrainingCases
from ruletree.learn.local.neighbours import NeighbourModel
from ruletree.learn.local.space import METRICS
from ruletree.learn.local.voting import WEIGHTINGS, Voting
from ruletree.model.core.predictor import Predictor


class _KNN(LocalEstimator):
    """What the classifier and the regressor share."""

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
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.weights = weights
        self.metric = metric
        self.p = p
        self.scale = scale
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs

    def fit(self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Keep the rows. A row that counts as 3 fills three of a query's k places."""
        training = self._training(X, y, sample_weight)
        self._warn_if_ignored(self.radius is None, "n_neighbors", "without a radius")
        self._warn_if_ignored(self.metric == "minkowski", "p", 'with metric="minkowski"')
        cases = TrainingCases.of(training, X, sample_weight)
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
        if not self._tunes(training.schema):
            return self._set_learnt(model, training)
        curve = model.leave_one_out_errors()
        best_k = int(curve["n_neighbors"][curve["error"].round(14).idxmin()])
        self._set_learnt(replace(model, voting=replace(voting, k=best_k)), training)
        self.cv_results_ = curve
        return self

    def _tunes(self, schema: Schema) -> bool:
        return self.n_neighbors == "cv" and self.radius is None

    def _chosen_metric(self, schema: Schema, cases: TrainingCases) -> str:
        if self.metric != "auto":
            return self.metric
        has_categories = any(column.has_categories for column in schema.columns)
        return "gower" if has_categories or cases.has_missing.any() else "euclidean"

    def _set_fitted(self, model: Predictor) -> Self:
        super()._set_fitted(model)
        voting = self.model_.voting
        self.n_neighbors_ = voting.k if voting.radius is None else None
        self.metric_ = self.model_.space.metric  # Making the space checks that the metric suits.
        return self


class KNNClassifier(Classifier, _KNN):
    """The vote of the nearest training rows, which may have categories and missing values.

    Rows that tie at the k-th distance share the places that are left, so row order never matters.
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
        super().__init__(
            n_neighbors,
            radius=radius,
            weights=weights,
            metric=metric,
            p=p,
            scale=scale,
            categorical_features=categorical_features,
            n_jobs=n_jobs,
        )
        self.class_weight = class_weight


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
