"""Explaining the predictions of scikit-learn's own neighbour models."""

from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import neighbors
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from ruletree._base.errors import RuletreeError
from ruletree._base.tables import Table, as_table, column_names, python_scalar
from ruletree.columns.column import Column
from ruletree.columns.rows import Rows
from ruletree.columns.schema import Schema
from ruletree.data.inference import learn_schema
from ruletree.importers.adapter import final_estimator
from ruletree.importers.pipeline_values import RestoredColumn, undo
from ruletree.importers.sklearn_metrics import check_metric, checked_terms
from ruletree.learn.local.cases import TrainingCases
from ruletree.learn.local.explanation import NeighborExplanation, Neighbourhood, as_dense
from ruletree.learn.local.predictor import LocalModel
from ruletree.outcomes.kinds import outcome_of
from ruletree.outcomes.outcome import Outcome

_MAX_DENSE_CELLS = 50_000_000
_ROWS_CHECKED_AT_ONCE = 5  # The distances of the others are checked when their shares are read.
_BY_COUNT = neighbors.KNeighborsClassifier | neighbors.KNeighborsRegressor
_BY_RADIUS = neighbors.RadiusNeighborsClassifier | neighbors.RadiusNeighborsRegressor

_TIE = (
    "More training rows tie at the last distance, and were left out. Which of them scikit-learn "
    "keeps depends on how it searches."
)
_OTHER_TIED_ROWS = (
    "To predict, it kept others than those that it lists here, so these weights do not rebuild "
    "its answer."
)

Matrix: TypeAlias = np.ndarray | sparse.csr_array


class _ShownColumns(NamedTuple):
    """The training rows and the queries, in the columns that an explanation shows."""

    schema: Schema
    training_values: Matrix
    queries: Rows
    features: list[list[int]] | None
    """For each column, the estimator's features that were made from it. None if they are equal."""


@dataclass(frozen=True, eq=False, repr=False)
class _SklearnNeighbours(LocalModel):
    """scikit-learn's model, with the neighbours that it found for the rows being explained."""

    schema: Schema
    target: Outcome
    cases: TrainingCases
    estimator: BaseEstimator
    query_points: Matrix
    """The queries as the estimator saw them."""
    features: list[list[int]] | None
    neighbourhoods: list[Neighbourhood]
    own_outputs: np.ndarray
    """What the estimator itself gave for the queries."""
    description = "a scikit-learn neighbour model"

    @property
    def if_query_lacks_value(self) -> str:
        return self.if_case_lacks_value

    @property
    def if_case_lacks_value(self) -> str:
        if self.estimator.effective_metric_ == "nan_euclidean":
            return "it was not compared, and the other columns count for more"
        return "what the pipeline puts in its place was compared"

    def neighbourhood(self, rows: Rows, row: int) -> Neighbourhood:
        return self.neighbourhoods[row]

    def distance_terms(self, rows: Rows, row: int, cases: np.ndarray) -> np.ndarray:
        near = self.neighbourhoods[row]
        terms = checked_terms(
            self.estimator.effective_metric_,
            self.estimator.effective_metric_params_,
            as_dense(self.query_points[[row]])[0],
            as_dense(_as_floats(_training_points(self.estimator)[cases])),
            near.distances[pd.Index(near.cases).get_indexer(cases)],
        )
        if self.features is None:
            return terms
        return np.column_stack([terms[:, features].sum(axis=1) for features in self.features])

    def outputs(self, rows: Rows) -> np.ndarray:
        return self.own_outputs

    def _method_text(self) -> str:
        return str(self.estimator)


def is_neighbor_model(model: object) -> bool:
    """Whether it is one of scikit-learn's neighbour models, or a pipeline that ends in one."""
    return isinstance(final_estimator(model), _BY_COUNT | _BY_RADIUS)


def explain_neighbor_model(model: BaseEstimator, X: Table) -> list[NeighborExplanation]:
    """One explanation for each row, from the neighbours that the model itself finds."""
    estimator = final_estimator(model)
    check_is_fitted(estimator)
    y = _training_targets(estimator)
    if y.size != len(y) or estimator.metric == "precomputed":
        raise RuletreeError(
            "A model with several targets or precomputed distances cannot be explained."
        )
    check_metric(estimator.effective_metric_, estimator.effective_metric_params_)
    steps = model[:-1] if isinstance(model, Pipeline) and len(model) > 1 else None
    points = X if steps is None else steps.transform(X)
    neighbourhoods = _neighbourhoods(estimator, points)
    predictions = np.ravel(estimator.predict(points))
    target = _target(estimator)
    outputs = estimator.predict_proba(points) if target.classes else predictions[:, None]
    neighbourhoods = [
        _checked(near, y.ravel(), output, target)
        for near, output in zip(neighbourhoods, outputs, strict=True)
    ]
    shown = _shown_columns(model, steps, X, _as_floats(points))
    cases = TrainingCases(
        shown.training_values,
        y.ravel(),
        counts=np.ones(len(y)),
        positions=np.arange(len(y)),
        labels=pd.RangeIndex(len(y)),
    )
    explained = _SklearnNeighbours(
        shown.schema,
        target,
        cases,
        estimator,
        _as_floats(points).copy(),
        shown.features,
        neighbourhoods,
        outputs,
    )
    for row, near in enumerate(neighbourhoods[:_ROWS_CHECKED_AT_ONCE]):
        explained.distance_terms(shown.queries, row, near.cases)
    return [
        NeighborExplanation(prediction, outputs[row], explained, shown.queries, row)
        for row, prediction in enumerate(predictions.tolist())
    ]


