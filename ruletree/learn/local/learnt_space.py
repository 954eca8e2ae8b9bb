"""The training cases on learnt scales, and the search for those nearest to a query."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ruletree._base.compiled import compiled, inner
from ruletree.learn.local.cases import TrainingCases
from ruletree.learn.local.scales import Scales

_BLOCK = 256


@dataclass(frozen=True, eq=False)
class LearntSpace:
    """Euclidean distance on learnt scales. It has the methods of `MetricSpace`.

    A column that is missing in the query is not compared. A value that is missing only in the case
    counts as the largest difference in a number, or as another category with an average effect.
    """

    cases: TrainingCases
    scales: Scales
    metric = "learnt"

    @cached_property
    def placed(self) -> TrainingCases:
        """The cases, with their coordinates in place of their values."""
        return replace(self.cases, values=self.scales.points(self.cases.values))

    def as_points(self, values: np.ndarray) -> np.ndarray:
        """Return the coordinates of encoded rows."""
        return self.scales.points(values)

    def terms(self, column: int, queries: np.ndarray, cases: np.ndarray | slice) -> np.ndarray:
        """Return what a column adds to each squared distance: queries by cases."""
        owned = np.flatnonzero(self.scales.owners == column)
        return self._squares(queries, cases, owned)

    def distances(self, queries: np.ndarray, cases: np.ndarray | slice) -> np.ndarray:
        """Return distances, queries by cases. `cases` is a slice, or a row of indexes per query."""
        return np.sqrt(self._squares(queries, cases, np.arange(queries.shape[1])))

    def _squares(
        self, queries: np.ndarray, cases: np.ndarray | slice, axes: np.ndarray
    ) -> np.ndarray:
        chosen = np.arange(len(self.cases))[cases] if isinstance(cases, slice) else cases
        chosen = np.array(np.broadcast_to(chosen, (len(queries), chosen.shape[-1])), np.int64)
        squares = np.zeros(chosen.shape)
        _add_squares(self.placed.values.T, *self.compared(queries), axes, chosen, squares)
        return squares

    def compared(self, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return what kernels take: the queries, their terms for a blank, and the mismatches."""
        mismatches = self.scales.mismatches
        farthest = self.placed.farthest_differences(queries, slice(None)) ** 2
        owners = self.scales.owners
        of_category = np.isin(owners, owners[mismatches > 0])  # Their places have a mean of 0.
        if_missing = np.select([mismatches > 0, of_category], [mismatches, queries**2], farthest)
        return np.array(queries, order="C"), np.array(if_missing, order="C"), mismatches

    def index(self, among: np.ndarray) -> "SortedScan":
        """Prepare the search among some of the cases."""
        return SortedScan(self, among)


class SortedScan:
    """A search through the cases in the order of their first coordinate, outwards from the query.

    That is a sum of effects, which weighs so much that most cases are ruled out by it alone.
    """

    def __init__(self, space: LearntSpace, among: np.ndarray) -> None:
        self._space = space
        self._cases = among[np.argsort(space.placed.values[among, 0], kind="stable")]
        self._axes = np.take(space.placed.values.T, self._cases, axis=1)

    def nearest(self, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return `count` near cases per query, and a lower bound on the distance of the rest."""
        order = np.argsort(queries[:, 0])  # Successive queries then find their cases in the cache.
        starts = np.searchsorted(self._axes[0], queries[:, 0]) // _BLOCK
        least = np.full((len(queries), count), np.inf)
        found = np.zeros(least.shape, np.int64)
        _scan(
            self._axes,
            *self._space.compared(queries),
            order,
            starts,
            least,
            found,
            np.empty(_BLOCK),
        )
        return self._cases[found], np.sqrt(least[:, 0]) * (1 - 1e-11)


@inner
def _term(value: float, centre: float, if_missing: float, mismatch: float) -> float:
    if mismatch > 0:
        return mismatch * (value != centre)
    square = (value - centre) * (value - centre)
    return if_missing if np.isnan(square) else square


@compiled
def _add_squares(
    coordinates: np.ndarray,
    queries: np.ndarray,
    if_missing: np.ndarray,
    mismatches: np.ndarray,
    axes: np.ndarray,
    cases: np.ndarray,
    squares: np.ndarray,
) -> None:
    for axis in axes:
        values = coordinates[axis]
        for query in range(len(queries)):
            centre, blank = queries[query, axis], if_missing[query, axis]
            for at in range(0 if np.isnan(centre) else cases.shape[1]):
                value = values[np.uint64(cases[query, at])]
                squares[query, at] += _term(value, centre, blank, mismatches[axis])


@compiled
def _scan(
    coordinates: np.ndarray,
    queries: np.ndarray,
    if_missing: np.ndarray,
    mismatches: np.ndarray,
    order: np.ndarray,
    starts: np.ndarray,
    least: np.ndarray,
    found: np.ndarray,
    squares: np.ndarray,
) -> None:
    """Fill each query's line of `least` and `found` as a heap, which has its largest first."""
    n_cases = coordinates.shape[1]
    for query in order:
        heap = least[query]
        for step in range(2 * (n_cases // _BLOCK + 1)):
            first = _BLOCK * (starts[query] + (-(step + 1) // 2 if step % 2 else step // 2))
            size = min(_BLOCK, n_cases - first)
            if first < 0 or size <= 0:
                continue
            centre = queries[query, 0]
            gap = max(
                coordinates[0, first] - centre, centre - coordinates[0, first + size - 1], 0.0
            )
            if gap * gap >= heap[0]:
                continue
            for at in range(size):
                squares[at] = 0.0
            for axis in range(len(mismatches)):
                values = coordinates[axis][first:]
                centre, blank = queries[query, axis], if_missing[query, axis]
                mismatch = mismatches[axis]
                for at in range(0 if np.isnan(centre) else size):
                    squares[at] += _term(values[at], centre, blank, mismatch)
            for at in range(size):
                if squares[at] < heap[0]:
                    _replace_largest(heap, found[query], squares[at], first + at)


@inner
def _replace_largest(heap: np.ndarray, cases: np.ndarray, square: float, case: int) -> None:
    slot = 0
    while 2 * slot + 1 < len(heap):
        child = 2 * slot + 1
        if child + 1 < len(heap):
            child += heap[child + 1] > heap[child]
        if heap[child] <= square:
            break
        heap[slot], cases[slot] = heap[child], cases[child]
        slot = child
    heap[slot], cases[slot] = square, case
