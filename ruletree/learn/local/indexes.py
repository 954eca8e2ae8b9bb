"""Finding the cases that may be nearest. Their exact distances are worked out afterwards."""

from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from ruletree._base.compiled import compiled
from ruletree.learn.local.space import MetricSpace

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


@compiled
def _keep_least(scores: np.ndarray, first_case: int, least: np.ndarray, cases: np.ndarray) -> None:
    """Merge each row of `scores` into that of `least`, which is in rising order.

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
    """A k-d tree for few columns, matrix products for many, and a scan where neither will do."""

    def __init__(self, space: MetricSpace) -> None:
        self._space = space
        points = space.points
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
        """For each query `count` cases, and a distance that every other case has at least."""
        n_cases = len(self._space.cases)
        bounds = np.full(len(queries), np.inf)
        if count >= n_cases:
            return np.tile(np.arange(n_cases), (len(queries), 1)), bounds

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
        return cases, bounds

    def _scaled(self, points: np.ndarray) -> np.ndarray:
        """Coordinates in which all cases lie between -1 and 1."""
        with np.errstate(over="ignore"):
            return (points - self._centre) / (self._space.units * self._extent)

    def _unscaled(self, bounds: np.ndarray) -> np.ndarray:
        """Bounds in the metric's own units, lowered by more than any rounding error."""
        bounds = np.maximum(bounds * (1 - 1e-11) - 1e-13, 0) * self._extent
        return bounds**2 / 2 if self._space.metric == "cosine" else bounds

    def _scan(self, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        distances = self._space.distances(queries, slice(None))
        order = np.argpartition(distances, count, axis=1)
        return order[:, :count], distances[np.arange(len(queries)), order[:, count]]

    def _search_tree(self, points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        distances, cases = self._tree.query(points, count, p=self._space.power)
        return cases, distances[:, -1]

    def _search_products(self, points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """|q - x|² is |q|² - 2q·x + |x|², and the last two terms are one matrix product."""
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
        """For each case x the column (-2x, |x|²)."""
        scaled = self._scaled(points)
        return np.vstack([-2 * scaled.T, self._squared_lengths(scaled)]).astype(np.float32)

    def _squared_lengths(self, points: np.ndarray) -> np.ndarray:
        return np.einsum("ij,ij->i", points, points) * self._rounding_allowance

    @cached_property
    def _rounding_allowance(self) -> float:
        """Squared lengths times this outweigh float32's rounding, so a score is a lower bound."""
        return 1 - 4 * (self._space.points.shape[1] + 4) * float(np.finfo(np.float32).eps)
