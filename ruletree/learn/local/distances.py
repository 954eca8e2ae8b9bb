"""How far apart two rows are, and finding the cases that may be nearest to a query."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from ruletree._base.compiled import compiled
from ruletree._base.errors import RuletreeError
from ruletree.columns.schema import Schema
from ruletree.learn.local.cases import TrainingCases

METRICS = ("euclidean", "manhattan", "minkowski", "cosine", "gower")
_MAX_DISTANCE = 1e100
_MAX_UNINDEXED_CASES = 64
_MAX_TREE_COLUMNS = 12  # Beyond this a k-d tree visits nearly every row.
_MAX_FROM_PRODUCTS = 200
_QUERIES_PER_TILE = 256
_CASES_PER_TILE = 1024
_PAIRS_PER_SCAN = 100_000
_CHUNK = 128
# Past either of these, the powers of scaled coordinates could overflow or vanish.
_MAX_INDEXED_COORDINATE = 1e6
_MAX_INDEXED_POWER = 8


@dataclass(frozen=True, eq=False)
class MetricSpace:
    """The training cases with a metric that measures their distance from a query.

    A column that is missing in the query is skipped, and the sum over the others is scaled up. A
    value that is missing only in the case counts as the largest difference in its column.
    """

    cases: TrainingCases
    schema: Schema
    metric: str
    p: float
    scale: bool
    column_weights: np.ndarray
    """A factor on each column's term."""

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
        """The power that each column's difference is raised to."""
        return {"euclidean": 2, "cosine": 2, "minkowski": self.p}.get(self.metric, 1)

    @cached_property
    def _column_scales(self) -> np.ndarray:
        cases, scales = self.cases, np.ones(len(self.schema.columns))
        if self.scale and self.metric == "gower":
            scales = np.where(cases.varies, cases.maxima - cases.minima, 1.0)
        elif self.scale:
            scales = cases.standard_deviations
        with np.errstate(divide="ignore"):
            return scales / self.column_weights ** (1 / self.power)

    @cached_property
    def units(self) -> np.ndarray:
        """The divisor of each column's differences: its standard deviation, its range or 1."""
        if self.metric == "cosine":
            return np.ones(self.points.shape[1])
        return self._column_scales

    @cached_property
    def points(self) -> np.ndarray:
        """The cases, as `as_points` gives them, with each column contiguous."""
        return np.asfortranarray(self.as_points(self.cases.values, is_query=False))

    def as_points(self, values: np.ndarray, *, is_query: bool = True) -> np.ndarray:
        """Return encoded rows as points: themselves, or for the cosine as unit vectors.

        Between two unit vectors, 1 - cos is half the squared distance, so the same search serves.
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
        """Return what one column adds to each distance: |query - case| / unit, to the `power`.

        The result is queries by cases. It is NaN where the column cannot be compared.
        """
        with np.errstate(over="ignore"):
            terms = np.abs(queries[:, column, None] - self.points[:, column][cases])
            if self.metric != "cosine" and self.cases.has_missing[column]:
                farthest = self.cases.farthest_differences(queries[:, column, None], column)
                np.copyto(terms, farthest, where=np.isnan(terms))
            if self.metric == "gower" and self.schema.columns[column].is_categorical:
                return np.minimum(terms, 1) * self.column_weights[column]
            terms /= self.units[column]
            return terms if self.power == 1 else terms**self.power

    def distances(self, queries: np.ndarray, cases: np.ndarray | slice) -> np.ndarray:
        """Return distances, queries by cases. `cases` is a slice, or a row of indexes per query."""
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
        compared = (~is_skipped @ self.column_weights)[:, None]
        divisors = np.where(compared > 0, compared, 1)
        if self.metric == "gower":  # With nothing to compare, every case is wholly unlike.
            return np.where(compared > 0, np.minimum(total / divisors, _MAX_DISTANCE), 1.0)
        scaled_up = total * (self.column_weights.sum() / divisors)
        return np.minimum(scaled_up ** (1 / self.power), _MAX_DISTANCE)

    def index(self, among: np.ndarray) -> "SearchIndex":
        """Prepare the search among some of the cases."""
        return SearchIndex(self, among)


@compiled
def _keep_least(scores: np.ndarray, first_case: int, least: np.ndarray, cases: np.ndarray) -> None:
    """Update each query's lowest scores (`least`, ascending) and their `cases`, in place.

    With `least` [1, 4, 6] for `cases` [7, 2, 5], the scores [9, 3] of cases 10 and 11 leave
    [1, 3, 4] for [7, 11, 2].
    """
    last = least.shape[1] - 1
    for query in range(len(scores)):
        row = scores[query]
        worst = least[query, last]
        for start in range(0, len(row), _CHUNK):
            chunk = row[start : start + _CHUNK]
            # Counting without a branch vectorises, and nearly always finds nothing.
            n_better = np.int32(0)
            for at in range(len(chunk)):
                n_better += chunk[at] < worst
            if n_better == 0:
                continue
            for at in range(len(chunk)):
                if chunk[at] < worst:
                    slot = last
                    while slot > 0 and least[query, slot - 1] > chunk[at]:
                        least[query, slot] = least[query, slot - 1]
                        cases[query, slot] = cases[query, slot - 1]
                        slot -= 1
                    least[query, slot] = chunk[at]
                    cases[query, slot] = first_case + start + at
                    worst = least[query, last]


class SearchIndex:
    """A fast search for candidate neighbours, whose exact distances the caller then computes.

    It uses a k-d tree for few columns, matrix products for many, and a scan where neither will do.
    """

    def __init__(self, space: MetricSpace, among: np.ndarray) -> None:
        self._space, self._among = space, among
        self._scanned = slice(None) if len(among) == len(space.cases) else among
        points = space.points[self._scanned]
        is_indexable = (
            space.metric != "gower"
            and not space.cases.has_missing.any()
            and space.power <= _MAX_INDEXED_POWER
            and len(points) > _MAX_UNINDEXED_CASES
        )
        self._uses_tree = is_indexable and points.shape[1] <= _MAX_TREE_COLUMNS
        self._uses_products = is_indexable and not self._uses_tree and space.power == 2
        if self._uses_tree or self._uses_products:
            self._centre = points.mean(axis=0)
            reach = np.maximum(points.max(axis=0) - self._centre, self._centre - points.min(axis=0))
            self._extent = float(np.max(reach / space.units)) or 1.0
        if self._uses_tree:
            self._tree = KDTree(
                self._scaled(points), leafsize=24, balanced_tree=False, compact_nodes=False
            )
        elif self._uses_products:
            starts = range(0, len(points), _CASES_PER_TILE)
            self._tiles = [self._tile(points[start : start + _CASES_PER_TILE]) for start in starts]

    def nearest(self, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return `count` near cases per query, and a lower bound on the distance of the rest."""
        n_cases = len(self._among)
        bounds = np.full(len(queries), np.inf)
        cases = np.empty((len(queries), count), np.intp)
        is_indexed = np.zeros(len(queries), bool)
        if self._uses_tree or (self._uses_products and count <= _MAX_FROM_PRODUCTS):
            points = self._scaled(queries)
            # A query with a missing value fails this too.
            is_indexed = np.abs(points).max(axis=1) < _MAX_INDEXED_COORDINATE
            search = self._search_tree if self._uses_tree else self._search_products
            cases[is_indexed], scaled_bounds = search(points[is_indexed], count)
            bounds[is_indexed] = self._unscaled(scaled_bounds)

        scanned = np.flatnonzero(~is_indexed)
        step = max(1, _PAIRS_PER_SCAN // n_cases)
        for start in range(0, len(scanned), step):
            batch = scanned[start : start + step]
            cases[batch], bounds[batch] = self._scan(queries[batch], count)
        return self._among[cases], bounds

    def _scaled(self, points: np.ndarray) -> np.ndarray:
        """Return the points in coordinates in which all cases lie between -1 and 1."""
        with np.errstate(over="ignore"):
            return (points - self._centre) / (self._space.units * self._extent)

    def _unscaled(self, bounds: np.ndarray) -> np.ndarray:
        """Return scaled bounds in the metric's units, lowered by more than any rounding error."""
        bounds = np.maximum(bounds * (1 - 1e-11) - 1e-13, 0) * self._extent
        return bounds**2 / 2 if self._space.metric == "cosine" else bounds

    def _scan(self, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        distances = self._space.distances(queries, self._scanned)
        order = np.argpartition(distances, count, axis=1)
        return order[:, :count], distances[np.arange(len(queries)), order[:, count]]

    def _search_tree(self, points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        distances, cases = self._tree.query(points, count, p=self._space.power)
        return cases, distances[:, -1]

    def _search_products(self, points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Search by |q - x|² = |q|² - 2q·x + |x|², whose last two terms are a matrix product."""
        padded = np.column_stack([points, np.ones(len(points))]).astype(np.float32)
        least = np.full((len(points), count), np.inf, np.float32)
        cases = np.zeros((len(points), count), np.intp)
        for start in range(0, len(points), _QUERIES_PER_TILE):
            batch = slice(start, start + _QUERIES_PER_TILE)
            for number, tile in enumerate(self._tiles):
                scores = padded[batch] @ tile
                _keep_least(scores, number * _CASES_PER_TILE, least[batch], cases[batch])
        squares = least[:, -1] + self._squared_lengths(points) - 1e-30
        return cases, np.sqrt(np.maximum(squares, 0))

    def _tile(self, points: np.ndarray) -> np.ndarray:
        """Return a matrix with the column (-2x, |x|²) for each case x."""
        scaled = self._scaled(points)
        return np.vstack([-2 * scaled.T, self._squared_lengths(scaled)]).astype(np.float32)

    def _squared_lengths(self, points: np.ndarray) -> np.ndarray:
        return np.einsum("ij,ij->i", points, points) * self._rounding_allowance

    @cached_property
    def _rounding_allowance(self) -> float:
        """A factor just under 1 on squared lengths, so float32 never overstates a distance."""
        return 1 - 4 * (self._space.points.shape[1] + 4) * float(np.finfo(np.float32).eps)
