"""`explain`, and the explanation of scikit-learn's own neighbour models by their neighbours."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import neighbors
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from ruletree._base.errors import RuletreeError
from ruletree._base.tables import Table, as_table, column_names, default_names, python_scalar
from ruletree.columns.column import Column
from ruletree.columns.rows import Rows
from ruletree.columns.schema import Schema
from ruletree.data.inference import learn_schema
from ruletree.importers.adapter import predictions_of
from ruletree.importers.importing import import_model, may_be_importable
from ruletree.importers.pipelines import Trace, is_overridden, named_columns, unwrap
from ruletree.importers.sklearn_private import training_data
from ruletree.learn.local.cases import TrainingCases
from ruletree.learn.local.predictor import LocalModel, NeighborExplanation, Neighbourhood, as_dense
from ruletree.model.core.predictor import Explanation, OwnModel, is_own, predictor_of
from ruletree.outcomes.kinds import outcome_of
from ruletree.outcomes.outcome import Outcome

_MAX_DENSE_CELLS = 50_000_000
_ROWS_CHECKED_AT_ONCE = 5  # Later rows' distances are checked only when they are explained.
_BY_COUNT = neighbors.KNeighborsClassifier | neighbors.KNeighborsRegressor
_BY_RADIUS = neighbors.RadiusNeighborsClassifier | neighbors.RadiusNeighborsRegressor

_TIE = (
    "More training rows tie at the last distance, and were left out. Which of them scikit-learn "
    "keeps depends on how it searches."
)
_NOT_REBUILT = (
    "This model cannot be explained: its prediction is not the weighted vote or mean of the "
    "neighbours that it finds."
)
_OUTLIER = "No training row is within the radius, so the model gives its outlier label."
_OTHER_TIED_ROWS = (
    "To predict, it kept others than those that it lists here, so these weights do not rebuild "
    "its answer."
)

Matrix: TypeAlias = np.ndarray | sparse.csr_array

# The metrics whose distance is a plain sum of these terms, for a query `a` and rows of points `b`.
_SUMMED: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "hamming": lambda a, b: (a != b) / len(a),
    "canberra": lambda a, b: _ratio(abs(a - b), abs(a) + abs(b)),
    "braycurtis": lambda a, b: _ratio(abs(a - b), _totals(abs(a) + abs(b))),
    "jaccard": lambda a, b: _ratio((a != 0) ^ (b != 0), _totals((a != 0) | (b != 0))),
    "dice": lambda a, b: _ratio((a != 0) ^ (b != 0), np.sum(a != 0) + _totals(b != 0)),
}
# The other names of Minkowski's metric, with the power that each stands for.
_POWERS = {
    **{"euclidean": 2, "l2": 2, "manhattan": 1, "cityblock": 1, "l1": 1},
    **{"chebyshev": np.inf, "infinity": np.inf},
}
_METRICS = (
    *("minkowski", "p", *_POWERS, "sqeuclidean", "seuclidean", "mahalanobis", "nan_euclidean"),
    *("cosine", "correlation", *_SUMMED, "haversine"),
)


def explain(model: OwnModel | BaseEstimator, X: Table) -> Sequence[Explanation]:
    """Explain a model's prediction for each row of `X`.

    Args:
        model: A fitted ruletree estimator, a `Tree` or a `RuleSet`; a booster or forest that
            `import_model` takes; or one of scikit-learn's `KNeighbors*` and `RadiusNeighbors*`
            models, alone or at the end of a `Pipeline`, unless its metric is unknown here.
        X: The rows to explain.

    Returns:
        The explanations, in the order of the rows. Each prints as text, and has `prediction`,
        `warnings` and `to_dict()`. What else it holds depends on the kind of model.

    Examples:
        >>> import ruletree as rt
        >>> from sklearn.neighbors import KNeighborsRegressor
        >>> model = KNeighborsRegressor(2).fit([[1], [2], [3], [6]], [100, 150, 210, 400])
        >>> (explanation,) = rt.explain(model, [[2.4]])
        >>> explanation.prediction, explanation.contributions.tolist()
        (180.0, [75.0, 105.0])
    """
    steps, estimator, threshold = unwrap(model)
    if threshold is None and isinstance(estimator, _BY_COUNT | _BY_RADIUS):
        explanations = _explain_neighbors(steps, estimator, X)
        found = [own.prediction for own in explanations]
        # A subclass of `Pipeline` may change what its last step predicts.
        if is_overridden(model, "predict") and predictions_of(model, X).tolist() != found:
            raise RuletreeError(_NOT_REBUILT)
        return explanations
    if may_be_importable(model):
        return import_model(model, X).explain(X)
    if not is_own(model):
        raise RuletreeError(
            f"explain cannot look inside a {type(estimator).__name__}. For any model, local_rules "
            "gives a rule for each prediction, similar_cases past cases like it, and audit reasons."
        )
    return predictor_of(model).explain(X)


class _ShownColumns(NamedTuple):
    """The training rows and the rows to explain (`queries`), in the columns that are shown."""

    schema: Schema
    training_values: Matrix
    queries: Rows
    sources: np.ndarray
    """For each of the model's features, the position of the column that it was made from."""


