"""k-nearest neighbours: who votes, with what weight, and the choice of k."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ruletree._base.threads import one_blas_thread
from ruletree._base.wording import count_text, exact_text, plural
from ruletree.columns.rows import Rows
from ruletree.columns.schema import Schema
from ruletree.learn.local.cases import TrainingCases
from ruletree.learn.local.distances import MetricSpace, SearchIndex
from ruletree.learn.local.predictor import LocalModel, Neighbourhood, warn_of_rows
from ruletree.learn.local.window import KERNELS, kernel_heights
from ruletree.outcomes.outcome import Outcome

_PAIRS_PER_BATCH = 1_000_000
_QUERIES_PER_TASK = 1024
_MAX_LEFT_OUT = 5000

WEIGHTINGS = ("uniform", "distance", *KERNELS)
TIE_TOLERANCE = 1e-9
"""Distances whose ratio is this close to 1 are tied: 0.3 - 0.2 is not 0.2 - 0.1 in floats."""


@dataclass(frozen=True, eq=False)
class Candidates:
    """The nearest cases of some queries: a row for each query, in rising order of distance."""

    queries: np.ndarray
    cases: np.ndarray
    distances: np.ndarray
    counts: np.ndarray

    def take(self, which: np.ndarray) -> "Candidates":
        """Return the candidates of the queries that `which` selects."""
        return Candidates(*(array[which] for array in vars(self).values()))

    def kth_distances(self, k: float) -> np.ndarray:
        """Return each query's distance to its k-th nearest row, counting a case `counts` times."""
        n_before = np.sum(self.counts.cumsum(axis=1) < k - 1e-9, axis=1, keepdims=True)
        last = self.cases.shape[1] - 1
        return np.take_along_axis(self.distances, np.minimum(n_before, last), axis=1)

    def next_beyond(self, cutoffs: np.ndarray) -> np.ndarray:
        """Return each query's smallest distance above its cut-off, or infinity if there is none."""
        is_beyond = self.distances > cutoffs * (1 + TIE_TOLERANCE)
        return np.where(is_beyond, self.distances, np.inf).min(axis=1, keepdims=True)


@dataclass(frozen=True)
class Voting:
    """The settings that say which cases vote, and with what weight. A radius overrides `k`."""

    k: int
    radius: float | None
    weights: str

    def cutoffs(self, candidates: Candidates) -> np.ndarray:
        """Return each query's largest voting distance. The nearest case is always within it."""
        if self.radius is None:
            return candidates.kth_distances(self.k)
        nearest = candidates.kth_distances(1e-8)  # The first case that has any count.
        return np.maximum(nearest, self.radius)

    def search_radii(self, candidates: Candidates) -> np.ndarray:
        """Return how far each query's search must be complete for its weights to be exact."""
        cutoffs = self.cutoffs(candidates)
        radii = cutoffs * (1 + TIE_TOLERANCE)
        if self.radius is not None:
            return radii[:, 0]
        if self.weights in KERNELS:
            radii = candidates.next_beyond(cutoffs)
        return np.where(candidates.counts.sum(axis=1) < self.k, np.inf, radii[:, 0])

    def places(self, candidates: Candidates) -> np.ndarray:
        """Return how many of the k votes each case gets. Cases tied at the k-th distance share.

        For k = 3 and distances [1, 2, 2, 2, 2, 5], the places are [1, ½, ½, ½, ½, 0].
        """
        cutoffs = self.cutoffs(candidates)
        counts = candidates.counts
        within = np.where(candidates.distances <= cutoffs * (1 + TIE_TOLERANCE), counts, 0)
        if self.radius is not None:
            return within
        nearer = np.where(candidates.distances < cutoffs * (1 - TIE_TOLERANCE), counts, 0)
        tied = within - nearer
        n_open = self.k - nearer.sum(axis=1, keepdims=True)
        n_tied = np.maximum(tied.sum(axis=1, keepdims=True), 1e-300)
        return nearer + tied * np.minimum(n_open / n_tied, 1)

    def weigh(self, candidates: Candidates, class_weights: np.ndarray | float = 1.0) -> np.ndarray:
        """Return each candidate's weight. The weights of one query sum to 1."""
        places = self.places(candidates)
        weights = places * self._closeness(candidates, places)
        has_weight = weights.any(axis=1, keepdims=True)
        weights = np.where(has_weight, weights, places) * class_weights
        return weights / weights.sum(axis=1, keepdims=True)

    def _closeness(self, candidates: Candidates, places: np.ndarray) -> np.ndarray:
        distances = candidates.distances
        if self.weights == "uniform":
            return np.ones_like(distances)
        if self.weights == "distance":
            # Relative to the nearest, so that exact matches take all the weight.
            least = np.where(places > 0, distances, np.inf).min(axis=1, keepdims=True)
            return np.divide(least, distances, np.ones_like(distances), where=distances > least)
        if self.radius is not None:
            return kernel_heights(self.weights, distances / self.radius)
        # The window ends at the first case outside, so that the k-th still has weight.
        bandwidths = candidates.next_beyond(self.cutoffs(candidates))
        return kernel_heights(self.weights, distances / bandwidths)


