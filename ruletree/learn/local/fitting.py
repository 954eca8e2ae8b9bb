"""Running a kernel model's compiled fits: in batches, in threads, and with a fallback."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from ruletree._base.threads import count_threads, thread_map
from ruletree.learn.local.blocks import BlockedCases
from ruletree.learn.local.cases import TrainingCases
from ruletree.learn.local.kernels import KERNELS
from ruletree.learn.local.logistic import fit_logistic
from ruletree.learn.local.moments import MAX_TERMS, Blocks, fit_by_moments
from ruletree.learn.local.polynomial import FIT, fit_least_squares, polynomial_terms
from ruletree.learn.local.window import FitWorkspace, SmootherArrays

_FIT_FUNCTIONS = {"gaussian": fit_least_squares, "binomial": fit_logistic}
FAMILIES = tuple(_FIT_FUNCTIONS)

_PAIRS_PER_TASK = 20_000_000
_MIN_THREADED_PAIRS = 200_000
_QUERIES_PER_TASK = 512
_PAIRS_PER_BLOCK_TASK = 100_000_000
_QUERIES_PER_BLOCK_TASK = 16, 500
_MIN_INDEXED_CASES = 1000
_MAX_SHORTLISTED = 1_000_000


class DetailedFit(NamedTuple):
    """The fit at one query. Its weights times its responses sum to it, on the family's scale."""

    summary: np.ndarray
    """Its `FIT`, in an array of one."""
    cases: np.ndarray
    weights: np.ndarray
    responses: np.ndarray