@dataclass(frozen=True, eq=False, repr=False)
class _SklearnNeighbours(LocalModel):
    """scikit-learn's model, with the neighbours that it found for the rows being explained."""

    schema: Schema
    target: Outcome
    cases: TrainingCases
    estimator: BaseEstimator
    query_points: Matrix
    """The rows being explained, after the pipeline's steps."""
    sources: np.ndarray
    neighbourhoods: list[Neighbourhood]
    own_outputs: np.ndarray
    """The estimator's own probabilities or predicted numbers for those rows."""
    description = "a scikit-learn neighbour model"
    predicts_any_row = False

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
        terms = _distance_terms(
            self.estimator,
            as_dense(self.query_points[[row]])[0],
            as_dense(_as_floats(training_data(self.estimator)[0][cases])),
            near.distances[pd.Index(near.cases).get_indexer(cases)],
        )
        by_column = np.zeros((len(self.schema.columns), len(cases)))
        np.add.at(by_column, self.sources, terms.T)
        return by_column.T

    def outputs(self, rows: Rows) -> np.ndarray:
        return self.own_outputs

    def _method_text(self) -> str:
        return str(self.estimator)


def _explain_neighbors(steps: Pipeline | None, estimator: Any, X: Table) -> list[Explanation]:
    """Explain each row by the neighbours that the model itself finds."""
    check_is_fitted(estimator)
    y = training_data(estimator)[1]
    if y.size != len(y) or estimator.metric == "precomputed":
        raise RuletreeError(
            "A model with several targets or precomputed distances cannot be explained."
        )
    _check_metric(estimator.effective_metric_, estimator.effective_metric_params_)
    y, points = y.ravel(), X if steps is None else steps.transform(X)
    neighbourhoods = _neighbourhoods(estimator, points)
    predictions = np.ravel(estimator.predict(points))
    classes = tuple(map(python_scalar, getattr(estimator, "classes_", ())))
    outputs = estimator.predict_proba(points) if classes else predictions[:, None]
    for row, near in enumerate(neighbourhoods):
        votes = y[near.cases, None] == np.arange(len(classes)) if classes else y[near.cases, None]
        neighbourhoods[row] = _checked(near, votes.astype(np.float64), outputs[row])
    points = _as_floats(points).copy()
    schema, values, queries, sources = _shown_columns(steps, estimator, X, points)
    cases = TrainingCases(values, y, np.ones(len(y)), np.arange(len(y)), pd.RangeIndex(len(y)))
    target = outcome_of(None, classes)
    explained = _SklearnNeighbours(
        schema, target, cases, estimator, points, sources, neighbourhoods, outputs
    )
    for row, near in enumerate(neighbourhoods[:_ROWS_CHECKED_AT_ONCE]):
        explained.distance_terms(queries, row, near.cases)
    return [
        NeighborExplanation(prediction, outputs[row], explained, queries, row)
        for row, prediction in enumerate(predictions.tolist())
    ]


def _checked(near: Neighbourhood, votes: np.ndarray, output: np.ndarray) -> Neighbourhood:
    """Return the neighbours if their weighted `votes` give `output`. Only a tie excuses a gap."""
    allowance = 1e-5 * np.abs(votes).max(initial=0)
    if not len(votes) or np.allclose(near.weights @ votes, output, 0, allowance, equal_nan=True):
        return near
    if _TIE in near.notes:
        return replace(near, notes=(*near.notes, _OTHER_TIED_ROWS))
    raise RuletreeError(_NOT_REBUILT)


def _as_floats(matrix: Table) -> Matrix:
    """Convert to float64, but leave float32, which tells how coarsely the model rounds."""
    matrix = sparse.csr_array(matrix) if sparse.issparse(matrix) else np.asarray(matrix)
    return matrix if matrix.dtype == np.float32 else matrix.astype(np.float64, copy=False)


def _shown_columns(
    steps: Pipeline | None, estimator: Any, X: Table, points: Matrix
) -> _ShownColumns:
    """Return the rows in the user's columns if the pipeline can be undone, else as features."""
    values = _as_floats(training_data(estimator)[0]).astype(np.float64, copy=False)
    names = getattr(estimator, "feature_names_in_", None)
    if steps is not None:
        is_small = not sparse.issparse(values) or np.prod(values.shape) <= _MAX_DENSE_CELLS
        if is_small and not sparse.issparse(X) and (undone := _users_columns(steps, values, X)):
            return undone
        has_names = all(hasattr(step, "get_feature_names_out") for _, step in steps.steps)
        names = steps.get_feature_names_out() if has_names else None
    columns = tuple(map(Column, _names(names, values.shape[1])))
    queries = Rows(points.astype(np.float64)).copy()
    return _ShownColumns(
        Schema(columns, names is not None), values, queries, np.arange(len(columns))
    )