@dataclass(frozen=True, eq=False, repr=False)
class NeighbourModel(LocalModel):
    """The vote or the mean of the k nearest cases, or of those within a radius."""

    schema: Schema
    target: Outcome
    cases: TrainingCases
    metric: str
    p: float
    scale: bool
    voting: Voting
    class_weights: tuple[float, ...]
    n_jobs: int | None = field(default=None, kw_only=True)
    description = "a neighbour model"

    @cached_property
    def space(self) -> MetricSpace:
        return MetricSpace(self.cases, self.schema, self.metric, self.p, self.scale)

    @cached_property
    def _index(self) -> SearchIndex:
        return SearchIndex(self.space)

    def outputs(self, rows: Rows) -> np.ndarray:
        points = self.space.as_points(self._dense(rows))
        queries = np.arange(len(rows))
        outputs = np.empty((len(rows), len(self.target.classes) or 1))
        is_empty = np.zeros(len(rows), bool)

        def predict(batch: slice) -> None:
            for candidates in self._search(points, queries[batch], self.voting):
                outputs[candidates.queries] = self._vote(candidates, self.voting)
                is_empty[candidates.queries] = self._radius_is_empty(candidates)

        _ = self._index  # Built once, before the threads start.
        with one_blas_thread(len(rows) > _QUERIES_PER_TASK):
            self._in_batches(predict, len(rows), _QUERIES_PER_TASK)
        warn_of_rows(is_empty, "no training row is within the radius, so the nearest decides")
        return outputs

    def neighbourhood(self, rows: Rows, row: int) -> Neighbourhood:
        point = self.space.as_points(rows.row(row)[None])
        *_, candidates = self._search(point, np.arange(1), self.voting)
        weights = self._weigh(candidates, self.voting)[0]
        places = self.voting.places(candidates)[0]
        votes = places > 0

        notes = []
        if self._radius_is_empty(candidates)[0]:
            notes.append("No training row is within the radius, so the nearest decides.")
        shares_a_place = votes & (places < candidates.counts[0] * (1 - 1e-9)) & (weights > 0)
        if shares_a_place.sum() > 1:
            notes.append(
                f"{count_text(shares_a_place.sum())} rows tie at the distance of neighbour "
                f"{self.voting.k}, and share the last "
                f"{plural(places[shares_a_place].sum(), 'place')} equally."
            )
        return Neighbourhood(
            candidates.cases[0, votes], candidates.distances[0, votes], weights[votes], tuple(notes)
        )

    def distance_terms(self, rows: Rows, row: int, cases: np.ndarray) -> np.ndarray:
        point = self.space.as_points(rows.row(row)[None])
        return np.column_stack(
            [self.space.terms(column, point, cases)[0] for column in self.used_columns]
        )

    def leave_one_out_errors(self) -> pd.DataFrame:
        """Return the leave-one-out error rate or mean squared error for each k, as a table."""
        cases = self.cases
        n_rows = cases.counts.sum()
        max_k = int(max(1, min(n_rows - 1, np.clip(2 * np.sqrt(n_rows), 30, 100))))
        has_other_rows = n_rows > 1 or len(cases) > 1
        queries = np.arange(min(len(cases), _MAX_LEFT_OUT) if has_other_rows else 0)
        points = self.space.as_points(cases.values[queries])
        costs = self.target.costs(cases.y, cases.counts, np.array(self.class_weights))

        errors = np.zeros(max_k)
        widest = replace(self.voting, k=max_k)
        for candidates in self._search(points, queries, widest, leave_out=True):
            y = cases.y[candidates.queries]
            for k in range(1, max_k + 1):
                outputs = self._vote(candidates, replace(self.voting, k=k))
                losses = self.target.row_losses(y, self.target.decide(outputs))
                errors[k - 1] += costs[candidates.queries] @ losses
        errors /= costs[queries].sum() or 1
        return pd.DataFrame({"n_neighbors": np.arange(1, max_k + 1), "error": errors})

    def _search(
        self, points: np.ndarray, queries: np.ndarray, voting: Voting, *, leave_out: bool = False
    ) -> Iterator[Candidates]:
        """Yield the queries' candidates, widening the search until no other case could vote.

        For k = 2, the first round asks for 5 cases. If their distances are [1, 2, 3, 3, 4], the
        query is settled. If they are [1, 2, 2, 2, 2], more may tie, so the next round asks for 40.

        With `leave_out`, the queries are the cases themselves, and each loses one of its rows.
        """
        count = voting.k + 3 if voting.radius is None else 32
        while len(queries):
            count = min(count, len(self.cases))
            n_batches = min(len(queries), len(queries) * count // _PAIRS_PER_BATCH + 1)
            unsettled = []
            for batch in np.array_split(queries, n_batches):
                cases, bounds = self._index.nearest(points[batch], count)
                candidates = self._by_distance(points, batch, cases, leave_out)
                is_settled = (voting.search_radii(candidates) < bounds) | (count == len(self.cases))
                unsettled.append(batch[~is_settled])
                yield candidates.take(is_settled)
            queries = np.concatenate(unsettled)
            count *= 8

    def _by_distance(
        self, points: np.ndarray, queries: np.ndarray, cases: np.ndarray, leave_out: bool
    ) -> Candidates:
        cases.sort(axis=1)  # Tied cases then keep their canonical order.
        distances = self.space.distances(points[queries], cases)
        order = np.argsort(distances, axis=1, kind="stable")
        cases = np.take_along_axis(cases, order, axis=1)
        counts = self.cases.counts[cases]
        if leave_out:
            is_own = cases == queries[:, None]
            are_counts = not self.target.has_sampling_weights
            counts[is_own] = np.maximum(counts[is_own] - 1, 0) if are_counts else 0
        return Candidates(queries, cases, np.take_along_axis(distances, order, axis=1), counts)

    def _weigh(self, candidates: Candidates, voting: Voting) -> np.ndarray:
        if len(set(self.class_weights)) < 2:
            return voting.weigh(candidates)
        # Where only a class of weight 0 is near, it still wins.
        class_weights = np.maximum(self.class_weights, 1e-100)
        return voting.weigh(candidates, class_weights[self.cases.y[candidates.cases]])

    def _vote(self, candidates: Candidates, voting: Voting) -> np.ndarray:
        """Return the class probabilities or the mean for each of the candidates' queries."""
        weights = self._weigh(candidates, voting)
        y = self.cases.y[candidates.cases]
        n_classes = len(self.target.classes)
        if not n_classes:
            return np.sum(weights * y, axis=1, keepdims=True)
        slots = y + n_classes * np.arange(len(y))[:, None]
        votes = np.bincount(slots.ravel(), weights.ravel(), len(y) * n_classes)
        return votes.reshape(-1, n_classes).round(14)  # A tie stays one, whatever the rounding.

    def _radius_is_empty(self, candidates: Candidates) -> np.ndarray:
        return candidates.distances[:, 0] > (self.voting.radius or np.inf) * (1 + TIE_TOLERANCE)

    def _weight_entries(self, rows: Rows) -> Iterator[tuple[np.ndarray, ...]]:
        points = self.space.as_points(self._dense(rows))
        for candidates in self._search(points, np.arange(len(rows)), self.voting):
            weights = self._weigh(candidates, self.voting)
            voters = np.nonzero(weights)
            queries = candidates.queries[voters[0]]
            yield queries, candidates.cases[voters], weights[voters]

    def _method_text(self) -> str:
        voting = self.voting
        if voting.radius is None:
            noun = "nearest effective row" if self.target.has_sampling_weights else "nearest row"
            voters = f"the {plural(voting.k, noun)}"
        else:
            voters = f"the rows within {exact_text(voting.radius)}"
        scaled = ", scaled" if self.scale else ""
        return f"{voters} ({self.metric} distance{scaled}), with {voting.weights} weights"