def _checked(
    near: Neighbourhood, y: np.ndarray, output: np.ndarray, target: Outcome
) -> Neighbourhood:
    """The neighbourhood, if its weights rebuild the model's own output or a tie excuses them."""
    if len(near.cases) == 0:
        return near
    if target.classes:
        rebuilt = np.bincount(y[near.cases], near.weights, len(target.classes))
        allowance = 1e-5
    else:
        rebuilt = near.weights @ y[near.cases]
        allowance = 1e-5 * np.abs(y[near.cases].astype(np.float64)).max()
    if np.allclose(rebuilt, output, rtol=0, atol=allowance, equal_nan=True):
        return near
    if _TIE in near.notes:
        return replace(near, notes=(*near.notes, _OTHER_TIED_ROWS))
    raise RuletreeError(
        "This model cannot be explained: its prediction is not the weighted vote or mean of the "
        "neighbours that it finds."
    )


# scikit-learn has no public way to the rows and the targets that a neighbour model keeps.
def _training_points(estimator: BaseEstimator) -> Matrix:
    return estimator._fit_X  # noqa: SLF001


def _training_targets(estimator: BaseEstimator) -> np.ndarray:
    return np.asarray(estimator._y)  # noqa: SLF001


def _target(estimator: BaseEstimator) -> Outcome:
    if hasattr(estimator, "classes_"):
        return outcome_of("class", tuple(map(python_scalar, estimator.classes_)))
    return outcome_of("target")


def _as_floats(matrix: Table) -> Matrix:
    """float32 stays so, as it tells how coarsely the model rounds. All else becomes float64."""
    matrix = sparse.csr_array(matrix) if sparse.issparse(matrix) else np.asarray(matrix)
    return matrix if matrix.dtype == np.float32 else matrix.astype(np.float64, copy=False)


def _shown_columns(
    model: BaseEstimator, steps: Pipeline | None, X: Table, points: Matrix
) -> _ShownColumns:
    """The user's own columns if the steps can be undone, and else the estimator's features."""
    values = _as_floats(_training_points(final_estimator(model))).astype(np.float64, copy=False)
    names = getattr(model, "feature_names_in_", None)
    if steps is not None:
        is_small = not sparse.issparse(values) or np.prod(values.shape) <= _MAX_DENSE_CELLS
        if is_small and not sparse.issparse(X) and (undone := undo(steps, as_dense(values))):
            return _users_columns(undone, names, as_table(X))
        has_names = all(hasattr(step, "get_feature_names_out") for _, step in steps.steps)
        names = steps.get_feature_names_out() if has_names else None
    columns = tuple(Column(_name(names, position)) for position in range(values.shape[1]))
    queries = Rows(points.astype(np.float64)).copy()
    return _ShownColumns(Schema(columns, names is not None), values, queries, None)


def _users_columns(
    undone: dict[int, RestoredColumn], names: np.ndarray | None, queries: Table
) -> _ShownColumns:
    columns = {_name(names, position): column for position, column in undone.items()}
    training = pd.DataFrame({name: column.values for name, column in columns.items()})
    encoded = [name for name, column in columns.items() if column.is_encoded]
    schema = learn_schema(training, encoded, widens_float32=True)
    if names is None or not column_names(queries):
        queries = pd.DataFrame(queries).iloc[:, list(undone)].set_axis(list(columns), axis=1)
    return _ShownColumns(
        schema,
        schema.encode(training).values,
        schema.encode(queries, warns=False),
        [column.features for column in columns.values()],
    )


def _name(names: np.ndarray | None, position: int) -> str:
    return f"x{position}" if names is None else str(names[position])


def _neighbourhoods(estimator: BaseEstimator, points: Table) -> list[Neighbourhood]:
    """The neighbours that the estimator finds for each query, weighed as it weighs them."""
    if isinstance(estimator, _BY_COUNT):
        distances, cases = estimator.kneighbors(points)
    else:
        distances, cases = estimator.radius_neighbors(points)
    next_distances = np.full(len(cases), np.nan)
    if isinstance(estimator, _BY_COUNT) and estimator.n_neighbors < estimator.n_samples_fit_:
        next_distances = estimator.kneighbors(points, estimator.n_neighbors + 1)[0][:, -1]

    tie_tolerance = 1e-6 if _training_points(estimator).dtype == np.float32 else 1e-9
    neighbourhoods = []
    for row, weights in enumerate(_raw_weights(estimator, distances)):
        notes = []
        if len(cases[row]) == 0:
            if getattr(estimator, "outlier_label", None) is None:
                raise RuletreeError(
                    f"Row {row} has no neighbour within the radius, so the model cannot predict it."
                )
            notes.append(
                "No training row is within the radius, so the model gives its outlier label."
            )
        elif np.isclose(next_distances[row], distances[row].max(), rtol=tie_tolerance, atol=0):
            notes.append(_TIE)
        shares = weights / (weights.sum() or 1)
        neighbourhoods.append(Neighbourhood(cases[row], distances[row], shares, tuple(notes)))
    return neighbourhoods


def _raw_weights(estimator: BaseEstimator, distances: np.ndarray) -> list[np.ndarray]:
    """For each query its neighbours' weights, before they are scaled to sum to 1."""
    if callable(estimator.weights):
        return [np.asarray(weights, np.float64) for weights in estimator.weights(distances)]
    if estimator.weights == "distance":
        return [_inverse(of_query) for of_query in distances]
    return [np.ones(len(of_query)) for of_query in distances]


def _inverse(distances: np.ndarray) -> np.ndarray:
    """Exact matches, if there are any, take all the weight."""
    is_exact = distances == 0
    return is_exact.astype(np.float64) if is_exact.any() else 1 / distances