def _users_columns(steps: Pipeline, values: Matrix, X: Table) -> _ShownColumns | None:
    """Recover the training rows in the user's columns by inverting the pipeline, or give None."""
    restored = None
    with suppress(RuletreeError):
        n_columns, given_names = named_columns(steps[0])
        trace = Trace(steps, n_columns)
        restored = trace.undo(as_dense(values))
    if not restored:
        return None
    names = _names(given_names, n_columns)
    training = pd.DataFrame(
        {
            names[source]: own if source in trace.categories else _rounded(own)
            for source, own in restored.items()
        }
    )
    encoded = [names[source] for source in restored if source in trace.categories]
    schema = learn_schema(training, encoded, widens_float32=True)
    queries = as_table(X)
    if given_names is None or not column_names(queries):
        queries = pd.DataFrame(queries).iloc[:, list(restored)].set_axis(training.columns, axis=1)
    sources = np.searchsorted(list(restored), [feature.source for feature in trace.features])
    rows = schema.encode(queries, warns=False)
    return _ShownColumns(schema, schema.encode(training).values, rows, sources)


def _rounded(restored: np.ndarray) -> np.ndarray:
    """Round away the error of undoing a scaler, which gives 1244.0000000000002 for 1244."""
    numbers = restored.astype(np.float64)
    return numbers.round(12 - int(np.ceil(np.log10(np.nanmax(np.abs(numbers), initial=1e-200)))))


def _names(given: Any, n_columns: int) -> list[str]:
    return default_names(n_columns) if given is None else list(map(str, given))


def _neighbourhoods(estimator: Any, points: Table) -> list[Neighbourhood]:
    """Find each query's neighbours as the estimator does, and weigh them as it does."""
    is_by_count = isinstance(estimator, _BY_COUNT)
    distances, cases = (estimator.kneighbors if is_by_count else estimator.radius_neighbors)(points)
    next_distances = np.full(len(cases), np.nan)
    if is_by_count and estimator.n_neighbors < estimator.n_samples_fit_:
        next_distances = estimator.kneighbors(points, estimator.n_neighbors + 1)[0][:, -1]

    tie_tolerance = 1e-6 if training_data(estimator)[0].dtype == np.float32 else 1e-9
    neighbourhoods = []
    for row, weights in enumerate(_raw_weights(estimator.weights, distances)):
        notes = []
        if len(cases[row]) == 0:
            if getattr(estimator, "outlier_label", None) is None:
                raise RuletreeError(
                    f"Row {row} has no neighbour within the radius, so the model cannot predict it."
                )
            notes.append(_OUTLIER)
        elif np.isclose(next_distances[row], distances[row].max(), rtol=tie_tolerance, atol=0):
            notes.append(_TIE)
        shares = np.asarray(weights, np.float64) / (np.sum(weights, dtype=np.float64) or 1)
        neighbourhoods.append(Neighbourhood(cases[row], distances[row], shares, tuple(notes)))
    return neighbourhoods


def _raw_weights(weighting: Any, distances: np.ndarray) -> Sequence[np.ndarray]:
    """Return the weights of each query's neighbours, before they are scaled to sum to 1."""
    if callable(weighting):
        return weighting(distances)
    if weighting == "distance":  # Any neighbours at distance 0 get all the weight.
        return [1 / own if own.all() else own == 0 for own in distances]
    return [np.ones(len(own)) for own in distances]


