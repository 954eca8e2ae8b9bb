"""scikit-learn's distances, taken apart into one term for each feature."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ruletree._base.errors import RuletreeError

Parameters = Mapping[str, Any]


class Breakdown(NamedTuple):
    """The distances from one query to some points."""

    terms: np.ndarray
    """Points by features. A point's terms sum to its distance, or to a rising function of it."""
    distances: np.ndarray


def _minkowski(
    query: np.ndarray, points: np.ndarray, parameters: Parameters, p: float | None = None
) -> Breakdown:
    power = parameters.get("p", 2) if p is None else p
    weights = np.asarray(1.0 if parameters.get("w") is None else parameters["w"], np.float64)
    differences = np.where(weights > 0, np.abs(points - query), 0)
    if np.isinf(power):  # The largest difference is the whole distance. Equal ones share it.
        distances = differences.max(axis=1)
        is_largest = differences == distances[:, None]
        terms = np.where(is_largest, differences, 0) / is_largest.sum(axis=1, keepdims=True)
        return Breakdown(terms, distances)
    terms = weights * differences**power
    return Breakdown(terms, terms.sum(axis=1) ** (1 / power))


def _squared_euclidean(query: np.ndarray, points: np.ndarray, parameters: Parameters) -> Breakdown:
    return _summed(_minkowski(query, points, parameters, p=2).terms)


def _standardised(query: np.ndarray, points: np.ndarray, parameters: Parameters) -> Breakdown:
    return _minkowski(query, points, {"w": 1 / np.asarray(parameters["V"], np.float64)})


def _mahalanobis(query: np.ndarray, points: np.ndarray, parameters: Parameters) -> Breakdown:
    """Two features share their cross term equally, so a feature's term can be negative."""
    inverse = parameters["VI"] if "VI" in parameters else np.linalg.inv(parameters["V"])
    inverse = np.asarray(inverse, np.float64)
    differences = points - query
    terms = differences * (differences @ (inverse + inverse.T) / 2)
    return Breakdown(terms, np.sqrt(np.maximum(terms.sum(axis=1), 0)))


def _nan_euclidean(query: np.ndarray, points: np.ndarray, parameters: Parameters) -> Breakdown:
    marker = parameters.get("missing_values", np.nan)
    squares = np.where((points == marker) | (query == marker), np.nan, (points - query) ** 2)
    terms = np.nan_to_num(squares) / np.mean(~np.isnan(squares), axis=1, keepdims=True)
    return Breakdown(terms, np.sqrt(terms.sum(axis=1)))


def _cosine(query: np.ndarray, points: np.ndarray, parameters: Parameters) -> Breakdown:
    """Between unit vectors, 1 - cos is half the squared distance. A zero vector is 1 from all."""
    vectors = np.vstack([query, points])
    units = _ratio(vectors, np.linalg.norm(vectors, axis=1, keepdims=True))
    distances = 1 - units[1:] @ units[0]
    squares = (units[1:] - units[0]) ** 2
    shares = _ratio(squares, squares.sum(axis=1, keepdims=True))
    return Breakdown(shares * np.maximum(distances, 0)[:, None], distances)


def _correlation(query: np.ndarray, points: np.ndarray, parameters: Parameters) -> Breakdown:
    return _cosine(query - query.mean(), points - points.mean(axis=1, keepdims=True), parameters)


def _hamming(query: np.ndarray, points: np.ndarray, parameters: Parameters) -> Breakdown:
    return _summed(np.where(points != query, 1 / len(query), 0))


def _canberra(query: np.ndarray, points: np.ndarray, parameters: Parameters) -> Breakdown:
    return _summed(_ratio(np.abs(points - query), np.abs(points) + np.abs(query)))


def _bray_curtis(query: np.ndarray, points: np.ndarray, parameters: Parameters) -> Breakdown:
    totals = (np.abs(points) + np.abs(query)).sum(axis=1, keepdims=True)
    return _summed(_ratio(np.abs(points - query), totals))


