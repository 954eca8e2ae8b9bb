"""From the distances of a query's nearest cases to their weights."""

from dataclasses import dataclass

import numpy as np

from ruletree.local.kernels import KERNELS, kernel_heights

SAME_DISTANCE = 1e-9
"""Distances whose ratio is this close to 1 are tied: 0.3 - 0.2 is not 0.2 - 0.1 in floats."""


@dataclass(frozen=True, eq=False)
class Nearest:
    """For some queries, their nearest cases in rising order of distance."""

    queries: np.ndarray
    cases: np.ndarray
    distances: np.ndarray
    counts: np.ndarray  # How many rows each case stands for.

    def take(self, which: np.ndarray) -> "Nearest":
        return Nearest(
            self.queries[which], self.cases[which], self.distances[which], self.counts[which]
        )

    def cutoffs(self, k: float) -> np.ndarray:
        """The distance of the k-th row, or of the last if there are fewer."""
        before = np.sum(self.counts.cumsum(axis=1) < k - 1e-9, axis=1, keepdims=True)
        return np.take_along_axis(
            self.distances, np.minimum(before, self.cases.shape[1] - 1), axis=1
        )

    def next_beyond(self, cutoffs: np.ndarray) -> np.ndarray:
        beyond = self.distances > cutoffs * (1 + SAME_DISTANCE)
        return np.where(beyond, self.distances, np.inf).min(axis=1, keepdims=True)


@dataclass(frozen=True)
class Voting:
    k: int
    radius: float | None
    weights: str

    def edges(self, near: Nearest) -> np.ndarray:
        """The greatest distance that counts. An empty radius stretches to the nearest case."""
        return (
            near.cutoffs(self.k)
            if self.radius is None
            else np.maximum(near.cutoffs(1e-8), self.radius)
        )

    def needs(self, near: Nearest) -> np.ndarray:
        """The distance up to which all cases must be known before they can be weighed."""
        edges = self.edges(near)
        if self.radius is not None:
            return edges[:, 0] * (1 + SAME_DISTANCE)
        reach = near.next_beyond(edges) if self.weights in KERNELS else edges * (1 + SAME_DISTANCE)
        return np.where(near.counts.sum(axis=1) < self.k, np.inf, reach[:, 0])

    def places(self, near: Nearest) -> np.ndarray:
        """How many rows each case counts for. Those tied at the edge share the last places."""
        edges = self.edges(near)
        within = near.counts * (near.distances <= edges * (1 + SAME_DISTANCE))
        if self.radius is not None:
            return within
        nearer = near.counts * (near.distances < edges * (1 - SAME_DISTANCE))
        tied, left = within - nearer, self.k - nearer.sum(axis=1, keepdims=True)
        return nearer + tied * np.minimum(
            left / np.maximum(tied.sum(axis=1, keepdims=True), 1e-300), 1
        )

    def weigh(self, near: Nearest, factors: np.ndarray | float = 1.0) -> np.ndarray:
        places, distances = self.places(near), near.distances
        if self.weights == "distance":
            least = np.where(places > 0, distances, np.inf).min(axis=1, keepdims=True)
            heights = np.divide(least, distances, np.ones_like(distances), where=distances > least)
        elif self.weights in KERNELS:
            # The window ends at the first case outside, so that the k-th still has weight.
            widths = near.next_beyond(self.edges(near)) if self.radius is None else self.radius
            heights = kernel_heights(self.weights, distances / widths)
        else:
            heights = np.ones_like(distances)
        weights = places * heights
        weights = np.where(weights.any(axis=1, keepdims=True), weights, places) * factors
        return weights / weights.sum(axis=1, keepdims=True)
