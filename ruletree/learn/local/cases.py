"""The training rows that a neighbour or kernel model keeps."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ruletree._base.errors import RuletreeError
from ruletree._base.tables import Table
from ruletree.data.training import LabelledRows
from ruletree.learn.local.moments import BlockedCases


@dataclass(frozen=True, eq=False)
class TrainingCases:
    """The training rows, in a fixed order, so that no result depends on the table's row order."""

    values: np.ndarray
    """The encoded values, a row per case. Sparse only for a model imported from scikit-learn."""
    y: np.ndarray
    """Class codes, or the numbers to predict."""
    counts: np.ndarray
    """The sample weights."""
    positions: np.ndarray
    """Each case's row position in the user's table."""
    labels: pd.Index
    """The whole index of the user's table, which includes its rows of weight 0."""

    @staticmethod
    def of(training: LabelledRows, X: Table, sample_weight: ArrayLike | None) -> "TrainingCases":
        """Keep the rows of `training`, which are those of `X` that have a weight above 0."""
        if training.rows.is_sparse:
            raise RuletreeError(
                "Neighbour and kernel models do not support sparse input. Make it dense."
            )
        weights = np.asarray(1.0 if sample_weight is None else sample_weight)
        if weights.ndim == 0:
            weights = np.full(len(training), weights)
        order = training.order
        return TrainingCases(
            values=np.take(training.rows.values.T, order, axis=1).T,  # Each column is contiguous.
            y=training.y[order],
            counts=training.weights[order],
            positions=np.flatnonzero(weights)[order],
            labels=X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(len(weights)),
        )

    def __len__(self) -> int:
        return len(self.y)

    def take(self, which: np.ndarray) -> "TrainingCases":
        """Return the cases at `which`. The order is pseudo-random, so any prefix is a sample."""
        per_case = self.y[which], self.counts[which], self.positions[which]
        return TrainingCases(np.asfortranarray(self.values[which]), *per_case, self.labels)

    @cached_property
    def has_missing(self) -> np.ndarray:
        """For each column, whether any case lacks a value."""
        return np.isnan(self.values).any(axis=0)

    @cached_property
    def minima(self) -> np.ndarray:
        """The least value of each column, or NaN if it has none."""
        return np.fmin.reduce(self.values)

    @cached_property
    def maxima(self) -> np.ndarray:
        """The greatest value of each column, or NaN if it has none."""
        return np.fmax.reduce(self.values)

    @property
    def has_values(self) -> np.ndarray:
        """For each column, whether any case has a value."""
        return ~np.isnan(self.minima)

    @cached_property
    def with_any_value(self) -> np.ndarray:
        """The indexes of the cases that are not wholly missing, or of all if every case is."""
        is_blank = np.isnan(self.values).all(axis=1)
        return np.flatnonzero(~is_blank | is_blank.all())

    def comparable(self, queries: np.ndarray) -> np.ndarray:
        """Return the queries with NaN in each column that is missing in all the training cases."""
        return queries if self.has_values.all() else np.where(self.has_values, queries, np.nan)

    def farthest_differences(self, values: np.ndarray, columns: int | slice) -> np.ndarray:
        """Return the greatest difference between each query value and its column's training range.

        A case with a missing value gets this difference, so it is never nearer for lacking one. A
        constant column adds 1, so that it never matches. NaN where there is nothing to compare.
        """
        low = self.minima[columns]
        high = self.maxima[columns]
        farthest = np.maximum(np.abs(values - low), np.abs(values - high))
        return np.where(low == high, farthest + 1, farthest)

    @property
    def varies(self) -> np.ndarray:
        """For each column, whether it holds two different values."""
        return self.minima < self.maxima

    @cached_property
    def standard_deviations(self) -> np.ndarray:
        """The weighted standard deviation of each column, or 1 where it does not vary."""
        deviations = np.ones(self.values.shape[1])
        for column in np.flatnonzero(self.varies):
            is_known = ~np.isnan(self.values[:, column])
            counts = self.counts[is_known]
            # Squares of large values would overflow.
            magnitude = max(-self.minima[column], self.maxima[column])
            shrunk = self.values[is_known, column] / magnitude
            mean = np.average(shrunk, weights=counts)
            variance = np.average((shrunk - mean) ** 2, weights=counts)
            deviations[column] = magnitude * np.sqrt(variance)
        return deviations

    def in_blocks(self, columns: np.ndarray) -> BlockedCases:
        """Group the cases into blocks that are close in these columns. The result is cached."""
        key = tuple(columns.tolist())
        if key not in self._blocked:
            points = self.values[:, columns] - self.minima[columns]
            points /= self.standard_deviations[columns]
            self._blocked[key] = BlockedCases.of(self.values, self.y, self.counts, points)
        return self._blocked[key]

    @cached_property
    def _blocked(self) -> dict[tuple[int, ...], BlockedCases]:
        return {}


def is_zero_or_one(y: np.ndarray) -> bool:
    """Say whether a target has both 0 and 1, and no other value."""
    return bool(np.isin(y, [0, 1]).all() and y.min() < y.max())