def _jaccard(query: np.ndarray, points: np.ndarray, parameters: Parameters) -> Breakdown:
    n_in_either = np.sum((points != 0) | (query != 0), axis=1, keepdims=True)
    return _summed(_ratio((points != 0) != (query != 0), n_in_either))


def _dice(query: np.ndarray, points: np.ndarray, parameters: Parameters) -> Breakdown:
    n_present = np.count_nonzero(points, axis=1, keepdims=True) + np.count_nonzero(query)
    return _summed(_ratio((points != 0) != (query != 0), n_present))


def _haversine(query: np.ndarray, points: np.ndarray, parameters: Parameters) -> Breakdown:
    """The features are latitude and longitude, in radians."""
    terms = np.sin((points - query) / 2) ** 2
    terms[:, 1] *= np.cos(points[:, 0]) * np.cos(query[0])
    return Breakdown(terms, 2 * np.arcsin(np.sqrt(terms.sum(axis=1))))


def _summed(terms: np.ndarray) -> Breakdown:
    return Breakdown(terms, terms.sum(axis=1))


def _ratio(numerators: np.ndarray, denominators: np.ndarray) -> np.ndarray:
    """Where a denominator is 0, so is the ratio."""
    return np.divide(numerators, denominators, np.zeros(numerators.shape), where=denominators != 0)


_METRICS: dict[str, Callable[[np.ndarray, np.ndarray, Parameters], Breakdown]] = {
    **dict.fromkeys(["minkowski", "p"], _minkowski),
    **dict.fromkeys(["euclidean", "l2"], partial(_minkowski, p=2)),
    **dict.fromkeys(["manhattan", "cityblock", "l1"], partial(_minkowski, p=1)),
    **dict.fromkeys(["chebyshev", "infinity"], partial(_minkowski, p=np.inf)),
    "sqeuclidean": _squared_euclidean,
    "seuclidean": _standardised,
    "mahalanobis": _mahalanobis,
    "nan_euclidean": _nan_euclidean,
    "cosine": _cosine,
    "correlation": _correlation,
    "hamming": _hamming,
    "canberra": _canberra,
    "braycurtis": _bray_curtis,
    "jaccard": _jaccard,
    "dice": _dice,
    "haversine": _haversine,
}


def check_metric(metric: object, parameters: Parameters) -> None:
    """Refuse a metric whose distance cannot be shared among the features."""
    if not isinstance(metric, str) or metric not in _METRICS:
        name = metric if isinstance(metric, str) else getattr(metric, "__name__", None)
        raise RuletreeError(
            f"A model with the metric {name or type(metric).__name__!r} cannot be explained, as "
            f"each column's share of its distance is not known. These can: {', '.join(_METRICS)}."
        )
    needed = {"seuclidean": ["V"], "mahalanobis": ["VI", "V"]}.get(metric)
    if needed and not any(name in parameters for name in needed):
        raise RuletreeError(f"The metric {metric!r} needs {needed[0]!r} in metric_params.")


def checked_terms(
    metric: str,
    parameters: Parameters,
    query: np.ndarray,
    points: np.ndarray,
    own_distances: np.ndarray,
) -> np.ndarray:
    """The terms of each point's distance, if they give the model's `own_distances`.

    `query` and `points` keep the model's dtype, which tells how coarsely it rounds.
    """
    epsilon = np.finfo(np.float32 if np.float32 in (query.dtype, points.dtype) else float).eps
    query = query.astype(np.float64)
    points = points.astype(np.float64)
    with np.errstate(all="ignore"):
        terms, distances = _METRICS[metric](query, points, parameters)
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
    """How far scikit-learn's own distance may be from the exact one, however small that is."""
    if metric in ("cosine", "correlation"):
        return 100 * epsilon
    # It finds |a - b|² as |a|² - 2a·b + |b|², which cancels.
    of_square = 100 * epsilon * float(np.nansum(vectors**2, axis=1).max())
    if metric in ("euclidean", "l2", "nan_euclidean"):
        return of_square**0.5
    return of_square if metric == "sqeuclidean" else 0.0
