"""How far apart two rows are, for nearest neighbours."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ruletree._base.errors import RuletreeError
from ruletree.columns.schema import Schema
from ruletree.learn.local.cases import TrainingCases

METRICS = ("euclidean", "manhattan", "minkowski", "cosine", "gower")
_MAX_DISTANCE = 1e100


@dataclass(frozen=True, eq=False)
class MetricSpace:
    """Each column adds a term to the distance.

    A column that the query lacks is skipped for all cases, and the rest are scaled up. A value that
    only the case lacks counts as the farthest in its column.
    """

    cases: TrainingCases
    schema: Schema
    metric: str
    p: float
    scale: bool

    def __post_init__(self) -> None:
        if self.metric == "gower":
            return
        for column, has_missing in zip(self.schema.columns, self.cases.has_missing, strict=True):
            if column.is_categorical or (has_missing and self.metric == "cosine"):
                what = "categories" if column.is_categorical else "missing values (NaN)"
                raise RuletreeError(
                    f"Column {column.name!r} has {what}, which metric={self.metric!r} cannot "
                    'measure. Use metric="gower".'
                )

    @property
    def power(self) -> float:
        """What each column's difference is raised to."""
        return {"euclidean": 2, "cosine": 2, "minkowski": self.p}.get(self.metric, 1)

    @cached_property
    def _column_scales(self) -> np.ndarray:
        cases = self.cases
        if not self.scale:
            return np.ones(len(self.schema.columns))
        if self.metric == "gower":
            return np.where(cases.varies, cases.maxima - cases.minima, 1.0)
        return cases.standard_deviations

    @cached_property
    def units(self) -> np.ndarray:
        """What a difference between two points is divided by."""
        if self.metric == "cosine":
            return np.ones(self.points.shape[1])
        return self._column_scales

    @cached_property
    def points(self) -> np.ndarray:
        """The cases as points."""
        return np.asfortranarray(self.as_points(self.cases.values, is_query=False))

    def as_points(self, values: np.ndarray, *, is_query: bool = True) -> np.ndarray:
        """Rows are their own points, except that the cosine takes unit vectors.

        Between two of those, 1 - cos is half the squared distance.
        """
        if self.metric != "cosine":
            return values
        if np.isnan(values).any():
            raise RuletreeError(
                'A row has a missing value (NaN), which metric="cosine" cannot measure.'
            )
        scaled = values / self._column_scales
        scaled /= np.maximum(np.abs(scaled).max(axis=1, keepdims=True), 1e-300)
        lengths = np.linalg.norm(scaled, axis=1, keepdims=True)
        # A row of zeros gets an extra axis, at right angles to every other row. Queries and cases
        # each have their own.
        extra_axes = np.zeros((len(values), 2))
        extra_axes[lengths[:, 0] == 0, 0 if is_query else 1] = 1
        return np.hstack([scaled / np.maximum(lengths, 1e-300), extra_axes])

    def terms(self, column: int, queries: np.ndarray, cases: np.ndarray | slice) -> np.ndarray:
        """For each query and each of its cases, the column's term. NaN where it is skipped."""
        with np.errstate(over="ignore"):
            terms = np.abs(queries[:, column, None] - self.points[:, column][cases])
            if self.metric != "cosine" and self.cases.has_missing[column]:
                farthest = self.cases.farthest_differences(queries[:, column, None], column)
                np.copyto(terms, farthest, where=np.isnan(terms))
            if self.metric == "gower" and self.schema.columns[column].is_categorical:
                return np.minimum(terms, 1, out=terms)
            terms /= self.units[column]
            return terms if self.power == 1 else terms**self.power

    def distances(self, queries: np.ndarray, cases: np.ndarray | slice) -> np.ndarray:
        """Queries by cases. `cases` has a row for each query, or is one slice for them all."""
        n_columns = queries.shape[1]
        if self.metric != "cosine":
            queries = self.cases.comparable(queries)
        is_skipped = np.isnan(queries)
        total = np.zeros(1)
        for column in range(n_columns):
            terms = self.terms(column, queries, cases)
            terms[is_skipped[:, column]] = 0
            total = np.add(terms, total, out=terms)
        if self.metric == "cosine":
            return total / 2
        n_skipped = is_skipped.sum(axis=1, keepdims=True)
        n_compared = np.maximum(n_columns - n_skipped, 1)
        if self.metric == "gower":  # With nothing to compare, every case is wholly unlike.
            means = np.minimum(total / n_compared, _MAX_DISTANCE)
            return np.where(n_skipped == n_columns, 1.0, means)
        return np.minimum((total * (n_columns / n_compared)) ** (1 / self.power), _MAX_DISTANCE)
