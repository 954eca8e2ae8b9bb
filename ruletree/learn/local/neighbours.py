"""Prediction by the nearest training rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ruletree._base.errors import warn
from ruletree._base.threads import count_threads, one_blas_thread, thread_map
from ruletree._base.wording import count_text, exact_text, plural
from ruletree.columns.rows import Rows
from ruletree.columns.schema import Schema
from ruletree.learn.local.cases import TrainingCases
from ruletree.learn.local.explanation import Neighbourhood
from ruletree.learn.local.indexes import SearchIndex
from ruletree.learn.local.predictor import LocalModel, WeightEntries
from ruletree.learn.local.space import MetricSpace
from ruletree.learn.local.voting import TIE_TOLERANCE, Candidates, Voting
from ruletree.outcomes.outcome import Outcome

_PAIRS_PER_BATCH = 1_000_000
_QUERIES_PER_TASK = 1024
_MAX_LEFT_OUT = 5000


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
        outputs = np.empty((len(rows), len(self.target.classes) or 1))
        is_empty = np.zeros(len(rows), bool)

        def predict_from(start: int) -> None:
            queries = np.arange(start, min(start + _QUERIES_PER_TASK, len(rows)))
            for candidates in self._search(points, queries, self.voting):
                outputs[candidates.queries] = self._vote(candidates, self.voting)
                is_empty[candidates.queries] = self._radius_is_empty(candidates)

        _ = self._index  # Built once, before the threads start.
        starts = range(0, len(rows), _QUERIES_PER_TASK)
        with one_blas_thread(len(starts) > 1):
            thread_map(predict_from, starts, count_threads(self.n_jobs))
        if is_empty.any():
            warn(
                f"For {plural(is_empty.sum(), 'row')}, first at position {is_empty.argmax()}, no "
                "training row is within the radius, so the nearest decides."
            )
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
        """The error rate or mean squared error for each k, from one search for the largest."""
        cases = self.cases
        n_rows = cases.counts.sum()
        max_k = int(max(1, min(n_rows - 1, np.clip(2 * np.sqrt(n_rows), 30, 100))))
        has_other_rows = n_rows > 1 or len(cases) > 1
        queries = np.arange(min(len(cases), _MAX_LEFT_OUT) if has_other_rows else 0)
        points = self.space.as_points(cases.values[queries])
        costs = cases.counts
        if self.target.classes:
            costs = costs * np.array(self.class_weights)[cases.y]

        errors = np.zeros(max_k)
        widest = replace(self.voting, k=max_k)
        for candidates in self._search(points, queries, widest, leave_out=True):
            y = cases.y[candidates.queries]
            for k in range(1, max_k + 1):
                outputs = self._vote(candidates, replace(self.voting, k=k))
                errors[k - 1] += costs[candidates.queries] @ self._losses(outputs, y)
        errors /= costs[queries].sum() or 1
        return pd.DataFrame({"n_neighbors": np.arange(1, max_k + 1), "error": errors})

    def _losses(self, outputs: np.ndarray, y: np.ndarray) -> np.ndarray:
        if self.target.classes:
            return outputs.argmax(axis=1) != y
        return (outputs[:, 0] - y) ** 2

    def _search(
        self, points: np.ndarray, queries: np.ndarray, voting: Voting, *, leave_out: bool = False
    ) -> Iterator[Candidates]:
        """Ask for ever more cases, until no unseen one could count for the query.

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
        """The outputs of the candidates' queries."""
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

    def _weight_entries(self, rows: Rows) -> Iterator[WeightEntries]:
        points = self.space.as_points(self._dense(rows))
        for candidates in self._search(points, np.arange(len(rows)), self.voting):
            weights = self._weigh(candidates, self.voting)
            voters = np.nonzero(weights)
            queries = candidates.queries[voters[0]]
            yield WeightEntries(queries, candidates.cases[voters], weights[voters])

    def _method_text(self) -> str:
        voting = self.voting
        if voting.radius is None:
            noun = "nearest effective row" if self.target.has_sampling_weights else "nearest row"
            voters = f"the {plural(voting.k, noun)}"
        else:
            voters = f"the rows within {exact_text(voting.radius)}"
        scaled = ", scaled" if self.scale else ""
        return f"{voters} ({self.metric} distance{scaled}), with {voting.weights} weights"
