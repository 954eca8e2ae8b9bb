"""k-nearest neighbours: who votes, and with what weight."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ruletree._base.threads import one_blas_thread
from ruletree._base.wording import count_text, exact_text, join_words, one_line, plural
from ruletree.columns.rows import Rows, positions_by_code
from ruletree.columns.schema import Schema
from ruletree.learn.local.cases import TrainingCases
from ruletree.learn.local.distances import MetricSpace, SearchIndex
from ruletree.learn.local.learnt_space import LearntSpace, SortedScan
from ruletree.learn.local.predictor import LocalModel, Neighbourhood, warn_of_rows
from ruletree.learn.local.scales import Scales
from ruletree.learn.local.window import KERNELS, kernel_heights
from ruletree.outcomes.outcome import Outcome

_PAIRS_PER_BATCH = 1_000_000
_QUERIES_PER_TASK = 1024
_UNMATCHED = "has the same values in the columns to match, so all were searched"

WEIGHTINGS = ("uniform", "distance", *KERNELS)
TIE_TOLERANCE = 1e-9
"""Distances whose ratio is this close to 1 are tied: 0.3 - 0.2 is not 0.2 - 0.1 in floats."""


class Pool(NamedTuple):
    """The cases that may vote for a query, such as those that `match` it, and their search."""

    cases: np.ndarray
    search: SearchIndex | SortedScan
    class_shares: np.ndarray
    is_matched: bool = True
    """False if no case matches the query, so that all may vote."""


@dataclass(frozen=True, eq=False)
class Candidates:
    """The nearest cases of some queries: a row for each query, in rising order of distance."""

    queries: np.ndarray
    cases: np.ndarray
    distances: np.ndarray
    counts: np.ndarray
    pool: Pool

    def take(self, which: np.ndarray | slice, count: int | None = None) -> "Candidates":
        """Return the candidates of the queries that `which` selects, or the nearest `count`."""
        at = which, slice(count)
        return Candidates(
            self.queries[which], self.cases[at], self.distances[at], self.counts[at], self.pool
        )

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
    prior_rows: float = 0.0
    """No class gets less of the vote than it would from so many more rows at the overall rates."""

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
    scales: Scales | None = None
    """For the metric "learnt", its scales. They already allow for any column weights."""
    column_weights: tuple[float, ...] = ()
    match: tuple[int, ...] = ()
    """The positions of the columns in which a case must equal the query."""
    n_jobs: int | None = field(default=None, kw_only=True)
    description = "a neighbour model"

    @cached_property
    def space(self) -> MetricSpace | LearntSpace:
        if self.scales is not None:
            return LearntSpace(self.cases, self.scales)
        weights = np.array(self.column_weights or np.ones(len(self.schema.columns)))
        return MetricSpace(self.cases, self.schema, self.metric, self.p, self.scale, weights)

    @property
    def optimism(self) -> float:
        return 0.0 if self.scales is None else self.scales.optimism

    def outputs(self, rows: Rows) -> np.ndarray:
        values = self._dense(rows)
        outputs = np.empty((len(rows), len(self.target.classes) or 1))
        is_empty, is_unmatched = np.zeros((2, len(rows)), bool)

        def predict(batch: slice) -> None:
            for candidates in self._search(values[batch], self.voting):
                at = batch.start + candidates.queries
                outputs[at] = self._vote(candidates, self.voting)
                is_empty[at] = self._radius_is_empty(candidates)
                is_unmatched[at] = not candidates.pool.is_matched

        self._pool(values[0, list(self.match)] if len(rows) else ())  # Before the threads start.
        with one_blas_thread(len(rows) > _QUERIES_PER_TASK):
            self._in_batches(predict, len(rows), _QUERIES_PER_TASK)
        warn_of_rows(is_empty, "no training row is within the radius, so the nearest decides")
        warn_of_rows(is_unmatched, f"no training row {_UNMATCHED}")
        return outputs

    def left_out_outputs(self, cases: np.ndarray) -> np.ndarray:
        outputs = np.empty((len(cases), len(self.target.classes) or 1))
        for candidates in self._search(self.cases.values[cases], self.voting, cases):
            outputs[candidates.queries] = self._vote(candidates, self.voting)
        return outputs

    def left_out_losses(
        self,
        cases: np.ndarray,
        ks: np.ndarray,
        loss: Callable[[np.ndarray, np.ndarray], np.ndarray],
    ) -> np.ndarray:
        """Return the loss of each case, left out, at each of the rising `ks`: ks by cases.

        `loss` takes positions among `cases`, and their outputs.
        """
        losses = np.zeros((len(ks), len(cases)))
        widest = replace(self.voting, k=ks[-1])
        for candidates in self._search(self.cases.values[cases], widest, cases):
            for index in reversed(range(len(ks))):
                voting = replace(self.voting, k=ks[index])
                is_needed = candidates.distances <= voting.search_radii(candidates)[:, None]
                candidates = candidates.take(slice(None), is_needed.sum(axis=1).max(initial=1))
                at = candidates.queries
                losses[index, at] = loss(at, self._vote(candidates, voting))
        return losses

    def neighbourhood(self, rows: Rows, row: int) -> Neighbourhood:
        values = rows.row(row)[None]
        *_, candidates = self._search(values, self.voting)
        places = self.voting.places(candidates)[0]
        _, cases, weights = self._voters(values, candidates)
        notes = []
        if self._radius_is_empty(candidates)[0]:
            notes.append("No training row is within the radius, so the nearest decides.")
        if not candidates.pool.is_matched:
            notes.append(f"No training row {_UNMATCHED}.")
        shares_a_place = (places > 0) & (places < candidates.counts[0] * (1 - 1e-9))
        shares_a_place &= np.isin(candidates.cases[0], cases)
        if shares_a_place.sum() > 1:
            notes.append(
                f"{count_text(shares_a_place.sum())} rows tie at the distance of neighbour "
                f"{self.voting.k}, and share the last "
                f"{plural(places[shares_a_place].sum(), 'place')} equally."
            )
        # A case that has a place may have no weight, and one may have been topped up.
        listed = np.union1d(candidates.cases[0, places > 0], cases)
        weights = np.bincount(np.searchsorted(listed, cases), weights, len(listed))
        if len(listed) > np.count_nonzero(places):
            notes.append(
                "An outcome that none of the nearest rows had is not ruled out, so the nearest row "
                "with it has a little weight."
            )
        distances = self.space.distances(self.space.as_points(values), listed[None])[0]
        return Neighbourhood(listed, distances, weights, tuple(notes))

    def distance_terms(self, rows: Rows, row: int, cases: np.ndarray) -> np.ndarray:
        point = self.space.as_points(rows.row(row)[None])
        return np.column_stack([self.space.terms(at, point, cases)[0] for at in self.used_columns])

    @cached_property
    def _pools(self) -> dict[tuple[bytes, int], Pool]:
        return {}

    def _pool(self, key: np.ndarray | tuple[()], code: int = -1) -> Pool:
        """Return the cases with these values in the `match` columns, perhaps of one class only.

        A value that the query lacks is not compared.
        """
        name = np.asarray(key, float).tobytes(), code
        if name not in self._pools:
            cases, is_in = self.cases, np.ones(len(self.cases), bool)
            for position, value in zip(self.match, key, strict=False):
                is_in &= np.isnan(value) | (cases.values[:, position] == value)
            if not is_in.any():
                return self._pool((), code)._replace(is_matched=False)
            among = np.flatnonzero(is_in & ((cases.y == code) | (code < 0)))
            shares = np.empty(0)
            if self.voting.prior_rows:
                shares = self.target.stats_of_rows(cases.y[among], cases.counts[among])
                shares = shares * self.class_weights / (shares @ self.class_weights or 1)
            self._pools[name] = Pool(among, self.space.index(among), shares)
        return self._pools[name]

    def _search(
        self, values: np.ndarray, voting: Voting, left_out: np.ndarray | None = None, code: int = -1
    ) -> Iterator[Candidates]:
        """Yield encoded rows' candidates, widening the search until no other case could vote.

        For k = 2, the first round asks for 5 cases. If their distances are [1, 2, 3, 3, 4], the
        query is settled. If they are [1, 2, 2, 2, 2], more may tie, so the next round asks for 40.

        `left_out` has a case for each query, which loses one of its rows. `code` limits the search
        to one class.
        """
        points, keys = self.space.as_points(values), values[:, list(self.match)]
        groups = np.unique(np.nan_to_num(keys, nan=np.inf), axis=0, return_inverse=True)[1]
        for queries in filter(len, positions_by_code(groups.ravel(), groups.max(initial=0) + 1)):
            pool = self._pool(keys[queries[0]], code)
            if left_out is not None and self.copies[pool.cases].sum() <= 1:
                pool = self._pool(())
            count = voting.k + 3 if voting.radius is None else 32
            while len(queries):
                count = min(count, len(pool.cases))
                n_batches = min(len(queries), len(queries) * count // _PAIRS_PER_BATCH + 1)
                unsettled = []
                for batch in np.array_split(queries, n_batches):
                    candidates, bounds = self._nearest(points, batch, pool, count, left_out)
                    is_settled = (voting.search_radii(candidates) < bounds) | np.isinf(bounds)
                    unsettled.append(batch[~is_settled])
                    yield candidates.take(is_settled)
                queries = np.concatenate(unsettled)
                count *= 8

    def _nearest(
        self,
        points: np.ndarray,
        queries: np.ndarray,
        pool: Pool,
        count: int,
        left_out: np.ndarray | None,
    ) -> tuple[Candidates, np.ndarray]:
        """Return `count` candidates by their exact distances, and a bound on that of the rest."""
        if count < len(pool.cases):
            cases, bounds = pool.search.nearest(points[queries], count)
            cases.sort(axis=1)  # Tied cases then keep their canonical order.
        else:
            cases, bounds = np.tile(pool.cases, (len(queries), 1)), np.full(len(queries), np.inf)
        distances = self.space.distances(points[queries], cases)
        order = np.argsort(distances, axis=1, kind="stable")
        cases, distances = (np.take_along_axis(own, order, axis=1) for own in (cases, distances))
        counts = self.cases.counts[cases]
        if left_out is not None:
            is_own = cases == left_out[queries, None]
            are_counts = not self.target.has_sampling_weights
            counts[is_own] = np.maximum(counts[is_own] - 1, 0) if are_counts else 0
        return Candidates(queries, cases, distances, counts, pool), bounds

    def _weigh(self, candidates: Candidates, voting: Voting) -> np.ndarray:
        if len(set(self.class_weights)) < 2:
            return voting.weigh(candidates)
        # Where only a class of weight 0 is near, it still wins.
        class_weights = np.maximum(self.class_weights, 1e-100)
        return voting.weigh(candidates, class_weights[self.cases.y[candidates.cases]])

    def _vote(self, candidates: Candidates, voting: Voting) -> np.ndarray:
        """Return the class probabilities or the mean for each of the candidates' queries."""
        weights = self._weigh(candidates, voting)
        if not self.target.has_probabilities:
            return np.sum(weights * self.cases.y[candidates.cases], axis=1, keepdims=True)
        votes, top_ups = self._votes_and_top_ups(candidates, voting, weights)
        votes = (votes + top_ups) / (1 + top_ups.sum(axis=1, keepdims=True))
        return votes.round(14)  # A tie stays one, whatever the rounding.

    def _votes_and_top_ups(
        self, candidates: Candidates, voting: Voting, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each class's share of the weights, and what it lacks of the least it may have."""
        y, n_classes = self.cases.y[candidates.cases], len(self.target.classes)
        slots = y + n_classes * np.arange(len(y))[:, None]
        votes = np.bincount(slots.ravel(), weights.ravel(), len(y) * n_classes)
        votes = votes.reshape(-1, n_classes)
        if not voting.prior_rows:
            return votes, np.zeros(votes.shape)
        least = candidates.pool.class_shares * voting.prior_rows / (voting.k + voting.prior_rows)
        return votes, np.maximum(least - votes, 0)

    def _voters(self, values: np.ndarray, candidates: Candidates) -> tuple[np.ndarray, ...]:
        """Return arrays of query, case and weight. A class's top-up goes to its nearest case."""
        weights = self._weigh(candidates, self.voting)
        voters = np.nonzero(weights)
        parts = [(voters[0], candidates.cases[voters], weights[voters])]
        totals = np.ones(len(weights))
        if self.voting.prior_rows:
            _, top_ups = self._votes_and_top_ups(candidates, self.voting, weights)
            totals += top_ups.sum(axis=1)
            for code in np.flatnonzero(top_ups.any(axis=0)).tolist():
                short = np.flatnonzero(top_ups[:, code])
                lacking = values[candidates.queries[short]]
                for found in self._search(lacking, Voting(1, None, "uniform"), code=code):
                    at = short[found.queries]
                    parts.append((at, found.cases[:, 0], top_ups[at, code]))
        at, cases, weights = map(np.concatenate, zip(*parts, strict=True))
        return candidates.queries[at], cases, weights / totals[at]

    def _radius_is_empty(self, candidates: Candidates) -> np.ndarray:
        return candidates.distances[:, 0] > (self.voting.radius or np.inf) * (1 + TIE_TOLERANCE)

    def _weight_entries(self, rows: Rows) -> Iterator[tuple[np.ndarray, ...]]:
        values = self._dense(rows)
        return (self._voters(values, found) for found in self._search(values, self.voting))

    def _method_text(self) -> str:
        voting = self.voting
        if voting.radius is None:
            noun = "nearest effective row" if self.target.has_sampling_weights else "nearest row"
            voters = f"the {plural(voting.k, noun)}"
        else:
            voters = f"the rows within {exact_text(voting.radius)}"
        scaled = ", scaled" if self.scale and self.scales is None else ""
        if self.match:
            names = (one_line(self.schema.columns[position].name) for position in self.match)
            voters += f" of the same {join_words(names, 'and')}"
        return f"{voters} ({self.metric} distance{scaled}), with {voting.weights} weights"