@dataclass(frozen=True, eq=False)
class LocalFitter:
    """Fits a polynomial in the window around each query."""

    cases: TrainingCases
    kernel: str
    degree: int
    family: str
    bandwidths: np.ndarray
    is_categorical: np.ndarray
    n_jobs: int | None
    are_counts: bool = True
    """Whether the cases' weights are numbers of rows, and not sampling weights."""

    @cached_property
    def polynomial_columns(self) -> np.ndarray:
        """The positions of the columns that a polynomial of any degree above 0 has terms for."""
        return np.flatnonzero(~self.is_categorical & self.cases.varies)

    def predictions(self, queries: np.ndarray, left_out: np.ndarray | None = None) -> np.ndarray:
        """As `fits`, but without the variance and the number of cases, which can be much faster."""
        if self._blocks is None:
            return self.fits(queries, left_out)
        if left_out is None:
            left_out = np.full(len(queries), -1)
        order, blocks = self._blocks
        places = np.where(left_out < 0, -1, order.places[left_out])
        queries = np.array(queries, order="C")
        fits = np.zeros(len(queries), FIT)
        step = int(np.clip(_PAIRS_PER_BLOCK_TASK // len(self.cases), *_QUERIES_PER_BLOCK_TASK))

        def fit_from(start: int) -> None:
            batch = slice(start, start + step)
            fit_by_moments(blocks, queries[batch], places[batch], fits[batch])

        thread_map(fit_from, range(0, len(queries), step), count_threads(self.n_jobs))
        fits["prediction"] += order.mean_target
        is_unsure = ~np.isfinite(fits["prediction"]) | np.isnan(queries).any(axis=1)
        if is_unsure.any():
            fits[is_unsure] = self.fits(queries[is_unsure], left_out[is_unsure])
        return fits

    def fits(self, queries: np.ndarray, left_out: np.ndarray | None = None) -> np.ndarray:
        """A `FIT` for each query. That of an empty window is a fallback's, with degree -1."""
        if left_out is None:
            left_out = np.full(len(queries), -1)
        queries = self.cases.comparable(queries)
        fits = np.empty(len(queries), FIT)
        step = self._queries_per_task(len(queries))

        def fit_from(start: int) -> None:
            batch = slice(start, start + step)
            fits[batch] = self._fit_batch(queries[batch], left_out[batch], self._new_workspace())

        _ = self._tree  # Built once, before the threads start.
        thread_map(fit_from, range(0, len(queries), step), count_threads(self.n_jobs))
        is_empty = fits["degree"] < 0
        if is_empty.any() and self._fallback is not None:
            fits[is_empty] = self._fallback.fits(queries[is_empty], left_out[is_empty])
        elif is_empty.any() and not np.isnan(queries[is_empty]).all():
            # Only the case that was left out has these queries' columns. They get the plain mean.
            fits[is_empty] = self.fits(np.full_like(queries[is_empty], np.nan), left_out[is_empty])
        fits["degree"][is_empty] = -1
        return fits

    def leave_one_out(self, cases: np.ndarray) -> np.ndarray:
        """The `FIT` at each of these cases, without one of its own rows."""
        return self.fits(self.cases.values[cases], cases)

    def detailed_fit(self, query: np.ndarray) -> DetailedFit:
        """The same fit as `fits` gives, with its weights."""
        workspace = self._new_workspace()
        summary = self._fit_batch(self.cases.comparable(query[None]), np.full(1, -1), workspace)
        if summary["degree"][0] < 0 and self._fallback is not None:
            fit = self._fallback.detailed_fit(query)
            fit.summary["degree"] = -1
            return fit
        window = slice(summary["n_cases"][0])
        return DetailedFit(
            summary,
            workspace.cases[window].astype(np.intp),
            workspace.weights[window].copy(),
            workspace.responses[window].copy(),
        )

    def _fit_batch(
        self, queries: np.ndarray, left_out: np.ndarray, workspace: FitWorkspace
    ) -> np.ndarray:
        starts = np.empty(0, np.int64)
        shortlists = np.empty(0, np.int64)
        if self._tree is not None and np.all(np.abs(points := self._in_bandwidths(queries)) < 1e9):
            cube = {"r": 1 + 1e-6, "p": np.inf}
            sizes = self._tree.query_ball_point(points, return_length=True, **cube)
            if sizes.mean() < len(self.cases) / 8:  # Otherwise comparing all is quicker.
                if sizes.sum() > _MAX_SHORTLISTED and len(queries) > 1:
                    half = len(queries) // 2
                    first = self._fit_batch(queries[:half], left_out[:half], workspace)
                    second = self._fit_batch(queries[half:], left_out[half:], workspace)
                    return np.concatenate([first, second])
                found = self._tree.query_ball_point(points, return_sorted=True, **cube)
                starts = np.append(0, sizes.cumsum())
                shortlists = np.fromiter(chain.from_iterable(found), np.int64)
        queries = np.array(queries, order="C")
        fit = _FIT_FUNCTIONS[self.family]
        return fit(self._arrays, queries, left_out, starts, shortlists, workspace)

    def _queries_per_task(self, n_queries: int) -> int:
        pairs_per_query = len(self.cases) * (1 + len(self._arrays.terms) // 3)
        is_worth_threads = pairs_per_query * n_queries > _MIN_THREADED_PAIRS
        most = _QUERIES_PER_TASK if is_worth_threads else n_queries
        return max(1, min(_PAIRS_PER_TASK // pairs_per_query, most))

    def _new_workspace(self) -> FitWorkspace:
        return FitWorkspace.of(len(self.cases), len(self._arrays.terms))

    @cached_property
    def _fallback(self) -> "LocalFitter | None":
        """A Gaussian mean, whose window has no edge and takes cases with missing values."""
        if self.kernel == "gaussian" and self.degree == 0:
            return None
        return replace(self, kernel="gaussian", degree=0)

    @cached_property
    def _arrays(self) -> SmootherArrays:
        def uniform(array: np.ndarray) -> np.ndarray:
            """numba would compile again for another layout, or for a read-only array."""
            return np.require(array, requirements=["C", "W"])

        cases = self.cases
        return SmootherArrays(
            columns=uniform(cases.values.T),
            y=uniform(cases.y),
            counts=uniform(cases.counts),
            bandwidths=uniform(self.bandwidths),
            is_categorical=self.is_categorical,
            # In a table without any value, no case is passed over for its lack of them.
            has_missing=cases.has_missing & cases.has_values.any(),
            is_weighted=bool(np.any(cases.counts != 1)),
            kernel=KERNELS.index(self.kernel),
            terms=polynomial_terms(self.polynomial_columns.tolist(), self.degree),
            are_counts=self.are_counts,
        )

    @cached_property
    def _blocks(self) -> tuple[BlockedCases, Blocks] | None:
        """None where `fit_by_moments` does not apply, or would not pay."""
        if (
            (self.kernel, self.family) != ("gaussian", "gaussian")
            or len(self.cases) < _MIN_INDEXED_CASES
            or len(self._arrays.terms) > MAX_TERMS
            or self.cases.has_missing.any()
        ):
            return None
        order = self.cases.in_blocks(self.polynomial_columns)
        model = self._arrays._replace(columns=order.columns, y=order.y, counts=order.counts)
        return order, Blocks(model, order.lows, order.highs)

    @cached_property
    def _tree(self) -> KDTree | None:
        """In bandwidths, a compact window is a cube that a k-d tree can search."""
        if (
            self.kernel == "gaussian"
            or len(self.cases) < _MIN_INDEXED_CASES
            or not len(self.polynomial_columns)
            or self.cases.has_missing[~self.is_categorical].any()
        ):
            return None
        points = self._in_bandwidths(self.cases.values)
        return KDTree(points, balanced_tree=False, compact_nodes=False)

    def _in_bandwidths(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return ((values - self.cases.minima) / self.bandwidths)[:, self.polynomial_columns]