def _split_distances(
    metric: str, parameters: Mapping[str, Any], query: np.ndarray, points: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each point's per-feature terms of its distance from `query`, and the distances.

    A point's terms sum to its distance, or to a rising function of it.
    """
    differences = points - query
    match metric:
        case "sqeuclidean":
            terms, _ = _minkowski(differences, 2, parameters.get("w"))
            return terms, terms.sum(axis=1)
        case "seuclidean":
            return _minkowski(differences, 2, 1 / np.asarray(parameters["V"], np.float64))
        case "mahalanobis":  # Two features share their cross term, so a term can be negative.
            inverse = parameters["VI"] if "VI" in parameters else np.linalg.inv(parameters["V"])
            terms = differences * (differences @ np.add(inverse, np.transpose(inverse)) / 2)
            return terms, np.sqrt(np.maximum(terms.sum(axis=1), 0))
        case "nan_euclidean":
            marker = parameters.get("missing_values", np.nan)
            squares = np.where((points == marker) | (query == marker), np.nan, differences**2)
            terms = np.nan_to_num(squares) / np.mean(~np.isnan(squares), axis=1, keepdims=True)
            return terms, np.sqrt(terms.sum(axis=1))
        case "cosine" | "correlation":  # 1 - cos is half the squared distance of the unit vectors.
            vectors = np.vstack([query, points])
            if metric == "correlation":
                vectors -= vectors.mean(axis=1, keepdims=True)
            units = _ratio(vectors, np.linalg.norm(vectors, axis=1, keepdims=True))
            distances, squares = 1 - units[1:] @ units[0], (units[1:] - units[0]) ** 2
            return _ratio(squares, _totals(squares)) * np.maximum(distances, 0)[:, None], distances
        case "haversine":  # The features are latitude and longitude, in radians.
            terms = np.sin(differences / 2) ** 2
            terms[:, 1] *= np.cos(points[:, 0]) * np.cos(query[0])
            return terms, 2 * np.arcsin(np.sqrt(terms.sum(axis=1)))
    if metric in _SUMMED:
        terms = _SUMMED[metric](query, points)
        return terms, terms.sum(axis=1)
    return _minkowski(differences, _POWERS.get(metric, parameters.get("p", 2)), parameters.get("w"))


def _minkowski(differences: np.ndarray, power: float, w: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the per-feature terms and the Minkowski distances, with feature weights `w` if any."""
    weights = np.asarray(1.0 if w is None else w, np.float64)
    sizes = np.where(weights > 0, np.abs(differences), 0)
    if np.isinf(power):  # The largest difference is the whole distance. Equal ones share it.
        distances = sizes.max(axis=1)
        is_largest = sizes == distances[:, None]
        return np.where(is_largest, sizes, 0) / _totals(is_largest), distances
    terms = weights * sizes**power
    return terms, terms.sum(axis=1) ** (1 / power)


def _totals(terms: np.ndarray) -> np.ndarray:
    return terms.sum(axis=1, keepdims=True)


def _ratio(numerators: np.ndarray, denominators: np.ndarray) -> np.ndarray:
    """Divide, and give 0 where a denominator is 0."""
    return np.divide(numerators, denominators, np.zeros(numerators.shape), where=denominators != 0)


def _check_metric(metric: object, parameters: Mapping[str, Any]) -> None:
    """Raise an error for a metric whose distance cannot be split into a term for each feature."""
    if not isinstance(metric, str) or metric not in _METRICS:
        name = metric if isinstance(metric, str) else getattr(metric, "__name__", None)
        raise RuletreeError(
            f"A model with the metric {name or type(metric).__name__!r} cannot be explained, as "
            f"each column's share of its distance is not known. These can: {', '.join(_METRICS)}."
        )
    needed = {"seuclidean": ["V"], "mahalanobis": ["VI", "V"]}.get(metric)
    if needed and not any(name in parameters for name in needed):
        raise RuletreeError(f"The metric {metric!r} needs {needed[0]!r} in metric_params.")


def _distance_terms(
    estimator: Any, query: np.ndarray, points: np.ndarray, own_distances: np.ndarray
) -> np.ndarray:
    """Split each point's distance into terms, and check that they give the model's own distance.

    `query` and `points` keep the model's dtype, which tells how coarsely it rounds.
    """
    metric, parameters = estimator.effective_metric_, estimator.effective_metric_params_
    epsilon = np.finfo(np.float32 if np.float32 in (query.dtype, points.dtype) else float).eps
    query = query.astype(np.float64)
    points = points.astype(np.float64)
    with np.errstate(all="ignore"):
        terms, distances = _split_distances(metric, parameters, query, points)
        allowance = _rounding_allowance(metric, np.vstack([query, points]), float(epsilon))
    agrees = np.isclose(distances, own_distances, rtol=1e-4, atol=allowance, equal_nan=True)
    if not agrees.all():
        first = agrees.argmin()
        settings = f" with {', '.join(map(repr, parameters))}" if parameters else ""
        raise RuletreeError(
            f"This model cannot be explained: it gives a distance of {own_distances[first]:.6g} "
            f"where the metric {metric!r}{settings}, as ruletree knows it, gives "
            f"{distances[first]:.6g}."
        )
    return terms


def _rounding_allowance(metric: str, vectors: np.ndarray, epsilon: float) -> float:
    """Return the absolute rounding error to allow in a distance that scikit-learn computed."""
    if metric in ("cosine", "correlation"):
        return 100 * epsilon
    # scikit-learn finds |a - b|² as |a|² - 2a·b + |b|², which cancels.
    of_square = 100 * epsilon * float(np.nansum(vectors**2, axis=1).max())
    if metric in ("euclidean", "l2", "nan_euclidean"):
        return of_square**0.5
    return of_square if metric == "sqeuclidean" else 0.0
