"""Asking another library's trees, through their pipeline, which way a value goes at a node.

Nothing is inverted by formula. The pipeline itself transforms each value, so scaling and float32
round as they do in its `predict`.
"""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.pipeline import Pipeline

from ruletree._base.tables import Table
from ruletree.importers.foreign_splits import ForeignSplits
from ruletree.importers.sklearn_inputs import ModelInputs, Values

REFUSALS = ValueError, TypeError
"""What scikit-learn raises for a value that it does not take."""

# Thresholds are sought up to the first of these sizes that does not overflow in a step.
_SEARCH_LIMITS = 1e300, 1e150, 3e38, 1e30, 1e19, 6e4, 1e3
_TRIES_PER_ROUND = 2048
_MAX_CELLS = 2_000_000


@dataclass(frozen=True, eq=False)
class SplitProbe:
    """`source` is the position of one of the user's columns, and `nodes` are nodes that test it."""

    steps: Pipeline | None
    splits: ForeignSplits
    inputs: ModelInputs

    def sides(self, source: int, values: Values, nodes: np.ndarray) -> np.ndarray:
        """For each value and each node, whether the value goes left."""
        tested, places = np.unique(self.splits.features[nodes], return_inverse=True)
        is_left = np.empty((len(values), len(nodes)), bool)
        for batch in self._batches(len(values)):
            seen = self._seen(source, values[batch], tested)
            if self.splits.missing_code is not None:
                seen[seen == self.splits.number_type(self.splits.missing_code)] = np.nan
            is_left[batch] = self.splits.go_left(seen[:, places], nodes)
        return is_left

    def sides_if_accepted(self, source: int, value: object, nodes: np.ndarray) -> np.ndarray | None:
        """For one value at each node, or None if the pipeline refuses it."""
        try:
            return self.sides(source, [value], nodes)[0]
        except REFUSALS:
            return None

    def goes_left(self, source: int, numbers: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        """Whether each number goes left at its own node."""
        tested, places = np.unique(self.splits.features[nodes], return_inverse=True)
        seen = np.empty(len(nodes))
        for batch in self._batches(len(nodes)):
            by_feature = self._seen(source, numbers[batch], tested)
            seen[batch] = by_feature[np.arange(len(by_feature)), places[batch]]
        return self.splits.go_left(seen, nodes)

    def last_left(self, source: int, nodes: np.ndarray) -> np.ndarray:
        """The largest float64 that goes left at each node. Inf if all do, and -inf if none does."""
        if self.steps is None and source not in self.inputs.number_types:
            return self.splits.last_left(nodes)
        tests = np.column_stack([self.splits.features[nodes], self.splits.thresholds[nodes]])
        _, firsts, places = np.unique(tests, axis=0, return_index=True, return_inverse=True)
        return self._searched_last_left(source, nodes[firsts])[places.ravel()]

    def _searched_last_left(self, source: int, nodes: np.ndarray) -> np.ndarray:
        """Positive floats are in the order of their bits read as integers, so each round can cut
        the floats that are left into equal parts. There are many, as each call of a step is slow.
        """
        largest = np.full(len(nodes), self._search_limit(source, nodes))
        n_tries = max(1, min(_TRIES_PER_ROUND, self._batch_size // 100) // len(nodes))
        high = largest.view(np.int64).astype(object)  # Python's integers do not overflow.
        low = -high
        each_node = np.arange(len(nodes))
        while np.any(high - low > 1):
            parts = np.arange(n_tries + 2).astype(object)
            edges = low[:, None] + (high - low)[:, None] * parts // (n_tries + 1)
            tries = _float_at(edges[:, 1:-1].ravel())
            is_left = self.goes_left(source, tries, np.repeat(nodes, n_tries))
            n_left = is_left.reshape(len(nodes), n_tries).sum(axis=1)
            low = edges[each_node, n_left]
            high = edges[each_node, n_left + 1]
        all_go_left = self.goes_left(source, largest, nodes)
        all_go_right = ~self.goes_left(source, -largest, nodes)
        return np.select([all_go_left, all_go_right], [np.inf, -np.inf], _float_at(low))

    def _search_limit(self, source: int, nodes: np.ndarray) -> float:
        for limit in _SEARCH_LIMITS[:-1]:
            try:
                self.goes_left(source, np.array([-limit, limit]), nodes[[0, 0]])
            except REFUSALS:
                continue
            return limit
        return _SEARCH_LIMITS[-1]

    @property
    def _batch_size(self) -> int:
        width = max(self.splits.n_features, len(self.inputs.schema.columns))
        return max(1, _MAX_CELLS // width)

    def _batches(self, n_rows: int) -> Iterator[slice]:
        size = self._batch_size
        return (slice(start, start + size) for start in range(0, n_rows, size))

    def _features(self, source: int, values: Values) -> Table:
        """What the trees are given for rows with these values."""
        table = self.inputs.table(len(values), {source: values})
        return table if self.steps is None else quietly(self.steps.transform, table)

    def _seen(self, source: int, values: Values, tested: np.ndarray) -> np.ndarray:
        """For each value, the numbers that the library reads in these features."""
        if self.steps is None:
            matrix = self.inputs.column(source, values, len(values)).to_numpy()[:, None]
        else:
            features = self._features(source, values)
            matrix = self._columns_of(features, tested)
        seen = np.empty((len(values), len(tested)))
        for place, feature in enumerate(tested.tolist()):
            seen[:, place] = self.splits.numbers(feature, matrix[:, place])
        return seen

    def _columns_of(self, features: Table, tested: np.ndarray) -> np.ndarray:
        if isinstance(features, pd.DataFrame):
            return features.iloc[:, tested].to_numpy()
        if not sparse.issparse(features):
            return np.asarray(features)[:, tested]
        matrix = sparse.csr_array(features)[:, tested]
        if not self.splits.absent_is_missing:
            return matrix.toarray()
        stored = matrix.tocoo()
        columns = np.full(matrix.shape, np.nan)
        columns[stored.coords] = stored.data
        return columns


def quietly(function: Callable[..., Any], *arguments: object) -> Any:
    """Call scikit-learn without its warnings, which would be about rows that we made up."""
    with warnings.catch_warnings(action="ignore"):
        return function(*arguments)


def _float_at(positions: np.ndarray) -> np.ndarray:
    """The floats that are this many floats above zero, or below it."""
    positions = positions.astype(np.int64)
    return np.sign(positions) * np.abs(positions).view(np.float64)
