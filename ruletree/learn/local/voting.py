"""From the distances of a query's nearest cases to their weights."""

from dataclasses import dataclass

import numpy as np

from ruletree.learn.local.kernels import KERNELS, kernel_heights

WEIGHTINGS = ("uniform", "distance", *KERNELS)
TIE_TOLERANCE = 1e-9
"""Distances whose ratio is this close to 1 are tied: 0.3 - 0.2 is not 0.2 - 0.1 in floats."""


@dataclass(frozen=True, eq=False)
class Candidates:
    """For some queries, one row each, their nearest cases in rising order of distance."""

    queries: np.ndarray
    cases: np.ndarray
    distances: np.ndarray
    counts: np.ndarray

    def take(self, which: np.ndarray) -> "Candidates":
        """Those of some of the queries."""
        return Candidates(
            self.queries[which], self.cases[which], self.distances[which], self.counts[which]
        )

    def kth_distances(self, k: float) -> np.ndarray:
        """The distance of the k-th row, or of the last if there are fewer."""
        n_before = np.sum(self.counts.cumsum(axis=1) < k - 1e-9, axis=1, keepdims=True)
        last = self.cases.shape[1] - 1
        return np.take_along_axis(self.distances, np.minimum(n_before, last), axis=1)

    def next_beyond(self, cutoffs: np.ndarray) -> np.ndarray:
        """The least distance past each query's cut-off, or infinity."""
        is_beyond = self.distances > cutoffs * (1 + TIE_TOLERANCE)
        return np.where(is_beyond, self.distances, np.inf).min(axis=1, keepdims=True)


@dataclass(frozen=True)
class Voting:
    """Who votes, and with what weight. With a radius, `k` is not used."""

    k: int
    radius: float | None
    weights: str

    def cutoffs(self, candidates: Candidates) -> np.ndarray:
        """The greatest distance that counts. An empty radius stretches to the nearest case."""
        if self.radius is None:
            return candidates.kth_distances(self.k)
        nearest = candidates.kth_distances(1e-8)  # The first case that has any count.
        return np.maximum(nearest, self.radius)

    def search_radii(self, candidates: Candidates) -> np.ndarray:
        """The distance up to which all cases must be known before they can be weighed."""
        cutoffs = self.cutoffs(candidates)
        radii = cutoffs * (1 + TIE_TOLERANCE)
        if self.radius is not None:
            return radii[:, 0]
        if self.weights in KERNELS:
            radii = candidates.next_beyond(cutoffs)
        return np.where(candidates.counts.sum(axis=1) < self.k, np.inf, radii[:, 0])

    def places(self, candidates: Candidates) -> np.ndarray:
        """How many of the k places each case fills. Those tied at the cut-off share the last.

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
        """Each candidate's weight. Those of one query sum to 1."""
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
